//! Readings that are likely markers of a missing value, or wild.

use std::collections::HashMap;

use super::{OpenTable, Rows, Schema, YKind};
use crate::model::extent;
use crate::text::quoted;
use crate::{Axis, Job, Result, WarningKind};

const LEAST_VALUES: usize = 8;
/// A wild value is this many widths of the middle 90% beyond that, where no other value is even so far: a flood has flanks.
const WIDTHS: f64 = 15.0;
const OTHERS: f64 = 4.0;
/// A neighbour agrees with a far value if it lies at least this share as far out, as the flank of a flood does.
const AGREES: f64 = 0.1;
/// The same for a value that looks like a marker: a price of 999 beside one of 899.
const AGREES_WITH_MARKER: f64 = 0.75;
/// A value that recurs is judged at so many of its places.
const JUDGED: usize = 64;
/// With several x columns, a neighbour is sought among so many rows on each side, which keeps the time linear.
const SEARCHED: usize = 2048;
/// Besides runs of nines.
const MARKERS: [f64; 12] =
    [-32768.0, -32767.0, 32767.0, 65535.0, -3276.8, 3276.7, 6553.5, -127.0, -6999.0, 6999.0, -7999.0, 7999.0];

fn is_nines(value: f64) -> bool {
    [99.0, 99.9, 99.99, 999.0, 999.9, 999.99, 9999.0, 9999.9, 9999.99, 99_999.0, 999_999.0, 9_999_999.0]
        .contains(&value)
}

fn looks_like_a_marker(value: f64) -> bool {
    is_nines(value.abs()) || MARKERS.contains(&value) || value.abs() >= 1e19
}

/// A recurring value such as -1 or 888 was chosen by a programmer. One such as 1500 may be a pump at full power.
fn is_made_up(code: f64) -> bool {
    let digits = code.to_string().into_bytes();
    code < 0.0 || (digits.len() >= 3 && digits.iter().all(|&digit| digit == digits[0]))
}

/// The values that a warning has cast doubt on, each for one series and output, and whether each looks like a marker.
#[derive(Clone, Default)]
pub struct Suspects(HashMap<(u32, usize, u64), bool>);

impl Suspects {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a row's value is one. It goes by the value, so `rows` may have gained or lost some since they were read.
    pub fn has(&self, rows: &Rows, row: usize, output: usize) -> bool {
        self.0.contains_key(&Self::key(rows, row, output))
    }

    /// Whether it is one that stands for no reading at all, rather than a reading that may be real.
    pub fn has_marker(&self, rows: &Rows, row: usize, output: usize) -> bool {
        self.0.get(&Self::key(rows, row, output)) == Some(&true)
    }

    fn key(rows: &Rows, row: usize, output: usize) -> (u32, usize, u64) {
        (rows.series[row], output, rows.y(row)[output].to_bits())
    }
}

/// Finds them, and warns of each output that has some.
pub fn check(job: &mut Job, schema: &Schema, table: &OpenTable, rows: &Rows) -> Result<Suspects> {
    let (mut suspects, series) = (Suspects::default(), std::cell::LazyCell::new(|| rows.in_order()));
    for (output, y) in schema.y.iter().enumerate().filter(|(_, y)| !matches!(y.kind, YKind::Class(_))) {
        let Some(column) = Column::with_far_values(rows, schema.x.len(), output, &y.kind) else { continue };
        let (name, mut constant) = (quoted(&y.name), None);
        for members in series.iter() {
            job.go_on()?;
            match column.constant_nines(members) {
                Some(value) => constant = Some(Axis::Number.text(value)),
                None => {
                    let doubted = column.doubted(members).into_iter();
                    suspects.0.extend(
                        doubted
                            .map(|row| (Suspects::key(rows, row, output), column.marks(column.value(row)))),
                    );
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
        let what = if column.recurs_or_marks(value) {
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

/// One output, over all series.
struct Column<'a> {
    rows: &'a Rows,
    x_columns: usize,
    output: usize,
    /// See [`repeated_code`].
    code: Option<f64>,
    /// The least and greatest value that is not far from the rest.
    usual: [f64; 2],
    /// Whether the far values, markers aside, are too many to be faults.
    has_many: bool,
}

impl<'a> Column<'a> {
    fn with_far_values(rows: &'a Rows, x_columns: usize, output: usize, kind: &YKind) -> Option<Self> {
        let values = rows.y.iter().copied().skip(output).step_by(rows.y_dim).filter(|y| !y.is_nan());
        let code = repeated_code(values.clone());
        let is_marker = |value: f64| looks_like_a_marker(value) || Some(value) == code;
        let usual = usual_range(values.clone(), &is_marker, matches!(kind, YKind::Positive))?;
        let mut far = values.filter(|value| !(usual[0]..=usual[1]).contains(value)).peekable();
        far.peek()?;
        let has_many = far.filter(|&value| !is_marker(value)).count() > 2 + rows.len() / 50;
        Some(Self { rows, x_columns, output, code, usual, has_many })
    }

    fn value(&self, row: usize) -> f64 {
        self.rows.y(row)[self.output]
    }

    /// How far a row's value is above the usual ones, or with a minus sign, below them.
    fn excess(&self, row: usize) -> f64 {
        self.value(row) - self.value(row).clamp(self.usual[0], self.usual[1])
    }

    fn is_far(&self, row: usize) -> bool {
        self.excess(row).abs() > 0.0
    }

    /// Whether a far value stays doubtful however often it comes in a row.
    fn marks(&self, value: f64) -> bool {
        looks_like_a_marker(value) || (Some(value) == self.code && is_made_up(value))
    }

    fn recurs_or_marks(&self, value: f64) -> bool {
        looks_like_a_marker(value) || Some(value) == self.code
    }

    /// The one value of a series such as an item that always costs 999.
    fn constant_nines(&self, members: &[usize]) -> Option<f64> {
        let mut read = members.iter().filter(|&&row| !self.value(row).is_nan());
        let first = self.value(*read.next().filter(|&&row| self.is_far(row))?);
        (is_nines(first) && read.all(|&row| self.value(row) == first)).then_some(first)
    }

    /// A row for each far value of a series that its neighbours do not bear out. `members` are in order.
    fn doubted(&self, members: &[usize]) -> Vec<usize> {
        let mut far = Vec::from_iter((0..members.len()).filter(|&index| self.is_far(members[index])));
        if far.is_empty() {
            return far;
        }
        let value = |index: usize| self.value(members[index]);
        let is_marker = |index: usize| self.is_far(members[index]) && self.marks(value(index));
        let is_witness = |&index: &usize| !value(index).is_nan() && !is_marker(index);
        let witnesses = Vec::from_iter((0..members.len()).filter(is_witness));
        // A series may be on a scale of its own.
        let may_be_wild = !self.has_many && witnesses.iter().any(|&index| !self.is_far(members[index]));
        let spans = Vec::from_iter((0..self.x_columns).map(|column| {
            let own = extent(members.iter().map(|&row| self.rows.x(row)[column]));
            own.map_or(0.0, |[low, high]| high - low).max(f64::MIN_POSITIVE)
        }));
        let is_borne_out = |&index: &usize| {
            let share = if self.marks(value(index)) { AGREES_WITH_MARKER } else { AGREES };
            let before = witnesses[..witnesses.partition_point(|&other| other < index)].iter().rev();
            let after = witnesses[witnesses.partition_point(|&other| other <= index)..].iter();
            let (row, row_of) = (members[index], |&other: &usize| members[other]);
            [self.nearest(row, before.map(row_of), &spans), self.nearest(row, after.map(row_of), &spans)]
                .into_iter()
                .flatten()
                .any(|neighbour| self.excess(neighbour) / self.excess(row) >= share)
        };

        far.sort_by(|&a, &b| value(a).total_cmp(&value(b)));
        let (mut doubted, [mut low, mut high]) = (Vec::new(), self.usual);
        for same in far.chunk_by(|&a, &b| value(a) == value(b)) {
            let (own, judged) = (value(same[0]), same.iter().step_by(same.len().div_ceil(JUDGED)));
            if !may_be_wild && !self.recurs_or_marks(own) {
                continue;
            }
            // Of many scattered faults, two may be neighbours by chance.
            if 2 * judged.clone().filter(|index| is_borne_out(index)).count() >= judged.count() {
                (low, high) = (low.min(own), high.max(own));
            } else {
                doubted.push(members[same[0]]);
            }
        }
        // A value is not far from all others if real ones lie beyond it.
        doubted.retain(|&row| self.marks(self.value(row)) || !(low..=high).contains(&self.value(row)));
        doubted
    }

    /// The nearest to `row` of `others`, which lead away from it along the first x column.
    fn nearest(&self, row: usize, others: impl Iterator<Item = usize>, spans: &[f64]) -> Option<usize> {
        let (mut least, mut nearest) = (f64::INFINITY, None);
        for other in others.take(SEARCHED) {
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
