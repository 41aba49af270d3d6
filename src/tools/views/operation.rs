//! An operation, as `find_operation` describes it.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::model::access::{OAuthScope, Scope};

#[serde_with::skip_serializing_none]
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperationView {
    pub operation_id: &'static str,
    pub tool: Option<&'static str>,
    pub summary: &'static str,
    pub effect: String,
    pub scopes: Vec<Scope>,
    pub oauth_scope: Option<OAuthScope>,
    #[schemars(with = "Map<String, Value>")]
    pub input_schema: Value,
    /// Given for a single match, or with detail: full.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub output_schema: Option<Value>,
}

impl fmt::Display for OperationView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {}\n  Arguments: {}", self.operation_id, self.effect, self.summary, self.input_schema)
    }
}
