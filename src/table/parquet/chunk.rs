//! Encodes a *column chunk*: the entries of one leaf in one row group.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::basic::{Compression, PageType};
use parquet::column::page::{CompressedPage, Page, PageReader, PageWriteSpec, PageWriter};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, ColumnWriterImpl, get_column_writer};
use parquet::data_type::{DataType, FixedLenByteArray};
use parquet::errors::Result as ParquetResult;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::leaf::{Entry, Leaf, OpenParts, Value};
use super::{decode, failure};
use crate::Result;

/// The number of rows that are handed to the writer at once.
const BATCH_ROWS: usize = 1024;
const PAGE_ROWS: usize = 20 * BATCH_ROWS;

/// Returns the chunk's bytes and metadata. `entries_of` appends the entries of a row.
///
/// Readers take a categorical's `categories` and their order from the dictionary page, which the writer fills in order
/// of first use. So it is first given one page of the categories, and that page is left out of the file.
pub fn encode(
    descriptor: &ColumnDescPtr,
    categories: &[Value],
    rows: Range<usize>,
    mut entries_of: impl FnMut(usize, &mut Vec<Entry>) -> Result<()>,
) -> Result<(Bytes, ColumnCloseResult)> {
    let primer_rows = categories.len().next_multiple_of(PAGE_ROWS);
    let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
    if primer_rows > 0 {
        properties = properties
            .set_write_batch_size(BATCH_ROWS)
            .set_data_page_row_count_limit(primer_rows)
            .set_data_page_size_limit(i32::MAX as usize)
            .set_dictionary_page_size_limit(i32::MAX as usize)
            .set_statistics_enabled(EnabledStatistics::None);
    }
    let mut buffer = TrackedWrite::new(Vec::new());
    let pages = PageFilter { writer: SerializedPageWriter::new(&mut buffer), primer_rows };
    let mut writer = get_column_writer(Arc::clone(descriptor), properties.build().into(), Box::new(pages));
    let mut entries = Vec::from_iter(categories.iter().cycle().take(primer_rows).cloned().map(Entry::single));
    write(&mut writer, &entries).map_err(failure)?;
    for start in rows.clone().step_by(BATCH_ROWS) {
        entries.clear();
        (start..rows.end.min(start + BATCH_ROWS)).try_for_each(|row| entries_of(row, &mut entries))?;
        write(&mut writer, &entries).map_err(failure)?;
    }
    let mut closed = writer.close().map_err(failure)?;
    closed.rows_written -= primer_rows as u64;
    // The page indexes are optional, and would count the page that was left out.
    (closed.column_index, closed.offset_index) = (None, None);
    Ok((buffer.into_inner().map_err(failure)?.into(), closed))
}

fn write(writer: &mut ColumnWriter, entries: &[Entry]) -> ParquetResult<()> {
    macro_rules! write_as {
        ($writer:ident, $variant:ident, $convert:expr) => {
            write_values($writer, entries, |value| match value {
                Value::$variant(value) => Some($convert(value.clone())),
                _ => None,
            })
        };
    }
    use std::convert::identity;
    match writer {
        ColumnWriter::BoolColumnWriter(writer) => write_as!(writer, Boolean, identity),
        ColumnWriter::Int32ColumnWriter(writer) => write_as!(writer, Int32, identity),
        ColumnWriter::Int64ColumnWriter(writer) => write_as!(writer, Int64, identity),
        ColumnWriter::Int96ColumnWriter(writer) => write_as!(writer, Int96, identity),
        ColumnWriter::FloatColumnWriter(writer) => write_as!(writer, Float, identity),
        ColumnWriter::DoubleColumnWriter(writer) => write_as!(writer, Double, identity),
        ColumnWriter::ByteArrayColumnWriter(writer) => write_as!(writer, Bytes, identity),
        ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
            write_as!(writer, Bytes, FixedLenByteArray::from)
        }
    }
}

fn write_values<T: DataType>(
    writer: &mut ColumnWriterImpl<T>,
    entries: &[Entry],
    unwrap: impl Fn(&Value) -> Option<T::T>,
) -> ParquetResult<()> {
    let values = Vec::from_iter(entries.iter().filter_map(|entry| unwrap(&entry.value)));
    let (definitions, repetitions): (Vec<i16>, Vec<i16>) =
        entries.iter().map(|entry| (entry.definition, entry.repetition)).unzip();
    let descriptor = Arc::clone(writer.get_descriptor());
    let definitions = (descriptor.max_def_level() > 0).then_some(&definitions[..]);
    let repetitions = (descriptor.max_rep_level() > 0).then_some(&repetitions[..]);
    writer.write_batch(&values, definitions, repetitions).map(drop)
}

/// A page writer that drops the data pages of the first `primer_rows` values, which only order the dictionary.
struct PageFilter<'a> {
    writer: SerializedPageWriter<'a, Vec<u8>>,
    primer_rows: usize,
}

impl PageWriter for PageFilter<'_> {
    fn write_page(&mut self, page: CompressedPage) -> ParquetResult<PageWriteSpec> {
        if self.primer_rows == 0 || !page.compressed_page().is_data_page() {
            return self.writer.write_page(page);
        }
        self.primer_rows = self.primer_rows.checked_sub(page.num_values() as usize).ok_or_else(|| {
            parquet::errors::ParquetError::General("the categories share a page with the rows".into())
        })?;
        // An index page counts for nothing in the chunk's metadata.
        Ok(PageWriteSpec { page_type: PageType::INDEX_PAGE, ..PageWriteSpec::new() })
    }

    fn close(&mut self) -> ParquetResult<()> {
        self.writer.close()
    }
}

/// Returns the distinct values of a leaf's dictionary pages, in order.
pub fn categories(leaf: Leaf) -> Result<Vec<Value>> {
    let (mut categories, mut seen, mut open) = (Vec::new(), HashSet::new(), OpenParts::default());
    for group in &leaf.table.groups {
        let mut first_page =
            || leaf.pages(group, &mut open)?.map_or(Ok(None), |mut pages| decode(|| pages.get_next_page()));
        let first = first_page().map_err(|error| leaf.locate(group, error))?;
        let Some(Page::DictionaryPage { mut buf, .. }) = first else { continue };
        // Each value is stored after its length, which takes four bytes.
        while let Some(length) = buf.try_get_u32_le().ok().filter(|&length| length as usize <= buf.len()) {
            let category = buf.split_to(length as usize);
            categories.extend(seen.insert(category.clone()).then_some(Value::Bytes(category.into())));
        }
    }
    Ok(categories)
}
