//! Training on a table: reading it into series, and holding some out.

use super::{Run, TrainSettings, Trained};
use crate::data::{Dataset, GapSampler, Sampler, Window};
use crate::error::{bail, require};
use crate::model::config::check_window;
use crate::table::{Names, Rows, Schema, XColumn, YColumn, YKind, categories, same_name, trimmed};
use crate::text::{listed, quoted};
use crate::train::recipe::{self, TableRecipe};
use crate::{Column, Config, Job, Length, Result, Source, Tabular};

/// Reads a table into series, holds some out for validation, and trains on the rest.
pub fn train(job: &mut Job, data: &dyn Tabular, settings: &TrainSettings) -> Result<Trained> {
    let mut settings = settings.clone();
    let one_x = settings.init.as_ref().is_some_and(|init| init.config().x.len() == 1);
    settings.columns = settings.columns.resolved(job, data, one_x)?;
    (settings.categorical, settings.log) = (
        settings.columns.whole_names(job, data, &settings.categorical),
        settings.columns.whole_names(job, data, &settings.log),
    );
    let settings = &settings;
    require!(
        !matches!(settings.window, Some(Length::Months(_))),
        Usage,
        "months differ in length: give `window` in days"
    );
    let init = settings.init.as_ref().map(|init| settings.columns.adapt(job, init, data)).transpose()?;
    let init = init.as_ref().map(|init| init.config());
    init.map_or(Ok(()), |init| init.check_plain("`init`"))?;
    require!(
        init.is_none() || (settings.categorical.is_empty() && settings.log.is_empty()),
        Usage,
        "the model of `init` keeps its kinds of output: leave out `categorical` and `log`"
    );
    let mut schema =
        init.map_or_else(|| new_schema(job, data, settings), |init| settings.columns.schema(init))?;
    schema.sets_suspects_aside = false;
    let (file, records) = read(job, &mut schema, data)?;
    let is_along = settings.window.is_none() || schema.x[0].level.is_none();
    require!(is_along, Usage, "`window` cuts along the first column of `x`, which holds text");
    let length = settings.window.map(|length| length.along(&schema.x[0], "`window`")).transpose()?;
    length.map_or(Ok(()), check_window)?;
    let window = length.map(Window).or(init.and_then(Window::of));
    let (dataset, places) = match window {
        Some(window) => window.cut(&{ records }),
        None => (records, Vec::new()),
    };
    check_enough(&dataset, &file, window)?;

    let (x, y) =
        (schema.x.iter().map(XColumn::column).collect(), schema.y.iter().map(YColumn::column).collect());
    let mut recipe = recipe::for_table(&dataset, x, y, settings.aggregate);
    if window.is_some() {
        recipe::adapt_to_windows(&mut recipe, &dataset, job);
    }
    let TableRecipe { mut config, options, mut sampling, validation_episodes } = recipe;
    (config.series, config.na) = (schema.series, schema.options.na);
    config.sphere = init.map_or(settings.columns.sphere_among(&config.x), |init| init.sphere);
    config.window = window.map(|Window(length)| length);
    let run = Run::new(settings, config, options, describe(&dataset))?;

    let seed = run.options.seed;
    if let Some([least, most]) = run.model.config().context_sizes {
        sampling.context = [least.max(1), most];
    }
    let sampler = |series| Sampler { dataset: &dataset, series, sampling };
    let (training, held_out) = match window {
        Some(_) => recipe::hold_out_last(&places),
        None => recipe::hold_out(dataset.len(), seed),
    };
    let held_out_count = held_out.len();
    let (source, validation): (Box<dyn Source>, _) = match window {
        Some(window) => (
            Box::new(GapSampler { sampler: sampler(training), window }),
            GapSampler { sampler: sampler(held_out), window }.episodes(validation_episodes, seed),
        ),
        None => (Box::new(sampler(training)), sampler(held_out).episodes(validation_episodes, seed)),
    };
    Ok(run.fit(job, &*source, &validation)?.scored(job, &*source, &validation, held_out_count))
}

/// Returns the schema for a new model, from the columns that the settings name.
fn new_schema(job: &Job, data: &dyn Tabular, settings: &TrainSettings) -> Result<Schema> {
    let among = |names: &[String], name: &str| names.iter().any(|other| same_name(other, name));
    let (x, mut y) = (settings.columns.input_names(), trimmed(&settings.columns.y));
    y.extend(trimmed(&settings.categorical).into_iter().filter(|name| !among(&settings.columns.y, name)));
    if x.is_empty() || y.is_empty() {
        bail!(Usage, "name the table's inputs with `x` and its outputs with `y`");
    }
    if let Some(name) =
        settings.log.iter().find(|name| !among(&y, name) || among(&settings.categorical, name))
    {
        bail!(Usage, "`log` names {}, which is no output of numbers; `y` has {}", quoted(name), listed(&y));
    }
    // The limits on the columns are checked before a large file is read.
    let plain = |names: &[String]| names.iter().map(Column::new).collect();
    Config::new(plain(&x), plain(&y)).check()?;
    let output = |name: String| {
        let kind = match &name {
            name if among(&settings.categorical, name) => YKind::Class(Names::default()),
            name if among(&settings.log, name) => YKind::Positive,
            _ => YKind::Number,
        };
        YColumn { name, kind }
    };
    let x = categories::inputs(job, data, &settings.columns)?;
    Ok(Schema {
        series: trimmed(&settings.columns.series),
        sphere: settings.columns.sphere_among(&x),
        x: x.iter().map(|x| XColumn::of(x, false)).collect(),
        helpers: Vec::new(),
        ignored: Vec::new(),
        suspects: Default::default(),
        sets_suspects_aside: false,
        y: y.into_iter().map(output).collect(),
        names: Names::default(),
        trained: false,
        series_optional: false,
        options: settings.columns.clone(),
    })
}

/// Reads a table, and returns its name and those of its series that have a value. Series and labels are sorted, so the
/// order of the rows makes no difference.
fn read(job: &mut Job, schema: &mut Schema, data: &dyn Tabular) -> Result<(String, Dataset)> {
    let (table, mut rows) = schema.read(job, data)?;
    let file = table.name.to_owned();
    require!(rows.len() > 0, Input, "{file} has a header but no rows");
    for (output, y) in schema.y.iter_mut().enumerate() {
        let has_value = (0..rows.len()).any(|row| !rows.y(row)[output].is_nan());
        require!(has_value, Input, "{file}: column {} has no values", quoted(&y.name));
        if let (YKind::Class(labels), false) = (&mut y.kind, schema.trained) {
            sort_labels(labels, &mut rows, output);
        }
    }
    let mut has_value = vec![false; schema.names.len()];
    (0..rows.len()).for_each(|row| has_value[rows.series[row] as usize] |= rows.is_observed(row));
    let mut series: Vec<usize> = (0..has_value.len()).filter(|&series| has_value[series]).collect();
    series.sort_by_key(|&series| schema.names.get(series));
    schema.names = Names::default();
    Ok((file, rows.dataset(series)))
}

/// Sorts the labels of a class, and renumbers that output in the `rows` to match.
fn sort_labels(labels: &mut Names, rows: &mut Rows, output: usize) {
    let mut sorted = labels.sorted();
    let numbers: Vec<usize> = labels.iter().map(|label| sorted.number(label)).collect();
    for label in rows.y.iter_mut().skip(output).step_by(rows.y_dim).filter(|label| !label.is_nan()) {
        *label = numbers[*label as usize] as f64;
    }
    *labels = sorted;
}

/// Fails with advice unless there are at least two series, and one of them has two rows.
fn check_enough(dataset: &Dataset, file: &str, window: Option<Window>) -> Result<()> {
    let has_pairs = (0..dataset.len()).any(|series| dataset.rows(series) > 1);
    let problem = match (window, dataset.len() > 1, has_pairs) {
        (_, true, true) => return Ok(()),
        (None, false, _) => {
            "is one series, and training needs many: name the column that tells them apart with `series`, \
             or cut a long record with `window`, or skip training and predict with `general`"
        }
        (None, true, false) => {
            "has only one row in each series: `series` should name what the rows of one share"
        }
        (Some(_), false, _) => {
            "fits in one window: take a shorter `window`, or skip training and predict with `general`"
        }
        (Some(_), true, false) => "has only one row in each window: take a longer `window`",
    };
    bail!(Input, "{file} {problem}")
}

/// Returns a description with a checksum, by which a resumed run recognises its data.
fn describe(dataset: &Dataset) -> String {
    let (mut checksum, mut rows) = (crc32fast::Hasher::new(), 0);
    for series in 0..dataset.len() {
        let points = dataset.series(series);
        checksum.update(bytemuck::cast_slice(points.x));
        checksum.update(bytemuck::cast_slice(points.y));
        rows += dataset.rows(series);
    }
    format!("{} series of {rows} points in all, checksum {:08x}", dataset.len(), checksum.finalize())
}
