//! The columns that a verb wants from a table, and the names of the series that it has found there.

use std::borrow::Cow;
use std::ops::Range;

use super::parts::{self, Parts};
use super::suspects::Suspects;
use super::{Columns, Names, OpenTable, Rows, XColumn, YColumn};
use crate::Result;

/// The character between the cells of several series columns, when they are joined into one name.
pub(super) const NAME_SEPARATOR: char = '\u{1f}';

/// The columns to read from tables, and what those that were read so far have shown.
#[derive(Clone)]
pub struct Schema {
    /// The names of the columns that tell one series from another.
    pub series: Vec<String>,
    pub x: Vec<XColumn>,
    /// The indices of the longitude and the latitude in `x`.
    pub sphere: Option<[usize; 2]>,
    pub y: Vec<YColumn>,
    /// The names of the helper columns. Their numbers follow the inputs in [`Rows::x`], with NaN where they are
    /// missing.
    pub helpers: Vec<String>,
    /// The cells that are read as missing whatever they hold, as columns of the table, each with its rows.
    pub ignored: Vec<(usize, Vec<usize>)>,
    /// The suspect values of the last table that was read.
    pub suspects: Suspects,
    /// Whether contexts leave out the suspect values. A model that takes its scale from the neighbours needs that.
    pub sets_suspects_aside: bool,
    /// The names of the series in all tables that were read so far.
    pub names: Names,
    /// Whether the columns are those of a trained model, so that a new label is an error.
    pub trained: bool,
    /// Whether a file without the series columns is one series, with an empty name.
    pub series_optional: bool,
    /// The options that say how to read cells. The columns to read are named by the other fields.
    pub options: Columns,
}

impl Schema {
    /// Returns `rows`, which are the last that were read, with NaN for any suspect values that are set aside.
    pub fn context<'r>(&self, rows: &'r Rows) -> Cow<'r, Rows> {
        let mut kept = Cow::Borrowed(rows);
        if self.sets_suspects_aside && !self.suspects.is_empty() {
            let is_suspect = |cell: &usize| self.suspects.has(rows, cell / rows.y_dim, cell % rows.y_dim);
            (0..rows.y.len()).filter(is_suspect).for_each(|cell| kept.to_mut().y[cell] = f64::NAN);
        }
        kept
    }

    /// Returns the columns that the first input is split over. The result is empty if `table` has that input whole.
    pub fn parts(&self, table: &OpenTable) -> Result<Parts> {
        let XColumn { name, parts, .. } = &self.x[0];
        if parts.is_empty() || table.has_column(name) { Ok(Parts::new()) } else { parts::named(table, parts) }
    }

    /// Returns every column of `table` that names a series or holds x.
    pub fn keys(&self, table: &OpenTable) -> Result<Vec<usize>> {
        let parts = self.parts(table)?.into_iter().map(|(_, column)| column);
        Ok(self
            .series_columns(table)?
            .into_iter()
            .chain(parts)
            .chain(self.x.iter().filter_map(|x| table.column(&x.name).ok()))
            .collect())
    }

    /// Returns the range of inputs that each x column of a table makes: one input, or one for each label of a category.
    pub fn x_groups(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let groups = self.x.chunk_by(|a, b| a.column().same_category(&b.column()));
        let range = |group: &[XColumn]| {
            let start = end;
            end += group.len();
            start..end
        };
        groups.map(range).collect()
    }

    /// Returns the label that a row's `x` has in a group of inputs, if that group is a category.
    pub fn label(&self, group: Range<usize>, x: &[f64]) -> Option<&str> {
        group.into_iter().find(|&input| x[input] == 1.0).and_then(|input| self.x[input].level.as_deref())
    }

    /// Returns the indices of the series columns in `table`. There are none if it is one unnamed series.
    pub fn series_columns(&self, table: &OpenTable) -> Result<Vec<usize>> {
        let named = self.has_series(table);
        self.series.iter().filter(|_| named).map(|name| table.column(name)).collect()
    }

    /// Returns whether `table` names the series of its rows.
    pub fn has_series(&self, table: &OpenTable) -> bool {
        self.series.iter().any(|name| !self.series_optional || table.has_column(name))
    }

    /// Returns the cells that name a series, one for each series column. The unnamed series has one empty cell.
    pub fn name_cells(&self, series: usize) -> impl Iterator<Item = &str> {
        self.names.get(series).split(NAME_SEPARATOR)
    }

    /// Returns a series' name for a message or a title.
    pub fn name(&self, series: usize) -> String {
        self.names.get(series).replace(NAME_SEPARATOR, ", ")
    }
}
