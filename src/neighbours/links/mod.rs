//! The *links* from targets to the anchors whose neighbourhoods they blend.

mod order;

use std::collections::HashMap;
use std::ops::Range;

use foldhash::fast::FixedState;

pub use self::order::in_local_order;
use super::Index;
use super::lattice::{Corner, CornerFinder, key};
use super::tree::{Pair, minus, pair};
use crate::batch::Batch;
use crate::model::neighbours::{
    MOST_AXES, MOST_COORDINATE, MOST_LINKS, MOST_RUN, NeighbourShape, SLOPE, header, link, target,
};

/// The number of targets that one thread links at a time. An anchor that two such blocks need is sought twice.
pub const BLOCK: usize = 4096;

/// Which of a target's anchors it is linked to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Linking {
    /// The target is linked to every anchor that has any weight, which makes the prediction continuous.
    All,
    /// The target is linked only to its heaviest anchor. Training uses this, since its backward pass follows only the
    /// first link. A blend is at least as good as its parts.
    Heaviest,
}

/// Writes a target's row for each of `places` into `rows`, which must be all zeros. Returns the places of their
/// anchors, which are numbered from 0.
pub fn link(index: &Index, linking: Linking, places: &[Pair], rows: &mut [f32]) -> Vec<Pair> {
    let Index { shape, lattice, tree, survey, .. } = index;
    let (mut finder, mut anchors) = (CornerFinder::new(*lattice, tree, survey.usual.spacing), Vec::new());
    let mut numbers = HashMap::<_, _, FixedState>::default();
    for (row, place) in rows.chunks_exact_mut(shape.target_width()).zip(places.chunks_exact(shape.dimensions))
    {
        let (row, inputs) = row.split_at_mut(shape.link_at(shape.links()));
        row[..target::LINKS].copy_from_slice(&index.extent.at(tree, &survey.slopes, place));
        let inputs = &mut inputs[..shape.target_inputs];
        inputs
            .iter_mut()
            .zip(place)
            .for_each(|(input, at)| *input = at[0].clamp(-MOST_COORDINATE, MOST_COORDINATE));
        inputs.get_mut(shape.dimensions + index.output).into_iter().for_each(|flag| *flag = 1.0);

        let mut links = row[target::LINKS..].as_chunks_mut::<{ link::LEN }>().0.iter_mut();
        if lattice.axes == 0 {
            let only = links.next().expect("a row has a link");
            (only[link::ANCHOR], only[link::WEIGHT]) = ((anchors.len() / shape.dimensions) as f32, 1.0);
            anchors.extend(place);
            continue;
        }
        let mut corners = finder.corners(place);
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

/// Returns the links of a target's row that have any weight. They come before the unused links.
#[inline(always)]
pub fn of(shape: NeighbourShape, row: &[f32]) -> impl Iterator<Item = &[f32; link::LEN]> {
    let links = row[target::LINKS..shape.link_at(shape.links())].as_chunks::<{ link::LEN }>().0;
    links.iter().take_while(|link| link[link::WEIGHT] > 0.0)
}

/// Adds `first` to the number of every anchor in some targets' rows.
pub fn renumber(shape: NeighbourShape, rows: &mut [f32], first: usize) {
    for row in rows.chunks_exact_mut(shape.target_width()) {
        (0..shape.links()).for_each(|link| row[shape.link_at(link) + link::ANCHOR] += first as f32);
    }
}

/// Returns the neighbourhood of the anchor that a link points to.
#[inline(always)]
pub fn anchor<'a>(shape: NeighbourShape, anchors: &'a [f32], link: &[f32]) -> &'a [f32] {
    &anchors[link[link::ANCHOR] as usize * shape.width()..][..shape.width()]
}

/// Returns the offset from a link's anchor to its target.
#[inline(always)]
pub fn offset(link: &[f32]) -> [f32; MOST_AXES] {
    std::array::from_fn(|axis| link[link::OFFSET + axis])
}

/// Returns a target's frame, laid out as [`header::FRAME`]. It is the blend of its anchors' frames, raised by the
/// context's plane.
#[inline(always)]
pub fn frame(shape: NeighbourShape, anchors: &[f32], row: &[f32]) -> [f32; 4] {
    let first = anchor(shape, anchors, &row[target::LINKS..]);
    let (base, mut level, mut scale) = ([first[header::FRAME], first[header::FRAME + 1]], 0.0, 0.0);
    for link in of(shape, row) {
        let anchor_row = anchor(shape, anchors, link);
        let [high, low, anchor_level, anchor_scale] =
            std::array::from_fn(|part| anchor_row[header::FRAME + part]);
        level += link[link::WEIGHT]
            * (minus([high, low], base) + anchor_level + anchor_row[SLOPE] * link[link::OFFSET]);
        scale += link[link::WEIGHT] * anchor_scale;
    }
    [base[0], base[1], level + row[target::PLANE], scale]
}

/// Returns some target rows of a batch, and the anchors that they use, as a back end takes them. The anchors are
/// numbered afresh, and the links are listed by anchor in [`link::LISTED`] and [`link::RUN`].
pub fn gather(shape: NeighbourShape, batch: &Batch, targets: Range<usize>) -> [Vec<f32>; 2] {
    let (width, links) = (shape.target_width(), shape.links());
    let mut rows = batch.targets[targets.start * width..targets.end * width].to_vec();
    let mut listed: Vec<u64> = Vec::with_capacity(targets.len() * links);
    for (target, row) in rows.chunks_exact(width).enumerate() {
        let numbered = of(shape, row).zip(target * links..);
        listed.extend(numbered.map(|(link, number)| (link[link::ANCHOR] as u64) << 32 | number as u64));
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
