//! What a trace collector receives.

use crate::harness::*;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

impl Sink {
    pub async fn collecting() -> (Self, Pawl) {
        let sink = Self::start().await;
        let settings = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", sink.url.as_str()),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
            ("OTEL_BSP_SCHEDULE_DELAY", "50"),
        ];
        let pawl = Pawl::start_with(
            &[&settings[..], &[("OTEL_BSP_MAX_QUEUE_SIZE", "100000"), ("PAWL_WATCH_STARTS", "100")]].concat(),
        );
        (sink, pawl)
    }

    /// Every span so far, once one with this name has arrived.
    pub async fn spans_with(&self, name: &str) -> Vec<Value> {
        let spans = || {
            self.received()
                .iter()
                .flat_map(|export| each(&export["resourceSpans"][0]["scopeSpans"], "spans"))
                .flat_map(|spans| spans.as_array().unwrap().clone())
                .collect()
        };
        eventually("the span arrives", async || {
            Some(spans()).filter(|spans: &Vec<Value>| spans.iter().any(|span| span["name"] == name))
        })
        .await
    }
}

fn attribute<'a>(span: &'a Value, key: &str) -> &'a Value {
    &span["attributes"].as_array().unwrap().iter().find(|attribute| attribute["key"] == key).unwrap_or(&Value::Null)["value"]
        ["stringValue"]
}

#[tokio::test]
async fn a_call_joins_its_clients_trace_and_a_deployment_has_its_own() {
    let (sink, pawl) = Sink::collecting().await;
    let web = pawl.stage(&pawl.agent("--scope admin --rate-limit 600"), "shop/staging/web", json!({})).await;
    let meta = json!({"traceparent": format!("00-{TRACE}-b7ad6b7169203331-01")});
    web.agent
        .rpc("tools/call", json!({"name": "apply_changes", "arguments": web.applying().await, "_meta": meta}))
        .await;
    web.agent.fails("tail_logs", json!({"service": "nope"}), "not_found").await;
    web.agent.call("get_overview", json!({})).await;
    sink.spans_with("deployment").await;
    let spans = sink.spans_with("tools/call get_overview").await;
    let named = |name: &str| spans.iter().find(|span| span["name"] == name).unwrap();
    let children = |parent: &Value| {
        spans
            .iter()
            .filter(|span| span["parentSpanId"] == parent["spanId"])
            .map(|span| text(&span["name"]))
            .collect::<Vec<_>>()
    };

    let call = named("tools/call apply_changes");
    assert_eq!(
        [&call["traceId"], &call["parentSpanId"], &call["kind"]],
        [&json!(TRACE), &json!("b7ad6b7169203331"), &json!(2)]
    );
    let keys =
        ["mcp.method.name", "mcp.protocol.version", "jsonrpc.request.id", "gen_ai.tool.name", "gen_ai.operation.name"];
    assert_eq!(
        keys.map(|key| attribute(call, key)),
        ["tools/call", "2026-07-28", "1", "apply_changes", "execute_tool"]
    );
    assert!(
        ["actor rate_limiter", "store INSERT", "store COMMIT"].iter().all(|child| children(call).contains(child)),
        "{:?}",
        children(call)
    );
    assert_eq!(attribute(named("tools/call tail_logs"), "error.type"), "tool_error");
    assert!(children(named("tools/call get_overview")).contains(&"part approvals"));

    let deployment = named("deployment");
    assert!(deployment["traceId"] != TRACE && deployment["links"][0]["spanId"] == call["spanId"]);
    assert!(["step start", "step health", "step switch"].iter().all(|step| children(deployment).contains(step)));
}
