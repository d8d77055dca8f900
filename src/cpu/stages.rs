//! Runs a phase of the plan on one thread's buffers, by calling the kernel of each stage.

use super::call::Call;
use super::scratch::Scratch;
use super::simd::{add_to, vectorised};
use super::weights::Weights;
use super::{features, heads, linear, mean, shares, slots, solve, weigh};
use crate::plan::{Matrix, Op, Phase, Plan};

impl Scratch {
    /// Runs a phase's stages, and adds what the phase contributes to `gradient`. With `accumulate`, the last stage adds
    /// to its output instead of replacing it.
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

    /// Adds the matrix's column sums to `sums`.
    fn add_total(&self, matrix: Matrix, sums: &mut [f32]) {
        let values = self.view(matrix);
        vectorised!(for row in 0..self.rows(matrix.rows) {
            add_to(sums, values.row(row));
        });
    }
}
