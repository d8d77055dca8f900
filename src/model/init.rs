//! A new model's weights.

use super::{GROUPS, Layout, LocalShape};
use crate::Random;

/// Slots cover standardised x from minus this to plus this.
const REACH: f64 = 2.2;
/// Training steps use the streams from 0 upward.
const STREAM: u64 = u64::MAX;

/// Layers as PyTorch's `nn.Linear` starts them: uniform within 1 / sqrt(inputs).
pub fn parameters(layout: &Layout, local: Option<LocalShape>, seed: u64) -> Vec<f32> {
    let mut random = Random::new(seed, STREAM);
    let mut flat = vec![0.0; layout.len];
    for layer in layout.encoder.iter().chain(&layout.decoder) {
        let bound = (layer.fan_in() as f64).sqrt().recip();
        for output in 0..layer.outputs {
            let weights = (0..layer.fan_in()).map(|input| layer.weight(output, input));
            for position in weights.chain([layer.bias() + output]) {
                flat[position] = random.uniform(-bound, bound) as f32;
            }
        }
    }
    if let Some(local) = local {
        place_slots(local, &mut random, &mut flat[layout.slots..]);
    }
    flat
}

/// Groups run geometrically from as sharp as their slots' spacing allows to one that sees the whole series.
fn place_slots(local: LocalShape, random: &mut Random, flat: &mut [f32]) {
    let sharpest = match local.x {
        1 => local.slots as f64 / 3.0,
        columns => (local.slots as f64).powf(1.0 / columns as f64) / 2.0,
    };
    for group in 0..GROUPS {
        let centres = if local.x == 1 { evenly(local.slots, random) } else { scattered(local, random) };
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

fn evenly(slots: usize, random: &mut Random) -> Vec<Vec<f64>> {
    let spacing = 2.0 * REACH / (slots - 1) as f64;
    let start = -REACH + random.uniform(-0.5, 0.5) * spacing;
    (0..slots).map(|slot| vec![start + slot as f64 * spacing]).collect()
}

/// Each centre is the candidate farthest from those before it: even cover that favours no column. Corners hold little
/// data, so the box is only as wide as a uniform column.
fn scattered(local: LocalShape, random: &mut Random) -> Vec<Vec<f64>> {
    let reach = 3f64.sqrt();
    let mut centres: Vec<Vec<f64>> = Vec::new();
    for _ in 0..local.slots {
        let candidates = (0..16).map(|_| {
            let candidate: Vec<f64> = (0..local.x).map(|_| random.uniform(-reach, reach)).collect();
            let distance =
                |other: &Vec<f64>| other.iter().zip(&candidate).map(|(a, b)| (a - b).powi(2)).sum();
            (centres.iter().map(distance).fold(f64::MAX, f64::min), candidate)
        });
        let farthest = candidates.max_by(|a, b| a.0.total_cmp(&b.0));
        centres.extend(farthest.map(|(_, centre)| centre));
    }
    centres
}
