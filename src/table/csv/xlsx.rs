//! A sheet of an Excel workbook as CSV, so that its titles, units and cells are read as those of any other file.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::Csv;
use crate::error::bail;
use crate::table::convention::shown_by;
use crate::table::time::{DAY, start_of};
use crate::text::{listed, quoted};
use crate::{Axis, Decimal, Error, Result};

/// In the rectangle around a sheet's values.
const MAX_CELLS: usize = 200_000_000;

enum Value {
    Text(String),
    Number(f64, Axis),
}

impl Csv {
    /// Reads the sheet of this name from an `.xlsx` file, or else its first visible one. A formula counts as its saved
    /// value. The lines that messages name are the sheet's rows. Needs the feature `xlsx`.
    pub fn from_xlsx(path: impl AsRef<Path>, sheet: Option<&str>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let (text, note) = read(path.as_ref(), &name, sheet)
            .map_err(|error| error.during(format_args!("cannot read {name}")))?;
        Ok(Self { note, ..Self::from_reader(name, &text[..])? })
    }
}

fn read(path: &Path, name: &str, wanted: Option<&str>) -> Result<(Vec<u8>, Option<String>)> {
    let damaged = |error: XlsxError| {
        Error::Input(format!("it is no .xlsx workbook, or is damaged or locked ({error})"))
    };
    let mut book = Xlsx::new(BufReader::new(File::open(path)?)).map_err(damaged)?;
    let is_offered = |sheet: &&calamine::Sheet| {
        sheet.typ == SheetType::WorkSheet && (wanted.is_some() || sheet.visible == SheetVisible::Visible)
    };
    let sheets =
        Vec::from_iter(book.sheets_metadata().iter().filter(is_offered).map(|sheet| sheet.name.clone()));
    let Some(sheet) =
        sheets.iter().find(|own| wanted.is_none_or(|wanted| own.to_lowercase() == wanted.to_lowercase()))
    else {
        bail!(
            Input,
            "it has no sheet {}; its sheets are {}",
            quoted(wanted.unwrap_or_default()),
            listed(&sheets)
        )
    };
    let (mut reader, mut cells) = (book.worksheet_cells_reader(sheet).map_err(damaged)?, Vec::new());
    while let Some(cell) = reader.next_cell_with_formula().map_err(damaged)? {
        // A formula that was never worked out is no gap.
        let formula = || cell.formula.as_ref().map(|formula| Value::Text(format!("={formula}")));
        cells.extend(value(&cell.value).or_else(formula).map(|value| (cell.pos, value)));
        Error::limit(cells.len(), MAX_CELLS, too_many)?;
    }
    let note = (wanted.is_none() && sheets.len() > 1).then(|| {
        format!("{name}: reading the sheet {}; --sheet takes any of {}", quoted(sheet), listed(&sheets))
    });
    Ok((text(cells)?, note))
}

fn too_many() -> String {
    format!(
        "the sheet spans more than the limit of {MAX_CELLS} cells; look for a stray one far from the table"
    )
}

fn value(cell: &DataRef) -> Option<Value> {
    Some(match cell {
        DataRef::Empty => return None,
        DataRef::Int(number) => Value::Text(number.to_string()),
        DataRef::Float(number) => Value::Number(*number, Axis::Number),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            Value::Text(text.clone())
        }
        DataRef::SharedString(text) => Value::Text((*text).into()),
        DataRef::Bool(truth) => Value::Text(truth.to_string().to_uppercase()),
        DataRef::Error(error) => Value::Text(error.to_string()),
        DataRef::DateTime(time) if time.as_f64() < 0.0 => Value::Number(time.as_f64(), Axis::Number),
        // A time of day is kept as a share of day 0.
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

/// A line for each row, from the first column that has a value to the last.
fn text(mut cells: Vec<((u32, u32), Value)>) -> Result<Vec<u8>> {
    cells.sort_by_key(|&(place, _)| place);
    let columns = || cells.iter().map(|&((_, column), _)| column as usize);
    let (first, last) = (columns().min().unwrap_or(0), columns().max().unwrap_or(0));
    let (width, height) = (last - first + 1, cells.last().map_or(0, |&((row, _), _)| row as usize + 1));
    Error::limit(width.saturating_mul(height), MAX_CELLS, too_many)?;
    let (mut whole_days, mut shows_point) = (vec![true; width], vec![false; width]);
    for ((_, value), column) in cells.iter().zip(columns().map(|column| column - first)) {
        match *value {
            Value::Number(seconds, Axis::Date { .. }) => whole_days[column] &= Axis::whole_days([seconds]),
            Value::Number(number, Axis::Number) if !shows_point[column] => {
                shows_point[column] = shown_by::<Decimal>(&Axis::Number.format(number, false)).is_some();
            }
            _ => {}
        }
    }
    let (mut out, mut cells) = (csv::Writer::from_writer(Vec::new()), cells.into_iter().peekable());
    for row in 0..height {
        let mut line = vec![String::new(); width];
        while let Some(((_, column), value)) = cells.next_if(|&((own, _), _)| own as usize == row) {
            let column = column as usize - first;
            line[column] = match value {
                Value::Text(text) => text,
                // In a column of numbers such as 1.234, a further zero says that the point sets off no thousands.
                Value::Number(number, Axis::Number) if !shows_point[column] && number.fract().abs() > 0.0 => {
                    shows_point[column] = true;
                    format!("{number}0")
                }
                Value::Number(number, axis) => axis.format(number, whole_days[column]),
            };
        }
        out.write_record(&line).map_err(std::io::Error::from)?;
    }
    Ok(out.into_inner().map_err(csv::IntoInnerError::into_error)?)
}
