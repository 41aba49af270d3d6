//! Places to run things.

mod contract;
pub mod docker;
mod git;
pub mod kubernetes;
mod output;
pub mod process;
mod workload;

pub use contract::{Ending, Facts, Observation, Preparation, Run, Runtime};
pub use workload::Workload;
