//! What is seen to be running, and the rule that judges a new release by it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::TaskId;
use super::time::Timestamp;

/// One process, container or pod.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    pub name: String,
    /// Names one execution: a restart changes it.
    pub instance_uid: String,
    /// The deployment that started it.
    pub deployment: TaskId,
    pub state: InstanceState,
    pub health: InstanceHealth,
    /// Why the last health check failed, in Pawl's words.
    pub health_detail: Option<String>,
    pub restarts: u32,
    pub started_at: Timestamp,
    pub port: Option<u16>,
    pub last_exit: Option<Exit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum InstanceState {
    Running,
    Restarting,
    Exited,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum InstanceHealth {
    Starting,
    Healthy,
    Unhealthy,
    /// The check itself cannot run.
    CheckBroken,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exit {
    /// 128 plus the signal's number, if a signal ended it.
    pub code: i32,
    pub at: Timestamp,
}

impl Exit {
    /// By the shell's convention, these codes mean that the program could not be run at all.
    pub fn never_ran(self) -> bool {
        matches!(self.code, 126 | 127)
    }
}

impl Instance {
    pub fn is_ready(&self) -> bool {
        self.state == InstanceState::Running && self.health == InstanceHealth::Healthy
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}, {}, {} restarts", self.name, self.state, self.health, self.restarts)?;
        self.last_exit.iter().try_for_each(|exit| write!(f, ", last exit code {}", exit.code))?;
        self.health_detail.iter().try_for_each(|detail| write!(f, " ({detail})"))
    }
}

/// How the instances of one deployment stand at one moment.
#[derive(Debug, PartialEq)]
pub enum Verdict<'a> {
    Ready,
    /// With an instance that is not ready yet, if any has appeared.
    Waiting(Option<&'a Instance>),
    Exited(&'a Instance, Exit),
    CheckBroken(&'a Instance),
}

/// Looks only at the instances of `deployment`, so that no other release can pass or fail it.
pub fn judge(instances: &[Instance], deployment: TaskId, replicas: u32) -> Verdict<'_> {
    let own = || instances.iter().filter(|instance| instance.deployment == deployment);
    if let Some((instance, exit)) = own().find_map(|instance| Some((instance, instance.last_exit?))) {
        return Verdict::Exited(instance, exit);
    }
    if let Some(instance) = own().find(|instance| instance.health == InstanceHealth::CheckBroken) {
        return Verdict::CheckBroken(instance);
    }
    match own().find(|instance| !instance.is_ready()) {
        None if own().count() >= replicas as usize => Verdict::Ready,
        unready => Verdict::Waiting(unready),
    }
}
