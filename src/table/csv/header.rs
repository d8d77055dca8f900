//! Finds a table's separator and its header, below any titles.

use std::collections::HashSet;
use std::io::Read;

use super::records::{NOT_UTF8, Records};
use super::{Csv, MAX_TITLE_ROWS, headerless};
use crate::error::bail;
use crate::table::names::{fold, trim};
use crate::table::number::Missing;
use crate::table::open::{Body, Open, Wanted};
use crate::table::survey::Kind;
use crate::table::{Cell, OpenTable, Tabular};
use crate::text::listed;
use crate::{Job, Result, WarningKind};

/// In order of preference, where several fit equally well. Spaces are the last resort.
const SEPARATORS: [u8; 5] = *b",;\t| ";
const MOST_UNIT_ROWS: usize = 4;
/// The search for a header stops after the row that passes this many bytes.
pub const SEARCHED_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Layout {
    pub separator: u8,
    /// Where the rows below the header start.
    pub data_start: u64,
    /// Whether there is no header, so that columns go by their numbers.
    pub is_numbered: bool,
}

pub struct Header {
    pub names: Vec<String>,
    pub layout: Layout,
}

impl Tabular for Csv {}

impl Open for Csv {
    fn open_for(&self, wanted: Wanted, job: &mut Job) -> Result<OpenTable<'_>> {
        self.note.iter().for_each(|note| job.note(note));
        let names = wanted.names.iter().map(|name| fold(name)).collect();
        let numbered = || headerless::numbered(self, &names).filter(|_| !wanted.is_wide);
        let Header { names, layout } =
            headerless::gslib(self).or_else(numbered).map_or_else(|| Header::find(self, &names, job), Ok)?;
        if layout.is_numbered {
            job.note(format_args!(
                "{} has no header, so its columns are called {}",
                self.name,
                listed(&names)
            ));
        }
        Ok(OpenTable::new(&self.name, names, Body::File(self, layout)))
    }
}

/// How much a row looks like the header. Fields compare in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    wanted_names: usize,
    /// Whether it has as many cells as the rows of data.
    is_full: bool,
    words: usize,
}

impl Header {
    /// The row that has the most of `wanted`. With none, the wordiest full row above the data.
    fn find(source: &Csv, wanted: &HashSet<String>, job: &mut Job) -> Result<Self> {
        let mut best: Option<(Fit, Self)> = None;
        let mut failure = None;
        for separator in SEPARATORS {
            if separator == b' '
                && best.as_ref().is_some_and(|(best, _)| best.wanted_names > 0 || best.is_full)
            {
                break;
            }
            let width = data_width(source, separator);
            let mut records = Records::new(source, 0, separator);
            for _ in 0..=MAX_TITLE_ROWS {
                match records.advance() {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(error) => {
                        failure.get_or_insert(error);
                        break;
                    }
                }
                let fit = Fit::of(&records.cells, wanted, width);
                // Below a row that could be the header, data is none, unless it has a wanted name.
                if fit.wanted_names == 0
                    && fit.is_full
                    && is_data(&records.cells)
                    && best.as_ref().is_some_and(|(best, _)| best.is_full)
                {
                    if wanted.is_empty() || records.end() > SEARCHED_BYTES {
                        break;
                    }
                    continue;
                }
                if best.as_ref().is_none_or(|(best, _)| fit > *best) && (separator != b' ' || fit.is_full) {
                    let names = records.cells.iter().map(String::from).collect();
                    best = Some((
                        fit,
                        Self {
                            names,
                            layout: Layout { separator, data_start: records.end(), is_numbered: false },
                        },
                    ));
                }
                if fit.wanted_names == wanted.len().max(1) || records.end() > SEARCHED_BYTES {
                    break;
                }
            }
        }
        match (best, failure) {
            (Some((Fit { wanted_names: 0, is_full: false, .. }, _)) | None, Some(failure)) => Err(failure),
            (None, None) => {
                bail!(Input, "{} is empty: it needs a header row that names its columns", source.name)
            }
            // UTF-16 without a byte-order mark passes for UTF-8.
            (Some((Fit { wanted_names: 0, .. }, header)), _) if header.names.concat().contains('\0') => {
                bail!(Input, "{}: {NOT_UTF8}", source.name)
            }
            (Some((fit, header)), _) if fit.wanted_names > 0 || fit.is_full => {
                header.skip_units(source, job).allow_for_row_names(source, job)
            }
            (Some((_, header)), _) => Ok(header),
        }
    }

    /// Loggers put a few rows of units and the like between the names and the numbers.
    fn skip_units(mut self, source: &Csv, job: &mut Job) -> Self {
        let (mut records, missing) =
            (Records::new(source, self.layout.data_start, self.layout.separator), Missing::new(&[]));
        for skipped in 0..=MOST_UNIT_ROWS {
            if self.names.len() == 1 || !records.advance().unwrap_or(false) {
                break;
            }
            if records
                .cells
                .iter()
                .any(|cell| matches!(Kind::of(Cell::Text(cell), &missing), Kind::Number(_) | Kind::Time))
            {
                if skipped > 0 {
                    let (place, rows) = (
                        source.place(self.layout.data_start).words,
                        if skipped > 1 { "rows" } else { "row" },
                    );
                    job.note(format_args!("{place}: skipping {skipped} {rows} without a number, as units"));
                    self.layout.data_start = records.offset;
                }
                break;
            }
        }
        self
    }

    /// R's `write.table` starts each row with a name of its own, and gives that column no header.
    fn allow_for_row_names(mut self, source: &Csv, job: &mut Job) -> Result<Self> {
        let mut start = Vec::new();
        source.bytes_from(self.layout.data_start).take(1024).read_to_end(&mut start)?;
        let first_line = start.trim_ascii_start().split(|b| matches!(b, b'\n' | b'\r')).next().unwrap_or(&[]);
        if self.names.len() == 1 {
            self.layout.separator = separator_below_one_name(first_line);
        }
        let width = self.names.len();
        let mut records = Records::new(source, self.layout.data_start, self.layout.separator);
        let mut names = HashSet::new();
        let mut ends_in_value = false;
        // Unquoted, 1,2,5 under x,y could as well be a decimal comma: that is left to fail as a long row.
        let mut could_be_decimals = self.layout.separator == b',' && !first_line.starts_with(b"\"");
        while names.len() < 100
            && records.end() < self.layout.data_start + SEARCHED_BYTES
            && records.advance()?
        {
            let cells = &records.cells;
            if cells.len() != width + 1 || !names.insert(cells[0].to_owned()) {
                return Ok(self);
            }
            ends_in_value |= !trim(&cells[width]).is_empty();
            could_be_decimals &= !cells.iter().any(|cell| cell.contains('.') && cell.parse::<f64>().is_ok());
        }
        if ends_in_value && !could_be_decimals {
            if !first_line.starts_with(b"\"") {
                let file = &source.name;
                job.warn(
                    WarningKind::Reading,
                    format_args!(
                        "{file}: the header is one cell short, so the first column is taken as row names"
                    ),
                );
            }
            self.names.insert(0, String::new());
        }
        Ok(self)
    }
}

/// The cells in most of the first rows that look like data; 0 if that is one or none.
pub fn data_width(source: &Csv, separator: u8) -> usize {
    let (mut records, mut widths) = (Records::new(source, 0, separator), Vec::new());
    for _ in 0..2 * MAX_TITLE_ROWS {
        if records.end() > SEARCHED_BYTES || !records.advance().unwrap_or(false) {
            break;
        }
        widths.extend(is_data(&records.cells).then_some(records.cells.len()));
    }
    widths.sort_unstable();
    widths.get(widths.len() / 2).copied().filter(|&width| width > 1).unwrap_or(0)
}

fn is_data(cells: &csv::StringRecord) -> bool {
    cells.iter().any(|cell| trim(cell).trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit()))
}

/// A header of one name shows no separator, and a bare comma below it is a decimal comma.
fn separator_below_one_name(line: &[u8]) -> u8 {
    if line.windows(2).any(|pair| pair == b"\",") || line.ends_with(b",") {
        b','
    } else if line.contains(&b';') {
        b';'
    } else {
        b'\t'
    }
}

impl Fit {
    fn of(cells: &csv::StringRecord, wanted: &HashSet<String>, width: usize) -> Self {
        let found: HashSet<String> = cells.iter().map(fold).filter(|name| wanted.contains(name)).collect();
        let missing = Missing::new(&[]);
        let words = cells
            .iter()
            .map(trim)
            .filter(|cell| cell.starts_with(char::is_alphabetic) && !missing.is_text(cell))
            .count();
        // R leaves out the name of the first column.
        let is_full =
            cells.len() > 1 && words > 0 && (width.saturating_sub(1)..=width).contains(&cells.len());
        Self { wanted_names: found.len(), is_full, words }
    }
}
