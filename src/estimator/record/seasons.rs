//! Estimates a record's cycles. A cycle's shape at a point is the mean of the other cycles at the same phase.
//!
//! The cycle that holds a point is always left out. So a pattern is as wrong at the readings as in the gaps, and the
//! seasonally adjusted values have their true variance.

use super::periods::{DAY, MONTH, months};
use crate::baselines::Known;
use crate::spacing::Spacing;
use crate::statistics::line;

/// The number of rounds of backfitting. Each removes the level and fits the cycles in turn.
const ROUNDS: usize = 2;
/// A cycle that was not given must explain this share of the changes that are left.
const LEAST_GAIN: f64 = 0.02;

/// One period of a record, with how much of its detail is used.
#[derive(Debug, Clone)]
pub struct Cycle {
    pub period: f64,
    pub spacing: Spacing,
    /// Whether the user gave the period, so that it is kept however little it seems to explain.
    pub is_given: bool,
    /// Whether x runs backwards in time.
    pub is_mirrored: bool,
    /// The resolutions from coarse to fine. Each has its number of knots in a cycle, and the coefficient, from 0 to 1,
    /// of the detail that it adds.
    bands: Vec<(usize, f64)>,
}

/// The cycles of a record, shortest first.
#[derive(Debug, Clone, Default)]
pub struct Seasons {
    pub cycles: Vec<Cycle>,
    /// The level that multiplicative cycles are measured from: they scale the height above it. Additive cycles have
    /// none.
    zero: Option<f64>,
}

/// The sum of the cycles of some readings.
pub struct Pattern {
    zero: Option<f64>,
    /// Each cycle with its shapes and their weights.
    parts: Vec<(Cycle, Vec<(Shape, f64)>)>,
}

/// A piecewise linear function of the number of turns of a cycle. Its even knots run from a cycle before the record to
/// a cycle after it.
pub struct Shape {
    /// The number of turns at the first knot.
    start: f64,
    /// The number of knots in one cycle.
    knots: usize,
    /// Whether the points lie on the knots, apart from the effect of unequal months.
    aligned: bool,
    values: Vec<f64>,
}

impl Cycle {
    /// Makes a cycle whose resolutions suit a record with this `spacing` and number of `points`.
    pub fn new(period: f64, spacing: Spacing, points: usize, is_given: bool) -> Self {
        let mut cycle = Self { period, spacing, is_given, is_mirrored: false, bands: Vec::new() };
        let finest = match cycle.is_aligned(cycle.steps().round() as usize) {
            true => cycle.steps().round(),
            false => (2.0 * cycle.steps()).max(32.0).min((points as f64 / 4.0).max(8.0)),
        } as usize;
        let coarser = [8, 32, 128].into_iter().filter(|knots| 3 * knots < 2 * finest);
        cycle.bands = coarser.chain([finest]).map(|knots| (knots, 1.0)).collect();
        cycle
    }

    fn follows_months(&self) -> bool {
        self.period == MONTH && self.spacing.step < 1.5 * DAY
    }

    /// Returns the length of the cycle in steps.
    fn steps(&self) -> f64 {
        (if self.follows_months() { 31.0 * DAY } else { self.period }) / self.spacing.step
    }

    fn is_aligned(&self, knots: usize) -> bool {
        self.spacing.even && (self.steps() - knots as f64).abs() < 0.02
    }

    /// Returns whether any resolution of the cycle contributes to the pattern.
    pub fn is_used(&self) -> bool {
        self.bands.iter().any(|&(_, coefficient)| coefficient > 0.0)
    }

    /// Returns `x` in cycles, so that the fractional part is its phase.
    pub fn turns(&self, x: f64) -> f64 {
        let sign = if self.is_mirrored { -1.0 } else { 1.0 };
        if self.follows_months() { sign * months(sign * x) } else { x / self.period }
    }

    /// Returns the width along x that the level is averaged over: the fewest whole periods that hold four steps.
    pub fn window(&self) -> f64 {
        self.period * (4.0 * self.spacing.step / self.period).ceil()
    }

    /// Returns the shape whose knots are the means of the `values` at that phase in the other cycles. A value k cycles
    /// away has the weight `memory`^k.
    pub fn others(&self, turns: &[f64], values: &[f64], memory: f64) -> Shape {
        self.shape(self.bands[self.bands.len() - 1].0, turns, values, memory, true)
    }

    /// Returns the shape whose knots are the means of the `values` at that phase in the same cycle and the earlier
    /// ones. A value k cycles back has the weight `memory`^k.
    pub fn so_far(&self, turns: &[f64], values: &[f64], memory: f64) -> Shape {
        self.shape(self.bands[self.bands.len() - 1].0, turns, values, memory, false)
    }

    /// Averages the `values` by phase, at this many `knots` in a cycle. With `both_ways` it takes the cycles before and
    /// after each knot, and otherwise the knot's cycle and those before.
    fn shape(&self, knots: usize, turns: &[f64], values: &[f64], memory: f64, both_ways: bool) -> Shape {
        let count = ((turns[turns.len() - 1] - turns[0]) * knots as f64) as usize + 2 * knots + 4;
        let mut shape =
            Shape { start: turns[0] - 1.0, knots, aligned: self.is_aligned(knots), values: Vec::new() };
        let mut binned = vec![[0.0; 2]; count];
        for (turn, value) in turns.iter().zip(values) {
            let (knot, share) = shape.between((turn - shape.start) * knots as f64);
            for (sums, weight) in binned[knot..].iter_mut().zip([1.0 - share, share]) {
                *sums = [sums[0] + weight * value, sums[1] + weight];
            }
        }
        // A negligible weight is dropped, since subnormal numbers are slow.
        let carry = |far: [f64; 2], near: [f64; 2]| match far[1] + near[1] > 1e-20 {
            true => [0, 1].map(|part| memory * (far[part] + near[part])),
            false => [0.0; 2],
        };
        let mut before = vec![[0.0; 2]; count];
        (knots..count).for_each(|knot| before[knot] = carry(before[knot - knots], binned[knot - knots]));
        let mut after = vec![[0.0; 2]; if both_ways { count } else { 0 }];
        for knot in (0..after.len().saturating_sub(knots)).rev() {
            after[knot] = carry(after[knot + knots], binned[knot + knots]);
        }
        // With a short memory, the shape shrinks to zero where no nearby cycle has a value at the phase.
        let least = (0.02 * (1.0 - memory) * turns.len() as f64 / count as f64).max(1e-9);
        let sums = before.into_iter().zip(if both_ways { after } else { binned });
        shape.values = sums.map(|(a, b)| (a[0] + b[0]) / (a[1] + b[1] + least)).collect();
        shape
    }

    /// Sets each band's coefficient, by regression of the changes of the `deviations` on the changes of the band's
    /// detail. `found` has each band's shape at the points.
    fn learn(&mut self, deviations: &[f64], found: &[Vec<f64>]) {
        let (steps, none) = (self.steps(), vec![0.0; deviations.len()]);
        let (mut left, mut gain) = (deviations.to_vec(), 0.0f64);
        for (band, (knots, coefficient)) in self.bands.iter_mut().enumerate() {
            let (finer, coarser) = (&found[band], band.checked_sub(1).map_or(&none, |band| &found[band]));
            let (lag, mut sums) = ((steps / *knots as f64).round().max(1.0) as usize, [1e-30; 3]);
            for point in lag..deviations.len() {
                let change = |values: &[f64]| values[point] - values[point - lag];
                let (detail, truth) = (change(finer) - change(coarser), change(&left));
                sums = [sums[0] + detail * truth, sums[1] + detail * detail, sums[2] + truth * truth];
            }
            *coefficient = (sums[0] / sums[1]).clamp(0.0, 1.0);
            gain = gain.max(*coefficient * sums[0] / sums[2]);
            left.iter_mut()
                .zip(finer.iter().zip(coarser))
                .for_each(|(left, (finer, coarser))| *left -= *coefficient * (finer - coarser));
        }
        if gain < LEAST_GAIN.max(2.0 / deviations.len() as f64) && !self.is_given {
            self.bands.iter_mut().for_each(|(_, coefficient)| *coefficient = 0.0);
        }
    }
}

impl Seasons {
    /// Fits the coefficients of the `cycles`. If there is a `zero`, the cycles are multiplicative where that fits
    /// better.
    pub fn fit(known: &Known, mut cycles: Vec<Cycle>, zero: Option<f64>) -> Self {
        cycles.sort_by(|a, b| a.period.total_cmp(&b.period));
        let learned = |zero: Option<f64>| {
            let mut seasons = Self { cycles: cycles.clone(), zero };
            let pattern = seasons.backfit(known, true);
            (seasons, pattern)
        };
        let (additive, pattern) = learned(None);
        let Some(first) = additive.cycles.iter().find(|cycle| cycle.is_used()).filter(|_| zero.is_some())
        else {
            return additive;
        };
        // The two forms are compared by the error of carrying the adjusted value forward for a quarter of the shortest
        // cycle.
        let lag = (first.steps() / 4.0).ceil() as usize;
        let error = |pattern: &Pattern| {
            let adjusted = pattern.adjusted(known);
            let at = |point: usize| {
                pattern.map(known.x[point])[1] * (adjusted[point] - adjusted[point - lag]).abs()
            };
            (lag..known.len()).map(at).sum::<f64>()
        };
        let (multiplicative, other) = learned(zero);
        if error(&other) < error(&pattern) { multiplicative } else { additive }
    }

    /// Returns the same cycles in additive form, for use on another column.
    pub fn additive(&self) -> Self {
        Self { zero: None, ..self.clone() }
    }

    /// Estimates the cycles' shapes from `known`, which is in order of x and has a point.
    pub fn pattern(&self, known: &Known) -> Pattern {
        self.clone().backfit(known, false)
    }

    /// Estimates each cycle's shapes in turn from the residuals of the others. If it `learns`, it also sets their
    /// coefficients.
    fn backfit(&mut self, Known { x, y, .. }: &Known, learns: bool) -> Pattern {
        let warp = |y: &f64| self.zero.map_or(*y, |zero| (y - zero).max(1e-9).ln());
        let mut residuals = Vec::from_iter(y.iter().map(warp));
        let mut parts = Vec::from_iter(self.cycles.iter().map(|_| (Vec::new(), vec![0.0; x.len()])));
        for round in 0..ROUNDS {
            // The trend is removed first, because the level at the ends would lag behind it.
            let height = line(x, &residuals);
            residuals.iter_mut().zip(x).for_each(|(residuals, &x)| *residuals -= height(x));
            for (cycle, (shapes, taken)) in self.cycles.iter_mut().zip(&mut parts) {
                if !cycle.is_used() && (!learns || round > 0) {
                    continue;
                }
                let (turns, levels) = (
                    Vec::from_iter(x.iter().map(|&x| cycle.turns(x))),
                    levels(x, &residuals, cycle.window(), 0.5),
                );
                residuals.iter_mut().zip(&*taken).for_each(|(residuals, taken)| *residuals += taken);
                let deviations =
                    Vec::from_iter(residuals.iter().zip(levels).map(|(residuals, level)| residuals - level));
                let all = Vec::from_iter(
                    cycle.bands.iter().map(|&(knots, _)| cycle.shape(knots, &turns, &deviations, 1.0, true)),
                );
                let found = Vec::from_iter(
                    all.iter().map(|shape| Vec::from_iter(turns.iter().map(|&turn| shape.at(turn)))),
                );
                if learns {
                    cycle.learn(&deviations, &found);
                }
                // A band is the difference of two shapes, so a shape's weight is the difference of two coefficients.
                let coefficient = |band: usize| cycle.bands.get(band).map_or(0.0, |band| band.1);
                let weights =
                    Vec::from_iter((0..all.len()).map(|band| coefficient(band) - coefficient(band + 1)));
                for (point, (residuals, taken)) in residuals.iter_mut().zip(taken).enumerate() {
                    *taken = found.iter().zip(&weights).map(|(shape, weight)| weight * shape[point]).sum();
                    *residuals -= *taken;
                }
                *shapes = all.into_iter().zip(weights).filter(|(_, weight)| *weight != 0.0).collect();
            }
        }
        let parts = self.cycles.iter().cloned().zip(parts.into_iter().map(|(shapes, _)| shapes));
        Pattern { zero: self.zero, parts: parts.filter(|(_, shapes)| !shapes.is_empty()).collect() }
    }
}

impl Pattern {
    /// Returns the shift and scale that turn a seasonally adjusted value at `x` into a value of the output.
    pub fn map(&self, x: f64) -> [f64; 2] {
        let of = |(cycle, shapes): &(Cycle, Vec<(Shape, f64)>)| {
            let turn = cycle.turns(x);
            shapes.iter().map(|(shape, weight)| weight * shape.at(turn)).sum::<f64>()
        };
        let sum: f64 = self.parts.iter().map(of).sum();
        self.zero.map_or([sum, 1.0], |zero| [zero * (1.0 - sum.exp()), sum.exp()])
    }

    /// Returns each value with the cycles removed.
    pub fn adjusted(&self, known: &Known) -> Vec<f64> {
        let adjusted = |(&x, y): (&f64, &f64)| {
            let [shift, scale] = self.map(x);
            (y - shift) / scale
        };
        known.x.iter().zip(&known.y).map(adjusted).collect()
    }

    /// Returns whether no cycle contributes to the pattern.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }
}

impl Shape {
    /// Returns the value at a number of turns. Beyond the knots, the outermost cycle repeats.
    pub fn at(&self, turn: f64) -> f64 {
        let (mut place, cycle) = ((turn - self.start) * self.knots as f64, self.knots as f64);
        let last = (self.values.len() - 2) as f64;
        if !(0.0..=last).contains(&place) {
            place = (place - (((-place).max(place - last) / cycle).ceil() * cycle).copysign(place))
                .clamp(0.0, last);
        }
        let (knot, share) = self.between(place);
        self.values[knot] + share * (self.values[knot + 1] - self.values[knot])
    }

    /// Returns the value at the phase of `turn`, in the last cycle whose knots use no point after `origin`.
    pub fn until(&self, turn: f64, origin: f64) -> f64 {
        let margin = if self.aligned { -0.3 } else { 2.0 } / self.knots as f64;
        self.at((turn - (turn - origin + margin).ceil()).max(self.start))
    }

    /// Returns the knot before a place that is measured in knots, and the weight of the next knot.
    fn between(&self, place: f64) -> (usize, f64) {
        let knot = place as usize;
        let share = place - knot as f64;
        (knot, if self.aligned { (1.25 * share - 0.125).clamp(0.0, 1.0) } else { share })
    }
}

/// Returns the moving average of the linearly interpolated `values` at each point. `behind` is the share of the
/// `window` that lies before the point. A centred window stays within the record, so that it always covers a whole
/// cycle.
pub fn levels(x: &[f64], values: &[f64], window: f64, behind: f64) -> Vec<f64> {
    let mut areas = vec![0.0; x.len()];
    (1..x.len()).for_each(|point| {
        areas[point] =
            areas[point - 1] + (x[point] - x[point - 1]) * values[point].midpoint(values[point - 1])
    });
    let area = |until: f64, point: &mut usize| {
        while *point + 2 < x.len() && x[*point + 1] <= until {
            *point += 1;
        }
        let (way, next) = (until - x[*point], (*point + 1).min(x.len() - 1));
        let slope = (values[next] - values[*point]) / (x[next] - x[*point]).max(f64::MIN_POSITIVE);
        areas[*point] + if way > 0.0 { way * (values[*point] + slope * way / 2.0) } else { 0.0 }
    };
    let (first, last, mut points) = (x[0], x[x.len() - 1], [0, 0]);
    let level = |(&place, &value): (&f64, &f64)| {
        let end = if behind < 1.0 {
            (place + (1.0 - behind) * window).max(first + window).min(last)
        } else {
            place
        };
        let start = (end - window).max(first);
        if end > start {
            (area(end, &mut points[1]) - area(start, &mut points[0])) / (end - start)
        } else {
            value
        }
    };
    x.iter().zip(values).map(level).collect()
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::Random;

    fn fitted(
        count: u32,
        step: f64,
        period: f64,
        zero: Option<f64>,
        y: impl FnMut(f64) -> f64,
    ) -> (Seasons, Pattern) {
        let x = Vec::from_iter((0..count).map(|row| f64::from(row) * step));
        let known = Known { columns: 1, y: x.iter().copied().map(y).collect(), x };
        let seasons = Seasons::fit(
            &known,
            vec![Cycle::new(period, Spacing { step, even: true }, known.len(), false)],
            zero,
        );
        (seasons.clone(), seasons.pattern(&known))
    }

    #[test]
    fn a_cycle_on_a_trend_is_found_and_continued() {
        let (_, pattern) = fitted(120, 1.0, 17.3, None, |x| 0.1 * x + (TAU * x / 17.3).sin());
        for x in [3.0, 60.5, 200.0] {
            assert_abs_diff_eq!(pattern.map(x)[0], (TAU * x / 17.3).sin(), epsilon = 0.05);
        }
    }

    #[test]
    fn swings_that_grow_with_the_level_multiply() {
        let wave = |x: f64| (TAU * x / 12.0).sin();
        assert!(fitted(96, 1.0, 12.0, Some(0.0), |x| (10.0 + x) * (1.0 + 0.3 * wave(x))).0.zero.is_some());
        assert!(fitted(96, 1.0, 12.0, Some(0.0), |x| 10.0 + x + 3.0 * wave(x)).0.zero.is_none());
    }

    #[test]
    fn noise_gets_no_pattern() {
        let mut random = Random::new(0, 0);
        assert!(fitted(2000, 1.0, 24.0, None, |_| random.normal()).1.is_empty());
    }

    #[test]
    fn the_first_of_the_month_keeps_its_phase() {
        let is_first = |x: f64| jiff::Timestamp::from_second(x as i64).unwrap().to_string()[8..10] == *"01";
        let (_, pattern) = fitted(700, DAY, MONTH, None, |x| f64::from(is_first(x)));
        for x in (700..900).map(|day| f64::from(day) * DAY) {
            assert_abs_diff_eq!(pattern.map(x)[0], f64::from(is_first(x)), epsilon = 0.06);
        }
    }
}
