//! Sorts targets along a Z-order curve, so that those which share anchors come together.

use rayon::prelude::*;

use super::BLOCK;
use crate::model::neighbours::MOST_AXES;
use crate::neighbours::tree::Pair;

/// Sorts places, which are `[targets, dimensions]`, in Z-order. Returns the sorted places, and each target's position
/// among them.
pub fn in_local_order(given: &[Pair], dimensions: usize) -> (Vec<Pair>, Vec<u32>) {
    let (axes, places) = (dimensions.min(MOST_AXES), given.chunks_exact(dimensions));
    let mut ends = [[f32::MAX, f32::MIN]; MOST_AXES];
    for place in places {
        ends.iter_mut().zip(place).for_each(|(ends, at)| *ends = [ends[0].min(at[0]), ends[1].max(at[0])]);
    }
    let per_cell = 1023.0 / ends[..axes].iter().map(|[low, high]| high - low).fold(1e-30, f32::max);
    // This spreads ten bits out with two zeros between them, so that three axes can be interleaved.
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

/// Sorts keys by the 30 bits from bit 32 on. A radix sort keeps the order of ties, and is several times quicker than
/// comparing.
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
