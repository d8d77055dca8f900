//! Reads a wide table, which has a row for each series and a column for each x, as one with a row for each point.

use super::number::Missing;
use super::open::Wide;
use super::survey::Kind;
use super::{Cell, OpenTable};
use crate::Result;
use crate::error::require;

/// Returns whether a column's name is a number or a time.
pub fn is_place(name: &str) -> bool {
    matches!(Kind::of(Cell::Text(name), &Missing::new(&[])), Kind::Number(_) | Kind::Time)
}

impl OpenTable<'_> {
    /// Returns a wide table in its long form. `x` and `y` name the two columns that it gains.
    pub(super) fn into_long_form(mut self, x: &str, y: &str) -> Result<Self> {
        let header = std::mem::take(&mut self.header);
        let named = (0..header.len()).filter(|&column| column == 0 || !header[column].trim().is_empty());
        let (places, kept): (Vec<usize>, Vec<usize>) = named.partition(|&column| is_place(&header[column]));
        require!(
            !places.is_empty(),
            Input,
            "`wide` needs columns whose names are numbers or times, and {} has none",
            self.name
        );
        self.header =
            kept.iter().map(|&column| &header[column][..]).chain([x, y]).map(String::from).collect();
        Ok(Self { wide: Some(Wide { header, kept, places }), ..self })
    }
}
