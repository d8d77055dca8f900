//! Gathers the evidence for a target between two readings of a record.

use super::super::evidence::Evidence;
use super::super::series::{Readings, Target};
use super::seasons::{Seasons, levels};
use super::{Context, Structure, phase_features};
use crate::baselines::Known;

/// The numbers of readings that are averaged on each side of a gap. A line joins each pair of means.
const WINDOWS: [usize; 4] = [1, 3, 12, 100];
/// The factors by which each further cycle is discounted, in the shapes that adapt to change.
const MEMORIES: [f64; 2] = [0.4, 0.85];
/// The prior weights of the candidates: a line through the seasonally adjusted values for each window, a straight line
/// through the readings, and the first candidate plus the helpers' effect.
pub const PRIORS: [f64; 6] = [0.3, 0.25, 0.1, 0.05, 0.15, 0.15];
/// The index of the straight line among the candidates.
const STRAIGHT: usize = 4;

/// Returns the linear interpolation of the readings on each side of the target.
pub fn straight_line(evidence: &Evidence) -> f64 {
    evidence.candidates[STRAIGHT]
}

/// Where a target lies among the readings.
#[derive(Clone, Copy)]
struct Gap {
    /// The index of the first reading after the target.
    next: usize,
    /// The target's share of the way across the gap.
    share: f64,
}

/// The running sums of a value for each reading, which give the mean of any window in constant time.
struct RunningSums(Vec<f64>);

impl RunningSums {
    fn new(values: impl IntoIterator<Item = f64>) -> Self {
        let mut sum = 0.0;
        Self([0.0].into_iter().chain(values).map(|value| (sum += value, sum).1).collect())
    }

    /// Returns the means of up to `width` readings before and after a gap.
    fn sides(&self, gap: Gap, width: usize) -> [f64; 2] {
        let ends = [gap.next.saturating_sub(width), (gap.next + width).min(self.0.len() - 1)];
        ends.map(|end| (self.0[end] - self.0[gap.next]) / (end as f64 - gap.next as f64))
    }

    /// Interpolates at the target between the means of up to `width` readings on each side.
    fn line(&self, gap: Gap, width: usize) -> f64 {
        let [before, after] = self.sides(gap, width);
        before + gap.share * (after - before)
    }
}

/// Returns the cycles of each helper. A helper's departure from its cycles tells more than its value does.
pub fn helpers_cycles(structure: &Structure, readings: &Readings) -> Vec<super::seasons::Pattern> {
    let of = |member| {
        let known = Known {
            y: structure.helper_set.at_readings(member, readings, |_| true).0,
            ..readings.known.clone()
        };
        structure.seasons.additive().pattern(&known)
    };
    structure.helper_set.members.iter().map(of).collect()
}

/// Returns the evidence for each target. `has(helper, row)` says whether a helper is shown in a row of the series.
pub fn gather(
    structure: &Structure,
    Context { readings, pattern, adjusted }: &Context,
    helpers_cycles: &[super::seasons::Pattern],
    targets: &[Target],
    has: impl Fn(usize, usize) -> bool,
) -> Vec<Evidence> {
    let (Structure { spacing, seasons: Seasons { cycles, .. }, helper_set, .. }, Known { x, y, .. }) =
        (structure, &readings.known);
    let (reading_sums, adjusted_sums) =
        (RunningSums::new(y.iter().copied()), RunningSums::new(adjusted.iter().copied()));
    let changes = RunningSums::new(
        (0..x.len()).map(|point| (adjusted[point.max(1)] - adjusted[point.max(1) - 1]).abs()),
    );
    let usual_change = changes.0[x.len()] / x.len() as f64;
    let mut shapes = Vec::new();
    for cycle in cycles {
        let turns = Vec::from_iter(x.iter().map(|&x| cycle.turns(x)));
        let deviations = Vec::from_iter(
            adjusted.iter().zip(levels(x, adjusted, cycle.window(), 0.5)).map(|(value, level)| value - level),
        );
        for shape in MEMORIES.map(|memory| cycle.others(&turns, &deviations, memory)) {
            shapes.push((cycle, RunningSums::new(turns.iter().map(|&turn| shape.at(turn))), shape));
        }
    }
    let helpers = helper_set.members.iter().zip(helpers_cycles).map(|(member, pattern)| {
        let (values, has_any) = helper_set.at_readings(member, readings, |row| has(member.helper, row));
        let cycles = Vec::from_iter(x.iter().map(|&x| pattern.map(x)[0]));
        (
            member,
            pattern,
            has_any,
            RunningSums::new(values.iter().zip(&cycles).map(|(a, b)| a - b)),
            RunningSums::new(cycles),
        )
    });
    let (helpers, mut imputer) = (Vec::from_iter(helpers), helper_set.imputer());
    let [_, least_log_sd_ratio] = imputer.complete(&mut vec![0.0; helpers.len()]);

    let one = |&target: &Target| {
        let (at, next) =
            (target.x[0], x.partition_point(|&place| place <= target.x[0]).clamp(1, x.len() - 1));
        let [before, after] = [at - x[next - 1], x[next] - at].map(|offset| offset / spacing.step);
        let gap = Gap { next, share: before / (before + after).max(1e-9) };
        // This is how a random walk's variance grows across a gap.
        let walk_variance = (after * gap.share).max(0.25);
        let [shift, scale] = pattern.map(at);
        let mut candidates = Vec::from(WINDOWS.map(|width| shift + scale * adjusted_sums.line(gap, width)));
        candidates.push(reading_sums.line(gap, 1));

        let ([near, far], first) = ([1, 2].map(|width| adjusted_sums.sides(gap, width)), candidates[0]);
        let bend = (1.0 - gap.share).powi(2) * before.min(3.0) * (near[0] - far[0])
            + gap.share.powi(2) * after.min(3.0) * (near[1] - far[1]);
        let mut terms = Vec::from_iter(
            candidates[1..].iter().map(|candidate| candidate - first).chain([scale * bend, -0.3 * first]),
        );
        terms.extend(
            shapes.iter().map(|(cycle, sums, shape)| scale * (shape.at(cycle.turns(at)) - sums.line(gap, 1))),
        );
        let mut features = vec![(before + after).max(1.0).ln(), gap.share, near[0] - near[1]];
        features.extend(phase_features(cycles, at));

        let mut residuals = Vec::new();
        for (member, pattern, has_any, sums, cycles) in &helpers {
            let (value, cycle) = (
                helper_set.at(member, &readings.series, target, |row| has(member.helper, row)),
                pattern.map(at)[0],
            );
            let line = sums.line(gap, 1);
            residuals.push(if *has_any { value - cycle - line } else { f64::NAN });
            terms.extend([
                line - sums.line(gap, 12),
                if pattern.is_empty() { line - sums.line(gap, 100) } else { cycle - cycles.line(gap, 1) },
            ]);
            features.push(cycle + line);
        }
        let [effect, log_sd_ratio] = imputer.complete(&mut residuals);
        candidates.push(first + effect);
        features
            .iter_mut()
            .rev()
            .zip(residuals.iter().rev())
            .for_each(|(level, residual)| *level += residual);
        let mean_residual =
            residuals.iter().map(|residual| residual.abs()).sum::<f64>() / residuals.len().max(1) as f64;
        terms.extend(residuals);

        // The part of the change across the gap that neither noise nor the drift on each side explains is a jump, which
        // may have come at any moment.
        let steps = (before + after).max(1.0);
        let outer = [(next - 1).saturating_sub(steps as usize), (next + steps as usize).min(x.len() - 1)];
        let drift =
            (adjusted[next - 1] - adjusted[outer[0]]).abs() + (adjusted[outer[1]] - adjusted[next]).abs();
        let jump = ((near[1] - near[0]).abs() - 2.0 * drift - 4.0 * usual_change * steps.sqrt()).max(0.0);

        let [close, wide] =
            [4, 30].map(|width| (scale * changes.line(gap, width) + 0.05 * usual_change + 1e-12).ln());
        Evidence {
            distance: walk_variance.ln(),
            width: (usual_change + 1e-9).sqrt() * (wide / 2.0).exp() * walk_variance.powf(0.3),
            variance_features: vec![
                close,
                wide,
                log_sd_ratio,
                // With good helpers, the error hardly grows across a gap.
                log_sd_ratio * walk_variance.ln() / 3.0,
                (mean_residual + 0.02).ln(),
                (first - structure.least + 0.05).max(0.05).ln(),
            ],
            missingness: log_sd_ratio - least_log_sd_ratio,
            log_inflation: log_sd_ratio - least_log_sd_ratio,
            novelty: effect.abs(),
            least_sd: scale * jump * (gap.share * (1.0 - gap.share)).sqrt() * log_sd_ratio.exp(),
            candidates,
            terms,
            features,
        }
    };
    targets.iter().map(one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_joins_the_means_on_each_side_as_far_as_there_are_any() {
        let (sums, gap) = (RunningSums::new([1.0, 3.0, 10.0, 20.0, 60.0]), Gap { next: 2, share: 0.25 });
        assert_eq!([sums.sides(gap, 1), sums.sides(gap, 100)], [[3.0, 10.0], [2.0, 30.0]]);
        assert_eq!(sums.line(gap, 100), 9.0);
    }
}
