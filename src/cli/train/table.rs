//! Training on a table: reading it into series, and holding some out.

use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use cnp_wgpu::internal::data::{Dataset, Sampler};
use cnp_wgpu::internal::train::recipe::{self, TableRecipe};
use cnp_wgpu::{Column, Config};

use super::gaps::{self, GapSampler};
use super::{Args, Run};
use crate::cli::messages::{listed, quoted};
use crate::cli::model::{TableNote, trimmed};
use crate::cli::table::{Names, Rows, Schema, XColumn, YColumn, YKind, same_name};
use crate::cli::window::Window;
use crate::cli::{Usage, eval};

pub fn train(args: &Args, run: &Run, path: &Path) -> Result<()> {
    let mut schema = match &run.init {
        Some(init) => args.columns.schema(init.config())?,
        None => new_schema(args)?,
    };
    let (file, records) = read(&mut schema, path)?;
    let window = match (args.window, &run.init) {
        (Some(length), _) => {
            Some(Window::try_from(length.along(&schema.x[0], "--window")?).map_err(|e| anyhow!(e))?)
        }
        (None, Some(init)) => TableNote::of(init.config())?.window,
        (None, None) => None,
    };
    let (dataset, places) = match window {
        Some(window) => window.cut(&{ records }),
        None => (records, Vec::new()),
    };
    check_enough(&dataset, &file, window)?;

    let (x, y) = columns(&schema);
    let mut recipe = recipe::for_table(&dataset, x, y, args.settings.aggregate);
    if window.is_some() {
        gaps::adapt(&mut recipe, &dataset);
    }
    let TableRecipe { mut config, options, mut sampling, validation_episodes } = recipe;
    let axes = schema.x.iter().filter_map(|x| x.axis).collect();
    TableNote { series: schema.series.clone(), axes, window, na: schema.options.na.clone() }
        .store(&mut config);
    let start = run.start(config, options, describe(&dataset))?;

    let seed = start.options.seed;
    if let Some([least, most]) = start.model.config().context_sizes {
        sampling.context = [least.max(1), most];
    }
    let sampler = |series| Sampler { dataset: &dataset, series, sampling };
    let (training, held_out) = match window {
        Some(_) => gaps::hold_out_last(&places),
        None => recipe::hold_out(dataset.len(), seed),
    };
    let held_out_count = held_out.len();
    let (source, validation): (Box<dyn cnp_wgpu::Source>, _) = match window {
        Some(window) => (
            Box::new(GapSampler { sampler: sampler(training), window }),
            GapSampler { sampler: sampler(held_out), window }.episodes(validation_episodes, seed),
        ),
        None => (Box::new(sampler(training)), sampler(held_out).episodes(validation_episodes, seed)),
    };
    let model = run.fit(start, &*source, &validation)?;
    eval::summarise(&run.device, &model, &*source, &validation, held_out_count)
}

fn new_schema(args: &Args) -> Result<Schema> {
    let among = |names: &[String], name: &str| names.iter().any(|other| same_name(other, name));
    let (x, mut y) = (trimmed(&args.columns.x), trimmed(&args.columns.y));
    y.extend(trimmed(&args.categorical).into_iter().filter(|name| !among(&args.columns.y, name)));
    if x.is_empty() || y.is_empty() {
        bail!(Usage("name the table's inputs with --x and its outputs with --y".into()));
    }
    if let Some(name) = args.log.iter().find(|name| !among(&y, name) || among(&args.categorical, name)) {
        bail!(Usage(format!(
            "--log names {}, which is no output of numbers; --y has {}",
            quoted(name),
            listed(&y)
        )));
    }
    // The limits on columns, before a large file is read.
    let plain = |names: &[String]| names.iter().map(Column::new).collect();
    Config::new(plain(&x), plain(&y)).check()?;
    let output = |name: String| {
        let kind = match &name {
            name if among(&args.categorical, name) => YKind::Class(Names::default()),
            name if among(&args.log, name) => YKind::Positive,
            _ => YKind::Number,
        };
        YColumn { name, kind }
    };
    Ok(Schema {
        series: trimmed(&args.columns.series),
        x: x.into_iter().map(|name| XColumn { name, axis: None }).collect(),
        y: y.into_iter().map(output).collect(),
        names: Names::default(),
        trained: false,
        series_optional: false,
        options: args.columns.reading.clone(),
    })
}

/// The file's name, and its series that have a value. Series and labels are sorted, so the rows' order does not count.
fn read(schema: &mut Schema, path: &Path) -> Result<(String, Dataset)> {
    let table = schema.open(path)?;
    let mut rows = schema.read(&table)?;
    let file = table.name().to_owned();
    ensure!(rows.len() > 0, "{file} has a header but no rows");
    for (output, y) in schema.y.iter_mut().enumerate() {
        let has_value = (0..rows.len()).any(|row| !rows.y(row)[output].is_nan());
        ensure!(has_value, "{file}: column {} has no values", quoted(&y.name));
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

/// Numbers by size, then text.
fn sort_labels(labels: &mut Names, rows: &mut Rows, output: usize) {
    let size = |label: &str| label.parse().unwrap_or(f64::INFINITY);
    let mut sorted: Vec<&str> = labels.iter().collect();
    sorted.sort_by(|a, b| size(a).total_cmp(&size(b)).then(a.cmp(b)));
    let mut sorted: Names = sorted.into_iter().collect();
    let numbers: Vec<usize> = labels.iter().map(|label| sorted.number(label)).collect();
    for label in rows.y.iter_mut().skip(output).step_by(rows.y_dim).filter(|label| !label.is_nan()) {
        *label = numbers[*label as usize] as f64;
    }
    *labels = sorted;
}

fn check_enough(dataset: &Dataset, file: &str, window: Option<Window>) -> Result<()> {
    let has_pairs = (0..dataset.len()).any(|series| dataset.rows(series) > 1);
    let problem = match (window, dataset.len() > 1, has_pairs) {
        (_, true, true) => return Ok(()),
        (None, false, _) => {
            "is one series, and training needs many: name the column that tells them apart with --series, \
             or cut a long record with --window, or skip training with `cnp predict curves`"
        }
        (None, true, false) => {
            "has only one row in each series: --series should name what the rows of one share"
        }
        (Some(_), false, _) => {
            "fits in one window: take a shorter --window, or skip training with `cnp predict curves`"
        }
        (Some(_), true, false) => "has only one row in each window: take a longer --window",
    };
    bail!("{file} {problem}")
}

fn columns(schema: &Schema) -> (Vec<Column>, Vec<Column>) {
    let output = |y: &YColumn| {
        let mut column = Column::new(&y.name);
        match &y.kind {
            YKind::Number => {}
            YKind::Positive => column.log = true,
            YKind::Class(labels) => column.labels = labels.iter().map(String::from).collect(),
        }
        column
    };
    (schema.x.iter().map(|x| Column::new(&x.name)).collect(), schema.y.iter().map(output).collect())
}

fn describe(dataset: &Dataset) -> String {
    let (mut checksum, mut rows) = (flate2::Crc::new(), 0);
    for series in 0..dataset.len() {
        let points = dataset.series(series);
        checksum.update(bytemuck::cast_slice(points.x));
        checksum.update(bytemuck::cast_slice(points.y));
        rows += dataset.rows(series);
    }
    format!("{} series of {rows} points in all, checksum {:08x}", dataset.len(), checksum.sum())
}
