//! People, their memberships, and the credentials that they issue, as stored.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scope::{OAuthScopes, Role, Scopes};
use crate::model::id::{CredentialId, OrgId, ProjectId, UserId};
use crate::model::time::Timestamp;

#[derive(Clone, Serialize, Deserialize)]
pub struct User {
    pub id: UserId,
    /// What they sign in with, in lower case: an email address or any other name.
    pub login: String,
    pub password_hash: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub org: OrgId,
    pub user: UserId,
    pub login: String,
    pub role: Role,
    pub projects: Projects,
}

/// Every project, or only these. A limit whose projects were all deleted reaches nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Projects(pub Option<BTreeSet<ProjectId>>);

impl Projects {
    pub fn includes(&self, project: ProjectId) -> bool {
        self.0.as_ref().is_none_or(|only| only.contains(&project))
    }

    pub fn is_limited(&self) -> bool {
        self.0.is_some()
    }

    pub fn within(&self, other: &Self) -> Self {
        match &self.0 {
            None => other.clone(),
            Some(only) => Self(Some(only.iter().copied().filter(|&project| other.includes(project)).collect())),
        }
    }
}

/// A token or an OAuth grant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Issued {
    pub id: CredentialId,
    pub org: OrgId,
    pub creator: UserId,
    pub name: String,
    pub authority: Authority,
    pub projects: Projects,
    /// Requests a minute; 0 lifts the limit.
    pub rate_limit: u32,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

impl Issued {
    pub const DEFAULT_RATE_LIMIT: u32 = 60;

    pub fn is_live(&self, now: Timestamp) -> bool {
        self.revoked_at.is_none() && self.expires_at.is_none_or(|expires_at| now < expires_at)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    Token {
        scopes: Scopes,
        settings: TokenSettings,
    },
    /// `lineage` is the first grant that this person gave this client. A client that steps up gets a
    /// new grant, and keeps its MCP session through it.
    Grant {
        scopes: OAuthScopes,
        client_id: String,
        lineage: CredentialId,
    },
}

/// The scopes, and any setting that weakens approval.
impl fmt::Display for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<&str> = match self {
            Self::Grant { scopes, .. } => scopes.iter().map(Into::into).collect(),
            Self::Token { scopes, settings } => {
                let weakenings = [
                    (!settings.require_production_approval, "requireProductionApproval=off"),
                    (settings.allow_production_without_approval, "allowProductionWithoutApproval"),
                    (settings.approve_in_client, "approveInClient"),
                ];
                scopes
                    .iter()
                    .map(Into::into)
                    .chain(weakenings.into_iter().filter_map(|(is_set, name)| is_set.then_some(name)))
                    .collect()
            }
        };
        f.write_str(&words.join(" "))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenSettings {
    pub require_production_approval: bool,
    pub allow_production_without_approval: bool,
    pub approve_in_client: bool,
}

impl Default for TokenSettings {
    fn default() -> Self {
        Self { require_production_approval: true, allow_production_without_approval: false, approve_in_client: false }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OAuthClient {
    pub id: String,
    /// Self-reported.
    pub name: String,
    pub redirect_uris: Vec<String>,
    /// Of the secret of a client that asked for one.
    pub secret_digest: Option<String>,
}

/// What a bearer secret opens.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    /// An API token.
    Token(CredentialId),
    /// An OAuth access token, good only at `resource`.
    Access {
        grant: CredentialId,
        resource: Resource,
    },
    /// A spent one is kept, so that its reuse can be noticed.
    Refresh {
        grant: CredentialId,
        resource: Resource,
        spent: bool,
    },
    Code {
        grant: CredentialId,
        resource: Resource,
        redirect_uri: String,
        challenge: String,
        spent: bool,
    },
    Browser {
        user: UserId,
        session: CredentialId,
    },
    /// Sets a password, once.
    Link(UserId),
}

/// The audience of an OAuth token.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Mcp,
    Api,
    Both,
}

impl Key {
    /// The id of the credential or person whose keys are all withdrawn together.
    pub fn owner(&self) -> i64 {
        match self {
            Self::Token(id)
            | Self::Access { grant: id, .. }
            | Self::Refresh { grant: id, .. }
            | Self::Code { grant: id, .. } => id.number(),
            Self::Browser { user, .. } | Self::Link(user) => user.number(),
        }
    }
}
