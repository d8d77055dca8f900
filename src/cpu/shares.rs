//! A point's share in each slot: the softmax over a group's slots of `-|s (x - c)|^2 / 2`.
//! Slots come in sixteens, so a group is whole vectors under every instruction set.

use pulp::{Simd, WithSimd};

use super::call::Call;
use super::scratch::View;
use super::simd::{Wide, exp_of_negative, multiply_add};
use crate::model::{GROUPS, LocalShape};

/// Writes each point's share in every slot, as `[GROUPS, slots]`.
pub fn shares(call: Call) {
    super::simd::arch().dispatch(Forward(call));
}

struct Forward<'a>(Call<'a>);

impl WithSimd for Forward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(call) = self;
        let ([points], local) = (call.inputs(), call.plan.local());
        let (centres, sharpness) = call.weights.slots(call.plan);
        let (centres, vectors) = (S::as_simd_f32s(centres).0, local.slots / S::F32_LANES);

        for (row, logits) in call.output.chunks_exact_mut(call.columns).enumerate() {
            let (x, logits) = (&points.row(row)[..local.x], S::as_mut_simd_f32s(logits).0);
            for group in 0..GROUPS {
                let (logits, mut top) =
                    (&mut logits[group * vectors..][..vectors], simd.splat_f32s(f32::MIN));
                for (vector, logit) in logits.iter_mut().enumerate() {
                    let mut squares = simd.splat_f32s(0.0);
                    for (column, (&x, s)) in x.iter().zip(&sharpness).enumerate() {
                        let apart = simd.sub_f32s(
                            simd.splat_f32s(x),
                            centres[(column * GROUPS + group) * vectors + vector],
                        );
                        let distance = simd.mul_f32s(apart, simd.splat_f32s(s.0[group]));
                        squares = multiply_add(simd, distance, distance, squares);
                    }
                    *logit = simd.mul_f32s(squares, simd.splat_f32s(-0.5));
                    top = simd.max_f32s(top, *logit);
                }
                let top = simd.splat_f32s(simd.reduce_max_f32s(top));
                for logit in logits {
                    *logit = simd.sub_f32s(*logit, top);
                }
            }
        }
        for value in call.output.iter_mut() {
            *value = exp_of_negative(*value);
        }
        for shares in S::as_mut_simd_f32s(call.output).0.chunks_exact_mut(vectors) {
            let mut sum = simd.splat_f32s(0.0);
            for share in shares.iter() {
                sum = simd.add_f32s(sum, *share);
            }
            let scale = simd.splat_f32s(simd.reduce_sum_f32s(sum).recip());
            for share in shares {
                *share = simd.mul_f32s(*share, scale);
            }
        }
    }
}

/// The backward pass of one group's shares, which adds to the gradient for its centres c and its log sharpness.
///
/// Let w be the shares, g their gradient, `e = w (g - w . g)` the logits' gradient, and `u = s (x - c)`. The gradient
/// is then the sum of `e u s` for c, and minus the sum of `e u^2` for log s.
pub struct Backward<'a> {
    pub local: LocalShape,
    pub group: usize,
    pub points: View<'a>,
    pub shares: View<'a>,
    /// The group's g, as `[points, slots]`. It is overwritten with e.
    pub d_shares: &'a mut [f32],
    pub centres: &'a [f32],
    pub sharpness: &'a [Wide<GROUPS>],
    /// The parameters' gradient, from the first centre on.
    pub gradient: &'a mut [f32],
}

impl WithSimd for Backward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { local, group, points, shares, d_shares, centres, sharpness, gradient } = self;
        let (d_logits, vectors, zero) =
            (S::as_mut_simd_f32s(d_shares).0, local.slots / S::F32_LANES, simd.splat_f32s(0.0));
        for (row, d_logits) in d_logits.chunks_exact_mut(vectors).enumerate() {
            let (shares, mut sum) = (S::as_simd_f32s(&shares.row(row)[group * local.slots..]).0, zero);
            for (&d_logit, &share) in d_logits.iter().zip(shares) {
                sum = multiply_add(simd, share, d_logit, sum);
            }
            let mean = simd.splat_f32s(simd.reduce_sum_f32s(sum));
            for (d_logit, &share) in d_logits.iter_mut().zip(shares) {
                *d_logit = simd.mul_f32s(share, simd.sub_f32s(*d_logit, mean));
            }
        }
        let (d_centres, d_sharpness) = gradient.split_at_mut(local.centres());
        let (centres, d_centres) = (S::as_simd_f32s(centres).0, S::as_mut_simd_f32s(d_centres).0);
        for (column, sharpness) in sharpness.iter().enumerate() {
            let s = simd.splat_f32s(sharpness.0[group]);
            for vector in 0..vectors {
                let (at, mut sums, mut squares) = ((column * GROUPS + group) * vectors + vector, zero, zero);
                for (d_logits, &x) in
                    d_logits.chunks_exact(vectors).zip(points.from(0, column).iter().step_by(points.stride))
                {
                    let distance = simd.mul_f32s(simd.sub_f32s(simd.splat_f32s(x), centres[at]), s);
                    let weighted = simd.mul_f32s(d_logits[vector], distance);
                    (sums, squares) =
                        (simd.add_f32s(sums, weighted), multiply_add(simd, weighted, distance, squares));
                }
                d_centres[at] = multiply_add(simd, sums, s, d_centres[at]);
                d_sharpness[column * GROUPS + group] -= simd.reduce_sum_f32s(squares);
            }
        }
    }
}
