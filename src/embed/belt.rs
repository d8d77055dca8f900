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
        let (buffer, first_result) =
            (workspace.kernels.storage("cnp belt", chunks * points.max(targets + results)), chunks * targets);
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

    /// Calls `work` once for each chunk of `count` rows, with that chunk in its place, and copies out any `results`.
    pub fn run(
        &self,
        encoder: &mut CommandEncoder,
        workspace: &Workspace,
        (input, rows, count): (Input, &Rows, usize),
        results: Option<&Rows>,
        work: impl Fn(&mut ComputePass, &uniforms::Visit),
    ) {
        let ((source, load), (result, unload)) = (&self.places[input as usize], &self.places[2]);
        let Some(last) = count.checked_sub(1) else { return };
        let most = workspace.capacity.context;
        let last = last / most * most;
        for start in (0..last).step_by(self.chunks * most) {
            let some = start..last.min(start + self.chunks * most);
            rows.read(encoder, &some, &self.buffer, 0);
            encoder.clear_buffer(&self.carrier.counter, 0, None);
            let visit = self.visits.select(encoder, workspace, most);
            let mut pass = workspace.kernels.begin(encoder);
            for _ in 0..some.len() / most {
                self.carrier.carry(&mut pass, load);
                work(&mut pass, visit);
                if results.is_some() {
                    self.carrier.carry(&mut pass, unload);
                }
                self.carrier.count(&mut pass);
            }
            drop(pass);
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
