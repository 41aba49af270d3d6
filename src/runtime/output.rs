//! Turns a workload's output into redacted lines.

use futures_util::stream;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::model::log::{Line, Splitter, Stream};
use crate::model::redact::Redactor;
use crate::model::time::Timestamp;

/// One batch for each read, so that a flood costs one write and one wake-up a chunk.
pub fn lines(
    reader: impl AsyncRead + Unpin + Send,
    source: Stream,
    redactor: Redactor,
) -> impl stream::Stream<Item = Vec<Line>> + Send {
    stream::unfold(Some((reader, Splitter::new(source), Vec::new(), redactor)), |state| async {
        let (mut reader, mut splitter, mut chunk, redactor) = state?;
        // A quiet service keeps a small buffer; one that fills it gets a large one.
        let wanted = if chunk.len() >= 1024 { 64 << 10 } else { 1024 };
        chunk.clear();
        chunk.shrink_to(wanted);
        chunk.reserve(wanted);
        if reader.read_buf(&mut chunk).await.unwrap_or(0) == 0 {
            return Some((vec![splitter.finish(Timestamp::now())?.redact(&redactor)], None));
        }
        let lines = splitter.push(&chunk, Timestamp::now()).into_iter().map(|line| line.redact(&redactor)).collect();
        tokio::task::yield_now().await;
        Some((lines, Some((reader, splitter, chunk, redactor))))
    })
}
