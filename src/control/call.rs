//! One request to the control plane: who makes it, and the terms that every operation shares.

use std::ops::Deref;
use std::sync::Arc;

use tokio::time::Instant;

use crate::model::access::Caller;

/// Told, in a few words, what a long call is waiting on.
pub type Progress = Arc<dyn Fn(String) + Send + Sync>;

#[derive(Clone)]
pub struct Call {
    pub caller: Caller,
    pub operation: &'static str,
    /// One budget for all of the call's waiting.
    pub until: Instant,
    pub idempotency_key: Option<String>,
    /// A keyed hash of a change as it was written, selectors unresolved.
    pub literal: String,
    /// The client can show its user a form.
    pub has_form: bool,
    pub progress: Option<Progress>,
    pub traceparent: Option<String>,
}

impl Call {
    pub(super) fn report(&self, message: impl FnOnce() -> String) {
        if let Some(progress) = &self.progress {
            progress(message());
        }
    }
}

impl Deref for Call {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}
