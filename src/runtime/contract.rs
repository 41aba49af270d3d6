//! What a runtime must do. Rollouts are decided above this: a runtime only starts, routes to, stops
//! and reports instances. Every command can be repeated without harm.

use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;

use crate::model::error::Result;
use crate::model::id::{ServiceId, TaskId};
use crate::model::instance::Instance;
use crate::model::log::{Line, LogQuery, Tail};
use crate::model::redact::Redactor;
use crate::model::service::Service;
use crate::model::spec::Spec;

#[async_trait]
pub trait Runtime: Send + Sync {
    /// Why workloads here can reach the host whatever their config says, if they can.
    fn unconfined(&self) -> Option<&str>;

    /// Where the proxy for this server's hostnames listens.
    fn proxy(&self) -> SocketAddr;

    /// Everything that runs, then each change. The stream ends if the server is lost.
    async fn observe(&self) -> Result<BoxStream<'static, Observation>>;

    /// Runs one command with the workload's files and variables. Dropping the run ends it.
    async fn run(&self, workload: &Workload, argv: &[String]) -> Result<Run>;

    /// Makes the workload's instances exist, beside any others of its service, and sends them no traffic.
    async fn start(&self, workload: &Workload) -> Result<()>;

    /// Sends the service's new requests to this workload's instances.
    async fn switch(&self, workload: &Workload) -> Result<()>;

    /// Drains and stops the service's instances, but for those of the deployment `keep`.
    async fn stop(&self, service: ServiceId, keep: Option<TaskId>) -> Result<()>;

    /// Stops the service and forgets it. Its data stays unless `delete_data`.
    async fn remove(&self, service: ServiceId, delete_data: bool) -> Result<()>;

    async fn logs(&self, service: ServiceId, instance: &Instance, query: LogQuery) -> Result<Tail>;

    /// What this execution prints from now on. The stream ends when the execution does.
    async fn follow(&self, service: ServiceId, instance: &Instance) -> Result<BoxStream<'static, Line>>;

    /// Pawl is about to exit.
    async fn shut_down(&self);
}

/// What one deployment runs.
#[derive(Clone)]
pub struct Workload {
    pub service: ServiceId,
    pub slug: String,
    pub deployment: TaskId,
    pub spec: Arc<Spec>,
    pub hostnames: Vec<String>,
    pub redactor: Redactor,
}

pub enum Observation {
    All(Vec<(ServiceId, Vec<Instance>)>),
    Service(ServiceId, Vec<Instance>),
}

pub struct Run {
    pub output: BoxStream<'static, Vec<Line>>,
    /// Await it after the output has ended.
    pub exit_code: BoxFuture<'static, Result<i32>>,
}

impl Workload {
    pub fn new(service: &Service, deployment: TaskId, spec: &Arc<Spec>, redactor: Redactor) -> Self {
        let (slug, hostnames) = (service.name.slug.clone(), service.hostnames(spec));
        Self { service: service.id, slug, deployment, spec: spec.clone(), hostnames, redactor }
    }

    /// What the service's applied release runs.
    pub fn applied(service: &Service, redactor: Redactor) -> Option<Self> {
        service.applied.as_ref().map(|applied| Self::new(service, applied.deployment, &applied.spec, redactor))
    }
}
