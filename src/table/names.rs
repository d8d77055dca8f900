//! Compares and numbers the names of columns, series and classes.

use std::borrow::Cow;
use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::number::any_number;

/// The most characters of a name that are compared. It bounds the work on a file that is one huge line.
const FOLDED_CHARS: usize = 1024;
/// The most names that are searched for lookalikes. More names than this were not typed by hand.
const LOOKALIKE_NAMES: usize = 10_000;

/// Returns a cell without its padding, and without the quotes that the CSV reader leaves where a space precedes them.
pub fn trim(cell: &str) -> &str {
    let bytes = cell.as_bytes();
    if bytes.first().is_some_and(u8::is_ascii_graphic) && bytes.last().is_some_and(u8::is_ascii_graphic) {
        return cell;
    }
    let trimmed =
        cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{feff}' | '\u{200b}'));
    let unquoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    unquoted.filter(|_| cell.starts_with(' ')).unwrap_or(trimmed)
}

/// Returns whether a spreadsheet would run the text as a formula.
pub fn is_formula(text: &str) -> bool {
    let text = text.trim();
    text.starts_with(['=', '+', '-', '@']) && text != "-" && any_number(text).is_none()
}

/// Returns a cell without the apostrophe that the CSV writer puts before a formula.
fn unguard(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(text)
}

/// Returns the name in a trimmed cell, with its accents in Unicode's composed form (NFC) and without the apostrophe
/// that guards a formula.
pub fn canonical(cell: &str) -> Cow<'_, str> {
    let name = trim(unguard(cell));
    if name.is_ascii() { name.into() } else { name.nfc().collect::<String>().into() }
}

/// Returns the form in which column names are compared: in lower case, and without spaces, `_`, `.`, `,` or a leading
/// `# `. R and pandas users turn spaces into `.` and `_`, a list of columns cannot hold a comma, and NumPy starts a
/// header with `#`.
pub fn fold(name: &str) -> String {
    let name = unguard(trim(name));
    let letters = name.strip_prefix("# ").unwrap_or(name).chars().take(FOLDED_CHARS).nfkc();
    letters
        .filter(|&c| !c.is_whitespace() && !matches!(c, '_' | '.' | ','))
        .flat_map(char::to_lowercase)
        .collect()
}

/// Returns whether two column names are equal once they are [folded](fold).
pub fn same_name(a: &str, b: &str) -> bool {
    fold(a) == fold(b)
}

/// Returns the candidate that is most like `name`, if any is similar enough to suggest.
pub fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let start = |text: &str| fold(&text.chars().take(100).collect::<String>());
    let name = start(name);
    let scored = candidates.map(|candidate| (strsim::jaro_winkler(&name, &start(candidate)), candidate));
    scored
        .filter(|(score, _)| *score > 0.6)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, candidate)| candidate)
}

/// A set of names, which are numbered in the order in which they were first seen.
#[derive(Clone, Default)]
pub struct Names {
    /// All the names, end to end.
    text: String,
    /// The offset in `text` at which each name ends.
    ends: Vec<usize>,
    /// The numbers of names of up to 15 bytes. Such a key lies in the map itself, which saves two cache misses a row
    /// when the rows of many series are shuffled.
    short: HashMap<[u8; 16], u32>,
    /// The numbers of longer names.
    long: HashMap<Box<str>, u32>,
}

/// Returns a key of the name's bytes and then its length, if they fit.
fn short_key(name: &str) -> Option<[u8; 16]> {
    let mut key = [0; 16];
    key[..15].get_mut(..name.len())?.copy_from_slice(name.as_bytes());
    key[15] = name.len() as u8;
    Some(key)
}

impl Names {
    /// Returns the names renumbered in order: first those that are numbers, by value, and then the rest as text.
    pub fn sorted(&self) -> Self {
        let size = |name: &str| name.parse().unwrap_or(f64::INFINITY);
        let mut sorted: Vec<&str> = self.iter().collect();
        sorted.sort_by(|a, b| size(a).total_cmp(&size(b)).then(a.cmp(b)));
        sorted.into_iter().collect()
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Returns the name that has this number.
    pub fn get(&self, number: usize) -> &str {
        &self.text[number.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[number]]
    }

    /// Returns the names in the order of their numbers.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|number| self.get(number))
    }

    /// Returns the number of `name`, if it is known.
    pub fn find(&self, name: &str) -> Option<usize> {
        let number = short_key(name).map_or_else(|| self.long.get(name), |key| self.short.get(&key));
        number.map(|&number| number as usize)
    }

    /// Returns the number of `name`, which is added if it is new.
    pub fn number(&mut self, name: &str) -> usize {
        self.find(name).unwrap_or_else(|| self.push(name))
    }

    fn push(&mut self, name: &str) -> usize {
        let number = self.len();
        match short_key(name) {
            Some(key) => self.short.insert(key, number as u32),
            None => self.long.insert(name.into(), number as u32),
        };
        self.text.push_str(name);
        self.ends.push(self.text.len());
        number
    }

    /// Returns two names that were probably meant as one, such as `North` and `north`, or `7` and `7.0`.
    pub fn lookalikes(&self) -> Option<(&str, &str)> {
        let mut seen = HashMap::new();
        self.iter().take(LOOKALIKE_NAMES).find_map(|name| {
            let plain: String =
                name.strip_suffix(".0").unwrap_or(name).trim_end_matches('.').nfkc().collect();
            Some((seen.insert(plain.to_lowercase(), name)?, name))
        })
    }
}

impl<S: AsRef<str>> FromIterator<S> for Names {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut all = Self::default();
        for name in names {
            all.push(name.as_ref());
        }
        all
    }
}
