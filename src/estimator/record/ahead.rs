//! Gathers the evidence for a target after the last reading that is shown, by exponential smoothing at several scales.

use super::super::evidence::Evidence;
use super::super::series::Target;
use super::seasons::{Shape, levels};
use super::{Context, Structure, phase_features};

/// The time constant of each smoothed level in readings, and its prior weight.
const LEVELS: [(f64, f64); 5] = [(0.0, 0.35), (1.5, 0.3), (5.0, 0.2), (20.0, 0.1), (200.0, 0.05)];
/// The prior weights of no trend, of the whole record's trend, and of a recent trend that is damped.
const TRENDS: [f64; 3] = [0.3, 0.4, 0.3];
/// The index of the level that a recent change is measured from.
const SETTLED: usize = 3;
/// The factors by which each earlier cycle is discounted, in the shapes that adapt to change.
const MEMORIES: [f64; 3] = [0.05, 0.6, 0.9];

/// The prior weight of each of those shapes.
const SHAPE_PRIOR: f64 = 0.02;
/// The least time constant of the recent trend, in readings. It is otherwise the shortest cycle.
const LEAST_RECENT: f64 = 5.0;
/// The number of its time constants for which the recent trend goes on before it is damped away.
const PERSISTENCE: f64 = 4.0;

/// The running state of every smoother at every reading.
pub struct Smoothers<'a> {
    structure: &'a Structure,
    context: &'a Context,
    /// The smoothed value of each level, and the mean x that it stands for.
    levels: Vec<[Vec<f64>; 2]>,
    /// The time constant of the recent trend, along x.
    reach: f64,
    /// The slope of the whole record so far, and the recent slope.
    slopes: [Vec<f64>; 2],
    /// The mean size of a change between readings, over a short and a long time.
    changes: [Vec<f64>; 2],
    /// Each cycle's mean over its last turn, and its shapes about that mean.
    cycles: Vec<(Vec<f64>, [Shape; MEMORIES.len()])>,
    /// Each helper's smoothed level, and its values.
    helpers: Vec<[Vec<f64>; 2]>,
    /// The slope of the output on each helper.
    helpers_slopes: Vec<f64>,
    /// Whether the series has rows of helpers after its last reading.
    has_later_rows: bool,
}

/// Returns the exponentially weighted mean of the values up to each one. `reach` is the time constant, in values.
fn smoothed(values: impl Iterator<Item = f64>, reach: f64) -> Vec<f64> {
    let (keep, mut mean, mut total) = ((-1.0 / reach).exp(), 0.0, 0.0);
    let next = |value: f64| {
        total = keep * total + 1.0;
        mean += (value - mean) / total;
        mean
    };
    values.map(next).collect()
}

/// Returns the exponentially weighted least-squares slope of the points up to each one.
fn slopes(x: &[f64], y: &[f64], reach: f64) -> Vec<f64> {
    let (keep, mut means, mut sums, mut total) = ((-1.0 / reach).exp(), [0.0; 2], [0.0; 2], 0.0);
    let next = |(x, y): (&f64, &f64)| {
        total = keep * total + 1.0;
        let offsets = [x - means[0], y - means[1]];
        for part in 0..2 {
            means[part] += offsets[part] / total;
            sums[part] = keep * sums[part] + offsets[0] * offsets[part] * (1.0 - total.recip());
        }
        if sums[0] > 0.0 { sums[1] / sums[0] } else { 0.0 }
    };
    x.iter().zip(y).map(next).collect()
}

impl<'a> Smoothers<'a> {
    /// Runs every smoother over the context.
    pub fn new(structure: &'a Structure, context: &'a Context) -> Self {
        let (Context { readings, adjusted, .. }, Structure { spacing, seasons, helper_set, .. }) =
            (context, structure);
        let x = &readings.known.x;
        let shortest = seasons.cycles.first().map_or(1.0, |cycle| cycle.period / spacing.step);
        let (recent, longest) = (
            shortest.max(LEAST_RECENT),
            seasons.cycles.last().map_or(1.0, |cycle| cycle.period / spacing.step),
        );
        let changes =
            || (0..x.len()).map(|point| (adjusted[point] - adjusted[point.saturating_sub(1)]).abs()).skip(1);
        let cycles = seasons.cycles.iter().map(|cycle| {
            let (turns, levels) =
                (Vec::from_iter(x.iter().map(|&x| cycle.turns(x))), levels(x, adjusted, cycle.window(), 1.0));
            let deviations = Vec::from_iter(adjusted.iter().zip(&levels).map(|(value, level)| value - level));
            (levels, MEMORIES.map(|memory| cycle.so_far(&turns, &deviations, memory)))
        });
        let helpers = helper_set.members.iter().map(|member| {
            let values = helper_set.at_readings(member, readings, |_| true).0;
            [smoothed(values.iter().copied(), longest.clamp(7.0, 7.0 * shortest.max(1.0))), values]
        });
        Self {
            structure,
            context,
            levels: LEVELS
                .iter()
                .map(|&(reach, _)| [adjusted, x].map(|all| smoothed(all.iter().copied(), reach)))
                .collect(),
            reach: recent * spacing.step,
            slopes: [f64::INFINITY, recent].map(|reach| slopes(x, adjusted, reach)),
            changes: [recent, 10.0 * recent].map(|reach| smoothed(changes(), reach)),
            cycles: cycles.collect(),
            helpers: helpers.collect(),
            helpers_slopes: helper_set.slopes(),
            has_later_rows: readings.rows.last().is_some_and(|last| last + 1 < readings.series.len()),
        }
    }

    /// Returns the prior weight of each candidate prediction.
    pub fn priors(&self) -> Vec<f64> {
        let trends = if self.structure.finds_trend { TRENDS } else { [1.0, 0.0, 0.0] };
        let smoothers = LEVELS.iter().flat_map(|&(_, level)| trends.map(|trend| level * trend));
        smoothers.chain(std::iter::repeat_n(SHAPE_PRIOR, MEMORIES.len() * self.cycles.len())).collect()
    }

    /// Returns the evidence for a target from the readings up to `origin`, which must not be the first.
    pub fn evidence(&self, origin: usize, target: Target) -> Evidence {
        let (Context { readings, pattern, adjusted }, Structure { spacing, seasons, helper_set, .. }) =
            (self.context, self.structure);
        let (x, at, last) = (&readings.known.x, target.x[0], adjusted[origin]);
        let ([shift, scale], horizon) = (pattern.map(at), at - x[origin]);
        let [steady, recent] = self
            .slopes
            .each_ref()
            .map(|slopes| if self.structure.finds_trend { slopes[origin] } else { 0.0 });
        let damped = recent * horizon / (1.0 + horizon / (PERSISTENCE * self.reach));
        let (mut candidates, mut terms) = (Vec::new(), vec![steady * horizon, damped]);
        for [level, place] in &self.levels {
            let (level, behind) = (level[origin], x[origin] - place[origin]);
            candidates.extend([
                level,
                level + steady * (horizon + behind),
                level + damped + recent * behind.min(self.reach),
            ]);
        }
        terms.extend(self.levels[1..].iter().map(|[level, _]| level[origin] - last));
        for (cycle, (levels, shapes)) in seasons.cycles.iter().zip(&self.cycles) {
            let [turn, from] = [at, x[origin]].map(|x| cycle.turns(x));
            terms.push(levels[origin] - last);
            for shape in shapes {
                candidates.push(levels[origin] + shape.until(turn, from));
                terms.extend([candidates[candidates.len() - 1] - last, shape.until(from, from - 0.5)]);
            }
        }
        candidates.iter_mut().for_each(|candidate| *candidate = shift + scale * *candidate);
        terms.iter_mut().for_each(|term| *term *= scale);
        if !pattern.is_empty() {
            terms.extend(
                [candidates[0] - last, readings.known.y[origin] - last].map(|seasonal| 0.5 * seasonal),
            );
        }

        let mut features = Vec::from_iter(phase_features(&seasons.cycles, at).chain([last]));
        let (mut missing, mut missingness, mut effect) = (0.0, 0.0, 0.0);
        for ((member, [level, values]), slope) in
            helper_set.members.iter().zip(&self.helpers).zip(&self.helpers_slopes)
        {
            // An example sees the rows after its origin only if a real forecast does.
            let is_known = self.has_later_rows || member.delay == 0.0 || member.delay >= horizon;
            let value =
                if is_known { helper_set.at(member, &readings.series, target, |_| true) } else { f64::NAN };
            let cycles = seasons.cycles.iter().map(|cycle| {
                let earlier = at - cycle.period * (horizon / cycle.period - 1e-6).ceil() + spacing.step / 2.0;
                values[x[..=origin].partition_point(|&place| place <= earlier).saturating_sub(1)]
            });
            let others = [values[origin], level[origin]].into_iter().chain(cycles);
            missing += f64::from(value.is_nan());
            missingness += f64::from(value.is_nan() && is_known);
            let value = if value.is_nan() { level[origin] } else { value };
            terms.extend(others.map(|other| value - other));
            features.push(value);
            effect += slope * (value - level[origin]);
        }

        let usual = self.changes[1][self.changes[1].len() - 1];
        let [close, wide] =
            self.changes.each_ref().map(|sizes| (scale * sizes[origin - 1] + 0.05 * usual + 1e-12).ln());
        let lead = (horizon / spacing.step).max(0.5);
        Evidence {
            distance: lead.ln(),
            width: ((close + wide) / 2.0).exp() * lead.sqrt(),
            variance_features: vec![
                close - wide,
                wide,
                missing,
                (candidates[3] - self.structure.least + 0.05).max(0.05).ln(),
            ],
            missingness,
            log_inflation: 0.0,
            // A recent change of level adds to the novelty, since it may either last or end.
            novelty: effect.abs() + scale * (self.levels[SETTLED][0][origin] - last).abs(),
            least_sd: 0.0,
            candidates,
            terms,
            features,
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn smoothers_see_only_the_past_and_are_exact_on_a_line() {
        let x = [1e9, 1e9 + 1.0, 1e9 + 3.0, 1e9 + 4.0];
        let y = [0.0, 2.0, 6.0, 500.0];
        assert_abs_diff_eq!(slopes(&x, &y, 3.0)[2], 2.0, epsilon = 1e-6);
        assert_eq!(smoothed(y.into_iter(), 0.0), y);
        assert_abs_diff_eq!(smoothed(y.into_iter(), f64::INFINITY)[2], 8.0 / 3.0, epsilon = 1e-12);
    }
}
