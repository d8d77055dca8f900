//! Where a verb's rows go, a cell at a time: into a table, or out as CSV or GeoTIFF.

use jiff::tz::TimeZone;

use super::Cell;
use super::pass::Row;
use crate::gis::{Crs, Lattice};
use crate::{Axis, Column, Decimal, Result};

/// How a verb's rows make a raster. Each row has the name of its series, the two coordinates of a cell, and then the
/// bands.
#[cfg_attr(not(feature = "gis"), expect(dead_code))]
pub struct Layout {
    pub lattice: Lattice,
    pub crs: Option<Crs>,
    /// The name of each series.
    pub series: Vec<String>,
    /// The number of columns at the start of a row that name its series.
    pub series_columns: usize,
    /// Which of a row's two coordinates is to the east, and which to the north.
    pub columns: [usize; 2],
    /// Whether an f32 would lose digits that matter.
    pub is_precise: bool,
    /// The outputs that are classes.
    pub classes: Vec<Column>,
}

/// The receiver of a verb's result. It takes a header, and then whole rows a cell at a time.
pub trait Sink {
    /// Asks that text be written with this separator and decimal mark. It is called before the header.
    fn follow(&mut self, _separator: u8, _decimal: Decimal) {}

    /// Returns whether the sink makes a raster, and so must be [laid out](Self::lay_out) before the header.
    fn is_raster(&self) -> bool {
        false
    }

    /// Tells a sink that makes a raster how the rows map to its cells and bands.
    fn lay_out(&mut self, _layout: Layout) {}

    /// Takes the names of the columns.
    fn header(&mut self, names: &[String]) -> Result<()>;

    /// Takes the results of a raster's consecutive cells in place of rows, as `[cells, columns]`. `first` is the index
    /// of the first cell, counted through all series. A label is given as its index.
    fn cells(&mut self, _first: usize, _numbers: &[f64]) {}

    /// Notes that the first columns come from the targets, and have these time zones. It is called after the header.
    fn set_leading_zones(&mut self, _zones: &[Option<&TimeZone>]) {}

    /// Returns whether the sink notes where copied cells come from, and so can do without the cells of a lazy file.
    fn traces_copies(&self) -> bool {
        false
    }

    /// Notes that the next row is this row of the targets' table, or is added after it.
    fn set_source_row(&mut self, _row: usize) {}

    /// Takes a cell that the verb computed.
    fn push(&mut self, cell: Cell) -> Result<()>;

    /// Takes a `cell` that is an unchanged copy of this column of a row of the targets.
    fn copy(&mut self, row: &Row, column: usize, cell: Cell) -> Result<()> {
        self.push(row.exact(column).as_deref().map_or(cell, Cell::Text))
    }

    /// Ends the current row.
    fn end_row(&mut self) -> Result<()>;

    /// Takes a computed cell of text.
    fn text(&mut self, text: &str) -> Result<()> {
        self.push(Cell::Text(text))
    }

    /// Takes a computed cell that is a plain number.
    fn number(&mut self, value: f64) -> Result<()> {
        self.push(Cell::Number { value, axis: Axis::Number, whole_days: false })
    }
}
