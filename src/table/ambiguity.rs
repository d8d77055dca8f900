//! Settles cells that can be read in two ways, such as `1,234` and `03/04/2020`, from the rest of the file.

use super::convention::{Convention, shown_by};
use super::number::without_limit_sign;
use super::pass::Row;
use super::{Cell, LONGEST_NUMBER, OpenTable};
use crate::Result;

/// What is known of the convention of each column of one file.
pub struct Conventions<C> {
    /// The convention that the user gave for all columns.
    given: Option<C>,
    /// The convention of each column, once it is known.
    columns: Vec<Option<C>>,
    /// Whether the whole file has been searched, so that `columns` holds all that it shows.
    surveyed: bool,
}

impl<C: Convention> Conventions<C> {
    /// Starts from the `given` convention or, without one, from those that the file declares.
    pub fn new(given: Option<C>, table: &OpenTable) -> Self {
        let columns =
            (0..table.header.len()).map(|column| given.or_else(|| C::declared(table, column))).collect();
        Self { given, columns, surveyed: false }
    }

    /// Returns the value of `text`, which is a cell or a part of one, or `None` if it has none under any convention. It
    /// fails if the text is ambiguous, or contradicts the rest of its column.
    pub fn read(&mut self, row: &Row, column: usize, text: &str) -> Result<Option<C::Value>> {
        let convention = match self.columns[column] {
            Some(convention) => convention,
            None if !C::matters(text) => C::USUAL[0],
            None if C::USUAL.iter().all(|convention| convention.read(text).is_none()) => return Ok(None),
            None => {
                let convention = shown_by(text).map_or_else(|| self.settle(row, column, text), Ok)?;
                *self.columns[column].insert(convention)
            }
        };
        let value = convention.read(text);
        if value.is_none() && shown_by::<C>(text).is_some() {
            let reason = if self.given.is_some() { "as was given" } else { "as the rest of the column is" };
            return Err(row.cell_error(
                column,
                format_args!("is not written with {}, {reason}", convention.describe()),
            ));
        }
        Ok(value)
    }

    /// Chooses the convention for an ambiguous cell. A column follows its first unambiguous cell, or else the other
    /// columns if they all agree, or else a safe assumption that no column contradicts.
    fn settle(&mut self, row: &Row, column: usize, text: &str) -> Result<C> {
        self.survey(row.table, column)?;
        let mut shown = self.columns.iter().flatten().copied();
        let agreed = shown.next().filter(|&first| shown.all(|convention| convention == first));
        let unopposed = |convention: &C| self.columns.iter().flatten().all(|other| other == convention);
        let convention =
            self.columns[column].or(agreed).or_else(|| C::presume(text, row.table).filter(unopposed));
        convention.ok_or_else(|| row.cell_error(column, format_args!("is ambiguous: {}", C::QUESTION)))
    }

    /// Searches the table until a cell shows the convention of `column`, and notes those of other columns on the way.
    fn survey(&mut self, table: &OpenTable, column: usize) -> Result<()> {
        let mut pass = table.pass_over(table.light_columns().into_iter().chain([column]));
        while !self.surveyed && self.columns[column].is_none() {
            let Some(row) = pass.next_row()? else {
                self.surveyed = true;
                break;
            };
            for (column, convention) in self.columns.iter_mut().enumerate() {
                if let (None, Cell::Text(_)) = (&convention, row.cell(column))
                    && row.without_unit(column).len() <= LONGEST_NUMBER
                    && C::matters(&row.without_unit(column))
                {
                    *convention = shown_by(without_limit_sign(&row.without_unit(column)));
                }
            }
        }
        Ok(())
    }
}
