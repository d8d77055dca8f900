//! BaselinePredictions an output's bounds from its readings, unless a helper shows that it passes them.

use crate::model::{Moments, extent};
use crate::neighbours::winsorised_moments;
use crate::predict::Limits;
use crate::statistics::line;

/// The bounds of a percentage.
pub const PERCENT: Limits = Limits::Between([0.0, 100.0]);
/// The bounds of an amount that cannot be negative.
pub const NOT_NEGATIVE: Limits = Limits::Between([0.0, f64::INFINITY]);
/// A column comes close to zero if its least value is under this share of its greatest.
const CLOSE_TO_ZERO: f64 = 0.1;
/// The most readings that the line of the output on a helper is fitted to.
const MOST_FITTED: usize = 500;
/// The number of residual sds by which that line must pass the bound.
const CLEAR_SDS: f64 = 4.0;
/// The fewest readings with a known helper that the line is fitted to.
const LEAST_FITTED: usize = 12;

/// Returns the bounds that the values `y` suggest. `y` and each of the `helpers` have a number or NaN for each row.
pub fn guess(y: &[f64], mut helpers: impl Iterator<Item = impl Fn(usize) -> f64>) -> Limits {
    let values = y.iter().copied().filter(|y| !y.is_nan());
    let Some([least, most]) = extent(values.clone()).filter(|&[least, most]| least >= 0.0 && least < most)
    else {
        return Limits::None;
    };
    let count_at = |bound: f64| values.clone().filter(|&value| value == bound).count();
    // A percentage such as humidity often runs up against 100.
    if most == 100.0 && count_at(most) > 2 {
        return PERCENT;
    }
    if least
        >= CLOSE_TO_ZERO
            * winsorised_moments(values.clone())
                .map_or(most, |moments| most.min(moments.mean + 4.0 * moments.sd))
    {
        return Limits::None;
    }
    let (gaps, readings): (Vec<usize>, Vec<usize>) = (0..y.len()).partition(|&row| y[row].is_nan());
    // Many readings of exactly zero, as of rain or sunshine, are better evidence than any helper.
    let may_pass = !gaps.is_empty() && 20 * count_at(0.0) < readings.len();
    let readings = Vec::from_iter(readings.iter().copied().step_by(readings.len().div_ceil(MOST_FITTED)));
    if may_pass && helpers.any(|helper| goes_below(y, helper, &readings, &gaps)) {
        Limits::None
    } else {
        NOT_NEGATIVE
    }
}

/// Returns whether the line of the output on a helper is clearly below zero in two successive missing rows. A single
/// row may be a fault.
fn goes_below(y: &[f64], helper: impl Fn(usize) -> f64, readings: &[usize], gaps: &[usize]) -> bool {
    let mut pairs =
        Vec::from_iter(readings.iter().map(|&row| (helper(row), y[row])).filter(|pair| !pair.0.is_nan()));
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (x, y): (Vec<f64>, Vec<f64>) = pairs.into_iter().unzip();
    if x.len() < LEAST_FITTED {
        return false;
    }
    let height = line(&x, &y);
    let sd =
        Moments::of(x.iter().zip(&y).map(|(&x, y)| y - height(x))).map_or(f64::NAN, |moments| moments.sd);
    // A helper far outside its own range, or one that stays the same, is a marker of something else.
    let reach = x[x.len() - 1] - x[0];
    let is_below = |&value: &f64| {
        height(value) < -CLEAR_SDS * sd && (x[0] - reach..x[x.len() - 1] + reach).contains(&value)
    };
    gaps.windows(2)
        .map(|pair| [pair[0], pair[1]].map(&helper))
        .any(|both| both[0] != both[1] && both.iter().all(is_below))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guess_yields_to_a_helper_that_passes_it_but_not_to_one_that_passes_a_pile() {
        let level = |row: usize| {
            5.1 + 5.0 * (row as f64 / 4.0).sin() - if (100..125).contains(&row) { 4.0 } else { 0.0 }
        };
        let helper = |row: usize| level(row) + 3.0 + 0.1 * (row as f64 * 7.0).sin();
        let y =
            Vec::from_iter((0..200).map(|row| if (100..125).contains(&row) { f64::NAN } else { level(row) }));
        assert_eq!(guess(&y, [helper].into_iter()), Limits::None);
        assert_eq!(guess(&y, [helper].into_iter().skip(1)), NOT_NEGATIVE);
        let sun = Vec::from_iter(y.iter().map(|&y| if y < 0.5 { 0.0 } else { y }));
        assert_eq!(guess(&sun, [helper].into_iter()), NOT_NEGATIVE);
        assert_eq!(guess(&[90.0, 100.0, 100.0, 100.0], [helper].into_iter()), PERCENT);
        assert_eq!(guess(&[90.0, 100.0], [helper].into_iter()), Limits::None);
    }
}
