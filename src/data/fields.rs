//! The fields and records behind the `general` model: of every roughness, at two scales, warped, stepped, noisy or
//! counted; seen on grids, at random, in clusters, along lines and in replicates, with holes, ahead and far outside.
//! Units do not matter, since that model scales by its context.
//!
//! A field of fewer dimensions than [`COLUMNS`] leaves the other columns at zero.

use std::f64::consts::TAU;

use crate::cpu::simd::vectorised;
use crate::{Episode, Random};

pub const COLUMNS: usize = 4;
const TARGETS: usize = 24;
/// Waves for each halving of the wavelength, by dimensions.
const WAVES_AN_OCTAVE: [usize; COLUMNS] = [8, 14, 20, 24];

/// Places in the unit cube, as `[dimensions][points]`.
struct Places {
    columns: Vec<Vec<f32>>,
    /// The distance at which they are about as dense as the context.
    spacing: f64,
    /// Whether they are stations through time, which is the first dimension.
    lined: bool,
    /// Whether each is measured several times, so that there must be noise.
    repeated: bool,
}

pub fn draw(random: &mut Random) -> Episode {
    std::iter::repeat_with(|| try_draw(random)).flatten().next().expect("the draws never end")
}

fn try_draw(random: &mut Random) -> Option<Episode> {
    if random.chance(0.05) {
        return eventful(random);
    }
    let dimensions = [1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 4][random.integer(0, 12)];
    let size = match random.uniform(0.0, 1.0) {
        ..0.06 => random.log_integer(2, 12),
        0.8.. if dimensions == 2 => random.log_integer(2000, 40_000),
        0.95.. => random.log_integer(3000, 8000),
        _ => random.log_integer(12, 3000),
    };
    let lined = size > 40 && random.chance([0.0, 0.22, 0.45, 0.25][dimensions - 1]);
    let is_log = dimensions == 1 && random.chance(0.25);
    let (places, context) = match lined {
        _ if is_log => log(random),
        true => lines(random, dimensions, size),
        false if size > 8 && random.chance(0.1) => replicates(random, dimensions, size)?,
        false => sites(random, dimensions, size)?,
    };
    let is_counted = random.chance(if is_log {
        0.65
    } else if dimensions == 1 {
        0.15
    } else {
        0.05
    });
    let values = if is_counted { counts(random, &places) } else { values(random, &places) };
    if values[..context].iter().all(|&value| value == values[0]) {
        return None;
    }
    let mut episode = Episode::default();
    for (point, &value) in values.iter().enumerate() {
        let x: [f64; COLUMNS] =
            std::array::from_fn(|column| places.columns.get(column).map_or(0.0, |x| x[point].into()));
        if point < context { episode.push_context(&x, &[value]) } else { episode.push_target(&x, &[value]) }
    }
    Some(episode)
}

/// A quiet record with a few sudden events and short gaps. Random targets would seldom lie in an event, so these are the
/// hidden steps beside the largest jumps. That choice looks at the context alone, and so teaches no bias.
fn eventful(random: &mut Random) -> Option<Episode> {
    let steps = random.log_integer(30, 1000);
    let spacing = 1.0 / steps as f64;
    let columns = vec![(0..steps).map(|step| (step as f64 * spacing) as f32).collect()];
    let places = Places { columns, spacing, lined: false, repeated: false };
    let (length, smoothness) = (random.log_uniform(1.5 * spacing, 1.0), random.log_uniform(0.3, 3.0));
    let (mut y, noise) =
        (matern(random, &places, length, smoothness, 1.0, 1.0), random.log_uniform(0.03, 3.0));
    y.iter_mut().for_each(|y| *y += noise * random.normal());

    let height =
        noise.hypot(1.0) * random.log_uniform(3.0, 500.0) * if random.chance(0.8) { 1.0 } else { -1.0 };
    let (usual, flutter) = (random.integer(0, 4), random.log_uniform(0.002, 0.1));
    for _ in 0..random.log_integer(1, 1 + steps / 40) {
        let kind = if random.chance(0.8) { usual } else { random.integer(0, 4) };
        let start = if kind == 4 { steps - random.log_integer(2, steps) } else { random.integer(0, steps) };
        let (rise, fall, offset) =
            (random.log_uniform(0.2, 4.0), random.log_uniform(1.0, 15.0), random.uniform(0.0, 1.0));
        let height = height * random.log_uniform(0.4, 1.0);
        for (step, y) in y.iter_mut().enumerate() {
            let time = step as f64 - start as f64 + offset;
            // A flood, a bell, a plateau, a lone wild value, or a lasting shift.
            let share = match kind {
                0 if time < 0.0 => (-(time / rise).powi(2)).exp(),
                0 => (-time / fall).exp(),
                1 => (-(time / (1.0 + rise)).powi(2)).exp(),
                2 => f64::from((0.0..2.0 * fall).contains(&time)),
                3 => f64::from(step == start),
                _ => f64::from(time >= 0.0),
            };
            *y += height * share * (1.0 + flutter * random.normal());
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
        let next = seen.partition_point(|&own| own < step);
        let around = &seen[next.saturating_sub(4)..seen.len().min(next + 4)];
        crate::model::extent(around.iter().map(|&step| y[step])).map(|[low, high]| (step, low, high - low))
    };
    let mut targets = Vec::from_iter(hidden.into_iter().filter_map(with_range));
    targets.sort_by(|a, b| b.2.total_cmp(&a.2));
    let x = |step: usize| -> [f64; COLUMNS] {
        std::array::from_fn(|column| if column == 0 { step as f64 * spacing } else { 0.0 })
    };
    let mut episode = Episode::default();
    seen.iter().for_each(|&step| episode.push_context(&x(step), &[y[step]]));
    for &(step, low, swing) in targets.iter().take(TARGETS) {
        // An event that is wholly hidden is too great a surprise: see `hold_targets`.
        episode.push_target(&x(step), &[y[step].clamp(low - 3.0 * swing, low + 4.0 * swing)]);
    }
    (!targets.is_empty()).then_some(episode)
}

/// As [`sites`], for a record at even steps whose targets lie in one stretch: a gap, or the steps ahead.
fn log(random: &mut Random) -> (Places, usize) {
    let context =
        if random.chance(0.7) { random.log_integer(12, 200) } else { random.log_integer(200, 4000) };
    let length = if random.chance(0.75) {
        random.log_integer(2, context / 2)
    } else {
        random.log_integer(context / 4, 2 * context)
    };
    let start = if random.chance(0.7) { context } else { random.integer(1, context - 1) };
    let steps = (0..start).chain(start + length..context + length);
    let steps = steps.chain((0..TARGETS).map(|_| start + random.integer(0, length - 1)));
    let spacing = 1.0 / (context + length) as f64;
    let columns = vec![steps.map(|step| (step as f64 * spacing) as f32).collect()];
    (Places { columns, spacing, lined: false, repeated: false }, context)
}

/// As [`sites`], for transects, boreholes, or stations through time. Targets lie on a line, beside one, or anywhere.
fn lines(random: &mut Random, dimensions: usize, size: usize) -> (Places, usize) {
    // A survey is about as wide as it is long. Its lines may bend, and there may be samples between them.
    let is_survey = random.chance(if dimensions == 2 { 0.7 } else { 0.3 });
    let count = random.log_integer(2, (size / 8).min(60));
    let apart = if is_survey { random.log_uniform(0.4, 3.0) } else { random.log_uniform(0.3, 30.0) };
    let (length, even) = (size / count, random.chance(0.4));
    let across =
        |random: &mut Random| Vec::from_iter((1..dimensions).map(|_| apart * random.uniform(0.0, 1.0)));
    let mut starts: Vec<Vec<f64>> = (0..count).map(|_| across(random)).collect();
    if even && dimensions == 2 {
        starts = (0..count).map(|line| vec![apart * line as f64 / (count - 1) as f64]).collect();
    }
    let (spacing, gap) = (1.0 / length as f64, apart / (count as f64).powf(1.0 / (dimensions - 1) as f64));
    let bend = if is_survey && random.chance(0.6) { gap * random.log_uniform(0.005, 0.5) } else { 0.0 };
    let turns = random.log_uniform(2.0, 20.0);
    let mut columns = vec![Vec::new(); dimensions];
    let mut push = |along: f64, start: &[f64], aside: f64| {
        columns[0].push(along as f32);
        for (column, x) in columns[1..].iter_mut().zip(start) {
            column.push((x + aside + bend * (turns * along + 40.0 * x).sin()) as f32);
        }
    };
    (0..count * length)
        .for_each(|point| push((point % length) as f64 * spacing, &starts[point / length], 0.0));
    let samples = if is_survey && random.chance(0.25) { random.log_integer(5, 300) } else { 0 };
    (0..samples).for_each(|_| push(random.uniform(0.0, 1.0), &across(random), 0.0));
    for target in 0..TARGETS {
        let (line, along) = (&starts[random.integer(0, count - 1)], random.uniform(0.0, 1.0));
        match target % 4 {
            0 => push(along, line, 0.0),
            1 if is_survey => push(along, line, gap * random.log_uniform(0.005, 0.3) * random.normal()),
            _ => push(along, &across(random), 0.0),
        }
    }
    (Places { columns, spacing, lined: !is_survey, repeated: false }, count * length + samples)
}

/// As [`sites`], but some or all are measured several times, and a third of the targets are at one of them. Now and then there is only one.
fn replicates(random: &mut Random, dimensions: usize, size: usize) -> Option<(Places, usize)> {
    let times = random.log_integer(2, (size / 3).min(100));
    if random.chance(0.05) {
        let columns = vec![vec![0.5; times + TARGETS]; dimensions];
        return Some((Places { columns, spacing: 0.1, lined: false, repeated: true }, times));
    }
    let share = if random.chance(0.5) { 1.0 } else { random.log_uniform(0.01, 0.5) };
    let (mut places, context) =
        sites(random, dimensions, (size as f64 / (1.0 + share * (times - 1) as f64)) as usize)?;
    let mut points = Vec::from_iter(0..context);
    for point in 0..context {
        points.extend(std::iter::repeat_n(point, if random.chance(share) { times - 1 } else { 0 }));
    }
    let readings = points.len();
    points.extend(
        (0..TARGETS)
            .map(|target| if target % 3 == 0 { random.integer(0, context - 1) } else { context + target }),
    );
    for x in &mut places.columns {
        *x = points.iter().map(|&point| x[point]).collect();
    }
    Some((Places { repeated: true, ..places }, readings))
}

/// A context of about `size` points and then the targets, and how many the context has.
fn sites(random: &mut Random, dimensions: usize, size: usize) -> Option<(Places, usize)> {
    let (on_grid, clustered) = (dimensions <= 2 && random.chance(0.45), size > 30 && random.chance(0.2));
    let seen = if on_grid && random.chance(0.7) {
        1.0 - random.log_uniform(0.01, 0.5)
    } else {
        random.uniform(0.6, 0.9)
    };
    let side = ((size + 2) as f64 / seen * if clustered { 2.0 } else { 1.0 })
        .powf(1.0 / dimensions as f64)
        .ceil() as usize;
    let count = if on_grid {
        side.pow(dimensions as u32)
    } else {
        (size as f64 / seen * if clustered { 2.0 } else { 1.0 }) as usize + 4
    };
    let column = |dimension: u32| {
        let place = |point: usize| {
            if on_grid {
                (point / side.pow(dimension) % side) as f64 / side as f64
            } else {
                random.uniform(0.0, 1.0)
            }
        };
        (0..count).map(place).map(|x| x as f32).collect()
    };
    let all = Places {
        columns: (0..dimensions as u32).map(column).collect(),
        spacing: 1.0 / side as f64,
        lined: false,
        repeated: false,
    };
    let pattern = |random: &mut Random, longest: f64| {
        let (length, smoothness) = (
            random.log_uniform(1.5 * all.spacing, longest.max(2.0 * all.spacing)),
            random.log_uniform(0.6, 3.0),
        );
        matern(random, &all, length, smoothness, 1.0, 0.3)
    };
    let density = clustered.then(|| (pattern(random, 0.2), random.uniform(0.7, 2.5)));
    let longest = if size > 300 || dimensions == 1 { 0.3 } else { 0.15 };
    let holes = (size > 8 && random.chance(if on_grid { 0.75 } else { 0.45 }))
        .then(|| (pattern(random, longest), random.uniform(0.2, 1.4)));

    // A hole that is being sampled has a few points in it, and then ever more.
    let strays = if size > 100 && random.chance(0.45) { random.log_uniform(0.005, 0.3) } else { 0.0 };
    let (mut context, mut between, mut inside) = (Vec::new(), Vec::new(), Vec::new());
    for point in 0..count {
        let chance = density
            .as_ref()
            .map_or(1.0, |(field, contrast)| (contrast * (field[point] - 0.8)).exp().min(1.0));
        if holes.as_ref().is_some_and(|(field, level)| field[point] > *level) {
            if random.chance(strays) { &mut context } else { &mut inside }.push(point);
        } else if random.chance(seen * chance) {
            context.push(point);
        } else if random.chance(chance.sqrt()) {
            between.push(point);
        }
    }
    if context.len() < 2 || between.len() + inside.len() == 0 {
        return None;
    }
    let mut places = Places {
        columns: all.columns.iter().map(|x| context.iter().map(|&point| x[point]).collect()).collect(),
        ..all
    };
    // Most forecasts and map edges are near the data, and a few targets are many times its extent away.
    let furthest = if random.chance(0.15) { 30.0 } else { 1.0f64 };
    let beyond = if random.chance(0.3) {
        random.log_uniform(all.spacing, furthest.max(2.0 * all.spacing))
    } else {
        0.0
    };
    for target in 0..TARGETS {
        let among =
            if between.is_empty() || (!inside.is_empty() && random.chance(0.7)) { &inside } else { &between };
        // Some are at an observed place again, some anywhere, and some beyond the data.
        let among = if target == 0 { &context } else { among };
        let point = among[random.integer(0, among.len() - 1)];
        let nudge =
            if target > 0 && (target % 4 == 1 || among.len() < TARGETS) { all.spacing / 2.0 } else { 0.0 };
        for (dimension, (own, x)) in places.columns.iter_mut().zip(&all.columns).enumerate() {
            let outside = dimension == 0 && beyond > 0.0 && target % 2 == 1;
            own.push(if outside {
                1.0 + random.uniform(0.0, beyond)
            } else {
                f64::from(x[point]) + random.uniform(-nudge, nudge)
            } as f32);
        }
    }
    Some((places, context.len()))
}

fn values(random: &mut Random, places: &Places) -> Vec<f64> {
    let (spacing, dimensions) = (places.spacing, places.columns.len());
    let field = |random: &mut Random, lengths: [f64; 2], smoothness: [f64; 2], stretch: f64| {
        let (length, smoothness) = (
            random.log_uniform(lengths[0], lengths[1].max(lengths[0])),
            random.log_uniform(smoothness[0], smoothness[1]),
        );
        matern(random, places, length, smoothness, stretch, 1.0)
    };
    let stretch = if random.chance(0.6) { 1.0 } else { random.log_uniform(1.0, 2.5) };
    // With many columns, data is mostly a smooth law and noise.
    let lawful = random.chance([0.35, 0.1, 0.5, 0.7][dimensions - 1]);
    let mut y = if lawful {
        field(random, [(3.0 * spacing).min(0.3), 1.5], [3.0, 20.0], stretch)
    } else {
        field(random, [(1.5 * spacing).min(0.3), 1.0], [0.3, 3.0], stretch)
    };
    if !lawful && random.chance(0.65) {
        let (finer, height) =
            (field(random, [0.5 * spacing, 0.12], [0.3, 3.0], stretch), random.log_uniform(0.05, 1.0));
        let (swell, contrast) =
            (field(random, [4.0 * spacing, 0.5], [2.0, 3.0], 1.0), random.uniform(0.0, 0.7));
        y.iter_mut()
            .zip(finer.iter().zip(swell))
            .for_each(|(y, (finer, swell))| *y += height * finer * (contrast * swell).exp());
    }
    if places.lined && random.chance(0.5) {
        let (height, seed) = (random.log_uniform(0.1, 5.0), random.integer(0, 1 << 30) as u64);
        let own = |across: &f32| Random::new(seed, across.to_bits().into()).normal();
        y.iter_mut().zip(&places.columns[1]).for_each(|(y, across)| *y += height * own(across));
    }
    if (dimensions == 1 || places.lined) && random.chance(0.2) {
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
    let noise = if lawful && random.chance(0.25) {
        // A good instrument.
        random.log_uniform(0.001, 0.05)
    } else if places.repeated || random.chance(0.7) {
        random.log_uniform(if lawful { 0.002 } else { 0.01 }, if lawful { 0.8 } else { 1.5 })
    } else {
        0.0
    };
    let (heavy, early) = (random.chance(0.25), random.chance(0.6));
    let add_noise = |y: &mut [f64], random: &mut Random, size: f64| {
        for y in y.iter_mut().filter(|_| size > 0.0) {
            let tail = if heavy {
                0.7 * (3.0 / (0..3).map(|_| random.normal().powi(2)).sum::<f64>()).sqrt()
            } else {
                1.0
            };
            *y += size * tail * random.normal();
        }
    };
    add_noise(&mut y, random, if early { noise } else { 0.0 });
    warp(random, places, &mut y);
    let spread = crate::model::Moments::of(y.iter().copied()).map_or(0.0, |moments| moments.sd);
    add_noise(&mut y, random, if early { 0.0 } else { noise * spread });
    hold_targets(places, &mut y);
    // Targets never tie exactly, or a spike of no width would outweigh all else that the model could learn.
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

/// Events at a rate that drifts, from one in a hundred places to dozens at each. Like sales or showers, each may bring a
/// batch of some size.
fn counts(random: &mut Random, places: &Places) -> Vec<f64> {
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
    // Demand dies away more often than it takes off.
    let drift = if !has_showers && random.chance(0.4) { random.uniform(-4.0, 1.0) } else { 0.0 };
    let mut count = |(level, &x): (f64, &f32)| {
        let trend = drift * (f64::from(x).min(2.0) - 0.5);
        let (rate, mut total) =
            ((usual * (contrast * level + trend).exp()).min(if has_showers { 4.0 } else { 50.0 }), 0.0);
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
    hold_targets(places, &mut y);
    // Targets are spread around their whole numbers, or a spike of no width would outweigh all else.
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

/// Keeps the targets within some widths of the context's range: more for a few points, and far outside them. No Gaussian
/// may be wide enough for a greater surprise, whose gradient would drown the rest of its batch.
fn hold_targets(places: &Places, y: &mut [f64]) {
    let (context, targets) = y.split_at_mut(y.len() - TARGETS);
    let [low, high] = crate::model::extent(context.iter().copied()).unwrap_or_default();
    for (y, &x) in targets.iter_mut().zip(&places.columns[0][context.len()..]) {
        let room = 1.5 * (high - low) * (1.0 + 30.0 / context.len() as f64) * f64::from(x).max(1.0);
        *y = y.clamp(low - room, high + room);
    }
}

/// Skews, saturates, cuts off, steps or floods some fields.
fn warp(random: &mut Random, places: &Places, y: &mut [f64]) {
    let (strength, sign) = (random.uniform(0.0, 1.0), if random.chance(0.8) { 1.0 } else { -1.0 });
    match random.uniform(0.0, 1.0) {
        ..0.2 => y.iter_mut().for_each(|y| *y = sign * ((0.2 + 0.8 * strength) * y.min(5.0)).exp()),
        ..0.27 => y.iter_mut().for_each(|y| *y = ((1.0 + 3.0 * strength) * *y).tanh() + 0.2 * *y),
        ..0.32 => y.iter_mut().for_each(|y| *y = (*y + 1.5 - 2.0 * strength).max(0.0)),
        // Like rain: mostly none.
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

/// A Matern field of unit variance as a sum of waves, `detail` times the usual number in each octave. What is finer than
/// a sixteenth of the spacing is noise.
fn matern(
    random: &mut Random,
    places: &Places,
    length: f64,
    smoothness: f64,
    stretch: f64,
    detail: f64,
) -> Vec<f64> {
    let dimensions = places.columns.len();
    let step = 1.0 / (WAVES_AN_OCTAVE[dimensions - 1] as f64 * detail);
    let power = |k: f64| {
        k.powi(dimensions as i32)
            * (1.0 + k * k / (2.0 * smoothness)).powf(-smoothness - dimensions as f64 / 2.0)
    };
    let (lowest, finest) = (0.1, 16.0 * detail * length / places.spacing);
    let waves = ((finest.max(8.0) / lowest).log2() / step) as usize;
    let frequencies: Vec<f64> =
        (0..waves).map(|wave| lowest * (step * (wave as f64 + random.uniform(0.0, 1.0))).exp2()).collect();
    // The power falls by 2^(-2 smoothness) an octave from there on.
    let rest = power(frequencies[waves - 1]) / ((2.0 * smoothness * step).exp2() - 1.0);
    let total = frequencies.iter().map(|&k| power(k)).sum::<f64>() + rest;

    let direction = |random: &mut Random| {
        let vector: Vec<f64> = (0..dimensions).map(|_| random.normal()).collect();
        let norm = super::gp::dot(&vector, &vector).sqrt();
        vector.into_iter().map(|part| part / norm).collect::<Vec<_>>()
    };
    let (grain, count) = (direction(random), places.columns[0].len());
    let (mut sums, mut turns) = (vec![0.0f32; count], vec![0.0f32; count]);
    for k in frequencies.into_iter().filter(|&k| power(k) > 1e-12 * total) {
        let (own, height) =
            (direction(random), (random.normal().hypot(random.normal()) * (power(k) / total).sqrt()) as f32);
        let along = super::gp::dot(&own, &grain) * (stretch - 1.0);
        turns.fill(random.uniform(0.0, 1.0) as f32);
        vectorised!({
            for ((own, grain), x) in own.iter().zip(&grain).zip(&places.columns) {
                let frequency = ((own + along * grain) * k / length / TAU) as f32;
                turns.iter_mut().zip(x).for_each(|(turns, x)| *turns += frequency * x);
            }
            sums.iter_mut().zip(&turns).for_each(|(sum, &turns)| *sum += height * cosine(turns));
        });
    }
    let noise = if detail < 1.0 { 0.0 } else { (rest / total).sqrt() };
    sums.into_iter()
        .map(|sum| f64::from(sum) + if noise > 1e-6 { noise * random.normal() } else { 0.0 })
        .collect()
}

/// Of so many whole turns, to 1e-6, in a form that vectorises.
#[inline(always)]
fn cosine(turns: f32) -> f32 {
    const ROUND: f32 = 12_582_912.0;
    let angle = (0.25 - (turns - ((turns + ROUND) - ROUND)).abs()) * TAU as f32;
    let square = angle * angle;
    angle
        * (1.0
            - square
                * (1.0 / 6.0
                    - square
                        * (1.0 / 120.0
                            - square * (1.0 / 5040.0 - square * (1.0 / 362_880.0 - square / 39_916_800.0)))))
}
