//! The host's side of `weight_gradient.wgsl`.

use super::Tile;
use super::arena::Arena;
use super::shaders::{JOBS, Shader};
use super::uniforms::{Job, Matrix, vec4s};
use super::workspace::Launch;
use crate::plan::{Plan, Rows};

/// The place in `Visit::counts` that leaves out a series' layers where a visit did not run them.
const SERIES_WITH_GRADIENTS: u32 = 3;

/// One dispatch for the jobs of all phases. A job whose phase a visit skips has no rows in it.
pub fn launch(plan: &Plan, arena: &Arena, tile: Tile) -> Option<Launch> {
    let (mut jobs, mut tiles, span) = (Vec::new(), 0, tile.span());
    for job in plan.phases.iter().flat_map(|phase| &phase.weight_gradients) {
        tiles += (job.input.columns / 4).div_ceil(span[0]) * (job.gradient.columns / 4).div_ceil(span[1]);
        let rows = if job.input.rows == Rows::Series { SERIES_WITH_GRADIENTS } else { job.input.rows as u32 };
        jobs.push(Job {
            input: Matrix { rows, ..arena.matrix(job.input) },
            gradient: arena.matrix(job.gradient),
            weights: vec4s(job.weights),
            bias: job.bias.into(),
            end_tile: tiles as u32,
            gradient_len: vec4s(plan.gradient_len()),
            padding: [],
        });
    }
    let last = *jobs.last()?;
    jobs.resize(JOBS, last);
    Some(Launch {
        shaders: [Shader::WeightGradient(tile); 2],
        entry: "weight_gradient",
        rows: Rows::Targets,
        uniform: bytemuck::cast_slice(&jobs).to_vec(),
        grid: Box::new(move |visit| [tiles, visit.splits as usize]),
    })
}
