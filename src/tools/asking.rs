//! Putting an approval request to the client's user: as a form where the token allows that, else as a link to open.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::toolbox::{Answers, Ask, Question, ToolCall};
use crate::control::{Control, Decision};
use crate::model::access::Caller;
use crate::model::error::{Error, Prompt, Result};
use crate::model::id::ApprovalId;

const KEY: &str = "approval";
const FORM: &str = "form:";
const LINK: &str = "link:";

/// What to ask, if `error` is a request for approval that this client can put to someone.
pub fn ask(call: &ToolCall, error: &Error) -> Option<Ask> {
    let details = error.details();
    let (Prompt { plan, allows_form, time_left }, id, url) =
        (details.prompt.as_ref()?, details.approval_id.as_ref()?, details.approval_url.clone()?);
    let (mode, question) = if *allows_form {
        let approve = json!({"type": "boolean", "title": "Approve", "default": false});
        (
            FORM,
            Question::Form {
                message: plan.clone(),
                schema: json!({"type": "object", "required": ["approve"], "properties": {"approve": approve}}),
            },
        )
    } else if call.elicitation.url {
        (LINK, Question::Url { message: format!("{} Open the page to approve or decline.", plan.lines().next()?), url })
    } else {
        return None;
    };
    // Even a call that would not wait for its deployment leaves a person time to answer.
    let until = Instant::now() + Duration::from_secs(10).max(*time_left);
    Some(Ask { state: format!("{mode}{id}"), questions: [(KEY.into(), question)].into(), until })
}

/// Records a form's answer. Returns whether a decision may yet come that is worth waiting for.
pub async fn take_answer(control: &Control, caller: &Caller, answers: &Answers) -> Result<bool> {
    let answer = answers.given.get(KEY).cloned().unwrap_or_default();
    let Some(id) = answers.state.strip_prefix(FORM).and_then(ApprovalId::parse) else {
        return Ok(answer.action == "accept");
    };
    let decision = match answer.action.as_str() {
        "accept" if answer.content["approve"] == true => Decision::Approve,
        "accept" | "decline" => Decision::Decline,
        _ => return Ok(false),
    };
    control.answer_in_client(caller, id, decision).await.map(|()| true)
}
