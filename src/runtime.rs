//! Places to run things.

mod contract;
mod output;
pub mod process;

pub use contract::{Observation, Run, Runtime, Workload};
