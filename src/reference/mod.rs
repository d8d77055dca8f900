//! The equations of `docs/model.md` as plain f64 loops, one point at a time, forward and backward.
//!
//! It takes no shortcut, and shares no arithmetic, layout or constant with a back end, except for the rows that it is
//! given. The back ends are checked against it, and it is checked against finite differences and PyTorch.

pub mod cases;
mod compare;
mod dual;
mod heads;
mod local;
mod mlp;
mod neighbours;
pub mod recorded;
pub mod selftest;
mod tape;

pub use compare::{SD_TOLERANCE, error_in_sds, relative_error, widen};
pub use heads::{gaussian, sigma};
use local::Slots;

use crate::batch::Batch;
use crate::model::{AggregateShape, Layout, Model, Shape, Tensor, parameters};

/// A model's weights in f64, with Adam's state.
#[derive(Debug, Clone)]
pub struct Reference {
    /// The weights, in the order of `Layout::places`.
    pub tensors: Vec<Tensor<f64>>,
    shape: Shape,
    floor: f64,
    /// Where the decoder's tensors start and end.
    decoder: [usize; 2],
    moments: [Vec<Tensor<f64>>; 2],
    steps: i32,
}

/// One series' rows, unpadded.
struct Series {
    context: Vec<Vec<f64>>,
    targets: Vec<Vec<f64>>,
    /// The anchors of the whole batch, for a model with neighbours.
    anchors: Vec<Vec<f64>>,
    truth: Vec<Vec<f64>>,
}

impl Reference {
    pub fn new(model: &Model) -> Self {
        let config = model.config();
        let tensors = widen(&Layout::of(config).tensors(parameters(model)));
        let start = 2 * config.encoder.len();
        Self {
            shape: Shape::of(config),
            floor: config.floor,
            decoder: [start, start + 2 * (config.decoder.len() + 1)],
            moments: [zeros_like(&tensors), zeros_like(&tensors)],
            tensors,
            steps: 0,
        }
    }

    /// Returns the decoder's output for every target, unpadded: means, raw sigmas and logits.
    pub fn predict(&self, batch: &Batch) -> Vec<f64> {
        let mut outputs = Vec::new();
        for series in self.series(batch) {
            if let Some(network) = self.neighbours() {
                outputs.extend(network.predict(&series));
                continue;
            }
            let pooled = self.pool(&series);
            for target in &series.targets {
                outputs.extend(mlp::forward(self.decoder(), self.decoder_input(&pooled, target)).output);
            }
        }
        outputs
    }

    /// Returns the mean loss over the target values that are present, and its gradient.
    pub fn gradient(&self, batch: &Batch) -> (f64, Vec<Tensor<f64>>) {
        let mut gradient = zeros_like(&self.tensors);
        let (mut loss, mut count) = (0.0, 0.0);
        for series in self.series(batch) {
            loss += self.add_gradient(&series, &mut gradient);
            count +=
                series.truth.iter().flat_map(|truth| truth.chunks_exact(2)).map(|pair| pair[1]).sum::<f64>();
        }
        let count = f64::max(count, 1.0);
        gradient.iter_mut().flat_map(|tensor| &mut tensor.values).for_each(|value| *value /= count);
        (loss / count, gradient)
    }

    /// Takes one step of PyTorch's Adam, after its `clip_grad_norm_`, and returns the loss before the step.
    pub fn step(&mut self, batch: &Batch, rate: f64, clip: Option<f64>) -> f64 {
        let (loss, gradient) = self.gradient(batch);
        let norm = gradient.iter().flat_map(|tensor| &tensor.values).map(|g| g * g).sum::<f64>().sqrt();
        let scale = clip.map_or(1.0, |clip| (clip / (norm + 1e-6)).min(1.0));
        self.steps += 1;
        let [first, second] = &mut self.moments;
        for (index, tensor) in self.tensors.iter_mut().enumerate() {
            for (i, value) in tensor.values.iter_mut().enumerate() {
                let (g, m, v) = (
                    scale * gradient[index].values[i],
                    &mut first[index].values[i],
                    &mut second[index].values[i],
                );
                *m = 0.9 * *m + 0.1 * g;
                *v = 0.999 * *v + 0.001 * g * g;
                let (m, v) = (*m / (1.0 - 0.9f64.powi(self.steps)), *v / (1.0 - 0.999f64.powi(self.steps)));
                *value -= rate * m / (v.sqrt() + 1e-8);
            }
        }
        loss
    }

    /// Returns each series of a batch as unpadded f64 rows.
    fn series(&self, batch: &Batch) -> impl Iterator<Item = Series> {
        let rows = |values: &[f32], stride: usize, columns: usize, rows: std::ops::Range<usize>| {
            let rows = values.chunks(stride).skip(rows.start).take(rows.len());
            rows.map(|row| row[..columns].iter().map(|&value| f64::from(value)).collect()).collect()
        };
        let [context_columns, before_inputs, truth_columns] = match self.shape.aggregate.neighbours() {
            Some(near) => [near.width(), near.link_at(near.links()), 3],
            None => [self.shape.encoder_inputs(), 0, 2 * self.shape.outputs()],
        };
        (0..batch.series()).map(move |series| {
            let (context, targets) =
                (batch.context_rows(series..series + 1), batch.target_rows(series..series + 1));
            Series {
                context: rows(&batch.context, batch.strides.context, context_columns, context),
                targets: rows(
                    &batch.targets,
                    batch.strides.targets,
                    before_inputs + self.shape.target_inputs(),
                    targets.clone(),
                ),
                anchors: rows(&batch.anchors, context_columns, context_columns, 0..usize::MAX),
                truth: rows(&batch.truth, batch.strides.truth, truth_columns, targets),
            }
        })
    }

    fn encoder(&self) -> &[Tensor<f64>] {
        &self.tensors[..self.decoder[0]]
    }

    fn decoder(&self) -> &[Tensor<f64>] {
        &self.tensors[self.decoder[0]..self.decoder[1]]
    }

    fn neighbours(&self) -> Option<neighbours::Network<'_>> {
        self.shape.aggregate.neighbours().map(|shape| neighbours::Network { shape, tensors: &self.tensors })
    }

    fn slots(&self) -> Option<Slots<'_>> {
        match self.shape.aggregate {
            AggregateShape::Mean { .. } | AggregateShape::Neighbours(_) => None,
            AggregateShape::Local(_) => Some(Slots::new(&self.shape, &self.tensors[self.decoder[1]..])),
        }
    }

    /// Returns the mean of the representations, or the sums in the slots.
    fn pool(&self, series: &Series) -> Vec<f64> {
        let mut pooled = vec![0.0; self.slots().map_or(self.shape.representation, |slots| slots.sums())];
        for point in &series.context {
            let r = mlp::forward(self.encoder(), point.clone()).output;
            match self.slots() {
                Some(slots) => slots.write(point, &r, &mut pooled),
                None => {
                    pooled.iter_mut().zip(r).for_each(|(mean, r)| *mean += r / series.context.len() as f64)
                }
            }
        }
        pooled
    }

    fn decoder_input(&self, pooled: &[f64], target: &[f64]) -> Vec<f64> {
        let summary = self.slots().map_or_else(|| pooled.to_vec(), |slots| slots.read(pooled, target));
        [&summary, target].concat()
    }

    /// Adds one series' gradient to `gradient`, and returns its summed loss.
    fn add_gradient(&self, series: &Series, gradient: &mut [Tensor<f64>]) -> f64 {
        if let Some(network) = self.neighbours() {
            return network.add_gradient(&self.shape, self.floor, series, gradient);
        }
        let (networks, d_slots) = gradient.split_at_mut(self.decoder[1]);
        let (d_encoder, d_decoder) = networks.split_at_mut(self.decoder[0]);
        let pooled = self.pool(series);
        let (mut loss, mut d_pooled) = (0.0, vec![0.0; pooled.len()]);
        for (target, truth) in series.targets.iter().zip(&series.truth) {
            let pass = mlp::forward(self.decoder(), self.decoder_input(&pooled, target));
            let (target_loss, d_output) = heads::all(&self.shape, self.floor, &pass.output, truth);
            loss += target_loss;
            let d_input = mlp::backward(self.decoder(), &pass, d_output, d_decoder);
            match self.slots() {
                Some(slots) => slots.read_back(&pooled, target, &d_input, &mut d_pooled, d_slots),
                None => d_pooled.iter_mut().zip(d_input).for_each(|(sum, d)| *sum += d),
            }
        }
        for point in &series.context {
            let pass = mlp::forward(self.encoder(), point.clone());
            let d_r = match self.slots() {
                Some(slots) => slots.write_back(point, &pass.output, &d_pooled, d_slots),
                None => d_pooled.iter().map(|d| d / series.context.len() as f64).collect(),
            };
            mlp::backward(self.encoder(), &pass, d_r, d_encoder);
        }
        loss
    }
}

fn zeros_like(tensors: &[Tensor<f64>]) -> Vec<Tensor<f64>> {
    tensors.iter().map(|tensor| Tensor { values: vec![0.0; tensor.values.len()], ..tensor.clone() }).collect()
}
