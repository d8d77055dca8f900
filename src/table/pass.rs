//! Passes over the rows of an open table.

use std::borrow::Cow;
use std::fmt::Display;

#[cfg(feature = "csv")]
use super::csv::{Layout, Records};
use super::names::trim;
use super::open::{Body, Wide};
#[cfg(feature = "parquet")]
use super::parquet;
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
        Pass { row: Row { table: self, cursor, rows_read: 0, points_left: 0 } }
    }
}

/// The source of a pass's cells, with its position if it is a file.
enum Cursor<'a> {
    Memory(&'a Table),
    Raster(&'a Raster),
    #[cfg(feature = "csv")]
    File(Box<Records<'a>>, Layout),
    #[cfg(feature = "parquet")]
    Parquet(Box<parquet::Cursor<'a>>),
}

/// One pass over the rows of a table. A wide table yields a row for each of its points.
pub struct Pass<'a> {
    row: Row<'a>,
}

impl<'a> Pass<'a> {
    /// Advances to the next row and returns it, or returns `None` at the end of the table.
    pub fn next_row(&mut self) -> Result<Option<&Row<'a>>> {
        let (table, row) = (self.row.table, &mut self.row);
        if row.points_left > 0 {
            row.points_left -= 1;
            return Ok(Some(row));
        }
        row.points_left = table.points_per_row() - 1;
        row.rows_read += 1;
        let found = match &mut row.cursor {
            Cursor::Memory(table) => row.rows_read <= table.len(),
            Cursor::Raster(raster) => row.rows_read <= raster.lattice.len(),
            #[cfg(feature = "parquet")]
            Cursor::Parquet(cursor) => cursor.seek(row.rows_read - 1)?,
            #[cfg(feature = "csv")]
            Cursor::File(records, layout) => records
                .advance_below(table.wide.as_ref().map_or(&table.header, |wide| &wide.header), *layout)?,
        };
        Ok(found.then_some(row))
    }
}

/// The current row of a pass.
pub struct Row<'a> {
    pub(super) table: &'a OpenTable<'a>,
    cursor: Cursor<'a>,
    /// The number of stored rows that have been read, this one included.
    rows_read: usize,
    /// The number of points that are still to come from this stored row. It is 0 unless the table is wide.
    points_left: usize,
}

impl Row<'_> {
    /// Returns the index of the stored row, from 0.
    pub fn number(&self) -> usize {
        self.rows_read - 1
    }

    /// Returns the stored column that holds a cell. The x of a wide table is in the header, so its text is returned as
    /// `Err`.
    #[inline]
    fn locate(&self, column: usize) -> Result<usize, &str> {
        let Some(Wide { header, kept, places }) = &self.table.wide else { return Ok(column) };
        let place = places[places.len() - 1 - self.points_left];
        if column == kept.len() {
            Err(&header[place])
        } else {
            Ok(kept.get(column).copied().unwrap_or(place))
        }
    }

    /// Returns a cell as it was typed. The cell is empty where the row stops short.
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

    /// Returns the text of a cell that has more digits than an f64 keeps, such as a long ID or a time with nanoseconds.
    #[inline]
    pub(super) fn exact(&self, column: usize) -> Option<String> {
        match (self.locate(column), &self.cursor) {
            #[cfg(feature = "parquet")]
            (Ok(column), Cursor::Parquet(cursor)) => cursor.exact(column),
            _ => None,
        }
    }

    /// Returns whether the pass reads this column's cells.
    pub(super) fn is_read(&self, column: usize) -> bool {
        match (self.locate(column), &self.cursor) {
            #[cfg(feature = "parquet")]
            (Ok(column), Cursor::Parquet(cursor)) => cursor.reads(column),
            _ => true,
        }
    }

    /// Returns a cell as the name of a series.
    #[inline]
    pub fn name(&self, column: usize) -> Cow<'_, str> {
        self.exact(column).map_or_else(|| self.cell(column).name(), Cow::Owned)
    }

    /// Returns one cell for each column of the header.
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.table.header.len()).map(|column| self.cell(column))
    }

    /// Returns a cell as text, without the spaces around it.
    #[inline]
    pub(super) fn text(&self, column: usize) -> Cow<'_, str> {
        match self.cell(column) {
            Cell::Text(text) => trim(text).into(),
            number => self.exact(column).map_or_else(|| number.text(), Cow::Owned),
        }
    }

    /// Returns a cell as text, without the spaces around it and without the column's unit.
    #[inline]
    pub(super) fn without_unit(&self, column: usize) -> Cow<'_, str> {
        match (self.text(column), self.table.units.get(column)) {
            (Cow::Borrowed(text), Some(unit)) if !unit.is_empty() => {
                text.strip_suffix(unit.as_str()).unwrap_or(text).into()
            }
            (text, _) => text,
        }
    }

    /// Returns the number of cells in the row. In a text file, that may differ from the header's.
    pub(super) fn width(&self) -> usize {
        match &self.cursor {
            #[cfg(feature = "csv")]
            Cursor::File(records, _) if self.table.wide.is_none() => records.cells.len(),
            _ => self.table.header.len(),
        }
    }

    /// Returns where the row is, for a message.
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

    /// Returns an error that names this row and a column.
    pub(super) fn error(&self, column: usize, message: impl Display) -> Error {
        self.place().error(Some(trim(&self.table.header[column])), message)
    }

    /// Returns an error about a cell, whose message is the cell's text followed by `problem`.
    pub(super) fn cell_error(&self, column: usize, problem: impl Display) -> Error {
        self.error(column, format_args!("{} {problem}", quoted(&self.text(column))))
    }
}

/// Where a row is, as [`Error::Cell`] reports it.
pub struct Place {
    /// The place in the words of a message, such as "log.csv, line 2".
    pub words: String,
    /// The line of a text file, or the row's index in any other table.
    pub row: u64,
}

impl Place {
    /// Returns an error at this place.
    pub fn error(self, column: Option<&str>, problem: impl Display) -> Error {
        Error::Cell {
            place: self.words,
            row: self.row,
            column: column.map(String::from),
            problem: problem.to_string(),
        }
    }
}
