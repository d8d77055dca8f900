//! Bytes from the host to the device, in the order of an encoder.
//!
//! A queue's writes all land before a submit, and the app may not lend us its queue. So the bytes go through staging
//! buffers, each of which is mapped again once the submit that read it has finished.

use std::sync::{Arc, Mutex, PoisonError};

use wgpu::{Buffer, BufferUsages, CommandEncoder};

use crate::gpu::Kernels;
use crate::{Error, Result};

/// Staging buffers are made in advance for this many frames in flight, as far as `MOST_BYTES_AHEAD` allows.
const FRAMES: usize = 3;
const MOST_BYTES_AHEAD: usize = 16 << 20;

/// A pool of staging buffers of one size.
#[derive(Debug)]
pub struct Uploads {
    /// The size of each buffer.
    bytes: usize,
    /// The buffers that are mapped, and so ready to be written.
    free: Arc<Mutex<Vec<Buffer>>>,
}

impl Uploads {
    /// Creates a pool for uploads of up to `bytes` bytes each.
    pub fn new(kernels: &Kernels, bytes: usize) -> Self {
        let free = (0..FRAMES.min(MOST_BYTES_AHEAD / bytes)).map(|_| staging(kernels, bytes));
        Self { bytes, free: Arc::new(Mutex::new(free.collect())) }
    }

    /// Records a copy of each of the `parts` to the start of its buffer. It makes a staging buffer only if all are in
    /// flight.
    pub fn write(
        &self,
        kernels: &Kernels,
        encoder: &mut CommandEncoder,
        parts: &[(&[u8], &Buffer)],
    ) -> Result<()> {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let buffer = free.unwrap_or_else(|| staging(kernels, self.bytes));
        let mut view =
            buffer.get_mapped_range_mut(..).map_err(|cause| Error::DeviceLost(cause.to_string()))?;
        let mut start = 0;
        for (bytes, target) in parts {
            view.slice(start..start + bytes.len()).copy_from_slice(bytes);
            encoder.copy_buffer_to_buffer(&buffer, start as u64, target, 0, bytes.len() as u64);
            start += bytes.len();
        }
        drop(view);
        buffer.unmap();
        let (free, returned) = (Arc::clone(&self.free), buffer.clone());
        encoder.map_buffer_on_submit(&buffer, wgpu::MapMode::Write, .., move |outcome| {
            free.lock().unwrap_or_else(PoisonError::into_inner).extend(outcome.ok().map(|()| returned));
        });
        Ok(())
    }
}

fn staging(kernels: &Kernels, bytes: usize) -> Buffer {
    kernels.mapped("cnp upload", bytes, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC)
}
