//! What instances use. Unlike other reads this asks the server, since no event announces it.

use super::plane::Control;
use super::service_state::ServiceState;
use crate::actors::Reading;
use crate::model::access::{Caller, Right};
use crate::model::error::Result;
use crate::model::instance::{Instance, Usage};

impl Control {
    pub async fn usage(&self, caller: &Caller, state: &ServiceState, instance: &Instance) -> Result<Usage> {
        caller.require(Right::Read)?;
        state.expect_reachable()?;
        state.site.runtime.usage(state.service.id, instance).await
    }

    /// Ends with a reading of `usage`, which is that of all the service's running instances.
    pub async fn usage_history(&self, caller: &Caller, state: &ServiceState, usage: &[Usage]) -> Result<Vec<Reading>> {
        caller.require(Right::Read)?;
        let reading = Reading::of(state.instances.as_deref().unwrap_or_default(), usage);
        self.meter.history(state.site.clone(), state.service.id, reading).await
    }
}
