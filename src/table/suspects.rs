//! The set of values that `suspect_values.rs` has warned of.

use std::collections::HashMap;

use super::Rows;

/// The values that a warning has called suspect. Each key is a series, an output and the bits of a value, and maps to
/// whether the value looks like a marker.
#[derive(Clone, Default)]
pub struct Suspects(HashMap<(u32, usize, u64), bool>);

impl Suspects {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether a row's value is suspect. It goes by the value, so `rows` may have gained or lost rows since
    /// they were read.
    pub fn has(&self, rows: &Rows, row: usize, output: usize) -> bool {
        self.0.contains_key(&Self::key(rows, row, output))
    }

    /// Returns whether a row's value is a suspect that stands for no reading at all, rather than one that may be real.
    pub fn has_marker(&self, rows: &Rows, row: usize, output: usize) -> bool {
        self.0.get(&Self::key(rows, row, output)) == Some(&true)
    }

    /// Adds a row's value as a suspect, and notes whether it looks like a marker.
    pub(super) fn insert(&mut self, rows: &Rows, row: usize, output: usize, is_marker: bool) {
        self.0.insert(Self::key(rows, row, output), is_marker);
    }

    fn key(rows: &Rows, row: usize, output: usize) -> (u32, usize, u64) {
        (rows.series[row], output, rows.y(row)[output].to_bits())
    }
}
