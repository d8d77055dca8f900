//! Finds the unit of a column that has the same one in every cell, such as `10.5 °C`.

use super::number::{any_number, without_limit_sign};
use super::time::month_by_name;
use super::{Cell, LONGEST_NUMBER, OpenTable};

/// The number of first rows from which a column's unit is taken.
const FIRST_ROWS: usize = 100;
/// The most characters of a unit.
const LONGEST_UNIT: usize = 12;

/// Returns the text that follows the number at the start of a cell, if that could be a unit.
pub fn unit(text: &str) -> Option<&str> {
    let text = Some(without_limit_sign(text)).filter(|text| text.len() <= LONGEST_NUMBER)?;
    let end = text.find(|c: char| c.is_alphabetic() || matches!(c, '%' | '°' | '‰' | '€' | '$' | '£'))?;
    let (number, rest) = (text[..end].trim_end(), &text[end..]);
    // Units such as m3 and m/s2 end in a digit, but the exponent of a number such as 1e5 is no unit.
    let is_unit =
        rest.chars().count() <= LONGEST_UNIT && any_number(text).is_none() && !continues_a_time(number, rest);
    (is_unit && any_number(number).is_some()).then(|| &text[number.len()..])
}

/// Returns whether `rest` makes a date or a time of the number before it, whether or not that form can be read: `1
/// March`, `1. März 2024`, `2024Q1`, `2024-W05`, `20240301T12`, `12h30`, `3 PM` or `2nd`.
fn continues_a_time(number: &str, rest: &str) -> bool {
    let digits = number.trim_end_matches('.');
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return false;
    }
    let word = rest.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let is_time_word =
        ["am", "pm", "q", "nd", "rd", "th"].iter().any(|known| known.eq_ignore_ascii_case(word));
    // The digits of a unit are an exponent, as in m3, or follow a slash, as in mg/100g.
    let before_slash = rest.split('/').next().unwrap_or_default();
    let has_field = before_slash.as_bytes().windows(2).any(|pair| pair.iter().all(u8::is_ascii_digit));
    is_time_word || has_field || month_by_name(word).is_some()
}

impl OpenTable<'_> {
    /// Returns the unit that all numbers in the first rows of each column share, or an empty string. Columns other than
    /// `columns` may not be looked at.
    pub(crate) fn find_units(&self, columns: impl IntoIterator<Item = usize>) -> Vec<String> {
        let mut found: Vec<(Option<String>, usize)> = vec![(None, 0); self.header.len()];
        let mut pass = self.pass_over(columns);
        for _ in 0..FIRST_ROWS {
            // A bad row is reported later, when the table is read.
            let Ok(Some(row)) = pass.next_row() else { break };
            for (column, (known, count)) in found.iter_mut().enumerate() {
                let Cell::Text(_) = row.cell(column) else { continue };
                let text = row.text(column);
                if text.contains(|c: char| c.is_ascii_digit()) {
                    let cell_unit = unit(&text).unwrap_or_default();
                    let agrees = known.as_deref().is_none_or(|known| known == cell_unit);
                    *known = Some(if agrees { cell_unit.into() } else { String::new() });
                    *count += 1;
                }
            }
        }
        found.into_iter().map(|(unit, count)| unit.filter(|_| count > 1).unwrap_or_default()).collect()
    }
}
