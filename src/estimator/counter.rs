//! A counter rises until it restarts, as a meter does when it is swapped, or a daily total at midnight.
//!
//! Its fills rise from the reading before a gap to the one after. Where the gap holds a restart, they rise on
//! each side of it.

use super::record::periods::{MONTH, months};
use crate::predict::Limits;
use crate::statistics::quantile;
use crate::{Distribution, Normal};

const LEAST_READINGS: usize = 5;
/// The fewest rises of a counter that restarts. It also needs two for each restart, since rain falls about as often as
/// it rises.
const LEAST_RISES: usize = 8;
/// A fall that leaves over half of the value is a restart only if it is larger than this many mean rises.
const RISES_IN_A_FALL: f64 = 10.0;
/// Readings are adjacent if they are at most this many usual steps apart.
const ADJACENT: f64 = 1.5;
/// Restarts count as regular within this share of their period, which allows for the unequal months.
const IRREGULARITY: f64 = 0.08;
/// A gap of less than this share of the period would show a restart as a fall.
const HIDES_A_RESTART: f64 = 0.25;
/// The sd of a rise that comes unevenly through a gap, as a share of one that comes all at once.
const UNEVEN: f64 = 0.65;
/// The most phases that a period is divided into. Each phase has a separate rate.
const MOST_PHASES: usize = 48;
/// A period within this share of the mean month is taken to follow the calendar's months.
const MONTH_TOLERANCE: f64 = 0.04;

/// The readings of an output that is a counter, with its usual rate and the timing of its restarts.
pub struct Counter {
    /// The readings as `[x, y]`, in order of x.
    readings: Vec<[f64; 2]>,
    /// The value that it restarts from: zero, or its least reading if that is lower. Without restarts it is minus
    /// infinity.
    floor: f64,
    /// Its mean rise for each unit of x.
    rate: f64,
    cycle: Option<Cycle>,
}

/// Restarts that come at regular times.
struct Cycle {
    period: f64,
    /// The x of each restart that lies between adjacent readings.
    seen: Vec<f64>,
    /// The usual rise from a restart to the start of each phase, and to the end of the last.
    totals: Vec<f64>,
}

/// The part of a gap from one restart to the next.
#[derive(Clone, Copy, PartialEq)]
struct Stretch {
    /// The number of restarts since the reading before the gap.
    number: i64,
    /// The readings before and after the gap, where they belong to this stretch.
    ends: [Option<[f64; 2]>; 2],
}

impl Counter {
    /// Returns the counter that has these `readings`, or `None` if they are not a counter's. They are `[x, y]`, in
    /// order of x.
    pub fn of(readings: impl Iterator<Item = [f64; 2]>) -> Option<Self> {
        let readings = Vec::from_iter(readings);
        let pairs = || readings.windows(2).map(|pair| [pair[0], pair[1]]);
        let [rises, falls] =
            [1.0, -1.0].map(|sign| pairs().filter(|[a, b]| sign * (b[1] - a[1]) > 0.0).count());
        let least_rises = if falls == 0 { 1 } else { LEAST_RISES.max(2 * falls) };
        if readings.len() < LEAST_READINGS || rises < least_rises {
            return None;
        }
        let kept = || pairs().filter(|[a, b]| b[1] >= a[1]);
        let [length, rise] = [0, 1].map(|axis| kept().map(|[a, b]| b[axis] - a[axis]).sum::<f64>());
        let step = quantile(pairs().map(|[a, b]| b[0] - a[0]).collect(), 0.5);
        let is_adjacent = |[a, b]: &[[f64; 2]; 2]| b[0] - a[0] <= ADJACENT * step;
        let is_deep = |[a, b]: &[[f64; 2]; 2]| {
            (0.0..a[1] / 2.0).contains(&b[1]) || a[1] - b[1] > RISES_IN_A_FALL * rise / rises as f64
        };
        let falls = || pairs().filter(|[a, b]| b[1] < a[1]);
        let seen = falls().filter(is_adjacent).map(|[a, b]| a[0].midpoint(b[0])).collect();
        let rate = if length > 0.0 { rise / length } else { 0.0 };
        let cycle = Cycle::of(seen, step, rate, kept().filter(is_adjacent));
        // Across a gap, a daily total may have made up most of its fall.
        let is_due =
            |[a, b]: &[[f64; 2]; 2]| cycle.as_ref().is_some_and(|cycle| cycle.number(a[0], b[0]) > 0);
        let least = readings.iter().fold(0.0, |least, [_, y]| y.min(least));
        let floor = if falls().next().is_some() { least } else { f64::NEG_INFINITY };
        let is_counter = falls().all(|fall| is_deep(&fall) || (!is_adjacent(&fall) && is_due(&fall)));
        is_counter.then_some(Self { readings, floor, rate, cycle })
    }

    /// Returns the mean and sd at the places `at`, which are in order and within one gap. The `predicted` ones are used
    /// where they agree with the readings. `round` rounds a result as it will be written, and the means never fall
    /// within a stretch even so.
    pub fn fill(
        &self,
        at: &[f64],
        predicted: &[[f64; 2]],
        round: impl Fn([f64; 2]) -> [f64; 2],
    ) -> Vec<[f64; 2]> {
        let Some(&first) = at.first() else { return Vec::new() };
        let next = self.readings.partition_point(|[x, _]| *x <= first);
        let ends = [next.checked_sub(1), Some(next)].map(|index| self.readings.get(index?).copied());
        let mut fills = Vec::with_capacity(at.len());
        for places in at.chunk_by(|&a, &b| self.stretch(ends, a) == self.stretch(ends, b)) {
            let inner = self.stretch(ends, places[0]).ends;
            let (mut low, high) =
                (inner[0].map_or(self.floor, |[_, y]| y), inner[1].map_or(f64::INFINITY, |[_, y]| y));
            let predicted = &predicted[fills.len()..][..places.len()];
            let fallback = Vec::from_iter(places.iter().map(|&x| self.by_usual_rise(inner, x)));
            let (limits, untimed_fall) = (Limits::Between([low, high]), self.untimed_fall(ends));
            // The one large fall of a swapped meter spoils the predictions all around it.
            let is_swapped = self.floor.is_finite() && self.cycle.is_none();
            let uses_predictions =
                !is_swapped && untimed_fall.is_none() && self.fits(predicted, [low, high], &fallback);
            for ((&x, &[mean, sd]), &fallback) in places.iter().zip(predicted).zip(&fallback) {
                let [mean, sd] = match uses_predictions {
                    true if sd > 0.0 => limits.moments(Normal::new(mean, sd, false)),
                    true => [mean, sd],
                    false => fallback,
                };
                // If the time of a fall is unknown, it may lie on the other side of this place, which adds to the sd.
                let side =
                    untimed_fall.map_or(0.0, |[a, b]| (a[1] - b[1]) * bridge(share(x - a[0], b[0] - a[0])));
                let [mean, sd] = round([mean, sd.hypot(side)]);
                low = mean.clamp(low, high);
                fills.push([low, sd]);
            }
        }
        fills
    }

    /// Returns a prediction at `x` that is consistent with the readings around it.
    pub fn constrain(&self, x: f64, predicted: &Distribution) -> Distribution {
        let [mean, sd] = self.fill(&[x], &[[predicted.mean(), predicted.sd()]], |both| both)[0];
        // Where the counter stands still, its value is known almost exactly.
        Distribution::mixture([[mean, sd.max(1e-3 * predicted.sd()), 1.0]], false)
    }

    /// Returns the readings around a gap if the counter falls between them and no regular restart tells when.
    fn untimed_fall(&self, ends: [Option<[f64; 2]>; 2]) -> Option<[[f64; 2]; 2]> {
        let [a, b] = [ends[0]?, ends[1]?];
        (b[1] < a[1] && self.cycle.as_ref().is_none_or(|cycle| cycle.number(a[0], b[0]) == 0))
            .then_some([a, b])
    }

    /// Returns the stretch that holds `x`, in the gap between `ends`.
    fn stretch(&self, ends: [Option<[f64; 2]>; 2], x: f64) -> Stretch {
        let whole = Stretch { number: 0, ends };
        if let Some([a, b]) = self.untimed_fall(ends) {
            let is_later = x > a[0].midpoint(b[0]);
            return Stretch {
                number: is_later.into(),
                ends: [(!is_later).then_some(a), is_later.then_some(b)],
            };
        }
        let Some(cycle) = &self.cycle else { return whole };
        if let [Some(a), Some(b)] = ends
            && b[1] >= a[1]
            && b[0] - a[0] < HIDES_A_RESTART * cycle.period
        {
            return whole;
        }
        let [start, _] = ends[0].or(ends[1]).unwrap_or_default();
        let number = cycle.number(start, x);
        let inner = ends.map(|end| end.filter(|end| cycle.number(start, end[0]) == number));
        Stretch { number, ends: inner }
    }

    /// Returns the usual rise from `a` to `b`, which are in one stretch.
    fn rise(&self, a: f64, b: f64) -> f64 {
        let by_phase = self.cycle.as_ref().filter(|cycle| cycle.number(a, b) == 0);
        by_phase.map_or(self.rate * (b - a), |cycle| cycle.total(b) - cycle.total(a)).max(0.0)
    }

    /// Returns a mean and an sd at `x`, from the readings at the ends of its stretch and the usual rise alone.
    fn by_usual_rise(&self, ends: [Option<[f64; 2]>; 2], x: f64) -> [f64; 2] {
        // A rise that no reading pins down may be off by half, and by the mean rate where it is usually flat.
        let sd_of_rise = |rise: f64, length: f64| rise.max(self.rate * length / 2.0) / 2.0;
        match ends {
            [Some(a), Some(b)] => {
                let (usual, rise) = (self.rise(a[0], b[0]), b[1] - a[1]);
                let by_time = share(x - a[0], b[0] - a[0]);
                let share = if usual > 0.0 { share(self.rise(a[0], x), usual) } else { by_time };
                [a[1] + share * rise, UNEVEN * rise * bridge(by_time)]
            }
            [Some(a), None] => [a[1] + self.rise(a[0], x), sd_of_rise(self.rise(a[0], x), x - a[0])],
            [None, Some(b)] => {
                let (room, rise) = (b[1] - self.floor, self.rise(x, b[0]));
                // A stretch that is known to start from the floor spreads its observed rise in the usual proportions.
                let total = self.cycle.as_ref().map(|cycle| cycle.total(b[0])).filter(|&total| total > 0.0);
                let rise = total.map_or(rise.min(room), |total| room * share(rise, total));
                [b[1] - rise, sd_of_rise(rise, b[0] - x).min(room / 2.0)]
            }
            [None, None] => {
                let rise = self.cycle.as_ref().map_or(0.0, |cycle| cycle.total(x));
                [self.floor + rise, sd_of_rise(rise, 0.0)]
            }
        }
    }

    /// Returns whether the predictions rise from `low` to `high`, within their sds. Those near a restart often do not,
    /// or have very large sds.
    fn fits(&self, predicted: &[[f64; 2]], [mut low, high]: [f64; 2], fallback: &[[f64; 2]]) -> bool {
        // The sds that come from the usual rise are a quarter of that rise, or more.
        let widest = 4.0 * fallback.iter().fold(0.0, |most, [_, sd]| sd.max(most));
        predicted.iter().all(|&[mean, sd]| {
            let fits = sd <= widest && (low - sd..=high + sd).contains(&mean);
            low = low.max(mean);
            fits
        })
    }
}

impl Cycle {
    /// Returns the cycle of the restarts that were `seen`, or `None` if they are not regular. `steps` are the pairs of
    /// adjacent readings that do not fall.
    fn of(seen: Vec<f64>, step: f64, rate: f64, steps: impl Iterator<Item = [[f64; 2]; 2]>) -> Option<Self> {
        let lengths = Vec::from_iter(seen.windows(2).map(|pair| pair[1] - pair[0]));
        // Gaps hide restarts, and a total that stayed at zero shows none.
        let short = Some(quantile(lengths.clone(), 0.2)).filter(|&short| short > 0.0)?;
        let single = Vec::from_iter(lengths.iter().filter(|&&length| (length / short - 1.0).abs() < 0.15));
        let period = single.iter().copied().sum::<f64>() / single.len() as f64;
        let is_whole = |length: &&f64| (*length / period - (*length / period).round()).abs() <= IRREGULARITY;
        if 5 * lengths.iter().filter(is_whole).count() < 4 * lengths.len() {
            return None;
        }
        let mut cycle = Self { period, seen, totals: vec![0.0] };
        let mut sums = vec![[0.0; 2]; ((period / step) as usize).clamp(1, MOST_PHASES)];
        let phases = sums.len();
        for [a, b] in steps {
            let [length, rise] = &mut sums[((cycle.phase(b[0]) * phases as f64) as usize).min(phases - 1)];
            (*length, *rise) = (*length + b[0] - a[0], *rise + b[1] - a[1]);
        }
        for (phase, [length, rise]) in sums.into_iter().enumerate() {
            let rate = if length > 0.0 { rise / length } else { rate };
            cycle.totals.push(cycle.totals[phase] + rate * period / phases as f64);
        }
        Some(cycle)
    }

    /// Returns the number of periods from a restart to `x`. That restart is the last one seen before `near`, or else
    /// the first. Counting from a close one follows a clock that changes for summer.
    fn periods(&self, near: f64, x: f64) -> f64 {
        let restart = self.seen[self.seen.partition_point(|&seen| seen <= near).saturating_sub(1)];
        let is_monthly = (self.period / MONTH - 1.0).abs() < MONTH_TOLERANCE;
        if is_monthly { months(x) - months(restart) } else { (x - restart) / self.period }
    }

    /// Returns the number of restarts that are due from `start` to `x`.
    fn number(&self, start: f64, x: f64) -> i64 {
        (self.periods(start, x).floor() - self.periods(start, start).floor()) as i64
    }

    /// Returns how far `x` is into its period, from 0 to 1.
    fn phase(&self, x: f64) -> f64 {
        self.periods(x, x).rem_euclid(1.0)
    }

    /// Returns the usual rise from the last restart to `x`.
    fn total(&self, x: f64) -> f64 {
        let place = self.phase(x) * (self.totals.len() - 1) as f64;
        let phase = (place as usize).min(self.totals.len() - 2);
        self.totals[phase] + (place - phase as f64) * (self.totals[phase + 1] - self.totals[phase])
    }
}

/// Returns `part / whole` within 0 to 1, or 0 if the whole is not positive.
fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole).clamp(0.0, 1.0) } else { 0.0 }
}

/// Returns the sd, at this share of the way across a gap, of a unit step that may come anywhere in the gap.
fn bridge(share: f64) -> f64 {
    (share * (1.0 - share)).sqrt()
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use approx::assert_abs_diff_eq;

    use super::*;

    /// Returns the counter of 240 hourly readings, without those in `gap`.
    fn counter(gap: Range<i32>, y: impl Fn(f64) -> f64) -> Option<Counter> {
        Counter::of((0..240).filter(|x| !gap.contains(x)).map(|x| [x.into(), y(x.into())]))
    }

    fn filled(gap: Range<i32>, y: impl Fn(f64) -> f64, predict: impl Fn(f64) -> [f64; 2]) -> Vec<[f64; 2]> {
        let at = Vec::from_iter(gap.clone().map(f64::from));
        counter(gap, y).unwrap().fill(&at, &Vec::from_iter(at.iter().map(|&x| predict(x))), |fill| fill)
    }

    fn swapped(x: f64) -> f64 {
        if x < 100.0 { 9000.0 + x } else { x - 100.0 }
    }

    /// Returns a daily total that rises from 6:00 to 18:00, by more each day.
    fn daily(x: f64) -> f64 {
        (1.0 + (x / 24.0).floor() / 50.0) * (x % 24.0 - 6.0).clamp(0.0, 12.0)
    }

    #[test]
    fn only_what_rises_and_restarts_is_a_counter() {
        assert!(
            counter(0..0, |x| x).is_some()
                && counter(0..0, swapped).is_some()
                && counter(0..0, daily).is_some()
        );
        let others: [fn(f64) -> f64; 4] = [
            |_| 3.0,
            |x| 2.0 + (x / 9.0).sin(),
            |x| x + 2.0 * (x * x).sin(),
            |x| f64::from(x % 7.0 == 0.0) * x,
        ];
        for (index, other) in others.into_iter().enumerate() {
            assert!(counter(0..0, other).is_none(), "{index}");
        }
        assert!(Counter::of([[0.0, 1.0], [1.0, 2.0]].into_iter()).is_none());
    }

    #[test]
    fn predictions_that_fit_are_kept_and_others_give_way_to_a_line() {
        let bent = |x: f64| [2.0 + (x - 102.0).powi(2) / 6.0, 0.01];
        let steady = |x: f64| x - 100.0;
        assert_abs_diff_eq!(filled(103..108, steady, bent)[2][0], 3.5, epsilon = 1e-6);
        assert_abs_diff_eq!(filled(103..108, swapped, bent)[2][0], 5.0, epsilon = 1e-6);
        for wrong in [[2600.0, 10.0], [5.0, 3000.0]] {
            let fills = filled(103..108, steady, |_| wrong);
            for (x, [mean, sd]) in (3..8).zip(fills) {
                assert!((mean - f64::from(x)).abs() < 1e-9 && (1.4..2.0).contains(&sd), "{x}: {mean} ± {sd}");
            }
        }
    }

    #[test]
    fn a_swap_within_a_gap_has_a_band_that_reaches_both_meters() {
        for (x, [mean, sd]) in (97..106).zip(filled(97..106, swapped, |_| [4500.0, 1.0])) {
            assert!(
                !(10.0..9000.0).contains(&mean) && (mean - swapped(x.into())).abs() < 2.1 * sd,
                "{x}: {mean}"
            );
        }
    }

    #[test]
    fn a_daily_total_restarts_on_time_even_if_its_readings_do_not_fall() {
        // The gaps end lower, end higher, hide a whole day, and lie at each end of the log.
        for gap in [60..82, 58..88, 60..110, 0..30, 205..240] {
            for (x, [mean, _]) in gap.clone().zip(filled(gap.clone(), daily, |_| [40.0, 50.0])) {
                assert!((mean - daily(x.into())).abs() < 1.8, "{gap:?}, {x}: {mean}");
            }
        }
    }

    #[test]
    fn rounding_breaks_no_order() {
        let (at, predicted) = ([50.0, 51.0], [[50.4, 0.1], [50.45, 0.5]]);
        let round = |[mean, sd]: [f64; 2]| [if sd > 0.2 { mean.round() } else { mean }, sd];
        let fills = counter(50..52, |x| x).unwrap().fill(&at, &predicted, round);
        assert_eq!(fills[0][0], fills[1][0]);
    }
}
