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

/// The separators to try. Of those that fit equally well, the earliest wins. Spaces are the last resort.
const SEPARATORS: [u8; 5] = *b",;\t| ";
/// The most rows of units between the header and the data.
const MOST_UNIT_ROWS: usize = 4;
/// The most rows that are read to decide whether the first column holds row names.
const ROW_NAME_SAMPLE: usize = 100;
/// The search for a header stops after the row that passes this many bytes.
pub const SEARCHED_BYTES: u64 = 1 << 20;

/// How a file's cells are separated, and where its data start.
#[derive(Clone, Copy)]
pub struct Layout {
    pub separator: u8,
    /// The byte offset of the first row below the header.
    pub data_start: u64,
    /// Whether the file has no header, so that its columns are named by their numbers.
    pub is_numbered: bool,
}

/// The names of a file's columns, and the layout of the rows below them.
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

/// How much a row looks like the header. Scores compare field by field, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct HeaderScore {
    /// The number of wanted column names that the row has.
    wanted_names: usize,
    /// Whether the row has a word, and as many cells as the rows of data or one fewer.
    is_full: bool,
    /// The number of cells that start with a letter and do not mark a missing value.
    words: usize,
}

impl Header {
    /// Finds the separator and the header row. The header is the row that has the most names in `wanted`. If no row has
    /// any, it is the full row above the data that has the most words.
    fn find(source: &Csv, wanted: &HashSet<String>, job: &mut Job) -> Result<Self> {
        let mut best: Option<(HeaderScore, Self)> = None;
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
                let score = HeaderScore::of(&records.cells, wanted, width);
                // Once a full row could be the header, a row of data replaces it only if that has a wanted name.
                if score.wanted_names == 0
                    && score.is_full
                    && is_data(&records.cells)
                    && best.as_ref().is_some_and(|(best, _)| best.is_full)
                {
                    if wanted.is_empty() || records.end() > SEARCHED_BYTES {
                        break;
                    }
                    continue;
                }
                if best.as_ref().is_none_or(|(best, _)| score > *best) && (separator != b' ' || score.is_full)
                {
                    let names = records.cells.iter().map(String::from).collect();
                    best = Some((
                        score,
                        Self {
                            names,
                            layout: Layout { separator, data_start: records.end(), is_numbered: false },
                        },
                    ));
                }
                if score.wanted_names == wanted.len().max(1) || records.end() > SEARCHED_BYTES {
                    break;
                }
            }
        }
        match (best, failure) {
            (Some((HeaderScore { wanted_names: 0, is_full: false, .. }, _)) | None, Some(failure)) => {
                Err(failure)
            }
            (None, None) => {
                bail!(Input, "{} is empty: it needs a header row that names its columns", source.name)
            }
            // UTF-16 without a byte-order mark can be valid UTF-8, but it is full of zero bytes.
            (Some((HeaderScore { wanted_names: 0, .. }, header)), _)
                if header.names.concat().contains('\0') =>
            {
                bail!(Input, "{}: {NOT_UTF8}", source.name)
            }
            (Some((score, header)), _) if score.wanted_names > 0 || score.is_full => {
                header.skip_units(source, job).allow_for_row_names(source, job)
            }
            (Some((_, header)), _) => Ok(header),
        }
    }

    /// Moves the start of the data past any rows of units, which loggers put between the names and the numbers.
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

    /// Adds an empty name to the header if the first column holds row names. R's `write.table` starts each row with a
    /// unique name, and gives that column no header.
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
        // An unquoted `1,2,5` under `x,y` could also hold a decimal comma, so it is left to fail as too long a row.
        let mut could_be_decimals = self.layout.separator == b',' && !first_line.starts_with(b"\"");
        while names.len() < ROW_NAME_SAMPLE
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

/// Returns the median number of cells in the first rows that look like data, or 0 if that is less than two.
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

/// Returns whether any cell starts with a digit, after any minus sign.
fn is_data(cells: &csv::StringRecord) -> bool {
    cells.iter().any(|cell| trim(cell).trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit()))
}

/// BaselinePredictions the separator from the first line of data, because a header of one name shows none. A bare comma in that
/// line is taken as a decimal comma.
fn separator_below_one_name(line: &[u8]) -> u8 {
    if line.windows(2).any(|pair| pair == b"\",") || line.ends_with(b",") {
        b','
    } else if line.contains(&b';') {
        b';'
    } else {
        b'\t'
    }
}

impl HeaderScore {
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
