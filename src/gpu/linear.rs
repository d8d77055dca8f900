//! The host's side of `linear.wgsl`.

use std::ops::Range;

use super::arena::Arena;
use super::shaders::{CHAIN, Shader};
use super::uniforms::{Layer, vec4s};
use super::workspace::{Launch, Workspace};
use super::{Operands, Tile, Tiles};
use crate::plan::{Linear, Op, Stage};

/// A layer with more outputs or inputs than these is worth a dispatch of its own, spread over its columns.
const CHAIN_COLUMNS: usize = 256;
const CHAIN_DEPTH: usize = 512;

fn is_narrow(stage: &Stage) -> bool {
    stage.output.columns <= CHAIN_COLUMNS && stage.inputs[0].columns <= CHAIN_DEPTH
}

pub fn can_chain(first: &Stage, second: &Stage) -> bool {
    let (Op::Linear(a), Op::Linear(b)) = (first.op, second.op) else { return false };
    let alike = std::mem::discriminant(&a) == std::mem::discriminant(&b) && first.output == second.inputs[0];
    alike && is_narrow(first) && is_narrow(second)
}

/// The dispatches for layers that [`can_chain`]: some for visits of few rows and, if there can be any, some for those of many.
pub fn launches(stages: &[Stage], workspace: &Workspace) -> Vec<Launch> {
    let (Tiles { few, many, .. }, capacity) = (workspace.kernels.tiles, workspace.capacity);
    let most = [capacity.context, capacity.targets, capacity.series][stages[0].output.rows as usize];
    if few == many || most < Tiles::MANY_ROWS {
        return chains(stages, workspace, few, 0..usize::MAX);
    }
    let mut launches = chains(stages, workspace, few, 0..Tiles::MANY_ROWS);
    launches.extend(chains(stages, workspace, many, Tiles::MANY_ROWS..usize::MAX));
    launches
}

/// Layers share a dispatch where activations stay on the chip, or else where the device has coherent storage.
fn chains(stages: &[Stage], workspace: &Workspace, tile: Tile, used_for: Range<usize>) -> Vec<Launch> {
    let has_coherence =
        workspace.kernels.device.features().contains(wgpu::Features::MEMORY_DECORATION_COHERENT);
    let is_held =
        |stage: &Stage| tile.operands == Operands::Held && stage.output.columns <= 4 * tile.span()[1];
    let launch = |chain: &[Stage]| {
        let (mut layers, inner) = ([Layer::default(); CHAIN], &chain[..chain.len() - 1]);
        layers.iter_mut().zip(chain).for_each(|(layer, stage)| *layer = uniform(stage, &workspace.layout));
        layers[inner.len()].last = 1;
        // Only the backward pass reads them again.
        for (layer, _) in
            layers.iter_mut().zip(inner).filter(|(_, stage)| is_held(stage) && !workspace.training)
        {
            layer.output.stride = 0;
        }
        let backward = matches!(chain[0].op, Op::Linear(Linear::Backward { .. }));
        let (output, span, used_for) = (layers[0].output, tile.span(), used_for.clone());
        let spread = if inner.is_empty() { (output.columns as usize).div_ceil(span[1]) } else { 1 };
        Launch {
            shader: Shader::Linear { tile, backward, coherent: !inner.iter().all(is_held) },
            entry: "linear",
            uniform: bytemuck::cast_slice(&layers).to_vec(),
            grid: Box::new(move |visit| {
                let rows = visit.rows(output);
                [if used_for.contains(&rows) { rows.div_ceil(span[0]) } else { 0 }, spread]
            }),
        }
    };
    stages
        .chunk_by(|first, _| has_coherence || is_held(first))
        .flat_map(|run| run.chunks(CHAIN))
        .map(launch)
        .collect()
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
