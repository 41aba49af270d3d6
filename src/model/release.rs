//! Releases: what was shipped, kept unchanged so that it can be shipped again.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::listed;
use super::id::{ReleaseId, ServiceId};
use super::source::Artifact;
use super::spec::Spec;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Release {
    pub id: ReleaseId,
    pub service: ServiceId,
    /// Counts from 1 for each service.
    pub number: u32,
    pub spec: Spec,
    /// Known once it has been deployed.
    pub artifact: Artifact,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Strategy {
    Rolling,
    Recreate,
}

impl Strategy {
    /// How to get to `new`, and why.
    pub fn choose(new: &Spec) -> (Self, &'static str) {
        if new.config.port.is_none() {
            (Self::Recreate, "there is no HTTP port whose traffic could be switched")
        } else if !new.volumes.is_empty() {
            (Self::Recreate, "two releases must not use a volume at once")
        } else if !listed(&new.config.published_ports).is_empty() {
            (Self::Recreate, "two releases cannot hold a published port at once")
        } else if new.config.host.as_ref().is_some_and(|host| host.network == Some(true)) {
            (Self::Recreate, "two releases cannot hold a port of the host at once")
        } else {
            (Self::Rolling, "it has an HTTP port and no volume or published port")
        }
    }
}
