//! The local mean's kernels for single points: what a context point adds to the slots, and the features that a target
//! makes of the sums that it reads.
//!
//! `docs/model.md` has the equations. The eight groups are the lanes of one vector.

use super::call::Call;
use super::simd::{Wide, vectorised};
use crate::model::GROUPS;
use crate::plan::{MASS_FLOOR, RIDGE, TINY_MASS, VARIANCE_FLOOR};

type Groups = Wide<GROUPS>;

/// Writes each context point's payload for every group: the group's channels of the representation, and then the
/// moments of x and y.
pub fn payload(call: Call) {
    let ([context, representation], shape, local) = (call.inputs(), &call.plan.shape, call.plan.local());
    let numbers = shape.numbers.len();
    let mut moments = Vec::new();
    for (row, output) in call.output.chunks_exact_mut(call.columns).enumerate() {
        let (x, rest) = context.row(row).split_at(local.x);
        moments.clear();
        for block in 0..local.blocks {
            let y = if numbers > 0 { rest[block] } else { 0.0 };
            let p = if shape.flags > 0 { rest[numbers + block] } else { 1.0 };
            moments.push([p, p * y, p * y * y, 1.0]);
            moments.extend(x.iter().map(|x| [p * x, p * x * x, p * x * y, 0.0]));
        }
        let mut channels = representation.row(row).as_chunks().0.iter();
        for slot in output.chunks_exact_mut(local.width()) {
            let (channel_cells, moment_cells) = slot.as_chunks_mut().0.split_at_mut(local.channels / 4);
            channel_cells.iter_mut().for_each(|four| *four = channels.next().copied().unwrap_or([0.0; 4]));
            moment_cells.iter_mut().zip(&moments).for_each(|(four, moments)| *four = *moments);
        }
    }
}

/// The local mass, mean and spread of one output around a target.
struct Neighbourhood {
    per_mass: Groups,
    floored_mass: Groups,
    /// The equations' q, which is near 0 with no point nearby and near 1 with any.
    trust: Groups,
    mean: Groups,
    mean_square: Groups,
    spread: Groups,
}

impl Neighbourhood {
    #[inline(always)]
    fn of([mass, sum, squares, _]: [Groups; 4]) -> Self {
        let (per_mass, floored_mass) = ((mass + TINY_MASS).recip(), mass + MASS_FLOOR);
        let (mean, mean_square) = (sum * per_mass, squares * per_mass);
        let spread = ((mean_square - mean * mean).at_least_zero() + VARIANCE_FLOOR).sqrt();
        Self { per_mass, floored_mass, trust: mass / floored_mass, mean, mean_square, spread }
    }
}

/// The local linear fit along one x column. Lengths are multiplied by the group's sharpness.
struct Line {
    /// The means of x, x^2 and x y.
    means: [Groups; 3],
    offset: Groups,
    variance: Groups,
    slope: Groups,
}

impl Line {
    #[inline(always)]
    fn of(near: &Neighbourhood, sums: [Groups; 4], s: Groups, x: f32) -> Self {
        let means @ [mean, square, product] =
            [sums[0] * near.per_mass, sums[1] * near.per_mass, sums[2] * near.per_mass];
        let variance = s * s * (square - mean * mean).at_least_zero() + RIDGE;
        Self { means, offset: s * (mean - x), variance, slope: s * (product - mean * near.mean) / variance }
    }
}

/// Turns the sums that each target has read into the decoder's inputs, and appends the target's row to them.
pub fn features(call: Call) {
    let ([targets, read], local) = (call.inputs(), call.plan.local());
    let ((_, sharpness), width) = (call.weights.slots(call.plan), local.width());
    vectorised!(for (row, output) in call.output.chunks_exact_mut(call.columns).enumerate() {
        let (read, target) = (read.row(row), targets.row(row));
        output[read.len()..].copy_from_slice(target);
        let scale = (Groups::gather(&read[local.channels + 3..], width) + MASS_FLOOR).recip();
        scale_channels(read, scale, local.channels, output);
        for block in (0..local.blocks).map(|block| local.block(block)) {
            let near = Neighbourhood::of(gather(read, block, width));
            let (q, log_mass) = (near.trust, near.floored_mass.map(f32::ln));
            scatter([q * near.mean, log_mass / 3.0, q * near.spread, q], output, block, width);
            for (column, &s) in sharpness.iter().enumerate() {
                let at = block + 4 * (1 + column);
                let Line { offset, variance, slope, .. } =
                    Line::of(&near, gather(read, at, width), s, target[column]);
                scatter([q * offset, q * variance.sqrt(), q * slope, -q * offset * slope], output, at, width);
            }
        }
    });
}

/// Turns the features' gradient into the gradients for the sums that were read and for the log sharpness.
pub fn features_back(call: Call) {
    let ([targets, read, gradient], local) = (call.inputs(), call.plan.local());
    let ((_, sharpness), width) = (call.weights.slots(call.plan), local.width());
    vectorised!(for (row, output) in call.output.chunks_exact_mut(call.columns).enumerate() {
        let (read, gradient, target) = (read.row(row), gradient.row(row), targets.row(row));
        let (output, d_sharpness) = output.split_at_mut(read.len());
        d_sharpness.fill(0.0);
        let scale = (Groups::gather(&read[local.channels + 3..], width) + MASS_FLOOR).recip();
        scale_channels(gradient, scale, local.channels, output);
        let mut d_live = -channel_products(read, gradient, local.channels) * scale * scale;
        for block in (0..local.blocks).map(|block| local.block(block)) {
            let near = Neighbourhood::of(gather(read, block, width));
            let (g, q, per_mass) = (gather(gradient, block, width), near.trust, near.per_mass);
            let mut d_trust = g[0] * near.mean + g[2] * near.spread + g[3];
            let d_square = g[2] * q / (near.spread * 2.0);
            let mut d_mean = g[0] * q - near.mean * d_square * 2.0;
            // Every mean is a sum divided by the mass, so each adds `-gradient * mean / mass` to the mass's gradient.
            let mut against_mass = d_square * near.mean_square;
            for (column, &s) in sharpness.iter().enumerate() {
                let at = block + 4 * (1 + column);
                let Line { means, offset, variance, slope } =
                    Line::of(&near, gather(read, at, width), s, target[column]);
                let (h, root) = (gather(gradient, at, width), variance.sqrt());
                d_trust = d_trust + h[0] * offset + h[1] * root + h[2] * slope - h[3] * offset * slope;
                let (d_offset, d_slope) = (q * (h[0] - h[3] * slope), q * (h[2] - h[3] * offset));
                let d_variance = q * h[1] / (root * 2.0) - d_slope * slope / variance;
                let (d_xx, d_xy) = (d_variance * s * s, d_slope * s / variance);
                let d_x = d_offset * s - means[0] * d_xx * 2.0 - near.mean * d_xy;
                d_mean = d_mean - means[0] * d_xy;
                against_mass = against_mass + d_x * means[0] + d_xx * means[1] + d_xy * means[2];
                scatter([d_x * per_mass, d_xx * per_mass, d_xy * per_mass, Groups::ZERO], output, at, width);
                let d_log_s = d_offset * offset + d_slope * slope + d_variance * (variance - RIDGE) * 2.0;
                let sums = &mut d_sharpness[column * GROUPS..];
                (Groups::load(sums) + d_log_s).store(sums);
            }
            let through_floor = (d_trust * MASS_FLOOR / near.floored_mass + g[1] / 3.0) / near.floored_mass;
            let d_mass = through_floor - (against_mass + d_mean * near.mean) * per_mass;
            scatter([d_mass, d_mean * per_mass, d_square * per_mass, d_live], output, block, width);
            d_live = Groups::ZERO;
        }
    });
}

/// Multiplies each group's channels by its scale.
#[inline(always)]
fn scale_channels(from: &[f32], scale: Groups, channels: usize, to: &mut [f32]) {
    let width = from.len() / GROUPS;
    for (group, scale) in scale.0.into_iter().enumerate() {
        let from = from[group * width..][..channels].as_chunks::<4>().0;
        for (to, from) in to[group * width..].as_chunks_mut().0.iter_mut().zip(from) {
            *to = (Wide(*from) * scale).0;
        }
    }
}

/// Returns the dot product of the channels of `left` and `right` in each group.
#[inline(always)]
fn channel_products(left: &[f32], right: &[f32], channels: usize) -> Groups {
    let (width, mut products) = (left.len() / GROUPS, Groups::ZERO);
    for (group, product) in products.0.iter_mut().enumerate() {
        let pairs =
            left[group * width..][..channels].as_chunks().0.iter().zip(right[group * width..].as_chunks().0);
        let Wide([a, b, c, d]) =
            pairs.fold(Wide::ZERO, |sum, (left, right)| sum + Wide(*left) * Wide(*right));
        *product = (a + c) + (b + d);
    }
    products
}

/// Returns the four values at offset `at` of every group, as four vectors across the groups.
#[inline(always)]
fn gather(row: &[f32], at: usize, width: usize) -> [Groups; 4] {
    let mut values = [Groups::ZERO; 4];
    for group in 0..GROUPS {
        for (values, value) in values.iter_mut().zip(Wide::<4>::load(&row[group * width + at..]).0) {
            values.0[group] = value;
        }
    }
    values
}

/// Writes four vectors to offset `at` of every group. It is the reverse of [`gather`].
#[inline(always)]
fn scatter([a, b, c, d]: [Groups; 4], row: &mut [f32], at: usize, width: usize) {
    for group in 0..GROUPS {
        Wide([a.0[group], b.0[group], c.0[group], d.0[group]]).store(&mut row[group * width + at..]);
    }
}
