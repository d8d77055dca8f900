//! A k-d tree with no pointers, laid out as `shaders/search.wgsl` reads it, and the same search on the host.
//!
//! A range of points splits after the greatest power of two below its length. So every `8^level` consecutive points are
//! one *cell*. A distant neighbour is the mean of a cell, which has neither the noise nor the local swing of one point.
//! The tree's *entries* are its points, followed by the cells of each level.

use crate::model::neighbours::{MOST_NEIGHBOURS, MOST_X_COLUMNS, NeighbourShape};

/// The number of points in a leaf, and the factor by which the cells grow from each level to the next.
pub const LEAF: usize = 8;
/// The most levels of cells above the points.
const MOST_LEVELS: usize = 4;
/// The fewest whole cells that a level must have to give a ring of neighbours.
const LEAST_CELLS: usize = 4;
/// The fewest points in the lower half of a split for which the halves are built on separate threads.
const PARALLEL_POINTS: usize = 1 << 13;
/// A cell's mean counts as that of at most so many readings, since a kernel is only a rough guide over its extent.
const MOST_CELL_READINGS: f64 = 8.0;
/// The outer rings take points up to this many times further than the nearest one.
pub const REACH: f32 = 24.0;
/// How far behind the target the opposite side begins, in distances to the nearest point. The margin keeps it clear of
/// the ties on a grid.
pub const BEHIND: f32 = 0.013;
/// The low bits of a squared distance that are rounded away. Squared distances that agree to the other 14 bits tie, and
/// the earlier point wins, so that rounding does not decide.
pub const TIE_BITS: u32 = 9;
/// The bound on a search's nodes times its dimensions, since lavapipe ends loops after 65,535 turns. With many
/// dimensions, the search is therefore approximate.
const NODES_TIMES_DIMENSIONS: usize = 7000;

/// A number as an f32 and its rounding error, so that the difference of two close numbers keeps its digits.
pub type Pair = [f32; 2];

/// Splits a value into a [`Pair`], after clamping it to ±1e15.
pub fn pair(value: f64) -> Pair {
    let value = value.clamp(-1e15, 1e15);
    [value as f32, (value - f64::from(value as f32)) as f32]
}

/// Returns `a - b`.
#[inline(always)]
pub fn minus(a: Pair, b: Pair) -> f32 {
    (a[0] - b[0]) + (a[1] - b[1])
}

/// How a target's neighbours are divided among *rings*: the nearest points, the opposite side, and each level of cells.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rings {
    /// The number of nearest points.
    pub near: usize,
    /// The most neighbours from the side opposite the nearest point, and from each level of cells.
    pub outer: usize,
    /// The number of levels of cells that are searched.
    pub levels: usize,
    /// The most nodes visited for an outer ring. The nearest points get four times as many.
    pub budget: usize,
}

impl Rings {
    /// Divides a model's neighbours among the rings, for a context of so many points.
    pub fn new(shape: NeighbourShape, points: usize) -> Self {
        let levels = (1..=MOST_LEVELS).take_while(|&level| points >> (3 * level) >= LEAST_CELLS).count();
        let outer = if points > shape.most { shape.most / 8 } else { 0 };
        let budget = NODES_TIMES_DIMENSIONS / (shape.dimensions + 1) / (5 + MOST_LEVELS);
        Self { near: shape.most - outer * (1 + levels), outer, levels, budget }
    }
}

/// A context's points and the means of its cells, in k-d order.
#[derive(Debug)]
pub struct Tree {
    pub dimensions: usize,
    len: usize,
    /// The points and then each level's cells, as `[entries, dimensions + 2]`. Each has a place, a value and a
    /// [`Readings`].
    pub entries: Vec<Pair>,
    /// The least and greatest place along each dimension.
    pub ends: Vec<[Pair; 2]>,
    /// The bounding boxes of both halves of each split, as `[splits, 2 halves, dimensions, least and greatest]`. A
    /// split's index is that of the first point of its upper half, divided by [`LEAF`].
    pub boxes: Vec<Pair>,
}

/// The number of readings that an entry is the mean of, and their scatter. For a point, the scatter is their sum of
/// squares about that mean. For a cell, it is their mean squared distance from its centre.
pub type Readings = [f32; 2];

/// The sort key of an entry: the leading bits of its squared distance, and then its number.
type Key = u64;

#[inline(always)]
fn key(squared_distance: f32, point: usize) -> Key {
    Key::from((squared_distance.to_bits() + (1 << (TIE_BITS - 1))) >> TIE_BITS) << 32 | point as Key
}

/// A target's neighbours: the nearest in order, then each outer ring in order.
pub struct Found {
    keys: [Key; MOST_NEIGHBOURS],
    count: usize,
}

impl Found {
    /// Wraps a list of entries that some other search has found.
    pub fn of(points: &[usize]) -> Self {
        Self {
            keys: std::array::from_fn(|slot| points.get(slot).map_or(0, |&point| point as Key)),
            count: points.len(),
        }
    }

    /// Returns the number of each neighbour's entry in the tree.
    pub fn points(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.keys[..self.count].iter().map(|&key| key as u32 as usize)
    }
}

/// A range of points that is yet to be searched, with a lower bound on their keys.
#[derive(Clone, Copy, Default)]
struct Branch {
    start: u32,
    end: u32,
    least: Key,
}

/// One ring's search.
#[derive(Clone, Copy)]
struct Ring<'a> {
    level: usize,
    wanted: usize,
    budget: usize,
    /// The ring's keys must be greater than this.
    beyond: Option<Key>,
    /// The ring's keys must be less than this.
    within: Key,
    /// A direction and a bound, for the opposite side. The dot product of a point's offset with that direction must be
    /// below the bound.
    away_from: Option<(&'a [f32], f32)>,
}

impl Tree {
    /// Builds a tree on `rows` of `[points, dimensions + 2]`. Each row has a place, a value, and a tag that `readings`
    /// turns into the point's [`Readings`].
    pub fn new(dimensions: usize, mut rows: Vec<f64>, readings: impl Fn(f64) -> Readings) -> Self {
        macro_rules! arrange {
            ($($width:literal)*) => {
                match dimensions + 2 {
                    $($width => arrange::<$width>(&mut rows),)*
                    _ => unreachable!("the configuration limits the dimensions"),
                }
            };
        }
        let (ends, boxes) = arrange!(3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
        let (width, len) = (dimensions + 2, rows.len() / (dimensions + 2));
        let mut tree = Self { dimensions, len, entries: Vec::new(), ends, boxes };
        tree.entries.reserve_exact(tree.first_of(MOST_LEVELS + 1) * width);
        for row in rows.chunks_exact_mut(width) {
            tree.entries.extend(row[..=dimensions].iter().copied().map(pair));
            // From here on, the last column holds a spread.
            tree.entries.push(readings(std::mem::take(&mut row[dimensions + 1])));
        }
        for level in 1..=MOST_LEVELS {
            let size = LEAF.pow(level as u32);
            let counts = |cell: usize| (len - cell * size).min(size);
            rows = Vec::from_iter(
                rows.chunks(LEAF * width)
                    .enumerate()
                    .flat_map(|(cell, parts)| merged(parts, width, counts(cell), size / LEAF)),
            );
            for (cell, row) in rows.chunks_exact(width).enumerate() {
                tree.entries.extend(row[..=dimensions].iter().copied().map(pair));
                let count = (counts(cell) as f64).min(MOST_CELL_READINGS);
                tree.entries.push([count as f32, row[dimensions + 1].min(1e30) as f32]);
            }
        }
        tree
    }

    /// Returns the number of points.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns the number of a level's first entry. Level 0 is the points.
    #[inline(always)]
    pub fn first_of(&self, level: usize) -> usize {
        (0..level).map(|below| self.len.div_ceil(1 << (3 * below))).sum()
    }

    /// Returns an entry's place, followed by its value and its [`Readings`].
    #[inline(always)]
    pub fn point(&self, point: usize) -> &[Pair] {
        &self.entries[point * (self.dimensions + 2)..][..self.dimensions + 2]
    }

    /// Returns whether at least `wanted` points lie within a squared distance of a place. The place may lack the last
    /// dimensions.
    pub fn holds(&self, place: &[Pair], squared: f32, wanted: usize) -> bool {
        let (mut stack, mut depth, mut count) = ([(0, self.len); 34], 1, 0);
        while depth > 0 && count < wanted {
            depth -= 1;
            let (start, end) = stack[depth];
            if end - start <= LEAF {
                let offsets = |point| self.point(point).iter().zip(place).map(|(&x, &at)| minus(x, at));
                let is_within =
                    |&point: &usize| offsets(point).map(|offset| offset * offset).sum::<f32>() < squared;
                count += (start..end).filter(is_within).count();
                continue;
            }
            let split = start + (end - start).next_power_of_two() / 2;
            for (side, half) in [(start, split), (split, end)].into_iter().enumerate() {
                let ends = self.boxes[(2 * split / LEAF + side) * 2 * self.dimensions..].as_chunks::<2>().0;
                let (mut nearest, mut farthest) = (0.0, 0.0);
                for (&[low, high], &at) in ends.iter().zip(place) {
                    let (below, above) = (minus(low, at), minus(at, high));
                    nearest += below.max(above).max(0.0).powi(2);
                    farthest += below.min(above).powi(2);
                }
                if farthest < squared {
                    count += half.1 - half.0;
                } else if nearest < squared {
                    stack[depth] = half;
                    depth += 1;
                }
            }
        }
        count >= wanted
    }

    /// Returns the neighbours of a place, ring by ring.
    pub fn search(&self, place: &[Pair], rings: Rings) -> Found {
        // A length that is known at compile time lets the loops over the dimensions unroll.
        match place.len() {
            1 => self.search_rings(&place[..1], rings),
            2 => self.search_rings(&place[..2], rings),
            _ => self.search_rings(place, rings),
        }
    }

    #[inline(always)]
    fn search_rings(&self, place: &[Pair], Rings { near, outer, levels, budget }: Rings) -> Found {
        let mut found = Found { keys: [0; MOST_NEIGHBOURS], count: 0 };
        let mut ring = Ring {
            level: 0,
            wanted: near,
            budget: 4 * budget,
            beyond: None,
            within: Key::MAX,
            away_from: None,
        };
        let mut offset = [0.0; MOST_X_COLUMNS + 1];
        let mut squared = 0.0;
        // The first turn finds the nearest points, the second the opposite side, and each later one a level of cells.
        for turn in 0..if outer > 0 { 2 + levels } else { 1 } {
            let before = found.count;
            ring.level = turn.saturating_sub(1);
            let away_from = (turn == 1).then_some((&offset[..place.len()], -BEHIND * squared));
            self.fill(place, Ring { away_from, ..ring }, &mut found);
            if turn != 1 && found.count > before {
                ring.beyond = Some(found.keys[found.count - 1]);
            }
            if turn == 0 && found.count > 0 {
                let nearest = self.point(found.keys[0] as u32 as usize);
                offset
                    .iter_mut()
                    .zip(nearest.iter().zip(place))
                    .for_each(|(offset, (&a, &b))| *offset = minus(a, b));
                squared = offset[..place.len()].iter().map(|offset| offset * offset).sum();
                (ring.wanted, ring.budget, ring.within) = (outer, budget, key(REACH * REACH * squared, 0));
            }
            if ring.beyond.is_some_and(|beyond| beyond >= ring.within) {
                break;
            }
        }
        found
    }

    /// Appends one ring to `found`. The search is depth first, and takes the nearer half of each split first.
    #[inline(always)]
    fn fill(&self, place: &[Pair], ring: Ring, found: &mut Found) {
        let (first, dimensions, stride) = (found.count, place.len(), 1usize << (3 * ring.level));
        let (mut within, mut stack, mut depth) = (ring.within, [Branch::default(); 34], 1);
        stack[0].end = self.len() as u32;
        let (mut budget, first_entry) = (ring.budget, self.first_of(ring.level));
        while depth > 0 && budget > 0 {
            depth -= 1;
            let (start, end, least) =
                (stack[depth].start as usize, stack[depth].end as usize, stack[depth].least);
            if least >= within {
                continue;
            }
            budget -= 1;
            if end - start > LEAF * stride {
                let split = start + (end - start).next_power_of_two() / 2;
                let boxes = self.boxes[split / LEAF * 4 * dimensions..][..4 * dimensions].as_chunks::<2>().0;
                let half = |side: usize, start: usize, end: usize| {
                    let (mut squared, mut product) = (0.0, 0.0);
                    for (dimension, &at) in place.iter().enumerate() {
                        let [low, high] = boxes[side * dimensions + dimension].map(|end| minus(end, at));
                        let gap = if low > 0.0 {
                            low
                        } else if high < 0.0 {
                            high
                        } else {
                            0.0
                        };
                        squared += gap * gap;
                        product += ring
                            .away_from
                            .map_or(0.0, |(from, _)| (low * from[dimension]).min(high * from[dimension]));
                    }
                    let barred = ring.away_from.is_some_and(|(_, bound)| product >= bound);
                    Branch {
                        start: start as u32,
                        end: end as u32,
                        least: if barred { Key::MAX } else { key(squared, start) },
                    }
                };
                let (lower, upper) = (half(0, start, split), half(1, split, end));
                (stack[depth], stack[depth + 1]) =
                    if lower.least < upper.least { (upper, lower) } else { (lower, upper) };
                depth += 2;
                continue;
            }
            for point in first_entry + start / stride..first_entry + end.div_ceil(stride) {
                let (mut squared, mut product) = (0.0, 0.0);
                let coordinates = &self.entries[point * (dimensions + 2)..][..dimensions];
                for (dimension, (&x, &at)) in coordinates.iter().zip(place).enumerate() {
                    let offset = minus(x, at);
                    squared += offset * offset;
                    product += ring.away_from.map_or(0.0, |(from, _)| offset * from[dimension]);
                }
                let key = key(squared, point);
                let fits = key < within
                    && ring.beyond.is_none_or(|beyond| key > beyond)
                    && ring.away_from.is_none_or(|(_, bound)| product < bound);
                if !fits {
                    continue;
                }
                found.count = (found.count + 1).min(first + ring.wanted);
                let mut slot = found.count - 1;
                while slot > first && found.keys[slot - 1] > key {
                    found.keys[slot] = found.keys[slot - 1];
                    slot -= 1;
                }
                found.keys[slot] = key;
                if found.count == first + ring.wanted {
                    within = found.keys[found.count - 1];
                }
            }
        }
    }
}

/// Merges `parts` into one cell. Returns their mean place and value, and the mean squared distance of their points from
/// that place. The cell has `count` points, and each part but the last has `part_size`.
fn merged(parts: &[f64], width: usize, count: usize, part_size: usize) -> impl Iterator<Item = f64> {
    let share = |part: usize| (count - part * part_size).min(part_size) as f64 / count as f64;
    let (first, mut cell) = (&parts[..width], [0.0; MOST_X_COLUMNS + 3]);
    // The sums are of differences from the first part, so that the mean of equal values is exact.
    cell[..width].copy_from_slice(first);
    for (part, row) in parts.chunks_exact(width).enumerate() {
        (0..width).for_each(|column| cell[column] += share(part) * (row[column] - first[column]));
    }
    for (part, row) in parts.chunks_exact(width).enumerate() {
        cell[width - 1] +=
            share(part) * (0..width - 2).map(|column| (row[column] - cell[column]).powi(2)).sum::<f64>();
    }
    cell.into_iter().take(width)
}

/// Puts the rows in the tree's order, and returns its ends and its boxes.
fn arrange<const WIDTH: usize>(rows: &mut [f64]) -> (Vec<[Pair; 2]>, Vec<Pair>) {
    let rows = rows.as_chunks_mut::<WIDTH>().0;
    let mut boxes = vec![[0.0; 2]; rows.len().div_ceil(LEAF).max(1) * 4 * (WIDTH - 2)];
    let ends = if rows.is_empty() { [[0.0; 2]; WIDTH] } else { bounds(rows) };
    split(rows, ends, &mut boxes);
    (ends[..WIDTH - 2].iter().map(|ends| ends.map(pair)).collect(), boxes)
}

/// Returns the least and the greatest value of each column.
fn bounds<const WIDTH: usize>(rows: &[[f64; WIDTH]]) -> [[f64; 2]; WIDTH] {
    let mut ends = [[f64::MAX, f64::MIN]; WIDTH];
    for row in rows {
        for ([low, high], &value) in ends.iter_mut().zip(row) {
            (*low, *high) =
                (if value < *low { value } else { *low }, if value > *high { value } else { *high });
        }
    }
    ends
}

/// Partitions the rows along their widest dimension, records both halves' boxes, and does the same within each half.
fn split<const WIDTH: usize>(rows: &mut [[f64; WIDTH]], ends: [[f64; 2]; WIDTH], boxes: &mut [Pair]) {
    if rows.len() <= LEAF {
        return;
    }
    let width = |dimension: &usize| ends[*dimension][1] - ends[*dimension][0];
    let widest = (0..WIDTH - 2).max_by(|a, b| width(a).total_cmp(&width(b))).unwrap_or(0);
    let middle = rows.len().next_power_of_two() / 2;
    if !rows.is_sorted_by(|a, b| a[widest] <= b[widest]) {
        rows.select_nth_unstable_by(middle, |a, b| a[widest].total_cmp(&b[widest]));
    }
    let (lower, upper) = rows.split_at_mut(middle);
    let (lower_boxes, upper_boxes) = boxes.split_at_mut(middle / LEAF * 4 * (WIDTH - 2));
    let halves = [bounds(lower), bounds(upper)];
    let box_ends = halves.iter().flat_map(|ends| ends[..WIDTH - 2].as_flattened());
    upper_boxes.iter_mut().zip(box_ends).for_each(|(cell, &end)| *cell = pair(end));
    if middle >= PARALLEL_POINTS {
        rayon::join(|| split(lower, halves[0], lower_boxes), || split(upper, halves[1], upper_boxes));
    } else {
        split(lower, halves[0], lower_boxes);
        split(upper, halves[1], upper_boxes);
    }
}
