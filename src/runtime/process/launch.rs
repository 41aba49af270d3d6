//! What the two stages need to know to start one process. It travels by pipe, so that no secret is
//! on a command line or in a keeper's environment.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::config::File;
use crate::model::secret::Secret;

pub const KEEPER: &str = "__keeper";
pub const MOUNT_PROBE: &str = "__mounts";
pub const SANDBOX: &str = "__sandbox";
/// The user and group that services get when Pawl runs as root.
pub const NOBODY: u32 = 65534;

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    pub environment: BTreeMap<String, Secret>,
    pub working_dir: PathBuf,
    /// Where `files` and `links` go.
    pub folder: PathBuf,
    pub files: Vec<File>,
    /// From a path in the folder to the volume that it stands for.
    pub links: Vec<(String, PathBuf)>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Stays unreadable even where it lies inside something readable.
    pub hidden: PathBuf,
    /// Refuse to start rather than run with less than the whole sandbox.
    pub strict: bool,
    /// The service can be given its own view of the mounts.
    pub has_mounts: bool,
}

/// This very binary, even if its file has since been replaced or lies in a closed folder.
pub fn own_binary() -> PathBuf {
    if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe().unwrap_or_default() }
}
