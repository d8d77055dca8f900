//! A k-d tree with no pointers, laid out as `shaders/search.wgsl` reads it, and the same search on the host.
//!
//! A range of points splits after the greatest power of two below its length. So every `8^level` consecutive points are
//! one cell, and taking one point from each gives an even, thinner sample in the same tree.

use crate::model::neighbours::{MOST_NEIGHBOURS, MOST_X_COLUMNS, NeighbourShape};

/// Points in a leaf, and how many times thinner each level is.
pub const LEAF: usize = 8;
const MOST_LEVELS: usize = 4;
/// The outer rings take points up to this many times further than the nearest one.
pub const REACH: f32 = 24.0;
/// How far behind the target, in distances to the nearest point, the opposite side begins: clear of a grid's ties.
pub const BEHIND: f32 = 0.013;
/// Squared distances that agree to 14 bits tie, and the earlier point wins, so that rounding does not decide.
pub const TIE_BITS: u32 = 9;
/// Bounds a search's loops: lavapipe ends them after 65,535 turns. With many dimensions the search is approximate.
const NODES_TIMES_DIMENSIONS: usize = 7000;

/// A number as an f32 and what rounding took from it, so that near ones have exact differences.
pub type Pair = [f32; 2];

pub fn pair(value: f64) -> Pair {
    let value = value.clamp(-1e15, 1e15);
    [value as f32, (value - f64::from(value as f32)) as f32]
}

#[inline(always)]
pub fn minus(a: Pair, b: Pair) -> f32 {
    (a[0] - b[0]) + (a[1] - b[1])
}

/// How a target's neighbours are shared out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rings {
    /// The nearest points.
    pub near: usize,
    /// The most from the side opposite the nearest point, and from each thinner level.
    pub outer: usize,
    pub levels: usize,
    /// The most nodes visited for an outer ring. The nearest points get four times as many.
    pub budget: usize,
}

impl Rings {
    pub fn new(shape: NeighbourShape, points: usize) -> Self {
        let levels = (1..=MOST_LEVELS).take_while(|&level| points >> (3 * level) >= 4).count();
        let outer = if points > shape.most { shape.most / 8 } else { 0 };
        let budget = NODES_TIMES_DIMENSIONS / (shape.dimensions + 1) / (5 + MOST_LEVELS);
        Self { near: shape.most - outer * (1 + levels), outer, levels, budget }
    }
}

#[derive(Debug)]
pub struct Tree {
    pub dimensions: usize,
    /// `[points, dimensions + 1]`: each point's place, then its value.
    pub points: Vec<Pair>,
    /// `[splits, 2 halves, dimensions, least and greatest]`, by the place of the split over 8.
    pub boxes: Vec<Pair>,
}

/// A squared distance's leading bits, then a point's number.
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
    pub fn of(points: &[usize]) -> Self {
        Self {
            keys: std::array::from_fn(|slot| points.get(slot).map_or(0, |&point| point as Key)),
            count: points.len(),
        }
    }

    pub fn points(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        self.keys[..self.count].iter().map(|&key| key as u32 as usize)
    }
}

/// Some points that are yet to be searched, and the least key among them.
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
    /// Its keys lie between these.
    beyond: Option<Key>,
    within: Key,
    /// Its points' offsets have a product with this one that is below the bound.
    away_from: Option<(&'a [f32], f32)>,
}

impl Tree {
    /// `rows` is `[points, dimensions + 1]`.
    pub fn new(dimensions: usize, mut rows: Vec<f64>) -> Self {
        macro_rules! arrange {
            ($($width:literal)*) => {
                match dimensions + 1 {
                    $($width => arrange::<$width>(&mut rows),)*
                    _ => unreachable!("the configuration limits the dimensions"),
                }
            };
        }
        let boxes = arrange!(2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18);
        Self { dimensions, points: rows.into_iter().map(pair).collect(), boxes }
    }

    pub fn len(&self) -> usize {
        self.points.len() / (self.dimensions + 1)
    }

    /// A point's place, then its value.
    #[inline(always)]
    pub fn point(&self, point: usize) -> &[Pair] {
        &self.points[point * (self.dimensions + 1)..][..=self.dimensions]
    }

    pub fn search(&self, place: &[Pair], rings: Rings) -> Found {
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
        // The nearest points, the opposite side, then each level.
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

    /// Appends a ring to what was found. Depth first, the nearer half first.
    #[inline(always)]
    fn fill(&self, place: &[Pair], ring: Ring, found: &mut Found) {
        let (first, dimensions, stride) = (found.count, place.len(), 1usize << (3 * ring.level));
        let (mut within, mut stack, mut depth) = (ring.within, [Branch::default(); 34], 1);
        stack[0].end = self.len() as u32;
        let mut budget = ring.budget;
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
            // 25/64 of the way through a cell's points is near its middle, in one dimension or two.
            let mut point = start + stride * 25 / 64;
            while point < end {
                let (mut squared, mut product) = (0.0, 0.0);
                let own = &self.points[point * (dimensions + 1)..][..dimensions];
                for (dimension, (&own, &at)) in own.iter().zip(place).enumerate() {
                    let offset = minus(own, at);
                    squared += offset * offset;
                    product += ring.away_from.map_or(0.0, |(from, _)| offset * from[dimension]);
                }
                let key = key(squared, point);
                point += stride;
                let fits = key < within
                    && ring.beyond.is_none_or(|beyond| key > beyond)
                    && ring.away_from.is_none_or(|(_, bound)| product < bound);
                if !fits || found.keys[..first].iter().any(|&taken| taken as u32 == key as u32) {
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

/// Puts the rows in the tree's order, and returns its boxes.
fn arrange<const WIDTH: usize>(rows: &mut [f64]) -> Vec<Pair> {
    let rows = rows.as_chunks_mut::<WIDTH>().0;
    let mut boxes = vec![[0.0; 2]; rows.len().div_ceil(LEAF).max(1) * 4 * (WIDTH - 1)];
    split(rows, bounds(rows), &mut boxes);
    boxes
}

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

fn split<const WIDTH: usize>(rows: &mut [[f64; WIDTH]], ends: [[f64; 2]; WIDTH], boxes: &mut [Pair]) {
    if rows.len() <= LEAF {
        return;
    }
    let width = |dimension: &usize| ends[*dimension][1] - ends[*dimension][0];
    let widest = (0..WIDTH - 1).max_by(|a, b| width(a).total_cmp(&width(b))).unwrap_or(0);
    let middle = rows.len().next_power_of_two() / 2;
    if !rows.is_sorted_by(|a, b| a[widest] <= b[widest]) {
        rows.select_nth_unstable_by(middle, |a, b| a[widest].total_cmp(&b[widest]));
    }
    let (lower, upper) = rows.split_at_mut(middle);
    let (lower_boxes, upper_boxes) = boxes.split_at_mut(middle / LEAF * 4 * (WIDTH - 1));
    let halves = [bounds(lower), bounds(upper)];
    let own = halves.iter().flat_map(|ends| ends[..WIDTH - 1].as_flattened());
    upper_boxes.iter_mut().zip(own).for_each(|(cell, &end)| *cell = pair(end));
    if middle >= 1 << 13 {
        rayon::join(|| split(lower, halves[0], lower_boxes), || split(upper, halves[1], upper_boxes));
    } else {
        split(lower, halves[0], lower_boxes);
        split(upper, halves[1], upper_boxes);
    }
}
