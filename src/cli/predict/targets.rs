//! Where to predict, and the cells that stand before the predictions in each row of the output.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::every;
use crate::cli::Usage;
use crate::cli::messages::listed;
use crate::cli::table::{Axis, CsvWriter, Grid, Length, MAX_MADE_ROWS, Rows, Schema, Table};

#[derive(clap::Args)]
pub struct TargetArgs {
    /// Predict at the rows of this file
    #[arg(long, value_name = "TARGETS.csv")]
    pub at: Option<PathBuf>,
    /// Predict each series at N even places from LO to HI, which may be dates or times; one for each x column
    #[arg(
        long,
        value_name = "LO:HI:N",
        value_delimiter = ',',
        allow_hyphen_values = true,
        conflicts_with = "at"
    )]
    pub grid: Vec<Grid>,
}

pub struct Targets {
    /// In the order of the output. They have y values only if they are the observed rows.
    pub rows: Rows,
    origin: Origin,
}

enum Origin {
    /// The rows of a file, among which those numbered in `added` are new.
    File {
        table: Table,
        added: Vec<u32>,
    },
    Grid {
        named: bool,
    },
}

impl TargetArgs {
    /// The targets that the flags ask for; with neither, the observed `rows` themselves.
    pub fn read(&self, schema: &mut Schema, observed: Table, rows: Rows) -> Result<Targets> {
        match &self.at {
            Some(path) => {
                drop(rows);
                from_file(path, schema, &observed)
            }
            None if self.grid.is_empty() => Ok(Targets::of_file(observed, rows)),
            None => from_grid(&self.grid, schema),
        }
    }
}

fn from_file(path: &Path, schema: &mut Schema, observed: &Table) -> Result<Targets> {
    let observed_series = schema.names.len();
    let table = schema.open_targets(path)?;
    let mut rows = schema.read_targets(&table)?;
    match_series(schema, observed, observed_series, &table, &mut rows)?;
    Ok(Targets::of_file(table, rows))
}

/// A file without the series column is one series, which can only be the other file's one series. `rows` are those of
/// `table`, read after the `observed_series` of `observed`.
pub fn match_series(
    schema: &Schema,
    observed: &Table,
    observed_series: usize,
    table: &Table,
    rows: &mut Rows,
) -> Result<()> {
    let (named, unnamed, count) = match (schema.has_series(observed), schema.has_series(table)) {
        (true, false) => (observed, table, observed_series),
        (false, true) => (table, observed, schema.names.len() - observed_series),
        _ => return Ok(()),
    };
    if observed_series > 0 && rows.len() > 0 {
        let (named, unnamed, columns) = (named.name(), unnamed.name(), listed(&schema.series));
        ensure!(
            count == 1,
            "{named} has {count} series, but {unnamed} has no column {columns} to tell them apart"
        );
        rows.series.fill(0);
    }
    Ok(())
}

fn from_grid(grids: &[Grid], schema: &mut Schema) -> Result<Targets> {
    if grids.len() != schema.x.len() {
        let names = listed(schema.x.iter().map(|x| &x.name));
        bail!(Usage(format!("give one --grid for each x column: {names}")));
    }
    if schema.names.len() == 0 {
        schema.names.number("");
    }
    let places = grids.iter().fold(1usize, |count, grid| count.saturating_mul(grid.count));
    let series = schema.names.len();
    ensure!(
        places.saturating_mul(series) <= MAX_MADE_ROWS,
        "--grid makes {places} rows for each of {series} series, more than the limit of {MAX_MADE_ROWS} in all"
    );
    let axes = grids.iter().zip(&mut schema.x).map(|(grid, x)| grid.places(x)).collect::<Result<Vec<_>>>()?;
    let mut rows = Rows::new(axes.len(), 0);
    for row in 0..places * series {
        rows.series.push((row / places) as u32);
        // The last column runs fastest.
        let mut stride = places;
        for axis in &axes {
            stride /= axis.len();
            rows.x.push(axis[row / stride % axis.len()]);
        }
    }
    Ok(Targets::of_places(rows, schema))
}

impl Targets {
    fn of_file(table: Table, rows: Rows) -> Self {
        Self { rows, origin: Origin::File { table, added: Vec::new() } }
    }

    /// Rows that come from no file.
    pub fn of_places(rows: Rows, schema: &Schema) -> Self {
        let named = rows.series.first().is_some_and(|&series| !schema.names.get(series as usize).is_empty());
        Self { rows, origin: Origin::Grid { named } }
    }

    /// The observed rows, and those absent at a spacing of `step`.
    pub fn every(step: Length, schema: &Schema, table: Table, rows: Rows) -> Result<Self> {
        let [x] = &schema.x[..] else { bail!(Usage("--every needs a model with one x column".into())) };
        let (rows, added) = every::add_absent_rows(&rows, step.along(x, "--every")?)?;
        Ok(Self { rows, origin: Origin::File { table, added } })
    }

    /// The names of the cells that [`Self::write_rows`] starts each row with.
    pub fn header(&self, schema: &Schema) -> Vec<String> {
        match &self.origin {
            Origin::File { table, .. } => table.header().to_vec(),
            Origin::Grid { named } => schema
                .series
                .iter()
                .filter(|_| *named)
                .chain(schema.x.iter().map(|x| &x.name))
                .cloned()
                .collect(),
        }
    }

    /// Writes each row's own cells, lets `rest` add to them given the row's number, and ends the row.
    pub fn write_rows(
        &self,
        schema: &Schema,
        csv: &mut CsvWriter,
        mut rest: impl FnMut(usize, &mut CsvWriter) -> Result<()>,
    ) -> Result<()> {
        let finish = |row: usize, csv: &mut CsvWriter| rest(row, csv).and_then(|()| Ok(csv.end_row()?));
        match &self.origin {
            Origin::File { table, added } => self.write_typed(schema, table, added, csv, finish),
            Origin::Grid { named } => self.write_grid(schema, *named, csv, finish),
        }
    }

    fn write_typed(
        &self,
        schema: &Schema,
        table: &Table,
        added: &[u32],
        csv: &mut CsvWriter,
        mut finish: impl FnMut(usize, &mut CsvWriter) -> Result<()>,
    ) -> Result<()> {
        let series = schema.series_columns(table)?;
        let (x, axis) = (table.column(&schema.x[0].name)?, schema.x[0].axis.unwrap_or(Axis::Number));
        let mut added = added.iter().peekable();
        let mut pass = table.pass();
        let mut row = 0;
        while row < self.rows.len() {
            let typed =
                pass.next_row()?.with_context(|| format!("{} changed while it was read", table.name()))?;
            csv.texts(typed.typed())?;
            finish(row, csv)?;
            row += 1;
            // An added row takes its series' name, and the style of its x, from the row that it follows.
            while added.next_if_eq(&&(row as u32)).is_some() {
                for (column, cell) in typed.typed().enumerate() {
                    match column {
                        _ if column == x => csv.text(&axis.format_like(self.rows.x[row], cell.trim()))?,
                        _ => csv.text(if series.contains(&column) { cell } else { "" })?,
                    }
                }
                finish(row, csv)?;
                row += 1;
            }
        }
        Ok(())
    }

    fn write_grid(
        &self,
        schema: &Schema,
        named: bool,
        csv: &mut CsvWriter,
        mut finish: impl FnMut(usize, &mut CsvWriter) -> Result<()>,
    ) -> Result<()> {
        let rows = &self.rows;
        let whole_days = |column| Axis::whole_days(rows.x.iter().copied().skip(column).step_by(rows.x_dim));
        let whole_days: Vec<bool> = (0..rows.x_dim).map(whole_days).collect();
        for row in 0..rows.len() {
            csv.texts(schema.name_cells(rows.series[row] as usize).filter(|_| named))?;
            for ((&x, column), &whole_days) in rows.x(row).iter().zip(&schema.x).zip(&whole_days) {
                csv.text(&column.axis.unwrap_or(Axis::Number).format(x, whole_days))?;
            }
            finish(row, csv)?;
        }
        Ok(())
    }
}
