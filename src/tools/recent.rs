//! Keeps a service's rendered state for as long as everything that it was made from is the very same.
//!
//! Agents ask about a quiet service far more often than it changes. The estate and the snapshots replace
//! their values rather than edit them, so comparing pointers shows that nothing has changed.

use std::sync::{Arc, Weak};

use dashmap::DashMap;

use super::reply::Rendered;
use crate::actors::Sight;
use crate::control::ServiceState;
use crate::model::estate::Environment;
use crate::model::id::ServiceId;
use crate::model::instance::Instance;
use crate::model::server::Server;
use crate::model::service::{Service, ServiceStatus};
use crate::model::spec::Spec;

const MAX_ENTRIES: usize = 10_000;
const MAX_ENTRY_BYTES: usize = 8192;

#[derive(Default)]
pub struct Recent(DashMap<ServiceId, Entry>);

/// A weak pointer keeps its address from being reused, without keeping the value.
struct Entry {
    service: Weak<Service>,
    environment: Weak<Environment>,
    server: Weak<Server>,
    instances: Weak<[Instance]>,
    described: Option<Weak<Spec>>,
    facts: (usize, ServiceStatus, bool),
    structured: String,
    text: String,
}

impl Recent {
    pub fn get(&self, state: &ServiceState) -> Option<Rendered> {
        let entry = self.0.get(&state.service.id)?;
        let is_true = entry.service.as_ptr() == Arc::as_ptr(&state.service)
            && entry.environment.as_ptr() == Arc::as_ptr(&state.environment)
            && entry.server.as_ptr() == Arc::as_ptr(&state.server)
            && std::ptr::addr_eq(entry.instances.as_ptr(), Arc::as_ptr(state.instances.as_ref()?))
            && entry.described.as_ref().map(Weak::as_ptr) == state.described.as_ref().map(Arc::as_ptr)
            && entry.facts == (state.redactor.version(), state.status(), state.is_beside_open_engine)
            && state.sight() == Sight::Live;
        is_true.then(|| Rendered {
            structured: entry.structured.clone(),
            text: entry.text.clone(),
            error: None,
            logged: None,
        })
    }

    /// `status` is the one that was rendered, which also depends on the time.
    pub fn keep(&self, state: &ServiceState, status: ServiceStatus, rendered: &Rendered) {
        let Some(instances) = state.instances.as_ref().filter(|_| rendered.structured.len() <= MAX_ENTRY_BYTES) else {
            return;
        };
        if self.0.len() >= MAX_ENTRIES {
            self.0.clear();
        }
        let entry = Entry {
            service: Arc::downgrade(&state.service),
            environment: Arc::downgrade(&state.environment),
            server: Arc::downgrade(&state.server),
            instances: Arc::downgrade(instances),
            described: state.described.as_ref().map(Arc::downgrade),
            facts: (state.redactor.version(), status, state.is_beside_open_engine),
            structured: rendered.structured.clone(),
            text: rendered.text.clone(),
        };
        self.0.insert(state.service.id, entry);
    }
}
