//! Hides readings to learn from, in groups of every size that may separate a target from the readings.

use super::evidence::{BLOCKS, Hidden};
use super::series::Readings;
use crate::Random;
use crate::data::thinned;

/// A grouping with fewer groups than this has so few that all of them are hidden in turn.
const FEW_GROUPS: usize = 100;

/// A division of the readings into a context and hidden targets.
pub struct Split {
    /// The indices of the readings that form the context.
    pub shown: Vec<usize>,
    /// The readings to predict, which are a sample of those that are not shown.
    pub hidden: Vec<Hidden>,
    /// The circular shifts along x by which a record's gaps were copied to hide readings. It is empty for other splits.
    pub shifts: Vec<f64>,
}

impl Split {
    /// Splits `count` points. `case` returns the case of a point that is hidden, and `None` for one that is shown. At
    /// most `most` points of each kind of case are predicted.
    fn new(
        count: usize,
        case: impl Fn(usize) -> Option<[usize; 2]>,
        block: impl Fn(usize) -> usize,
        most: usize,
        random: &mut Random,
    ) -> Self {
        let (mut shown, mut all) = (Vec::with_capacity(count), Vec::new());
        for point in 0..count {
            match case(point) {
                Some(case) => all.push(Hidden { point, case, block: block(point) }),
                None => shown.push(point),
            }
        }
        all.sort_by_key(|hidden| hidden.case[0]);
        let kinds = all.chunk_by(|a, b| a.case[0] == b.case[0]);
        let hidden =
            kinds.flat_map(|kind| thinned(kind.len(), most, random).into_iter().map(|index| kind[index]));
        Self { shown, hidden: hidden.collect(), shifts: Vec::new() }
    }
}

/// Returns the splits of a field. Each of the `groupings` gives each point's group, such as its station. Each fold
/// hides a different share of the groups of every grouping, and the last grouping sets the blocks.
pub fn groups(groupings: &[Vec<usize>], folds: usize, most: usize) -> Vec<Split> {
    let (mut random, count) = (Random::new(0, 0), groupings[0].len());
    let turns = |groups: &Vec<usize>| {
        let size = groups.iter().max().map_or(0, |last| last + 1);
        random.choose(size, size)
    };
    let turns = Vec::from_iter(groupings.iter().map(turns));
    let turn = |kind: usize, point: usize| turns[kind][groupings[kind][point]];
    // If the groups are few, each is hidden in some fold. Otherwise at most a tenth of them are hidden at a time.
    let rounds = |kind: usize| if turns[kind].len() < FEW_GROUPS { folds } else { folds.max(10) };
    let split = |fold: usize| {
        let case = |point: usize| {
            let kind = (0..groupings.len()).rfind(|&kind| turn(kind, point) % rounds(kind) == fold)?;
            Some([kind, groupings[kind][point]])
        };
        Split::new(count, case, |point| turn(groupings.len() - 1, point) / folds % BLOCKS, most, &mut random)
    };
    (0..folds).map(split).filter(|split| !split.hidden.is_empty() && split.shown.len() > 1).collect()
}

/// Returns the splits of a record, which always show its first and last readings. Every second split hides shifted
/// copies of the record's gaps, if it has any. The others hide runs of up to `longest` points.
pub fn runs(readings: &Readings, step: f64, longest: usize, folds: usize, most: usize) -> Vec<Split> {
    let (x, count, mut random) = (&readings.known.x, readings.len(), Random::new(0, 0));
    let (first, span) = (x[0], x[count - 1] - x[0]);
    // A gap that is most of the record would leave nothing to learn from.
    let gaps = x.windows(2).map(|pair| [pair[0] + step / 2.0, pair[1] - step / 2.0]);
    let gaps =
        gaps.filter(|[from, to]| to - from > step / 2.0).map(|[from, to]| [from, to.min(from + span / 5.0)]);
    let gaps = Vec::from_iter(gaps);
    let share = gaps.iter().map(|[from, to]| to - from).sum::<f64>() / span;
    let longest = gaps.iter().map(|[from, to]| ((to - from) / step) as usize).fold(longest, usize::max);
    let split = |fold: usize| {
        let (mut lengths, mut shifts) = (vec![0; count], Vec::new());
        if fold.is_multiple_of(2) && (0.0..0.6).contains(&share) && !gaps.is_empty() {
            shifts.extend((0..((0.1 / share) as usize).clamp(1, 500)).map(|_| random.uniform(0.0, span)));
            shifts.iter_mut().for_each(|shift| *shift = (*shift / step).round() * step);
            for (shift, [from, to]) in
                shifts.iter().flat_map(|shift| gaps.iter().map(move |gap| (shift, gap)))
            {
                let start = first + (from + shift - first) % span;
                let [start, end] =
                    [start, start + (to - from)].map(|end| x.partition_point(|&place| place < end));
                lengths[start..end].fill(end - start);
            }
        } else {
            let mut start = 0;
            while start < count {
                let length = random.log_integer(1, longest.min(count / 8).max(1));
                // Short runs are repeated, or else nearly all hidden readings would be in long ones.
                for _ in 0..((longest.min(count / 8) / length) as f64).powf(0.7).max(1.0) as usize {
                    let from = count.min(start + random.integer(1, 5 * length));
                    lengths[from..count.min(from + length)].fill(length);
                    start += 7 * length;
                }
            }
        }
        let case = |point: usize| {
            let octave = lengths[point].checked_ilog2().filter(|_| (1..count - 1).contains(&point))?;
            Some([0, (point >> octave) * 32 + octave as usize])
        };
        Split { shifts, ..Split::new(count, case, |point| point * BLOCKS / count, most, &mut random) }
    };
    (0..folds).map(split).filter(|split| !split.hidden.is_empty()).collect()
}

/// Draws forecast origins among the `count` points of a record, favouring the later ones. Returns each of the `origins`
/// with up to `leads` hidden points, which are at most `furthest` points after it.
pub fn futures(
    count: usize,
    origins: usize,
    leads: usize,
    furthest: usize,
    random: &mut Random,
) -> Vec<(usize, Vec<Hidden>)> {
    // A forecast from the first few points says little about a forecast from the whole record.
    let first = (count / 4).clamp(3, furthest.max(3));
    let future = |_| {
        let origin = count - 2 - ((count - 1 - first) as f64 * random.uniform(0.0, 1.0).powf(1.3)) as usize;
        let hidden = |_| {
            let lead = random.log_integer(1, furthest);
            let (point, scale) = (origin + lead, lead.ilog2() as usize / 2);
            let block = (origin - first) * BLOCKS / (count - first);
            (point < count).then_some(Hidden {
                point,
                case: [scale, origin >> (2 * scale + 1)],
                block: block / 2 + block % 2 * 12,
            })
        };
        (origin, (0..leads).filter_map(hidden).collect())
    };
    (0..if count > first + 2 { origins } else { 0 }).map(future).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::series::{Inputs, Series};
    use super::*;

    #[test]
    fn a_group_is_hidden_whole_and_each_gets_a_turn() {
        let sites = Vec::from_iter((0..300).map(|point| point % 20));
        let splits = groups(std::slice::from_ref(&sites), 5, 1000);
        assert_eq!(splits.iter().map(|split| split.hidden.len()).sum::<usize>(), 300);
        for Split { shown, hidden, .. } in splits {
            assert!(
                hidden.iter().all(|hidden| shown.iter().all(|&other| sites[other] != sites[hidden.point]))
            );
        }
    }

    #[test]
    fn a_record_loses_runs_like_its_gaps_but_never_its_ends() {
        let x = Vec::from_iter((0..1000).map(f64::from));
        let series = Arc::new(Series::new(Inputs { values: &x, width: 1, columns: 1 }, &[], None));
        let y = Vec::from_iter(x.iter().map(|x| if (300.0..370.0).contains(x) { f64::NAN } else { 0.0 }));
        let splits = runs(&Readings::new(&series, &y), 1.0, 8, 6, 1000);
        assert!(splits.iter().all(|split| split.shown[0] == 0 && split.shown.last() == Some(&929)));
        let is_like_the_gap = |split: &Split| split.shown.windows(2).any(|pair| pair[1] - pair[0] == 71);
        assert!(splits.iter().filter(|split| !split.shifts.is_empty()).any(is_like_the_gap));
    }

    #[test]
    fn a_future_lies_after_its_origin() {
        let all = futures(50, 200, 4, 12, &mut Random::new(0, 0));
        assert!(all.iter().all(|(origin, all)| {
            all.iter().all(|hidden| (origin + 1..=origin + 12).contains(&hidden.point))
        }));
        assert!(all.iter().flat_map(|hidden| &hidden.1).any(|hidden| hidden.point == 49));
        assert!(futures(4, 10, 4, 2, &mut Random::new(0, 0)).is_empty());
    }
}
