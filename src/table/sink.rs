//! Where a verb's rows go, a cell at a time: into a table, or out as CSV or GeoTIFF.

use std::borrow::Cow;

use jiff::tz::TimeZone;

use super::pass::Row;
use crate::gis::{Crs, Lattice};
use crate::{Axis, Column, Decimal, Result};

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Text(&'a str),
    /// A number or a time; NaN where it is missing.
    Number {
        value: f64,
        axis: Axis,
        /// Whether its whole column is midnights.
        whole_days: bool,
    },
}

impl<'a> Cell<'a> {
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::Number { value, .. } if value.is_nan() => "".into(),
            Self::Number { value, axis, whole_days } => axis.format(value, whole_days).into(),
        }
    }

    /// As it names a series: a number does so alike in every table, whatever else its column holds.
    pub fn name(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => super::names::trim(text).into(),
            Self::Number { value, axis, .. } => {
                Self::Number { value: value + 0.0, axis, whole_days: Axis::whole_days([value]) }.text()
            }
        }
    }

    /// An empty cell of the same kind.
    pub fn blank(self) -> Self {
        match self {
            Self::Text(_) => Self::Text(""),
            Self::Number { axis, whole_days, .. } => Self::Number { value: f64::NAN, axis, whole_days },
        }
    }
}

/// How rows make a raster. Each has its series' name, the two coordinates of a cell, and then the bands.
#[cfg_attr(not(feature = "gis"), expect(dead_code))]
pub struct Layout {
    pub lattice: Lattice,
    pub crs: Option<Crs>,
    /// The name of each series.
    pub series: Vec<String>,
    pub series_columns: usize,
    /// Which coordinate is to the east, and which to the north.
    pub columns: [usize; 2],
    /// Whether an f32 would lose digits that matter.
    pub is_precise: bool,
    /// The outputs that are classes.
    pub classes: Vec<Column>,
}

/// Takes a header and then whole rows.
pub trait Sink {
    /// Before the header: asks that text be written with this separator and decimal mark.
    fn follow(&mut self, _separator: u8, _decimal: Decimal) {}

    /// Whether it must be [laid out](Self::lay_out) before the header.
    fn is_raster(&self) -> bool {
        false
    }

    fn lay_out(&mut self, _layout: Layout) {}

    fn header(&mut self, names: &[String]) -> Result<()>;

    /// A raster takes this in place of rows: the results of consecutive cells, from the `first` on, as `[cells, columns]`. Cells are
    /// counted through all series, and a label is its index.
    fn cells(&mut self, _first: usize, _numbers: &[f64]) {}

    /// After the header: the columns at the start are the targets' own, and have these time zones.
    fn leads_with(&mut self, _zones: &[Option<&TimeZone>]) {}

    /// Whether it notes where copied cells are from, and so can do without those of a lazy file.
    fn traces_copies(&self) -> bool {
        false
    }

    /// The next row is this one of the targets' table, or is added after it.
    fn stands_for(&mut self, _row: usize) {}

    /// Takes a cell that the verb computed.
    fn push(&mut self, cell: Cell) -> Result<()>;

    /// Takes the `cell` in a column of the targets' row, unchanged.
    fn copy(&mut self, row: &Row, column: usize, cell: Cell) -> Result<()> {
        self.push(row.exact(column).as_deref().map_or(cell, Cell::Text))
    }

    fn end_row(&mut self) -> Result<()>;

    fn text(&mut self, text: &str) -> Result<()> {
        self.push(Cell::Text(text))
    }

    fn number(&mut self, value: f64) -> Result<()> {
        self.push(Cell::Number { value, axis: Axis::Number, whole_days: false })
    }
}
