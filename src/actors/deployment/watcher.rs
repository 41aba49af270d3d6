//! The watcher actor, and the handle through which tasks are launched and followed.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TraceContextExt;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tokio::sync::watch;
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::board::Board;
use super::journal::{Journal, TakenOver};
use super::rollout::Rollout;
use crate::actors::mailbox::{Context, Worker};
use crate::actors::observer::{Fleet, Site};
use crate::actors::supervisor::Supervisor;
use crate::model::error::{Error, Result};
use crate::model::id::TaskId;
use crate::model::task::{Failure, FailureCause, StepName, Task, TaskStatus, Work};
use crate::runtime::Workload;
use crate::store::Store;

#[derive(Clone)]
pub struct Tasks {
    supervisor: Supervisor,
    store: Store,
    fleet: Fleet,
    board: Board,
}

impl Tasks {
    pub fn new(supervisor: Supervisor, store: Store, fleet: Fleet) -> Self {
        Self { supervisor, board: Board::new(store.clone()), store, fleet }
    }

    /// Gives committed tasks their watchers.
    pub fn launch(&self, tasks: Vec<Task>) {
        let ids: Vec<_> = tasks.iter().map(|task| task.id).collect();
        tasks.into_iter().for_each(|task| self.board.post(task.into()));
        for id in ids {
            let tasks = self.clone();
            self.supervisor.spawn(move || Watcher { tasks: tasks.clone(), id });
        }
    }

    pub async fn follow(&self, id: TaskId) -> Result<watch::Receiver<Arc<Task>>> {
        self.board.follow(id).await
    }

    /// At start-up: has every applied release run, and carries on every unfinished task.
    pub async fn resume(&self) -> Result<()> {
        let unfinished = self.store.unfinished_tasks().await?;
        // A release that a deployment has stopped on purpose is that deployment's to bring back.
        let stopped: Vec<_> =
            unfinished.iter().filter(|task| task.step(StepName::StopOld).is_some()).map(|task| task.service).collect();
        let applied: Vec<_> = {
            let estate = self.store.estate();
            let services = estate.services(None).filter(|service| !stopped.contains(&service.id));
            let workload = |service: &Arc<crate::model::service::Service>| {
                Some((
                    self.fleet.site(estate.server(service.server).ok()?),
                    Workload::applied(service, estate.redactor(service.project))?,
                ))
            };
            services.filter_map(workload).collect()
        };
        for (site, workload) in applied {
            if let Err(error) = site.runtime.start(&workload).await.and(site.runtime.switch(&workload).await) {
                tracing::error!(%error, service = %workload.service, "a service could not be brought back");
            }
        }
        self.launch(unfinished);
        Ok(())
    }

    async fn drive(self, id: TaskId) -> Result<(), TakenOver> {
        let Some(mut journal) = Journal::claim(self.store.clone(), self.board.clone(), id).await else { return Ok(()) };
        let span = span_of(&journal.task);
        let work = async {
            if let Err(error) = self.do_work(&mut journal).await? {
                let (step, message) = (journal.current_step(), error.message().to_owned());
                journal.end_step(TaskStatus::Failed);
                journal.task.failure = Some(Failure {
                    step,
                    cause: FailureCause::RuntimeError,
                    message,
                    exit_code: None,
                    log_end: Vec::new(),
                });
            }
            if let Some(failure) = &journal.task.failure {
                tracing::Span::current()
                    .record("error.type", failure.cause.to_string())
                    .record("otel.status_code", "ERROR");
            }
            journal.finish().await
        };
        work.instrument(span).await
    }

    async fn do_work(&self, journal: &mut Journal) -> Result<Result<()>, TakenOver> {
        let site = self.store.estate().server(journal.task.server).map(|server| self.fleet.site(server));
        match (site, journal.task.work.clone()) {
            (Err(error), _) => Ok(Err(error)),
            (Ok(site), Work::Removal { delete_data }) => {
                journal.begin(StepName::Remove, "Stopping the service's instances.").await?;
                Ok(site.runtime.remove(journal.task.service, delete_data).await)
            }
            (Ok(site), Work::Deployment(plan)) => match self.rollout(journal, site, plan) {
                Ok(rollout) => rollout.run().await.map(Ok),
                Err(error) => Ok(Err(error)),
            },
        }
    }

    fn rollout<'a>(
        &'a self,
        journal: &'a mut Journal,
        site: Arc<Site>,
        plan: crate::model::task::Deployment,
    ) -> Result<Rollout<'a>> {
        let estate = self.store.estate();
        let service = estate.service(journal.task.service)?;
        let deploying = service.deploying.as_ref().ok_or_else(|| Error::internal("the service is not deploying"))?;
        let redactor = estate.redactor(service.project);
        let new = Workload::new(service, deploying.task, &deploying.spec, redactor.clone());
        Ok(Rollout {
            journal,
            board: &self.board,
            site,
            plan,
            new,
            old: Workload::applied(service, redactor),
            last_lines: VecDeque::new(),
        })
    }
}

/// A trace of its own, linked to the call that began the task.
fn span_of(task: &Task) -> tracing::Span {
    let span = tracing::debug_span!(
        parent: None,
        "task",
        otel.name = task.kind(),
        pawl.task.id = %task.id,
        pawl.service = task.subject.path,
        error.type = tracing::field::Empty,
        otel.status_code = tracing::field::Empty,
    );
    let carrier: HashMap<_, _> =
        task.traceparent.iter().map(|parent| ("traceparent".to_owned(), parent.clone())).collect();
    span.add_link(
        TraceContextPropagator::new()
            .extract_with_context(&opentelemetry::Context::new(), &carrier)
            .span()
            .span_context()
            .clone(),
    );
    span
}

struct Watcher {
    tasks: Tasks,
    id: TaskId,
}

struct Done;

impl Worker for Watcher {
    type Message = Done;
    const KIND: &'static str = "deployment_watcher";

    fn start(&mut self, context: &mut Context<Done>) {
        context.spawn(futures_util::FutureExt::map(self.tasks.clone().drive(self.id), |_| Some(Done)));
    }

    fn handle(&mut self, Done: Done, context: &mut Context<Done>) {
        context.stop();
    }
}
