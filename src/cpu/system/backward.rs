//! The backward pass of a solve. It gives the gradient for the kernels' settings in training, and for the neighbours'
//! offsets in the fit of a metric.

use std::array::from_fn;

use super::System;
use super::kernels::{Kernels, Lanes, ONE};
use super::neighbourhood::Neighbourhood;
use super::panels::{Column, ROWS, substitute, subtract_products};
use crate::cpu::heads::softmax;
use crate::cpu::simd::{Wide, fused};
use crate::model::neighbours::{CLOSEST, JITTER, SETTING_SCALE, SETTINGS};

/// Pairs that are no further apart than this add nothing to the offsets' gradient, which divides by their distance.
const LEAST_DISTANCE: f32 = 1e-6;

impl System {
    /// Finds the transpose of L⁻¹, and from it each neighbour's `weights`.
    #[inline(always)]
    fn invert<const FUSED: bool>(&mut self) {
        let size = self.size;
        self.inverse.clear();
        self.inverse.resize(size / ROWS * size, Column::default());
        self.weights.clear();
        for first in (0..size).step_by(ROWS) {
            let rows = &mut self.inverse[first / ROWS * size..][first..size];
            (0..ROWS).for_each(|row| rows[row].0[row] = ONE);
            substitute::<FUSED>(rows, &self.factor[first / ROWS * size..size / ROWS * size], size, first);
            let mut weights = [[Lanes::ZERO; 3]; ROWS];
            for (point, (column, Column([e, w, ..]))) in (first..).zip(rows.iter().zip(&self.solved[first..]))
            {
                let closest = if point < CLOSEST { *e } else { Lanes::ZERO };
                for (weights, inverse) in weights.iter_mut().zip(column.0) {
                    *weights = [
                        weights[0] + inverse * *e,
                        weights[1] + inverse * *w,
                        weights[2] + inverse * closest,
                    ];
                }
            }
            self.weights.extend(weights);
        }
    }

    /// Runs the backward pass of a solve with at most one target. It takes the gradients for the fit, the amplitude,
    /// the mean, the log sd and the closest neighbours' amplitude.
    ///
    /// It calls `each(i, j, distance, gradient)` with the gradient for the kernel's value at each pair i >= j. The
    /// target is point `count`, and i = j stands for the pairs within one mean of readings. Returns the rest of the
    /// gradient: that for k(0), and that for the logarithm of the noise.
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
        // Each pair stands twice in K, so the gradients for the sums of squares and the variance left are doubled.
        let [freedom, repeated] = near.repeats;
        let d_squares = (d_amplitude + d_sd - d_near - d_fit * (count as f32 + freedom)) / self.squares;
        let (d_closest, d_left) = (d_near / self.closest, d_sd / self.variance_left);
        let (mut d_signal, mut d_noise) = (d_left * (0.5 + 0.5 * jitter), d_left * 0.5);
        for first in (0..size).step_by(ROWS) {
            // This panel's rows of -K⁻¹ go into `solved`.
            let (panel, zeros) = (&self.inverse[first / ROWS * size..][first..size], [Column::default(); 2]);
            for other in (0..=first).step_by(ROWS) {
                let rows = &self.inverse[other / ROWS * size..][first..size];
                self.solved[other..][..2].copy_from_slice(&subtract_products::<FUSED, 0>(zeros, panel, rows));
                self.solved[other + 2..][..2]
                    .copy_from_slice(&subtract_products::<FUSED, 2>(zeros, panel, rows));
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
                        let (d_diagonal, weight) = (gradient * 0.5, near.weights[i]);
                        (d_signal, d_noise) =
                            (d_signal + d_diagonal * (weight + jitter), d_noise + d_diagonal * weight);
                        gradient = d_diagonal * (1.0 - weight);
                    }
                    each(i, j, self.distances[i * size + j], gradient);
                }
            }
        }
        let d_nugget =
            -((d_squares * repeated / kernels.nugget() + d_fit * freedom) / kernels.nugget()) * 0.5;
        [d_signal + d_nugget * jitter, (d_noise + d_nugget) * kernels.noise]
    }

    /// Writes the gradient for the settings' parameters to `output`, after a solve with at most one target. `given` is
    /// the gradient for the solve's first parts, and any parts that it lacks count as zero.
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

    /// Returns the log-likelihood of a neighbourhood under an equal mixture of the kernels, up to a constant. Unless
    /// `d_offsets` is empty, the gradient for the offsets is added to it.
    pub fn likelihood(&mut self, parameters: &[f32], near: Neighbourhood, d_offsets: &mut [f32]) -> f32 {
        let kernels = Kernels::new(parameters, JITTER);
        self.factorise(&kernels, near);
        self.solve(&kernels, near, &[], &mut []);
        let mut shares = self.fit;
        let total = softmax(&mut shares.0);
        if d_offsets.is_empty() {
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
                    if distance > LEAST_DISTANCE {
                        let [rough, smooth, ..] = kernels.slopes::<FUSED>(distance);
                        let per_offset = -(gradient * (rough + smooth)).sum() / (distance * distance);
                        for (d_offsets, along) in d_offsets
                            .chunks_exact_mut(near.stride)
                            .zip(near.offsets.chunks_exact(near.stride))
                        {
                            d_offsets[i] += per_offset * (along[i] - along[j]);
                            d_offsets[j] -= per_offset * (along[i] - along[j]);
                        }
                    }
                },
            )
        );
        total
    }
}
