//! Finds a table's separator and its header, below any titles.

use std::collections::HashSet;
use std::io::Read;

use anyhow::{Result, bail};

use super::MAX_TITLE_ROWS;
use super::file::{NOT_UTF8, Records};
use super::names::{fold, trim};
use super::source::Source;
use crate::cli::messages::warn;

/// In order of preference, where several fit equally well.
const SEPARATORS: [u8; 4] = *b",;\t|";
/// The search for a header stops after the row that passes this many bytes.
const SEARCHED_BYTES: u64 = 1 << 20;

pub struct Layout {
    pub separator: u8,
    pub header: Vec<String>,
    /// Where the rows below the header start.
    pub data_start: u64,
}

/// How much a row looks like the header. Fields compare in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    wanted_names: usize,
    words: usize,
}

impl Layout {
    pub fn find(source: &Source, wanted: &[&str]) -> Result<Self> {
        let wanted: HashSet<String> = wanted.iter().map(|name| fold(name)).collect();
        let mut best: Option<(Fit, Layout)> = None;
        let mut failure = None;
        for separator in SEPARATORS {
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
                let fit = Fit::of(&records.cells, &wanted);
                if best.as_ref().is_none_or(|(best, _)| fit > *best) {
                    let header = records.cells.iter().map(String::from).collect();
                    best = Some((fit, Layout { separator, header, data_start: records.end() }));
                }
                if fit.wanted_names == wanted.len() || records.end() > SEARCHED_BYTES {
                    break;
                }
            }
        }
        match (best, failure) {
            (Some((Fit { wanted_names: 0, .. }, _)) | None, Some(failure)) => Err(failure),
            (None, None) => bail!("{} is empty: it needs a header row that names its columns", source.name),
            // UTF-16 without a byte-order mark passes for UTF-8.
            (Some((Fit { wanted_names: 0, .. }, layout)), _) if layout.header.concat().contains('\0') => {
                bail!("{}: {NOT_UTF8}", source.name)
            }
            (Some((fit, layout)), _) if fit.wanted_names > 0 => layout.allow_for_row_names(source),
            (Some((_, layout)), _) => Ok(layout),
        }
    }

    /// R's `write.table` starts each row with a name of its own, and gives that column no header.
    fn allow_for_row_names(mut self, source: &Source) -> Result<Self> {
        let mut start = Vec::new();
        source.bytes_from(self.data_start).take(1024).read_to_end(&mut start)?;
        let first_line = start.trim_ascii_start().split(|b| matches!(b, b'\n' | b'\r')).next().unwrap_or(&[]);
        if self.header.len() == 1 {
            self.separator = separator_below_one_name(first_line);
        }
        let width = self.header.len();
        let mut records = Records::new(source, self.data_start, self.separator);
        let mut names = HashSet::new();
        let mut ends_in_value = false;
        // Unquoted, 1,2,5 under x,y could as well be a decimal comma: that is left to fail as a long row.
        let mut could_be_decimals = self.separator == b',' && !first_line.starts_with(b"\"");
        while names.len() < 100 && records.end() < self.data_start + SEARCHED_BYTES && records.advance()? {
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
                warn(format_args!(
                    "{file}: the header is one cell short, so the first column is taken as row names"
                ));
            }
            self.header.insert(0, String::new());
        }
        Ok(self)
    }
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
    fn of(cells: &csv::StringRecord, wanted: &HashSet<String>) -> Self {
        let found: HashSet<String> = cells.iter().map(fold).filter(|name| wanted.contains(name)).collect();
        let words = cells.iter().filter(|cell| trim(cell).starts_with(char::is_alphabetic)).count();
        Self { wanted_names: found.len(), words }
    }
}
