//! From the results of one execution's health checks to its health, for runtimes that check by themselves.

use std::time::Duration;

use super::config::{HealthCheck, HealthKind};
use super::instance::InstanceHealth;

const FAILURES_UNTIL_UNHEALTHY: u32 = 3;

/// In Pawl's own words: nothing that the service said is quoted.
pub enum Unwell {
    Failing(String),
    /// The check itself cannot run.
    Broken(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vitals {
    pub health: InstanceHealth,
    pub detail: Option<String>,
    failures: u32,
}

impl Unwell {
    pub fn of_status(status: u16) -> Result<(), Self> {
        if (200..400).contains(&status) { Ok(()) } else { Err(Self::Failing(format!("the check got HTTP {status}"))) }
    }

    pub fn of_exit(code: i64) -> Result<(), Self> {
        match code {
            0 => Ok(()),
            126 | 127 => Err(Self::Broken(format!("health.command cannot be run (exit code {code})"))),
            _ => Err(Self::Failing(format!("the check exited with code {code}"))),
        }
    }

    pub fn late(check: &HealthCheck) -> Self {
        Self::Failing(format!("the check took more than {} s", check.timeout.as_secs()))
    }
}

impl Default for Vitals {
    fn default() -> Self {
        Self { health: InstanceHealth::Starting, detail: None, failures: 0 }
    }
}

impl Vitals {
    /// Takes in one result, `age` after the start, and says how long to wait before the next check.
    pub fn note(&mut self, outcome: Result<(), Unwell>, age: Duration, check: &HealthCheck) -> Duration {
        self.failures = if outcome.is_ok() { 0 } else { self.failures + 1 };
        let is_due = if self.health == InstanceHealth::Starting {
            age > check.deadline
        } else {
            self.failures >= FAILURES_UNTIL_UNHEALTHY
        };
        (self.health, self.detail) = match outcome {
            Ok(()) => (InstanceHealth::Healthy, None),
            Err(Unwell::Broken(why)) => (InstanceHealth::CheckBroken, Some(why)),
            Err(Unwell::Failing(why)) if is_due => (InstanceHealth::Unhealthy, Some(why)),
            Err(Unwell::Failing(why)) => (self.health, Some(why)),
        };
        if matches!(self.health, InstanceHealth::Unhealthy | InstanceHealth::CheckBroken) || self.failures == 0 {
            return check.interval;
        }
        // Eagerly at first, so that a quick service is not kept waiting.
        let soonest = Duration::from_millis(if check.kind == HealthKind::Exec { 250 } else { 25 });
        (age / 10).clamp(soonest, Duration::from_secs(1))
    }
}
