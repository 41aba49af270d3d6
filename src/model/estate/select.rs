//! Selectors: a name wherever an id goes. Only what the caller may see takes part, so neither a
//! match nor a suggestion gives away anything else.

use std::borrow::Cow;
use std::sync::Arc;

use super::entity::{Environment, Project};
use crate::model::access::{Credential, Right};
use crate::model::error::{Code, Error, Result};
use crate::model::estate::Estate;
use crate::model::id::{EnvironmentId, ProjectId, ServerId, ServiceId};
use crate::model::name::{Name, label, nearest};
use crate::model::server::Server;
use crate::model::service::Service;

const MAX_CHOICES: usize = 20;

/// A part of the estate that a list is narrowed to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Within {
    pub project: Option<ProjectId>,
    pub environment: Option<EnvironmentId>,
}

impl Within {
    pub fn holds(&self, service: &Service) -> bool {
        self.project.is_none_or(|id| id == service.project)
            && self.environment.is_none_or(|id| id == service.environment)
    }
}

impl Estate {
    pub fn select_project(&self, caller: &Credential, selector: &str) -> Result<&Arc<Project>> {
        let key = key(selector);
        let is_visible = |project: &&Arc<Project>| caller.sees(project.org, project.id);
        if let Some(id) = ProjectId::parse(&key) {
            return self.project(id).ok().filter(is_visible).ok_or_else(|| missing("project", selector));
        }
        let visible = || self.projects(None).filter(is_visible);
        let matches = visible().filter(|project| project.name.answers_to(&key));
        choose(caller, "project", selector, matches, visible, |project| (&project.name, &project.name.slug))
    }

    pub fn select_environment(&self, caller: &Credential, selector: &str) -> Result<&Arc<Environment>> {
        self.select_environment_in(caller, selector, None)
    }

    pub fn select_service(&self, caller: &Credential, selector: &str) -> Result<&Arc<Service>> {
        let key = key(selector);
        let is_visible = |service: &&Arc<Service>| caller.sees(service.org, service.project);
        if let Some(id) = ServiceId::parse(&key) {
            return self.service(id).ok().filter(is_visible).ok_or_else(|| missing("service", selector));
        }
        let mut matches: Vec<_> = self.services_keyed(&key).filter(is_visible).collect();
        if let (true, Some((place, name))) = (matches.is_empty(), key.rsplit_once('/')) {
            let is_there = |service: &&Arc<Service>| {
                self.environment(service.environment).is_ok_and(|environment| self.is_named(environment, place))
                    || self.project(service.project).is_ok_and(|project| project.name.answers_to(place.trim()))
            };
            matches.extend(self.services_keyed(name.trim()).filter(is_visible).filter(is_there));
        }
        let visible = || self.services(None).filter(is_visible);
        choose(caller, "service", selector, matches.into_iter(), visible, |service| (&service.name, &service.path))
    }

    pub fn select_server(&self, caller: &Credential, selector: &str) -> Result<&Arc<Server>> {
        let key = key(selector);
        let visible = || self.servers(caller.org);
        if let Some(id) = ServerId::parse(&key) {
            return visible().find(|server| server.id == id).ok_or_else(|| missing("server", selector));
        }
        let matches = visible().filter(|server| server.name.answers_to(&key));
        choose(caller, "server", selector, matches, visible, |server| (&server.name, &server.name.slug))
    }

    /// With a project, a bare environment name is looked for in that project.
    pub fn select_within(
        &self,
        caller: &Credential,
        project: Option<&str>,
        environment: Option<&str>,
    ) -> Result<Within> {
        let project =
            project.map(|selector| self.select_project(caller, selector)).transpose()?.map(|project| project.id);
        let environment =
            environment.map(|selector| self.select_environment_in(caller, selector, project)).transpose()?;
        Ok(Within { project, environment: environment.map(|environment| environment.id) })
    }

    fn select_environment_in(
        &self,
        caller: &Credential,
        selector: &str,
        project: Option<ProjectId>,
    ) -> Result<&Arc<Environment>> {
        let key = key(selector);
        let is_visible = |found: &&Arc<Environment>| {
            caller.sees(found.org, found.project) && project.is_none_or(|id| id == found.project)
        };
        if let Some(id) = EnvironmentId::parse(&key) {
            return self.environment(id).ok().filter(is_visible).ok_or_else(|| missing("environment", selector));
        }
        let visible = || self.environments(None).filter(is_visible);
        let matches = visible().filter(|environment| self.is_named(environment, &key));
        choose(caller, "environment", selector, matches, visible, |environment| (&environment.name, &environment.path))
    }

    /// Whether `key` is `environment` or `project/environment`.
    fn is_named(&self, environment: &Environment, key: &str) -> bool {
        let Some((project, name)) = key.split_once('/') else { return environment.name.answers_to(key.trim()) };
        environment.name.answers_to(name.trim())
            && self.project(environment.project).is_ok_and(|owner| owner.name.answers_to(project.trim()))
    }
}

fn key(selector: &str) -> Cow<'_, str> {
    let trimmed = selector.trim();
    let is_lower = trimmed.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
    if is_lower { trimmed.into() } else { trimmed.to_lowercase().into() }
}

fn missing(kind: &str, selector: &str) -> Error {
    Error::not_found(format_args!("The {kind} `{}`", label(selector.trim())))
}

/// The one match. `describe` gives a candidate's name and its full selector.
fn choose<'a, T: 'a, All: Iterator<Item = &'a Arc<T>>>(
    caller: &Credential,
    kind: &str,
    selector: &str,
    matches: impl Iterator<Item = &'a Arc<T>>,
    visible: impl FnOnce() -> All,
    describe: fn(&T) -> (&Name, &String),
) -> Result<&'a Arc<T>> {
    if !caller.could(Right::Read) {
        caller
            .require(Right::Read)
            .map_err(|error| error.reword(|why| format!("Give the {kind}'s id, not a name. {why}")))?;
    }
    let mut matches: Vec<_> = matches.collect();
    let is_exact = |found: &&Arc<T>| describe(found).0.slug.eq_ignore_ascii_case(selector.trim());
    if matches.len() > 1 && matches.iter().any(is_exact) {
        matches.retain(is_exact);
    }
    let (error, choices) = match matches[..] {
        [only] => return Ok(only),
        [] => {
            let by_path = selector.contains('/');
            let keyed = visible()
                .map(|found| describe(found))
                .map(|(name, path)| (if by_path { path } else { &name.slug }, path));
            (missing(kind, selector), nearest(selector.trim(), keyed, 5))
        }
        _ => {
            let message = format!("`{}` matches {} {kind}s.", label(selector.trim()), matches.len());
            let choices = matches.iter().take(MAX_CHOICES).map(|found| describe(found).1).collect();
            (Error::new(Code::AmbiguousSelector, message), choices)
        }
    };
    if choices.is_empty() {
        return Err(error);
    }
    let choices: Vec<String> = choices.into_iter().cloned().collect();
    Err(error
        .next(format!("If you mean one of these, use it: {}.", choices.join(", ")))
        .with(|it| it.choices = Some(choices)))
}
