//! The types of columns that come as text, as all of a CSV file's do.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StringArray};

use super::types::{array_of, widest};
use crate::table::OpenTable;
use crate::table::cell::CellReader;
use crate::table::number::Missing;
use crate::{Axis, Columns, Result};

/// Whole numbers, numbers or times where every cell is one or is missing; else text.
pub fn column(table: &OpenTable, column: usize, options: &Columns) -> Result<ArrayRef> {
    let (mut pass, mut cells, missing) = (table.pass(), Vec::new(), Missing::new(&[]));
    while let Some(row) = pass.next_row()? {
        cells.push(row.cell(column).text().into_owned());
    }
    let present = || cells.iter().map(|cell| Some(cell.trim()).filter(|cell| !missing.is_text(cell)));
    // 007, +4712345678, or more digits than a number keeps.
    let is_name = |cell: &str| {
        cell.trim_start_matches('+').bytes().all(|byte| byte.is_ascii_digit())
            && cell.parse::<i64>().ok().is_none_or(|whole| whole.to_string() != cell)
    };
    // The series 1.1 is not the series 1.10.
    let is_series = options
        .series
        .iter()
        .map(String::as_str)
        .chain(["series"])
        .any(|name| table.column(name) == Ok(column));
    if present().flatten().next().is_some() && !present().flatten().any(is_name) {
        if let Ok(whole) =
            present().map(|cell| cell.map(str::parse::<i64>).transpose()).collect::<Result<Int64Array, _>>()
        {
            return Ok(Arc::new(whole));
        }
        if let Ok((values, axis)) = read(table, column, options, &missing)
            && !(is_series && axis.is_number())
        {
            return array_of(&values, &widest(&values, axis, None));
        }
    }
    Ok(Arc::new(StringArray::from_iter(cells.iter().map(|cell| Some(cell).filter(|cell| !cell.is_empty())))))
}

/// As an x column is read, but that cells may be missing.
fn read(table: &OpenTable, column: usize, options: &Columns, missing: &Missing) -> Result<(Vec<f64>, Axis)> {
    let (mut reader, mut pass) = (CellReader::new(table, options, false), table.pass());
    let (mut values, mut axis) = (Vec::new(), None);
    while let Some(row) = pass.next_row()? {
        values.push(if missing.is_text(&row.text(column)) {
            f64::NAN
        } else {
            reader.input(row, column, &mut axis)?
        });
    }
    Ok((values, axis.unwrap_or_default()))
}
