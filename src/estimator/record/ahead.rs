//! Evidence for a target after the last reading that is shown: exponential smoothing at several scales.

use super::super::evidence::Evidence;
use super::super::series::Target;
use super::seasons::{Shape, levels};
use super::{Context, Structure, clock};

/// In readings: how far back each level reaches, and its share before anything is seen.
const LEVELS: [(f64, f64); 5] = [(0.0, 0.35), (1.5, 0.3), (5.0, 0.2), (20.0, 0.1), (200.0, 0.05)];
/// The same of no trend, the whole record's, and a recent one that dies away.
const TRENDS: [f64; 3] = [0.3, 0.4, 0.3];
/// The level that a recent change is measured from.
const SETTLED: usize = 3;
/// What each earlier cycle counts for in the shapes that follow a change.
const MEMORIES: [f64; 3] = [0.05, 0.6, 0.9];

/// The share of each of those before anything is seen.
const SHAPE_PRIOR: f64 = 0.02;
/// The recent trend reaches back a cycle or so many readings, and goes on for so many times that.
const LEAST_RECENT: f64 = 5.0;
const PERSISTENCE: f64 = 4.0;

/// The running state of every smoother at every reading.
pub struct Smoothers<'a> {
    structure: &'a Structure,
    context: &'a Context,
    /// For each level: its value, and the mean x that it stands for.
    levels: Vec<[Vec<f64>; 2]>,
    /// How far back the recent trend reaches, along x.
    reach: f64,
    slopes: [Vec<f64>; 2],
    /// The usual size of a change, lately and for longer.
    changes: [Vec<f64>; 2],
    /// For each cycle: the mean over its last turn, and its shapes about that.
    cycles: Vec<(Vec<f64>, [Shape; MEMORIES.len()])>,
    /// For each helper: its level, and its values.
    helpers: Vec<[Vec<f64>; 2]>,
    /// Of the output along each helper.
    helpers_slopes: Vec<f64>,
    /// Whether the series has rows of helpers after its last reading.
    has_later_rows: bool,
}

/// Exponentially weighted means of all values so far.
fn smoothed(values: impl Iterator<Item = f64>, reach: f64) -> Vec<f64> {
    let (keep, mut mean, mut total) = ((-1.0 / reach).exp(), 0.0, 0.0);
    let next = |value: f64| {
        total = keep * total + 1.0;
        mean += (value - mean) / total;
        mean
    };
    values.map(next).collect()
}

/// The weighted least-squares slopes of all points so far.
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
    pub fn new(structure: &'a Structure, context: &'a Context) -> Self {
        let (Context { readings, rest, .. }, Structure { spacing, seasons, helper_set, .. }) =
            (context, structure);
        let x = &readings.known.x;
        let shortest = seasons.cycles.first().map_or(1.0, |cycle| cycle.period / spacing.step);
        let (recent, longest) = (
            shortest.max(LEAST_RECENT),
            seasons.cycles.last().map_or(1.0, |cycle| cycle.period / spacing.step),
        );
        let changes =
            || (0..x.len()).map(|point| (rest[point] - rest[point.saturating_sub(1)]).abs()).skip(1);
        let cycles = seasons.cycles.iter().map(|cycle| {
            let (turns, levels) =
                (Vec::from_iter(x.iter().map(|&x| cycle.turns(x))), levels(x, rest, cycle.window(), 1.0));
            let swings = Vec::from_iter(rest.iter().zip(&levels).map(|(value, level)| value - level));
            (levels, MEMORIES.map(|memory| cycle.so_far(&turns, &swings, memory)))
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
                .map(|&(reach, _)| [rest, x].map(|all| smoothed(all.iter().copied(), reach)))
                .collect(),
            reach: recent * spacing.step,
            slopes: [f64::INFINITY, recent].map(|reach| slopes(x, rest, reach)),
            changes: [recent, 10.0 * recent].map(|reach| smoothed(changes(), reach)),
            cycles: cycles.collect(),
            helpers: helpers.collect(),
            helpers_slopes: helper_set.slopes(),
            has_later_rows: readings.rows.last().is_some_and(|last| last + 1 < readings.series.len()),
        }
    }

    /// Of the guesses.
    pub fn priors(&self) -> Vec<f64> {
        let trends = if self.structure.finds_trend { TRENDS } else { [1.0, 0.0, 0.0] };
        let smoothers = LEVELS.iter().flat_map(|&(_, level)| trends.map(|trend| level * trend));
        smoothers.chain(std::iter::repeat_n(SHAPE_PRIOR, MEMORIES.len() * self.cycles.len())).collect()
    }

    /// From the readings up to `origin`, which is not the first.
    pub fn evidence(&self, origin: usize, target: Target) -> Evidence {
        let (Context { readings, pattern, rest }, Structure { spacing, seasons, helper_set, .. }) =
            (self.context, self.structure);
        let (x, at, last) = (&readings.known.x, target.x[0], rest[origin]);
        let ([shift, scale], way) = (pattern.map(at), at - x[origin]);
        let [steady, recent] = self
            .slopes
            .each_ref()
            .map(|slopes| if self.structure.finds_trend { slopes[origin] } else { 0.0 });
        let dying = recent * way / (1.0 + way / (PERSISTENCE * self.reach));
        let (mut guesses, mut terms) = (Vec::new(), vec![steady * way, dying]);
        for [level, place] in &self.levels {
            let (level, behind) = (level[origin], x[origin] - place[origin]);
            guesses.extend([
                level,
                level + steady * (way + behind),
                level + dying + recent * behind.min(self.reach),
            ]);
        }
        terms.extend(self.levels[1..].iter().map(|[level, _]| level[origin] - last));
        for (cycle, (levels, shapes)) in seasons.cycles.iter().zip(&self.cycles) {
            let [turn, from] = [at, x[origin]].map(|x| cycle.turns(x));
            terms.push(levels[origin] - last);
            for shape in shapes {
                guesses.push(levels[origin] + shape.until(turn, from));
                terms.extend([guesses[guesses.len() - 1] - last, shape.until(from, from - 0.5)]);
            }
        }
        guesses.iter_mut().for_each(|guess| *guess = shift + scale * *guess);
        terms.iter_mut().for_each(|term| *term *= scale);
        if !pattern.is_empty() {
            terms.extend([guesses[0] - last, readings.known.y[origin] - last].map(|swing| 0.5 * swing));
        }

        let mut features = Vec::from_iter(clock(&seasons.cycles, at).chain([last]));
        let (mut missing, mut lack, mut effect) = (0.0, 0.0, 0.0);
        for ((member, [level, values]), slope) in
            helper_set.members.iter().zip(&self.helpers).zip(&self.helpers_slopes)
        {
            // An example sees the rows after its origin only if a real forecast does.
            let is_known = self.has_later_rows || member.delay == 0.0 || member.delay >= way;
            let value =
                if is_known { helper_set.at(member, &readings.series, target, |_| true) } else { f64::NAN };
            let cycles = seasons.cycles.iter().map(|cycle| {
                let earlier = at - cycle.period * (way / cycle.period - 1e-6).ceil() + spacing.step / 2.0;
                values[x[..=origin].partition_point(|&place| place <= earlier).saturating_sub(1)]
            });
            let others = [values[origin], level[origin]].into_iter().chain(cycles);
            missing += f64::from(value.is_nan());
            lack += f64::from(value.is_nan() && is_known);
            let value = if value.is_nan() { level[origin] } else { value };
            terms.extend(others.map(|other| value - other));
            features.push(value);
            effect += slope * (value - level[origin]);
        }

        let usual = self.changes[1][self.changes[1].len() - 1];
        let [close, wide] =
            self.changes.each_ref().map(|sizes| (scale * sizes[origin - 1] + 0.05 * usual + 1e-12).ln());
        let lead = (way / spacing.step).max(0.5);
        Evidence {
            distance: lead.ln(),
            width: ((close + wide) / 2.0).exp() * lead.sqrt(),
            doubts: vec![
                close - wide,
                wide,
                missing,
                (guesses[3] - self.structure.least + 0.05).max(0.05).ln(),
            ],
            lack,
            handicap: 0.0,
            // A new level may last or end.
            novelty: effect.abs() + scale * (self.levels[SETTLED][0][origin] - last).abs(),
            least_sd: 0.0,
            guesses,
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
