//! Where the cells of a raster lie.

use super::Extent;
use crate::error::require;
use crate::{Error, Result};

/// The most cells of a raster.
pub const MAX_CELLS: usize = 100_000_000;

/// Cells are numbered row by row.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Lattice {
    /// The outer corner of the first cell.
    pub corner: [f64; 2],
    /// From one column to the next, and from one row to the next. The latter is negative where north is up.
    pub step: [f64; 2],
    /// The columns and the rows.
    pub size: [usize; 2],
}

impl Lattice {
    /// Returns the square cells that cover an extent and have their edges at multiples of their `side`.
    pub fn covering(extent: Extent, side: f64) -> Result<Self> {
        require!(side.is_normal() && side > 0.0, Usage, "`cell` takes a positive size, not {side}");
        // A coordinate that rounding has put just past an edge counts as on it.
        let edges = extent.map(|[low, high]| [(low / side + 1e-9).floor(), (high / side - 1e-9).ceil()]);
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

    /// Returns the cells whose middles span an extent, with north up.
    pub fn around(extent: Extent, size: [usize; 2]) -> Self {
        let [width, height] =
            [0, 1].map(|side| (extent[side][1] - extent[side][0]) / (size[side] - 1) as f64);
        let corner = [extent[0][0] - width / 2.0, extent[1][1] + height / 2.0];
        Self { corner, step: [width, -height], size }
    }

    pub fn len(&self) -> usize {
        self.size[0] * self.size[1]
    }

    pub fn cell_area(&self) -> f64 {
        (self.step[0] * self.step[1]).abs()
    }

    pub fn extent(&self) -> Extent {
        [0, 1].map(|side| {
            let ends = [self.corner[side], self.corner[side] + self.size[side] as f64 * self.step[side]];
            [ends[0].min(ends[1]), ends[0].max(ends[1])]
        })
    }

    /// Returns the middle of a column, for `side` 0, or of a row.
    pub fn along(&self, side: usize, index: usize) -> f64 {
        self.corner[side] + (index as f64 + 0.5) * self.step[side]
    }

    /// Returns the cell that a place lies in. The outer edges belong to their cells.
    pub fn cell_at(&self, place: [f64; 2]) -> Option<usize> {
        let [column, row] = [0, 1].map(|side| {
            let steps = (place[side] - self.corner[side]) / self.step[side];
            (0.0..=self.size[side] as f64).contains(&steps).then(|| (steps as usize).min(self.size[side] - 1))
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
