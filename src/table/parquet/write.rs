//! A result as Parquet.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema};
use arrow_select::interleave::interleave;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::pandas::{Period, is_row_number};
use super::types::{array_of, cast, numbers, widest};
use super::{Parquet, failure, infer};
use crate::table::open::Body;
use crate::table::{Cell, OpenTable};
use crate::{Axis, Columns, Result, Table};

impl Table {
    /// Writes the table as Parquet, with null for NaN. Text that comes from a file is written as numbers or times where its
    /// whole column is such, read as `columns` says. Needs the feature `parquet`.
    pub fn write_parquet(&self, columns: &Columns, out: &mut dyn Write) -> Result<()> {
        let open = OpenTable::new("the table", self.names().into(), Body::Memory(self));
        let array = |column: usize| match self.values(column) {
            None if !self.origin.new.contains(&column) => infer::column(&open, column, columns),
            _ => self.array(column, None),
        };
        let arrays = (0..self.names().len()).map(array).collect::<Result<Vec<_>>>()?;
        let fields = self
            .names()
            .iter()
            .zip(&arrays)
            .map(|(name, array)| Field::new(name, array.data_type().clone(), true));
        write(Schema::new(distinct(fields.collect())), arrays, out)
    }

    /// In a type that holds all of its cells.
    fn array(&self, column: usize, zone: Option<Arc<str>>) -> Result<ArrayRef> {
        let text = |row: usize| Some(self.cell(row, column).text()).filter(|text| !text.is_empty());
        match self.values(column) {
            Some((values, axis)) => array_of(&values, &widest(&values, axis, zone)),
            None => Ok(Arc::new(StringArray::from_iter((0..self.len()).map(text)))),
        }
    }

    /// `None` for text.
    fn values(&self, column: usize) -> Option<(Vec<f64>, Axis)> {
        let (mut values, mut own) = (Vec::with_capacity(self.len()), Axis::Number);
        for row in 0..self.len() {
            let Cell::Number { value, axis, .. } = self.cell(row, column) else { return None };
            values.push(value);
            own = axis;
        }
        Some((values, own))
    }
}

impl Parquet {
    /// Writes a verb's result as Parquet, where this file held its targets or, for a forecast or a grid, its observed rows.
    /// This file's columns keep their types: a fill is rounded to its column's, and only an x that does not fit gets a
    /// wider one.
    pub fn write_result(&self, result: &Table, out: &mut dyn Write) -> Result<()> {
        let (mut fields, mut arrays, mut metadata) =
            (Vec::new(), Vec::new(), self.typed.schema().metadata.clone());
        for (column, name) in result.names().iter().enumerate() {
            let (mut field, array) = match result.trace_column(column, &self.table) {
                Some((place, rows)) => {
                    let field = self.typed.schema_ref().field(place);
                    (field.clone(), as_stored(result, column, field, self.typed.column(place), &rows)?)
                }
                None => {
                    let array = result.array(column, None)?;
                    (Field::new(name, array.data_type().clone(), true), array)
                }
            };
            if field.data_type() != array.data_type() {
                // Readers would force the column back into the type that is noted there.
                metadata = Default::default();
                field = Field::new(name, array.data_type().clone(), true);
            }
            let nullable = field.is_nullable() || array.logical_null_count() > 0;
            fields.push(field.with_nullable(nullable));
            arrays.push(array);
        }
        write(Schema::new_with_metadata(distinct(fields), metadata), arrays, out)
    }
}

/// As `restored`, but that pandas' periods go back to their numbers, and its row numbers start afresh where rows are added.
fn as_stored(
    result: &Table,
    column: usize,
    field: &Field,
    source: &ArrayRef,
    rows: &[Option<u32>],
) -> Result<ArrayRef> {
    if let Some(period) = Period::of(field)
        && let Some((starts, _)) = result.values(column)
    {
        return match starts.iter().map(|&start| period.number(start)).collect::<Option<Vec<_>>>() {
            Some(numbers) => array_of(&numbers, source.data_type()),
            None => result.array(column, None),
        };
    }
    if is_row_number(field) && rows.contains(&None) {
        return cast(&Int64Array::from_iter_values(0..rows.len() as i64), source.data_type());
    }
    restored(result, column, source, rows)
}

/// The `source`'s own cells at its `rows`, and the result's others in its type.
fn restored(result: &Table, column: usize, source: &ArrayRef, rows: &[Option<u32>]) -> Result<ArrayRef> {
    let zone = if let DataType::Timestamp(_, zone) = source.data_type() { zone.clone() } else { None };
    let fresh = Vec::from_iter((0..rows.len()).filter(|&row| rows[row].is_none()));
    let kind =
        if let DataType::Dictionary(_, values) = source.data_type() { values } else { source.data_type() };
    let others = match result.values(column) {
        _ if fresh.iter().all(|&row| result.cell(row, column).text().is_empty()) => {
            arrow_array::new_null_array(kind, fresh.len())
        }
        Some((values, _)) => {
            let values = Vec::from_iter(fresh.iter().map(|&row| values[row]));
            let is_filled = result.names().contains(&format!("{}_sd", result.names()[column].trim()));
            let may_round = is_filled || kind.is_floating();
            let is_kept = |(own, kept): (&f64, f64)| {
                own.is_nan() || (own - kept).abs() < if may_round { f64::INFINITY } else { 1e-6 }
            };
            let is_whole = |array: &ArrayRef| {
                numbers(array).ok().flatten().is_some_and(|kept| values.iter().zip(kept).all(is_kept))
            };
            let Some(array) = array_of(&values, kind).ok().filter(is_whole) else {
                return result.array(column, zone);
            };
            array
        }
        None if kind.is_string() => cast(
            &StringArray::from_iter(
                fresh
                    .iter()
                    .map(|&row| Some(result.cell(row, column).text()).filter(|text| !text.is_empty())),
            ),
            kind,
        )?,
        None => return result.array(column, None),
    };
    let mut next = 0..;
    let places =
        rows.iter().map(|row| row.map_or_else(|| (1, next.next().unwrap_or(0)), |row| (0, row as usize)));
    interleave(&[source, &cast(&others, source.data_type())?], &Vec::from_iter(places)).map_err(failure)
}

/// Readers refuse a name that stands twice, so all but its last column get a number.
fn distinct(mut fields: Vec<Field>) -> Vec<Field> {
    let (mut taken, mut seen) =
        (HashSet::<String>::from_iter(fields.iter().map(|field| field.name().clone())), HashSet::new());
    for field in fields.iter_mut().rev().filter(|field| !seen.insert(field.name().clone())) {
        let name =
            (1..).map(|number| format!("{}.{number}", field.name())).find(|name| taken.insert(name.clone()));
        field.set_name(name.unwrap_or_default());
    }
    fields
}

fn write(schema: Schema, arrays: Vec<ArrayRef>, out: &mut dyn Write) -> Result<()> {
    let batch = RecordBatch::try_new(Arc::new(schema), arrays).map_err(failure)?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).map_err(failure)?;
    writer.write(&batch).map_err(failure)?;
    Ok(out.write_all(&writer.into_inner().map_err(failure)?)?)
}
