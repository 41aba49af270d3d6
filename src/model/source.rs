//! Where a container's code comes from: an image reference or a git URL, and what that came to.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::error::{Error, Result, ensure};

/// The start of the names of images that Pawl builds. They belong to one service, so no config may name one.
pub const BUILT_IMAGES: &str = "pawl-build";

/// What a tag or a git ref came to.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Artifact {
    /// By digest.
    pub image: Option<String>,
    pub commit: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct ImageName {
    pub registry: String,
    pub path: String,
    pub tag: Option<String>,
    pub digest: Option<String>,
}

static IMAGE: LazyLock<Regex> = LazyLock::new(|| {
    let registry = r"(?:(localhost(?::[0-9]+)?|[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+(?::[0-9]+)?|[A-Za-z0-9-]+:[0-9]+)/)?";
    let (part, rest) =
        (r"[a-z0-9]+(?:[._-]+[a-z0-9]+)*", r"(?::([A-Za-z0-9_][A-Za-z0-9._-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?");
    Regex::new(&format!("^{registry}({part}(?:/{part})*){rest}$")).expect("the pattern is a valid literal")
});

impl ImageName {
    pub fn parse(text: &str) -> Result<Self> {
        let invalid =
            || Error::invalid("`image` must be a name such as nginx:1.27 or registry.example.com/team/app@sha256:….");
        let parts = IMAGE.captures(text).filter(|_| text.len() <= 512).ok_or_else(invalid)?;
        let part = |index| parts.get(index).map(|part| part.as_str().to_owned());
        let (registry, path) = (part(1).unwrap_or("docker.io".into()).to_ascii_lowercase(), parts[2].to_owned());
        let path = if registry == "docker.io" && !path.contains('/') { format!("library/{path}") } else { path };
        Ok(Self { registry, path, tag: part(3), digest: part(4) })
    }

    /// For a name that a caller chose. An engine would take a bare id for any local image that has it.
    pub fn check(text: &str) -> Result<()> {
        let name = Self::parse(text)?;
        let is_id = text.starts_with("sha256:") || text.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(
            !is_id && !name.path.contains(BUILT_IMAGES),
            "`image` must name a repository, not an image id or one of Pawl's own builds."
        );
        Ok(())
    }

    /// The digest if there is one, else the tag.
    pub fn version(&self) -> &str {
        self.digest.as_deref().or(self.tag.as_deref()).unwrap_or("latest")
    }

    pub fn repository(&self) -> String {
        format!("{}/{}", self.registry, self.path)
    }

    pub fn at(&self, digest: &str) -> String {
        format!("{}@{digest}", self.repository())
    }
}

/// Reads `https://…`, `ssh://…`, `user@host:path`, and the forms that only an operator can allow: `http://…` and `/path`.
pub fn git_url(text: &str) -> Result<Url> {
    let spelled_out = match text.split_once(':') {
        _ if text.starts_with('/') => format!("file://{text}"),
        Some((host, path)) if !path.starts_with("//") => format!("ssh://{host}/{}", path.trim_start_matches('/')),
        _ => text.to_owned(),
    };
    let url = Url::parse(&spelled_out).ok().filter(|url| ["https", "ssh", "http", "file"].contains(&url.scheme()));
    let url = url.ok_or_else(|| Error::invalid("`git.url` must be an https or ssh URL."))?;
    let is_plain = |text: &str| {
        !text.starts_with('-') && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-~/+[]:".contains(&byte))
    };
    ensure!(
        url.password().is_none() && (url.scheme() == "ssh" || url.username().is_empty()),
        "`git.url` cannot hold credentials. A person stores those."
    );
    ensure!(
        [url.username(), url.host_str().unwrap_or_default(), url.path()].into_iter().all(is_plain)
            && url.query().is_none()
            && url.fragment().is_none(),
        "`git.url` has characters that no repository's address needs."
    );
    Ok(url)
}

pub fn check_git_ref(text: &str) -> Result<()> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte));
    ensure!(
        is_plain && !text.starts_with('-') && (1..=200).contains(&text.len()),
        "`git.ref` must be a branch, a tag or a whole commit id."
    );
    Ok(())
}

impl fmt::Display for Artifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.commit.as_ref().map(|commit| format!("commit {commit}")),
            self.image.as_ref().map(|image| format!("image {image}")),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn image_names_are_read_as_docker_reads_them() {
        let read =
            |text| ImageName::parse(text).map(|name| format!("{} {}", name.repository(), name.version())).unwrap();
        assert_eq!(read("nginx"), "docker.io/library/nginx latest");
        assert_eq!(read("team/app:1.2"), "docker.io/team/app 1.2");
        assert_eq!(read("localhost:5000/a/b:c"), "localhost:5000/a/b c");
        for bad in [
            "",
            "Nginx",
            "a b",
            "a/../b",
            "app:",
            "sha256:0123",
            "0123abcd",
            "pawl-build-1:x",
            "docker.io/library/pawl-build-1",
        ] {
            assert!(ImageName::check(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_git_url_can_carry_no_option_command_or_password() {
        assert_eq!(git_url("git@git.test:team/app.git").unwrap().as_str(), "ssh://git@git.test/team/app.git");
        assert_eq!(git_url("https://git.test/team/../other").unwrap().path(), "/other");
        for bad in [
            "ext::sh -c id",
            "ssh://-oProxyCommand=x/a",
            "https://u:p@git.test/a",
            "git://git.test/a",
            "https://git.test/a%2f..%2fb",
            "--upload-pack=x",
        ] {
            assert!(git_url(bad).is_err(), "{bad}");
        }
    }
}
