//! The host's side of `search.wgsl` and `lattice.wgsl`: an index on the device, and the dispatches that use it.

use wgpu::{BindGroup, Buffer, BufferUsages, ComputePipeline};

use super::shaders::{CLAIMS_PER_LINK, Shader};
use super::{Call, Kernels, Workspace, uniforms};
use crate::model::padded;
use crate::neighbours::Index;
use crate::neighbours::lattice::{SIDES, first_level};
use crate::neighbours::tree::Pair;
use crate::plan::Plan;
use crate::{Error, Result};

/// Returns the search's shader, with the size of workgroup that suits the device.
pub fn shader(kernels: &Kernels) -> Shader {
    Shader::Search(kernels.tiles.search_threads())
}

/// Returns whether the driver ended any search early. `outputs` are rows of `stride` floats. Each row ends in its unit
/// of y, which such a search makes negative.
pub fn was_cut_short(outputs: &[f32], stride: usize) -> bool {
    outputs.chunks_exact(stride).any(|row| row[stride - 1] < 0.0)
}

/// Returns what a tree's buffer holds: the entries, the boxes, each dimension's slope and ends, and then `more`. It
/// fails if that is more than the device can bind.
pub fn contents(kernels: &Kernels, index: &Index, more: &[Pair]) -> Result<Vec<Pair>> {
    let dimensions = index.survey.slopes.iter().zip(&index.extent.per_span).zip(&index.tree.ends);
    let survey = Vec::from_iter(
        dimensions.flat_map(|((&slope, &per_span), &[low, high])| [[slope, per_span], low, high]),
    );
    let parts = [&index.tree.entries[..], &index.tree.boxes, &survey, more];
    Error::limit(parts.iter().map(|part| 2 * part.len()).sum(), kernels.binding_floats(), || {
        format!("{} points are more than one buffer of this device holds", index.tree.len())
    })?;
    Ok(parts.concat())
}

/// Returns a new buffer that holds an index's tree, or an error if the tree does not fit one.
pub fn upload(kernels: &Kernels, index: &Index) -> Result<Buffer> {
    Ok(kernels.filled(
        "cnp tree",
        bytemuck::cast_slice(&contents(kernels, index, &[])?),
        BufferUsages::STORAGE,
    ))
}

/// Returns the uniform for a search of this index. The fields that only `embed/near.wgsl` reads are left at zero.
pub fn uniform(
    workspace: &Workspace,
    plan: &Plan,
    Index { shape, output, survey, tree, rings, lattice, extent }: &Index,
) -> uniforms::Search {
    uniforms::Search {
        targets: workspace.layout.matrix(plan.targets),
        anchors: plan.anchors.map(|anchors| workspace.layout.matrix(anchors)).unwrap_or_default(),
        links: shape.links() as u32,
        outputs: workspace.layout.matrix(plan.outputs),
        dimensions: shape.dimensions as u32,
        width: padded(shape.most) as u32,
        adapts: shape.adapts.into(),
        target_inputs: shape.target_inputs as u32,
        output: *output as u32,
        points: tree.len() as u32,
        boxes: tree.entries.len() as u32,
        survey: (tree.entries.len() + tree.boxes.len()) as u32,
        near: rings.near as u32,
        outer: rings.outer as u32,
        levels: rings.levels as u32,
        budget: rings.budget as u32,
        spacing: survey.usual.spacing,
        variation: survey.usual.variation,
        axes: lattice.axes as u32,
        radius: lattice.radius,
        crowd: lattice.crowd as u32,
        cutoff: lattice.cutoff,
        first_level: (first_level(*lattice, survey.usual.spacing) + SIDES[1] * lattice.axes as i32) as u32,
        lowest_plane: extent.plane[0],
        highest_plane: extent.plane[1],
        unexplained: extent.unexplained,
        least_sd: extent.least[0],
        far_sd: extent.least[1],
        most_sd: extent.most,
        varies: extent.varies.into(),
        ..Default::default()
    }
}

/// The pipelines and scratch buffers that all searches in one workspace share.
#[derive(Debug)]
pub struct Finder {
    /// The caller writes the targets' places to the start of this buffer, as pairs of f32.
    pub staged: Buffer,
    /// The hash table and counters with which `lattice.wgsl` finds the links that share an anchor.
    claims: Buffer,
    /// The most links of one target.
    links: usize,
    pipelines: [ComputePipeline; 4],
}

impl Finder {
    /// Makes room for the places of `targets` targets at a time, and for `more` floats after them in `staged`.
    pub fn new(kernels: &Kernels, plan: &Plan, targets: usize, more: usize) -> Self {
        let (shape, entries) =
            (plan.neighbours(), ["link_targets", "join_anchors", "neighbourhoods", "list_links"]);
        Self {
            staged: kernels.storage("cnp rows", 2 * targets * shape.dimensions + more),
            claims: kernels.storage("cnp claims", 1 + CLAIMS_PER_LINK * targets * shape.links()),
            links: shape.links(),
            pipelines: entries.map(|entry| kernels.pipeline(shader(kernels), entry)),
        }
    }

    /// Returns the dispatches that take the staged places to the plan's targets and anchors.
    pub fn calls<'a>(&'a self, kernels: &Kernels, bound: &'a BoundIndex, targets: usize) -> [Call<'a>; 4] {
        let threads = [1, self.links, self.links, self.links].map(|each| targets * each);
        std::array::from_fn(|index| bound.call(kernels, &self.pipelines[index], threads[index]))
    }
}

/// An uploaded index, bound to one workspace.
#[derive(Debug)]
pub struct BoundIndex {
    pub uniform: Buffer,
    bindings: BindGroup,
}

impl BoundIndex {
    /// Uploads the uniform, and binds it with the tree and with the buffers of the workspace and the finder.
    pub fn new(
        workspace: &Workspace,
        parameters: &Buffer,
        uniform: &uniforms::Search,
        tree: &Buffer,
        Finder { staged, claims, .. }: &Finder,
    ) -> Self {
        let Workspace { kernels, visit, arena, starts, partials, .. } = workspace;
        let uniform = kernels.filled(
            "cnp search",
            bytemuck::bytes_of(uniform),
            BufferUsages::UNIFORM | BufferUsages::COPY_DST,
        );
        let bindings = kernels.bind(
            shader(kernels),
            &[visit, &uniform, arena, parameters, starts, partials, tree, staged, claims],
        );
        Self { uniform, bindings }
    }

    /// Returns the dispatch of an entry point of [`Shader::Search`], with at least `threads` threads.
    pub fn call<'a>(&'a self, kernels: &Kernels, pipeline: &'a ComputePipeline, threads: usize) -> Call<'a> {
        Call {
            pipeline,
            bindings: &self.bindings,
            grid: [threads.div_ceil(kernels.tiles.search_threads()), 1],
        }
    }
}
