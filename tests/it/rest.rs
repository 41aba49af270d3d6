//! The same operations over REST.

use crate::harness::*;

#[tokio::test]
async fn a_service_goes_from_nothing_to_serving_over_rest() {
    let pawl = Pawl::start();
    let agent = pawl.admin();
    let ok = async |method: &str, path: &str, body: Value| {
        let (status, result) = agent.rest(method, path, body).await;
        assert_eq!(status, 200, "{path}: {result}");
        result
    };
    ok("POST", "/projects", json!({"name": "shop"})).await;
    ok("POST", "/projects/shop/environments", json!({"name": "staging"})).await;
    ok(
        "POST",
        "/environments/shop%2Fstaging/services",
        json!({"name": "web", "config": {"command": [workload()], "port": 80, "health": {"stableSeconds": 0}}}),
    )
    .await;
    let review = ok("GET", "/review?service=web", json!({})).await;
    ok("POST", "/apply", review["suggestedCalls"][0]["arguments"].clone()).await;
    assert_eq!(ok("GET", "/services/shop%2Fstaging%2Fweb/verify?path=/", json!({})).await["answers"], true);
    let as_text = agent.rest_request("GET", "/services?limit=1").header("accept", "text/plain").send().await.unwrap();
    assert!(as_text.text().await.unwrap().starts_with("1 item(s).\n- shop/staging/web"));

    let refusals = [
        ("GET", "/services/nope", json!({}), 404),
        ("GET", "/services?limit=many", json!({}), 400),
        ("POST", "/services/web/stage", json!({"ifMatch": 9}), 409),
        ("POST", "/services/web/stage", json!({"ifMatch": 1, "service": "other"}), 400),
        ("POST", "/projects", json!([]), 400),
        ("GET", "/nothing", json!({}), 404),
    ];
    for (method, path, body, expected) in refusals {
        let (status, result) = agent.rest(method, path, body).await;
        assert!(status == expected && result["error"]["code"].is_string(), "{path}: {status} {result}");
    }
}

#[tokio::test]
async fn the_document_has_every_operation_and_probes_need_no_credential() {
    let pawl = Pawl::start();
    let document: Value = pawl.stranger().get("/api/v1/openapi.json").await.json().await.unwrap();
    for operation in pawl::tools::Table::default().operations() {
        assert_eq!(
            document["paths"][format!("/api/v1{}", operation.path)][operation.method.to_lowercase()]["operationId"],
            operation.id
        );
    }
    assert_eq!([pawl.stranger().page("/healthz").await, pawl.stranger().page("/readyz").await], ["ok\n", "ready\n"]);
}

#[tokio::test]
async fn a_cookie_alone_does_nothing_over_rest() {
    let pawl = Pawl::start();
    assert_eq!(
        Browser { csrf: "0".repeat(64), ..pawl.owner().await }.rest("POST", "/tokens", json!({"name": "t"})).await.0,
        403
    );
}
