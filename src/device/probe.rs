//! Times a small, made-up job on a GPU and on the CPU. Its results are thrown away.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::{Device, backend};
use crate::backend::Step;
use crate::gpu::Gpu;
use crate::plan::Plan;
use crate::reference::cases;
use crate::{Aggregate, Column, Config, Model, Predictor, Result, Scaling};

/// The probe doubles in size until a run takes this long, or it has doubled [`DOUBLINGS`] times.
const LONG_ENOUGH_SECONDS: f64 = 0.04;
const DOUBLINGS: u32 = 8;

/// A kind of work. Each is timed separately, since a device that is fast at one may be slow at the other.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// Matrix products, as in a pooling model.
    Layers,
    /// Searches and small linear systems, as in `general`.
    Neighbours,
}

/// The measured speeds of the two back ends, in operations a second.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Rates {
    pub gpu: f64,
    pub cpu: f64,
}

impl Kind {
    /// Returns the kind of work that a model mostly does.
    pub fn of(config: &Config) -> Self {
        if config.aggregate == Aggregate::Neighbours { Self::Neighbours } else { Self::Layers }
    }

    /// Returns the name of its rates in the cache. The CPU's rate depends on the number of threads.
    pub fn file_name(self) -> String {
        format!("rates-{self:?}-{}", rayon::current_num_threads()).to_lowercase()
    }
}

/// Times this kind of work on the GPU and on the CPU, and returns both rates.
pub fn measure(gpu: &Gpu, kind: Kind) -> Result<Rates> {
    let rate = if kind == Kind::Layers { training_rate } else { mapping_rate };
    Ok(Rates { gpu: rate(&gpu.clone().into())?, cpu: rate(&Device::cpu())? })
}

/// Times steps of 16 series, each of 256 points, with the default network.
fn training_rate(device: &Device) -> Result<f64> {
    let model = Model::new(Config::new(vec![Column::new("x")], vec![Column::new("y")]), 0)?;
    let step = Step { batch: cases::batch(model.config(), &[[128, 128]; 16], 0)?, rate: 1e-4, clip: None };
    let [context, target, _] = Plan::new(model.config()).operations_per_row(true);
    let mut backend = backend(device, &model)?;
    rate(16.0 * 128.0 * (context + target) as f64, |steps| {
        backend.train(&vec![step.clone(); steps])?;
        backend.losses().map(drop)
    })
}

/// Times a raster with 16 cells for each point, in blocks of 16 by 16 cells.
fn mapping_rate(device: &Device) -> Result<f64> {
    let mut config = Config::new(vec![Column::new("east"), Column::new("north")], vec![Column::new("y")]);
    (config.aggregate, config.scaling) = (Aggregate::Neighbours, Scaling::Context);
    let mut predictor = Predictor::new(device, &Model::new(config, 0)?)?;
    let context = predictor.encode(cases::smooth_field(2, [4096, 0], [false; 2], 0).context())?;
    let place = |cell: usize| [cell % 16 + cell / 256 % 16 * 16, cell / 16 % 16 + cell / 4096 * 16];
    let at = Vec::from_iter((0..256 << DOUBLINGS).flat_map(place).map(|index| index as f64 / 256.0));
    let operations = Plan::new(predictor.model().config()).prediction_cost([0, 256]);
    rate(operations, |blocks| predictor.decode(&context, &at[..2 * 256 * blocks]).map(drop))
}

/// Returns the best operations a second that `run` reaches. It is given a number of units of work, each of which has
/// this many `operations`.
fn rate(operations: f64, mut run: impl FnMut(usize) -> Result<()>) -> Result<f64> {
    // The first run compiles the kernels.
    run(1)?;
    let mut best = 0f64;
    for units in (0..=DOUBLINGS).map(|doublings| 1 << doublings) {
        let start = Instant::now();
        run(units)?;
        let seconds = start.elapsed().as_secs_f64();
        best = best.max(units as f64 * operations / seconds);
        // One slow run may have been disturbed, so there is always a second.
        if seconds > LONG_ENOUGH_SECONDS && units > 1 {
            break;
        }
    }
    Ok(best)
}
