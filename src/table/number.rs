//! Reads and writes numbers as text, and recognises the markers of missing values.

use std::borrow::Cow;

use super::convention::Convention;
use super::{Declared, OpenTable};

/// The decimal mark of numbers written as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decimal {
    /// A decimal point, as in 1,234.5.
    Point,
    /// A decimal comma, as in 1.234,5.
    Comma,
}

impl Convention for Decimal {
    type Value = f64;
    const USUAL: [Self; 2] = [Self::Point, Self::Comma];
    const QUESTION: &str = "its mark may be a decimal mark or a thousands separator; \
        give `decimal=point` or `decimal=comma`";

    fn read(self, text: &str) -> Option<f64> {
        let (mark, thousands) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        if self == Self::Point
            && let Ok(value) = text.parse::<f64>()
        {
            return (!value.is_nan()).then_some(value);
        }
        let text = text.replace('\u{2212}', "-");
        let (whole, fraction) = text.split_once(mark).unwrap_or((&text, ""));
        let groups: Vec<&str> =
            whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}']).collect();
        if groups.len() > 1 && !are_thousands(&groups) {
            return None;
        }
        let point = if fraction.is_empty() { "" } else { "." };
        let plain = format!("{}{point}{fraction}", groups.concat());
        plain.parse().ok().filter(|value: &f64| !value.is_nan() && !text.ends_with(','))
    }

    fn describe(self) -> &'static str {
        if self == Self::Point { "a decimal point" } else { "a decimal comma" }
    }

    /// Assumes a decimal point, unless the text has a comma or the file has semicolons. Those suggest a country where
    /// 1.234 may mean 1234.
    fn presume(text: &str, table: &OpenTable) -> Option<Self> {
        (!text.contains(',') && !table.has_semicolons()).then_some(Self::Point)
    }

    fn declared(table: &OpenTable, column: usize) -> Option<Self> {
        (table.declared(column) == Some(Declared::Fractions)).then_some(Self::Point)
    }

    fn matters(text: &str) -> bool {
        text.bytes().any(|byte| matches!(byte, b'.' | b','))
    }
}

impl Decimal {
    /// Returns `number`, which is written with a decimal point, with this mark in its place.
    pub(crate) fn write(self, number: &str) -> Cow<'_, str> {
        if self == Self::Comma { number.replace('.', ",").into() } else { number.into() }
    }
}

/// Returns whether the groups of digits are those of a number with thousands separators.
fn are_thousands(groups: &[&str]) -> bool {
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = groups[0].trim_start_matches(['-', '+']);
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && digits(first)
        && groups[1..].iter().all(|group| group.len() == 3 && digits(group))
}

/// Reads a finite number with either decimal mark, for text whose convention is not known. The point is tried first.
pub fn any_number(text: &str) -> Option<f64> {
    Decimal::USUAL.iter().find_map(|decimal| decimal.read(text)).filter(|value| value.is_finite())
}

/// Returns a cell such as `<0.5` without its sign. A laboratory writes that for a value below its limit of detection.
pub fn without_limit_sign(text: &str) -> &str {
    text.strip_prefix(['<', '≤']).map_or(text, |limit| limit.trim_start_matches('=').trim_start())
}

/// Returns the shortest text that reads back as `value`.
pub fn format_number(value: f64, buffer: &mut ryu::Buffer) -> &str {
    let text = buffer.format(value);
    text.strip_suffix(".0").unwrap_or(text)
}

/// Rounds `value` to this many significant digits.
pub fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// Removes the rounding error from a multiple of `step`, so that 0.30000000000000004 becomes 0.3.
pub fn tidy(value: f64, step: f64) -> f64 {
    let scale = 10f64.powi(3 - step.abs().log10().floor().clamp(-19.0, 3.0) as i32);
    let rounded = (value * scale).round() / scale + 0.0;
    if (rounded - value).abs() <= 1e-9 * step.abs() { rounded } else { value }
}

/// The markers of a missing value: the built-in ones, and those of the option `na`.
pub struct Missing {
    texts: Vec<String>,
    /// The markers that are numbers, so that `-9999` also matches `-9999.0`.
    numbers: Vec<f64>,
}

impl Missing {
    /// Returns the built-in markers together with those in the entries of `na`.
    pub fn new(na: &[String]) -> Self {
        // A comma makes a list, unless it is the decimal comma of one number.
        let markers = na.iter().flat_map(|entry| entry.split(|c| c == ',' && any_number(entry).is_none()));
        let texts: Vec<String> = markers.map(|marker| marker.trim().to_owned()).collect();
        Self { numbers: texts.iter().filter_map(|text| any_number(text)).collect(), texts }
    }

    /// Returns whether `text` marks a missing value in a column of classes.
    pub fn is_label(&self, text: &str) -> bool {
        const MARKERS: [&str; 7] = ["", "NA", "NaN", "nan", "N/A", "#N/A", "<NA>"];
        MARKERS.contains(&text) || self.texts.iter().any(|marker| marker == text)
    }

    /// Returns whether `text` marks a missing value in a column of numbers. That has further markers, such as `none`,
    /// which could be real labels in a column of classes.
    pub fn is_text(&self, text: &str) -> bool {
        const MARKERS: [&str; 10] = ["na", "nan", "-nan", "n/a", "#nv", "nat", "null", "none", "-", "."];
        // No built-in marker ends in a digit, so most numbers need no comparison.
        let may_be_built_in = !text.ends_with(|c: char| c.is_ascii_digit());
        (may_be_built_in || !self.texts.is_empty())
            && (self.is_label(text) || MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text)))
    }

    /// Returns whether `value` is one of the markers that are numbers.
    pub fn is_number(&self, value: f64) -> bool {
        // A marker that was kept as an f32 comes back with other digits.
        self.numbers.iter().any(|&marker| marker == value || f64::from(marker as f32) == value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_under_each_convention() {
        let cases = [
            ("12", Some(12.0), Some(12.0)),
            ("-1.25E+01", Some(-12.5), None),
            ("\u{2212}3,25", None, Some(-3.25)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("1.234", Some(1.234), Some(1234.0)),
            ("0,234", None, Some(0.234)),
            ("1,234.5", Some(1234.5), None),
            ("1.234.567,5", None, Some(1_234_567.5)),
            ("1\u{a0}234,5", None, Some(1234.5)),
            ("1,5e-3", None, Some(0.0015)),
            ("1,23,4", None, None),
            ("01.03.2024", None, None),
            ("5,", None, None),
            ("nan", None, None),
        ];
        for (text, point, comma) in cases {
            assert_eq!(Decimal::USUAL.map(|decimal| decimal.read(text)), [point, comma], "{text}");
        }
    }

    #[test]
    fn numbers_are_written_to_read_back() {
        for (value, text) in [(1e9 + 0.001, "1000000000.001"), (1e-9, "1e-9"), (-2.0, "-2")] {
            assert_eq!(format_number(value, &mut ryu::Buffer::new()), text);
        }
    }
}
