//! Stored credentials, against the real registry and real git behind a gate that asks for a password.

use std::io::Write;
use std::process::{Command, Stdio};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, Response, Uri};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::rig::{Kind, Rig, commit_all, context, image, registry, sh};
use crate::harness::*;

super::on!(docker, kubernetes: [a_registry_credential_is_used_only_for_its_path]);

const PASSWORD: &str = "gate-password-8471";

/// Its host and port. `repository` is served under `/team/app`, and the registry under `/v2`.
async fn gate(repository: String) -> String {
    let answer = move |method: Method, uri: Uri, mut headers: HeaderMap, body: Bytes| async move {
        let expected = format!("Basic {}", BASE64_STANDARD.encode(format!("robot:{PASSWORD}")));
        if headers.remove("authorization").is_none_or(|given| given != expected) {
            return Response::builder()
                .status(401)
                .header("www-authenticate", "Basic realm=\"gate\"")
                .body(Body::empty())
                .unwrap();
        }
        if uri.path().starts_with("/v2") {
            let reply =
                http().request(method, format!("http://{}{uri}", registry())).headers(headers).send().await.unwrap();
            return Response::from(reply).map(Body::new);
        }
        let (part, flag) =
            if method == Method::GET { ("advertisement", Some("--advertise-refs")) } else { ("result", None) };
        let mut git = Command::new("git");
        git.args(["upload-pack", "--stateless-rpc"]).args(flag).arg(&repository).env("GIT_PROTOCOL", "version=2");
        let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        git.stdin.take().unwrap().write_all(&body).unwrap();
        let reply = Response::builder().header("content-type", format!("application/x-git-upload-pack-{part}"));
        reply.body(git.wait_with_output().unwrap().stdout.into()).unwrap()
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = format!("localhost:{}", listener.local_addr().unwrap().port());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    host
}

/// The service deploys only once there is a credential for `path` itself.
async fn needs_credential(rig: &Rig, web: &Service, kind: &str, host: &str, path: &str) {
    let owner = rig.pawl.owner().await;
    for (place, status) in [(format!("{host}/{path}-other"), "failed"), (format!("{host}/{path}"), "succeeded")] {
        owner
            .call("storeCredential", json!({"kind": kind, "place": place, "username": "robot", "secret": PASSWORD}))
            .await;
        let deployment = web.apply(json!({"waitSeconds": 50})).await;
        assert_eq!(deployment["status"], status, "{deployment}");
        assert!(!rig.agent.call("task_logs", json!({"task": deployment["id"]})).await.to_string().contains(PASSWORD));
    }
    assert_eq!(web.version().await, "1");
}

async fn a_registry_credential_is_used_only_for_its_path(kind: Kind) {
    let (rig, host) = (Rig::start(kind).await, gate(String::new()).await);
    let web = rig.stage("web", json!({"image": image().replace(&registry(), &host)})).await;
    needs_credential(&rig, &web, "registry", &host, "pawl-test").await;
}

#[tokio::test]
#[ignore = "needs Docker"]
async fn a_git_credential_is_used_only_for_its_path() {
    let folder = tempfile::tempdir().unwrap();
    let repository = folder.path().to_str().unwrap();
    sh(&format!("cp {}/* {repository}", context().display()));
    commit_all(folder.path());
    let host = gate(repository.into()).await;
    let rig = Rig::start_with(Kind::Docker, |_| format!("--allow-source {host}")).await;
    let web = rig.stage("web", json!({"git": {"url": format!("http://{host}/team/app.git")}})).await;
    needs_credential(&rig, &web, "git", &host, "team").await;
}
