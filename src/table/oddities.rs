//! What can be read, but perhaps not as it was meant.

use super::names::{Names, trim};
use super::pass::Row;
use super::{Cell, OpenTable, XColumn};
use crate::text::quoted;
use crate::{Axis, Job, WarningKind};

/// Of rows. Each kind gets one warning.
#[derive(Default)]
pub struct Oddities {
    seen_short: bool,
    totals: usize,
    ends_in_total: bool,
}

impl Oddities {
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

    /// A series called Total has more rows than the last.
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

pub fn warn_of_lookalikes(job: &mut Job, names: &Names, what: &str) {
    if let Some((a, b)) = names.lookalikes() {
        job.warn(
            WarningKind::Reading,
            format_args!("{} and {} look alike, but are taken as two {what}", quoted(a), quoted(b)),
        );
    }
}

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
