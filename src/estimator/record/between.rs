//! Evidence for a target between two readings of a record.

use super::super::evidence::Evidence;
use super::super::series::{Readings, Target};
use super::seasons::{Seasons, levels};
use super::{Context, Structure, clock};
use crate::baselines::Known;

/// So many readings on each side of a gap are averaged, and joined by a line.
const WINDOWS: [usize; 4] = [1, 3, 12, 100];
/// What each further cycle counts for in the shapes that follow a change.
const MEMORIES: [f64; 2] = [0.4, 0.85];
/// Of the guesses: the windows of what the cycles leave, a straight line, and the first with the helpers' effect.
pub const PRIORS: [f64; 6] = [0.3, 0.25, 0.1, 0.05, 0.15, 0.15];
const STRAIGHT: usize = 4;

pub fn straight_line(evidence: &Evidence) -> f64 {
    evidence.guesses[STRAIGHT]
}

/// Where a target lies among the readings.
#[derive(Clone, Copy)]
struct Gap {
    /// The first reading after it.
    next: usize,
    /// Of the way across.
    share: f64,
}

/// A value for each reading, as running sums.
struct Track(Vec<f64>);

impl Track {
    fn new(values: impl IntoIterator<Item = f64>) -> Self {
        let mut sum = 0.0;
        Self([0.0].into_iter().chain(values).map(|value| (sum += value, sum).1).collect())
    }

    /// The means of up to `width` readings before and after a gap.
    fn sides(&self, gap: Gap, width: usize) -> [f64; 2] {
        let ends = [gap.next.saturating_sub(width), (gap.next + width).min(self.0.len() - 1)];
        ends.map(|end| (self.0[end] - self.0[gap.next]) / (end as f64 - gap.next as f64))
    }

    fn line(&self, gap: Gap, width: usize) -> f64 {
        let [before, after] = self.sides(gap, width);
        before + gap.share * (after - before)
    }
}

/// Each helper's own cycles, as a function of x. A helper tells more by how it departs from those.
pub fn helpers_cycles(structure: &Structure, readings: &Readings) -> Vec<super::seasons::Pattern> {
    let of = |member| {
        let known = Known {
            y: structure.helper_set.at_readings(member, readings, |_| true).0,
            ..readings.known.clone()
        };
        structure.seasons.added().pattern(&known)
    };
    structure.helper_set.members.iter().map(of).collect()
}

/// `has` says whether a helper is shown in a row.
pub fn gather(
    structure: &Structure,
    Context { readings, pattern, rest }: &Context,
    helpers_cycles: &[super::seasons::Pattern],
    targets: &[Target],
    has: impl Fn(usize, usize) -> bool,
) -> Vec<Evidence> {
    let (Structure { spacing, seasons: Seasons { cycles, .. }, helper_set, .. }, Known { x, y, .. }) =
        (structure, &readings.known);
    let (plain, left) = (Track::new(y.iter().copied()), Track::new(rest.iter().copied()));
    let changes = Track::new((0..x.len()).map(|point| (rest[point.max(1)] - rest[point.max(1) - 1]).abs()));
    let usual_change = changes.0[x.len()] / x.len() as f64;
    let mut shapes = Vec::new();
    for cycle in cycles {
        let turns = Vec::from_iter(x.iter().map(|&x| cycle.turns(x)));
        let swings = Vec::from_iter(
            rest.iter().zip(levels(x, rest, cycle.window(), 0.5)).map(|(value, level)| value - level),
        );
        for shape in MEMORIES.map(|memory| cycle.others(&turns, &swings, memory)) {
            shapes.push((cycle, Track::new(turns.iter().map(|&turn| shape.at(turn))), shape));
        }
    }
    let helpers = helper_set.members.iter().zip(helpers_cycles).map(|(member, pattern)| {
        let (values, has_any) = helper_set.at_readings(member, readings, |row| has(member.helper, row));
        let cycles = Vec::from_iter(x.iter().map(|&x| pattern.map(x)[0]));
        (
            member,
            pattern,
            has_any,
            Track::new(values.iter().zip(&cycles).map(|(a, b)| a - b)),
            Track::new(cycles),
        )
    });
    let (helpers, mut imputer) = (Vec::from_iter(helpers), helper_set.imputer());
    let [_, least_doubt] = imputer.complete(&mut vec![0.0; helpers.len()]);

    let one = |&target: &Target| {
        let (at, next) =
            (target.x[0], x.partition_point(|&place| place <= target.x[0]).clamp(1, x.len() - 1));
        let [before, after] = [at - x[next - 1], x[next] - at].map(|way| way / spacing.step);
        let gap = Gap { next, share: before / (before + after).max(1e-9) };
        // This is how a random walk's variance grows across a gap.
        let reach = (after * gap.share).max(0.25);
        let [shift, scale] = pattern.map(at);
        let mut guesses = Vec::from(WINDOWS.map(|width| shift + scale * left.line(gap, width)));
        guesses.push(plain.line(gap, 1));

        let ([near, far], first) = ([1, 2].map(|width| left.sides(gap, width)), guesses[0]);
        let bend = (1.0 - gap.share).powi(2) * before.min(3.0) * (near[0] - far[0])
            + gap.share.powi(2) * after.min(3.0) * (near[1] - far[1]);
        let mut terms = Vec::from_iter(
            guesses[1..].iter().map(|guess| guess - first).chain([scale * bend, -0.3 * first]),
        );
        terms.extend(
            shapes
                .iter()
                .map(|(cycle, track, shape)| scale * (shape.at(cycle.turns(at)) - track.line(gap, 1))),
        );
        let mut features = vec![(before + after).max(1.0).ln(), gap.share, near[0] - near[1]];
        features.extend(clock(cycles, at));

        let mut residuals = Vec::new();
        for (member, pattern, has_any, track, cycles) in &helpers {
            let (value, cycle) = (
                helper_set.at(member, &readings.series, target, |row| has(member.helper, row)),
                pattern.map(at)[0],
            );
            let line = track.line(gap, 1);
            residuals.push(if *has_any { value - cycle - line } else { f64::NAN });
            terms.extend([
                line - track.line(gap, 12),
                if pattern.is_empty() { line - track.line(gap, 100) } else { cycle - cycles.line(gap, 1) },
            ]);
            features.push(cycle + line);
        }
        let [effect, doubt] = imputer.complete(&mut residuals);
        guesses.push(first + effect);
        features
            .iter_mut()
            .rev()
            .zip(residuals.iter().rev())
            .for_each(|(level, residual)| *level += residual);
        let surprise =
            residuals.iter().map(|residual| residual.abs()).sum::<f64>() / residuals.len().max(1) as f64;
        terms.extend(residuals);

        // What neither noise nor the drift on each side explains of the change across the gap may have come at any moment.
        let steps = (before + after).max(1.0);
        let outer = [(next - 1).saturating_sub(steps as usize), (next + steps as usize).min(x.len() - 1)];
        let drift = (rest[next - 1] - rest[outer[0]]).abs() + (rest[outer[1]] - rest[next]).abs();
        let jump = ((near[1] - near[0]).abs() - 2.0 * drift - 4.0 * usual_change * steps.sqrt()).max(0.0);

        let [close, wide] =
            [4, 30].map(|width| (scale * changes.line(gap, width) + 0.05 * usual_change + 1e-12).ln());
        Evidence {
            distance: reach.ln(),
            width: (usual_change + 1e-9).sqrt() * (wide / 2.0).exp() * reach.powf(0.3),
            doubts: vec![
                close,
                wide,
                doubt,
                // With good helpers, the error hardly grows across a gap.
                doubt * reach.ln() / 3.0,
                (surprise + 0.02).ln(),
                (first - structure.least + 0.05).max(0.05).ln(),
            ],
            lack: doubt - least_doubt,
            handicap: doubt - least_doubt,
            novelty: effect.abs(),
            least_sd: scale * jump * (gap.share * (1.0 - gap.share)).sqrt() * doubt.exp(),
            guesses,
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
        let (track, gap) = (Track::new([1.0, 3.0, 10.0, 20.0, 60.0]), Gap { next: 2, share: 0.25 });
        assert_eq!([track.sides(gap, 1), track.sides(gap, 100)], [[3.0, 10.0], [2.0, 30.0]]);
        assert_eq!(track.line(gap, 100), 9.0);
    }
}
