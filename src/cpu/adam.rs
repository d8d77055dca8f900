//! The sum of the lanes' gradients, gradient clipping and Adam. All work in blocks of a fixed size, so that the number
//! of threads changes no result.

use rayon::prelude::*;

use super::simd::{Floats, Wide, add_to, vectorised};
use crate::backend::{BETA1, BETA2, EPSILON, Step};

/// The parameters in one unit of parallel work.
const BLOCK: usize = 16_384;
/// A smaller moment is set to zero. A dead unit's moments decay toward denormal numbers, which are many times slower.
const LEAST_MOMENT: f32 = 1e-30;

/// The optimiser's state. [`State`](crate::backend::State) describes the fields.
#[derive(Default)]
pub struct Adam {
    pub moments: [Vec<f32>; 2],
    pub corrections: [f32; 2],
}

/// Sums `lanes` into `total`, and returns the squared norm of its first `parameters` values.
pub fn add_lanes(total: &mut [f32], lanes: &[&Floats], parameters: usize) -> f32 {
    let blocks = total.par_chunks_mut(BLOCK).enumerate().map(|(block, total)| {
        vectorised!({
            for lane in lanes {
                add_to(total, &lane[block * BLOCK..]);
            }
            let counted = total.len().min(parameters.saturating_sub(block * BLOCK));
            let (wide, rest) = total[..counted].as_chunks::<32>();
            let squares = wide.iter().fold(Wide::ZERO, |sum, values| sum + Wide(*values) * Wide(*values));
            squares.0.iter().sum::<f32>() + rest.iter().map(|value| value * value).sum::<f32>()
        })
    });
    blocks.collect::<Vec<f32>>().iter().sum()
}

impl Adam {
    /// Clips a gradient that is laid out as `Plan::gradient_len` describes, and takes one step along it. Returns the
    /// mean loss, or NaN if the gradient is not finite.
    pub fn update(
        &mut self,
        parameters: &mut [f32],
        gradient: &[f32],
        squared_norm: f32,
        step: &Step,
    ) -> f32 {
        let (loss, count) = (gradient[parameters.len()], gradient[parameters.len() + 1].max(1.0));
        let norm = squared_norm.sqrt() / count;
        let scale = step.clip.map_or(1.0, |clip| (clip / (norm + 1e-6)).min(1.0)) / count;
        self.step(parameters, gradient, scale, step.rate);
        if norm.is_finite() { loss / count } else { f32::NAN }
    }

    /// Takes one step of Adam, with `scale` times `gradient` as the gradient.
    pub fn step(&mut self, parameters: &mut [f32], gradient: &[f32], scale: f32, rate: f32) {
        let (new1, new2) = ((1.0 - BETA1) as f32, (1.0 - BETA2) as f32);
        self.corrections[0] += new1 * (1.0 - self.corrections[0]);
        self.corrections[1] += new2 * (1.0 - self.corrections[1]);
        let (rate, unbias) = (rate / self.corrections[0], self.corrections[1].sqrt().recip());

        let [first, second] = &mut self.moments;
        let blocks = (
            parameters.par_chunks_mut(BLOCK),
            gradient.par_chunks(BLOCK),
            first.par_chunks_mut(BLOCK),
            second.par_chunks_mut(BLOCK),
        );
        blocks.into_par_iter().for_each(|(parameters, gradient, first, second)| {
            vectorised!(for (((parameter, g), m), v) in
                parameters.iter_mut().zip(gradient).zip(first).zip(second)
            {
                let g = g * scale;
                *m = flushed(*m + new1 * (g - *m));
                *v = flushed(*v + new2 * (g * g - *v));
                *parameter -= rate * *m / (v.sqrt() * unbias + EPSILON as f32);
            });
        });
    }
}

/// Returns the moment, or zero if its size is below [`LEAST_MOMENT`].
#[inline(always)]
fn flushed(moment: f32) -> f32 {
    if moment.abs() < LEAST_MOMENT { 0.0 } else { moment }
}
