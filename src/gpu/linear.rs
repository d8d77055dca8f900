//! The host's side of `linear.wgsl`.

use super::Tiles;
use super::arena::Arena;
use super::shaders::{CHAIN, Shader};
use super::uniforms::{Layer, vec4s};
use super::workspace::Launch;
use crate::plan::{Linear, Op, Stage};

/// A layer with more outputs or inputs than these is worth a dispatch of its own, spread over its columns.
const CHAIN_COLUMNS: usize = 256;
const CHAIN_DEPTH: usize = 512;

fn is_narrow(stage: &Stage) -> bool {
    stage.output.columns <= CHAIN_COLUMNS && stage.inputs[0].columns <= CHAIN_DEPTH
}

pub fn can_chain(first: &Stage, second: &Stage) -> bool {
    let (Op::Linear(a), Op::Linear(b)) = (first.op, second.op) else { return false };
    let alike =
        std::mem::discriminant(&a) == std::mem::discriminant(&b) && first.output.rows == second.output.rows;
    alike && is_narrow(first) && is_narrow(second)
}

/// The dispatches for layers that [`can_chain`]: one for each, unless the device has `coherent` storage.
pub fn launches(
    stages: &[Stage],
    arena: &Arena,
    tiles: Tiles,
    coherent: bool,
) -> impl Iterator<Item = Launch> {
    stages.chunks(if coherent { CHAIN } else { 1 }).map(move |chain| {
        let mut layers = [Layer::default(); CHAIN];
        layers.iter_mut().zip(chain).for_each(|(layer, stage)| *layer = uniform(stage, arena));
        layers[chain.len() - 1].last = 1;
        let (rows, backward) =
            (chain[0].output.rows, matches!(chain[0].op, Op::Linear(Linear::Backward { .. })));
        let spread_columns = if chain.len() == 1 { chain[0].output.columns / 4 } else { 1 };
        Launch {
            shaders: [tiles.few, tiles.many].map(|tile| Shader::Linear { tile, backward, coherent }),
            entry: "linear",
            rows,
            uniform: bytemuck::cast_slice(&layers).to_vec(),
            grid: Box::new(move |visit| {
                let rows = visit.counts[rows as usize] as usize;
                let span = if rows < Tiles::MANY_ROWS { tiles.few } else { tiles.many }.span();
                [rows.div_ceil(span[0]), spread_columns.div_ceil(span[1])]
            }),
        }
    })
}

fn uniform(stage: &Stage, arena: &Arena) -> Layer {
    let (weights, bias, relu) = match stage.op {
        Op::Linear(Linear::Forward { weights, bias, relu }) => (weights, bias, relu),
        Op::Linear(Linear::Backward { weights }) => (weights, false, false),
        _ => unreachable!("only layers chain"),
    };
    Layer {
        input: arena.input(&stage.inputs, 0),
        output: arena.matrix(stage.output),
        extra: arena.input(&stage.inputs, 1),
        weights: vec4s(weights),
        bias: bias.into(),
        relu: relu.into(),
        ..Layer::default()
    }
}
