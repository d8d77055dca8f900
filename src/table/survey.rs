//! What each column of a table holds, for a verb that is told no names.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use super::convention::{Convention, shown_by};
use super::levels::Levels;
use super::names::trim;
use super::number::{Missing, any_number, without_limit_sign};
use super::{Cell, Columns, DateOrder, Decimal, Declared, LONGEST_NUMBER, MAX_MAGNITUDE, OpenTable};
use crate::{Axis, Job, Result};

/// The rows in which a column's distinct times are counted.
const COUNTED_ROWS: usize = 50_000;
/// The times of a column that show whether it is in order.
const ORDERED_TIMES: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Missing,
    Number(f64),
    Time,
    Word,
}

impl Kind {
    pub(super) fn of(cell: Cell, missing: &Missing) -> Self {
        let value = match cell {
            Cell::Number { value, axis, .. } if !axis.is_number() && !value.is_nan() => return Self::Time,
            Cell::Number { value, .. } => Some(value),
            Cell::Text(text) if text.len() > LONGEST_NUMBER => return Self::Word,
            Cell::Text(text) if missing.is_text(trim(text)) => return Self::Missing,
            // Most cells are told by their shape, which is much quicker than trying each reading.
            Cell::Text(text) if text.contains(':') => None,
            Cell::Text(text) => any_number(without_limit_sign(trim(text))),
        };
        let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];
        match value {
            Some(value) if value.is_nan() || missing.is_number(value) => Self::Missing,
            // It cannot be used, so its column is no helper and is left as it is.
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

/// Counts of one column's cells.
#[derive(Debug, Clone, Default)]
pub struct Content {
    pub missing: usize,
    pub numbers: usize,
    /// The numbers from the first on that are times such as 20230120.
    pub stamps: usize,
    pub times: usize,
    pub words: usize,
    /// Whether any number is written as 007 is.
    pub has_codes: bool,
    pub levels: Levels,
    /// How many numbers or first times are above, and below, the one before.
    pub rises: usize,
    pub falls: usize,
    /// The first cell that is no number and no time.
    pub first_word: Option<String>,
    pub decimal: Option<Decimal>,
    /// Whether any cell differs from the first.
    pub varies: bool,
    /// Whether its times have no dates.
    pub is_time_of_day: bool,
    first: Option<String>,
    last: Option<f64>,
    /// Hashes of the times and stamps in the first rows.
    seen: HashSet<u64>,
}

impl Content {
    /// Returns whether it has numbers and nothing else, and they are no times.
    pub fn is_numeric(&self) -> bool {
        self.numbers > 0 && self.words + self.times == 0 && !self.is_time()
    }

    fn follow(&mut self, value: f64) {
        let last = self.last.replace(value).unwrap_or(value);
        self.rises += usize::from(value > last);
        self.falls += usize::from(value < last);
    }

    /// The share of its steps that go against its direction: 0 for a log, and a half for shuffled rows.
    pub fn disorder(&self) -> f64 {
        self.rises.min(self.falls) as f64 / (self.rises + self.falls).max(1) as f64
    }

    /// Whether it holds dates, times or compact stamps.
    pub fn is_time(&self) -> bool {
        self.times > self.numbers + self.words
            || (self.stamps > 1 && self.stamps == self.numbers && self.missing == 0)
    }

    /// Whether it holds numbers, and has no gap.
    pub fn is_complete(&self) -> bool {
        self.numbers > self.words && self.missing == 0
    }

    /// Whether, besides, they only rise or only fall.
    pub fn is_monotonic(&self) -> bool {
        self.is_complete() && self.rises.max(self.falls) + 1 == self.numbers
    }

    /// The number of different values in the first rows, for times and for monotonic numbers.
    pub fn distinct(&self) -> usize {
        if self.is_time() { self.seen.len() } else { self.numbers.min(COUNTED_ROWS) }
    }
}

/// For each column of the header.
pub fn contents(job: &mut Job, table: &OpenTable, columns: &Columns) -> Result<Vec<Content>> {
    let (missing, mut all) =
        (Missing::of_columns(&columns.na, table), vec![Content::default(); table.header.len()]);
    let mut open = table.light_columns();
    open.extend(
        columns.y.iter().filter_map(|name| table.column(name).ok()).filter(|&column| table.is_bulky(column)),
    );
    table.check_size(open.len())?;
    for column in (0..all.len()).filter(|&column| table.is_bulky(column) && !open.contains(&column)) {
        (all[column].words, all[column].varies) = (1, true);
    }
    let (mut pass, mut rows, hasher) = (table.pass_over(open.iter().copied()), 0usize, RandomState::new());
    while let Some(row) = pass.next_row()? {
        for &column in &open {
            let own = &mut all[column];
            let (bare, cell) = (row.bare(column), row.cell(column));
            let cell = if let Cell::Text(_) = cell { Cell::Text(&bare) } else { cell };
            own.varies = own.varies || *own.first.get_or_insert_with(|| bare.to_string()) != bare;
            match Kind::of(cell, &missing[column]) {
                Kind::Missing => own.missing += 1,
                Kind::Time => {
                    let read = || DateOrder::USUAL.iter().find_map(|order| order.read(&bare));
                    if let Some((seconds, axis)) = (own.times < ORDERED_TIMES).then(read).flatten() {
                        own.is_time_of_day = axis == Axis::TimeOfDay;
                        own.follow(seconds);
                    }
                    own.times += 1;
                    own.seen.extend((rows < COUNTED_ROWS).then(|| hasher.hash_one(&bare)));
                }
                Kind::Word => {
                    own.words += 1;
                    own.first_word.get_or_insert_with(|| trim(&cell.text()).into());
                }
                Kind::Number(value) => {
                    own.follow(value);
                    own.levels.add(value);
                    own.stamps += usize::from(
                        own.stamps == own.numbers
                            && !columns.no_stamps
                            && super::time::stamp(&bare).is_some(),
                    );
                    own.has_codes |= bare.len() > 1
                        && table.declared(column) != Some(Declared::Padded)
                        && bare.starts_with('0')
                        && bare.bytes().all(|byte| byte.is_ascii_digit());
                    own.numbers += 1;
                    own.seen.extend(
                        (rows < COUNTED_ROWS && own.stamps == own.numbers).then(|| hasher.hash_one(&bare)),
                    );
                    if let (None, Cell::Text(text)) = (own.decimal, cell) {
                        own.decimal = shown_by(without_limit_sign(trim(text)));
                    }
                }
            }
        }
        rows += 1;
        if rows.is_multiple_of(1 << 16) {
            job.go_on()?;
        }
    }
    Ok(all)
}

/// Calls `visit` with each row's number and its numbers in the `wanted` columns: NaN where a cell holds none.
pub fn for_each_row(
    table: &OpenTable,
    columns: &Columns,
    wanted: &[usize],
    mut visit: impl FnMut(usize, &[f64]),
) -> Result<()> {
    let (missing, mut numbers) = (Missing::of_columns(&columns.na, table), vec![0.0; wanted.len()]);
    let mut pass = table.pass_over(wanted.iter().copied());
    while let Some(row) = pass.next_row()? {
        for (number, &column) in numbers.iter_mut().zip(wanted) {
            let kind = match row.cell(column) {
                Cell::Text(_) => Kind::of(Cell::Text(&row.bare(column)), &missing[column]),
                cell => Kind::of(cell, &missing[column]),
            };
            *number = if let Kind::Number(value) = kind { value } else { f64::NAN };
        }
        visit(row.number(), &numbers);
    }
    Ok(())
}

/// The mark that the table's numbers are written with. Where none shows it, semicolons speak for a comma.
pub fn decimal_mark(table: &OpenTable, contents: &[Content], columns: &Columns) -> Decimal {
    let usual = if table.has_semicolons() { Decimal::Comma } else { Decimal::Point };
    let declared = || (0..contents.len()).find_map(|column| Decimal::declared(table, column));
    columns.decimal.or_else(declared).or_else(|| contents.iter().find_map(|own| own.decimal)).unwrap_or(usual)
}
