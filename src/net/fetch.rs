//! Outbound requests. None follows a redirect or uses a proxy from the environment on its own.

use std::net::SocketAddr;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, Url};
use serde::Serialize;

use super::address::resolve_public;
use crate::model::error::{Error, Result, ensure};

const TIMEOUT: Duration = Duration::from_secs(5);

/// Chooses the process's TLS implementation. Call it before any client is built.
pub fn install_tls() {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
}

/// A client for `url` alone.
pub fn client_for(url: &Url) -> ClientBuilder {
    let builder = Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("pawl/", env!("CARGO_PKG_VERSION")));
    // Loading the system's roots is slow, and fails on a machine that has none.
    if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) }
}

/// A client that reaches `url`'s host at `addresses`, whatever DNS says.
pub fn pinned(url: &Url, addresses: &[SocketAddr]) -> Result<Client> {
    client_for(url).resolve_to_addrs(url.host_str().unwrap_or_default(), addresses).build().map_err(Error::internal)
}

/// The body of an https URL that someone else chose, fetched under the address rules.
pub async fn public_document(url: &Url, max_bytes: usize) -> Result<Vec<u8>> {
    ensure!(url.scheme() == "https", "Only https URLs are fetched.");
    let fetch = async {
        let addresses =
            resolve_public(url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(443)).await?;
        read_limited(pinned(url, &addresses)?.get(url.clone()).send().await.map_err(unfetched)?, max_bytes).await
    };
    tokio::time::timeout(TIMEOUT, fetch)
        .await
        .map_err(|late| Error::unavailable("The document took too long to fetch.", late))?
}

pub async fn read_limited(mut response: reqwest::Response, max_bytes: usize) -> Result<Vec<u8>> {
    ensure!(response.status() == reqwest::StatusCode::OK, "The document's server answered {}.", response.status());
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unfetched)? {
        body.extend(chunk);
        ensure!(body.len() <= max_bytes, "The document is over {max_bytes} bytes.");
    }
    Ok(body)
}

fn unfetched(error: reqwest::Error) -> Error {
    Error::unavailable("The document could not be fetched.", error.without_url())
}

/// Posts to a URL that the operator chose, and which may therefore be a private one.
pub async fn post_json(url: &Url, body: &impl Serialize) -> Result<()> {
    // A webhook's URL is itself a secret.
    let failed =
        |error: reqwest::Error| Error::unavailable("The webhook did not accept the message.", error.without_url());
    let client = client_for(url).timeout(TIMEOUT).build().map_err(failed)?;
    client
        .post(url.clone())
        .json(body)
        .send()
        .await
        .and_then(reqwest::Response::error_for_status)
        .map(drop)
        .map_err(failed)
}
