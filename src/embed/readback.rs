//! Floats from the GPU to the CPU, without waiting.

use std::sync::mpsc::{Receiver, TryRecvError, sync_channel};
use std::sync::{Mutex, PoisonError};

use wgpu::{Buffer, BufferAsyncError, BufferSlice, BufferUsages, CommandEncoder};

use super::slices::Rows;
use crate::gpu::filled;
use crate::{Error, Result};

/// The number of serial numbers that requests cycle through.
const SERIALS: u32 = 256;

/// Brings floats back a frame or two late, and never blocks. It carries one request at a time.
///
/// A result arrives during one of the app's own calls to `Queue::submit` or `Device::poll`. The [module's
/// page](super) has an example.
#[derive(Debug)]
pub struct Readback {
    buffer: Buffer,
    pending: Option<Pending>,
    /// The numbers from 1 to `SERIALS`. Each request copies the next one after its floats, to prove that it ran: a
    /// driver may abort work and report it done.
    serials: Buffer,
    requests: u32,
}

#[derive(Debug)]
struct Pending {
    floats: usize,
    /// The outcome of the mapping. It is in a mutex only so that a readback is `Sync`, as an app's resources often must
    /// be.
    mapped: Mutex<Receiver<Result<(), BufferAsyncError>>>,
}

impl Readback {
    /// Creates a readback with room for up to `floats` floats.
    pub fn new(device: &wgpu::Device, floats: usize) -> Self {
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("cnp readback"),
            size: 4 * floats.max(1) as u64 + 4,
            usage: BufferUsages::MAP_READ | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let (serials, _) = filled(
            device,
            "cnp serials",
            bytemuck::cast_slice(&Vec::from_iter(1..=SERIALS)),
            BufferUsages::COPY_SRC,
        );
        Self { buffer, pending: None, serials, requests: 0 }
    }

    /// Asks for a slice as it is at this point in the encoder. While an earlier request has not been
    /// [taken](Self::take), it records nothing and returns `false`.
    pub fn request(&mut self, encoder: &mut CommandEncoder, source: BufferSlice) -> Result<bool> {
        let source = Rows::input("source", source, 1)?;
        let floats = source.count()?;
        let end = self.buffer.size() - 4;
        Rows::output("the readback", self.buffer.slice(..end), 1)?.holding(floats)?;
        if self.pending.is_some() {
            return Ok(false);
        }
        source.read(encoder, &(0..floats), &self.buffer, 0);
        self.requests = (self.requests + 1) % SERIALS;
        encoder.copy_buffer_to_buffer(&self.serials, 4 * u64::from(self.requests), &self.buffer, end, 4);
        let (sender, mapped) = sync_channel(1);
        encoder.map_buffer_on_submit(&self.buffer, wgpu::MapMode::Read, .., move |outcome| {
            _ = sender.try_send(outcome)
        });
        self.pending = Some(Pending { floats, mapped: Mutex::new(mapped) });
        Ok(true)
    }

    /// Returns the floats that were asked for, or `None` until they have come. A request whose encoder was dropped is
    /// forgotten.
    pub fn take(&mut self) -> Result<Option<Vec<f32>>> {
        self.take_words()
    }

    /// Returns the result as [`take`](Self::take) does, for a slice of u32 such as a context's
    /// [count](super::Context::count).
    pub fn take_counts(&mut self) -> Result<Option<Vec<u32>>> {
        self.take_words()
    }

    fn take_words<T: bytemuck::Pod>(&mut self) -> Result<Option<Vec<T>>> {
        let Some(mut pending) = self.pending.take() else { return Ok(None) };
        let failed =
            |cause: &dyn std::fmt::Display| Error::Gpu(format!("its results could not be read ({cause})"));
        match pending.mapped.get_mut().unwrap_or_else(PoisonError::into_inner).try_recv() {
            Ok(outcome) => outcome.map_err(|cause| failed(&cause))?,
            Err(TryRecvError::Disconnected) => return Ok(None),
            Err(TryRecvError::Empty) => {
                self.pending = Some(pending);
                return Ok(None);
            }
        }
        let view = self.buffer.get_mapped_range(..).map_err(|cause| failed(&cause))?;
        let floats = bytemuck::pod_collect_to_vec(&view[..4 * pending.floats]);
        let has_run = view.ends_with(&(self.requests + 1).to_le_bytes());
        drop(view);
        self.buffer.unmap();
        if has_run { Ok(Some(floats)) } else { Err(failed(&"the copy did not run")) }
    }
}
