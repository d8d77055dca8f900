//! Settles cells that can be read two ways, such as `1,234` and `03/04/2020`, from the rest of the file.

use super::number::without_limit_sign;
use super::pass::Row;
use super::{Cell, LONGEST_NUMBER, OpenTable};
use crate::Result;

/// A way of writing on which countries differ.
pub trait Convention: Copy + PartialEq + 'static {
    type Value: Copy;
    /// The ways among which a file may show its own.
    const USUAL: [Self; 2];
    /// Completes "... is ambiguous: ", with the flag that settles it.
    const QUESTION: &str;

    fn read(self, text: &str) -> Option<Self::Value>;

    /// Completes "... is not written with ".
    fn describe(self) -> &'static str;

    /// The way to take where nothing in the file tells, if one is safe.
    fn presume(_text: &str, _table: &OpenTable) -> Option<Self> {
        None
    }

    /// The way that a file states for a column.
    fn declared(_table: &OpenTable, _column: usize) -> Option<Self> {
        None
    }

    /// Whether `text` may depend on the convention at all.
    fn matters(text: &str) -> bool;
}

/// The only usual way in which `text` can be read, if there is just one.
pub fn shown_by<C: Convention>(text: &str) -> Option<C> {
    match C::USUAL.map(|way| way.read(text).map(|_| way)) {
        [Some(way), None] | [None, Some(way)] => Some(way),
        _ => None,
    }
}

/// What is known of the convention of each column of one file.
pub struct Conventions<C> {
    flag: Option<C>,
    columns: Vec<Option<C>>,
    /// Whether `columns` holds all that the file shows.
    surveyed: bool,
}

impl<C: Convention> Conventions<C> {
    pub fn new(flag: Option<C>, table: &OpenTable) -> Self {
        let columns =
            (0..table.header.len()).map(|column| flag.or_else(|| C::declared(table, column))).collect();
        Self { flag, columns, surveyed: false }
    }

    /// The value of `text`, which is a cell or a part of one; `None` if it has none under any convention.
    pub fn read(&mut self, row: &Row, column: usize, text: &str) -> Result<Option<C::Value>> {
        let way = match self.columns[column] {
            Some(way) => way,
            None if !C::matters(text) => C::USUAL[0],
            None if C::USUAL.iter().all(|way| way.read(text).is_none()) => return Ok(None),
            None => {
                let way = shown_by(text).map_or_else(|| self.settle(row, column, text), Ok)?;
                *self.columns[column].insert(way)
            }
        };
        let value = way.read(text);
        if value.is_none() && shown_by::<C>(text).is_some() {
            let reason = if self.flag.is_some() { "as was given" } else { "as the rest of the column is" };
            return Err(row.refuse(column, format_args!("is not written with {}, {reason}", way.describe())));
        }
        Ok(value)
    }

    /// A column follows its own first telling cell, else the other columns if they all agree.
    fn settle(&mut self, row: &Row, column: usize, text: &str) -> Result<C> {
        self.survey(row.table, column)?;
        let mut shown = self.columns.iter().flatten().copied();
        let agreed = shown.next().filter(|&first| shown.all(|way| way == first));
        let unopposed = |way: &C| self.columns.iter().flatten().all(|other| other == way);
        let way = self.columns[column].or(agreed).or_else(|| C::presume(text, row.table).filter(unopposed));
        way.ok_or_else(|| row.refuse(column, format_args!("is ambiguous: {}", C::QUESTION)))
    }

    fn survey(&mut self, table: &OpenTable, column: usize) -> Result<()> {
        let mut pass = table.pass_over(table.light_columns().into_iter().chain([column]));
        while !self.surveyed && self.columns[column].is_none() {
            let Some(row) = pass.next_row()? else {
                self.surveyed = true;
                break;
            };
            for (column, way) in self.columns.iter_mut().enumerate() {
                if let (None, Cell::Text(_)) = (&way, row.cell(column))
                    && row.bare(column).len() <= LONGEST_NUMBER
                    && C::matters(&row.bare(column))
                {
                    *way = shown_by(without_limit_sign(&row.bare(column)));
                }
            }
        }
        Ok(())
    }
}
