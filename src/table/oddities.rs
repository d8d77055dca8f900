//! Warns of input that can be read, but perhaps not as it was meant.

use super::names::{Names, trim};
use super::pass::Row;
use super::{Cell, OpenTable, XColumn};
use crate::text::quoted;
use crate::{Axis, Job, WarningKind};

/// Watches a table's rows for one that is too short and for a last row of totals. Each gets one warning at most.
#[derive(Default)]
pub struct Oddities {
    seen_short: bool,
    /// The number of rows that start with a word such as "Total".
    totals: usize,
    ends_in_total: bool,
}

impl Oddities {
    /// Checks the next row. `ys` are the table's columns that hold the outputs.
    pub fn check(&mut self, job: &mut Job, row: &Row, ys: &[usize]) {
        const TOTALS: [&str; 6] = ["total", "totals", "grand total", "sum", "average", "mean"];
        if !self.seen_short && ys.iter().any(|&column| column >= row.width()) {
            self.seen_short = true;
            job.warn(
                WarningKind::Reading,
                format_args!("{}: the row has too few cells; its last are taken as empty", row.place().words),
            );
        }
        let Cell::Text(first) = row.cell(0) else { return };
        let first = trim(first).trim_end_matches(':');
        self.ends_in_total = TOTALS.iter().any(|word| word.eq_ignore_ascii_case(first));
        self.totals += usize::from(self.ends_in_total);
    }

    /// Warns if the last row, and no other, starts with a word such as "Total". A series of that name would have more
    /// rows.
    pub fn finish(self, job: &mut Job, table: &OpenTable) {
        if self.ends_in_total && self.totals == 1 {
            job.warn(
                WarningKind::Reading,
                format_args!(
                    "{}: the last row is read as a point; if it holds totals, delete it",
                    table.name
                ),
            );
        }
    }
}

/// Warns if two names were probably meant as one. `what` says what they name, in the plural.
pub fn warn_of_lookalikes(job: &mut Job, names: &Names, what: &str) {
    if let Some((a, b)) = names.lookalikes() {
        job.warn(
            WarningKind::Reading,
            format_args!("{} and {} look alike, but are taken as two {what}", quoted(a), quoted(b)),
        );
    }
}

/// Warns if only one of the `known` column and the axis `found` in `table` has an offset from UTC, and that is not
/// zero.
pub fn warn_of_offsets(job: &mut Job, table: &OpenTable, known: &XColumn, found: Option<Axis>) {
    if let (Some(Axis::Date { offset: a }), Some(Axis::Date { offset: b })) = (known.axis, found)
        && a.xor(b).is_some_and(|offset| offset != 0)
    {
        let (name, file) = (quoted(&known.name), table.name);
        job.warn(WarningKind::Reading, format_args!(
            "{name} has an offset in {file} or in what came before, not both; times with none are taken as UTC"
        ));
    }
}
