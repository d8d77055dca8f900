//! An open table, in memory or in a file: its header, and what is known of its columns.

use std::fmt;

use jiff::tz::TimeZone;

use super::Table;
#[cfg(feature = "csv")]
use super::csv::{Csv, Layout};
use super::names::{fold, nearest, trim};
#[cfg(feature = "parquet")]
use super::parquet::Parquet;
use super::wide::Wide;
use crate::error::bail;
use crate::gis::Raster;
use crate::text::quoted;
use crate::{Error, Job, Result};

/// What a verb reads its rows from: a [`Table`], a [`Raster`], or with their features a `Csv` or `Parquet` file. No other type can be one.
pub trait Tabular: Open + fmt::Debug + Sync {}

pub trait Open {
    fn open_for(&self, wanted: Wanted, job: &mut Job) -> Result<OpenTable<'_>>;

    fn raster(&self) -> Option<&Raster> {
        None
    }
}

/// What tells a file's header from the titles above it and the data below.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// Names of columns. There may be none.
    pub names: &'a [&'a str],
    /// Whether the header holds numbers or times.
    pub is_wide: bool,
}

/// What a workbook says of a column, and its text does not show.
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

pub struct OpenTable<'a> {
    /// What messages call it.
    pub(crate) name: &'a str,
    /// The column names as typed.
    pub(crate) header: Vec<String>,
    pub(super) body: Body<'a>,
    pub(super) wide: Option<Wide>,
    /// For each column, what follows each of its numbers, once that has been looked for.
    pub(crate) units: Vec<String>,
}

pub(super) enum Body<'a> {
    Memory(&'a Table),
    Raster(&'a Raster),
    #[cfg(feature = "csv")]
    File(&'a Csv, Layout),
    #[cfg(feature = "parquet")]
    Parquet(&'a Parquet),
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
        self.header.iter().any(|cell| fold(cell) == folded) || self.column_by_number(name).is_some()
    }

    /// Whether it is a file with no header.
    pub(crate) fn is_numbered(&self) -> bool {
        match self.body {
            #[cfg(feature = "csv")]
            Body::File(_, layout) => layout.is_numbered,
            _ => false,
        }
    }

    fn column_by_number(&self, name: &str) -> Option<usize> {
        let column = name.trim().parse::<usize>().ok()?.checked_sub(1)?;
        (self.is_numbered() && column < self.header.len()).then_some(column)
    }

    /// The column called `name`: exactly so or, failing that, but for letter case and spaces.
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

    pub(crate) fn raster(&self) -> Option<&'a Raster> {
        if let Body::Raster(raster) = self.body { Some(raster) } else { None }
    }

    /// A comma, for a table that is not text.
    pub(crate) fn separator(&self) -> u8 {
        match self.body {
            #[cfg(feature = "csv")]
            Body::File(_, layout) => layout.separator,
            _ => b',',
        }
    }

    /// The number of the table's own rows, where that is known without reading them.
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

    /// Where a column is in the table as it is stored. `None` for the x and y that a wide table gains.
    pub(super) fn source_column(&self, column: usize) -> Option<usize> {
        self.wide.as_ref().map_or(Some(column), |wide| wide.kept.get(column).copied())
    }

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

    #[cfg_attr(not(feature = "csv"), expect(unused_variables))]
    pub(super) fn declared(&self, column: usize) -> Option<Declared> {
        match self.body {
            #[cfg(feature = "csv")]
            Body::File(csv, _) => match (self.source_column(column), &self.wide) {
                (Some(column), _) => *csv.declared.get(column)?,
                // The values of a wide table come from many columns.
                (None, Some(wide)) if column > wide.kept.len() => {
                    let declared = wide.places.iter().filter_map(|&place| *csv.declared.get(place)?);
                    declared.into_iter().find(|&own| own == Declared::Fractions)
                }
                (None, _) => None,
            },
            _ => None,
        }
    }

    /// Whether a column holds lists, shapes or documents. It is read only if it is named.
    #[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
    pub(crate) fn is_bulky(&self, column: usize) -> bool {
        match self.body {
            #[cfg(feature = "parquet")]
            Body::Parquet(file) => self.source_column(column).is_some_and(|column| file.is_bulky(column)),
            _ => false,
        }
    }

    /// The columns that are not [bulky](Self::is_bulky).
    pub(crate) fn light_columns(&self) -> Vec<usize> {
        (0..self.header.len()).filter(|&column| !self.is_bulky(column)).collect()
    }

    /// Whether cells that are only copied can stay in the file.
    pub(crate) fn is_lazy(&self) -> bool {
        match self.body {
            #[cfg(feature = "parquet")]
            Body::Parquet(file) => file.is_lazy(),
            _ => false,
        }
    }

    /// Fails if all rows of so many columns are more than may be read.
    #[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
    pub(super) fn check_size(&self, columns: usize) -> Result<()> {
        match self.body {
            #[cfg(feature = "parquet")]
            Body::Parquet(file) => file.check_size(columns * self.points_per_row()),
            _ => Ok(()),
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
        self.places_of(&[row])
    }

    /// The same for rows in rising order: "log.csv, lines 2, 3 and 152".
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
