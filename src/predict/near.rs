//! Prediction with the neighbour aggregate, where a context is an index for each output.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Predictions, Predictor, Watch, finite};
use crate::model::{Layout, parameters};
use crate::neighbours::{Index, Survey};
use crate::{Points, Query, Result};

/// Series that are indexed side by side.
const SERIES_AT_ONCE: usize = 32;
/// A series with more targets is searched on the device, in calls of so many.
const MANY_TARGETS: usize = 1024;
const CALL_TARGETS: usize = 1 << 16;

/// For each output, what was learned of a context; none unless the model has neighbours and adapts.
pub type Surveys = [Arc<Survey>];

/// An index with the sums of its probes.
#[derive(Debug, Clone)]
pub struct Indexed {
    pub index: Arc<Index>,
    pub sums: Vec<f32>,
}

/// Some targets of a batch that waits: their index, and their first row among the predictions.
struct Waiting {
    index: Index,
    first: usize,
}

impl Predictor {
    /// So that contexts which differ from this one by a few points need not be surveyed again.
    pub(crate) fn surveys(&self, context: Points) -> Result<Vec<Arc<Survey>>> {
        if !self.packer.config.takes_any_columns() {
            return Ok(Vec::new());
        }
        Ok(indices(&self.model, context, &[])?.into_iter().map(|index| index.survey).collect())
    }

    pub(super) fn encode_near(&mut self, context: Points) -> Result<Vec<Indexed>> {
        indices(&self.model, context, &[])?.into_iter().map(|index| self.sum_up(index)).collect()
    }

    fn sum_up(&mut self, index: Index) -> Result<Indexed> {
        let mut batch = self.packer.empty();
        index.push(&mut batch, true, &[]);
        Ok(Indexed { sums: self.backend.encode(&batch)?, index: Arc::new(index) })
    }

    pub(super) fn decode_near(
        &mut self,
        context: &[Indexed],
        at: &[f64],
        predictions: &mut Predictions,
        watch: Watch,
    ) -> Result<()> {
        let (columns, floor) = (self.packer.shape.x, self.packer.config.floor);
        let mut batch = self.packer.empty();
        for at in at.chunks(CALL_TARGETS * columns) {
            let first = predictions.append(at.len() / columns);
            for Indexed { index, sums } in context {
                let places = index.places(at);
                if let Some(outputs) = self.backend.search_and_decode(sums, index, &places) {
                    predictions.set(first, index, floor, &finite(outputs?)?);
                    continue;
                }
                for (chunk, places) in places.chunks(self.batch_rows * index.shape.dimensions).enumerate() {
                    batch.targets.clear();
                    batch.starts.truncate(1);
                    index.push(&mut batch, false, places);
                    predictions.set(
                        first + chunk * self.batch_rows,
                        index,
                        floor,
                        &finite(self.backend.decode(sums, &batch)?)?,
                    );
                }
            }
            watch(predictions.len())?;
        }
        Ok(())
    }

    pub(super) fn predict_near(
        &mut self,
        queries: &[(Query, &Surveys)],
        watch: Watch,
    ) -> Result<Predictions> {
        let mut predictions = Predictions::with_capacity(&self.packer, 0);
        let (mut batch, mut waiting, columns) = (self.packer.empty(), Vec::new(), self.packer.shape.x);
        for queries in queries.chunks(SERIES_AT_ONCE) {
            let model = &self.model;
            let indexed = queries.par_iter().filter(|(query, _)| !query.at.is_empty()).map(
                |&(Query { context, at }, like)| {
                    model.config().check_x(at)?;
                    Ok((indices(model, context, like)?, at))
                },
            );
            for (indices, at) in indexed.collect::<Result<Vec<_>>>()? {
                if at.len() / columns > MANY_TARGETS.min(self.batch_rows) {
                    let context =
                        indices.into_iter().map(|index| self.sum_up(index)).collect::<Result<Vec<_>>>()?;
                    self.decode_near(&context, at, &mut predictions, watch)?;
                    continue;
                }
                let first = predictions.append(at.len() / columns);
                for index in indices {
                    index.push(&mut batch, true, &index.places(at));
                    waiting.push(Waiting { index, first });
                    if batch.rows().iter().sum::<usize>() >= self.batch_rows {
                        self.flush_near(&mut batch, &mut waiting, &mut predictions)?;
                    }
                }
            }
            // Their trees may be large.
            if waiting.iter().map(|waiting| waiting.index.tree.len()).sum::<usize>() > 1 << 20 {
                self.flush_near(&mut batch, &mut waiting, &mut predictions)?;
            }
            watch(waiting.first().map_or(predictions.len(), |waiting| waiting.first))?;
        }
        self.flush_near(&mut batch, &mut waiting, &mut predictions)?;
        Ok(predictions)
    }

    fn flush_near(
        &mut self,
        batch: &mut crate::batch::Batch,
        waiting: &mut Vec<Waiting>,
        predictions: &mut Predictions,
    ) -> Result<()> {
        if !waiting.is_empty() {
            let (outputs, stride) = (finite(self.backend.predict(batch)?)?, self.output_stride);
            for (series, Waiting { index, first }) in waiting.drain(..).enumerate() {
                let rows = batch.target_rows(series..series + 1);
                predictions.set(
                    first,
                    &index,
                    self.packer.config.floor,
                    &outputs[rows.start * stride..rows.end * stride],
                );
            }
            *batch = self.packer.empty();
        }
        Ok(())
    }
}

fn indices(model: &crate::Model, context: Points, like: &Surveys) -> Result<Vec<Index>> {
    let (config, settings) = (model.config(), &parameters(model)[Layout::of(model.config()).own..]);
    config.check_points(context)?;
    let index = |output: usize| match like.get(output) {
        Some(survey) => Index::like(config, context, output, survey),
        None => Index::new(config, context, output, Some(settings)),
    };
    Ok((0..config.y.len()).map(index).collect())
}
