//! What Pawl is measured beside. Neither does authentication, rate limiting, auditing or any lookup.

use std::sync::Arc;

use axum::body::Bytes;
use axum::serve::ListenerExt;
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ServerCapabilities, ServerConfig};
use rmcp::service::{RequestContext, RoleServer};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, ServerHandler};

use crate::Result;

/// Carries a reply of Pawl's to the baseline that is to repeat it.
pub const REPLY: &str = "BASELINE_REPLY";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Baseline {
    /// The official SDK at its fastest: stateless, with plain JSON replies.
    Rmcp,
    /// The floor: reads the body and sends fixed bytes.
    Axum,
}

#[derive(Clone)]
struct FixedResult(Arc<CallToolResult>);

impl ServerHandler for FixedResult {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        Ok(CallToolResult::clone(&self.0).into())
    }
}

impl Baseline {
    pub async fn serve(self) -> Result<()> {
        let reply = Bytes::from(std::env::var(REPLY)?);
        let router = match self {
            Self::Rmcp => {
                let handler = FixedResult(Arc::new(serde_json::from_value(
                    serde_json::from_slice::<serde_json::Value>(&reply)?["result"].take(),
                )?));
                let config =
                    StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
                let service = StreamableHttpService::new(
                    move || Ok(handler.clone()),
                    Arc::new(NeverSessionManager::default()),
                    config,
                );
                axum::Router::new().route_service("/mcp", service)
            }
            Self::Axum => axum::Router::new()
                .route("/mcp", axum::routing::post(async |_: Bytes| ([("content-type", "application/json")], reply))),
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        println!("http://{}/mcp", listener.local_addr()?);
        Ok(axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), router).await?)
    }
}
