//! Who is calling, and what they may do.

mod caller;
mod identity;
pub mod redirect;
mod scope;

pub use caller::{Caller, Credential, Kind, Via};
pub use identity::{Authority, Issued, Key, Member, OAuthClient, Projects, Resource, TokenSettings, User};
pub use scope::{OAuthScope, OAuthScopes, Preset, Right, Role, Scope, Scopes};
