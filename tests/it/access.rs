//! What a credential can see and do, and how quickly that follows a change.

use crate::harness::*;

async fn status(agent: &Agent) -> u16 {
    agent.send("tools/list", json!({})).await.status().as_u16()
}

#[tokio::test]
async fn revoking_and_demoting_hold_from_the_next_call_despite_the_cache() {
    let pawl = Pawl::start();
    let owner = pawl.owner().await;
    pawl.cli("user add ada --role admin");
    let agent = pawl.agent("--user ada --preset configure --allow-production-without-approval");
    let identity = async || agent.call("whoami", json!({})).await;
    assert_eq!(identity().await["allowProductionWithoutApproval"], true);
    owner.call("updateMember", json!({"login": "ada", "role": "developer"})).await;
    assert_eq!(identity().await["allowProductionWithoutApproval"], false);
    pawl.cli("user role ada viewer");
    agent.fails("project_create", json!({"name": "shop"}), "forbidden").await;
    owner.call("revokeToken", json!({"credential": identity().await["credential"]})).await;
    assert_eq!(status(&agent).await, 401);

    for end in ["token revoke agent", "user remove ada"] {
        let agent = pawl.agent("--user ada");
        assert_eq!(status(&agent).await, 200);
        pawl.cli(end);
        assert_eq!(status(&agent).await, 401);
    }
    let brief = pawl.agent("--expires 2s");
    eventually("it expires", async || (status(&brief).await == 401).then_some(())).await;
}

#[tokio::test]
async fn nobody_hands_out_more_than_they_have() {
    let pawl = Pawl::start();
    let (admin, developer) = (pawl.person("ada --role admin").await, pawl.person("dev").await);
    for token in [
        json!({"scopes": ["admin"]}),
        json!({"preset": "ci"}),
        json!({"approveInClient": true}),
        json!({"allowProductionWithoutApproval": true}),
    ] {
        assert_eq!(developer.rest("POST", "/tokens", with(&token, json!({"name": "t"}))).await.0, 403);
    }
    let others = admin.call("createToken", json!({"name": "t", "approveInClient": true})).await;
    assert_eq!(developer.rest("DELETE", &format!("/tokens/{}", text(&others["id"])), json!({})).await.0, 404);
    assert_eq!(
        [
            admin.rest("PUT", "/members/ada", json!({"role": "owner"})).await.0,
            admin.rest("DELETE", "/members/owner", json!({})).await.0
        ],
        [403, 403]
    );
    assert!(pawl.cli_error("user role owner viewer").contains("needs an owner"));
    let rows = pawl.admin().call("audit_list", json!({"action": "token.created"})).await;
    assert!(text(&rows["items"][1]["summary"]).ends_with("approveInClient"));

    pawl.cli("user add rival --role owner --org other");
    assert_eq!(admin.rest("POST", "/members", json!({"login": "rival", "role": "viewer"})).await.0, 409);
}

#[tokio::test]
async fn another_organization_and_a_limited_credential_see_nothing_of_a_project() {
    let pawl = Pawl::start();
    let web = pawl.production("").await;
    let (_, asked) = crate::approvals::ask(&web).await;
    let state = web.get().await;
    let (project, task) = (
        web.agent.call("project_list", json!({})).await["items"][0]["id"].take(),
        &state["instances"][0]["deployment"],
    );
    web.agent.call("project_create", json!({"name": "blog"})).await;
    pawl.cli("user add rival --role owner --org other");
    pawl.cli("user add dev --project blog");

    for flags in [
        "--org other --scope admin",
        "--project blog --scope admin",
        "--user dev --preset configure --scope deployments:rollback",
    ] {
        let outsider = pawl.agent(flags);
        let mut calls = vec![
            ("task_wait", json!({"task": task})),
            ("task_logs", json!({"task": task})),
            ("deployment_get", json!({"deployment": task})),
        ];
        calls.extend([
            ("getApproval", json!({"approval": asked["approvalId"]})),
            ("project_delete", json!({"project": project})),
            ("get_overview", json!({"project": "shop"})),
        ]);
        for selector in [&state["id"], &state["service"], &json!(web.hostname), &json!("web")] {
            calls.extend(
                ["service_get", "tail_logs", "variable_list", "rollback_service", "changes_discard", "service_delete"]
                    .map(|tool| (tool, json!({"service": selector}))),
            );
        }
        for (operation, arguments) in calls {
            let error = outsider
                .fails("call_operation", json!({"operationId": operation, "arguments": arguments}), "not_found")
                .await;
            assert!(error.get("choices").is_none(), "{error}");
        }
        for operation in [
            "get_overview",
            "project_list",
            "environment_list",
            "service_list",
            "get_recent_changes",
            "listApprovals",
            "audit_list",
        ] {
            let result =
                outsider.result("call_operation", json!({"operationId": operation, "arguments": {}})).await.to_string();
            assert!(!result.contains("shop"), "{operation}: {result}");
        }
        assert_eq!(outsider.call("search_resources", json!({"query": "shop"})).await["total"], 0);
    }

    let namesake = pawl
        .stage(
            &pawl.agent("--org other --scope admin --allow-production-without-approval"),
            "shop/production/web",
            json!({}),
        )
        .await;
    namesake.release("theirs").await;
    assert!(text(&namesake.get().await["urls"][0]).contains("web.production.shop.other.localhost"));
    assert_eq!(web.version().await, "1");
}

#[tokio::test]
async fn the_rate_limit_spans_transports_spares_others_and_folds_its_refusals() {
    let pawl = Pawl::start();
    let (agent, admin) = (pawl.holder(&pawl.cli("token create default")), pawl.admin());
    for _ in 0..30 {
        agent.call("whoami", json!({})).await;
        assert_eq!(agent.rest("GET", "/whoami", json!({})).await.0, 200);
    }
    let refusal = agent.fails("whoami", json!({}), "rate_limited").await;
    assert!((1..=61).contains(&refusal["retryAfterSeconds"].as_u64().unwrap()) && refusal["retryable"] == true);
    for response in
        [agent.send("tools/list", json!({})).await, agent.rest_request("GET", "/whoami").send().await.unwrap()]
    {
        assert!(response.status() == 429 && response.headers().contains_key("retry-after"));
    }
    assert_eq!(each(&admin.call("audit_list", json!({"action": "rate_limit"})).await["items"], "count"), [3]);
}
