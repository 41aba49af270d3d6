//! Where an OAuth client may have a person sent back to.

use url::{Host, Url};

use crate::model::error::{Error, Result, ensure};

/// Schemes that a browser itself acts on, and which are therefore no app's own.
const NOT_PRIVATE: [&str; 12] = [
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "intent",
    "javascript",
    "vbscript",
    "view-source",
    "ws",
    "wss",
];

/// Allows https, http on loopback, and private schemes such as `cursor:`.
pub fn check(uri: &str) -> Result<Url> {
    let url = Url::parse(uri).map_err(|_| Error::invalid("A redirect URI must be an absolute URL."))?;
    ensure!(
        uri.len() <= 1024 && url.fragment().is_none(),
        "A redirect URI has no fragment and at most 1,024 characters."
    );
    ensure!(url.username().is_empty() && url.password().is_none(), "A redirect URI has no user name or password.");
    ensure!(url.scheme() != "http" || is_loopback(&url), "A redirect URI may use http only on a loopback address.");
    ensure!(!NOT_PRIVATE.contains(&url.scheme()), "A redirect URI cannot use the scheme `{}`.", url.scheme());
    Ok(url)
}

/// Exactly, except that a native app listens on whichever loopback port is free.
pub fn matches(registered: &str, requested: &str) -> bool {
    let portless = |uri: &str| {
        let mut url = check(uri).ok().filter(|url| url.scheme() == "http")?;
        url.set_port(None).ok().map(|()| url)
    };
    registered == requested || portless(registered).is_some_and(|registered| Some(registered) == portless(requested))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_redirects_match_on_any_port() {
        assert!(matches("http://localhost/cb", "http://localhost:5173/cb"));
        assert!(matches("http://127.0.0.1:1/cb", "http://127.0.0.1:2/cb"));
        assert!(matches("cursor://app/cb", "cursor://app/cb"));
        for other in
            ["http://localhost:1/cb/x", "http://localhost.evil.test/cb", "http://127.0.0.1/cb", "http://localhost/cb?x"]
        {
            assert!(!matches("http://localhost/cb", other), "{other}");
        }
        assert!(!matches("https://app.test/cb", "https://app.test:8443/cb"));
    }

    #[test]
    fn a_redirect_cannot_run_in_the_browser_or_travel_in_the_clear() {
        for bad in [
            "javascript:alert(1)",
            "data:text/html,x",
            "http://app.test/cb",
            "/cb",
            "https://a.test/#x",
            "https://a@b.test/",
        ] {
            assert!(check(bad).is_err(), "{bad}");
        }
    }
}
