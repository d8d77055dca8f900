//! `cnp eval general` on surveys: what it hides, the scores by distance, groups, residuals and the baselines.

use std::collections::{HashMap, HashSet};

use cnp_wgpu::Random;
use serde_json::Value;

use super::{close, score};
use crate::support::{Folder, Run, rmse, table};

type Place = Vec<f64>;

/// Returns a smooth random field of unit variance, whose features are about `length` wide.
fn field(length: f64, random: &mut Random) -> impl Fn(&[f64]) -> f64 + use<> {
    let wave = |_| ([(); 3].map(|()| random.normal() / length), random.uniform(0.0, 6.3));
    let waves = Vec::from_iter((0..200).map(wave));
    move |place| {
        let height = |(rates, phase): &([f64; 3], f64)| {
            (phase + rates.iter().zip(place).map(|(rate, x)| rate * x).sum::<f64>()).cos()
        };
        waves.iter().map(height).sum::<f64>() / 10.0
    }
}

fn scattered(count: usize, random: &mut Random) -> Vec<Place> {
    (0..count).map(|_| vec![random.uniform(0.0, 96.0), random.uniform(0.0, 96.0)]).collect()
}

/// Nine lines, 12 apart. Every second one is shorter by `shortfall` readings.
fn lines(shortfall: u32) -> Vec<Place> {
    let line = |line: u32| {
        (0..=192 - line % 2 * shortfall).map(move |step| vec![f64::from(step) / 2.0, f64::from(12 * line)])
    };
    (0..9).flat_map(line).collect()
}

/// Each of the `sites` with each whole number below `count` as a third column.
fn stacked(sites: &[Place], count: u32) -> Vec<Place> {
    sites.iter().flat_map(|site| (0..count).map(|third| vec![site[0], site[1], f64::from(third)])).collect()
}

/// Returns a folder with the readings as `t.csv` and a map's true values as `map.csv`, and the flags for their columns.
fn survey(places: &[Place], length: f64) -> (Folder, String) {
    let (mut random, folder) = (Random::new(7, 0), Folder::new());
    let (field, columns) = (field(length, &mut random), ["a", "b", "c"][..places[0].len()].join(","));
    let mut map = scattered(600, &mut random);
    for place in &mut map {
        place.extend(&places[random.integer(0, places.len() - 1)][2..]);
    }
    for (name, places) in [("t.csv", places), ("map.csv", &map)] {
        let row = |place: &Place| {
            let cells = String::from_iter(place.iter().map(|x| format!("{x},")));
            format!("{cells}{}\n", field(place) + 0.03 * random.normal())
        };
        folder.write(name, format!("{columns},v\n{}", String::from_iter(places.iter().map(row))));
    }
    (folder, format!("--x {columns} --y v"))
}

fn report(folder: &Folder, args: &str) -> Value {
    let run = folder.run(&format!("eval general {args} --json --device cpu")).succeeds();
    serde_json::from_str(&run.stdout).unwrap()
}

/// A CSV file, to read its columns.
pub fn written(folder: &Folder, name: &str) -> Run {
    Run { status: None, stdout: folder.text(name), stderr: String::new() }
}

#[track_caller]
fn assert_tells_the_maps_error(places: &[Place], length: f64, kinds: &[&str]) {
    let (folder, flags) = survey(places, length);
    let [told, map] =
        ["t.csv", "map.csv --observed t.csv"].map(|data| report(&folder, &format!("{data} {flags}")));
    let ratio = score(&told, 0, "model", "rmse") / score(&map, 0, "model", "rmse");
    assert!((1.0 / 1.5..1.5).contains(&ratio), "{ratio} by {}", told["hidden"]);
    assert!(kinds.iter().any(|kind| told["hidden"]["kinds"][kind] == 1), "{}", told["hidden"]);
}

#[test]
fn lines_get_the_error_between_them_whatever_their_lengths() {
    for shortfall in [0, 8] {
        assert_tells_the_maps_error(&lines(shortfall), 7.0, &["thinned_blocks"]);
    }
}

#[test]
fn scattered_points_and_clusters_get_a_maps_error() {
    let mut random = Random::new(1, 0);
    assert_tells_the_maps_error(&scattered(400, &mut random), 5.0, &["tenths"]);
    let centres = scattered(50, &mut random);
    let near = |centre: &Place| Vec::from_iter(centre.iter().map(|x| x + random.normal()));
    let clusters = Vec::from_iter(centres.iter().cycle().take(750).map(near));
    assert_tells_the_maps_error(&clusters, 7.0, &["blocks", "thinned_blocks"]);
}

#[test]
fn stations_and_boreholes_get_the_error_at_a_new_site() {
    let sites = scattered(60, &mut Random::new(2, 0));
    assert_tells_the_maps_error(&[&sites[..]; 8].concat(), 8.0, &["places", "blocks"]);
    assert_tells_the_maps_error(&stacked(&sites, 8), 8.0, &["places", "blocks"]);
}

#[test]
fn bursts_along_one_column_are_hidden_whole_and_a_tables_rows_singly() {
    let bursts = table("x,y", 300, |row| {
        let x = (row / 10.0).floor() * 50.0 + row % 10.0 * 0.37;
        format!("{x},{}", (x / 40.0).sin())
    });
    assert_eq!(report(&bursts, "t.csv --draws 2")["hidden"]["kinds"]["blocks"], 1);
    let mut random = Random::new(3, 0);
    let rows = table("a,b,c,d,y", 60, |row| {
        let [a, b, c, d] = [(); 4].map(|()| row % 3.0 + 0.01 * random.normal());
        format!("{a},{b},{c},{d},{}", a + b)
    });
    let told = report(&rows, "t.csv --x a,b,c,d --draws 1");
    assert_eq!(told["hidden"], serde_json::json!({ "kinds": { "tenths": 1 } }));
    assert_eq!(told["distance_unit"], "standard_deviations");
}

#[test]
fn a_full_grid_is_said_to_be_harder_than_its_map() {
    let grid =
        table("a,b,y", 144, |node| format!("{},{},{}", node % 12.0, (node / 12.0).floor(), node.sin()));
    let text = grid.run("eval general t.csv --x a,b --device cpu").succeeds().stdout;
    for words in
        ["hiding a random tenth", "on average 1 from a hidden value", "probably smaller", "  nearest reading"]
    {
        assert!(text.contains(words), "no {words:?} in {text}");
    }
}

#[test]
fn errors_go_by_distance_and_the_baselines_reach_across_lines() {
    let (folder, flags) = survey(&lines(0), 12.0);
    let told = report(&folder, &format!("map.csv --observed t.csv {flags} --residuals r.csv"));
    let found = written(&folder, "r.csv");
    let [a, b, distance, truth, mean, sd, z] =
        ["a", "b", "distance", "truth", "mean", "sd", "z"].map(|name| found.numbers(name));
    let off = |x: f64, step: f64| x - (x / step).round() * step;
    for row in 0..600 {
        close(distance[row], off(a[row], 0.5).hypot(off(b[row], 12.0)));
        close(z[row], (truth[row] - mean[row]) / sd[row]);
    }
    let classes = told["outputs"][0]["by_distance"].as_array().unwrap();
    assert_eq!(classes.iter().map(|class| class["values"].as_u64().unwrap()).sum::<u64>(), 600);
    for class in classes {
        let [least, most] = [0, 1].map(|end| class["distance"][end].as_f64().unwrap());
        let rows = (0..600).filter(|&row| (least..=most).contains(&distance[row]));
        close(
            class["methods"]["model"]["rmse"]["value"].as_f64().unwrap(),
            rmse(rows.map(|row| mean[row] - truth[row])),
        );
    }

    // Between parallel lines, triangulation is a straight line from one to the next.
    let readings = written(&folder, "t.csv").numbers("v");
    let triangulated = rmse((0..600).map(|row| {
        let (below, share) =
            ((b[row] / 12.0) as usize * 193 + (2.0 * a[row]).round() as usize, b[row] % 12.0 / 12.0);
        readings[below] * (1.0 - share) + readings[below + 193] * share - truth[row]
    }));
    let [gp, nearest] =
        ["fitted_gp", "nearest_neighbours"].map(|method| score(&told, 0, method, "rmse") / triangulated);
    assert!(gp < 1.0 && nearest < 1.2, "{gp} {nearest}");
}

#[test]
fn distance_on_a_sphere_is_in_kilometres_across_the_date_line() {
    let folder = Folder::new();
    folder
        .write("seen.csv", "lon,lat,y\n179.5,0,1\n170,5,2\n172,-6,4\n")
        .write("t.csv", "lon,lat,y\n-179.5,0,3\n");
    let told = report(&folder, "t.csv --observed seen.csv --sphere lon,lat");
    assert_eq!(told["distance_unit"], "km");
    close(told["outputs"][0]["by_distance"][0]["distance"][0].as_f64().unwrap(), 6371f64.to_radians());
}

#[test]
fn distance_from_one_line_counts_the_way_across_it() {
    let folder = Folder::new();
    folder.write("seen.csv", "a,b,y\n0,0,1\n1,0,2\n2,0,4\n").write("t.csv", "a,b,y\n5,4,3\n");
    let told = report(&folder, "t.csv --observed seen.csv --x a,b");
    close(told["outputs"][0]["by_distance"][0]["distance"][0].as_f64().unwrap(), 5.0);
}

/// Twelve holes of six samples. They slant, so only their names tell which samples belong together.
fn holes() -> Folder {
    table("hole,a,b,z,y,rock", 72, |row| {
        let (hole, depth) = ((row / 6.0).floor(), row % 6.0);
        let rock = if depth < 3.0 { "clay" } else { "sand" };
        format!(
            "H{hole},{},{},{depth},{},{rock}",
            hole % 4.0 * 9.0 + depth / 9.0,
            hole * 2.3,
            (hole * hole).sin()
        )
    })
}

#[test]
fn groups_are_hidden_whole_and_named_in_the_residuals() {
    let (folder, flags) = (holes(), "t.csv --x a,b,z --y y,rock --categorical rock --groups hole");
    let told = report(&folder, &format!("{flags} --residuals r.csv"));
    assert_eq!((&told["values"], &told["hidden"]["kinds"]["groups"]), (&144.into(), &2.into()));
    let header =
        "hole,a,b,z_input,output,draw,distance,truth,mean,sd,z,true_class,class,probability,log_likelihood\n";
    let found = written(&folder, "r.csv");
    assert!(found.stdout.starts_with(header), "{}", found.stdout);
    let [holes, outputs, draws, truths] =
        ["hole", "output", "draw", "true_class"].map(|name| found.column(name));
    let mut draws_of = HashMap::<_, HashSet<_>>::new();
    for (row, b) in found.numbers("b").into_iter().enumerate() {
        assert_eq!(holes[row], format!("H{}", (b / 2.3).round()));
        assert_eq!(truths[row].is_empty(), outputs[row] == "y");
        draws_of.entry((&holes[row], &outputs[row])).or_default().insert(&draws[row]);
    }
    assert!(draws_of.len() == 24 && draws_of.values().all(|draws| draws.len() == 1));
    assert!(found.numbers("distance").iter().all(|&distance| distance > 2.3));
    close(
        found.numbers("log_likelihood").iter().sum::<f64>() / 144.0,
        told["log_likelihood"].as_f64().unwrap(),
    );

    let run = folder
        .run("eval general t.csv --x a,b --y y --groups hole --residuals r.parquet --device cpu")
        .succeeds();
    assert!(run.stdout.lines().next().unwrap().ends_with("hiding whole groups of \"hole\""), "{run:#?}");
    folder.run("predict general r.parquet --x a,b --y truth --device cpu").succeeds();
}

#[test]
fn groups_and_residuals_that_cannot_work_are_refused() {
    let folder = holes();
    folder.write("blank.csv", folder.text("t.csv").replacen("H1,", ",", 1));
    for (args, status, words) in [
        ("general t.csv --x a,b --y y --groups well", 1, "well"),
        ("general blank.csv --x a,b --y y --groups hole", 1, "line 8"),
        ("general t.csv --x z --y a --series hole --groups hole", 1, "two groups"),
        ("general t.csv --x z --y y --groups hole --horizon 2", 2, "--horizon"),
        ("curves t.csv --x z --y y --groups hole", 2, "`general`"),
        ("general t.csv --x a,b --y y --residuals -", 2, "standard output"),
        ("general t.csv --x a,b --y y --residuals t.csv", 1, "another file"),
        ("gp-rbf --gp rbf --residuals r.csv", 2, "--residuals"),
    ] {
        folder.run(&format!("eval {args} --device cpu")).fails(status, &[words]);
    }
}
