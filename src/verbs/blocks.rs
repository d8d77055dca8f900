//! Predicts many targets a block at a time. Each block's results are computed while the device predicts the next.

use std::ops::Range;

use rayon::prelude::*;

use super::predicted::Predicted;
use super::question::Question;
use super::results::Results;
use crate::estimator::Estimator;
use crate::mention::with_value;
use crate::table::Rows;
use crate::text::quoted;
use crate::{Job, Predictions, Result, WarningKind};

/// The number of predicted values in a block. Contexts may be encoded again for each block, so blocks are large.
const BLOCK_VALUES: usize = 3 << 20;
/// The number of targets that a thread takes at a time.
const CHUNK: usize = 2048;

/// The predictions for some consecutive targets.
struct Block {
    targets: Range<usize>,
    predicted: Predicted,
    /// The numbers and rows of the targets that get a prediction, or `None` if all of them do.
    wanted: Option<(Vec<usize>, Rows)>,
}

/// The results of some consecutive targets.
#[derive(Default)]
pub struct Finished {
    pub targets: Range<usize>,
    /// The results as `[targets, columns]`, in the form that [`Results::numbers`] gives them.
    pub numbers: Vec<f64>,
    /// The outputs whose prediction runs into a guessed bound.
    clipped: Vec<usize>,
}

/// A pipeline that yields the results of all targets, block by block.
pub struct Blocks<'a> {
    question: &'a Question<'a>,
    results: &'a Results<'a>,
    estimator: Estimator,
    /// The block that has been predicted and is the next to be finished.
    pending: Option<Block>,
    /// The outputs that have a guessed bound and have not been warned of yet.
    guessed: Vec<usize>,
    /// The range of each x column among the readings.
    extents: Vec<Option<[f64; 2]>>,
    /// Whether any target so far got a prediction.
    has_predicted: bool,
}

impl<'a> Blocks<'a> {
    /// Predicts the first block, unless `whole` already has the predictions of all targets. `guessed` lists the outputs
    /// whose bounds were guessed.
    pub fn start(
        job: &mut Job,
        question: &'a Question,
        results: &'a Results,
        mut estimator: Estimator,
        guessed: Vec<usize>,
        whole: Option<Predicted>,
    ) -> Result<Self> {
        let pending = Some(match whole {
            Some(predicted) => Block { targets: 0..question.targets.len(), predicted, wanted: None },
            None => Block::predict(job, &mut estimator, question, 0)?,
        });
        let extents = if guessed.is_empty() { Vec::new() } else { question.observed.extents() };
        Ok(Self { question, results, estimator, pending, guessed, extents, has_predicted: false })
    }

    /// Returns the results of the next block, or `None` after the last.
    pub fn next(&mut self, job: &mut Job) -> Result<Option<Finished>> {
        let Some(block) = self.pending.take() else { return Ok(None) };
        let Self { question, results, estimator, guessed, extents, .. } = self;
        let (rows, is_forecast, count) =
            (question.rows(), question.targets.is_forecast, question.targets.len());
        // Only extrapolation is warned of. Among the data, a prediction may lie on a bound because its neighbours do.
        let is_outside = |x: &[f64]| {
            is_forecast
                || x.iter()
                    .zip(&*extents)
                    .any(|(x, extent)| extent.is_none_or(|[least, most]| !(least..=most).contains(x)))
        };
        let (mut finished, is_last) = (Finished::default(), block.targets.end == count);
        let pending = rayon::in_place_scope(|scope| {
            scope.spawn(|_| finished = block.finish(results, rows, guessed, is_outside));
            (!is_last).then(|| Block::predict(job, estimator, question, block.targets.end))
        });
        self.pending = pending.transpose()?;
        for output in &finished.clipped {
            guessed.retain(|other| other != output);
            let name = &question.schema.y[*output].name;
            job.warn(WarningKind::Result, format_args!(
                "the prediction of {} runs into a bound that was only guessed; if it can pass that, give {}", quoted(name), with_value("bounds", format_args!("{name}=:"))
            ));
        }
        self.has_predicted |= !block.predicted.rows.is_empty();
        if is_last && !self.has_predicted && count > 0 {
            job.warn(WarningKind::Result, "no target lies in the region, so all results are empty");
        }
        Ok(Some(finished))
    }
}

impl Block {
    /// Predicts the block that starts at the target `first`.
    fn predict(job: &mut Job, estimator: &mut Estimator, question: &Question, first: usize) -> Result<Self> {
        let Question { observed, targets: all_targets, geography, model, schema, .. } = question;
        let values_per_target = Predictions::width(model.config()) * schema.y.len() / model.config().y.len();
        let targets = first..all_targets.len().min(first + (BLOCK_VALUES / values_per_target).max(1));
        let wanted = all_targets.wanted(geography.as_ref(), targets.clone());
        let predicted = match &wanted {
            Some((_, rows)) => job.part_of(targets.clone(), all_targets.len(), |job| {
                observed.predict(job, estimator, rows, 0..rows.len())
            })?,
            None => observed.predict(job, estimator, &all_targets.rows, targets.clone())?,
        };
        Ok(Self { targets, predicted, wanted })
    }

    /// Turns the predictions into columns of results, and finds the `guessed` outputs that run into their bound at a
    /// place that `is_outside` the data. `all_rows` supplies the targets' readings and, unless the block has rows of
    /// its own, their places.
    fn finish(
        &self,
        results: &Results,
        all_rows: &Rows,
        guessed: &[usize],
        is_outside: impl Fn(&[f64]) -> bool + Sync,
    ) -> Finished {
        let (width, rows) = (results.width(), self.wanted.as_ref().map_or(all_rows, |(_, rows)| rows));
        let mut numbers = vec![0.0; self.targets.len() * width];
        numbers.par_chunks_mut(CHUNK * width).enumerate().for_each(|(chunk, numbers)| {
            let first = self.targets.start + chunk * CHUNK;
            let mut next = self
                .wanted
                .as_ref()
                .map_or(0, |(wanted, _)| wanted.partition_point(|&target| target < first));
            for (target, numbers) in (first..).zip(numbers.chunks_exact_mut(width)) {
                let row = match &self.wanted {
                    Some((wanted, _)) => Some(next).filter(|&row| wanted.get(row) == Some(&target)),
                    None => Some(target),
                };
                next += usize::from(row.is_some());
                results.numbers(row.map(|row| (&self.predicted, row)), all_rows.y(target), numbers);
            }
        });
        let is_clipped = |&output: &usize| {
            let is_beyond = |row| {
                self.predicted.number(row, output).is_some_and(|distribution| distribution.is_all_beyond())
            };
            self.predicted
                .rows
                .clone()
                .into_par_iter()
                .with_min_len(CHUNK)
                .any(|row| is_outside(rows.x(row)) && is_beyond(row))
        };
        Finished {
            targets: self.targets.clone(),
            numbers,
            clipped: guessed.iter().copied().filter(is_clipped).collect(),
        }
    }
}
