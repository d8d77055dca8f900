//! Prediction with the neighbour aggregate, where a context is an index for each output.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Answers, Piece, Predictions, Predictor, Watch};
use crate::backend::{Request, Search};
use crate::model::{Layout, parameters};
use crate::neighbours::{Index, MapFrom, Survey, links};
use crate::{Points, Query, Result};

/// The number of series that are indexed in parallel.
const SERIES_AT_ONCE: usize = 32;
/// The neighbours of a series with more targets than this are searched for on the device.
const MANY_TARGETS: usize = 1024;
/// The most targets in one such search.
const CALL_TARGETS: usize = 1 << 17;
/// A request is sent once the trees of its series hold more points than this, which bounds their memory.
const HELD_POINTS: usize = 1 << 20;

/// What was estimated from a context, for each output. It is empty unless the model has neighbours and takes its scale
/// from the context.
pub type Surveys = [Arc<Survey>];

/// An index with the sums of its probes.
#[derive(Debug, Clone)]
pub struct Indexed {
    pub index: Arc<Index>,
    pub sums: Vec<f32>,
}

impl Predictor {
    /// Returns the surveys of a context, which contexts that differ from it by a few points can reuse.
    pub(crate) fn surveys(&self, context: Points) -> Result<Vec<Arc<Survey>>> {
        if !self.packer.config.takes_any_columns() {
            return Ok(Vec::new());
        }
        Ok(indices(&self.model, context, &[])?.into_iter().map(|index| index.survey).collect())
    }

    /// Returns an encoded index of the context for each output.
    pub(super) fn encode_near(&mut self, context: Points) -> Result<Vec<Indexed>> {
        indices(&self.model, context, &[])?.into_iter().map(|index| self.encode_probes(index)).collect()
    }

    /// Encodes a context, reusing each output's linear map of x from an earlier one. An output with no map measures
    /// distance in the x columns as they are.
    pub(crate) fn encode_in(&mut self, context: Points, maps: &[Vec<f64>]) -> Result<Vec<Indexed>> {
        let model = self.model.clone();
        model.config().check_points(context)?;
        let map = |output: usize| maps.get(output).map_or(MapFrom::Columns, |map| MapFrom::Earlier(map));
        (0..model.config().y.len())
            .map(|output| self.encode_probes(Index::in_metric(model.config(), context, output, map(output))))
            .collect()
    }

    /// Returns the index with the sums of its probes, which the back end computes.
    fn encode_probes(&mut self, index: Index) -> Result<Indexed> {
        let mut batch = self.packer.empty();
        index.push(&mut batch, true, &[]);
        Ok(Indexed { sums: self.backend.encode(&batch)?, index: Arc::new(index) })
    }

    /// Requests the predictions at `at`, and leaves the search for neighbours to the back end. `context` has each
    /// output's index, and its sums if they are known.
    pub(super) fn search(
        &mut self,
        context: &[(Arc<Index>, Option<&Vec<f32>>)],
        at: &[f64],
        answers: &mut Answers,
        watch: Watch,
    ) -> Result<()> {
        let columns = self.packer.shape.x;
        for at in at.chunks(CALL_TARGETS * columns) {
            let targets = at.len() / columns;
            let first = answers.predictions.append(targets);
            for (index, sums) in context {
                let (places, positions) = links::in_local_order(&index.places(at), index.shape.dimensions);
                let search = Search { index: index.clone(), sums: sums.cloned(), places };
                self.ask(
                    answers,
                    Request::Search(search),
                    vec![Piece::Near { targets, index: index.clone(), first, positions }],
                )?;
            }
            watch(answers.done)?;
        }
        Ok(())
    }

    /// Indexes each query's context, and returns the predictions of all queries in turn.
    pub(super) fn predict_near<'a>(
        &mut self,
        queries: &[(Query<'a>, &Surveys)],
        watch: Watch,
    ) -> Result<Predictions> {
        let model = self.model.clone();
        let indexed = |&(Query { context, at }, like): &(Query<'a>, &Surveys)| {
            model.config().check_x(at)?;
            Ok((indices(&model, context, like)?.into_iter().map(Arc::new).collect(), at))
        };
        let index_chunk = |queries: &[(Query<'a>, &Surveys)]| {
            queries.par_iter().filter(|(query, _)| !query.at.is_empty()).map(indexed).collect::<Vec<_>>()
        };
        self.predict_indexed(queries.chunks(SERIES_AT_ONCE).flat_map(index_chunk), watch)
    }

    /// Returns the predictions of series that are indexed already. Each query is an index for each output, and the
    /// targets' x.
    pub(crate) fn predict_indexed<'a>(
        &mut self,
        queries: impl Iterator<Item = Result<(Vec<Arc<Index>>, &'a [f64])>>,
        watch: Watch,
    ) -> Result<Predictions> {
        let (mut answers, mut batch, mut pieces) = (self.answers(0), self.packer.empty(), Vec::new());
        let (columns, mut held_points) = (self.packer.shape.x, 0);
        for query in queries {
            let (indices, at) = query?;
            let targets = at.len() / columns;
            if targets > MANY_TARGETS.min(self.batch_rows) {
                self.search(
                    &Vec::from_iter(indices.into_iter().map(|index| (index, None))),
                    at,
                    &mut answers,
                    watch,
                )?;
                continue;
            }
            let first = answers.predictions.append(targets);
            for index in indices.into_iter().filter(|_| targets > 0) {
                index.push(&mut batch, true, &index.places(at));
                held_points += index.tree.len();
                pieces.push(Piece::Near { targets, index, first, positions: Vec::new() });
                if batch.rows().iter().sum::<usize>() >= self.batch_rows || held_points > HELD_POINTS {
                    self.flush(&mut answers, &mut batch, &mut pieces)?;
                    watch(answers.done)?;
                    held_points = 0;
                }
            }
        }
        self.flush(&mut answers, &mut batch, &mut pieces)?;
        self.collect(answers)
    }
}

/// Builds an index of the context for each output, reusing the survey in `like` where there is one.
fn indices(model: &crate::Model, context: Points, like: &Surveys) -> Result<Vec<Index>> {
    let (config, settings) =
        (model.config(), &parameters(model)[Layout::of(model.config()).aggregate_offset..]);
    config.check_points(context)?;
    let index = |output: usize| match like.get(output) {
        Some(survey) => Index::like(config, context, output, survey),
        None => Index::new(config, context, output, Some(settings)),
    };
    Ok((0..config.y.len()).map(index).collect())
}
