//! Loading MODEL, and matching its columns to a table's.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cnp_wgpu::internal::model::file::ASSUMED;
use cnp_wgpu::{Column, Config, Model, Scaling};
use serde::{Deserialize, Serialize};

use super::Usage;
use super::messages::{listed, note};
use super::table::{Axis, Names, ReadOptions, Schema, XColumn, YColumn, YKind};
use super::window::Window;

/// Above the checkpoint of the largest model that the library takes.
const MAX_FILE_BYTES: u64 = 512 << 20;

/// The model in the file at `path` or, where there is no such file, the built-in one of that name.
pub fn load(path: &Path) -> Result<Model> {
    if !path.is_file() {
        if let Some(name) = Model::built_in_names().find(|name| path == Path::new(name)) {
            return Ok(Model::built_in(name)?);
        }
        let built_in = Model::built_in_names().collect::<Vec<_>>().join(", ");
        ensure!(
            path.exists(),
            "there is no model file {}; the built-in models are {built_in}",
            path.display()
        );
    }
    let model =
        read(path, Model::from_bytes).with_context(|| format!("cannot load the model {}", path.display()))?;
    if let Some(assumed) = model.config().notes.get(ASSUMED) {
        note(format_args!("{} has no metadata; assuming {assumed}", path.display()));
    }
    Ok(model)
}

/// Reads a model or a checkpoint.
pub fn read<T>(path: &Path, parse: fn(&[u8]) -> cnp_wgpu::Result<T>) -> Result<T> {
    let file = std::fs::metadata(path)?;
    ensure!(file.is_file(), "it is not a file");
    ensure!(file.len() <= MAX_FILE_BYTES, "it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    Ok(parse(&std::fs::read(path)?)?)
}

/// What a model remembers of the table that it was trained on, as JSON in its note `table`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct TableNote {
    pub series: Vec<String>,
    /// What each x column holds; numbers where not given.
    pub axes: Vec<Axis>,
    pub window: Option<Window>,
    /// The markers given to `--na`.
    pub na: Vec<String>,
}

impl Default for TableNote {
    fn default() -> Self {
        Self { series: vec!["series".into()], axes: Vec::new(), window: None, na: Vec::new() }
    }
}

impl TableNote {
    const KEY: &str = "table";

    pub fn of(config: &Config) -> Result<Self> {
        let Some(json) = config.notes.get(Self::KEY) else { return Ok(Self::default()) };
        serde_json::from_str(json).context("the model's note on its table is damaged")
    }

    pub fn store(&self, config: &mut Config) {
        config
            .notes
            .insert(Self::KEY.into(), serde_json::to_string(self).expect("the note has only text keys"));
    }

    pub fn axis(&self, column: usize) -> Axis {
        self.axes.get(column).copied().unwrap_or(Axis::Number)
    }
}

/// The columns of a table. A trained model has its own names for them, which these replace.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Columns (COLS is a comma-separated list of header names)")]
pub struct ColumnArgs {
    /// The columns that tell one series from another
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    pub series: Vec<String>,
    /// The inputs: numbers, dates, times of day or timestamps
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    pub x: Vec<String>,
    /// The outputs; their cells may be empty
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    pub y: Vec<String>,
    #[command(flatten)]
    pub reading: ReadOptions,
}

impl ColumnArgs {
    /// How to read tables for a trained model.
    pub fn schema(&self, config: &Config) -> Result<Schema> {
        let note = TableNote::of(config)?;
        // A model that takes its scale from the context takes any kind of x.
        let axis =
            |column| (config.scaling != Scaling::Context || note.window.is_some()).then(|| note.axis(column));
        let x =
            renamed("--x", &self.x, &config.x)?.enumerate().map(|(i, name)| XColumn { name, axis: axis(i) });
        let y = renamed("--y", &self.y, &config.y)?.zip(&config.y).map(|(name, column)| {
            let kind = match column {
                _ if column.is_class() => YKind::Class(column.labels.iter().collect()),
                _ if column.log => YKind::Positive,
                _ => YKind::Number,
            };
            YColumn { name, kind }
        });
        Ok(Schema {
            series: if self.series.is_empty() { note.series.clone() } else { trimmed(&self.series) },
            x: x.collect(),
            y: y.collect(),
            names: Names::default(),
            trained: true,
            series_optional: self.series.is_empty(),
            options: ReadOptions { na: [&note.na[..], &self.reading.na].concat(), ..self.reading.clone() },
        })
    }
}

pub fn trimmed(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().to_owned()).collect()
}

fn renamed(flag: &str, names: &[String], columns: &[Column]) -> Result<impl Iterator<Item = String> + use<>> {
    let own: Vec<String> = columns.iter().map(|column| column.name.clone()).collect();
    if !names.is_empty() && names.len() != own.len() {
        bail!(Usage(format!(
            "{flag} names {} columns, but the model has {}: {}",
            names.len(),
            own.len(),
            listed(own)
        )));
    }
    Ok(if names.is_empty() { own } else { trimmed(names) }.into_iter())
}
