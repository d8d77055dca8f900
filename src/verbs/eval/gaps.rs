//! Hides values in the pattern of a series' gaps, by shifting that pattern across the grid that its rows lie on.

use std::collections::HashSet;

use super::partition::{Masks, Role};
use crate::Random;
use crate::table::Rows;

/// If a lattice has more nodes for each row than this, the rows are taken for scattered points at whole coordinates.
const MAX_NODES_PER_ROW: usize = 5;

/// A series' rows as the nodes of an even grid, in which absent rows show as empty nodes. If the rows lie on no grid,
/// it has one side, with a node for each row in order.
pub struct Lattice {
    /// The number of nodes along each side.
    sides: Vec<usize>,
    /// The position of each member along each side, as `[sides][members]`.
    steps: Vec<Vec<usize>>,
}

impl Lattice {
    /// Returns the lattice of the `members` of one series, over their first `columns` x columns.
    pub fn of(rows: &Rows, columns: usize, members: &[usize]) -> Self {
        let along = |column: usize| steps(&Vec::from_iter(members.iter().map(|&row| rows.x(row)[column])));
        let grid = (0..columns).map(along).collect::<Option<Vec<_>>>().map(|steps| Self {
            sides: steps
                .iter()
                .map(|steps| steps.iter().max().map_or(1, |last| last.saturating_add(1)))
                .collect(),
            steps,
        });
        grid.filter(|grid| grid.nodes() <= MAX_NODES_PER_ROW * members.len()).unwrap_or_else(|| Self {
            sides: vec![members.len()],
            steps: vec![Vec::from_iter(0..members.len())],
        })
    }

    fn nodes(&self) -> usize {
        self.sides.iter().fold(1, |nodes, &side| nodes.saturating_mul(side))
    }

    /// Returns a member's node after a shift that wraps around.
    fn node(&self, member: usize, shift: &[usize]) -> usize {
        let sides = self.sides.iter().zip(&self.steps).zip(shift);
        sides.fold(0, |node, ((side, steps), shift)| node * side + (steps[member] + shift) % side)
    }

    /// Returns a mask for each draw, which hides the values that a random shift of the gaps lands on.
    ///
    /// Returns `None` if a draw would on average hide too few values to score (under 3), or too many to resemble the
    /// task (over three fifths).
    pub fn masks(&self, present: &[bool], draws: usize, random: &mut Random) -> Option<Masks> {
        let (mut filled, no_shift) = (vec![false; self.nodes()], vec![0; self.sides.len()]);
        (0..present.len()).for_each(|member| filled[self.node(member, &no_shift)] |= present[member]);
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

    /// Returns whether an absent node lies between two filled ones along the longest side. If none does, the absent
    /// nodes are only the outline of a survey, such as lines or boreholes of unequal length.
    fn has_broken_line(&self, filled: &[bool]) -> bool {
        let longest = (0..self.sides.len()).max_by_key(|&side| self.sides[side]).unwrap_or(0);
        let (stride, mut lines) = (self.sides[longest + 1..].iter().product::<usize>(), HashSet::new());
        let step = |node: usize| node / stride % self.sides[longest];
        let mut starts =
            (0..filled.len()).filter(|&node| filled[node] && (step(node) == 0 || !filled[node - stride]));
        starts.any(|node| !lines.insert(node - step(node) * stride))
    }
}

/// Returns each value's number of steps from the least. It is `None` unless at least 70% of the gaps between distinct
/// values are within a fifth of the median gap, which is the step.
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
