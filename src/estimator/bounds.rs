//! The bounds that an output's readings suggest, unless a helper shows that it passes them.

use crate::model::{Moments, extent};
use crate::neighbours::tamed;
use crate::predict::Limits;
use crate::statistics::line;

pub const PERCENT: Limits = Limits::Between([0.0, 100.0]);
pub const NOT_NEGATIVE: Limits = Limits::Between([0.0, f64::INFINITY]);
/// A column comes close to zero if its least value is under this share of its greatest.
const CLOSE_TO_ZERO: f64 = 0.1;
/// A helper's line is fitted to at most so many readings, and must pass the bound by so many of its own sds.
const MOST_FITTED: usize = 500;
const CLEAR: f64 = 4.0;

/// `y` has a value for each row, or NaN. So has each of the `helpers`.
pub fn guess(y: &[f64], mut helpers: impl Iterator<Item = impl Fn(usize) -> f64>) -> Limits {
    let values = y.iter().copied().filter(|y| !y.is_nan());
    let Some([least, most]) = extent(values.clone()).filter(|&[least, most]| least >= 0.0 && least < most)
    else {
        return Limits::None;
    };
    let piles_at = |bound: f64| values.clone().filter(|&value| value == bound).count();
    // A share that runs up against 100, as humidity does.
    if most == 100.0 && piles_at(most) > 2 {
        return PERCENT;
    }
    if least
        >= CLOSE_TO_ZERO
            * tamed(values.clone()).map_or(most, |moments| most.min(moments.mean + 4.0 * moments.sd))
    {
        return Limits::None;
    }
    let (gaps, readings): (Vec<usize>, Vec<usize>) = (0..y.len()).partition(|&row| y[row].is_nan());
    // Many readings on zero, as of rain or the sun, are better evidence than any helper.
    let may_pass = !gaps.is_empty() && 20 * piles_at(0.0) < readings.len();
    let readings = Vec::from_iter(readings.iter().copied().step_by(readings.len().div_ceil(MOST_FITTED)));
    if may_pass && helpers.any(|helper| goes_below(y, helper, &readings, &gaps)) {
        Limits::None
    } else {
        NOT_NEGATIVE
    }
}

/// Whether the line of the output on a helper is clearly below zero in two gaps that follow each other. One may be a fault.
fn goes_below(y: &[f64], helper: impl Fn(usize) -> f64, readings: &[usize], gaps: &[usize]) -> bool {
    let mut pairs =
        Vec::from_iter(readings.iter().map(|&row| (helper(row), y[row])).filter(|pair| !pair.0.is_nan()));
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (x, y): (Vec<f64>, Vec<f64>) = pairs.into_iter().unzip();
    if x.len() < 12 {
        return false;
    }
    let height = line(&x, &y);
    let sd =
        Moments::of(x.iter().zip(&y).map(|(&x, y)| y - height(x))).map_or(f64::NAN, |moments| moments.sd);
    // A helper far outside its own range, or one that stays the same, is a marker of something else.
    let reach = x[x.len() - 1] - x[0];
    let is_below =
        |&value: &f64| height(value) < -CLEAR * sd && (x[0] - reach..x[x.len() - 1] + reach).contains(&value);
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
