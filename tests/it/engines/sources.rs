//! Images and git sources: what a tag or a ref comes to, and that it stays so.

use super::rig::{Kind, Rig, context, image, publish, registry, sh};
use crate::grid::cases::unique;
use crate::harness::*;

super::on!(docker, kubernetes: [
    a_rollback_runs_the_image_that_the_tag_pointed_to_then,
    a_missing_image_fails_and_the_old_release_serves,
    an_approval_is_for_one_digest,
    a_git_source_is_built_and_rolled_back_by_commit,
]);

fn moving_tag() -> String {
    let tag = format!("{}/pawl-test/{}:moving", registry(), unique());
    publish(&tag, "a");
    tag
}

async fn a_rollback_runs_the_image_that_the_tag_pointed_to_then(kind: Kind) {
    let (rig, tag) = (Rig::start(kind).await, moving_tag());
    let web = rig.deploy("web", json!({"image": tag})).await;
    publish(&tag, "b");
    web.order("service_restart", json!({})).await;
    assert_eq!(web.ask("/env", "FLAVOUR").await, "a");
    web.order("service_deploy", json!({})).await;
    assert_eq!(web.ask("/env", "FLAVOUR").await, "b");
    assert!(text(&web.order("rollback_service", json!({})).await["artifact"]["image"]).contains("@sha256:"));
    assert_eq!(web.ask("/env", "FLAVOUR").await, "a");
}

async fn a_missing_image_fails_and_the_old_release_serves(kind: Kind) {
    let rig = Rig::start(kind).await;
    let web = rig.deploy("web", json!({})).await;
    let traffic = web.traffic(4, 20);
    web.edit(json!({"config": {"image": format!("{}-missing", image())}})).await;
    let deployment = web.apply(json!({"waitSeconds": 50})).await;
    assert_eq!(deployment["failure"]["cause"], "image_unavailable", "{deployment}");
    assert_eq!(traffic.versions_seen().await, ["1"]);
}

async fn an_approval_is_for_one_digest(kind: Kind) {
    let (rig, tag) = (Rig::start(kind).await, moving_tag());
    rig.agent.call("environment_update", json!({"environment": "shop/staging", "production": true})).await;
    let (owner, web) =
        (rig.pawl.owner().await, rig.stage("web", json!({"image": tag})).await.through(&rig.pawl.admin()));
    let ask = async || web.agent.fails("apply_changes", web.applying().await, "confirmation_required").await;
    let first = ask().await;
    owner.decide(&first, "approve").await;
    publish(&tag, "b");
    let second = ask().await;
    assert_ne!(first["plan"]["services"][0]["artifact"], second["plan"]["services"][0]["artifact"]);
    owner.decide(&second, "approve").await;
    assert_eq!(web.ship().await["artifact"], second["plan"]["services"][0]["artifact"]);
    assert_eq!(web.ask("/env", "FLAVOUR").await, "b");
}

async fn a_git_source_is_built_and_rolled_back_by_commit(kind: Kind) {
    let folder = tempfile::tempdir().unwrap();
    let repository = folder.path().to_str().unwrap();
    sh(&format!(
        "cd {repository}; git init -q; cp -r {} app; echo 'COPY note /note' >> app/Dockerfile",
        context().display()
    ));
    let commit = |note: &str| {
        sh(&format!(
            "cd {repository}; printf {note} > app/note; git add .; git -c user.name=test -c user.email=test@example.test commit -qm {note}; git rev-parse HEAD"
        ))
    };
    let first = commit("first");
    let builder = if kind == Kind::Docker {
        String::new()
    } else {
        format!("--docker --builder docker --push-to {}/built", registry())
    };
    let rig = Rig::start_with(kind, |_| format!("--allow-source {repository} {builder}")).await;

    let web = rig
        .stage("web", json!({"git": {"url": repository, "context": "app", "buildArgs": {"FLAVOUR": "from-git"}}}))
        .await;
    assert_eq!(web.ship().await["artifact"]["commit"], first);
    assert_eq!(web.ask("/env", "FLAVOUR").await, "from-git");
    let second = commit("second");
    let rebuilt = web.order("service_deploy", json!({"noCache": true})).await;
    assert_eq!(
        (web.ask("/read", "/note").await.as_str(), text(&rebuilt["artifact"]["commit"])),
        ("second", second.as_str())
    );
    let log = rig.agent.call("task_logs", json!({"task": rebuilt["id"]})).await.to_string();
    assert!(log.contains("COPY workload") && !log.contains("Using cache"), "{log}");
    web.order("rollback_service", json!({"to": &first[..7]})).await;
    assert_eq!(web.ask("/read", "/note").await, "first");

    web.edit(json!({"config": {"git": {"url": format!("{repository}-elsewhere")}}})).await;
    let refused = web.apply(json!({"waitSeconds": 50})).await;
    assert!(refused["failure"].to_string().contains("--allow-source"), "{refused}");
}
