//! CSV output that is safe to open in a spreadsheet and reads back the same.

use std::io::{self, Write};

use crate::table::names::is_formula;
use crate::table::number::format_number;
use crate::table::{Cell, Sink};
use crate::{Axis, Decimal, Result, Table};

/// Writes cells one at a time, with LF: comma-separated and with decimal points, unless it is told otherwise.
pub struct CsvWriter<'a> {
    /// It is taken only while it is replaced.
    writer: Option<csv::Writer<&'a mut dyn Write>>,
    decimal: Decimal,
    /// Between spaces, an empty cell could not be seen.
    blank: &'static str,
    /// Whether the separator was asked for, and so does not follow the input's.
    is_fixed: bool,
}

impl<'a> CsvWriter<'a> {
    pub fn new(out: &'a mut dyn Write, tabs: bool) -> Self {
        let writer = csv::WriterBuilder::new().delimiter(if tabs { b'\t' } else { b',' }).from_writer(out);
        Self { writer: Some(writer), decimal: Decimal::Point, blank: "", is_fixed: tabs }
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.writer()?.flush()?)
    }

    fn writer(&mut self) -> io::Result<&mut csv::Writer<&'a mut dyn Write>> {
        self.writer.as_mut().ok_or_else(|| io::Error::other("the output cannot be flushed"))
    }

    fn field(&mut self, text: &str) -> Result<()> {
        let text = if text.is_empty() { self.blank } else { text };
        Ok(self.writer()?.write_field(text).map_err(io_error)?)
    }
}

impl Sink for CsvWriter<'_> {
    fn follow(&mut self, separator: u8, decimal: Decimal) {
        let separator = if self.is_fixed { b'\t' } else { separator };
        let out = self.writer.take().and_then(|writer| writer.into_inner().ok());
        self.writer = out.map(|out| csv::WriterBuilder::new().delimiter(separator).from_writer(out));
        (self.decimal, self.blank) = (decimal, if separator == b' ' { "NA" } else { "" });
    }

    fn header(&mut self, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| self.text(name))?;
        self.end_row()
    }

    fn push(&mut self, cell: Cell) -> Result<()> {
        match cell {
            Cell::Text(text) if is_formula(text) => self.field(&format!("'{text}")),
            Cell::Text(text) => self.field(text),
            Cell::Number { value, axis: Axis::Number, .. } if !value.is_nan() => {
                self.field(&self.decimal.write(format_number(value, &mut ryu::Buffer::new())))
            }
            Cell::Number { .. } => self.field(&cell.text()),
        }
    }

    fn end_row(&mut self) -> Result<()> {
        Ok(self.writer()?.write_record(None::<&[u8]>).map_err(io_error)?)
    }
}

impl Table {
    /// Writes the table as the commands do: commas, decimal points, ISO 8601, an empty cell for NaN, and an apostrophe
    /// before text that a spreadsheet would run. Needs the feature `csv`.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        self.write_text(CsvWriter::new(out, false))
    }

    /// [`write_csv`](Self::write_csv), with tabs between the cells. Needs the feature `csv`.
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

/// csv's own conversion hides the kind of error, and with it a closed pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
