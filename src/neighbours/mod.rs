//! The host's part of the neighbour aggregate. An [`Index`] holds one output of one series. It links each target to its
//! anchors, and gives each anchor the row of its neighbourhood.
//!
//! `docs/neighbours.md` describes the steps.

pub mod extent;
pub mod lattice;
pub mod links;
mod metric;
mod nearest;
mod repeats;
mod robust;
mod row;
mod sphere;
mod survey;
pub mod tree;
mod trend;

use std::sync::Arc;

use rayon::prelude::*;

use self::extent::Extent;
use self::lattice::Lattice;
use self::links::Linking;
pub use self::nearest::Nearest;
use self::repeats::MergedPoints;
use self::robust::trimmed_geometric_mean;
pub use self::robust::winsorised_moments;
use self::row::TypicalScales;
pub use self::sphere::lift;
pub use self::survey::{MapFrom, Survey};
use self::tree::{Found, Pair, Rings, Tree, pair};
use crate::batch::Batch;
use crate::model::Unit;
use crate::model::neighbours::{NeighbourShape, header};
use crate::{Config, Points};

/// The most probes, which are the neighbourhoods that sum up a series.
const PROBES: usize = 24;
/// The most points in a probe.
const PROBE_POINTS: usize = 32;
/// A neighbourhood that varies this many times more than a typical one has an outlier, and is not used as a probe.
const WILD_VARIATION: f32 = 10.0;

/// One output of one context, prepared for finding the neighbourhoods of any targets.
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
    /// Indexes one output of a context, which must have been checked. Given the kernels' `settings`, a model that
    /// adapts fits a metric to it. Without them, as in training, the x columns are taken as they are.
    pub fn new(config: &Config, context: Points, output: usize, settings: Option<&[f32]>) -> Self {
        Self::in_metric(config, context, output, settings.map_or(MapFrom::Columns, MapFrom::Fit))
    }

    /// Indexes one output of a checked context. A model that adapts takes its metric from `map`.
    pub fn in_metric(config: &Config, context: Points, output: usize, map: MapFrom) -> Self {
        let (shape, merged) = (NeighbourShape::of(config), MergedPoints::new(config, context, output));
        let survey = Survey::start(config, output, &merged, map);
        let mut index = Self::of_merged(shape, output, Arc::new(survey), merged);
        if shape.adapts {
            index.survey = Arc::new(index.probed());
        }
        index
    }

    /// Indexes a context with an existing `survey`, which must come from mostly the same points.
    pub fn like(config: &Config, context: Points, output: usize, survey: &Arc<Survey>) -> Self {
        Self::of_merged(
            NeighbourShape::of(config),
            output,
            Arc::clone(survey),
            MergedPoints::new(config, context, output),
        )
    }

    /// Moves the points into the survey's metric and unit, and builds the tree on them.
    fn of_merged(shape: NeighbourShape, output: usize, survey: Arc<Survey>, merged: MergedPoints) -> Self {
        let (MergedPoints { rows: given, repeats }, width) = (merged, shape.dimensions + 1);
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
            match repeats.binary_search_by_key(&(point as usize), |repeat| repeat.point) {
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

    /// Returns the survey, completed with the probes and with the typical spacing and variation that they show.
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
        survey.usual.spacing = trimmed_geometric_mean(spacings.collect()).unwrap_or(1.0);
        let row = |usual, (place, found): &(&[Pair], _)| {
            let mut row = vec![0.0; width];
            row::describe(*shape, tree, usual, place, found, &mut row);
            row[width - 4] = 1.0;
            row
        };
        let bare = TypicalScales { variation: 1e-15, ..survey.usual };
        let variations: Vec<f32> = probes.iter().map(|probe| row(bare, probe)[header::FRAME + 3]).collect();
        let varies = |variation: &f32| *variation > 2.0 * bare.variation;
        survey.usual.variation =
            trimmed_geometric_mean(variations.iter().copied().filter(varies).collect()).unwrap_or(1.0);
        let sound = probes.iter().zip(&variations).filter(|(_, variation)| {
            varies(variation) && **variation < WILD_VARIATION * survey.usual.variation
        });
        survey.probes = sound.flat_map(|(probe, _)| row(survey.usual, probe)).collect();
        survey
    }

    /// Maps x as `[targets, x columns]` to the places that the search takes, as `[targets, dimensions]`.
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

    /// Appends one series to a batch: a target row for each of `places`, their anchors and, with `probes`, the context
    /// rows.
    pub fn push(&self, batch: &mut Batch, probes: bool, places: &[Pair]) {
        self.push_with(batch, probes, places, Linking::All, |place| self.tree.search(place, self.rings));
    }

    /// Appends one series as [`push`](Self::push) does, with a choice of links and of the search for neighbours.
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
        for (block_anchors, rows) in blocks {
            links::renumber(shape, rows, first + anchors.len() / shape.dimensions);
            anchors.extend(block_anchors);
        }
        batch.anchors.resize((first + anchors.len() / shape.dimensions) * shape.width(), 0.0);
        let rows = batch.anchors[first * shape.width()..].par_chunks_exact_mut(shape.width());
        rows.zip(anchors.par_chunks_exact(shape.dimensions)).with_min_len(32).for_each(|(row, place)| {
            row::describe(shape, &self.tree, self.survey.usual, place, &search(place), row);
        });
        batch.starts.push([batch.context.len() / batch.strides.context, batch.targets.len() / stride]);
    }

    /// Returns the unit that turns the network's values at a target into the data's, given the target's frame.
    pub fn unit(&self, frame: &[f32]) -> Unit {
        let ([high, low, level, scale], Unit { centre, spread }) =
            (std::array::from_fn(|i| f64::from(frame[i])), self.survey.y);
        Unit { centre: centre + spread * (high + low + level), spread: spread * scale }
    }
}
