//! Collects a verb's rows into a table, and notes which cells are copies.

use jiff::tz::TimeZone;

use super::memory::Values;
use super::pass::Row;
use super::trace::Copies;
use super::{Cell, Sink, Table};
use crate::{Axis, Result};

impl Table {
    /// Returns a table of the rows that `write` gives to its sink.
    pub(crate) fn collect(write: impl FnOnce(&mut dyn Sink) -> Result<()>) -> Result<Self> {
        let mut collector = Collector { table: Self::new(), column: 0, zones: Vec::new() };
        write(&mut collector)?;
        let Collector { mut table, zones, .. } = collector;
        for (column, zone) in zones {
            if let Values::Numbers { values, .. } = &mut table.columns[column] {
                table.columns[column] = Values::Zoned { values: std::mem::take(values), zone };
            }
        }
        Ok(table)
    }
}

/// A sink that builds a table in memory.
struct Collector {
    table: Table,
    /// The column of the next cell.
    column: usize,
    /// The columns that have a time zone, each with its zone.
    zones: Vec<(usize, TimeZone)>,
}

impl Collector {
    /// Appends a cell to the current column. `source` is the row that it was copied from, or `None` if it was computed.
    fn append(&mut self, cell: Cell, source: Option<u32>) {
        let (table, column) = (&mut self.table, self.column);
        table.origin.copies[column].iter_mut().for_each(|copies| copies.push(source));
        match (&mut table.columns[column], cell) {
            (Values::Carried(len), _) => *len += 1,
            (Values::Text(cells), Cell::Text(text)) => cells.push(text.into()),
            (Values::Numbers { values, whole_days, .. }, Cell::Number { value, whole_days: whole, .. }) => {
                values.push(value);
                *whole_days &= whole;
            }
            (first, Cell::Number { value, axis, whole_days }) if first.len() == 0 => {
                *first = Values::Numbers { values: vec![value], axis, whole_days };
            }
            // Only a text column can hold a mixture, such as the values of a wide table, or numbers of which some have
            // too many digits for an f64.
            (Values::Text(cells), _) => cells.push(cell.text().into()),
            _ => {
                let before = (0..table.columns[column].len()).map(|row| table.cell(row, column));
                table.columns[column] =
                    Values::Text(before.chain([cell]).map(|cell| cell.text().into()).collect());
            }
        }
        self.column += 1;
    }
}

impl Sink for Collector {
    fn header(&mut self, names: &[String]) -> Result<()> {
        self.table.names = names.to_vec();
        self.table.columns = vec![Values::Text(Vec::new()); names.len()];
        self.table.origin.new = 0..names.len();
        self.table.origin.copies = vec![None; names.len()];
        Ok(())
    }

    fn set_leading_zones(&mut self, zones: &[Option<&TimeZone>]) {
        self.table.origin.new.start = zones.len();
        self.zones =
            zones.iter().enumerate().filter_map(|(column, zone)| Some((column, (*zone)?.clone()))).collect();
    }

    fn traces_copies(&self) -> bool {
        true
    }

    fn set_source_row(&mut self, row: usize) {
        self.table.origin.rows.push(row as u32);
    }

    fn push(&mut self, cell: Cell) -> Result<()> {
        self.append(cell, None);
        Ok(())
    }

    fn copy(&mut self, row: &Row, column: usize, cell: Cell) -> Result<()> {
        let (values, copies) =
            (&mut self.table.columns[self.column], &mut self.table.origin.copies[self.column]);
        if copies.is_none()
            && let Some(place) = row.table.source_column(column)
        {
            copies.insert(Copies::none(place, values.len())).declared = row.table.declared(column);
            if !row.is_read(column) {
                *values = Values::Carried(values.len());
            }
        }
        // A number with too many digits is kept as text. Times stay numbers, which hold them to the microsecond.
        let exact =
            matches!(cell, Cell::Number { axis: Axis::Number, .. }).then(|| row.exact(column)).flatten();
        self.append(exact.as_deref().map_or(cell, Cell::Text), Some(row.number() as u32));
        Ok(())
    }

    fn end_row(&mut self) -> Result<()> {
        self.column = 0;
        Ok(())
    }
}
