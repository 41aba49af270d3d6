//! Asks a hostname for a page through its server's proxy, as a visitor would.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use reqwest::Url;
use reqwest::header::LOCATION;
use schemars::JsonSchema;
use serde::Serialize;

use super::certificate::Certificate;
use super::fetch::pinned;

/// Marks a response that the proxy made because no instance gave one.
pub const PROXY_ERROR: &str = "x-pawl-proxy-error";
const TIMEOUT: Duration = Duration::from_secs(8);
const MAX_REDIRECTS: usize = 5;

#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Probe {
    pub hostname: String,
    pub url: String,
    /// The service itself replied, with a status below 500.
    pub answers: bool,
    pub status: Option<u16>,
    pub time_ms: u64,
    pub problem: Option<&'static str>,
    /// Where the server is to have one for this hostname.
    pub certificate: Option<Certificate>,
}

/// Dials only `proxy`, and follows only redirects that stay on the same host.
pub async fn probe(url: Url, proxy: &[SocketAddr]) -> Probe {
    let started = Instant::now();
    let (status, problem) = match tokio::time::timeout(TIMEOUT, follow(url.clone(), proxy)).await {
        Ok(Ok((status, problem))) => (Some(status), problem),
        Ok(Err(problem)) => (None, Some(problem)),
        Err(_) => (None, Some("no reply within 8 seconds")),
    };
    Probe {
        hostname: url.host_str().unwrap_or_default().to_owned(),
        url: url.into(),
        answers: problem.is_none(),
        status,
        time_ms: started.elapsed().as_millis().try_into().unwrap_or(u64::MAX),
        problem,
        certificate: None,
    }
}

async fn follow(mut url: Url, proxy: &[SocketAddr]) -> Result<(u16, Option<&'static str>), &'static str> {
    let client = pinned(&url, proxy).map_err(|_| "the request could not be made")?;
    for _ in 0..=MAX_REDIRECTS {
        let response = client.get(url.clone()).send().await.map_err(|_| "the proxy could not be reached")?;
        let status = response.status();
        let location = response.headers().get(LOCATION).and_then(|location| url.join(location.to_str().ok()?).ok());
        let problem = match location.filter(|next| status.is_redirection() && next.origin() == url.origin()) {
            Some(next) => {
                url = next;
                continue;
            }
            None if response.headers().contains_key(PROXY_ERROR) => Some("the proxy found no instance that answers"),
            None => status.is_server_error().then_some("the reply was a server error"),
        };
        return Ok((status.as_u16(), problem));
    }
    Err("too many redirects")
}
