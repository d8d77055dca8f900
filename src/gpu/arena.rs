//! Where the plan's buffers lie in the one arena, and how many rows fit.

use std::ops::Range;

use super::Kernels;
use super::shaders::BLOCK_ROWS;
use super::uniforms::{self, vec4s};
use crate::plan::{Capacity, Matrix, Op, Plan};

/// Bounds the serial part of a sum, and so every invocation's loops: lavapipe ends them after 65,535 turns.
const MOST_ROWS: usize = 65_536;
const MOST_SERIES: usize = 4096;
/// The work in one submit, and so in one visit: about 100 ms on an integrated GPU, well short of any watchdog.
pub const SUBMIT_OPERATIONS: u64 = 20_000_000_000;
/// Regions start on 256 bytes, for coalescing. The gap of one such unit after each lets tests notice a stray write.
const ALIGNMENT: usize = 64;

/// The largest visit that the device holds. It depends on the plan and the limits alone, so results do too.
pub fn capacity_limit(kernels: &Kernels, plan: &Plan, training: bool) -> Capacity {
    let [context, target, series] = plan.floats_per_row(training);
    let budget = kernels.binding_floats().saturating_sub(2 * ALIGNMENT * (plan.buffers.len() + 1));
    let most_series = (budget / 4 / series).clamp(1, MOST_SERIES);
    let per_row = context + target + widest_sum(plan).div_ceil(BLOCK_ROWS);
    let by_memory = budget.saturating_sub(most_series * series) / per_row;
    let by_time = SUBMIT_OPERATIONS / plan.operations_per_row(training).iter().sum::<usize>().max(1) as u64;
    let rows = by_time.min(by_memory.min(MOST_ROWS) as u64).max(1) as usize;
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

/// Offsets in floats.
#[derive(Debug, Clone)]
pub struct Arena {
    offsets: Vec<usize>,
    /// Scratch for the first level of whichever sum is running.
    pub blocks: Range<usize>,
    pub floats: usize,
}

impl Arena {
    pub fn new(plan: &Plan, capacity: Capacity, training: bool) -> Self {
        let mut floats = 0;
        let mut reserve = |size: usize| {
            let start = floats;
            floats += size.next_multiple_of(ALIGNMENT) + ALIGNMENT;
            start..start + size
        };
        let rows = [capacity.context, capacity.targets, capacity.series];
        let offsets = plan
            .used_buffers(training)
            .iter()
            .map(|buffer| reserve(rows[buffer.rows as usize] * buffer.stride).start)
            .collect();
        let blocks = reserve(capacity.context.max(capacity.targets) / BLOCK_ROWS * widest_sum(plan));
        Self { offsets, blocks, floats }
    }

    pub fn offset(&self, matrix: Matrix) -> usize {
        self.offsets[matrix.buffer] + matrix.column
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
