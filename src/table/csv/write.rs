//! Writes CSV that is safe to open in a spreadsheet and reads back the same.

use std::io::Write;
use std::ops::Range;

use rayon::prelude::*;

use crate::table::names::is_formula;
use crate::table::number::format_number;
use crate::table::{Cell, Sink};
use crate::{Axis, Decimal, Result, Table};

/// The number of cells that are buffered before they are written.
const BATCH_CELLS: usize = 1 << 16;
/// The approximate number of cells that one parallel task turns into text.
const THREAD_CELLS: usize = 1 << 11;

/// A [`Sink`] that writes CSV with LF line ends. It uses commas and decimal points unless it follows an input file.
pub struct CsvWriter<'a> {
    out: &'a mut dyn Write,
    batch: Batch,
    /// Whether tabs were asked for, so that the separator does not follow the input's.
    is_fixed: bool,
}

/// The rows that are yet to be written. Turning numbers into text is slow, so it is done for many rows in parallel.
struct Batch {
    separator: u8,
    decimal: Decimal,
    cells: Vec<BufferedCell>,
    /// The range of `cells` that each row takes.
    rows: Vec<Range<usize>>,
    /// The contents of all text cells, end to end.
    text: String,
}

enum BufferedCell {
    /// A range of the batch's `text`.
    Text(Range<usize>),
    Number(Cell<'static>),
}

impl Batch {
    /// Returns these rows as CSV. Text that a spreadsheet would run as a formula gets an apostrophe before it.
    fn format(&self, rows: &[Range<usize>]) -> std::io::Result<Vec<u8>> {
        let mut writer = csv::WriterBuilder::new().delimiter(self.separator).from_writer(Vec::new());
        // Between spaces, an empty cell could not be seen.
        let blank = if self.separator == b' ' { "NA" } else { "" };
        for row in rows {
            let mut field = |text: &str| writer.write_field(if text.is_empty() { blank } else { text });
            for cell in &self.cells[row.clone()] {
                match cell {
                    BufferedCell::Text(place) => match &self.text[place.clone()] {
                        text if is_formula(text) => field(&format!("'{text}")),
                        text => field(text),
                    },
                    &BufferedCell::Number(Cell::Number { value, axis: Axis::Number, .. })
                        if !value.is_nan() =>
                    {
                        field(&self.decimal.write(format_number(value, &mut ryu::Buffer::new())))
                    }
                    BufferedCell::Number(cell) => field(&cell.text()),
                }?;
            }
            writer.write_record(None::<&[u8]>)?;
        }
        writer.into_inner().map_err(csv::IntoInnerError::into_error)
    }
}

impl<'a> CsvWriter<'a> {
    /// Returns a writer to `out`. With `tabs`, the separator is always a tab.
    pub fn new(out: &'a mut dyn Write, tabs: bool) -> Self {
        let separator = if tabs { b'\t' } else { b',' };
        let batch = Batch {
            separator,
            decimal: Decimal::Point,
            cells: Vec::new(),
            rows: Vec::new(),
            text: String::new(),
        };
        Self { out, batch, is_fixed: tabs }
    }

    /// Writes the rows that are still buffered, and flushes the output.
    pub fn finish(mut self) -> Result<()> {
        self.write_batch()?;
        Ok(self.out.flush()?)
    }

    fn write_batch(&mut self) -> Result<()> {
        let batch = &mut self.batch;
        let rows_per_task = (batch.rows.len() * THREAD_CELLS / batch.cells.len().max(1)).max(1);
        for bytes in batch.rows.par_chunks(rows_per_task).map(|rows| batch.format(rows)).collect::<Vec<_>>() {
            self.out.write_all(&bytes?)?;
        }
        batch.cells.clear();
        batch.rows.clear();
        batch.text.clear();
        Ok(())
    }
}

impl Sink for CsvWriter<'_> {
    fn follow(&mut self, separator: u8, decimal: Decimal) {
        self.batch.separator = if self.is_fixed { b'\t' } else { separator };
        self.batch.decimal = decimal;
    }

    fn header(&mut self, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| self.text(name))?;
        self.end_row()
    }

    fn push(&mut self, cell: Cell) -> Result<()> {
        let Batch { cells, text: all, .. } = &mut self.batch;
        cells.push(match cell {
            Cell::Text(text) => {
                all.push_str(text);
                BufferedCell::Text(all.len() - text.len()..all.len())
            }
            Cell::Number { value, axis, whole_days } => {
                BufferedCell::Number(Cell::Number { value, axis, whole_days })
            }
        });
        Ok(())
    }

    fn end_row(&mut self) -> Result<()> {
        let Batch { cells, rows, text, .. } = &mut self.batch;
        rows.push(rows.last().map_or(0, |row| row.end)..cells.len());
        if cells.len() + text.len() / 64 >= BATCH_CELLS { self.write_batch() } else { Ok(()) }
    }
}

impl Table {
    /// Writes the table as the commands do: commas, decimal points, ISO 8601, an empty cell for NaN, and an apostrophe
    /// before text that a spreadsheet would run. Needs the feature `csv`.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        self.write_text(CsvWriter::new(out, false))
    }

    /// Writes the table as [`write_csv`](Self::write_csv) does, but with tabs between the cells. Needs the feature
    /// `csv`.
    pub fn write_tsv(&self, out: &mut dyn Write) -> Result<()> {
        self.write_text(CsvWriter::new(out, true))
    }

    fn write_text(&self, mut csv: CsvWriter) -> Result<()> {
        (0..self.names().len()).try_for_each(|column| self.check_held(column))?;
        csv.header(self.names())?;
        for row in 0..self.len() {
            (0..self.names().len()).try_for_each(|column| csv.push(self.cell(row, column)))?;
            csv.end_row()?;
        }
        csv.finish()
    }
}
