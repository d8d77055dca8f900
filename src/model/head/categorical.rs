//! A softmax over the labels of one class output.

use std::ops::Range;

use crate::plan::Op;

/// The head of one class output.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Categorical {
    /// The column of the decoder's output at which the logits start.
    pub first_logit: usize,
    pub labels: usize,
    /// The index of this output's `[value, present]` pair in a row of the truth.
    pub truth_pair: usize,
}

impl Categorical {
    /// Returns the columns of the logits.
    pub fn columns(self) -> Range<usize> {
        self.first_logit..self.first_logit + self.labels
    }

    /// Returns the operation that computes the cross-entropy and its gradient.
    pub fn op(self) -> Op {
        let Self { first_logit, labels, truth_pair } = self;
        Op::Categorical { first_logit, labels, truth_pair }
    }

    /// Writes the softmax of the logits in `outputs` to the same columns of `row`.
    pub fn to_units(self, outputs: &[f32], row: &mut [f64]) {
        let (logits, row) = (&outputs[self.columns()], &mut row[self.columns()]);
        let top = f64::from(logits.iter().copied().fold(f32::MIN, f32::max));
        row.iter_mut().zip(logits).for_each(|(weight, &logit)| *weight = (f64::from(logit) - top).exp());
        let sum: f64 = row.iter().sum();
        row.iter_mut().for_each(|weight| *weight /= sum);
    }
}
