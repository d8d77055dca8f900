//! The Gaussian head with its loss.

use wgpu::{BufferSlice, CommandEncoder};

use super::kernel_runner::{Argument, FORWARD, KernelRunner, blank_plan};
use crate::Result;
use crate::embed::borrowed_device::guarded;
use crate::plan::{Op, Rows};

/// The negative log-likelihood of Gaussians with `sigma = floor + (1 - floor) softplus(raw)`, and its gradient.
///
/// ```
/// # use cnp_wgpu::{embed::{Readback, kernels::Gaussian}, internal::gpu::examples};
/// # let (device, queue) = examples::open()?;
/// # let buffer = |floats: &[f32]| examples::buffer(&device, floats);
/// // A mean of 0 with sigma at its floor of 0.5, against a value of 1.
/// let (outputs, truth) = (buffer(&[0.0, -100.0]), buffer(&[1.0, 1.0]));
/// let (loss, gradient) = (buffer(&[0.0]), buffer(&[0.0; 2]));
/// let mut encoder = device.create_command_encoder(&Default::default());
/// let head = Gaussian::new(&device, 1, 1, 0.5)?;
/// head.run(&mut encoder, outputs.slice(..), truth.slice(..), loss.slice(..), gradient.slice(..))?;
/// # let mut readback = Readback::new(&device, 2);
/// # readback.request(&mut encoder, gradient.slice(..))?;
/// # queue.submit([encoder.finish()]);
/// # device.poll(cnp_wgpu::wgpu::PollType::wait_indefinitely()).unwrap();
/// assert!((readback.take()?.unwrap()[0] + 4.0).abs() < 1e-5);
/// # Ok::<(), cnp_wgpu::Error>(())
/// ```
#[derive(Debug)]
pub struct Gaussian {
    runner: KernelRunner,
    outputs: Argument,
    truth: Argument,
    loss: Argument,
    gradient: Argument,
}

impl Gaussian {
    /// Prepares the head for `rows` rows, each of 1 to 256 numbers. The floor must be above 0 and below 1.
    pub fn new(device: &wgpu::Device, rows: usize, numbers: usize, floor: f64) -> Result<Self> {
        guarded(device, || {
            super::kernel_runner::check_width(numbers)?;
            let (mut plan, shape) = (blank_plan(numbers, floor)?, [rows, 2 * numbers]);
            let [outputs, truth] = [(); 2].map(|()| plan.add_buffer(Rows::Context, 2 * numbers));
            let both = plan.add_buffer(Rows::Context, outputs.columns + 4);
            plan.add_stage(FORWARD, Op::Gaussian, &[outputs, truth], both);
            let (runner, _) = KernelRunner::new(device, plan, &[rows])?;
            Ok(Self {
                outputs: runner.input("outputs", shape, runner.view(outputs), None),
                truth: runner.input("truth", shape, runner.view(truth), None),
                loss: runner.output("loss", [rows, 1], runner.view(both.slice(outputs.columns, 4))),
                gradient: runner.output("gradient", shape, runner.view(both)),
                runner,
            })
        })
    }

    /// Runs forward and backward together. A row of `outputs` has the means and then the raw sigmas. A row of `truth`
    /// has `[value, present]` for each number, with 1 or 0 for present. `loss` gets each row's sum over the values that
    /// are present, and `gradient` that sum's gradient for the row of `outputs`.
    pub fn run(
        &self,
        encoder: &mut CommandEncoder,
        outputs: BufferSlice,
        truth: BufferSlice,
        loss: BufferSlice,
        gradient: BufferSlice,
    ) -> Result<()> {
        let inputs = [self.outputs.with(outputs)?, self.truth.with(truth)?];
        let results = [self.loss.with(loss)?, self.gradient.with(gradient)?];
        inputs.into_iter().for_each(|checked| self.runner.transfer(encoder, checked));
        self.runner.run(encoder, FORWARD);
        results.into_iter().for_each(|checked| self.runner.transfer(encoder, checked));
        Ok(())
    }
}
