//! What a draft takes from outside its own service: hostnames, ports of the host, and dependencies.

use std::sync::Arc;

use super::config::{PublishedPort, listed};
use super::error::{Code, Error, Result, ensure};
use super::estate::Estate;
use super::name::label;
use super::service::Service;
use super::spec::Spec;

/// Refuses what `service`'s draft claims, beyond `before`, that is not there to be had.
pub fn check_claims(
    estate: &Estate,
    service: &Service,
    before: &Spec,
    own_hosts: &[&str],
    own_ports: &[u16],
) -> Result<()> {
    let taken = |what: String| Err(Error::new(Code::AlreadyExists, format!("{what} belongs to another service.")));
    for domain in service.draft.domains.difference(&before.domains) {
        let is_reserved = domain.ends_with(".localhost") && domain.matches('.').count() >= 3;
        ensure!(!own_hosts.contains(&domain.as_str()), "`{domain}` is Pawl's own host, which no service can claim.");
        ensure!(!is_reserved, "Names of the form service.environment.project.localhost are given out by Pawl.");
        let owns =
            |other: &Arc<Service>| other.id != service.id && other.claimed_hostnames().any(|name| name == domain);
        if estate.services_keyed(domain).any(owns) {
            return taken(format!("The hostname `{domain}`"));
        }
    }
    let found = service.origin.iter().flat_map(|origin| &origin.spec.domains);
    if let Some(domain) = found.into_iter().find(|domain| !service.draft.domains.contains(*domain)) {
        return Err(Error::invalid(format!(
            "`{domain}` is routed by an object that Pawl did not create. Remove it there."
        )));
    }
    for port in listed(&service.draft.config.published_ports)
        .iter()
        .filter(|port| !listed(&before.config.published_ports).contains(port))
    {
        ensure!(
            !own_ports.contains(&port.on_host().1),
            "The host's port {} is Pawl's own or its proxy's.",
            port.on_host().1
        );
        let neighbours = estate.services(None).filter(|other| other.server == service.server && other.id != service.id);
        if neighbours
            .flat_map(|other| other.specs())
            .flat_map(|spec| listed(&spec.config.published_ports))
            .any(|held| collide(held, port))
        {
            return taken(format!("The host's port {}", port.on_host().1));
        }
    }
    let environment = estate.environment(service.environment)?;
    for dependency in listed(&service.draft.config.depends_on) {
        let exists = *dependency != service.name.slug && estate.sibling(environment, dependency).is_some();
        let is_old = listed(&before.config.depends_on).contains(dependency);
        ensure!(
            exists || is_old,
            "`dependsOn` names `{}`, which is no other service in {}.",
            label(dependency),
            environment.path
        );
    }
    Ok(())
}

fn collide(a: &PublishedPort, b: &PublishedPort) -> bool {
    let ((a_address, a_port, a_protocol), (b_address, b_port, b_protocol)) = (a.on_host(), b.on_host());
    let share_address = a_address == b_address || a_address.is_unspecified() || b_address.is_unspecified();
    a_port != 0 && (a_port, a_protocol) == (b_port, b_protocol) && share_address
}
