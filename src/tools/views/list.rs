//! The text form of lists.

use std::fmt::{self, Display};

use crate::model::page::Page;

/// Each item on a new line of its own.
pub struct Lines<'a, T>(pub &'a [T]);

impl<T: Display> Display for Lines<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|item| write!(f, "\n- {item}"))
    }
}

impl<T: Display> Display for Page<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} item(s).{}", self.items.len(), Lines(&self.items))?;
        self.next_cursor.iter().try_for_each(|cursor| write!(f, "\nThere are more: pass cursor {cursor}."))
    }
}
