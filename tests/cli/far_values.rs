//! Readings that are far from the rest: real where their neighbours agree, and else set aside.

use approx::assert_abs_diff_eq;

use crate::support::{Run, table};

/// Reads a quiet log of 600 rows in which `far` replaces some cells.
fn read(far: impl Fn(i32) -> Option<&'static str>) -> Run {
    let folder = table("x,y", 600, |x| match far(x as i32) {
        Some(cell) => format!("{x},{cell}"),
        None => format!("{x},{:.3}", 7.0 + 0.1 * (x * x).sin()),
    });
    folder.run("predict general t.csv").succeeds()
}

#[track_caller]
fn assert_no_doubt(run: &Run) {
    assert!(!run.stderr.contains("--na"), "{}", run.stderr);
}

#[test]
fn a_flood_a_plateau_and_a_new_level_are_real() {
    let flood = ["30", "260", "", "410", "150", "45"];
    assert_no_doubt(&read(|x| flood.get(usize::try_from(x - 200).ok()?).copied()));
    let plateau = read(|x| (300..312).contains(&x).then_some(if x == 306 { "" } else { "2200" }));
    assert_no_doubt(&plateau);
    assert_abs_diff_eq!(plateau.numbers("y_mean")[306], 2200.0, epsilon = 200.0);
    assert_no_doubt(&read(|x| (x >= 594).then_some(["-40.1", "-39.8", "-40.3"][x as usize % 3])));
}

#[test]
fn a_flood_clears_neither_a_run_of_markers_nor_a_wilder_spike() {
    for (bad, rows, words) in
        [("-99", 400..406, "marker"), ("999", 400..406, "marker"), ("52000", 400..401, "far from")]
    {
        let run = read(|x| match x {
            200..204 => Some(["90", "480", "620", "170"][x as usize - 200]),
            _ => rows.contains(&x).then_some(bad),
        });
        let run = run.says(&["line 402", words, &format!("--na {bad}")]);
        assert_abs_diff_eq!(run.numbers("y_mean")[400], 7.0, epsilon = 1.0);
    }
}

#[test]
fn scattered_faults_are_not_cleared_by_one_pair() {
    read(|x| (x % 50 == 9 || x == 110).then_some("85")).says(&["85 (and 12 more)", "marker"]);
}

#[test]
fn a_price_of_nines_is_real_only_in_its_own_series() {
    let folder = table("series,x,y", 1200, |row| {
        let (item, day) = (row as i32 / 20, row as i32 % 20);
        let price = match (item, day) {
            (0, _) | (1, 5..9) | (2, ..17) => 999.0,
            (2, _) => 899.0,
            (3, _) => -9999.0,
            _ => 4.0 + f64::from(item) / 8.0,
        };
        format!("i{item},{day},{price}")
    });
    let run = folder.run("predict general t.csv").succeeds();
    let means = run.says(&["999 throughout a series", "line 27", "(and 23 more)"]).column("y_mean");
    for (row, price) in [(6, 999.0), (26, 4.125), (46, 999.0)] {
        assert_abs_diff_eq!(means[row].parse::<f64>().unwrap(), price, epsilon = 0.02 * price);
    }
    assert_eq!(means[66], "");
}

#[test]
fn on_a_map_a_hot_spot_is_real_and_two_distant_spikes_are_not() {
    let map = |is_hot: fn(f64, f64) -> bool| {
        let folder = table("a,b,y", 400, |cell| {
            let (a, b) = (cell % 20.0, (cell / 20.0).floor());
            format!("{a},{b},{}", (a * b).sin() + if is_hot(a, b) { 300.0 + a + b } else { 0.0 })
        });
        folder.run("predict general t.csv --x a,b --grid 2").succeeds()
    };
    assert_no_doubt(&map(|a, b| (4.0..6.0).contains(&a) && (8.0..10.0).contains(&b)));
    map(|a, b| (a, b) == (4.0, 19.0) || (a, b) == (5.0, 0.0)).says(&["(and 1 more)", "far from"]);
}
