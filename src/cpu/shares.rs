//! A point's share in each slot: the softmax over a group's slots of `-|s (x - c)|^2 / 2`.

use super::scratch::Call;
use super::simd::{Wide, exp_of_negative, vectorised};
use crate::model::GROUPS;

/// Slots come in sixteens.
type Slots = Wide<16>;

pub fn shares(call: Call) {
    let ([points], local) = (call.inputs(), call.plan.local());
    let (centres, sharpness) = call.weights.slots(call.plan);
    vectorised!(for (row, logits) in call.output.chunks_exact_mut(call.columns).enumerate() {
        logits.fill(0.0);
        for (column, &x) in points.row(row)[..local.x].iter().enumerate() {
            let centres = centres[column * call.columns..].chunks_exact(local.slots);
            for ((logits, centres), s) in
                logits.chunks_exact_mut(local.slots).zip(centres).zip(sharpness[column].0)
            {
                for (logits, centres) in logits.as_chunks_mut().0.iter_mut().zip(centres.as_chunks().0) {
                    let distance = (Slots::load(&[x; 16]) - Wide(*centres)) * s;
                    *logits = (Wide(*logits) - distance * distance * 0.5).0;
                }
            }
        }
        softmax_each_group(logits, local.slots);
    });
}

/// Each pass covers all groups, so that one group's slow reduction overlaps the next one's.
#[inline(always)]
fn softmax_each_group(row: &mut [f32], slots: usize) {
    for logits in row.chunks_exact_mut(slots) {
        // No logit is above +0, so the greatest has the least bits, and whole numbers may be compared in any order.
        let top = f32::from_bits(logits.iter().fold(u32::MAX, |least, logit| least.min(logit.to_bits())));
        for logits in logits.as_chunks_mut().0 {
            *logits = (Slots::load(logits) - top).0;
        }
    }
    for value in row.iter_mut() {
        *value = exp_of_negative(*value);
    }
    for shares in row.chunks_exact_mut(slots) {
        let shares = shares.as_chunks_mut().0;
        let scale = total(shares.iter().fold(Slots::ZERO, |sum, shares| sum + Wide(*shares))).recip();
        for shares in shares {
            *shares = (Wide(*shares) * scale).0;
        }
    }
}

/// With `e = w (g - w . g)` and `u = s (x - c)`: the gradient is `e u s` for c, and `-sum of e u^2` for log s.
pub fn shares_back(call: Call) {
    let ([points, shares, gradient], local) = (call.inputs(), call.plan.local());
    let (centres, sharpness) = call.weights.slots(call.plan);
    vectorised!(for (row, output) in call.output.chunks_exact_mut(call.columns).enumerate() {
        let (d_centres, d_sharpness) = output.split_at_mut(local.centres());
        let groups =
            shares.row(row).chunks_exact(local.slots).zip(gradient.row(row).chunks_exact(local.slots));
        for (group, (shares, gradient)) in groups.enumerate() {
            let pairs = shares.as_chunks().0.iter().zip(gradient.as_chunks().0);
            let mean = total(pairs.clone().fold(Slots::ZERO, |sum, (w, g)| sum + Wide(*w) * Wide(*g)));
            for (column, &x) in points.row(row)[..local.x].iter().enumerate() {
                let (s, first) = (sharpness[column].0[group], (column * GROUPS + group) * local.slots);
                let mut squares = Slots::ZERO;
                for (chunk, (w, g)) in pairs.clone().enumerate() {
                    let at = first + 16 * chunk;
                    let distance = (Slots::load(&[x; 16]) - Slots::load(&centres[at..])) * s;
                    let pull = Wide(*w) * (Wide(*g) - mean) * distance;
                    (pull * s).store(&mut d_centres[at..]);
                    squares = squares + pull * distance;
                }
                d_sharpness[column * GROUPS + group] = -total(squares);
            }
        }
    });
}

#[inline(always)]
fn total(Wide(values): Slots) -> f32 {
    let Wide(eight) = Wide::<8>::load(&values) + Wide::load(&values[8..]);
    let Wide([a, b, c, d]) = Wide::load(&eight) + Wide::load(&eight[4..]);
    (a + c) + (b + d)
}
