//! The mean of each series' rows.

use wgpu::{Buffer, BufferSlice, BufferUsages, CommandEncoder};

use super::kernel_runner::{Argument, BACKWARD, FORWARD, KernelRunner, blank_plan, check_width};
use crate::Result;
use crate::embed::borrowed_device::guarded;
use crate::plan::{Matrix, Op, Rows};

/// The mean row of each of several series, whose rows lie end to end. An empty series gives zeros.
///
/// ```
/// # use cnp_wgpu::{embed::{Readback, kernels::Mean}, internal::gpu::examples};
/// # let (device, queue) = examples::open()?;
/// # let buffer = |floats: &[f32]| examples::buffer(&device, floats);
/// let (values, means) = (buffer(&[1.0, 3.0, 7.0]), buffer(&[0.0; 3]));
/// let mut encoder = device.create_command_encoder(&Default::default());
/// Mean::new(&device, &[2, 0, 1], 1)?.forward(&mut encoder, values.slice(..), means.slice(..))?;
/// # let mut readback = Readback::new(&device, 3);
/// # readback.request(&mut encoder, means.slice(..))?;
/// # queue.submit([encoder.finish()]);
/// # device.poll(cnp_wgpu::wgpu::PollType::wait_indefinitely()).unwrap();
/// assert_eq!(readback.take()?, Some(vec![2.0, 0.0, 7.0]));
/// # Ok::<(), cnp_wgpu::Error>(())
/// ```
#[derive(Debug)]
pub struct Mean {
    runner: KernelRunner,
    /// A row of ones, which stands for every row's live flag and activation.
    ones: Buffer,
    /// Where that row goes in the arena, in bytes.
    ones_offset: u64,
    values: Argument,
    means: Argument,
    values_gradient: Argument,
    means_gradient: Argument,
}

impl Mean {
    /// Prepares the mean for up to 4,096 series of these lengths, in rows of 1 to 4,096 floats.
    pub fn new(device: &wgpu::Device, lengths: &[usize], columns: usize) -> Result<Self> {
        guarded(device, || {
            check_width(columns)?;
            let mut plan = blank_plan(1, 0.5)?;
            let [values, d_values] = [(); 2].map(|()| plan.add_buffer(Rows::Context, columns));
            let [ones, d_means, d_sums] = [(); 3].map(|()| plan.add_buffer(Rows::Series, columns));
            let [sums, means] = [(); 2].map(|()| plan.add_buffer(Rows::Series, values.columns + 4));
            let ones = Matrix { rows: Rows::Context, stride: 0, ..ones };
            plan.add_stage(FORWARD, Op::Sum, &[values, ones.slice(0, 4)], sums);
            plan.add_stage(FORWARD, Op::Average, &[sums], means);
            plan.add_stage(BACKWARD, Op::AverageBack, &[sums, d_means], d_sums);
            plan.add_stage(BACKWARD, Op::Spread, &[d_sums, ones.slice(0, 4), ones], d_values);

            let (runner, _) = KernelRunner::new(device, plan, lengths)?;
            let (by_row, by_series) = ([lengths.iter().sum(), columns], [lengths.len(), columns]);
            let row = vec![1f32; ones.columns];
            let row = runner.workspace.kernels.filled(
                "cnp ones",
                bytemuck::cast_slice(&row),
                BufferUsages::COPY_SRC,
            );
            Ok(Self {
                ones: row,
                ones_offset: runner.workspace.offset(ones),
                values: runner.input("values", by_row, runner.view(values), None),
                means: runner.output("means", by_series, runner.view(means)),
                values_gradient: runner.output("values_gradient", by_row, runner.view(d_values)),
                means_gradient: runner.input("means_gradient", by_series, runner.view(d_means), None),
                runner,
            })
        })
    }

    /// Records the mean, from `values` of `[rows, columns]` to `means` of `[series, columns]`.
    pub fn forward(
        &self,
        encoder: &mut CommandEncoder,
        values: BufferSlice,
        means: BufferSlice,
    ) -> Result<()> {
        let (values, means) = (self.values.with(values)?, self.means.with(means)?);
        let arena = &self.runner.workspace.arena;
        encoder.copy_buffer_to_buffer(&self.ones, 0, arena, self.ones_offset, self.ones.size());
        self.runner.transfer(encoder, values);
        self.runner.run(encoder, FORWARD);
        self.runner.transfer(encoder, means);
        Ok(())
    }

    /// Records the backward pass of the last [`forward`](Self::forward), from a gradient of `[series, columns]` to one
    /// of `[rows, columns]`.
    pub fn backward(
        &self,
        encoder: &mut CommandEncoder,
        means_gradient: BufferSlice,
        values_gradient: BufferSlice,
    ) -> Result<()> {
        let result = self.values_gradient.with(values_gradient)?;
        self.runner.transfer(encoder, self.means_gradient.with(means_gradient)?);
        self.runner.run(encoder, BACKWARD);
        self.runner.transfer(encoder, result);
        Ok(())
    }
}
