//! Rows whose time or place is far from the rest.

use std::f64::consts::PI;

use crate::support::{Folder, table};

/// Ten days of an hourly cycle. `stray` may give a row another date, or remove it by an empty one.
fn log(stray: impl Fn(usize) -> Option<&'static str>) -> Folder {
    table("time,level", 240, |row| {
        let (index, level) = (row as usize, 40.0 + 10.0 * (row * PI / 12.0).sin() + (row * 77.0).sin() / 5.0);
        match stray(index).map_or(format!("2025-06-{:02}", 1 + index / 24), String::from) {
            date if date.is_empty() => date,
            date => format!("{date} {:02}:00,{level:.1}", index % 24),
        }
    })
}

#[test]
fn a_stray_time_is_named_and_changes_no_result() {
    for (rows, date, lines) in [
        (100..102, "1970-01-01", "lines 102 and 103"),
        (0..20, "1970-01-01", "lines 2, 3, 4, 5 and 6 (and 15 more)"),
        (230..240, "2000-01-01", "lines 232, 233"),
        (239..240, "2099-06-10", "line 241"),
        (50..51, "2025-05-03", "line 52"),
    ] {
        let [with, without] = [date, ""].map(|date| log(|row| rows.contains(&row).then_some(date)));
        for targets in ["--horizon 24", "--grid 9", "--step 12h"] {
            let command = format!("predict general t.csv --x time --y level {targets}");
            let found = with.run(&command).succeeds().says(&["warning", lines]);
            assert_eq!(
                found.stdout,
                without.run(&format!("{command} --strict")).succeeds().stdout,
                "{date} {targets}"
            );
        }
        let filled = with.run("fill t.csv --every 1h").succeeds().column("time");
        assert!(filled.len() <= 240 + rows.len() && filled.iter().any(|time| time.starts_with(date)));
        assert_eq!(
            with.run("predict general t.csv --x time --y level --leave-out")
                .succeeds()
                .column("level_z")
                .len(),
            240
        );
        with.run("eval general t.csv --x time --y level --draws 1").succeeds();
    }
}

#[test]
fn a_stray_place_is_named_and_changes_no_map() {
    let survey = |stray: &'static str| {
        table("lon,lat,y", 150, |row| match row as usize {
            0 | 70 => stray.into(),
            _ => format!(
                "{:.5},{:.5},{:.2}",
                8.5 + (row * 1.7).sin() / 50.0,
                47.3 + (row * 2.9).cos() / 50.0,
                row.sin()
            ),
        })
    };
    for (stray, inputs) in
        [("0,0,1", "--sphere lon,lat"), ("47.3,8.5,1", "--x lon,lat"), ("8.5,-47.3,1", "--x lon,lat")]
    {
        let command = format!("predict general t.csv {inputs} --grid 5");
        let found = survey(stray).run(&command).succeeds().says(&["lines 2 and 72"]);
        assert_eq!(found.stdout, survey("").run(&command).succeeds().stdout);
    }
}

#[test]
fn rows_that_are_far_for_a_reason_are_kept() {
    let quiet = |folder: Folder, flags: &str| {
        folder.run(&format!("predict general t.csv --strict {flags}")).succeeds()
    };
    // Doses that rise tenfold, a survey across the date line, and places beside a long transect.
    quiet(table("x,y", 14, |row| format!("{},{row}", 10f64.powf(row - 6.0))), "");
    let longitude = |row: f64| if row < 2.0 { -179.99 } else { 179.9 + row / 1000.0 };
    quiet(
        table("lon,lat,y", 60, |row| format!("{},{},{}", longitude(row), row.sin() / 10.0, row.cos())),
        "--sphere lon,lat",
    );
    let aside = |row: f64| if row == 30.0 { 20.0 } else { row.sin() / 10.0 };
    quiet(table("e,n,y", 60, |row| format!("{row},{},{}", aside(row), row.cos())), "--x e,n");
    // An experiment's end point, and its controls.
    quiet(
        table("x,y", 14, |row| format!("{},{}", if row < 13.0 { 5.0 * row } else { 1440.0 }, row.sqrt())),
        "",
    );
    quiet(
        table("x,y", 30, |row| format!("{},{}", if row < 3.0 { 0.0 } else { 100.0 + row / 9.0 }, row.sin())),
        "",
    );
    // A logger that is started again after years.
    let resumed = quiet(log(|row| (row >= 236).then_some("2028-01-01")), "--x time --y level --horizon 1");
    assert!(resumed.column("time")[0].starts_with("2028-01-02"));
}
