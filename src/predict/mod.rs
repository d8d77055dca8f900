//! Prediction from slices, on either back end, in bounded memory.

pub mod chain;
mod distribution;
mod predictions;

pub use distribution::{Distribution, standard_quantile};
pub use predictions::{Normal, Predictions};

use crate::backend::Backend;
use crate::batch::{Batch, Packer};
use crate::error::require;
use crate::model::{Frame, parameters};
use crate::plan::Plan;
use crate::{Device, Error, Model, Points, Query, Result, Scaling, device};

/// Floats in the inputs and outputs of one call to the back end.
const BATCH_FLOATS: usize = 1 << 21;
/// Series in one such call.
const BATCH_SERIES: usize = 1 << 14;

type Watch<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

/// A model on a device. Its calls block until their results are there.
///
/// It takes numbers as the network does: times as seconds, and for a model with a [window](crate::Config::window), the
/// first x measured from the window's start. [`Job::predict`](crate::Job::predict) takes a whole record instead.
pub struct Predictor {
    model: Model,
    packer: Packer,
    backend: Box<dyn Backend>,
    sums: usize,
    output_stride: usize,
    batch_rows: usize,
}

/// An encoded context: a fixed-size summary of any number of points, which answers any number of targets.
#[derive(Debug, Clone)]
pub struct Context {
    model: Model,
    frame: Frame,
    sums: Vec<f64>,
    points: usize,
}

impl Predictor {
    /// Puts the model's weights on the device.
    pub fn new(device: &Device, model: &Model) -> Result<Self> {
        let plan = Plan::new(model.config());
        Ok(Self {
            model: model.clone(),
            packer: Packer::new(model.config()),
            backend: device::backend(device, model)?,
            sums: plan.sums.stride,
            output_stride: plan.outputs.stride,
            batch_rows: BATCH_FLOATS / plan.context.stride.max(plan.targets.stride + plan.outputs.stride),
        })
    }

    /// The model that it runs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Predicts one series at `at`, which is `[targets, x columns]`.
    pub fn predict(&mut self, context: Points, at: &[f64]) -> Result<Predictions> {
        self.predict_many([Query { context, at }])
    }

    /// Predicts many series together, which is much faster than one by one. Their targets follow each other in the
    /// result.
    pub fn predict_many<'a>(&mut self, queries: impl IntoIterator<Item = Query<'a>>) -> Result<Predictions> {
        self.predict_watched(queries, &mut |_| Ok(()))
    }

    /// The same, telling `watch` the number of targets done between calls to the back end. It may stop the work.
    pub(crate) fn predict_watched<'a>(
        &mut self,
        queries: impl IntoIterator<Item = Query<'a>>,
        watch: Watch,
    ) -> Result<Predictions> {
        let mut predictions = Predictions::with_capacity(&self.packer, 0);
        let (mut batch, mut frames) = (self.packer.empty(), Vec::new());
        for Query { context, at } in queries {
            let (frame, targets) = (self.packer.frame(context)?, self.packer.config.check_x(at)?);
            if targets == 0 {
                continue;
            }
            let rows = context.x.len() / self.packer.shape.x + targets;
            if batch.rows().iter().sum::<usize>() + rows > self.batch_rows || frames.len() == BATCH_SERIES {
                self.flush(&mut batch, &mut frames, &mut predictions)?;
                watch(predictions.len())?;
            }
            if rows > self.batch_rows {
                let mut encoded = self.empty_context(frame);
                self.add(&mut encoded, context, &mut |_| watch(predictions.len()))?;
                self.decode_into(&encoded, at, &mut predictions, watch)?;
            } else {
                self.packer.push(&mut batch, &frame, context, at);
                frames.push(frame);
            }
        }
        self.flush(&mut batch, &mut frames, &mut predictions)?;
        Ok(predictions)
    }

    /// Encodes a context once, for [`decode`](Self::decode).
    pub fn encode(&mut self, points: Points) -> Result<Context> {
        let mut context = self.empty_context(self.packer.frame(points)?);
        self.add(&mut context, points, &mut |_| Ok(()))?;
        Ok(context)
    }

    /// Adds points to a context at the cost of those points alone. Needs [`Scaling::Fixed`].
    pub fn extend(&mut self, context: &mut Context, points: Points) -> Result<()> {
        context.merge(&self.encode(points)?)
    }

    /// Predicts from an encoded context at `at`, which is `[targets, x columns]`.
    pub fn decode(&mut self, context: &Context, at: &[f64]) -> Result<Predictions> {
        context.check_model(&self.model)?;
        let mut predictions = Predictions::with_capacity(&self.packer, self.packer.config.check_x(at)?);
        self.decode_into(context, at, &mut predictions, &mut |_| Ok(()))?;
        Ok(predictions)
    }

    fn empty_context(&self, frame: Frame) -> Context {
        Context { model: self.model.clone(), frame, sums: vec![0.0; self.sums], points: 0 }
    }

    fn add(&mut self, context: &mut Context, points: Points, watch: Watch) -> Result<()> {
        let shape = &self.packer.shape;
        let (x, y) =
            (points.x.chunks(self.batch_rows * shape.x), points.y.chunks(self.batch_rows * shape.outputs()));
        for (x, y) in x.zip(y) {
            let mut batch = self.packer.empty();
            self.packer.push(&mut batch, &context.frame, Points { x, y }, &[]);
            let sums = self.backend.encode(&batch)?;
            context.sums.iter_mut().zip(sums).for_each(|(total, sum)| *total += f64::from(sum));
            context.points += batch.rows()[0];
            watch(0)?;
        }
        Ok(())
    }

    fn decode_into(
        &mut self,
        context: &Context,
        at: &[f64],
        predictions: &mut Predictions,
        watch: Watch,
    ) -> Result<()> {
        let sums: Vec<f32> = context.sums.iter().map(|&sum| sum as f32).collect();
        for at in at.chunks(self.batch_rows * self.packer.shape.x) {
            let mut batch = self.packer.empty();
            self.packer.push(&mut batch, &context.frame, Points::default(), at);
            predictions.push(&self.packer, &context.frame, &finite(self.backend.decode(&sums, &batch)?)?);
            watch(predictions.len())?;
        }
        Ok(())
    }

    fn flush(
        &mut self,
        batch: &mut Batch,
        frames: &mut Vec<Frame>,
        predictions: &mut Predictions,
    ) -> Result<()> {
        if frames.is_empty() {
            return Ok(());
        }
        let outputs = finite(self.backend.predict(batch)?)?;
        for (series, frame) in frames.drain(..).enumerate() {
            let rows = batch.target_rows(series..series + 1);
            let outputs = &outputs[rows.start * self.output_stride..rows.end * self.output_stride];
            predictions.push(&self.packer, &frame, outputs);
        }
        *batch = self.packer.empty();
        Ok(())
    }
}

fn finite(outputs: Vec<f32>) -> Result<Vec<f32>> {
    let all_finite = outputs.iter().fold(true, |all, value| all & value.is_finite());
    require!(
        all_finite,
        Input,
        "the model's output overflowed: its weights or these points are far too large"
    );
    Ok(outputs)
}

impl Context {
    /// The number of points in it.
    pub fn len(&self) -> usize {
        self.points
    }

    /// Whether it has no points, and so gives the prior.
    pub fn is_empty(&self) -> bool {
        self.points == 0
    }

    /// Adds the points of another context of the same model. Needs [`Scaling::Fixed`].
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.check_model(&other.model)?;
        if self.model.config().scaling != Scaling::Fixed {
            return Err(Error::CannotGrow);
        }
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, other)| *sum += other);
        self.points += other.points;
        Ok(())
    }

    fn check_model(&self, model: &Model) -> Result<()> {
        let shared = std::ptr::eq(parameters(&self.model), parameters(model));
        let same = if shared { self.model.config() == model.config() } else { self.model == *model };
        require!(same, Input, "the context was encoded by another model");
        Ok(())
    }
}

impl std::fmt::Debug for Predictor {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Predictor").field("model", &self.model).finish_non_exhaustive()
    }
}
