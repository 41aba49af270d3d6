//! An operation's arguments are its path parameters, its query and its JSON body, merged.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::Response;
use axum::routing::{MethodFilter, get, on};
use serde_json::{Map, Value};
use tracing::Instrument;
use tracing::field::Empty;

use super::openapi;
use crate::model::access::{Caller, Resource, Via};
use crate::model::error::{Error, Result, ensure};
use crate::model::id::AuditId;
use crate::model::name::label;
use crate::tools::{Rendered, Request, Table};
use crate::transport::state::{Router, Shared, State};
use crate::transport::{bearer, body, failure, trace, web};

#[derive(Clone, Copy)]
struct Route {
    operation: &'static str,
    path: &'static str,
}

pub fn routes(table: &Table) -> Router {
    let document = Bytes::from(openapi::document(table).to_string());
    let mut router = Router::new().route("/api/v1/openapi.json", get(async || failure::json(StatusCode::OK, document)));
    for operation in table.operations() {
        let method = Method::try_from(operation.method).ok().and_then(|method| MethodFilter::try_from(method).ok());
        let route = Route { operation: operation.id, path: operation.path };
        let handler = move |shared: State, parts: Parts, body: Bytes| handle(shared.0, route, parts, body);
        router = router
            .route(&format!("/api/v1{}", operation.path), on(method.expect("declared methods are standard"), handler));
    }
    router
}

async fn handle(shared: Arc<Shared>, route: Route, mut parts: Parts, body: Bytes) -> Response {
    let span = tracing::debug_span!(
        parent: None,
        "rest",
        otel.name = format!("{} /api/v1{}", parts.method, route.path),
        otel.kind = "server",
        http.request.method = %parts.method,
        http.route = format!("/api/v1{}", route.path),
        error.type = Empty,
        otel.status_code = Empty,
    );
    let (id, started, traceparent) =
        (AuditId::generate(), tokio::time::Instant::now(), trace::join(&span, trace::header(&parts.headers)));
    let mut credential = None;
    let work = async {
        let caller = authenticate(&shared, &parts).await?;
        credential = Some(caller.credential.clone());
        shared.control.admit(&caller).await?;
        let arguments = arguments(&mut parts, &body).await?;
        Ok(shared
            .catalog
            .invoke(Request { traceparent, ..Request::new(caller, id, started) }, route.operation, arguments.into())
            .await)
    };
    let Rendered { structured, text, error, .. } =
        work.instrument(span.clone()).await.unwrap_or_else(|error| Rendered::failure(error, id));

    let wants_text = parts.headers.get(ACCEPT).is_some_and(|accept| accept == "text/plain");
    let mut response =
        failure::uncached(failure::json(StatusCode::OK, if wants_text { text + "\n" } else { structured }));
    if wants_text {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    }
    let Some(error) = error else { return response };
    trace::fail(&span, error.code().into());
    let challenge = bearer::challenge(&shared, &parts.headers, Resource::Api, &error, credential.as_deref());
    response.headers_mut().extend(challenge.map(|challenge| (WWW_AUTHENTICATE, challenge)));
    failure::mark(response, &error)
}

async fn authenticate(shared: &Shared, parts: &Parts) -> Result<Caller> {
    if bearer::presented(&parts.headers).is_none()
        && let Some(caller) = web::caller_of_script(shared, &parts.headers).await?
    {
        return Ok(caller);
    }
    Ok(Caller { credential: bearer::authenticate(shared, parts, Resource::Api).await?, via: Via::Rest })
}

async fn arguments(parts: &mut Parts, bytes: &[u8]) -> Result<Map<String, Value>> {
    body::check_depth(bytes)?;
    let mut arguments = match Some(bytes.trim_ascii()).filter(|bytes| !bytes.is_empty()).map(serde_json::from_slice) {
        None => Map::new(),
        Some(Ok(Value::Object(members))) => members,
        Some(Ok(_)) => return Err(Error::invalid("The body must be a JSON object.")),
        Some(Err(error)) => return Err(Error::invalid(format!("The body is not JSON: {error}."))),
    };
    let path = RawPathParams::from_request_parts(parts, &())
        .await
        .map_err(|_| Error::invalid("The path is not valid UTF-8."))?;
    let query = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
    let key =
        parts.headers.get("idempotency-key").filter(|_| parts.method != Method::GET).and_then(|key| key.to_str().ok());
    let named =
        path.iter().chain(key.map(|key| ("idempotencyKey", key))).map(|(name, value)| (name.into(), value.into()));
    for (name, value) in query.chain(named) {
        let earlier = arguments.insert(name.to_string(), value.as_ref().into());
        ensure!(
            earlier.is_none_or(|earlier| earlier == *value),
            "`{}` is given twice, with different values.",
            label(&name)
        );
    }
    Ok(arguments)
}
