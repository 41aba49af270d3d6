//! The three ways to call an operation.

use pawl::tools::Operation;

use crate::harness::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Tool,
    CallOperation,
    Rest,
}

impl Route {
    pub fn all_to(operation: &Operation) -> Vec<Self> {
        let exists = |route: &Self| match route {
            Self::Tool => operation.tool.is_some(),
            Self::CallOperation => operation.id != "callOperation",
            Self::Rest => true,
        };
        [Self::Tool, Self::CallOperation, Self::Rest].into_iter().filter(exists).collect()
    }

    /// The structured result. A refusal of the whole request is put in the same shape.
    pub async fn call(self, agent: &Agent, operation: &Operation, arguments: Value) -> Value {
        let params = match self {
            Self::Tool => json!({"name": operation.tool, "arguments": arguments}),
            Self::CallOperation => {
                json!({"name": "call_operation", "arguments": {"operationId": operation.id, "arguments": arguments}})
            }
            Self::Rest => {
                let (path, body) = rest_form(operation, arguments);
                return agent.rest(operation.method, &path, body).await.1;
            }
        };
        let mut response = agent.rpc("tools/call", params).await;
        if response["result"].is_null() {
            json!({"error": {"code": "refused"}})
        } else {
            response["result"]["structuredContent"].take()
        }
    }
}

/// The path with its query, and the body.
pub fn rest_form(operation: &Operation, arguments: Value) -> (String, Value) {
    let (mut path, mut query, mut body) = (operation.path.to_owned(), String::new(), json!({}));
    for (name, value) in arguments.as_object().unwrap() {
        let encoded: String =
            form_urlencoded::byte_serialize(value.as_str().unwrap_or(&value.to_string()).as_bytes()).collect();
        if path.contains(&format!("{{{name}}}")) {
            path = path.replace(&format!("{{{name}}}"), &encoded);
        } else if matches!(operation.method, "GET" | "DELETE") {
            query += &format!("&{name}={encoded}");
        } else {
            body[name] = value.clone();
        }
    }
    (path + &query.replacen('&', "?", 1), body)
}
