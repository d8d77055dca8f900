//! `cnp bench`: checks that the devices agree with the reference, then times them.

mod kernels;
mod report;
mod runner;
mod timing;
pub mod tune;
mod workload;

use anyhow::{Context, Result};
use cnp_wgpu::internal::batch::Packer;
use cnp_wgpu::internal::data::gp;
use cnp_wgpu::internal::device::gpu_of;
use cnp_wgpu::internal::gpu::{self, Gpu};
use cnp_wgpu::internal::train::recipe;
use cnp_wgpu::{Aggregate, Device, Protocol, Random};
use rayon::prelude::*;
use report::{REFERENCE, Report, Row};
use runner::{Runner, agreement};
use timing::Timing;
use workload::{Case, RASTER, STANDARD, Task, Workload};

use super::messages::{announce, note, warn};
use super::usage;
use super::values::aggregates;

pub const EXAMPLES: &str = "\
Examples:
  Every device on the five standard workloads:
    cnp bench
  Your own sizes (series x context x targets), on the CPU:
    cnp bench --device cpu --workload train:32x20x100 --aggregate local
  The built-in general on a raster of a million cells:
    cnp bench --workload raster
  The same on a map with 20,000 points and as many targets:
    cnp bench --general --workload predict:1x20000x20000";

#[derive(clap::Args)]
pub struct Args {
    /// One device, named as for other commands [default: all of them, and the f64 reference]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// train-small, train-image, train-large, predict-curve, predict-bulk, raster, or sizes such as train:64x8x16
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    workload: Vec<Workload>,
    /// One aggregate [default: the plain mean, and on smaller workloads the local mean too]
    #[arg(long, value_parser = aggregates())]
    aggregate: Option<Aggregate>,
    /// Time to spend on each measurement
    #[arg(long, default_value_t = 1.0, value_parser = seconds)]
    seconds: f64,
    /// Time each GPU kernel of a training step, and the 128-wide linear kernel
    #[arg(long, group = "part")]
    kernels: bool,
    /// Time every choice of tile on the GPU, then each kernel
    #[arg(long, group = "part")]
    sweep: bool,
    /// Time the built-in `general` on a map [default workloads: predict-bulk and raster]
    #[arg(long, group = "part", conflicts_with = "aggregate")]
    general: bool,
    /// Time one series of 10 to a million points
    #[arg(long, group = "part", conflicts_with = "workload")]
    curve: bool,
    /// Time drawing batches of GP curves, on all cores
    #[arg(long, group = "part", conflicts_with_all = ["workload", "device", "aggregate"])]
    draw: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|seconds| (0.0..=3600.0).contains(seconds)).ok_or("give a number from 0 to 3600")
}

impl Args {
    /// Returns the cases to time: the workloads asked for, or else the standard ones, with each aggregate.
    fn cases(&self, large_too: bool) -> impl Iterator<Item = Result<Case>> {
        let workloads = match self.workload[..] {
            _ if self.curve => Workload::cost_curve(),
            [] => STANDARD
                .map(|(_, workload)| workload)
                .into_iter()
                .filter(|w| large_too || !w.is_large())
                .collect(),
            _ => self.workload.clone(),
        };
        workloads.into_iter().flat_map(|workload| {
            let local = self.aggregate.is_none()
                && !workload.is_large()
                && !self.curve
                && workload.task != Task::Raster;
            let aggregates = [self.aggregate.or(Some(Aggregate::Mean)), local.then_some(Aggregate::Local)];
            aggregates.into_iter().flatten().map(move |aggregate| Case::new(workload, aggregate))
        })
    }

    /// Opens and announces the devices to time.
    fn devices(&self) -> Result<Vec<Device>> {
        let devices = match self.device.as_deref().or((self.kernels || self.sweep).then_some("gpu")) {
            Some(name) => vec![Device::select(name)?],
            None => {
                let opened = Device::gpus().into_iter().filter_map(|gpu| gpu.map_err(warn).ok());
                [Device::cpu()].into_iter().chain(opened).collect()
            }
        };
        devices.iter().for_each(announce);
        Ok(devices)
    }
}

struct Bench {
    report: Report,
    seconds: f64,
}

/// A device to time, with the label of its tile if that was chosen for a sweep.
type Contender = (Option<String>, Device);

pub fn run(args: &Args) -> Result<()> {
    let mut bench = Bench { report: Report::new(args.json), seconds: args.seconds };
    if args.draw {
        [Protocol::Notebook, Protocol::Rbf].into_iter().try_for_each(|protocol| bench.draw(protocol))?;
    } else if args.kernels || args.sweep {
        let devices = args.devices()?;
        let gpu = gpu_of(&devices[0]).ok_or(usage("kernels and tiles need a GPU: try --device gpu"))?;
        if args.kernels && args.workload.iter().any(|workload| workload.task != Task::Train) {
            note("--kernels times training steps, and skips a predict workload");
        }
        if args.sweep {
            bench.sweep(args, gpu)?;
        }
        bench.linear(gpu, &gpu.kernels.tiles.many.to_string())?;
        for case in args.cases(gpu::is_hardware(&gpu.device.adapter_info())) {
            let case = case?;
            if case.workload.task == Task::Train {
                bench.each_kernel(gpu, &case)?;
            }
        }
    } else {
        let devices: Vec<Contender> = args.devices()?.into_iter().map(|device| (None, device)).collect();
        let mut compare = |case: Result<Case>| bench.compare(&case?, &devices, args.device.is_none());
        if args.general {
            let usual = [STANDARD[4].1, RASTER.1].into_iter().filter(|_| args.workload.is_empty());
            args.workload.iter().copied().chain(usual).map(Case::general).try_for_each(&mut compare)?;
        } else {
            args.cases(true).try_for_each(compare)?;
        }
    }
    bench.report.finish()
}

/// Returns the bytes that are allocated on a GPU, if its driver reports them.
fn allocated_bytes(device: &Device) -> Option<u64> {
    let gpu = gpu_of(device)?;
    // Dropped buffers are freed by a wait.
    gpu.wait(None).ok()?;
    gpu.device.generate_allocator_report().map(|report| report.total_allocated_bytes)
}

impl Bench {
    /// Checks and times one case on each contender. Each must agree with the reference on as much of the case as that
    /// can finish, and a GPU must agree with the CPU back end on all of it.
    fn compare(&mut self, case: &Case, contenders: &[Contender], time_reference: bool) -> Result<()> {
        let (workload, aggregate) = (case.workload, case.model.config().aggregate);
        let row = |device: String, operations| Row {
            workload: workload.name(),
            shape: Some(workload.to_string()),
            aggregate: Some(aggregate),
            device,
            points: workload.points(),
            // Solves are not matrix products, and their size depends on the data.
            operations: Some(operations).filter(|_| aggregate != Aggregate::Neighbours),
            ..Row::default()
        };
        let mut part = workload.for_reference();
        if aggregate == Aggregate::Neighbours {
            // Its reference takes a thousand times as long for a target.
            (part.series, part.targets) = (part.series.min(2), part.targets.min(16));
        }
        let part = Case::with(part, case.model.clone());
        let mut reference = Runner::reference(&part)?;
        let expected = reference.results()?;
        if time_reference && part.workload == workload {
            let timing = Timing::measure(self.seconds, |calls| reference.run(calls))?;
            self.report.add(row(REFERENCE.into(), case.reference_operations()), timing)?;
        }
        let any_gpu = contenders.iter().any(|(_, device)| device.is_gpu());
        let on_cpu = any_gpu.then(|| Runner::on(&Device::cpu(), case)?.results()).transpose()?;

        for (tile, device) in contenders {
            let measure = || -> Result<_> {
                let mut error = agreement(
                    &Runner::on(device, &part)?.results()?,
                    &expected,
                    "the reference",
                    case.is_general(),
                )?;
                let before = allocated_bytes(device);
                let mut runner = Runner::on(device, case)?;
                let results = runner.results()?;
                if let Some(on_cpu) = &on_cpu {
                    error = error.max(agreement(&results, on_cpu, "the CPU back end", case.is_general())?);
                }
                let timing = Timing::measure(self.seconds, |calls| runner.run(calls))?;
                let device_bytes =
                    allocated_bytes(device).zip(before).map(|(now, before)| now.saturating_sub(before));
                let row = row(device.to_string(), case.operations());
                Ok((Row { tile: tile.clone(), error: Some(error), device_bytes, ..row }, timing))
            };
            let under = tile.as_ref().map(|tile| format!(" with the {tile}")).unwrap_or_default();
            let (row, timing) =
                measure().with_context(|| format!("{} on {device}{under}", workload.name()))?;
            self.report.add(row, timing)?;
        }
        Ok(())
    }

    /// Times the cases under each choice of tile. By default it takes only the plain mean, since the local mean's
    /// layers are the same kernels.
    fn sweep(&mut self, args: &Args, gpu: &Gpu) -> Result<()> {
        let [layers, gradients] = kernels::tile_choices(gpu);
        for case in args.cases(gpu::is_hardware(&gpu.device.adapter_info())) {
            let case = case?;
            if case.model.config().aggregate == args.aggregate.unwrap_or(Aggregate::Mean) {
                let choices =
                    layers.iter().chain(gradients.iter().filter(|_| case.workload.task == Task::Train));
                let choices: Vec<_> =
                    choices.map(|(tile, gpu)| (Some(tile.clone()), gpu.clone().into())).collect();
                self.compare(&case, &choices, false)?;
            }
        }
        layers.iter().try_for_each(|(tile, gpu)| self.linear(gpu, tile))
    }

    /// Times drawing the batch of one training step of a protocol: the curves, their Cholesky factors and the packing.
    fn draw(&mut self, protocol: Protocol) -> Result<()> {
        const COUNTED: usize = 256;
        let (config, options) = recipe::for_gp(protocol, None);
        let packer = Packer::new(&config);
        let points_in = |steps: usize| -> cnp_wgpu::Result<usize> {
            let draw =
                |step| packer.episodes(&gp::batch(protocol, &mut Random::new(0, step as u64), options.batch));
            (0..steps).into_par_iter().map(|step| Ok(draw(step)?.rows().iter().sum::<usize>())).sum()
        };
        let row = Row {
            workload: format!("draw-{}", protocol.name()),
            shape: Some(format!("{} curves", options.batch)),
            device: Device::cpu().to_string(),
            points: points_in(COUNTED)? / COUNTED,
            ..Row::default()
        };
        self.report.add(row, Timing::measure(self.seconds, |steps| Ok(points_in(steps).map(drop)?))?)
    }
}
