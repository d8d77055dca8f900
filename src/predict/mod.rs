//! Prediction from slices, on either back end, in bounded memory.

pub mod chain;
mod distribution;
mod guard;
mod limits;
mod near;
mod normal;
mod predictions;
mod queue;

use std::borrow::Cow;

pub use distribution::{Distribution, standard_quantile};
use guard::Guard;
pub use limits::Limits;
pub use near::{Indexed, Surveys};
pub use normal::Normal;
pub use predictions::Predictions;
use queue::{Answers, Piece, Queue};

use crate::backend::{Backend, Request};
use crate::batch::{BATCH_FLOATS, Batch, Packer};
use crate::error::require;
use crate::model::{Frame, parameters};
use crate::plan::Plan;
use crate::{Device, Error, Model, Points, Query, Result, Scaling, device};

/// The most series in one request to the back end.
const BATCH_SERIES: usize = 1 << 14;

/// A callback that is given the number of targets done so far. It stops the work by returning an error.
pub type Watch<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

/// Runs a model on a device. Each call blocks until its results are ready.
///
/// It takes numbers as the network does: times as seconds, and for a model with a [window](crate::Config::window), the
/// first x measured from the window's start. [`Job::predict`](crate::Job::predict) takes a whole record instead.
pub struct Predictor {
    model: Model,
    packer: Packer,
    backend: Box<dyn Backend>,
    /// The number of floats in one series' sums.
    sums: usize,
    output_stride: usize,
    /// The most context and target rows in one request.
    batch_rows: usize,
    /// Whether a [`Guard`] corrects the predictions.
    guarded: bool,
}

/// An encoded context, from which any number of targets can be predicted.
///
/// For a pooling model it is a summary whose size does not depend on the number of points. With neighbours it holds the
/// points themselves, indexed for searching.
#[derive(Debug, Clone)]
pub struct Context {
    model: Model,
    encoded: Encoded,
    points: usize,
    guard: Option<Guard>,
}

#[derive(Debug, Clone)]
enum Encoded {
    Sums {
        frame: Frame,
        sums: Vec<f64>,
    },
    /// A model with neighbours has one index for each output.
    Indices(Vec<Indexed>),
}

impl Predictor {
    /// Returns a predictor with the model's weights loaded on the device. It fails if the device cannot hold the model.
    pub fn new(device: &Device, model: &Model) -> Result<Self> {
        Ok(Self::on(device::backend(device, model)?, model))
    }

    /// Returns a predictor on a back end that already holds the model's weights.
    pub(crate) fn on(backend: Box<dyn Backend>, model: &Model) -> Self {
        let plan = Plan::new(model.config());
        Self {
            guarded: false,
            model: model.clone(),
            packer: Packer::new(model.config()),
            backend,
            sums: plan.sums.stride,
            output_stride: plan.outputs.stride,
            batch_rows: BATCH_FLOATS / plan.context.stride.max(plan.targets.stride + plan.outputs.stride),
        }
    }

    /// Returns this predictor with a [`Guard`], if its model is a pooling one that takes its scale from the context.
    pub(crate) fn guarded(self) -> Self {
        let config = self.model.config();
        Self { guarded: config.scaling == Scaling::Context && !config.takes_any_columns(), ..self }
    }

    /// Returns the model that this predictor runs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Returns the predictions for one series at `at`, which is `[targets, x columns]`.
    pub fn predict(&mut self, context: Points, at: &[f64]) -> Result<Predictions> {
        self.predict_many([Query { context, at }])
    }

    /// Predicts many series together, which is much faster than one by one. The result has the targets of each query in
    /// turn.
    pub fn predict_many<'a>(&mut self, queries: impl IntoIterator<Item = Query<'a>>) -> Result<Predictions> {
        self.predict_watched(queries.into_iter().map(|query| (query, &[][..])), &mut |_| Ok(()))
    }

    /// Predicts many series, and calls `watch` between requests to the back end. Each query comes with the
    /// [surveys](Self::surveys) of a similar context, or with none.
    pub(crate) fn predict_watched<'a>(
        &mut self,
        queries: impl IntoIterator<Item = (Query<'a>, &'a Surveys)>,
        watch: Watch,
    ) -> Result<Predictions> {
        if self.packer.shape.aggregate.neighbours().is_some() {
            return self.predict_near(&Vec::from_iter(queries), watch);
        }
        let queries = queries.into_iter().map(|(query, _)| query);
        if !self.guarded {
            return self.predict_pooled(queries, watch);
        }
        let queries = Vec::from_iter(queries);
        let mut predictions = self.predict_pooled(queries.iter().copied(), watch)?;
        let mut first = 0;
        for Query { context, at } in queries.into_iter().filter(|query| !query.at.is_empty()) {
            Guard::new(&self.packer.config, context).apply(at, first, &mut predictions);
            first += at.len() / self.packer.shape.x;
        }
        Ok(predictions)
    }

    /// Predicts with a pooling model. Short series share a request, and one too long for a request is split over
    /// several.
    fn predict_pooled<'a>(
        &mut self,
        queries: impl Iterator<Item = Query<'a>>,
        watch: Watch,
    ) -> Result<Predictions> {
        let (mut answers, mut batch, mut pieces) = (self.answers(0), self.packer.empty(), Vec::new());
        for Query { context, at } in queries {
            let (frame, targets) = (self.packer.frame(context)?, self.packer.config.check_x(at)?);
            if targets == 0 {
                continue;
            }
            let rows = context.x.len() / self.packer.shape.x + targets;
            if batch.rows().iter().sum::<usize>() + rows > self.batch_rows || pieces.len() == BATCH_SERIES {
                self.flush(&mut answers, &mut batch, &mut pieces)?;
                watch(answers.done)?;
            }
            if rows > self.batch_rows {
                let (sums, _) = self.encode_sums(&frame, context, &mut |_| watch(answers.done))?;
                self.decode_sums(&frame, &sums, at, &mut answers, watch)?;
            } else {
                self.packer.push(&mut batch, &frame, context, at);
                pieces.push(Piece::Pooled { targets, frame });
            }
        }
        self.flush(&mut answers, &mut batch, &mut pieces)?;
        self.collect(answers)
    }

    /// Encodes the points and returns them as a context, which [`decode`](Self::decode) can use any number of times.
    pub fn encode(&mut self, points: Points) -> Result<Context> {
        let (encoded, count) = if self.packer.shape.aggregate.neighbours().is_some() {
            let has_value = |y: &&[f64]| y.iter().any(|value| !value.is_nan());
            (
                Encoded::Indices(self.encode_near(points)?),
                points.y.chunks(self.packer.config.y.len()).filter(has_value).count(),
            )
        } else {
            let frame = self.packer.frame(points)?;
            let (sums, count) = self.encode_sums(&frame, points, &mut |_| Ok(()))?;
            (Encoded::Sums { frame, sums }, count)
        };
        let guard = self.guarded.then(|| Guard::new(&self.packer.config, points));
        Ok(Context { model: self.model.clone(), encoded, points: count, guard })
    }

    /// Adds points to a context at the cost of those points alone.
    ///
    /// It fails with [`Error::CannotGrow`] unless the model has [`Scaling::Fixed`] and no neighbours.
    pub fn extend(&mut self, context: &mut Context, points: Points) -> Result<()> {
        context.merge(&self.encode(points)?)
    }

    /// Returns the predictions from an encoded context at `at`, which is `[targets, x columns]`. It fails if another
    /// model encoded the context.
    pub fn decode(&mut self, context: &Context, at: &[f64]) -> Result<Predictions> {
        self.decode_watched(context, at, &mut |_| Ok(()))
    }

    /// Does what [`decode`](Self::decode) does, and calls `watch` between requests to the back end.
    pub(crate) fn decode_watched(
        &mut self,
        context: &Context,
        at: &[f64],
        watch: Watch,
    ) -> Result<Predictions> {
        context.check_model(&self.model)?;
        let mut answers = self.answers(self.packer.config.check_x(at)?);
        match &context.encoded {
            Encoded::Sums { frame, sums } => self.decode_sums(frame, sums, at, &mut answers, watch)?,
            Encoded::Indices(indices) => {
                let indices =
                    Vec::from_iter(indices.iter().map(|output| (output.index.clone(), Some(&output.sums))));
                self.search(&indices, at, &mut answers, watch)?;
            }
        }
        let mut predictions = self.collect(answers)?;
        context.guard.iter().for_each(|guard| guard.apply(at, 0, &mut predictions));
        Ok(predictions)
    }

    /// Returns the encoder's sums over the points, and the number of points that were not skipped for missing values.
    fn encode_sums(&mut self, frame: &Frame, points: Points, watch: Watch) -> Result<(Vec<f64>, usize)> {
        let (mut totals, mut count) = (vec![0.0; self.sums], 0);
        let shape = &self.packer.shape;
        let (x, y) =
            (points.x.chunks(self.batch_rows * shape.x), points.y.chunks(self.batch_rows * shape.outputs()));
        let (mut queue, mut chunks) = (Queue::new(), x.zip(y));
        for _ in 0..=chunks.len() {
            let next = chunks.next().map(|(x, y)| {
                let mut batch = self.packer.empty();
                self.packer.push(&mut batch, frame, Points { x, y }, &[]);
                count += batch.rows()[0];
                (Request::Encode(Cow::Owned(batch)), ())
            });
            if let Some(((), sums)) = queue.swap(&mut *self.backend, next)? {
                totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += f64::from(sum));
                watch(0)?;
            }
        }
        Ok((totals, count))
    }

    /// Requests the predictions at `at` from a series' sums, in as many batches as they need.
    fn decode_sums(
        &mut self,
        frame: &Frame,
        sums: &[f64],
        at: &[f64],
        answers: &mut Answers,
        watch: Watch,
    ) -> Result<()> {
        for at in at.chunks(self.batch_rows * self.packer.shape.x) {
            let mut batch = self.packer.empty();
            self.packer.push(&mut batch, frame, Points::default(), at);
            let piece = Piece::Pooled { targets: batch.rows()[1], frame: frame.clone() };
            let sums = sums.iter().map(|&sum| sum as f32).collect();
            self.ask(answers, Request::Decode(sums, Cow::Owned(batch)), vec![piece])?;
            watch(answers.done)?;
        }
        Ok(())
    }

    /// Requests the predictions of the series in `batch`, and empties it.
    fn flush(&mut self, answers: &mut Answers, batch: &mut Batch, pieces: &mut Vec<Piece>) -> Result<()> {
        if pieces.is_empty() {
            return Ok(());
        }
        let batch = std::mem::replace(batch, self.packer.empty());
        self.ask(answers, Request::Predict(Cow::Owned(batch)), std::mem::take(pieces))
    }
}

impl Context {
    /// Returns the number of points in the context. Those skipped for missing values do not count.
    pub fn len(&self) -> usize {
        self.points
    }

    /// Returns whether the context has no points. Its predictions are then the prior or, from `general`, NaN.
    pub fn is_empty(&self) -> bool {
        self.points == 0
    }

    /// Returns the index of each output, or none for a pooling model.
    pub(crate) fn indices(&self) -> &[Indexed] {
        match &self.encoded {
            Encoded::Sums { .. } => &[],
            Encoded::Indices(indices) => indices,
        }
    }

    /// Adds the points of another context of the same model to this one.
    ///
    /// It fails with [`Error::CannotGrow`] unless the model has [`Scaling::Fixed`] and no neighbours.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.check_model(&other.model)?;
        let (Scaling::Fixed, Encoded::Sums { sums, .. }, Encoded::Sums { sums: others, .. }) =
            (self.model.config().scaling, &mut self.encoded, &other.encoded)
        else {
            return Err(Error::CannotGrow);
        };
        sums.iter_mut().zip(others).for_each(|(sum, other)| *sum += other);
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
