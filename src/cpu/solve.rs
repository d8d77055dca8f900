//! The eight kernels' systems on one neighbourhood, forward and backward. Each kernel is one lane of a vector.

use std::array::from_fn;

use super::heads::softmax;
use super::scratch::Call;
use super::simd::{Wide, exp_of_negative, vectorised};
use crate::model::neighbours::{
    CLOSEST, JITTER, KERNELS, NeighbourShape, SETTING_SCALE, SETTINGS, SOLVED, header,
};

pub type Lanes = Wide<KERNELS>;
const ONE: Lanes = Wide([1.0; KERNELS]);
/// Rows worked on together, so that their additions overlap.
const BLOCK: usize = 4;

#[derive(Clone, Copy)]
pub struct Neighbourhood<'a> {
    pub values: &'a [f32],
    /// `[dimensions, stride]`, from the target.
    pub offsets: &'a [f32],
    pub stride: usize,
    pub prior: f32,
}

impl<'a> Neighbourhood<'a> {
    #[inline(always)]
    fn of(shape: NeighbourShape, row: &'a [f32]) -> Self {
        Self {
            values: &row[header::LEN..][..row[header::COUNT] as usize],
            offsets: &row[shape.offsets(0)..shape.width()],
            stride: shape.offsets(1) - shape.offsets(0),
            prior: row[header::PRIOR],
        }
    }
}

/// k(r) = constant + share (1 + round a) e^-a + (1 + r² / (8 smooth²))^-4, with a = r / rough.
struct Kernels {
    per_rough: Lanes,
    per_smooth: Lanes,
    share: Lanes,
    noise: Lanes,
    constant: Lanes,
    round: Lanes,
}

impl Kernels {
    #[inline(always)]
    fn new(parameters: &[f32]) -> Self {
        let [rough, smooth, share, noise, constant, odds] =
            from_fn(|setting| (Lanes::load(&parameters[setting * KERNELS..]) * SETTING_SCALE).map(f32::exp));
        Self {
            per_rough: rough.recip(),
            per_smooth: (smooth * smooth * 8.0).recip(),
            share,
            noise,
            constant,
            round: odds / (odds + 1.0),
        }
    }

    /// A point's with itself.
    #[inline(always)]
    fn variance(&self) -> Lanes {
        (self.constant + self.share + 1.0) * (1.0 + JITTER) + self.noise
    }

    /// a, share e^-a, and the smooth part's fourth root.
    #[inline(always)]
    fn parts(&self, distance: f32) -> [Lanes; 3] {
        let a = self.per_rough * distance;
        [
            a,
            self.share * (-a).map(exp_of_negative),
            (self.per_smooth * (distance * distance).min(1e6) + 1.0).recip(),
        ]
    }

    #[inline(always)]
    fn at(&self, distance: f32) -> Lanes {
        let [a, decay, u] = self.parts(distance);
        self.constant + decay * (self.round * a + 1.0) + (u * u) * (u * u)
    }

    /// The slopes of `at` for the settings, but that the last lacks the factor round (1 - round).
    #[inline(always)]
    fn slopes(&self, distance: f32) -> [Lanes; SETTINGS] {
        let [a, decay, u] = self.parts(distance);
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

/// `from[row] - rows[row] . shared` for some rows that lie `stride` apart.
#[inline(always)]
fn less_dots(mut from: [Lanes; BLOCK], shared: &[Lanes], rows: &[Lanes], stride: usize) -> [Lanes; BLOCK] {
    let len = shared.len();
    let (a, b, c, d) =
        (&rows[..len], &rows[stride..][..len], &rows[2 * stride..][..len], &rows[3 * stride..][..len]);
    for (index, &shared) in shared.iter().enumerate() {
        from = [
            from[0] - a[index] * shared,
            from[1] - b[index] * shared,
            from[2] - c[index] * shared,
            from[3] - d[index] * shared,
        ];
    }
    from
}

#[inline(always)]
fn dot(left: &[Lanes], right: &[Lanes]) -> Lanes {
    let mut sum = Lanes::ZERO;
    for (&left, &right) in left.iter().zip(right) {
        sum = sum + left * right;
    }
    sum
}

/// One thread's room for a neighbourhood's systems.
#[derive(Default)]
pub struct System {
    count: usize,
    /// From one row to the next, in all of these: odd, so that a column spreads over the cache.
    stride: usize,
    /// Between the points, and in one more row from the target.
    distances: Vec<f32>,
    /// L with its diagonal inverted, then the rows e = L⁻¹ y and w = L⁻¹ k.
    factor: Vec<Lanes>,
    /// The transpose of L⁻¹.
    inverse: Vec<Lanes>,
    /// For each point: K⁻¹ y, K⁻¹ k, and the first for the closest points alone.
    weights: Vec<[Lanes; 3]>,
    /// e.e and its closest part, each with the prior; and the variance left at the target.
    squares: Lanes,
    closest: Lanes,
    left: Lanes,
}

impl System {
    #[inline(always)]
    fn row(&self, row: usize) -> &[Lanes] {
        &self.factor[row * self.stride..][..self.count]
    }

    /// Fit, log amplitude, mean, log sd, and the closest neighbours' relative amplitude.
    #[inline(always)]
    fn solve(&mut self, kernels: &Kernels, near: Neighbourhood) -> [Lanes; 5] {
        let (count, stride, variance) = (near.values.len(), near.values.len() | 1, kernels.variance());
        (self.count, self.stride) = (count, stride);
        self.factor.resize(self.factor.len().max((count + 2 + BLOCK) * stride), Lanes::ZERO);
        self.distances.clear();
        self.distances.resize((count + 1) * stride, 0.0);
        for row in 0..=count {
            let distances = &mut self.distances[row * stride..][..row];
            for along in near.offsets.chunks_exact(near.stride) {
                let own = if row < count { along[row] } else { 0.0 };
                for (distance, other) in distances.iter_mut().zip(along) {
                    *distance += (own - other) * (own - other);
                }
            }
            distances.iter_mut().for_each(|distance| *distance = distance.sqrt());
            let first = if row < count { row } else { count + 1 } * stride;
            for (cell, &distance) in self.factor[first..].iter_mut().zip(&*distances) {
                *cell = kernels.at(distance);
            }
        }
        for (point, &value) in near.values.iter().enumerate() {
            self.factor[point * stride + point] = variance;
            self.factor[count * stride + point] = ONE * value;
        }

        // No pivot is below the noise, but for rounding.
        let least = (kernels.noise + variance * JITTER) * 0.5;
        let (mut log_volume, mut product) = (Lanes::ZERO, ONE);
        for column in 0..count {
            let mut per_pivot = ONE;
            for first in (column..count + 2).step_by(BLOCK) {
                let rows = &self.factor[first * stride..];
                let from = [
                    rows[column],
                    rows[stride + column],
                    rows[2 * stride + column],
                    rows[3 * stride + column],
                ];
                let mut found = less_dots(from, &self.factor[column * stride..][..column], rows, stride);
                if first == column {
                    per_pivot = found[0].max(least).sqrt().recip();
                    found[0] = ONE;
                }
                for (row, found) in (first..count + 2).zip(found) {
                    self.factor[row * stride + column] = found * per_pivot;
                }
            }
            product = product * per_pivot;
            if column % 8 == 7 || column + 1 == count {
                (log_volume, product) = (log_volume - product.map(f32::ln), ONE);
            }
        }

        let (e, w, closest) = (self.row(count), self.row(count + 1), count.min(CLOSEST));
        let mean = dot(e, w);
        (self.squares, self.closest, self.left) =
            (dot(e, e) + near.prior, dot(&e[..closest], e) + near.prior, (variance - dot(w, w)).max(least));
        let amplitude = (self.squares / (count + 1) as f32).map(f32::ln) * 0.5;
        let near = (self.closest / (closest + 1) as f32).map(f32::ln) * 0.5 - amplitude;
        [
            -(amplitude * count as f32) - log_volume,
            amplitude,
            mean,
            self.left.map(f32::ln) * 0.5 + amplitude,
            near,
        ]
    }

    /// Takes the gradient for what [`solve`](Self::solve) gave, and calls `each(i, j, distance, gradient)` for the kernel's
    /// value at each pair i > j, where the target is point `count`. Returns the gradient for the variance.
    #[inline(always)]
    fn back(
        &mut self,
        [d_fit, d_amplitude, d_mean, d_sd, d_near]: [Lanes; 5],
        mut each: impl FnMut(usize, usize, f32, Lanes),
    ) -> Lanes {
        let (count, stride) = (self.count, self.stride);
        self.inverse.clear();
        self.inverse.resize((count + BLOCK) * stride, Lanes::ZERO);
        for first in (0..count).step_by(BLOCK) {
            for row in first..count {
                let own = &self.factor[row * stride..][..=row];
                let unit = from_fn(|column| if first + column == row { ONE } else { Lanes::ZERO });
                let found =
                    less_dots(unit, &own[first..row], &self.inverse[first * stride + first..], stride);
                for (column, found) in (first..).zip(found) {
                    self.inverse[column * stride + row] = found * own[row];
                }
            }
        }
        self.weights.clear();
        for point in 0..count {
            let (own, e) = (&self.inverse[point * stride..][point..count], &self.row(count)[point..]);
            let closest = &own[..count.min(CLOSEST).saturating_sub(point)];
            self.weights.push([dot(own, e), dot(own, &self.row(count + 1)[point..]), dot(closest, e)]);
        }

        // Twice the gradients for the sums of squares and for the variance left, since each pair stands twice in K.
        let d_squares = (d_amplitude + d_sd - d_near - d_fit * count as f32) / self.squares;
        let (d_closest, d_left) = (d_near / self.closest, d_sd / self.left);
        let mut d_variance = d_left * 0.5;
        for (i, &[alpha, beta, gamma]) in self.weights.iter().enumerate() {
            each(count, i, self.distances[count * stride + i], d_mean * alpha - d_left * beta);
            let by =
                [-(d_squares * alpha + d_mean * beta), d_left * beta - d_mean * alpha, -(d_closest * gamma)];
            let own = &self.inverse[i * stride..][i..count];
            for first in (0..=i).step_by(BLOCK) {
                let negated =
                    less_dots([Lanes::ZERO; BLOCK], own, &self.inverse[first * stride + i..], stride);
                for (j, negated) in (first..=i).zip(negated) {
                    let gradient = dot(&by, &self.weights[j]) + d_fit * negated;
                    if j < i {
                        each(i, j, self.distances[i * stride + j], gradient)
                    } else {
                        d_variance = d_variance + gradient * 0.5
                    }
                }
            }
        }
        d_variance
    }

    /// The log-likelihood of a neighbourhood under any of the kernels, but for a constant. Unless `pulls` is empty, it
    /// gets the gradient for the offsets.
    pub fn likelihood(&mut self, parameters: &[f32], near: Neighbourhood, pulls: &mut [f32]) -> f32 {
        vectorised!({
            let kernels = Kernels::new(parameters);
            let mut shares = self.solve(&kernels, near)[0];
            let (total, count) = (softmax(&mut shares.0), self.count);
            if !pulls.is_empty() {
                self.back(
                    [shares, Lanes::ZERO, Lanes::ZERO, Lanes::ZERO, Lanes::ZERO],
                    #[inline(always)]
                    |i, j, distance, gradient| {
                        if i < count && distance > 1e-6 {
                            let [rough, smooth, ..] = kernels.slopes(distance);
                            let pull = -(gradient * (rough + smooth)).sum() / (distance * distance);
                            for (pulls, along) in pulls
                                .chunks_exact_mut(near.stride)
                                .zip(near.offsets.chunks_exact(near.stride))
                            {
                                pulls[i] += pull * (along[i] - along[j]);
                                pulls[j] -= pull * (along[i] - along[j]);
                            }
                        }
                    },
                );
            }
            total
        })
    }
}

pub fn solve(call: Call) {
    let ([rows], shape, mut system) = (call.inputs(), call.plan.neighbours(), System::default());
    vectorised!({
        let kernels = Kernels::new(&call.weights.parameters[call.plan.layout.own..]);
        for (row, output) in call.output.chunks_exact_mut(call.columns).enumerate() {
            let solved = system.solve(&kernels, Neighbourhood::of(shape, rows.row(row)));
            output[..SOLVED].copy_from_slice(solved.map(|lanes| lanes.0).as_flattened());
            output[SOLVED..].copy_from_slice(&rows.row(row)[..header::LEN]);
        }
    });
}

pub fn solve_back(call: Call) {
    let ([rows, gradients], shape, mut system) = (call.inputs(), call.plan.neighbours(), System::default());
    vectorised!({
        let kernels = Kernels::new(&call.weights.parameters[call.plan.layout.own..]);
        for (series, members) in call.series(0) {
            for row in members {
                let given =
                    gradients.row(if gradients.columns < SOLVED { series } else { row }).as_chunks().0;
                system.solve(&kernels, Neighbourhood::of(shape, rows.row(row)));
                let mut sums = [Lanes::ZERO; SETTINGS];
                let d_variance = system.back(
                    from_fn(|part| given.get(part).map_or(Lanes::ZERO, |&lanes| Wide(lanes))),
                    #[inline(always)]
                    |_, _, distance, gradient| {
                        for (sum, slope) in sums.iter_mut().zip(kernels.slopes(distance)) {
                            *sum = *sum + gradient * slope;
                        }
                    },
                );
                let [rough, smooth, share, _, constant, round] = sums;
                let own = d_variance * (1.0 + JITTER);
                let settings = [
                    rough,
                    smooth,
                    share + own * kernels.share,
                    d_variance * kernels.noise,
                    constant + own * kernels.constant,
                    round * kernels.round * (ONE - kernels.round),
                ];
                call.output[row * call.columns..][..call.columns]
                    .copy_from_slice(settings.map(|lanes| (lanes * SETTING_SCALE).0).as_flattened());
            }
        }
    });
}
