//! A plan made ready on a device: its buffers, and every dispatch with its own uniform and bind group.
//! Recording a visit then creates nothing.

use std::sync::Arc;

use wgpu::{BindGroup, Buffer, BufferUsages, ComputePass, ComputePipeline};

use super::arena::Arena;
use super::launch::{Grid, Launch, MOST_SPLITS, can_chain};
use super::shaders::Shader;
use super::uniforms::Visit;
use super::{Call, Kernels, linear, stages, weight_gradient};
use crate::plan::{Capacity, Matrix, Op, Part, Plan, READ_BACK};

/// The gradient's sums over rows are split among workgroups, and each split aims for this many rows.
const SPLIT_ROWS: usize = 128;

/// A kernel with its uniform and buffers bound. Only its number of workgroups changes from visit to visit.
pub struct Dispatch {
    pub label: &'static str,
    pipeline: ComputePipeline,
    bindings: BindGroup,
    pub grid: Grid,
}

impl Dispatch {
    /// Returns the dispatch with the number of workgroups that `visit` needs.
    pub fn call(&self, visit: &Visit) -> Call<'_> {
        Call { pipeline: &self.pipeline, bindings: &self.bindings, grid: (self.grid)(visit) }
    }
}

/// The buffers and dispatches with which a plan runs visits of up to `capacity`.
///
/// Before a visit is recorded, its rows must be in the arena (see [`offset`](Self::offset)), its series in `starts` and
/// its [`Visit`] in `visit`.
pub struct Workspace {
    pub kernels: Arc<Kernels>,
    pub capacity: Capacity,
    pub arena: Buffer,
    /// Each series' first context row and first target row: `[series + 1]` pairs of u32, as `Visit::starts` gives them.
    pub starts: Buffer,
    pub visit: Buffer,
    /// The gradient so far, with a copy for each split. The optimiser empties it.
    pub partials: Buffer,
    pub(crate) layout: Arena,
    most_splits: usize,
    pub training: bool,
    phases: [Vec<Dispatch>; 4],
    weight_gradients: Vec<Dispatch>,
}

impl Workspace {
    /// Creates the buffers and binds every dispatch. `capacity` must be within `capacity_limit`.
    pub fn new(
        kernels: &Arc<Kernels>,
        plan: &Plan,
        parameters: &Buffer,
        capacity: Capacity,
        training: bool,
    ) -> Self {
        let layout = Arena::new(plan, capacity, training);
        let most_splits = (kernels.binding_floats() / plan.gradient_len()).clamp(1, MOST_SPLITS);
        let splits = splits(capacity.context.max(capacity.targets), most_splits);
        let mut workspace = Self {
            kernels: Arc::clone(kernels),
            capacity,
            arena: kernels.storage("cnp arena", layout.floats),
            starts: kernels.storage("cnp starts", 2 * (capacity.series + 1)),
            visit: kernels.buffer(
                "cnp visit",
                size_of::<Visit>(),
                BufferUsages::UNIFORM | BufferUsages::COPY_DST | BufferUsages::STORAGE,
            ),
            partials: kernels
                .storage("cnp partials", if training { splits * plan.gradient_len() } else { 0 }),
            layout,
            most_splits,
            training,
            phases: Default::default(),
            weight_gradients: Vec::new(),
        };
        for &phase in Part::Whole.phases(training) {
            let launches = workspace.launches(plan, phase);
            workspace.phases[phase] =
                launches.into_iter().map(|launch| workspace.bind(launch, parameters)).collect();
        }
        if training {
            let launches = weight_gradient::launches(plan, &workspace.layout, kernels.tiles.gradient);
            workspace.weight_gradients =
                launches.into_iter().map(|launch| workspace.bind(launch, parameters)).collect();
        }
        workspace
    }

    /// Returns where a matrix starts in the arena, in bytes.
    pub fn offset(&self, matrix: Matrix) -> u64 {
        4 * self.layout.offset(matrix) as u64
    }

    /// Returns `Visit::splits` for a step whose largest visit has this many context or target rows.
    pub fn splits(&self, rows: usize) -> u32 {
        splits(rows, self.most_splits) as u32
    }

    /// Returns the dispatches of one part of a visit, in order. In training they include those that add to the partial
    /// gradients.
    pub fn dispatches(&self, part: Part) -> impl Iterator<Item = &Dispatch> {
        let phases = part.phases(self.training);
        let backward = phases.iter().any(|&phase| phase >= READ_BACK);
        phases
            .iter()
            .flat_map(|&phase| &self.phases[phase])
            .chain(self.weight_gradients.iter().filter(move |_| backward))
    }

    /// Records one part of a visit. `visit` must be what the `visit` buffer holds when the pass runs.
    pub fn record(&self, pass: &mut ComputePass, part: Part, visit: &Visit) {
        self.calls(part, visit).for_each(|call| call.record(&self.kernels, pass));
    }

    /// Returns what [`record`](Self::record) would record, for a caller that slices it or adds to it.
    pub fn calls(&self, part: Part, visit: &Visit) -> impl Iterator<Item = Call<'_>> {
        self.dispatches(part).map(|dispatch| dispatch.call(visit))
    }

    /// Returns the unbound dispatches of one phase. Only its last stage may add to its output.
    fn launches(&self, plan: &Plan, phase: usize) -> Vec<Launch> {
        let (all, mut launches) = (&plan.phases[phase].stages, Vec::new());
        let mut done = 0;
        for run in all.chunk_by(can_chain) {
            done += run.len();
            if matches!(run[0].op, Op::Linear(_)) {
                launches.extend(linear::launches(
                    run,
                    &self.kernels,
                    &self.layout,
                    self.capacity,
                    self.training,
                ));
            } else {
                let adds = if done == all.len() { 1 << phase } else { 0 };
                launches.extend(stages::launches(plan, &self.layout, &run[0], adds));
            }
        }
        launches
    }

    fn bind(&self, Launch { shader, entry, uniform, grid }: Launch, parameters: &Buffer) -> Dispatch {
        let kernels = &self.kernels;
        let uniform = kernels.filled(entry, &uniform, BufferUsages::UNIFORM);
        let bindings = kernels
            .bind(shader, &[&self.visit, &uniform, &self.arena, parameters, &self.starts, &self.partials]);
        let label =
            if matches!(shader, Shader::Linear { backward: true, .. }) { "linear_back" } else { entry };
        Dispatch { label, pipeline: kernels.pipeline(shader, entry), bindings, grid }
    }
}

fn splits(rows: usize, most: usize) -> usize {
    rows.div_ceil(SPLIT_ROWS).clamp(1, most)
}
