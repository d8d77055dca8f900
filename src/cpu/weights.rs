//! The parameters as the CPU kernels read them.

use rayon::prelude::*;

use super::product::transpose;
use super::simd::{Floats, Wide};
use crate::model::GROUPS;
use crate::plan::{Linear, Op, Plan};

/// The flat parameters, and the transposed copies that the backward pass multiplies by.
#[derive(Default)]
pub struct Weights {
    pub parameters: Floats,
    /// The transposed matrix of each layer that has a backward stage, at the layer's offset in `parameters`.
    pub transposed: Floats,
}

impl Weights {
    /// Returns the local mean's centres, and each x column's sharpness in every group.
    pub fn slots(&self, plan: &Plan) -> (&[f32], Vec<Wide<GROUPS>>) {
        let local = plan.local();
        let (centres, logs) =
            self.parameters[plan.layout.aggregate_offset..plan.layout.len].split_at(local.centres());
        (centres, logs.as_chunks().0.iter().map(|logs| Wide(*logs).map(f32::exp)).collect())
    }

    /// Brings `transposed` up to date with the parameters.
    pub fn transpose(&mut self, plan: &Plan) {
        self.transposed.grow(plan.layout.len);
        let stages = plan.phases.iter().flat_map(|phase| &phase.stages);
        let mut rest = &mut self.transposed[..];
        let mut layers = Vec::new();
        // The backward pass meets the layers from the end of the parameters to their start.
        for stage in stages {
            if let Op::Linear(Linear::Backward { weights }) = stage.op {
                let (before, output) = rest.split_at_mut(weights);
                layers.push((
                    &self.parameters[weights..],
                    [stage.output.columns, stage.inputs[0].columns],
                    output,
                ));
                rest = before;
            }
        }
        layers.into_par_iter().for_each(|(input, size, output)| transpose(input, size[1], size, output));
    }
}
