//! The caller's buffer slices, checked before anything is recorded.

use std::ops::Range;

use wgpu::{Buffer, BufferSlice, BufferUsages, CommandEncoder};

use crate::{Error, Result};

/// A slice known to hold whole rows, and to allow the copies below.
pub struct Rows<'a> {
    name: &'static str,
    slice: BufferSlice<'a>,
    row_bytes: u64,
}

impl<'a> Rows<'a> {
    pub fn input(name: &'static str, slice: BufferSlice<'a>, floats: usize) -> Result<Self> {
        Self::checked(name, slice, floats, BufferUsages::COPY_SRC)
    }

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

    /// For a slice whose length says how many rows there are.
    pub fn count(&self) -> Result<usize> {
        let size = self.slice.size();
        if size.is_multiple_of(self.row_bytes) {
            Ok((size / self.row_bytes) as usize)
        } else {
            Err(self.misaligned())
        }
    }

    /// For a slice of which only the first `rows` are used.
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

    /// The reverse of [`read`](Self::read).
    pub fn write(&self, encoder: &mut CommandEncoder, rows: &Range<usize>, from: &Buffer, first: usize) {
        if let Some((offset, bytes)) = self.bytes(rows) {
            encoder.copy_buffer_to_buffer(from, 4 * first as u64, self.slice.buffer(), offset, bytes);
        }
    }

    fn bytes(&self, rows: &Range<usize>) -> Option<(u64, u64)> {
        let offset = self.slice.offset() + rows.start as u64 * self.row_bytes;
        (!rows.is_empty()).then_some((offset, rows.len() as u64 * self.row_bytes))
    }
}
