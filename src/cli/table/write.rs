//! CSV output that is safe to open in a spreadsheet and reads back the same.

use std::io::{self, Write};

use super::number::{any_number, format_number};

/// Writes cells one at a time: comma-separated, with decimal points and LF.
pub struct CsvWriter<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
}

impl<'a> CsvWriter<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { writer: csv::Writer::from_writer(out) }
    }

    /// A cell as it is, but behind an apostrophe where a spreadsheet would run it.
    pub fn text(&mut self, text: &str) -> io::Result<()> {
        if is_formula(text) { self.cell(&format!("'{text}")) } else { self.cell(text) }
    }

    pub fn texts<S: AsRef<str>>(&mut self, texts: impl IntoIterator<Item = S>) -> io::Result<()> {
        texts.into_iter().try_for_each(|text| self.text(text.as_ref()))
    }

    /// A number; an empty cell for NaN.
    pub fn number(&mut self, value: f64) -> io::Result<()> {
        if value.is_nan() { self.cell("") } else { self.cell(format_number(value, &mut ryu::Buffer::new())) }
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        self.writer.write_record(None::<&[u8]>).map_err(io_error)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }

    fn cell(&mut self, text: &str) -> io::Result<()> {
        self.writer.write_field(text).map_err(io_error)
    }
}

/// csv's own conversion hides the kind of error, and with it a closed pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

fn is_formula(text: &str) -> bool {
    let text = text.trim();
    text.starts_with(['=', '+', '-', '@']) && text != "-" && any_number(text).is_none()
}

/// A cell without the apostrophe that [`CsvWriter::text`] may have given it.
pub fn unguard(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}
