//! Reads a CSV file's rows as text.

use std::io::{Chain, Read, Take};

use csv::{ErrorKind, StringRecord};

use super::{Bytes, Csv, Layout, MAX_ROW_BYTES};
use crate::Result;
use crate::table::MAX_COLUMNS;
use crate::table::names::trim;

/// Two line ends that are appended to the file. A row ends at the first, so a row that also takes the second has an
/// unclosed quote.
const CLOSING: &[u8] = b"\n\n";
const BUFFER_BYTES: usize = 1 << 16;

/// A reader of a file's rows. It skips empty rows, and enforces the limits on a row's bytes and columns.
pub struct Records<'a> {
    pub source: &'a Csv,
    /// The byte offset at which reading began.
    start: u64,
    /// Whether runs of spaces and tabs separate the cells.
    spaced: bool,
    reader: csv::Reader<Take<Chain<Bytes<'a>, &'static [u8]>>>,
    /// The cells of the current row.
    pub cells: StringRecord,
    /// The byte offset at which the current row starts.
    pub offset: u64,
}

impl<'a> Records<'a> {
    /// Returns a reader that begins at the byte offset `start`. It has no current row until it advances.
    pub fn new(source: &'a Csv, start: u64, separator: u8) -> Self {
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .buffer_capacity(BUFFER_BYTES)
            .from_reader(source.bytes_from(start).chain(CLOSING).take(0));
        Self { source, start, spaced: separator == b' ', reader, cells: StringRecord::new(), offset: start }
    }

    /// Returns the byte offset at which the next row starts.
    pub fn end(&self) -> u64 {
        self.start + self.reader.position().byte()
    }

    /// Moves to the next row of data, and returns whether there is one. It skips repeats of the header, which
    /// concatenated files have, and fails for a row whose cells do not fit the header.
    pub fn advance_below(&mut self, header: &[String], layout: Layout) -> Result<bool> {
        loop {
            if !self.advance()? {
                return Ok(false);
            }
            if layout.is_numbered || !self.cells.iter().eq(header) {
                break;
            }
        }
        let (count, width, separator) = (self.cells.len(), header.len(), char::from(layout.separator));
        if self.spaced && count != width {
            let problem = format!(
                "{count} cells under a header of {width}; between spaces, an empty cell needs a marker such as NA, and a date and its time a name each"
            );
            return Err(self.source.error_at(self.offset, problem));
        }
        if count > width && self.cells.iter().skip(width).any(|cell| !trim(cell).is_empty()) {
            return Err(self.source.error_at(
                self.offset,
                format_args!(
                    "{count} cells under a header of {width}; put a cell that holds {separator:?} in quotes"
                ),
            ));
        }
        Ok(true)
    }

    /// Moves to the next row that is not empty, and returns whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.offset = self.end();
            // An allowance for each record bounds memory whatever the file holds.
            self.reader.get_mut().set_limit((MAX_ROW_BYTES + BUFFER_BYTES) as u64);
            let read = self.reader.read_record(&mut self.cells);
            let problem = match read.as_ref().map_err(csv::Error::kind) {
                _ if self.end() - self.offset > MAX_ROW_BYTES as u64 => {
                    format!(
                        "the row is longer than the limit of {} MiB, or a quote is left open",
                        MAX_ROW_BYTES >> 20
                    )
                }
                Ok(false) => return Ok(false),
                Err(ErrorKind::Utf8 { .. }) => NOT_UTF8.into(),
                Err(_) => format!("cannot be read: {}", read.expect_err("matched as an error")),
                _ if self.end() == self.source.len + CLOSING.len() as u64 => "a quote is never closed".into(),
                _ if self.cells.len() > MAX_COLUMNS => {
                    format!("{} columns are more than the limit of {MAX_COLUMNS}", self.cells.len())
                }
                _ if self.cells.iter().all(|cell| trim(cell).is_empty()) => continue,
                // A table that was copied from Markdown may still have its code fence.
                _ if self.cells.as_slice() == "```" => continue,
                _ if self.spaced => {
                    // NumPy and others start the header with a comment's mark.
                    self.cells = self
                        .cells
                        .iter()
                        .flat_map(|cell| cell.split('\t'))
                        .filter(|cell| !cell.is_empty())
                        .skip_while(|cell| *cell == "#")
                        .collect();
                    return Ok(true);
                }
                _ => return Ok(true),
            };
            return Err(self.source.error_at(self.offset, problem));
        }
    }
}

pub(super) const NOT_UTF8: &str = "this is not UTF-8 text; name its encoding, such as `encoding=windows-1252` or `encoding=utf-16`, or save the file as \"CSV UTF-8\" (the other formats are known by their endings: .parquet, .csv.gz, .xlsx)";
