//! Approval asked through the client, in both protocol eras.

use crate::approvals::assert_untouched;
use crate::harness::*;

fn able(web: &Service, modes: Value) -> Service {
    web.through(&Agent { capabilities: json!({"elicitation": modes}), ..web.agent.clone() })
}

fn yes() -> Value {
    json!({"action": "accept", "content": {"approve": true}})
}

async fn call(web: &Service, arguments: &Value, more: Value) -> Value {
    web.agent.rpc("tools/call", with(&json!({"name": "apply_changes", "arguments": arguments}), more)).await
}

async fn retry(web: &Service, arguments: &Value, state: &Value, answer: Value) -> Value {
    call(web, arguments, json!({"requestState": state, "inputResponses": {"approval": answer}})).await
}

#[tokio::test]
async fn a_form_approves_only_with_genuine_state_and_only_once() {
    let pawl = Pawl::start();
    let web = able(&pawl.production("--approve-in-client").await, json!({}));
    web.edit(json!({"config": {"command": [workload(), "exit", "1", "no"]}})).await;
    let applying = web.applying().await;
    let asked = call(&web, &applying, json!({})).await["result"].take();
    let (state, form) = (&asked["requestState"], &asked["inputRequests"]["approval"]["params"]);
    assert!(
        asked["resultType"] == "input_required"
            && form["mode"] == "form"
            && text(&form["message"]).contains("variables.VERSION")
    );

    let forged = json!(format!("{}{}", "0".repeat(64), &text(state)[64..]));
    let other = able(&web.through(&pawl.agent("--scope admin --approve-in-client")), json!({}));
    for refused in [
        retry(&web, &applying, &forged, yes()),
        retry(&other, &applying, state, yes()),
        retry(&web, &with(&applying, json!({"noCache": true})), state, yes()),
    ] {
        assert_eq!(refused.await["error"]["code"], -32602);
    }
    assert_eq!(
        call(&web, &applying, json!({"inputResponses": {"approval": yes()}})).await["result"]["resultType"],
        "input_required"
    );
    assert_untouched(&web).await;

    assert_eq!(
        retry(&web, &applying, state, yes()).await["result"]["structuredContent"]["deployments"][0]["status"],
        "failed"
    );
    assert_eq!(
        retry(&web, &applying, state, yes()).await["result"]["structuredContent"]["error"]["code"],
        "confirmation_required"
    );
    assert_eq!(web.deployments().await, 2);
}

#[tokio::test]
async fn a_client_that_declines_or_accepts_an_empty_form_runs_nothing_and_the_link_still_works() {
    let answers = [
        json!({"action": "decline"}),
        json!({"action": "accept", "content": {}}),
        json!({"action": "accept", "content": {"approve": "true"}}),
    ];
    let pawl = Pawl::start();
    let (web, mut last) =
        (able(&pawl.production("--approve-in-client").await, json!({"form": {}})), Default::default());
    for (key, answer) in answers.into_iter().enumerate() {
        let applying = with(&web.applying().await, json!({"idempotencyKey": key}));
        let state = call(&web, &applying, json!({})).await["result"]["requestState"].take();
        assert_eq!(
            retry(&web, &applying, &state, answer).await["result"]["structuredContent"]["error"]["code"],
            "approval_declined"
        );
        last = (
            applying.clone(),
            retry(&web, &applying, &state, yes()).await["result"]["structuredContent"]["error"].take(),
        );
        assert_eq!(last.1["code"], "approval_declined");
    }
    assert_untouched(&web).await;
    pawl.owner().await.approve(&last.1).await;
    web.agent.call("apply_changes", last.0).await;
    assert_eq!(web.version().await, "2");
}

#[tokio::test]
async fn by_default_a_client_is_only_ever_asked_to_open_the_link() {
    let pawl = Pawl::start();
    let web = pawl.production("").await;
    let applying = with(&web.applying().await, json!({"waitSeconds": 0}));
    able(&web, json!({}))
        .agent
        .fails("apply_changes", with(&applying, json!({"noCache": true})), "confirmation_required")
        .await;

    let web = able(&web, json!({"form": {}, "url": {}}));
    let asked = call(&web, &applying, json!({})).await["result"].take();
    let pending =
        retry(&web, &applying, &asked["requestState"], yes()).await["result"]["structuredContent"]["error"].take();
    assert_eq!(asked["inputRequests"]["approval"]["params"]["url"], pending["approvalUrl"]);
    assert_untouched(&web).await;
    pawl.owner().await.approve(&pending).await;
    assert_eq!(
        retry(&web, &applying, &asked["requestState"], json!({"action": "accept"})).await["result"]["isError"],
        false
    );
}

#[tokio::test]
async fn in_an_older_revision_the_form_comes_on_the_calls_own_stream() {
    let pawl = Pawl::start();
    let web = able(&pawl.production("--approve-in-client").await, json!({}));
    let (agent, session) = (&web.agent, web.agent.session("2025-06-18").await);
    let request = json!({"id": 5, "method": "tools/call", "params": {"name": "apply_changes", "arguments": web.applying().await}});
    let mut events = Events::of(agent.in_session(&session, request).await);
    let question = events.next().await.unwrap();
    assert!(question["method"] == "elicitation/create" && question["params"].get("mode").is_none());

    let answer = json!({"id": question["id"], "result": yes()});
    assert_eq!(pawl.admin().in_session(&session, answer.clone()).await.status(), 404);
    assert_eq!(agent.in_session(&agent.session("2025-06-18").await, answer.clone()).await.status(), 202);
    assert_untouched(&web).await;
    assert_eq!(agent.in_session(&session, answer).await.status(), 202);
    let response = events.next().await.unwrap();
    assert_eq!(
        (&response["id"], &response["result"]["structuredContent"]["deployments"][0]["status"]),
        (&json!(5), &json!("succeeded"))
    );
}
