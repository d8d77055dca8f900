//! The host's side of `search.wgsl`: an index on the device, and the dispatches that use it.

use wgpu::{BindGroup, Buffer, BufferUsages, ComputePass, ComputePipeline};

use super::shaders::Shader;
use super::{Kernels, Workspace, uniforms};
use crate::model::padded;
use crate::neighbours::Index;
use crate::neighbours::tree::Pair;
use crate::plan::Plan;
use crate::{Error, Result};

pub fn shader(kernels: &Kernels) -> Shader {
    Shader::Search(kernels.tiles.searchers())
}

/// Whether the driver ended any search early. `outputs` are rows of `stride` floats, and each ends in its unit of y, which
/// such a search makes negative.
pub fn was_cut_short(outputs: &[f32], stride: usize) -> bool {
    outputs.chunks_exact(stride).any(|row| row[stride - 1] < 0.0)
}

/// The tree's points, its boxes, its plane and then `more`, unless that is more than the device can bind.
pub fn upload(kernels: &Kernels, index: &Index, more: &[Pair]) -> Result<Buffer> {
    let slopes: Vec<Pair> = index.survey.slopes.iter().map(|&slope| [slope, 0.0]).collect();
    let parts = [&index.tree.points[..], &index.tree.boxes, &slopes, more];
    Error::limit(parts.iter().map(|part| 2 * part.len()).sum(), kernels.binding_floats(), || {
        format!("{} points are more than one buffer of this device holds", index.tree.len())
    })?;
    Ok(kernels.filled("cnp tree", bytemuck::cast_slice(&parts.concat()), BufferUsages::STORAGE))
}

/// All that the search itself needs.
pub fn uniform(
    workspace: &Workspace,
    plan: &Plan,
    Index { shape, output, survey, tree, rings }: &Index,
) -> uniforms::Search {
    uniforms::Search {
        targets: workspace.layout.matrix(plan.targets),
        outputs: workspace.layout.matrix(plan.outputs),
        dimensions: shape.dimensions as u32,
        width: padded(shape.most) as u32,
        adapts: shape.adapts.into(),
        own_inputs: shape.own_inputs as u32,
        output: *output as u32,
        points: tree.len() as u32,
        boxes: tree.points.len() as u32,
        survey: (tree.points.len() + tree.boxes.len()) as u32,
        near: rings.near as u32,
        outer: rings.outer as u32,
        levels: rings.levels as u32,
        budget: rings.budget as u32,
        spacing: survey.usual.spacing,
        variation: survey.usual.variation,
        ..Default::default()
    }
}

/// An uploaded index, bound to one workspace.
#[derive(Debug)]
pub struct Bound {
    pub uniform: Buffer,
    bindings: BindGroup,
}

impl Bound {
    /// `staged` is to start with the targets' places.
    pub fn new(
        workspace: &Workspace,
        parameters: &Buffer,
        uniform: &uniforms::Search,
        tree: &Buffer,
        staged: &Buffer,
    ) -> Self {
        let Workspace { kernels, visit, arena, starts, partials, .. } = workspace;
        let uniform = kernels.filled(
            "cnp search",
            bytemuck::bytes_of(uniform),
            BufferUsages::UNIFORM | BufferUsages::COPY_DST,
        );
        let bindings = kernels
            .bind(shader(kernels), &[visit, &uniform, arena, parameters, starts, partials, tree, staged]);
        Self { uniform, bindings }
    }

    /// Runs an entry point of [`Shader::Search`] on so many targets.
    pub fn record(
        &self,
        kernels: &Kernels,
        pass: &mut ComputePass,
        pipeline: &ComputePipeline,
        targets: usize,
    ) {
        kernels.dispatch(pass, pipeline, &self.bindings, [targets.div_ceil(kernels.tiles.searchers()), 1]);
    }
}
