//! Where the plan's buffers lie in the one arena, and how many rows fit.

use std::cmp::Reverse;
use std::ops::Range;

use super::linear::can_chain;
use super::shaders::BLOCK_ROWS;
use super::stages;
use super::uniforms::{self, vec4s};
use crate::plan::{Capacity, Matrix, Op, Part, Plan, Rows};

/// Bounds the serial part of a sum, and so every invocation's loops: lavapipe ends them after 65,535 turns.
const MOST_ROWS: usize = 65_536;
const MOST_SERIES: usize = 4096;
/// The work in one visit. An app that embeds the kernels gets no larger dispatch: about 100 ms on an integrated GPU.
const VISIT_OPERATIONS: u64 = 20_000_000_000;
/// Regions start on 256 bytes, for coalescing. The gap of one such unit after each lets tests notice a stray write.
const ALIGNMENT: usize = 64;

/// The largest visit that a binding of so many floats holds. It depends on the plan and that alone, so results do too.
pub fn capacity_limit(binding_floats: usize, plan: &Plan, training: bool) -> Capacity {
    let regions = regions(plan, training);
    let floats = |of_series: bool| {
        let regions = regions.iter().filter(|region| (region[0].rows == Rows::Series) == of_series);
        regions.map(|region| region[0].stride).sum::<usize>()
    };
    let [context, target, series] = plan.operations_per_row(training);
    let by_time =
        |operations: usize| (VISIT_OPERATIONS / operations.max(1) as u64).min(MOST_ROWS as u64) as usize;
    let budget = binding_floats.saturating_sub(2 * ALIGNMENT * (regions.len() + 1));
    let most_series = (budget / 4 / floats(true)).min(by_time(series)).clamp(1, MOST_SERIES);
    let per_row = floats(false) + widest_sum(plan).div_ceil(BLOCK_ROWS);
    let by_memory = budget.saturating_sub(most_series * floats(true)) / per_row;
    let by_loops = if training { stages::most_rows(plan) } else { MOST_ROWS };
    let rows = by_time(context + target).min(by_memory).min(by_loops).max(1);
    // Whole tiles, where there is room for any.
    let rows = if rows > BLOCK_ROWS { rows - rows % BLOCK_ROWS } else { rows };
    Capacity { context: rows, targets: rows, series: most_series }
}

fn widest_sum(plan: &Plan) -> usize {
    let stages = plan.phases.iter().flat_map(|phase| &phase.stages);
    stages
        .filter(|stage| matches!(stage.op, Op::Sum | Op::SlotWrite))
        .map(|stage| stage.output.stride)
        .max()
        .unwrap_or(0)
}

/// For each buffer, the first and last dispatch of a whole visit that touches it; none if it is never stored. Layers
/// that may share a dispatch count as one, since its workgroups are not in step.
fn lifetimes(plan: &Plan, training: bool) -> Vec<Option<[usize; 2]>> {
    let (mut lifetimes, mut time) = (vec![None; plan.buffers.len()], 0);
    let mut touch = |matrix: &Matrix, time: usize| {
        let [first, last] = lifetimes[matrix.buffer].get_or_insert([time; 2]);
        (*first, *last) = (time.min(*first), time.max(*last));
    };
    for phase in Part::Whole.phases(training).iter().map(|&phase| &plan.phases[phase]) {
        for run in phase.stages.chunk_by(can_chain) {
            for stage in run.iter().filter(|stage| stage.op != Op::Shares) {
                stages::stored_inputs(stage).iter().chain([&stage.output]).for_each(|own| touch(own, time));
            }
            time += 1;
        }
        let jobs = phase.weight_gradients.iter().flat_map(|job| [job.input, job.gradient]);
        jobs.chain(phase.totals.iter().map(|total| total.values)).for_each(|own| touch(&own, usize::MAX));
    }
    // The host fills and reads these, and later visits of a long series go on from them.
    let ends = [plan.context, plan.targets, plan.truth, plan.outputs].into_iter().chain(plan.anchors);
    let ends = Vec::from_iter(ends.map(|matrix| matrix.buffer));
    for buffer in plan.used_buffers(training) {
        if plan.keeps_buffers || buffer.rows == Rows::Series || ends.contains(&buffer.buffer) {
            lifetimes[buffer.buffer] = Some([0, usize::MAX]);
        }
    }
    lifetimes
}

/// Sets of buffers that take turns in the same memory, the widest first in each.
fn regions(plan: &Plan, training: bool) -> Vec<Vec<Matrix>> {
    let (lifetimes, mut regions) = (lifetimes(plan, training), Vec::<Vec<Matrix>>::new());
    let mut buffers = plan.used_buffers(training).to_vec();
    buffers.sort_by_key(|buffer| Reverse(buffer.stride));
    for buffer in buffers {
        let Some([first, last]) = lifetimes[buffer.buffer] else { continue };
        let is_apart =
            |other: &Matrix| lifetimes[other.buffer].is_some_and(|other| other[1] < first || last < other[0]);
        match regions.iter_mut().find(|region| region.iter().all(is_apart)) {
            Some(region) => region.push(buffer),
            None => regions.push(vec![buffer]),
        }
    }
    regions
}

/// Offsets in floats.
#[derive(Debug, Clone)]
pub struct Arena {
    /// None for a buffer that is never stored.
    pub offsets: Vec<Option<usize>>,
    /// Scratch for the first level of whichever sum is running.
    pub blocks: Range<usize>,
    pub floats: usize,
}

impl Arena {
    pub fn new(plan: &Plan, capacity: Capacity, training: bool) -> Self {
        let (mut floats, mut offsets) = (0, vec![None; plan.buffers.len()]);
        let mut reserve = |size: usize| {
            let start = floats;
            floats += size.next_multiple_of(ALIGNMENT) + ALIGNMENT;
            start..start + size
        };
        let rows = [capacity.context, capacity.targets, capacity.series];
        for region in regions(plan, training) {
            let start =
                reserve(region.iter().map(|own| rows[own.rows as usize] * own.stride).fold(0, usize::max))
                    .start;
            region.iter().for_each(|own| offsets[own.buffer] = Some(start));
        }
        let blocks = reserve(capacity.context.max(capacity.targets).div_ceil(BLOCK_ROWS) * widest_sum(plan));
        Self { offsets, blocks, floats }
    }

    pub fn offset(&self, matrix: Matrix) -> usize {
        self.offsets[matrix.buffer].expect("a stored buffer") + matrix.column
    }

    pub fn matrix(&self, matrix: Matrix) -> uniforms::Matrix {
        let [offset, stride, columns] = [self.offset(matrix), matrix.stride, matrix.columns].map(vec4s);
        uniforms::Matrix { offset, stride, columns, rows: matrix.rows as u32, padding: [] }
    }

    /// A stage's input, or the matrix of no columns that stands for none.
    pub fn input(&self, inputs: &[Matrix], index: usize) -> uniforms::Matrix {
        inputs.get(index).map(|&matrix| self.matrix(matrix)).unwrap_or_default()
    }
}
