//! Records with floods, pulses, spikes and shifts.

use super::matern::matern;
use super::places::Places;
use super::{TARGETS, padded};
use crate::{Episode, Random};

/// Returns a quiet record with a few sudden events and short gaps, or `None` if no target was hidden.
///
/// Random targets would seldom lie in an event, so the targets are the hidden steps beside the largest jumps. That
/// choice depends on the context alone, and so teaches no bias.
pub fn eventful(random: &mut Random) -> Option<Episode> {
    let steps = random.log_integer(30, 1000);
    let spacing = 1.0 / steps as f64;
    let columns = vec![(0..steps).map(|step| (step as f64 * spacing) as f32).collect()];
    let places = Places { columns, spacing, are_stations: false, repeated: false };
    let (length, smoothness) = (random.log_uniform(1.5 * spacing, 1.0), random.log_uniform(0.3, 3.0));
    let (mut y, noise) =
        (matern(random, &places, length, smoothness, 1.0, 1.0), random.log_uniform(0.03, 3.0));
    y.iter_mut().for_each(|y| *y += noise * random.normal());

    let height =
        noise.hypot(1.0) * random.log_uniform(3.0, 500.0) * if random.chance(0.8) { 1.0 } else { -1.0 };
    let (usual, relative_noise) = (random.integer(0, 4), random.log_uniform(0.002, 0.1));
    for _ in 0..random.log_integer(1, 1 + steps / 40) {
        let kind = if random.chance(0.8) { usual } else { random.integer(0, 4) };
        let start = if kind == 4 { steps - random.log_integer(2, steps) } else { random.integer(0, steps) };
        let (rise, fall, offset) =
            (random.log_uniform(0.2, 4.0), random.log_uniform(1.0, 15.0), random.uniform(0.0, 1.0));
        let height = height * random.log_uniform(0.4, 1.0);
        for (step, y) in y.iter_mut().enumerate() {
            let time = step as f64 - start as f64 + offset;
            // The kinds are a flood, a bell, a plateau, a single outlier and a lasting shift.
            let share = match kind {
                0 if time < 0.0 => (-(time / rise).powi(2)).exp(),
                0 => (-time / fall).exp(),
                1 => (-(time / (1.0 + rise)).powi(2)).exp(),
                2 => f64::from((0.0..2.0 * fall).contains(&time)),
                3 => f64::from(step == start),
                _ => f64::from(time >= 0.0),
            };
            *y += height * share * (1.0 + relative_noise * random.normal());
        }
    }

    let ahead = steps - if random.chance(0.5) { random.log_integer(1, 8) } else { 0 };
    let (chance, mut gap) = (random.log_uniform(0.05, 0.2), 0usize);
    let (hidden, seen): (Vec<usize>, Vec<usize>) = (0..steps).partition(|&step| {
        gap =
            if gap == 0 && random.chance(chance) { random.log_integer(1, 3) } else { gap.saturating_sub(1) };
        gap > 0 || step >= ahead
    });
    let with_range = |step: usize| {
        let next = seen.partition_point(|&observed| observed < step);
        let around = &seen[next.saturating_sub(4)..seen.len().min(next + 4)];
        crate::model::extent(around.iter().map(|&step| y[step])).map(|[low, high]| (step, low, high - low))
    };
    let mut targets = Vec::from_iter(hidden.into_iter().filter_map(with_range));
    targets.sort_by(|a, b| b.2.total_cmp(&a.2));
    let x = |step: usize| padded([step as f64 * spacing]);
    let mut episode = Episode::default();
    seen.iter().for_each(|&step| episode.push_context(&x(step), &[y[step]]));
    for &(step, low, swing) in targets.iter().take(TARGETS) {
        // An event that is wholly hidden would dominate the gradient: see `clamp_targets`.
        episode.push_target(&x(step), &[y[step].clamp(low - 3.0 * swing, low + 4.0 * swing)]);
    }
    (!targets.is_empty()).then_some(episode)
}
