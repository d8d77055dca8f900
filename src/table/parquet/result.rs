//! Decides, for each column of a result, its type in Parquet and which of its cells come from the source file.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::Write;

use super::column::{Column, Source, Type};
use super::footer::Footer;
use super::leaf::Value;
use super::{Parquet, infer, pandas, write};
use crate::table::trace::Copies;
use crate::table::{Cell, Declared};
use crate::{Axis, Columns, Result, Table};

/// A column of the file that is written.
pub struct Output<'a> {
    pub column: Column,
    /// The source's column of that name, if it has one.
    pub original: Option<&'a Column>,
    /// The cells that are copied from the original. With `None`, the column does not keep the original's type.
    pub copies: Option<Cow<'a, Copies>>,
    /// Whether a column that keeps its type has a computed cell that is null.
    pub gains_nulls: bool,
    computed: Computed<'a>,
    /// Whether computed cells may be rounded to the column's type. A fill may be, but an x may not, because it would
    /// then be another place.
    may_round: bool,
}

/// Where a column's computed cells come from.
enum Computed<'a> {
    /// A column of a table.
    Table(&'a Table, usize),
    /// Numbers or times that were parsed from a table's text.
    Numbers(Vec<f64>),
    /// The number of each row, from 0.
    RowNumbers,
}

impl Table {
    /// Writes the table as Parquet, with null for NaN. Text that comes from a file is written as numbers or times where
    /// its whole column is such, read as `columns` says. Needs the feature `parquet`.
    pub fn write_parquet(&self, columns: &Columns, out: &mut dyn Write) -> Result<()> {
        let table = self.opened();
        let output = |place: usize| {
            let is_computed = self.origin.new.contains(&place) || self.values(place).is_some();
            let (kind, values) = match self.origin.declared(place) {
                _ if is_computed => return Output::new(self, place, None),
                Some(Declared::Text) => (Type::Text, None),
                Some(Declared::Boolean) if has_only_booleans(self, place) => (Type::Boolean, None),
                Some(Declared::Padded) => infer::column(&table, place, columns, true)?,
                _ => infer::column(&table, place, columns, false)?,
            };
            let output = Output::new(self, place, Some(kind))?;
            Ok(Output { computed: values.map_or(output.computed, Computed::Numbers), ..output })
        };
        let outputs = (0..self.names().len()).map(output).collect::<Result<_>>()?;
        write::file(&with_distinct_names(outputs)?, self.len(), None, &Footer::default(), out)
    }
}

fn has_only_booleans(table: &Table, place: usize) -> bool {
    (0..table.len()).all(|row| matches!(table.cell(row, place), Cell::Text("TRUE" | "FALSE" | "")))
}

impl Parquet {
    /// Writes a verb's result as Parquet, where this file held its targets or, for a forecast or a grid, its observed
    /// rows.
    ///
    /// Cells that the verb did not compute are copied as they are stored, and the file's metadata stays. A fill is
    /// rounded to its column's type. Only an x that does not fit its type gets a wider one.
    pub fn write_result(&self, result: &Table, out: &mut dyn Write) -> Result<()> {
        let table = self.table();
        let output = |place: usize| match result.trace_column(place, &table)? {
            Some(copies) => Output::traced(result, place, &self.columns[copies.column], copies),
            None => Output::new(result, place, None),
        };
        let mut outputs = (0..result.names().len()).map(output).collect::<Result<Vec<_>>>()?;
        let is_whole =
            |output: &Output| output.copies.as_ref().is_some_and(|copies| copies.is_whole(self.len()));
        let same_rows = outputs.iter().any(is_whole);
        if same_rows {
            // An unchanged `RangeIndex` need not be stored, because the footer still describes it.
            outputs
                .retain(|output| !(matches!(output.column.source, Source::Range { .. }) && is_whole(output)));
        }
        if result.source_rows().is_some() && result.origin.new.start == self.columns.len() {
            // A verb sees pandas' index first, wherever it is stored, so the stored order is restored here.
            outputs.sort_by_key(|output| match output.original.map(|original| &original.source) {
                Some(&Source::Stored { position, .. }) => position,
                Some(Source::Range { .. }) => 0,
                _ => usize::MAX,
            });
        }
        write::file(&with_distinct_names(outputs)?, result.len(), Some(self), &self.footer, out)
    }
}

impl<'a> Output<'a> {
    /// Returns a column with no copied cells. Its type is `kind`, or else one that holds all its cells.
    fn new(result: &'a Table, place: usize, kind: Option<Type>) -> Result<Self> {
        result.check_held(place)?;
        let name = &result.names()[place];
        let holding =
            || result.values(place).map(|(values, axis)| Type::holding(values, axis, result.zone(place)));
        Ok(Self {
            column: Column::new(name, kind.or_else(holding).unwrap_or(Type::Text))?,
            original: None,
            copies: None,
            gains_nulls: false,
            computed: Computed::Table(result, place),
            may_round: true,
        })
    }

    /// Returns a column that stands for the source's `original`. It keeps that type if all computed cells fit it.
    fn traced(
        result: &'a Table,
        place: usize,
        original: &'a Column,
        copies: Cow<'a, Copies>,
    ) -> Result<Self> {
        let sd = format!("{}_sd", result.names()[place].trim());
        let mut output = Self {
            column: original.clone(),
            original: Some(original),
            copies: None,
            gains_nulls: false,
            computed: Computed::Table(result, place),
            may_round: result.names()[result.origin.new.clone()].contains(&sd),
        };
        let mut copies = copies;
        if pandas::is_row_number(original) && copies.computed().next().is_some() {
            // Added rows have no number, so all are numbered afresh.
            (output.computed, copies) =
                (Computed::RowNumbers, Cow::Owned(Copies::none(copies.column, result.len())));
        }
        for row in copies.computed() {
            let Some(value) = output.value(row) else {
                let mut wider = Self::new(result, place, None)?;
                wider.column.rename(original.name())?;
                return Ok(Self { original: Some(original), ..wider });
            };
            output.gains_nulls |= value == Value::Null;
        }
        if output.gains_nulls {
            output.column.allow_nulls()?;
        }
        Ok(Self { copies: Some(copies), ..output })
    }

    /// Returns a row's computed cell in the column's type, or `None` if it does not fit.
    pub fn value(&self, row: usize) -> Option<Value> {
        let number = |value: f64| Cell::Number { value, axis: Axis::Number, whole_days: false };
        let cell = match &self.computed {
            Computed::Table(table, place) => table.cell(row, *place),
            Computed::Numbers(values) => number(values[row]),
            Computed::RowNumbers => number(row as f64),
        };
        self.column.store(cell, self.may_round)
    }
}

/// Appends a number to each repeated name except its last use, because readers refuse duplicate names.
fn with_distinct_names(mut outputs: Vec<Output>) -> Result<Vec<Output>> {
    let mut taken = HashSet::<String>::from_iter(outputs.iter().map(|output| output.column.name().into()));
    let mut seen = HashSet::new();
    for Output { column, .. } in outputs.iter_mut().rev() {
        if !seen.insert(column.name().to_owned()) {
            let mut names = (1..).map(|number| format!("{}.{number}", column.name()));
            let name = names.find(|name| taken.insert(name.clone()));
            column.rename(&name.unwrap_or_default())?;
        }
    }
    Ok(outputs)
}
