//! `cargo bench --bench host`: a map from a Parquet survey to a GeoTIFF, with the network's time taken out.
//!
//! A stand-in answers every search at once, as a very fast GPU would. What is left is the host's part: reading, indexing,
//! laying out the cells, and turning mixtures into compressed bands.

use std::time::Instant;

use cnp_wgpu::internal::backend::{Backend, Request, State, Step, Ticket};
use cnp_wgpu::internal::batch::Batch;
use cnp_wgpu::internal::device::standing_in;
use cnp_wgpu::internal::reference::cases;
use cnp_wgpu::{Job, Model, Parquet, PredictOptions, Result, Table, Targets};

/// It makes ten million cells of the unit square.
const CELL: f64 = 1.0 / 3163.0;

struct StandIn;

impl Backend for StandIn {
    /// A row has three means, raw sigmas and logits, some padding, and the target's frame. The values vary from cell to cell, so that
    /// they are as hard to compress as real ones.
    fn finish(&mut self, request: &Request, _: Option<Ticket>) -> Result<Vec<f32>> {
        let Request::Search(search) = request else { unreachable!("a large map is only searched") };
        let row = |&[[east, _], [north, _]]: &[[f32; 2]; 2]| {
            let jitter = 1e-13 * (east.to_bits() ^ north.to_bits()).wrapping_mul(0x9e37_79b9) as f32;
            let (mean, sigma) = (0.3 * east * north + jitter, -3.0 + 0.2 * east - 0.1 * north + jitter);
            [
                mean,
                mean,
                mean,
                sigma,
                sigma + 1.0,
                sigma + 2.5,
                3.0,
                2.0 + sigma / 9.0,
                -1.0,
                0.0,
                0.0,
                0.0,
                0.0,
                0.0,
                0.0,
                1.0,
            ]
        };
        Ok(Vec::from_iter(search.places.as_chunks().0.iter().map(row)).into_flattened())
    }

    fn set_parameters(&mut self, _: &[f32]) -> Result<()> {
        Ok(())
    }

    fn gradient(&mut self, _: &Batch) -> Result<Vec<f32>> {
        unreachable!("nothing is trained")
    }

    fn train(&mut self, _: &[Step]) -> Result<()> {
        unreachable!("nothing is trained")
    }

    fn losses(&mut self) -> Result<Vec<f32>> {
        unreachable!("nothing is trained")
    }

    fn state(&mut self) -> Result<State> {
        unreachable!("nothing is trained")
    }

    fn restore(&mut self, _: &State) -> Result<()> {
        unreachable!("nothing is trained")
    }
}

fn survey(points: usize, least: f64) -> Result<Table> {
    let field = cases::smooth_field(2, [points, 0], [false; 2], 0);
    let column = |first: usize| Vec::from_iter(field.context().x.iter().copied().skip(first).step_by(2));
    let values = Vec::from_iter(field.context().y.iter().map(|value| value.max(least)));
    Table::new().with_numbers("east", column(0))?.with_numbers("north", column(1))?.with_numbers("y", values)
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [input, output] = ["survey.parquet", "map.tif"].map(|name| folder.path().join(name));
    let mut options = PredictOptions::default();
    options.columns.x = vec!["east".into(), "north".into()];
    options.targets = Targets::Cell(CELL);
    let surveys = [
        ("10,000 readings", 10_000, f64::MIN),
        ("a million readings", 1_000_000, f64::MIN),
        ("10,000 readings, of which many lie on a bound", 10_000, 0.0),
    ];
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    for (name, points, least) in surveys.into_iter().filter(|(name, ..)| name.ends_with(&filter)) {
        survey(points, least)?.write_parquet(&options.columns, &mut std::fs::File::create(&input)?)?;
        let mut times = [0.0; 3];
        for seconds in &mut times {
            let (start, mut job) = (Instant::now(), Job::new(&standing_in(|| Box::new(StandIn))));
            job.predict_geotiff(
                &Model::general(),
                &Parquet::open(&input)?,
                &options,
                &mut std::fs::File::create(&output)?,
            )?;
            *seconds = start.elapsed().as_secs_f64();
        }
        times.sort_by(f64::total_cmp);
        let megabytes = output.metadata()?.len() >> 20;
        println!(
            "{name}: {:.2} s, or {:.1} million cells a second, into {megabytes} MiB",
            times[1],
            1e-6 / CELL.powi(2) / times[1]
        );
    }
    Ok(())
}
