//! `cnp sample` and `cnp suggest`.

use approx::assert_abs_diff_eq;

use crate::samples::{log, timestamp, with_log_model, with_map_model, with_mixed_model, with_model};
use crate::support::{Folder, Run};

fn ask(folder: &Folder, command: &str, observed: &str, flags: &str) -> Run {
    folder.write("in.csv", observed).run(&format!("{command} model in.csv --device cpu {flags}")).succeeds()
}

/// Each row's samples of one column.
fn samples(run: &Run, column: &str, count: usize) -> Vec<Vec<f64>> {
    let curves: Vec<Vec<f64>> =
        (1..=count).map(|sample| run.numbers(&format!("{column}_{sample}"))).collect();
    (0..curves[0].len()).map(|row| curves.iter().map(|curve| curve[row]).collect()).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn covariance(a: &[f64], b: &[f64]) -> f64 {
    mean(&a.iter().zip(b).map(|(a, b)| a * b).collect::<Vec<_>>()) - mean(a) * mean(b)
}

fn correlation(a: &[f64], b: &[f64]) -> f64 {
    covariance(a, b) / (covariance(a, a) * covariance(b, b)).sqrt()
}

#[test]
fn a_lone_target_follows_the_prediction() {
    let (folder, observed) = (with_model(), "hour,level\n2,12\n7,\n");
    let rows = samples(&ask(&folder, "sample", observed, "-n 400"), "level", 400);
    assert_eq!(rows[0], [12.0; 400]);
    let predicted = ask(&folder, "predict", observed, "");
    let (expected, sd) = (predicted.numbers("level_mean")[1], predicted.numbers("level_sd")[1]);
    assert_abs_diff_eq!(mean(&rows[1]), expected, epsilon = 0.2 * sd);
    assert_abs_diff_eq!(covariance(&rows[1], &rows[1]).sqrt() / sd, 1.0, epsilon = 0.15);
}

#[test]
fn a_curve_keeps_the_level_that_it_drew() {
    // With nothing observed, a site's level is the one great unknown; independent draws would not share it.
    let rows = samples(&ask(&with_model(), "sample", "hour,level\n", "--grid 0:11:60 -n 60"), "level", 60);
    for row in 1..60 {
        assert!(correlation(&rows[0], &rows[row]) > 0.8, "row {row}");
    }
}

#[test]
fn a_curve_runs_on_across_a_windows_edge() {
    let flags = "--grid 2024-03-05T23:00:2024-03-06T00:00:2 -n 60";
    let rows = samples(&ask(&with_log_model(), "sample", "time,temp\n", flags), "temp", 60);
    assert!(correlation(&rows[0], &rows[1]) > 0.6, "{}", correlation(&rows[0], &rows[1]));
}

#[test]
fn the_seed_fixes_each_sample_whatever_their_number() {
    let folder = with_model();
    let second = |flags: &str| {
        ask(&folder, "sample", "hour,level\n2,12\n", &format!("--grid 0:11:5 {flags}")).numbers("level_2")
    };
    let first = second("--seed 3 -n 2");
    assert_eq!(first, second("--seed 3 -n 2"));
    for (&of_two, of_nine) in first.iter().zip(second("--seed 3 -n 9")) {
        assert_abs_diff_eq!(of_two, of_nine, epsilon = 1e-3);
    }
    assert_ne!(first, second("--seed 4 -n 2"));
}

#[test]
fn labels_and_logarithms_are_drawn_in_their_own_terms() {
    let run = ask(&with_mixed_model(), "sample", "hour,flow,tide\n1,30,\n10,,\n5,,falling\n", "-n 20");
    let flows = samples(&run, "flow", 20);
    assert!(flows[0] == [30.0; 20] && flows.concat().iter().all(|&flow| flow > 0.0));
    let expected = |sample: &usize| run.column(&format!("tide_{sample}")) == ["rising", "falling", "falling"];
    assert!((1..=20).filter(expected).count() >= 17);
}

#[test]
fn sampling_refuses_too_little_and_too_much() {
    let folder = with_model();
    folder.write("in.csv", "hour,level\n2,12\n");
    folder.run("sample model in.csv --device cpu").fails(1, &["nothing to draw", "--grid"]);
    folder.run("sample model in.csv --grid 0:1:10000 -n 10000 --device cpu").fails(1, &["limit"]);
}

#[test]
fn suggestions_are_ranked_new_and_distinct() {
    let run = ask(&with_model(), "suggest", "site,hour,level\na,2,12\nb,3,15\nb,4,15\n", "--grid 2:5:4");
    assert_eq!(run.column("site"), ["a", "a", "a", "b", "b"]);
    assert_eq!(run.column("rank"), ["1", "2", "3", "1", "2"]);
    let mut hours = run.says(&["fewer than 3"]).column("hour");
    hours[..3].sort();
    hours[3..].sort();
    assert_eq!(hours, ["3", "4", "5", "2", "5"]);
}

#[test]
fn a_suggestion_goes_to_the_long_gap_and_the_next_takes_it_into_account() {
    // Two days with no reading at all, far apart, and one missing hour among many readings.
    let gaps = (96..120).chain(240..264).chain([30]).map(|hour| format!("{},\n", timestamp(hour)));
    let observed = log((0..30).chain(31..60)) + &gaps.collect::<String>();
    let times = ask(&with_log_model(), "suggest", &observed, "-k 2").column("time");
    let mut days: Vec<&str> = times.iter().map(|time| &time[..10]).collect();
    days.sort_unstable();
    assert_eq!(days, ["2024-03-05", "2024-03-11"]);
}

#[test]
fn suggestions_default_to_the_models_range() {
    let run = ask(&with_mixed_model(), "suggest", "hour,flow,tide\n1,30,rising\n", "-k 11")
        .says(&["--grid 0:11:12"]);
    assert_eq!(run.numbers("hour").iter().sum::<f64>(), 65.0);
    let folder = with_map_model();
    let observed = "hour,level,flow,tide\n1,12,30,rising\n";
    assert_eq!(ask(&folder, "suggest", observed, "--grid 0:11:12,8:20:13").numbers("level").len(), 3);
    folder.run("suggest model in.csv --device cpu").fails(2, &["--grid or --at"]);
}

#[test]
fn no_command_that_answers_replaces_one_of_its_inputs() {
    let folder = Folder::new();
    folder.write("seen.csv", "x,y\n1,2\n2,\n3,1\n").write("at.csv", "x\n5\n");
    for command in ["predict", "sample", "suggest"] {
        for output in ["seen.csv", "./at.csv"] {
            folder
                .run(&format!("{command} curves seen.csv --at at.csv -o {output}"))
                .fails(1, &["another name"]);
        }
    }
    assert_eq!(folder.text("at.csv"), "x\n5\n");
}
