//! `cnp fill` on counters that restart.

use cnp_wgpu::Random;

use crate::support::table;

/// The filled column and the truth, for an hourly total that goes back to zero where it `restarts`.
fn filled(start: f64, restarts: fn(f64) -> bool, is_gap: fn(f64) -> bool) -> (Vec<f64>, Vec<f64>) {
    let (mut random, mut total, mut truth) = (Random::new(0, 0), start, Vec::new());
    let folder = table("t,total", 360, |t| {
        total = if restarts(t) { 0.0 } else { total } + (1.0 + 0.3 * random.normal()).abs();
        truth.push(total);
        if is_gap(t) { format!("{t},") } else { format!("{t},{total:.2}") }
    });
    (folder.run("fill t.csv").succeeds().says(&["as a counter"]).numbers("total"), truth)
}

#[test]
fn fills_beside_a_swapped_meter_rise_between_their_readings() {
    let is_gap = |t| (193.0..198.0).contains(&t) || (202.0..208.0).contains(&t);
    let (found, truth) = filled(52_000.0, |t| t == 200.0, is_gap);
    assert!(found[..200].is_sorted() && found[200..].is_sorted());
    assert!(
        found.iter().zip(truth).all(|(found, truth)| (found - truth).abs() < 1.5),
        "{:?}",
        &found[190..210]
    );
}

#[test]
fn a_daily_total_falls_only_at_midnight() {
    let is_gap = |t| [66.0..76.0, 116.0..120.0, 170.0..205.0].iter().any(|gap| gap.contains(&t));
    let (found, truth) = filled(0.0, |t| t % 24.0 == 0.0, is_gap);
    assert!(found.chunks(24).all(<[f64]>::is_sorted));
    for (t, (found, truth)) in found.iter().zip(truth).enumerate() {
        assert!((found - truth).abs() < 4.0, "{t}: {found} for {truth}");
    }
}

#[test]
fn a_monthly_total_restarts_by_the_calendar() {
    let first: jiff::civil::Date = "2022-01-01".parse().unwrap();
    let folder = table("date,total", 800, |day| {
        let date = first + jiff::Span::new().days(day as i64);
        if (420.0..430.0).contains(&day) { format!("{date},") } else { format!("{date},{}", 2 * date.day()) }
    });
    // The last of February, and the first of March.
    let found = folder.run("fill t.csv").succeeds().numbers("total");
    assert!(found[423] > 50.0 && found[424] < 5.0, "{:?}", &found[420..430]);
}
