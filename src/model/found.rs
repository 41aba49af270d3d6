//! Workloads that Pawl did not create.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::id::ServiceId;
use super::redact::KnownSecret;
use super::secret::Secret;
use super::spec::Spec;

/// Whose something on a server is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Owner {
    /// It carries Pawl's label.
    Service(ServiceId),
    /// By [`Origin::key`].
    Stranger(String),
}

/// A workload as its engine describes it now.
#[derive(Clone, Debug)]
pub struct Found {
    pub owner: Owner,
    /// The Compose project or the namespace.
    pub group: String,
    pub name: String,
    pub origin: Origin,
    /// Values that reach it from outside its spec, such as a Kubernetes Secret's.
    pub secrets: Vec<KnownSecret>,
}

/// What a discovered service is on its server. For an adopted one, as it stood when it was adopted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// Names it on its server, whichever containers or pods it has.
    pub key: String,
    /// Its network or namespace.
    pub place: Option<String>,
    /// The fields that Pawl models.
    pub spec: Arc<Spec>,
    /// The engine's whole description, from which the fields that Pawl does not model are kept.
    pub native: Secret,
    /// From a volume's name in the spec to its name on the server.
    pub volumes: BTreeMap<String, String>,
    /// The exact image that it runs, where the engine says.
    pub image: Option<String>,
    /// Why it cannot be adopted, if it cannot.
    pub obstacle: Option<String>,
    /// It reaches its host in a way that its spec does not show.
    pub reaches_host: bool,
}
