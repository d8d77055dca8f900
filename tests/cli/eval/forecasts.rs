//! Backtests by lead and by series, and the residuals of records.

use serde_json::Value;

use super::close;
use super::maps::written;
use crate::samples::with_log_model;
use crate::support::{Folder, table};

/// Series `s<n>` rises by n a day for 28 days, but `s0` is level.
fn ramps(series: usize) -> Folder {
    table("series,x,y", 28 * series, |row| {
        let (slope, day) = ((row / 28.0).floor(), row % 28.0);
        format!("s{slope},2024-02-{:02},{}", day + 1.0, 50.0 + slope * day)
    })
}

fn backtest(folder: &Folder, flags: &str) -> Value {
    let run = folder.run(&format!("eval general t.csv --horizon 3 --draws 2 {flags} --json --device cpu"));
    serde_json::from_str::<Value>(&run.succeeds().stdout).unwrap()["outputs"][0].take()
}

fn of_last_value(part: &Value, metric: &str) -> Option<f64> {
    part["methods"]["last_value"][metric]["value"].as_f64()
}

#[test]
fn mase_and_bias_by_lead_and_by_series_match_worked_values() {
    let output = backtest(&ramps(3), "");
    // The last value falls short by the lead times the slope, and the slope is the scale of MASE.
    for (index, lead) in [1.0, 2.0, 3.0].into_iter().enumerate() {
        let part = &output["by_lead"][index];
        assert_eq!((part["lead"].as_f64(), &part["values"]), (Some(lead), &6.into()));
        close(of_last_value(part, "mase").unwrap(), lead);
        close(of_last_value(part, "bias").unwrap(), -lead);
    }
    let series = output["by_series"].as_array().unwrap();
    assert_eq!(Vec::from_iter(series.iter().map(|part| &part["series"])), ["s0", "s1", "s2"]);
    assert_eq!(of_last_value(&series[0], "mase"), None);
    close(of_last_value(&series[2], "mase").unwrap(), 2.0);
    close(of_last_value(&series[2], "bias").unwrap(), -4.0);
    close(of_last_value(&backtest(&ramps(3), "--period 4d"), "mase").unwrap(), 0.5);
}

#[test]
fn a_forecasts_residuals_have_its_origin_and_lead() {
    let folder = ramps(2);
    let output = backtest(&folder, "--residuals r.csv");
    let found = written(&folder, "r.csv");
    let last = found.stdout.lines().last().unwrap();
    assert!(found.stdout.starts_with("series,x,output,origin,lead,truth,mean,sd,z,log_likelihood\n"));
    assert!(last.starts_with("s1,2024-02-28,y,2024-02-25,3,77,"), "{last}");
    let errors =
        found.numbers("mean").into_iter().zip(found.numbers("truth")).map(|(mean, truth)| mean - truth);
    close(errors.sum::<f64>() / 12.0, output["methods"]["model"]["bias"]["value"].as_f64().unwrap());
}

#[test]
fn the_text_stays_short_with_many_series_and_leads() {
    let text = ramps(20).run("eval general t.csv --horizon 12 --draws 1 --device cpu").succeeds().stdout;
    for words in ["MASE", "bias", "steps ahead", "\n  12 ", "worst series", "all 20 series"] {
        assert!(text.contains(words), "no {words:?} in {text}");
    }
    assert!(text.lines().count() < 40, "{text}");
}

#[test]
fn a_windows_residuals_are_rows_of_the_log() {
    let folder = with_log_model();
    let log = folder.run("predict model log.csv --device cpu").succeeds();
    let time = log.stdout.split(',').next().unwrap();
    // The residuals write times in full, and the log may leave out the seconds.
    let minutes = |time: &str| time.replace('T', " ")[..16].to_owned();
    let rows = Vec::from_iter(log.column(time).iter().map(|time| minutes(time)).zip(log.column("temp")));
    for flags in ["--draws 1", "--horizon 5 --draws 2"] {
        folder.run(&format!("eval model log.csv {flags} --residuals r.csv --device cpu")).succeeds();
        let found = written(&folder, "r.csv");
        assert!(found.numbers("truth").len() >= 10);
        for (time, truth) in found.column(time).iter().zip(found.numbers("truth")) {
            let (_, reading) = rows.iter().find(|(other, _)| *other == minutes(time)).unwrap();
            close(truth, reading.parse().unwrap());
        }
    }
}
