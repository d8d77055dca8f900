//! A neighbourhood as the solves read it.

use crate::model::neighbours::{NeighbourShape, REPEATS, UNIT, header, part};

/// The parts of a neighbourhood's row that a solve needs.
#[derive(Clone, Copy)]
pub struct Neighbourhood<'a> {
    /// Each neighbour's [`part::VALUE`].
    pub values: &'a [f32],
    /// Each neighbour's [`part::WEIGHT`].
    pub weights: &'a [f32],
    /// Each neighbour's [`part::SPREAD`].
    pub spreads: &'a [f32],
    /// The neighbours' offsets from the anchor, as `[dimensions, stride]`.
    pub offsets: &'a [f32],
    pub stride: usize,
    /// The term that is added to the sum of squares. See [`header::PRIOR`].
    pub prior: f32,
    /// The degrees of freedom of the repeated readings, and their sum of squares.
    pub repeats: [f32; 2],
    /// The length that the offsets are measured in.
    pub unit: f32,
}

impl<'a> Neighbourhood<'a> {
    /// Borrows the parts of a probe's or an anchor's row.
    #[inline(always)]
    pub fn of(shape: NeighbourShape, row: &'a [f32]) -> Self {
        let run = |part: usize| &row[shape.start_of(part)..][..row[header::COUNT] as usize];
        Self {
            values: run(part::VALUE),
            weights: run(part::WEIGHT),
            spreads: run(part::SPREAD),
            offsets: &row[shape.offsets(0)..shape.width()],
            stride: shape.offsets(1) - shape.offsets(0),
            prior: row[header::PRIOR],
            repeats: [row[REPEATS], row[REPEATS + 1]],
            unit: row[UNIT],
        }
    }

    /// Fills `distances` with those from one point to the first neighbours, as `sqrt(r² + spread + their spread)`. `at`
    /// gives the point's coordinate along each dimension.
    #[inline(always)]
    pub(super) fn distances(&self, at: impl Fn(usize) -> f32, spread: f32, distances: &mut [f32]) {
        for (distance, other) in distances.iter_mut().zip(self.spreads) {
            *distance = spread + other;
        }
        for (dimension, along) in self.offsets.chunks_exact(self.stride).enumerate() {
            let coordinate = at(dimension);
            for (distance, other) in distances.iter_mut().zip(along) {
                *distance += (coordinate - other) * (coordinate - other);
            }
        }
        for distance in distances {
            *distance = distance.sqrt();
        }
    }
}
