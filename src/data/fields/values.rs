//! The values of a generated field at its places: measurements or counts.

use std::f64::consts::TAU;

use super::TARGETS;
use super::matern::matern;
use super::places::Places;
use crate::Random;

/// Returns measurements at the places: a Matern field, to which each of several effects is added at random.
pub fn values(random: &mut Random, places: &Places) -> Vec<f64> {
    let (spacing, dimensions) = (places.spacing, places.columns.len());
    let field = |random: &mut Random, lengths: [f64; 2], smoothness: [f64; 2], stretch: f64| {
        let (length, smoothness) = (
            random.log_uniform(lengths[0], lengths[1].max(lengths[0])),
            random.log_uniform(smoothness[0], smoothness[1]),
        );
        matern(random, places, length, smoothness, stretch, 1.0)
    };
    let stretch = if random.chance(0.6) { 1.0 } else { random.log_uniform(1.0, 2.5) };
    // With many columns, real data is mostly a smooth function plus noise.
    let is_smooth = random.chance([0.35, 0.1, 0.5, 0.7][dimensions - 1]);
    let mut y = if is_smooth {
        field(random, [(3.0 * spacing).min(0.3), 1.5], [3.0, 20.0], stretch)
    } else if dimensions == 2 {
        // Maps return to their mean sooner than records.
        field(random, [(1.5 * spacing).min(0.3), 0.5], [0.3, 3.0], stretch)
    } else {
        field(random, [(1.5 * spacing).min(0.3), 1.0], [0.3, 3.0], stretch)
    };
    if !is_smooth && random.chance(0.65) {
        let (finer, height) =
            (field(random, [0.5 * spacing, 0.12], [0.3, 3.0], stretch), random.log_uniform(0.05, 1.5));
        let (envelope, contrast) =
            (field(random, [4.0 * spacing, 0.5], [2.0, 3.0], 1.0), random.uniform(0.0, 0.7));
        y.iter_mut()
            .zip(finer.iter().zip(envelope))
            .for_each(|(y, (finer, envelope))| *y += height * finer * (contrast * envelope).exp());
    }
    if places.are_stations && random.chance(0.5) {
        let (height, seed) = (random.log_uniform(0.1, 5.0), random.integer(0, 1 << 30) as u64);
        let station_offset = |across: &f32| Random::new(seed, across.to_bits().into()).normal();
        y.iter_mut().zip(&places.columns[1]).for_each(|(y, across)| *y += height * station_offset(across));
    }
    if (dimensions == 1 || places.are_stations) && random.chance(0.2) {
        let (period, height, overtone) = (
            random.log_uniform(5.0, 200.0) * spacing,
            random.log_uniform(0.3, 8.0),
            random.uniform(0.0, 0.6),
        );
        let phases = [0, 1].map(|_| random.uniform(0.0, TAU));
        let angles = places.columns[0].iter().map(|&x| TAU * f64::from(x) / period);
        y.iter_mut().zip(angles).for_each(|(y, angle)| {
            *y = *y / height + (angle + phases[0]).sin() + overtone * (2.0 * angle + phases[1]).sin()
        });
    }
    if random.chance(0.15) {
        let slope = random.normal() * random.log_uniform(1.0, 10.0);
        y.iter_mut().zip(&places.columns[0]).for_each(|(y, &x)| *y += slope * (f64::from(x) - 0.5));
    }
    // Noise comes before the warp or after it: in skewed data it mostly grows with the level.
    let noise = if is_smooth && random.chance(0.25) {
        // This is a precise instrument.
        random.log_uniform(0.001, 0.05)
    } else if places.repeated || random.chance(0.7) {
        random.log_uniform(if is_smooth { 0.002 } else { 0.01 }, if is_smooth { 0.8 } else { 1.5 })
    } else {
        0.0
    };
    let (is_heavy_tailed, is_before_warp) = (random.chance(0.25), random.chance(0.6));
    let add_noise = |y: &mut [f64], random: &mut Random, size: f64| {
        for y in y.iter_mut().filter(|_| size > 0.0) {
            let tail = if is_heavy_tailed {
                0.7 * (3.0 / (0..3).map(|_| random.normal().powi(2)).sum::<f64>()).sqrt()
            } else {
                1.0
            };
            *y += size * tail * random.normal();
        }
    };
    add_noise(&mut y, random, if is_before_warp { noise } else { 0.0 });
    warp(random, places, &mut y);
    let spread = crate::model::Moments::of(y.iter().copied()).map_or(0.0, |moments| moments.sd);
    add_noise(&mut y, random, if is_before_warp { 0.0 } else { noise * spread });
    clamp_targets(places, &mut y);
    // Targets of exactly zero are jittered. A point mass has unbounded likelihood, and would dominate the loss.
    let context = y.len() - TARGETS;
    y[context..].iter_mut().filter(|y| **y == 0.0).for_each(|y| *y = 0.01 * spread * random.normal());
    if random.chance(0.08) {
        let step = spread * random.log_uniform(0.005, 0.2);
        y[..context].iter_mut().filter(|_| step > 0.0).for_each(|y| *y = (*y / step).round() * step);
    }
    // Seen closely enough, any smooth record or counter is a steep line with little on it.
    if dimensions == 1 && random.chance(0.15) {
        let (slope, bend) =
            (spread * random.normal() * random.log_uniform(10.0, 1000.0), 0.1 * random.normal());
        y.iter_mut()
            .zip(places.columns[0].iter().map(|&x| f64::from(x)))
            .for_each(|(y, x)| *y += slope * x * (1.0 + bend * x));
    }
    if y.len() > 60 && random.chance(0.05) {
        for point in random.choose(context.div_ceil(150), context) {
            y[point] += spread * random.normal().signum() * random.log_uniform(3.0, 100.0);
        }
    }
    y
}

/// Returns counts of events at a rate that drifts, from one in a hundred places to dozens at each. As with sales or
/// showers, each event may bring an amount of random size.
pub fn counts(random: &mut Random, places: &Places) -> Vec<f64> {
    // Showers are short and far between, so that a dry neighbourhood says little of a gap.
    let has_showers = places.spacing < 0.005 && random.chance(0.5);
    let (length, usual, contrast) = if has_showers {
        (
            places.spacing * random.log_uniform(1.5, 15.0),
            random.log_uniform(0.002, 0.1),
            random.uniform(1.5, 3.0),
        )
    } else {
        (
            random.log_uniform((2.0 * places.spacing).min(0.5), 1.5),
            random.log_uniform(0.01, 8.0),
            random.log_uniform(0.04, 1.6),
        )
    };
    let smoothness = random.log_uniform(0.4, 2.0);
    let field = matern(random, places, length, smoothness, 1.0, 1.0);
    let (batch, is_whole) =
        (if random.chance(0.4) { 0.0 } else { random.log_uniform(0.3, 8.0) }, random.chance(0.7));
    // As with rain, the sizes may have a long tail.
    let tail = if random.chance(0.5) { random.uniform(0.3, 1.2) } else { 0.0 };
    // Demand dies away more often than it takes off.
    let drift = if !has_showers && random.chance(0.8) { random.uniform(-4.0, 1.0) } else { 0.0 };
    let mut count = |(level, &x): (f64, &f32)| {
        let trend = drift * (f64::from(x).min(2.0) - 0.5);
        let (rate, mut total) =
            ((usual * (contrast * level + trend).exp()).min(if has_showers { 4.0 } else { 50.0 }), 0.0);
        let batch = batch * (tail * random.normal()).exp();
        let mut exponential = || -random.uniform(1e-12, 1.0).ln();
        let mut time = exponential();
        while time < rate {
            let size = batch * exponential();
            total += if is_whole || batch == 0.0 { 1.0 + size.floor() } else { size };
            time += exponential();
        }
        total
    };
    let mut y = Vec::from_iter(field.into_iter().zip(&places.columns[0]).map(&mut count));
    clamp_targets(places, &mut y);
    // Targets are jittered around their whole numbers, since a point mass would dominate the loss.
    let context = y.len() - TARGETS;
    let spread = crate::model::Moments::of(y.iter().copied()).map_or(0.0, |moments| moments.sd);
    for y in &mut y[context..] {
        *y += if *y == 0.0 {
            0.02 * spread * random.normal()
        } else {
            f64::from(is_whole) * random.uniform(-0.5, 0.5)
        };
    }
    y
}

/// Clamps the targets to the context's range plus a margin, which is wider for a few points and far outside them. The
/// model's Gaussians are limited in width, so a more extreme target would dominate its batch's gradient.
fn clamp_targets(places: &Places, y: &mut [f64]) {
    let (context, targets) = y.split_at_mut(y.len() - TARGETS);
    let [low, high] = crate::model::extent(context.iter().copied()).unwrap_or_default();
    for (y, &x) in targets.iter_mut().zip(&places.columns[0][context.len()..]) {
        let room = 1.5 * (high - low) * (1.0 + 30.0 / context.len() as f64) * f64::from(x).max(1.0);
        *y = y.clamp(low - room, high + room);
    }
}

/// Applies one non-linear change to about half of the fields: skew, saturation, censoring, steps or surges.
fn warp(random: &mut Random, places: &Places, y: &mut [f64]) {
    let (strength, sign) = (random.uniform(0.0, 1.0), if random.chance(0.8) { 1.0 } else { -1.0 });
    match random.uniform(0.0, 1.0) {
        ..0.2 => y.iter_mut().for_each(|y| *y = sign * ((0.2 + 0.8 * strength) * y.min(5.0)).exp()),
        ..0.27 => y.iter_mut().for_each(|y| *y = ((1.0 + 3.0 * strength) * *y).tanh() + 0.2 * *y),
        ..0.32 => y.iter_mut().for_each(|y| *y = (*y + 1.5 - 2.0 * strength).max(0.0)),
        // Like rain, this is mostly zero.
        ..0.39 => y.iter_mut().for_each(|y| *y = (*y - 1.5 * strength).max(0.0).powf(1.5)),
        ..0.45 => {
            let (length, height, level) =
                (random.log_uniform(0.05, 0.5), 2.0 * random.normal(), 0.5 * random.normal());
            let height = height * if random.chance(0.3) { random.log_uniform(1.0, 30.0) } else { 1.0 };
            let regions = matern(random, places, length, 1.5, 1.0, 0.3);
            y.iter_mut().zip(regions).for_each(|(y, region)| *y += height * f64::from(region > level));
        }
        ..0.48 => {
            let (length, height) =
                (random.log_uniform(3.0, 60.0) * places.spacing, random.log_uniform(3.0, 100.0));
            let surges = matern(random, places, length.min(0.3), 2.0, 1.0, 0.3);
            y.iter_mut()
                .zip(surges)
                .for_each(|(y, surge)| *y += height * (surge - 0.5 - strength).max(0.0).powi(2));
        }
        _ => {}
    }
}
