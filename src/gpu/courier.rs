//! Gets work to a device of our own and results back: many visits a submit, a bounded number of submits in flight.
//!
//! `Queue::write_buffer` takes effect before a whole submit, so visits cannot each write the same buffers. Their data
//! travels together to an inbox instead, and each visit starts by copying its own part out of it.

use std::collections::VecDeque;

use wgpu::{Buffer, BufferUsages, CommandEncoder, ComputePass, SubmissionIndex};

use super::Gpu;
use super::arena::SUBMIT_OPERATIONS;
use crate::{Error, Result};

/// The inbox and the outbox grow with what a submit carries, up to this or the largest single piece.
const BOX_BYTES: usize = 32 << 20;
const IN_FLIGHT: usize = 3;

pub struct Courier {
    gpu: Gpu,
    encoder: Option<CommandEncoder>,
    operations: u64,
    inbox: Buffer,
    staged: Vec<u8>,
    outbox: Buffer,
    outgoing: usize,
    received: Vec<f32>,
    in_flight: VecDeque<SubmissionIndex>,
}

impl Courier {
    pub fn new(gpu: &Gpu) -> Self {
        Self {
            gpu: gpu.clone(),
            encoder: None,
            operations: 0,
            inbox: inbox(gpu, BOX_BYTES / 4),
            staged: Vec::new(),
            outbox: outbox(gpu, BOX_BYTES / 32),
            outgoing: 0,
            received: Vec::new(),
            in_flight: VecDeque::new(),
        }
    }

    /// Writes to a buffer at this point among the recorded commands.
    pub fn upload<T: bytemuck::Pod>(&mut self, to: &Buffer, offset: u64, values: &[T]) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        if bytes.is_empty() {
            return Ok(());
        }
        let needed = self.staged.len() + bytes.len();
        if needed as u64 > self.inbox.size() {
            self.submit()?;
            if let Some(size) = grown(&self.inbox, needed, bytes.len()) {
                self.inbox = inbox(&self.gpu, size);
            }
        }
        let (from, start) = (self.inbox.clone(), self.staged.len() as u64);
        self.staged.extend_from_slice(bytes);
        self.encoder().copy_buffer_to_buffer(&from, start, to, offset, bytes.len() as u64);
        Ok(())
    }

    /// Records one pass of about so many operations.
    pub fn compute(&mut self, operations: u64, record: impl FnOnce(&mut ComputePass)) -> Result<()> {
        record(&mut self.encoder().begin_compute_pass(&wgpu::ComputePassDescriptor::default()));
        self.operations += operations;
        if self.operations >= SUBMIT_OPERATIONS { self.submit() } else { Ok(()) }
    }

    /// Asks for floats as they are at this point, to come with the next [`collect`](Self::collect).
    pub fn download(&mut self, from: &Buffer, offset: u64, floats: usize) -> Result<()> {
        let (bytes, needed) = (4 * floats, self.outgoing + 4 * floats);
        if needed as u64 > self.outbox.size() {
            self.receive()?;
            if let Some(size) = grown(&self.outbox, needed, bytes) {
                self.outbox = outbox(&self.gpu, size);
            }
        }
        if bytes > 0 {
            let (to, start) = (self.outbox.clone(), self.outgoing as u64);
            self.encoder().copy_buffer_to_buffer(from, offset, &to, start, bytes as u64);
            self.outgoing += bytes;
        }
        Ok(())
    }

    /// Waits for everything asked for since the last call, and returns it end to end.
    pub fn collect(&mut self) -> Result<Vec<f32>> {
        self.receive()?;
        Ok(std::mem::take(&mut self.received))
    }

    pub fn submit(&mut self) -> Result<()> {
        let Some(encoder) = self.encoder.take() else { return Ok(()) };
        self.gpu.queue.write_buffer(&self.inbox, 0, &self.staged);
        self.in_flight.push_back(self.gpu.queue.submit([encoder.finish()]));
        self.gpu.kernels.counts().submits += 1;
        self.staged.clear();
        self.operations = 0;
        if self.in_flight.len() > IN_FLIGHT { self.gpu.wait(self.in_flight.pop_front()) } else { Ok(()) }
    }

    fn receive(&mut self) -> Result<()> {
        self.submit()?;
        let range = ..std::mem::take(&mut self.outgoing) as u64;
        if range.end == 0 {
            return Ok(());
        }
        self.gpu.kernels.counts().readbacks += 1;
        let (sender, mapped) = std::sync::mpsc::channel();
        self.outbox.map_async(wgpu::MapMode::Read, range, move |outcome| _ = sender.send(outcome));
        self.gpu.wait(self.in_flight.drain(..).next_back())?;
        let failed =
            |cause: &dyn std::fmt::Display| Error::Gpu(format!("its results could not be read ({cause})"));
        // Another thread's wait may be the one that runs the callback.
        mapped.recv().map_err(|cause| failed(&cause))?.map_err(|cause| failed(&cause))?;
        let view = self.outbox.get_mapped_range(range).map_err(|cause| failed(&cause))?;
        self.received.extend(view.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
        drop(view);
        self.outbox.unmap();
        Ok(())
    }

    fn encoder(&mut self) -> &mut CommandEncoder {
        self.encoder.get_or_insert_with(|| self.gpu.device.create_command_encoder(&Default::default()))
    }
}

/// A larger size for a box that `needed` bytes overflowed, unless it is as large as it gets and holds the last `piece`.
fn grown(buffer: &Buffer, needed: usize, piece: usize) -> Option<usize> {
    Some(needed.next_power_of_two().min(BOX_BYTES).max(piece)).filter(|&size| size as u64 > buffer.size())
}

fn inbox(gpu: &Gpu, bytes: usize) -> Buffer {
    gpu.kernels.buffer("cnp inbox", bytes, BufferUsages::COPY_SRC | BufferUsages::COPY_DST)
}

fn outbox(gpu: &Gpu, bytes: usize) -> Buffer {
    gpu.kernels.buffer("cnp outbox", bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST)
}
