//! Creating environments and changing their settings.

use schemars::JsonSchema;
use serde::Deserialize;

use super::call::Call;
use super::change::{Outcome, Planned, Save, Stakes};
use super::plane::Control;
use super::reads::{EnvironmentState, environment_state};
use crate::model::access::Right;
use crate::model::audit::AuditRow;
use crate::model::error::{Error, Result, ensure};
use crate::model::estate::{Environment, Estate};
use crate::model::guard::Exposure;
use crate::model::id::{EnvironmentId, ServerId};
use crate::model::name::Name;

#[derive(Deserialize, JsonSchema)]
pub struct NewEnvironment {
    pub project: String,
    pub name: String,
    /// Default: true if the name is production or prod.
    pub production: Option<bool>,
    /// Where its services run. Needed only where there are several.
    pub server: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentEdit {
    pub environment: String,
    pub name: Option<String>,
    pub production: Option<bool>,
    /// Where its new services go.
    pub server: Option<String>,
    /// The cap for agents outside production. Only a person can raise it.
    pub max_replicas: Option<u32>,
}

impl Control {
    /// The servers to choose between, if `new` names none and there are several.
    pub fn servers_to_choose(&self, call: &Call, new: &NewEnvironment) -> Result<Option<Vec<String>>> {
        call.require(Right::Provision)?;
        let estate = self.store.estate();
        estate.select_project(call, &new.project)?;
        let names: Vec<_> = estate.servers(call.org).map(|server| server.name.slug.clone()).collect();
        Ok(Some(names).filter(|names| new.server.is_none() && names.len() > 1))
    }

    pub async fn create_environment(&self, call: &Call, new: &NewEnvironment) -> Result<Outcome<EnvironmentState>> {
        call.require(Right::Provision)?;
        let (name, project) = (Name::new(&new.name)?, self.store.estate().select_project(call, &new.project)?.id);
        let only = self.store.estate().servers(call.org).next().map(|server| server.id);
        let server = self.select_server(call, &new.server)?.or(only).ok_or_else(|| Error::not_found("A server"))?;
        let production = new.production.unwrap_or(matches!(name.slug.as_str(), "production" | "prod"));
        let plan = |estate: &Estate| {
            let environment = Environment {
                id: EnvironmentId::generate(),
                org: call.org,
                project,
                path: format!("{}/{}", estate.project(project)?.name.slug, name.slug),
                name: name.clone(),
                production,
                server,
                max_replicas: Environment::DEFAULT_MAX_REPLICAS,
                revision: 1,
            };
            check_name(estate, &environment)?;
            let row = AuditRow::by(call, "environment.created").about(environment.subject());
            Ok(Planned::unguarded(environment.id, vec![Save::Environment(environment), Save::audit(row)]))
        };
        self.environment_outcome(self.change(call, &(project, &name, production, server), plan).await?)
    }

    pub async fn update_environment(&self, call: &Call, edit: &EnvironmentEdit) -> Result<Outcome<EnvironmentState>> {
        call.require(Right::Configure)?;
        let id = self.store.estate().select_environment(call, &edit.environment)?.id;
        let server = self.select_server(call, &edit.server)?;
        let plan = |estate: &Estate| {
            let before = estate.environment(id)?;
            let after = Environment {
                name: edit.name.as_ref().map_or(Ok(before.name.clone()), |name| before.name.renamed(name))?,
                production: edit.production.unwrap_or(before.production),
                server: server.unwrap_or(before.server),
                max_replicas: edit.max_replicas.unwrap_or(before.max_replicas),
                revision: before.revision + 1,
                ..Environment::clone(before)
            };
            check_name(estate, &after)?;
            ensure!((1..=100).contains(&after.max_replicas), "`maxReplicas` must be from 1 to 100.");
            if after.max_replicas > before.max_replicas {
                call.require_person("the cap keeps an agent from using up a server.")?;
            }
            let changes = changes(estate, before, &after)?;
            let summary = format!(
                "Change {}: {}.",
                before.path,
                if changes.is_empty() { "nothing".into() } else { changes.join(", ") }
            );
            let row = AuditRow::by(call, "environment.updated").about(after.subject()).summary(&summary);
            let exposure = if changes.is_empty() { Exposure::default() } else { Exposure::of_environment(before) };
            let stakes = Stakes {
                exposure,
                summary,
                subjects: vec![after.subject()],
                pinned: before.revision.to_string(),
                ..Stakes::default()
            };
            Ok(Planned::guarded(id, stakes, Vec::new(), vec![Save::Environment(after), Save::audit(row)]))
        };
        self.environment_outcome(
            self.change(call, &(id, &edit.name, edit.production, server, edit.max_replicas), plan).await?,
        )
    }

    fn select_server(&self, call: &Call, selector: &Option<String>) -> Result<Option<ServerId>> {
        selector.as_ref().map(|selector| Ok(self.store.estate().select_server(call, selector)?.id)).transpose()
    }

    fn environment_outcome(&self, outcome: Outcome<EnvironmentId>) -> Result<Outcome<EnvironmentState>> {
        let estate = self.store.estate();
        Ok(Outcome {
            receipt: environment_state(&estate, estate.environment(outcome.receipt)?)?,
            replayed: outcome.replayed,
        })
    }
}

fn changes(estate: &Estate, before: &Environment, after: &Environment) -> Result<Vec<String>> {
    let flag = if after.production {
        "flag it as production"
    } else {
        "stop treating it as production, so that agents need no approval there"
    };
    let possible = [
        (after.production != before.production, flag.to_owned()),
        (after.name != before.name, format!("rename it to \"{}\"", after.name.display)),
        (after.server != before.server, format!("put new services on {}", estate.server(after.server)?.name.slug)),
        (after.max_replicas != before.max_replicas, format!("cap replicas at {}", after.max_replicas)),
    ];
    Ok(possible.into_iter().filter_map(|(happens, words)| happens.then_some(words)).collect())
}

fn check_name(estate: &Estate, environment: &Environment) -> Result<()> {
    let others = estate.environments_of(environment.project).filter(|other| other.id != environment.id);
    environment.name.check_free("environment", others.map(|other| &other.name))
}
