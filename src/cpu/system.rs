//! The eight kernels' systems on one neighbourhood, forward and backward. Each kernel is one lane of a vector.
//!
//! `shaders/solve.wgsl` has the equations.

use std::array::from_fn;
use std::f32::consts::LN_2;

use super::heads::softmax;
use super::simd::{Wide, fused, half_to_the, ln};
use crate::model::neighbours::{
    CLOSEST, JITTER, KERNELS, MOST_AXES, NeighbourShape, REPEATS, SETTING_SCALE, SETTINGS, UNIT, header, part,
};

pub type Lanes = Wide<KERNELS>;
const ONE: Lanes = Wide([1.0; KERNELS]);
/// Rows in a *panel*. They lie interleaved, a column at a time, so that a product keeps eight sums in registers.
const ROWS: usize = 4;

/// One column of a panel.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Column([Lanes; ROWS]);

#[derive(Clone, Copy)]
pub struct Neighbourhood<'a> {
    /// These three are the [`part`]s of those names.
    pub values: &'a [f32],
    pub weights: &'a [f32],
    pub spreads: &'a [f32],
    /// `[dimensions, stride]`, from the anchor.
    pub offsets: &'a [f32],
    pub stride: usize,
    pub prior: f32,
    /// See [`REPEATS`].
    pub repeats: [f32; 2],
    /// See [`UNIT`].
    pub unit: f32,
}

impl<'a> Neighbourhood<'a> {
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

    /// The distances to the first neighbours from a cell of this `spread`, whose coordinates `at` gives.
    #[inline(always)]
    fn distances(&self, at: impl Fn(usize) -> f32, spread: f32, distances: &mut [f32]) {
        for (distance, other) in distances.iter_mut().zip(self.spreads) {
            *distance = spread + other;
        }
        for (dimension, along) in self.offsets.chunks_exact(self.stride).enumerate() {
            let own = at(dimension);
            for (distance, other) in distances.iter_mut().zip(along) {
                *distance += (own - other) * (own - other);
            }
        }
        for distance in distances {
            *distance = distance.sqrt();
        }
    }
}

/// k(r) = constant + share (1 + round a) e^-a + (1 + r² / (8 smooth²))^-4, with a = r / rough.
#[derive(Clone, Copy)]
pub struct Kernels {
    /// In halvings: e^-a = 2^-(a / ln 2).
    per_rough: Lanes,
    per_smooth: Lanes,
    share: Lanes,
    noise: Lanes,
    constant: Lanes,
    round: Lanes,
    jitter: f32,
}

impl Kernels {
    pub fn new(parameters: &[f32], jitter: f32) -> Self {
        let [rough, smooth, share, noise, constant, odds] =
            from_fn(|setting| (Lanes::load(&parameters[setting * KERNELS..]) * SETTING_SCALE).map(f32::exp));
        Self {
            per_rough: (rough * LN_2).recip(),
            per_smooth: (smooth * smooth * 8.0).recip(),
            share,
            noise,
            constant,
            round: odds / (odds + 1.0),
            jitter,
        }
    }

    /// A point's with itself.
    #[inline(always)]
    fn variance(&self) -> Lanes {
        (self.constant + self.share + 1.0) * (1.0 + self.jitter) + self.noise
    }

    /// What a reading varies by when it is taken again.
    #[inline(always)]
    fn nugget(&self) -> Lanes {
        (self.constant + self.share + 1.0) * self.jitter + self.noise
    }

    /// That of the mean of `1 / weight` readings, of which any two lie `distance` apart.
    #[inline(always)]
    fn variance_of_mean<const FUSED: bool>(&self, weight: f32, distance: f32) -> Lanes {
        let between = self.at::<FUSED>(distance) + (self.constant + self.share + 1.0) * self.jitter;
        self.variance() * weight + between * (1.0 - weight)
    }

    /// The least that the pivot of such a mean can be, but for rounding.
    #[inline(always)]
    fn least_pivot(&self, weight: f32) -> Lanes {
        (self.noise * weight + self.variance() * self.jitter) * 0.5
    }

    /// a / ln 2, e^-a, and the smooth part's fourth root.
    #[inline(always)]
    fn parts<const FUSED: bool>(&self, distance: f32) -> [Lanes; 3] {
        let (distance, halvings) = (ONE * distance, self.per_rough * distance);
        let squared = (distance * distance).map(|own| if own < 1e6 { own } else { 1e6 });
        [
            halvings,
            halvings.map(half_to_the::<FUSED>),
            self.per_smooth.multiply_add::<FUSED>(squared, ONE).recip(),
        ]
    }

    #[inline(always)]
    fn at<const FUSED: bool>(&self, distance: f32) -> Lanes {
        let [halvings, decay, u] = self.parts::<FUSED>(distance);
        let rough = (self.share * self.round * LN_2).multiply_add::<FUSED>(halvings, self.share);
        decay.multiply_add::<FUSED>(rough, (u * u).multiply_add::<FUSED>(u * u, self.constant))
    }

    /// The slopes of `at` for the settings, but that the last lacks the factor round (1 - round).
    #[inline(always)]
    fn slopes<const FUSED: bool>(&self, distance: f32) -> [Lanes; SETTINGS] {
        let [halvings, decay, u] = self.parts::<FUSED>(distance);
        let (a, decay) = (halvings * LN_2, decay * self.share);
        let rough = self.round * a + 1.0;
        [
            decay * a * (rough - self.round),
            (u * u) * (u * u) * (ONE - u) * 8.0,
            decay * rough,
            Lanes::ZERO,
            self.constant,
            decay * a,
        ]
    }
}

/// Takes from `sums[c][r]` the product of row r of `left` and row `FIRST + c` of `right`.
#[inline(always)]
fn less_products<const FUSED: bool, const FIRST: usize>(
    mut sums: [Column; 2],
    left: &[Column],
    right: &[Column],
) -> [Column; 2] {
    for (left, right) in left.iter().zip(right) {
        for (sums, right) in sums.iter_mut().zip(&right.0[FIRST..]) {
            for (sum, left) in sums.0.iter_mut().zip(&left.0) {
                *sum = left.map(|own| -own).multiply_add::<FUSED>(*right, *sum);
            }
        }
    }
    sums
}

/// Forward substitution for two more columns of `rows`, which are rows `FIRST` and `FIRST + 1` of `panel` in L.
#[inline(always)]
fn substitute_two<const FUSED: bool, const FIRST: usize>(
    rows: &mut [Column],
    panel: &[Column],
    column: usize,
) {
    let ((done, own), diagonal) = (rows.split_at_mut(column), &panel[column..column + 2]);
    let [first, second] = less_products::<FUSED, FIRST>([own[0], own[1]], done, panel);
    for row in 0..ROWS {
        let found = first.0[row] * diagonal[0].0[FIRST];
        own[0].0[row] = found;
        own[1].0[row] = (second.0[row] - found * diagonal[0].0[FIRST + 1]) * diagonal[1].0[FIRST + 1];
    }
}

/// Replaces each of `rows` by L⁻¹ times it, over the columns of some whole panels of L. The rows start at column `first`.
#[inline(always)]
fn substitute<const FUSED: bool>(rows: &mut [Column], panels: &[Column], size: usize, first: usize) {
    for (index, panel) in panels.chunks_exact(size.max(1)).enumerate() {
        substitute_two::<FUSED, 0>(rows, &panel[first..], ROWS * index);
        substitute_two::<FUSED, 2>(rows, &panel[first..], ROWS * index + 2);
    }
}

/// One thread's room for a neighbourhood's systems.
#[derive(Default)]
pub struct System {
    count: usize,
    /// The count in whole panels. The rows beyond the count are those of the identity.
    size: usize,
    /// `[size + ROWS, size]`: between the points, within each on the diagonal, and then from the rows last solved.
    distances: Vec<f32>,
    /// `[panels, size]`: L, with its diagonal inverted.
    factor: Vec<Column>,
    log_volume: Lanes,
    /// The rows last solved. With at most one target, they are e = L⁻¹ y and w = L⁻¹ k.
    solved: Vec<Column>,
    has_target: bool,
    whitened: Vec<Lanes>,
    /// `[panels, size]`: the transpose of L⁻¹.
    inverse: Vec<Column>,
    /// For each point: K⁻¹ y, K⁻¹ k, and the first for the closest points alone.
    weights: Vec<[Lanes; 3]>,
    /// e.e and its closest part, each with the prior; and the variance left at the last target.
    squares: Lanes,
    closest: Lanes,
    left: Lanes,
    pub fit: Lanes,
    /// A logarithm.
    pub amplitude: Lanes,
    /// The closest neighbours' log amplitude, relative to that.
    pub near: Lanes,
}

impl System {
    pub fn factorise(&mut self, kernels: &Kernels, near: Neighbourhood) {
        fused!(FUSED, self.factorise_with::<FUSED>(*kernels, near));
    }

    /// Sets the fit and the amplitudes, and finds the mean and the log sd at each of these offsets from the anchor.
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
        (self.count, self.size, self.log_volume) = (count, size, Lanes::ZERO);
        self.factor.resize(self.factor.len().max(size / ROWS * size), Column::default());
        self.distances.resize(self.distances.len().max((size + ROWS) * size), 0.0);
        for first in (0..size).step_by(ROWS) {
            let (above, panel) = self.factor.split_at_mut(first / ROWS * size);
            let (panel, mut least) = (&mut panel[..first + ROWS], [ONE; ROWS]);
            panel[first..].fill(Column::default());
            for (own, row) in (first..first + ROWS).enumerate() {
                if row >= count {
                    panel.iter_mut().for_each(|column| column.0[own] = Lanes::ZERO);
                    panel[row].0[own] = ONE;
                    continue;
                }
                let distances = &mut self.distances[row * size..][..count];
                near.distances(
                    |dimension| near.offsets[dimension * near.stride + row],
                    near.spreads[row],
                    &mut distances[..(row + 1).next_multiple_of(8).min(count)],
                );
                for (column, &distance) in panel.iter_mut().zip(&distances[..row]) {
                    column.0[own] = kernels.at::<FUSED>(distance);
                }
                let weight = near.weights[row];
                panel[row].0[own] = if weight < 1.0 {
                    kernels.variance_of_mean::<FUSED>(weight, distances[row])
                } else {
                    kernels.variance()
                };
                least[own] = kernels.least_pivot(weight);
            }
            substitute::<FUSED>(panel, above, size, 0);

            let (done, corner) = panel.split_at_mut(first);
            let [a, b] = less_products::<FUSED, 0>([corner[0], corner[1]], done, done);
            let [c, d] = less_products::<FUSED, 2>([corner[2], corner[3]], done, done);
            let (mut block, mut product) = ([a.0, b.0, c.0, d.0], ONE);
            for column in 0..ROWS {
                let per_pivot = block[column][column].max(least[column]).sqrt().recip();
                let own = block[column].map(|cell| cell * per_pivot);
                for later in column + 1..ROWS {
                    for row in later..ROWS {
                        block[later][row] = block[later][row] - own[row] * own[later];
                    }
                }
                corner[column] = Column(own);
                (corner[column].0[column], product) = (per_pivot, product * per_pivot);
            }
            self.log_volume = self.log_volume - product.map(ln);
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
        self.left = ONE;
        self.solved.resize(size, Column::default());
        // The values take the first row of the first panel.
        for first in std::iter::once(1).chain(std::iter::repeat(0)) {
            let (targets, rows);
            (targets, offsets) = offsets.split_at(offsets.len().min(ROWS - first));
            (rows, found) = found.split_at_mut(targets.len());
            let is_full = first == 0 && targets.len() == ROWS;
            self.solved[if is_full { count } else { 0 }..].fill(Column::default());
            for (own, offset) in (first..).zip(targets) {
                let distances = &mut self.distances[(size + own) * size..][..count];
                let at = |dimension: usize| {
                    offset.get(dimension).map_or(0.0, |own| (own * per_unit).clamp(-1e4, 1e4))
                };
                near.distances(at, 0.0, distances);
                for (column, &distance) in self.solved.iter_mut().zip(&*distances) {
                    column.0[own] = kernels.at::<FUSED>(distance);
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
            for (own, row) in (first..).zip(rows) {
                self.left = (kernels.variance() - squares[own]).max(kernels.least_pivot(1.0));
                *row = [means[own], self.left.map(ln) * 0.5 + self.amplitude];
            }
            if offsets.is_empty() {
                break;
            }
        }
    }

    /// All that follows from e alone.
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
            -(self.amplitude * readings) - self.log_volume - kernels.nugget().map(ln) * (0.5 * freedom);
    }

    /// Finds the transpose of L⁻¹, and with it each point's weights.
    #[inline(always)]
    fn invert<const FUSED: bool>(&mut self) {
        let size = self.size;
        self.inverse.clear();
        self.inverse.resize(size / ROWS * size, Column::default());
        self.weights.clear();
        for first in (0..size).step_by(ROWS) {
            let rows = &mut self.inverse[first / ROWS * size..][first..size];
            (0..ROWS).for_each(|own| rows[own].0[own] = ONE);
            substitute::<FUSED>(rows, &self.factor[first / ROWS * size..size / ROWS * size], size, first);
            let mut weights = [[Lanes::ZERO; 3]; ROWS];
            for (point, (column, Column([e, w, ..]))) in (first..).zip(rows.iter().zip(&self.solved[first..]))
            {
                let closest = if point < CLOSEST { *e } else { Lanes::ZERO };
                for (weights, own) in weights.iter_mut().zip(column.0) {
                    *weights = [weights[0] + own * *e, weights[1] + own * *w, weights[2] + own * closest];
                }
            }
            self.weights.extend(weights);
        }
    }

    /// After a solve with at most one target, takes the gradient for the fit, the amplitude, the mean, the log sd and the
    /// closest amplitude. It calls `each(i, j, distance, gradient)` for the kernel's value at each pair i > j, where the
    /// target is point `count`, and within each mean of readings. Returns the rest of the gradient: for the kernel's value
    /// at no distance, and for the logarithm of the noise.
    #[inline(always)]
    fn back<const FUSED: bool>(
        &mut self,
        kernels: &Kernels,
        near: Neighbourhood,
        [d_fit, d_amplitude, d_mean, d_sd, d_near]: [Lanes; 5],
        mut each: impl FnMut(usize, usize, f32, Lanes),
    ) -> [Lanes; 2] {
        self.invert::<FUSED>();
        let (count, size, jitter) = (self.count, self.size, kernels.jitter);
        // Twice the gradients for the sums of squares and for the variance left, since each pair stands twice in K.
        let [freedom, repeated] = near.repeats;
        let d_squares = (d_amplitude + d_sd - d_near - d_fit * (count as f32 + freedom)) / self.squares;
        let (d_closest, d_left) = (d_near / self.closest, d_sd / self.left);
        let (mut d_signal, mut d_noise) = (d_left * (0.5 + 0.5 * jitter), d_left * 0.5);
        for first in (0..size).step_by(ROWS) {
            // These rows of -K⁻¹.
            let (own, none) = (&self.inverse[first / ROWS * size..][first..size], [Column::default(); 2]);
            for other in (0..=first).step_by(ROWS) {
                let rows = &self.inverse[other / ROWS * size..][first..size];
                self.solved[other..][..2].copy_from_slice(&less_products::<FUSED, 0>(none, own, rows));
                self.solved[other + 2..][..2].copy_from_slice(&less_products::<FUSED, 2>(none, own, rows));
            }
            for i in first..count.min(first + ROWS) {
                let [alpha, beta, gamma] = self.weights[i];
                if self.has_target {
                    each(count, i, self.distances[(size + 1) * size + i], d_mean * alpha - d_left * beta);
                }
                let by = [
                    -(d_squares * alpha + d_mean * beta),
                    d_left * beta - d_mean * alpha,
                    -(d_closest * gamma),
                ];
                for (j, (other, negated)) in self.weights.iter().zip(&self.solved[..=i]).enumerate() {
                    let mut gradient = d_fit * negated.0[i - first];
                    for (by, other) in by.iter().zip(other) {
                        gradient = by.multiply_add::<FUSED>(*other, gradient);
                    }
                    if j == i {
                        let (own, weight) = (gradient * 0.5, near.weights[i]);
                        (d_signal, d_noise) = (d_signal + own * (weight + jitter), d_noise + own * weight);
                        gradient = own * (1.0 - weight);
                    }
                    each(i, j, self.distances[i * size + j], gradient);
                }
            }
        }
        let d_nugget =
            -((d_squares * repeated / kernels.nugget() + d_fit * freedom) / kernels.nugget()) * 0.5;
        [d_signal + d_nugget * jitter, (d_noise + d_nugget) * kernels.noise]
    }

    /// The gradient for the settings' parameters, from that for the first parts of a solve with at most one target.
    pub fn settings_gradient(
        &mut self,
        kernels: &Kernels,
        near: Neighbourhood,
        given: &[f32],
        output: &mut [f32],
    ) {
        let (kernels, given) = (*kernels, given.as_chunks().0);
        let given = from_fn(|part| given.get(part).map_or(Lanes::ZERO, |&lanes| Wide(lanes)));
        let ([d_signal, d_noise], [rough, smooth, share, _, constant, round]) = fused!(FUSED, {
            let mut sums = [Lanes::ZERO; SETTINGS];
            let rest = self.back::<FUSED>(
                &kernels,
                near,
                given,
                #[inline(always)]
                |_, _, distance, gradient| {
                    for (sum, slope) in sums.iter_mut().zip(kernels.slopes::<FUSED>(distance)) {
                        *sum = gradient.multiply_add::<FUSED>(slope, *sum);
                    }
                },
            );
            (rest, sums)
        });
        let settings = [
            rough,
            smooth,
            share + d_signal * kernels.share,
            d_noise,
            constant + d_signal * kernels.constant,
            round * kernels.round * (ONE - kernels.round),
        ];
        output.copy_from_slice(settings.map(|lanes| (lanes * SETTING_SCALE).0).as_flattened());
    }

    /// The log-likelihood of a neighbourhood under any of the kernels, but for a constant. Unless `pulls` is empty, it
    /// gets the gradient for the offsets.
    pub fn likelihood(&mut self, parameters: &[f32], near: Neighbourhood, pulls: &mut [f32]) -> f32 {
        let kernels = Kernels::new(parameters, JITTER);
        self.factorise(&kernels, near);
        self.solve(&kernels, near, &[], &mut []);
        let mut shares = self.fit;
        let total = softmax(&mut shares.0);
        if pulls.is_empty() {
            return total;
        }
        fused!(
            FUSED,
            self.back::<FUSED>(
                &kernels,
                near,
                [shares, Lanes::ZERO, Lanes::ZERO, Lanes::ZERO, Lanes::ZERO],
                #[inline(always)]
                |i, j, distance, gradient| {
                    if distance > 1e-6 {
                        let [rough, smooth, ..] = kernels.slopes::<FUSED>(distance);
                        let pull = -(gradient * (rough + smooth)).sum() / (distance * distance);
                        for (pulls, along) in
                            pulls.chunks_exact_mut(near.stride).zip(near.offsets.chunks_exact(near.stride))
                        {
                            pulls[i] += pull * (along[i] - along[j]);
                            pulls[j] -= pull * (along[i] - along[j]);
                        }
                    }
                },
            )
        );
        total
    }
}
