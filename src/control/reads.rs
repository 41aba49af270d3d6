//! Reads of the estate. They come from memory and the observers' snapshots, and never call a runtime.

use std::sync::Arc;

use super::plane::Control;
use crate::actors::{Sight, Site};
use crate::model::access::{Caller, Right};
use crate::model::audit::AuditRow;
use crate::model::error::{Error, Result};
use crate::model::estate::{Environment, Estate, Project, Server, Within};
use crate::model::guard::Exposure;
use crate::model::id::{EnvironmentId, ProjectId, ServiceId};
use crate::model::instance::Instance;
use crate::model::name::label;
use crate::model::plan::ServicePlan;
use crate::model::redact::Redactor;
use crate::model::secret::Secret;
use crate::model::service::{Service, ServiceStatus};
use crate::model::spec::Spec;

pub struct ServiceState {
    pub service: Arc<Service>,
    pub environment: Arc<Environment>,
    pub server: Arc<Server>,
    /// `None` if the server has never been seen.
    pub instances: Option<Arc<[Instance]>>,
    pub redactor: Redactor,
    pub(super) site: Arc<Site>,
}

pub struct ServerState {
    pub server: Arc<Server>,
    pub sight: Sight,
    /// Why everything on it counts as production, if it does.
    pub unconfined: Option<String>,
}

pub struct ProjectState {
    pub project: Arc<Project>,
    pub environments: Vec<Arc<Environment>>,
}

pub struct EnvironmentState {
    pub environment: Arc<Environment>,
    pub server: Arc<Server>,
    pub services: usize,
}

impl ServiceState {
    pub fn status(&self) -> ServiceStatus {
        self.service.status(self.instances.as_deref())
    }

    /// By its environment's flag, or because it can reach its host.
    pub fn is_production(&self) -> bool {
        self.environment.production || self.exposure(None).reason.is_some()
    }

    pub fn sight(&self) -> Sight {
        self.site.sight()
    }

    /// Those that the applied release is served at.
    pub fn hostnames(&self) -> Vec<String> {
        self.service.applied_spec().map(|spec| self.service.hostnames(spec)).unwrap_or_default()
    }

    /// What applying the draft would do.
    pub fn pending(&self) -> Result<ServicePlan> {
        ServicePlan::shipping(&self.service, &self.service.draft, &self.redactor)
    }

    /// Where `hostname` is served.
    pub fn url(&self, hostname: &str) -> String {
        match self.site.runtime.proxy().port() {
            80 => format!("http://{hostname}"),
            port => format!("http://{hostname}:{port}"),
        }
    }

    pub fn exposure(&self, resulting: Option<&Spec>) -> Exposure {
        Exposure::of_service(&self.environment, &self.service, resulting, self.site.runtime.unconfined())
    }
}

impl Control {
    pub fn servers(&self, caller: &Caller) -> Result<Vec<ServerState>> {
        caller.require(Right::ReadServers)?;
        let state = |server: &Arc<Server>| {
            let site = self.fleet.site(server);
            ServerState {
                server: server.clone(),
                sight: site.sight(),
                unconfined: site.runtime.unconfined().map(str::to_owned),
            }
        };
        Ok(self.store.estate().servers(caller.org).map(state).collect())
    }

    pub fn within(&self, caller: &Caller, project: Option<&str>, environment: Option<&str>) -> Result<Within> {
        self.store.estate().select_within(caller, project, environment)
    }

    pub fn project(&self, caller: &Caller, selector: &str) -> Result<ProjectState> {
        caller.require(Right::Read)?;
        let estate = self.store.estate();
        Ok(project_state(&estate, estate.select_project(caller, selector)?))
    }

    /// `read` gets those that follow `after`.
    pub fn projects<T>(
        &self,
        caller: &Caller,
        after: Option<ProjectId>,
        read: impl FnOnce(&mut dyn Iterator<Item = ProjectState>) -> T,
    ) -> Result<T> {
        caller.require(Right::Read)?;
        let estate = self.store.estate();
        let visible = estate.projects(after).filter(|project| caller.sees(project.org, project.id));
        Ok(read(&mut visible.map(|project| project_state(&estate, project))))
    }

    pub fn environment(&self, caller: &Caller, selector: &str) -> Result<EnvironmentState> {
        caller.require(Right::Read)?;
        let estate = self.store.estate();
        environment_state(&estate, estate.select_environment(caller, selector)?)
    }

    /// As [`Self::projects`].
    pub fn environments<T>(
        &self,
        caller: &Caller,
        within: Within,
        after: Option<EnvironmentId>,
        read: impl FnOnce(&mut dyn Iterator<Item = EnvironmentState>) -> T,
    ) -> Result<T> {
        caller.require(Right::Read)?;
        let estate = self.store.estate();
        let visible = estate
            .environments(after)
            .filter(|it| caller.sees(it.org, it.project) && within.project.is_none_or(|id| id == it.project));
        Ok(read(&mut visible.filter_map(|environment| environment_state(&estate, environment).ok())))
    }

    pub fn service(&self, caller: &Caller, selector: &str) -> Result<ServiceState> {
        self.service_for(caller, Right::Read, selector)
    }

    /// As [`Self::projects`].
    pub fn services<T>(
        &self,
        caller: &Caller,
        within: Within,
        after: Option<ServiceId>,
        read: impl FnOnce(&mut dyn Iterator<Item = ServiceState>) -> T,
    ) -> Result<T> {
        caller.require(Right::Read)?;
        let estate = self.store.estate();
        let visible =
            estate.services(after).filter(|service| caller.sees(service.org, service.project) && within.holds(service));
        Ok(read(&mut visible.filter_map(|service| self.state_of(&estate, service).ok())))
    }

    pub async fn reveal_secret(&self, caller: &Caller, selector: &str, name: &str) -> Result<Secret> {
        caller.require_person("secrets are never given to a model.")?;
        let service = self.service_for(caller, Right::Configure, selector)?.service;
        let variable = service
            .draft
            .variables
            .get(name)
            .ok_or_else(|| Error::not_found(format_args!("The variable `{}`", label(name))))?;
        let mut tx = self.store.write().await?;
        tx.audit(AuditRow::by(caller, "secret.revealed").about(service.subject()).summary(name)).await?;
        tx.commit().await.map(|()| variable.value.clone())
    }

    pub(super) fn service_for(&self, caller: &Caller, right: Right, selector: &str) -> Result<ServiceState> {
        caller.require(right)?;
        let estate = self.store.estate();
        self.state_of(&estate, estate.select_service(caller, selector)?)
    }

    pub(super) fn state_of(&self, estate: &Estate, service: &Arc<Service>) -> Result<ServiceState> {
        let server = estate.server(service.server)?.clone();
        let site = self.fleet.site(&server);
        Ok(ServiceState {
            service: service.clone(),
            environment: estate.environment(service.environment)?.clone(),
            server,
            instances: site.instances(service.id),
            redactor: estate.redactor(service.project),
            site,
        })
    }
}

pub(super) fn project_state(estate: &Estate, project: &Arc<Project>) -> ProjectState {
    ProjectState { project: project.clone(), environments: estate.environments_of(project.id).cloned().collect() }
}

pub(super) fn environment_state(estate: &Estate, environment: &Arc<Environment>) -> Result<EnvironmentState> {
    let (server, services) = (estate.server(environment.server)?.clone(), estate.service_count(environment.id));
    Ok(EnvironmentState { environment: environment.clone(), server, services })
}
