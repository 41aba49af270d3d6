//! A private view of the mounts, for a Pawl that runs as root. Its services run as `nobody`, who
//! cannot pass through folders such as /root to what they are meant to reach.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::mount::{MsFlags, mount};
use nix::sched::CloneFlags;
use nix::sys::stat::{Mode, umask};

const NONE: Option<&str> = None;

pub fn unshare() -> io::Result<()> {
    nix::sched::unshare(CloneFlags::CLONE_NEWNS)?;
    Ok(mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?)
}

/// Covers each closed folder on the way to `paths` with an empty open one that holds just them.
pub fn open_paths_to(mut paths: Vec<PathBuf>) -> io::Result<()> {
    paths.sort();
    paths.retain(|path| path.is_dir() || path.is_file());
    let sources = paths.iter().map(File::open).collect::<io::Result<Vec<_>>>()?;
    let is_closed = |folder: &&Path| fs::metadata(folder).is_ok_and(|folder| folder.permissions().mode() & 0o001 == 0);
    let inherited = umask(Mode::from_bits_truncate(0o022));
    for (path, source) in paths.iter().zip(sources) {
        if let Some(closed) = path.ancestors().skip(1).filter(is_closed).last() {
            mount(Some("tmpfs"), closed, Some("tmpfs"), MsFlags::MS_NOSUID | MsFlags::MS_NODEV, Some("mode=755"))?;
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
