//! Reads some columns of a Parquet table, row by row. A value becomes a cell only when it is asked for.

use std::cell::OnceCell;

use super::Parquet;
use super::column::Column;
use super::kind::Kind;
use super::leaf::{Leaf, LeafReader, OpenParts, Value};
use super::nested::Nested;
use crate::table::Cell;
use crate::table::time::offset_in;
use crate::{Axis, Result};

/// A position in a table's rows, with a reader for each wanted column.
pub struct Cursor<'a> {
    table: &'a Parquet,
    /// The reader of each column of the table, or `None` if the pass leaves that column out.
    columns: Vec<Option<ColumnReader<'a>>>,
    open: OpenParts,
    row: usize,
}

struct ColumnReader<'a> {
    column: &'a Column,
    leaves: Vec<LeafReader<'a>>,
    /// The current row's text, where that has to be formatted from the stored value.
    text: OnceCell<String>,
}

impl<'a> Cursor<'a> {
    /// Returns a cursor over the `wanted` columns. Call [`seek`](Self::seek) before asking for a cell.
    pub fn new(table: &'a Parquet, wanted: impl IntoIterator<Item = usize>) -> Self {
        let mut columns = Vec::from_iter(table.columns.iter().map(|_| None));
        for place in wanted {
            let column = &table.columns[place];
            let leaves = (0..column.kinds.len()).map(|index| LeafReader::new(Leaf { table, column, index }));
            columns[place] = Some(ColumnReader { column, leaves: leaves.collect(), text: OnceCell::new() });
        }
        Self { table, columns, open: OpenParts::default(), row: 0 }
    }

    /// Moves to a row, and returns whether the table has it.
    pub fn seek(&mut self, row: usize) -> Result<bool> {
        if row >= self.table.len() {
            return Ok(false);
        }
        self.row = row;
        for reader in self.columns.iter_mut().flatten() {
            reader.text.take();
            reader.leaves.iter_mut().try_for_each(|leaf| leaf.seek(row, &mut self.open))?;
        }
        Ok(true)
    }

    /// Returns whether the pass includes this column.
    pub fn reads(&self, column: usize) -> bool {
        self.columns[column].is_some()
    }

    /// Returns a cell of the current row. It is empty if the pass leaves the column out.
    pub fn cell(&self, column: usize) -> Cell<'_> {
        let Some(ColumnReader { column, leaves, text }) = &self.columns[column] else {
            return Cell::Text("");
        };
        if !column.is_flat() {
            return Cell::Text(text.get_or_init(|| {
                let entries = leaves.iter().map(|leaf| leaf.entries(self.row));
                let mut nested = Nested { text: String::new() };
                nested.field(
                    &column.node,
                    &mut Vec::from_iter(entries.zip(column.kinds.iter().copied())),
                    [0, 0],
                );
                nested.text
            }));
        }
        let (kind, value) = (column.kinds[0], &leaves[0].entries(self.row)[0].value);
        if let (Kind::Text, Value::Bytes(bytes)) = (kind, value)
            && let Ok(text) = str::from_utf8(bytes.data())
        {
            return Cell::Text(text);
        }
        match (kind.number(value).zip(kind.axis()), &column.zone) {
            (Some((value, _)), Some(zone)) => {
                let axis = Axis::Date { offset: Some(offset_in(zone, value)) };
                Cell::Number { value, axis, whole_days: false }
            }
            (Some((value, axis)), None) => {
                Cell::Number { value, axis, whole_days: !axis.is_number() && self.has_whole_days(column) }
            }
            (None, zone) => Cell::Text(text.get_or_init(|| kind.text(value, zone.as_ref()))),
        }
    }

    /// Returns the exact text of a cell in the current row, if its number has lost digits.
    pub fn exact(&self, column: usize) -> Option<String> {
        let ColumnReader { column, leaves, .. } = self.columns[column].as_ref()?;
        let value = column.is_flat().then(|| &leaves[0].entries(self.row)[0].value)?;
        column.kinds[0].exact(value, column.zone.as_ref())
    }

    /// Returns whether all of a column's times are midnights, which is how pandas stores dates. The scan stops at the
    /// first other time, so it is usually short.
    fn has_whole_days(&self, column: &Column) -> bool {
        *column.whole_days.get_or_init(|| {
            let mut reader = LeafReader::new(Leaf { table: self.table, column, index: 0 });
            let mut open = OpenParts::default();
            let seconds = (0..self.table.len()).map_while(|row| {
                // The pass itself reports any damage.
                reader.seek(row, &mut open).ok()?;
                Some(column.kinds[0].number(&reader.entries(row)[0].value))
            });
            Axis::whole_days(seconds.flatten().filter(|seconds| !seconds.is_nan()))
        })
    }
}
