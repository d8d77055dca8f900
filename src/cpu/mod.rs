//! The CPU back end, which runs the plan's stages in f32 on all cores.
//!
//! A batch is cut into visits small enough for one core's cache. The visits are dealt to *lanes*, which are units of
//! parallel work whose number depends on the batch alone. Each lane adds up its part of the gradient, and the lanes are
//! added in order. So threads decide only who does the work, never the result.

pub mod adam;
mod call;
mod features;
mod heads;
mod linear;
mod mean;
pub mod product;
mod scratch;
mod shares;
pub mod simd;
mod slots;
mod solve;
mod stages;
pub mod system;
mod weigh;
mod weights;

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use scratch::Scratch;
use simd::{Floats, add_to};
use weights::Weights;

use crate::Result;
use crate::backend::{Backend, Request, State, Step, Ticket, search_on_host};
use crate::batch::Batch;
use crate::neighbours::links;
use crate::plan::{Capacity, Part, Plan, Visit, WRITE, WRITE_BACK, schedule};

/// The most rows and series in one visit on the CPU.
pub const CAPACITY: Capacity = Capacity { context: 1024, targets: 1024, series: 128 };
/// The rows that a visit aims for. They are enough to pay for loading the weights, and fit the second-level cache.
const VISIT_ROWS: usize = 512;
/// The floats that one pass over a series' targets aims to hold, so that it stays within the cache.
const PASS_FLOATS: usize = 100_000;
/// The fewest target rows in a pass. Fewer would not pay for loading the weights.
const LEAST_PASS_ROWS: usize = 96;
/// The number of anchors that a visit aims for, with the neighbour aggregate.
const VISIT_ANCHORS: usize = 128;
const MOST_LANES: usize = 32;
/// The most floats in all lanes' gradients together.
const LANE_MEMORY: usize = 1 << 26;

/// One model's weights and optimiser state, with the buffers that run it on the CPU.
pub struct CpuBackend {
    cores: Cores,
    /// One gradient for each lane.
    gradients: Vec<Floats>,
    adam: adam::Adam,
    /// The loss of each step that has not been collected yet.
    losses: Vec<f32>,
}

/// The plan and the weights, which all threads share, and a set of scratch buffers for each thread.
struct Cores {
    plan: Plan,
    weights: Weights,
    scratch: Vec<Mutex<Scratch>>,
}

impl CpuBackend {
    pub fn new(plan: Plan, parameters: &[f32]) -> Self {
        let scratch = (0..=rayon::current_num_threads()).map(|_| Mutex::default()).collect();
        let mut weights = Weights::default();
        weights.parameters.store(parameters);
        let cores = Cores { plan, weights, scratch };
        Self { cores, gradients: Vec::new(), adam: adam::Adam::default(), losses: Vec::new() }
    }

    /// Computes the batch's gradient, leaves it in the first lane, and returns its squared norm.
    fn differentiate(&mut self, batch: &Batch) -> f32 {
        self.cores.weights.transpose(&self.cores.plan);
        let (cores, len) = (&self.cores, self.cores.plan.gradient_len());
        let visits = cut_into_visits(&self.cores.plan, batch, true);
        let count = visits.len().min(MOST_LANES).min(LANE_MEMORY / len).max(1);
        self.gradients.resize_with(count.max(self.gradients.len()), Floats::default);
        let lanes = &mut self.gradients[..count];
        lanes.par_iter_mut().for_each(|lane| {
            lane.grow(len);
            lane.fill(0.0);
        });

        // Within a long series, each round hands a result to the next: first the sums, and then their gradient.
        let mut carried = Vec::new();
        for round in rounds(&visits) {
            let shares = round.par_chunks(round.len().div_ceil(count)).zip(&mut *lanes);
            let found = shares.map(|(visits, gradient)| cores.train_lane(batch, visits, &carried, gradient));
            carried = sum_in_order(found.collect());
        }
        let (total, rest) = lanes.split_at_mut(1);
        adam::add_lanes(&mut total[0][..len], &rest.iter().collect::<Vec<_>>(), cores.plan.layout.len)
    }

    fn ensure_moments(&mut self) {
        self.adam.moments.iter_mut().for_each(|moment| moment.resize(self.cores.plan.layout.len, 0.0));
    }
}

impl Cores {
    /// Locks the calling thread's scratch buffers.
    fn scratch(&self) -> MutexGuard<'_, Scratch> {
        let thread = rayon::current_thread_index().map_or(0, |index| index + 1);
        self.scratch[thread % self.scratch.len()].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs one lane's visits in order, and adds to its `gradient`. `carried` is the result of the round before.
    /// Returns the lane's part of what the next round needs: the sums, their gradient or nothing.
    fn train_lane(&self, batch: &Batch, visits: &[Visit], carried: &[f32], gradient: &mut [f32]) -> Vec<f32> {
        let (Self { plan, weights, .. }, mut scratch) = (self, self.scratch());
        for (index, whole) in visits.iter().enumerate() {
            for (visit, phases) in self.passes(whole) {
                scratch.load(plan, batch, &visit);
                match whole.part {
                    Part::Read if !visit.continues => scratch.store(plan.sums, carried),
                    Part::WriteBack => scratch.store(plan.sums_gradient, carried),
                    _ => {}
                }
                for &phase in phases {
                    let continues = visit.continues || (index > 0 && whole.part != Part::Whole);
                    scratch.run(
                        plan,
                        weights,
                        &plan.phases[phase],
                        continues && visit.part.adds_in(phase),
                        gradient,
                    );
                }
            }
        }
        match visits[0].part {
            Part::Write => scratch.values(plan.sums).to_vec(),
            Part::Read => scratch.values(plan.sums_gradient).to_vec(),
            Part::Whole | Part::WriteBack => Vec::new(),
        }
    }

    /// Splits a visit into passes that stay within the cache, and returns each with its phases. The many targets of one
    /// series go forward and back a few at a time, while its context waits in the scratch buffers.
    fn passes(&self, visit: &Visit) -> Vec<(Visit, &'static [usize])> {
        let rows =
            (PASS_FLOATS / self.plan.floats_per_row(true)[1]).next_multiple_of(24).max(LEAST_PASS_ROWS);
        let part =
            |part, context, targets| Visit { part, context, targets, continues: false, ..visit.clone() };
        if visit.series.len() > 1 || visit.targets.len() < 2 * rows {
            return vec![(
                part(visit.part, visit.context.clone(), visit.targets.clone()),
                visit.part.phases(true),
            )];
        }
        let reads = visit.targets.clone().step_by(rows).map(|first| {
            let read = part(Part::Read, 0..0, first..visit.targets.end.min(first + rows));
            (Visit { continues: first > visit.targets.start, ..read }, Part::Read.phases(true))
        });
        let on_context = |phases| {
            (visit.part == Part::Whole).then(|| (part(Part::Whole, visit.context.clone(), 0..0), phases))
        };
        on_context(&[WRITE][..]).into_iter().chain(reads).chain(on_context(&[WRITE_BACK])).collect()
    }

    /// Returns the sums of one series, from the visits that cover its context.
    fn sums(&self, batch: &Batch, visits: &[Visit]) -> Vec<f32> {
        let lanes = visits.par_chunks(visits.len().div_ceil(MOST_LANES));
        sum_in_order(lanes.map(|visits| self.train_lane(batch, visits, &[], &mut [])).collect())
    }

    /// Predicts the visits' targets into the first rows of `outputs`, and returns the rows that remain.
    fn read<'a>(
        &self,
        batch: &Batch,
        visits: &[Visit],
        sums: &[f32],
        mut outputs: &'a mut [f32],
    ) -> &'a mut [f32] {
        let plan = &self.plan;
        let rows = visits
            .iter()
            .filter_map(|visit| outputs.split_off_mut(..visit.targets.len() * plan.outputs.stride));
        rows.collect::<Vec<_>>().into_par_iter().zip(visits).for_each(|(rows, visit)| {
            let mut scratch = self.scratch();
            scratch.load(plan, batch, visit);
            if visit.part == Part::Read {
                scratch.store(plan.sums, sums);
            }
            for &phase in visit.part.phases(false) {
                scratch.run(plan, &self.weights, &plan.phases[phase], false, &mut []);
            }
            rows.copy_from_slice(scratch.values(plan.outputs));
        });
        outputs
    }

    fn predict(&self, batch: &Batch) -> Vec<f32> {
        let (mut outputs, mut sums) = (self.outputs(batch), Vec::new());
        let mut rest = &mut outputs[..];
        for round in rounds(&cut_into_visits(&self.plan, batch, false)) {
            if round[0].part == Part::Write {
                sums = self.sums(batch, round);
            } else {
                rest = self.read(batch, round, &sums, rest);
            }
        }
        outputs
    }

    /// Returns a row of zeros for each of the batch's targets.
    fn outputs(&self, batch: &Batch) -> Vec<f32> {
        vec![0.0; batch.rows()[1] * self.plan.outputs.stride]
    }
}

/// Returns the most rows and series that one visit of this batch may hold.
fn capacity(plan: &Plan, batch: &Batch) -> Capacity {
    let Some(shape) = plan.shape.aggregate.neighbours() else { return CAPACITY };
    // Only the targets of one visit share a factorisation, so the more they share, the more a visit takes.
    let sharing = batch.rows()[1] / (batch.anchors.len() / shape.width()).max(1);
    Capacity { targets: (VISIT_ANCHORS * sharing.max(1)).next_power_of_two().min(links::BLOCK), ..CAPACITY }
}

/// Cuts a batch into visits. Where the series allow, they are of about equal size and their number is a power of two,
/// so that they divide evenly among the threads.
fn cut_into_visits(plan: &Plan, batch: &Batch, training: bool) -> Vec<Visit> {
    let rows = batch.rows().iter().sum::<usize>();
    // A neighbourhood costs as much as many rows of a layer.
    let aim = if plan.shape.aggregate.neighbours().is_some() { VISIT_ROWS / 16 } else { VISIT_ROWS };
    let visits = rows.div_ceil(aim).next_power_of_two();
    schedule(batch, capacity(plan, batch), rows.div_ceil(visits).max(aim / 4), training)
}

/// Groups visits into *rounds*. The visits of one round do not depend on each other, so they can run in parallel.
fn rounds(visits: &[Visit]) -> impl Iterator<Item = &[Visit]> {
    visits
        .chunk_by(|before, visit| visit.continues || (before.part, visit.part) == (Part::Whole, Part::Whole))
}

/// Adds vectors element by element, in a fixed order, so that the rounding is the same on every run.
fn sum_in_order(parts: Vec<Vec<f32>>) -> Vec<f32> {
    let add = |mut sums: Vec<f32>, part: Vec<f32>| {
        add_to(&mut sums, &part);
        sums
    };
    parts.into_iter().reduce(add).unwrap_or_default()
}

impl Backend for CpuBackend {
    fn set_parameters(&mut self, parameters: &[f32]) -> Result<()> {
        self.cores.weights.parameters.store(parameters);
        Ok(())
    }

    fn finish(&mut self, request: &Request, _: Option<Ticket>) -> Result<Vec<f32>> {
        let cores = &self.cores;
        let visits = |part: Part, batch| part.visits(batch, 0, capacity(&cores.plan, batch));
        Ok(match request {
            Request::Predict(batch) => cores.predict(batch),
            Request::Encode(batch) => cores.sums(batch, &visits(Part::Write, batch)),
            Request::Decode(sums, batch) => {
                let mut outputs = cores.outputs(batch);
                cores.read(batch, &visits(Part::Read, batch), sums, &mut outputs);
                outputs
            }
            Request::Search(search) => search_on_host(Batch::empty(&cores.plan.shape), self, search)?,
        })
    }

    fn gradient(&mut self, batch: &Batch) -> Result<Vec<f32>> {
        self.differentiate(batch);
        Ok(self.gradients[0][..self.cores.plan.gradient_len()].to_vec())
    }

    fn train(&mut self, steps: &[Step]) -> Result<()> {
        self.ensure_moments();
        // Inside the pool, the workers stay awake between a step's parallel parts.
        rayon::scope(|_| {
            for step in steps {
                let squared_norm = self.differentiate(&step.batch);
                let parameters = &mut self.cores.weights.parameters[..self.cores.plan.layout.len];
                self.losses.push(self.adam.update(parameters, &self.gradients[0], squared_norm, step));
            }
        });
        Ok(())
    }

    fn losses(&mut self) -> Result<Vec<f32>> {
        Ok(std::mem::take(&mut self.losses))
    }

    fn state(&mut self) -> Result<State> {
        self.ensure_moments();
        let parameters = self.cores.weights.parameters[..self.cores.plan.layout.len].to_vec();
        Ok(State { parameters, moments: self.adam.moments.clone(), corrections: self.adam.corrections })
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        self.adam = adam::Adam { moments: state.moments.clone(), corrections: state.corrections };
        self.set_parameters(&state.parameters)
    }
}
