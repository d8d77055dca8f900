//! Gets work to a device of our own and results back: many visits a submit, a bounded number of submits in flight.
//!
//! `Queue::write_buffer` takes effect before a whole submit, so visits cannot each write the same buffers. Their data
//! is written end to end into one upload buffer instead, and each visit starts with a kernel that takes its own part.
//! A copy command would end the pass; this way a submit's training steps are one.
//!
//! A submit holds as many visits as fit its [planned time](super::pace). A visit that is too long for one submit runs in
//! slices of workgroups. Neither changes a result.
//!
//! A driver may abort work and report it done, as Metal does. So each pass ends by counting itself on the device, and no
//! result is believed unless the count that comes back with it is right.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use wgpu::{BindGroup, Buffer, BufferUsages, CommandEncoder, ComputePass, SubmissionIndex};

use super::pace::{Pace, next_slice};
use super::shaders::{GRID_WIDTH, Shader, THREADS};
use super::{Call, Carrier, Gpu, Workspace, uniforms};
use crate::plan::Matrix;
use crate::{Error, Result};

/// The upload buffer grows with a submit's data, up to this or the largest single piece.
const MOST_UPLOAD_BYTES: usize = 32 << 20;
/// Smaller pieces are gathered on the host, since each write to the queue makes a buffer.
const DIRECT_BYTES: usize = 128 << 10;
/// Of a dynamic offset, on any device.
const ALIGNMENT: usize = 256;
const IN_FLIGHT: usize = 3;
/// In one submit. Each may take a pass, and Metal loses the device beyond 4,096 command buffers, about three a pass.
const MOST_VISITS: u32 = 256;
/// A wait that ends sooner than this has found the work done already.
const LEAST_WAIT: Duration = Duration::from_micros(200);
/// A submit that takes the host longer than this has been waiting for the one before, as on lavapipe.
const BLOCKED_SUBMIT: Duration = Duration::from_millis(5);

/// Records uploads, compute work and downloads in order, and submits them in groups.
pub struct Submitter {
    gpu: Gpu,
    pass: Option<ComputePass<'static>>,
    encoder: Option<CommandEncoder>,
    /// Since the last submit.
    operations: u64,
    visits: u32,
    /// The operations of all submits so far.
    submitted: u64,
    pace: Pace,
    /// When the host last saw a submit end.
    last_end: Option<Instant>,
    counter: Carrier,
    /// Passes since the start, and at the last download.
    passes: u32,
    proved: u32,
    upload_buffer: Buffer,
    /// Bytes of it in use. The last of them are still `gathered`.
    uploaded: usize,
    gathered: Vec<u8>,
    /// The arena last loaded, and its bindings with this upload buffer.
    loading: Option<(Buffer, BindGroup)>,
    spare_downloads: Vec<Buffer>,
    in_flight: VecDeque<Submission>,
}

#[derive(Clone)]
struct Submission {
    index: SubmissionIndex,
    time: Instant,
    /// The operations up to its end.
    done: u64,
}

/// Room for some results, to be filled in order.
pub struct Download {
    buffer: Buffer,
    bytes: u64,
}

/// Results that are on their way.
pub struct Pending {
    download: Download,
    passes: u32,
    submission: Option<Submission>,
    mapped: Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Submitter {
    pub fn new(gpu: &Gpu) -> Self {
        Self {
            gpu: gpu.clone(),
            pass: None,
            encoder: None,
            operations: 0,
            visits: 0,
            submitted: 0,
            pace: Pace::new(gpu.fixed_rate),
            last_end: None,
            counter: Carrier::new(&gpu.kernels),
            passes: 0,
            proved: 0,
            upload_buffer: upload_buffer(gpu, MOST_UPLOAD_BYTES / 4),
            uploaded: 0,
            gathered: Vec::new(),
            loading: None,
            spare_downloads: Vec::new(),
            in_flight: VecDeque::new(),
        }
    }

    /// Writes to a buffer at this point among the recorded commands.
    pub fn upload<T: bytemuck::Pod>(&mut self, to: &Buffer, offset: u64, values: &[T]) -> Result<()> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let start = self.reserve(bytes.len())?;
        self.write(bytes);
        self.copy((&self.upload_buffer.clone(), start as u64), (to, offset), bytes.len() as u64);
        Ok(())
    }

    /// Makes a visit the workspace's current one, with its series' starts and up to four matrices.
    pub fn load(
        &mut self,
        workspace: &Workspace,
        visit: &uniforms::Visit,
        starts: &[[u32; 2]],
        matrices: &[(Matrix, &[f32])],
    ) -> Result<()> {
        let visit_end = size_of_val(visit) as u32 / 4;
        let mut load = uniforms::Load {
            visit_end,
            starts_end: visit_end + 2 * starts.len() as u32,
            ..Default::default()
        };
        let mut words = load.starts_end;
        for (index, (matrix, values)) in matrices.iter().enumerate() {
            words += values.len() as u32;
            load.ends[index..].fill(words);
            load.destinations[index] = workspace.layout.offset(*matrix) as u32;
        }
        let start = self.reserve(size_of_val(&load) + 4 * words as usize)?;
        load.source = (start + size_of_val(&load)) as u32 / 4;
        let head = [bytemuck::bytes_of(&load), bytemuck::bytes_of(visit), bytemuck::cast_slice(starts)];
        head.into_iter()
            .chain(matrices.iter().map(|(_, values)| bytemuck::cast_slice(values)))
            .for_each(|bytes| self.write(bytes));

        let Workspace { kernels, arena, .. } = workspace;
        let bindings = self
            .loading
            .take()
            .filter(|(loaded, _)| loaded == arena)
            .map(|(_, bindings)| bindings)
            .unwrap_or_else(|| {
                let size = wgpu::BufferSize::new(size_of_val(&load) as u64);
                let head = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                    buffer: &self.upload_buffer,
                    offset: 0,
                    size,
                });
                let rest = [&self.upload_buffer, &workspace.visit, &workspace.starts, arena]
                    .map(Buffer::as_entire_binding);
                kernels.bind_parts(Shader::Load, [head].into_iter().chain(rest))
            });
        let (pipeline, groups) = (kernels.pipeline(Shader::Load, "load"), (words as usize).div_ceil(THREADS));
        kernels.dispatch_at(self.pass(), &pipeline, (&bindings, &[start as u32]), [groups, 1]);
        self.loading = Some((arena.clone(), bindings));
        Ok(())
    }

    /// Records a visit of about so many operations. Its calls read their uniform from the buffer `visit`.
    pub fn compute<'a>(
        &mut self,
        operations: u64,
        visit: &Buffer,
        calls: impl Iterator<Item = Call<'a>>,
    ) -> Result<()> {
        let is_full = self.operations > 0 && self.operations + operations > self.pace.budget();
        if is_full || self.visits >= MOST_VISITS {
            self.submit()?;
        }
        if operations > self.pace.budget() {
            return self.compute_in_slices(operations, visit, calls);
        }
        let kernels = self.gpu.kernels.clone();
        let pass = self.pass();
        calls.for_each(|call| call.record(&kernels, pass));
        (self.operations, self.visits) = (self.operations + operations, self.visits + 1);
        Ok(())
    }

    /// Waits for each slice, and sizes the next by its time. Such a visit is long, so the waits cost little.
    fn compute_in_slices<'a>(
        &mut self,
        operations: u64,
        visit: &Buffer,
        calls: impl Iterator<Item = Call<'a>>,
    ) -> Result<()> {
        let (kernels, offset) =
            (self.gpu.kernels.clone(), std::mem::offset_of!(uniforms::Visit, first_group) as u64);
        // One dispatch may take all of the visit's time, on a device that is slower than was thought. So each starts with a small slice.
        let slices = 16 * operations.div_ceil(self.pace.budget()) as usize;
        self.submit_and_wait()?;
        let start = Instant::now();
        for call @ Call { grid: [groups, layers], .. } in calls {
            let (mut first, mut size) = (0, groups.div_ceil(slices));
            while first < groups {
                size = size.min(groups - first).min(GRID_WIDTH);
                self.upload(visit, offset, &[first as u32])?;
                Call { grid: [size, layers], ..call }.record(&kernels, self.pass());
                (first, size) = (first + size, next_slice(size, self.submit_and_wait()?));
            }
        }
        self.pace.timed(operations, start.elapsed());
        self.upload(visit, offset, &[0u32])
    }

    /// Returns the time until all work has ended.
    fn submit_and_wait(&mut self) -> Result<Duration> {
        let start = Instant::now();
        self.submit()?;
        self.wait_for_all().map(|()| start.elapsed())
    }

    fn wait_for_all(&mut self) -> Result<()> {
        self.in_flight.back().cloned().map_or(Ok(()), |last| self.wait(&last))
    }

    /// Waits for the submits up to this one in turn, since the end of each tells of the device's pace.
    fn wait(&mut self, last: &Submission) -> Result<()> {
        self.wait_since(Instant::now(), last)
    }

    /// Does the same, where the host has been held up since `start`.
    fn wait_since(&mut self, mut start: Instant, last: &Submission) -> Result<()> {
        while let Some(next) = self.in_flight.front().filter(|next| next.time <= last.time).cloned() {
            self.in_flight.pop_front();
            self.gpu.wait(Some(next.index))?;
            let (now, has_waited) = (Instant::now(), start.elapsed() > LEAST_WAIT);
            start = now;
            self.pace.reached(now, next.done, has_waited);
            if let (Some(last_end), true) = (self.last_end.replace(now), has_waited) {
                let mut counts = self.gpu.kernels.counts();
                counts.longest_submit = counts.longest_submit.max(now - last_end.max(next.time));
            }
        }
        Ok(())
    }

    /// Room for so many floats.
    pub fn download(&mut self, floats: usize) -> Download {
        // The count comes last.
        let bytes = 4 * floats + 4;
        let buffer =
            self.spare_downloads.pop().filter(|spare| spare.size() >= bytes as u64).unwrap_or_else(|| {
                let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
                self.gpu.kernels.buffer("cnp download", bytes.next_multiple_of(1 << 20), usage)
            });
        Download { buffer, bytes: 0 }
    }

    /// Appends floats as they are at this point.
    pub fn append(&mut self, to: &mut Download, from: &Buffer, offset: u64, floats: usize) {
        self.copy((from, offset), (&to.buffer, to.bytes), 4 * floats as u64);
        to.bytes += 4 * floats as u64;
    }

    /// Submits all that is recorded, without waiting for it.
    pub fn send(&mut self, mut download: Download) -> Result<Pending> {
        // The buffer may still hold the last count, so there must be a new one.
        if self.proved == self.passes {
            self.pass();
        }
        self.append(&mut download, &self.counter.counter.clone(), 0, 1);
        self.proved = self.passes;
        let ((sender, mapped), encoder) =
            (channel(), self.encoder.as_ref().expect("the count was just copied"));
        encoder.map_buffer_on_submit(
            &download.buffer,
            wgpu::MapMode::Read,
            ..download.bytes,
            move |outcome| _ = sender.send(outcome),
        );
        self.submit()?;
        Ok(Pending { download, passes: self.passes, submission: self.in_flight.back().cloned(), mapped })
    }

    /// Waits for a download, and for no later work.
    pub fn collect(&mut self, pending: Pending) -> Result<Vec<f32>> {
        let Pending { download: Download { buffer, bytes }, passes, submission, mapped } = pending;
        self.gpu.kernels.counts().readbacks += 1;
        self.gpu.kernels.counts().round_trips += usize::from(passes == self.passes);
        submission.iter().try_for_each(|submission| self.wait(submission))?;
        let failed =
            |cause: &dyn std::fmt::Display| Error::Gpu(format!("its results could not be read ({cause})"));
        // Another thread's wait may be the one that runs the callback.
        mapped.recv().map_err(|cause| failed(&cause))?.map_err(|cause| failed(&cause))?;
        let view = buffer.get_mapped_range(..bytes).map_err(|cause| failed(&cause))?;
        let mut floats = Vec::from_iter(view.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
        drop(view);
        buffer.unmap();
        self.spare_downloads.push(buffer);
        let has_run = floats.pop().map(f32::to_bits) == Some(passes);
        if has_run { Ok(floats) } else { Err(Error::Gpu("it reported work as done that did not run".into())) }
    }

    pub fn submit(&mut self) -> Result<()> {
        self.end_pass();
        self.write_gathered();
        let operations = std::mem::take(&mut self.operations);
        (self.visits, self.uploaded) = (0, 0);
        let Some(encoder) = self.encoder.take() else { return Ok(()) };
        let (commands, status) = (encoder.finish(), self.gpu.device.poll(wgpu::PollType::Poll));
        let time = Instant::now();
        if self.in_flight.is_empty() || status.is_ok_and(|status| status.is_queue_empty()) {
            self.pace.started(time, self.submitted);
        }
        self.submitted += operations;
        let previous = self.in_flight.back().cloned();
        self.in_flight.push_back(Submission {
            index: self.gpu.queue.submit([commands]),
            time,
            done: self.submitted,
        });
        self.gpu.kernels.counts().submits += 1;
        if let Some(previous) = previous.filter(|_| time.elapsed() > BLOCKED_SUBMIT) {
            self.wait_since(time, &previous)?;
        }
        if self.pace.wants_to_time(operations) {
            self.wait_for_all()
        } else if self.in_flight.len() > IN_FLIGHT {
            self.wait(&self.in_flight[0].clone())
        } else {
            Ok(())
        }
    }

    /// Makes room for the next so many bytes in the upload buffer, and returns where they start.
    fn reserve(&mut self, bytes: usize) -> Result<usize> {
        let padding = self.uploaded.next_multiple_of(ALIGNMENT) - self.uploaded;
        let needed = self.uploaded + padding + bytes;
        if needed as u64 <= self.upload_buffer.size() {
            self.write(&[0; ALIGNMENT][..padding]);
            return Ok(self.uploaded);
        }
        self.submit()?;
        let size = needed.next_power_of_two().min(MOST_UPLOAD_BYTES).max(bytes);
        if size as u64 > self.upload_buffer.size() {
            (self.upload_buffer, self.loading) = (upload_buffer(&self.gpu, size), None);
        }
        Ok(0)
    }

    fn write(&mut self, bytes: &[u8]) {
        if bytes.len() < DIRECT_BYTES {
            self.gathered.extend_from_slice(bytes);
        } else {
            self.write_gathered();
            self.gpu.queue.write_buffer(&self.upload_buffer, self.uploaded as u64, bytes);
        }
        self.uploaded += bytes.len();
    }

    fn write_gathered(&mut self) {
        if !self.gathered.is_empty() {
            let start = self.uploaded - self.gathered.len();
            self.gpu.queue.write_buffer(&self.upload_buffer, start as u64, &self.gathered);
            self.gathered.clear();
        }
    }

    fn copy(&mut self, from: (&Buffer, u64), to: (&Buffer, u64), bytes: u64) {
        if bytes > 0 {
            self.end_pass();
            self.gpu.kernels.counts().copies += 1;
            let encoder = self
                .encoder
                .get_or_insert_with(|| self.gpu.device.create_command_encoder(&Default::default()));
            encoder.copy_buffer_to_buffer(from.0, from.1, to.0, to.1, bytes);
        }
    }

    pub fn pass(&mut self) -> &mut ComputePass<'static> {
        self.pass.get_or_insert_with(|| {
            self.passes = self.passes.wrapping_add(1);
            let encoder = self
                .encoder
                .get_or_insert_with(|| self.gpu.device.create_command_encoder(&Default::default()));
            self.gpu.kernels.begin(encoder).forget_lifetime()
        })
    }

    fn end_pass(&mut self) {
        if let Some(mut pass) = self.pass.take() {
            self.counter.count(&mut pass);
        }
    }
}

fn upload_buffer(gpu: &Gpu, bytes: usize) -> Buffer {
    let usage =
        BufferUsages::COPY_SRC | BufferUsages::COPY_DST | BufferUsages::STORAGE | BufferUsages::UNIFORM;
    gpu.kernels.buffer("cnp upload", bytes, usage)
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
        let read = |submitter: &mut Submitter| {
            let mut download = submitter.download(1);
            submitter.append(&mut download, &buffer, 0, 1);
            submitter.send(download).and_then(|pending| submitter.collect(pending))
        };
        submitter.upload(&buffer, 0, &[2.5f32]).unwrap();
        (0..2 * MOST_VISITS).for_each(|_| submitter.compute(1, &buffer, std::iter::empty()).unwrap());
        assert_eq!(read(&mut submitter), Ok(vec![2.5]));
        assert_eq!(gpu.kernels.counts().submits, 2);

        submitter.compute(1, &buffer, std::iter::empty()).unwrap();
        (submitter.pass, submitter.encoder) = (None, None);
        assert!(matches!(read(&mut submitter), Err(Error::Gpu(cause)) if cause.contains("did not run")));
    }
}
