//! The results: a table that grows as they come, or one JSON object at the end.

use anyhow::Result;
use cnp_wgpu::Aggregate;
use serde::Serialize;

use super::timing::Timing;
use crate::cli::output::print;

/// What one measurement timed, and on which device.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Row {
    pub workload: String,
    pub shape: Option<String>,
    pub aggregate: Option<Aggregate>,
    pub device: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tile: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    pub points: usize,
    pub operations: Option<usize>,
    /// The bytes that the case allocated on a GPU, if its driver reports them.
    pub device_bytes: Option<u64>,
    /// The largest difference found before timing, as a share of the largest value. For `general`'s predictions it is
    /// in their sds, and 99% of them are within it.
    pub error: Option<f64>,
}

#[derive(Serialize)]
struct Timed {
    #[serde(flatten)]
    row: Row,
    #[serde(flatten)]
    timing: Timing,
    points_per_second: f64,
    gflops: Option<f64>,
    /// The reference's time divided by this one.
    speedup: Option<f64>,
}

/// The measurements so far.
pub struct Report {
    json: bool,
    results: Vec<Timed>,
}

/// The name of the f64 reference in the place of a device's.
pub const REFERENCE: &str = "reference";

impl Report {
    pub fn new(json: bool) -> Self {
        Self { json, results: Vec::new() }
    }

    /// Adds a measurement, and prints its line unless the report is JSON.
    pub fn add(&mut self, row: Row, timing: Timing) -> Result<()> {
        let (title, seconds) = (row.title(), timing.median_seconds);
        let group = || self.results.iter().rev().take_while(|earlier| earlier.row.title() == title);
        let reference = group().find(|earlier| earlier.row.device == REFERENCE);
        let timed = Timed {
            points_per_second: row.points as f64 / seconds,
            gflops: row.operations.map(|operations| operations as f64 / seconds / 1e9),
            speedup: reference.map(|reference| reference.timing.median_seconds / seconds),
            row,
            timing,
        };
        if !self.json {
            if self.results.is_empty() {
                print(line(["median", "spread", "a second", "points/s", "GFLOP/s", "speedup", "error"], ""))?;
            }
            if group().next().is_none() {
                print(format_args!("\n{title}"))?;
            }
            print(timed.line())?;
        }
        self.results.push(timed);
        Ok(())
    }

    /// Prints the JSON object, if the report is one.
    pub fn finish(self) -> Result<()> {
        if !self.json {
            return Ok(());
        }
        let (version, threads) = (env!("CARGO_PKG_VERSION"), rayon::current_num_threads());
        print(serde_json::json!({ "version": version, "threads": threads, "results": self.results }))
    }
}

impl Row {
    fn title(&self) -> String {
        let shape = self.shape.as_deref().filter(|shape| *shape != self.workload);
        let aggregate = self.aggregate.map(|aggregate| match aggregate {
            Aggregate::Mean => "plain mean",
            Aggregate::Local => "local mean",
            _ => "neighbours",
        });
        // A tile's or a kernel's own name fills the line, so its device goes here.
        let device = (self.tile.is_some() || self.kernel.is_some()).then_some(&*self.device);
        [Some(&*self.workload), shape, aggregate, device].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl Timed {
    fn line(&self) -> String {
        let Self { row, timing, .. } = self;
        let (seconds, or_blank) = (timing.median_seconds, Option::unwrap_or_default);
        let (scale, unit) = [(1.0, "s"), (1e3, "ms")]
            .into_iter()
            .find(|(scale, _)| seconds * scale >= 1.0)
            .unwrap_or((1e6, "µs"));
        let cells = [
            format!("{} {unit}", digits(seconds * scale)),
            or_blank(timing.spread.map(|spread| format!("±{:.0}%", 100.0 * spread))),
            digits(seconds.recip()),
            digits(self.points_per_second),
            or_blank(self.gflops.map(digits)),
            or_blank(self.speedup.map(|speedup| format!("{}x", digits(speedup)))),
            or_blank(row.error.map(|error| format!("{error:.0e}"))),
        ];
        line(cells, row.tile.as_ref().or(row.kernel.as_ref()).unwrap_or(&row.device))
    }
}

fn line(cells: [impl std::fmt::Display; 7], name: &str) -> String {
    let cells = cells.iter().zip([9, 7, 10, 12, 9, 9, 7]).map(|(cell, width)| format!("{cell:>width$}"));
    format!("{}  {name}", cells.collect::<String>()).trim_end().into()
}

/// Formats a value with three significant digits, or with all the digits of a longer whole part.
fn digits(value: f64) -> String {
    format!("{value:.*}", (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize)
}
