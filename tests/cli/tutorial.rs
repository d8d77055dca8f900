//! Runs the commands of the manual's guides as they are written.

use crate::support::{Folder, Run};

fn follow(page: &str) -> Folder {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.path("examples/data")).unwrap();
    folder.write("examples/data/stations.csv", include_str!("../../examples/data/stations.csv"));
    folder.write("examples/data/survey.csv", include_str!("../../examples/data/survey.csv"));
    folder.write("examples/data/fields.geojson", include_str!("../../examples/data/fields.geojson"));
    folder.write("examples/data/terrain.tif", include_bytes!("../../examples/data/terrain.tif"));
    let blocks = page.split("```").filter_map(|block| block.strip_prefix("sh"));
    for command in blocks.flat_map(|block| block.trim().lines()) {
        let run = folder.run(command.strip_prefix("cnp ").unwrap()).succeeds();
        assert!(!run.stderr.contains("warning"), "{command}: {}", run.stderr);
    }
    folder
}

/// A CSV file that a guide wrote, as if it had been printed.
fn written(folder: &Folder, name: &str) -> Run {
    Run { status: Some(0), stdout: folder.text(name), stderr: String::new() }
}

#[test]
fn the_mapping_guide_gives_each_field_a_total() {
    let folder = follow(include_str!("../../docs/mapping.md"));
    assert!(folder.bytes("carbon.tif").starts_with(b"II*"));
    let totals = written(&folder, "totals.csv");
    assert_eq!(totals.column("zone"), ["West", "Brook", "Top"]);
    assert!(totals.numbers("carbon_average_sd").iter().all(|sd| (0.003..0.1).contains(sd)), "{totals:?}");
    let report: serde_json::Value = serde_json::from_str(&folder.text("methods.json")).unwrap();
    assert_eq!(report["series"][0]["outputs"][0]["helpers"][0], "height");
    follow(include_str!("../../docs/totals.md"));
}

#[test]
fn the_filling_guide_fills_the_log() {
    let folder = follow(include_str!("../../docs/fill.md"));
    assert!(folder.bytes("stations.png").starts_with(b"\x89PNG"));
    let filled = written(&folder, "filled.csv");
    let ridge = filled.numbers("Ridge");
    assert_eq!(ridge.len(), 42 * 24);
    // Gaps join their neighbours smoothly: no marker is left, and no jump to a general mean.
    let largest_step = ridge.windows(2).map(|pair| (pair[1] - pair[0]).abs()).fold(0.0, f64::max);
    assert!(largest_step < 2.5, "{largest_step}");
}

#[test]
fn the_forecasting_guide_gives_two_days_of_each_station() {
    let folder = follow(include_str!("../../docs/forecast.md"));
    let forecast = written(&folder, "forecast.csv");
    for name in ["Valley_mean", "Ridge_mean", "Lake_mean"] {
        assert_eq!(forecast.numbers(name).len(), 48, "{name}");
    }
    let valley = written(&folder, "valley.csv");
    let (low, high) = (valley.numbers("valley_q0.05"), valley.numbers("valley_q0.95"));
    assert!(low.iter().zip(&high).all(|(low, high)| low < high), "{valley:?}");
}

#[test]
fn the_training_guide_gives_a_model_that_fills_the_log() {
    let folder = follow(include_str!("../../docs/training.md"));
    assert_eq!(written(&folder, "trained.csv").numbers("ridge_filled").len(), 42 * 24);
    assert!(folder.path("tuned.safetensors").exists());
}
