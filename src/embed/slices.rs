//! The caller's buffer slices, checked before anything is recorded.

use std::ops::Range;

use wgpu::{Buffer, BufferSlice, BufferUsages, CommandEncoder};

use crate::{Error, Result};

/// A caller's slice of rows, whose alignment and usage are known to allow the copies below.
pub struct Rows<'a> {
    name: &'static str,
    slice: BufferSlice<'a>,
    row_bytes: u64,
}

impl<'a> Rows<'a> {
    /// Checks a slice that will be read, in rows of `floats` floats. Errors call it `name`.
    pub fn input(name: &'static str, slice: BufferSlice<'a>, floats: usize) -> Result<Self> {
        Self::checked(name, slice, floats, BufferUsages::COPY_SRC)
    }

    /// Checks a slice that will be written, in rows of `floats` floats. Errors call it `name`.
    pub fn output(name: &'static str, slice: BufferSlice<'a>, floats: usize) -> Result<Self> {
        Self::checked(name, slice, floats, BufferUsages::COPY_DST)
    }

    fn checked(
        name: &'static str,
        slice: BufferSlice<'a>,
        floats: usize,
        needed: BufferUsages,
    ) -> Result<Self> {
        let rows = Self { name, slice, row_bytes: 4 * floats as u64 };
        if !slice.buffer().usage().contains(needed) {
            return Err(Error::BufferUsage { name, needed });
        }
        if slice.offset().is_multiple_of(4) { Ok(rows) } else { Err(rows.misaligned()) }
    }

    fn misaligned(&self) -> Error {
        let Self { name, slice, row_bytes } = *self;
        Error::BufferMisaligned { name, offset: slice.offset(), size: slice.size(), row: row_bytes }
    }

    /// Returns the number of rows in the slice, or an error if its length is not a whole number of them.
    pub fn count(&self) -> Result<usize> {
        let size = self.slice.size();
        if size.is_multiple_of(self.row_bytes) {
            Ok((size / self.row_bytes) as usize)
        } else {
            Err(self.misaligned())
        }
    }

    /// Returns the slice if it has room for at least `rows` rows, and otherwise an error.
    pub fn holding(self, rows: usize) -> Result<Self> {
        let (needed, found) = (rows as u64 * self.row_bytes, self.slice.size());
        if found >= needed { Ok(self) } else { Err(Error::BufferTooSmall { name: self.name, needed, found }) }
    }

    /// Copies some rows to a buffer of ours, starting at its float `first`.
    pub fn read(&self, encoder: &mut CommandEncoder, rows: &Range<usize>, to: &Buffer, first: usize) {
        if let Some((offset, bytes)) = self.bytes(rows) {
            encoder.copy_buffer_to_buffer(self.slice.buffer(), offset, to, 4 * first as u64, bytes);
        }
    }

    /// Copies some rows into the slice from a buffer of ours, starting at that buffer's float `first`.
    pub fn write(&self, encoder: &mut CommandEncoder, rows: &Range<usize>, from: &Buffer, first: usize) {
        if let Some((offset, bytes)) = self.bytes(rows) {
            encoder.copy_buffer_to_buffer(from, 4 * first as u64, self.slice.buffer(), offset, bytes);
        }
    }

    /// Returns the offset and the size of some rows in bytes, or `None` if there are none.
    fn bytes(&self, rows: &Range<usize>) -> Option<(u64, u64)> {
        let offset = self.slice.offset() + rows.start as u64 * self.row_bytes;
        (!rows.is_empty()).then_some((offset, rows.len() as u64 * self.row_bytes))
    }
}
