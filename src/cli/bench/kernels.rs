//! The GPU's kernels one by one, and the tiles that the matrix kernels can take.

use anyhow::Result;
use cnp_wgpu::internal::gpu::{Gpu, Replay, Tiles};
use cnp_wgpu::{Column, Config, Device};

use super::Bench;
use super::report::Row;
use super::timing::Timing;
use super::workload::{Case, Task, Workload};

const WIDTH: usize = 128;
const LINEAR_ROWS: usize = 16_384;

/// Returns a label and a copy of the GPU for each choice of tile: first for the layers, and then for the gradients. The
/// other tiles stay as they are.
pub fn tile_choices(gpu: &Gpu) -> [Vec<(String, Gpu)>; 2] {
    let usual = gpu.kernels.tiles;
    let layers = Tiles::LAYER_CHOICES.iter().filter(|tile| tile.fits(&gpu.device.limits())).map(|&tile| {
        let uses = [(usual.few, " (in use for few rows)"), (usual.many, " (in use for many rows)")];
        let uses: String = uses.into_iter().filter(|(used, _)| *used == tile).map(|(_, note)| note).collect();
        (format!("layer {tile}{uses}"), gpu.with_tiles(Tiles { few: tile, many: tile, ..usual }))
    });
    let gradients = Tiles::GRADIENT_CHOICES.iter().map(|&gradient| {
        let used = if gradient == usual.gradient { " (in use)" } else { "" };
        (format!("gradient {gradient}{used}"), gpu.with_tiles(Tiles { gradient, ..usual }))
    });
    [layers.collect(), gradients.collect()]
}

impl Bench {
    /// Times one 128-wide layer with its bias and ReLU, which is the first dispatch of a model with 128 inputs.
    pub fn linear(&mut self, gpu: &Gpu, tile: &str) -> Result<()> {
        let x = (1..WIDTH).map(|index| Column::new(format!("x{index}"))).collect();
        let mut config = Config::new(x, vec![Column::new("y")]);
        (config.encoder, config.decoder) = (vec![WIDTH; 2], Vec::new());
        let case = Case::of(Workload::new(Task::Train, [1, LINEAR_ROWS, 1]), config)?;
        let replay = Replay::new(gpu, &case.model, &case.batch()?)?;
        let [points, ..] = replay.counts;
        let row = Row {
            workload: "linear".into(),
            shape: Some(format!("{points}x{WIDTH}x{WIDTH}")),
            device: Device::from(gpu.clone()).to_string(),
            tile: Some(tile.into()),
            points,
            operations: Some(2 * points * WIDTH * WIDTH),
            ..Row::default()
        };
        self.report.add(row, Timing::measure(self.seconds, |calls| Ok(replay.run(0, calls)?))?)
    }

    /// Times each dispatch of a training step, on as much of the case as the device takes at once.
    pub fn each_kernel(&mut self, gpu: &Gpu, case: &Case) -> Result<()> {
        let replay = Replay::new(gpu, &case.model, &case.batch()?)?;
        let ([context, targets, _], labels) = (replay.counts, replay.labels());
        for (index, label) in labels.iter().enumerate() {
            let row = Row {
                workload: format!("kernels of {}", case.workload.name()),
                shape: Some(format!("{context} context and {targets} target rows")),
                aggregate: Some(case.model.config().aggregate),
                device: Device::from(gpu.clone()).to_string(),
                kernel: Some(format!("{:02} {label}", index + 1)),
                points: context + targets,
                ..Row::default()
            };
            // A step has dozens of dispatches, so each gets a tenth of the time.
            self.report
                .add(row, Timing::measure(self.seconds / 10.0, |calls| Ok(replay.run(index, calls)?))?)?;
        }
        Ok(())
    }
}
