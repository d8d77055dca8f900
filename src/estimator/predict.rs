//! Predicts the targets of many fitted series, in batches that bound the memory and keep every thread busy.

use rayon::prelude::*;

use super::record::Side;
use super::stack::PartPredictions;
use super::{Estimator, Fitted, Recipe};
use crate::predict::Watch;
use crate::{Predictions, Query, Result};

/// The most targets of one output whose evidence is held in memory at once.
const CHUNK_TARGETS: usize = 1 << 17;
/// The most series or chunks in a batch, for each thread. A batch is the work between two reports of progress.
const BATCH_ITEMS: usize = 64;
/// The total size of a batch for each thread, in readings and targets.
const BATCH_SIZE: usize = 20_000;

/// Targets to predict from a fitted series.
#[derive(Clone, Copy)]
pub struct FittedQuery<'a> {
    pub fitted: &'a Fitted,
    /// The targets, as rows of x columns and helpers.
    pub at: &'a [f64],
    /// Whether to skip an output at the targets whose helpers already hold its value.
    pub only_gaps: bool,
}

/// Some targets of one output that all lie on the same side of its readings.
pub struct Chunk<'a> {
    pub query: FittedQuery<'a>,
    /// The index of the query's first target among all the predictions.
    pub first: usize,
    pub output: usize,
    pub side: Side,
    /// The indices of the targets within the query.
    pub rows: Vec<usize>,
}

impl Estimator {
    /// Predicts each query's targets from the fitted series that `fit` returns for the query's index. Only a few fitted
    /// series are held at a time.
    pub fn predict_each(
        &mut self,
        queries: &[Query],
        only_gaps: bool,
        fit: impl Fn(&Recipe, usize) -> Result<std::sync::Arc<Fitted>> + Sync,
        watch: Watch,
    ) -> Result<Predictions> {
        if self.general.is_none() {
            return self.predictor.predict_watched(queries.iter().map(|&query| (query, &[][..])), watch);
        }
        let (mut predictions, mut start) = (Predictions::empty(self.config()), 0);
        while let Some(recipe) = self.recipe().filter(|_| start < queries.len()) {
            let end = start + batch_length(queries[start..].iter().map(|query| query.context.y.len()));
            let fitted: Vec<_> =
                (start..end).into_par_iter().map(|query| fit(recipe, query)).collect::<Result<_>>()?;
            let fitted_queries = fitted.iter().zip(&queries[start..]).map(|(fitted, query)| FittedQuery {
                fitted,
                at: query.at,
                only_gaps,
            });
            self.predict(&Vec::from_iter(fitted_queries), &mut predictions, watch)?;
            start = end;
        }
        Ok(predictions)
    }

    /// Appends a prediction for each target to `predictions`.
    pub(super) fn predict(
        &mut self,
        queries: &[FittedQuery],
        predictions: &mut Predictions,
        watch: Watch,
    ) -> Result<()> {
        let Some((recipe, viewer)) = &mut self.general else { return Ok(()) };
        let (mut chunks, before) = (Vec::new(), predictions.len());
        for &query in queries {
            recipe.config.check_x(&recipe.places(query.at))?;
            let inputs = recipe.inputs(query.at);
            let first = predictions.append(inputs.len());
            for (output, parts) in query.fitted.outputs.iter().enumerate() {
                let output_column = recipe
                    .settings
                    .helper_of_output(output)
                    .filter(|_| query.only_gaps)
                    .map(|helper| inputs.columns + helper);
                let is_wanted = |row: &usize| {
                    output_column.is_none_or(|column| query.at[row * inputs.width + column].is_nan())
                };
                let mut sides: [Vec<usize>; 3] = Default::default();
                (0..inputs.len())
                    .filter(is_wanted)
                    .for_each(|row| sides[parts[0].side(inputs.target(row)) as usize].push(row));
                for (side, rows) in [Side::Between, Side::After, Side::Before].into_iter().zip(sides) {
                    chunks.extend(rows.chunks(CHUNK_TARGETS).map(|rows| Chunk {
                        query,
                        first,
                        output,
                        side,
                        rows: rows.into(),
                    }));
                }
            }
        }
        let (mut done, targets) = (0, predictions.len() - before);
        while done < chunks.len() {
            let size = |chunk: &Chunk| {
                let part = &chunk.query.fitted.outputs[chunk.output][0];
                // A plain map needs little memory for each target. With many targets at once, the device never waits
                // for the host.
                if part.is_plain_map() { chunk.rows.len() / 16 } else { chunk.rows.len() + part.rows.len() }
            };
            let current = &chunks[done..][..batch_length(chunks[done..].iter().map(size))];
            let [so_far, soon] =
                [done, done + current.len()].map(|done| before + targets * done / chunks.len());
            let parts = Vec::from_iter(current.iter().flat_map(|chunk| {
                chunk.query.fitted.outputs[chunk.output].iter().map(move |part| (chunk, part))
            }));
            let gathered = parts.par_iter().map(|(chunk, part)| {
                let inputs = recipe.inputs(chunk.query.at);
                part.gather(chunk.side, &Vec::from_iter(chunk.rows.iter().map(|&row| inputs.target(row))))
            });
            let gathered: Vec<_> = gathered.collect::<Result<_>>()?;
            let (questions, evidence): (Vec<_>, Vec<_>) = gathered
                .into_iter()
                .map(|(gathered, stack)| (gathered.questions, (stack, gathered.inputs)))
                .unzip();
            let asked: usize = questions.iter().flatten().map(|question| question.targets.len()).sum();
            let answers =
                viewer.answer(&Vec::from_iter(questions.iter().map(Vec::as_slice)), &mut |answered| {
                    watch(so_far + ((soon - so_far) as f64 * answered as f64 / asked.max(1) as f64) as usize)
                })?;
            let predicted = evidence
                .into_par_iter()
                .zip(answers)
                .map(|((stack, stack_inputs), answers)| PartPredictions::new(stack, stack_inputs, answers));
            let mut predicted = predicted
                .collect::<Vec<_>>()
                .into_iter()
                .zip(parts)
                .map(|(predicted, (_, part))| (predicted, part.unit));
            for chunk in current {
                let parts =
                    Vec::from_iter(predicted.by_ref().take(chunk.query.fitted.outputs[chunk.output].len()));
                recipe.put(chunk, &parts, predictions)?;
            }
            done += current.len();
            watch(soon)?;
        }
        Ok(())
    }
}

/// Returns how many items of these sizes make the next batch. There is at least one for each thread, unless the items
/// are large enough to be shared between threads.
fn batch_length(sizes: impl Iterator<Item = usize>) -> usize {
    let (threads, mut total) = (rayon::current_num_threads(), 0);
    let has_room = |(count, size): &(usize, usize)| {
        let before = total;
        total += size;
        before < BATCH_SIZE * threads || (*count < threads && before < CHUNK_TARGETS)
    };
    sizes.enumerate().take(BATCH_ITEMS * threads).take_while(has_room).count()
}
