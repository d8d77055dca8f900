//! The self-test and a short benchmark, one step in each frame. The checks are internal to the library: an app needs none of this.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cnp_wgpu::embed::{Canvas, Context, Network, Readback};
use cnp_wgpu::internal::reference::cases;
use cnp_wgpu::internal::reference::recorded::Measure;
use cnp_wgpu::internal::reference::selftest::{self, Check};
use cnp_wgpu::wgpu::{TextureFormat, TextureUsages};
use cnp_wgpu::{Error, Result};
use eframe::egui_wgpu::RenderState;

use crate::map;

/// A round is timed only to within a frame, so rounds grow until one takes this long.
const ROUND_SECONDS: f64 = 0.3;
const LARGEST_SIDE: u32 = 2048;
const CELLS_A_POINT: u32 = 100;

pub struct Report {
    pub text: String,
    gpu: RenderState,
    /// The checks that are still to run, last first.
    checks: Vec<Check>,
    failed: usize,
    stage: Stage,
}

enum Stage {
    Ready,
    Checking(Check, Readback, Measure),
    Timing(Box<Round>),
    Done,
}

/// One timed drawing of a square raster.
struct Round {
    network: Network,
    context: Context,
    canvas: Canvas,
    side: u32,
    /// Its start, and the flag of its end.
    running: Option<(f64, Arc<AtomicBool>)>,
}

impl Round {
    fn new(gpu: &RenderState, network: Network, side: u32) -> Result<Box<Self>> {
        let field = cases::smooth_field(2, [(side * side / CELLS_A_POINT) as usize, 0], [false; 2], 0);
        let canvas = network.canvas(&map::texture(
            &gpu.device,
            side,
            TextureFormat::Rg32Float,
            TextureUsages::COPY_DST,
        ))?;
        Ok(Box::new(Self {
            context: network.context_from(field.context())?,
            network,
            canvas,
            side,
            running: None,
        }))
    }
}

impl Report {
    pub fn new(gpu: &RenderState) -> Self {
        let info = gpu.adapter.get_info();
        let text = format!(
            "device: {} ({:?}, {:?}) {}\n\n{}\n",
            info.name,
            info.backend,
            info.device_type,
            info.driver,
            selftest::titles()
        );
        let checks = Check::all()
            .expect("the checks' models are valid")
            .into_iter()
            .filter(Check::is_recorded)
            .rev()
            .collect();
        Self { text, gpu: gpu.clone(), checks, failed: 0, stage: Stage::Ready }
    }

    pub fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Done)
    }

    pub fn advance(&mut self, now: f64) {
        let stage = std::mem::replace(&mut self.stage, Stage::Done);
        self.stage = self.next(stage, now).unwrap_or_else(|error: Error| {
            self.text += &format!("FAILED: {error}\n");
            Stage::Done
        });
    }

    fn next(&mut self, stage: Stage, now: f64) -> Result<Stage> {
        match stage {
            Stage::Ready => self.start_next(),
            Stage::Checking(check, mut readback, measure) => {
                let Some(results) = readback.take()? else {
                    return Ok(Stage::Checking(check, readback, measure));
                };
                let (passed, line) = check.verdict(Ok(measure(&results)));
                self.failed += usize::from(!passed);
                self.text += &(line + "\n");
                Ok(Stage::Ready)
            }
            Stage::Timing(round) => self.time(round, now),
            Stage::Done => Ok(Stage::Done),
        }
    }

    /// Starts the next check or, once all have passed, the benchmark.
    fn start_next(&mut self) -> Result<Stage> {
        let device = &self.gpu.device;
        if let Some(check) = self.checks.pop() {
            let mut recorded = check.record(device)?;
            let mut readback = Readback::new(device, recorded.results.size() as usize / 4);
            readback.request(&mut recorded.encoder, recorded.results.slice(..))?;
            self.gpu.queue.submit([recorded.encoder.finish()]);
            return Ok(Stage::Checking(check, readback, recorded.measure));
        }
        if self.failed > 0 {
            self.text += &format!("\nFAILED: {} checks disagree with the reference\n", self.failed);
            return Ok(Stage::Done);
        }
        self.text += &format!("\nPASSED\n\ngeneral on a raster, with {CELLS_A_POINT} cells for each point\n");
        Round::new(&self.gpu, map::network(device)?, 64).map(Stage::Timing)
    }

    fn time(&mut self, mut round: Box<Round>, now: f64) -> Result<Stage> {
        let side = round.side;
        let Some((start, is_done)) = &round.running else {
            let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
            round.network.draw(
                &mut encoder,
                &round.context,
                &round.canvas,
                [0.0; 2],
                [1.0 / side as f32; 2],
            )?;
            round.running = Some((now, map::submit(&self.gpu.queue, encoder)));
            return Ok(Stage::Timing(round));
        };
        if !is_done.load(Ordering::Relaxed) {
            return Ok(Stage::Timing(round));
        }
        let seconds = now - start;
        let rate = f64::from(side * side) / seconds;
        self.text +=
            &format!("{side:>4} x {side:<4} {:>7.0} ms {rate:>11.0} cells a second\n", 1e3 * seconds);
        // The first round may include the driver's compiling, so it is never the last.
        if (seconds > ROUND_SECONDS && side > 64) || side == LARGEST_SIDE {
            return Ok(Stage::Done);
        }
        Round::new(&self.gpu, round.network, 2 * side).map(Stage::Timing)
    }
}
