//! Reports a scorecard as text, as JSON and as a table.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::method::Method;
use super::metric::{ACCURACY, BIAS, COVERAGE_90, FORECAST_METRICS, LOG_LIKELIHOOD, METRICS, Metric, RMSE};
use super::parts;
use super::residuals::{Legend, Residuals};
use super::scorecard::{OutputScores, Scorecard, Tallies};
use super::tally::{Estimate, Tally};
use crate::text::printable;
use crate::{Calibration, Result, Scores, Table};

/// The range of coverage that is acceptable for a 90% band. A verdict points out a coverage outside it, unless the
/// difference from 90% may be chance.
const ACCEPTABLE_COVERAGE: [f64; 2] = [0.85, 0.97];

/// Formats a log-likelihood and its standard error as the tables do.
pub fn show_log_likelihood(estimate: Estimate) -> String {
    LOG_LIKELIHOOD.show(estimate)
}

/// Returns the outputs that had a value to score, with their names.
fn scored<'a>(card: &'a Scorecard, names: &[String]) -> impl Iterator<Item = (String, &'a OutputScores)> {
    names.iter().map(|name| printable(name)).zip(&card.outputs).filter(|(_, scores)| !scores.all.is_empty())
}

/// Returns the whole report. Each output has its scores by method, their breakdowns, and the verdicts.
pub fn full(card: &Scorecard, names: &[String], legend: &Legend, shows_distance: bool) -> String {
    let section = |(name, scores): (String, &OutputScores)| {
        let is_forecast = (BIAS.of)(&scores.all[&Method::Model]).is_some();
        let methods = by_method(&name, &scores.all, if is_forecast { &FORECAST_METRICS } else { &METRICS });
        let parts = parts::text(scores, legend, shows_distance).join("\n\n");
        format!("{methods}\n\n{parts}\n\n{}", verdicts(&name, scores).join("\n"))
    };
    scored(card, names).map(section).collect::<Vec<_>>().join("\n\n")
}

/// Returns a short report, with only the main scores and the verdicts.
pub fn short(card: &Scorecard, names: &[String]) -> String {
    let metrics = [LOG_LIKELIHOOD, RMSE, COVERAGE_90, ACCURACY];
    let tables = scored(card, names).map(|(name, scores)| by_method(&name, &scores.all, &metrics));
    let verdicts = scored(card, names).flat_map(|(name, scores)| verdicts(&name, scores));
    tables.chain(verdicts).collect::<Vec<_>>().join("\n")
}

/// Returns a table with a row for each method, and a column for each metric that applies to the model.
fn by_method(name: &str, tallies: &Tallies, metrics: &[Metric]) -> String {
    let metrics = || metrics.iter().filter(|metric| (metric.of)(&tallies[&Method::Model]).is_some());
    let row = |first: String, cell: &dyn Fn(&Metric) -> String| {
        [first].into_iter().chain(metrics().map(cell)).collect()
    };
    let mut rows = vec![row(name.into(), &|metric| metric.title.into())];
    rows.extend(
        tallies
            .iter()
            .map(|(method, tally)| row(format!("  {}", method.name()), &|metric| metric.cell(tally))),
    );
    aligned(&rows)
}

/// Lays out rows of equal length as a table. The first column is aligned to the left, and the others to the right.
pub fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let rest: String = (1..row.len()).map(|i| format!("  {:>1$}", row[i], width(i))).collect();
        format!("{:1$}{rest}", row[0], width(0)).trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Returns a sentence on each baseline that beats the model, and one on a 90% band that is too narrow or too wide.
fn verdicts(name: &str, scores: &OutputScores) -> Vec<String> {
    let model = &scores.all[&Method::Model];
    let mut lines = Vec::new();
    // The exact GP knows how each curve was made, so it is an upper bound and is expected to win.
    for (&method, advantages) in scores.advantages.iter().filter(|(method, _)| **method != Method::ExactGp) {
        let wins = [LOG_LIKELIHOOD, RMSE].into_iter().zip(advantages).filter_map(|(metric, advantage)| {
            let advantage = advantage.estimate().filter(|advantage| advantage.value > 0.0)?;
            let caveat = if is_significant(advantage, 0.0) { "" } else { ", which may be chance" };
            let (theirs, ours) = (metric.value_text(&scores.all[&method])?, metric.value_text(model)?);
            (theirs != ours).then(|| format!("{} ({theirs} against {ours}{caveat})", metric.title))
        });
        let wins: Vec<String> = wins.collect();
        if !wins.is_empty() {
            lines.push(format!(
                "{name}: the baseline \"{}\" beats the model in {}.",
                method.name(),
                wins.join(" and ")
            ));
        }
    }
    if lines.is_empty() {
        let but = if scores.all.contains_key(&Method::ExactGp) {
            " but the exact GP, which is the ceiling,"
        } else {
            ""
        };
        lines.push(format!("{name}: no baseline{but} beats the model."));
    }
    if let Some(coverage) = (COVERAGE_90.of)(model).filter(|coverage| is_significant(*coverage, 0.9))
        && !(ACCEPTABLE_COVERAGE[0]..=ACCEPTABLE_COVERAGE[1]).contains(&coverage.value)
    {
        let (fault, share) = (if coverage.value < 0.9 { "narrow" } else { "wide" }, 100.0 * coverage.value);
        lines.push(format!("{name}: the 90% band is too {fault}: it holds {share:.0}% of the values."));
    }
    lines
}

/// Returns whether an estimate is over two standard errors from `other`. With one group there is no standard error, and
/// any difference counts.
fn is_significant(estimate: Estimate, other: f64) -> bool {
    (estimate.value - other).abs() > 2.0 * estimate.standard_error.unwrap_or(0.0)
}

/// Turns a scorecard into the public [`Scores`], which display as `text`.
pub fn scores(card: Scorecard, names: &[String], legend: Legend, text: String) -> Result<Scores> {
    let outputs = names.iter().zip(&card.outputs);
    let rows = outputs
        .flat_map(|(name, scores)| scores.all.iter().map(move |(method, tally)| (name, method, tally)));
    let mut table = Table::new()
        .with_text("output", rows.clone().map(|(name, ..)| name))?
        .with_text("method", rows.clone().map(|(_, method, _)| key(method)))?
        .with_numbers("values", rows.clone().map(|(.., tally)| tally.values as f64))?;
    for metric in METRICS {
        table = with_estimates(table, metric.key, rows.clone().map(|(.., tally)| (metric.of)(tally)))?;
    }
    let json = json(&card, names, &legend);
    let (calibrations, legend) = (calibrations(&card, names), Arc::new(legend));
    let scored = names.iter().zip(card.outputs).filter(|(_, scores)| !scores.all.is_empty());
    let residuals = scored.map(|(name, scores)| Residuals {
        legend: Arc::clone(&legend),
        output: name.clone(),
        ..scores.residuals
    });
    Ok(Scores { text, json, table, calibrations, residuals: residuals.collect() })
}

/// Returns a method's key in the JSON.
pub fn key(method: impl serde::Serialize) -> String {
    json!(method).as_str().unwrap_or_default().into()
}

/// Appends the column `name` with the estimates' values, and `name_se` with their standard errors.
pub fn with_estimates(
    table: Table,
    name: &str,
    estimates: impl Iterator<Item = Option<Estimate>> + Clone,
) -> Result<Table> {
    let errors =
        estimates.clone().map(|estimate| estimate.and_then(|e| e.standard_error).unwrap_or(f64::NAN));
    let values = estimates.map(|estimate| estimate.map_or(f64::NAN, |e| e.value));
    table.with_numbers(name, values)?.with_numbers(format!("{name}_se"), errors)
}

fn calibrations(card: &Scorecard, names: &[String]) -> Vec<Calibration> {
    let of = |(name, scores): (&String, &OutputScores)| {
        let is_class = (ACCURACY.of)(scores.all.get(&Method::Model)?).is_some();
        let baselines = scores.all.iter().filter(|(method, _)| **method != Method::NoContext);
        let curves = baselines.map(|(method, tally)| (method.name(), tally.calibration()));
        Some(Calibration {
            output: printable(name),
            is_class,
            curves: curves.filter(|(_, curve)| !curve.is_empty()).collect(),
        })
    };
    names.iter().zip(&card.outputs).filter_map(of).collect()
}

/// Returns an object with the number of `values` and the scores of the `methods`.
pub(super) fn tallies_json(tallies: &Tallies) -> Value {
    let metrics =
        |tally: &Tally| BTreeMap::from_iter(METRICS.iter().filter_map(|m| Some((m.key, (m.of)(tally)?))));
    json!({
        "values": tallies.get(&Method::Model).map_or(0, |tally| tally.values),
        "methods": BTreeMap::from_iter(tallies.iter().map(|(method, tally)| (method, metrics(tally)))),
    })
}

fn json(card: &Scorecard, names: &[String], legend: &Legend) -> Value {
    let output = |(name, scores): (&String, &OutputScores)| {
        let mut object = tallies_json(&scores.all);
        object["name"] = json!(name);
        parts::json(scores, legend).into_iter().for_each(|(key, list)| object[key] = list.into());
        object
    };
    let overall = card.log_likelihood.estimate();
    let mut object = json!({
        "log_likelihood": overall.map(|overall| overall.value),
        "standard_error": overall.and_then(|overall| overall.standard_error),
        "values": card.values(),
        "outputs": names.iter().zip(&card.outputs).map(output).collect::<Vec<_>>(),
    });
    if let Some(unit) = legend.distance_unit {
        object["distance_unit"] = json!(unit);
        object["distance_columns"] = json!(legend.distance_columns);
    }
    if let Some(joint) = card.joint_log_likelihood.estimate() {
        object["joint_log_likelihood"] = json!(joint);
    }
    object
}
