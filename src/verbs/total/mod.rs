//! The verb `total`: sums and averages of readings and predictions, with standard deviations that allow for correlated
//! errors.

mod correlation;
mod groups;
mod log;
mod trials;

use std::collections::{BTreeMap, BTreeSet};

pub use self::groups::Per;
use self::groups::{Grouping, Key};
use super::columns::earlier::earlier_fills;
use super::question::Question;
use crate::error::require;
use crate::estimator::Estimator;
use crate::predict::Limits;
use crate::table::{Rows, Sink, YKind};
use crate::text::{listed, quoted};
use crate::{Columns, Hints, Job, Model, Region, Result, Table, Tabular, Targets, WarningKind, Zones};

/// The options of [`Job::total`]. Start from the default and set what differs.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct TotalOptions<'a> {
    /// The table's columns.
    pub columns: Columns,
    /// What is known of the data.
    pub hints: Hints,
    /// The targets that are added up. By default they are the readings, and predictions for the gaps between them.
    pub targets: Targets<'a>,
    /// The part of a map that is added up.
    pub region: Region,
    /// Splits each series into periods, by a column, or into zones.
    pub per: Option<Per>,
}

/// The sums over one output's values in one group.
#[derive(Clone, Copy, Default)]
struct Sum {
    rows: usize,
    readings: usize,
    total: f64,
    /// The variance of the total.
    variance: f64,
    /// The sum of the rows' weights. A cell's weight is its area, and any other row's is 1.
    weight: f64,
    /// The sum of the weighted values, and its variance.
    weighted: f64,
    weighted_variance: f64,
}

/// The sums of each output in each group.
type Sums = BTreeMap<Key, Vec<Sum>>;

impl Job<'_> {
    /// Adds up each series of `observed` over the targets. The result has a row for each series and group, with its
    /// number of `rows` and, on a raster, their `area`. For each output it then has `<y>_readings`, `<y>_total`,
    /// `<y>_total_sd`, `<y>_average` and `<y>_average_sd`.
    pub fn total(&mut self, model: &Model, observed: &dyn Tabular, options: &TotalOptions) -> Result<Table> {
        Table::collect(|out| total(self, model, observed, options, out))
    }
}

fn total(
    job: &mut Job,
    model: &Model,
    table: &dyn Tabular,
    options: &TotalOptions,
    out: &mut dyn Sink,
) -> Result<()> {
    let (model, mut schema) = options.columns.fit(job, model, table, true)?;
    schema.ignored = earlier_fills(job, table, &options.columns)?;
    let question = Question::read(job, &model, schema, &options.hints, table, &options.targets)?;
    let context = question.schema.context(question.rows()).into_owned();
    let zones = if let Some(Per::Zones(zones)) = &options.per { Some(zones) } else { None };
    let question =
        question.at(job, &options.targets, &options.region, zones)?.materialised()?.located(job)?;
    let schema = &question.schema;
    for (output, y) in schema.y.iter().enumerate() {
        let is_angle = matches!(question.settings.limits(output), Limits::Around { .. });
        require!(
            !is_angle && !matches!(y.kind, YKind::Class(_)),
            Usage,
            "{} has no total: it is an angle or a class",
            quoted(&y.name)
        );
    }

    // A marker such as -9999 is replaced by a prediction. A reading that is merely far from the rest, such as a storm,
    // is added.
    let mut rows = question.rows().clone();
    for cell in (0..rows.y.len()).filter(|_| schema.sets_suspects_aside) {
        if schema.suspects.has_marker(question.rows(), cell / rows.y_dim, cell % rows.y_dim) {
            rows.y[cell] = f64::NAN;
        }
    }
    let mut grouping = Grouping::new(options.per.as_ref(), &question)?;
    let at_observed_rows = matches!(options.targets, Targets::Observed);
    require!(
        !at_observed_rows
            || schema.x.len() == 1
            || rows.y.iter().any(|y| y.is_nan())
            || table.raster().is_some(),
        Usage,
        "the total of a survey's own readings is not that of its field: give the places with `cell`, `grid` or `at`"
    );
    rows = grouping.select(rows, question.geography.as_ref(), zones);
    require!(
        rows.len() > 0 || question.geography.is_none(),
        Input,
        "no target lies in the region or the zones"
    );
    let mut even_grid = None;
    if at_observed_rows && schema.x.len() == 1 {
        log::warn_of_repeats(job, &rows, &schema.x[0]);
        log::add_absent_rows(job, &mut rows, &mut grouping, &schema.x[0])?;
        even_grid = log::even_grid(job, &rows, &grouping, &schema.x[0])?;
    }
    let mut estimator = question.start(job, 2)?;
    let mut add_up = |rows: &Rows| sums(job, &mut estimator, &question, [&context, rows], &grouping);
    let (totals, averages) = (add_up(&rows)?, even_grid.as_ref().map(add_up).transpose()?);
    if let Some(zones) = zones {
        warn_of_uncovered(job, &question, zones, &totals);
    }
    write(out, &question, &grouping, &totals, &averages.unwrap_or_default())
}

/// Warns of the zones that have no target, and of those that their cells clearly do not cover.
fn warn_of_uncovered(job: &mut Job, question: &Question, zones: &Zones, totals: &Sums) {
    let mut cells = vec![0; zones.labels.len()];
    totals.iter().for_each(|(key, sums)| cells[key.label()] = sums[0].rows.max(cells[key.label()]));
    let empty =
        Vec::from_iter((0..cells.len()).filter(|&zone| cells[zone] == 0).map(|zone| &zones.labels[zone]));
    if !empty.is_empty() {
        job.warn(
            WarningKind::Result,
            format_args!("some zones hold no target, and get no total: {}", listed(empty)),
        );
    }
    let Some(lattice) = question.targets.lattice(question.geography.as_ref()) else { return };
    let share = |zone: usize| {
        // The cells along the edge may fall on either side of it.
        let (actual, expected) = (cells[zone] as f64, zones.areas[zone] / lattice.cell_area());
        (actual > 0.0 && actual < 0.98 * expected - expected.sqrt())
            .then(|| format!("{} ({:.0}%)", zones.labels[zone], 100.0 * actual / expected))
    };
    let partial = Vec::from_iter((0..cells.len()).filter_map(share));
    if !partial.is_empty() {
        job.warn(
            WarningKind::Result,
            format_args!(
                "the cells cover only a part of some zones, and the totals are of that part: {}",
                listed(partial)
            ),
        );
    }
}

/// Adds up the `rows` in each group, with predictions where they have no readings. `context` has all the readings.
fn sums(
    job: &mut Job,
    estimator: &mut Estimator,
    question: &Question,
    [context, rows]: [&Rows; 2],
    grouping: &Grouping,
) -> Result<Sums> {
    let (outputs, keys) = (context.y_dim, grouping.keys(rows));
    let reading = |row: usize, output: usize| rows.y(row).get(output).copied().filter(|y| !y.is_nan());
    let has_gap =
        |row: &usize| !rows.is_stray(*row) && (0..outputs).any(|output| reading(*row, output).is_none());
    let gap_rows = Vec::from_iter((0..rows.len()).filter(has_gap));
    let targets = rows.select(&gap_rows);
    let predicted = question.observed.predict(job, estimator, &targets, 0..gap_rows.len())?;

    let (mut sums, lattice) = (Sums::new(), question.targets.lattice(question.geography.as_ref()));
    let map = lattice.as_ref().zip(question.geography.as_ref());
    let weight_of = |row: usize| map.map_or(1.0, |(lattice, geography)| geography.area(lattice, rows.x(row)));
    for (row, key) in keys.iter().enumerate().filter(|(row, _)| !rows.is_stray(*row)) {
        let target = gap_rows.binary_search(&row).ok();
        let weight = weight_of(row);
        for (output, sum) in
            sums.entry(*key).or_insert_with(|| vec![Sum::default(); outputs]).iter_mut().enumerate()
        {
            let mean = || {
                target
                    .and_then(|target| predicted.number(target, output))
                    .map_or(f64::NAN, |distribution| distribution.mean())
            };
            sum.rows += 1;
            sum.readings += usize::from(reading(row, output).is_some());
            let value = reading(row, output).unwrap_or_else(mean);
            sum.total += value;
            sum.weight += weight;
            sum.weighted += weight * value;
        }
    }
    let sd = |target: usize, output: usize| {
        reading(gap_rows[target], output).is_none().then(|| Some(predicted.number(target, output)?.sd()))?
    };
    for errors in trials::errors(job, estimator, question, [context, &targets], &sd)? {
        for (key, [plain, weighted]) in
            errors.variances(|target| keys[gap_rows[target]], |target| weight_of(gap_rows[target]))
        {
            sums.entry(key).and_modify(|sums| {
                sums[errors.output].variance += plain;
                sums[errors.output].weighted_variance += weighted;
            });
        }
    }
    Ok(sums)
}

/// Writes a row for each group. A group that is among the `averages` takes its average from there.
fn write(
    out: &mut dyn Sink,
    question: &Question,
    grouping: &Grouping,
    totals: &Sums,
    averages: &Sums,
) -> Result<()> {
    const ENDINGS: [&str; 5] = ["readings", "total", "total_sd", "average", "average_sd"];
    let outputs = &question.schema.y;
    let results = outputs.iter().flat_map(|y| ENDINGS.map(|ending| format!("{}_{ending}", y.name)));
    let keys = BTreeSet::from_iter(totals.keys().chain(averages.keys()).copied());
    let cell = question.targets.lattice(question.geography.as_ref());
    let sizes = ["rows".into()].into_iter().chain(cell.map(|_| "area".into()));
    grouping.write_header(out, &question.schema, sizes.chain(results).collect())?;
    let (none, whole_days) = (vec![Sum::default(); outputs.len()], Grouping::has_whole_days(&keys));
    for key in keys {
        let sums = totals.get(&key).unwrap_or(&none);
        grouping.write_key(out, &question.schema, key, whole_days)?;
        out.number(sums[0].rows as f64)?;
        cell.iter().try_for_each(|_| out.number(sums[0].weight))?;
        for (sum, average) in sums.iter().zip(averages.get(&key).unwrap_or(sums)) {
            // With no prediction there is no total, and no sd either.
            let sd = |value: f64, variance: f64| if value.is_nan() { f64::NAN } else { variance.sqrt() };
            let mean = average.weighted / average.weight;
            [
                sum.readings as f64,
                sum.total,
                sd(sum.total, sum.variance),
                mean,
                sd(mean, average.weighted_variance) / average.weight,
            ]
            .into_iter()
            .try_for_each(|value| out.number(value))?;
        }
        out.end_row()?;
    }
    Ok(())
}
