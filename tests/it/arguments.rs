//! What clients do to arguments, and errors that say what is wrong.

use crate::harness::*;

#[tokio::test]
async fn values_may_arrive_as_json_text_and_absent_ones_as_null() {
    let pawl = Pawl::start();
    let web = pawl.stage(&pawl.admin(), "shop/staging/web", json!({})).await;
    let edit = json!({"ifMatch": "1", "config": r#"{"replicas": "2", "health": {"path": null}}"#, "variables": [r#"{"name": "N", "value": 8080, "secret": "false"}"#], "domains": null});
    assert_eq!(each(&web.call("stage_changes", edit).await["change"], "to"), [json!(2), json!("8080")]);
    let nested =
        json!({"operationId": "listServices", "arguments": r#"{"projectId": "shop", "limit": 1.0, "cursor": ""}"#});
    assert_eq!(each(&web.agent.call("call_operation", nested).await["items"], "service"), [web.path]);
}

#[tokio::test]
async fn a_bad_argument_is_a_tool_error_that_names_it() {
    let pawl = Pawl::start();
    let agent = pawl.admin();
    let cases = [
        ("service_get", json!({"servce": "web"}), "Unknown argument `servce`. Did you mean `service`?"),
        ("service_get", json!({}), "`service` is required."),
        ("service_get", json!([1]), "`arguments` must be an object."),
        ("service_get", json!({"service": "web", "detail": "all"}), "`detail` must be one of concise, full."),
        ("stage_changes", json!({"service": "web", "ifMatch": -1}), "`ifMatch` must be a whole number, 0 or more."),
        (
            "stage_changes",
            json!({"service": "web", "ifMatch": 1, "variables": [{"name": "A", "secret": CANARY}]}),
            "`variables[0].secret` must be true or false.",
        ),
        ("apply_changes", json!({"services": [{"service": "web"}]}), "`services[0].expectedGeneration` is required."),
        ("task_wait", json!({"task": "svc_1"}), "`task` is not valid: Expected an id: `tsk_` and 16 hex digits."),
    ];
    for (tool, arguments, message) in cases {
        let error = agent.fails(tool, arguments, "invalid_argument").await;
        assert_eq!(error["message"], message);
        assert!(
            error["nextAction"].is_string()
                && error["retryable"] == false
                && error["outcomeUnknown"] == false
                && error["requestId"].is_string()
        );
    }
}
