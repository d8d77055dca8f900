//! A benchmark's way to time the kernels one by one.

use wgpu::{BindGroup, ComputePass};

use super::workspace::Dispatch;
use super::{Gpu, Optimiser, Workspace, capacity_limit, uniforms};
use crate::Result;
use crate::batch::Batch;
use crate::model::{Model, parameters};
use crate::plan::{Capacity, Part, Plan, schedule};

/// A training visit that stays on the device, so that each of its dispatches can be run alone.
pub struct Replay {
    /// The numbers of context rows, target rows and series in the visit.
    pub counts: [usize; 3],
    gpu: Gpu,
    workspace: Workspace,
    optimiser: Optimiser,
    optimiser_bindings: BindGroup,
    part: Part,
    uniform: uniforms::Visit,
}

impl Replay {
    /// Takes the batch's first visit, and runs it once so that every kernel has real inputs. The learning rate is
    /// zero, so they stay the same. The batch must have a series.
    pub fn new(gpu: &Gpu, model: &Model, batch: &Batch) -> Result<Self> {
        let (kernels, plan) = (&gpu.kernels, Plan::new(model.config()));
        let visit =
            &schedule(batch, capacity_limit(kernels.binding_floats(), &plan, true), usize::MAX, true)[0];
        let replay = gpu.guarded(|| {
            let [context, targets, series] = visit.counts().map(|rows| rows.max(1));
            let weights = kernels.storage("cnp parameters", plan.layout.len);
            let workspace =
                Workspace::new(kernels, &plan, &weights, Capacity { context, targets, series }, true);
            let (splits, counts) = (workspace.splits(context.max(targets)), visit.counts());
            let uniform =
                uniforms::Visit { splits, step: 1, ..uniforms::Visit::new(visit.part, counts, false) };
            let starts: Vec<u32> = visit.starts(batch).flatten().map(|row| row as u32).collect();
            gpu.queue.write_buffer(&weights, 0, bytemuck::cast_slice(parameters(model)));
            gpu.queue.write_buffer(&workspace.visit, 0, bytemuck::bytes_of(&uniform));
            gpu.queue.write_buffer(&workspace.starts, 0, bytemuck::cast_slice(&starts));
            for (matrix, rows) in visit.inputs(&plan, batch) {
                gpu.queue.write_buffer(
                    &workspace.arena,
                    workspace.offset(matrix),
                    bytemuck::cast_slice(&rows),
                );
            }
            let optimiser = Optimiser::new(kernels, &plan, &weights, 1);
            let optimiser_bindings = optimiser.bind(&workspace);
            Ok(Self {
                counts,
                gpu: gpu.clone(),
                workspace,
                optimiser,
                optimiser_bindings,
                part: visit.part,
                uniform,
            })
        })?;
        (0..replay.labels().len()).try_for_each(|index| replay.run(index, 1))?;
        Ok(replay)
    }

    /// Returns the entry points of the step's dispatches, in order. The optimiser's two count as one.
    pub fn labels(&self) -> Vec<&'static str> {
        self.dispatches().map(|dispatch| dispatch.label).chain(["gather+adam"]).collect()
    }

    /// Returns the number of workgroups in each dispatch but the optimiser's.
    pub fn workgroups(&self) -> Vec<usize> {
        self.dispatches().map(|dispatch| (dispatch.grid)(&self.uniform).iter().product()).collect()
    }

    /// Runs the dispatch at `index` in [`labels`](Self::labels) `times` times, and waits.
    pub fn run(&self, index: usize, times: usize) -> Result<()> {
        /// These are few enough for a submit to stay short, and enough to hide its fixed cost.
        const RUNS_PER_SUBMIT: usize = 64;
        self.gpu.guarded(|| {
            for done in (0..times).step_by(RUNS_PER_SUBMIT) {
                let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
                let mut pass = encoder.begin_compute_pass(&Default::default());
                (done..times.min(done + RUNS_PER_SUBMIT)).for_each(|_| self.record(&mut pass, index));
                drop(pass);
                self.gpu.queue.submit([encoder.finish()]);
            }
            self.gpu.wait(None)
        })
    }

    fn dispatches(&self) -> impl Iterator<Item = &Dispatch> {
        self.workspace.dispatches(self.part).filter(|dispatch| (dispatch.grid)(&self.uniform)[0] > 0)
    }

    fn record(&self, pass: &mut ComputePass, index: usize) {
        match self.dispatches().nth(index) {
            Some(dispatch) => dispatch.call(&self.uniform).record(&self.workspace.kernels, pass),
            None => self.optimiser.record(&self.gpu.kernels, pass, &self.optimiser_bindings, true),
        }
    }
}
