//! Finds what each column of a table holds, so that a verb can choose columns that the user did not name.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use super::convention::{Convention, shown_by};
use super::levels::Levels;
use super::names::trim;
use super::number::{Missing, any_number, without_limit_sign};
use super::{Cell, Columns, DateOrder, Decimal, Declared, LONGEST_NUMBER, MAX_MAGNITUDE, OpenTable};
use crate::{Axis, Job, Result};

/// The number of first rows in which a column's distinct times are counted.
const COUNTED_ROWS: usize = 50_000;
/// The number of a column's first times that are read to see whether it is in order.
const ORDERED_TIMES: usize = 1000;
/// The number of rows between checks of whether the job was cancelled.
const ROWS_BETWEEN_CHECKS: usize = 1 << 16;

/// What one cell holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Missing,
    Number(f64),
    Time,
    Word,
}

impl Kind {
    /// Classifies a cell, which may be written under any convention.
    pub(super) fn of(cell: Cell, missing: &Missing) -> Self {
        let value = match cell {
            Cell::Number { value, axis, .. } if !axis.is_number() && !value.is_nan() => return Self::Time,
            Cell::Number { value, .. } => Some(value),
            Cell::Text(text) if text.len() > LONGEST_NUMBER => return Self::Word,
            Cell::Text(text) if missing.is_text(trim(text)) => return Self::Missing,
            // Text with a colon is no number. Seeing that is much quicker than trying to parse it.
            Cell::Text(text) if text.contains(':') => None,
            Cell::Text(text) => any_number(without_limit_sign(trim(text))),
        };
        let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];
        match value {
            Some(value) if value.is_nan() || missing.is_number(value) => Self::Missing,
            // A number this large cannot be used. It counts as a word, so that its column is no helper and is left as
            // it is.
            Some(value) if value.abs() > MAX_MAGNITUDE => {
                if missing.is_text(&value.to_string()) {
                    Self::Missing
                } else {
                    Self::Word
                }
            }
            Some(value) => Self::Number(value),
            None if orders.iter().any(|order| order.read(trim(&cell.text())).is_some()) => Self::Time,
            None => Self::Word,
        }
    }
}

/// A summary of one column, with the counts of each kind of cell.
#[derive(Debug, Clone, Default)]
pub struct Content {
    pub missing: usize,
    pub numbers: usize,
    /// The count of consecutive numbers, from the first on, that are compact stamps such as 20230120.
    pub stamps: usize,
    pub times: usize,
    pub words: usize,
    /// Whether any number has a leading zero, as the code 007 has.
    pub has_codes: bool,
    pub levels: Levels,
    /// The count of numbers, and of the first times, that are above the one before.
    pub rises: usize,
    /// The count of numbers, and of the first times, that are below the one before.
    pub falls: usize,
    /// The first cell that is no number and no time.
    pub first_word: Option<String>,
    /// The decimal mark of the first number that shows one.
    pub decimal: Option<Decimal>,
    /// Whether any cell differs from the first.
    pub varies: bool,
    /// Whether its times have no dates.
    pub is_time_of_day: bool,
    /// The text of the first cell.
    first: Option<String>,
    /// The previous number or time.
    last: Option<f64>,
    /// Hashes of the times and stamps in the first rows.
    seen: HashSet<u64>,
}

impl Content {
    /// Returns whether the column has numbers and nothing else, and they are not compact stamps.
    pub fn is_numeric(&self) -> bool {
        self.numbers > 0 && self.words + self.times == 0 && !self.is_time()
    }

    /// Counts the step from the previous value to this one as a rise or a fall.
    fn count_step(&mut self, value: f64) {
        let last = self.last.replace(value).unwrap_or(value);
        self.rises += usize::from(value > last);
        self.falls += usize::from(value < last);
    }

    /// Returns the share of the column's steps that go against its direction: 0 for a log, and a half for shuffled
    /// rows.
    pub fn disorder(&self) -> f64 {
        self.rises.min(self.falls) as f64 / (self.rises + self.falls).max(1) as f64
    }

    /// Returns whether the column holds dates, times or compact stamps.
    pub fn is_time(&self) -> bool {
        self.times > self.numbers + self.words
            || (self.stamps > 1 && self.stamps == self.numbers && self.missing == 0)
    }

    /// Returns whether the column has more numbers than words, and no missing value.
    pub fn is_complete(&self) -> bool {
        self.numbers > self.words && self.missing == 0
    }

    /// Returns whether the column is complete, and its numbers only rise or only fall.
    pub fn is_monotonic(&self) -> bool {
        self.is_complete() && self.rises.max(self.falls) + 1 == self.numbers
    }

    /// Returns the number of different values in the first rows. It is right only for times and for monotonic numbers.
    pub fn distinct(&self) -> usize {
        if self.is_time() { self.seen.len() } else { self.numbers.min(COUNTED_ROWS) }
    }
}

/// Reads the table, and returns a summary of each column of the header. A bulky column that is not an output is not
/// read, and counts as text.
pub fn contents(job: &mut Job, table: &OpenTable, columns: &Columns) -> Result<Vec<Content>> {
    let (missing, mut all) = (columns.missing_markers(table), vec![Content::default(); table.header.len()]);
    let mut surveyed = table.light_columns();
    surveyed.extend(
        columns.y.iter().filter_map(|name| table.column(name).ok()).filter(|&column| table.is_bulky(column)),
    );
    table.check_size(surveyed.len())?;
    for column in (0..all.len()).filter(|&column| table.is_bulky(column) && !surveyed.contains(&column)) {
        (all[column].words, all[column].varies) = (1, true);
    }
    let (mut pass, mut rows, hasher) =
        (table.pass_over(surveyed.iter().copied()), 0usize, RandomState::new());
    while let Some(row) = pass.next_row()? {
        for &column in &surveyed {
            let content = &mut all[column];
            let (bare, cell) = (row.without_unit(column), row.cell(column));
            let cell = if let Cell::Text(_) = cell { Cell::Text(&bare) } else { cell };
            content.varies = content.varies || *content.first.get_or_insert_with(|| bare.to_string()) != bare;
            match Kind::of(cell, &missing[column]) {
                Kind::Missing => content.missing += 1,
                Kind::Time => {
                    let read = || DateOrder::USUAL.iter().find_map(|order| order.read(&bare));
                    if let Some((seconds, axis)) = (content.times < ORDERED_TIMES).then(read).flatten() {
                        content.is_time_of_day = axis == Axis::TimeOfDay;
                        content.count_step(seconds);
                    }
                    content.times += 1;
                    content.seen.extend((rows < COUNTED_ROWS).then(|| hasher.hash_one(&bare)));
                }
                Kind::Word => {
                    content.words += 1;
                    content.first_word.get_or_insert_with(|| trim(&cell.text()).into());
                }
                Kind::Number(value) => {
                    content.count_step(value);
                    content.levels.add(value);
                    content.stamps += usize::from(
                        content.stamps == content.numbers
                            && !columns.no_stamps
                            && super::time::stamp(&bare).is_some(),
                    );
                    content.has_codes |= bare.len() > 1
                        && table.declared(column) != Some(Declared::Padded)
                        && bare.starts_with('0')
                        && bare.bytes().all(|byte| byte.is_ascii_digit());
                    content.numbers += 1;
                    content.seen.extend(
                        (rows < COUNTED_ROWS && content.stamps == content.numbers)
                            .then(|| hasher.hash_one(&bare)),
                    );
                    if let (None, Cell::Text(text)) = (content.decimal, cell) {
                        content.decimal = shown_by(without_limit_sign(trim(text)));
                    }
                }
            }
        }
        rows += 1;
        if rows.is_multiple_of(ROWS_BETWEEN_CHECKS) {
            job.check_cancelled()?;
        }
    }
    Ok(all)
}

/// Calls `visit` with each row's index and its numbers in the `wanted` columns. A cell that holds no number gives NaN.
pub fn for_each_row(
    table: &OpenTable,
    columns: &Columns,
    wanted: &[usize],
    mut visit: impl FnMut(usize, &[f64]),
) -> Result<()> {
    let (missing, mut numbers) = (columns.missing_markers(table), vec![0.0; wanted.len()]);
    let mut pass = table.pass_over(wanted.iter().copied());
    while let Some(row) = pass.next_row()? {
        for (number, &column) in numbers.iter_mut().zip(wanted) {
            let kind = match row.cell(column) {
                Cell::Text(_) => Kind::of(Cell::Text(&row.without_unit(column)), &missing[column]),
                cell => Kind::of(cell, &missing[column]),
            };
            *number = if let Kind::Number(value) = kind { value } else { f64::NAN };
        }
        visit(row.number(), &numbers);
    }
    Ok(())
}

/// Returns the decimal mark of the table's numbers. If no number shows it, a file with semicolons is taken to have a
/// decimal comma.
pub fn decimal_mark(table: &OpenTable, contents: &[Content], columns: &Columns) -> Decimal {
    let usual = if table.has_semicolons() { Decimal::Comma } else { Decimal::Point };
    let declared = || (0..contents.len()).find_map(|column| Decimal::declared(table, column));
    columns
        .decimal
        .or_else(declared)
        .or_else(|| contents.iter().find_map(|content| content.decimal))
        .unwrap_or(usual)
}
