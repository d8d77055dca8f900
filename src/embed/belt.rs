//! Takes a long slice through the network in few passes.
//!
//! A copy command ends a pass, and Metal loses the device after about 1,300 passes in one submit. So many chunks are
//! copied onto a belt at once, and a kernel hands them on one by one.

use wgpu::{Buffer, CommandEncoder, ComputePass};

use super::model_runner::PreparedVisits;
use super::slices::Rows;
use crate::gpu::{Carrier, Carry, End, Workspace, uniforms};

/// On the belt, inputs and results together; and the most chunks, which bounds a pass's dispatches.
const FLOATS: usize = 1 << 21;
const MOST_CHUNKS: usize = 512;

/// Where the kernels take one kind of row from, or leave it.
#[derive(Clone)]
pub struct Place {
    pub buffer: Buffer,
    pub first: usize,
    pub row_floats: usize,
}

/// What a call reads.
#[derive(Clone, Copy)]
pub enum Input {
    Points,
    Targets,
}

pub struct Belt {
    pub carrier: Carrier,
    /// The inputs, and from `first_result` on the results.
    buffer: Buffer,
    first_result: usize,
    chunks: usize,
    /// Of points, targets and results.
    places: [(Place, Carry); 3],
    /// Visit n is of one series with n rows, of either kind.
    pub visits: PreparedVisits,
}

impl Belt {
    /// `places` are those of points, targets and results.
    pub fn new(workspace: &Workspace, visits: PreparedVisits, places: [Place; 3]) -> Self {
        let (carrier, rows) = (Carrier::new(&workspace.kernels), workspace.capacity.context);
        let [points, targets, results] = places.each_ref().map(|place| rows * place.row_floats);
        let chunks = (FLOATS / points.max(targets + results)).clamp(1, MOST_CHUNKS);
        // The results start on a whole texel.
        let first_result = (chunks * targets).next_multiple_of(4);
        let buffer =
            workspace.kernels.storage("cnp belt", (chunks * points).max(first_result + chunks * results));
        let mut firsts = [None, None, Some(first_result)].into_iter();
        let places = places.map(|place| {
            let (step, own) = (rows * place.row_floats, End::at(&place.buffer, place.first));
            let carry = match firsts.next().flatten() {
                Some(first) => carrier.prepare(own, End { buffer: &buffer, first, step }, step),
                None => carrier.prepare(End { buffer: &buffer, first: 0, step }, own, step),
            };
            (place, carry)
        });
        Self { carrier, buffer, first_result, chunks, places, visits }
    }

    pub fn targets(&self) -> &Place {
        &self.places[Input::Targets as usize].0
    }

    /// Calls `work` for each of so many `chunks`, whose so many `rows` of targets it makes itself. `copy` is then given the
    /// chunk's number, and the buffer and the float at which its results start.
    pub fn run_made(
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
            self.turn(encoder, workspace, [count, rows], true, &work);
            (0..count)
                .for_each(|turn| copy(encoder, start + turn, &self.buffer, self.first_result + turn * step));
        }
    }

    /// One pass over so many chunks of so many rows. Any results end on the belt.
    fn turn(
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

    /// Calls `work` once for each chunk of `count` rows, with that chunk in its place, and copies out any `results`.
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
            let some = start..last.min(start + self.chunks * most);
            rows.read(encoder, &some, &self.buffer, 0);
            self.turn(encoder, workspace, [some.len() / most, most], results.is_some(), |pass, visit| {
                self.carrier.carry(pass, load);
                work(pass, visit);
            });
            results
                .into_iter()
                .for_each(|results| results.write(encoder, &some, &self.buffer, self.first_result));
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
