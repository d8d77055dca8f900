//! Describes where the cells of a raster lie.

use super::Extent;
use crate::error::require;
use crate::{Error, Result};

/// The most cells of a raster.
pub const MAX_CELLS: usize = 100_000_000;
/// A coordinate that rounding has put past an edge by less than this share of a cell counts as on the edge.
const EDGE_TOLERANCE: f64 = 1e-9;

/// A regular grid of rectangular cells, which are numbered row by row. In each pair, index 0 is the axis to the east
/// and index 1 the axis to the north.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Lattice {
    /// The outer corner of the first cell.
    pub corner: [f64; 2],
    /// The change in coordinate from one column to the next, and from one row to the next. The latter is negative where
    /// north is up.
    pub step: [f64; 2],
    /// The number of columns and the number of rows.
    pub size: [usize; 2],
}

impl Lattice {
    /// Returns the square cells that cover an extent and have their edges at multiples of their `side`.
    pub fn covering(extent: Extent, side: f64) -> Result<Self> {
        require!(side.is_normal() && side > 0.0, Usage, "`cell` takes a positive size, not {side}");
        let edges = extent.map(|[low, high]| {
            [(low / side + EDGE_TOLERANCE).floor(), (high / side - EDGE_TOLERANCE).ceil()]
        });
        let size = edges.map(|[first, last]| ((last - first) as usize).max(1));
        Error::limit(size[0].saturating_mul(size[1]), MAX_CELLS, || {
            format!(
                "`cell={side}` makes {} x {} cells, more than the limit of {MAX_CELLS}; it is in the units of the coordinates",
                size[0], size[1]
            )
        })?;
        let corner = [edges[0][0] * side, (edges[1][0] + size[1] as f64) * side];
        Ok(Self { corner, step: [side, -side], size })
    }

    /// Returns a lattice with north up, whose outermost cells have their centres on the edges of an extent.
    pub fn around(extent: Extent, size: [usize; 2]) -> Self {
        let [width, height] =
            [0, 1].map(|axis| (extent[axis][1] - extent[axis][0]) / (size[axis] - 1) as f64);
        let corner = [extent[0][0] - width / 2.0, extent[1][1] + height / 2.0];
        Self { corner, step: [width, -height], size }
    }

    pub fn len(&self) -> usize {
        self.size[0] * self.size[1]
    }

    /// Returns the area of one cell, in the square of the coordinates' unit.
    pub fn cell_area(&self) -> f64 {
        (self.step[0] * self.step[1]).abs()
    }

    /// Returns the bounding box of the cells' outer edges.
    pub fn extent(&self) -> Extent {
        [0, 1].map(|axis| {
            let ends = [self.corner[axis], self.corner[axis] + self.size[axis] as f64 * self.step[axis]];
            [ends[0].min(ends[1]), ends[0].max(ends[1])]
        })
    }

    /// Returns the coordinate of the centre of a column (for `axis` 0) or of a row (for `axis` 1).
    pub fn along(&self, axis: usize, index: usize) -> f64 {
        self.corner[axis] + (index as f64 + 0.5) * self.step[axis]
    }

    /// Returns the cell that a place lies in. The outer edges belong to their cells.
    pub fn cell_at(&self, place: [f64; 2]) -> Option<usize> {
        let [column, row] = [0, 1].map(|axis| {
            let steps = (place[axis] - self.corner[axis]) / self.step[axis];
            (0.0..=self.size[axis] as f64).contains(&steps).then(|| (steps as usize).min(self.size[axis] - 1))
        });
        Some(row? * self.size[0] + column?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_have_round_edges_and_hold_the_extent() {
        let lattice = Lattice::covering([[103.0, 130.0], [-7.0, 4.0]], 10.0).unwrap();
        assert_eq!(lattice, Lattice { corner: [100.0, 10.0], step: [10.0, -10.0], size: [3, 2] });
        let places = [[103.0, 4.0], [130.0, -7.0], [99.0, 0.0], [110.0, -10.5]];
        assert_eq!(places.map(|place| lattice.cell_at(place)), [Some(0), Some(5), None, None]);
        assert_eq!(Lattice::covering([[0.3, 0.7], [5.0, 5.0]], 0.1).unwrap().size, [4, 1]);
        assert!(Lattice::covering([[0.0, 1e9]; 2], 1e-300).is_err());
    }
}
