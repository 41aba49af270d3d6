//! A private view of the mounts. It puts Pawl's data out of reach of what Landlock does not govern, such
//! as `chmod`; and it lets `nobody`, whom root's services run as, through folders such as /root.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::mount::{MsFlags, mount};
use nix::sched::CloneFlags;
use nix::sys::stat::{Mode, umask};
use nix::unistd::{getegid, geteuid};

const NONE: Option<&str> = None;

pub fn unshare() -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    if !user.is_root() {
        nix::sched::unshare(CloneFlags::CLONE_NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    nix::sched::unshare(CloneFlags::CLONE_NEWNS)?;
    Ok(mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?)
}

pub fn cover(folder: &Path) -> io::Result<()> {
    Ok(mount(Some("tmpfs"), folder, Some("tmpfs"), MsFlags::MS_NOSUID | MsFlags::MS_NODEV, Some("mode=755"))?)
}

/// Covers `hidden` and the folders around it that the service would own, and for root each closed folder
/// on the way to `paths`, with empty ones that hold just `paths`.
pub fn show_only(mut paths: Vec<PathBuf>, hidden: &Path) -> io::Result<()> {
    paths.sort();
    paths.retain(|path| path.is_dir() || path.is_file());
    let sources = paths.iter().map(File::open).collect::<io::Result<Vec<_>>>()?;
    let is_closed =
        |folder: &&Path| fs::metadata(folder).is_ok_and(|folder| folder.mode() & 0o001 == 0 && geteuid().is_root());
    let is_own = |folder: &&Path| {
        fs::metadata(folder).is_ok_and(|folder| folder.uid() == geteuid().as_raw() && folder.uid() != 0)
    };
    cover(hidden.ancestors().filter(|folder| folder.parent().is_some()).filter(is_own).last().unwrap_or(hidden))?;
    let inherited = umask(Mode::from_bits_truncate(0o022));
    for (path, source) in paths.iter().zip(sources) {
        if let Some(closed) = path.ancestors().skip(1).filter(is_closed).last() {
            cover(closed)?;
        }
        if !path.exists() {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            if source.metadata()?.is_dir() { fs::create_dir(path) } else { fs::write(path, "") }?;
            let source = format!("/proc/self/fd/{}", source.as_raw_fd());
            mount(Some(source.as_str()), path, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?;
        }
    }
    umask(inherited);
    Ok(())
}

/// Lists only the processes that the service could trace, which Landlock narrows to its own.
pub fn hide_other_processes() {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some("proc"), "/proc", Some("proc"), flags, Some("hidepid=ptraceable")).ok();
}
