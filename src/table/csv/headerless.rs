//! Reads files that have no header row. Bare columns are named by their numbers, and GSLIB lists one name on each line.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};

use csv::StringRecord;

use super::header::{Header, Layout, SEARCHED_BYTES, data_width};
use super::records::Records;
use super::{Csv, MAX_TITLE_ROWS};
use crate::table::names::{fold, trim};
use crate::table::number::Missing;
use crate::table::survey::Kind;
use crate::table::{Cell, MAX_COLUMNS, unit};

/// The separators to try. A comma may be a decimal mark, and a space may join a date to its time, so those come last.
const SEPARATORS: [u8; 5] = *b";\t|, ";
/// The number of rows that are sampled to learn what each column holds.
const SAMPLE_ROWS: usize = 20;

/// Returns the header of a GSLIB file, or `None` for any other file. GSLIB has a title, the number of columns, a line
/// for each column's name, and then numbers between spaces.
pub fn gslib(source: &Csv) -> Option<Header> {
    let (mut lines, mut data_start) = (BufReader::new(source.bytes_from(0).take(SEARCHED_BYTES)), 0);
    let mut next_line = || {
        let mut line = String::new();
        data_start += lines.read_line(&mut line).ok().filter(|&bytes| bytes > 0)? as u64;
        Some(line)
    };
    next_line()?;
    // The size of a grid may follow the count.
    let counts = next_line()?;
    let counts = counts.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>().ok()?;
    let count =
        counts.first().filter(|count| count.fract() == 0.0 && (2.0..=MAX_COLUMNS as f64).contains(count))?;
    let is_name = |name: &String| name.contains(char::is_alphabetic) && name.parse::<f64>().is_err();
    let names = (0..*count as usize).map(|_| next_line().map(|line| trim(&line).to_owned()).filter(is_name));
    let names = names.collect::<Option<Vec<_>>>()?;
    let mut records = Records::new(source, data_start, b' ');
    let is_data = records.advance().ok()?
        && records.cells.len() == names.len()
        && records.cells.iter().all(|cell| cell.parse::<f64>().is_ok());
    is_data.then_some(Header { names, layout: Layout { separator: b' ', data_start, is_numbered: false } })
}

/// Returns a header of the names 1, 2, 3 and so on, if the file's first row is plainly data. In an `.xyz` file the
/// first three names are x, y and z. The names in `wanted` must have been through [`fold`].
pub fn numbered(source: &Csv, wanted: &HashSet<String>) -> Option<Header> {
    let widths = SEPARATORS.map(|separator| (separator, data_width(source, separator)));
    let starts = widths.into_iter().filter(|&(_, width)| width > 1);
    // A wrong separator leaves pieces that are no numbers.
    let start = starts
        .filter_map(|(separator, width)| FirstDataRow::find(source, separator, width))
        .min_by_key(FirstDataRow::has_word);
    let start = start.or_else(|| FirstDataRow::find(source, b'\t', 1))?;

    let width = start.kinds.len();
    let is_xyz = source.name.to_lowercase().trim_end_matches(".gz").ends_with(".xyz");
    let name = |column: usize| match ["x", "y", "z"].get(column).filter(|_| is_xyz) {
        Some(letter) => (*letter).to_owned(),
        None => (column + 1).to_string(),
    };
    let names = Vec::from_iter((0..width).map(name));
    let is_generated_name = |name: &String| {
        names.contains(name) || name.parse().is_ok_and(|number| (1..=width).contains(&number))
    };
    let is_asked_for = wanted.iter().any(is_generated_name);

    // If columns are asked for by number, a row above is only a title unless it has a wanted name.
    let has_wanted = |row: &StringRecord| row.iter().any(|cell| wanted.contains(&fold(cell)));
    if start.above.iter().any(has_wanted) || (!is_asked_for && start.may_have_header()) {
        return None;
    }
    // A header can consist of numbers too: pandas' 0, 1, 2, or years, or sensors' numbers after an empty name.
    let counts_from =
        |from: usize| start.first.iter().zip(from..).all(|(cell, number)| trim(cell) == number.to_string());
    let cells = Vec::from_iter(start.first.iter().map(|cell| trim(cell).to_owned()));
    let is_header = (width > 2 && start.separator != b' ' && !is_xyz && (counts_from(0) || counts_from(1)))
        || cells[0].is_empty()
        || cells.iter().any(|cell| wanted.contains(&fold(cell)) && !is_generated_name(&fold(cell)));
    let names_wanted = cells.iter().any(|cell| wanted.contains(cell));
    let is_data = match (start.has_word(), width) {
        (_, 1) => is_asked_for,
        (true, _) => start.is_like_rows_below || (is_asked_for && !names_wanted),
        (false, _) => true,
    };
    let layout = Layout { separator: start.separator, data_start: start.offset, is_numbered: true };
    (is_data && !is_header).then_some(Header { names, layout })
}

/// The first row of a file that has no word where the rows below have numbers or times.
struct FirstDataRow {
    separator: u8,
    /// The rows above it, which are titles or a header.
    above: Vec<StringRecord>,
    /// The row's cells.
    first: StringRecord,
    kinds: Vec<Kind>,
    /// The byte offset at which the row starts.
    offset: u64,
    /// Whether it has a time above times, or a word or a unit that comes again below it.
    is_like_rows_below: bool,
}

impl FirstDataRow {
    /// Finds the first row of data that has `width` cells under this separator.
    fn find(source: &Csv, separator: u8, width: usize) -> Option<Self> {
        let (mut records, mut rows) = (Records::new(source, 0, separator), Vec::new());
        while rows.len() < MAX_TITLE_ROWS + SAMPLE_ROWS
            && records.end() < SEARCHED_BYTES
            && records.advance().unwrap_or(false)
        {
            rows.push((records.cells.clone(), records.offset));
        }
        let missing = Missing::new(&[]);
        let kinds =
            |row: &StringRecord| Vec::from_iter(row.iter().map(|cell| Kind::of(Cell::Text(cell), &missing)));
        let full = rows.iter().map(|(row, _)| row).filter(|row| row.len() == width);
        let sample = Vec::from_iter(full.rev().take(SAMPLE_ROWS).map(kinds));
        let count = |column: usize, is_counted: fn(&Kind) -> bool| {
            sample.iter().filter(|row| is_counted(&row[column])).count()
        };
        let is_quantity = |kind: &Kind| matches!(kind, Kind::Number(_) | Kind::Time);
        let holds_quantities =
            Vec::from_iter((0..width).map(|column| {
                count(column, is_quantity) >= count(column, |kind| *kind == Kind::Word).max(1)
            }));
        let is_data = |row: &StringRecord| {
            let kinds = kinds(row);
            let fits =
                kinds.iter().zip(&holds_quantities).all(|(kind, &numeric)| !numeric || *kind != Kind::Word);
            row.len() == width && fits && kinds.iter().any(is_quantity)
        };
        let index = rows.iter().position(|(row, _)| is_data(row))?;
        let ((first, offset), below) = (rows[index].clone(), &rows[index + 1..]);
        let first_kinds = kinds(&first);
        // Spaces are no separator where another one joins the cells, as in `1 m,10.5 °C`.
        let is_joined = |(cell, kind): (&str, &Kind)| *kind == Kind::Word && cell.contains([',', ';', '|']);
        if separator == b' ' && first.iter().zip(&first_kinds).any(is_joined) {
            return None;
        }
        let is_like_rows_below = first_kinds.iter().enumerate().any(|(column, kind)| match kind {
            Kind::Time => 2 * count(column, |kind| *kind == Kind::Time) > sample.len().max(2),
            Kind::Word => below.iter().filter(|(row, _)| *row != first).any(|(row, _)| {
                let [cell, other] = [&first, row].map(|row| trim(row.get(column).unwrap_or_default()));
                cell == other || unit(cell).is_some_and(|suffix| Some(suffix) == unit(other))
            }),
            _ => false,
        });
        let above = rows[..index].iter().map(|(row, _)| row.clone()).collect();
        Some(Self { separator, above, first, kinds: first_kinds, offset, is_like_rows_below })
    }

    /// Returns whether a row above could be the header: it has a cell for each column, or lacks only the first, as R's
    /// header does. Titles have other lengths.
    fn may_have_header(&self) -> bool {
        let width = self.kinds.len();
        self.above.iter().enumerate().any(|(index, row)| match row.len() {
            // NumPy writes its header as the last comment.
            cells if row[0].starts_with(['#', '%', '!', '/']) => {
                cells == width && index + 1 == self.above.len()
            }
            cells if self.separator == b' ' => cells == width || cells + 1 == width,
            // Under one name, 1,5 is a number with a decimal comma.
            cells => cells > 1 || (width == 2 && self.separator == b',' && !row[0].contains(' ')),
        })
    }

    fn has_word(&self) -> bool {
        self.kinds.contains(&Kind::Word)
    }
}
