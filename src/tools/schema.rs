//! JSON Schemas that every client accepts: one `type` on each node, and no references, unions or formats.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

pub fn input_schema_of<T: JsonSchema>() -> Value {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_deserialize());
    if let Some(root) = schema.as_object_mut() {
        root.remove("description");
        root.entry("properties").or_insert(json!({}));
    }
    schema
}

/// The schema of `T` as it is serialized.
pub fn schema_of<T: JsonSchema>() -> Value {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let generator = settings.with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = generator.into_root_schema_for::<T>().to_value();
    make_portable(&mut schema);
    schema
}

fn make_portable(schema: &mut Value) {
    if *schema == Value::Bool(true) {
        *schema = json!({});
    }
    let Some(node) = schema.as_object_mut() else { return };
    flatten_union(node);
    for noise in ["$schema", "title", "format", "default", "uniqueItems"] {
        node.remove(noise);
    }
    // An optional field is simply left out.
    if let Some(Value::Array(types)) = node.get("type") {
        node.insert("type".into(), types.iter().find(|kind| *kind != "null").cloned().unwrap_or_default());
    }
    if let Some(Value::Array(values)) = node.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::String(description)) = node.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if node.get("additionalProperties") == Some(&Value::Bool(true)) {
        node.remove("additionalProperties");
    }
    for (key, child) in node {
        match (key.as_str(), child) {
            ("items" | "additionalProperties", child) => make_portable(child),
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(make_portable),
            _ => {}
        }
    }
}

/// Our unions are an optional value, or an enum whose variants have comments.
fn flatten_union(node: &mut Map<String, Value>) {
    while let Some(Value::Array(mut members)) = node.remove("anyOf").or_else(|| node.remove("oneOf")) {
        members.retain(|member| member["type"] != "null");
        if let [Value::Object(only)] = &mut members[..] {
            only.append(node);
            *node = std::mem::take(only);
            continue;
        }
        let values = members
            .iter()
            .flat_map(|member| member["enum"].as_array().into_iter().flatten().chain(member.get("const")));
        node.extend([("enum".into(), values.cloned().collect()), ("type".into(), "string".into())]);
    }
}
