//! What the decoder's output means. Each head has a file with its columns, its loss's stage, and its way back to the
//! data's units.

mod categorical;
mod gaussian;
mod mixture;

use std::ops::Range;

use self::categorical::Categorical;
use self::gaussian::Gaussian;
use self::mixture::Mixture;
use super::Unit;
use super::shape::ClassShape;
use crate::Distribution;
use crate::plan::Op;

/// The meaning of some columns of the decoder's output. Match it without a wildcard, so that the compiler finds where a
/// new one is needed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Head {
    Gaussian(Gaussian),
    Mixture(Mixture),
    Categorical(Categorical),
}

impl Head {
    /// Returns the head of the numbers, and then one for each class output.
    pub fn all(numbers: usize, components: usize, classes: &[ClassShape]) -> Vec<Self> {
        let first = if components > 1 && numbers > 0 {
            Self::Mixture(Mixture { numbers, components })
        } else {
            Self::Gaussian(Gaussian { numbers })
        };
        let class = |(index, class): (usize, &ClassShape)| {
            let first_logit = first.columns().end + class.first;
            Self::Categorical(Categorical { first_logit, labels: class.labels, truth_pair: numbers + index })
        };
        [first].into_iter().chain(classes.iter().enumerate().map(class)).collect()
    }

    /// Returns the head for a row that holds one class output and nothing else.
    pub fn of_class(labels: usize) -> Self {
        Self::Categorical(Categorical { first_logit: 0, labels, truth_pair: 0 })
    }

    /// Returns the head's columns, which are the same in the decoder's output and in a row of predictions.
    pub fn columns(self) -> Range<usize> {
        match self {
            Self::Gaussian(head) => head.columns(),
            Self::Mixture(head) => head.columns(),
            Self::Categorical(head) => head.columns(),
        }
    }

    /// Returns the operation that computes the head's loss and gradient.
    pub fn op(self) -> Op {
        match self {
            Self::Gaussian(_) => Op::Gaussian,
            Self::Mixture(head) => Op::Mixture { components: head.components },
            Self::Categorical(head) => head.op(),
        }
    }

    /// Sets the head's columns of a `row` of predictions from the decoder's `outputs`. `frame` has each number's unit.
    pub fn to_units(self, floor: f64, frame: &[Unit], outputs: &[f32], row: &mut [f64]) {
        match self {
            Self::Gaussian(head) => head.to_units(floor, frame, outputs, row),
            Self::Mixture(head) => head.to_units(floor, frame, outputs, row),
            Self::Categorical(head) => head.to_units(outputs, row),
        }
    }

    /// Returns the columns of the mean and the sd of each Gaussian of a number, in a row of predictions.
    pub fn gaussians(self, number: usize) -> impl Iterator<Item = [usize; 2]> {
        let (numbers, components) = match self {
            Self::Gaussian(head) => (head.numbers, 1),
            Self::Mixture(head) => (head.numbers, head.components),
            Self::Categorical(_) => (0, 0),
        };
        (0..components)
            .map(move |component| [component, components + component].map(|part| part * numbers + number))
    }

    /// Writes one number's distribution into a row of predictions, as the reverse of [`Self::distribution`].
    #[inline]
    pub fn put(self, row: &mut [f64], number: usize, distribution: &Distribution) {
        match self {
            Self::Mixture(head) => head.put(row, number, distribution),
            Self::Gaussian(head) => {
                [row[number], row[head.numbers + number], _] = distribution.parameters()[0]
            }
            Self::Categorical(_) => {}
        }
    }

    /// Returns the distribution of one number in a row of predictions, or `None` if this is the head of a class output.
    #[inline]
    pub fn distribution(self, row: &[f64], number: usize, log: bool) -> Option<Distribution> {
        match self {
            Self::Gaussian(head) => Some(head.distribution(row, number, log)),
            Self::Mixture(head) => Some(head.distribution(row, number, log)),
            Self::Categorical(_) => None,
        }
    }
}
