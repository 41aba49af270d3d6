//! Services as Deployments, in a namespace for each environment. Kubernetes rolls and reschedules them;
//! Pawl judges each rollout by its pods, and puts a failed one back.

mod baseline;
mod cluster;
mod describe;
mod engine;
mod jobs;
mod manifests;
mod pods;
mod template;
mod watch;

pub use cluster::context_in_use;
pub use engine::KubernetesRuntime;
