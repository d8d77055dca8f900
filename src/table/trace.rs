//! Where a result's cells come from, so that a writer can take them from there as they are.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use super::names::canonical;
use super::{Cell, Declared, OpenTable, Table, same_name};
use crate::Result;

/// Where the rows and cells of a verb's result come from.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    /// The source row of each row of the result. See [`Table::source_rows`].
    pub rows: Vec<u32>,
    /// The columns that the verb made.
    pub new: Range<usize>,
    /// For each column, the cells that the verb copied from its targets' table, if it copied any.
    pub copies: Vec<Option<Copies>>,
}

impl Origin {
    /// Returns the type that a workbook gives the source of a copied column.
    #[cfg(feature = "parquet")]
    pub fn declared(&self, column: usize) -> Option<Declared> {
        self.copies.get(column)?.as_ref()?.declared
    }
}

/// All origins are equal, so that tables are compared by their cells alone.
impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The source row that each cell of a result's column is a copy of.
#[derive(Debug, Clone)]
pub struct Copies {
    /// The column of the source.
    pub column: usize,
    /// The type that a workbook gives that column.
    pub declared: Option<Declared>,
    /// The source rows, run-length encoded. Most cells continue a run, so the runs are few.
    runs: Vec<Run>,
    len: usize,
}

/// Rows from `start` on that are copies of those from `source` on, or that are all computed.
#[derive(Debug, Clone, Copy)]
struct Run {
    start: u32,
    source: Option<u32>,
}

impl Run {
    fn source_of(self, row: usize) -> Option<u32> {
        Some(self.source? + (row as u32 - self.start))
    }
}

impl Copies {
    /// Returns the copies of a column that has `len` rows, all of them computed.
    pub fn none(column: usize, len: usize) -> Self {
        let runs = Vec::from_iter((len > 0).then_some(Run { start: 0, source: None }));
        Self { column, declared: None, runs, len }
    }

    /// Appends a row that is a copy of `source`, or is computed.
    #[inline]
    pub fn push(&mut self, source: Option<u32>) {
        if self.runs.last().is_none_or(|run| run.source_of(self.len) != source) {
            self.runs.push(Run { start: self.len as u32, source });
        }
        self.len += 1;
    }

    /// Returns the source row of a cell, or `None` if the cell is computed.
    pub fn row(&self, row: usize) -> Option<u32> {
        self.runs[self.runs.partition_point(|run| run.start as usize <= row) - 1].source_of(row)
    }

    /// Returns whether the cells are all those of a source with this many rows, in their order.
    #[cfg(feature = "parquet")]
    pub fn is_whole(&self, rows: usize) -> bool {
        self.len == rows && matches!(self.runs[..], [Run { source: Some(0), .. }])
    }

    /// Returns the rows whose cells are computed.
    #[cfg(feature = "parquet")]
    pub fn computed(&self) -> impl Iterator<Item = usize> {
        let ends = self.runs.iter().skip(1).map(|run| run.start as usize).chain([self.len]);
        self.runs
            .iter()
            .zip(ends)
            .filter(|(run, _)| run.source.is_none())
            .flat_map(|(run, end)| run.start as usize..end)
    }

    /// Returns the copies of a result that has only these rows.
    pub fn select(&self, rows: impl Iterator<Item = usize>) -> Self {
        let mut selected = Self { runs: Vec::new(), len: 0, ..*self };
        rows.for_each(|row| selected.push(self.row(row)));
        selected
    }
}

impl Table {
    /// Returns, for each row of a verb's result, its row in the targets' table. A row that was added has the row that
    /// it follows. The result is `None` for rows that come from no table, such as a forecast's.
    pub fn source_rows(&self) -> Option<&[u32]> {
        (self.origin.rows.len() == self.len()).then_some(&self.origin.rows)
    }

    /// Traces the last column of this name in a verb's result back to `source`, which is the table of
    /// [`Targets::At`](crate::Targets::At) or else the observed one. It returns the column's index there and the source
    /// row of each cell that is unchanged, or `None` for a column that the verb made.
    ///
    /// With that, a program whose columns have richer types than a `Table`'s can copy those cells as they were.
    pub fn trace(&self, name: &str, source: &Table) -> Option<(usize, Vec<Option<u32>>)> {
        let column = self.names().iter().rposition(|candidate| candidate == name)?;
        let copies = self.trace_column(column, &source.opened()).ok()??;
        Some((copies.column, (0..self.len()).map(|row| copies.row(row)).collect()))
    }

    /// Returns which cells of a column are copies of those in `source`, or `None` if the column does not come from
    /// there.
    pub(super) fn trace_column(&self, column: usize, source: &OpenTable) -> Result<Option<Cow<'_, Copies>>> {
        let (name, source_names) = (&self.names()[column], &source.header);
        if let Some(Some(copies)) = self.origin.copies.get(column) {
            let fits =
                |run: &Run| run.source.is_none_or(|row| source.len().is_some_and(|len| (row as usize) < len));
            let is_in_source =
                source_names.get(copies.column).is_some_and(|candidate| same_name(candidate, name));
            return Ok((is_in_source && copies.runs.iter().all(fits)).then_some(Cow::Borrowed(copies)));
        }
        let place = Some(column)
            .filter(|&column| source_names.get(column) == Some(name))
            .or_else(|| source_names.iter().position(|candidate| candidate == name))
            .or_else(|| source_names.iter().position(|candidate| same_name(candidate, name)))
            .filter(|_| !self.origin.new.contains(&column));
        place.map(|place| self.find_by_name(column, source, place).map(Cow::Owned)).transpose()
    }

    /// Traces each text cell of a column to the first row of the source that has the same name in the column `place`.
    /// That serves a grid or a forecast, whose rows name their series and categories in text.
    fn find_by_name(&self, column: usize, source: &OpenTable, place: usize) -> Result<Copies> {
        let name = |row: usize| if let Cell::Text(name) = self.cell(row, column) { Some(name) } else { None };
        let mut rows: HashMap<&str, Option<u32>> =
            (0..self.len()).filter_map(name).map(|name| (name, None)).collect();
        let (mut pass, mut unfound) = (source.pass_over([place]), rows.len());
        while unfound > 0
            && let Some(row) = pass.next_row()?
        {
            if let Some(found @ None) = rows.get_mut(&*canonical(&row.name(place))) {
                (*found, unfound) = (Some(row.number() as u32), unfound - 1);
            }
        }
        let mut copies = Copies::none(place, 0);
        (0..self.len()).for_each(|row| copies.push(name(row).and_then(|name| rows[name])));
        Ok(copies)
    }

    /// Sets the origin of a result whose rows are these `rows` of `picked`, a table of cells that were copied from the
    /// targets. The series, x and the last `copied` columns come from `picked`.
    pub(crate) fn picked_from(mut self, picked: &Table, rows: &[usize], copied: usize) -> Self {
        self.origin.rows = rows.iter().map(|&row| picked.origin.rows[row]).collect();
        self.origin.new.end -= copied;
        for column in (0..self.names().len()).filter(|column| !self.origin.new.contains(column)) {
            let name = &self.names()[column];
            let place = picked.names().iter().position(|candidate| candidate == name);
            let place =
                place.or_else(|| picked.names().iter().position(|candidate| same_name(candidate, name)));
            let copies = place.and_then(|place| picked.origin.copies[place].as_ref());
            self.origin.copies[column] = copies.map(|copies| copies.select(rows.iter().copied()));
        }
        self
    }
}
