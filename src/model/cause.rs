//! Why a task failed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FailureCause {
    BadCommand,
    BuildFailed,
    Cancelled,
    Crash,
    DependencyFailed,
    HealthCheckBroken,
    HealthCheckFailing,
    ImageUnavailable,
    Interrupted,
    MissingConfig,
    OutOfMemory,
    PortConflict,
    PreDeployFailed,
    RuntimeError,
}
