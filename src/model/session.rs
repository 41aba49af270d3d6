//! What is kept of an MCP session of the older revisions.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::id::CredentialId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub credential: CredentialId,
    pub version: String,
    /// The name that the client gave itself.
    pub client: Arc<str>,
    pub elicitation: Elicitation,
}

/// The ways in which a client has said that it can put a question to its user.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Elicitation {
    pub form: bool,
    pub url: bool,
}
