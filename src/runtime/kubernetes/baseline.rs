//! Takes an adopted pod's modelled fields back to how they were found, so that a release can be laid over
//! them. Every other field stays as the cluster has it now, edits from outside included.

use k8s_openapi::api::core::v1::{Container, EnvVar, PodSpec, Volume};

use crate::model::config::listed;

/// Starts the name of each volume and Secret that Pawl adds.
const OWN: &str = "pawl-";

/// Gives the main container. `has_own_hooks` says that its readiness probe and its lifecycle are Pawl's.
pub fn restore(pod: &mut PodSpec, native: &PodSpec, has_own_hooks: (bool, bool)) -> Container {
    let found = native.containers.first().cloned().unwrap_or_default();
    let live = pod.containers.iter().find(|container| container.name == found.name).unwrap_or(&found).clone();
    let (mut mounts, volumes) = (live.volume_mounts.clone().unwrap_or_default(), pod.volumes.get_or_insert_default());
    mounts.retain(|mount| !mount.name.starts_with(OWN));
    volumes.retain(|volume| !volume.name.starts_with(OWN));
    for mount in listed(&found.volume_mounts) {
        let Some(volume) = listed(&native.volumes).iter().find(|it| it.name == mount.name && is_modelled(it)) else {
            continue;
        };
        mounts.extend(mounts.iter().all(|it| it.mount_path != mount.mount_path).then(|| mount.clone()));
        volumes.extend(volumes.iter().all(|it| it.name != volume.name).then(|| volume.clone()));
    }
    pod.image_pull_secrets.iter_mut().for_each(|secrets| secrets.retain(|secret| !secret.name.starts_with(OWN)));
    (pod.host_network, pod.termination_grace_period_seconds) =
        (native.host_network, native.termination_grace_period_seconds);
    Container {
        env: Some(variables(listed(&found.env), listed(&live.env))),
        volume_mounts: Some(mounts),
        readiness_probe: if has_own_hooks.0 { found.readiness_probe } else { live.readiness_probe },
        lifecycle: if has_own_hooks.1 { found.lifecycle } else { live.lifecycle },
        image: found.image,
        image_pull_policy: found.image_pull_policy,
        command: found.command,
        args: found.args,
        working_dir: found.working_dir,
        security_context: found.security_context,
        resources: found.resources,
        ports: found.ports,
        ..live
    }
}

pub fn is_modelled(volume: &Volume) -> bool {
    volume.persistent_volume_claim.is_some() || volume.host_path.is_some()
}

/// Written values are modelled. Those that come from elsewhere are not, unless Pawl's Secret gives them.
fn variables(found: &[EnvVar], live: &[EnvVar]) -> Vec<EnvVar> {
    let is_unmodelled = |variable: &&EnvVar| {
        variable
            .value_from
            .as_ref()
            .is_some_and(|source| source.secret_key_ref.as_ref().is_none_or(|it| !it.name.starts_with(OWN)))
    };
    let kept = found.iter().filter_map(|was| match live.iter().find(|now| now.name == was.name) {
        Some(now) if was.value_from.is_some() && is_unmodelled(&now) => Some(now),
        None if was.value_from.is_some() => None,
        _ => Some(was),
    });
    kept.chain(live.iter().filter(is_unmodelled).filter(|now| found.iter().all(|was| was.name != now.name)))
        .cloned()
        .collect()
}
