//! Writes a Parquet file, one row group at a time.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::Type as Physical;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{ColumnDescPtr, Type as Node};

use super::footer::{ColumnChange, Footer};
use super::leaf::{Entry, Leaf, LeafReader, OpenParts, Value};
use super::result::Output;
use super::{Parquet, RowGroup, chunk, decode, failure};
use crate::Result;
use crate::text::quoted;

/// The number of rows in a row group, where the result does not keep the source's groups.
const GROUP_ROWS: usize = 1 << 18;
/// The limit on row groups, which a file numbers in 16 bits.
const MAX_GROUPS: usize = i16::MAX as usize;

/// Writes `rows` rows of these columns to `out`. Copied cells come from `source`, and the metadata from `footer`.
pub fn file(
    outputs: &[Output],
    rows: usize,
    source: Option<&Parquet>,
    footer: &Footer,
    out: &mut dyn Write,
) -> Result<()> {
    let whole = source.filter(|source| outputs.iter().any(|output| is_whole(output, source)));
    let changes = outputs.iter().map(|output| ColumnChange {
        source_name: output.original.map(|original| original.name()),
        column: &output.column,
        keeps_type: output.copies.is_some(),
        gains_nulls: output.gains_nulls,
    });
    let same_rows = source.is_some_and(|source| source.len() == rows && (whole.is_some() || rows == 0));
    let notes = footer.for_result(&Vec::from_iter(changes), same_rows);
    let properties = WriterProperties::builder().set_key_value_metadata(Some(notes)).build();
    let fields = outputs.iter().map(|output| Arc::clone(&output.column.node));
    let schema = Node::group_type_builder("schema").with_fields(fields.collect()).build().map_err(failure)?;
    // The writer wants a sink that it could send to another thread, so it gets a buffer, which is emptied into `out`.
    let mut writer =
        SerializedFileWriter::new(Vec::new(), schema.into(), properties.into()).map_err(failure)?;

    let mut descriptors = writer.schema_descr().columns().to_vec().into_iter();
    let mut leaves = Vec::new();
    for output in outputs {
        for (index, descriptor) in descriptors.by_ref().take(output.column.kinds.len()).enumerate() {
            let original = source.zip(output.original).filter(|_| output.copies.is_some());
            let original = original.map(|(table, column)| Leaf { table, column, index });
            leaves.push(LeafWriter::new(output, descriptor, original)?);
        }
    }
    // With the source's own row groups, an unchanged column is copied without being decoded.
    let groups: Vec<(Range<usize>, Option<&RowGroup>)> = match whole
        .filter(|whole| whole.groups.len() < MAX_GROUPS)
    {
        Some(source) => source.groups.iter().map(|group| (group.rows.clone(), Some(group))).collect(),
        None => {
            (0..rows).step_by(GROUP_ROWS).map(|start| (start..rows.min(start + GROUP_ROWS), None)).collect()
        }
    };
    let mut open = OpenParts::default();
    for (rows, source_group) in groups {
        let mut group = writer.next_row_group().map_err(failure)?;
        for leaf in &mut leaves {
            if !source_group
                .map_or(Ok(false), |source_group| leaf.copy(source_group, &mut group, &mut open))?
            {
                leaf.encode(rows.clone(), &mut group, &mut open)?;
            }
        }
        group.close().map_err(failure)?;
        out.write_all(&std::mem::take(writer.inner_mut()))?;
    }
    Ok(out.write_all(&writer.into_inner().map_err(failure)?)?)
}

/// Returns whether a column is a copy of all the source's rows, in their order.
fn is_whole(output: &Output, source: &Parquet) -> bool {
    output.copies.as_ref().is_some_and(|copies| copies.is_whole(source.len()))
}

/// A writer of one leaf of a result's column.
struct LeafWriter<'a> {
    output: &'a Output<'a>,
    descriptor: ColumnDescPtr,
    /// The source's leaf and its reader, if the column has cells that are copied.
    original: Option<(Leaf<'a>, LeafReader<'a>)>,
    /// The categories of a categorical column, in their order. Other columns have none.
    categories: Vec<Value>,
}

impl<'a> LeafWriter<'a> {
    fn new(output: &'a Output, descriptor: ColumnDescPtr, original: Option<Leaf<'a>>) -> Result<Self> {
        let categorical = original.filter(|leaf| leaf.column.is_categorical);
        let categories = categorical.map(chunk::categories).transpose()?.unwrap_or_default();
        Ok(Self {
            output,
            descriptor,
            original: original.map(|leaf| (leaf, LeafReader::new(leaf))),
            categories,
        })
    }

    /// Copies the bytes of the source's chunk if they are right for the result, and returns whether they were.
    fn copy(
        &self,
        source_group: &RowGroup,
        group: &mut SerializedRowGroupWriter<Vec<u8>>,
        open: &mut OpenParts,
    ) -> Result<bool> {
        let Some((leaf, _)) = self.original.as_ref().filter(|(leaf, _)| is_whole(self.output, leaf.table))
        else {
            return Ok(false);
        };
        let Some(chunk) = leaf.chunk(source_group).filter(|chunk| *chunk.column_descr() == *self.descriptor)
        else {
            return Ok(false);
        };
        let mut metadata = chunk.clone().into_builder();
        // Some writers give 0 for a dictionary that is absent.
        metadata =
            metadata.set_dictionary_page_offset(chunk.dictionary_page_offset().filter(|&offset| offset > 0));
        if chunk.column_type() == Physical::INT96 {
            // Writers disagree on how INT96 values sort, so their minimum and maximum cannot be trusted.
            metadata = metadata.clear_statistics();
        }
        let contents = open.get(leaf.table, source_group.part)?;
        let copied = decode(|| {
            let closed = ColumnCloseResult {
                bytes_written: chunk.compressed_size() as u64,
                rows_written: source_group.rows.len() as u64,
                metadata: metadata.build()?,
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            group.append_column(&*contents, closed)
        });
        copied.map(|()| true).map_err(|error| leaf.locate(source_group, error))
    }

    /// Encodes these rows as a new chunk of `group`, from both copied and computed cells.
    fn encode(
        &mut self,
        rows: Range<usize>,
        group: &mut SerializedRowGroupWriter<Vec<u8>>,
        open: &mut OpenParts,
    ) -> Result<()> {
        let output = self.output;
        let source_row = |row: usize| output.copies.as_ref()?.row(row);
        let (mut wanted, mut stored, mut starts) = (Vec::new(), Vec::new(), vec![0]);
        if let Some((leaf, reader)) = &mut self.original {
            // The source is read in its own order, whatever that of the result.
            wanted.extend(rows.clone().filter_map(source_row));
            wanted.sort_unstable();
            wanted.dedup();
            // A column that has become optional has one more definition level.
            let gained = i16::from(output.column.node.is_optional() != leaf.column.node.is_optional());
            for &row in &wanted {
                reader.seek(row as usize, open)?;
                let entries = reader.entries(row as usize).iter().cloned();
                stored.extend(entries.map(|entry| Entry { definition: entry.definition + gained, ..entry }));
                starts.push(stored.len());
            }
        }
        let (bytes, closed) = chunk::encode(&self.descriptor, &self.categories, rows, |row, entries| {
            match source_row(row).and_then(|row| wanted.binary_search(&row).ok()) {
                Some(index) => entries.extend_from_slice(&stored[starts[index]..starts[index + 1]]),
                None => entries.push(Entry::single(output.value(row).ok_or_else(|| {
                    failure(format_args!(
                        "row {row} of {} fits none of its types",
                        quoted(output.column.name())
                    ))
                })?)),
            }
            Ok(())
        })?;
        group.append_column(&bytes, closed).map_err(failure)
    }
}
