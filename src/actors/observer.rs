//! Observers: one for each server, following its runtime and keeping the snapshot that reads use.

use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use futures_util::StreamExt;
use tokio::sync::watch;

use super::mailbox::{Context, Worker};
use super::supervisor::Supervisor;
use crate::model::estate::Server;
use crate::model::id::{ServerId, ServiceId};
use crate::model::instance::Instance;
use crate::model::time::Timestamp;
use crate::runtime::{Observation, Runtime};

const RECONNECT: Duration = Duration::from_secs(1);

/// Gives the runtime of a server.
pub type Connector = Arc<dyn Fn(&Server) -> Arc<dyn Runtime> + Send + Sync>;

#[derive(Clone)]
pub struct Fleet {
    supervisor: Supervisor,
    connector: Connector,
    sites: Arc<DashMap<ServerId, Arc<Site>>>,
}

/// A server's runtime, and what was last seen there.
pub struct Site {
    pub runtime: Arc<dyn Runtime>,
    services: DashMap<ServiceId, watch::Sender<Arc<[Instance]>>>,
    sight: watch::Sender<Sight>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sight {
    NeverSeen,
    /// The snapshot follows the server's events as they happen.
    Live,
    LostAt(Timestamp),
}

impl Fleet {
    pub fn new(supervisor: Supervisor, connector: Connector) -> Self {
        Self { supervisor, connector, sites: Arc::default() }
    }

    /// Starts to observe the server, if nothing has asked for it before.
    pub fn site(&self, server: &Server) -> Arc<Site> {
        let observe = || {
            let runtime = (self.connector)(server);
            let site =
                Arc::new(Site { runtime, services: DashMap::new(), sight: watch::Sender::new(Sight::NeverSeen) });
            let observed = site.clone();
            self.supervisor.spawn(move || Observer(observed.clone()));
            site
        };
        let known = self.sites.get(&server.id).map(|site| site.clone());
        known.unwrap_or_else(|| self.sites.entry(server.id).or_insert_with(observe).clone())
    }

    pub async fn shut_down(&self) {
        let sites: Vec<_> = self.sites.iter().map(|site| site.clone()).collect();
        futures_util::future::join_all(sites.iter().map(|site| site.runtime.shut_down())).await;
    }
}

impl Site {
    pub fn sight(&self) -> Sight {
        *self.sight.borrow()
    }

    pub async fn in_sight(&self) {
        self.sight.subscribe().wait_for(|sight| *sight == Sight::Live).await.ok();
    }

    /// `None` if the server has never been seen.
    pub fn instances(&self, service: ServiceId) -> Option<Arc<[Instance]>> {
        let seen = self.services.get(&service).map(|instances| instances.borrow().clone());
        seen.or_else(|| (self.sight() != Sight::NeverSeen).then(Arc::default))
    }

    pub fn watch(&self, service: ServiceId) -> watch::Receiver<Arc<[Instance]>> {
        self.services.entry(service).or_default().subscribe()
    }

    fn set(&self, service: ServiceId, instances: Vec<Instance>) {
        self.services.entry(service).or_default().send_replace(instances.into());
        self.services.remove_if(&service, |_, instances| instances.is_closed() && instances.borrow().is_empty());
    }
}

struct Observer(Arc<Site>);

enum Message {
    Connect,
    Saw(Observation),
    Lost,
}

impl Worker for Observer {
    type Message = Message;
    const KIND: &'static str = "observer";

    fn start(&mut self, context: &mut Context<Message>) {
        self.handle(Message::Connect, context);
    }

    fn handle(&mut self, message: Message, context: &mut Context<Message>) {
        let site = &self.0;
        match message {
            Message::Connect => {
                let (runtime, observer) = (site.runtime.clone(), context.handle());
                context.spawn(async move {
                    if let Ok(mut observations) = runtime.observe().await {
                        while let Some(observation) = observations.next().await {
                            observer.tell(Message::Saw(observation));
                        }
                    }
                    Some(Message::Lost)
                });
            }
            Message::Saw(Observation::Service(service, instances)) => site.set(service, instances),
            Message::Saw(Observation::All(services)) => {
                let mut all: std::collections::HashMap<_, _> =
                    site.services.iter().map(|known| (*known.key(), Vec::new())).collect();
                all.extend(services);
                all.into_iter().for_each(|(service, instances)| site.set(service, instances));
                site.sight.send_replace(Sight::Live);
            }
            Message::Lost => {
                if site.sight() == Sight::Live {
                    site.sight.send_replace(Sight::LostAt(Timestamp::now()));
                }
                context.after(RECONNECT, Message::Connect);
            }
        }
    }
}
