//! Gets work to a device of our own and results back: many visits a submit, a bounded number of submits in flight.
//!
//! `Queue::write_buffer` takes effect before a whole submit, so visits cannot each write the same buffers. Their data
//! is written together to one upload buffer instead, and each visit starts by copying its own part out of it.

use std::collections::VecDeque;

use wgpu::{Buffer, BufferUsages, CommandEncoder, ComputePass, SubmissionIndex};

use super::Gpu;
use super::arena::SUBMIT_OPERATIONS;
use crate::{Error, Result};

/// The upload and download buffers grow with a submit's data, up to this or the largest single piece.
const MOST_BUFFER_BYTES: usize = 32 << 20;
const IN_FLIGHT: usize = 3;

/// Records uploads, compute passes and downloads in order, and submits them in groups.
pub struct Submitter {
    gpu: Gpu,
    encoder: Option<CommandEncoder>,
    operations: u64,
    upload_buffer: Buffer,
    staged: Vec<u8>,
    download_buffer: Buffer,
    download_bytes: usize,
    downloaded: Vec<f32>,
    in_flight: VecDeque<SubmissionIndex>,
}

impl Submitter {
    pub fn new(gpu: &Gpu) -> Self {
        Self {
            gpu: gpu.clone(),
            encoder: None,
            operations: 0,
            upload_buffer: upload_buffer(gpu, MOST_BUFFER_BYTES / 4),
            staged: Vec::new(),
            download_buffer: download_buffer(gpu, MOST_BUFFER_BYTES / 32),
            download_bytes: 0,
            downloaded: Vec::new(),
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
        if needed as u64 > self.upload_buffer.size() {
            self.submit()?;
            if let Some(size) = grown(&self.upload_buffer, needed, bytes.len()) {
                self.upload_buffer = upload_buffer(&self.gpu, size);
            }
        }
        let (from, start) = (self.upload_buffer.clone(), self.staged.len() as u64);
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
        let (bytes, needed) = (4 * floats, self.download_bytes + 4 * floats);
        if needed as u64 > self.download_buffer.size() {
            self.finish_downloads()?;
            if let Some(size) = grown(&self.download_buffer, needed, bytes) {
                self.download_buffer = download_buffer(&self.gpu, size);
            }
        }
        if bytes > 0 {
            let (to, start) = (self.download_buffer.clone(), self.download_bytes as u64);
            self.encoder().copy_buffer_to_buffer(from, offset, &to, start, bytes as u64);
            self.download_bytes += bytes;
        }
        Ok(())
    }

    /// Waits for everything asked for since the last call, and returns it end to end.
    pub fn collect(&mut self) -> Result<Vec<f32>> {
        self.finish_downloads()?;
        Ok(std::mem::take(&mut self.downloaded))
    }

    pub fn submit(&mut self) -> Result<()> {
        let Some(encoder) = self.encoder.take() else { return Ok(()) };
        self.gpu.queue.write_buffer(&self.upload_buffer, 0, &self.staged);
        self.in_flight.push_back(self.gpu.queue.submit([encoder.finish()]));
        self.gpu.kernels.counts().submits += 1;
        self.staged.clear();
        self.operations = 0;
        if self.in_flight.len() > IN_FLIGHT { self.gpu.wait(self.in_flight.pop_front()) } else { Ok(()) }
    }

    fn finish_downloads(&mut self) -> Result<()> {
        self.submit()?;
        let range = ..std::mem::take(&mut self.download_bytes) as u64;
        if range.end == 0 {
            return Ok(());
        }
        self.gpu.kernels.counts().readbacks += 1;
        let (sender, mapped) = std::sync::mpsc::channel();
        self.download_buffer.map_async(wgpu::MapMode::Read, range, move |outcome| _ = sender.send(outcome));
        self.gpu.wait(self.in_flight.drain(..).next_back())?;
        let failed =
            |cause: &dyn std::fmt::Display| Error::Gpu(format!("its results could not be read ({cause})"));
        // Another thread's wait may be the one that runs the callback.
        mapped.recv().map_err(|cause| failed(&cause))?.map_err(|cause| failed(&cause))?;
        let view = self.download_buffer.get_mapped_range(range).map_err(|cause| failed(&cause))?;
        self.downloaded.extend(view.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
        drop(view);
        self.download_buffer.unmap();
        Ok(())
    }

    fn encoder(&mut self) -> &mut CommandEncoder {
        self.encoder.get_or_insert_with(|| self.gpu.device.create_command_encoder(&Default::default()))
    }
}

/// A larger size for a buffer that `needed` bytes overflowed, unless it is as large as it gets and holds the last
/// `piece`.
fn grown(buffer: &Buffer, needed: usize, piece: usize) -> Option<usize> {
    Some(needed.next_power_of_two().min(MOST_BUFFER_BYTES).max(piece))
        .filter(|&size| size as u64 > buffer.size())
}

fn upload_buffer(gpu: &Gpu, bytes: usize) -> Buffer {
    gpu.kernels.buffer("cnp upload", bytes, BufferUsages::COPY_SRC | BufferUsages::COPY_DST)
}

fn download_buffer(gpu: &Gpu, bytes: usize) -> Buffer {
    gpu.kernels.buffer("cnp download", bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST)
}
