//! Gets work to a device of our own and results back: many visits a submit, a bounded number of submits in flight.
//!
//! `Queue::write_buffer` takes effect before a whole submit, so visits cannot each write the same buffers. Their data
//! is written together to one upload buffer instead, and each visit starts by copying its own part out of it.
//!
//! A driver may abort work and report it done, as Metal does. So each pass ends by counting itself on the device, and no
//! result is believed unless the count that comes back with it is right.

use std::collections::VecDeque;

use wgpu::{Buffer, BufferUsages, CommandEncoder, ComputePass, SubmissionIndex};

use super::arena::SUBMIT_OPERATIONS;
use super::{Carrier, Gpu};
use crate::{Error, Result};

/// The upload and download buffers grow with a submit's data, up to this or the largest single piece.
const MOST_BUFFER_BYTES: usize = 32 << 20;
const IN_FLIGHT: usize = 3;
/// In one submit. Metal loses the device beyond 4,096 command buffers, and a pass takes about three.
const MOST_PASSES: u32 = 256;

/// Records uploads, compute passes and downloads in order, and submits them in groups.
pub struct Submitter {
    gpu: Gpu,
    encoder: Option<CommandEncoder>,
    operations: u64,
    counter: Carrier,
    /// Since the start, and since the last submit.
    passes: u32,
    unsubmitted: u32,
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
            counter: Carrier::new(&gpu.kernels),
            passes: 0,
            unsubmitted: 0,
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
        self.pass(record);
        self.operations += operations;
        if self.operations >= SUBMIT_OPERATIONS || self.unsubmitted >= MOST_PASSES {
            self.submit()
        } else {
            Ok(())
        }
    }

    fn pass(&mut self, record: impl FnOnce(&mut ComputePass)) {
        let encoder =
            self.encoder.get_or_insert_with(|| self.gpu.device.create_command_encoder(&Default::default()));
        let pass = &mut self.gpu.kernels.begin(encoder);
        record(pass);
        self.counter.count(pass);
        (self.passes, self.unsubmitted) = (self.passes.wrapping_add(1), self.unsubmitted + 1);
    }

    /// Asks for floats as they are at this point, to come with the next [`collect`](Self::collect).
    pub fn download(&mut self, from: &Buffer, offset: u64, floats: usize) -> Result<()> {
        // The count comes last.
        let (bytes, needed) = (4 * floats, self.download_bytes + 4 * floats + 4);
        if needed as u64 > self.download_buffer.size() {
            self.finish_downloads()?;
            if let Some(size) = grown(&self.download_buffer, needed, bytes + 4) {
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
        (self.operations, self.unsubmitted) = (0, 0);
        if self.in_flight.len() > IN_FLIGHT { self.gpu.wait(self.in_flight.pop_front()) } else { Ok(()) }
    }

    fn finish_downloads(&mut self) -> Result<()> {
        let bytes = std::mem::take(&mut self.download_bytes);
        if bytes == 0 {
            return self.submit();
        }
        // The buffer may still hold the last count, so there must be a new one.
        if self.unsubmitted == 0 {
            self.pass(|_| {});
        }
        let (from, to, range) =
            (self.counter.counter.clone(), self.download_buffer.clone(), ..bytes as u64 + 4);
        self.encoder().copy_buffer_to_buffer(&from, 0, &to, bytes as u64, 4);
        self.submit()?;
        self.gpu.kernels.counts().readbacks += 1;
        let (sender, mapped) = std::sync::mpsc::channel();
        self.download_buffer.map_async(wgpu::MapMode::Read, range, move |outcome| _ = sender.send(outcome));
        self.gpu.wait(self.in_flight.drain(..).next_back())?;
        let failed =
            |cause: &dyn std::fmt::Display| Error::Gpu(format!("its results could not be read ({cause})"));
        // Another thread's wait may be the one that runs the callback.
        mapped.recv().map_err(|cause| failed(&cause))?.map_err(|cause| failed(&cause))?;
        let view = self.download_buffer.get_mapped_range(range).map_err(|cause| failed(&cause))?;
        let has_run = view[bytes..] == self.passes.to_le_bytes();
        self.downloaded.extend(view[..bytes].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
        drop(view);
        self.download_buffer.unmap();
        if has_run { Ok(()) } else { Err(Error::Gpu("it reported work as done that did not run".into())) }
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

#[cfg(all(test, feature = "backends"))]
mod tests {
    use super::*;
    use crate::{Device, device};

    #[test]
    fn work_that_is_dropped_is_noticed_and_long_work_is_split_gpu() {
        let device = Device::select("gpu").unwrap();
        let gpu = device::gpu_of(&device).unwrap();
        let (mut submitter, buffer) = (Submitter::new(gpu), gpu.kernels.storage("values", 1));
        let read =
            |submitter: &mut Submitter| submitter.download(&buffer, 0, 1).and_then(|()| submitter.collect());
        submitter.upload(&buffer, 0, &[2.5f32]).unwrap();
        (0..2 * MOST_PASSES).for_each(|_| submitter.compute(1, |_| {}).unwrap());
        assert_eq!(read(&mut submitter), Ok(vec![2.5]));
        assert_eq!(gpu.kernels.counts().submits, 3);

        submitter.compute(1, |_| {}).unwrap();
        submitter.encoder = None;
        assert!(matches!(read(&mut submitter), Err(Error::Gpu(cause)) if cause.contains("did not run")));
    }
}
