//! An open table, in memory or in a file: its header, and what is known of its columns.

use std::fmt;

use jiff::tz::TimeZone;

use super::Table;
#[cfg(feature = "csv")]
use super::csv::{Csv, Layout};
use super::names::{fold, nearest, trim};
#[cfg(feature = "parquet")]
use super::parquet::Parquet;
use crate::error::bail;
use crate::gis::Raster;
use crate::text::quoted;
use crate::{Error, Job, Result};

/// What a verb reads its rows from: a [`Table`], a [`Raster`], or with their features a `Csv` or `Parquet` file. No
/// other type can implement it.
pub trait Tabular: Open + fmt::Debug + Sync {}

/// The methods behind [`Tabular`]. The crate does not export this trait, which seals that one.
pub trait Open {
    /// Finds the header, and returns the table ready for passes over its rows.
    fn open_for(&self, wanted: Wanted, job: &mut Job) -> Result<OpenTable<'_>>;

    /// Returns the table as a raster, if it is one.
    fn raster(&self) -> Option<&Raster> {
        None
    }
}

/// What tells a file's header from the titles above it and the data below.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// The names of the columns that are sought. There may be none.
    pub names: &'a [&'a str],
    /// Whether the header holds numbers or times.
    pub is_wide: bool,
}

/// The type that a workbook gives a column, where its text does not show that.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "xlsx"), expect(dead_code))]
pub enum Declared {
    Text,
    Boolean,
    /// Numbers, of which some are written with a decimal point.
    Fractions,
    /// Numbers that are shown with two or three digits, as hours and bearings are.
    Padded,
}

/// A table whose header has been found. It can be read in any number of passes.
pub struct OpenTable<'a> {
    /// The name of the table in messages.
    pub(crate) name: &'a str,
    /// The column names as typed.
    pub(crate) header: Vec<String>,
    pub(super) body: Body<'a>,
    /// How a wide table is stored. `header` then describes its long form, with one row for each point.
    pub(super) wide: Option<Wide>,
    /// The unit that follows each number in each column. The list is empty until units have been looked for.
    pub(crate) units: Vec<String>,
}

/// Where an open table's cells are stored.
pub(super) enum Body<'a> {
    Memory(&'a Table),
    Raster(&'a Raster),
    #[cfg(feature = "csv")]
    File(&'a Csv, Layout),
    #[cfg(feature = "parquet")]
    Parquet(&'a Parquet),
}

/// How a wide table is stored, with a row for each series and a column for each x.
pub struct Wide {
    /// The header as it stands in the table.
    pub header: Vec<String>,
    /// The columns that name a series. They come before x and y in the long form.
    pub kept: Vec<usize>,
    /// The columns whose names are values of x.
    pub places: Vec<usize>,
}

impl<'a> OpenTable<'a> {
    pub(super) fn new(name: &'a str, header: Vec<String>, body: Body<'a>) -> Self {
        Self { name, header, body, wide: None, units: Vec::new() }
    }

    /// Returns the column names in `pieces`, a list that was split at commas. Pieces that together name a column are
    /// joined again.
    pub(crate) fn whole_names(&self, pieces: &[String]) -> Vec<String> {
        let (mut names, mut rest) = (Vec::new(), pieces);
        while !rest.is_empty() {
            let is_name = |count: &usize| {
                self.header.iter().any(|cell| {
                    cell.matches(',').count() + 1 == *count && fold(cell) == fold(&rest[..*count].concat())
                })
            };
            let (name, later) = rest.split_at((2..=rest.len().min(16)).rev().find(is_name).unwrap_or(1));
            names.push(name.join(","));
            rest = later;
        }
        names
    }

    /// Returns whether any column is called `name`, whatever its letter case and spaces.
    pub(crate) fn has_column(&self, name: &str) -> bool {
        let folded = fold(name);
        self.header.iter().any(|cell| fold(cell) == folded) || self.column_by_number(name).is_some()
    }

    /// Returns whether the table is a file with no header, whose columns go by their numbers.
    pub(crate) fn is_numbered(&self) -> bool {
        match self.body {
            #[cfg(feature = "csv")]
            Body::File(_, layout) => layout.is_numbered,
            _ => false,
        }
    }

    /// Returns the column that a number from 1 on names, in a file with no header.
    fn column_by_number(&self, name: &str) -> Option<usize> {
        let column = name.trim().parse::<usize>().ok()?.checked_sub(1)?;
        (self.is_numbered() && column < self.header.len()).then_some(column)
    }

    /// Returns the index of the column called `name`. An exact match comes before one that differs in letter case or
    /// spaces. It fails if there is no such column, or more than one.
    pub(crate) fn column(&self, name: &str) -> Result<usize> {
        let (Self { name: table, header, .. }, folded) = (self, fold(name));
        let mut found: Vec<usize> = (0..header.len()).filter(|&i| trim(&header[i]) == trim(name)).collect();
        if found.is_empty() {
            found.extend((0..header.len()).filter(|&i| fold(&header[i]) == folded));
        }
        if found.is_empty() {
            found.extend(self.column_by_number(name));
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

    /// Returns the table as a raster, if it is one.
    pub(crate) fn raster(&self) -> Option<&'a Raster> {
        if let Body::Raster(raster) = self.body { Some(raster) } else { None }
    }

    /// Returns the separator of a text file's cells, or a comma for any other table.
    pub(crate) fn separator(&self) -> u8 {
        match self.body {
            #[cfg(feature = "csv")]
            Body::File(_, layout) => layout.separator,
            _ => b',',
        }
    }

    /// Returns the number of stored rows, if that is known without reading them.
    pub(super) fn len(&self) -> Option<usize> {
        match self.body {
            Body::Memory(table) => Some(table.len()),
            Body::Raster(raster) => Some(raster.lattice.len()),
            #[cfg(feature = "csv")]
            Body::File(..) => None,
            #[cfg(feature = "parquet")]
            Body::Parquet(file) => Some(file.len()),
        }
    }

    /// Returns a column's index in the table as it is stored, or `None` for the x and y that a wide table gains.
    pub(super) fn source_column(&self, column: usize) -> Option<usize> {
        self.wide.as_ref().map_or(Some(column), |wide| wide.kept.get(column).copied())
    }

    /// Returns a column's time zone, if the table names one.
    pub(crate) fn zone(&self, column: usize) -> Option<&TimeZone> {
        match self.body {
            Body::Memory(table) => table.zone(self.source_column(column)?),
            Body::Raster(_) => None,
            #[cfg(feature = "csv")]
            Body::File(..) => None,
            #[cfg(feature = "parquet")]
            Body::Parquet(file) => file.zone(self.source_column(column)?),
        }
    }

    /// Returns the type that a workbook gives a column, if it gives one.
    #[cfg_attr(not(feature = "csv"), expect(unused_variables))]
    pub(super) fn declared(&self, column: usize) -> Option<Declared> {
        match self.body {
            #[cfg(feature = "csv")]
            Body::File(csv, _) => match (self.source_column(column), &self.wide) {
                (Some(column), _) => *csv.declared.get(column)?,
                // The values of a wide table come from many columns.
                (None, Some(wide)) if column > wide.kept.len() => {
                    let declared = wide.places.iter().filter_map(|&place| *csv.declared.get(place)?);
                    declared.into_iter().find(|&kind| kind == Declared::Fractions)
                }
                (None, _) => None,
            },
            _ => None,
        }
    }

    /// Returns whether a column holds lists, shapes, documents or other very large cells. Such a column is read only if
    /// it is named.
    #[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
    pub(crate) fn is_bulky(&self, column: usize) -> bool {
        match self.body {
            #[cfg(feature = "parquet")]
            Body::Parquet(file) => self.source_column(column).is_some_and(|column| file.is_bulky(column)),
            _ => false,
        }
    }

    /// Returns the columns that are not [bulky](Self::is_bulky).
    pub(crate) fn light_columns(&self) -> Vec<usize> {
        (0..self.header.len()).filter(|&column| !self.is_bulky(column)).collect()
    }

    /// Returns whether cells that are only copied can stay in the file.
    pub(crate) fn is_lazy(&self) -> bool {
        match self.body {
            #[cfg(feature = "parquet")]
            Body::Parquet(file) => file.is_lazy(),
            _ => false,
        }
    }

    /// Fails if reading this many columns in full would pass the limit on the cells that are read from a Parquet file.
    #[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
    pub(super) fn check_size(&self, columns: usize) -> Result<()> {
        match self.body {
            #[cfg(feature = "parquet")]
            Body::Parquet(file) => file.check_size(columns * self.points_per_row()),
            _ => Ok(()),
        }
    }

    /// Returns the number of rows that a pass makes of each stored row. It is 1 unless the table is wide.
    pub(crate) fn points_per_row(&self) -> usize {
        self.wide.as_ref().map_or(1, |wide| wide.places.len())
    }

    pub(super) fn has_semicolons(&self) -> bool {
        self.separator() == b';'
    }

    /// Returns where a row is, in the words of a message: "log.csv, line 2".
    pub(crate) fn place_of(&self, row: usize) -> Result<String> {
        self.places_of(&[row])
    }

    /// Returns where some rows are, in the words of a message: "log.csv, lines 2, 3 and 152". The rows must be in
    /// rising order.
    pub(crate) fn places_of(&self, rows: &[usize]) -> Result<String> {
        let (mut pass, mut numbers) = (self.pass_over([]), Vec::new());
        for index in 0..rows.last().map_or(0, |last| last + 1) {
            if let (Some(row), true) = (pass.next_row()?, rows.contains(&index)) {
                numbers.push(row.place().row.to_string());
            }
        }
        numbers.dedup();
        let (name, unit) = (self.name, if self.len().is_some() { "row" } else { "line" });
        Ok(match &numbers[..] {
            [] => name.into(),
            [one] => format!("{name}, {unit} {one}"),
            [some @ .., last] => format!("{name}, {unit}s {} and {last}", some.join(", ")),
        })
    }
}
