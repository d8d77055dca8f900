//! Takes a long slice through the network in few passes.
//!
//! A copy command ends a pass, and Metal loses the device after about 1,300 passes in one submit. So many chunks are
//! copied to one staging buffer at once, and within a pass a kernel hands them on one by one.

use wgpu::{Buffer, CommandEncoder, ComputePass};

use super::prepared_visits::PreparedVisits;
use super::slices::Rows;
use crate::gpu::{Carrier, Carry, Endpoint, Workspace, uniforms};

/// The most floats in the staging buffer, inputs and results together, unless a single chunk needs more.
const MOST_FLOATS: usize = 1 << 21;
/// The most chunks that are staged at once, which bounds the dispatches of a pass.
const MOST_CHUNKS: usize = 512;

/// Where the kernels read or write one chunk of one kind of row. `first` counts floats.
#[derive(Clone)]
pub struct Place {
    pub buffer: Buffer,
    pub first: usize,
    pub row_floats: usize,
}

/// The kind of row that a call reads.
#[derive(Clone, Copy)]
pub enum Input {
    Points,
    Targets,
}

/// A staging buffer for many chunks of rows, with the copies that pass each chunk to the kernels and back.
pub struct StagingBelt {
    pub carrier: Carrier,
    /// The staged inputs and, from the float `first_result` on, the staged results.
    buffer: Buffer,
    first_result: usize,
    /// The number of chunks that `buffer` holds.
    chunks: usize,
    /// For points, targets and results: where the kernels have a chunk, and its copy from or to `buffer`.
    places: [(Place, Carry); 3],
    /// Visit n is of one series with n context rows and n target rows.
    pub visits: PreparedVisits,
}

impl StagingBelt {
    /// Creates a belt for chunks of the workspace's capacity. `places` are those of points, targets and results.
    pub fn new(workspace: &Workspace, visits: PreparedVisits, places: [Place; 3]) -> Self {
        let (carrier, rows) = (Carrier::new(&workspace.kernels), workspace.capacity.context);
        let [points, targets, results] = places.each_ref().map(|place| rows * place.row_floats);
        let chunks = (MOST_FLOATS / points.max(targets + results)).clamp(1, MOST_CHUNKS);
        // The results start on a whole texel.
        let first_result = (chunks * targets).next_multiple_of(4);
        let buffer =
            workspace.kernels.storage("cnp belt", (chunks * points).max(first_result + chunks * results));
        let mut firsts = [None, None, Some(first_result)].into_iter();
        let places = places.map(|place| {
            let (step, chunk) = (rows * place.row_floats, Endpoint::at(&place.buffer, place.first));
            let carry = match firsts.next().flatten() {
                Some(first) => carrier.prepare(chunk, Endpoint { buffer: &buffer, first, step }, step),
                None => carrier.prepare(Endpoint { buffer: &buffer, first: 0, step }, chunk, step),
            };
            (place, carry)
        });
        Self { carrier, buffer, first_result, chunks, places, visits }
    }

    /// Returns where the kernels read a chunk of targets.
    pub fn targets(&self) -> &Place {
        &self.places[Input::Targets as usize].0
    }

    /// Calls `work` for each of `chunks` chunks, whose `rows` targets it generates itself on the device. `copy` is then
    /// given each chunk's number, and the buffer and the float at which its results start.
    pub fn run_generated(
        &self,
        encoder: &mut CommandEncoder,
        workspace: &Workspace,
        [chunks, rows]: [usize; 2],
        work: impl Fn(&mut ComputePass, &uniforms::Visit),
        copy: impl Fn(&mut CommandEncoder, usize, &Buffer, usize),
    ) {
        let step = workspace.capacity.context * self.places[2].0.row_floats;
        for start in (0..chunks).step_by(self.chunks) {
            let count = self.chunks.min(chunks - start);
            self.record_pass(encoder, workspace, [count, rows], true, &work);
            (0..count).for_each(|chunk| {
                copy(encoder, start + chunk, &self.buffer, self.first_result + chunk * step)
            });
        }
    }

    /// Records one pass, which calls `work` for each of `chunks` chunks of `rows` rows and stages any results.
    fn record_pass(
        &self,
        encoder: &mut CommandEncoder,
        workspace: &Workspace,
        [chunks, rows]: [usize; 2],
        has_results: bool,
        work: impl Fn(&mut ComputePass, &uniforms::Visit),
    ) {
        encoder.clear_buffer(&self.carrier.counter, 0, None);
        let visit = self.visits.select(encoder, workspace, rows);
        let mut pass = workspace.kernels.begin(encoder);
        for _ in 0..chunks {
            work(&mut pass, visit);
            if has_results {
                self.carrier.carry(&mut pass, &self.places[2].1);
            }
            self.carrier.count(&mut pass);
        }
    }

    /// Cuts `count` rows into chunks, and calls `work` for each with that chunk in its place. Any results are copied to
    /// `results`.
    pub fn run(
        &self,
        encoder: &mut CommandEncoder,
        workspace: &Workspace,
        (input, rows, count): (Input, &Rows, usize),
        results: Option<&Rows>,
        work: impl Fn(&mut ComputePass, &uniforms::Visit),
    ) {
        let ((source, load), (result, _)) = (&self.places[input as usize], &self.places[2]);
        let Some(last) = count.checked_sub(1) else { return };
        let most = workspace.capacity.context;
        let last = last / most * most;
        for start in (0..last).step_by(self.chunks * most) {
            let staged = start..last.min(start + self.chunks * most);
            rows.read(encoder, &staged, &self.buffer, 0);
            self.record_pass(
                encoder,
                workspace,
                [staged.len() / most, most],
                results.is_some(),
                |pass, visit| {
                    self.carrier.carry(pass, load);
                    work(pass, visit);
                },
            );
            results
                .into_iter()
                .for_each(|results| results.write(encoder, &staged, &self.buffer, self.first_result));
        }
        // The last chunk, which in most frames is the only one, needs no belt.
        rows.read(encoder, &(last..count), &source.buffer, source.first);
        let visit = self.visits.select(encoder, workspace, count - last);
        work(&mut workspace.kernels.begin(encoder), visit);
        results
            .into_iter()
            .for_each(|results| results.write(encoder, &(last..count), &result.buffer, result.first));
    }
}
