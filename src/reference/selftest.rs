//! The self-test, which checks every kernel against the f64 reference on a user's device. `cnp selftest` and the web
//! page report it.

use super::cases::{self, Errors, tolerance};
use super::recorded::{self, Recorded};
use super::{SD_TOLERANCE, error_in_sds, relative_error};
use crate::backend::Step;
use crate::device::{backend, gpu_of};
use crate::{Aggregate, Config, Device, Model, Result, Scaling};

/// The `[context, targets]` of series of unequal sizes, with an empty context and an empty set of targets among them.
const RAGGED: &[[usize; 2]] = &[[5, 3], [0, 2], [1, 1], [9, 0], [17, 21]];
const STEPS: u64 = 10;

/// What a check runs and compares.
#[derive(Clone, Copy)]
enum Work {
    /// The outputs, the loss and every gradient, on series of these sizes.
    Gradient(&'static [[usize; 2]]),
    /// The losses and the weights along some steps of Adam.
    Training,
    /// The search for neighbours, and all that follows it.
    Search,
    /// The search and the predictions of `general`, on this many points that lie on a grid or at random. The error is
    /// in sds.
    General {
        points: usize,
        on_grid: bool,
    },
    /// This and the next two go through `embed`, so they need a GPU but no waiting.
    RecordedPrediction,
    RecordedGeneral,
    RecordedTraining,
}

/// One comparison of a device with the reference.
pub struct Check {
    name: &'static str,
    model: Model,
    work: Work,
}

fn neighbour_checks() -> Result<Vec<Check>> {
    let model = |x, outputs, neighbours, mixture, scaling| {
        let mut config = cases::config(Aggregate::Neighbours, x, outputs, &[]);
        (config.neighbours, config.mixture, config.scaling) = (neighbours, mixture, scaling);
        cases::model(config, 3)
    };
    let (family, adapting) = (model(1, 2, 13, 1, Scaling::Fixed)?, model(2, 1, 24, 3, Scaling::Context)?);
    let mut checks = vec![
        ("ragged and empty series", family.clone(), Work::Gradient(RAGGED)),
        ("units from the context", adapting.clone(), Work::Gradient(RAGGED)),
        ("80 neighbours, 16 columns", model(16, 1, 80, 1, Scaling::Fixed)?, Work::Gradient(&[[80, 3]])),
        ("ten steps of Adam", family, Work::Training),
        ("search", adapting.clone(), Work::Search),
    ];
    for (name, columns, points, on_grid) in [
        ("general: even steps", 1, 300, true),
        ("general: a grid", 2, 1600, true),
        ("general: a grid of 3 columns", 3, 1000, true),
        ("general: uneven steps", 1, 300, false),
        ("general: a scattered map", 2, 1600, false),
        ("general: 6 columns", 6, 400, false),
        ("general: 16 columns", 16, 150, false),
    ] {
        checks.push((name, cases::general(columns)?, Work::General { points, on_grid }));
    }
    checks.push(("recorded prediction", adapting, Work::RecordedPrediction));
    checks.push(("recorded general: a map", cases::general(2)?, Work::RecordedGeneral));
    Ok(checks.into_iter().map(|(name, model, work)| Check { name, model, work }).collect())
}

fn checks(aggregate: Aggregate) -> Result<Vec<Check>> {
    if aggregate == Aggregate::Neighbours {
        return neighbour_checks();
    }
    let model = |config| cases::model(config, 3);
    let (plain, both_heads) = (cases::config(aggregate, 1, 1, &[]), cases::config(aggregate, 2, 2, &[3, 4]));
    let changed = |config: &Config, change: fn(&mut Config)| {
        let mut config = config.clone();
        change(&mut config);
        model(config)
    };
    let notebook = changed(&plain, |config| (config.encoder, config.decoder) = (vec![128; 4], vec![128; 2]))?;
    let wide = changed(&plain, |config| (config.encoder, config.decoder) = (vec![1023, 65], vec![257, 31]))?;
    let centred = changed(&both_heads, |config| config.scaling = Scaling::Centred)?;
    let mixed = changed(&both_heads, |config| config.mixture = 3)?;
    let (plain, both_heads) = (model(plain)?, model(both_heads)?);
    let checks = [
        ("ragged and empty series", plain.clone(), Work::Gradient(RAGGED)),
        ("rows around tile edges", plain.clone(), Work::Gradient(&[[127, 129], [128, 128], [257, 63]])),
        ("one long series", plain.clone(), Work::Gradient(&[[8300, 8200]])),
        ("600 short series", plain, Work::Gradient(&[[3, 1]; 600])),
        ("128-wide layers", notebook, Work::Gradient(RAGGED)),
        ("wide, odd layers", wide, Work::Gradient(&[[70, 3], [2, 67]])),
        ("numbers and classes, with gaps", centred.clone(), Work::Gradient(RAGGED)),
        ("1,000 classes", model(cases::config(aggregate, 1, 0, &[1000]))?, Work::Gradient(RAGGED)),
        ("logits and raw sigmas of +-100", cases::saturated(&both_heads), Work::Gradient(RAGGED)),
        ("a mixture of three", mixed.clone(), Work::Gradient(RAGGED)),
        ("ten steps of Adam", both_heads.clone(), Work::Training),
        ("recorded prediction", centred.clone(), Work::RecordedPrediction),
        ("recorded prediction at +-100", cases::saturated(&both_heads), Work::RecordedPrediction),
        ("recorded mixture", mixed, Work::RecordedPrediction),
        ("ten recorded steps", centred, Work::RecordedTraining),
    ];
    Ok(checks.into_iter().map(|(name, model, work)| Check { name, model, work }).collect())
}

impl Check {
    /// Returns every check, in the order of the report.
    pub fn all() -> Result<Vec<Self>> {
        let each = [Aggregate::Mean, Aggregate::Local, Aggregate::Neighbours].into_iter().map(checks);
        Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Returns whether it goes through `embed`.
    pub fn is_recorded(&self) -> bool {
        matches!(self.work, Work::RecordedPrediction | Work::RecordedGeneral | Work::RecordedTraining)
    }

    /// Records a check that [is recorded](Self::is_recorded), for a caller who cannot wait.
    pub fn record(&self, device: &wgpu::Device) -> Result<Recorded> {
        let (model, config) = (&self.model, self.model.config());
        match self.work {
            Work::RecordedTraining => recorded::training(device, model, RAGGED, STEPS),
            Work::RecordedGeneral => {
                let field = cases::smooth_field(2, [400, 12], [false; 2], 4);
                recorded::prediction(device, model, 8, &[field], error_in_sds)
            }
            _ => recorded::prediction(
                device,
                model,
                8,
                &cases::episodes(config, RAGGED, 4),
                recorded::error_where_known,
            ),
        }
    }

    /// Runs the check, waits for it, and returns its errors. A recorded check needs a GPU.
    pub fn errors(&self, device: &Device) -> Result<Errors> {
        let (model, config) = (&self.model, self.model.config());
        match self.work {
            Work::Gradient(sizes) => {
                cases::errors(&mut *backend(device, model)?, model, &cases::batch(config, sizes, 4)?)
            }
            Work::Training => {
                let step = |seed| {
                    Ok(Step { batch: cases::batch(config, RAGGED, seed)?, rate: 3e-3, clip: Some(0.5) })
                };
                let steps = (0..STEPS).map(step).collect::<Result<Vec<_>>>()?;
                cases::training_errors(&mut *backend(device, model)?, model, &steps)
            }
            Work::Search => recorded::decoding_errors(
                device,
                model,
                &cases::episodes(config, &[[3000, 70], [2, 3]], 4),
                relative_error,
            ),
            Work::General { points, on_grid } => {
                let field = cases::smooth_field(config.x.len(), [points, 12], [on_grid, false], 4);
                recorded::decoding_errors(device, model, &[field], error_in_sds)
            }
            Work::RecordedPrediction | Work::RecordedGeneral | Work::RecordedTraining => {
                let gpu = gpu_of(device).expect("only a GPU gets the recorded checks");
                gpu.guarded(|| self.record(&gpu.device)?.errors(gpu))
            }
        }
    }

    /// Returns whether the check passed, and its line of the report.
    pub fn verdict(&self, outcome: Result<Errors>) -> (bool, String) {
        let aggregate = match self.model.config().aggregate {
            Aggregate::Mean => "mean",
            Aggregate::Local => "local",
            Aggregate::Neighbours => "near",
        };
        let (passed, rest) = judge(outcome, self.limit());
        (passed, format!("{aggregate:<7}{:<32}{rest}", self.name))
    }

    fn limit(&self) -> f64 {
        match self.work {
            Work::General { .. } | Work::RecordedGeneral => SD_TOLERANCE,
            Work::Training | Work::RecordedTraining => 10.0 * tolerance(self.model.config()),
            _ => tolerance(self.model.config()),
        }
    }
}

/// Returns whether a check passed, and the rest of its line. A failure names everything that is over the limit, since
/// the first tensor to go wrong points at the kernel.
fn judge(outcome: Result<Errors>, limit: f64) -> (bool, String) {
    let errors = match outcome {
        Ok(errors) => errors,
        Err(error) => return (false, format!("FAILED: {error}")),
    };
    let worst = errors.iter().map(|(_, error)| *error).fold(0.0, f64::max);
    let over = errors.iter().filter(|(_, error)| error.is_nan() || *error > limit);
    let over: String = over.map(|(what, error)| format!("\n    {what}: {error:.1e}")).collect();
    (
        over.is_empty(),
        format!("{worst:>8.1e}  {limit:>5.0e}  {}{over}", if over.is_empty() { "ok" } else { "FAILED" }),
    )
}

/// Returns the titles of the report's columns.
pub fn titles() -> String {
    format!("{:<39}{:>8}  {:>5}", "against the f64 reference", "error", "limit")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_error_a_nan_and_a_refusal_each_fail_and_are_named() {
        let judged = |error| judge(Ok(vec![("outputs".into(), 1e-7), ("loss".into(), error)]), 1e-5);
        assert!(judged(1e-5).0);
        for error in [2e-5, f64::INFINITY, f64::NAN] {
            let (passed, line) = judged(error);
            assert!(!passed && line.contains("loss") && !line.contains("outputs"), "{line}");
        }
        let (passed, line) = judge(Err(crate::Error::Gpu("out of memory".into())), 1.0);
        assert!(!passed && line.contains("out of memory"), "{line}");
    }
}
