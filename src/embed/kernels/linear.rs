//! One linear layer.

use wgpu::{BindGroup, BufferSlice, CommandEncoder};

use super::kernel_runner::{Argument, BACKWARD, FORWARD, KernelRunner, MatrixView, blank_plan, check_width};
use crate::Result;
use crate::embed::borrowed_device::guarded;
use crate::gpu::Optimiser;
use crate::plan::{self, Op, Rows, WeightGradient};

/// `output = input weightᵀ + bias`, with a ReLU if asked: PyTorch's `nn.Linear`. The [module's page](super) has an
/// example.
#[derive(Debug)]
pub struct Linear {
    runner: KernelRunner,
    /// The optimiser only adds up the splits of the weights' gradient, and takes no step.
    optimiser: Optimiser,
    optimiser_bindings: BindGroup,
    weights: [Argument; 2],
    weight_gradients: [Argument; 2],
    input: Argument,
    output: Argument,
    input_gradient: Argument,
    output_gradient: Argument,
}

impl Linear {
    /// Prepares a layer for `rows` rows, with 1 to 4,096 inputs and outputs. Its weights start as zeros.
    pub fn new(
        device: &wgpu::Device,
        rows: usize,
        [inputs, outputs]: [usize; 2],
        relu: bool,
    ) -> Result<Self> {
        guarded(device, || {
            check_width(inputs).and(check_width(outputs))?;
            let mut plan = blank_plan(1, 0.5)?;
            let [x, y, d_x, d_y] =
                [inputs, outputs, inputs, outputs].map(|width| plan.add_buffer(Rows::Context, width));
            plan.layout.len = (x.columns + 4) * y.columns;
            plan.add_stage(
                FORWARD,
                Op::Linear(plan::Linear::Forward { weights: 0, bias: true, relu }),
                &[x],
                y,
            );
            plan.add_stage(BACKWARD, Op::Linear(plan::Linear::Backward { weights: 0 }), &[d_y], d_x);
            let gradient = WeightGradient { input: x, gradient: d_y, weights: 0, bias: true };
            plan.phases[BACKWARD.phase].weight_gradients.push(gradient);

            let (runner, plan) = KernelRunner::new(device, plan, &[rows])?;
            let optimiser = Optimiser::new(&runner.workspace.kernels, &plan, &runner.parameters, 1);
            let weight = |buffer| MatrixView { buffer, first: 0, steps: [1, y.columns] };
            let bias = |buffer| MatrixView { buffer, first: x.columns * y.columns, steps: [0, 1] };
            let optimiser_bindings = optimiser.bind(&runner.workspace);
            Ok(Self {
                weights: [
                    runner.input("weight", [outputs, inputs], weight(&runner.parameters), None),
                    runner.input("bias", [1, outputs], bias(&runner.parameters), None),
                ],
                weight_gradients: [
                    runner.output("weight_gradient", [outputs, inputs], weight(&optimiser.gradient)),
                    runner.output("bias_gradient", [1, outputs], bias(&optimiser.gradient)),
                ],
                input: runner.input("input", [rows, inputs], runner.view(x), None),
                output: runner.output("output", [rows, outputs], runner.view(y)),
                input_gradient: runner.output("input_gradient", [rows, inputs], runner.view(d_x)),
                output_gradient: runner.input(
                    "output_gradient",
                    [rows, outputs],
                    runner.view(d_y),
                    relu.then_some(y),
                ),
                optimiser,
                optimiser_bindings,
                runner,
            })
        })
    }

    /// Records a copy of the weights into the layer. `weight` is `[outputs, inputs]`, and `bias` is `[outputs]`.
    pub fn set_weights(
        &self,
        encoder: &mut CommandEncoder,
        weight: BufferSlice,
        bias: BufferSlice,
    ) -> Result<()> {
        for checked in [self.weights[0].with(weight)?, self.weights[1].with(bias)?] {
            self.runner.transfer(encoder, checked);
        }
        Ok(())
    }

    /// Records the layer, from an `input` of `[rows, inputs]` to an `output` of `[rows, outputs]`.
    pub fn forward(
        &self,
        encoder: &mut CommandEncoder,
        input: BufferSlice,
        output: BufferSlice,
    ) -> Result<()> {
        let (input, output) = (self.input.with(input)?, self.output.with(output)?);
        self.runner.transfer(encoder, input);
        self.runner.run(encoder, FORWARD);
        self.runner.transfer(encoder, output);
        Ok(())
    }

    /// Records the backward pass of the last [`forward`](Self::forward). Each gradient has the shape of the matrix that
    /// it belongs to.
    pub fn backward(
        &self,
        encoder: &mut CommandEncoder,
        output_gradient: BufferSlice,
        input_gradient: BufferSlice,
        [weight_gradient, bias_gradient]: [BufferSlice; 2],
    ) -> Result<()> {
        let [weight, bias] = &self.weight_gradients;
        let results = [
            self.input_gradient.with(input_gradient)?,
            weight.with(weight_gradient)?,
            bias.with(bias_gradient)?,
        ];
        self.runner.transfer(encoder, self.output_gradient.with(output_gradient)?);
        self.runner.run(encoder, BACKWARD);
        let kernels = &self.runner.workspace.kernels;
        self.optimiser.record(kernels, &mut kernels.begin(encoder), &self.optimiser_bindings, false);
        results.into_iter().for_each(|checked| self.runner.transfer(encoder, checked));
        Ok(())
    }
}
