//! Gaussian process regression on one neighbourhood by Cholesky factorisation, under eight kernels at once. Each kernel
//! is one lane of a vector.
//!
//! `docs/neighbours.md` and `shaders/solve.wgsl` have the equations.

mod backward;
mod kernels;
mod neighbourhood;
mod panels;

use self::kernels::ONE;
pub use self::kernels::{Kernels, Lanes};
pub use self::neighbourhood::Neighbourhood;
use self::panels::{Column, ROWS, substitute, subtract_products};
use super::simd::{fused, ln};
use crate::model::neighbours::{CLOSEST, MOST_AXES};

/// The Cholesky factors of one neighbourhood under all eight kernels, and the results of the last solve. A thread
/// reuses one for many neighbourhoods.
#[derive(Default)]
pub struct System {
    /// The number of neighbours.
    count: usize,
    /// The count, rounded up to whole panels. The rows beyond the count are those of the identity.
    size: usize,
    /// The distances, as `[size + ROWS, size]`. The first `size` rows hold those between the neighbours, with the
    /// distance within each on the diagonal. The rest hold those from the targets that were last solved.
    distances: Vec<f32>,
    /// The factor L as `[panels, size]`, with its diagonal inverted.
    factor: Vec<Column>,
    /// The logarithm of the determinant of L.
    log_determinant: Lanes,
    /// The panel that was last solved. With at most one target, its rows are e = L⁻¹ y and w = L⁻¹ k.
    solved: Vec<Column>,
    has_target: bool,
    /// The whitened values, e = L⁻¹ y.
    whitened: Vec<Lanes>,
    /// The transpose of L⁻¹, as `[panels, size]`.
    inverse: Vec<Column>,
    /// Each neighbour's entry in K⁻¹ y, in K⁻¹ k, and in the K⁻¹ y of the closest neighbours alone.
    weights: Vec<[Lanes; 3]>,
    /// The amplitude's sum of squares: e.e, the prior, and the repeated readings' part.
    squares: Lanes,
    /// The part of e.e that comes from the closest neighbours, plus the prior.
    closest: Lanes,
    /// The conditional variance at the last target, before the amplitude scales it.
    variance_left: Lanes,
    /// The log-likelihood of the neighbours' values, up to a constant.
    pub fit: Lanes,
    /// The logarithm of the amplitude.
    pub amplitude: Lanes,
    /// The log amplitude of the closest neighbours, less that of all the neighbours.
    pub near: Lanes,
}

impl System {
    /// Builds each kernel's covariance matrix K on the neighbourhood, and factorises it as L Lᵀ.
    pub fn factorise(&mut self, kernels: &Kernels, near: Neighbourhood) {
        fused!(FUSED, self.factorise_with::<FUSED>(*kernels, near));
    }

    /// Sets the fit and the amplitudes, and writes to `found` the mean and the log sd at each of these offsets from the
    /// anchor. The neighbourhood must have been factorised.
    pub fn solve(
        &mut self,
        kernels: &Kernels,
        near: Neighbourhood,
        offsets: &[[f32; MOST_AXES]],
        found: &mut [[Lanes; 2]],
    ) {
        fused!(FUSED, self.solve_with::<FUSED>(*kernels, near, offsets, found));
    }

    #[inline(always)]
    fn factorise_with<const FUSED: bool>(&mut self, kernels: Kernels, near: Neighbourhood) {
        let (count, size) = (near.values.len(), near.values.len().next_multiple_of(ROWS));
        (self.count, self.size, self.log_determinant) = (count, size, Lanes::ZERO);
        self.factor.resize(self.factor.len().max(size / ROWS * size), Column::default());
        self.distances.resize(self.distances.len().max((size + ROWS) * size), 0.0);
        for first in (0..size).step_by(ROWS) {
            let (above, panel) = self.factor.split_at_mut(first / ROWS * size);
            let (panel, mut least) = (&mut panel[..first + ROWS], [ONE; ROWS]);
            panel[first..].fill(Column::default());
            for (panel_row, row) in (first..first + ROWS).enumerate() {
                if row >= count {
                    panel.iter_mut().for_each(|column| column.0[panel_row] = Lanes::ZERO);
                    panel[row].0[panel_row] = ONE;
                    continue;
                }
                let distances = &mut self.distances[row * size..][..count];
                near.distances(
                    |dimension| near.offsets[dimension * near.stride + row],
                    near.spreads[row],
                    &mut distances[..(row + 1).next_multiple_of(8).min(count)],
                );
                for (column, &distance) in panel.iter_mut().zip(&distances[..row]) {
                    column.0[panel_row] = kernels.at::<FUSED>(distance);
                }
                let weight = near.weights[row];
                panel[row].0[panel_row] = if weight < 1.0 {
                    kernels.variance_of_mean::<FUSED>(weight, distances[row])
                } else {
                    kernels.variance()
                };
                least[panel_row] = kernels.least_pivot(weight);
            }
            substitute::<FUSED>(panel, above, size, 0);

            let (done, corner) = panel.split_at_mut(first);
            let [a, b] = subtract_products::<FUSED, 0>([corner[0], corner[1]], done, done);
            let [c, d] = subtract_products::<FUSED, 2>([corner[2], corner[3]], done, done);
            let (mut block, mut product) = ([a.0, b.0, c.0, d.0], ONE);
            for column in 0..ROWS {
                let per_pivot = block[column][column].max(least[column]).sqrt().recip();
                let scaled = block[column].map(|cell| cell * per_pivot);
                for later in column + 1..ROWS {
                    for row in later..ROWS {
                        block[later][row] = block[later][row] - scaled[row] * scaled[later];
                    }
                }
                corner[column] = Column(scaled);
                (corner[column].0[column], product) = (per_pivot, product * per_pivot);
            }
            self.log_determinant = self.log_determinant - product.map(ln);
        }
    }

    #[inline(always)]
    fn solve_with<const FUSED: bool>(
        &mut self,
        kernels: Kernels,
        near: Neighbourhood,
        mut offsets: &[[f32; MOST_AXES]],
        mut found: &mut [[Lanes; 2]],
    ) {
        let (count, size, per_unit) = (self.count, self.size, near.unit.recip());
        self.has_target = !offsets.is_empty();
        self.variance_left = ONE;
        self.solved.resize(size, Column::default());
        // The values take the first row of the first panel.
        for first in std::iter::once(1).chain(std::iter::repeat(0)) {
            let (targets, rows);
            (targets, offsets) = offsets.split_at(offsets.len().min(ROWS - first));
            (rows, found) = found.split_at_mut(targets.len());
            let is_full = first == 0 && targets.len() == ROWS;
            self.solved[if is_full { count } else { 0 }..].fill(Column::default());
            for (panel_row, offset) in (first..).zip(targets) {
                let distances = &mut self.distances[(size + panel_row) * size..][..count];
                let at = |dimension: usize| {
                    offset.get(dimension).map_or(0.0, |along| (along * per_unit).clamp(-1e4, 1e4))
                };
                near.distances(at, 0.0, distances);
                for (column, &distance) in self.solved.iter_mut().zip(&*distances) {
                    column.0[panel_row] = kernels.at::<FUSED>(distance);
                }
            }
            for (column, &value) in self.solved.iter_mut().zip(near.values).take(first * count) {
                column.0[0] = ONE * value;
            }
            substitute::<FUSED>(&mut self.solved, &self.factor[..size / ROWS * size], size, 0);
            if first == 1 {
                self.fit_values(&kernels, near);
            }
            let [mut means, mut squares] = [[Lanes::ZERO; ROWS]; 2];
            for (column, &e) in self.solved.iter().zip(&self.whitened) {
                for (row, w) in column.0.iter().enumerate() {
                    means[row] = w.multiply_add::<FUSED>(e, means[row]);
                    squares[row] = w.multiply_add::<FUSED>(*w, squares[row]);
                }
            }
            for (panel_row, row) in (first..).zip(rows) {
                self.variance_left = (kernels.variance() - squares[panel_row]).max(kernels.least_pivot(1.0));
                *row = [means[panel_row], self.variance_left.map(ln) * 0.5 + self.amplitude];
            }
            if offsets.is_empty() {
                break;
            }
        }
    }

    /// Sets the fit and the amplitudes, which depend on the whitened values and not on any target.
    #[inline(always)]
    fn fit_values(&mut self, kernels: &Kernels, near: Neighbourhood) {
        self.whitened.clear();
        self.whitened.extend(self.solved[..self.count].iter().map(|column| column.0[0]));
        let ([freedom, repeated], closest) = (near.repeats, self.count.min(CLOSEST));
        let squares = |values: &[Lanes]| values.iter().fold(ONE * near.prior, |sum, &e| sum + e * e);
        self.squares = squares(&self.whitened) + kernels.nugget().recip() * repeated;
        self.closest = squares(&self.whitened[..closest]);
        let readings = self.count as f32 + freedom;
        self.amplitude = (self.squares / (readings + 1.0)).map(ln) * 0.5;
        self.near = (self.closest / (closest + 1) as f32).map(ln) * 0.5 - self.amplitude;
        self.fit =
            -(self.amplitude * readings) - self.log_determinant - kernels.nugget().map(ln) * (0.5 * freedom);
    }
}
