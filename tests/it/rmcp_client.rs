//! The official Rust client does the main job, in both protocol eras.

use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use crate::harness::*;

async fn ships_and_rolls_back(lifecycle: ClientLifecycleMode) {
    let pawl = Pawl::start();
    let token = pawl.agent("--preset configure --scope deployments:rollback").token;
    let config = StreamableHttpClientTransportConfig::with_uri(format!("{}/mcp", pawl.url)).auth_header(token);
    let client =
        ().serve_with_lifecycle(StreamableHttpClientTransport::with_client(http(), config), lifecycle).await.unwrap();
    assert!(client.list_all_tools().await.unwrap().iter().any(|tool| tool.name == "apply_changes"));
    let call = async |tool: &str, arguments: Value| {
        let result = client
            .call_tool(
                CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments.as_object().unwrap().clone()),
            )
            .await
            .unwrap();
        assert_eq!(result.is_error, Some(false), "{tool}: {:?}", result.content);
        result.structured_content.unwrap()
    };
    let follow = async |result: Value| {
        call(text(&result["suggestedCalls"][0]["tool"]), result["suggestedCalls"][0]["arguments"].clone()).await
    };
    let log = async || call("tail_logs", json!({"service": "web"})).await["text"].to_string();

    call("project_create", json!({"name": "shop"})).await;
    call("environment_create", json!({"project": "shop", "name": "staging"})).await;
    let config = json!({"command": [workload()], "port": 80, "health": {"stableSeconds": 1}});
    call("service_create", json!({"environment": "shop/staging", "name": "web", "config": config})).await;
    for (generation, version) in [(1, "one"), (2, "two")] {
        let staged = call(
            "stage_changes",
            json!({"service": "web", "ifMatch": generation, "variables": [{"name": "VERSION", "value": version}]}),
        )
        .await;
        let (reviewed, plan) = (follow(staged).await, "/services/0/generation");
        assert_eq!(reviewed.pointer(plan), Some(&json!(generation + 1)));
        assert_eq!(follow(follow(reviewed).await).await["answers"], true);
        assert!(log().await.contains(&format!("starting {version}")));
    }
    assert_eq!(call("rollback_service", json!({"service": "web"})).await["deployments"][0]["status"], "succeeded");
    assert!(log().await.contains("starting one"));
    client.cancel().await.unwrap();
}

#[tokio::test]
async fn with_a_session() {
    ships_and_rolls_back(ClientLifecycleMode::Initialize).await;
}

#[tokio::test]
async fn without_a_session() {
    ships_and_rolls_back(ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] })
        .await;
}
