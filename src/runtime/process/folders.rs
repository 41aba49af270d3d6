//! Where a process service keeps things, below `<data folder>/processes/<service id>`:
//!
//! | Folder | Holds | Lasts |
//! |---|---|---|
//! | `home` | `$HOME`, `$TMPDIR` | until the service is deleted with its data |
//! | `volumes/<name>` | a volume | likewise |
//! | `deployments/<id>/files` | that release's files and links to its volumes | while its instances do |
//! | `deployments/<id>/logs/<instance>` | captured output, which the service cannot reach | likewise |

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use super::launch::NOBODY;
use crate::model::id::{ServiceId, TaskId};

pub struct Folders(PathBuf);

impl Folders {
    pub fn of(data: &Path, service: ServiceId) -> Self {
        Self(data.join("processes").join(service.to_string()))
    }

    pub fn home(&self) -> PathBuf {
        self.0.join("home")
    }

    pub fn volume(&self, name: &str) -> PathBuf {
        self.0.join("volumes").join(name)
    }

    pub fn files(&self, deployment: TaskId) -> PathBuf {
        self.deployments().join(deployment.to_string()).join("files")
    }

    pub fn logs(&self, deployment: TaskId, instance: &str) -> PathBuf {
        self.deployments().join(deployment.to_string()).join("logs").join(instance)
    }

    pub fn remove_volume(&self, name: &str) -> io::Result<()> {
        remove(&self.volume(name))
    }

    pub fn remove_deployments(&self, is_doomed: impl Fn(Option<TaskId>) -> bool) -> io::Result<()> {
        let entries = fs::read_dir(self.deployments()).into_iter().flatten().flatten();
        let mut others = entries.filter(|entry| is_doomed(entry.file_name().to_str().and_then(TaskId::parse)));
        others.try_for_each(|entry| remove(&entry.path()))
    }

    pub fn remove_all(&self) -> io::Result<()> {
        remove(&self.0)
    }

    fn deployments(&self) -> PathBuf {
        self.0.join("deployments")
    }
}

/// Makes a folder that the service owns, below ones that it can only pass through.
pub fn make_writable(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    let missing: Vec<_> = folder.ancestors().skip(1).take_while(|parent| !parent.exists()).collect();
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    missing.into_iter().try_for_each(allow_passing)?;
    if nix::unistd::geteuid().is_root() { chown(folder, Some(NOBODY), Some(NOBODY)) } else { Ok(()) }
}

pub fn allow_passing(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(fs::metadata(folder)?.permissions().mode() | 0o011))
}

fn remove(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
