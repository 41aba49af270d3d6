//! What a handler is given beside its input.

use std::sync::Arc;
use std::time::Duration;

use enumset::EnumSet;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::reply::{Rendered, Reply, Suggestion};
use super::toolset::{Toolset, Toolsets};
use super::views::OperationView;
use crate::control::{Call, Control, Progress};
use crate::model::access::{Caller, Right};
use crate::model::error::Result;
use crate::model::id::AuditId;

pub const DEFAULT_WAIT: Duration = Duration::from_secs(30);
/// Clients give up on a request after 60 seconds.
const LONGEST_WAIT: Duration = Duration::from_secs(50);

/// One request, as a transport hands it over.
#[derive(Clone)]
pub struct Request {
    pub id: AuditId,
    pub caller: Caller,
    pub started: Instant,
    pub longest_wait: Duration,
    pub toolsets: Toolsets,
    pub has_form: bool,
    pub progress: Option<Progress>,
    pub traceparent: Option<String>,
}

impl Request {
    pub fn new(caller: Caller, id: AuditId, started: Instant) -> Self {
        Self {
            id,
            caller,
            started,
            longest_wait: LONGEST_WAIT,
            toolsets: Default::default(),
            has_form: false,
            progress: None,
            traceparent: None,
        }
    }
}

/// What handlers may know of the catalog that they are in.
pub trait Directory: Send + Sync {
    /// The right that a tool needs, and the toolsets that have it.
    fn tool(&self, name: &str) -> Option<(Right, EnumSet<Toolset>)>;

    /// Operations that fit `query`, best first, each as its entry in `find_operation`.
    fn find(&self, request: &Request, query: &str, tag: Option<Toolset>) -> Vec<OperationView>;

    fn run(
        self: Arc<Self>,
        request: Request,
        operation: String,
        arguments: Value,
    ) -> BoxFuture<'static, Result<Rendered>>;
}

pub struct Cx {
    pub control: Arc<Control>,
    pub directory: Arc<dyn Directory>,
    pub request: Request,
    pub call: Call,
    /// `detail` is `full`.
    pub is_full: bool,
    /// The caller gave `waitSeconds` itself.
    pub asked_to_wait: bool,
}

impl Cx {
    /// Keeps the suggestions that this caller can follow as they stand, and says what the others need.
    pub(super) fn make_callable<T>(&self, mut reply: Reply<T>) -> Reply<T> {
        let (listed, reachable) = (self.request.toolsets.listed(), self.request.toolsets.reachable());
        for Suggestion { tool, arguments } in std::mem::take(&mut reply.suggested_calls) {
            let Some((right, toolsets)) = self.directory.tool(tool) else { continue };
            match self.call.require(right) {
                Err(lacking) => _ = reply.next_action.get_or_insert_with(|| format!("{tool} would be next. {lacking}")),
                Ok(()) if !toolsets.is_disjoint(listed) => reply.suggest(tool, arguments),
                Ok(()) if !toolsets.is_disjoint(reachable) => {
                    reply.suggest("call_operation", json!({"operationId": tool, "arguments": arguments}))
                }
                Ok(()) => {
                    _ = reply
                        .next_action
                        .get_or_insert_with(|| format!("{tool} would be next, but this URL's toolsets leave it out."))
                }
            }
        }
        reply
    }
}
