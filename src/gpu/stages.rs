//! The host's side of the kernels that take `shared/stage.wgsl`: which entry point an operation is, and how many
//! threads it has.

use super::arena::Arena;
use super::shaders::{BLOCK_ROWS, LANES, Shader, THREADS};
use super::uniforms::{self, Visit, vec4s};
use super::workspace::Launch;
use crate::model::neighbours::KERNELS;
use crate::model::{AggregateShape, GROUPS};
use crate::plan::{Op, Plan, Rows, Stage, Total};

/// A workgroup for each kernel, whatever its size.
const SOLVES: usize = KERNELS * THREADS;

/// `adds` is the bit of `Visit::adding` that makes the stage add to its output.
pub fn launches(plan: &Plan, arena: &Arena, stage: &Stage, adds: u32) -> Vec<Launch> {
    let [a, b, c] = [0, 1, 2].map(|index| arena.input(&stage.inputs, index));
    let output = arena.matrix(stage.output);
    // No sum has a fourth input, so that takes the place of the blocks.
    let blocks = stage
        .inputs
        .get(3)
        .map_or(uniforms::Matrix { offset: vec4s(arena.blocks.start), ..output }, |&fourth| {
            arena.matrix(fourth)
        });
    let mut uniform = uniforms::Stage { a, b, c, output, blocks, adds, ..sizes(plan) };
    let cells = output.columns as usize;
    let (shader, entry, threads_a_row) = match stage.op {
        Op::Linear(_) => unreachable!("layers have a module of their own"),
        Op::Sum => (Shader::Sum, "sum_series", cells * LANES),
        Op::Average => (Shader::Mean, "average", cells),
        Op::AverageBack => (Shader::Mean, "average_back", cells),
        Op::Spread => (Shader::Mean, "spread", cells),
        Op::Shares => (Shader::Shares, "shares", GROUPS),
        Op::SharesBack => (Shader::Shares, "shares_back", GROUPS),
        Op::Payload => (Shader::Payload, "payload", cells),
        Op::PayloadBack => (Shader::Payload, "payload_back", cells),
        Op::SlotWrite => (Shader::Slots, "slot_write", cells / 4),
        Op::SlotRead => (Shader::Slots, "slot_read", cells),
        Op::SlotMatch => (Shader::Slots, "slot_match", cells),
        Op::Features => (Shader::Features, "features", GROUPS),
        Op::FeaturesBack => (Shader::Features, "features_back", GROUPS),
        Op::Solve => (Shader::Solve, "solve", SOLVES),
        Op::SolveBack => (Shader::Solve, "solve_back", SOLVES),
        Op::Weigh => (Shader::Weigh, "weigh", 1),
        Op::WeighBack => (Shader::Weigh, "weigh_back", 1),
        Op::Blend => (Shader::Weigh, "blend", 1),
        Op::BlendBack => (Shader::Weigh, "blend_back", 1),
        Op::Mixture { components } => {
            uniform.labels = components as u32;
            (Shader::Mixture, "mixture", 1)
        }
        Op::Gaussian => (Shader::Gaussian, "gaussian", 1),
        Op::Categorical { first_logit, labels, truth_pair } => {
            [uniform.first_logit, uniform.labels, uniform.truth_pair] =
                [first_logit, labels, truth_pair].map(|n| n as u32);
            (Shader::Categorical, "categorical", 1)
        }
    };
    let first_level = match stage.op {
        Op::Sum => Some("sum_blocks"),
        Op::SlotWrite => Some("slot_blocks"),
        _ => None,
    };
    let first_level = first_level.map(|entry| {
        launch(shader, entry, &uniform, move |visit| {
            visit.counts[a.rows as usize] as usize / BLOCK_ROWS * threads_a_row
        })
    });
    let own = launch(shader, entry, &uniform, move |visit| {
        visit.counts[output.rows as usize] as usize * threads_a_row
    });
    first_level.into_iter().chain([own]).collect()
}

pub fn total(plan: &Plan, arena: &Arena, total: &Total) -> Launch {
    let a = arena.matrix(total.values);
    let uniform = uniforms::Stage { a, total: vec4s(total.offset), ..sizes(plan) };
    launch(Shader::Sum, "sum_total", &uniform, move |visit| (visit.splits * a.columns) as usize * LANES)
}

fn launch(
    shader: Shader,
    entry: &'static str,
    uniform: &uniforms::Stage,
    threads: impl Fn(&Visit) -> usize + Send + Sync + 'static,
) -> Launch {
    let uniform = bytemuck::bytes_of(uniform).to_vec();
    let grid = Box::new(move |visit: &Visit| [threads(visit).div_ceil(THREADS), 1]);
    Launch { shaders: [shader; 2], entry, rows: Rows::Targets, uniform, grid }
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
