//! What a model predicts, in the data's units.

use rayon::prelude::*;

use super::{Distribution, Normal};
use crate::Config;
use crate::batch::Packer;
use crate::model::{Frame, Head, Unit, padded};
use crate::neighbours::Index;

/// Where one output lies in a target's row, and how to read it.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Output {
    head: Head,
    /// The column at which its head's values start. With neighbours, each output has a head to itself.
    first: usize,
    /// Its index among the numeric outputs of its head.
    number: usize,
    log: bool,
}

/// The predicted distributions of every output at some targets, in the order in which the targets were given.
///
/// In its methods, `target` is an index into those targets, and `output` an index into [`Config::y`](crate::Config::y).
#[derive(Debug, Clone, PartialEq)]
pub struct Predictions {
    outputs: Vec<Output>,
    width: usize,
    /// `[targets, width]`: the heads' values, in the data's units.
    values: Vec<f64>,
}

impl Predictions {
    /// Returns the number of targets.
    pub fn len(&self) -> usize {
        self.values.len() / self.width
    }

    /// Returns whether there are no targets.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Returns the distribution of a numeric output at a target. For a mixture, it returns the [`Normal`] with the same
    /// mean and standard deviation. The result is `None` for a class output, or if an index is out of range.
    pub fn number(&self, target: usize, output: usize) -> Option<Normal> {
        self.distribution(target, output).map(|distribution| distribution.normal())
    }

    /// Returns the full distribution of a numeric output at a target, which may be a mixture. The result is `None` for
    /// a class output, or if an index is out of range.
    #[inline]
    pub fn distribution(&self, target: usize, output: usize) -> Option<Distribution> {
        let &Output { head, first, number, log } = self.outputs.get(output)?;
        head.distribution(&self.row(target)?[first..], number, log)
    }

    /// Returns a value to add to a context. For a number it is the quantile at Φ(z), and for a class the label at which
    /// the cumulative probability passes `share`.
    pub(crate) fn value_at(&self, target: usize, output: usize, z: f64, share: f64) -> f64 {
        if let Some(distribution) = self.distribution(target, output) {
            // An outlier would set the scale of the draws around it.
            return distribution.with_narrow_tails().at(z);
        }
        let (probabilities, mut sum) = (self.probabilities(target, output).unwrap_or_default(), 0.0);
        let passed = probabilities.iter().take_while(|&probability| {
            sum += probability;
            sum <= share
        });
        passed.count().min(probabilities.len().saturating_sub(1)) as f64
    }

    /// Returns the result of [`number`](Self::number) at every target in turn. It is empty for a class output.
    pub fn numbers(&self, output: usize) -> impl Iterator<Item = Normal> {
        (0..self.len()).map_while(move |target| self.number(target, output))
    }

    /// Returns the probability of each label of a class output at a target. The result is `None` for a numeric output,
    /// or if an index is out of range.
    pub fn probabilities(&self, target: usize, output: usize) -> Option<&[f64]> {
        let Output { head: head @ Head::Categorical(_), first, .. } = *self.outputs.get(output)? else {
            return None;
        };
        self.row(target).map(|row| &row[first..][head.columns()])
    }

    /// Returns the log density of a number `value`, or the log probability of the label whose index is `value`. The
    /// result is `None` if `value` is missing (NaN) or is the index of no label, or if an index is out of range.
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

    /// Returns predictions with no rows, and with memory for this many targets.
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

    /// Returns the number of values in a target's row.
    pub(crate) fn width(config: &Config) -> usize {
        Self::empty(config).width
    }

    /// Appends rows of zeros for these targets, and returns the index of the first.
    pub(crate) fn append(&mut self, targets: usize) -> usize {
        // Fresh memory is slow to touch, so even this runs in parallel.
        self.values.par_extend(rayon::iter::repeat_n(0.0, targets * self.width).with_min_len(1 << 16));
        self.len() - targets
    }

    /// Appends some rows of predictions by the same model.
    pub(crate) fn extend_from(&mut self, other: &Self, targets: std::ops::Range<usize>) {
        self.values.extend(&other.values[targets.start * self.width..targets.end * self.width]);
    }

    /// Sets a numeric output of some targets. The indices in `targets` count from `first`, and must ascend.
    ///
    /// `distribution` is given a position in `targets`. It returns a distribution on the model's scale, with one
    /// Gaussian or as many as the head has.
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

    /// Sets a numeric output of some targets, as [`put_each`](Self::put_each) does, from the rows of `source` that
    /// start at `source_first`. The source has one output with the same head, and its values are measured in `unit`.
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

    /// Sets the label probabilities of a class output at one target.
    pub(crate) fn put_probabilities(&mut self, target: usize, output: usize, probabilities: &[f64]) {
        let Output { head, first, .. } = self.outputs[output];
        self.values[target * self.width + first..][head.columns()].copy_from_slice(probabilities);
    }

    /// Sets the output that `index` belongs to, from target `first` on, converting a back end's rows to the data's
    /// units.
    ///
    /// Each row of `outputs` holds the head's columns and then the target's frame. If the rows were reordered,
    /// `positions` gives each target's row. A model that takes its scale from the context predicts NaN from an empty
    /// one.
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
            let position = positions.get(target).map_or(target, |&position| position as usize);
            let outputs = &outputs[position * stride..][..stride];
            head.to_units(floor, &[index.unit(&outputs[stride - 4..])], outputs, &mut row[column..]);
            if index.shape.adapts && index.tree.len() == 0 {
                head.gaussians(0).flatten().for_each(|place| row[column + place] = f64::NAN);
            }
        });
    }

    /// Replaces the mean and standard deviation of each Gaussian of a numeric output with what `change` returns for
    /// them.
    pub(crate) fn adjust(&mut self, target: usize, output: usize, change: impl Fn([f64; 2]) -> [f64; 2]) {
        let Output { head, first, number, .. } = self.outputs[output];
        let row = &mut self.values[target * self.width + first..];
        for [mean, sd] in head.gaussians(number) {
            [row[mean], row[sd]] = change([row[mean], row[sd]]);
        }
    }

    /// Converts the decoder's padded rows for one series to the data's units, and appends them.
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
