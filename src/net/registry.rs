//! Asks a registry which digest a tag names now.

use std::collections::HashMap;
use std::time::Duration;

use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use reqwest::{Client, StatusCode, Url};
use serde::Deserialize;

use super::address::resolve_public;
use super::fetch::{client_for, pinned};
use crate::model::login::Login;
use crate::model::source::ImageName;

const MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";

#[derive(Deserialize)]
struct Granted {
    token: Option<String>,
    access_token: Option<String>,
}

/// `None` if it cannot be had. A registry that is not public is asked only if a person has named it:
/// in `allowed`, or by storing `login` for it.
pub async fn digest(image: &ImageName, login: Option<&Login>, allowed: &[String]) -> Option<String> {
    let is_named = login.is_some() || allowed.contains(&image.registry);
    let host = if image.registry == "docker.io" { "registry-1.docker.io" } else { &image.registry };
    let scheme = if host.starts_with("localhost") || host.starts_with("127.") { "http" } else { "https" };
    let url = Url::parse(&format!("{scheme}://{host}/v2/{}/manifests/{}", image.path, image.version())).ok()?;
    let ask = async {
        let client = client(&url, is_named).await?;
        let request = || client.head(url.clone()).header(ACCEPT, MANIFESTS);
        let mut response = request().send().await.ok()?;
        if response.status() == StatusCode::UNAUTHORIZED {
            let authorized = match response.headers().get(WWW_AUTHENTICATE)?.to_str().ok()?.strip_prefix("Bearer ") {
                Some(challenge) => request().bearer_auth(token(challenge, image, login, is_named).await?),
                None => request().basic_auth(&login?.username, Some(login?.secret.expose())),
            };
            response = authorized.send().await.ok()?;
        }
        let digest =
            response.error_for_status().ok()?.headers().get("docker-content-digest")?.to_str().ok()?.to_owned();
        ImageName::parse(&image.at(&digest)).ok()?.digest
    };
    tokio::time::timeout(Duration::from_secs(5), ask).await.ok()?
}

/// From the service that the registry itself names, as every registry client does.
async fn token(challenge: &str, image: &ImageName, login: Option<&Login>, is_named: bool) -> Option<String> {
    let parameters: HashMap<_, _> = challenge
        .split(',')
        .filter_map(|pair| pair.trim().split_once('='))
        .map(|(name, value)| (name, value.trim_matches('"')))
        .collect();
    let mut realm = Url::parse(parameters.get("realm")?).ok().filter(|realm| realm.scheme() == "https")?;
    realm
        .query_pairs_mut()
        .extend_pairs(parameters.get_key_value("service"))
        .append_pair("scope", &format!("repository:{}:pull", image.path));
    let request = client(&realm, is_named).await?.get(realm);
    let request = login
        .into_iter()
        .fold(request, |request, login| request.basic_auth(&login.username, Some(login.secret.expose())));
    let body = super::fetch::read_limited(request.send().await.ok()?, 64 << 10).await.ok()?;
    serde_json::from_slice(&body).ok().and_then(|granted: Granted| granted.token.or(granted.access_token))
}

async fn client(url: &Url, is_named: bool) -> Option<Client> {
    if is_named {
        client_for(url).build().ok()
    } else {
        pinned(url, &resolve_public(url.host_str()?, url.port_or_known_default()?).await.ok()?).ok()
    }
}
