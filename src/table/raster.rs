//! A raster as a table, with a row for each cell.

use super::open::{Body, Open, Wanted};
use super::{Cell, OpenTable, Tabular, tidy};
use crate::gis::{Lattice, Raster};
use crate::{Axis, Job, Result};

/// Returns the coordinate of a cell's centre along one `side` of the lattice, without the rounding error of a decimal
/// step.
pub fn middle(lattice: &Lattice, side: usize, index: usize) -> f64 {
    tidy(lattice.along(side, index), lattice.step[side])
}

impl Raster {
    /// Returns a cell of the raster's table, whose columns are the two coordinates and then the bands.
    pub(super) fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        let value = match column {
            0 => middle(&self.lattice, 0, row % self.lattice.size[0]),
            1 => middle(&self.lattice, 1, row / self.lattice.size[0]),
            _ => self.value(column - 2, row),
        };
        Cell::Number { value, axis: Axis::Number, whole_days: false }
    }
}

impl Tabular for Raster {}

impl Open for Raster {
    fn open_for(&self, _: Wanted, _: &mut Job) -> Result<OpenTable<'_>> {
        let header = Self::PLACE.into_iter().map(String::from).chain(self.bands.iter().cloned());
        Ok(OpenTable::new(&self.name, header.collect(), Body::Raster(self)))
    }

    fn raster(&self) -> Option<&Raster> {
        Some(self)
    }
}
