//! The host's side of `slots.wgsl` and `shares_back.wgsl`, which are the local mean's matrix products.

use super::launch::{Launch, MOST_SPLITS, stage_launch};
use super::shaders::{BLOCK_ROWS, LANES, SLOT_THREADS, Shader, THREADS};
use super::uniforms::{self, Visit};
use crate::model::{AggregateShape, GROUPS};
use crate::plan::{Matrix, Op, Plan, Stage};

/// The loop turns that one thread of `shares_back` may be estimated to make. Lavapipe ends its loops at 65,535.
const TURN_BUDGET: usize = 40_000;

/// Returns those of a stage's inputs that lie in the arena. The shares do not, since each kernel computes them again.
pub fn stored_inputs(stage: &Stage) -> Vec<Matrix> {
    let mut inputs = stage.inputs.clone();
    if matches!(stage.op, Op::SharesBack | Op::SlotWrite | Op::SlotRead | Op::ChannelRead) {
        inputs.remove(1);
    }
    inputs
}

/// Returns the number of rows whose shares a workgroup holds at a time.
fn tile_rows(plan: &Plan) -> usize {
    4 * (SLOT_THREADS / (plan.local().slots / 4))
}

/// Returns the most rows of a training visit with which `shares_back` stays within [`TURN_BUDGET`].
pub fn most_rows(plan: &Plan) -> usize {
    let AggregateShape::Local(local) = plan.shape.aggregate else { return usize::MAX };
    let (rows, slot_vec4s) = (tile_rows(plan), local.slots / 4);
    let turns = local.width() + 80 + 3 * slot_vec4s + local.x * (10 + rows / 4 + slot_vec4s);
    MOST_SPLITS * rows * (TURN_BUDGET / turns).max(1)
}

/// Returns the dispatches of one of the four operations on slots.
pub fn launches(plan: &Plan, op: Op, uniform: &uniforms::Stage) -> Vec<Launch> {
    let uniforms::Stage { a: points, output, slots, width, .. } = *uniform;
    let (rows, is_long) =
        (tile_rows(plan), move |visit: &Visit| visit.longest[points.rows as usize] as usize > BLOCK_ROWS);
    match op {
        Op::SharesBack => vec![stage_launch(Shader::Slots, "shares_back", uniform, move |visit| {
            [visit.rows(points).min(visit.splits as usize) * GROUPS, 1]
        })],
        Op::SlotWrite => vec![
            stage_launch(Shader::Slots, "slot_write", uniform, move |visit| {
                let blocks = if is_long(visit) { visit.rows(points).div_ceil(BLOCK_ROWS) } else { 0 };
                [(visit.rows(output) + blocks) * GROUPS, ((slots * width) as usize).div_ceil(SLOT_THREADS)]
            }),
            stage_launch(Shader::Slots, "slot_join", uniform, move |visit| {
                let series = if is_long(visit) { visit.rows(output) } else { 0 };
                [series * (output.columns as usize * LANES).div_ceil(THREADS), 1]
            }),
        ],
        _ => {
            let entry = if op == Op::SlotRead { "slot_read" } else { "channel_read" };
            vec![stage_launch(Shader::Slots, entry, uniform, move |visit| {
                [visit.rows(points).div_ceil(rows) * GROUPS, 1]
            })]
        }
    }
}
