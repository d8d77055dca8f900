//! The host's side of the kernels that take `shared/stage.wgsl`: which entry point an operation is, and how many
//! threads it has.

use super::arena::Arena;
use super::shaders::{BLOCK_ROWS, LANES, SHARERS, Shader, THREADS};
use super::uniforms::{self, Visit, vec4s};
use super::workspace::{Launch, MOST_SPLITS};
use crate::model::neighbours::KERNELS;
use crate::model::{AggregateShape, GROUPS};
use crate::plan::{Matrix, Op, Plan, Stage};

/// A workgroup for each kernel, whatever its size.
const SOLVES: usize = KERNELS * THREADS;

/// A stage's inputs, less any shares.
pub fn stored_inputs(stage: &Stage) -> Vec<Matrix> {
    let mut inputs = stage.inputs.clone();
    if matches!(stage.op, Op::SharesBack | Op::SlotWrite | Op::SlotRead | Op::ChannelRead) {
        inputs.remove(1);
    }
    inputs
}

/// Rows whose shares a workgroup of `slots.wgsl` holds at a time.
fn shared_rows(plan: &Plan) -> usize {
    4 * (SHARERS / (plan.local().slots / 4))
}

/// The most rows of a training visit with which `shares_back` stays well within 65,535 turns of its loops.
pub fn most_rows(plan: &Plan) -> usize {
    let AggregateShape::Local(local) = plan.shape.aggregate else { return usize::MAX };
    let (rows, fours) = (shared_rows(plan), local.slots / 4);
    let turns = local.width() + 80 + 3 * fours + local.x * (10 + rows / 4 + fours);
    MOST_SPLITS * rows * (40_000 / turns).max(1)
}

/// `adds` is the bit of `Visit::adding` that makes the stage add to its output.
pub fn launches(plan: &Plan, arena: &Arena, stage: &Stage, adds: u32) -> Vec<Launch> {
    if stage.op == Op::Shares {
        return Vec::new();
    }
    let inputs = stored_inputs(stage);
    let [a, b, c] = [0, 1, 2].map(|index| arena.input(&inputs, index));
    let output = arena.matrix(stage.output);
    // No sum has a fourth input, so that takes the place of the blocks.
    let blocks =
        inputs.get(3).map_or(uniforms::Matrix { offset: vec4s(arena.blocks.start), ..output }, |&fourth| {
            arena.matrix(fourth)
        });
    let mut uniform = uniforms::Stage { a, b, c, output, blocks, adds, ..sizes(plan) };
    let cells = output.columns as usize;
    let (shader, entry, threads_a_row) = match stage.op {
        Op::Linear(_) | Op::Shares => unreachable!("layers have a module of their own, and shares no kernel"),
        Op::SharesBack | Op::SlotWrite | Op::SlotRead | Op::ChannelRead => {
            return on_slots(plan, stage.op, &uniform);
        }
        Op::Sum => (Shader::Sum, "sum_series", cells * LANES),
        Op::Average => (Shader::Mean, "average", cells),
        Op::AverageBack => (Shader::Mean, "average_back", cells),
        Op::Spread => (Shader::Mean, "spread", cells),
        Op::Payload => (Shader::Payload, "payload", cells),
        Op::Features => (Shader::Features, "features", cells),
        Op::FeaturesBack => (Shader::Features, "features_back", cells),
        Op::Probe => (Shader::Solve, "probe", SOLVES),
        Op::ProbeBack => (Shader::Solve, "probe_back", SOLVES),
        Op::Solve => (Shader::Solve, "solve", plan.neighbours().links() * SOLVES),
        Op::Interpolate => (Shader::Weigh, "interpolate", 1),
        Op::SolveBack => (Shader::Solve, "solve_back", SOLVES),
        Op::Weigh => (Shader::Weigh, "weigh", 1),
        Op::WeighBack => (Shader::Weigh, "weigh_back", 1),
        Op::Blend => (Shader::Weigh, "blend", 1),
        Op::BlendBack => (Shader::Weigh, "blend_back", 1),
        Op::Mixture { components } => {
            uniform.labels = components as u32;
            uniform.truth_pair = u32::from(plan.shape.aggregate.neighbours().is_some());
            (Shader::Mixture, "mixture", 1)
        }
        Op::Gaussian => (Shader::Gaussian, "gaussian", 1),
        Op::Categorical { first_logit, labels, truth_pair } => {
            [uniform.first_logit, uniform.labels, uniform.truth_pair] =
                [first_logit, labels, truth_pair].map(|n| n as u32);
            (Shader::Categorical, "categorical", 1)
        }
    };
    let groups = move |rows: usize| [(rows * threads_a_row).div_ceil(THREADS), 1];
    let first_level = (stage.op == Op::Sum).then(|| {
        launch(shader, "sum_blocks", &uniform, move |visit| {
            groups(
                visit.rows(a) / BLOCK_ROWS
                    * usize::from(visit.longest[a.rows as usize] as usize >= BLOCK_ROWS),
            )
        })
    });
    first_level
        .into_iter()
        .chain([launch(shader, entry, &uniform, move |visit| groups(visit.rows(output)))])
        .collect()
}

fn on_slots(plan: &Plan, op: Op, uniform: &uniforms::Stage) -> Vec<Launch> {
    let uniforms::Stage { a: points, output, slots, width, .. } = *uniform;
    let (rows, is_long) =
        (shared_rows(plan), move |visit: &Visit| visit.longest[points.rows as usize] as usize > BLOCK_ROWS);
    match op {
        Op::SharesBack => vec![launch(Shader::Slots, "shares_back", uniform, move |visit| {
            [visit.rows(points).min(visit.splits as usize) * GROUPS, 1]
        })],
        Op::SlotWrite => vec![
            launch(Shader::Slots, "slot_write", uniform, move |visit| {
                let blocks = if is_long(visit) { visit.rows(points).div_ceil(BLOCK_ROWS) } else { 0 };
                [(visit.rows(output) + blocks) * GROUPS, ((slots * width) as usize).div_ceil(SHARERS)]
            }),
            launch(Shader::Slots, "slot_join", uniform, move |visit| {
                let series = if is_long(visit) { visit.rows(output) } else { 0 };
                [series * (output.columns as usize * LANES).div_ceil(THREADS), 1]
            }),
        ],
        _ => {
            let entry = if op == Op::SlotRead { "slot_read" } else { "channel_read" };
            vec![launch(Shader::Slots, entry, uniform, move |visit| {
                [visit.rows(points).div_ceil(rows) * GROUPS, 1]
            })]
        }
    }
}

fn launch(
    shader: Shader,
    entry: &'static str,
    uniform: &uniforms::Stage,
    grid: impl Fn(&Visit) -> [usize; 2] + Send + Sync + 'static,
) -> Launch {
    Launch { shader, entry, uniform: bytemuck::bytes_of(uniform).to_vec(), grid: Box::new(grid) }
}

/// The fields that are the same for every stage of a plan.
fn sizes(plan: &Plan) -> uniforms::Stage {
    let shape = &plan.shape;
    let common = uniforms::Stage {
        x_columns: shape.x as u32,
        numbers: shape.numbers.len() as u32,
        representation: shape.representation as u32,
        flags: shape.flags as u32,
        floor: plan.floor,
        gradient_len: vec4s(plan.gradient_len()),
        ..Default::default()
    };
    match shape.aggregate {
        AggregateShape::Mean { .. } => common,
        // `shared/neighbours.wgsl` gives these fields their names.
        AggregateShape::Neighbours(near) => uniforms::Stage {
            x_columns: near.dimensions as u32,
            width: (near.offsets(1) - near.offsets(0)) as u32,
            centres: plan.layout.own as u32,
            labels: near.components as u32,
            sharpness: near.jitter.to_bits(),
            ..common
        },
        AggregateShape::Local(local) => uniforms::Stage {
            channels: vec4s(local.channels),
            width: vec4s(local.width()),
            slots: vec4s(local.slots),
            centres: plan.layout.own as u32,
            sharpness: (plan.layout.own + local.centres()) as u32,
            ..common
        },
    }
}
