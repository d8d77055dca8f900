//! Cross-validation within each series, for a model that needs no training.
//!
//! Filling a cloud's shadow or the space between survey lines is far harder than filling a scattered tenth. So what is
//! hidden follows the task. Where a series has gaps, their pattern is moved to another place, and hides the values that
//! it lands on. Where it has none, [blocks](super::blocks) are hidden that are as hard as a map.

use std::collections::{BTreeMap, HashSet};

use super::blocks::{self, Design, Matched};
use super::groups::Groups;
use super::partition::{FOLDS, Masks, Partition, Role, in_rounds};
use super::space::Space;
use crate::data::thinned;
use crate::score::provenance::Provenance;
use crate::score::scorecard::Case;
use crate::table::Rows;
use crate::{Episode, Random};

/// By default there are fewer draws where they would copy more rows than this, or make more cases.
const ROWS: usize = 4_000_000;
const CASES: usize = 2048;
const MOST_SERIES: usize = 8192;
/// In one draw.
const MOST_TARGETS: usize = 4000;
/// A lattice with more nodes for each row than this is scattered points at whole coordinates.
const NODES_A_ROW: usize = 5;

/// What is hidden of one output of one series.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Hiding {
    Gaps,
    Groups,
    Blocks,
    /// Blocks in which a few readings stay.
    ThinnedBlocks,
    /// All the readings at some places.
    Places,
    Tenths,
}

#[derive(Default)]
pub struct Folds {
    pub cases: Vec<Case>,
    pub series: usize,
    /// How many outputs of series were hidden in each way.
    pub hidings: BTreeMap<Hiding, usize>,
    /// The side of a block, in the space's unit, for each that was hidden in blocks.
    pub sides: Vec<f64>,
    /// The [`Matched::distances`] of each that was matched to a map.
    pub distances: Vec<[f64; 2]>,
}

/// A table to cross-validate.
pub struct Survey<'a> {
    pub rows: &'a Rows,
    /// The first so many of each row's x are its place, and the rest are helpers.
    pub columns: usize,
    pub space: &'a Space,
    pub groups: Option<&'a Groups>,
}

impl Survey<'_> {
    pub fn cross_validate(&self, draws: Option<usize>, seed: u64) -> Folds {
        let (rows, mut random) = (self.rows, Random::new(seed, 0));
        let mut all = rows.in_order();
        all.retain(|members| members.iter().filter(|&&row| rows.is_observed(row)).count() > 1);
        let chosen = thinned(all.len(), MOST_SERIES, &mut random);
        let draws =
            draws.unwrap_or((ROWS / rows.len().max(1)).min(CASES / chosen.len().max(1)).clamp(2, FOLDS));
        let mut folds = Folds::default();
        for &series in &chosen {
            let members = &mut all[series];
            let cells = |row: usize| rows.x(row).iter().chain(rows.y(row));
            members.sort_unstable_by(|&a, &b| {
                cells(a)
                    .zip(cells(b))
                    .fold(std::cmp::Ordering::Equal, |order, (a, b)| order.then(a.total_cmp(b)))
            });
            let lattice = self.groups.is_none().then(|| Lattice::of(rows, self.columns, members));
            let of_output = |output: usize| {
                let present = Vec::from_iter(members.iter().map(|&row| !rows.y(row)[output].is_nan()));
                if let Some(masks) =
                    lattice.as_ref().and_then(|lattice| lattice.masks(&present, draws, &mut random))
                {
                    *folds.hidings.entry(Hiding::Gaps).or_default() += 1;
                    return masks;
                }
                let valued =
                    members.iter().zip(&present).filter(|(_, present)| **present).map(|(&row, _)| row);
                let masks = self.hide(&Vec::from_iter(valued), draws, &mut folds, &mut random);
                masks.into_iter().map(|mask| spread(mask, &present)).collect()
            };
            let masks = Vec::from_iter((0..rows.y_dim).map(of_output));
            let before = folds.cases.len();
            for draw in 0..draws {
                let masks = Vec::from_iter(masks.iter().map(|masks| &masks[draw]));
                let (episode, targets) =
                    split(rows, members, |member, output| masks[output][member], &mut random);
                let groups =
                    self.groups.iter().flat_map(|groups| targets.iter().map(|&row| groups.of_row[row]));
                let series = rows.series[members[0]] as usize;
                let provenance =
                    Provenance { series, draw, groups: groups.collect(), ..Provenance::default() };
                let case = Case::new(if chosen.len() == 1 { draw } else { folds.series }, episode);
                folds.cases.extend((!targets.is_empty()).then(|| case.with_provenance(provenance)));
            }
            folds.series += usize::from(folds.cases.len() > before);
        }
        folds
    }

    /// Returns the masks for the values in some rows that have no gaps to move, and notes their kind in `folds`.
    fn hide(&self, rows: &[usize], draws: usize, folds: &mut Folds, random: &mut Random) -> Masks {
        let coordinates = || self.space.coordinates(rows.iter().map(|&row| self.rows.x(row)));
        let (hiding, masks) = if let Some(groups) = self.groups {
            let partition = Partition::by(rows.iter().map(|&row| groups.of_row[row]));
            (Hiding::Groups, in_rounds(draws, FOLDS, random, |_| partition.clone()))
        } else if self.space.is_map
            && let Some(Matched { design, masks, has_repeats, distances }) =
                blocks::matched(self.space, &coordinates(), draws, random)
        {
            let (hiding, side) = match design {
                Design::Places => (if has_repeats { Hiding::Places } else { Hiding::Tenths }, None),
                Design::Whole { side } => (Hiding::Blocks, Some(side)),
                Design::Thinned { side } => (Hiding::ThinnedBlocks, Some(side)),
            };
            folds.distances.push(distances);
            folds.sides.extend(side.map(|side| self.space.in_unit(side)));
            (hiding, masks)
        } else {
            (Hiding::Tenths, in_rounds(draws, FOLDS, random, |_| Partition::by(rows.iter())))
        };
        if masks.iter().flatten().any(|&role| role == Role::Scored) {
            *folds.hidings.entry(hiding).or_default() += 1;
        }
        masks
    }
}

/// Turns a mask of the `present` members into one of all.
fn spread(mask: Vec<Role>, present: &[bool]) -> Vec<Role> {
    let mut roles = mask.into_iter();
    present
        .iter()
        .map(|is_present| is_present.then(|| roles.next()).flatten().unwrap_or(Role::Shown))
        .collect()
}

/// Returns the episode, and the row of each of its targets.
fn split(
    rows: &Rows,
    members: &[usize],
    role: impl Fn(usize, usize) -> Role,
    random: &mut Random,
) -> (Episode, Vec<usize>) {
    let values = |member: usize, wanted: Role| {
        let all = rows.y(members[member]).iter().enumerate();
        let kept =
            Vec::from_iter(all.map(|(output, &y)| if role(member, output) == wanted { y } else { f64::NAN }));
        kept.iter().any(|y| !y.is_nan()).then_some((members[member], kept))
    };
    let (mut episode, mut target_rows) = (Episode::default(), Vec::new());
    (0..members.len())
        .filter_map(|member| values(member, Role::Shown))
        .for_each(|(row, y)| episode.push_context(rows.x(row), &y));
    let targets = Vec::from_iter((0..members.len()).filter_map(|member| values(member, Role::Scored)));
    for target in thinned(targets.len(), MOST_TARGETS, random) {
        let (row, y) = &targets[target];
        episode.push_target(rows.x(*row), y);
        target_rows.push(*row);
    }
    (episode, target_rows)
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

    /// Returns the masks that the gaps make. `None` if they would hide too few values to score, or too many to be like
    /// the task.
    fn masks(&self, present: &[bool], draws: usize, random: &mut Random) -> Option<Masks> {
        let (mut filled, still) = (vec![false; self.nodes()], vec![0; self.sides.len()]);
        (0..present.len()).for_each(|member| filled[self.node(member, &still)] |= present[member]);
        let mask = |_| {
            let shift: Vec<usize> = self.sides.iter().map(|side| random.integer(0, side - 1)).collect();
            let is_hidden = |member: usize| present[member] && !filled[self.node(member, &shift)];
            (0..present.len())
                .map(|member| if is_hidden(member) { Role::Scored } else { Role::Shown })
                .collect()
        };
        let masks: Masks = (0..draws).map(mask).collect();
        let count = |mask: &Vec<Role>| mask.iter().filter(|&&role| role == Role::Scored).count();
        let (hidden, values) =
            (masks.iter().map(count).sum::<usize>(), present.iter().filter(|&&set| set).count());
        let leaves_some = masks.iter().all(|mask| count(mask) < values);
        let has_gaps = values < present.len() || self.has_broken_line(&filled);
        (has_gaps && leaves_some && hidden >= 3 * draws && hidden * 5 <= 3 * draws * values).then_some(masks)
    }

    /// Whether an absent node lies between two filled ones, along the longest side. If none does, the absent nodes are
    /// only the outline of a survey, such as lines or boreholes of unequal length.
    fn has_broken_line(&self, filled: &[bool]) -> bool {
        let longest = (0..self.sides.len()).max_by_key(|&side| self.sides[side]).unwrap_or(0);
        let (stride, mut lines) = (self.sides[longest + 1..].iter().product::<usize>(), HashSet::new());
        let step = |node: usize| node / stride % self.sides[longest];
        let mut starts =
            (0..filled.len()).filter(|&node| filled[node] && (step(node) == 0 || !filled[node - stride]));
        starts.any(|node| !lines.insert(node - step(node) * stride))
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
        .then(|| values.iter().map(|value| counts[distinct.partition_point(|other| other < value)]).collect())
}
