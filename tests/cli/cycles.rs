//! Cycles, trends, helpers, forecasts, leaving out and limits, in the commands that take a model.

use std::f64::consts::TAU;

use approx::assert_abs_diff_eq;
use cnp_wgpu::Random;

use crate::support::{rmse, table};

fn rising(x: f64, period: f64) -> f64 {
    0.5 * x / period + (TAU * x / period + 1.0).sin() + 0.3 * (2.0 * TAU * x / period).cos()
}

#[test]
fn a_line_with_a_cycle_is_continued_for_five_cycles() {
    for (period, rows, jitter, noise) in
        [(24.0, 96, 0.0, 0.0), (17.3, 140, 0.0, 0.02), (12.42, 400, 0.5, 0.05)]
    {
        let mut random = Random::new(0, 0);
        let folder = table("x,y", rows, |x| {
            let x = x + random.uniform(-jitter, jitter);
            format!("{x},{}", rising(x, period) + noise * random.normal())
        });
        let ahead = format!("predict general t.csv --horizon {}", (5.0 * period) as usize);
        let run = folder.run(&ahead).succeeds().says(&["a cycle of", "a trend"]);
        let error = |run: &crate::support::Run| {
            rmse(run.numbers("x").iter().zip(run.numbers("y_mean")).map(|(&x, y)| y - rising(x, period)))
        };
        assert!(error(&run) < 0.1, "{period}: {}", error(&run));
        assert!(error(&folder.run(&format!("{ahead} --period {period}")).succeeds()) < 0.1);
        assert!(error(&folder.run(&format!("{ahead} --period none")).succeeds()) > 0.5);
    }
}

#[test]
fn several_cycles_are_found_and_noise_gets_none() {
    let mut random = Random::new(1, 0);
    let folder = table("x,y,noise", 2000, |x| {
        let y = (TAU * x / 24.0).sin() + 0.7 * f64::from(x % 168.0 >= 120.0) + 0.1 * random.normal();
        format!("{x},{y},{}", random.normal())
    });
    let run = folder
        .run("predict general t.csv --y y,noise --horizon 3")
        .succeeds()
        .says(&["\"y\" has cycles of 24 and 168"]);
    assert!(!run.stderr.contains("noise"), "{}", run.stderr);
    assert!(run.numbers("noise_sd").iter().all(|sd| (0.8..1.4).contains(sd)), "{run:#?}");
}

#[test]
fn forecasts_step_as_the_data_does_and_are_backtested() {
    let folder = table("month,y", 96, |month| {
        format!(
            "{}-{:02}-01,{}",
            2015.0 + (month / 12.0).floor(),
            month % 12.0 + 1.0,
            9.0 + rising(month, 12.0)
        )
    });
    let run = folder
        .run("predict general t.csv --x month --horizon 1y --plot p.svg")
        .succeeds()
        .says(&["cycle of 1y"]);
    assert_eq!(run.column("month"), Vec::from_iter((1..=12).map(|month| format!("2023-{month:02}-01"))));
    assert!(folder.text("p.svg").contains("2018"), "the plot shows the history");
    let run = folder.run("eval general t.csv --x month --horizon 12 --draws 5 --json").succeeds();
    let report: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    let error = |method: &str| report["outputs"][0]["methods"][method]["rmse"]["value"].as_f64().unwrap();
    assert_eq!(report["values"], 60);
    assert_abs_diff_eq!(error("last_cycle"), 0.5, epsilon = 0.03);
    assert!(error("model") < 0.1 && error("last_value") > 0.7, "{report}");
    folder.run("predict general t.csv --x month --horizon 1.5").fails(2, &["whole"]);
    folder.run("predict general t.csv --x month --horizon 1e9").fails(1, &["limit"]);
    folder.run("eval general t.csv --x month --horizon 200").fails(1, &["longer than the horizon"]);
}

#[test]
fn a_window_model_says_where_it_has_only_its_prior() {
    let folder = table("x,y", 200, |x| format!("{x},{}", rising(x, 10.0)));
    folder
        .run("train t.csv --x x --y y --window 10 --steps 5 --encoder 8 --decoder 8 --device cpu -o m")
        .succeeds();
    folder.run("predict m t.csv --horizon 30").succeeds().says(&["from 210 to 229", "only the prior"]);
    assert!(!folder.run("predict m t.csv --horizon 10").succeeds().stderr.contains("prior"));
}

#[test]
fn a_helper_guides_a_map_and_noise_is_left_out() {
    let (mut random, mut truth) = (Random::new(2, 0), Vec::new());
    let folder = table("e,n,river,noise,y", 400, |row| {
        let [e, n, river, noise] = [(); 4].map(|()| random.uniform(0.0, 1.0));
        truth.push((4.0 * e).sin() + n - 3.0 * (river - 0.4).abs());
        format!(
            "{e},{n},{river},{noise},{}",
            if row < 300.0 { truth[row as usize].to_string() } else { String::new() }
        )
    });
    let error = |flags: &str| {
        let run = folder.run(&format!("predict general t.csv --x e,n {flags}")).succeeds();
        rmse(run.numbers("y_mean").iter().zip(&truth).skip(300).map(|(found, truth)| found - truth))
    };
    let alone = error("");
    assert!(
        error("--helpers river,noise --plot p.png") < 0.3 * alone && error("--helpers noise") < 1.02 * alone
    );
    folder.run("eval general t.csv --x e,n --helpers river --draws 2 --joint").succeeds();
    folder.run("predict general t.csv --x e,n --helpers river --grid 5").fails(2, &["--at"]);
    folder.run("predict curves t.csv --x e --helpers river").fails(2, &["general"]);
}

#[test]
fn leaving_out_finds_planted_faults() {
    let mut random = Random::new(3, 0);
    let faults = random.choose(100, 5000);
    let folder = table("x,y", 5000, |x| {
        let fault = if faults.contains(&(x as usize)) { 6.0 * random.normal().signum() } else { 0.0 };
        format!("{x},{}", 20.0 * (x / 50.0).sin() + random.normal() + fault)
    });
    let z = folder.run("predict general t.csv --leave-out").succeeds().numbers("y_z");
    let (found, false_alarms): (Vec<usize>, Vec<usize>) =
        (0..5000).filter(|&row| z[row].abs() > 3.5).partition(|row| faults.contains(row));
    assert!(found.len() >= 90 && false_alarms.len() <= 15, "{} and {}", found.len(), false_alarms.len());
}

#[test]
fn two_faults_in_a_row_do_not_hide_each_other() {
    let mut random = Random::new(6, 0);
    let folder = table("x,y", 300, |x| {
        format!(
            "{x},{}",
            (x / 9.0).sin() + 0.1 * random.normal() + if x == 99.0 || x == 100.0 { 20.0 } else { 0.0 }
        )
    });
    let z = folder.run("predict general t.csv --leave-out").succeeds().numbers("y_z");
    assert_eq!(Vec::from_iter((0..300).filter(|&row| z[row].abs() > 5.0)), [99, 100]);
}

#[test]
fn a_guessed_bound_that_stops_a_trend_and_a_likely_direction_get_warnings() {
    let folder = table("x,y,wind", 100, |x| {
        format!("{x},{},{}", 205.0 - 2.0 * x + (x * x).sin(), (20.0 * x.sin()).rem_euclid(360.0))
    });
    folder.run("predict general t.csv --horizon 20 -q").succeeds().says(&["only guessed", "--bounds y=:"]);
    folder.run("predict general t.csv --y wind -q").succeeds().says(&["--angle wind=360"]);
}

#[test]
fn limits_hold_for_means_quantiles_and_samples() {
    let mut random = Random::new(4, 0);
    let folder = table("x,rain,wind,size", 60, |x| {
        format!(
            "{x},{},{},{}",
            random.normal().max(0.0),
            (5.0 * random.normal()).rem_euclid(360.0),
            random.normal().exp()
        )
    });
    let flags = "t.csv --y rain,wind,size --grid 0.5:80.5:41 --angle wind=360 --log size";
    let found = folder.run(&format!("predict general {flags} --quantiles 0.01,0.99")).succeeds();
    let drawn = folder.run(&format!("sample general {flags} -n 2")).succeeds();
    for (run, ending) in
        [(&found, "mean"), (&found, "q0.01"), (&found, "q0.99"), (&drawn, "1"), (&drawn, "2")]
    {
        let all = |name: &str, holds: fn(f64) -> bool| {
            run.numbers(&format!("{name}_{ending}")).into_iter().all(holds)
        };
        assert!(all("rain", |rain| rain >= 0.0) && all("size", |size| size > 0.0), "{ending}");
        assert!(all("wind", |wind| (0.0..360.0).contains(&wind)), "{ending}");
    }
    assert!(found.numbers("wind_mean")[..25].iter().all(|wind| !(10.0..350.0).contains(wind)), "{found:#?}");
    assert!(found.numbers("size_mean")[..25].iter().all(|&size| size < 5.0), "{found:#?}");
    let free = folder
        .run("predict general t.csv --y rain --bounds rain=: --grid 70:70:1 --quantiles 0.001")
        .succeeds();
    assert!(free.numbers("rain_q0.001")[0] < 0.0);
    let held = folder
        .run("predict curves t.csv --y rain --bounds rain=0:0.5 --quantiles 0.99")
        .succeeds()
        .says(&["outside its --bounds"]);
    assert!(held.numbers("rain_q0.99").iter().all(|&rain| rain <= 0.5));
}

#[test]
fn samples_follow_the_cycle() {
    let mut random = Random::new(5, 0);
    let folder = table("x,y", 400, |x| format!("{x},{}", rising(x, 20.0) + 0.05 * random.normal()));
    let run = folder.run("sample general t.csv --horizon 40 -n 1").succeeds();
    let error = rmse(run.numbers("x").iter().zip(run.numbers("y_1")).map(|(&x, y)| y - rising(x, 20.0)));
    assert!((0.02..0.25).contains(&error), "{error}");
}
