//! When two pieces of text are one name: of a column, a series or a class.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::RandomState;

use indexmap::IndexSet;
use unicode_normalization::UnicodeNormalization;

use super::write::unguard;

/// A cell without padding, nor the quotes that the CSV reader leaves where a space precedes them.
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

/// The name in a trimmed cell, however its accents are stored and whether or not we wrote it.
pub fn canonical(cell: &str) -> Cow<'_, str> {
    let name = trim(unguard(cell));
    if name.is_ascii() { name.into() } else { name.nfc().collect::<String>().into() }
}

/// A name without its letter case and spaces. R and pandas users turn spaces into `.` and `_`,
/// a list of columns cannot hold a comma, and NumPy starts a header with `#`.
pub fn fold(name: &str) -> String {
    let name = unguard(trim(name));
    let letters = name.strip_prefix("# ").unwrap_or(name).nfkc();
    letters
        .filter(|&c| !c.is_whitespace() && !matches!(c, '_' | '.' | ','))
        .flat_map(char::to_lowercase)
        .collect()
}

/// Whether two column names differ at most in letter case and spaces.
pub fn same_name(a: &str, b: &str) -> bool {
    fold(a) == fold(b)
}

/// The candidate most like `name`, if any is like it at all.
pub fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let start = |text: &str| fold(&text.chars().take(100).collect::<String>());
    let name = start(name);
    let scored = candidates.map(|candidate| (strsim::jaro_winkler(&name, &start(candidate)), candidate));
    scored
        .filter(|(score, _)| *score > 0.5)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, candidate)| candidate)
}

/// Names, numbered in the order they were first seen.
#[derive(Clone, Default)]
pub struct Names {
    names: IndexSet<Box<str>, RandomState>,
    /// Rows of one series mostly follow each other, which saves hashing.
    latest: usize,
}

impl Names {
    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn get(&self, number: usize) -> &str {
        &self.names[number]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(|name| &**name)
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.names.get_index_of(name)
    }

    /// The number of `name`, which is added if it is new.
    pub fn number(&mut self, name: &str) -> usize {
        if self.names.get_index(self.latest).is_none_or(|latest| &**latest != name) {
            self.latest = self.find(name).unwrap_or_else(|| self.names.insert_full(name.into()).0);
        }
        self.latest
    }

    /// Two names that were probably meant as one, such as `North` and `north`, or `7` and `7.0`.
    /// Names that many were not typed by hand, so only the first 10,000 are compared.
    pub fn lookalikes(&self) -> Option<(&str, &str)> {
        let mut seen = HashMap::new();
        self.iter().take(10_000).find_map(|name| {
            let plain: String =
                name.strip_suffix(".0").unwrap_or(name).trim_end_matches('.').nfkc().collect();
            Some((seen.insert(plain.to_lowercase(), name)?, name))
        })
    }
}

impl<S: AsRef<str>> FromIterator<S> for Names {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        Self { names: names.into_iter().map(|name| name.as_ref().into()).collect(), latest: 0 }
    }
}
