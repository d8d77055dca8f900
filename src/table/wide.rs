//! A table with a row for each series and a column for each x, read as one with a row for each point.

use super::number::Missing;
use super::survey::Kind;
use super::{Cell, OpenTable};
use crate::Result;
use crate::error::require;

pub struct Wide {
    /// As it stands in the table.
    pub header: Vec<String>,
    /// The columns that name a series, which keep their place before x and y; and those whose names are x.
    pub kept: Vec<usize>,
    pub places: Vec<usize>,
}

/// Whether a column's name is a number or a time.
pub fn is_place(name: &str) -> bool {
    matches!(Kind::of(Cell::Text(name), &Missing::new(&[])), Kind::Number(_) | Kind::Time)
}

impl OpenTable<'_> {
    /// `x` and `y` name the two columns that it gains.
    pub(super) fn widened(mut self, x: &str, y: &str) -> Result<Self> {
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
