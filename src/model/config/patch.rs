//! A config as a flat map from field path to value: the one form in which configs are merged,
//! compared and rebased. Objects are opened up; a list is a single value.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::config::Config;
use crate::model::error::{Error, Result, ensure};
use crate::model::name::{label, nearest};
use crate::model::secret::serialize_exposed;

/// Objects merge into the current ones, and lists replace.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ConfigPatch {
    #[serde(flatten)]
    pub set: Config,
    /// Paths of fields to clear, such as health.path.
    #[serde(default)]
    pub unset: Vec<String>,
}

#[derive(Default, PartialEq)]
pub struct Fields(pub BTreeMap<Vec<String>, Value>);

impl ConfigPatch {
    pub fn apply_to(&self, config: &Config) -> Result<Config> {
        let mut fields = Fields::exposed(config)?;
        for path in &self.unset {
            check_known(path)?;
            let within = format!("{path}.");
            fields.0.retain(|field, _| !(field.join(".") + ".").starts_with(&within));
        }
        fields.0.extend(Fields::exposed(&self.set)?.0);
        fields.into_config()
    }
}

fn check_known(path: &str) -> Result<()> {
    static SCHEMA: std::sync::LazyLock<Value> = std::sync::LazyLock::new(|| {
        let settings = schemars::generate::SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        settings.into_generator().into_root_schema_for::<Config>().to_value()
    });
    let mut schema = &*SCHEMA;
    for part in path.split('.') {
        // Below a map, such as `actions`, any key may stand.
        if schema.get("additionalProperties").is_some() {
            break;
        }
        let known = schema.get("properties").and_then(Value::as_object);
        schema = known.and_then(|known| known.get(part)).ok_or_else(|| {
            let names = known.into_iter().flat_map(Map::keys).map(|name| (name, name));
            let hint = nearest(part, names, 1).pop().map(|name| format!(" Did you mean `{name}`?"));
            Error::invalid(format!(
                "`unset` names `{}`, which is no config field.{}",
                label(path),
                hint.unwrap_or_default()
            ))
        })?;
    }
    ensure!(!path.ends_with('.'), "`unset` names an empty field.");
    Ok(())
}

impl Fields {
    /// With the contents of files and build arguments.
    pub fn exposed(config: &Config) -> Result<Self> {
        Ok(Self::of(serde_json::from_slice(&serialize_exposed(config)?)?))
    }

    pub fn of(value: Value) -> Self {
        let mut fields = Self::default();
        fields.gather(&mut Vec::new(), value);
        fields
    }

    pub fn into_config(self) -> Result<Config> {
        let mut root = Value::Object(Map::new());
        for (path, value) in self.0 {
            *path.iter().fold(&mut root, |parent, key| &mut parent[key]) = value;
        }
        Ok(serde_json::from_value(root)?)
    }

    fn gather(&mut self, path: &mut Vec<String>, value: Value) {
        let Value::Object(members) = value else {
            self.0.insert(path.clone(), value);
            return;
        };
        for (key, member) in members {
            path.push(key);
            self.gather(path, member);
            path.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn patched(config: Value, patch: Value) -> Result<Value> {
        let patch: ConfigPatch = serde_json::from_value(patch)?;
        Ok(serde_json::to_value(patch.apply_to(&serde_json::from_value(config)?)?)?)
    }

    #[test]
    fn objects_merge_lists_replace_and_unset_clears() {
        let config = json!({"command": ["a", "b"], "port": 80, "health": {"path": "/up", "host": "a.test"}});
        let patch = json!({"command": ["c"], "health": {"stableSeconds": 1}, "unset": ["health.host", "port"]});
        let expected = json!({"command": ["c"], "health": {"path": "/up", "stableSeconds": 1}});
        assert_eq!(patched(config, patch).unwrap(), expected);
    }

    #[test]
    fn unset_reaches_into_maps_and_refuses_unknown_fields() {
        let config = json!({"actions": {"db": ["x"], "db2": ["y"]}});
        assert_eq!(patched(config, json!({"unset": ["actions.db"]})).unwrap(), json!({"actions": {"db2": ["y"]}}));
        let error = patched(json!({}), json!({"unset": ["health.pth"]})).unwrap_err();
        assert!(error.message().contains("Did you mean `path`"), "{error}");
    }
}
