//! `cnp tune`: times the tiles on one adapter, checks the fastest, and keeps them.

use std::time::Instant;

use anyhow::{Context, Result};
use cnp_wgpu::internal::device::gpu_of;
use cnp_wgpu::internal::gpu::{Cache, Gpu, Tile, Tiles};
use cnp_wgpu::{Aggregate, Device};

use super::runner::{Runner, agreement};
use super::timing::Timing;
use super::workload::{Case, Task, Workload};
use crate::cli::messages::{announce, warn};
use crate::cli::output::print;
use crate::cli::usage;

/// The time allowed for each of the three choices. No tile is started after it has run out.
const SECONDS: f64 = 12.0;
/// A tile must take less than this share of the usual tile's time, so that noise in the timings does not choose it.
const MARGIN: f64 = 0.97;

#[derive(clap::Args)]
pub struct Args {
    /// gpu (the best adapter), or part of a name from `cnp devices`
    #[arg(long, value_name = "NAME", default_value = "gpu")]
    device: String,
    /// Go back to the usual tiles, and have --device auto measure the GPU again
    #[arg(long)]
    forget: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let device = Device::select(&args.device)?;
    let gpu = gpu_of(&device).ok_or(usage("only a GPU has tiles to tune: try --device gpu"))?;
    announce(&device);
    let cache = Cache::of(&gpu.device).context("there is no folder for caches: name one in CNP_CACHE")?;
    let unwritable =
        || format!("cannot write {}: name another folder in CNP_CACHE", cache.path("tiles").display());
    if args.forget {
        cache.clear().with_context(unwritable)?;
        return print("the usual tiles are in use, and --device auto will measure again");
    }

    // A software adapter is as busy with a few rows as a large chip with many.
    let [few, many] =
        if device.is_hardware_gpu() { [[32, 80, 32], [64, 256, 256]] } else { [[4, 16, 16], [2, 128, 128]] };
    let (usual, limits) = (Tiles::for_device(&gpu.device), gpu.device.limits());
    let layers = Vec::from_iter(Tiles::LAYER_CHOICES.into_iter().filter(|tile| tile.fits(&limits)));
    let layer = |tile| Tiles { few: tile, many: tile, ..usual };
    let tiles = {
        let few = fastest(gpu, "layers over few rows", few, usual.few, &layers, layer)?;
        let best = fastest(gpu, "layers over many rows", many, usual.many, &layers, layer)?;
        let with = |gradient| Tiles { gradient, ..layer(best) };
        Tiles {
            few,
            many: best,
            gradient: fastest(gpu, "weight gradients", many, usual.gradient, &Tiles::GRADIENT_CHOICES, with)?,
        }
    };
    for tile in [tiles.few, tiles.many] {
        check(&gpu.with_tiles(Tiles { few: tile, many: tile, ..tiles }).into())
            .with_context(|| format!("nothing is kept, since the tile {tile} fails"))?;
    }
    // The rates that `auto` has kept were measured under other tiles.
    let path = cache.clear().and_then(|()| cache.write_tiles(tiles)).with_context(unwritable)?;
    print(format_args!("those marked * agree with the reference, and are kept in {}", path.display()))
}

/// Times a training step of these sizes under each choice, the usual one first. It prints the times and returns the
/// best tile.
fn fastest(
    gpu: &Gpu,
    what: &str,
    sizes: [usize; 3],
    usual: Tile,
    choices: &[Tile],
    tiles: impl Fn(Tile) -> Tiles,
) -> Result<Tile> {
    let (case, start) = (Case::new(Workload::new(Task::Train, sizes), Aggregate::Mean)?, Instant::now());
    let time = |tile| -> Result<f64> {
        let mut runner = Runner::on(&gpu.with_tiles(tiles(tile)).into(), &case)?;
        runner.run(1)?;
        Ok(Timing::measure(0.2, |calls| runner.run(calls))?.median_seconds)
    };
    let mut times = vec![(usual, time(usual)?)];
    for &tile in choices.iter().filter(|&&tile| tile != usual) {
        match (start.elapsed().as_secs_f64() < SECONDS).then(|| time(tile)) {
            Some(Ok(seconds)) => times.push((tile, seconds)),
            Some(Err(error)) => warn(format_args!("the tile {tile} is left out: {error}")),
            None => {}
        }
    }
    let better = times.iter().filter(|(_, seconds)| *seconds < MARGIN * times[0].1);
    let best = better.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(usual, |(tile, _)| *tile);
    print(format_args!(
        "{what}, in a step of {} ({} of {} tiles timed):",
        case.workload,
        times.len(),
        choices.len()
    ))?;
    for (tile, seconds) in times {
        let (mark, note) =
            (if tile == best { '*' } else { ' ' }, if tile == usual { " (the usual)" } else { "" });
        print(format_args!("{mark} {:9.3} ms  {tile}{note}", 1e3 * seconds))?;
    }
    Ok(best)
}

/// Fails unless the device agrees with the reference, on sizes that are not multiples of a tile.
fn check(device: &Device) -> Result<()> {
    for task in [Task::Train, Task::Predict] {
        let case = Case::new(Workload::new(task, [3, 67, 131]), Aggregate::Mean)?;
        agreement(
            &Runner::on(device, &case)?.results()?,
            &Runner::reference(&case)?.results()?,
            "the reference",
            false,
        )?;
    }
    Ok(())
}
