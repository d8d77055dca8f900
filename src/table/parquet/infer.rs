//! Infers the types of columns that come as text, as all of a CSV file's do.

use super::column::Type;
use crate::table::OpenTable;
use crate::table::cell::CellReader;
use crate::table::number::Missing;
use crate::{Axis, Columns, Result};

/// Returns a column's type: integer, float or a kind of time if every cell is one or is missing, and otherwise text.
/// For floats and times it also returns the values. A whole number with leading zeros makes the column text, unless a
/// workbook says that it `is_padded`.
pub fn column(
    table: &OpenTable,
    column: usize,
    options: &Columns,
    is_padded: bool,
) -> Result<(Type, Option<Vec<f64>>)> {
    let (mut pass, missing) = (table.pass(), Missing::new(&[]));
    let (mut has_value, mut is_whole) = (false, true);
    while let Some(row) = pass.next_row()? {
        let cell = row.text(column);
        if missing.is_text(&cell) {
            continue;
        }
        let whole = cell.parse::<i64>().ok();
        // Codes such as 007 or +4712345678, and digits too many for an i64, must stay text.
        let is_digits = cell.trim_start_matches(['+', '-']).bytes().all(|byte| byte.is_ascii_digit());
        if is_digits && !is_padded && cell != "-0" && whole.is_none_or(|whole| whole.to_string() != cell) {
            return Ok((Type::Text, None));
        }
        (has_value, is_whole) = (true, is_whole && whole.is_some());
    }
    if !has_value || is_whole {
        return Ok((if has_value { Type::Integer } else { Type::Text }, None));
    }
    // The names of series stay text, because the series 1.1 is not the series 1.10.
    let mut series = options.series.iter().map(String::as_str).chain(["series"]);
    let is_series = series.any(|name| table.column(name) == Ok(column));
    Ok(match read(table, column, options, &missing) {
        Ok((values, axis)) if !(is_series && axis.is_number()) => {
            (Type::holding(&values, axis, None), Some(values))
        }
        _ => (Type::Text, None),
    })
}

/// Reads a column's values and axis by the rules for an x column, except that a missing cell gives NaN.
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
