//! `cnp eval`, and its short form after training.

mod forecasts;
mod maps;

use approx::{abs_diff_eq, assert_abs_diff_eq};
use serde_json::Value;

use crate::samples::{TINY, log, with_log_model, with_map_model, with_mixed_model, with_model};
use crate::support::Folder;

const OBSERVED: &str = "site,hour,level\na,0,10\na,4,14\nb,2,15\n";
const TRUTH: &str = "site,hour,level\na,1,12\na,6,11\nb,3,16\nb,5,\n";

fn eval(folder: &Folder, args: &str) -> Value {
    serde_json::from_str(&folder.run(&format!("eval model {args} --json --device cpu")).succeeds().stdout)
        .unwrap()
}

#[track_caller]
fn score(report: &Value, output: usize, method: &str, metric: &str) -> f64 {
    report["outputs"][output]["methods"][method][metric]["value"].as_f64().unwrap()
}

#[track_caller]
fn close(found: f64, expected: f64) {
    assert_abs_diff_eq!(found, expected, epsilon = 1e-5 * expected.abs().max(1.0));
}

fn log_density(value: f64, mean: f64, sd: f64) -> f64 {
    -0.5 * ((value - mean) / sd).powi(2) - (sd * std::f64::consts::TAU.sqrt()).ln()
}

/// The log densities of the first `truths.len()` rows of `truth.csv`, worked out from what `predict` writes.
fn densities(folder: &Folder, column: &str, truths: &[f64]) -> Vec<f64> {
    let run = folder.run("predict model observed.csv --at truth.csv --device cpu").succeeds();
    let (means, sds) = (run.numbers(&format!("{column}_mean")), run.numbers(&format!("{column}_sd")));
    (0..truths.len()).map(|row| log_density(truths[row], means[row], sds[row])).collect()
}

#[test]
fn a_given_split_matches_predict_and_worked_values() {
    let folder = with_model();
    folder.write("observed.csv", OBSERVED).write("truth.csv", TRUTH);
    let report = eval(&folder, "truth.csv --observed observed.csv");
    let each = densities(&folder, "level", &[12.0, 11.0, 16.0]);
    let mean = each.iter().sum::<f64>() / 3.0;
    close(report["log_likelihood"].as_f64().unwrap(), mean);
    // Two series, whose sums lie equally far from what the mean gives them.
    close(report["standard_error"].as_f64().unwrap(), 2.0 * (each[2] - mean).abs() / 3.0);
    // Interpolation says 11, 14 and 15.
    close(score(&report, 0, "interpolation", "rmse"), (11.0f64 / 3.0).sqrt());
    close(score(&report, 0, "interpolation", "crps"), 5.0 / 3.0);
    let sizes = report["outputs"][0]["by_context_size"].as_array().unwrap().iter();
    let sizes: Vec<String> = sizes.map(|size| format!("{} {}", size["context"], size["values"])).collect();
    assert_eq!(sizes, ["[1,1] 1", "[2,3] 2"]);

    folder.write("observed.csv", "site,hour,level\n");
    let prior = densities(&folder, "level", &[12.0, 11.0, 16.0]).iter().sum::<f64>() / 3.0;
    close(score(&report, 0, "no_context", "log_likelihood"), prior);
}

#[test]
fn observed_values_are_not_scored_when_the_data_is_the_whole_table() {
    let folder = with_model();
    folder.write("observed.csv", OBSERVED).write("truth.csv", TRUTH);
    folder
        .write("whole.csv", format!("{TRUTH}a,0,10\na,4,14\nb,2,15\n"))
        .write("part.csv", format!("{TRUTH}a,4,14\n"));
    let [apart, whole] =
        ["truth", "whole"].map(|data| eval(&folder, &format!("{data}.csv --observed observed.csv")));
    assert_eq!(apart, whole);
    folder.run("eval model part.csv --observed observed.csv --device cpu").succeeds().says(&["flatter"]);
}

#[test]
fn the_fitted_gp_never_learns_from_the_series_that_it_is_scored_on() {
    // Only this series has a context of four, so its scores have a row of their own. Its truth is moved by d, to
    // either side: if the prediction stays put, the squared error's second difference is 2 d².
    let folder = with_model();
    folder.write("observed.csv", "site,hour,level\na,0,10\na,1,11\na,2,12\na,3,12\n");
    let squared_error = |truth: f64| {
        folder.write("truth.csv", format!("{}a,9,{truth},,\n", folder.text("sites.csv")));
        let report = eval(&folder, "truth.csv --observed observed.csv");
        report["outputs"][0]["by_context_size"][1]["methods"]["fitted_gp"]["rmse"]["value"]
            .as_f64()
            .unwrap()
            .powi(2)
    };
    close(squared_error(0.0) - 2.0 * squared_error(10.0) + squared_error(20.0), 200.0);
}

#[test]
fn logarithms_and_classes_are_scored_in_the_datas_terms() {
    let folder = with_mixed_model();
    folder.write("observed.csv", "site,hour,flow,tide\na,0,30,rising\na,1,40,rising\na,9,,falling\n");
    folder.write("truth.csv", "site,hour,flow,tide\na,2,50,rising\na,8,,falling\n");
    let report = eval(&folder, "truth.csv --observed observed.csv");
    let run = folder.run("predict model observed.csv --at truth.csv --device cpu").succeeds();
    let (mean, sd) = (run.numbers("flow_mean")[0], run.numbers("flow_sd")[0]);
    let variance = (sd / mean).powi(2).ln_1p();
    let flow = log_density(50f64.ln(), mean.ln() - variance / 2.0, variance.sqrt()) - 50f64.ln();
    let tide = run.numbers("tide_p_rising")[0].ln() + run.numbers("tide_p_falling")[1].ln();
    close(score(&report, 0, "model", "log_likelihood"), flow);
    close(score(&report, 0, "model", "rmse"), (mean - 50.0).abs());
    close(score(&report, 1, "model", "log_likelihood"), tide / 2.0);
    close(report["log_likelihood"].as_f64().unwrap(), (flow + tide) / 3.0);
    // Two risings, one falling, and half an observation more of each.
    close(score(&report, 1, "label_counts", "log_likelihood"), (0.625f64.ln() + 0.375f64.ln()) / 2.0);
    assert_eq!(
        [score(&report, 1, "label_counts", "accuracy"), score(&report, 1, "model", "accuracy")],
        [0.5, 1.0]
    );
}

#[test]
fn a_record_is_scored_window_by_window_as_predict_fills_it() {
    let (folder, gap) = (with_log_model(), 66..78);
    folder
        .write("observed.csv", log((24..120).filter(|hour| !gap.contains(hour))))
        .write("truth.csv", log(gap));
    let truths = folder.run("predict model truth.csv --device cpu").numbers("temp");
    let expected = densities(&folder, "temp", &truths).iter().sum::<f64>() / 12.0;
    close(eval(&folder, "truth.csv --observed observed.csv")["log_likelihood"].as_f64().unwrap(), expected);

    let drawn = eval(&folder, "log.csv --draws 4");
    assert!(score(&drawn, 0, "model", "rmse") < score(&drawn, 0, "no_context", "rmse"));
}

#[test]
fn drawn_splits_follow_the_seed_and_the_flags() {
    let folder = with_model();
    let [first, again, other] =
        [1, 1, 2].map(|seed| eval(&folder, &format!("sites.csv --context 4:4 --draws 2 --seed {seed}")));
    assert_eq!(first, again);
    assert_ne!(first["log_likelihood"], other["log_likelihood"]);
    assert_eq!(first["values"], 40 * 2 * 8);
    // The sites share one wave exactly, which the GP's mean curve finds.
    assert!(score(&first, 0, "fitted_gp", "rmse") < 0.1 * score(&first, 0, "interpolation", "rmse"));
}

#[test]
fn two_x_columns_get_nearest_neighbours() {
    let report = eval(&with_map_model(), "sites.csv --draws 1");
    assert!(score(&report, 0, "nearest_neighbours", "rmse") > 0.0);
    assert!(report["outputs"][0]["methods"]["interpolation"].is_null());
}

#[test]
fn the_exact_gp_reaches_each_protocols_known_ceiling() {
    let folder = with_model();
    for (protocol, ceiling) in [("notebook", -0.09), ("rbf", 1.54), ("matern", 1.11)] {
        let report = eval(&folder, &format!("--gp {protocol} --draws 600"));
        let found = score(&report, 0, "exact_gp", "log_likelihood");
        assert!(abs_diff_eq!(found, ceiling, epsilon = 0.08), "{protocol}: {found}");
        assert_abs_diff_eq!(score(&report, 0, "exact_gp", "coverage_90"), 0.9, epsilon = 0.01);
        assert_eq!(report["log_likelihood"].as_f64(), Some(score(&report, 0, "model", "log_likelihood")));
    }
}

#[test]
fn the_joint_score_is_the_chain_rule() {
    let folder = with_model();
    let density = |observed: &str, truth: &str, value: f64| {
        folder
            .write("observed.csv", format!("hour,level\n{observed}"))
            .write("truth.csv", format!("hour,level\n{truth}"));
        densities(&folder, "level", &[value])[0]
    };
    let orders = [
        density("", "1,12\n", 12.0) + density("1,12\n", "6,11\n", 11.0),
        density("", "6,11\n", 11.0) + density("6,11\n", "1,12\n", 12.0),
    ];
    folder.write("observed.csv", "hour,level\n").write("truth.csv", "hour,level\n1,12\n6,11\n");
    let report = eval(&folder, "truth.csv --observed observed.csv --joint");
    let joint = report["joint_log_likelihood"]["value"].as_f64().unwrap();
    assert!(
        orders.iter().any(|sum| abs_diff_eq!(sum / 2.0, joint, epsilon = 1e-4)),
        "{joint} against {orders:?}"
    );
    assert!(joint > report["log_likelihood"].as_f64().unwrap());
}

#[test]
fn training_and_eval_say_where_a_baseline_wins() {
    let folder = with_model();
    let verdict = "level: the baseline \"fitted GP\" beats the model in log-likelihood";
    let train = format!("train sites.csv --series site --x hour --y level --steps 1 {TINY} -o poor");
    assert_eq!(folder.run(&train).succeeds().says(&["4 held-out series", verdict]).stdout, "");
    let text = folder.run("eval poor sites.csv --draws 1 --device cpu").succeeds().stdout;
    for words in [verdict, "CRPS", "% in 95% band", "4 to 7", "series other than the one scored"] {
        assert!(text.contains(words), "no {words:?} in {text}");
    }
}

#[test]
fn what_cannot_be_scored_is_refused() {
    let folder = with_mixed_model();
    folder.write("lone.csv", "site,hour,flow,tide\na,0,1,rising\nb,0,2,rising\n");
    folder.run("eval model lone.csv --device cpu").fails(1, &["nothing to score", "two rows"]);
    folder.run("eval model lone.csv --observed lone.csv --device cpu").fails(1, &["nothing to score"]);
    folder.run("eval model --gp rbf --device cpu").fails(1, &["one plain number"]);
    folder.run("eval model").fails(2, &["DATA.csv"]);
    folder.run("eval model --gp rbf --observed lone.csv").fails(2, &["--observed"]);
}
