//! The ways of writing numbers and dates on which countries differ.

use super::OpenTable;

/// A way of writing on which countries differ, such as the decimal mark.
pub trait Convention: Copy + PartialEq + 'static {
    /// What a cell is read as.
    type Value: Copy;
    /// The two conventions that can be detected from a file's cells.
    const USUAL: [Self; 2];
    /// The end of the message "... is ambiguous: ", which names the option that settles it.
    const QUESTION: &str;

    /// Returns the value of `text` under this convention, if it has one.
    fn read(self, text: &str) -> Option<Self::Value>;

    /// Returns the end of the message "... is not written with ".
    fn describe(self) -> &'static str;

    /// Returns the convention to assume where nothing in the file shows one, if there is a safe choice.
    fn presume(_text: &str, _table: &OpenTable) -> Option<Self> {
        None
    }

    /// Returns the convention that a file states for a column, if it states one.
    fn declared(_table: &OpenTable, _column: usize) -> Option<Self> {
        None
    }

    /// Returns whether the value of `text` may depend on the convention at all.
    fn matters(text: &str) -> bool;
}

/// Returns the usual convention under which `text` can be read, if there is exactly one.
pub fn shown_by<C: Convention>(text: &str) -> Option<C> {
    match C::USUAL.map(|convention| convention.read(text).map(|_| convention)) {
        [Some(convention), None] | [None, Some(convention)] => Some(convention),
        _ => None,
    }
}
