//! The OpenAPI document, made from the operation table.

use serde_json::{Value, json};

use crate::tools::{Effect, ErrorReply, Operation, Table, schema_of};

pub fn document(table: &Table) -> Value {
    let mut paths = json!({});
    for operation in table.operations() {
        paths[format!("/api/v1{}", operation.path)][operation.method.to_lowercase()] = describe(operation);
    }
    let about = "The operations of Pawl's MCP tools. A name may stand wherever an id does; in a path, write its slashes as %2F.";
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Pawl", "version": env!("CARGO_PKG_VERSION"), "description": about},
        "paths": paths,
        "components": {
            "schemas": {"Error": schema_of::<ErrorReply>()},
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "apiKey": {"type": "apiKey", "in": "header", "name": "X-API-KEY"},
                "person": {"type": "apiKey", "in": "header", "name": "X-CSRF-Token", "description": "With the cookie of a signed-in person."},
            },
        },
    })
}

fn describe(operation: &Operation) -> Value {
    let mut body = operation.input_schema.clone();
    let (has_body, required) =
        (!matches!(operation.method, "GET" | "DELETE"), body["required"].as_array().cloned().unwrap_or_default());
    let (mut parameters, mut in_body) = (Vec::new(), serde_json::Map::new());
    for (name, mut schema) in body["properties"].as_object().cloned().unwrap_or_default() {
        if operation.path.contains(&format!("{{{name}}}")) {
            schema["minLength"] = 1.into();
            parameters.push(json!({"name": name, "in": "path", "required": true, "schema": schema}));
        } else if has_body {
            in_body.insert(name, schema);
        } else {
            parameters.push(
                json!({"name": name, "in": "query", "required": required.contains(&json!(name)), "schema": schema}),
            );
        }
    }
    let content = |schema: &Value| json!({"application/json": {"schema": schema}});
    let scopes: Vec<_> = operation.right.scopes().iter().collect();
    let mut described = json!({
        "operationId": operation.id,
        "summary": operation.summary,
        "tags": [operation.toolsets.iter().next()],
        "parameters": parameters,
        "security": [{"bearer": scopes}, {"apiKey": scopes}],
        "responses": {
            "200": {"description": "The result.", "content": content(&operation.output_schema)},
            "default": {"description": "An error.", "content": content(&json!({"$ref": "#/components/schemas/Error"}))},
        },
        "x-effect": operation.effect.to_string(),
        "x-tool": operation.tool,
        "x-oauth-scope": operation.right.oauth_scope(),
    });
    if let Effect::PersonOnly(reason) = operation.effect {
        described["description"] = format!("Only a signed-in person can do this: {reason}").into();
        described["security"] = json!([{"person": []}]);
    }
    if has_body {
        let required: Vec<_> =
            required.iter().filter(|name| name.as_str().is_some_and(|name| in_body.contains_key(name))).collect();
        (body["required"], body["properties"], body["additionalProperties"]) =
            (json!(required), in_body.into(), false.into());
        described["requestBody"] = json!({"required": !required.is_empty(), "content": content(&body)});
    }
    described
}
