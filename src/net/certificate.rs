//! The certificate that a hostname presents.

use std::net::SocketAddr;
use std::time::Duration;

use reqwest::Url;
use reqwest::tls::TlsInfo;
use schemars::JsonSchema;
use serde::Serialize;
use x509_parser::extensions::GeneralName;

use super::fetch::{client_for, pinned};
use crate::model::name::label;
use crate::model::time::Timestamp;

const TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Certificate {
    pub issuer: String,
    pub expires_at: Timestamp,
    /// False while a proxy still presents its own stand-in.
    pub matches_hostname: bool,
    /// It passes every check against this machine's authorities.
    pub trusted: bool,
}

/// Dials only `addresses`. `None` if nothing there speaks TLS.
pub async fn presented(url: &Url, addresses: &[SocketAddr]) -> Option<Certificate> {
    let hostname = url.host_str()?;
    let lenient = client_for(url)
        .resolve_to_addrs(hostname, addresses)
        .tls_danger_accept_invalid_certs(true)
        .tls_info(true)
        .build()
        .ok()?;
    let strict = async { pinned(url, addresses).ok()?.head(url.clone()).timeout(TIMEOUT).send().await.ok() };
    let (response, trusted) = tokio::join!(lenient.head(url.clone()).timeout(TIMEOUT).send(), strict);
    let response = response.ok()?;
    let (_, certificate) =
        x509_parser::parse_x509_certificate(response.extensions().get::<TlsInfo>()?.peer_certificate()?).ok()?;
    let names = certificate.subject_alternative_name().ok()?.map(|extension| &extension.value.general_names);
    let covers = |name: &str| {
        name.eq_ignore_ascii_case(hostname)
            || name
                .strip_prefix("*.")
                .is_some_and(|parent| hostname.split_once('.').is_some_and(|(_, own)| own == parent))
    };
    Some(Certificate {
        issuer: label(&certificate.issuer().to_string()),
        expires_at: Timestamp::from_millis(certificate.validity().not_after.timestamp() * 1000),
        matches_hostname: names
            .into_iter()
            .flatten()
            .any(|name| matches!(name, GeneralName::DNSName(name) if covers(name))),
        trusted: trusted.is_some(),
    })
}
