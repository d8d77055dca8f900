//! Reads one leaf of a column, as it is stored.
//!
//! Parquet flattens a nested column into *entries*. An entry's definition level counts the optional and repeated
//! nodes above it that are present, and its repetition level says which list it continues: 0 starts a row.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{ByteArray, DataType, Int96};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::column::{Column, Source};
use super::files::Contents;
use super::{Parquet, RowGroup, damaged, decode};
use crate::text::quoted;
use crate::{Error, Result};

/// The number of rows that are decoded at once.
const BATCH_ROWS: usize = 512;

/// A value of one of Parquet's physical types.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Int32(i32),
    Int64(i64),
    Int96(Int96),
    Float(f32),
    Double(f64),
    /// Text or binary data. Cells that repeat share the bytes of their dictionary.
    Bytes(ByteArray),
}

/// One value of a leaf, with its definition and repetition levels.
#[derive(Clone)]
pub struct Entry {
    pub definition: i16,
    pub repetition: i16,
    pub value: Value,
}

impl Entry {
    /// Returns the only entry of a row in a flat column that allows nulls. A null entry is valid in any column.
    pub fn single(value: Value) -> Self {
        Self { definition: (value != Value::Null).into(), repetition: 0, value }
    }
}

/// The parts that some reader has open. All leaves share one handle, since there may be thousands.
#[derive(Default)]
pub struct OpenParts(HashMap<usize, Weak<Contents>>);

impl OpenParts {
    /// Returns a part's contents, and opens them if no reader has them open.
    pub fn get(&mut self, table: &Parquet, part: usize) -> Result<Arc<Contents>> {
        if let Some(contents) = self.0.get(&part).and_then(Weak::upgrade) {
            return Ok(contents);
        }
        let contents = Arc::new(table.parts[part].contents()?);
        self.0.insert(part, Arc::downgrade(&contents));
        Ok(contents)
    }
}

/// One leaf of a table's column.
#[derive(Clone, Copy)]
pub struct Leaf<'a> {
    pub table: &'a Parquet,
    pub column: &'a Column,
    /// The leaf's number within the column.
    pub index: usize,
}

impl<'a> Leaf<'a> {
    /// Returns the metadata of the leaf's chunk in a row group, or `None` if the files do not store the column.
    pub fn chunk(self, group: &RowGroup) -> Option<&'a ColumnChunkMetaData> {
        let Source::Stored { first_leaves, .. } = &self.column.source else { return None };
        let chunks = self.table.parts[group.part].metadata.row_group(group.index);
        Some(chunks.column(first_leaves[group.part] + self.index))
    }

    /// Returns a reader of the leaf's pages in a row group, or `None` if the files do not store the column.
    pub fn pages(
        self,
        group: &RowGroup,
        open: &mut OpenParts,
    ) -> Result<Option<SerializedPageReader<Contents>>> {
        let Some(chunk) = self.chunk(group) else { return Ok(None) };
        let contents = open.get(self.table, group.part)?;
        decode(|| SerializedPageReader::new(contents, chunk, group.rows.len(), None)).map(Some)
    }

    /// Adds the names of the table, the part and the column to an error.
    pub fn locate(self, group: &RowGroup, error: Error) -> Error {
        let (table, part) = (&self.table.name, &self.table.parts[group.part].name);
        let part = if part.as_os_str().is_empty() { String::new() } else { format!(", {}", part.display()) };
        error.during(format_args!("cannot read {table}{part}, column {}", quoted(self.column.name())))
    }
}

/// A reader of a leaf's rows. Moving forward is quick, but moving back decodes the row group again from its start.
pub struct LeafReader<'a> {
    leaf: Leaf<'a>,
    group: usize,
    reader: Option<ColumnReader>,
    /// The rows that are currently decoded.
    rows: std::ops::Range<usize>,
    /// The entries of those rows.
    entries: Vec<Entry>,
    /// The index in `entries` at which each row starts, followed by the end of the last row.
    starts: Vec<usize>,
}

impl<'a> LeafReader<'a> {
    pub fn new(leaf: Leaf<'a>) -> Self {
        Self { leaf, group: usize::MAX, reader: None, rows: 0..0, entries: Vec::new(), starts: Vec::new() }
    }

    /// Returns a row's entries, of which there is at least one. Call [`seek`](Self::seek) for that row first.
    #[inline]
    pub fn entries(&self, row: usize) -> &[Entry] {
        let index = row - self.rows.start;
        &self.entries[self.starts[index]..self.starts[index + 1]]
    }

    /// Decodes the batch that holds `row`, unless it is already decoded.
    #[inline]
    pub fn seek(&mut self, row: usize, open: &mut OpenParts) -> Result<()> {
        if self.rows.contains(&row) { Ok(()) } else { self.decode_up_to(row, open) }
    }

    fn decode_up_to(&mut self, row: usize, open: &mut OpenParts) -> Result<()> {
        let leaf = self.leaf;
        let number = leaf.table.groups.partition_point(|group| group.rows.end <= row);
        let group = &leaf.table.groups[number];
        if number != self.group || row < self.rows.start {
            let pages = leaf.pages(group, open).map_err(|error| leaf.locate(group, error))?;
            let reader = |(pages, chunk): (_, &ColumnChunkMetaData)| {
                get_column_reader(chunk.column_descr_ptr(), Box::new(pages))
            };
            self.reader = pages.zip(leaf.chunk(group)).map(reader);
            (self.group, self.rows) = (number, group.rows.start..group.rows.start);
        }
        while self.rows.end <= row {
            self.rows = self.rows.end..group.rows.end.min(self.rows.end + BATCH_ROWS);
            self.decode_batch(group).map_err(|error| leaf.locate(group, error))?;
        }
        Ok(())
    }

    fn decode_batch(&mut self, group: &RowGroup) -> Result<()> {
        let (leaf, entries) = (self.leaf, &mut self.entries);
        entries.clear();
        match (&leaf.column.source, self.reader.as_mut().zip(leaf.chunk(group))) {
            (Source::Partition(values), _) => {
                entries.resize(self.rows.len(), Entry::single(values[group.part].clone()))
            }
            (&Source::Range { start, step }, _) => {
                let value = |row: usize| Value::Int64(start.wrapping_add(step.wrapping_mul(row as i64)));
                entries.extend(self.rows.clone().map(value).map(Entry::single))
            }
            (_, Some((reader, chunk))) => {
                let batch = Batch {
                    rows: self.rows.len(),
                    max_definition: chunk.column_descr().max_def_level(),
                    entries,
                };
                decode(|| batch.read(reader))?;
                // If another part made the column optional, this part's definition levels are one too low.
                let schema = leaf.table.parts[group.part].metadata.file_metadata().schema_descr();
                if let Source::Stored { first_leaves, .. } = &leaf.column.source
                    && leaf.column.node.is_optional()
                        != schema.get_column_root(first_leaves[group.part]).is_optional()
                {
                    entries.iter_mut().for_each(|entry| entry.definition += 1);
                }
            }
            (_, None) => unreachable!("a table has no new columns"),
        }
        self.starts.clear();
        self.starts.extend((0..entries.len()).filter(|&entry| entries[entry].repetition == 0));
        self.starts.push(entries.len());
        if self.starts.len() != self.rows.len() + 1 {
            self.rows = 0..0;
            return Err(damaged("it has fewer rows than its footer says"));
        }
        Ok(())
    }
}

/// A request to decode the next `rows` rows into `entries`.
struct Batch<'a> {
    rows: usize,
    /// The definition level of an entry that has a value.
    max_definition: i16,
    entries: &'a mut Vec<Entry>,
}

impl Batch<'_> {
    fn read(self, reader: &mut ColumnReader) -> parquet::errors::Result<()> {
        match reader {
            ColumnReader::BoolColumnReader(reader) => self.read_as(reader, Value::Boolean),
            ColumnReader::Int32ColumnReader(reader) => self.read_as(reader, Value::Int32),
            ColumnReader::Int64ColumnReader(reader) => self.read_as(reader, Value::Int64),
            ColumnReader::Int96ColumnReader(reader) => self.read_as(reader, Value::Int96),
            ColumnReader::FloatColumnReader(reader) => self.read_as(reader, Value::Float),
            ColumnReader::DoubleColumnReader(reader) => self.read_as(reader, Value::Double),
            ColumnReader::ByteArrayColumnReader(reader) => self.read_as(reader, Value::Bytes),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.read_as(reader, |array| Value::Bytes(array.into()))
            }
        }
    }

    fn read_as<T: DataType>(
        self,
        reader: &mut ColumnReaderImpl<T>,
        wrap: impl Fn(T::T) -> Value,
    ) -> parquet::errors::Result<()> {
        let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let (_, _, count) =
            reader.read_records(self.rows, Some(&mut definitions), Some(&mut repetitions), &mut values)?;
        let mut values = values.into_iter().map(wrap);
        // Levels that can only be zero are not stored.
        self.entries.extend((0..count).map(|entry| {
            let [definition, repetition] =
                [&definitions, &repetitions].map(|levels| *levels.get(entry).unwrap_or(&0));
            let value = if definition == self.max_definition { values.next() } else { None };
            Entry { definition, repetition, value: value.unwrap_or(Value::Null) }
        }));
        Ok(())
    }
}
