//! Predictions for the rows of a table, whatever the order in which the model made them.

use std::ops::Range;

use crate::predict::Limits;
use crate::{Distribution, Predictions};

/// Predictions that are looked up by a row's number among the targets and by the schema's y column.
pub struct Predicted {
    /// One run of the model for all outputs, or one run for each output.
    pub runs: Vec<Predictions>,
    /// The rows of the targets that were predicted.
    pub rows: Range<usize>,
    /// The position of each of those rows within a run.
    pub positions: Vec<u32>,
    /// The limits of each output.
    pub limits: Vec<Limits>,
}

impl Predicted {
    /// Joins predictions, each given with the numbers of its rows. Together those must be all the rows from 0 on.
    /// Returns `None` if there are no parts.
    pub fn joined(parts: Vec<(Vec<usize>, Self)>) -> Option<Self> {
        let mut positions = vec![0; parts.iter().map(|(rows, _)| rows.len()).sum()];
        let mut whole: Option<Self> = None;
        for (rows, part) in parts {
            let before = whole.as_ref().map_or(0, |whole| whole.runs[0].len() as u32);
            rows.iter().zip(&part.positions).for_each(|(&row, place)| positions[row] = before + place);
            match &mut whole {
                Some(whole) => whole
                    .runs
                    .iter_mut()
                    .zip(&part.runs)
                    .for_each(|(all, run)| all.extend_from(run, 0..run.len())),
                None => whole = Some(part),
            }
        }
        whole.map(|whole| Self { rows: 0..positions.len(), positions, ..whole })
    }

    /// Returns the distribution of a numeric output within its limits, or `None` for a class.
    #[inline]
    pub fn number(&self, row: usize, output: usize) -> Option<Distribution> {
        let (run, target, run_output) = self.find(row, output);
        let mut distribution = run.distribution(target, run_output);
        distribution.iter_mut().for_each(|distribution| distribution.hold_within(self.limits[output]));
        distribution
    }

    /// Returns the probability of each label of a class, or `None` for a numeric output.
    #[inline]
    pub fn probabilities(&self, row: usize, output: usize) -> Option<&[f64]> {
        let (run, target, output) = self.find(row, output);
        run.probabilities(target, output)
    }

    /// Returns the run that predicted a row's output, and the numbers of that target and output within the run.
    #[inline]
    fn find(&self, row: usize, output: usize) -> (&Predictions, usize, usize) {
        let target = self.positions[row - self.rows.start] as usize;
        match &self.runs[..] {
            [all] => (all, target, output),
            each => (&each[output], target, 0),
        }
    }
}
