//! Columns with one unit in every cell, such as `10.5 °C`.

use super::number::any_number;
use super::{Cell, OpenTable};

const FIRST_ROWS: usize = 100;

/// What follows the number that a cell starts with, if that could be a unit.
pub fn unit(text: &str) -> Option<&str> {
    let end = text.find(|c: char| c.is_alphabetic() || matches!(c, '%' | '°' | '‰' | '€' | '$' | '£'))?;
    let number = text[..end].trim_end();
    // m3 and m/s2 end in a digit, but an exponent or a quarter is no unit.
    let is_unit = text[end..].chars().count() <= 12
        && any_number(text).is_none()
        && !text[end..].starts_with(['Q', 'q']);
    (is_unit && any_number(number).is_some()).then(|| &text[number.len()..])
}

/// For each column, the unit that all numbers of its first rows have; else nothing.
pub fn of_columns(table: &OpenTable) -> Vec<String> {
    let mut found: Vec<(Option<String>, usize)> = vec![(None, 0); table.header.len()];
    let mut pass = table.pass();
    for _ in 0..FIRST_ROWS {
        // A bad row is refused when its turn comes.
        let Ok(Some(row)) = pass.next_row() else { break };
        for (column, (known, count)) in found.iter_mut().enumerate() {
            let text = row.text(column);
            if matches!(row.cell(column), Cell::Text(_)) && text.contains(|c: char| c.is_ascii_digit()) {
                let own = unit(&text).unwrap_or_default();
                *known = Some(if known.as_deref().is_none_or(|known| known == own) {
                    own.into()
                } else {
                    String::new()
                });
                *count += 1;
            }
        }
    }
    found.into_iter().map(|(unit, count)| unit.filter(|_| count > 1).unwrap_or_default()).collect()
}
