//! Which lines of a log a reader wants. Lines are redacted before they are filtered or cut, so a
//! search cannot probe for a secret.

use super::line::Line;
use crate::model::redact::Redactor;
use crate::model::time::Timestamp;

pub const MAX_SHOWN_LINE_BYTES: usize = 2000;

#[derive(Clone)]
pub struct LogQuery {
    pub lines: usize,
    pub since: Option<Timestamp>,
    /// In lower case: the search ignores the case of ASCII letters.
    pub contains: Option<String>,
    /// The run before the last restart.
    pub previous: bool,
    pub redactor: Redactor,
}

#[derive(Default)]
pub struct Tail {
    /// Oldest first.
    pub lines: Vec<Line>,
    /// Earlier lines fit the query too.
    pub has_earlier: bool,
}

impl LogQuery {
    pub fn last(lines: usize, redactor: Redactor) -> Self {
        Self { lines, since: None, contains: None, previous: false, redactor }
    }

    pub fn collect(&self, newest_first: impl Iterator<Item = Line>) -> Tail {
        let recent = newest_first.take_while(|line| self.since.is_none_or(|since| line.at >= since));
        let mut wanted = recent.filter_map(|line| {
            let mut line = line.redact_again(&self.redactor);
            let focus =
                self.contains.as_ref().map_or(Some(0), |needle| line.text().to_ascii_lowercase().find(needle))?;
            line.shorten_around(focus, MAX_SHOWN_LINE_BYTES);
            Some(line)
        });
        let mut lines: Vec<_> = wanted.by_ref().take(self.lines).collect();
        lines.reverse();
        Tail { lines, has_earlier: wanted.next().is_some() }
    }
}
