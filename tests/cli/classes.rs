//! Classes, and tables of many columns, with no training.

use approx::assert_abs_diff_eq;
use cnp_wgpu::Random;

use crate::support::{Folder, rmse, table};

fn soil(east: f64, north: f64) -> &'static str {
    match (east < 0.5, north < 0.5) {
        (true, _) => "sand",
        (false, true) => "clay",
        (false, false) => "peat",
    }
}

fn soils() -> Folder {
    let mut random = Random::new(0, 0);
    table("east,north,soil,wet", 400, |_| {
        let [east, north] = [(); 2].map(|()| random.uniform(0.0, 1.0));
        format!("{east},{north},{},{}", soil(east, north), east + north)
    })
}

#[test]
fn a_map_of_classes_has_labels_and_probabilities_beside_a_number() {
    let folder = soils();
    folder.write("at.csv", "east,north\n0.2,0.5\n0.8,0.2\n0.8,0.8\n0.9,0.5\n");
    let run = folder
        .run("predict general t.csv --x east,north --y soil,wet --categorical soil --at at.csv")
        .succeeds();
    assert_eq!(run.column("soil_class")[..3], ["sand", "clay", "peat"]);
    let [clay, peat, sand] = ["clay", "peat", "sand"].map(|label| run.numbers(&format!("soil_p_{label}")));
    assert!(sand[0].min(clay[1]).min(peat[2]) > 0.95 && sand[3] < 0.05, "{run:#?}");
    (0..4).for_each(|row| assert_abs_diff_eq!(clay[row] + peat[row] + sand[row], 1.0, epsilon = 1e-9));
    assert_abs_diff_eq!(run.numbers("wet_mean")[2], 1.6, epsilon = 0.02);
}

#[test]
fn classes_are_scored_but_not_sampled() {
    let (folder, flags) = (soils(), "general t.csv --x east,north --y soil --categorical soil");
    let run = folder.run(&format!("eval {flags} --draws 3 --json")).succeeds();
    let scores: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    assert!(scores["log_likelihood"].as_f64().unwrap() > -0.25, "{scores}");
    folder.run(&format!("sample {flags}")).fails(2, &["outputs that are numbers"]);
    folder
        .run("predict general t.csv --x east,north --y wet --categorical wet")
        .fails(1, &["2 to 64 labels"]);
}

#[test]
fn a_class_is_filled_with_its_own_labels_and_can_be_filled_again() {
    let mode = |x: f64| {
        if x % 24.0 < 8.0 {
            "0"
        } else if x % 24.0 < 18.0 {
            "5"
        } else {
            "2"
        }
    };
    let folder =
        table("x,mode", 480, |x| format!("{x},{}", if (200.0..230.0).contains(&x) { "" } else { mode(x) }));
    let run = folder.run("fill t.csv --categorical mode").succeeds();
    assert_eq!(run.column("mode"), Vec::from_iter((0..480).map(|x| mode(x.into()))));
    assert_eq!(run.column("mode_p_5").iter().filter(|cell| !cell.is_empty()).count(), 30);
    folder.write("filled.csv", &run.stdout);
    assert_eq!(
        folder.run("fill filled.csv --categorical mode").succeeds().says(&["redoing 30"]).stdout,
        run.stdout
    );
}

#[test]
fn a_law_is_found_among_a_hundred_columns() {
    let names = |count: usize| Vec::from_iter((0..count).map(|column| format!("c{column}"))).join(",");
    let (mut random, header) = (Random::new(0, 0), format!("{},y,truth", names(101)));
    let folder = table(&header, 1600, |row| {
        let x = Vec::from_iter((0..101).map(|_| random.normal()));
        let truth = x[90] - x[40] + x[7].abs();
        let y = if row < 1500.0 { (truth + 0.1 * random.normal()).to_string() } else { String::new() };
        format!("{},{y},{truth}", Vec::from_iter(x.iter().map(f64::to_string)).join(","))
    });
    let run = folder.run(&format!("predict general t.csv --x {} --y y", names(100))).succeeds();
    let error = rmse(run.numbers("y_mean").iter().zip(run.numbers("truth")).skip(1500).map(|(a, b)| a - b));
    assert!(error < 0.35, "{error}");
    folder.run(&format!("predict general t.csv --x {} --y y", names(101))).fails(1, &["1 to 100 x columns"]);
}

#[test]
fn a_plane_in_many_columns_is_found_from_few_rows() {
    let mut random = Random::new(0, 0);
    let names = Vec::from_iter((0..30).map(|column| format!("c{column}"))).join(",");
    let folder = table(&format!("{names},y,truth"), 500, |row| {
        let x = Vec::from_iter((0..30).map(|_| random.normal()));
        let truth: f64 = x.iter().sum();
        let y = if row < 400.0 { (truth + 0.1 * random.normal()).to_string() } else { String::new() };
        format!("{},{y},{truth}", Vec::from_iter(x.iter().map(f64::to_string)).join(","))
    });
    let run = folder.run(&format!("predict general t.csv --x {names} --y y")).succeeds();
    assert!(
        rmse(run.numbers("y_mean").iter().zip(run.numbers("truth")).skip(400).map(|(a, b)| a - b)) < 0.15
    );
}
