//! What each column of a table holds, for a verb that is told no names.

use super::convention::{Convention, shown_by};
use super::names::trim;
use super::number::{Missing, any_number};
use super::{Cell, Columns, DateOrder, Decimal, OpenTable};
use crate::{Job, Result};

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
            Cell::Text(text) if missing.is_text(trim(text)) => return Self::Missing,
            // Most cells are told by their shape, which is much quicker than trying each reading.
            Cell::Text(text) if text.contains(':') => None,
            Cell::Text(text) => any_number(trim(text)),
        };
        let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];
        match value {
            Some(value) if value.is_nan() || missing.is_number(value) => Self::Missing,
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
    /// How many numbers are above, and below, the one before.
    pub rises: usize,
    pub falls: usize,
    /// The first cell that is no number and no time.
    pub first_word: Option<String>,
    pub decimal: Option<Decimal>,
    /// Whether any cell differs from the first.
    pub varies: bool,
    first: Option<String>,
    last: Option<f64>,
}

/// For each column of the header.
pub fn contents(job: &mut Job, table: &OpenTable, columns: &Columns) -> Result<Vec<Content>> {
    let (missing, mut all) =
        (Missing::of_columns(&columns.na, table), vec![Content::default(); table.header.len()]);
    let (mut pass, mut rows) = (table.pass(), 0usize);
    while let Some(row) = pass.next_row()? {
        for (column, own) in all.iter_mut().enumerate() {
            let (bare, cell) = (row.bare(column), row.cell(column));
            let cell = if let Cell::Text(_) = cell { Cell::Text(&bare) } else { cell };
            own.varies = own.varies || *own.first.get_or_insert_with(|| bare.to_string()) != bare;
            match Kind::of(cell, &missing[column]) {
                Kind::Missing => own.missing += 1,
                Kind::Time => own.times += 1,
                Kind::Word => {
                    own.words += 1;
                    own.first_word.get_or_insert_with(|| trim(&cell.text()).into());
                }
                Kind::Number(value) => {
                    let last = own.last.replace(value).unwrap_or(value);
                    own.stamps += usize::from(
                        own.stamps == own.numbers
                            && !columns.no_stamps
                            && super::time::stamp(&bare).is_some(),
                    );
                    own.has_codes |= bare.len() > 1
                        && bare.starts_with('0')
                        && bare.bytes().all(|byte| byte.is_ascii_digit());
                    own.numbers += 1;
                    own.rises += usize::from(value > last);
                    own.falls += usize::from(value < last);
                    if let (None, Cell::Text(text)) = (own.decimal, cell) {
                        own.decimal = shown_by(trim(text));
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

/// The mark that the table's numbers are written with. Where none shows it, semicolons speak for a comma.
pub fn decimal_mark(table: &OpenTable, contents: &[Content], columns: &Columns) -> Decimal {
    let usual = if table.has_semicolons() { Decimal::Comma } else { Decimal::Point };
    columns.decimal.or_else(|| contents.iter().find_map(|own| own.decimal)).unwrap_or(usual)
}
