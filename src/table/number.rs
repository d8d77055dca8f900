//! Numbers and missing values as text.

use std::borrow::Cow;

use super::convention::Convention;
use super::{Declared, OpenTable, same_name};

/// The decimal mark of numbers written as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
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

    /// Semicolons are the sign of a country where 1.234 may be a thousand and more.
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
    /// A number that has a decimal point, with this mark.
    pub(crate) fn write(self, number: &str) -> Cow<'_, str> {
        if self == Self::Comma { number.replace('.', ",").into() } else { number.into() }
    }
}

fn are_thousands(groups: &[&str]) -> bool {
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = groups[0].trim_start_matches(['-', '+']);
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && digits(first)
        && groups[1..].iter().all(|group| group.len() == 3 && digits(group))
}

/// A number under either convention, for text that has no file around it.
pub fn any_number(text: &str) -> Option<f64> {
    Decimal::USUAL.iter().find_map(|way| way.read(text)).filter(|value| value.is_finite())
}

/// A cell such as `<0.5` without its sign. A laboratory writes that for a value below its limit of detection.
pub fn without_limit_sign(text: &str) -> &str {
    text.strip_prefix(['<', '≤']).map_or(text, |limit| limit.trim_start_matches('=').trim_start())
}

/// The shortest text that reads back as `value`.
pub fn format_number(value: f64, buffer: &mut ryu::Buffer) -> &str {
    let text = buffer.format(value);
    text.strip_suffix(".0").unwrap_or(text)
}

/// `value` to so many digits.
pub fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// What stands for a missing value.
pub struct Missing {
    texts: Vec<String>,
    /// So that `--na -9999` also finds `-9999.0`.
    numbers: Vec<f64>,
}

impl Missing {
    pub fn new(flags: &[String]) -> Self {
        // A comma makes a list, unless it is the decimal comma of one number.
        let markers = flags.iter().flat_map(|flag| flag.split(|c| c == ',' && any_number(flag).is_none()));
        let texts: Vec<String> = markers.map(|marker| marker.trim().to_owned()).collect();
        Self { numbers: texts.iter().filter_map(|text| any_number(text)).collect(), texts }
    }

    /// For each column: the markers of all, and its own, which are given as `COLUMN=TEXT`.
    pub fn of_columns(flags: &[String], table: &OpenTable) -> Vec<Self> {
        let own = |name: &String| {
            let marker = |flag: &String| match flag
                .rsplit_once('=')
                .filter(|(column, _)| !column.is_empty() && table.has_column(column))
            {
                Some((column, text)) => same_name(column, name).then(|| text.to_owned()),
                None => Some(flag.clone()),
            };
            Self::new(&Vec::from_iter(flags.iter().filter_map(marker)))
        };
        table.header.iter().map(own).collect()
    }

    pub fn is_label(&self, text: &str) -> bool {
        const MARKERS: [&str; 7] = ["", "NA", "NaN", "nan", "N/A", "#N/A", "<NA>"];
        MARKERS.contains(&text) || self.texts.iter().any(|marker| marker == text)
    }

    /// Among numbers there are further markers, which could be the labels of classes.
    pub fn is_text(&self, text: &str) -> bool {
        const MARKERS: [&str; 10] = ["na", "nan", "-nan", "n/a", "#nv", "nat", "null", "none", "-", "."];
        let wordy = !text.ends_with(|c: char| c.is_ascii_digit());
        (wordy || !self.texts.is_empty())
            && (self.is_label(text) || MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text)))
    }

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
            assert_eq!(Decimal::USUAL.map(|way| way.read(text)), [point, comma], "{text}");
        }
    }

    #[test]
    fn numbers_are_written_to_read_back() {
        for (value, text) in [(1e9 + 0.001, "1000000000.001"), (1e-9, "1e-9"), (-2.0, "-2")] {
            assert_eq!(format_number(value, &mut ryu::Buffer::new()), text);
        }
    }
}
