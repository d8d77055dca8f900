//! What training and prediction ask of a back end.

use std::sync::Arc;

use crate::Result;
use crate::batch::Batch;
use crate::neighbours::Index;
use crate::neighbours::tree::Pair;

/// Adam's constants, as PyTorch has them.
pub const BETA1: f64 = 0.9;
pub const BETA2: f64 = 0.999;
pub const EPSILON: f64 = 1e-8;

/// One step of Adam on the mean loss of a batch.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub batch: Batch,
    pub rate: f32,
    /// A gradient with a greater norm is scaled down to it.
    pub clip: Option<f32>,
}

/// All that training changes.
#[derive(Debug, Clone, PartialEq)]
pub struct State {
    pub parameters: Vec<f32>,
    /// Adam's running means of the gradient and of its square.
    pub moments: [Vec<f32>; 2],
    /// `1 - beta^steps` for each moment, kept by recurrence so that a step needs no counter.
    pub corrections: [f32; 2],
}

impl State {
    pub fn fresh(parameters: &[f32]) -> Self {
        let zeros = vec![0.0; parameters.len()];
        Self { parameters: parameters.to_vec(), moments: [zeros.clone(), zeros], corrections: [0.0; 2] }
    }
}

/// One model's weights on one device. Results are rows of the plan's matrices, padding included.
pub trait Backend: wgpu::WasmNotSend {
    fn set_parameters(&mut self, parameters: &[f32]) -> Result<()>;

    /// `Plan::outputs` for every target.
    fn predict(&mut self, batch: &Batch) -> Result<Vec<f32>>;

    /// `Plan::sums` of a batch of one series.
    fn encode(&mut self, batch: &Batch) -> Result<Vec<f32>>;

    /// `Plan::outputs` for the targets of a batch of one series, given its sums.
    fn decode(&mut self, sums: &[f32], batch: &Batch) -> Result<Vec<f32>>;

    /// The same for the neighbourhoods of `places`, if the back end searches for them itself and can hold the index.
    fn search_and_decode(
        &mut self,
        _sums: &[f32],
        _index: &Arc<Index>,
        _places: &[Pair],
    ) -> Option<Result<Vec<f32>>> {
        None
    }

    /// The gradient as `Plan::gradient_len` describes it. Changes nothing.
    fn gradient(&mut self, batch: &Batch) -> Result<Vec<f32>>;

    /// Starts these steps, and may return before they end. How steps are grouped never changes a result.
    fn train(&mut self, steps: &[Step]) -> Result<()>;

    /// Waits for all steps, and returns the loss of each one since the last call: NaN where the gradient was not finite.
    fn losses(&mut self) -> Result<Vec<f32>>;

    fn state(&mut self) -> Result<State>;

    fn restore(&mut self, state: &State) -> Result<()>;
}
