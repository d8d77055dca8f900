//! Passes over the rows of an open table.

use std::borrow::Cow;
use std::fmt::Display;

#[cfg(feature = "csv")]
use super::csv::{Layout, Records};
use super::names::trim;
use super::open::Body;
#[cfg(feature = "parquet")]
use super::parquet;
use super::wide::Wide;
use super::{Cell, OpenTable, Table};
use crate::gis::Raster;
use crate::text::quoted;
use crate::{Error, Result};

impl OpenTable<'_> {
    /// Starts a pass over the rows below the header, with all their cells.
    pub(crate) fn pass(&self) -> Pass<'_> {
        self.pass_over(0..self.header.len())
    }

    /// Starts a pass that needs only these columns. The cells of others may come as empty.
    #[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
    pub(crate) fn pass_over(&self, columns: impl IntoIterator<Item = usize>) -> Pass<'_> {
        let cursor = match self.body {
            Body::Memory(table) => Cursor::Memory(table),
            Body::Raster(raster) => Cursor::Raster(raster),
            #[cfg(feature = "csv")]
            Body::File(csv, layout) => {
                Cursor::File(Box::new(Records::new(csv, layout.data_start, layout.separator)), layout)
            }
            #[cfg(feature = "parquet")]
            Body::Parquet(file) => {
                let values = self.wide.iter().flat_map(|wide| wide.places.iter().copied());
                let stored = columns.into_iter().filter_map(|column| self.source_column(column));
                Cursor::Parquet(Box::new(parquet::Cursor::new(file, stored.chain(values))))
            }
        };
        Pass { row: Row { table: self, cursor, taken: 0, turns_left: 0 } }
    }
}

enum Cursor<'a> {
    Memory(&'a Table),
    Raster(&'a Raster),
    #[cfg(feature = "csv")]
    File(Box<Records<'a>>, Layout),
    #[cfg(feature = "parquet")]
    Parquet(Box<parquet::Cursor<'a>>),
}

pub struct Pass<'a> {
    row: Row<'a>,
}

impl<'a> Pass<'a> {
    pub fn next_row(&mut self) -> Result<Option<&Row<'a>>> {
        let (table, row) = (self.row.table, &mut self.row);
        if row.turns_left > 0 {
            row.turns_left -= 1;
            return Ok(Some(row));
        }
        row.turns_left = table.points_per_row() - 1;
        row.taken += 1;
        let found = match &mut row.cursor {
            Cursor::Memory(table) => row.taken <= table.len(),
            Cursor::Raster(raster) => row.taken <= raster.lattice.len(),
            #[cfg(feature = "parquet")]
            Cursor::Parquet(cursor) => cursor.seek(row.taken - 1)?,
            #[cfg(feature = "csv")]
            Cursor::File(records, layout) => records
                .advance_below(table.wide.as_ref().map_or(&table.header, |wide| &wide.header), *layout)?,
        };
        Ok(found.then_some(row))
    }
}

pub struct Row<'a> {
    pub(super) table: &'a OpenTable<'a>,
    cursor: Cursor<'a>,
    /// The table's own rows so far, this one included.
    taken: usize,
    /// In a wide table: the points that this row of it still has.
    turns_left: usize,
}

impl Row<'_> {
    /// Its number among the table's own rows, from 0.
    pub fn number(&self) -> usize {
        self.taken - 1
    }

    /// Where a cell is stored. For the x of a wide table, `Err` has the header's cell.
    #[inline]
    fn locate(&self, column: usize) -> Result<usize, &str> {
        let Some(Wide { header, kept, places }) = &self.table.wide else { return Ok(column) };
        let place = places[places.len() - 1 - self.turns_left];
        if column == kept.len() {
            Err(&header[place])
        } else {
            Ok(kept.get(column).copied().unwrap_or(place))
        }
    }

    /// A cell as typed; empty where the row stops short.
    #[inline]
    pub fn cell(&self, column: usize) -> Cell<'_> {
        match (self.locate(column), &self.cursor) {
            (Err(x), _) => Cell::Text(x),
            (Ok(column), Cursor::Memory(table)) => table.cell(self.number(), column),
            (Ok(column), Cursor::Raster(raster)) => raster.cell(self.number(), column),
            #[cfg(feature = "csv")]
            (Ok(column), Cursor::File(records, _)) => Cell::Text(records.cells.get(column).unwrap_or("")),
            #[cfg(feature = "parquet")]
            (Ok(column), Cursor::Parquet(cursor)) => cursor.cell(column),
        }
    }

    /// The text of a cell that has more digits than its number: a long ID, or a time with nanoseconds.
    #[inline]
    pub(super) fn exact(&self, column: usize) -> Option<String> {
        match (self.locate(column), &self.cursor) {
            #[cfg(feature = "parquet")]
            (Ok(column), Cursor::Parquet(cursor)) => cursor.exact(column),
            _ => None,
        }
    }

    /// Whether the pass has this column's cells.
    pub(super) fn is_read(&self, column: usize) -> bool {
        match (self.locate(column), &self.cursor) {
            #[cfg(feature = "parquet")]
            (Ok(column), Cursor::Parquet(cursor)) => cursor.reads(column),
            _ => true,
        }
    }

    /// A cell as it names a series.
    #[inline]
    pub fn name(&self, column: usize) -> Cow<'_, str> {
        self.exact(column).map_or_else(|| self.cell(column).name(), Cow::Owned)
    }

    /// One cell for each column of the header.
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.table.header.len()).map(|column| self.cell(column))
    }

    /// A cell as text, without the spaces around it.
    #[inline]
    pub(super) fn text(&self, column: usize) -> Cow<'_, str> {
        match self.cell(column) {
            Cell::Text(text) => trim(text).into(),
            number => self.exact(column).map_or_else(|| number.text(), Cow::Owned),
        }
    }

    /// The same, without the column's unit.
    #[inline]
    pub(super) fn bare(&self, column: usize) -> Cow<'_, str> {
        match (self.text(column), self.table.units.get(column)) {
            (Cow::Borrowed(text), Some(unit)) if !unit.is_empty() => {
                text.strip_suffix(unit.as_str()).unwrap_or(text).into()
            }
            (text, _) => text,
        }
    }

    /// How many cells it has.
    pub(super) fn width(&self) -> usize {
        match &self.cursor {
            #[cfg(feature = "csv")]
            Cursor::File(records, _) if self.table.wide.is_none() => records.cells.len(),
            _ => self.table.header.len(),
        }
    }

    pub(super) fn place(&self) -> Place {
        match &self.cursor {
            #[cfg(feature = "csv")]
            Cursor::File(records, _) => records.source.place(records.offset),
            _ => Place {
                words: format!("{}, row {}", self.table.name, self.number()),
                row: self.number() as u64,
            },
        }
    }

    pub(super) fn error(&self, column: usize, message: impl Display) -> Error {
        self.place().error(Some(trim(&self.table.header[column])), message)
    }

    /// An error that starts with the cell's text.
    pub(super) fn refuse(&self, column: usize, problem: impl Display) -> Error {
        self.error(column, format_args!("{} {problem}", quoted(&self.text(column))))
    }
}

/// Where a row is: see [`Error::Cell`].
pub struct Place {
    pub words: String,
    pub row: u64,
}

impl Place {
    pub fn error(self, column: Option<&str>, problem: impl Display) -> Error {
        Error::Cell {
            place: self.words,
            row: self.row,
            column: column.map(String::from),
            problem: problem.to_string(),
        }
    }
}
