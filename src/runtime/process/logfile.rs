//! An instance's captured output, already redacted: two rotating files for this run, and two for the run before.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rev_lines::RawRevLines;
use tokio::io::AsyncWriteExt;

use crate::model::log::{Line, LogQuery, Stream, Tail};
use crate::model::time::Timestamp;

const ROTATE_AT: usize = 8 << 20;
/// The newer file, then the older.
const CURRENT: [&str; 2] = ["current.log", "current.1.log"];
const PREVIOUS: [&str; 2] = ["previous.log", "previous.1.log"];

pub struct LogWriter {
    folder: PathBuf,
    file: tokio::fs::File,
    written: usize,
}

impl LogWriter {
    /// Begins a run, which makes the last one the previous.
    pub fn begin(folder: PathBuf) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        for (current, previous) in CURRENT.into_iter().zip(PREVIOUS) {
            fs::remove_file(folder.join(previous)).ok();
            fs::rename(folder.join(current), folder.join(previous)).ok();
        }
        Ok(Self { file: File::create(folder.join(CURRENT[0]))?.into(), folder, written: 0 })
    }

    pub async fn append(&mut self, lines: &[Line]) -> io::Result<()> {
        if self.written >= ROTATE_AT {
            let [newer, older] = CURRENT.map(|name| self.folder.join(name));
            tokio::fs::rename(&newer, older).await?;
            (self.file, self.written) = (tokio::fs::File::create(newer).await?, 0);
        }
        let mut bytes = Vec::new();
        for line in lines {
            let stream = if line.stream == Stream::Stdout { 'o' } else { 'e' };
            writeln!(bytes, "{} {stream}{} {}", line.at.millis(), if line.truncated { '+' } else { '.' }, line.text())?;
        }
        self.written += bytes.len();
        self.file.write_all(&bytes).await?;
        self.file.flush().await
    }
}

/// `None` if there has been no such run.
pub fn read(folder: &Path, query: &LogQuery) -> io::Result<Option<Tail>> {
    let mut files = Vec::new();
    for name in if query.previous { PREVIOUS } else { CURRENT } {
        match File::open(folder.join(name)) {
            Ok(file) => files.push(file),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    if files.is_empty() {
        return Ok(None);
    }
    let mut failure = None;
    let records = files.into_iter().flat_map(|file| RawRevLines::with_capacity(64 << 10, file));
    let tail =
        query.collect(records.map_while(|record| record.map_err(|error| failure = Some(error)).ok()).filter_map(parse));
    failure.map_or(Ok(Some(tail)), Err)
}

fn parse(record: Vec<u8>) -> Option<Line> {
    let record = String::from_utf8(record).ok()?;
    let (millis, rest) = record.split_once(' ')?;
    let (flags, text) = rest.split_once(' ')?;
    let stream = if flags.starts_with('o') { Stream::Stdout } else { Stream::Stderr };
    Some(Line::trusted(Timestamp::from_millis(millis.parse().ok()?), stream, text.into(), flags.ends_with('+')))
}
