//! A workspace with the kernels that bring the caller's rows in and out: the host's side of `shaders/embed/`.
//!
//! Rows are copied to a staging buffer on the GPU, a chunk at a time. That costs little beside the layers, and lets
//! one set of bind groups serve any buffer, offset and length.

use std::collections::HashMap;
use std::sync::Arc;

use wgpu::{BindGroup, Buffer, BufferUsages, ComputePass, ComputePipeline};

use crate::gpu::shaders::{Shader, THREADS};
use crate::gpu::{Kernels, Workspace, uniforms};
use crate::plan::{Capacity, Plan};

/// An entry point of `embed/rows.wgsl` or `embed/context.wgsl`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Entry {
    Moments,
    ImportContext,
    ImportTargets,
    ExportResults,
    JoinRate,
    AddSums,
    AddContext,
    LoadSums,
}

impl Entry {
    fn pipeline(self, kernels: &Kernels) -> ComputePipeline {
        match self {
            Self::Moments => kernels.pipeline(Shader::Rows, "moments"),
            Self::ImportContext => kernels.pipeline(Shader::Rows, "import_context"),
            Self::ImportTargets => kernels.pipeline(Shader::Rows, "import_targets"),
            Self::ExportResults => kernels.pipeline(Shader::Rows, "export_results"),
            Self::JoinRate => kernels.pipeline(Shader::Rows, "join_rate"),
            Self::AddSums => kernels.pipeline(Shader::Context, "add_sums"),
            Self::AddContext => kernels.pipeline(Shader::Context, "add_context"),
            Self::LoadSums => kernels.pipeline(Shader::Context, "load_sums"),
        }
    }
}

/// A model's weights and columns on a device.
pub struct DeviceModel {
    pub kernels: Arc<Kernels>,
    pub plan: Plan,
    pub parameters: Buffer,
    /// The `Table` of `embed/units.wgsl`, which describes the columns.
    pub table: Buffer,
    /// Whether a context's moments must be known before any of its rows is imported.
    pub scaled: bool,
}

impl DeviceModel {
    /// Returns the number of floats in a row of points.
    pub fn columns(&self) -> usize {
        self.plan.shape.x + self.plan.shape.outputs()
    }
}

/// The `Context` of `embed/bindings.wgsl`, bound to one [`ModelRunner`].
#[derive(Debug)]
pub struct BoundContext {
    pub buffer: Buffer,
    bindings: BindGroup,
}

/// Runs a model on rows from the caller's buffers.
pub struct ModelRunner {
    pub device_model: Arc<DeviceModel>,
    pub workspace: Workspace,
    /// One chunk of the caller's context rows, targets and results, at the offsets that `places` gives.
    pub staged: Buffer,
    pub places: uniforms::Places,
    uniform: Buffer,
    pipelines: HashMap<Entry, ComputePipeline>,
}

impl ModelRunner {
    /// Creates a workspace, and compiles the entry points that either training or prediction needs.
    pub fn new(device_model: &Arc<DeviceModel>, capacity: Capacity, training: bool) -> Self {
        use Entry::*;
        let DeviceModel { kernels, plan, parameters, scaled, .. } = &**device_model;
        let workspace = Workspace::new(kernels, plan, parameters, capacity, training);
        let places = places(device_model, &workspace, training);
        let results = if training { 2 } else { capacity.targets * places.result_floats as usize };
        let mode_entries: &[Entry] =
            if training { &[JoinRate] } else { &[ExportResults, AddSums, AddContext, LoadSums] };
        let entries =
            [ImportContext, ImportTargets].iter().chain(mode_entries).chain(scaled.then_some(&Moments));
        // A model of neighbours needs none of these, since it uses `embed/near.wgsl`.
        let entries = entries.filter(|_| plan.shape.aggregate.neighbours().is_none());
        Self {
            device_model: Arc::clone(device_model),
            staged: kernels
                .storage("cnp rows", (places.staged_results as usize + results).max(moments_start(plan))),
            uniform: kernels.filled("cnp places", bytemuck::bytes_of(&places), BufferUsages::UNIFORM),
            pipelines: entries.map(|&entry| (entry, entry.pipeline(kernels))).collect(),
            workspace,
            places,
        }
    }

    /// Creates a context whose count is `points` and whose sums are zero. It has room for the moments of each series
    /// that a visit can hold.
    pub fn context(&self, points: usize) -> BoundContext {
        let DeviceModel { kernels, plan, parameters, table, .. } = &*self.device_model;
        let Workspace { visit, arena, starts, partials, capacity, .. } = &self.workspace;
        let moments = 4 * capacity.series * self.device_model.columns();
        let mut words = vec![0; moments_start(plan) + moments];
        words[0] = points as u32;
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let buffer = kernels.filled("cnp context", bytemuck::cast_slice(&words), usage);
        let buffers =
            [visit, &self.uniform, arena, parameters, starts, partials, table, &self.staged, &buffer];
        BoundContext { bindings: kernels.bind(Shader::Rows, &buffers), buffer }
    }

    /// Records one entry point on a context. `visit` must be the one that was last selected.
    pub fn run(&self, pass: &mut ComputePass, entry: Entry, context: &BoundContext, visit: &uniforms::Visit) {
        let [context_rows, targets, series, _] = visit.counts.map(|count| count as usize);
        let threads = match entry {
            Entry::Moments => series * self.device_model.columns() * THREADS,
            Entry::ImportContext => context_rows,
            Entry::ImportTargets | Entry::ExportResults => targets,
            Entry::JoinRate => 1,
            Entry::AddSums | Entry::AddContext | Entry::LoadSums => self.device_model.plan.sums.stride,
        };
        let groups = [threads.div_ceil(THREADS), 1];
        self.device_model.kernels.dispatch(pass, &self.pipelines[&entry], &context.bindings, groups);
    }
}

/// Returns the float at which a context's moments start, after its count and the high and low parts of its sums.
pub fn moments_start(plan: &Plan) -> usize {
    1 + 2 * plan.sums.stride
}

/// Returns the uniform that says where the matrices lie in the arena, and the caller's rows in the staging buffer.
fn places(device_model: &DeviceModel, workspace: &Workspace, training: bool) -> uniforms::Places {
    let (plan, shape, capacity) = (&device_model.plan, &device_model.plan.shape, workspace.capacity);
    let matrix = |matrix| workspace.layout.matrix(matrix);
    let flags = shape.x + shape.numbers.len();
    let target_floats = if training { device_model.columns() } else { shape.x };
    let staged_targets = capacity.context * device_model.columns();
    uniforms::Places {
        context: matrix(plan.context),
        targets: matrix(plan.targets),
        truth: if training { matrix(plan.truth) } else { uniforms::Matrix::default() },
        outputs: matrix(plan.outputs),
        sums: matrix(plan.sums),
        flags: if shape.flags > 0 { flags as u32 } else { 0 },
        one_hot: (flags + shape.flags) as u32,
        levels: (flags + shape.flags + shape.labels()) as u32,
        target_floats: target_floats as u32,
        result_floats: shape.results() as u32,
        staged_targets: staged_targets as u32,
        staged_results: (staged_targets + capacity.targets * target_floats) as u32,
        ..Default::default()
    }
}
