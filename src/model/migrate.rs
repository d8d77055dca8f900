//! Reading what earlier format versions saved.

use serde::Deserialize;

use super::config::{check_window, default_series};
use super::{Aggregate, Axis, Config};
use crate::Result;
use crate::error::require;

/// Version 1 kept what a model knows of its table as JSON in the note of this name.
const TABLE_NOTE: &str = "table";

#[derive(Deserialize)]
struct TableNote {
    #[serde(default = "default_series")]
    series: Vec<String>,
    #[serde(default)]
    axes: Vec<Axis>,
    window: Option<f64>,
    #[serde(default)]
    na: Vec<String>,
}

impl Config {
    /// Brings a configuration that was read from a file of format `version` up to date. All notes are kept.
    pub(crate) fn migrated(mut self, version: u64) -> Self {
        if version < 2
            && let Some(note) = self.table_note()
        {
            self.x.iter_mut().zip(note.axes).for_each(|(column, axis)| column.axis = axis);
            (self.series, self.window, self.na) = (note.series, note.window, note.na);
        }
        // These kernels were trained with this jitter, and those that fit smooth data rely on it.
        if version < 3 && self.aggregate == Aggregate::Neighbours {
            self.jitter = 1e-5;
        }
        self
    }

    /// Fails if the table note mentions a window but cannot be read, since a model whose window is lost must not be run
    /// on a table. Any other text in that note is taken to belong to the user's program.
    pub(crate) fn check_table_note(&self) -> Result<()> {
        let has_window = self.notes.get(TABLE_NOTE).is_some_and(|note| note.contains("\"window\""));
        require!(
            !has_window || self.table_note().is_some(),
            File,
            "the model's note on its table is damaged"
        );
        Ok(())
    }

    fn table_note(&self) -> Option<TableNote> {
        let note: TableNote = serde_json::from_str(self.notes.get(TABLE_NOTE)?).ok()?;
        note.window.is_none_or(|length| check_window(length).is_ok()).then_some(note)
    }
}
