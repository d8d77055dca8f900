//! What a model predicts, in the data's units.

use rayon::prelude::*;

use super::Distribution;
use crate::Config;
use crate::batch::Packer;
use crate::model::{Frame, Head, Unit, padded};
use crate::neighbours::Index;

/// The predicted distribution of one number: a Gaussian, on the logarithm where the column is so marked.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Normal {
    /// The Gaussian's mean.
    pub location: f64,
    /// The Gaussian's standard deviation.
    pub scale: f64,
    /// Whether it is the Gaussian of the value's natural logarithm.
    pub log: bool,
}

impl Normal {
    /// The distribution with this mean and standard deviation, of the value or of its logarithm.
    pub fn new(location: f64, scale: f64, log: bool) -> Self {
        Self { location, scale, log }
    }

    /// The expected value.
    #[inline]
    pub fn mean(self) -> f64 {
        self.at(if self.log { self.scale / 2.0 } else { 0.0 })
    }

    /// The value's standard deviation.
    #[inline]
    pub fn sd(self) -> f64 {
        if self.log {
            (self.mean() * self.scale.powi(2).exp_m1().sqrt()).clamp(0.0, f64::MAX)
        } else {
            self.scale
        }
    }

    /// The value `z` standard deviations along the Gaussian: 0 gives the median, and ±1.645 the 90% band.
    #[inline]
    pub fn at(self, z: f64) -> f64 {
        // Inlined, the exponential would be worked out for every value and then thrown away.
        #[inline(never)]
        fn exp(value: f64) -> f64 {
            value.exp()
        }
        let value = self.location + z * self.scale;
        if self.log { exp(value) } else { value }.clamp(f64::MIN, f64::MAX)
    }

    /// The inverse of [`at`](Self::at).
    #[inline]
    pub fn z(self, value: f64) -> f64 {
        (if self.log { value.ln() } else { value } - self.location) / self.scale
    }

    /// The natural logarithm of the density at `value`, in the data's units.
    pub fn log_density(self, value: f64) -> f64 {
        let stretch = if self.log { value.ln() } else { 0.0 };
        -0.5 * (self.z(value).powi(2) + std::f64::consts::TAU.ln()) - self.scale.ln() - stretch
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Output {
    head: Head,
    /// Where its head's row starts within ours: with neighbours, each output has one of its own.
    first: usize,
    /// Its place among the numbers, if it is one.
    number: usize,
    log: bool,
}

/// One row for each target, in the order asked. An `output` is an index into [`Config::y`](crate::Config::y).
#[derive(Debug, Clone, PartialEq)]
pub struct Predictions {
    outputs: Vec<Output>,
    width: usize,
    /// In the data's units, each head's in its columns.
    values: Vec<f64>,
}

impl Predictions {
    /// The number of targets.
    pub fn len(&self) -> usize {
        self.values.len() / self.width
    }

    /// Whether there are no targets.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// A number's distribution or, for a mixture, the Gaussian with its mean and standard deviation. `None` for a class output, or past the end.
    pub fn number(&self, target: usize, output: usize) -> Option<Normal> {
        self.distribution(target, output).map(|distribution| distribution.normal())
    }

    /// A number's whole distribution. `None` for a class output, or past the end.
    #[inline]
    pub fn distribution(&self, target: usize, output: usize) -> Option<Distribution> {
        let &Output { head, first, number, log } = self.outputs.get(output)?;
        head.distribution(&self.row(target)?[first..], number, log)
    }

    /// A value fit to join a context: the quantile that `z` is of the standard normal, or the label `share` of the way
    /// through the probabilities.
    pub(crate) fn value_at(&self, target: usize, output: usize, z: f64, share: f64) -> f64 {
        if let Some(distribution) = self.distribution(target, output) {
            // A wild value would set the scale of the draws around it.
            return distribution.tamed().at(z);
        }
        let (probabilities, mut sum) = (self.probabilities(target, output).unwrap_or_default(), 0.0);
        let passed = probabilities.iter().take_while(|&probability| {
            sum += probability;
            sum <= share
        });
        passed.count().min(probabilities.len().saturating_sub(1)) as f64
    }

    /// A numeric output's distribution at every target.
    pub fn numbers(&self, output: usize) -> impl Iterator<Item = Normal> {
        (0..self.len()).map_while(move |target| self.number(target, output))
    }

    /// The probability of each label of a class output. `None` for a number, or past the end.
    pub fn probabilities(&self, target: usize, output: usize) -> Option<&[f64]> {
        let Output { head: head @ Head::Categorical(_), first, .. } = *self.outputs.get(output)? else {
            return None;
        };
        self.row(target).map(|row| &row[first..][head.columns()])
    }

    /// The log density of a number, or the log probability of a label's index. `None` if `value` is missing (NaN),
    /// or is the index of no label.
    pub fn log_density(&self, target: usize, output: usize, value: f64) -> Option<f64> {
        match self.distribution(target, output) {
            _ if value.is_nan() => None,
            Some(distribution) => Some(distribution.log_density(value)),
            None if value < 0.0 || value.fract() != 0.0 => None,
            None => {
                self.probabilities(target, output)?.get(value as usize).map(|p| p.max(f64::MIN_POSITIVE).ln())
            }
        }
    }

    #[inline]
    fn row(&self, target: usize) -> Option<&[f64]> {
        self.values.get(target.checked_mul(self.width)?..)?.get(..self.width)
    }

    pub(crate) fn with_capacity(Packer { config, shape }: &Packer, targets: usize) -> Self {
        let mut outputs =
            vec![Output { head: shape.heads[0], first: 0, number: 0, log: false }; config.y.len()];
        for (number, &output) in shape.numbers.iter().enumerate() {
            (outputs[output].number, outputs[output].log) = (number, config.y[output].log);
        }
        for (class, &head) in shape.classes.iter().zip(&shape.heads[1..]) {
            outputs[class.output].head = head;
        }
        let mut width = shape.decoder_outputs();
        if shape.aggregate.neighbours().is_some() {
            width = 0;
            for (output, column) in outputs.iter_mut().zip(&config.y) {
                let head =
                    if column.is_class() { Head::of_class(column.labels.len()) } else { shape.heads[0] };
                *output = Output { head, first: width, number: 0, log: column.log };
                width += head.columns().end;
            }
        }
        Self { outputs, width, values: Vec::with_capacity(targets * width) }
    }

    pub(crate) fn empty(config: &Config) -> Self {
        Self::with_capacity(&Packer::new(config), 0)
    }

    /// Values in a target's row.
    pub(crate) fn width(config: &Config) -> usize {
        Self::empty(config).width
    }

    /// Appends rows that are yet to be set, and returns the number of the first.
    pub(crate) fn append(&mut self, targets: usize) -> usize {
        // Fresh memory is slow to touch, so that is shared out too.
        self.values.par_extend(rayon::iter::repeat_n(0.0, targets * self.width).with_min_len(1 << 16));
        self.len() - targets
    }

    /// Appends some rows of predictions by the same model.
    pub(crate) fn extend_from(&mut self, other: &Self, targets: std::ops::Range<usize>) {
        self.values.extend(&other.values[targets.start * self.width..targets.end * self.width]);
    }

    /// Sets a number of some targets, each from a distribution on the model's own scale, of as many Gaussians as the head has or of one.
    /// The numbers of the `targets` count from `first`, and ascend. `distribution` takes a position in that list.
    pub(crate) fn put_each(
        &mut self,
        first: usize,
        targets: &[usize],
        output: usize,
        distribution: impl Fn(usize) -> Distribution + Sync,
    ) {
        let Output { head, number, .. } = self.outputs[output];
        self.for_each_row(first, targets, output, |position, row| {
            head.put(row, number, &distribution(position))
        });
    }

    /// Does the same from the rows of `source`, from `source_first` on. That has one output, with the same head and in this `unit`.
    pub(crate) fn copy_each(
        &mut self,
        first: usize,
        targets: &[usize],
        output: usize,
        (source, source_first): (&Self, usize),
        unit: Unit,
    ) {
        let gaussians = Vec::from_iter(self.outputs[output].head.gaussians(0));
        self.for_each_row(first, targets, output, |position, row| {
            let from = &source.values[(source_first + position) * source.width..][..source.width];
            row.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
            for &[mean, sd] in &gaussians {
                [row[mean], row[sd]] = [unit.centre + unit.spread * from[mean], unit.spread * from[sd]];
            }
        });
    }

    /// Calls `set` in parallel with each target's position in the list, and its row from the output's columns on.
    fn for_each_row(
        &mut self,
        first: usize,
        targets: &[usize],
        output: usize,
        set: impl Fn(usize, &mut [f64]) + Sync,
    ) {
        const CHUNK: usize = 2048;
        let (column, width) = (self.outputs[output].first, self.width);
        let (Some(&least), Some(&most)) = (targets.first(), targets.last()) else { return };
        let rows = &mut self.values[(first + least) * width..(first + most + 1) * width];
        rows.par_chunks_mut(CHUNK * width).enumerate().for_each(|(chunk, rows)| {
            let start = least + chunk * CHUNK;
            let [from, to] =
                [start, start + CHUNK].map(|end| targets.partition_point(|&target| target < end));
            for (position, target) in (from..to).zip(&targets[from..]) {
                set(position, &mut rows[(target - start) * width + column..]);
            }
        });
    }

    pub(crate) fn put_probabilities(&mut self, target: usize, output: usize, probabilities: &[f64]) {
        let Output { head, first, .. } = self.outputs[output];
        self.values[target * self.width + first..][head.columns()].copy_from_slice(probabilities);
    }

    /// Sets one output from target `first` on, from rows of the head's columns and a target's frame. A model that
    /// takes its scale from the context predicts nothing (NaN) from an empty one. Each target's row is at its
    /// `positions`, if there are any.
    pub(crate) fn set(
        &mut self,
        first: usize,
        index: &Index,
        floor: f64,
        outputs: &[f32],
        positions: &[u32],
    ) {
        let Output { head, first: column, .. } = self.outputs[index.output];
        let stride = padded(head.columns().end) + 4;
        let rows = self.values[first * self.width..].par_chunks_mut(self.width).take(outputs.len() / stride);
        rows.enumerate().with_min_len(1024).for_each(|(target, row)| {
            let outputs =
                &outputs[positions.get(target).map_or(target, |&own| own as usize) * stride..][..stride];
            head.to_units(floor, &[index.unit(&outputs[stride - 4..])], outputs, &mut row[column..]);
            if index.shape.adapts && index.tree.len() == 0 {
                head.gaussians(0).flatten().for_each(|place| row[column + place] = f64::NAN);
            }
        });
    }

    /// Replaces the mean and standard deviation of each Gaussian of a number.
    pub(crate) fn adjust(&mut self, target: usize, output: usize, change: impl Fn([f64; 2]) -> [f64; 2]) {
        let Output { head, first, number, .. } = self.outputs[output];
        let row = &mut self.values[target * self.width + first..];
        for [mean, sd] in head.gaussians(number) {
            [row[mean], row[sd]] = change([row[mean], row[sd]]);
        }
    }

    /// Appends the decoder's padded rows for one series.
    pub(crate) fn push(&mut self, Packer { config, shape }: &Packer, frame: &Frame, outputs: &[f32]) {
        const BLOCK: usize = 4096;
        let (start, width, stride) = (self.values.len(), self.width, padded(self.width));
        self.values.resize(start + outputs.len() / stride * width, 0.0);
        let blocks =
            self.values[start..].par_chunks_mut(BLOCK * width).zip(outputs.par_chunks(BLOCK * stride));
        blocks.for_each(|(rows, outputs)| {
            for (row, outputs) in rows.chunks_exact_mut(width).zip(outputs.chunks_exact(stride)) {
                shape.heads.iter().for_each(|head| head.to_units(config.floor, &frame.y, outputs, row));
            }
        });
    }
}
