//! The Landlock rules. They also keep a service from tracing or signalling any process outside its own tree.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};

use crate::runtime::process::launch::own_binary;

/// The first that scopes signals.
const NEEDED: ABI = ABI::V6;
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

pub fn system_paths() -> Vec<PathBuf> {
    // resolv.conf is often a link to somewhere under /run.
    let paths = "/bin /sbin /usr /lib /lib32 /lib64 /etc /etc/resolv.conf /nix/store /proc
        /sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm";
    paths.split_whitespace().map(PathBuf::from).collect()
}

/// Paths that cover all of `roots` except `hidden`. Landlock can only allow, so a root that holds
/// `hidden` gives way to its other entries.
pub fn without(roots: &[PathBuf], hidden: &Path) -> Vec<PathBuf> {
    let mut covering = Vec::new();
    for root in roots.iter().filter_map(|root| root.canonicalize().ok()).filter(|root| !root.starts_with(hidden)) {
        if hidden.starts_with(&root) {
            let entries = fs::read_dir(&root).into_iter().flatten().flatten();
            // A link could lead anywhere, and whatever it may rightly lead to is covered by its own path.
            let entries: Vec<_> = entries.map(|entry| entry.path()).filter(|path| !path.is_symlink()).collect();
            covering.extend(without(&entries, hidden));
        } else {
            covering.push(root);
        }
    }
    covering
}

pub struct Rules(RulesetCreated);

impl Rules {
    /// Opens the paths now, while the process can still reach them.
    pub fn new(readable: &[PathBuf], writable: &[PathBuf], strict: bool) -> io::Result<Self> {
        let build = || -> Result<_, RulesetError> {
            let level = if strict { CompatLevel::HardRequirement } else { CompatLevel::BestEffort };
            let ruleset = Ruleset::default().set_compatibility(level);
            let ruleset = ruleset.handle_access(AccessFs::from_all(NEEDED))?.scope(Scope::from_all(NEEDED))?;
            ruleset
                .create()?
                .add_rules(path_beneath_rules(readable.iter().chain([&own_binary()]), AccessFs::from_read(NEEDED)))?
                .add_rules(path_beneath_rules(DEVICES, AccessFs::from_file(NEEDED)))?
                .add_rules(path_beneath_rules(writable, AccessFs::from_all(NEEDED)))
        };
        build().map(Self).map_err(io::Error::other)
    }

    pub fn enforce(self) -> io::Result<()> {
        self.0.restrict_self().map(drop).map_err(io::Error::other)
    }
}
