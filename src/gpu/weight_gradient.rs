//! The host's side of `weight_gradient.wgsl`.

use super::Tile;
use super::arena::Arena;
use super::launch::Launch;
use super::shaders::{JOBS, Shader};
use super::uniforms::{Job, Matrix, vec4s};
use crate::plan::{Plan, Rows, Total, WeightGradient};

/// The index in `Visit::counts` of the number of series that add to the gradient. That number is 0 in a visit that does
/// not run the series' layers.
const SERIES_WITH_GRADIENTS: u32 = 3;

/// Returns the dispatches for the weight gradients of all phases. They share one dispatch, except that two jobs that
/// add to the same weights must go in different ones. A job whose phase a visit skips has no rows in that visit.
pub fn launches(plan: &Plan, arena: &Arena, tile: Tile) -> Vec<Launch> {
    let mut rounds: Vec<Vec<WeightGradient>> = Vec::new();
    for phase in &plan.phases {
        // A total is the gradient of a bias, in a layer with no inputs.
        let totals = phase.totals.iter().map(|&Total { values, offset }| WeightGradient {
            input: values.slice(0, 0),
            gradient: values,
            weights: offset,
            bias: true,
        });
        for job in phase.weight_gradients.iter().copied().chain(totals) {
            match rounds.iter_mut().find(|round| round.iter().all(|other| other.weights != job.weights)) {
                Some(round) => round.push(job),
                None => rounds.push(vec![job]),
            }
        }
    }
    rounds.iter().flat_map(|round| round.chunks(JOBS)).map(|round| launch(plan, arena, tile, round)).collect()
}

/// Returns one dispatch, with a workgroup for each tile of each job in the `round`, and the splits along z.
fn launch(plan: &Plan, arena: &Arena, tile: Tile, round: &[WeightGradient]) -> Launch {
    let (mut jobs, mut tiles, span) = (Vec::new(), 0, tile.span());
    for job in round {
        tiles +=
            (job.input.columns / 4).div_ceil(span[0]).max(1) * (job.gradient.columns / 4).div_ceil(span[1]);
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
    jobs.resize(JOBS, jobs[round.len() - 1]);
    Launch {
        shader: Shader::WeightGradient(tile),
        entry: "weight_gradient",
        uniform: bytemuck::cast_slice(&jobs).to_vec(),
        grid: Box::new(move |visit| [tiles, visit.splits as usize]),
    }
}
