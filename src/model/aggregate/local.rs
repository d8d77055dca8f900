//! The local mean: sums around learned places along x, which keep detail.

use crate::Random;
use crate::model::layout::TensorLayout;
use crate::model::{Layout, padded};
use crate::plan::{Builder, Matrix, Op, Rows, Wiring, split_live};

/// The number of groups in the local mean. Each group has separate slots and a separate sharpness.
pub const GROUPS: usize = 8;
/// With one x column, the slots' first centres cover standardised x from `-REACH` to `REACH`.
const REACH: f64 = 2.2;

/// The sizes of the local mean.
///
/// One slot holds `channels` of the representation. Then, for each block, it holds `[p, p y, p y^2, 1]` and, for each
/// of the `x` columns, `[p x, p x^2, p x y, 0]`. There is a block for each number, and at least one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LocalShape {
    pub slots: usize,
    pub x: usize,
    pub channels: usize,
    pub blocks: usize,
}

impl LocalShape {
    pub fn new(slots: usize, x: usize, representation: usize, numbers: usize) -> Self {
        Self { slots, x, channels: padded(representation.div_ceil(GROUPS)), blocks: numbers.max(1) }
    }

    /// Returns the layouts of the local mean's tensors, whose parameters start at `first`.
    pub fn places(self, first: usize) -> Vec<TensorLayout<'static>> {
        let Self { slots, x, .. } = self;
        // The file has the x column last; the back ends want it first.
        let centre = move |i| first + i % x * GROUPS * slots + i / x;
        let sharpness = move |i| first + self.centres() + i % x * GROUPS + i / x;
        vec![
            TensorLayout::new("slots.centres", vec![GROUPS, slots, x], centre),
            TensorLayout::new("slots.log_sharpness", vec![GROUPS, x], sharpness),
        ]
    }

    /// Returns the number of values in a slot, which is also the number of features that each group gives.
    pub fn width(&self) -> usize {
        self.block(self.blocks)
    }

    /// Returns the offset of a block within a slot.
    pub fn block(&self, index: usize) -> usize {
        self.channels + index * 4 * (1 + self.x)
    }

    /// Returns the number of parameters in the centres, which are `[x, GROUPS, slots]`.
    pub fn centres(&self) -> usize {
        self.x * GROUPS * self.slots
    }

    /// Returns the number of parameters: the centres, and then the log sharpness as `[x, GROUPS]`.
    pub fn parameters(&self) -> usize {
        self.centres() + self.x * GROUPS
    }
}

/// Wires the four phases of a model with the local mean. Writing and reading are each other's backward pass.
pub fn wire(plan: &mut Builder, local: LocalShape, context: Matrix, targets: Matrix) -> Wiring {
    let Layout { encoder, decoder, aggregate_offset: slot_parameters, .. } = plan.layout.clone();
    let (shares, values) = (GROUPS * local.slots, GROUPS * local.width());
    let slots = shares * local.width();

    let encoded = plan.layers(split_live(context).0, &encoder, false);
    let r = encoded[encoder.len()];
    let payload = plan.stage(Op::Payload, &[context, r], Rows::Context, values);
    let context_shares = plan.stage(Op::Shares, &[context], Rows::Context, shares);
    let sums = plan.stage(Op::SlotWrite, &[context, context_shares, payload], Rows::Series, slots);
    let write = plan.end_phase();

    let target_shares = plan.stage(Op::Shares, &[targets], Rows::Targets, shares);
    let found = plan.stage(Op::SlotRead, &[targets, target_shares, sums], Rows::Targets, values);
    let features = plan.stage(Op::Features, &[targets, found], Rows::Targets, values + targets.columns);
    let decoded = plan.layers(features, &decoder, false);
    let outputs = decoded[decoder.len()];
    let read = plan.end_phase();

    let (truth, d_outputs) = plan.heads(outputs);
    let d_first = plan.network_back(d_outputs, &decoded, &decoder);
    let d_features = plan.backward(&[d_first], decoder[0].offset, values);
    let sharpness = GROUPS * local.x;
    let both = plan.stage(Op::FeaturesBack, &[targets, found, d_features], Rows::Targets, values + sharpness);
    let d_found = both.slice(0, values);
    plan.total(both.slice(values, sharpness), slot_parameters + local.centres());
    plan.stage(Op::SharesBack, &[targets, target_shares, d_found, sums], Rows::Targets, 0);
    let sums_gradient = plan.stage(Op::SlotWrite, &[targets, target_shares, d_found], Rows::Series, slots);
    let read_back = plan.end_phase();

    plan.stage(Op::SharesBack, &[context, context_shares, payload, sums_gradient], Rows::Context, 0);
    let d_r =
        plan.stage(Op::ChannelRead, &[context, context_shares, sums_gradient], Rows::Context, r.columns);
    plan.network_back(d_r, &encoded, &encoder);
    Wiring { phases: [write, read, read_back, plan.end_phase()], sums, outputs, truth, sums_gradient }
}

/// Sets a new model's centres and log sharpness. The groups' sharpness runs geometrically from the most that the slots'
/// spacing allows to one that sees the whole series.
pub fn place_slots(local: LocalShape, random: &mut Random, flat: &mut [f32]) {
    let sharpest = match local.x {
        1 => local.slots as f64 / 3.0,
        columns => (local.slots as f64).powf(1.0 / columns as f64) / 2.0,
    };
    for group in 0..GROUPS {
        let centres =
            if local.x == 1 { even_centres(local.slots, random) } else { scattered_centres(local, random) };
        let along = group as f64 / (GROUPS - 1) as f64;
        let log_sharpness = (1.0 - along) * sharpest.ln() + along * 0.6f64.ln();
        for column in 0..local.x {
            flat[local.centres() + column * GROUPS + group] = log_sharpness as f32;
            for (slot, centre) in centres.iter().enumerate() {
                flat[(column * GROUPS + group) * local.slots + slot] = centre[column] as f32;
            }
        }
    }
}

/// Returns evenly spaced centres along one x column, all shifted by a random part of their spacing.
fn even_centres(slots: usize, random: &mut Random) -> Vec<Vec<f64>> {
    let spacing = 2.0 * REACH / (slots - 1) as f64;
    let start = -REACH + random.uniform(-0.5, 0.5) * spacing;
    (0..slots).map(|slot| vec![start + slot as f64 * spacing]).collect()
}

/// Returns centres that cover several x columns evenly and favour none. Each is the random candidate that is farthest
/// from the centres before it. Corners hold little data, so the box is only as wide as a standardised uniform column.
fn scattered_centres(local: LocalShape, random: &mut Random) -> Vec<Vec<f64>> {
    let reach = 3f64.sqrt();
    let mut centres: Vec<Vec<f64>> = Vec::new();
    for _ in 0..local.slots {
        let candidates = (0..16).map(|_| {
            let candidate: Vec<f64> = (0..local.x).map(|_| random.uniform(-reach, reach)).collect();
            let distance =
                |other: &Vec<f64>| other.iter().zip(&candidate).map(|(a, b)| (a - b).powi(2)).sum();
            (centres.iter().map(distance).fold(f64::MAX, f64::min), candidate)
        });
        let farthest = candidates.max_by(|(a, _), (b, _)| a.total_cmp(b));
        centres.extend(farthest.map(|(_, centre)| centre));
    }
    centres
}
