//! An HTTP/1.1 client that sends prepared bytes, so that making load costs less than serving it.

use std::net::SocketAddr;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::Result;

#[derive(Clone, Copy)]
pub enum Era {
    Modern,
    Older,
}

impl Era {
    pub fn version(self) -> &'static str {
        match self {
            Self::Modern => "2026-07-28",
            Self::Older => "2025-11-25",
        }
    }
}

#[derive(Clone)]
pub struct Target {
    address: SocketAddr,
    request: Arc<str>,
}

pub struct Connection {
    stream: TcpStream,
    buffer: Vec<u8>,
}

impl Target {
    /// With a token it is Pawl, which has sessions in the older era.
    pub async fn new(address: SocketAddr, era: Era, token: Option<&str>) -> Result<Self> {
        let mut headers = format!(
            "Host: {address}\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        );
        headers += &format!("MCP-Protocol-Version: {}\r\n", era.version());
        headers.extend(token.map(|token| format!("Authorization: Bearer {token}\r\n")));
        let (client, mut params) = (
            json!({"name": "bench", "version": "1"}),
            json!({"name": "service_get", "arguments": {"service": "demo/staging/web"}}),
        );
        match (era, token) {
            (Era::Modern, _) => {
                headers += "Mcp-Method: tools/call\r\nMcp-Name: service_get\r\n";
                params["_meta"] = json!({
                    "io.modelcontextprotocol/protocolVersion": era.version(),
                    "io.modelcontextprotocol/clientCapabilities": {},
                    "io.modelcontextprotocol/clientInfo": client,
                });
            }
            (Era::Older, Some(_)) => {
                let initialize = request(
                    &headers,
                    "initialize",
                    json!({"protocolVersion": era.version(), "capabilities": {}, "clientInfo": client}),
                );
                let mut connection = Connection::open(address).await?;
                let (head, _) = connection.exchange(&initialize).await?;
                headers += &format!("Mcp-Session-Id: {}\r\n", header(head, "mcp-session-id").ok_or("no session")?);
            }
            (Era::Older, None) => {}
        }
        Ok(Self { address, request: request(&headers, "tools/call", params).into() })
    }

    pub async fn connect(&self) -> Result<Connection> {
        Connection::open(self.address).await
    }

    pub async fn sample(&self) -> Result<String> {
        Ok(self.call(&mut self.connect().await?).await?.to_owned())
    }

    /// Fails unless the reply is the service's state, so that no refusal is counted as a call.
    pub async fn call<'a>(&self, connection: &'a mut Connection) -> Result<&'a str> {
        let (head, body) = connection.exchange(&self.request).await?;
        if head.starts_with("HTTP/1.1 200") && body.contains(r#""status":"running""#) {
            Ok(body)
        } else {
            Err(format!("{head}\n\n{body}").into())
        }
    }
}

impl Connection {
    async fn open(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, buffer: Vec::with_capacity(8192) })
    }

    async fn exchange(&mut self, request: &str) -> Result<(&str, &str)> {
        self.stream.write_all(request.as_bytes()).await?;
        self.buffer.clear();
        while whole(&self.buffer).is_none() {
            if self.stream.read_buf(&mut self.buffer).await? == 0 {
                return Err("the server closed the connection".into());
            }
        }
        Ok(whole(&self.buffer).ok_or("no reply")?)
    }
}

fn request(headers: &str, method: &str, params: Value) -> String {
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    format!("POST /mcp HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
}

/// The head and the body, once both have arrived.
fn whole(bytes: &[u8]) -> Option<(&str, &str)> {
    let (head, body) = str::from_utf8(bytes).ok()?.split_once("\r\n\r\n")?;
    (header(head, "content-length")?.parse() == Ok(body.len())).then_some((head, body))
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}
