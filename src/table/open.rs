//! An open table, in memory or in a file: its header, and passes over its rows.

use std::borrow::Cow;
use std::fmt::{self, Display};

use jiff::tz::TimeZone;

#[cfg(feature = "csv")]
use super::csv::{Csv, Layout, Records};
use super::names::{fold, nearest, trim};
use super::wide::Wide;
use super::{Cell, Table};
use crate::error::bail;
use crate::text::quoted;
use crate::{Error, Job, Result};

/// What a verb reads its rows from: a [`Table`], or with their features a `Csv` or `Parquet` file. No other type can be one.
pub trait Tabular: Open + fmt::Debug + Sync {}

pub trait Open {
    /// `wanted` are the names by which a file's header is told from the titles above it. There may be none.
    fn open_for(&self, wanted: &[&str], job: &mut Job) -> Result<OpenTable<'_>>;
}

pub struct OpenTable<'a> {
    /// What messages call it.
    pub(crate) name: &'a str,
    /// The column names as typed.
    pub(crate) header: Vec<String>,
    pub(super) body: Body<'a>,
    pub(super) wide: Option<Wide>,
    /// For each column, what follows each of its numbers. It may be shorter than the header.
    pub(crate) units: Vec<String>,
}

pub(super) enum Body<'a> {
    Memory(&'a Table),
    #[cfg(feature = "csv")]
    File(&'a Csv, Layout),
}

impl<'a> OpenTable<'a> {
    pub(super) fn new(name: &'a str, header: Vec<String>, body: Body<'a>) -> Self {
        Self { name, header, body, wide: None, units: Vec::new() }
    }

    /// A list of names, where those that make a column's name with commas between them are one.
    pub(crate) fn whole_names(&self, pieces: &[String]) -> Vec<String> {
        let (mut names, mut rest) = (Vec::new(), pieces);
        while !rest.is_empty() {
            let is_name = |count: &usize| {
                self.header.iter().any(|own| {
                    own.matches(',').count() + 1 == *count && fold(own) == fold(&rest[..*count].concat())
                })
            };
            let (name, later) = rest.split_at((2..=rest.len().min(16)).rev().find(is_name).unwrap_or(1));
            names.push(name.join(","));
            rest = later;
        }
        names
    }

    pub(crate) fn has_column(&self, name: &str) -> bool {
        let folded = fold(name);
        self.header.iter().any(|cell| fold(cell) == folded)
    }

    /// The column called `name`: exactly so or, failing that, but for letter case and spaces.
    pub(crate) fn column(&self, name: &str) -> Result<usize> {
        let (Self { name: table, header, .. }, folded) = (self, fold(name));
        let mut found: Vec<usize> = (0..header.len()).filter(|&i| trim(&header[i]) == trim(name)).collect();
        if found.is_empty() {
            found.extend((0..header.len()).filter(|&i| fold(&header[i]) == folded));
        }
        match found[..] {
            [column] => Ok(column),
            [a, b, ..] => {
                bail!(
                    Input,
                    "{table}: columns {} and {} are both called {}; rename one",
                    a + 1,
                    b + 1,
                    quoted(name)
                )
            }
            [] => {
                let names = || header.iter().map(|cell| trim(cell)).filter(|cell| !cell.is_empty());
                Err(Error::NoColumn {
                    table: (*table).into(),
                    name: name.into(),
                    nearest: nearest(name, names()).map(String::from),
                    columns: names().map(String::from).collect(),
                })
            }
        }
    }

    /// A comma, for a table in memory.
    pub(crate) fn separator(&self) -> u8 {
        match self.body {
            Body::Memory(_) => b',',
            #[cfg(feature = "csv")]
            Body::File(_, layout) => layout.separator,
        }
    }

    pub(super) fn zone(&self, column: usize) -> Option<&TimeZone> {
        match self.body {
            Body::Memory(table) if self.wide.is_none() => table.zone(column),
            _ => None,
        }
    }

    /// The rows of a pass that each of the table's own makes.
    pub(crate) fn points_per_row(&self) -> usize {
        self.wide.as_ref().map_or(1, |wide| wide.places.len())
    }

    pub(super) fn has_semicolons(&self) -> bool {
        self.separator() == b';'
    }

    /// Where a row is, as a message says it.
    pub(crate) fn place_of(&self, row: usize) -> Result<String> {
        let mut pass = self.pass();
        for _ in 0..row {
            pass.next_row()?;
        }
        Ok(pass.next_row()?.map_or(self.name.into(), |row| row.place().words))
    }

    /// Starts a pass over the rows below the header.
    pub(crate) fn pass(&self) -> Pass<'_> {
        let cursor = match self.body {
            Body::Memory(table) => Cursor::Memory { table, taken: 0 },
            #[cfg(feature = "csv")]
            Body::File(csv, layout) => {
                Cursor::File(Box::new(Records::new(csv, layout.data_start, layout.separator)), layout)
            }
        };
        Pass { row: Row { table: self, cursor, turns_left: 0 } }
    }
}

enum Cursor<'a> {
    Memory {
        table: &'a Table,
        taken: usize,
    },
    #[cfg(feature = "csv")]
    File(Box<Records<'a>>, Layout),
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
        let found = match &mut row.cursor {
            Cursor::Memory { table, taken } => {
                *taken += 1;
                *taken <= table.len()
            }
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
    /// In a wide table: the points that this row of it still has.
    turns_left: usize,
}

impl Row<'_> {
    /// A cell as typed; empty where the row stops short.
    #[inline]
    pub fn cell(&self, mut column: usize) -> Cell<'_> {
        if let Some(Wide { header, kept, places }) = &self.table.wide {
            let place = places[places.len() - 1 - self.turns_left];
            if column == kept.len() {
                return Cell::Text(&header[place]);
            }
            column = kept.get(column).copied().unwrap_or(place);
        }
        match &self.cursor {
            Cursor::Memory { table, taken } => table.cell(taken - 1, column),
            #[cfg(feature = "csv")]
            Cursor::File(records, _) => Cell::Text(records.cells.get(column).unwrap_or("")),
        }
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
            number => number.text(),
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
            _ if self.table.wide.is_some() => self.table.header.len(),
            Cursor::Memory { table, .. } => table.names().len(),
            #[cfg(feature = "csv")]
            Cursor::File(records, _) => records.cells.len(),
        }
    }

    pub(super) fn place(&self) -> Place {
        match &self.cursor {
            Cursor::Memory { taken, .. } => {
                Place { words: format!("{}, row {}", self.table.name, taken - 1), row: *taken as u64 - 1 }
            }
            #[cfg(feature = "csv")]
            Cursor::File(records, _) => records.source.place(records.offset),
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
