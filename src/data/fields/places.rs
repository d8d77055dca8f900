//! The places of a generated field's context and targets.

use super::TARGETS;
use super::matern::matern;
use crate::Random;

/// The places of a context, in or near the unit cube, followed by those of its targets.
pub struct Places {
    /// The coordinates, as `[dimensions][points]`.
    pub columns: Vec<Vec<f32>>,
    /// The typical distance between neighbouring points of the context.
    pub spacing: f64,
    /// Whether the places are stations through time, which is the first dimension.
    pub are_stations: bool,
    /// Whether some places are measured several times, so that there must be noise.
    pub repeated: bool,
}

/// Returns the places of a record at even steps, and the size of its context. The targets lie in one stretch: a gap, or
/// the steps ahead.
pub fn even_record(random: &mut Random) -> (Places, usize) {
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
    (Places { columns, spacing, are_stations: false, repeated: false }, context)
}

/// Returns places along transects, boreholes or stations through time, and the size of the context. The targets lie on
/// a line, beside one, or anywhere.
pub fn lines(random: &mut Random, dimensions: usize, size: usize) -> (Places, usize) {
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
    let samples = if is_survey && random.chance(0.4) { random.log_integer(5, 300) } else { 0 };
    (0..samples).for_each(|_| push(random.uniform(0.0, 1.0), &across(random), 0.0));
    for target in 0..TARGETS {
        let (line, along) = (&starts[random.integer(0, count - 1)], random.uniform(0.0, 1.0));
        match target % 4 {
            0 => push(along, line, 0.0),
            1 if is_survey => push(along, line, gap * random.log_uniform(0.005, 0.3) * random.normal()),
            _ => push(along, &across(random), 0.0),
        }
    }
    (Places { columns, spacing, are_stations: !is_survey, repeated: false }, count * length + samples)
}

/// Returns [`sites`] of which some or all are measured several times, and the size of the context. A third of the
/// targets are at an observed site. Now and then there is only one site.
pub fn replicates(random: &mut Random, dimensions: usize, size: usize) -> Option<(Places, usize)> {
    let times = random.log_integer(2, (size / 3).min(100));
    if random.chance(0.05) {
        let columns = vec![vec![0.5; times + TARGETS]; dimensions];
        return Some((Places { columns, spacing: 0.1, are_stations: false, repeated: true }, times));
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

/// Returns about `size` context places followed by the targets, and the exact size of the context. They lie on a grid
/// or at random, perhaps with clusters and holes. The result is `None` if the draw left too few points.
pub fn sites(random: &mut Random, dimensions: usize, size: usize) -> Option<(Places, usize)> {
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
        are_stations: false,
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
    let share_in_holes = if size > 100 && random.chance(0.45) { random.log_uniform(0.005, 0.3) } else { 0.0 };
    let (mut context, mut between, mut inside) = (Vec::new(), Vec::new(), Vec::new());
    for point in 0..count {
        let chance = density
            .as_ref()
            .map_or(1.0, |(field, contrast)| (contrast * (field[point] - 0.8)).exp().min(1.0));
        if holes.as_ref().is_some_and(|(field, level)| field[point] > *level) {
            if random.chance(share_in_holes) { &mut context } else { &mut inside }.push(point);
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
    let beyond =
        if random.chance(0.3) { random.log_uniform((4.0 * all.spacing).min(0.5), furthest) } else { 0.0 };
    for target in 0..TARGETS {
        let among =
            if between.is_empty() || (!inside.is_empty() && random.chance(0.7)) { &inside } else { &between };
        // Some are at an observed place again, some anywhere, and some beyond the data.
        let among = if target == 0 { &context } else { among };
        let point = among[random.integer(0, among.len() - 1)];
        let nudge =
            if target > 0 && (target % 4 == 1 || among.len() < TARGETS) { all.spacing / 2.0 } else { 0.0 };
        for (dimension, (column, x)) in places.columns.iter_mut().zip(&all.columns).enumerate() {
            let outside = dimension == 0 && beyond > 0.0 && target % 2 == 1;
            column.push(if outside {
                1.0 + random.uniform(0.0, beyond)
            } else {
                f64::from(x[point]) + random.uniform(-nudge, nudge)
            } as f32);
        }
    }
    Some((places, context.len()))
}
