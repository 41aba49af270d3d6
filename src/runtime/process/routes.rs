//! The proxy's table from hostname to replicas.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::RwLock;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::slot::Slot;
use crate::model::id::ServiceId;

#[derive(Default)]
pub struct Routes(RwLock<Table>);

#[derive(Default)]
struct Table {
    by_hostname: HashMap<String, Arc<Route>>,
    hostnames: HashMap<ServiceId, Vec<String>>,
}

struct Route {
    service: ServiceId,
    slots: Vec<Arc<Slot>>,
    turn: AtomicUsize,
}

pub enum Choice {
    /// The request counts as in flight until the token is dropped.
    Replica(u16, TaskTrackerToken),
    NoneReady,
    UnknownHost,
}

impl Routes {
    /// Chooses and counts under one lock, so that a drain never misses a request.
    pub fn choose(&self, hostname: &str) -> Choice {
        let table = self.0.read();
        let Some(route) = table.by_hostname.get(hostname) else { return Choice::UnknownHost };
        let first = route.turn.fetch_add(1, Ordering::Relaxed) % route.slots.len().max(1);
        let mut in_turn = route.slots[first..].iter().chain(&route.slots[..first]);
        let chosen =
            in_turn.find(|slot| slot.takes_requests()).and_then(|slot| Some((slot.port()?, slot.requests.token())));
        chosen.map_or(Choice::NoneReady, |(port, token)| Choice::Replica(port, token))
    }

    pub fn set(&self, service: ServiceId, hostnames: &[String], slots: Vec<Arc<Slot>>) {
        let route = Arc::new(Route { service, slots, turn: AtomicUsize::new(0) });
        let mut table = self.0.write();
        for old in table.hostnames.remove(&service).unwrap_or_default() {
            // A deleted service's hostname may already have a new owner.
            if table.by_hostname.get(&old).is_some_and(|route| route.service == service) {
                table.by_hostname.remove(&old);
            }
        }
        table.by_hostname.extend(hostnames.iter().map(|hostname| (hostname.clone(), route.clone())));
        if !hostnames.is_empty() {
            table.hostnames.insert(service, hostnames.to_vec());
        }
    }

    /// After this, `slots` get no new request.
    pub fn retire(&self, slots: &[Arc<Slot>]) {
        let _no_choice_is_under_way = self.0.write();
        slots.iter().for_each(|slot| slot.retiring.cancel());
    }
}
