//! Reports the scores by context size, by distance, by lead and by series, as text and as JSON.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::method::Method;
use super::metric::{ACCURACY, BIAS, COVERAGE_90, LOG_LIKELIHOOD, MASE, Metric, RMSE};
use super::report::{aligned, tallies_json};
use super::residuals::Legend;
use super::scorecard::{OutputScores, Part, Tallies};
use crate::statistics::quantile;
use crate::text::printable;

/// The most leads, and the most series, that the text shows.
const MOST_ROWS: usize = 8;
const METRICS: [Metric; 4] = [LOG_LIKELIHOOD, RMSE, ACCURACY, COVERAGE_90];
const FORECAST_METRICS: [Metric; 5] = [RMSE, MASE, BIAS, ACCURACY, COVERAGE_90];

/// A row of a table: its title, and its scores.
type Row<'a> = (String, &'a Tallies);

/// Returns the list of scores for each breakdown, under its JSON key, such as `by_lead`.
pub fn json(scores: &OutputScores, legend: &Legend) -> BTreeMap<&'static str, Vec<Value>> {
    let mut lists = BTreeMap::from([("by_context_size", Vec::new())]);
    for (part, tallies) in &scores.parts {
        let (list, key, value) = match *part {
            Part::Context(sizes) => ("by_context_size", "context", json!(sizes)),
            Part::Distance(class) => ("by_distance", "distance", json!(scores.distances[&class])),
            Part::Lead(lead) => ("by_lead", "lead", json!(lead)),
            Part::Series(series) => ("by_series", "series", json!(legend.series_name(series))),
        };
        let mut object = tallies_json(tallies);
        object[key] = value;
        lists.entry(list).or_default().push(object);
    }
    lists
}

/// Returns the tables of one output. A forecast is broken down by lead, and by series if there are several. Other
/// scores are broken down by distance if that is known and `shows_distance`, or else by context size.
pub fn text(scores: &OutputScores, legend: &Legend, shows_distance: bool) -> Vec<String> {
    let range = |[least, most]: [String; 2]| if least == most { least } else { format!("{least} to {most}") };
    let [mut sizes, mut distances, mut leads, mut series] = [(); 4].map(|()| Vec::<Row>::new());
    for (part, tallies) in &scores.parts {
        match *part {
            Part::Context(ends) => sizes.push((range(ends.map(|size| size.to_string())), tallies)),
            Part::Distance(class) => distances.extend(
                (legend.distance_unit.filter(|_| shows_distance))
                    .map(|unit| (range(scores.distances[&class].map(|end| unit.show(end))), tallies)),
            ),
            Part::Lead(lead) => leads.push((lead.to_string(), tallies)),
            Part::Series(number) => series.push((printable(&legend.series_name(number)), tallies)),
        }
    }
    if !leads.is_empty() {
        let shown = leads.len().min(MOST_ROWS);
        let evenly_spaced = (0..shown).map(|row| leads[row * (leads.len() - 1) / (shown - 1).max(1)].clone());
        let by_lead = table("steps ahead", evenly_spaced.collect(), &scores.all, &FORECAST_METRICS);
        return [by_lead]
            .into_iter()
            .chain((series.len() > 1).then(|| by_series(series, &scores.all)))
            .collect();
    }
    let (title, rows) =
        if distances.is_empty() { ("context", sizes) } else { ("nearest reading", distances) };
    vec![table(title, rows, &scores.all, &METRICS)]
}

/// Returns the table by series. If there are many, it shows the worst ones and the median MASE of all.
fn by_series(mut series: Vec<Row>, all: &Tallies) -> String {
    if series.len() <= MOST_ROWS {
        return table("series", series, all, &FORECAST_METRICS);
    }
    let of_model =
        |metric: &Metric, (_, tallies): &Row| (metric.of)(&tallies[&Method::Model]).map(|found| found.value);
    // A class has no MASE, nor has a series that never changed.
    let badness =
        |row: &Row| of_model(&MASE, row).or(of_model(&ACCURACY, row).map(|share| -share)).unwrap_or(0.0);
    series.sort_by(|a, b| badness(b).total_cmp(&badness(a)));
    let median = quantile(series.iter().filter_map(|row| of_model(&MASE, row)).collect(), 0.5);
    let summary = if median.is_nan() { String::new() } else { format!("; their median MASE is {median:.3}") };
    let footer = format!("  the JSON has all {} series{summary}", series.len());
    series.truncate(MOST_ROWS);
    format!("{}\n{footer}", table("worst series", series, all, &FORECAST_METRICS))
}

/// Returns a table of the model's scores, each followed by the baselines' in brackets. It has a column for each of the
/// `metrics` that `all` has a score for.
fn table(title: &str, rows: Vec<Row>, all: &Tallies, metrics: &[Metric]) -> String {
    let mut lines = vec![vec![format!("  {title}"), "values".into()]];
    lines.extend(
        rows.iter()
            .map(|(title, tallies)| vec![format!("  {title}"), tallies[&Method::Model].values.to_string()]),
    );
    for metric in metrics {
        let is_compared = ![COVERAGE_90.key, BIAS.key].contains(&metric.key);
        for (&method, overall) in all {
            let is_shown = method == Method::Model || (is_compared && method != Method::NoContext);
            if !is_shown || (metric.of)(overall).is_none() {
                continue;
            }
            lines[0].push(if method == Method::Model {
                metric.title.into()
            } else {
                format!("({})", method.name())
            });
            for (line, (_, tallies)) in lines[1..].iter_mut().zip(&rows) {
                let cell = tallies.get(&method).and_then(|tally| match method {
                    Method::Model => Some(metric.cell(tally)),
                    _ => metric.value_text(tally).map(|value| format!("({value})")),
                });
                line.push(cell.unwrap_or_default());
            }
        }
    }
    aligned(&lines)
}
