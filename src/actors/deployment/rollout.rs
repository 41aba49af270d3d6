//! The steps of a deployment, written once for every runtime. Each can be repeated, so a deployment
//! that was cut off is carried on by running them again; only `preDeploy` is never run twice.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::timeout;
use tracing::Instrument;

use super::board::Board;
use super::journal::{Journal, TakenOver};
use super::judge::{Trial, Unfit};
use crate::actors::observer::Site;
use crate::model::config::listed;
use crate::model::error::{Code, Error};
use crate::model::id::TaskId;
use crate::model::instance::Instance;
use crate::model::log::{Line, LogQuery};
use crate::model::release::Strategy;
use crate::model::task::{Deployment, Failure, FailureCause, StepName, TaskStatus};
use crate::runtime::Workload;

const PRE_DEPLOY_LIMIT: Duration = Duration::from_secs(1800);
/// How long a failure's report waits for the old release to come back, and any report for the snapshot.
const SETTLE: Duration = Duration::from_secs(10);
const LOGGED_LINES: usize = 100;
const LOG_END_LINES: usize = 15;

pub struct Rollout<'a> {
    pub journal: &'a mut Journal,
    pub board: &'a Board,
    pub site: Arc<Site>,
    pub plan: Deployment,
    pub new: Workload,
    pub old: Option<Workload>,
    pub last_lines: VecDeque<Line>,
}

enum Halt {
    Failed(FailureCause, String, Option<i32>),
    TakenOver,
}

impl From<TakenOver> for Halt {
    fn from(_: TakenOver) -> Self {
        Self::TakenOver
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(FailureCause::RuntimeError, error.message().to_owned(), None)
    }
}

macro_rules! step {
    ($self:ident, $name:expr, $account:expr, $work:expr) => {{
        let span = tracing::debug_span!("step", otel.name = format!("step {}", $name));
        $self.journal.begin($name, $account).instrument(span.clone()).await?;
        $work.instrument(span).await
    }};
}

impl Rollout<'_> {
    pub async fn run(mut self) -> Result<(), TakenOver> {
        if self.journal.task.failure.is_none() {
            match self.go_forward().await {
                Ok(()) => return self.retire_old().await,
                Err(Halt::TakenOver) => return Err(TakenOver),
                Err(Halt::Failed(cause, message, exit_code)) => {
                    let (step, log_end) = (self.journal.current_step(), std::mem::take(&mut self.last_lines).into());
                    self.journal.say(&message);
                    self.journal.end_step(TaskStatus::Failed);
                    self.journal.task.failure = Some(Failure { step, cause, message, exit_code, log_end });
                }
            }
        }
        if let Err(error) = step!(self, StepName::Revert, "Putting back what ran before.", self.put_back()) {
            self.journal.say(error.message());
            self.journal.end_step(TaskStatus::Failed);
        }
        Ok(())
    }

    async fn go_forward(&mut self) -> Result<(), Halt> {
        let (runtime, config) = (self.site.runtime.clone(), self.new.spec.clone());
        let pre_deploy = self.journal.task.step(StepName::PreDeploy).map(|step| step.status);
        if pre_deploy == Some(TaskStatus::Running) {
            let message =
                "Pawl stopped while preDeploy ran, so it may have done part of its work. It was not run again.";
            return Err(Halt::Failed(FailureCause::Interrupted, message.into(), None));
        }
        if !self.plan.after.is_empty() {
            step!(
                self,
                StepName::Dependencies,
                "Waiting for the services that it depends on.",
                self.await_dependencies()
            )?;
        }
        // A rollback restores no data, so it runs no migration.
        if pre_deploy.is_none() && self.plan.generation.is_some() && !listed(&config.config.pre_deploy).is_empty() {
            step!(self, StepName::PreDeploy, "Running preDeploy.", self.pre_deploy())?;
        }
        if self.plan.strategy == Strategy::Recreate && self.old.is_some() {
            step!(
                self,
                StepName::StopOld,
                "Stopping the old release.",
                runtime.stop(self.new.service, Some(self.new.deployment))
            )?;
        }
        let starting =
            format!("Starting release {} with {} instance(s).", self.plan.release_number, config.config.replicas());
        step!(self, StepName::Start, starting, runtime.start(&self.new))?;
        step!(self, StepName::Health, "Waiting for every instance to pass its check and stay up.", self.prove_new())?;
        Ok(step!(self, StepName::Switch, "Switching to the new release.", runtime.switch(&self.new))?)
    }

    /// The new release serves by now, so trouble with the old one no longer fails it.
    async fn retire_old(&mut self) -> Result<(), TakenOver> {
        let keep = Some(self.new.deployment);
        if let Err(error) =
            step!(self, StepName::Retire, "Draining and stopping what ran before.", self.stop_all_but(keep))
        {
            self.journal.say(error.message());
            self.journal.end_step(TaskStatus::Failed);
        }
        Ok(())
    }

    async fn await_dependencies(&self) -> Result<(), Halt> {
        for &id in &self.plan.after {
            let mut dependency = self.board.follow(id).await?;
            let ended = dependency.wait_for(|task| task.status.is_finished()).await.map_err(Error::internal)?;
            if ended.status != TaskStatus::Succeeded {
                let message = format!("It depends on {}, whose deployment {}.", ended.subject.path, ended.status);
                return Err(Halt::Failed(FailureCause::DependencyFailed, message, None));
            }
        }
        Ok(())
    }

    async fn pre_deploy(&mut self) -> Result<(), Halt> {
        let mut run = self.site.runtime.run(&self.new, listed(&self.new.spec.config.pre_deploy)).await?;
        let to_its_end = async {
            while let Some(lines) = run.output.next().await {
                lines.into_iter().for_each(|line| self.quote(line));
                if self.journal.has_unsaved() {
                    self.journal.save().await?;
                }
            }
            Ok::<_, Halt>(run.exit_code.await?)
        };
        let failed = |message, code| Halt::Failed(FailureCause::PreDeployFailed, message, code);
        match timeout(PRE_DEPLOY_LIMIT, to_its_end)
            .await
            .map_err(|_| failed("preDeploy did not end within 30 minutes.".into(), None))??
        {
            0 => {
                self.last_lines.clear();
                Ok(())
            }
            code => Err(failed(format!("preDeploy exited with code {code}."), Some(code))),
        }
    }

    async fn prove_new(&mut self) -> Result<(), Halt> {
        let check = self.new.spec.config.health_check();
        let Err(unfit) =
            self.trial(&self.new, check.deadline, check.stable).hold(self.site.watch(self.new.service)).await
        else {
            return Ok(());
        };
        if let Some(instance) = &unfit.instance {
            self.quote_log_of(instance).await;
        }
        Err(Halt::Failed(unfit.cause, unfit.message, unfit.exit_code))
    }

    async fn put_back(&self) -> Result<(), Error> {
        self.stop_all_but(self.old.as_ref().map(|old| old.deployment)).await?;
        let Some(old) = &self.old else { return Ok(()) };
        self.site.runtime.start(old).await?;
        self.site.runtime.switch(old).await?;
        if self.journal.task.step(StepName::StopOld).is_some() {
            let trial = self.trial(old, SETTLE, old.spec.config.health_check().stable.min(Duration::from_secs(1)));
            let unseen = |unfit: Box<Unfit>| {
                Error::new(Code::Unavailable, format!("The old release was not seen to come back. {}", unfit.message))
            };
            trial.hold(self.site.watch(old.service)).await.map_err(unseen)?;
        }
        Ok(())
    }

    /// Returns once reads show it too.
    async fn stop_all_but(&self, keep: Option<TaskId>) -> Result<(), Error> {
        self.site.runtime.stop(self.new.service, keep).await?;
        let mut instances = self.site.watch(self.new.service);
        timeout(SETTLE, instances.wait_for(|seen| seen.iter().all(|it| Some(it.deployment) == keep))).await.ok();
        Ok(())
    }

    fn trial(&self, workload: &Workload, deadline: Duration, stable: Duration) -> Trial {
        Trial { deployment: workload.deployment, replicas: workload.spec.config.replicas(), deadline, stable }
    }

    async fn quote_log_of(&mut self, instance: &Instance) {
        let query =
            LogQuery { previous: instance.restarts > 0, ..LogQuery::last(LOGGED_LINES, self.new.redactor.clone()) };
        match self.site.runtime.logs(self.new.service, instance, query).await {
            Ok(tail) => tail.lines.into_iter().for_each(|line| self.quote(line)),
            Err(error) => self.journal.say(format!("The log of {} could not be read: {error}", instance.name)),
        }
    }

    fn quote(&mut self, line: Line) {
        self.journal.quote(line.clone());
        self.last_lines.push_back(line);
        self.last_lines.back_mut().into_iter().for_each(|line| line.shorten(300));
        if self.last_lines.len() > LOG_END_LINES {
            self.last_lines.pop_front();
        }
    }
}
