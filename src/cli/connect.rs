//! `pawl connect`: a client's configuration, on standard output. The token stays in `PAWL_TOKEN`.

use serde_json::json;

use super::data::DataOptions;

#[derive(clap::Args)]
pub struct Options {
    client: Client,
    /// Pawl's address [default: the one that `pawl serve` last had]
    #[arg(long, env = "PAWL_URL")]
    url: Option<url::Url>,
    #[command(flatten)]
    data: DataOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Client {
    Claude,
    Cursor,
    Codex,
    Vscode,
}

pub fn run(options: &Options) {
    let base = options.url.as_ref().map_or_else(|| options.data.public_url(), |url| url.origin().ascii_serialization());
    let url = format!("{base}/mcp");
    let server =
        |token: &str| json!({"type": "http", "url": url, "headers": {"Authorization": format!("Bearer {token}")}});
    let (file, configuration) = match options.client {
        Client::Claude => (".mcp.json", format!("{:#}", json!({"mcpServers": {"pawl": server("${PAWL_TOKEN}")}}))),
        Client::Cursor => {
            (".cursor/mcp.json", format!("{:#}", json!({"mcpServers": {"pawl": server("${env:PAWL_TOKEN}")}})))
        }
        Client::Vscode => {
            (".vscode/mcp.json", format!("{:#}", json!({"servers": {"pawl": server("${env:PAWL_TOKEN}")}})))
        }
        Client::Codex => (
            "~/.codex/config.toml",
            format!("[mcp_servers.pawl]\nurl = {}\nbearer_token_env_var = \"PAWL_TOKEN\"", json!(url)),
        ),
    };
    eprintln!("Put this in {file}, and start the client with PAWL_TOKEN set:");
    anstream::println!("{configuration}");
}
