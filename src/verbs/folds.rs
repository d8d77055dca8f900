//! Cross-validation within each series, for a model that needs no training.
//!
//! Filling a cloud's shadow is far harder than filling a scattered tenth. So where a series has gaps, their pattern is
//! moved to another place, and hides the values that it lands on.

use crate::data::thinned;
use crate::score::scorecard::Case;
use crate::table::Rows;
use crate::{Episode, Random};

const FOLDS: usize = 10;
/// By default there are fewer draws where they would copy more rows than this, or make more cases.
const ROWS: usize = 4_000_000;
const CASES: usize = 2048;
const MOST_SERIES: usize = 8192;
/// In one draw.
const MOST_TARGETS: usize = 4000;
/// A lattice with more nodes for each row than this is scattered points at whole coordinates.
const NODES_A_ROW: usize = 5;

pub struct Folds {
    pub cases: Vec<Case>,
    pub series: usize,
    /// How many outputs of series were hidden like their gaps, and how many at random.
    pub shaped: usize,
    pub scattered: usize,
}

/// The first `columns` of each row's x are its place.
pub fn cross_validate(rows: &Rows, columns: usize, draws: Option<usize>, seed: u64) -> Folds {
    let (order, mut random) = (rows.by_series(0..rows.len()), Random::new(seed, 0));
    let all = order.chunk_by(|&a, &b| rows.series[a as usize] == rows.series[b as usize]);
    let all: Vec<&[u32]> = all
        .filter(|members| members.iter().filter(|&&row| rows.is_observed(row as usize)).count() > 1)
        .collect();
    let chosen = thinned(all.len(), MOST_SERIES, &mut random);
    let draws = draws.unwrap_or((ROWS / rows.len().max(1)).min(CASES / chosen.len().max(1)).clamp(2, FOLDS));
    let mut folds = Folds { cases: Vec::new(), series: chosen.len(), shaped: 0, scattered: 0 };
    for (group, &series) in chosen.iter().enumerate() {
        let mut members: Vec<usize> = all[series].iter().map(|&row| row as usize).collect();
        let cells = |row: usize| rows.x(row).iter().chain(rows.y(row));
        members.sort_unstable_by(|&a, &b| {
            cells(a).zip(cells(b)).fold(std::cmp::Ordering::Equal, |order, (a, b)| order.then(a.total_cmp(b)))
        });
        let lattice = Lattice::of(rows, columns, &members);
        let masks: Vec<_> = (0..rows.y_dim)
            .map(|output| {
                let present: Vec<bool> = members.iter().map(|&row| !rows.y(row)[output].is_nan()).collect();
                let shaped = lattice.masks(&present, draws, &mut random);
                *if shaped.is_some() { &mut folds.shaped } else { &mut folds.scattered } += 1;
                shaped.unwrap_or_else(|| tenths(&present, draws, &mut random))
            })
            .collect();
        folds.cases.extend((0..draws).map(|draw| {
            let episode = split(rows, &members, |member, output| masks[output][draw][member], &mut random);
            Case::new(if chosen.len() == 1 { draw } else { group }, episode)
        }));
    }
    folds
}

/// For each draw, which members it hides: every value once in ten draws.
fn tenths(present: &[bool], draws: usize, random: &mut Random) -> Vec<Vec<bool>> {
    let values: Vec<usize> = (0..present.len()).filter(|&member| present[member]).collect();
    let mut masks = vec![vec![false; present.len()]; draws];
    for masks in masks.chunks_mut(FOLDS).filter(|_| values.len() > 1) {
        for (turn, value) in random.choose(values.len(), values.len()).into_iter().enumerate() {
            masks.get_mut(turn % FOLDS).into_iter().for_each(|mask| mask[values[value]] = true);
        }
    }
    masks
}

fn split(
    rows: &Rows,
    members: &[usize],
    hides: impl Fn(usize, usize) -> bool,
    random: &mut Random,
) -> Episode {
    let values = |member: usize, hidden: bool| {
        let own = rows.y(members[member]).iter().enumerate();
        let own: Vec<f64> =
            own.map(|(output, &y)| if hides(member, output) == hidden { y } else { f64::NAN }).collect();
        own.iter().any(|y| !y.is_nan()).then_some((rows.x(members[member]), own))
    };
    let mut episode = Episode::default();
    (0..members.len())
        .filter_map(|member| values(member, false))
        .for_each(|(x, y)| episode.push_context(x, &y));
    let targets: Vec<_> = (0..members.len()).filter_map(|member| values(member, true)).collect();
    for target in thinned(targets.len(), MOST_TARGETS, random) {
        let (x, y) = &targets[target];
        episode.push_target(x, y);
    }
    episode
}

/// A series' rows as nodes of an even grid, so that absent rows show. Without one, it is the rows in order.
struct Lattice {
    sides: Vec<usize>,
    /// For each side, each member's step along it.
    steps: Vec<Vec<usize>>,
}

impl Lattice {
    fn of(rows: &Rows, columns: usize, members: &[usize]) -> Self {
        let along = |column: usize| steps(&Vec::from_iter(members.iter().map(|&row| rows.x(row)[column])));
        let grid = (0..columns).map(along).collect::<Option<Vec<_>>>().map(|steps| Self {
            sides: steps
                .iter()
                .map(|steps| steps.iter().max().map_or(1, |last| last.saturating_add(1)))
                .collect(),
            steps,
        });
        grid.filter(|grid| grid.nodes() <= NODES_A_ROW * members.len()).unwrap_or_else(|| Self {
            sides: vec![members.len()],
            steps: vec![Vec::from_iter(0..members.len())],
        })
    }

    fn nodes(&self) -> usize {
        self.sides.iter().fold(1, |nodes, &side| nodes.saturating_mul(side))
    }

    /// A member's node after a shift that wraps around.
    fn node(&self, member: usize, shift: &[usize]) -> usize {
        let sides = self.sides.iter().zip(&self.steps).zip(shift);
        sides.fold(0, |node, ((side, steps), shift)| node * side + (steps[member] + shift) % side)
    }

    /// As [`tenths`], from the gaps. `None` if they would hide too few values to score, or too many to be like the task.
    fn masks(&self, present: &[bool], draws: usize, random: &mut Random) -> Option<Vec<Vec<bool>>> {
        let (mut filled, still) = (vec![false; self.nodes()], vec![0; self.sides.len()]);
        (0..present.len()).for_each(|member| filled[self.node(member, &still)] |= present[member]);
        let mask = |_| {
            let shift: Vec<usize> = self.sides.iter().map(|side| random.integer(0, side - 1)).collect();
            (0..present.len()).map(|member| present[member] && !filled[self.node(member, &shift)]).collect()
        };
        let masks: Vec<Vec<bool>> = (0..draws).map(mask).collect();
        let count = |mask: &[bool]| mask.iter().filter(|&&set| set).count();
        let hidden: usize = masks.iter().map(|mask| count(mask)).sum();
        let leaves_some = masks.iter().all(|mask| count(mask) < count(present));
        (leaves_some && hidden >= 3 * draws && hidden * 5 <= 3 * draws * count(present)).then_some(masks)
    }
}

/// Each value's number of steps from the least, if most of the distinct values are one step apart.
fn steps(values: &[f64]) -> Option<Vec<usize>> {
    let mut distinct = values.to_vec();
    distinct.sort_unstable_by(f64::total_cmp);
    distinct.dedup();
    let gaps: Vec<f64> = distinct.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let mut sorted = gaps.clone();
    sorted.sort_unstable_by(f64::total_cmp);
    let step = sorted.get(sorted.len() / 2).copied().unwrap_or(1.0);
    let even = gaps.iter().filter(|&&gap| (gap / step - 1.0).abs() < 0.2).count();
    let mut counts = vec![0usize];
    gaps.iter()
        .for_each(|gap| counts.push(counts[counts.len() - 1].saturating_add((gap / step).round() as usize)));
    (even * 10 >= gaps.len() * 7)
        .then(|| values.iter().map(|value| counts[distinct.partition_point(|own| own < value)]).collect())
}
