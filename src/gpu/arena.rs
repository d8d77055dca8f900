//! Where the plan's buffers lie in the one arena, and how many rows fit.

use std::cmp::Reverse;
use std::ops::Range;

use super::launch::can_chain;
use super::shaders::BLOCK_ROWS;
use super::slots;
use super::uniforms::{self, vec4s};
use crate::plan::{Capacity, Matrix, Op, Part, Plan, Rows};

/// The most rows in a visit. This bounds the serial part of a sum, and so every invocation's loops, which lavapipe ends
/// after 65,535 turns.
const MOST_ROWS: usize = 65_536;
const MOST_SERIES: usize = 4096;
/// The most operations in one visit, which take about 100 ms on an integrated GPU. An app that embeds the kernels gets
/// no larger dispatch.
const VISIT_OPERATIONS: u64 = 20_000_000_000;
/// Regions start on a multiple of this many floats (256 bytes), so that accesses coalesce. A gap of the same size after
/// each region lets tests notice a stray write.
const ALIGNMENT: usize = 64;

/// Returns the largest visit that fits a binding of `binding_floats` floats. The limit depends on the arguments alone,
/// and not on the device's speed, so results repeat.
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
    let by_loops = if training { slots::most_rows(plan) } else { MOST_ROWS };
    let rows = by_time(context + target).min(by_memory).min(by_loops).max(1);
    // The rows are rounded down to whole blocks, if there is room for one.
    let rows = if rows > BLOCK_ROWS { rows - rows % BLOCK_ROWS } else { rows };
    Capacity { context: rows, targets: rows, series: most_series }
}

/// Returns the floats in a row of the widest sum over a series, which sizes the scratch space for blocks.
fn widest_sum(plan: &Plan) -> usize {
    let stages = plan.phases.iter().flat_map(|phase| &phase.stages);
    stages
        .filter(|stage| matches!(stage.op, Op::Sum | Op::SlotWrite))
        .map(|stage| stage.output.stride)
        .max()
        .unwrap_or(0)
}

/// Returns, for each buffer, the first and last dispatch of a whole visit that touches it, or `None` if it is never
/// stored. Layers that may share a dispatch count as one, since its workgroups do not run in step.
fn lifetimes(plan: &Plan, training: bool) -> Vec<Option<[usize; 2]>> {
    let (mut lifetimes, mut time) = (vec![None; plan.buffers.len()], 0);
    let mut touch = |matrix: &Matrix, time: usize| {
        let [first, last] = lifetimes[matrix.buffer].get_or_insert([time; 2]);
        (*first, *last) = (time.min(*first), time.max(*last));
    };
    for phase in Part::Whole.phases(training).iter().map(|&phase| &plan.phases[phase]) {
        for run in phase.stages.chunk_by(can_chain) {
            for stage in run.iter().filter(|stage| stage.op != Op::Shares) {
                slots::stored_inputs(stage)
                    .iter()
                    .chain([&stage.output])
                    .for_each(|matrix| touch(matrix, time));
            }
            time += 1;
        }
        let jobs = phase.weight_gradients.iter().flat_map(|job| [job.input, job.gradient]);
        jobs.chain(phase.totals.iter().map(|total| total.values))
            .for_each(|matrix| touch(&matrix, usize::MAX));
    }
    // Some buffers last throughout, since the host fills or reads them, or later visits of a long series go on from
    // them.
    let lasting = [plan.context, plan.targets, plan.truth, plan.outputs].into_iter().chain(plan.anchors);
    let lasting = Vec::from_iter(lasting.map(|matrix| matrix.buffer));
    for buffer in plan.used_buffers(training) {
        if plan.keeps_buffers || buffer.rows == Rows::Series || lasting.contains(&buffer.buffer) {
            lifetimes[buffer.buffer] = Some([0, usize::MAX]);
        }
    }
    lifetimes
}

/// Returns sets of buffers that can share memory because their lifetimes do not overlap. The widest is first in each.
fn regions(plan: &Plan, training: bool) -> Vec<Vec<Matrix>> {
    let (lifetimes, mut regions) = (lifetimes(plan, training), Vec::<Vec<Matrix>>::new());
    let mut buffers = plan.used_buffers(training).to_vec();
    buffers.sort_by_key(|buffer| Reverse(buffer.stride));
    for buffer in buffers {
        let Some([first, last]) = lifetimes[buffer.buffer] else { continue };
        let is_disjoint =
            |other: &Matrix| lifetimes[other.buffer].is_some_and(|other| other[1] < first || last < other[0]);
        match regions.iter_mut().find(|region| region.iter().all(is_disjoint)) {
            Some(region) => region.push(buffer),
            None => regions.push(vec![buffer]),
        }
    }
    regions
}

/// The layout of a workspace's one large buffer. All offsets and sizes are in floats.
#[derive(Debug, Clone)]
pub struct Arena {
    /// The start of each of the plan's buffers, or `None` for one that is never stored.
    pub offsets: Vec<Option<usize>>,
    /// The scratch space in which the running sum keeps its subtotal for each block of rows.
    pub blocks: Range<usize>,
    /// The size of the whole arena.
    pub floats: usize,
}

impl Arena {
    /// Lays out the plan's buffers for visits of up to `capacity`.
    pub fn new(plan: &Plan, capacity: Capacity, training: bool) -> Self {
        let (mut floats, mut offsets) = (0, vec![None; plan.buffers.len()]);
        let mut reserve = |size: usize| {
            let start = floats;
            floats += size.next_multiple_of(ALIGNMENT) + ALIGNMENT;
            start..start + size
        };
        let rows = [capacity.context, capacity.targets, capacity.series];
        for region in regions(plan, training) {
            let sizes = region.iter().map(|matrix| rows[matrix.rows as usize] * matrix.stride);
            let start = reserve(sizes.fold(0, usize::max)).start;
            region.iter().for_each(|matrix| offsets[matrix.buffer] = Some(start));
        }
        let blocks = reserve(capacity.context.max(capacity.targets).div_ceil(BLOCK_ROWS) * widest_sum(plan));
        Self { offsets, blocks, floats }
    }

    /// Returns where a matrix starts, in floats. It panics if the matrix is never stored.
    pub fn offset(&self, matrix: Matrix) -> usize {
        self.offsets[matrix.buffer].expect("a stored buffer") + matrix.column
    }

    /// Returns a matrix's place and shape as the shaders take them, in vec4s.
    pub fn matrix(&self, matrix: Matrix) -> uniforms::Matrix {
        let [offset, stride, columns] = [self.offset(matrix), matrix.stride, matrix.columns].map(vec4s);
        uniforms::Matrix { offset, stride, columns, rows: matrix.rows as u32, padding: [] }
    }

    /// Returns a stage's input as the shaders take it. An absent input becomes a matrix of no columns.
    pub fn input(&self, inputs: &[Matrix], index: usize) -> uniforms::Matrix {
        inputs.get(index).map(|&matrix| self.matrix(matrix)).unwrap_or_default()
    }
}
