//! A build context as a tar file, without what `.dockerignore` leaves out.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::Path;

use ignore::WalkBuilder;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// Links go in as links, so nothing from outside `folder` is read. The file is gone once it is closed.
pub fn pack(folder: &Path, dockerfile: &str, scratch: &Path) -> io::Result<File> {
    let (ignored, mut archive) = (ignored(folder)?, tar::Builder::new(tempfile::tempfile_in(scratch)?));
    archive.follow_symlinks(false);
    // The same commit then gives the same layers, whenever it was checked out.
    archive.mode(tar::HeaderMode::Deterministic);
    for entry in WalkBuilder::new(folder).standard_filters(false).sort_by_file_name(Ord::cmp).build().skip(1) {
        let entry = entry.map_err(io::Error::other)?;
        let name = entry.path().strip_prefix(folder).map_err(io::Error::other)?;
        let is_needed = Path::new(".").join(dockerfile).components().skip(1).eq(name.components());
        if is_needed
            || !ignored
                .matched_path_or_any_parents(name, entry.file_type().is_some_and(|kind| kind.is_dir()))
                .is_ignore()
        {
            archive.append_path_with_name(entry.path(), name)?;
        }
    }
    let mut file = archive.into_inner()?;
    file.rewind().map(|()| file)
}

/// Docker's patterns are git's, but each starts at the root.
fn ignored(folder: &Path) -> io::Result<Gitignore> {
    let (mut builder, path) = (GitignoreBuilder::new(folder), folder.join(".dockerignore"));
    let text = if path.is_symlink() { Vec::new() } else { fs::read(path).unwrap_or_default() };
    for line in String::from_utf8_lossy(&text)
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let (negation, pattern) = line.strip_prefix('!').map_or(("", line), |pattern| ("!", pattern.trim()));
        builder
            .add_line(None, &format!("{negation}/{}", pattern.trim_start_matches("./").trim_matches('/')))
            .map_err(io::Error::other)?;
    }
    builder.build().map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_context_follows_dockerignore_as_saved_on_windows_and_follows_no_link() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir_all(folder.path().join("src/logs")).unwrap();
        let rules = "\u{feff}*.md\r\n# note\r\n!README.md\r\n./Dockerfile\r\n**/logs/\r\n";
        for (name, content) in [
            (".dockerignore", rules),
            ("Dockerfile", ""),
            ("README.md", ""),
            ("NOTES.md", ""),
            ("src/a.md", ""),
            ("src/logs/x", ""),
        ] {
            fs::write(folder.path().join(name), content).unwrap();
        }
        std::os::unix::fs::symlink("/etc", folder.path().join("out")).unwrap();
        let mut archive = tar::Archive::new(pack(folder.path(), "Dockerfile", &std::env::temp_dir()).unwrap());
        let names: Vec<_> =
            archive.entries().unwrap().map(|entry| entry.unwrap().path().unwrap().display().to_string()).collect();
        assert_eq!(names, [".dockerignore", "Dockerfile", "README.md", "out", "src", "src/a.md"]);
    }
}
