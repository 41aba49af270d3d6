//! Pawl as its own OAuth 2.1 authorization server.

mod authorize;
mod endpoints;
mod metadata;

use axum::routing::{get, post};

use super::state::Router;

pub fn routes() -> Router {
    Router::new()
        .route("/.well-known/oauth-protected-resource", get(metadata::resource))
        .route("/.well-known/oauth-protected-resource/mcp", get(metadata::resource))
        .route("/.well-known/oauth-protected-resource/api/v1", get(metadata::resource))
        .route("/.well-known/oauth-authorization-server", get(metadata::server))
        .route("/oauth/authorize", get(authorize::ask).post(authorize::answer))
        .route("/oauth/register", post(endpoints::register))
        .route("/oauth/token", post(endpoints::token))
        .route("/oauth/revoke", post(endpoints::revoke))
}
