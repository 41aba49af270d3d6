//! Certificates from a real ACME server, which checks the challenge through Traefik.

use std::process::{Child, Command, Stdio};

use super::rig::{Kind, Rig, free_port, sh};
use crate::harness::*;

struct Daemon(Child);

impl Daemon {
    fn start(line: &str) -> Self {
        let mut command = Command::new("sh");
        Self(command.args(["-c", &format!("exec env {line}")]).stdout(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

#[tokio::test]
#[ignore = "needs Docker and pebble"]
async fn a_domain_gets_a_certificate_and_verify_reports_it() {
    let mut daemons = Vec::new();
    let rig = Rig::start_with(Kind::Docker, |rig| {
        let (folder, gateway) = (rig.pawl.folder.path().display(), sh("docker run --rm busybox ip route | awk '/default/ {print $3}'"));
        let (acme, dns) = (format!("{gateway}:{}", free_port()), format!("127.0.0.1:{}", free_port()));
        sh(&format!("cd {folder}; openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=acme -addext subjectAltName=IP:{gateway}"));
        let settings = json!({"listenAddress": acme, "certificate": format!("{folder}/cert.pem"), "privateKey": format!("{folder}/key.pem"), "httpPort": rig.http_port, "tlsPort": 1});
        std::fs::write(format!("{folder}/pebble.json"), json!({"pebble": settings}).to_string()).unwrap();
        let unused = format!("-http01 '' -https01 '' -tlsalpn01 '' -defaultIPv6 '' -management 127.0.0.1:{}", free_port());
        daemons.push(Daemon::start(&format!("pebble-challtestsrv -dns01 {dns} {unused}")));
        daemons.push(Daemon::start(&format!("PEBBLE_VA_NOSLEEP=1 PEBBLE_WFE_NONCEREJECT=0 pebble -config {folder}/pebble.json -dnsserver {dns}")));
        format!("--acme-directory https://{acme}/dir --acme-authority {folder}/cert.pem")
    })
    .await;
    let web = rig.stage("web", json!({})).await;
    let set_up = web.call("setup_domain", json!({"hostname": "Shop.Example.Test"})).await;
    assert!(text(&set_up["url"]).starts_with("https://shop.example.test:"), "{set_up}");
    web.ship().await;
    let probes = eventually("both have certificates", async || {
        let probes = web.call("verify_service", json!({})).await["hostnames"].take();
        (each(&json!(each(&probes, "certificate")), "matchesHostname") == [true; 2]).then_some(probes)
    })
    .await;
    assert!(text(&probes[0]["certificate"]["issuer"]).contains("Pebble"), "{probes}");
    assert_eq!((&probes[0]["answers"], &probes[0]["certificate"]["trusted"]), (&json!(true), &json!(false)));
}
