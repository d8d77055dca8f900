//! The host's side of the kernels that take `shared/stage.wgsl`: which entry point an operation is, and how many
//! threads it has.

use super::arena::Arena;
use super::launch::{Launch, stage_launch};
use super::shaders::{BLOCK_ROWS, LANES, Shader, THREADS};
use super::slots;
use super::uniforms::{self, vec4s};
use crate::model::AggregateShape;
use crate::model::neighbours::KERNELS;
use crate::plan::{Op, Plan, Stage};

/// A solve takes one workgroup for each covariance kernel. Grids are counted in workgroups of `THREADS`, so this gives
/// that number whatever the size of the solve's workgroups.
const THREADS_PER_SOLVE: usize = KERNELS * THREADS;

/// Returns the dispatches of any stage but a linear layer. `adds` is the bit of `Visit::adding` that makes the stage
/// add to its output.
pub fn launches(plan: &Plan, arena: &Arena, stage: &Stage, adds: u32) -> Vec<Launch> {
    if stage.op == Op::Shares {
        return Vec::new();
    }
    let inputs = slots::stored_inputs(stage);
    let [a, b, c] = [0, 1, 2].map(|index| arena.input(&inputs, index));
    let output = arena.matrix(stage.output);
    // No sum has a fourth input, so that takes the place of the blocks.
    let blocks =
        inputs.get(3).map_or(uniforms::Matrix { offset: vec4s(arena.blocks.start), ..output }, |&fourth| {
            arena.matrix(fourth)
        });
    let mut uniform = uniforms::Stage { a, b, c, output, blocks, adds, ..sizes(plan) };
    let cells = output.columns as usize;
    let (shader, entry, threads_per_row) = match stage.op {
        Op::Linear(_) | Op::Shares => unreachable!("layers have a module of their own, and shares no kernel"),
        Op::SharesBack | Op::SlotWrite | Op::SlotRead | Op::ChannelRead => {
            return slots::launches(plan, stage.op, &uniform);
        }
        Op::Sum => (Shader::Sum, "sum_series", cells * LANES),
        Op::Average => (Shader::Mean, "average", cells),
        Op::AverageBack => (Shader::Mean, "average_back", cells),
        Op::Spread => (Shader::Mean, "spread", cells),
        Op::Payload => (Shader::Payload, "payload", cells),
        Op::Features => (Shader::Features, "features", cells),
        Op::FeaturesBack => (Shader::Features, "features_back", cells),
        Op::Probe => (Shader::Solve, "probe", THREADS_PER_SOLVE),
        Op::ProbeBack => (Shader::Solve, "probe_back", THREADS_PER_SOLVE),
        Op::Solve => (Shader::Solve, "solve", plan.neighbours().links() * THREADS_PER_SOLVE),
        Op::Interpolate => (Shader::Weigh, "interpolate", 1),
        Op::SolveBack => (Shader::Solve, "solve_back", THREADS_PER_SOLVE),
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
    let groups = move |rows: usize| [(rows * threads_per_row).div_ceil(THREADS), 1];
    let first_level = (stage.op == Op::Sum).then(|| {
        stage_launch(shader, "sum_blocks", &uniform, move |visit| {
            groups(
                visit.rows(a) / BLOCK_ROWS
                    * usize::from(visit.longest[a.rows as usize] as usize >= BLOCK_ROWS),
            )
        })
    });
    first_level
        .into_iter()
        .chain([stage_launch(shader, entry, &uniform, move |visit| groups(visit.rows(output)))])
        .collect()
}

/// Returns a uniform with only the fields that are the same for every stage of a plan.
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
        // The struct's layout is fixed, so these values borrow other fields. `shared/neighbours.wgsl` names them.
        AggregateShape::Neighbours(near) => uniforms::Stage {
            x_columns: near.dimensions as u32,
            width: (near.offsets(1) - near.offsets(0)) as u32,
            centres: plan.layout.aggregate_offset as u32,
            labels: near.components as u32,
            sharpness: near.jitter.to_bits(),
            ..common
        },
        AggregateShape::Local(local) => uniforms::Stage {
            channels: vec4s(local.channels),
            width: vec4s(local.width()),
            slots: vec4s(local.slots),
            centres: plan.layout.aggregate_offset as u32,
            sharpness: (plan.layout.aggregate_offset + local.centres()) as u32,
            ..common
        },
    }
}
