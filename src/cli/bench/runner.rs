//! Runs a case on a device or on the reference: once for its results, then for time.

use anyhow::{Result, ensure};
use cnp_wgpu::internal::backend::{Backend, Step};
use cnp_wgpu::internal::batch::Batch;
use cnp_wgpu::internal::device::backend;
use cnp_wgpu::internal::model::Tensor;
use cnp_wgpu::internal::reference::{
    Reference, SD_TOLERANCE, cases, error_in_sds, recorded, relative_error, sigma,
};
use cnp_wgpu::{Aggregate, Device, Episode, Predictor};

use super::workload::{Case, Task};

/// The greatest difference between results, as a share of the largest value. Rounding stays far below it, even where it
/// flips a ReLU.
const TOLERANCE: f64 = 2e-3;
const RATE: f32 = 1e-4;
/// The most steps that are handed to the back end at once, as in training.
const GROUP_STEPS: usize = 64;
/// The most operations in such a group of steps.
const GROUP_OPERATIONS: usize = 20_000_000_000;

/// A case that is ready to run on a device or on the reference.
pub enum Runner<'a> {
    Train(&'a Case, Box<dyn Backend>, Vec<Step>),
    /// Prediction goes through the public API, so that packing, the readback and the change of units all count.
    Predict(&'a Case, Box<Predictor>),
    Reference(&'a Case, Box<Reference>, Batch),
}

impl<'a> Runner<'a> {
    pub fn on(device: &Device, case: &'a Case) -> Result<Self> {
        Ok(match case.workload.task {
            Task::Train => {
                let group = (GROUP_OPERATIONS / case.operations()).clamp(1, GROUP_STEPS);
                let steps = vec![Step { batch: case.batch()?, rate: RATE, clip: None }; group];
                Self::Train(case, backend(device, &case.model)?, steps)
            }
            Task::Predict | Task::Raster => {
                Self::Predict(case, Box::new(Predictor::new(device, &case.model)?))
            }
        })
    }

    pub fn reference(case: &'a Case) -> Result<Self> {
        Ok(Self::Reference(case, Box::new(Reference::new(&case.model)), case.batch()?))
    }

    /// Returns the gradient, or each target's mean and sigma. It changes no weight, and warms the device up.
    pub fn results(&mut self) -> Result<Vec<f64>> {
        let flat = |tensors: Vec<Tensor<f64>>| tensors.into_iter().flat_map(|tensor| tensor.values).collect();
        Ok(match self {
            Self::Train(case, backend, steps) => {
                flat(cases::mean_gradient(case.model.config(), &backend.gradient(&steps[0].batch)?).1)
            }
            Self::Predict(case, predictor) => {
                let predictions = predictor.predict_many(case.episodes.iter().map(Episode::query))?;
                predictions.numbers(0).flat_map(|normal| [normal.location, normal.scale]).collect()
            }
            Self::Reference(case, reference, batch) if case.workload.task == Task::Train => {
                flat(reference.gradient(batch).1)
            }
            Self::Reference(case, ..) if case.model.config().aggregate == Aggregate::Neighbours => {
                let series =
                    case.episodes.iter().map(|episode| recorded::results(&case.model, episode.query()));
                series.collect::<cnp_wgpu::Result<Vec<_>>>()?.concat()
            }
            Self::Reference(case, reference, batch) => {
                let (outputs, floor) = (reference.predict(batch), case.model.config().floor);
                outputs.as_chunks().0.iter().flat_map(|&[mean, raw]| [mean, sigma(raw, floor)]).collect()
            }
        })
    }

    /// Runs this many training steps or predictions, and waits for them.
    pub fn run(&mut self, calls: usize) -> Result<()> {
        match self {
            Self::Train(_, backend, steps) => {
                for done in (0..calls).step_by(steps.len()) {
                    backend.train(&steps[..steps.len().min(calls - done)])?;
                }
                ensure!(backend.losses()?.iter().all(|loss| loss.is_finite()), "a loss was not finite");
            }
            Self::Predict(case, predictor) => {
                for _ in 0..calls {
                    predictor.predict_many(case.episodes.iter().map(Episode::query))?;
                }
            }
            Self::Reference(case, reference, batch) => (0..calls).for_each(|_| match case.workload.task {
                Task::Train => _ = reference.step(batch, RATE.into(), None),
                Task::Predict | Task::Raster => _ = std::hint::black_box(reference.predict(batch)),
            }),
        }
        Ok(())
    }
}

/// Returns how far apart two sets of results are. It fails if they are too far apart for a time to mean anything.
pub fn agreement(found: &[f64], expected: &[f64], with: &str, in_sds: bool) -> Result<f64> {
    let (error, limit) = match in_sds {
        true => (error_in_sds(found, expected), SD_TOLERANCE),
        false => (relative_error(found, expected), TOLERANCE),
    };
    ensure!(
        error <= limit,
        "its results differ from {with}'s by {error:.1e}, where {limit:e} is allowed; `cnp selftest` can say why"
    );
    Ok(error)
}

#[cfg(test)]
mod tests {
    use super::agreement;

    #[test]
    fn wrong_results_are_not_timed() {
        assert_eq!(agreement(&[1.0, 1025.0], &[1.0, 1024.0], "it", false).unwrap(), 1.0 / 1024.0);
        for wrong in [&[1.0, 1.01][..], &[1.0, f64::NAN], &[1.0]] {
            assert!(agreement(wrong, &[1.0, 1.0], "it", false).is_err());
        }
        assert!(agreement(&[100.001, 0.1], &[100.0, 0.1], "it", true).is_ok());
        assert!(agreement(&[100.01, 0.1], &[100.0, 0.1], "it", true).is_err());
    }
}
