//! A task's record as its driver writes it: every step and the ending are committed before anyone is told.

use std::sync::Arc;
use std::time::Duration;

use super::board::Board;
use crate::model::audit::{Actor, AuditRow};
use crate::model::error::{Code, Result};
use crate::model::id::TaskId;
use crate::model::log::{Line, MAX_SHOWN_LINE_BYTES, Stream};
use crate::model::service::Service;
use crate::model::staging;
use crate::model::task::{FailureCause, LogEntry, Step, StepName, Task, TaskStatus};
use crate::model::time::Timestamp;
use crate::store::{Lease, Store, Tx};

/// What a workload may add to one task's log. Past it, its lines are left out.
const MAX_WORKLOAD_ENTRIES: usize = 20_000;

pub struct Journal {
    pub task: Task,
    store: Store,
    board: Board,
    lease: Lease,
    unsaved: Vec<LogEntry>,
    workload_entries: usize,
}

/// The task is now another driver's, and this one must stop.
pub struct TakenOver;

impl Journal {
    /// `None` if there is nothing left to do.
    pub async fn claim(store: Store, board: Board, id: TaskId) -> Option<Self> {
        let (lease, task) = patiently(|| async { Ok((store.claim(id).await?, store.task(id).await?)) }).await.ok()?;
        let task = task.filter(|task| !task.status.is_finished())?;
        Some(Self { task, store, board, lease, unsaved: Vec::new(), workload_entries: 0 })
    }

    /// Ends the step before as a success, and begins `name`.
    pub async fn begin(&mut self, name: StepName, account: impl Into<String>) -> Result<(), TakenOver> {
        self.end_step(TaskStatus::Succeeded);
        self.task.steps.retain(|step| step.name != name);
        self.task.steps.push(Step {
            name,
            status: TaskStatus::Running,
            started_at: Timestamp::now(),
            finished_at: None,
        });
        self.task.status = if name == StepName::Dependencies { TaskStatus::Queued } else { TaskStatus::Running };
        self.say(account);
        self.save().await
    }

    pub fn current_step(&self) -> StepName {
        self.task.steps.last().map_or(StepName::Start, |step| step.name)
    }

    pub fn end_step(&mut self, status: TaskStatus) {
        if let Some(step) = self.task.steps.last_mut().filter(|step| step.status == TaskStatus::Running) {
            (step.status, step.finished_at) = (status, Some(Timestamp::now()));
        }
    }

    pub fn say(&mut self, account: impl Into<String>) {
        let line = Line::trusted(Timestamp::now(), Stream::Stdout, account.into(), false);
        self.unsaved.push(LogEntry { step: self.current_step(), from_workload: false, line });
    }

    pub fn quote(&mut self, mut line: Line) {
        self.workload_entries += 1;
        if self.workload_entries <= MAX_WORKLOAD_ENTRIES {
            line.shorten(4 * MAX_SHOWN_LINE_BYTES);
            self.unsaved.push(LogEntry { step: self.current_step(), from_workload: true, line });
        } else if self.workload_entries == MAX_WORKLOAD_ENTRIES + 1 {
            self.say(format!("Output past {MAX_WORKLOAD_ENTRIES} lines is not kept."));
        }
    }

    pub fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    pub async fn finish(mut self) -> Result<(), TakenOver> {
        self.end_step(TaskStatus::Succeeded);
        self.task.finished_at = Some(Timestamp::now());
        self.task.status = match self.task.failure.as_ref().map(|failure| failure.cause) {
            None => TaskStatus::Succeeded,
            Some(FailureCause::DependencyFailed) => TaskStatus::Cancelled,
            Some(_) => TaskStatus::Failed,
        };
        self.say(format!("The {} {}.", self.task.kind(), self.task.status));
        self.save().await
    }

    pub async fn save(&mut self) -> Result<(), TakenOver> {
        patiently(|| async {
            let mut tx = self.store.write().await?;
            tx.save_progress(self.lease, &self.task, &self.unsaved).await?;
            if self.task.status.is_finished() {
                self.record_ending(&mut tx).await?;
            }
            let (board, task) = (self.board.clone(), Arc::new(self.task.clone()));
            tx.commit_then(move || board.post(task)).await
        })
        .await?;
        self.unsaved.clear();
        Ok(())
    }

    async fn record_ending(&self, tx: &mut Tx) -> Result<()> {
        let task = &self.task;
        let Some(deployment) = task.deployment() else { return Ok(()) };
        let before = self.store.estate().service(task.service)?.clone();
        let action = if task.status == TaskStatus::Succeeded {
            let (service, restaged) = staging::settle(&self.store.estate(), &before, deployment)?;
            if let Some(left) = before.applied.as_ref().filter(|_| deployment.generation.is_none()) {
                tx.note_rolled_back_from(left.release).await?;
            }
            tx.note_release_serves(deployment.release).await?;
            for service in restaged.into_iter().chain([service]) {
                tx.save_service(service).await?;
            }
            "deployment.succeeded"
        } else {
            tx.save_service(Service { deploying: None, failed_deployment: Some(task.id), ..Service::clone(&before) })
                .await?;
            "deployment.failed"
        };
        let summary = match &task.failure {
            Some(failure) => format!("release {}: {}", deployment.release_number, failure.cause),
            None => format!("release {}", deployment.release_number),
        };
        let row = AuditRow::new(task.org, Actor::system(), action).about(task.subject.clone()).summary(summary);
        tx.audit(AuditRow { task: Some(task.id), ..row }).await
    }
}

/// A store that does not answer must not change what becomes of a deployment, so the driver waits for it.
async fn patiently<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T, TakenOver> {
    loop {
        match attempt().await {
            Ok(value) => return Ok(value),
            Err(error) if error.code() == Code::Conflict => return Err(TakenOver),
            Err(error) => {
                tracing::error!(%error, cause = error.cause(), "a task's progress could not be saved; trying again")
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
