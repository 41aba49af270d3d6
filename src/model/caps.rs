//! The most that one service may take outside production. Only a person raises these.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::Config;
use super::error::{Result, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Caps {
    pub max_replicas: u32,
    /// Also the limit of a container that sets none, as is maxCpus.
    pub max_memory_mb: u32,
    pub max_cpus: f64,
}

impl Default for Caps {
    fn default() -> Self {
        Self { max_replicas: 10, max_memory_mb: 2048, max_cpus: 2.0 }
    }
}

impl Caps {
    /// What `before` already had may stay.
    pub fn check(&self, config: &Config, before: &Config, environment: &str) -> Result<()> {
        let asked = |config: &Config| {
            [config.replicas().into(), config.memory_mb.unwrap_or(0).into(), config.cpus.unwrap_or(0.0)]
        };
        for (((asked, had), cap), unit) in
            asked(config).into_iter().zip(asked(before)).zip(self.amounts()).zip(["replicas", "MB of memory", "CPUs"])
        {
            let fits = asked <= cap.max(had);
            ensure!(fits, "{environment} allows a service {cap} {unit}. A person can raise that.");
        }
        Ok(())
    }

    pub fn exceeds(&self, other: &Self) -> bool {
        self.amounts().into_iter().zip(other.amounts()).any(|(own, other)| own > other)
    }

    fn amounts(&self) -> [f64; 3] {
        [self.max_replicas.into(), self.max_memory_mb.into(), self.max_cpus]
    }
}
