//! Approval requests, and the things about them and about secrets that only a person may do.

use crate::control::{ApprovalView, Decision};
use crate::model::approval::{ApprovalPlan, ApprovalStatus};
use crate::model::id::ApprovalId;
use crate::model::time::Timestamp;
use crate::tools::prelude::*;

pub fn operations() -> Vec<Operation> {
    let about = |id, route, right, effect, summary| Declare {
        id,
        tool: None,
        toolset: Toolset::Observe,
        route,
        right,
        effect,
        summary,
    };
    vec![
        about(
            "listApprovals",
            "GET /approvals",
            Right::Read,
            Effect::Read,
            "The requests that await a person's approval.",
        )
        .handled_by(list),
        about(
            "getApproval",
            "GET /approvals/{approval}",
            Right::Read,
            Effect::Read,
            "One approval request, with its plan and status.",
        )
        .handled_by(get),
        about(
            "decideApproval",
            "POST /approvals/{approval}/decision",
            Right::Operate,
            Effect::PersonOnly("an approval is a person's word."),
            "Approves or declines a request.",
        )
        .handled_by(decide),
        about(
            "revealSecret",
            "POST /services/{service}/variables/{name}/reveal",
            Right::Configure,
            Effect::PersonOnly("secrets are never given to a model."),
            "Shows a variable's value, and audits that.",
        )
        .handled_by(reveal),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Get {
    approval: ApprovalId,
}

#[derive(Deserialize, JsonSchema)]
struct Decide {
    approval: ApprovalId,
    decision: Decision,
}

#[derive(Deserialize, JsonSchema)]
struct Reveal {
    service: String,
    name: String,
}

#[skip_serializing_none]
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Request {
    id: ApprovalId,
    status: ApprovalStatus,
    approval_url: String,
    expires_at: Timestamp,
    decided_by: Option<String>,
    plan: ApprovalPlan,
}

#[derive(Serialize, JsonSchema)]
struct Revealed {
    name: String,
    value: String,
}

async fn list(cx: Arc<Cx>, paging: Paging) -> Result<Reply<Page<Request>>> {
    let (after, pending) = (paging.after::<ApprovalId>()?, cx.control.pending_approvals(&cx.call).await?);
    Ok(paging.page(pending.into_iter().map(request).filter(|it| Some(it.id) > after).map(|it| (it.id, it))).into())
}

async fn get(cx: Arc<Cx>, input: Get) -> Result<Reply<Request>> {
    Ok(request(cx.control.approval(&cx.call, input.approval).await?).into())
}

async fn decide(cx: Arc<Cx>, input: Decide) -> Result<Reply<Request>> {
    Ok(request(cx.control.decide(&cx.call, input.approval, input.decision).await?).into())
}

async fn reveal(cx: Arc<Cx>, Reveal { service, name }: Reveal) -> Result<Reply<Revealed>> {
    let value = cx.control.reveal_secret(&cx.call, &service, &name).await?.expose().to_owned();
    Ok(Revealed { name, value }.into())
}

fn request(ApprovalView { approval, status, link }: ApprovalView) -> Request {
    Request {
        id: approval.id,
        status,
        approval_url: link,
        expires_at: approval.expires_at,
        decided_by: approval.decided_by,
        plan: approval.plan,
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} is {}; it expires at {}. {}\n{}",
            self.id, self.status, self.expires_at, self.approval_url, self.plan
        )
    }
}

impl fmt::Display for Revealed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.value)
    }
}
