//! Converts a sheet of an Excel workbook to CSV, so that its titles, units and cells are read like any other file's.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use calamine::{DataRef, Dimensions, Reader, SheetType, SheetVisible, Xlsx};

use super::{Csv, UnpackLimit};
use crate::error::bail;
use crate::table::Declared;
use crate::table::time::{DAY, start_of};
use crate::text::{listed, quoted};
use crate::{Axis, Error, Result};

/// The most cells in a sheet: the rows that have a value, times the columns from the first used one to the last.
const MAX_CELLS: usize = 200_000_000;

type Workbook = Xlsx<BufReader<File>>;
/// A cell's row and column, counted from 0.
type Position = (u32, u32);

#[derive(Clone)]
enum Value {
    Text(String),
    /// A whole number that is shown with leading zeros, in two or three digits.
    Padded(String),
    Boolean(bool),
    Number(f64, Axis),
}

impl Csv {
    /// Reads the sheet of this name from an `.xlsx` file, or else its first visible one. A formula counts as its saved
    /// value, and a merged cell counts for all its rows. The lines that messages name are the sheet's rows. Needs the
    /// feature `xlsx`.
    pub fn from_xlsx(path: impl AsRef<Path>, sheet: Option<&str>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let read = || {
            let limit = check_size(path.as_ref())?;
            let mut book = Xlsx::new(BufReader::new(File::open(&path)?)).map_err(damaged)?;
            let (sheet, note) = choose_sheet(&book, sheet)?;
            let cells = cells(&mut book, &sheet, limit)?;
            let merged = book.merge_cells_by_sheet_name(&sheet).map_err(damaged)?;
            Ok((as_csv(cells, merged, limit)?, note))
        };
        let ((text, declared), note) =
            read().map_err(|error: Error| error.during(format_args!("cannot read {name}")))?;
        Ok(Self {
            note: note.map(|note| format!("{name}: {note}")),
            declared,
            ..Self::from_reader(name, &text[..])?
        })
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Input(format!("it is no .xlsx workbook, or is damaged or locked ({cause})"))
}

/// Checks that a workbook unpacks within its limit, and returns that limit. A workbook is a zip archive whose stated
/// sizes may be false, so it is unpacked once to count its bytes.
fn check_size(path: &Path) -> Result<UnpackLimit> {
    let file = File::open(path)?;
    let (limit, mut total) = (UnpackLimit::of(&file)?, 0);
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(damaged)?.take(limit.bytes + 1 - total);
        total += io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
        limit.check(total)?;
    }
    Ok(limit)
}

/// Returns the name of the sheet to read, and a note if none was named and there are several to choose from.
fn choose_sheet(book: &Workbook, wanted: Option<&str>) -> Result<(String, Option<String>)> {
    let is_offered = |sheet: &&calamine::Sheet| {
        sheet.typ == SheetType::WorkSheet && (wanted.is_some() || sheet.visible == SheetVisible::Visible)
    };
    let sheets = Vec::from_iter(book.sheets_metadata().iter().filter(is_offered).map(|sheet| &sheet.name));
    let is_wanted =
        |name: &&&String| wanted.is_none_or(|wanted| name.to_lowercase() == wanted.to_lowercase());
    let Some(&sheet) = sheets.iter().find(is_wanted) else {
        bail!(
            Input,
            "it has no sheet {}; its sheets are {}",
            quoted(wanted.unwrap_or_default()),
            listed(&sheets)
        )
    };
    let note = (wanted.is_none() && sheets.len() > 1)
        .then(|| format!("reading the sheet {}; `sheet` takes any of {}", quoted(sheet), listed(&sheets)));
    Ok((sheet.clone(), note))
}

/// Returns the cells that have a value, row by row. Numbers that are formatted as codes keep their leading zeros.
fn cells(book: &mut Workbook, sheet: &str, limit: UnpackLimit) -> Result<Vec<(Position, Value)>> {
    let mut reader = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut cells, mut text_bytes) = (Vec::new(), 0);
    while let Some(cell) = reader.next_cell_with_formula().map_err(damaged)? {
        // A formula with no saved value is kept as text, so that it is not mistaken for a missing value.
        let formula = || cell.formula.as_ref().map(|formula| Value::Text(format!("={formula}")));
        let Some(value) = value(&cell.value).or_else(formula) else { continue };
        // A workbook stores a repeated text only once, so its cells can hold far more than it unpacks to.
        if let Value::Text(text) = &value {
            text_bytes += text.len() as u64;
            limit.check(text_bytes)?;
        }
        cells.push((cell.pos, value));
    }
    cells.sort_by_key(|&(position, _)| position);

    let formats =
        reader.styles().iter().map(|style| code_pattern(&style.number_format.as_ref()?.format_code));
    let patterns: HashMap<usize, String> =
        formats.enumerate().filter_map(|(id, code)| Some((id, code?))).collect();
    drop(reader);
    let mut reader = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    while !patterns.is_empty()
        && let Some((row, column, style)) = reader.next_style_id().map_err(damaged)?
    {
        if let Some(pattern) = patterns.get(&style)
            && let Ok(index) = cells.binary_search_by_key(&(row, column), |&(position, _)| position)
            && let Value::Number(number, Axis::Number) = cells[index].1
            && let Some(code) = shown_as_code(number, pattern)
        {
            cells[index].1 = if pattern.len() <= 3 { Value::Padded(code) } else { Value::Text(code) };
        }
    }
    Ok(cells)
}

/// Returns a number format without its escapes if it shows codes, as `00000` and `00000-0000` do for postcodes.
fn code_pattern(format: &str) -> Option<String> {
    // Letters in quotes may come first, as in "S-"000.
    let digits = format.strip_prefix('"').and_then(|rest| rest.split_once('"')).filter(|(text, _)| {
        text.starts_with(char::is_alphabetic) && text.ends_with(['-', '_']) && !text.contains('0')
    });
    let [pattern, digits] =
        [format, digits.map_or(format, |(_, digits)| digits)].map(|text| text.replace(['\\', '"'], ""));
    let is_code =
        digits.starts_with("00") && digits.ends_with('0') && digits.chars().all(|c| "0- ".contains(c));
    is_code.then_some(pattern)
}

/// Returns the text of a whole number under a [`code_pattern`], or `None` if that is just the number's digits.
fn shown_as_code(number: f64, pattern: &str) -> Option<String> {
    let digits = (number >= 0.0 && number.fract() == 0.0).then(|| number.to_string())?;
    let (prefix, pattern) = pattern.split_at(pattern.find('0')?);
    let mut rest = digits.chars().rev();
    let mut shown =
        Vec::from_iter(pattern.chars().rev().map(|c| if c == '0' { rest.next().unwrap_or(c) } else { c }));
    shown.extend(rest);
    Some(String::from_iter(prefix.chars().chain(shown.into_iter().rev()))).filter(|shown| *shown != digits)
}

fn value(cell: &DataRef) -> Option<Value> {
    Some(match cell {
        DataRef::Empty => return None,
        DataRef::Int(number) => Value::Number(*number as f64, Axis::Number),
        DataRef::Float(number) => Value::Number(*number, Axis::Number),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            Value::Text(text.clone())
        }
        DataRef::SharedString(text) => Value::Text((*text).into()),
        DataRef::Bool(truth) => Value::Boolean(*truth),
        DataRef::Error(error) => Value::Text(error.to_string()),
        DataRef::DateTime(time) if time.as_f64() < 0.0 => Value::Number(time.as_f64(), Axis::Number),
        // Excel stores a time of day as a fraction of day 0.
        DataRef::DateTime(time) if time.is_duration() || time.as_f64() < 2.0 => {
            Value::Number((time.as_f64() * DAY * 1e3).round() / 1e3, Axis::TimeOfDay)
        }
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            let clock = f64::from(hour) * 3600.0
                + f64::from(minute) * 60.0
                + f64::from(second)
                + f64::from(milli) / 1e3;
            match start_of(year as i16, month as i8, day as i8) {
                Some(midnight) => Value::Number(midnight + clock, Axis::Date { offset: None }),
                None => Value::Number(time.as_f64(), Axis::Number),
            }
        }
    })
}

/// The kinds of value that one column has. They decide its declared type and how its cells are written.
#[derive(Clone, Default)]
struct ColumnSummary {
    /// Whether any date has a time other than midnight.
    has_clock: bool,
    has_number: bool,
    has_fraction: bool,
    has_padding: bool,
    has_boolean: bool,
}

impl ColumnSummary {
    fn add(&mut self, value: &Value) {
        match *value {
            Value::Number(number, axis) => {
                self.has_number = true;
                self.has_fraction |= axis.is_number() && number.fract() != 0.0;
                self.has_clock |= matches!(axis, Axis::Date { .. }) && !Axis::whole_days([number]);
            }
            Value::Padded(_) => self.has_padding = true,
            Value::Boolean(_) => self.has_boolean = true,
            Value::Text(_) => {}
        }
    }

    fn declared(&self) -> Option<Declared> {
        match self {
            Self { has_padding: true, has_fraction: false, .. } => Some(Declared::Padded),
            Self { has_number: true, has_fraction, .. } => has_fraction.then_some(Declared::Fractions),
            Self { has_boolean: true, .. } => Some(Declared::Boolean),
            _ => Some(Declared::Text),
        }
    }

    fn text(&self, value: &Value) -> String {
        match *value {
            Value::Padded(ref text) if self.has_fraction => {
                text.parse::<u32>().unwrap_or_default().to_string()
            }
            Value::Text(ref text) | Value::Padded(ref text) => text.clone(),
            Value::Boolean(truth) => truth.to_string().to_uppercase(),
            // A long ID must be written without an exponent.
            Value::Number(number, Axis::Number) if number.fract() == 0.0 && number.abs() < 1e21 => {
                number.to_string()
            }
            Value::Number(number, axis) => axis.format(number, !self.has_clock),
        }
    }
}

/// Returns the CSV text, with a line for each row of the sheet, and the declared type of each column. Cells that hold
/// only spaces do not make the table larger.
fn as_csv(
    cells: Vec<(Position, Value)>,
    mut merged: Vec<Dimensions>,
    limit: UnpackLimit,
) -> Result<(Vec<u8>, Vec<Option<Declared>>)> {
    let is_shown =
        |(_, value): &&(Position, Value)| !matches!(value, Value::Text(text) if text.trim().is_empty());
    let columns = || cells.iter().filter(is_shown).map(|&((_, column), _)| column as usize);
    let columns = columns().min().unwrap_or(0)..columns().max().unwrap_or(0) + 1;
    let rows = || cells.chunk_by(|a, b| a.0.0 == b.0.0).filter(|row| row.iter().any(|cell| is_shown(&cell)));
    Error::limit(columns.len().saturating_mul(rows().count()), MAX_CELLS, || {
        format!(
            "the sheet spans more than the limit of {MAX_CELLS} cells; look for a stray one far from the table"
        )
    })?;
    let place = |column: u32| columns.contains(&(column as usize)).then(|| column as usize - columns.start);
    let mut summaries = vec![ColumnSummary::default(); columns.len()];
    for ((_, column), value) in &cells {
        place(*column).into_iter().for_each(|place| summaries[place].add(value));
    }

    merged.sort_by_key(|area| area.start);
    // Each column keeps the text and the last row of any merged cell that reaches down from a row above.
    let mut merged_above: Vec<Option<(String, u32)>> = vec![None; columns.len()];
    let (mut text, mut next_row) = (Vec::new(), 0);
    for cells in rows() {
        let row = cells[0].0.0;
        let from_above = |merged: &Option<(String, u32)>| {
            Some(merged.as_ref().filter(|(_, last)| row <= *last)?.0.clone())
        };
        let mut line =
            Vec::from_iter(merged_above.iter().map(|merged| from_above(merged).unwrap_or_default()));
        for (position, value) in cells {
            let Some(place) = place(position.1) else { continue };
            line[place] = summaries[place].text(value);
            if let Ok(area) = merged.binary_search_by_key(position, |area| area.start) {
                merged_above[place] = Some((line[place].clone(), merged[area].end.0));
            }
        }
        // Empty lines keep the rows' numbers, for messages.
        limit.check(text.len() as u64 + u64::from(row - next_row))?;
        text.resize(text.len() + (row - next_row) as usize, b'\n');
        next_row = row.saturating_add(1);
        let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(&mut text);
        writer.write_record(&line).map_err(io::Error::from)?;
        writer.flush()?;
    }
    Ok((text, summaries.iter().map(ColumnSummary::declared).collect()))
}
