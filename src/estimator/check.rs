//! Scores the predictions of hidden readings, which come from fits that did not see them.

use crate::Distribution;
use crate::model::Unit;
use crate::statistics::Z_90;

/// The ratio of RMSEs above which the fit counts as clearly worse than the naive predictions.
const CLEARLY_WORSE: f64 = 1.05;

/// One hidden reading, with its out-of-fold prediction.
#[derive(Clone, Copy)]
pub struct HeldOut {
    pub truth: f64,
    /// The naive prediction: a straight line, or the mean of the nearest values.
    pub naive: f64,
    pub mean: f64,
    pub sd: f64,
}

impl HeldOut {
    /// Joins a reading's true value and naive prediction with the distribution that was predicted for it.
    pub fn new(([truth, naive], predicted): ([f64; 2], Distribution)) -> Self {
        Self { truth, naive, mean: predicted.mean(), sd: predicted.sd() }
    }

    /// Converts standardised values back to the output's unit.
    pub fn in_unit(self, Unit { centre, spread }: Unit) -> Self {
        let [truth, naive, mean] = [self.truth, self.naive, self.mean].map(|value| centre + spread * value);
        Self { truth, naive, mean, sd: spread * self.sd }
    }
}

/// Moves the means towards the naive predictions by least squares, if those are clearly better. Returns the share of
/// the way that they moved.
pub fn fall_back(all: &mut [HeldOut]) -> f64 {
    let ([fitted, naive], mut sums) = (Check::of(all).squares, [0.0; 2]);
    if fitted <= CLEARLY_WORSE.powi(2) * naive {
        return 0.0;
    }
    for HeldOut { truth, naive, mean, .. } in &*all {
        sums = [sums[0] + (truth - mean) * (naive - mean), sums[1] + (naive - mean).powi(2)];
    }
    let share = (sums[0] / sums[1]).min(1.0);
    all.iter_mut().for_each(|reading| reading.mean += share * (reading.naive - reading.mean));
    share
}

/// The errors and the coverage of the predictions of some hidden readings.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Check {
    /// The number of hidden readings.
    pub values: usize,
    /// The sums of squared errors of the estimator and of the naive predictions.
    pub squares: [f64; 2],
    /// The number of readings that lay within the 90% band, which reaches 1.645 sd.
    pub held: usize,
}

impl Check {
    /// Scores the predictions of some hidden readings.
    pub(super) fn of(all: &[HeldOut]) -> Self {
        let one = |&HeldOut { truth, naive, mean, sd }: &HeldOut| Self {
            values: 1,
            squares: [mean, naive].map(|prediction| (prediction - truth).powi(2)),
            held: usize::from((mean - truth).abs() <= Z_90 * sd),
        };
        all.iter().map(one).fold(Self::default(), Self::with)
    }

    /// Returns the sum of two checks.
    pub fn with(self, other: Self) -> Self {
        let squares = [0, 1].map(|kind| self.squares[kind] + other.squares[kind]);
        Self { values: self.values + other.values, squares, held: self.held + other.held }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prediction_falls_back_only_if_the_naive_one_is_better() {
        let held_out = |mean| [HeldOut { truth: 1.0, naive: 0.0, mean, sd: 1.0 }];
        let (mut worse, mut better) = (held_out(4.0), held_out(1.5));
        assert_eq!([fall_back(&mut worse), fall_back(&mut better)], [0.75, 0.0]);
        assert_eq!([worse[0].mean, better[0].mean], [1.0, 1.5]);
    }

    #[test]
    fn errors_are_in_the_outputs_unit() {
        let held_out = |mean| {
            HeldOut { truth: 0.0, naive: 3.0, mean, sd: 1.0 }.in_unit(Unit { centre: 7.0, spread: 10.0 })
        };
        assert_eq!(
            Check::of(&[held_out(1.0), held_out(-2.0)]),
            Check { values: 2, squares: [500.0, 1800.0], held: 1 }
        );
    }
}
