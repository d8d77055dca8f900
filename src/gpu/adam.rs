//! The host's side of `adam.wgsl`: the optimiser's state on the device.

use wgpu::{BindGroup, Buffer, ComputePass, ComputePipeline};

use super::shaders::{Shader, THREADS};
use super::{Kernels, Workspace};
use crate::plan::Plan;

/// Adam's state on the device, with the two kernels that gather the gradient and apply it.
#[derive(Debug)]
pub struct Optimiser {
    /// Adam's two bias corrections, followed by scratch space for the gradient's norm.
    pub corrections: Buffer,
    /// The first and the second moment of each parameter's gradient.
    pub moments: [Buffer; 2],
    /// The gradient of the last step, laid out as `Plan::gradient_len` describes.
    pub gradient: Buffer,
    /// `[mean loss, gradient norm]` for each `Visit::step`.
    pub losses: Buffer,
    parameters: Buffer,
    gather: ComputePipeline,
    adam: ComputePipeline,
    groups: usize,
}

impl Optimiser {
    /// Creates the state before the first step, which is all zeros, with room for the losses of `loss_slots` steps.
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

    /// Returns the bindings with which it takes the partial gradients of `workspace`.
    pub fn bind(&self, workspace: &Workspace) -> BindGroup {
        let Self { corrections, moments: [first, second], gradient, losses, parameters, .. } = self;
        let buffers =
            [&workspace.visit, corrections, &workspace.partials, gradient, parameters, first, second, losses];
        workspace.kernels.bind(Shader::Adam, &buffers)
    }

    /// Records the gathering of the gradient, which must follow a step's last visit. With `update` it also records a
    /// step of Adam, and `Visit::step` must then not be 0.
    pub fn record(&self, kernels: &Kernels, pass: &mut ComputePass, bindings: &BindGroup, update: bool) {
        kernels.dispatch(pass, &self.gather, bindings, [self.groups, 1]);
        if update {
            kernels.dispatch(pass, &self.adam, bindings, [self.groups, 1]);
        }
    }
}
