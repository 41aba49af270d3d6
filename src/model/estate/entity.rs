//! What services live in: organization, project, environment, and the server that runs them.

use serde::{Deserialize, Serialize};

use crate::model::audit::Subject;
use crate::model::config::ServerKind;
use crate::model::id::{EnvironmentId, OrgId, ProjectId, ServerId};
use crate::model::name::Name;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Organization {
    pub id: OrgId,
    pub name: Name,
    /// What the hostnames of its services end in. It keeps organizations on one machine apart.
    pub domain: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Server {
    pub id: ServerId,
    pub org: OrgId,
    pub name: Name,
    pub kind: ServerKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Project {
    pub id: ProjectId,
    pub org: OrgId,
    pub name: Name,
    pub revision: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Environment {
    pub id: EnvironmentId,
    pub org: OrgId,
    pub project: ProjectId,
    pub name: Name,
    /// `project/environment`, in slugs.
    pub path: String,
    pub production: bool,
    /// Where its new services go.
    pub server: ServerId,
    /// The most replicas that an agent may give one service while this is not production.
    pub max_replicas: u32,
    pub revision: u64,
}

impl Project {
    pub fn subject(&self) -> Subject {
        Subject { project: self.id, environment: None, service: None, path: self.name.slug.clone() }
    }
}

impl Environment {
    pub const DEFAULT_MAX_REPLICAS: u32 = 10;

    pub fn subject(&self) -> Subject {
        Subject { project: self.project, environment: Some(self.id), service: None, path: self.path.clone() }
    }
}
