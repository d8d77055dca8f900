//! A workspace with the kernels that bring the caller's rows in and out: the host's side of `shaders/embed/`.
//!
//! Rows are copied to a staging buffer on the GPU, a chunk at a time. That costs little beside the layers, and lets
//! one set of bind groups serve any buffer, offset and length.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use wgpu::{BindGroup, Buffer, BufferUsages, CommandEncoder, ComputePass, ComputePipeline, ErrorFilter};

use crate::error::require;
use crate::gpu::shaders::{Shader, THREADS};
use crate::gpu::{Carrier, Carry, End, Kernels, Tiles, Workspace, filled, uniforms, used_limits};
use crate::plan::{Capacity, Plan};
use crate::{Error, Result};

/// Kernels for a borrowed device.
pub fn kernels_on(device: &wgpu::Device, cache: Option<wgpu::PipelineCache>) -> Result<Arc<Kernels>> {
    let (limits, defaults) = (device.limits(), wgpu::Limits::default());
    macro_rules! check {
        ($($limit:ident),*) => {{$(
            let (name, has, least) = (stringify!($limit), limits.$limit, defaults.$limit);
            require!(has >= least, Gpu, "the device's {name} is {has}: request wgpu's default of {least}");
        )*}};
    }
    used_limits!(check);
    let mut kernels = Kernels::new(device, Tiles::for_device(device));
    kernels.cache = cache;
    Ok(Arc::new(kernels))
}

/// Runs `make`, which creates things on a borrowed device, and turns what wgpu would panic on into an `Err`. It never
/// waits, so in a browser, where errors come later, they go to the app's own handler.
pub fn guarded<T>(device: &wgpu::Device, make: impl FnOnce() -> Result<T>) -> Result<T> {
    let filters = [ErrorFilter::OutOfMemory, ErrorFilter::Internal, ErrorFilter::Validation];
    let scopes = Vec::from_iter(
        filters
            .into_iter()
            .filter(|_| !cfg!(target_arch = "wasm32"))
            .map(|filter| device.push_error_scope(filter)),
    );
    let outcome = make();
    // A lost device reports no error, but gives no memory either.
    let (_, is_alive) = filled(device, "cnp probe", &[0; 4], BufferUsages::COPY_SRC);
    let error_of = |scope: wgpu::ErrorScopeGuard| match pin!(scope.pop())
        .poll(&mut Context::from_waker(Waker::noop()))
    {
        Poll::Ready(error) => error,
        Poll::Pending => None,
    };
    match scopes.into_iter().rev().filter_map(error_of).last() {
        Some(error) if is_alive => {
            Err(Error::Gpu(error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")))
        }
        _ if is_alive => outcome,
        _ => Err(Error::DeviceLost("it makes no buffers".into())),
    }
}

/// Visits' uniforms and series' starts, made ahead. A queue's writes all land before a submit, so each visit copies
/// its own from here instead.
pub struct PreparedVisits {
    buffer: Buffer,
    /// Where each visit's bytes start, and the end.
    offsets: Vec<u64>,
    visits: Vec<uniforms::Visit>,
}

impl PreparedVisits {
    pub fn new<Starts: IntoIterator<Item = [usize; 2]>>(
        kernels: &Kernels,
        entries: impl IntoIterator<Item = (uniforms::Visit, Starts)>,
    ) -> Self {
        let (mut bytes, mut offsets, mut visits) = (Vec::new(), vec![0], Vec::new());
        for (visit, starts) in entries {
            bytes.extend(bytemuck::bytes_of(&visit));
            bytes.extend(starts.into_iter().flatten().flat_map(|row| (row as u32).to_le_bytes()));
            offsets.push(bytes.len() as u64);
            visits.push(visit);
        }
        Self {
            buffer: kernels.filled(
                "cnp prepared visits",
                &bytes,
                BufferUsages::COPY_SRC | BufferUsages::STORAGE,
            ),
            offsets,
            visits,
        }
    }

    /// What does the work of [`select`](Self::select) within a pass, and that visit.
    pub fn carries(
        &self,
        carrier: &Carrier,
        workspace: &Workspace,
        index: usize,
    ) -> ([Carry; 2], uniforms::Visit) {
        let ([first, end], words) =
            ([index, index + 1].map(|own| self.offsets[own] as usize / 4), size_of::<uniforms::Visit>() / 4);
        let visit = carrier.prepare(End::at(&self.buffer, first), End::at(&workspace.visit, 0), words);
        let starts = carrier.prepare(
            End::at(&self.buffer, first + words),
            End::at(&workspace.starts, 0),
            end - first - words,
        );
        ([visit, starts], self.visits[index])
    }

    /// Makes one of the visits the workspace's current one.
    pub fn select(
        &self,
        encoder: &mut CommandEncoder,
        workspace: &Workspace,
        index: usize,
    ) -> &uniforms::Visit {
        let (visit, end) = (self.offsets[index], self.offsets[index + 1]);
        let starts = visit + size_of::<uniforms::Visit>() as u64;
        encoder.copy_buffer_to_buffer(&self.buffer, visit, &workspace.visit, 0, starts - visit);
        encoder.copy_buffer_to_buffer(&self.buffer, starts, &workspace.starts, 0, end - starts);
        &self.visits[index]
    }
}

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
    pub table: Buffer,
    /// Whether a context's moments must be known before any of its rows is imported.
    pub scaled: bool,
}

impl DeviceModel {
    /// Floats in a row of points.
    pub fn columns(&self) -> usize {
        self.plan.shape.x + self.plan.shape.outputs()
    }
}

/// The `Context` of `embed/bindings.wgsl`, bound to one [`ModelRunner`].
#[derive(Debug)]
pub struct Bound {
    pub buffer: Buffer,
    bindings: BindGroup,
}

/// Runs a model on rows from the caller's buffers.
pub struct ModelRunner {
    pub device_model: Arc<DeviceModel>,
    pub workspace: Workspace,
    pub staged: Buffer,
    pub places: uniforms::Places,
    uniform: Buffer,
    pipelines: HashMap<Entry, ComputePipeline>,
}

impl ModelRunner {
    pub fn new(device_model: &Arc<DeviceModel>, capacity: Capacity, training: bool) -> Self {
        use Entry::*;
        let DeviceModel { kernels, plan, parameters, scaled, .. } = &**device_model;
        let workspace = Workspace::new(kernels, plan, parameters, capacity, training);
        let places = places(device_model, &workspace, training);
        let results = if training { 2 } else { capacity.targets * places.result_floats as usize };
        let own: &[Entry] =
            if training { &[JoinRate] } else { &[ExportResults, AddSums, AddContext, LoadSums] };
        let entries = [ImportContext, ImportTargets].iter().chain(own).chain(scaled.then_some(&Moments));
        // Neighbours have kernels of their own for all this.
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

    /// A context with no sums that claims so many points, with moments for each series that a visit can hold.
    pub fn context(&self, points: usize) -> Bound {
        let DeviceModel { kernels, plan, parameters, table, .. } = &*self.device_model;
        let Workspace { visit, arena, starts, partials, capacity, .. } = &self.workspace;
        let moments = 4 * capacity.series * self.device_model.columns();
        let mut words = vec![0; moments_start(plan) + moments];
        words[0] = points as u32;
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let buffer = kernels.filled("cnp context", bytemuck::cast_slice(&words), usage);
        let buffers =
            [visit, &self.uniform, arena, parameters, starts, partials, table, &self.staged, &buffer];
        Bound { bindings: kernels.bind(Shader::Rows, &buffers), buffer }
    }

    /// `visit` must be the one last selected.
    pub fn run(&self, pass: &mut ComputePass, entry: Entry, context: &Bound, visit: &uniforms::Visit) {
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

/// The floats of a context before its moments: the count and both levels of the sums.
pub fn moments_start(plan: &Plan) -> usize {
    1 + 2 * plan.sums.stride
}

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
