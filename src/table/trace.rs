//! Where a result's cells come from, so that a front end can give them back in its own types.

use std::collections::HashMap;
use std::ops::Range;

use super::names::canonical;
use super::{Cell, Table, same_name};

#[derive(Debug, Clone, Default)]
pub struct Origin {
    /// See [`Table::source_rows`].
    pub rows: Vec<u32>,
    /// The columns that the verb made.
    pub new: Range<usize>,
}

/// Tables are equal by their cells.
impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Table {
    /// For each row of a verb's result, the row of the targets' table that it is or, if it was added, that it follows.
    /// `None` for rows that come from no table, such as a forecast's.
    pub fn source_rows(&self) -> Option<&[u32]> {
        (self.origin.rows.len() == self.len()).then_some(&self.origin.rows)
    }

    /// Traces the last column of this name in a verb's result back to `source`: the table of [`Targets::At`](crate::Targets::At),
    /// or else the observed one. It gives the column's place there and, for each cell that is unchanged, its row.
    /// `None` for a column that the verb made.
    ///
    /// With that, a program whose own columns have richer types than a `Table`'s can copy those cells as they were.
    pub fn trace(&self, name: &str, source: &Table) -> Option<(usize, Vec<Option<u32>>)> {
        self.trace_column(self.names().iter().rposition(|own| own == name)?, source)
    }

    pub(super) fn trace_column(&self, column: usize, source: &Table) -> Option<(usize, Vec<Option<u32>>)> {
        let (name, theirs) = (&self.names()[column], source.names());
        let place = Some(column)
            .filter(|&column| theirs.get(column) == Some(name))
            .or_else(|| theirs.iter().position(|own| own == name))
            .or_else(|| theirs.iter().position(|own| same_name(own, name)))
            .filter(|_| !self.origin.new.contains(&column))?;
        let mut by_name = None;
        let mut find = |row: usize| {
            let own = self.source_rows().map(|rows| rows[row]).filter(|&own| (own as usize) < source.len());
            match (self.cell(row, column), own.map(|own| source.cell(own as usize, place))) {
                (Cell::Number { value: a, .. }, Some(Cell::Number { value: b, .. })) => {
                    own.filter(|_| a.to_bits() == b.to_bits())
                }
                (Cell::Text(a), Some(Cell::Text(b))) => own.filter(|_| a == b),
                // A row that a verb makes names its series in text.
                (Cell::Text(text), _) => {
                    by_name.get_or_insert_with(|| source.rows_by_name(place)).get(text).copied()
                }
                (Cell::Number { .. }, _) => None,
            }
        };
        Some((place, (0..self.len()).map(&mut find).collect()))
    }

    fn rows_by_name(&self, column: usize) -> HashMap<String, u32> {
        (0..self.len()).map(|row| (canonical(&self.cell(row, column).name()).into(), row as u32)).collect()
    }

    /// For a result whose rows are these of the targets' table, and whose last so many columns are copied from there.
    pub(crate) fn picked_from(mut self, rows: &[usize], copied: usize) -> Self {
        self.origin.rows = rows.iter().map(|&row| row as u32).collect();
        self.origin.new.end -= copied;
        self
    }
}
