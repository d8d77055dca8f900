//! How an output was predicted where its readings were hidden, by fits that did not see them.

use crate::Distribution;
use crate::model::Unit;
use crate::statistics::Z_90;

/// As a ratio of RMSEs.
const CLEARLY_WORSE: f64 = 1.05;

/// One hidden reading.
#[derive(Clone, Copy)]
pub struct HeldOut {
    pub truth: f64,
    /// By a straight line, or by the nearest values.
    pub plain: f64,
    pub mean: f64,
    pub sd: f64,
}

impl HeldOut {
    pub fn new(([truth, plain], found): ([f64; 2], Distribution)) -> Self {
        Self { truth, plain, mean: found.mean(), sd: found.sd() }
    }

    /// From standardised values.
    pub fn in_unit(self, Unit { centre, spread }: Unit) -> Self {
        let [truth, plain, mean] = [self.truth, self.plain, self.mean].map(|value| centre + spread * value);
        Self { truth, plain, mean, sd: spread * self.sd }
    }
}

/// If the plain guesses clearly do better, this moves the means towards them by least squares. It returns the share of the way.
pub fn fall_back(all: &mut [HeldOut]) -> f64 {
    let ([fitted, plain], mut sums) = (Check::of(all).squares, [0.0; 2]);
    if fitted <= CLEARLY_WORSE.powi(2) * plain {
        return 0.0;
    }
    for HeldOut { truth, plain, mean, .. } in &*all {
        sums = [sums[0] + (truth - mean) * (plain - mean), sums[1] + (plain - mean).powi(2)];
    }
    let share = (sums[0] / sums[1]).min(1.0);
    all.iter_mut().for_each(|reading| reading.mean += share * (reading.plain - reading.mean));
    share
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Check {
    pub values: usize,
    /// The sums of squared errors: its own, and the plain guesses'.
    pub squares: [f64; 2],
    /// How many lay within 1.645 sd.
    pub held: usize,
}

impl Check {
    pub(super) fn of(all: &[HeldOut]) -> Self {
        let one = |&HeldOut { truth, plain, mean, sd }: &HeldOut| Self {
            values: 1,
            squares: [mean, plain].map(|guess| (guess - truth).powi(2)),
            held: usize::from((mean - truth).abs() <= Z_90 * sd),
        };
        all.iter().map(one).fold(Self::default(), Self::with)
    }

    pub fn with(self, other: Self) -> Self {
        let squares = [0, 1].map(|kind| self.squares[kind] + other.squares[kind]);
        Self { values: self.values + other.values, squares, held: self.held + other.held }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prediction_falls_back_only_if_the_plain_guess_is_better() {
        let held_out = |mean| [HeldOut { truth: 1.0, plain: 0.0, mean, sd: 1.0 }];
        let (mut worse, mut better) = (held_out(4.0), held_out(1.5));
        assert_eq!([fall_back(&mut worse), fall_back(&mut better)], [0.75, 0.0]);
        assert_eq!([worse[0].mean, better[0].mean], [1.0, 1.5]);
    }

    #[test]
    fn errors_are_in_the_outputs_unit() {
        let held_out = |mean| {
            HeldOut { truth: 0.0, plain: 3.0, mean, sd: 1.0 }.in_unit(Unit { centre: 7.0, spread: 10.0 })
        };
        assert_eq!(
            Check::of(&[held_out(1.0), held_out(-2.0)]),
            Check { values: 2, squares: [500.0, 1800.0], held: 1 }
        );
    }
}
