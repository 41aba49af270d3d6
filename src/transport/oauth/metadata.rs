//! How a client discovers where and how to authorize: RFC 9728 and RFC 8414.

use axum::Json;
use axum::http::{HeaderMap, Uri};
use serde_json::{Value, json};
use strum::VariantNames;

use crate::model::access::OAuthScope;
use crate::transport::state::State;

pub async fn resource(shared: State, headers: HeaderMap, uri: Uri) -> Json<Value> {
    let (base, path) =
        (shared.address.base(&headers), uri.path().trim_start_matches("/.well-known/oauth-protected-resource"));
    Json(json!({
        "resource": format!("{base}{path}"),
        "resource_name": "Pawl",
        "authorization_servers": [base],
        // A client asks for all that is listed here, so this is the least; the rest comes by stepping up.
        "scopes_supported": [OAuthScope::Read],
        "bearer_methods_supported": ["header"],
    }))
}

pub async fn server(shared: State, headers: HeaderMap) -> Json<Value> {
    let base = shared.address.base(&headers);
    let methods = ["none", "client_secret_basic", "client_secret_post"];
    Json(json!({
        "issuer": base,
        "authorization_endpoint": format!("{base}/oauth/authorize"),
        "token_endpoint": format!("{base}/oauth/token"),
        "registration_endpoint": format!("{base}/oauth/register"),
        "revocation_endpoint": format!("{base}/oauth/revoke"),
        "scopes_supported": OAuthScope::VARIANTS,
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": methods,
        "revocation_endpoint_auth_methods_supported": methods,
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": true,
    }))
}
