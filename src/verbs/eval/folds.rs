//! Cross-validation within each series, for a model that needs no training.
//!
//! Filling a cloud's shadow or the space between survey lines is far harder than filling a scattered tenth. So what is
//! hidden follows the task. Where a series has gaps, their pattern is moved to another place, and hides the values that
//! it lands on. Where it has none, [blocks](super::blocks) are hidden that are as hard as a map.

use std::collections::BTreeMap;

use super::blocks::{self, Design, Matched};
use super::gaps::Lattice;
use super::groups::Groups;
use super::partition::{FOLDS, Masks, Partition, Role, in_rounds};
use super::space::Space;
use crate::data::thinned;
use crate::score::case::Case;
use crate::score::provenance::Provenance;
use crate::table::Rows;
use crate::{Episode, Random};

/// By default there are fewer draws where they would copy more rows than this.
const ROWS: usize = 4_000_000;
/// By default there are also fewer draws where they would make more cases than this.
const CASES: usize = 2048;
/// The greatest number of series that are scored. A larger table is sampled.
const MAX_SERIES: usize = 8192;
/// The greatest number of targets in one draw.
const MAX_TARGETS: usize = 4000;

/// The way in which the values of one output of one series are hidden.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Hiding {
    /// The pattern of the series' gaps is moved to another place.
    Gaps,
    /// Whole groups are hidden, as the option `groups` defines them.
    Groups,
    /// Whole blocks are hidden.
    Blocks,
    /// Blocks are hidden, but a few readings stay in each.
    ThinnedBlocks,
    /// All the readings at some places are hidden.
    Places,
    /// A random tenth of the readings is hidden.
    Tenths,
}

/// The cases of a cross-validation, and how their values were hidden.
#[derive(Default)]
pub struct Folds {
    pub cases: Vec<Case>,
    /// The number of series that have a case.
    pub series: usize,
    /// How many outputs of series were hidden in each way.
    pub hidings: BTreeMap<Hiding, usize>,
    /// The side of a block, in the space's unit, for each output of a series that was hidden in blocks.
    pub sides: Vec<f64>,
    /// The [`Matched::distances`] for each output of a series that was matched to a map.
    pub distances: Vec<[f64; 2]>,
}

/// A table to cross-validate.
pub struct Survey<'a> {
    pub rows: &'a Rows,
    /// The number of x columns that give a row's place. The rest of its x are helpers.
    pub columns: usize,
    pub space: &'a Space,
    pub groups: Option<&'a Groups>,
}

impl Survey<'_> {
    /// Returns the cases of a cross-validation with `draws` draws in each series.
    pub fn cross_validate(&self, draws: Option<usize>, seed: u64) -> Folds {
        let (rows, mut random) = (self.rows, Random::new(seed, 0));
        let mut all = rows.in_order();
        all.retain(|members| members.iter().filter(|&&row| rows.is_observed(row)).count() > 1);
        let chosen = thinned(all.len(), MAX_SERIES, &mut random);
        let draws =
            draws.unwrap_or((ROWS / rows.len().max(1)).min(CASES / chosen.len().max(1)).clamp(2, FOLDS));
        let mut folds = Folds::default();
        for &series in &chosen {
            let members = &mut all[series];
            // Sorting by every cell makes the folds independent of the order of the rows.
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
                masks.into_iter().map(|mask| expand(mask, &present)).collect()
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

    /// Returns the masks for the values in `rows`, whose series has no gaps to move, and records their kind in `folds`.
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

/// Expands a mask of the `present` members into a mask of all members.
fn expand(mask: Vec<Role>, present: &[bool]) -> Vec<Role> {
    let mut roles = mask.into_iter();
    present
        .iter()
        .map(|is_present| is_present.then(|| roles.next()).flatten().unwrap_or(Role::Shown))
        .collect()
}

/// Splits the members into context and targets by the `role` of each member's output. Returns the episode, and the row
/// of each of its targets.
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
    for target in thinned(targets.len(), MAX_TARGETS, random) {
        let (row, y) = &targets[target];
        episode.push_target(rows.x(*row), y);
        target_rows.push(*row);
    }
    (episode, target_rows)
}
