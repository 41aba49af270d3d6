//! Confinement on Linux: never root, Landlock for files and signals, seccomp for sockets and the rest.

use std::io;
use std::os::unix::fs::fchown;

use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{Gid, Uid, geteuid, setgid, setgroups, setuid};

use super::{files, mounts, syscalls};
use crate::runtime::process::launch::{Launch, NOBODY};

/// Tries the sandbox on a thread that is then thrown away.
pub fn why_unconfined() -> Option<String> {
    let attempt = std::thread::spawn(|| {
        let too_old = "this kernel does not enforce Landlock with signal scoping (Linux 6.12 or later)";
        files::Rules::new(&[], &[], true).and_then(files::Rules::enforce).map_err(|_| too_old)?;
        syscalls::enforce(false).map_err(|_| "this kernel does not allow seccomp filters")
    });
    attempt.join().unwrap_or(Err("the sandbox could not be tried")).err().map(str::to_owned)
}

pub fn try_mounts() -> io::Result<()> {
    mounts::unshare().and_then(|()| mounts::cover("/etc".as_ref()))
}

/// Leaves the process in the service's folder.
pub fn confine(launch: &Launch) -> io::Result<()> {
    let allowed = files::without(&launch.readable, &launch.hidden);
    let readable = [files::without(&files::system_paths(), &launch.hidden), allowed.clone()].concat();
    let is_root = geteuid().is_root();
    if launch.has_mounts {
        mounts::unshare()?;
        mounts::show_only([allowed, launch.writable.clone()].concat(), &launch.hidden)?;
        mounts::hide_other_processes();
    }
    let rules = files::Rules::new(&readable, &launch.writable, launch.strict)?;
    std::env::set_current_dir(&launch.folder)?;
    if is_root {
        // So that /dev/stdout and /dev/stderr can be opened.
        fchown(io::stdout(), Some(NOBODY), None).and(fchown(io::stderr(), Some(NOBODY), None))?;
        setgroups(&[])?;
        setgid(Gid::from_raw(NOBODY))?;
        setuid(Uid::from_raw(NOBODY))?;
    }
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    prctl::set_no_new_privs()?;
    let enforced = rules.enforce().and(syscalls::enforce(launch.has_mounts));
    if launch.strict { enforced } else { Ok(()) }
}
