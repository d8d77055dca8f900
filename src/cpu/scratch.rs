//! One thread's copy of the plan's buffers, and the running of a phase on it.

use std::ops::Range;

use super::simd::{Floats, add_to, vectorised};
use super::{Weights, features, heads, linear, mean, shares, slots, solve, weigh};
use crate::batch::Batch;
use crate::plan::{Matrix, Op, Phase, Plan, Rows, Visit};

#[derive(Default)]
pub struct Scratch {
    buffers: Vec<Floats>,
    /// As `Batch::starts`, within the visit.
    starts: Vec<[usize; 2]>,
    spare: [Floats; 2],
}

/// A matrix to read.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub values: &'a [f32],
    pub columns: usize,
    pub stride: usize,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [f32] {
        &self.values[row * self.stride..][..self.columns]
    }

    /// Everything from one cell on; nothing if that is past the end, as the rows of an empty last series are.
    #[inline(always)]
    pub fn from(self, row: usize, column: usize) -> &'a [f32] {
        self.values.get(row * self.stride + column..).unwrap_or_default()
    }
}

/// What a kernel is given.
pub struct Call<'a> {
    pub plan: &'a Plan,
    pub weights: &'a Weights,
    scratch: &'a Scratch,
    inputs: &'a [Matrix],
    /// The output: `rows` rows of `columns`, packed.
    pub output: &'a mut [f32],
    pub rows: usize,
    pub columns: usize,
    /// Add to the output instead of replacing it.
    pub accumulate: bool,
    /// The gradient so far; empty in prediction.
    pub gradient: &'a mut [f32],
    /// For a kernel's own use.
    pub spare: &'a mut [Floats; 2],
}

impl<'a> Call<'a> {
    #[inline(always)]
    pub fn inputs<const N: usize>(&self) -> [View<'a>; N] {
        std::array::from_fn(|index| self.scratch.view(self.inputs[index]))
    }

    pub fn optional(&self, index: usize) -> Option<View<'a>> {
        self.inputs.get(index).map(|&matrix| self.scratch.view(matrix))
    }

    /// Each series, with its rows in one of the inputs.
    #[inline(always)]
    pub fn series(&self, input: usize) -> impl Iterator<Item = (usize, Range<usize>)> + use<'a> {
        let side = self.inputs[input].rows as usize;
        self.scratch.starts.windows(2).map(move |pair| pair[0][side]..pair[1][side]).enumerate()
    }
}

impl Scratch {
    pub fn load(&mut self, plan: &Plan, batch: &Batch, visit: &Visit) {
        self.buffers.resize_with(plan.buffers.len(), Floats::default);
        self.starts.clear();
        self.starts.extend(visit.starts(batch));
        visit.inputs(plan, batch).iter().for_each(|(matrix, values)| self.store(*matrix, values));
    }

    pub fn store(&mut self, matrix: Matrix, values: &[f32]) {
        self.buffers[matrix.buffer].store(values);
    }

    /// All rows of a whole buffer.
    pub fn values(&self, matrix: Matrix) -> &[f32] {
        &self.buffers[matrix.buffer][..self.rows(matrix.rows) * matrix.stride]
    }

    /// Runs a phase, and adds what it contributes to the gradient.
    pub fn run(
        &mut self,
        plan: &Plan,
        weights: &Weights,
        phase: &Phase,
        accumulate: bool,
        gradient: &mut [f32],
    ) {
        let mut spare = std::mem::take(&mut self.spare);
        for (index, stage) in phase.stages.iter().enumerate() {
            let (rows, columns) = (self.rows(stage.output.rows), stage.output.stride);
            let mut buffer = std::mem::take(&mut self.buffers[stage.output.buffer]);
            buffer.grow(rows * columns);
            let (output, accumulate) =
                (&mut buffer[..rows * columns], accumulate && index + 1 == phase.stages.len());
            let call = Call {
                plan,
                weights,
                scratch: self,
                inputs: &stage.inputs,
                output,
                rows,
                columns,
                accumulate,
                gradient,
                spare: &mut spare,
            };
            match stage.op {
                Op::Linear(layer) => linear::layer(call, layer),
                Op::Sum => mean::sum(call),
                Op::Average => mean::average(call),
                Op::AverageBack => mean::average_back(call),
                Op::Spread => mean::spread(call),
                Op::Shares => shares::shares(call),
                Op::SharesBack => slots::shares_back(call),
                Op::Payload => features::payload(call),
                Op::SlotWrite => slots::write(call),
                Op::SlotRead => slots::read(call),
                Op::ChannelRead => slots::read_channels(call),
                Op::Features => features::features(call),
                Op::FeaturesBack => features::features_back(call),
                Op::Probe => solve::probe(call),
                Op::ProbeBack => solve::probe_back(call),
                Op::Interpolate => solve::interpolate(call),
                Op::Solve => solve::solve(call),
                Op::SolveBack => solve::solve_back(call),
                Op::Weigh => weigh::weigh(call),
                Op::WeighBack => weigh::weigh_back(call),
                Op::Blend => weigh::blend(call),
                Op::BlendBack => weigh::blend_back(call),
                Op::Mixture { components } => heads::mixture(call, components),
                Op::Gaussian => heads::gaussian(call),
                Op::Categorical { first_logit, labels, truth_pair } => {
                    heads::categorical(call, first_logit..first_logit + labels, truth_pair);
                }
            }
            self.buffers[stage.output.buffer] = buffer;
        }
        self.spare = spare;
        for job in &phase.weight_gradients {
            let (input, values) = (self.view(job.input), self.view(job.gradient));
            linear::weight_gradient(input, values, self.rows(job.input.rows), &mut gradient[job.weights..]);
            if job.bias {
                self.add_total(job.gradient, &mut gradient[job.weights + input.columns * values.columns..]);
            }
        }
        for total in &phase.totals {
            self.add_total(total.values, &mut gradient[total.offset..]);
        }
    }

    fn add_total(&self, matrix: Matrix, sums: &mut [f32]) {
        let values = self.view(matrix);
        vectorised!(for row in 0..self.rows(matrix.rows) {
            add_to(sums, values.row(row));
        });
    }

    fn rows(&self, rows: Rows) -> usize {
        let series = self.starts.len() - 1;
        if rows == Rows::Series { series } else { self.starts[series][rows as usize] }
    }

    #[inline(always)]
    fn view(&self, matrix: Matrix) -> View<'_> {
        let values = self.buffers[matrix.buffer].get(matrix.column..).unwrap_or_default();
        View { values, columns: matrix.columns, stride: matrix.stride }
    }
}
