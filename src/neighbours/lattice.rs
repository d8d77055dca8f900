//! The *anchors* at which neighbourhoods are sought and factorised, so that the targets around one share that work.
//! `shaders/lattice.wgsl` does the same.
//!
//! Anchors are the corners of a mesh of simplices: intervals, triangles or tetrahedra. Level 0 cuts unit cubes along
//! their diagonals, and each further level bisects the longest edges (Maubach, 1995). A simplex is bisected if enough
//! points lie in a ball around the middle of that edge. So the mesh is fine among the data and coarse in holes, and it
//! depends on the context alone. All simplices at an edge test the same ball, and each ball lies within those of the
//! level above, so the mesh has no cracks. A blend of a simplex's corners is therefore continuous.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::tree::{Pair, Tree, pair};
use crate::model::neighbours::{MOST_AXES, MOST_LINKS};

/// The radius of the ball that decides a bisection, in sides of a cube, for one, two and three axes.
const RADIUS: [f32; MOST_AXES] = [2.0, 2.4, 3.6];
/// The fewest points in that ball for the edge to be bisected, for one, two and three axes.
const LEAST_POINTS: [usize; MOST_AXES] = [2, 16, 24];
/// The barycentric coordinate below which a corner has no weight, for one, two and three axes. Among the data, where
/// anchors nearly agree, that saves over a third of the solves. Elsewhere it would make terraces, so it fades at
/// corners with no point within a spacing.
const CUTOFF: [f32; MOST_AXES] = [0.25, 0.2, 0.17];
/// The base-2 logarithms of the least and the greatest side of a cube.
pub const SIDES: [i32; 2] = [-40, 52];

type Point = [f64; MOST_AXES];

/// The settings of a context's mesh. The mesh itself is never stored.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Lattice {
    /// The number of leading dimensions that the mesh covers. No later dimension varies. With 0 axes there is no mesh,
    /// and each target is its own anchor.
    pub axes: usize,
    /// The [`RADIUS`] for these axes.
    pub radius: f32,
    /// The [`LEAST_POINTS`] for these axes, or fewer in a small context.
    pub crowd: usize,
    /// The [`CUTOFF`] for these axes.
    pub cutoff: f32,
}

/// One anchor of a target.
#[derive(Debug, Clone, Copy, Default)]
pub struct Corner {
    pub place: Point,
    pub weight: f32,
}

struct Simplex {
    corners: [Point; MOST_LINKS],
    barycentric: [f64; MOST_LINKS],
    /// The middle of the edge that the next level bisects.
    middle: Point,
}

impl Lattice {
    /// Returns the mesh for the tree's points. It has no axes if there are under two points, or if a dimension beyond
    /// the first [`MOST_AXES`] varies.
    pub fn new(tree: &Tree) -> Self {
        let is_flat = |ends: &[Pair; 2]| *ends == [[0.0; 2]; 2];
        match tree.ends.iter().rposition(|ends| !is_flat(ends)) {
            Some(last) if last < MOST_AXES && tree.len() > 1 => Self {
                axes: last + 1,
                radius: RADIUS[last],
                crowd: LEAST_POINTS[last].min(tree.len() / 4).max(2),
                cutoff: CUTOFF[last],
            },
            _ => Self::default(),
        }
    }

    /// Returns the simplex of this level that holds `place`.
    #[inline(always)]
    fn simplex<const AXES: usize>(level: i32, place: &Point) -> Simplex {
        let halvings = level.div_euclid(AXES as i32);
        let [side, per_side] = [-halvings, halvings].map(power_of_two);
        // The cube's diagonal starts at its corner that is even along every axis.
        let (mut corners, mut steps) = ([[0.0; MOST_AXES]; MOST_LINKS], [(0.0, 0, 0.0); AXES]);
        for axis in 0..AXES {
            let in_sides = place[axis] * per_side;
            let even = 2.0 * (0.5 * in_sides + 0.5).floor();
            corners[0][axis] = even * side;
            steps[axis] = ((in_sides - even).abs(), axis, side.copysign(in_sides - even));
        }
        steps.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let mut barycentric = [0.0; MOST_LINKS];
        barycentric[0] = 1.0;
        for (corner, (along, axis, step)) in (1..).zip(steps) {
            corners[corner] = corners[corner - 1];
            corners[corner][axis] += step;
            barycentric[corner - 1] -= along;
            barycentric[corner] = along;
        }
        let between = |a: Point, b: Point| std::array::from_fn(|axis| 0.5 * (a[axis] + b[axis]));
        let next = AXES - level.rem_euclid(AXES as i32) as usize;
        for end in (next + 1..=AXES).rev() {
            let (middle, share) = (between(corners[0], corners[end]), barycentric[0].min(barycentric[end]));
            barycentric[0] -= share;
            barycentric[end] -= share;
            if barycentric[end] > 0.0 {
                for corner in 0..end {
                    (corners[corner], barycentric[corner]) = (corners[corner + 1], barycentric[corner + 1]);
                }
            }
            (corners[end], barycentric[end]) = (middle, 2.0 * share);
        }
        Simplex { corners, barycentric, middle: between(corners[0], corners[next]) }
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// Finds the corners of one place after another. What it remembers saves time, and changes no result.
pub struct CornerFinder<'a> {
    lattice: Lattice,
    tree: &'a Tree,
    spacing: f32,
    /// The level of the last place's simplex, from which the next search starts.
    level: i32,
    /// Whether each corner that has been met has a point within one spacing.
    among_data: HashMap<[u64; MOST_AXES], bool, FixedState>,
    /// Whether each edge that has been met is bisected, by its level and its middle.
    bisected: HashMap<(i32, [u64; MOST_AXES]), bool, FixedState>,
}

impl<'a> CornerFinder<'a> {
    pub fn new(lattice: Lattice, tree: &'a Tree, spacing: f32) -> Self {
        let level = first_level(lattice, spacing);
        Self { lattice, tree, spacing, level, among_data: HashMap::default(), bisected: HashMap::default() }
    }

    /// Returns the corners of the simplex around a place, with their weights. The weights sum to 1, and some may be 0.
    pub fn corners(&mut self, place: &[Pair]) -> [Corner; MOST_LINKS] {
        let mut whole = [0.0; MOST_AXES];
        whole
            .iter_mut()
            .zip(place)
            .for_each(|(whole, &[high, low])| *whole = f64::from(high) + f64::from(low));
        let Simplex { corners, barycentric, .. } = match self.lattice.axes {
            1 => self.leaf::<1>(&whole),
            2 => self.leaf::<2>(&whole),
            _ => self.leaf::<3>(&whole),
        };
        let (axes, mut cutoff) = (self.lattice.axes, 0.0);
        for (corner, share) in corners.iter().zip(barycentric).take(axes + 1) {
            let has_point = || self.tree.holds(&corner.map(pair)[..axes], self.spacing * self.spacing, 1);
            cutoff += self.lattice.cutoff
                * share as f32
                * f32::from(*self.among_data.entry(key(*corner)).or_insert_with(has_point));
        }
        let weights = barycentric.map(|share| (share as f32 - cutoff).max(0.0));
        let total: f32 = weights.iter().sum();
        std::array::from_fn(|corner| Corner { place: corners[corner], weight: weights[corner] / total })
    }

    /// Returns the coarsest simplex around a place that is not bisected.
    fn leaf<const AXES: usize>(&mut self, place: &Point) -> Simplex {
        let [finest, coarsest] = SIDES.map(|side| -side * AXES as i32);
        let start = self.level;
        let mut simplex = Lattice::simplex::<AXES>(start, place);
        while self.level < finest && self.is_bisected(self.level, &simplex) {
            self.level += 1;
            simplex = Lattice::simplex::<AXES>(self.level, place);
        }
        while self.level <= start && self.level > coarsest {
            let parent = Lattice::simplex::<AXES>(self.level - 1, place);
            if self.is_bisected(self.level - 1, &parent) {
                break;
            }
            (self.level, simplex) = (self.level - 1, parent);
        }
        simplex
    }

    fn is_bisected(&mut self, level: i32, simplex: &Simplex) -> bool {
        let Lattice { axes, radius, crowd, .. } = self.lattice;
        *self.bisected.entry((level, key(simplex.middle))).or_insert_with(|| {
            let radius = radius * (-level as f32 / axes as f32).exp2();
            self.tree.holds(&simplex.middle.map(pair)[..axes], radius * radius, crowd)
        })
    }
}

/// BaselinePredictions the mesh's level among the data. The search for a place's level starts there.
pub fn first_level(lattice: Lattice, spacing: f32) -> i32 {
    let halvings = (lattice.radius / spacing).log2().clamp(1.0 - SIDES[1] as f32, -1.0 - SIDES[0] as f32);
    (halvings * lattice.axes as f32) as i32
}

/// Returns a place's bits as a key for a hash map. Adding 0 turns -0 into 0, so that both have the same key.
pub fn key(place: Point) -> [u64; MOST_AXES] {
    place.map(|coordinate| (coordinate + 0.0).to_bits())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    /// Points of a tight cluster and a wide one, so that the mesh has many levels.
    fn tree(axes: usize, random: &mut Random) -> Tree {
        let point = |point: usize| {
            let spread = if point.is_multiple_of(2) { 0.01 } else { 1.0 };
            Vec::from_iter((0..axes).map(|_| spread * random.normal()).chain([0.0; 2]))
        };
        Tree::new(axes, (0..600).flat_map(point).collect(), |_| [1.0, 0.0])
    }

    fn change(before: &HashMap<[u64; MOST_AXES], f32>, now: &HashMap<[u64; MOST_AXES], f32>) -> f32 {
        now.iter()
            .map(|(anchor, weight)| (weight - before.get(anchor).unwrap_or(&0.0)).abs())
            .fold(0.0, f32::max)
    }

    #[test]
    fn weights_change_gradually_along_a_line_and_do_not_depend_on_the_path() {
        const STEPS: usize = 60_000;
        for axes in 1..=MOST_AXES {
            let random = &mut Random::new(1, axes as u64);
            let tree = tree(axes, random);
            let lattice = Lattice::new(&tree);
            let (direction, mut finder) = ([1.0, 0.73, -0.41], CornerFinder::new(lattice, &tree, 0.1));
            let weights = |finder: &mut CornerFinder, along: f64| {
                let place = Vec::from_iter(direction[..axes].iter().map(|part| pair(part * along + 1e-3)));
                let corners = finder.corners(&place).into_iter().filter(|corner| corner.weight > 0.0);
                corners.map(|corner| (key(corner.place), corner.weight)).collect::<HashMap<_, _>>()
            };
            // Steps are short where the mesh is fine.
            let along = |step: usize| 0.002 * (8.0 * step as f64 / STEPS as f64).sinh();
            let (mut before, mut anchors) = (weights(&mut finder, 0.0), 0);
            for step in 1..STEPS {
                let now = weights(&mut finder, along(step));
                anchors += now.keys().filter(|anchor| !before.contains_key(*anchor)).count();
                // A steep change shrinks with the step. A jump does not.
                let mut open = vec![[along(step - 1), along(step)]];
                open.retain(|_| change(&before, &now) > 0.1);
                while let Some([from, to]) = open.pop() {
                    if change(&weights(&mut finder, from), &weights(&mut finder, to)) > 0.1 {
                        assert!(to - from > 1e-11, "{axes} axes: a jump at {from}");
                        open.extend([[from, from.midpoint(to)], [from.midpoint(to), to]]);
                    }
                }
                if step % 500 == 0 {
                    assert_eq!(now, weights(&mut CornerFinder::new(lattice, &tree, 0.1), along(step)));
                }
                before = now;
            }
            assert!((20..STEPS / 20).contains(&anchors), "{axes} axes: {anchors} anchors");
        }
    }
}
