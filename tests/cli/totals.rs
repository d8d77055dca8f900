//! `cnp total`, and `--above`.

use cnp_wgpu::Random;

use crate::support::{Folder, rmse, table};

#[test]
fn readings_are_added_exactly_and_absent_rows_are_predicted() {
    let folder = Folder::new();
    let row = |hour: usize| {
        format!("2024-03-{:02} {:02}:00,{},s{}\n", 1 + hour / 24, hour % 24, hour % 24, hour / 120)
    };
    let rows = (0..240).filter(|hour| !(200..204).contains(hour)).map(row);
    folder.write("t.csv", format!("time,v,shift\n{}", String::from_iter(rows)));
    let run =
        folder.run("total general t.csv --x time --y v --per 1d").succeeds().says(&["4 rows are absent"]);
    assert_eq!((run.column("time")[8].as_str(), run.numbers("rows")), ("2024-03-09", vec![24.0; 10]));
    let (totals, sds) = (run.numbers("v_total"), run.numbers("v_total_sd"));
    assert_eq!((totals[0], sds[0], run.numbers("v_average")[0]), (276.0, 0.0, 11.5));
    assert!(
        (totals[8] - 276.0).abs() < 2.0 && sds[8] > 0.0 && run.numbers("v_readings")[8] == 20.0,
        "{run:?}"
    );
    let run = folder.run("total general t.csv --x time --y v --per shift").succeeds();
    assert_eq!((run.column("shift"), run.numbers("rows")), (vec!["s0".into(), "s1".into()], vec![120.0; 2]));
}

#[test]
fn the_sd_of_a_total_counts_errors_that_go_together() {
    const ROWS: usize = 600;
    let (mut random, mut level, mut truths) = (Random::new(5, 0), 0.0, [0.0; 40]);
    let folder = table("s,t,v", 40 * ROWS, |row| {
        let (series, t) = (row as usize / ROWS, row as usize % ROWS);
        level = 0.97 * level + random.normal();
        truths[series] += level;
        format!("{series},{t},{}", if t % 150 / 30 == 2 { String::new() } else { level.to_string() })
    });
    let run = folder.run("total general t.csv --series s --x t --y v").succeeds();
    let (totals, sds) = (run.numbers("v_total"), run.numbers("v_total_sd"));
    // Adding the sds in quadrature would give about 4.
    let size = rmse((0..40).map(|series| (totals[series] - truths[series]) / sds[series]));
    assert!((0.7..1.4).contains(&size), "{size}");
}

#[test]
fn a_storm_is_added_and_a_marker_is_not() {
    let rain = |t: f64| if t == 90.0 { 120.0 } else { (t % 7.0 - 3.0).max(0.0) };
    let (storm, sum) =
        (table("t,v", 180, |t| format!("{t},{}", rain(t))), (0..180).map(|t| rain(t.into())).sum::<f64>());
    assert_eq!(storm.run("total general t.csv --x t --y v").succeeds().numbers("v_total"), [sum]);
    storm.write("t.csv", storm.text("t.csv").replace(",120\n", ",-9999\n"));
    let total = storm.run("total general t.csv --x t --y v").succeeds().numbers("v_total")[0];
    assert!((total - (sum - 120.0)).abs() < 4.0, "{total}");
}

#[test]
fn cells_on_the_globe_count_by_their_area() {
    let mut random = Random::new(0, 0);
    let folder = table("lon,lat,v", 1500, |_| {
        let (lon, lat) = (random.uniform(-180.0, 180.0), random.uniform(-90.0, 90.0));
        format!("{lon},{lat},{}", lat.to_radians().sin().powi(2))
    });
    let run = folder.run("total general t.csv --sphere lon,lat --y v --cell 10").succeeds();
    assert!((run.numbers("area")[0] / 5.1e14 - 1.0).abs() < 0.01, "{run:?}");
    assert!((run.numbers("v_average")[0] - 1.0 / 3.0).abs() < 0.01, "{run:?}");
}

#[test]
fn the_sd_of_an_average_on_the_globe_counts_cells_by_their_area() {
    // Only the caps are noisy, and they have far less of the area than of the cells.
    let mut random = Random::new(0, 0);
    let folder = table("lon,lat,v", 1500, |_| {
        let (lon, lat) = (random.uniform(-180.0, 180.0), random.uniform(-90.0, 90.0));
        format!("{lon},{lat},{}", random.normal() * if lat.abs() > 65.0 { 1.0 } else { 0.01 })
    });
    let run = folder.run("total general t.csv --sphere lon,lat --y v --cell 10").succeeds();
    let unweighted = run.numbers("v_total_sd")[0] / run.numbers("rows")[0];
    assert!((0.2..0.75).contains(&(run.numbers("v_average_sd")[0] / unweighted)), "{run:?}");
}

#[test]
fn an_uneven_log_is_averaged_over_time() {
    // It is read ten times as often where it is high.
    let (mut random, mut t) = (Random::new(0, 0), 0.0f64);
    let folder = table("t,v", 3000, |_| {
        t += random.uniform(0.5, 1.5) * if t.sin() > 0.0 { 0.02 } else { 0.2 };
        format!("{t},{}", t.sin())
    });
    let average = folder.run("total general t.csv --x t --y v").succeeds().numbers("v_average")[0];
    assert!(average.abs() < 0.03, "{average}");
}

#[test]
fn the_chance_above_a_value_agrees_with_the_quantiles() {
    let mut random = Random::new(0, 0);
    let folder = table("x,y", 200, |x| format!("{x},{}", ((x / 20.0).sin() + 0.3 * random.normal()).exp()));
    let command = "predict general t.csv --x x --y y --log y --grid 50.5:50.5:1";
    let high = folder.run(&format!("{command} --quantiles 0.8")).succeeds().numbers("y_q0.8")[0];
    let run = folder.run(&format!("{command} --above {high} --above -1")).succeeds();
    assert!((run.numbers(&format!("y_above_{high}"))[0] - 0.2).abs() < 1e-3, "{run:?}");
    assert_eq!(run.numbers("y_above_-1"), [1.0]);
}
