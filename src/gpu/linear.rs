//! The host's side of `linear.wgsl`.

use std::ops::Range;

use super::arena::Arena;
use super::launch::Launch;
use super::shaders::{CHAIN, Shader};
use super::uniforms::{Layer, vec4s};
use super::{Kernels, Operands, Tile, Tiles};
use crate::plan::{Capacity, Linear, Op, Stage};

/// Returns the dispatches for a run of layers that [can chain](super::launch::can_chain). If visits of few and of many
/// rows need different tiles, there are dispatches for both, and those that a visit does not need have no workgroups.
pub fn launches(
    stages: &[Stage],
    kernels: &Kernels,
    arena: &Arena,
    capacity: Capacity,
    training: bool,
) -> Vec<Launch> {
    let Tiles { few, many, .. } = kernels.tiles;
    let with_tile = |tile, used_for| chains(stages, kernels, arena, training, tile, used_for);
    let most = [capacity.context, capacity.targets, capacity.series][stages[0].output.rows as usize];
    if few == many || most < Tiles::MANY_ROWS {
        return with_tile(few, 0..usize::MAX);
    }
    let mut launches = with_tile(few, 0..Tiles::MANY_ROWS);
    launches.extend(with_tile(many, Tiles::MANY_ROWS..usize::MAX));
    launches
}

/// Returns the dispatches with one tile, for visits whose number of rows is in `used_for`. Layers share a dispatch if
/// their activations stay in workgroup memory, or else if the device has coherent storage.
fn chains(
    stages: &[Stage],
    kernels: &Kernels,
    arena: &Arena,
    training: bool,
    tile: Tile,
    used_for: Range<usize>,
) -> Vec<Launch> {
    let has_coherence = kernels.device.features().contains(wgpu::Features::MEMORY_DECORATION_COHERENT);
    let is_held =
        |stage: &Stage| tile.operands == Operands::Held && stage.output.columns <= 4 * tile.span()[1];
    let launch = |chain: &[Stage]| {
        let (mut layers, inner) = ([Layer::default(); CHAIN], &chain[..chain.len() - 1]);
        layers.iter_mut().zip(chain).for_each(|(layer, stage)| *layer = uniform(stage, arena));
        layers[inner.len()].last = 1;
        // Only the backward pass reads held activations again, so prediction does not store them.
        for (layer, _) in layers.iter_mut().zip(inner).filter(|(_, stage)| is_held(stage) && !training) {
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
