//! What other columns, series and stations tell of a value.

use cnp_wgpu::Random;

use crate::support::{Run, rmse, table};

fn walk(count: usize, random: &mut Random) -> Vec<f64> {
    (0..count).scan(0.0, |sum, _| Some((*sum += random.normal(), *sum).1)).collect()
}

/// Of the fills of `y`, where `truth` gives each row's value.
fn error(run: &Run, truth: impl Fn(usize) -> f64) -> f64 {
    let (y, sds) = (run.numbers("y"), run.column("y_sd"));
    rmse((0..y.len()).filter(|&row| !sds[row].is_empty()).map(|row| y[row] - truth(row)))
}

fn unless(is_gap: bool, value: f64) -> String {
    if is_gap { String::new() } else { format!("{value:.3}") }
}

#[test]
fn a_helper_tells_after_a_delay() {
    let flow = walk(806, &mut Random::new(0, 0));
    let folder = table("x,upstream,y", 800, |x| {
        format!("{x},{},{}", flow[x as usize + 6], unless((400.0..440.0).contains(&x), flow[x as usize]))
    });
    assert!(error(&folder.run("fill t.csv").succeeds(), |row| flow[row]) < 0.2);
}

#[test]
fn a_helpers_spike_is_ignored_at_either_end_of_a_record() {
    let mut random = Random::new(0, 0);
    let level = Vec::from_iter((0..600).map(|row| (f64::from(row) / 23.0).sin() + 0.02 * random.normal()));
    let folder = table("x,helper,y", 600, |x| {
        let (truth, spike) = (level[x as usize], if x == 10.0 || x == 590.0 { 1.5 } else { 0.0 });
        format!("{x},{},{}", truth + spike, unless(!(20.0..580.0).contains(&x), truth))
    });
    let run = folder.run("fill t.csv --period none").succeeds();
    for row in [10, 590] {
        let (error, sd) =
            (run.numbers("y")[row] - level[row], run.column("y_sd")[row].parse::<f64>().unwrap());
        assert!(error.abs() < 4.0 * sd, "row {row} is off by {error}, with an sd of {sd}");
    }
}

/// Fills a temperature through a frost that only another sensor saw. Both feel the same `weather`, of this sd.
fn frost(weather: f64) -> (Run, Vec<f64>) {
    let is_cold = |x: f64| (300.0..330.0).contains(&x);
    let (mut random, mut truth) = (Random::new(0, 0), Vec::new());
    let folder = table("x,y,other", 600, |x| {
        let usual = (5.2 + 4.9 * (x / 3.82).sin() + weather * random.normal()).abs();
        let temp = usual - if is_cold(x) { 4.0 } else { 0.0 };
        truth.push(temp);
        format!("{x},{},{}", unless(is_cold(x), temp), temp + 3.0 + 0.05 * random.normal())
    });
    (folder.run("fill t.csv").succeeds(), truth)
}

#[test]
fn a_guessed_bound_yields_to_a_helper() {
    let (run, truth) = frost(0.3);
    assert!(run.numbers("y")[306] < -2.5 && error(&run, |row| truth[row]) < 0.8);
}

#[test]
fn a_helper_that_strays_as_never_before_widens_the_band() {
    let (run, truth) = frost(0.0);
    let (found, sds) = (run.numbers("y"), run.column("y_sd"));
    for row in 300..330 {
        assert!((found[row] - truth[row]).abs() < 2.0 * sds[row].parse::<f64>().unwrap(), "{row}");
    }
}

#[test]
fn a_target_without_the_helper_that_all_readings_have_gets_a_wide_band() {
    let mut random = Random::new(0, 0);
    let folder = table("x,north,heat,y", 600, |x| {
        let heat = random.normal();
        format!("{x},{},{heat},{}", random.uniform(0.0, 600.0), 50.0 + 4.0 * heat + 0.1 * random.normal())
    });
    folder.write("at.csv", "x,north,heat\n300.5,300,1\n400.5,300,\n601,300,1\n602,300,\n");
    for x in ["x", "x,north"] {
        let run =
            folder.run(&format!("predict general t.csv --x {x} --y y --helpers heat --at at.csv")).succeeds();
        let (means, sds) = (run.numbers("y_mean"), run.numbers("y_sd"));
        for target in [0, 2] {
            assert!(
                (means[target] - 54.0).abs() < 0.5 && sds[target] < 1.0 && sds[target + 1] > 3.0,
                "{x}: {means:?} {sds:?}"
            );
        }
    }
}

#[test]
fn gaps_in_rain_get_about_the_records_own_rate() {
    let (mut random, mut is_wet, mut total) = (Random::new(0, 0), false, 0.0);
    let folder = table("x,rain", 4000, |x| {
        is_wet = random.chance(if is_wet { 0.75 } else { 0.02 });
        let rain = if is_wet { (10.0 * random.normal().exp()).round() / 10.0 } else { 0.0 };
        total += rain;
        format!("{x},{}", unless((1000.0..1700.0).contains(&x), rain))
    });
    let filled: f64 = folder.run("fill t.csv").succeeds().numbers("rain")[1000..1700].iter().sum();
    let ratio = filled / 700.0 / (total / 4000.0);
    assert!((0.6..1.6).contains(&ratio), "{ratio}");
}

#[test]
fn a_flood_and_a_shower_that_only_a_helper_saw_are_filled() {
    let mut random = Random::new(0, 0);
    let flood = |x: f64| 5.0 + (x / 7.0).sin() + 40.0 * (-((x - 420.0) / 9.0).powi(2)).exp();
    let river = Vec::from_iter((0..800).map(|x| flood(x.into()) + 0.3 * random.normal()));
    let showers =
        (0..800).map(|x| if x == 410 || random.chance(0.1) { random.uniform(0.5, 3.0) } else { 0.0 });
    let mut rain = Vec::from_iter(showers);
    rain[410] = 17.0;
    for truth in [river, rain] {
        let folder = table("x,y,other", 800, |x| {
            format!(
                "{x},{},{:.3}",
                unless((400.0..440.0).contains(&x), truth[x as usize]),
                0.5 * truth[x as usize]
            )
        });
        assert!(error(&folder.run("fill t.csv").succeeds(), |row| truth[row]) < 1.0);
    }
}

#[test]
fn the_band_covers_a_jump_that_a_gap_hides_or_that_may_end() {
    let mut random = Random::new(0, 0);
    let level = |x: f64| if x >= 303.0 { 30.0 } else { 10.0 };
    let folder = table("x,y", 605, |x| {
        format!("{x},{}", unless((300.0..306.0).contains(&x), level(x) + 0.3 * random.normal()))
    });
    let sd: f64 = folder.run("fill t.csv").succeeds().column("y_sd")[303].parse().unwrap();
    assert!(sd > 5.0, "{sd}");
    let folder = table("x,y", 308, |x| format!("{x},{}", level(x) + 0.3 * random.normal()));
    let ahead = folder.run("predict general t.csv --horizon 10").succeeds();
    assert!(ahead.numbers("y_sd")[9] > 5.0, "{ahead:?}");
}

#[test]
fn a_column_that_is_computed_from_the_blanks_is_not_believed() {
    let temp = |x: f64| 12.0 + 3.0 * (x / 3.82).sin();
    let folder = table("x,y,fahrenheit", 400, |x| match (200.0..210.0).contains(&x) {
        true => format!("{x},,32"),
        false => format!("{x},{},{}", temp(x), 32.0 + 1.8 * temp(x)),
    });
    assert!(error(&folder.run("fill t.csv").succeeds(), |row| temp(row as f64)) < 0.3);
}

#[test]
fn series_help_each_other_only_if_asked() {
    let mut random = Random::new(0, 0);
    let shared = walk(500, &mut random);
    let truth = |row: usize| shared[row / 3] + (row % 3) as f64;
    let folder = table("series,x,y", 1500, |row| {
        let (series, x) = (row as usize % 3, row as usize / 3);
        format!(
            "s{series},{x},{}",
            unless(series == 0 && (200..260).contains(&x), truth(row as usize) + 0.05 * random.normal())
        )
    });
    assert!(error(&folder.run("fill t.csv").succeeds(), truth) > 1.0);
    assert!(error(&folder.run("fill t.csv --together").succeeds().says(&["other series"]), truth) < 0.2);
}

#[test]
fn a_new_station_gets_the_day_from_the_others_and_its_level_from_a_helper() {
    let mut random = Random::new(0, 0);
    let sites = Vec::from_iter((0..41).map(|_| [(); 3].map(|()| random.uniform(0.0, 1.0))));
    let days = Vec::from_iter((0..60).map(|_| 5.0 * random.normal()));
    let truth = |row: usize| days[row / 41] + sites[row % 41][0] - 6.0 * sites[row % 41][2];
    let folder = table("east,north,height,day,y", 41 * 60, |row| {
        let (row, [east, north, height]) = (row as usize, sites[row as usize % 41]);
        format!(
            "{east},{north},{height},{},{}",
            row / 41,
            unless(row % 41 == 0, truth(row) + 0.1 * random.normal())
        )
    });
    assert!(error(&folder.run("fill t.csv --x east,north,day").succeeds(), truth) < 0.2);
}

#[test]
fn a_wide_table_gets_a_short_summary() {
    let mut random = Random::new(0, 0);
    let header = format!("x,{}", Vec::from_iter((0..30).map(|column| format!("c{column}"))).join(","));
    let folder = table(&header, 100, |x| {
        let cell =
            |column: u32| unless(x == f64::from(30 + column), 1.1 + (x / 5.0).sin() + 0.02 * random.normal());
        format!("{x},{}", Vec::from_iter((0..30).map(cell)).join(","))
    });
    let run = folder.run("fill t.csv").succeeds().says(&["filled 30 of 30 empty cells in 30 columns"]);
    assert!(run.stderr.lines().count() <= 6, "{}", run.stderr);
}
