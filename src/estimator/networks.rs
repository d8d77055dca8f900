//! An ensemble of small networks that fits what is not linear. Each starts with an output of zero, and stops early on
//! the fold that it is not trained on.

use rayon::prelude::*;

use super::evidence::FOLDS;
use crate::Random;
use crate::cpu::adam::Adam;
use crate::cpu::product::{Finish, Product, Start};
use crate::model::Moments;

/// The width of each of the two hidden layers.
const HIDDEN: usize = 48;
/// The matrix products take columns in fours. Only the first column is used as the output.
const OUTPUTS: usize = 4;
const RATE: f32 = 4e-3;
const WEIGHT_DECAY: f32 = 0.05;
const BATCH: usize = 128;
/// The number of times that a network is validated during its training.
const VALIDATIONS: usize = 8;
/// The most rows that a network is validated on, and that the inputs' moments are taken from.
const VALIDATION_ROWS: usize = 2000;

/// An ensemble with one network for each fold.
pub struct Networks {
    /// The mean and sd of each input.
    units: Vec<Moments>,
    members: Vec<Network>,
}

/// One training row. Its loss is `weight` times the pseudo-Huber loss of the output's error.
pub struct Sample {
    pub inputs: Vec<f64>,
    /// The training target for the network that leaves out each fold.
    pub truths: [f64; FOLDS],
    pub weight: f64,
    pub fold: usize,
}

#[derive(Clone)]
struct Network {
    widths: [usize; 4],
    /// A matrix of `[inputs + 1, outputs]` for each layer: the weights and then the biases.
    parameters: Vec<f32>,
}

impl Networks {
    /// Trains each network for this many `steps`, and also returns each sample's out-of-fold output. There must be a
    /// sample.
    pub fn fit(samples: &[Sample], steps: usize) -> (Self, Vec<f64>) {
        let size = samples[0].inputs.len();
        let unit = |input: usize| {
            Moments::of(
                samples
                    .iter()
                    .step_by(samples.len().div_ceil(VALIDATION_ROWS))
                    .map(|sample| sample.inputs[input]),
            )
        };
        let mut all = Self { units: (0..size).filter_map(unit).collect(), members: Vec::new() };
        let inputs = all.standardised(samples.iter().map(|sample| &sample.inputs[..]));
        all.members = (0..FOLDS).into_par_iter().map(|fold| trained(samples, &inputs, fold, steps)).collect();
        let mut out_of_fold = vec![0.0; samples.len()];
        for (fold, member) in all.members.iter().enumerate() {
            let rows = Vec::from_iter((0..samples.len()).filter(|&row| samples[row].fold == fold));
            let outputs = member.outputs(gathered(&inputs, size, &rows));
            rows.into_iter().zip(outputs).for_each(|(row, output)| out_of_fold[row] = output);
        }
        (all, out_of_fold)
    }

    /// Returns the mean of the networks' outputs for each row.
    pub fn at(&self, rows: &[Vec<f64>]) -> Vec<f64> {
        self.each(rows).iter().map(|each| each.iter().sum::<f64>() / FOLDS as f64).collect()
    }

    /// Returns the output of every network for each row, in the order of the folds that they left out.
    pub fn each(&self, rows: &[Vec<f64>]) -> Vec<[f64; FOLDS]> {
        let (inputs, mut all) =
            (self.standardised(rows.iter().map(Vec::as_slice)), vec![[0.0; FOLDS]; rows.len()]);
        for (fold, member) in self.members.iter().enumerate() {
            all.iter_mut().zip(member.outputs(inputs.clone())).for_each(|(each, output)| each[fold] = output);
        }
        all
    }

    /// Standardises the rows. An input far outside the training range is clamped, since a network extrapolates badly.
    fn standardised<'a>(&self, rows: impl ExactSizeIterator<Item = &'a [f64]>) -> Vec<f32> {
        let one = |(value, unit): (&f64, &Moments)| {
            ((value - unit.mean) / (unit.sd + 0.05)).clamp(-5.0, 5.0) as f32
        };
        let mut all = Vec::with_capacity(rows.len() * self.units.len());
        rows.for_each(|row| all.extend(row.iter().zip(&self.units).map(one)));
        all
    }
}

/// Copies some `rows` of the `inputs`, which have `size` columns.
fn gathered(inputs: &[f32], size: usize, rows: &[usize]) -> Vec<f32> {
    let mut some = Vec::with_capacity(rows.len() * size);
    rows.iter().for_each(|row| some.extend_from_slice(&inputs[row * size..][..size]));
    some
}

/// Trains a network by AdamW on all folds but one. Returns the state that had the least loss on that fold.
fn trained(samples: &[Sample], inputs: &[f32], fold: usize, steps: usize) -> Network {
    const HUBER_DELTA: f64 = 3.0;
    let pseudo_huber = |error: f64| (error * error + HUBER_DELTA * HUBER_DELTA).sqrt();
    let (size, mut random) = (samples[0].inputs.len(), Random::new(0, fold as u64));
    let (validation, training): (Vec<usize>, Vec<usize>) =
        (0..samples.len()).partition(|&row| samples[row].fold == fold);
    let validation =
        Vec::from_iter(validation.iter().copied().step_by(validation.len().div_ceil(VALIDATION_ROWS).max(1)));
    let loss = |network: &Network| -> f64 {
        let outputs = validation.iter().zip(network.outputs(gathered(inputs, size, &validation)));
        outputs
            .map(|(&row, output)| samples[row].weight * pseudo_huber(output - samples[row].truths[fold]))
            .sum()
    };
    let mut network = Network::new(size, &mut random);
    let (mut best, count) = ((loss(&network), network.clone()), network.parameters.len());
    let mut adam = Adam { moments: [vec![0.0; count], vec![0.0; count]], ..Adam::default() };
    for step in (1..=steps).filter(|_| !training.is_empty()) {
        let rows = Vec::from_iter((0..BATCH).map(|_| training[random.integer(0, training.len() - 1)]));
        let layers = network.forward(gathered(inputs, size, &rows));
        let mut upstream = vec![0.0; BATCH * OUTPUTS];
        for (index, &row) in rows.iter().enumerate() {
            let error = f64::from(layers[3][index * OUTPUTS]) - samples[row].truths[fold];
            upstream[index * OUTPUTS] =
                (samples[row].weight * HUBER_DELTA * error / pseudo_huber(error)) as f32;
        }
        let rate = RATE * (2.0 * (1.0 - step as f32 / steps as f32) + 0.02).min(1.0);
        let gradient = network.backward(&layers, upstream);
        let decay = 1.0 - WEIGHT_DECAY * rate;
        network.parameters.iter_mut().for_each(|parameter| *parameter *= decay);
        adam.step(&mut network.parameters, &gradient, 1.0 / BATCH as f32, rate);
        if (steps - step).is_multiple_of(steps.div_ceil(VALIDATIONS)) {
            let validation_loss = loss(&network);
            if validation_loss < best.0 {
                best = (validation_loss, network.clone());
            }
        }
    }
    best.1
}

impl Network {
    fn new(inputs: usize, random: &mut Random) -> Self {
        let (widths, mut parameters) = ([inputs, HIDDEN, HIDDEN, OUTPUTS], Vec::new());
        for layer in 0..3 {
            let sd = if layer == 2 { 0.0 } else { (widths[layer] as f64).sqrt().recip() };
            parameters.extend((0..widths[layer] * widths[layer + 1]).map(|_| (sd * random.normal()) as f32));
            parameters.resize(parameters.len() + widths[layer + 1], 0.0);
        }
        Self { widths, parameters }
    }

    /// Returns where a layer's parameters start, and its numbers of inputs and outputs.
    fn layer(&self, layer: usize) -> [usize; 3] {
        let start = (0..layer).map(|earlier| (self.widths[earlier] + 1) * self.widths[earlier + 1]).sum();
        [start, self.widths[layer], self.widths[layer + 1]]
    }

    /// Returns the inputs, followed by each layer's outputs.
    fn forward(&self, inputs: Vec<f32>) -> Vec<Vec<f32>> {
        let (rows, mut layers) = (inputs.len() / self.widths[0], vec![inputs]);
        for layer in 0..3 {
            let [start, depth, columns] = self.layer(layer);
            let (right, biases) = self.parameters[start..].split_at(depth * columns);
            let finish = if layer == 2 { Finish::Nothing } else { Finish::Relu };
            let product = Product {
                start: Start::Row(biases),
                finish,
                ..product(rows, &layers[layer], right, columns, depth)
            };
            let mut outputs = vec![0.0; rows * columns];
            product.run(&mut outputs, columns);
            layers.push(outputs);
        }
        layers
    }

    fn outputs(&self, inputs: Vec<f32>) -> impl Iterator<Item = f64> + use<> {
        self.forward(inputs).swap_remove(3).into_iter().step_by(OUTPUTS).map(f64::from)
    }

    /// Returns the gradient for the parameters, given the gradient `upstream` for a batch's outputs.
    fn backward(&self, layers: &[Vec<f32>], mut upstream: Vec<f32>) -> Vec<f32> {
        let mut gradient = vec![0.0; self.parameters.len()];
        for layer in (0..3).rev() {
            let [start, depth, columns] = self.layer(layer);
            let (weights, biases) = gradient[start..].split_at_mut(depth * columns);
            Product { left_strides: [1, depth], ..product(depth, &layers[layer], &upstream, columns, BATCH) }
                .run(weights, columns);
            upstream
                .chunks(columns)
                .for_each(|row| biases.iter_mut().zip(row).for_each(|(sum, value)| *sum += value));
            if layer > 0 {
                let (mut transposed, mut before) = (vec![0.0; columns * depth], vec![0.0; BATCH * depth]);
                for (column, values) in transposed.chunks_mut(depth).enumerate() {
                    values
                        .iter_mut()
                        .zip(self.parameters[start..].chunks(columns))
                        .for_each(|(value, row)| *value = row[column]);
                }
                Product {
                    finish: Finish::Mask(&layers[layer]),
                    ..product(BATCH, &upstream, &transposed, depth, columns)
                }
                .run(&mut before, depth);
                upstream = before;
            }
        }
        gradient
    }
}

/// Describes the matrix product `left[rows, depth] × right[depth, columns]`.
fn product<'a>(rows: usize, left: &'a [f32], right: &'a [f32], columns: usize, depth: usize) -> Product<'a> {
    let (start, finish) = (Start::Zero, Finish::Nothing);
    Product {
        rows,
        columns,
        depth,
        left,
        left_strides: [depth, 1],
        right,
        right_stride: columns,
        start,
        finish,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the networks' RMSE against a function without its noise, on rows that they were not trained on.
    fn error(function: fn(f64, f64) -> f64, noise: f64) -> f64 {
        let mut random = Random::new(0, 0);
        let sample = |index: usize| {
            let inputs = vec![random.normal(), random.normal(), random.normal()];
            let truth = function(inputs[0], inputs[1]) + noise * random.normal();
            Sample { inputs, truths: [truth; FOLDS], weight: 1.0, fold: index % FOLDS }
        };
        let samples = Vec::from_iter((0..2500).map(sample));
        let rows = Vec::from_iter(samples[2000..].iter().map(|sample| sample.inputs.clone()));
        let found = Networks::fit(&samples[..2000], 300).0.at(&rows);
        (rows.iter().zip(found).map(|(row, output)| (output - function(row[0], row[1])).powi(2)).sum::<f64>()
            / 500.0)
            .sqrt()
    }

    #[test]
    fn they_learn_a_product_and_little_of_noise() {
        assert!(error(|a, b| a * b, 0.1) < 0.2);
        assert!(error(|_, _| 0.0, 1.0) < 0.1);
    }
}
