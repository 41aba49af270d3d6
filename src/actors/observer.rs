//! Observers: one for each server, following its runtime and keeping the snapshot that reads use.

mod discovery;
mod fleet;
mod site;
mod worker;

pub use fleet::{Connector, Fleet};
pub use site::{Sight, Site};
