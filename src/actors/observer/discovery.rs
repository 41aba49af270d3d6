//! Records what is found on a server as discovered services. It only ever reads the server.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::site::{Sight, Site};
use crate::model::discovery::{discovered_on, survey};
use crate::model::error::Result;
use crate::model::found::{Found, Owner};
use crate::model::guard::Cleared;
use crate::model::id::{EnvironmentId, ServerId, ServiceId};
use crate::model::spec::Spec;
use crate::store::{Store, Tx};

/// Compose replaces a container by removing it first, which is not the end of its service.
const GATHER: Duration = Duration::from_millis(500);

pub async fn follow(site: Arc<Site>, store: Store) {
    let (mut changes, mut learned) = (site.found.subscribe(), HashSet::new());
    if site.sight() == Sight::NeverSeen {
        changes.changed().await.ok();
    }
    loop {
        let found = changes.borrow_and_update().clone();
        match record(&site, &store, &found, &mut learned).await {
            Ok(()) => _ = changes.changed().await,
            Err(error) => tracing::error!(%error, cause = error.cause(), "what runs on a server could not be recorded"),
        }
        tokio::time::sleep(GATHER).await;
    }
}

/// `learned` has the fingerprints of the sets of secrets that are known to be stored.
async fn record(site: &Site, store: &Store, found: &[Arc<Found>], learned: &mut HashSet<String>) -> Result<()> {
    let mut tx = store.write().await?;
    let (survey, mut now_learned) = (survey(&store.estate(), &site.server, found)?, HashSet::new());
    let places_kept: Vec<_> = survey.services.iter().map(|service| service.environment).collect();
    for project in survey.projects {
        tx.save_project(project).await?;
    }
    for environment in survey.environments {
        tx.save_environment(environment).await?;
    }
    for service in survey.services {
        tx.save_service(service).await?;
    }
    let mut strangers = Vec::new();
    for (found, (project, service)) in
        found.iter().zip(survey.matches).filter_map(|(found, matched)| Some((found, matched?)))
    {
        // Also of a managed service, where an edit from outside may have brought a new one. What Pawl set it knows.
        let own: Vec<_> = store
            .estate()
            .service(service)
            .iter()
            .flat_map(|it| it.specs())
            .flat_map(|spec| spec.variables.clone())
            .collect();
        let unknown = Spec {
            variables: found
                .origin
                .spec
                .variables
                .clone()
                .into_iter()
                .filter(|(name, it)| !own.iter().any(|own| own.0 == *name && own.1.value == it.value))
                .collect(),
            ..Spec::default()
        };
        let secrets: Vec<_> = unknown.secrets_since(&Spec::default()).chain(found.secrets.iter().cloned()).collect();
        let fingerprint = store.vault().fingerprint(&(project, &secrets))?;
        if !secrets.is_empty() && !learned.contains(&fingerprint) {
            tx.learn_secrets(project, secrets).await?;
        }
        now_learned.insert(fingerprint);
        strangers.extend(if let Owner::Stranger(key) = &found.owner { Some((key.clone(), service)) } else { None });
    }
    forget(&mut tx, store, site.server.id, &survey.vanished, |environment| places_kept.contains(&environment)).await?;
    tx.commit().await?;
    *learned = now_learned;
    // Only now, so that no log can be read before its secrets are known.
    site.introduce(strangers);
    Ok(())
}

/// Forgets discovered services, and the environments and projects that were there only for them.
pub async fn forget(
    tx: &mut Tx,
    store: &Store,
    server: ServerId,
    services: &[ServiceId],
    is_kept: impl Fn(EnvironmentId) -> bool,
) -> Result<()> {
    let Some(cleared) = services.first().and_then(|&id| Cleared::to_forget(store.estate().service(id).ok()?)) else {
        return Ok(());
    };
    for &service in services {
        tx.delete_service(&cleared, service).await?;
    }
    let emptied: Vec<_> = {
        let estate = store.estate();
        // One that a person has edited is theirs.
        let untouched =
            discovered_on(&estate, server).map(|(_, it)| it).filter(|it| it.revision == 1 && !is_kept(it.id));
        let emptied = untouched.filter(|it| estate.services_of(it.id).all(|service| services.contains(&service.id)));
        emptied
            .map(|it| (it.id, Some(it.project).filter(|&project| estate.environments_of(project).count() == 1)))
            .collect()
    };
    for (environment, project) in emptied {
        tx.delete_environment(&cleared, environment).await?;
        if let Some(project) = project {
            tx.delete_project(&cleared, project).await?;
        }
    }
    Ok(())
}
