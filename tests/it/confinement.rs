//! What a process service cannot reach.

use crate::harness::*;

#[tokio::test]
async fn a_service_reaches_neither_pawls_data_nor_another_service() {
    // The data folder lies inside a folder that services may read, and must stay closed all the same.
    let mut pawl = Pawl::stopped(&[("PAWL_OWN_VARIABLE", "only-for-pawl")]);
    let root = pawl.folder.path().display().to_string();
    std::fs::write(format!("{root}/code.txt"), "readable").unwrap();
    std::os::unix::fs::symlink(pawl.data(), format!("{root}/link")).unwrap();
    pawl.set("PAWL_ALLOW_READ", &format!("{root}:{}", workload().parent().unwrap().display()));
    pawl.serve();
    assert!(!pawl.greeting.contains("counts as production"), "this test needs Landlock: {}", pawl.greeting);
    let (web, other) = (pawl.web().await, pawl.stage(&pawl.admin(), "shop/staging/other", json!({})).await);
    other.edit(json!({"variables": [{"name": "KEY", "value": CANARY}]})).await;
    other.ship().await;
    other.ask("/write", "private=x").await;
    let (other_home, other_pid, pid) =
        (other.ask("/env", "HOME").await, other.ask("/sh", "echo -n $PPID").await, pawl.pid());

    assert_eq!(web.ask("/read", &format!("{root}/code.txt")).await, "readable");
    assert_eq!(web.ask("/sh", "echo own > $HOME/f && cat $HOME/f > /dev/stdout").await, "own\n");
    assert_eq!(web.ask("/env", "PAWL_OWN_VARIABLE").await, "");
    assert_ne!(web.ask("/sh", "id -u").await, "0\n");
    let closed = [
        format!("{root}/data/master.key"),
        format!("{root}/data/pawl.db"),
        format!("{root}/link/master.key"),
        "../../../master.key".into(),
        format!("/proc/{pid}/root{root}/data/master.key"),
        format!("/proc/{pid}/environ"),
        format!("{other_home}/private"),
        format!("/proc/{other_pid}/environ"),
        format!("/proc/{other_pid}/cwd/private"),
    ];
    for path in closed {
        assert_eq!(web.visit("/read", path.clone()).await.0, 500, "{path}");
    }
    for path in
        [format!("{other_home}/planted"), format!("{root}/code.txt"), "/tmp/pawl-planted".into(), "../planted".into()]
    {
        assert_eq!(web.visit("/write", format!("{path}=x")).await.0, 500, "{path}");
    }
    for target in [other_pid, pid.to_string()] {
        assert!(web.ask("/sh", &format!("kill -0 {target} || echo refused")).await.contains("refused"));
    }
    for kind in ["/unix", "/datagram"] {
        assert!(web.visit(kind, format!("{root}/socket")).await.1.contains("not permitted"), "{kind}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_server_that_cannot_confine_counts_as_production() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    // A child of this thread finds no Landlock, as on an old kernel.
    let start = || {
        workload();
        let rules = [(nix::libc::SYS_landlock_create_ruleset, Vec::new())].into();
        let missing = SeccompAction::Errno(nix::libc::ENOSYS.unsigned_abs());
        let filter =
            SeccompFilter::new(rules, SeccompAction::Allow, missing, std::env::consts::ARCH.try_into().unwrap())
                .unwrap();
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
        Pawl::start()
    };
    let pawl = std::thread::spawn(start).join().unwrap();
    assert!(pawl.greeting.contains("`local` counts as production, because this kernel"));
    let web = pawl.stage(&pawl.admin(), "shop/staging/web", json!({})).await;
    let asked = web.agent.fails("apply_changes", web.applying().await, "confirmation_required").await;
    assert!(text(&asked["plan"]["reason"]).contains("Landlock"));
    pawl.owner().await.approve(&asked).await;
    web.ship().await;
    assert_eq!(web.version().await, "1");
}

#[tokio::test]
async fn under_an_ordinary_account_a_service_cannot_read_or_change_the_mode_of_pawls_data() {
    let mut pawl = Pawl::stopped(&[]);
    let root = pawl.folder.path().to_owned();
    std::fs::create_dir(root.join("code")).unwrap();
    std::fs::copy(workload(), root.join("code/app")).unwrap();
    pawl.set("PAWL_ALLOW_READ", root.join("code").to_str().unwrap());
    if nix::unistd::geteuid().is_root() {
        std::fs::copy(env!("CARGO_BIN_EXE_pawl"), root.join("pawl")).unwrap();
        std::os::unix::fs::chown(&root, Some(4242), Some(4242)).unwrap();
        pawl.user = Some(4242);
    }
    pawl.serve();
    let (agent, config) = (pawl.admin(), json!({"command": [root.join("code/app")]}));
    let (web, other) = (
        pawl.deploy(&agent, "shop/dev/web", config.clone()).await,
        pawl.deploy(&agent, "shop/dev/other", config).await,
    );
    let closed = [pawl.data(), pawl.data().join("master.key"), other.ask("/env", "HOME").await.into()];
    let modes = || closed.clone().map(|path| std::fs::metadata(path).unwrap().permissions());
    let before = modes();
    for path in &closed {
        web.ask("/sh", &format!("chmod 777 {}", path.display())).await;
    }
    assert_eq!((modes(), web.visit("/read", closed[1].display().to_string()).await.0), (before, 500));
    assert_eq!(web.ask("/sh", "echo own > $HOME/f && cat $HOME/f").await, "own\n");
}
