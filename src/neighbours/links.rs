//! The *links* from targets to the anchors whose neighbourhoods they blend.

use std::collections::HashMap;
use std::ops::Range;

use foldhash::fast::FixedState;
use rayon::prelude::*;

use super::Index;
use super::lattice::{Corner, Walker, key};
use super::tree::{Pair, minus, pair};
use crate::batch::Batch;
use crate::model::neighbours::{
    MOST_AXES, MOST_LINKS, MOST_RUN, NeighbourShape, OWN_PLACE, SLOPE, header, link, target,
};

/// Targets are linked in blocks of so many, side by side. An anchor that two blocks need is sought twice.
pub const BLOCK: usize = 4096;

/// Which of a target's anchors it is linked to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Linking {
    /// All that have any weight, which makes the prediction continuous.
    All,
    /// For training, whose backward pass follows only the first link. A blend is at least as good as its parts.
    Heaviest,
}

/// Fills a row of zeros for each of `places`, with anchors numbered from 0, and returns the anchors' places.
pub fn link(index: &Index, linking: Linking, places: &[Pair], rows: &mut [f32]) -> Vec<Pair> {
    let Index { shape, lattice, tree, survey, .. } = index;
    let (mut walker, mut anchors) = (Walker::new(*lattice, tree, survey.usual.spacing), Vec::new());
    let mut numbers = HashMap::<_, _, FixedState>::default();
    for (row, place) in rows.chunks_exact_mut(shape.target_width()).zip(places.chunks_exact(shape.dimensions))
    {
        let (row, own) = row.split_at_mut(shape.link_at(shape.links()));
        row[..target::LINKS].copy_from_slice(&index.extent.at(tree, &survey.slopes, place));
        let own = &mut own[..shape.own_inputs];
        own.iter_mut().zip(place).for_each(|(input, at)| *input = at[0].clamp(-OWN_PLACE, OWN_PLACE));
        own.get_mut(shape.dimensions + index.output).into_iter().for_each(|flag| *flag = 1.0);

        let mut links = row[target::LINKS..].as_chunks_mut::<{ link::LEN }>().0.iter_mut();
        if lattice.axes == 0 {
            let only = links.next().expect("a row has a link");
            (only[link::ANCHOR], only[link::WEIGHT]) = ((anchors.len() / shape.dimensions) as f32, 1.0);
            anchors.extend(place);
            continue;
        }
        let mut corners = walker.corners(place);
        if linking == Linking::Heaviest {
            let heaviest =
                corners.into_iter().max_by(|a, b| a.weight.total_cmp(&b.weight)).unwrap_or_default();
            corners = [Corner::default(); MOST_LINKS];
            corners[0] = Corner { weight: 1.0, ..heaviest };
        }
        for (corner, link) in corners.iter().filter(|corner| corner.weight > 0.0).zip(links) {
            let (at, next) = (corner.place.map(pair), numbers.len());
            let number = *numbers.entry(key(corner.place)).or_insert_with(|| {
                anchors.extend(at.into_iter().chain(std::iter::repeat([0.0; 2])).take(shape.dimensions));
                next
            });
            (link[link::ANCHOR], link[link::WEIGHT]) = (number as f32, corner.weight);
            (0..lattice.axes).for_each(|axis| link[link::OFFSET + axis] = minus(place[axis], at[axis]));
        }
    }
    anchors
}

/// The links of a target's row that have any weight. They come first.
#[inline(always)]
pub fn of(shape: NeighbourShape, row: &[f32]) -> impl Iterator<Item = &[f32; link::LEN]> {
    let links = row[target::LINKS..shape.link_at(shape.links())].as_chunks::<{ link::LEN }>().0;
    links.iter().take_while(|link| link[link::WEIGHT] > 0.0)
}

/// Adds to the number of every anchor in some targets' rows.
pub fn renumber(shape: NeighbourShape, rows: &mut [f32], first: usize) {
    for row in rows.chunks_exact_mut(shape.target_width()) {
        (0..shape.links()).for_each(|link| row[shape.link_at(link) + link::ANCHOR] += first as f32);
    }
}

#[inline(always)]
pub fn anchor<'a>(shape: NeighbourShape, anchors: &'a [f32], link: &[f32]) -> &'a [f32] {
    &anchors[link[link::ANCHOR] as usize * shape.width()..][..shape.width()]
}

#[inline(always)]
pub fn offset(link: &[f32]) -> [f32; MOST_AXES] {
    std::array::from_fn(|axis| link[link::OFFSET + axis])
}

/// A target's frame, as in a neighbourhood's header: the blend of its anchors' frames, on the context's plane.
#[inline(always)]
pub fn frame(shape: NeighbourShape, anchors: &[f32], row: &[f32]) -> [f32; 4] {
    let first = anchor(shape, anchors, &row[target::LINKS..]);
    let (base, mut level, mut scale) = ([first[header::FRAME], first[header::FRAME + 1]], 0.0, 0.0);
    for link in of(shape, row) {
        let own = anchor(shape, anchors, link);
        let [high, low, own_level, own_scale] = std::array::from_fn(|part| own[header::FRAME + part]);
        level +=
            link[link::WEIGHT] * (minus([high, low], base) + own_level + own[SLOPE] * link[link::OFFSET]);
        scale += link[link::WEIGHT] * own_scale;
    }
    [base[0], base[1], level + row[target::PLANE], scale]
}

/// Some target rows of a batch, and the anchors that they use, as a back end takes them: the anchors are numbered
/// afresh, and the links are listed by anchor in their [`link::LISTED`] and [`link::RUN`].
pub fn gather(shape: NeighbourShape, batch: &Batch, targets: Range<usize>) -> [Vec<f32>; 2] {
    let (width, links) = (shape.target_width(), shape.links());
    let mut rows = batch.targets[targets.start * width..targets.end * width].to_vec();
    let mut listed: Vec<u64> = Vec::with_capacity(targets.len() * links);
    for (target, row) in rows.chunks_exact(width).enumerate() {
        let own = of(shape, row).zip(target * links..);
        listed.extend(own.map(|(link, number)| (link[link::ANCHOR] as u64) << 32 | number as u64));
    }
    listed.sort_unstable();
    let start_of = |link: usize| link / links * width + shape.link_at(link % links);
    let (mut anchors, mut position) = (Vec::new(), 0);
    for (number, shared) in listed.chunk_by(|a, b| a >> 32 == b >> 32).enumerate() {
        anchors.extend(&batch.anchors[(shared[0] >> 32) as usize * shape.width()..][..shape.width()]);
        for run in shared.chunks(MOST_RUN) {
            rows[start_of(position) + link::RUN] = run.len() as f32;
            for link in run.iter().map(|&key| key as u32) {
                rows[start_of(link as usize) + link::ANCHOR] = number as f32;
                rows[start_of(position) + link::LISTED] = link as f32;
                position += 1;
            }
        }
    }
    [rows, anchors]
}

/// Sorts `[targets, dimensions]` along a Z-shaped curve, so that targets which share anchors come together. Also returns
/// where each target went.
pub fn in_local_order(given: &[Pair], dimensions: usize) -> (Vec<Pair>, Vec<u32>) {
    let (axes, places) = (dimensions.min(MOST_AXES), given.chunks_exact(dimensions));
    let mut ends = [[f32::MAX, f32::MIN]; MOST_AXES];
    for place in places {
        ends.iter_mut().zip(place).for_each(|(ends, at)| *ends = [ends[0].min(at[0]), ends[1].max(at[0])]);
    }
    let per_cell = 1023.0 / ends[..axes].iter().map(|[low, high]| high - low).fold(1e-30, f32::max);
    // Puts two zeros between each of ten bits.
    let spread = |bits: u64| {
        let steps = [(16, 0x0300_00ff), (8, 0x0300_f00f), (4, 0x030c_30c3), (2, 0x0924_9249)];
        steps.into_iter().fold(bits, |bits, (shift, mask)| (bits | bits << shift) & mask)
    };
    let key = |(target, place): (usize, &[Pair])| {
        let cells =
            (0..axes).map(|axis| spread(((place[axis][0] - ends[axis][0]) * per_cell) as u64) << axis);
        cells.sum::<u64>() << 32 | target as u64
    };
    let keys =
        Vec::from_par_iter(given.par_chunks_exact(dimensions).enumerate().with_min_len(BLOCK).map(key));
    let keys = sorted_by_cell(keys);
    let (mut sorted, mut positions) = (vec![[0.0; 2]; given.len()], vec![0; keys.len()]);
    let targets = || keys.iter().map(|&key| key as u32 as usize);
    rayon::join(
        || targets().zip(0..).for_each(|(target, position)| positions[target] = position),
        || {
            for (place, target) in sorted.chunks_exact_mut(dimensions).zip(targets()) {
                place.iter_mut().zip(&given[target * dimensions..]).for_each(|(to, from)| *to = *from);
            }
        },
    );
    (sorted, positions)
}

/// A radix sort by the 30 bits from bit 32 on. It keeps the order of ties, and is several times quicker than comparing.
fn sorted_by_cell(mut keys: Vec<u64>) -> Vec<u64> {
    let mut sorted = vec![0; keys.len()];
    for shift in [32, 42, 52] {
        let (digit, mut next) = (|key: u64| (key >> shift) as usize % 1024, [0u32; 1024]);
        keys.iter().for_each(|&key| next[digit(key)] += 1);
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &key in &keys {
            sorted[next[digit(key)] as usize] = key;
            next[digit(key)] += 1;
        }
        std::mem::swap(&mut keys, &mut sorted);
    }
    keys
}
