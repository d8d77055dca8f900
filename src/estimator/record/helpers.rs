//! Chooses the helpers that move with a record, at once or after a delay, and imputes those that are missing.

use std::collections::HashMap;

use super::super::series::{Readings, Series, Source, Target};
use crate::statistics::{cholesky, dot, substitute};

/// The most helpers that are used with no delay.
const MOST_HELPERS: usize = 12;
/// The most helpers that are also used with a delay.
const MOST_DELAYED: usize = 4;
/// The delays that are tried, in steps. A helper that lags behind the output has a negative delay.
const DELAYS: std::ops::RangeInclusive<i32> = -12..=24;
/// The lags over which changes are compared, in readings.
const LAGS: [usize; 4] = [1, 4, 16, 64];
/// The approximate number of changes that are compared at each lag, at most.
const MOST_PAIRS: usize = 1500;
/// The t statistic above which a helper's changes clearly go with the output's. It is high because many helpers and
/// delays are tried.
const CLEAR_T_STATISTIC: f64 = 4.0;
/// A helper is stuck only if it would take one value so often by chance in less than this share of records.
const STUCK_CHANCE: f64 = 1e-3;

/// A helper that is used at one delay.
#[derive(Debug, Clone, Copy)]
pub struct Member {
    pub helper: usize,
    /// The distance along x by which the helper leads the output.
    pub delay: f64,
    /// Whether its changes clearly go with the output's.
    pub is_clear: bool,
    /// A value that the helper has wherever the output is missing, and seldom elsewhere. Such a helper is computed from
    /// the output, so that value counts as missing.
    stuck: Option<f32>,
}

/// The helpers of one output.
#[derive(Clone)]
pub struct HelperSet {
    pub members: Vec<Member>,
    /// Whether its targets come with their x negated, as they do before the start of a record.
    pub is_mirrored: bool,
    step: f64,
    /// The sums of products of the members' changes and then the output's, as `[members + 1, members + 1]`.
    covariances: Vec<f64>,
}

impl HelperSet {
    /// Chooses among the `helpers`, and finds their delays. If the user `named` them, they are kept even if their
    /// effect is not clear.
    pub fn choose(readings: &Readings, helpers: &[usize], named: bool, step: f64) -> Self {
        let Readings { series, rows, known } = readings;
        let rate = |helper: usize, delay: i32| {
            let values = &series.helpers[helper].values;
            let at = |point: usize| {
                *values.get(rows[point].wrapping_add_signed(-delay as isize)).unwrap_or(&f32::NAN)
            };
            let (score, t_statistic) = agreement(&known.y, at);
            (
                score,
                Member {
                    helper,
                    delay: f64::from(delay) * step,
                    is_clear: t_statistic > CLEAR_T_STATISTIC,
                    stuck: None,
                },
            )
        };
        let best = |mut rated: Vec<(f64, Member)>, most: usize| {
            rated.sort_by(|a, b| b.0.total_cmp(&a.0));
            rated.truncate(most);
            rated
        };
        let immediate = best(helpers.iter().map(|&helper| rate(helper, 0)).collect(), MOST_HELPERS);
        let delayed = immediate.iter().filter_map(|&(immediate_score, Member { helper, .. })| {
            let (score, member) = best(DELAYS.map(|delay| rate(helper, delay)).collect(), 1).pop()?;
            (member.is_clear && score > 1.1 * immediate_score + 0.02).then_some((score, member))
        });
        let delayed = best(delayed.collect(), MOST_DELAYED);
        let members = immediate
            .into_iter()
            .filter(|(score, member)| member.is_clear || (named && *score > 0.0))
            .chain(delayed);
        let members =
            members.map(|(_, member)| Member { stuck: stuck(readings, member.helper), ..member }).collect();
        let mut helper_set = Self { members, is_mirrored: false, step, covariances: Vec::new() };

        let column = |member: &Member| helper_set.at_readings(member, readings, |_| true).0;
        let columns = Vec::from_iter(helper_set.members.iter().map(column).chain([known.y.clone()]));
        let changes = |values: &Vec<f64>| {
            let lags = LAGS[..3].iter().filter(|&&lag| lag < values.len());
            let of = |&lag: &usize| {
                (lag..values.len()).step_by(values.len().div_ceil(MOST_PAIRS)).map(move |point| (point, lag))
            };
            Vec::from_iter(
                lags.flat_map(of)
                    .map(|(point, lag)| (values[point] - values[point - lag]) / (lag as f64).sqrt()),
            )
        };
        let changes = Vec::from_iter(columns.iter().map(changes));
        helper_set.covariances = changes.iter().flat_map(|a| changes.iter().map(|b| dot(a, b))).collect();
        helper_set
    }

    /// Returns a member's standardised value at a target, or NaN. `has` says whether a row of the series shows the
    /// helper, since a hidden row may have lost its helpers too.
    pub fn at(&self, member: &Member, series: &Series, target: Target, has: impl Fn(usize) -> bool) -> f64 {
        let source = match member.delay {
            0.0 => Some(target.source),
            delay => series.row_at(target.x[0] - delay, self.step).map(Source::Hidden),
        };
        let source = source.filter(|source| !matches!(source, Source::Hidden(row) if !has(*row)));
        // The series knows a helper's faults by their true x.
        let x = &[if self.is_mirrored { -target.x[0] } else { target.x[0] }];
        let value = source.map(|source| series.helper(member.helper, Target { source, x }));
        value.filter(|&value| Some(value) != member.stuck).map_or(f64::NAN, f64::from)
    }

    /// Returns a member's values at the readings, interpolated linearly where they are missing, and whether it has any
    /// value.
    pub fn at_readings(
        &self,
        member: &Member,
        readings: &Readings,
        has: impl Fn(usize) -> bool,
    ) -> (Vec<f64>, bool) {
        let at = |point: usize| self.at(member, &readings.series, readings.target(point), &has);
        let (mut values, x) = (Vec::from_iter((0..readings.len()).map(at)), &readings.known.x);
        let (mut before, mut start) = (None, 0);
        for point in 0..=values.len() {
            if values.get(point).is_some_and(|value| value.is_nan()) {
                continue;
            }
            let after = values.get(point).map(|&value| (x[point], value));
            for gap in start..point {
                values[gap] = match (before, after) {
                    (Some((a, first)), Some((b, second))) if b > a => {
                        first + (second - first) * (x[gap] - a) / (b - a)
                    }
                    (before, after) => before.or(after).map_or(0.0, |(_, value)| value),
                };
            }
            (before, start) = (after.or(before), point + 1);
        }
        (values, before.is_some())
    }

    /// Returns the slope of the output's changes on each member's, where all are known.
    pub fn slopes(&self) -> Vec<f64> {
        let (mut imputer, size) = (self.imputer(), self.members.len());
        let unit = |member: usize| Vec::from_iter((0..size).map(|other| f64::from(other == member)));
        (0..size).map(|member| imputer.complete(&mut unit(member))[0]).collect()
    }

    /// Returns an imputer for the members.
    pub fn imputer(&self) -> Imputer<'_> {
        Imputer { helper_set: self, known: HashMap::new() }
    }
}

/// Imputes missing helpers by regression on the others.
pub struct Imputer<'a> {
    helper_set: &'a HelperSet,
    /// The regressions that have been solved, by the bit mask of the missing members.
    known: HashMap<u32, Regressions>,
}

/// The coefficients of all members for each missing one, their coefficients for the output, and the logarithm of the
/// ratio of the output's residual sd to its whole sd.
type Regressions = (Vec<Vec<f64>>, Vec<f64>, f64);

impl Imputer<'_> {
    /// Replaces each NaN among the members' `residuals`. Returns the output's residual as the known members predict it,
    /// and the logarithm of the share of the sd of its changes that they leave unexplained.
    pub fn complete(&mut self, residuals: &mut [f64]) -> [f64; 2] {
        let size = residuals.len();
        let set =
            (0..size).filter(|&member| residuals[member].is_nan()).fold(0, |set, member| set | 1 << member);
        let cell = |a: usize, b: usize| self.helper_set.covariances[a * (size + 1) + b];
        let (weights, slopes, log_sd_ratio) = self.known.entry(set).or_insert_with(|| {
            let (missing, present): (Vec<usize>, Vec<usize>) =
                (0..size).partition(|member| set >> member & 1 == 1);
            let factor = cholesky(present.len(), |a, b| {
                cell(present[a], present[b]) * if a == b { 1.002 } else { 1.0 } + 1e-12 * f64::from(a == b)
            });
            let weights = |of: usize| {
                let mut all = vec![0.0; size];
                let found = substitute(&factor, present.iter().map(|&member| cell(member, of)).collect());
                present.iter().zip(found).for_each(|(&member, weight)| all[member] = weight);
                all
            };
            let slopes = weights(size);
            let explained = dot(&slopes, &Vec::from_iter((0..size).map(|member| cell(member, size))));
            (
                missing.into_iter().map(weights).collect(),
                slopes,
                (1.0 - explained / cell(size, size)).max(1e-4).ln() / 2.0,
            )
        });
        let missing = (0..size).filter(|member| set >> member & 1 == 1);
        missing.clone().for_each(|member| residuals[member] = 0.0);
        missing.zip(weights).for_each(|(member, weights)| residuals[member] = dot(weights, residuals));
        [dot(slopes, residuals), *log_sd_ratio]
    }
}

/// Correlates a helper's changes with the output's at each lag. Returns the sum of the squared correlations, and the
/// greatest t statistic.
fn agreement(y: &[f64], helper: impl Fn(usize) -> f32) -> (f64, f64) {
    let (mut score, mut t_statistic) = (0.0, 0.0f64);
    for lag in LAGS.into_iter().filter(|&lag| lag == 1 || 12 * lag < y.len()) {
        let (mut sums, mut count) = ([f64::MIN_POSITIVE; 3], 0.0);
        for point in (lag..y.len()).step_by(lag.max(y.len() / MOST_PAIRS) | 1) {
            let (change, other) = (y[point] - y[point - lag], f64::from(helper(point) - helper(point - lag)));
            if !other.is_nan() {
                (sums, count) = (
                    [sums[0] + change * other, sums[1] + change * change, sums[2] + other * other],
                    count + 1.0,
                );
            }
        }
        if count > 3.0 && sums[1].min(sums[2]) > 1e-20 {
            let square = sums[0] / sums[1] * (sums[0] / sums[2]);
            score += square;
            // Changes that follow each other share a reading, so they count for less.
            t_statistic = t_statistic.max((square * (count - 2.0) / 1.5 / (1.0 - square).max(1e-9)).sqrt());
        }
    }
    (score, t_statistic)
}

/// Returns the value that a helper has in nearly all of the output's gaps and seldom elsewhere, if there is one.
fn stuck(readings: &Readings, helper: usize) -> Option<f32> {
    let values = &readings.series.helpers[helper].values;
    let inside = readings.rows.windows(2).flat_map(|pair| pair[0] + 1..pair[1]);
    let mut in_gaps = Vec::from_iter(inside.map(|row| values[row]).filter(|value| !value.is_nan()));
    in_gaps.sort_by(f32::total_cmp);
    let usual = *in_gaps.get(in_gaps.len() / 2)?;
    let count = in_gaps.iter().filter(|&&value| value == usual).count();
    let elsewhere = readings.rows.iter().filter(|&&row| values[row] == usual).count();
    let chance = ((elsewhere + 1) as f64 / readings.len() as f64).powi(count as i32 - 1);
    (10 * count >= 9 * in_gaps.len() && 20 * elsewhere < readings.len() && chance < STUCK_CHANCE)
        .then_some(usual)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::super::series::Inputs;
    use super::*;
    use crate::Random;

    /// Returns the helpers of a random walk with a gap. They are chosen from noise, the walk three steps early, and a
    /// copy of the walk that is 9 in the gap.
    fn helper_set() -> (HelperSet, Readings) {
        let (mut random, mut walk) = (Random::new(0, 0), vec![0.0]);
        (0..602).for_each(|row| walk.push(walk[row] + random.normal()));
        let is_gap = |row: usize| (300..320).contains(&row);
        let row = |row: usize| {
            [row as f64, random.normal(), walk[row + 3], if is_gap(row) { 9.0 } else { walk[row] }]
        };
        let values = Vec::from_iter((0..600).flat_map(row));
        let series = Arc::new(Series::new(Inputs { values: &values, width: 4, columns: 1 }, &[], None));
        let y = Vec::from_iter((0..600).map(|row| if is_gap(row) { f64::NAN } else { walk[row] }));
        let readings = Readings::new(&series, &y);
        (HelperSet::choose(&readings, &[0, 1, 2], false, 1.0), readings)
    }

    #[test]
    fn noise_is_left_out_and_a_delay_is_found() {
        let found = Vec::from_iter(helper_set().0.members.iter().map(|member| (member.helper, member.delay)));
        assert_eq!(found, [(2, 0.0), (1, 0.0), (1, 3.0)]);
    }

    #[test]
    fn a_helper_that_is_stuck_in_the_gaps_is_missing_there_and_the_others_stand_in() {
        let (helper_set, Readings { series, .. }) = helper_set();
        let at = |row: usize| {
            helper_set.at(
                &helper_set.members[0],
                &series,
                Target { x: &[row as f64], source: Source::Hidden(row) },
                |_| true,
            )
        };
        assert!(at(305).is_nan() && !at(100).is_nan());
        let (mut residuals, mut imputer) = ([f64::NAN, 0.0, 1.0], helper_set.imputer());
        assert!(
            imputer.complete(&mut residuals)[1] < -2.0 && (residuals[0] - 1.0).abs() < 0.1,
            "{residuals:?}"
        );
        assert_eq!(imputer.complete(&mut [f64::NAN; 3]), [0.0; 2]);
    }
}
