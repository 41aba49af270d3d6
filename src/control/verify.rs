//! Checking from outside that a service answers.

use super::plane::Control;
use super::reads::ServiceState;
use crate::model::access::{Caller, Right};
use crate::model::error::{Error, Result};
use crate::net::probe::{Probe, probe};

impl Control {
    /// `hostname` is one of those that the service's applied release has.
    pub async fn probe(&self, caller: &Caller, state: &ServiceState, hostname: &str, path: &str) -> Result<Probe> {
        caller.require(Right::Read)?;
        // Joined as text after the port, so that no path can change the host.
        let url = format!("{}/{}", state.url(hostname), path.strip_prefix('/').unwrap_or(path));
        let url = url.parse().map_err(|_| Error::invalid("`path` does not make a valid URL."))?;
        Ok(probe(url, state.site.runtime.proxy()).await)
    }
}
