//! An open table: its header, and passes over its rows as text.

use std::io::{Chain, Read, Take};
use std::path::Path;

use anyhow::{Result, bail};
use csv::{ErrorKind, StringRecord};

use super::header::Layout;
use super::names::{fold, nearest, trim};
use super::source::{Bytes, Source};
use super::{MAX_COLUMNS, MAX_ROW_BYTES};
use crate::cli::messages::{listed, quoted};

pub struct Table {
    pub(super) source: Source,
    pub(super) layout: Layout,
}

impl Table {
    /// Opens `path` (`-` is standard input). The header is the row that has the most of `wanted`.
    pub fn open(path: &Path, wanted: &[&str]) -> Result<Self> {
        let source = Source::open(path)?;
        let layout = Layout::find(&source, wanted)?;
        Ok(Self { source, layout })
    }

    /// What messages call the file.
    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// The column names as typed.
    pub fn header(&self) -> &[String] {
        &self.layout.header
    }

    pub fn has_column(&self, name: &str) -> bool {
        let folded = fold(name);
        self.header().iter().any(|cell| fold(cell) == folded)
    }

    /// The column called `name`: exactly so or, failing that, but for letter case and spaces.
    pub fn column(&self, name: &str) -> Result<usize> {
        let header = self.header();
        let folded = fold(name);
        let mut found: Vec<usize> = (0..header.len()).filter(|&i| trim(&header[i]) == trim(name)).collect();
        if found.is_empty() {
            found.extend((0..header.len()).filter(|&i| fold(&header[i]) == folded));
        }
        let (file, shown) = (self.name(), quoted(name));
        match found[..] {
            [column] => Ok(column),
            [a, b, ..] => {
                bail!("{file}: columns {} and {} are both called {shown}; rename one", a + 1, b + 1)
            }
            [] => {
                let names = || header.iter().map(|cell| trim(cell)).filter(|cell| !cell.is_empty());
                let guess = nearest(name, names()).map(|near| format!(" (the nearest is {})", quoted(near)));
                bail!(
                    "{file} has no column {shown}{}; its columns are {}",
                    guess.unwrap_or_default(),
                    listed(names())
                )
            }
        }
    }

    /// Starts a pass over the rows below the header.
    pub fn pass(&self) -> Pass<'_> {
        Pass {
            table: self,
            records: Records::new(&self.source, self.layout.data_start, self.layout.separator),
        }
    }
}

pub struct Pass<'a> {
    table: &'a Table,
    records: Records<'a>,
}

impl Pass<'_> {
    /// The next row that is not empty, nor the header again as joined files have it.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        loop {
            if !self.records.advance()? {
                return Ok(None);
            }
            if !self.records.cells.iter().eq(self.table.header()) {
                break;
            }
        }
        let row = Row { table: self.table, cells: &self.records.cells, offset: self.records.offset };
        let width = self.table.header().len();
        if row.cells.len() > width && row.cells.iter().skip(width).any(|cell| !trim(cell).is_empty()) {
            let (count, separator) = (row.cells.len(), char::from(self.table.layout.separator));
            return Err(self.table.source.error_at(
                row.offset,
                format_args!(
                    "{count} cells under a header of {width}; put a cell that holds {separator:?} in quotes"
                ),
            ));
        }
        Ok(Some(row))
    }
}

pub struct Row<'a> {
    pub(super) table: &'a Table,
    cells: &'a StringRecord,
    offset: u64,
}

impl<'a> Row<'a> {
    /// One cell for each column of the header, as typed.
    pub fn typed(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.cells.iter().chain(std::iter::repeat("")).take(self.table.header().len())
    }

    /// A cell without the spaces around it; empty where the row stops short.
    pub(super) fn cell(&self, column: usize) -> &'a str {
        trim(self.cells.get(column).unwrap_or(""))
    }

    pub(super) fn is_short(&self, column: usize) -> bool {
        column >= self.cells.len()
    }

    pub(super) fn place(&self) -> String {
        self.table.source.place(self.offset)
    }

    pub(super) fn error(&self, column: usize, message: impl std::fmt::Display) -> anyhow::Error {
        anyhow::anyhow!("{}, column {}: {message}", self.place(), quoted(trim(&self.table.header()[column])))
    }
}

/// Follows the file. A row ends on the first line end, so only an open quote reads the second too.
const CLOSING: &[u8] = b"\n\n";
const BUFFER_BYTES: usize = 1 << 16;

/// The records that are not empty, within the limits.
pub(super) struct Records<'a> {
    source: &'a Source,
    start: u64,
    reader: csv::Reader<Take<Chain<Bytes<'a>, &'static [u8]>>>,
    pub cells: StringRecord,
    /// Where `cells` starts in the file.
    pub offset: u64,
}

impl<'a> Records<'a> {
    pub fn new(source: &'a Source, start: u64, separator: u8) -> Self {
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .buffer_capacity(BUFFER_BYTES)
            .from_reader(source.bytes_from(start).chain(CLOSING).take(0));
        Self { source, start, reader, cells: StringRecord::new(), offset: start }
    }

    /// Where the record after `cells` starts.
    pub fn end(&self) -> u64 {
        self.start + self.reader.position().byte()
    }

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
                // The fence around a table copied from Markdown.
                _ if self.cells.as_slice() == "```" => continue,
                _ => return Ok(true),
            };
            return Err(self.source.error_at(self.offset, problem));
        }
    }
}

pub(super) const NOT_UTF8: &str = "this is not UTF-8 text; save the file as \"CSV UTF-8\"";
