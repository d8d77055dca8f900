//! `cnp fill`.

use std::f64::consts::TAU;

use approx::assert_abs_diff_eq;
use cnp_wgpu::Random;

use crate::support::{Folder, Run, rmse, table};

fn stamp(hour: f64) -> String {
    format!("2024-03-{:02} {:02}:00", 1.0 + (hour / 24.0).floor(), hour % 24.0)
}

fn daily(hour: f64) -> f64 {
    50.0 + 5.0 * (TAU * hour / 24.0).sin() + 2.0 * (TAU * hour / 12.0).cos()
}

fn unless(is_gap: bool, value: f64) -> String {
    if is_gap { String::new() } else { format!("{value:.2}") }
}

/// The rows that were filled, with their values and standard deviations.
fn fills(run: &Run, name: &str) -> Vec<(f64, f64, f64)> {
    let cells = run.column(name).into_iter().zip(run.column(&format!("{name}_sd"))).enumerate();
    cells.filter_map(|(row, (value, sd))| Some((row as f64, value.parse().ok()?, sd.parse().ok()?))).collect()
}

#[test]
fn a_log_needs_no_flag_and_keeps_its_form() {
    let mut random = Random::new(0, 0);
    let folder = table("Logger 7, site B\nnote;Zeit;level;volts", 480, |hour| {
        let level = unless((200.0..230.0).contains(&hour), daily(hour) + 0.1 * random.normal());
        format!("a, b;{};{};12,50", stamp(hour), level.replace('.', ","))
    });
    let run = folder.run("fill t.csv --plot p.svg").succeeds();
    let run = run.says(&["\"Zeit\" as the time", "cycle of 1d", "filled 30 of 30", "straight lines"]);
    let (typed, written) = (folder.text("t.csv"), Vec::from_iter(run.stdout.lines()));
    assert_eq!((written[0], written.len()), ("note;Zeit;level;volts;level_sd", 481));
    for (hour, (typed, written)) in typed.lines().skip(2).zip(&written[1..]).enumerate() {
        if (200..230).contains(&hour) {
            let cells: Vec<&str> = written.split(';').collect();
            assert!(!written.contains('.') && cells[3] == "12,50" && cells[4].starts_with("0,"), "{written}");
            assert_abs_diff_eq!(
                cells[2].replace(',', ".").parse::<f64>().unwrap(),
                daily(hour as f64),
                epsilon = 0.25
            );
        } else {
            assert_eq!(*written, format!("{typed};"));
        }
    }
    assert!(folder.text("p.svg").contains("90% band"));
}

#[test]
fn absent_rows_are_named_added_or_left_by_their_length() {
    let is_absent = |hour: f64| (50.0..53.0).contains(&hour) || (100.0..110.0).contains(&hour);
    let folder = table("time,v", 240, |hour| {
        if is_absent(hour) { String::new() } else { format!("{},{}", stamp(hour), daily(hour)) }
    });
    folder.run("fill t.csv").succeeds().says(&["13 rows seem to be absent", "--every 1h"]);
    let all = folder.run("fill t.csv --every 1h").succeeds();
    assert_eq!((all.column("time")[51].clone(), fills(&all, "v").len()), (stamp(51.0), 13));
    for (limit, filled) in [("2", 0), ("3", 3), ("3h", 3), ("9h", 3), ("10h", 13)] {
        let run = folder.run(&format!("fill t.csv --every 1h --max-gap {limit}")).succeeds();
        assert_eq!(fills(&run, "v").len(), filled, "{limit}");
    }
}

#[test]
fn other_columns_help_where_they_have_values_and_the_band_knows() {
    let (mut random, mut level, mut truth) = (Random::new(1, 0), 0.0, Vec::new());
    let folder = table("t,a,b,noise", 1500, |t| {
        level += random.normal();
        truth.push(level);
        let (alone, both) = ((300.0..400.0).contains(&t), (900.0..1000.0).contains(&t));
        format!(
            "{t},{},{},{}",
            unless(alone || both, level),
            unless(both, 7.0 - 2.0 * level + 0.2 * random.normal()),
            random.normal()
        )
    });
    let run = folder.run("fill t.csv").succeeds().says(&["\"a\" is helped by \"b\"\n"]);
    let found = fills(&run, "a");
    let (alone, both) = found.split_at(100);
    assert!(rmse(alone.iter().map(|&(row, value, _)| value - truth[row as usize])) < 0.15);
    assert!(alone[50].2 < 0.2 && both[50].2 > 3.0, "{:?} {:?}", alone[50], both[50]);
}

#[test]
fn a_random_walk_gets_straight_lines_and_a_band_that_holds() {
    let (mut random, mut level, mut truth) = (Random::new(2, 0), 0.0, Vec::new());
    let folder = table("t,v", 6001, |t| {
        level += random.normal();
        truth.push(level);
        format!("{t},{}", unless(t % 20.0 >= 15.0, level))
    });
    let run = folder.run("fill t.csv").succeeds();
    assert!(!run.stderr.contains("cycle") && !run.stderr.contains("warning"), "{}", run.stderr);
    let found = fills(&run, "v");
    let line = |row: usize| {
        let (before, after) = (row / 20 * 20 + 14, row / 20 * 20 + 20);
        truth[before] + (truth[after] - truth[before]) * (row - before) as f64 / 6.0
    };
    let lines = rmse(found.iter().map(|&(row, ..)| line(row as usize) - truth[row as usize]));
    assert!(rmse(found.iter().map(|&(row, value, _)| value - truth[row as usize])) < 1.03 * lines);
    let held =
        found.iter().filter(|&&(row, value, sd)| (value - truth[row as usize]).abs() < 1.645 * sd).count();
    assert!((0.85..0.95).contains(&(held as f64 / found.len() as f64)), "{held} of {}", found.len());
}

#[test]
fn a_wild_reading_is_named_kept_and_harmless() {
    let mut random = Random::new(3, 0);
    let folder = table("time,v", 96, |hour| {
        let value = if hour == 40.0 { 850.0 } else { daily(hour) + 0.1 * random.normal() };
        format!("{},{}", stamp(hour), unless(matches!(hour as i32, 41 | 42 | 64 | 65), value))
    });
    let run = folder.run("fill t.csv").succeeds().says(&["t.csv, line 42", "850"]);
    assert_eq!(run.column("v")[40], "850.00");
    for (hour, value, sd) in fills(&run, "v") {
        assert!((value - daily(hour)).abs() < 0.4 && sd < 0.6, "{hour}: {value} ± {sd}");
    }
}

#[test]
fn a_spike_in_a_helper_is_not_followed() {
    let (mut random, mut level, mut truth) = (Random::new(5, 0), 0.0, Vec::new());
    let folder = table("t,y,h", 600, |t| {
        level += 0.2 * random.normal();
        truth.push(level + 3.0 * (t / 30.0).sin());
        let value = truth[t as usize];
        format!(
            "{t},{},{}",
            unless((300.0..305.0).contains(&t), value),
            value + if t == 302.0 { 4.0 } else { 0.0 }
        )
    });
    let run = folder.run("fill t.csv").succeeds().says(&["helped by"]);
    assert_abs_diff_eq!(run.numbers("y")[302], truth[302], epsilon = 0.8);
}

#[test]
fn rain_is_not_overfilled_and_counts_keep_their_precision() {
    let (mut random, mut wet) = (Random::new(6, 0), false);
    let folder = table("t,rain,count,code", 1000, |t| {
        wet = random.chance(if wet { 0.7 } else { 0.03 });
        let (gap, rain) = (t % 100.0 > 80.0 && t < 990.0, if wet { random.normal().exp() } else { 0.0 });
        format!(
            "{t},{},{},{}",
            unless(gap, rain),
            if gap { String::new() } else { (2.0 * t).to_string() },
            if t == 7.0 { "404" } else { "" }
        )
    });
    let run = folder.run("fill t.csv").succeeds().says(&["\"code\" is not filled"]);
    let (rain, all) = (fills(&run, "rain"), run.numbers("rain"));
    assert!(
        rain.iter().map(|fill| fill.1).sum::<f64>() / (rain.len() as f64)
            < 1.5 * all.iter().sum::<f64>() / 1000.0
    );
    assert_eq!(fills(&run, "count")[0], (81.0, 162.0, 0.289));
    folder.write("again.csv", &run.stdout);
    assert_eq!(folder.run("fill again.csv").succeeds().stdout, run.stdout);
}

#[test]
fn values_stay_possible() {
    let (mut random, mut total) = (Random::new(4, 0), 48_000.0);
    let folder = table("time,sun,meter,wind,rh", 120, |hour| {
        let (gap, wave) = (hour % 17.0 > 13.0, (TAU * (hour - 6.0) / 24.0).sin());
        total += if random.chance(0.2) { 9.0 } else { 0.01 };
        let values =
            [800.0 * wave.max(0.0), total, (330.0 + 2.0 * hour) % 360.0, (90.0 - 30.0 * wave).min(99.0)];
        format!("{},{}", stamp(hour), values.map(|value| unless(gap, value)).join(","))
    });
    let run = folder.run("fill t.csv --angle wind=360 --bounds rh=:99").succeeds().says(&["never falls"]);
    assert!(run.numbers("meter").is_sorted() && run.numbers("rh").iter().all(|&rh| rh <= 99.0));
    assert!(run.numbers("sun").iter().all(|&sun| sun >= 0.0) && run.numbers("sun")[49] == 0.0);
    for (hour, wind, _) in fills(&run, "wind") {
        let error = (wind - 330.0 - 2.0 * hour + 180.0).rem_euclid(360.0) - 180.0;
        assert!((0.0..360.0).contains(&wind) && error.abs() < 1.0, "{hour}: {wind}");
    }
}

#[test]
fn what_cannot_be_filled_is_said() {
    let folder = Folder::new();
    folder.write("a.csv", "t,dead,odd,v\n1,,1,1\n2,,ERR,\n3,,3,3\n").write("b.csv", "name,v\na,3\nb,\nc,1\n");
    let run = folder.run("fill a.csv").succeeds().says(&[
        "\"dead\" has no value",
        "\"ERR\"",
        "--na",
        "too few readings",
    ]);
    assert_eq!((run.column("dead"), run.column("odd")[1].as_str()), (vec![String::new(); 3], "ERR"));
    folder.run("fill b.csv").fails(1, &["--x"]);
    folder.run("fill a.csv --y w").fails(1, &["\"w\""]);
    folder.run("fill a.csv -o a.csv").fails(1, &["choose another name"]);
    folder.run("fill a.csv --bounds v=3:1").fails(2, &["no values"]);
    let both = table("site,t,v", 40, |row| {
        format!("s{},{},{}", row % 2.0, (row / 2.0).floor(), unless(row == 20.0, 100.0 * (row % 2.0) + row))
    });
    both.run("fill t.csv").succeeds().says(&["--series site"]);
    assert_abs_diff_eq!(
        both.run("fill t.csv --series site").succeeds().numbers("v")[20],
        20.0,
        epsilon = 0.01
    );
}
