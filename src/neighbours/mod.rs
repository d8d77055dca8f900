//! The host's part of the neighbour aggregate: one output of one series as an [`Index`], which links each target to
//! its anchors and gives each anchor the row of its neighbourhood.

pub mod extent;
pub mod lattice;
pub mod links;
mod metric;
mod nearest;
mod repeats;
mod row;
pub mod tree;
mod trend;

use std::sync::Arc;

use rayon::prelude::*;

use self::extent::{Extent, Values};
use self::lattice::Lattice;
use self::links::Linking;
pub use self::nearest::Nearest;
use self::repeats::Known;
use self::row::Usual;
use self::tree::{Found, Pair, Rings, Tree, pair};
use crate::batch::Batch;
use crate::model::neighbours::{MOST_X_COLUMNS, NeighbourShape, header};
use crate::model::{Moments, Unit};
use crate::{Config, Points};

/// The neighbourhoods that sum up a series, and the most points in one.
const PROBES: usize = 24;
const PROBE_POINTS: usize = 32;
/// A neighbourhood that varies this many times more than the median one has a wild value, and is no probe.
const WILD: f32 = 10.0;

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
    pub values: Values,
    /// As context rows.
    probes: Vec<f32>,
}

/// Where the [map](Survey::map) of a model that adapts comes from.
#[derive(Clone, Copy)]
pub enum MapFrom<'a> {
    /// The x columns count as they are.
    Columns,
    /// It is fitted, under these settings of the kernels.
    Fit(&'a [f32]),
    Earlier(&'a [f64]),
}

#[derive(Debug)]
pub struct Index {
    pub shape: NeighbourShape,
    pub output: usize,
    pub survey: Arc<Survey>,
    pub tree: Tree,
    pub rings: Rings,
    pub lattice: Lattice,
    pub extent: Extent,
}

impl Index {
    /// `context` must have been checked. With the kernels' `settings`, a model that adapts fits a metric to it; without,
    /// as in training, the x columns count as they are.
    pub fn new(config: &Config, context: Points, output: usize, settings: Option<&[f32]>) -> Self {
        Self::in_metric(config, context, output, settings.map_or(MapFrom::Columns, MapFrom::Fit))
    }

    pub fn in_metric(config: &Config, context: Points, output: usize, map: MapFrom) -> Self {
        let (shape, known) = (NeighbourShape::of(config), Known::new(config, context, output));
        let survey = Survey::start(config, output, &known, map);
        let mut index = Self::of_known(shape, output, Arc::new(survey), known);
        if shape.adapts {
            index.survey = Arc::new(index.probed());
        }
        index
    }

    /// For a context that is mostly the one of `survey`.
    pub fn like(config: &Config, context: Points, output: usize, survey: &Arc<Survey>) -> Self {
        Self::of_known(
            NeighbourShape::of(config),
            output,
            Arc::clone(survey),
            Known::new(config, context, output),
        )
    }

    fn of_known(shape: NeighbourShape, output: usize, survey: Arc<Survey>, known: Known) -> Self {
        let (Known { rows: given, repeats }, width) = (known, shape.dimensions + 1);
        // Each row gains a cell for its own number, which finds its repeats once the tree has moved it.
        let mut rows = vec![0.0; given.len() / width * (width + 1)];
        let pairs = rows.par_chunks_exact_mut(width + 1).zip(given.par_chunks_exact(width));
        pairs.enumerate().with_min_len(4096).for_each(|(point, (row, given))| {
            let (place, rest) = row.split_at_mut(shape.dimensions);
            place.copy_from_slice(&given[..shape.dimensions]);
            survey.transform(place);
            let plane: f64 = survey.slopes.iter().zip(&*place).map(|(&slope, x)| f64::from(slope) * x).sum();
            let value = (given[shape.dimensions] - survey.y.centre) / survey.y.spread - plane;
            rest.copy_from_slice(&[value.clamp(-1e9, 1e9), point as f64]);
        });
        drop(given);
        let tree = Tree::new(shape.dimensions, rows, |point| {
            match repeats.binary_search_by_key(&(point as usize), |own| own.point) {
                Ok(index) => {
                    let (count, sd) = (repeats[index].count as f64, repeats[index].sd / survey.y.spread);
                    [count as f32, (count * sd.min(1e9).powi(2)) as f32]
                }
                Err(_) => [1.0, 0.0],
            }
        });
        let (lattice, extent) = (Lattice::new(&tree), Extent::new(&survey, &tree, shape.adapts));
        Self { shape, output, survey, rings: Rings::new(shape, tree.len()), lattice, extent, tree }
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
        const CHUNK: usize = 4096;
        let (dimensions, columns) =
            (self.shape.dimensions, self.shape.dimensions - usize::from(self.survey.sphere.is_some()));
        let mut places = vec![[0.0; 2]; at.len() / columns * dimensions];
        places.par_chunks_mut(CHUNK * dimensions).zip(at.par_chunks(CHUNK * columns)).for_each(
            |(places, at)| {
                places.iter_mut().zip(self.survey.places(at)).for_each(|(place, exact)| *place = pair(exact));
            },
        );
        places
    }

    /// Appends one series: with `probes` its context rows, and for each of `places` a target row and its anchors.
    pub fn push(&self, batch: &mut Batch, probes: bool, places: &[Pair]) {
        self.push_with(batch, probes, places, Linking::All, |place| self.tree.search(place, self.rings));
    }

    /// The same, with other links or another search.
    pub fn push_with(
        &self,
        batch: &mut Batch,
        probes: bool,
        places: &[Pair],
        linking: Linking,
        search: impl Fn(&[Pair]) -> Found + Sync,
    ) {
        let (shape, stride, start) = (self.shape, batch.strides.targets, batch.targets.len());
        if probes {
            batch.context.extend(&self.survey.probes);
        }
        batch.targets.resize(start + places.len() / shape.dimensions * stride, 0.0);
        let blocks = batch.targets[start..].par_chunks_mut(links::BLOCK * stride);
        let blocks = blocks.zip(places.par_chunks(links::BLOCK * shape.dimensions));
        let blocks: Vec<_> =
            blocks.map(|(rows, places)| (links::link(self, linking, places, rows), rows)).collect();
        let (mut anchors, first) = (Vec::new(), batch.anchors.len() / shape.width());
        for (own, rows) in blocks {
            links::renumber(shape, rows, first + anchors.len() / shape.dimensions);
            anchors.extend(own);
        }
        batch.anchors.resize((first + anchors.len() / shape.dimensions) * shape.width(), 0.0);
        let rows = batch.anchors[first * shape.width()..].par_chunks_exact_mut(shape.width());
        rows.zip(anchors.par_chunks_exact(shape.dimensions)).with_min_len(32).for_each(|(row, place)| {
            row::describe(shape, &self.tree, self.survey.usual, place, &search(place), row);
        });
        batch.starts.push([batch.context.len() / batch.strides.context, batch.targets.len() / stride]);
    }

    /// The unit of a target's value, from its frame.
    pub fn unit(&self, frame: &[f32]) -> Unit {
        let ([high, low, level, scale], Unit { centre, spread }) =
            (std::array::from_fn(|i| f64::from(frame[i])), self.survey.y);
        Unit { centre: centre + spread * (high + low + level), spread: spread * scale }
    }
}

impl Survey {
    /// All but what needs the tree.
    fn start(config: &Config, output: usize, known: &Known, from: MapFrom) -> Self {
        let rows = &known.rows[..];
        let (shape, own) = (NeighbourShape::of(config), &config.y[output]);
        let dimensions = shape.dimensions;
        let column = |index: usize| rows.iter().copied().skip(index).step_by(dimensions + 1);
        let on_sphere =
            |index: usize| config.sphere.is_some_and(|both| index == config.x.len() || both.contains(&index));
        let mut y = Unit { centre: own.centre, spread: own.spread };
        let mut summary = Values::default();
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
            let choose = |settings| metric::choose(rows, &left, &origin, &spreads, on_sphere, settings);
            map = match from {
                MapFrom::Columns => choose(None),
                MapFrom::Fit(settings) => choose(Some(settings)),
                MapFrom::Earlier(map) => map.into(),
            };
            trend::sharpen(&mut slopes, rows, &moments, &map);
            summary = Values::of(known, y, dimensions, |row| trend::height(&slopes, &origin, row));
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
            values: summary,
            probes: Vec::new(),
        }
    }

    /// `[points, x columns]` as `[points, dimensions]`, in the metric.
    pub fn places(&self, x: &[f64]) -> Vec<f64> {
        let (dimensions, mut places) = (self.origin.len(), Vec::with_capacity(x.len()));
        for x in x.chunks_exact(dimensions - usize::from(self.sphere.is_some())) {
            let start = places.len();
            lift(x, self.sphere, &mut places);
            self.transform(&mut places[start..]);
        }
        places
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

/// The moments of values that are held within twice the width of their middle 90% beyond it, so that a wild one counts
/// little. Those that tie with the median count once for that width, or in a dry record all real rain would be wild.
pub fn tamed(values: impl Iterator<Item = f64> + Clone) -> Option<Moments> {
    // An odd stride, so as not to keep in step with a grid.
    let mut sample: Vec<f64> = values.clone().step_by((values.clone().count() / 2000) | 1).collect();
    sample.sort_unstable_by(f64::total_cmp);
    let median = *sample.get(sample.len() / 2)?;
    sample.dedup_by(|next, last| *next == median && *last == median);
    let margin = if sample.len() < 8 { 0 } else { sample.len().div_ceil(20) };
    let (low, high) = (sample[margin].min(median), sample[sample.len() - 1 - margin].max(median));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    #[test]
    fn rain_is_not_wild_however_much_of_the_record_is_dry() {
        for wet in [0.02, 0.055, 0.1, 0.3] {
            let mut random = Random::new(0, 0);
            let mut rain =
                Vec::from_iter((0..1999).map(|_| f64::from(random.chance(wet)) * random.normal().exp()));
            let mean = Moments::of(rain.iter().copied()).unwrap().mean;
            let kept = |rain: &[f64]| tamed(rain.iter().copied()).unwrap().mean / mean;
            assert!(kept(&rain) > 0.9, "{wet}: {}", kept(&rain));
            rain[0] = 99_999.0;
            assert!(kept(&rain) < 1.5, "{wet}: {}", kept(&rain));
        }
    }
}
