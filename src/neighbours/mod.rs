//! The host's part of the neighbour aggregate: one output of one series as an [`Index`], which gives each target the
//! row of its neighbourhood.

mod metric;
mod row;
pub mod tree;
mod trend;

use std::sync::Arc;

use rayon::prelude::*;

use self::row::Usual;
use self::tree::{Found, Pair, Rings, Tree, pair};
pub use self::trend::solve;
use crate::batch::Batch;
use crate::model::neighbours::{MOST_X_COLUMNS, NeighbourShape, header};
use crate::model::{Moments, Unit};
use crate::{Config, Points, Random};

/// The neighbourhoods that sum up a series, and the most points in one.
const PROBES: usize = 24;
const PROBE_POINTS: usize = 32;
/// A neighbourhood that varies this many times more than the median one has a wild value, and is no probe.
const WILD: f32 = 10.0;

/// The decoder is told a target's place up to this many spreads from the centre: further out, it would run off.
pub const OWN_PLACE: f32 = 6.0;

/// What is learned of a context as a whole. It can be kept while a few points join.
#[derive(Debug, Clone)]
pub struct Survey {
    pub sphere: Option<[usize; 2]>,
    /// A place is `map (x - origin)`, with `map` being `[dimensions, dimensions]`.
    pub origin: Vec<f64>,
    pub map: Vec<f64>,
    /// The tree's values are in this unit, less a plane of these slopes along the places.
    pub y: Unit,
    pub slopes: Vec<f32>,
    pub usual: Usual,
    /// As context rows.
    probes: Vec<f32>,
}

#[derive(Debug)]
pub struct Index {
    pub shape: NeighbourShape,
    pub output: usize,
    pub survey: Arc<Survey>,
    pub tree: Tree,
    pub rings: Rings,
}

impl Index {
    /// `context` must have been checked. With the kernels' `settings`, a model that adapts fits a metric to it; without,
    /// as in training, the x columns count as they are.
    pub fn new(config: &Config, context: Points, output: usize, settings: Option<&[f32]>) -> Self {
        let (shape, rows) = (NeighbourShape::of(config), known(config, context, output));
        let survey = Survey::start(config, output, &rows, settings);
        let mut index = Self::of_rows(shape, output, Arc::new(survey), rows);
        if shape.adapts {
            index.survey = Arc::new(index.probed());
        }
        index
    }

    /// For a context that is mostly the one of `survey`.
    pub fn like(config: &Config, context: Points, output: usize, survey: &Arc<Survey>) -> Self {
        Self::of_rows(NeighbourShape::of(config), output, Arc::clone(survey), known(config, context, output))
    }

    fn of_rows(shape: NeighbourShape, output: usize, survey: Arc<Survey>, mut rows: Vec<f64>) -> Self {
        for row in rows.chunks_exact_mut(shape.dimensions + 1) {
            let (place, value) = row.split_at_mut(shape.dimensions);
            survey.transform(place);
            let plane: f64 = survey.slopes.iter().zip(&*place).map(|(&slope, x)| f64::from(slope) * x).sum();
            value[0] = ((value[0] - survey.y.centre) / survey.y.spread - plane).clamp(-1e9, 1e9);
        }
        let tree = Tree::new(shape.dimensions, rows);
        Self { shape, output, survey, rings: Rings::new(shape, tree.len()), tree }
    }

    /// The survey, completed by what a few neighbourhoods show.
    fn probed(&self) -> Survey {
        let (Self { shape, tree, .. }, mut survey) = (self, Survey::clone(&self.survey));
        let (count, width) = (tree.len().div_ceil(PROBE_POINTS / 4).min(PROBES), shape.width() + 4);
        let rings = Rings { near: shape.most.min(PROBE_POINTS), outer: 0, ..self.rings };
        let places = (0..count)
            .map(|probe| &tree.point((2 * probe + 1) * tree.len() / (2 * count))[..shape.dimensions]);
        let probes: Vec<_> = places.map(|place| (place, tree.search(place, rings))).collect();

        let spacings = probes.iter().filter_map(|(place, found)| {
            let distance = |point| {
                place
                    .iter()
                    .zip(tree.point(point))
                    .map(|(&a, &b)| tree::minus(a, b).powi(2))
                    .sum::<f32>()
                    .sqrt()
            };
            found.points().map(distance).filter(|&distance| distance > 0.0).take(8).last()
        });
        survey.usual.spacing = middle_mean(spacings.collect()).unwrap_or(1.0);
        let row = |usual, (place, found): &(&[Pair], _)| {
            let mut row = vec![0.0; width];
            row::describe(*shape, tree, usual, place, found, &mut row);
            row[width - 4] = 1.0;
            row
        };
        let bare = Usual { variation: 1e-15, ..survey.usual };
        let variations: Vec<f32> = probes.iter().map(|probe| row(bare, probe)[header::FRAME + 3]).collect();
        let varies = |variation: &f32| *variation > 2.0 * bare.variation;
        survey.usual.variation =
            middle_mean(variations.iter().copied().filter(varies).collect()).unwrap_or(1.0);
        let sound = probes
            .iter()
            .zip(&variations)
            .filter(|(_, own)| varies(own) && **own < WILD * survey.usual.variation);
        survey.probes = sound.flat_map(|(probe, _)| row(survey.usual, probe)).collect();
        survey
    }

    /// `[targets, x columns]` as `[targets, dimensions]`, for the search.
    pub fn places(&self, at: &[f64]) -> Vec<Pair> {
        let (dimensions, mut lifted) = (self.shape.dimensions, Vec::new());
        let mut places = Vec::with_capacity(at.len());
        for x in at.chunks_exact(dimensions - usize::from(self.survey.sphere.is_some())) {
            lifted.clear();
            lift(x, self.survey.sphere, &mut lifted);
            self.survey.transform(&mut lifted);
            places.extend(lifted.iter().copied().map(pair));
        }
        places
    }

    /// Appends one series: with `probes` its context rows, and a target row for each of `places`.
    pub fn push(&self, batch: &mut Batch, probes: bool, places: &[Pair]) {
        self.push_found(batch, probes, places, |place| self.tree.search(place, self.rings));
    }

    /// The same, with another search.
    pub fn push_found(
        &self,
        batch: &mut Batch,
        probes: bool,
        places: &[Pair],
        search: impl Fn(&[Pair]) -> Found + Sync,
    ) {
        let (shape, stride, start) = (self.shape, batch.strides.targets, batch.targets.len());
        if probes {
            batch.context.extend(&self.survey.probes);
        }
        batch.targets.resize(start + places.len() / shape.dimensions * stride, 0.0);
        let rows = batch.targets[start..]
            .par_chunks_exact_mut(stride)
            .zip(places.par_chunks_exact(shape.dimensions));
        rows.with_min_len(64).for_each(|(row, place)| {
            row::describe(shape, &self.tree, self.survey.usual, place, &search(place), row);
            let plane: f32 = self.survey.slopes.iter().zip(place).map(|(slope, at)| slope * at[0]).sum();
            row[header::FRAME + 2] += plane.clamp(-1e30, 1e30);
            let own = &mut row[shape.width()..][..shape.own_inputs];
            own.iter_mut().zip(place).for_each(|(input, at)| *input = at[0].clamp(-OWN_PLACE, OWN_PLACE));
            own.get_mut(shape.dimensions + self.output).into_iter().for_each(|flag| *flag = 1.0);
        });
        batch.starts.push([batch.context.len() / batch.strides.context, batch.targets.len() / stride]);
    }

    /// The unit of a target's value, from the frame in its row's header or after its outputs.
    pub fn unit(&self, frame: &[f32]) -> Unit {
        let ([high, low, level, scale], Unit { centre, spread }) =
            (std::array::from_fn(|i| f64::from(frame[i])), self.survey.y);
        Unit { centre: centre + spread * (high + low + level), spread: spread * scale }
    }
}

impl Survey {
    /// All but what needs the tree.
    fn start(config: &Config, output: usize, rows: &[f64], settings: Option<&[f32]>) -> Self {
        let (shape, own) = (NeighbourShape::of(config), &config.y[output]);
        let dimensions = shape.dimensions;
        let column = |index: usize| rows.iter().copied().skip(index).step_by(dimensions + 1);
        let on_sphere =
            |index: usize| config.sphere.is_some_and(|both| index == config.x.len() || both.contains(&index));
        let mut y = Unit { centre: own.centre, spread: own.spread };
        let (origin, map, mut slopes): (Vec<f64>, _, _);
        if shape.adapts {
            let none = Moments { mean: 0.0, sd: 0.0 };
            let moments: Vec<Moments> =
                (0..dimensions).map(|index| Moments::of(column(index)).unwrap_or(none)).collect();
            origin = moments.iter().map(|moments| moments.mean).collect();
            let mut values = tamed(column(dimensions));
            slopes = trend::slopes(rows, &moments, values.unwrap_or(none), config.sphere.is_some());
            let left = |row: &[f64]| row[dimensions] - trend::height(&slopes, &origin, row);
            if slopes.iter().any(|&slope| slope != 0.0) {
                values = tamed(rows.chunks_exact(dimensions + 1).map(left));
            }
            if let Some(moments) = values {
                y = Unit { centre: moments.mean, spread: moments.spread_or(y.spread) };
            }
            let spreads: Vec<f64> = moments.iter().map(|moments| moments.sd).collect();
            map = metric::choose(rows, &left, &origin, &spreads, on_sphere, settings);
            trend::sharpen(&mut slopes, rows, &moments, &map);
            slopes = trend::mapped(&slopes, &map);
        } else {
            let unit = |index: usize| match config.x.get(index) {
                Some(x) if !on_sphere(index) => Unit { centre: x.centre, spread: x.spread },
                _ => Unit { centre: 0.0, spread: 1.0 },
            };
            slopes = vec![0.0; dimensions];
            origin = (0..dimensions).map(|index| unit(index).centre).collect();
            map = metric::diagonal(
                &(0..dimensions).map(|index| unit(index).spread.recip()).collect::<Vec<_>>(),
            );
        }
        Self {
            sphere: config.sphere,
            origin,
            map,
            y,
            slopes: slopes.iter().map(|slope| (slope / y.spread) as f32).collect(),
            usual: Usual { spacing: 1.0, variation: 1.0 },
            probes: Vec::new(),
        }
    }

    fn transform(&self, place: &mut [f64]) {
        let mut centred = [0.0; MOST_X_COLUMNS + 1];
        centred
            .iter_mut()
            .zip(place.iter().zip(&self.origin))
            .for_each(|(centred, (x, origin))| *centred = x - origin);
        for (place, weights) in place.iter_mut().zip(self.map.chunks_exact(self.origin.len())) {
            *place = weights.iter().zip(&centred).map(|(weight, x)| weight * x).sum();
        }
    }
}

/// Appends a point's x, with any longitude and latitude as a point of the unit sphere, whose height comes last.
pub fn lift(x: &[f64], sphere: Option<[usize; 2]>, out: &mut Vec<f64>) {
    let start = out.len();
    out.extend(x);
    if let Some([longitude, latitude]) = sphere {
        let [(east, ahead), (up, across)] =
            [x[longitude].rem_euclid(360.0), x[latitude]].map(|angle| angle.to_radians().sin_cos());
        (out[start + longitude], out[start + latitude]) = (across * ahead, across * east);
        out.push(up);
    }
}

/// `[points, dimensions + 1]` for the points that have this output, in an order that does not depend on the one given.
fn known(config: &Config, context: Points, output: usize) -> Vec<f64> {
    let (columns, outputs) = (config.x.len(), config.y.len());
    let (x, y) = (
        |point: u32| &context.x[point as usize * columns..][..columns],
        |point: u32| context.y[point as usize * outputs + output],
    );
    let mut order: Vec<u32> =
        (0..(context.x.len() / columns) as u32).filter(|&point| !y(point).is_nan()).collect();
    order.sort_unstable_by(|&a, &b| {
        x(a).partial_cmp(x(b)).unwrap_or(std::cmp::Ordering::Equal).then(y(a).total_cmp(&y(b)))
    });
    // Of many repeats the first are taken, which must not be the lowest.
    let mut random = Random::new(0, 0);
    for repeats in order.chunk_by_mut(|&a, &b| x(a) == x(b)) {
        (1..repeats.len()).for_each(|index| repeats.swap(index, random.integer(0, index)));
    }
    let mut rows = Vec::with_capacity(order.len() * (NeighbourShape::of(config).dimensions + 1));
    for point in order {
        lift(x(point), config.sphere, &mut rows);
        rows.push(config.y[output].warp(y(point)));
    }
    rows
}

/// The moments of values that are held within twice the width of their middle 90% beyond it, so that a wild one counts
/// little.
pub fn tamed(values: impl Iterator<Item = f64> + Clone) -> Option<Moments> {
    // An odd stride, so as not to keep in step with a grid.
    let mut sample: Vec<f64> = values.clone().step_by((values.clone().count() / 2000) | 1).collect();
    sample.sort_unstable_by(f64::total_cmp);
    let margin = if sample.len() < 8 { 0 } else { sample.len().div_ceil(20) };
    let (low, high) = (*sample.get(margin)?, sample[sample.len() - 1 - margin]);
    let room = if high > low { 2.0 * (high - low) } else { f64::INFINITY };
    Moments::of(values.map(|value| value.clamp(low - room, high + room)))
}

/// The geometric mean of the middle half.
fn middle_mean(mut values: Vec<f32>) -> Option<f32> {
    values.sort_unstable_by(f32::total_cmp);
    let middle = &values[values.len() / 4..values.len() - values.len() / 4];
    (!middle.is_empty())
        .then(|| (middle.iter().map(|value| value.ln()).sum::<f32>() / middle.len() as f32).exp())
}
