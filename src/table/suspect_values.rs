//! Readings that are likely markers of a missing value, or wild.

use super::{OpenTable, Rows, Schema, YKind};
use crate::model::extent;
use crate::text::quoted;
use crate::{Axis, Job, Result, WarningKind};

const LEAST_VALUES: usize = 8;
/// A wild value is this many widths of the middle 90% beyond that, where no other value is even so far: a flood has flanks.
const WIDTHS: f64 = 15.0;
const OTHERS: f64 = 4.0;
/// Besides runs of nines.
const MARKERS: [f64; 12] =
    [-32768.0, -32767.0, 32767.0, 65535.0, -3276.8, 3276.7, 6553.5, -127.0, -6999.0, 6999.0, -7999.0, 7999.0];

fn looks_like_a_marker(value: f64) -> bool {
    let nines =
        [99.0, 99.9, 99.99, 999.0, 999.9, 999.99, 9999.0, 9999.9, 9999.99, 99_999.0, 999_999.0, 9_999_999.0];
    (value.abs() >= 99.0 && nines.contains(&value.abs())) || MARKERS.contains(&value) || value.abs() >= 1e19
}

/// Warns of each output that has some, and returns the range of its other values.
pub fn check(job: &mut Job, schema: &Schema, table: &OpenTable, rows: &Rows) -> Result<Vec<[f64; 2]>> {
    let mut ranges = vec![[f64::MIN, f64::MAX]; rows.y_dim];
    for (output, y) in schema.y.iter().enumerate().filter(|(_, y)| !matches!(y.kind, YKind::Class(_))) {
        let value = |row: usize| rows.y(row)[output];
        let read = || (0..rows.len()).filter(|&row| !value(row).is_nan());
        let code = repeated_code(read().map(value));
        let is_marker = |value: f64| looks_like_a_marker(value) || Some(value) == code;
        let Some([low, high]) = usual_range(read().map(value), &is_marker, matches!(y.kind, YKind::Positive))
        else {
            continue;
        };
        let is_suspect = |row: &usize| !(low..=high).contains(&value(*row));
        let Some(first) = read().find(is_suspect) else { continue };
        let (count, is_marker) = (read().filter(is_suspect).count(), is_marker(value(first)));
        // A series may be on a scale of its own.
        let has_others = read().any(|row| rows.series[row] == rows.series[first] && !is_suspect(&row));
        if is_marker || (has_others && count <= 2 + rows.len() / 50) {
            let [place, name, text] =
                [table.place_of(first)?, quoted(&y.name), Axis::Number.text(value(first))];
            let what = if is_marker {
                "looks like a marker of a missing value"
            } else {
                "is far from all its other values"
            };
            let more = if count > 1 { format!(" (and {} more)", count - 1) } else { String::new() };
            let fate = if schema.sets_suspects_aside { "no prediction relies on it; " } else { "" };
            job.warn(
                WarningKind::Reading,
                format_args!(
                    "{place}: {name} has {text}{more}, which {what}; {fate}if it is no reading, give --na {text}"
                ),
            );
            ranges[output] = [low, high];
        }
    }
    Ok(ranges)
}

/// A least or greatest value other than zero that comes up again, five times the range of the others away from them.
fn repeated_code(values: impl Iterator<Item = f64> + Clone) -> Option<f64> {
    let is_code = |&code: &f64| {
        let others = values.clone().filter(|&value| value != code);
        let Some([low, high]) =
            extent(others.clone()).filter(|[low, high]| (low - code).max(code - high) > 5.0 * (high - low))
        else {
            return false;
        };
        let (count, between) = (
            values.clone().count() - others.clone().count(),
            others.filter(|&value| low < value && value < high).count(),
        );
        code != 0.0 && count > 1 && between > LEAST_VALUES.max(count)
    };
    extent(values.clone())?.into_iter().find(is_code)
}

fn usual_range(
    values: impl Iterator<Item = f64> + Clone,
    looks_like_a_marker: &dyn Fn(f64) -> bool,
    log: bool,
) -> Option<[f64; 2]> {
    let warp = move |value: f64| if log { value.ln() } else { value };
    let plain = values.clone().filter(|&value| !looks_like_a_marker(value));
    let mut sample: Vec<f64> = plain.clone().step_by((plain.clone().count() / 2000) | 1).map(warp).collect();
    sample.sort_unstable_by(f64::total_cmp);
    let margin = Some(sample.len().div_ceil(20)).filter(|_| sample.len() >= LEAST_VALUES)?;
    let (low, high) = (sample[margin], sample[sample.len() - 1 - margin]);
    let beyond = |value: f64| (low - warp(value)).max(warp(value) - high) / (high - low);
    let farthest_other = plain.clone().map(beyond).filter(|&widths| widths <= WIDTHS).fold(0.0, f64::max);
    let has_wild = high > low && farthest_other < OTHERS;
    let [least, most] = extent(plain.filter(|&value| !has_wild || beyond(value) <= WIDTHS))?;
    // A marker lies further from the readings than they do from each other.
    let near = |value: &f64| {
        looks_like_a_marker(*value)
            && (least - value).max(value - most)
                <= (most - least) * if value.abs() < 999.0 { 2.0 } else { 1.0 }
    };
    extent(values.filter(near).chain([least, most]))
}
