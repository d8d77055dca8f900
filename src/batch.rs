//! Series as the back ends take them: standardised f32 rows, packed end to end.

use std::ops::Range;

use rayon::prelude::*;

use crate::model::{Frame, Shape, padded};
use crate::neighbours::Index;
use crate::neighbours::links::{self, Linking};
use crate::{Config, Episode, Points, Result};

/// The number of floats that the inputs and outputs of one request for predictions aim to stay within.
pub const BATCH_FLOATS: usize = 1 << 21;
/// The fewest rows that are worth packing on another thread.
const PACKED_ROWS: usize = 4096;

/// The number of floats in a row of each of a batch's matrices. With neighbours, a neighbourhood takes the place of the
/// encoder's inputs, and a target's links come before its inputs.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Strides {
    /// A context row has the encoder's inputs, padded, and then `[live, 0, 0, 0]`. A row whose `live` is 0 adds nothing
    /// to any sum.
    pub context: usize,
    /// A target row has `[x, levels]`, padded.
    pub targets: usize,
    /// A truth row has `[value, present]` for each number and then for each class, padded. With neighbours, the third
    /// float scales the error of the mean.
    pub truth: usize,
}

impl Strides {
    pub fn of(shape: &Shape) -> Self {
        let (context, before_inputs) = shape
            .aggregate
            .neighbours()
            .map_or((padded(shape.encoder_inputs()), 0), |near| (near.width(), near.link_at(near.links())));
        Self {
            context: context + 4,
            targets: before_inputs + padded(shape.target_inputs()),
            truth: padded(2 * shape.outputs()),
        }
    }
}

/// The rows of several series, end to end. `Strides` describes each kind of row.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Batch {
    pub strides: Strides,
    pub context: Vec<f32>,
    pub targets: Vec<f32>,
    /// The neighbourhoods that the targets are linked to. Only the neighbour aggregate has any.
    pub anchors: Vec<f32>,
    /// The targets' true values. A batch for prediction has none.
    pub truth: Vec<f32>,
    /// The first context row and first target row of each series, and the totals last.
    pub starts: Vec<[usize; 2]>,
}

impl Batch {
    pub fn empty(shape: &Shape) -> Self {
        Self { strides: Strides::of(shape), starts: vec![[0, 0]], ..Self::default() }
    }

    /// Returns the number of series.
    pub fn series(&self) -> usize {
        self.starts.len() - 1
    }

    /// Returns the total numbers of context rows and of target rows.
    pub fn rows(&self) -> [usize; 2] {
        self.starts[self.series()]
    }

    /// Returns the range of context rows that belong to these series.
    pub fn context_rows(&self, series: Range<usize>) -> Range<usize> {
        self.starts[series.start][0]..self.starts[series.end][0]
    }

    /// Returns the range of target rows that belong to these series.
    pub fn target_rows(&self, series: Range<usize>) -> Range<usize> {
        self.starts[series.start][1]..self.starts[series.end][1]
    }
}

/// Turns points in the data's units into batches for one model.
#[derive(Debug, Clone)]
pub struct Packer {
    pub config: Config,
    pub shape: Shape,
}

impl Packer {
    pub fn new(config: &Config) -> Self {
        Self { config: config.clone(), shape: Shape::of(config) }
    }

    /// Returns a batch of no series, with this model's strides.
    pub fn empty(&self) -> Batch {
        Batch::empty(&self.shape)
    }

    /// Checks a context, and returns the frame that standardises its series.
    pub fn frame(&self, context: Points) -> Result<Frame> {
        self.config.check_points(context)?;
        Ok(Frame::of(&self.config, &self.shape, context))
    }

    /// Checks the episodes, and packs them with their truth into a batch for training.
    pub fn episodes(&self, episodes: &[Episode]) -> Result<Batch> {
        let mut batch = self.empty();
        for episode in episodes {
            let targets = episode.targets();
            self.config.check_points(targets)?;
            if self.shape.aggregate.neighbours().is_some() {
                self.config.check_points(episode.context())?;
                (0..self.config.y.len())
                    .for_each(|output| self.push_neighbourhoods(&mut batch, episode, output));
                continue;
            }
            let frame = self.frame(episode.context())?;
            self.push(&mut batch, &frame, episode.context(), targets.x);
            self.push_truth(&mut batch, &frame, targets.y);
        }
        Ok(batch)
    }

    /// Appends one output of an episode as a series. Each true value is standardised in its target's local unit.
    fn push_neighbourhoods(&self, batch: &mut Batch, episode: &Episode, output: usize) {
        let (config, Points { x, y }) = (&self.config, episode.targets());
        let values = y.iter().skip(output).step_by(config.y.len());
        let present = x.chunks(config.x.len()).zip(values).filter(|(_, value)| !value.is_nan());
        let (index, start) = (Index::new(config, episode.context(), output, None), batch.targets.len());
        let places = index.places(&present.clone().flat_map(|(x, _)| x).copied().collect::<Vec<_>>());
        index.push_with(batch, true, &places, Linking::Heaviest, |place| {
            index.tree.search(place, index.rings)
        });
        let rows =
            batch.targets[start..].chunks(batch.strides.targets).zip(places.chunks(index.shape.dimensions));
        for ((row, place), (_, &value)) in rows.zip(present) {
            let frame = links::frame(index.shape, &batch.anchors, row);
            let value = index.unit(&frame).standardise(config.y[output].warp(value));
            // The likelihood hardly depends on where rare components lie, so the loss also has the error of the mean,
            // in the series' sds. Far targets count less, since their errors have no bound.
            let distance = place.iter().map(|at| at[0] * at[0]).sum::<f32>().sqrt();
            let error_scale = if index.shape.adapts { frame[3] / (distance / 2.0).hypot(1.0) } else { 0.0 };
            batch.truth.extend([value, 1.0, error_scale, 0.0]);
        }
    }

    /// Appends one series, whose targets lie at `at`. Its points must have been checked.
    pub fn push(&self, batch: &mut Batch, frame: &Frame, context: Points, at: &[f64]) {
        let (shape, strides) = (&self.shape, batch.strides);
        let mut points = Vec::from_iter(context.x.chunks(shape.x).zip(context.y.chunks(shape.outputs())));
        points.retain(|(_, y)| shape.counts(y));
        let rows = append(&mut batch.context, points.len() * strides.context).par_chunks_mut(strides.context);
        rows.zip(points)
            .with_min_len(PACKED_ROWS)
            .for_each(|(row, (x, y))| self.fill_context(row, frame, x, y));
        let rows =
            append(&mut batch.targets, at.len() / shape.x * strides.targets).par_chunks_mut(strides.targets);
        rows.zip(at.par_chunks(shape.x)).with_min_len(PACKED_ROWS).for_each(|(row, x)| {
            fill_x(row, frame, x);
            row[shape.x..].iter_mut().zip(&frame.levels).for_each(|(cell, level)| *cell = *level);
        });
        batch.starts.push([batch.context.len() / strides.context, batch.targets.len() / strides.targets]);
    }

    /// Writes one context point into a row of zeros, in the order that [`Shape`] describes.
    fn fill_context(&self, row: &mut [f32], frame: &Frame, x: &[f64], y: &[f64]) {
        let shape = &self.shape;
        let flags = shape.x + shape.numbers.len();
        let one_hot = flags + shape.flags;
        fill_x(row, frame, x);
        for (number, value) in self.numbers(frame, y) {
            row[shape.x + number] = value;
            if shape.flags > 0 {
                row[flags + number] = 1.0;
            }
        }
        for class in shape.classes.iter().filter(|class| !y[class.output].is_nan()) {
            row[one_hot + class.first + y[class.output] as usize] = 1.0;
        }
        row[one_hot + shape.labels()..][..shape.levels].copy_from_slice(&frame.levels);
        row[row.len() - 4] = 1.0;
    }

    fn push_truth(&self, batch: &mut Batch, frame: &Frame, y: &[f64]) {
        let shape = &self.shape;
        for y in y.chunks(shape.outputs()) {
            let pairs = append(&mut batch.truth, batch.strides.truth).as_chunks_mut().0;
            for (number, value) in self.numbers(frame, y) {
                pairs[number] = [value, 1.0];
            }
            for (pair, class) in pairs[shape.numbers.len()..].iter_mut().zip(&shape.classes) {
                if !y[class.output].is_nan() {
                    *pair = [y[class.output] as f32, 1.0];
                }
            }
        }
    }

    /// Returns the index among the numbers and the standardised value of each number that a point has.
    fn numbers(&self, frame: &Frame, y: &[f64]) -> impl Iterator<Item = (usize, f32)> {
        let present = self.shape.numbers.iter().enumerate().filter(|&(_, &output)| !y[output].is_nan());
        present.map(|(number, &output)| {
            (number, frame.y[number].standardise(self.config.y[output].warp(y[output])))
        })
    }
}

fn fill_x(row: &mut [f32], frame: &Frame, x: &[f64]) {
    for ((cell, axis), &value) in row.iter_mut().zip(&frame.x).zip(x) {
        *cell = axis.standardise(value);
    }
}

/// Appends `count` zeros and returns them.
fn append(values: &mut Vec<f32>, count: usize) -> &mut [f32] {
    let start = values.len();
    values.resize(start + count, 0.0);
    &mut values[start..]
}
