//! Small networks that fit what is not linear. Each starts from zero, and stops early on a group that it does not see.

use rayon::prelude::*;

use super::evidence::GROUPS;
use crate::Random;
use crate::cpu::adam::Adam;
use crate::cpu::product::{Finish, Product, Start};
use crate::model::Moments;

const HIDDEN: usize = 48;
/// The products take columns in fours, and the first is the output.
const OUTPUTS: usize = 4;
const RATE: f32 = 4e-3;
const WEIGHT_DECAY: f32 = 0.05;
const BATCH: usize = 128;
/// A network is checked so often in all, on at most so many rows.
const CHECKS: usize = 8;
const CHECKED: usize = 2000;

pub struct Networks {
    units: Vec<Moments>,
    members: Vec<Network>,
}

/// One row to learn from. The loss is `weight` times the square of the output less its truth, or its like beyond a few units.
pub struct Sample {
    pub inputs: Vec<f64>,
    /// For the network that does not see each group.
    pub truths: [f64; GROUPS],
    pub weight: f64,
    pub group: usize,
}

#[derive(Clone)]
struct Network {
    widths: [usize; 4],
    /// For each layer, `[inputs + 1, outputs]`: the weights and then the biases.
    parameters: Vec<f32>,
}

impl Networks {
    /// It also gives each sample's output by the network that did not see it. There must be a sample.
    pub fn fit(samples: &[Sample], steps: usize) -> (Self, Vec<f64>) {
        let size = samples[0].inputs.len();
        let unit = |input: usize| {
            Moments::of(
                samples.iter().step_by(samples.len().div_ceil(CHECKED)).map(|sample| sample.inputs[input]),
            )
        };
        let mut all = Self { units: (0..size).filter_map(unit).collect(), members: Vec::new() };
        let inputs = all.standardised(samples.iter().map(|sample| &sample.inputs[..]));
        all.members =
            (0..GROUPS).into_par_iter().map(|group| trained(samples, &inputs, group, steps)).collect();
        let mut unseen = vec![0.0; samples.len()];
        for (group, member) in all.members.iter().enumerate() {
            let rows = Vec::from_iter((0..samples.len()).filter(|&row| samples[row].group == group));
            let outputs = member.outputs(gathered(&inputs, size, &rows));
            rows.into_iter().zip(outputs).for_each(|(row, output)| unseen[row] = output);
        }
        (all, unseen)
    }

    /// The mean of their outputs for each row.
    pub fn at(&self, rows: &[Vec<f64>]) -> Vec<f64> {
        self.each(rows).iter().map(|each| each.iter().sum::<f64>() / GROUPS as f64).collect()
    }

    /// For each row, the output of the network that did not see each group.
    pub fn each(&self, rows: &[Vec<f64>]) -> Vec<[f64; GROUPS]> {
        let (inputs, mut all) =
            (self.standardised(rows.iter().map(Vec::as_slice)), vec![[0.0; GROUPS]; rows.len()]);
        for (group, member) in self.members.iter().enumerate() {
            all.iter_mut()
                .zip(member.outputs(inputs.clone()))
                .for_each(|(each, output)| each[group] = output);
        }
        all
    }

    /// An input far outside what was seen is held back, since a network runs off there.
    fn standardised<'a>(&self, rows: impl ExactSizeIterator<Item = &'a [f64]>) -> Vec<f32> {
        let one = |(value, unit): (&f64, &Moments)| {
            ((value - unit.mean) / (unit.sd + 0.05)).clamp(-5.0, 5.0) as f32
        };
        let mut all = Vec::with_capacity(rows.len() * self.units.len());
        rows.for_each(|row| all.extend(row.iter().zip(&self.units).map(one)));
        all
    }
}

fn gathered(inputs: &[f32], size: usize, rows: &[usize]) -> Vec<f32> {
    let mut some = Vec::with_capacity(rows.len() * size);
    rows.iter().for_each(|row| some.extend_from_slice(&inputs[row * size..][..size]));
    some
}

fn trained(samples: &[Sample], inputs: &[f32], group: usize, steps: usize) -> Network {
    const KNEE: f64 = 3.0;
    let soft = |error: f64| (error * error + KNEE * KNEE).sqrt();
    let (size, mut random) = (samples[0].inputs.len(), Random::new(0, group as u64));
    let (unseen, seen): (Vec<usize>, Vec<usize>) =
        (0..samples.len()).partition(|&row| samples[row].group == group);
    let unseen = Vec::from_iter(unseen.iter().copied().step_by(unseen.len().div_ceil(CHECKED).max(1)));
    let loss = |network: &Network| -> f64 {
        let outputs = unseen.iter().zip(network.outputs(gathered(inputs, size, &unseen)));
        outputs.map(|(&row, output)| samples[row].weight * soft(output - samples[row].truths[group])).sum()
    };
    let mut network = Network::new(size, &mut random);
    let (mut best, count) = ((loss(&network), network.clone()), network.parameters.len());
    let mut adam = Adam { moments: [vec![0.0; count], vec![0.0; count]], ..Adam::default() };
    for step in (1..=steps).filter(|_| !seen.is_empty()) {
        let rows = Vec::from_iter((0..BATCH).map(|_| seen[random.integer(0, seen.len() - 1)]));
        let layers = network.forward(gathered(inputs, size, &rows));
        let mut slopes = vec![0.0; BATCH * OUTPUTS];
        for (index, &row) in rows.iter().enumerate() {
            let error = f64::from(layers[3][index * OUTPUTS]) - samples[row].truths[group];
            slopes[index * OUTPUTS] = (samples[row].weight * KNEE * error / soft(error)) as f32;
        }
        let rate = RATE * (2.0 * (1.0 - step as f32 / steps as f32) + 0.02).min(1.0);
        let gradient = network.backward(&layers, slopes);
        let decay = 1.0 - WEIGHT_DECAY * rate;
        network.parameters.iter_mut().for_each(|parameter| *parameter *= decay);
        adam.step(&mut network.parameters, &gradient, 1.0 / BATCH as f32, rate);
        if (steps - step).is_multiple_of(steps.div_ceil(CHECKS)) {
            let checked = loss(&network);
            if checked < best.0 {
                best = (checked, network.clone());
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

    /// Where a layer's parameters start, and its numbers of inputs and outputs.
    fn layer(&self, layer: usize) -> [usize; 3] {
        let start = (0..layer).map(|earlier| (self.widths[earlier] + 1) * self.widths[earlier + 1]).sum();
        [start, self.widths[layer], self.widths[layer + 1]]
    }

    /// The inputs, and each layer's outputs.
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

    /// The gradient for the parameters, from the `slopes` for a batch's outputs.
    fn backward(&self, layers: &[Vec<f32>], mut slopes: Vec<f32>) -> Vec<f32> {
        let mut gradient = vec![0.0; self.parameters.len()];
        for layer in (0..3).rev() {
            let [start, depth, columns] = self.layer(layer);
            let (weights, biases) = gradient[start..].split_at_mut(depth * columns);
            Product { left_strides: [1, depth], ..product(depth, &layers[layer], &slopes, columns, BATCH) }
                .run(weights, columns);
            slopes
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
                    ..product(BATCH, &slopes, &transposed, depth, columns)
                }
                .run(&mut before, depth);
                slopes = before;
            }
        }
        gradient
    }
}

/// `left[rows, depth] right[depth, columns]`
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

    /// The root mean square of what the networks leave of a law, on rows that they did not see.
    fn error(law: fn(f64, f64) -> f64, noise: f64) -> f64 {
        let mut random = Random::new(0, 0);
        let sample = |index: usize| {
            let inputs = vec![random.normal(), random.normal(), random.normal()];
            let truth = law(inputs[0], inputs[1]) + noise * random.normal();
            Sample { inputs, truths: [truth; GROUPS], weight: 1.0, group: index % GROUPS }
        };
        let samples = Vec::from_iter((0..2500).map(sample));
        let rows = Vec::from_iter(samples[2000..].iter().map(|sample| sample.inputs.clone()));
        let found = Networks::fit(&samples[..2000], 300).0.at(&rows);
        (rows.iter().zip(found).map(|(row, output)| (output - law(row[0], row[1])).powi(2)).sum::<f64>()
            / 500.0)
            .sqrt()
    }

    #[test]
    fn they_learn_a_product_and_little_of_noise() {
        assert!(error(|a, b| a * b, 0.1) < 0.2);
        assert!(error(|_, _| 0.0, 1.0) < 0.1);
    }
}
