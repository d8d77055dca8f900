//! The host's side of `adam.wgsl`: the optimiser's state on the device.

use wgpu::{BindGroup, Buffer, ComputePass, ComputePipeline};

use super::shaders::{Shader, THREADS};
use super::{Kernels, Workspace};
use crate::plan::Plan;

#[derive(Debug)]
pub struct Optimiser {
    /// The two corrections, then scratch for the norm.
    pub corrections: Buffer,
    pub moments: [Buffer; 2],
    /// The last step's, as `Plan::gradient_len` describes it.
    pub gradient: Buffer,
    /// `[mean loss, gradient norm]` for each `Visit::step`.
    pub losses: Buffer,
    parameters: Buffer,
    gather: ComputePipeline,
    adam: ComputePipeline,
    groups: usize,
}

impl Optimiser {
    /// All zeros, as before the first step.
    pub fn new(kernels: &Kernels, plan: &Plan, parameters: &Buffer, loss_slots: usize) -> Self {
        Self {
            corrections: kernels.storage("cnp optimiser", 2 + THREADS),
            moments: ["cnp first moment", "cnp second moment"]
                .map(|label| kernels.storage(label, plan.layout.len)),
            gradient: kernels.storage("cnp gradient", plan.gradient_len()),
            losses: kernels.storage("cnp losses", 2 * loss_slots),
            parameters: parameters.clone(),
            gather: kernels.pipeline(Shader::Adam, "gather"),
            adam: kernels.pipeline(Shader::Adam, "adam"),
            groups: (plan.gradient_len() / 4).div_ceil(THREADS).min(THREADS),
        }
    }

    /// Joins it to the workspace whose gradients it takes.
    pub fn bind(&self, workspace: &Workspace) -> BindGroup {
        let Self { corrections, moments: [first, second], gradient, losses, parameters, .. } = self;
        let buffers =
            [&workspace.visit, corrections, &workspace.partials, gradient, parameters, first, second, losses];
        workspace.kernels.bind(Shader::Adam, &buffers)
    }

    /// After a step's last visit: gathers the gradient, and with `update` (which must match `Visit::step`) applies it.
    pub fn record(&self, kernels: &Kernels, pass: &mut ComputePass, bindings: &BindGroup, update: bool) {
        kernels.dispatch(pass, &self.gather, bindings, [self.groups, 1]);
        if update {
            kernels.dispatch(pass, &self.adam, bindings, [self.groups, 1]);
        }
    }
}
