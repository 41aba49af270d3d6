//! Joining a request's span to its caller's trace.

use std::collections::HashMap;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

const HEADER: &str = "traceparent";

/// Makes `parent` the parent of `span`, and returns the trace context that the request now runs in.
pub fn join(span: &Span, parent: Option<&str>) -> Option<String> {
    let parent = parent.filter(|parent| parent.len() <= 128).map(str::to_owned);
    if span.is_disabled() {
        return parent;
    }
    let (propagator, mut carrier) =
        (TraceContextPropagator::new(), HashMap::from_iter(parent.map(|parent| (HEADER.to_owned(), parent))));
    span.set_parent(propagator.extract_with_context(&opentelemetry::Context::new(), &carrier)).ok();
    propagator.inject_context(&span.context(), &mut carrier);
    HashMap::<String, String>::remove(&mut carrier, HEADER)
}

pub fn header(headers: &axum::http::HeaderMap) -> Option<&str> {
    headers.get(HEADER)?.to_str().ok()
}

pub fn fail(span: &Span, error_type: &str) {
    span.record("error.type", error_type).record("otel.status_code", "ERROR");
}
