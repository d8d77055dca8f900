//! A point's share in each slot: the softmax over a group's slots of `-|s (x - c)|^2 / 2`.
//! Slots come in sixteens, so a group is whole vectors under every instruction set.

use pulp::{Simd, WithSimd};

use super::scratch::Call;
use super::simd::exp_of_negative;
use crate::model::GROUPS;

pub fn shares(call: Call) {
    pulp::Arch::new().dispatch(Forward(call));
}

/// With `e = w (g - w . g)` and `u = s (x - c)`: the gradient is `e u s` for c, and `-sum of e u^2` for log s.
pub fn shares_back(call: Call) {
    pulp::Arch::new().dispatch(Backward(call));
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
                        squares = simd.mul_add_e_f32s(distance, distance, squares);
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

struct Backward<'a>(Call<'a>);

impl WithSimd for Backward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(call) = self;
        let ([points, shares, gradient], local) = (call.inputs(), call.plan.local());
        let (centres, sharpness) = call.weights.slots(call.plan);
        let (centres, vectors) = (S::as_simd_f32s(centres).0, local.slots / S::F32_LANES);
        for (row, output) in call.output.chunks_exact_mut(call.columns).enumerate() {
            let (d_centres, d_sharpness) = output.split_at_mut(local.centres());
            let (d_centres, x) = (S::as_mut_simd_f32s(d_centres).0, &points.row(row)[..local.x]);
            let (shares, gradient) =
                (S::as_simd_f32s(shares.row(row)).0, S::as_simd_f32s(gradient.row(row)).0);
            let mut means = [0.0; GROUPS];
            for (group, mean) in means.iter_mut().enumerate() {
                let mut sum = simd.splat_f32s(0.0);
                for at in group * vectors..(group + 1) * vectors {
                    sum = simd.mul_add_e_f32s(shares[at], gradient[at], sum);
                }
                *mean = simd.reduce_sum_f32s(sum);
            }
            for (column, (&x, sharpness)) in x.iter().zip(&sharpness).enumerate() {
                let first = column * shares.len();
                for (group, (mean, s)) in means.into_iter().zip(sharpness.0).enumerate() {
                    let (s, mut squares) = (simd.splat_f32s(s), simd.splat_f32s(0.0));
                    for at in group * vectors..(group + 1) * vectors {
                        let distance =
                            simd.mul_f32s(simd.sub_f32s(simd.splat_f32s(x), centres[first + at]), s);
                        let d_logit =
                            simd.mul_f32s(shares[at], simd.sub_f32s(gradient[at], simd.splat_f32s(mean)));
                        let pull = simd.mul_f32s(d_logit, distance);
                        d_centres[first + at] = simd.mul_f32s(pull, s);
                        squares = simd.mul_add_e_f32s(pull, distance, squares);
                    }
                    d_sharpness[column * GROUPS + group] = -simd.reduce_sum_f32s(squares);
                }
            }
        }
    }
}
