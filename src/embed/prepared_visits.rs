//! Visits that wait on the device, so that recording can switch between them without a queue.

use wgpu::{Buffer, BufferUsages, CommandEncoder};

use crate::gpu::{Carrier, Carry, Endpoint, Kernels, Workspace, uniforms};

/// The uniforms and series' starts of some visits, uploaded in advance. A queue's writes all land before a submit, so
/// they could not change between the visits of one encoder. Each visit is copied from here instead.
pub struct PreparedVisits {
    buffer: Buffer,
    /// The byte at which each visit starts in `buffer`, and then the buffer's end.
    offsets: Vec<u64>,
    visits: Vec<uniforms::Visit>,
}

impl PreparedVisits {
    /// Uploads each visit's uniform, followed by its series' starts.
    pub fn new<Starts: IntoIterator<Item = [usize; 2]>>(
        kernels: &Kernels,
        entries: impl IntoIterator<Item = (uniforms::Visit, Starts)>,
    ) -> Self {
        let (mut bytes, mut offsets, mut visits) = (Vec::new(), vec![0], Vec::new());
        for (visit, starts) in entries {
            bytes.extend(bytemuck::bytes_of(&visit));
            bytes.extend(starts.into_iter().flatten().flat_map(|row| (row as u32).to_le_bytes()));
            offsets.push(bytes.len() as u64);
            visits.push(visit);
        }
        Self {
            buffer: kernels.filled(
                "cnp prepared visits",
                &bytes,
                BufferUsages::COPY_SRC | BufferUsages::STORAGE,
            ),
            offsets,
            visits,
        }
    }

    /// Returns the two copies that do the work of [`select`](Self::select) within a pass, and the visit's uniform.
    pub fn carries(
        &self,
        carrier: &Carrier,
        workspace: &Workspace,
        index: usize,
    ) -> ([Carry; 2], uniforms::Visit) {
        let ([first, end], words) = (
            [index, index + 1].map(|visit| self.offsets[visit] as usize / 4),
            size_of::<uniforms::Visit>() / 4,
        );
        let visit =
            carrier.prepare(Endpoint::at(&self.buffer, first), Endpoint::at(&workspace.visit, 0), words);
        let starts = carrier.prepare(
            Endpoint::at(&self.buffer, first + words),
            Endpoint::at(&workspace.starts, 0),
            end - first - words,
        );
        ([visit, starts], self.visits[index])
    }

    /// Records the copies that make one of the visits the workspace's current one, and returns its uniform.
    pub fn select(
        &self,
        encoder: &mut CommandEncoder,
        workspace: &Workspace,
        index: usize,
    ) -> &uniforms::Visit {
        let (visit, end) = (self.offsets[index], self.offsets[index + 1]);
        let starts = visit + size_of::<uniforms::Visit>() as u64;
        encoder.copy_buffer_to_buffer(&self.buffer, visit, &workspace.visit, 0, starts - visit);
        encoder.copy_buffer_to_buffer(&self.buffer, starts, &workspace.starts, 0, end - starts);
        &self.visits[index]
    }
}
