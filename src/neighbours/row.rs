//! Writes an anchor's neighbours as a row for the solves, in local units of length and of y. `shaders/describe.wgsl`
//! does the same.

use super::tree::{Found, Pair, Tree, minus};
use crate::model::neighbours::{
    MOST_FREEDOM, MOST_NEIGHBOURS, NEIGHBOURS, NeighbourShape, REPEATS, SLOPE, UNIT, header, part,
};

/// The fewest neighbours through which a line is fitted and taken out.
const LEAST_LINE_POINTS: usize = 6;

/// The typical scales of a series, against which each neighbourhood is measured.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TypicalScales {
    /// The distance to a point's eighth neighbour.
    pub spacing: f32,
    /// The spread of values within a neighbourhood.
    pub variation: f32,
}

/// Writes the neighbourhood of the anchor at `place` into `row`, which must be all zeros. [`header`] and [`part`]
/// describe the row.
pub fn describe(
    shape: NeighbourShape,
    tree: &Tree,
    usual: TypicalScales,
    place: &[Pair],
    found: &Found,
    row: &mut [f32],
) {
    let (count, dimensions) = (found.points().len(), shape.dimensions);
    let n = count.max(1) as f32;
    let base = found.points().next().map_or([0.0; 2], |nearest| tree.point(nearest)[dimensions]);
    let mut distances = [0.0; MOST_NEIGHBOURS];
    // These are the degrees of freedom and the sum of squares of the readings that are repeated at one place.
    let (mut freedom, mut squares) = (0.0, 0.0);
    for (index, entry) in found.points().enumerate() {
        let point = tree.point(entry);
        let [readings, spread] = point[dimensions + 1];
        row[shape.start_of(part::VALUE) + index] = minus(point[dimensions], base);
        row[shape.start_of(part::WEIGHT) + index] = readings.recip();
        if entry < tree.len() {
            (freedom, squares) = (freedom + readings - 1.0, squares + spread);
        } else {
            row[shape.start_of(part::SPREAD) + index] = spread;
        }
        for (dimension, &at) in place.iter().enumerate() {
            let offset = minus(point[dimension], at);
            row[shape.offsets(dimension) + index] = offset;
            distances[index] += offset * offset;
        }
        distances[index] = distances[index].sqrt();
    }

    // The unit of length is the series' spacing, unless the points here are far sparser or denser than that.
    let local = distances[count.clamp(1, 12) - 1];
    let unit = if shape.adapts && local > 0.0 {
        usual.spacing.clamp(local / 24.0, local * 8.0)
    } else {
        usual.spacing
    };
    let spreads = &mut row[shape.start_of(part::SPREAD)..][..count];
    spreads.iter_mut().for_each(|spread| *spread = (*spread / unit / unit).min(1e8));
    let mut lean = 0.0;
    for dimension in 0..dimensions {
        let offsets = &mut row[shape.offsets(dimension)..][..count];
        lean += offsets.iter().sum::<f32>().powi(2);
        offsets.iter_mut().for_each(|offset| *offset = (*offset / unit).clamp(-1e4, 1e4));
    }
    let (distances, total) = (&distances[..count.max(1)], distances.iter().sum::<f32>());
    let farthest = distances.iter().copied().fold(0.0, f32::max);

    let (head, rest) = row.split_at_mut(NEIGHBOURS);
    let (values, offsets) = rest.split_at_mut(shape.offsets(0) - NEIGHBOURS);
    let values = &mut values[..count];
    let mut level = values.iter().sum::<f32>() / n;
    values.iter_mut().for_each(|value| *value -= level);
    let [straight, slope] = if count >= LEAST_LINE_POINTS {
        remove_line(values, &offsets[..count], distances[0] / unit, &mut level)
    } else {
        [0.0; 2]
    };
    let pooled = squares / freedom.max(1.0);
    let freedom = freedom.min(MOST_FREEDOM);
    let readings = count as f32 + freedom;
    let least = usual.variation * readings.max(1.0).powi(2).recip().max(0.03);
    let between = values.iter().map(|value| value * value).sum::<f32>() / n;
    let scale = (between + pooled * freedom / (n + freedom) + least * least).sqrt();
    values.iter_mut().for_each(|value| *value /= scale);

    let height = base[0] + level;
    head[header::FRAME..][..4].copy_from_slice(&[base[0], base[1], level, scale]);
    head[header::COUNT] = count as f32;
    head[header::PRIOR] = (least / scale).powi(2).max(1e-12) * if readings < 6.0 { 1.0 } else { 0.1 };
    head[REPEATS..][..2].copy_from_slice(&[freedom, freedom * (pooled / scale / scale)]);
    (head[UNIT], head[SLOPE]) = (unit, slope / unit);
    head[header::LOG_RELATIVE_SCALE] = (scale / usual.variation).ln().min(6.0);
    head[header::TRUST] = 0.5 / (1.0 + (distances[0] / unit).min(1e3).powi(2));
    let landmarks = &mut head[header::LANDMARKS..header::FACTS];
    landmarks[..count.min(5)].copy_from_slice(&values[..count.min(5)]);
    landmarks[5] = values.iter().copied().fold(0.0, f32::min);
    landmarks[6] = values.iter().copied().fold(0.0, f32::max);
    landmarks[7] = (-height / scale).clamp(-100.0, 100.0);
    let log_length = |distance: f32| ((distance / unit).min(1e3) + 0.02).ln();
    head[header::FACTS + 1..header::LEN].copy_from_slice(&[
        (readings.min(shape.most as f32) + 1.0).ln() / 2.0 - 1.5,
        log_length(distances[0]) / 2.0,
        log_length(distances[count.clamp(1, 4) - 1]) / 2.0,
        log_length(farthest) / 2.0,
        scale.ln().clamp(-7.0, 4.0) / 3.0,
        height.clamp(-30.0, 30.0).asinh(),
        (values.iter().map(|value| value * value * value).sum::<f32>() / n).asinh(),
        (unit / usual.spacing).ln().clamp(-4.0, 4.0) / 2.0,
        lean.sqrt() / total.max(1e-30),
        straight,
        (tree.len() as f32 + freedom + 1.0).ln().min(9.0) / 4.0 - 1.0,
    ]);
}

/// Takes a line out of `values`, and adds its height at the anchor to `level`. Returns the share of the least-squares
/// line that was taken, and that share's slope.
///
/// On a smooth, dense record the values lie so nearly on a line that f32 would lose their curvature. The share is above
/// zero only for such values, and only if the anchor is among them.
fn remove_line(values: &mut [f32], offsets: &[f32], nearest: f32, level: &mut f32) -> [f32; 2] {
    let middle = offsets.iter().sum::<f32>() / offsets.len() as f32;
    let (mut xx, mut xy, mut yy) = (1e-30, 0.0, 1e-30);
    for (&y, x) in values.iter().zip(offsets.iter().map(|offset| offset - middle)) {
        (xx, xy, yy) = (xx + x * x, xy + x * y, yy + y * y);
    }
    let unexplained = 1.0 - xy / xx * (xy / yy);
    let share = ((0.01 - unexplained) / 0.007).clamp(0.0, 1.0) * (2.0 - nearest).clamp(0.0, 1.0);
    let slope = share * xy / xx;
    values.iter_mut().zip(offsets).for_each(|(value, offset)| *value -= slope * (offset - middle));
    *level -= slope * middle;
    [share, slope]
}
