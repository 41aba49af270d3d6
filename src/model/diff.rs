//! The difference between two specs, field by field, fit to show: no secret's value is in it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::config::{Config, Fields};
use super::error::Result;
use super::redact::Redactor;
use super::secret::mask;
use super::spec::{Spec, Variable, changed_keys};

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// Such as config.port, variables.API_KEY or domains.
    pub field: String,
    pub kind: ChangeKind,
    pub from: Option<Value>,
    pub to: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Changed,
    Removed,
}

pub fn diff(from: &Spec, to: &Spec, redactor: &Redactor) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    let mut push = |field: String, from: Option<Value>, to: Option<Value>| {
        let kind = match (&from, &to) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Removed,
            _ => ChangeKind::Changed,
        };
        changes.push(Change { field, kind, from, to });
    };

    if from.config != to.config {
        let shown = |spec: &Spec| shown_config(&spec.config, redactor).map(Fields::of);
        let (shown_from, shown_to) = (shown(from)?, shown(to)?);
        for path in changed_keys(&Fields::exposed(&from.config)?.0, &Fields::exposed(&to.config)?.0) {
            push(format!("config.{}", path.join(".")), shown_from.0.get(path).cloned(), shown_to.0.get(path).cloned());
        }
    }
    for name in changed_keys(&from.variables, &to.variables) {
        let shown = |spec: &Spec| Some(shown_value(name, spec.variables.get(name)?, redactor).into());
        push(format!("variables.{name}"), shown(from), shown(to));
    }
    for domain in from.domains.symmetric_difference(&to.domains) {
        let shown = |spec: &Spec| spec.domains.get(domain).cloned().map(Value::from);
        push("domains".into(), shown(from), shown(to));
    }
    for name in changed_keys(&from.volumes, &to.volumes) {
        let shown = |spec: &Spec| spec.volumes.get(name).cloned().map(Value::from);
        push(format!("volumes.{name}"), shown(from), shown(to));
    }
    for name in to.erased.difference(&from.erased) {
        push(format!("volumes.{name}.data"), Some("deleted for good".into()), None);
    }
    Ok(changes)
}

/// A config without the contents of its files, and with known secrets masked wherever they stand.
pub fn shown_config(config: &Config, redactor: &Redactor) -> Result<Value> {
    let mut shown = serde_json::to_value(config)?;
    redactor.redact_json(&mut shown);
    Ok(shown)
}

pub fn shown_value(name: &str, variable: &Variable, redactor: &Redactor) -> String {
    if variable.secret { mask(name) } else { redactor.redact(variable.value.expose()).into_owned() }
}

/// The changed fields by name, for the audit log.
pub fn summary(changes: &[Change]) -> String {
    const SHOWN: usize = 10;
    let mut fields: Vec<_> = changes.iter().map(|change| change.field.as_str()).collect();
    fields.dedup();
    match fields.len() {
        0 => "no change".into(),
        1..=SHOWN => fields.join(", "),
        count => format!("{} and {} more", fields[..SHOWN].join(", "), count - SHOWN),
    }
}

impl Change {
    /// For a stored change, whose values may have become secrets since.
    pub fn redact_again(&mut self, redactor: &Redactor) {
        self.from.iter_mut().chain(&mut self.to).for_each(|value| redactor.redact_json(value));
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.from, &self.to) {
            (Some(from), Some(to)) if from == to => write!(f, "~ {}: {to} (new value)", self.field),
            (Some(from), Some(to)) => write!(f, "~ {}: {from} -> {to}", self.field),
            (None, Some(to)) => write!(f, "+ {}: {to}", self.field),
            (Some(from), None) => write!(f, "- {}: {from}", self.field),
            (None, None) => write!(f, "~ {}", self.field),
        }
    }
}
