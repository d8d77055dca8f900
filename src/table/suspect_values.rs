//! Finds readings that are probably markers of a missing value, or wild outliers. `docs/files.md` gives the rules.

use super::suspects::Suspects;
use super::{OpenTable, Rows, Schema, YKind};
use crate::model::extent;
use crate::text::quoted;
use crate::{Axis, Job, Result, WarningKind};

/// The fewest values that show what is usual for an output.
const LEAST_VALUES: usize = 8;
/// The distance beyond the middle 90% of the values, in widths of that range, from which a value is wild.
const WILD_WIDTHS: f64 = 15.0;
/// The distance, in the same widths, within which all other values must lie for any to be wild. A real extreme, such as
/// a flood, has values that lead up to it.
const OTHERS_WIDTHS: f64 = 4.0;
/// The share of a far value's excess that a neighbour must have to support it, as the flank of a flood does.
const SUPPORT: f64 = 0.1;
/// The share that is needed to support a value that looks like a marker, as a price of 899 supports one of 999.
const SUPPORT_FOR_MARKER: f64 = 0.75;
/// The most occurrences of one far value that are compared with their neighbours.
const MOST_JUDGED: usize = 64;
/// The most rows on each side among which a neighbour is sought. With several x columns, this keeps the time linear.
const MOST_SEARCHED: usize = 2048;
/// The number of rows for each wild value that an output may have beyond its first two. More are too many to be faults.
const ROWS_PER_FAULT: usize = 50;
/// The distance from the other values, in multiples of their range, beyond which a repeated extreme is a code.
const CODE_RANGES: f64 = 5.0;
/// The usual markers of a missing value, besides runs of nines.
const MARKERS: [f64; 12] =
    [-32768.0, -32767.0, 32767.0, 65535.0, -3276.8, 3276.7, 6553.5, -127.0, -6999.0, 6999.0, -7999.0, 7999.0];

/// Returns whether a value is a run of nines, such as 999 or 99.9.
fn is_nines(value: f64) -> bool {
    [99.0, 99.9, 99.99, 999.0, 999.9, 999.99, 9999.0, 9999.9, 9999.99, 99_999.0, 999_999.0, 9_999_999.0]
        .contains(&value)
}

/// Returns whether a value is one that instruments and programs commonly write for a missing reading.
fn looks_like_a_marker(value: f64) -> bool {
    is_nines(value.abs()) || MARKERS.contains(&value) || value.abs() >= 1e19
}

/// Returns whether a recurring value looks as if a programmer chose it, as -1 and 888 do. One such as 1500 may be a
/// pump at full power.
fn looks_invented(code: f64) -> bool {
    let digits = code.to_string().into_bytes();
    code < 0.0 || (digits.len() >= 3 && digits.iter().all(|&digit| digit == digits[0]))
}

/// Returns the suspect values of all outputs that are numbers, and warns of each output that has some.
pub fn check(job: &mut Job, schema: &Schema, table: &OpenTable, rows: &Rows) -> Result<Suspects> {
    let (mut suspects, series) = (Suspects::default(), std::cell::LazyCell::new(|| rows.in_order()));
    for (output, y) in schema.y.iter().enumerate().filter(|(_, y)| !matches!(y.kind, YKind::Class(_))) {
        let Some(column) = Column::with_far_values(rows, schema.x.len(), output, &y.kind) else { continue };
        let (name, mut constant) = (quoted(&y.name), None);
        for members in series.iter() {
            job.check_cancelled()?;
            match column.constant_nines(members) {
                Some(value) => constant = Some(Axis::Number.text(value)),
                None => {
                    for row in column.unsupported(members) {
                        suspects.insert(rows, row, output, column.is_marker(column.value(row)));
                    }
                }
            }
        }
        if let Some(text) = constant {
            job.note(format_args!(
                "{name} is {text} throughout a series, which is taken as real; if it is no reading, give `na={text}`"
            ));
        }
        let mut found = (0..rows.len()).filter(|&row| column.is_far(row) && suspects.has(rows, row, output));
        let Some(first) = found.next() else { continue };
        let (place, value) = (table.place_of(first)?, column.value(first));
        let what = if column.is_marker_or_code(value) {
            "looks like a marker of a missing value"
        } else {
            "is far from all its other values"
        };
        let more = Some(found.count()).filter(|&more| more > 0).map(|more| format!(" (and {more} more)"));
        let (more, text) = (more.unwrap_or_default(), Axis::Number.text(value));
        let fate = if schema.sets_suspects_aside { "no prediction relies on it; " } else { "" };
        job.warn(
            WarningKind::Reading,
            format_args!(
                "{place}: {name} has {text}{more}, which {what}; {fate}if it is no reading, give `na={text}`"
            ),
        );
    }
    Ok(suspects)
}

/// The values of one output, over all series.
struct Column<'a> {
    rows: &'a Rows,
    /// The number of inputs, without the helpers.
    x_columns: usize,
    output: usize,
    /// The extreme value that recurs as a code would, if there is one. See [`repeated_code`].
    code: Option<f64>,
    /// The least and greatest value that is not far from the rest.
    usual: [f64; 2],
    /// Whether the far values that are not markers are too many to be faults.
    has_many_far: bool,
}

impl<'a> Column<'a> {
    /// Returns the output with its usual range, or `None` if it has too few values or none outside that range.
    fn with_far_values(rows: &'a Rows, x_columns: usize, output: usize, kind: &YKind) -> Option<Self> {
        let values = rows.y.iter().copied().skip(output).step_by(rows.y_dim).filter(|y| !y.is_nan());
        let code = repeated_code(values.clone());
        let is_marker = |value: f64| looks_like_a_marker(value) || Some(value) == code;
        let usual = usual_range(values.clone(), &is_marker, matches!(kind, YKind::Positive))?;
        let mut far = values.filter(|value| !(usual[0]..=usual[1]).contains(value)).peekable();
        far.peek()?;
        let has_many_far = far.filter(|&value| !is_marker(value)).count() > 2 + rows.len() / ROWS_PER_FAULT;
        Some(Self { rows, x_columns, output, code, usual, has_many_far })
    }

    fn value(&self, row: usize) -> f64 {
        self.rows.y(row)[self.output]
    }

    /// Returns how far a row's value is above the usual range. The result is negative below that range, and 0 within
    /// it.
    fn excess(&self, row: usize) -> f64 {
        self.value(row) - self.value(row).clamp(self.usual[0], self.usual[1])
    }

    fn is_far(&self, row: usize) -> bool {
        self.excess(row).abs() > 0.0
    }

    /// Returns whether a far value is taken for a marker, which stays suspect however many consecutive rows have it.
    fn is_marker(&self, value: f64) -> bool {
        looks_like_a_marker(value) || (Some(value) == self.code && looks_invented(value))
    }

    /// Returns whether a value is a common marker or the output's repeated code.
    fn is_marker_or_code(&self, value: f64) -> bool {
        looks_like_a_marker(value) || Some(value) == self.code
    }

    /// Returns the only value of a series if that is far and a run of nines, as for an item that always costs 999.
    fn constant_nines(&self, members: &[usize]) -> Option<f64> {
        let mut read = members.iter().filter(|&&row| !self.value(row).is_nan());
        let first = self.value(*read.next().filter(|&&row| self.is_far(row))?);
        (is_nines(first) && read.all(|&row| self.value(row) == first)).then_some(first)
    }

    /// Returns one row for each far value of a series that its neighbours do not support. `members` are the series'
    /// rows in order of x.
    fn unsupported(&self, members: &[usize]) -> Vec<usize> {
        let mut far = Vec::from_iter((0..members.len()).filter(|&index| self.is_far(members[index])));
        if far.is_empty() {
            return far;
        }
        let value = |index: usize| self.value(members[index]);
        let is_far_marker = |index: usize| self.is_far(members[index]) && self.is_marker(value(index));
        // Only a reading that is not itself a marker can support a far value.
        let can_support = |&index: &usize| !value(index).is_nan() && !is_far_marker(index);
        let supporters = Vec::from_iter((0..members.len()).filter(can_support));
        // A series whose values are all far is just on another scale.
        let may_be_wild = !self.has_many_far && supporters.iter().any(|&index| !self.is_far(members[index]));
        let spans = Vec::from_iter((0..self.x_columns).map(|column| {
            let range = extent(members.iter().map(|&row| self.rows.x(row)[column]));
            range.map_or(0.0, |[low, high]| high - low).max(f64::MIN_POSITIVE)
        }));
        let is_supported = |&index: &usize| {
            let share = if self.is_marker(value(index)) { SUPPORT_FOR_MARKER } else { SUPPORT };
            let before = supporters[..supporters.partition_point(|&other| other < index)].iter().rev();
            let after = supporters[supporters.partition_point(|&other| other <= index)..].iter();
            let (row, row_of) = (members[index], |&other: &usize| members[other]);
            [self.nearest(row, before.map(row_of), &spans), self.nearest(row, after.map(row_of), &spans)]
                .into_iter()
                .flatten()
                .any(|neighbour| self.excess(neighbour) / self.excess(row) >= share)
        };

        far.sort_by(|&a, &b| value(a).total_cmp(&value(b)));
        let (mut unsupported, [mut low, mut high]) = (Vec::new(), self.usual);
        for same in far.chunk_by(|&a, &b| value(a) == value(b)) {
            let (far_value, judged) = (value(same[0]), same.iter().step_by(same.len().div_ceil(MOST_JUDGED)));
            if !may_be_wild && !self.is_marker_or_code(far_value) {
                continue;
            }
            // Of many scattered faults, two may be neighbours by chance, so half of a value's occurrences need support.
            if 2 * judged.clone().filter(|index| is_supported(index)).count() >= judged.count() {
                (low, high) = (low.min(far_value), high.max(far_value));
            } else {
                unsupported.push(members[same[0]]);
            }
        }
        // A value is not far from all others if real ones lie beyond it.
        unsupported
            .retain(|&row| self.is_marker(self.value(row)) || !(low..=high).contains(&self.value(row)));
        unsupported
    }

    /// Returns the row of `others` that is nearest to `row`, with each x column divided by its span. `others` must lead
    /// away from `row` along the first x column.
    fn nearest(&self, row: usize, others: impl Iterator<Item = usize>, spans: &[f64]) -> Option<usize> {
        let (mut least, mut nearest) = (f64::INFINITY, None);
        for other in others.take(MOST_SEARCHED) {
            let square = |column: usize| {
                ((self.rows.x(other)[column] - self.rows.x(row)[column]) / spans[column]).powi(2)
            };
            if square(0) >= least {
                break;
            }
            let distance: f64 = (0..spans.len()).map(square).sum();
            if distance < least {
                (least, nearest) = (distance, Some(other));
            }
        }
        nearest
    }
}

/// Returns the least or the greatest value if it looks like a code: it is not zero, it recurs, and it is far from the
/// other values, of which there are more.
fn repeated_code(values: impl Iterator<Item = f64> + Clone) -> Option<f64> {
    let is_code = |&code: &f64| {
        let others = values.clone().filter(|&value| value != code);
        let Some([low, high]) = extent(others.clone())
            .filter(|[low, high]| (low - code).max(code - high) > CODE_RANGES * (high - low))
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

/// Returns the range of the values that are neither wild nor distant markers, or `None` if there are too few to tell.
/// With `log`, wild values are judged by their logarithms.
fn usual_range(
    values: impl Iterator<Item = f64> + Clone,
    looks_like_a_marker: &dyn Fn(f64) -> bool,
    log: bool,
) -> Option<[f64; 2]> {
    let transform = move |value: f64| if log { value.ln() } else { value };
    let plain = values.clone().filter(|&value| !looks_like_a_marker(value));
    let mut sample: Vec<f64> =
        plain.clone().step_by((plain.clone().count() / 2000) | 1).map(transform).collect();
    sample.sort_unstable_by(f64::total_cmp);
    // A twentieth of the sample is cut from each end, which leaves the middle 90%.
    let margin = Some(sample.len().div_ceil(20)).filter(|_| sample.len() >= LEAST_VALUES)?;
    let (low, high) = (sample[margin], sample[sample.len() - 1 - margin]);
    let beyond = |value: f64| (low - transform(value)).max(transform(value) - high) / (high - low);
    let farthest_other =
        plain.clone().map(beyond).filter(|&widths| widths <= WILD_WIDTHS).fold(0.0, f64::max);
    let may_have_wild = high > low && farthest_other < OTHERS_WIDTHS;
    let [least, most] = extent(plain.filter(|&value| !may_have_wild || beyond(value) <= WILD_WIDTHS))?;
    // A marker lies further from the readings than they do from each other. A value that is nearer counts as real.
    let near = |value: &f64| {
        looks_like_a_marker(*value)
            && (least - value).max(value - most)
                <= (most - least) * if value.abs() < 999.0 { 2.0 } else { 1.0 }
    };
    extent(values.filter(near).chain([least, most]))
}
