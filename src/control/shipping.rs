//! What applying and rolling back share: a deployment's rows and stakes, and waiting for tasks.

use std::sync::Arc;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use tokio::time::timeout_at;

use super::call::Call;
use super::change::{Act, Outcome, Planned, Save, Stakes};
use super::plane::Control;
use super::reads::ServiceState;
use crate::model::audit::{Actor, AuditRow};
use crate::model::diff::summary;
use crate::model::error::{Error, Result};
use crate::model::guard::Exposure;
use crate::model::id::{ReleaseId, TaskId};
use crate::model::plan::ServicePlan;
use crate::model::release::Strategy;
use crate::model::service::{Deploying, Service};
use crate::model::spec::Spec;
use crate::model::task::{Deployment, Task, TaskStatus, Work};

pub struct Shipped {
    pub tasks: Vec<Arc<Task>>,
    /// Services that were named but had nothing staged.
    pub skipped: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Receipt {
    pub tasks: Vec<TaskId>,
    pub skipped: Vec<String>,
}

/// One deployment that a change would start.
pub(super) struct Shipment<'a> {
    pub state: &'a ServiceState,
    pub spec: Arc<Spec>,
    pub release: (ReleaseId, u32),
    /// The generation that it applies. A rollback applies none.
    pub generation: Option<u64>,
    pub no_cache: bool,
    pub after: Vec<TaskId>,
}

/// The deployments of one change, gathered for the guard and the store.
#[derive(Default)]
pub(super) struct Convoy {
    pub receipt: Receipt,
    pub stakes: Stakes,
    pub saves: Vec<Save>,
    acts: Vec<Act>,
}

impl Convoy {
    pub fn add(
        &mut self,
        call: &Call,
        shipment: Shipment<'_>,
        exposure: Exposure,
        action: &'static str,
    ) -> Result<TaskId> {
        let Shipment { state, spec, release: (release, release_number), generation, no_cache, after } = shipment;
        let service = &state.service;
        service.expect_idle()?;
        let plan = ServicePlan::shipping(service, &spec, &state.redactor)?;
        let (strategy, summary) = (Strategy::choose(service.applied_spec(), &spec).0, summary(&plan.changes));
        let row =
            AuditRow::by(call, action).about(service.subject()).summary(format!("release {release_number}: {summary}"));
        let task = new_task(
            call,
            service,
            Work::Deployment(Deployment { release, release_number, generation, strategy, no_cache, after, summary }),
        );
        let id = task.id;
        self.saves.extend([
            Save::audit(AuditRow { task: Some(id), ..row }),
            Save::service(Service {
                deploying: Some(Deploying { task: id, spec }),
                releases: service.releases.max(release_number),
                revision: service.revision + 1,
                ..Service::clone(service)
            }),
        ]);
        self.acts.push(Act::Start(task.into()));
        self.receipt.tasks.push(id);
        self.stakes.exposure = std::mem::take(&mut self.stakes.exposure).and(exposure);
        self.stakes.subjects.push(service.subject());
        self.stakes.plans.push(plan);
        Ok(id)
    }

    pub fn planned(self, summary: String) -> Planned<Receipt> {
        Planned::guarded(self.receipt, Stakes { summary, ..self.stakes }, self.acts, self.saves)
    }
}

pub(super) fn new_task(call: &Call, service: &Service, work: Work) -> Task {
    Task {
        id: TaskId::generate(),
        org: service.org,
        service: service.id,
        server: service.server,
        subject: service.subject(),
        work,
        started_by: Actor::of(call),
        traceparent: call.traceparent.clone(),
        status: TaskStatus::Queued,
        steps: Vec::new(),
        failure: None,
        finished_at: None,
    }
}

impl Control {
    pub(super) async fn shipped(
        &self,
        call: &Call,
        Outcome { receipt, replayed }: Outcome<Receipt>,
    ) -> Result<Outcome<Shipped>> {
        Ok(Outcome {
            receipt: Shipped { tasks: self.await_started(call, &receipt.tasks).await?, skipped: receipt.skipped },
            replayed,
        })
    }

    /// For tasks that this call has started, so that an error must not read as if nothing happened.
    pub(super) async fn await_started(&self, call: &Call, tasks: &[TaskId]) -> Result<Vec<Arc<Task>>> {
        let started = |error: Error| error.with(|details| details.outcome_unknown = true);
        try_join_all(tasks.iter().map(|&id| self.await_task(call, id))).await.map_err(started)
    }

    /// The task when it has finished, or as it stands when the call's time is up.
    pub(super) async fn await_task(&self, call: &Call, id: TaskId) -> Result<Arc<Task>> {
        let mut follower = self.tasks.follow(id).await?;
        loop {
            let task = follower.borrow_and_update().clone();
            if task.org != call.org || !call.projects.includes(task.subject.project) {
                return Err(Error::not_found(format_args!("The task {id}")));
            }
            if task.status.is_finished() || tokio::time::Instant::now() >= call.until {
                return Ok(task);
            }
            call.report(|| {
                format!("{}: {}", task.subject.path, task.steps.last().map_or("queued", |step| step.name.into()))
            });
            if !matches!(timeout_at(call.until, follower.changed()).await, Ok(Ok(()))) {
                return Ok(follower.borrow().clone());
            }
        }
    }
}
