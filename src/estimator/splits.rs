//! The one way to hide readings: in groups of every size that a target may be cut off by.

use super::evidence::{BLOCKS, Hidden};
use super::series::Readings;
use crate::Random;
use crate::data::thinned;

/// Some readings are shown, and some of the others are to be predicted.
pub struct Split {
    pub shown: Vec<usize>,
    pub hidden: Vec<Hidden>,
    /// If the hidden ones are a record's own gaps: how far along x those were moved, around its ends.
    pub shifts: Vec<f64>,
}

impl Split {
    /// `case` gives the case of each of `count` points that is hidden. At most `most` of each kind of case are predicted.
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

/// Splits of a field. Each of the `groupings` gives each point's group, such as its station, and each fold hides another part of
/// the groups of every grouping. The last grouping sets the blocks.
pub fn groups(groupings: &[Vec<usize>], folds: usize, most: usize) -> Vec<Split> {
    let (mut random, count) = (Random::new(0, 0), groupings[0].len());
    let turns = |groups: &Vec<usize>| {
        let size = groups.iter().max().map_or(0, |last| last + 1);
        random.choose(size, size)
    };
    let turns = Vec::from_iter(groupings.iter().map(turns));
    let turn = |kind: usize, point: usize| turns[kind][groupings[kind][point]];
    // All groups get a turn if they are few, and else a tenth are hidden at a time.
    let rounds = |kind: usize| if turns[kind].len() < 100 { folds } else { folds.max(10) };
    let split = |fold: usize| {
        let case = |point: usize| {
            let kind = (0..groupings.len()).rfind(|&kind| turn(kind, point) % rounds(kind) == fold)?;
            Some([kind, groupings[kind][point]])
        };
        Split::new(count, case, |point| turn(groupings.len() - 1, point) / folds % BLOCKS, most, &mut random)
    };
    (0..folds).map(split).filter(|split| !split.hidden.is_empty() && split.shown.len() > 1).collect()
}

/// Splits of a record, whose ends always stay. Every second one has its own gaps, if there are any, and the others have runs
/// of up to `longest` points.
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
                // Short runs come in flocks, or the long ones would hide nearly all that is hidden.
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

/// So many `origins` among `count` points of a record, the later ones likelier, each with `leads` later points that are at most
/// `furthest` on.
pub fn futures(
    count: usize,
    origins: usize,
    leads: usize,
    furthest: usize,
    random: &mut Random,
) -> Vec<(usize, Vec<Hidden>)> {
    // A forecast from the first few points says little of one from them all.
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
