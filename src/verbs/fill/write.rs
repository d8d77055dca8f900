//! Writes a table back with its gaps filled.

use jiff::tz::TimeZone;

use super::gaps::Fills;
use crate::table::{Cell, Row, Sink, YColumn, YKind};
use crate::verbs::columns::earlier::EarlierFill;
use crate::verbs::question::Question;
use crate::verbs::results::write_header;
use crate::{Axis, Decimal, Job, Result};

/// Writes the table with the fills in its gaps, followed by the columns of sds and probabilities.
pub fn write(
    job: &mut Job,
    question: &Question,
    fills: Option<&Fills>,
    earlier: &[EarlierFill],
    decimal: Decimal,
    out: &mut dyn Sink,
) -> Result<()> {
    let Question { schema, targets, .. } = question;
    let Some((table, added)) = targets.table() else { unreachable!("the targets are the table's own rows") };
    let (mut outputs, mut names) = (vec![None; table.header.len()], Vec::new());
    for (output, y) in schema.y.iter().enumerate().filter(|_| fills.is_some()) {
        let column = table.column(&y.name)?;
        outputs[column] = Some(output);
        let name = table.header[column].trim();
        match &y.kind {
            YKind::Class(labels) => names.extend(labels.iter().map(|label| format!("{name}_p_{label}"))),
            _ => names.push(format!("{name}_sd")),
        }
    }
    // The sds and probabilities of an earlier run are replaced by the new ones.
    let (mut redone, mut dropped) = (vec![&[][..]; outputs.len()], vec![false; outputs.len()]);
    for earlier_fill in
        earlier.iter().filter(|earlier_fill| matches!(outputs.get(earlier_fill.column), Some(Some(_))))
    {
        redone[earlier_fill.column] = &earlier_fill.rows;
        earlier_fill
            .added
            .iter()
            .filter(|&&added| added < outputs.len())
            .for_each(|&added| dropped[added] = true);
    }
    out.follow(table.separator(), decimal);
    write_header(job, out, &without(&table.header, &dropped), &names)?;
    let fill_at = |row: usize, output: usize| {
        fills?.get(row, output).filter(|_| question.rows().y(row)[output].is_nan())
    };
    let value = &|row: usize, column: usize| {
        let fill = fill_at(row, (*outputs.get(column)?)?).map(|fill| fill.mean);
        // An earlier fill that is not redone must not pass for a reading.
        let was_filled = || {
            added
                .binary_search(&(row as u32))
                .is_err_and(|before| redone[column].binary_search(&(row - before)).is_ok())
        };
        Some((fill.or_else(|| was_filled().then_some(f64::NAN))?, &schema.y[outputs[column]?]))
    };
    targets.write_rows(
        schema,
        &mut InPlace { out, value, dropped: &dropped, decimal, units: &table.units, row: 0, column: 0 },
        |row, out| {
            for (output, y) in schema.y.iter().enumerate().filter(|_| fills.is_some()) {
                match (&y.kind, fill_at(row, output)) {
                    (YKind::Class(_), Some(fill)) => {
                        fill.probabilities.iter().try_for_each(|&probability| out.number(probability))?
                    }
                    (YKind::Class(labels), None) => {
                        (0..labels.len()).try_for_each(|_| out.number(f64::NAN))?
                    }
                    (_, fill) => out.number(fill.map_or(f64::NAN, |fill| fill.sd))?,
                }
            }
            Ok(())
        },
    )
}

/// Returns the `columns` that are not `dropped`.
fn without<T: Clone>(columns: &[T], dropped: &[bool]) -> Vec<T> {
    columns.iter().zip(dropped).filter(|(_, dropped)| !**dropped).map(|(column, _)| column.clone()).collect()
}

/// A sink that puts the fills into the cells that pass through it, and leaves out the `dropped` columns.
struct InPlace<'a> {
    out: &'a mut dyn Sink,
    /// Returns the value that replaces the cell in a row and a column, with its output, or `None` to keep the cell.
    value: &'a dyn Fn(usize, usize) -> Option<(f64, &'a YColumn)>,
    dropped: &'a [bool],
    decimal: Decimal,
    units: &'a [String],
    /// The row and the column of the next cell.
    row: usize,
    column: usize,
}

impl Sink for InPlace<'_> {
    fn header(&mut self, names: &[String]) -> Result<()> {
        self.out.header(names)
    }

    fn set_leading_zones(&mut self, zones: &[Option<&TimeZone>]) {
        self.out.set_leading_zones(&without(zones, self.dropped));
    }

    fn traces_copies(&self) -> bool {
        self.out.traces_copies()
    }

    fn set_source_row(&mut self, row: usize) {
        self.out.set_source_row(row);
    }

    fn push(&mut self, cell: Cell) -> Result<()> {
        self.column += 1;
        match ((self.value)(self.row, self.column - 1), cell) {
            _ if self.dropped.get(self.column - 1) == Some(&true) => Ok(()),
            (None, _) => self.out.push(cell),
            (Some((value, _)), _) if value.is_nan() => self.out.push(cell.blank()),
            (Some((value, YColumn { kind: YKind::Class(labels), .. })), _) => {
                let label = labels.get(value as usize);
                match (cell, label.parse()) {
                    (Cell::Number { .. }, Ok(number)) => self.out.number(number),
                    _ => self.out.text(label),
                }
            }
            (Some((value, _)), Cell::Text(_)) => self.out.text(&format!(
                "{}{}",
                self.decimal.write(&Axis::Number.text(value)),
                self.units[self.column - 1]
            )),
            (Some((value, _)), Cell::Number { .. }) => self.out.number(value),
        }
    }

    fn copy(&mut self, row: &Row, column: usize, cell: Cell) -> Result<()> {
        if self.dropped[self.column] || (self.value)(self.row, self.column).is_some() {
            return self.push(cell);
        }
        self.column += 1;
        self.out.copy(row, column, cell)
    }

    fn end_row(&mut self) -> Result<()> {
        (self.row, self.column) = (self.row + 1, 0);
        self.out.end_row()
    }
}
