//! The steps that `--horizon` takes, and their helpers.

use approx::assert_abs_diff_eq;
use cnp_wgpu::Random;

use crate::support::{Folder, table};

/// The working days from Monday, 1 July 2024, to Friday the 26th.
fn weekdays() -> Folder {
    table("x,y", 20, |row| {
        format!("2024-07-{:02},{}", 1.0 + row + 2.0 * (row / 5.0).floor(), 30.0 + row % 5.0)
    })
}

#[test]
fn a_forecast_skips_the_weekends_of_a_log_that_has_none() {
    let folder = weekdays();
    let week = ["2024-07-29", "2024-07-30", "2024-07-31", "2024-08-01", "2024-08-02", "2024-08-05"];
    for (flags, days) in [("predict --horizon 6", 6), ("predict --horizon 7d", 5), ("sample --horizon 1d", 1)]
    {
        let run = folder.run(&format!("{flags} general t.csv")).succeeds().says(&["Saturdays and Sundays"]);
        assert_eq!(run.column("x"), week[..days], "{flags}");
    }
    folder.run("predict general t.csv --horizon 1e12").fails(1, &["limit"]);
}

#[test]
fn a_backtest_counts_the_same_steps() {
    for horizon in ["5", "7d"] {
        let run =
            weekdays().run(&format!("eval general t.csv --horizon {horizon} --draws 3 --json")).succeeds();
        let scores: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!(scores["values"], 15, "{horizon}");
    }
}

#[test]
fn each_series_keeps_its_own_hours() {
    let folder = table("series,x,y", 2 * 5 * 24, |row| {
        let (is_shop, day, hour) = (row < 120.0, 1.0 + (row % 120.0 / 24.0).floor(), row % 24.0);
        let sales = if is_shop && !(10.0..16.0).contains(&hour) { String::new() } else { hour.to_string() };
        format!("{},2024-07-{day:02}T{hour:02}:30+02:00,{sales}", if is_shop { "shop" } else { "web" })
    });
    let run = folder.run("predict general t.csv --horizon 1d").succeeds().says(&["some times of day"]);
    let times = run.column("x");
    assert_eq!(times.len(), 6 + 24);
    assert!(times[0].contains("06T10:30") && times[5].contains("06T15:30"), "{times:?}");
}

#[test]
fn helpers_come_from_the_rows_after_the_last_reading() {
    let (mut random, mut heat) = (Random::new(0, 0), Vec::new());
    let folder = table("x,y,heat", 205, |x| {
        heat.push(random.normal());
        let helper = heat[x as usize];
        format!("{x},{},{helper}", if x < 200.0 { (50.0 + 4.0 * helper).to_string() } else { String::new() })
    });
    let run = folder.run("predict general t.csv --helpers heat --horizon 4 --strict --plot p.svg").succeeds();
    assert_eq!(run.numbers("x"), [200.0, 201.0, 202.0, 203.0]);
    for (mean, heat) in run.numbers("y_mean").into_iter().zip(&heat[200..]) {
        assert_abs_diff_eq!(mean, 50.0 + 4.0 * heat, epsilon = 0.5);
    }
    let longer = folder.run("predict general t.csv --helpers heat --horizon 7").succeeds();
    let sds = longer.says(&["2 of the 7 steps", "first at 205"]).numbers("y_sd");
    assert!(sds[5] > 3.0 * sds[4], "{sds:?}");
    folder
        .run("predict general t.csv --y heat --helpers y --horizon 3")
        .fails(2, &["after the last reading"]);
}
