//! The local mean, for one point at a time.

use super::dual::Dual;
use crate::model::{Shape, Tensor};

/// The local mean's parameters and sizes. `docs/model.md` has its equations.
pub struct Slots<'a> {
    shape: &'a Shape,
    /// The slots' centres, as `[groups, slots, x]`.
    centres: &'a [f64],
    /// The logarithms of the sharpnesses, as `[groups, x]`.
    log_sharpness: &'a [f64],
    groups: usize,
    slots: usize,
    channels: usize,
    blocks: usize,
    width: usize,
}

impl<'a> Slots<'a> {
    /// Takes the centres and the log sharpnesses from the first two `tensors`.
    pub fn new(shape: &'a Shape, tensors: &'a [Tensor<f64>]) -> Self {
        let (groups, slots) = (tensors[0].shape[0], tensors[0].shape[1]);
        let (channels, blocks) = (4 * shape.representation.div_ceil(4 * groups), shape.numbers.len().max(1));
        let width = channels + blocks * 4 * (1 + shape.x);
        Self {
            shape,
            centres: &tensors[0].values,
            log_sharpness: &tensors[1].values,
            groups,
            slots,
            channels,
            blocks,
            width,
        }
    }

    /// Returns the length of a series' sums, which are `[groups, slots, width]`.
    pub fn sums(&self) -> usize {
        self.groups * self.slots * self.width
    }

    /// Adds a context point with the representation `r` to the sums.
    pub fn write(&self, point: &[f64], r: &[f64], sums: &mut [f64]) {
        for group in 0..self.groups {
            self.deposit(group, point, &self.payload(group, point, r), sums);
        }
    }

    /// Returns the features that a target reads from the sums.
    pub fn read(&self, sums: &[f64], target: &[f64]) -> Vec<f64> {
        let group = |group| self.features(&self.inputs(group, sums, target), target);
        (0..self.groups).flat_map(group).map(|feature| feature.value).collect()
    }

    /// Propagates the features' gradient back through [`read`](Self::read), adding to `d_sums` and to the parameters'
    /// `gradient`.
    pub fn read_back(
        &self,
        sums: &[f64],
        target: &[f64],
        d_features: &[f64],
        d_sums: &mut [f64],
        gradient: &mut [Tensor<f64>],
    ) {
        for group in 0..self.groups {
            let mut inputs = self.inputs(group, sums, target);
            let mut d_inputs = Vec::new();
            for input in 0..inputs.len() {
                inputs[input].slope = 1.0;
                let features =
                    self.features(&inputs, target).into_iter().zip(&d_features[group * self.width..]);
                d_inputs.push(features.map(|(feature, d)| feature.slope * d).sum::<f64>());
                inputs[input].slope = 0.0;
            }
            let (d_read, d_sharpness) = d_inputs.split_at(self.width);
            for (column, d) in d_sharpness.iter().enumerate() {
                gradient[1].values[group * self.shape.x + column] += d * self.sharpness(group, column);
            }
            self.deposit(group, target, d_read, d_sums);
            self.shares_back(group, target, d_read, sums, gradient);
        }
    }

    /// Propagates the sums' gradient back through [`write`](Self::write). It adds to the parameters' `gradient`, and
    /// returns the gradient for r.
    pub fn write_back(
        &self,
        point: &[f64],
        r: &[f64],
        d_sums: &[f64],
        gradient: &mut [Tensor<f64>],
    ) -> Vec<f64> {
        let mut d_r = Vec::new();
        for group in 0..self.groups {
            self.shares_back(group, point, &self.payload(group, point, r), d_sums, gradient);
            d_r.extend(&self.collect(group, point, d_sums)[..self.channels]);
        }
        d_r.truncate(r.len());
        d_r
    }

    fn sharpness(&self, group: usize, column: usize) -> f64 {
        self.log_sharpness[group * self.shape.x + column].exp()
    }

    /// Returns `s (x - c)` along one column.
    fn distance(&self, group: usize, slot: usize, column: usize, x: &[f64]) -> f64 {
        self.sharpness(group, column)
            * (x[column] - self.centres[(group * self.slots + slot) * self.shape.x + column])
    }

    /// Returns a point's share in each slot of a group: the softmax of -|s (x - c)|² / 2.
    fn shares(&self, group: usize, x: &[f64]) -> Vec<f64> {
        let logit = |slot| {
            -(0..self.shape.x).map(|column| self.distance(group, slot, column, x).powi(2)).sum::<f64>() / 2.0
        };
        let logits: Vec<f64> = (0..self.slots).map(logit).collect();
        let top = logits.iter().copied().fold(f64::MIN, f64::max);
        let sum: f64 = logits.iter().map(|logit| (logit - top).exp()).sum();
        logits.iter().map(|logit| (logit - top).exp() / sum).collect()
    }

    fn slot(&self, group: usize, slot: usize) -> std::ops::Range<usize> {
        let start = (group * self.slots + slot) * self.width;
        start..start + self.width
    }

    /// Adds `values` to each slot of a group, weighted by the point's share in it.
    fn deposit(&self, group: usize, x: &[f64], values: &[f64], sums: &mut [f64]) {
        for (slot, share) in self.shares(group, x).into_iter().enumerate() {
            sums[self.slot(group, slot)]
                .iter_mut()
                .zip(values)
                .for_each(|(sum, value)| *sum += share * value);
        }
    }

    /// Returns the sum of a group's slots, weighted by the point's share in each.
    fn collect(&self, group: usize, x: &[f64], sums: &[f64]) -> Vec<f64> {
        let mut values = vec![0.0; self.width];
        for (slot, share) in self.shares(group, x).into_iter().enumerate() {
            values
                .iter_mut()
                .zip(&sums[self.slot(group, slot)])
                .for_each(|(value, sum)| *value += share * sum);
        }
        values
    }

    /// Takes the gradient of each share, which is `values . slot`, back to the centres and the sharpness.
    fn shares_back(
        &self,
        group: usize,
        x: &[f64],
        values: &[f64],
        slots: &[f64],
        gradient: &mut [Tensor<f64>],
    ) {
        let shares = self.shares(group, x);
        let d_share =
            |slot| values.iter().zip(&slots[self.slot(group, slot)]).map(|(a, b)| a * b).sum::<f64>();
        let expected: f64 = (0..self.slots).map(|slot| shares[slot] * d_share(slot)).sum();
        for (slot, share) in shares.iter().enumerate() {
            let d_logit = share * (d_share(slot) - expected);
            for column in 0..self.shape.x {
                let distance = self.distance(group, slot, column, x);
                let centre = (group * self.slots + slot) * self.shape.x + column;
                gradient[0].values[centre] += d_logit * distance * self.sharpness(group, column);
                gradient[1].values[group * self.shape.x + column] -= d_logit * distance * distance;
            }
        }
    }

    /// Returns what a point adds to a group: its channels of r, and then the moments of its x and y.
    fn payload(&self, group: usize, point: &[f64], r: &[f64]) -> Vec<f64> {
        let (x, numbers) = (&point[..self.shape.x], self.shape.numbers.len());
        let channel = |channel| r.get(group * self.channels + channel).copied().unwrap_or(0.0);
        let mut payload: Vec<f64> = (0..self.channels).map(channel).collect();
        for block in 0..self.blocks {
            let y = if numbers > 0 { point[x.len() + block] } else { 0.0 };
            let p = if self.shape.flags > 0 { point[x.len() + numbers + block] } else { 1.0 };
            payload.extend([p, p * y, p * y * y, 1.0]);
            payload.extend(x.iter().flat_map(|x| [p * x, p * x * x, p * x * y, 0.0]));
        }
        payload
    }

    /// Returns the inputs of the features: what a target reads from a group, and then the group's sharpness along each
    /// column.
    fn inputs(&self, group: usize, sums: &[f64], target: &[f64]) -> Vec<Dual> {
        let sharpness = (0..self.shape.x).map(|column| self.sharpness(group, column));
        self.collect(group, target, sums).into_iter().chain(sharpness).map(Dual::from).collect()
    }

    /// Returns one group's features, as `docs/model.md` tabulates them.
    fn features(&self, inputs: &[Dual], target: &[f64]) -> Vec<Dual> {
        let (read, sharpness) = inputs.split_at(self.width);
        let (channels, blocks) = read.split_at(self.channels);
        let mut features: Vec<Dual> = channels.iter().map(|&sum| sum / (blocks[3] + 1e-3)).collect();
        for block in blocks.chunks(4 * (1 + self.shape.x)) {
            let mean = |index: usize| block[index] / (block[0] + 1e-9);
            let (q, y) = (block[0] / (block[0] + 1e-3), mean(1));
            features.extend([q * y, (block[0] + 1e-3).ln() / 3.0, q * (mean(2) - y * y + 1e-2).sqrt(), q]);
            for (column, &s) in sharpness.iter().enumerate() {
                let [x, xx, xy] = [4, 5, 6].map(|index| mean(index + 4 * column));
                let (a, b) = (s * (x - target[column]), s * s * (xx - x * x) + 0.2);
                let t = s * (xy - x * y) / b;
                features.extend([q * a, q * b.sqrt(), q * t, q * a * t * -1.0]);
            }
        }
        features
    }
}
