//! Reads the columns that a schema names into rows of numbers.

use std::collections::BTreeSet;

use super::cell::CellReader;
use super::names::{Names, canonical};
use super::oddities::{Oddities, warn_of_lookalikes, warn_of_offsets};
use super::pass::Row;
use super::schema::NAME_SEPARATOR;
use super::time::stamp;
use super::{
    MAX_ROWS, OpenTable, Rows, Schema, Tabular, XColumn, YKind, strays, suspect_times, suspect_values,
};
use crate::error::{bail, require};
use crate::text::{listed, quoted};
use crate::{Axis, Error, Job, Result, WarningKind};

/// The number of series names that are looked up together, so that the cache misses of shuffled series overlap.
const NAME_BATCH: usize = 64;
/// The number of rows between checks of the row limit and of whether the job was cancelled. It must be a multiple of
/// `NAME_BATCH` and a divisor of `MAX_ROWS`.
const ROWS_BETWEEN_CHECKS: usize = 64_000;

impl Schema {
    /// Opens a table, and reads the series, x and y of each row in order. It warns of stray rows and of suspect values
    /// and times.
    pub fn read<'t>(&mut self, job: &mut Job, table: &'t dyn Tabular) -> Result<(OpenTable<'t>, Rows)> {
        let (table, mut rows) = self.open_and_read(job, table, self.y.len())?;
        self.blank_ignored(&table, &mut rows);
        rows.strays = strays::find(job, self, &table, &rows)?;
        self.suspects = suspect_values::check(job, self, &table, &rows)?;
        suspect_times::check(job, self, &table, &rows)?;
        Ok((table, rows))
    }

    /// Opens a table, and reads the series and x of each row. The table needs no y columns, and any that it has are
    /// ignored.
    pub fn read_targets<'t>(
        &mut self,
        job: &mut Job,
        table: &'t dyn Tabular,
    ) -> Result<(OpenTable<'t>, Rows)> {
        self.open_and_read(job, table, 0)
    }

    /// Returns the sorted labels that a column has in any of the `tables`. It stops once there are more than `most`.
    pub fn labels(&self, job: &Job, tables: &[&dyn Tabular], name: &str, most: usize) -> Result<Names> {
        let mut kind = YKind::Class(Names::default());
        let has_room = |kind: &YKind| matches!(kind, YKind::Class(labels) if labels.len() <= most);
        for &table in tables {
            let table = self.options.peek_or_fail(job, table)?;
            let (column, mut cells) = (table.column(name)?, CellReader::new(&table, &self.options, false));
            let mut pass = table.pass_over([column]);
            while let Some(row) = pass.next_row()?.filter(|_| has_room(&kind)) {
                cells.output(row, column, &mut kind)?;
            }
        }
        let YKind::Class(labels) = kind else { unreachable!("reading changes no kind") };
        Ok(labels.sorted())
    }

    /// Opens a table, and reads its rows with the first `y_dim` outputs.
    fn open_and_read<'t>(
        &mut self,
        job: &mut Job,
        table: &'t dyn Tabular,
        y_dim: usize,
    ) -> Result<(OpenTable<'t>, Rows)> {
        let (x, y) = (self.x.iter().map(|x| &x.name), self.y[..y_dim].iter().map(|y| &y.name));
        let names: Vec<&str> = self
            .series
            .iter()
            .chain(x)
            .chain(y)
            .chain(&self.helpers)
            .chain(&self.x[0].parts)
            .map(String::as_str)
            .collect();
        let table = self.options.open(job, table, &names, [&self.x[0].name, &self.y[0].name])?;
        self.helpers = table.whole_names(&self.helpers);
        let rows = self.read_rows(job, &table, y_dim)?;
        Ok((table, rows))
    }

    /// Sets the [ignored](Self::ignored) cells of outputs and helpers to NaN.
    fn blank_ignored(&self, table: &OpenTable, rows: &mut Rows) {
        for (column, ignored) in &self.ignored {
            let is_this_column = |name: &String| table.column(name) == Ok(*column);
            let output = self.y.iter().position(|y| is_this_column(&y.name));
            let helper = self.helpers.iter().position(is_this_column).map(|helper| self.x.len() + helper);
            for (cells, width, place) in
                [(&mut rows.y, rows.y_dim, output), (&mut rows.x, rows.x_dim, helper)]
            {
                let Some(place) = place else { continue };
                for row in ignored {
                    cells.get_mut(row * width + place).into_iter().for_each(|cell| *cell = f64::NAN);
                }
            }
        }
    }

    /// Reads all rows of an open table in one pass, and adds its series, labels, axes and units to the schema.
    fn read_rows(&mut self, job: &mut Job, table: &OpenTable, y_dim: usize) -> Result<Rows> {
        let series = self.series_columns(table)?;
        let parts = self.parts(table)?;
        let column = |(index, x): (usize, &XColumn)| {
            parts.first().filter(|_| index == 0).map_or_else(|| table.column(&x.name), |part| Ok(part.1))
        };
        let xs = self.x.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
        if !parts.is_empty() {
            let axis = self.x[0].axis.get_or_insert(Axis::Date { offset: None });
            require!(
                matches!(axis, Axis::Date { .. }),
                Input,
                "the columns of `time` make dates, but the model takes {}",
                axis.plural()
            );
        }
        for (x, &column) in
            self.x.iter_mut().zip(&xs).filter(|(x, _)| x.axis.is_none() && !self.options.no_stamps)
        {
            if let Some(first) = first_of_stamps(table, column) {
                job.note(format_args!(
                    "reading {} as times, such as {first}; `no_stamps` keeps it as numbers",
                    quoted(&x.name)
                ));
                x.axis = Some(Axis::Date { offset: None });
            }
        }
        for (name, _) in
            self.options.na.iter().filter_map(|entry| entry.rsplit_once('=')).filter(|_| y_dim > 0)
        {
            if !name.is_empty() && !table.has_column(name) {
                job.warn(
                    WarningKind::Reading,
                    format_args!("`na` names the column {}, which {} lacks", quoted(name), table.name),
                );
            }
        }
        let ys = self.y[..y_dim].iter().map(|y| table.column(&y.name)).collect::<Result<Vec<_>>>()?;
        if let Some(&twice) =
            (ys.iter().enumerate()).find_map(|(i, y)| (xs.contains(y) || ys[..i].contains(y)).then_some(y))
        {
            bail!(Input, "column {} is given twice in `x` and `y`", quoted(&table.header[twice]));
        }

        let (known_names, known_axes) = (self.names.len(), self.x.clone());
        let mut cells = CellReader::new(table, &self.options, self.trained);
        let helpers = self.helpers.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
        let (groups, mut rows) = (self.x_groups(), Rows::new(xs.len() + helpers.len(), y_dim));
        let (mut names, mut waiting) = (vec![String::new(); NAME_BATCH], 0);
        let mut oddities = Oddities::default();
        let used = [&series, &xs, &ys, &helpers].into_iter().flatten().copied();
        let used = BTreeSet::from_iter(used.chain(parts.iter().map(|&(_, column)| column)));
        table.check_size(used.len())?;
        let mut pass = table.pass_over(used);
        while let Some(row) = pass.next_row()? {
            for group in &groups {
                match (&mut self.x[group.clone()], xs[group.start]) {
                    _ if group.start == 0 && !parts.is_empty() => rows.x.push(cells.joined(row, &parts)?),
                    ([x @ XColumn { level: None, .. }], column) => {
                        rows.x.push(cells.input(row, column, &mut x.axis)?)
                    }
                    (levels, column) => rows.x.extend(indicators(row, column, levels)?),
                }
            }
            for &column in &helpers {
                rows.x.push(cells.output(row, column, &mut YKind::Number)?);
            }
            for (y, &column) in self.y.iter_mut().zip(&ys) {
                rows.y.push(cells.output(row, column, &mut y.kind)?);
            }
            series_name(row, &series, &mut names[waiting])?;
            waiting = (waiting + 1) % NAME_BATCH;
            if waiting == 0 {
                rows.series.extend(names.iter().map(|name| self.names.number(name) as u32));
            }
            if waiting == 0 && rows.len().is_multiple_of(ROWS_BETWEEN_CHECKS) {
                Error::limit(rows.len() + 1, MAX_ROWS, || {
                    format!("{} has more rows than the limit of {MAX_ROWS}", table.name)
                })?;
                job.check_cancelled()?;
            }
            oddities.check(job, row, &ys);
        }
        oddities.finish(job, table);
        rows.series.extend(names[..waiting].iter().map(|name| self.names.number(name) as u32));

        for (x, &column) in self.x.iter_mut().zip(&xs) {
            x.follow(table, column)?;
        }
        for (name, first) in table.header.iter().zip(&cells.below_limit) {
            if let Some(first) = first {
                let (name, first) = (quoted(name.trim()), quoted(first));
                job.note(format_args!("{name} has cells such as {first}; half the limit is taken for each"));
            }
        }
        self.x[0].latest = Some(cells.latest[xs[0]].1).filter(|axis| !axis.is_number());
        for (x, &column) in known_axes.iter().zip(&xs) {
            warn_of_offsets(job, table, x, cells.first_axes[column]);
        }
        if self.names.len() > known_names {
            warn_of_lookalikes(job, &self.names, "series");
        }
        for y in self.y.iter().filter(|_| !self.trained) {
            if let YKind::Class(labels) = &y.kind {
                warn_of_lookalikes(job, labels, "classes");
            }
        }
        Ok(rows)
    }
}

impl XColumn {
    /// Takes the time zone and the unit from this column of a table that has been read. It fails if an earlier table
    /// had another unit.
    fn follow(&mut self, table: &OpenTable, column: usize) -> Result<()> {
        self.zone = table.zone(column).cloned();
        let unit = table.units[column].trim();
        require!(
            unit.is_empty() || self.unit.is_empty() || unit == self.unit,
            Input,
            "{} has {} in {}, but the table before it has {}; give both the same unit",
            table.name,
            quoted(&self.name),
            quoted(unit),
            quoted(&self.unit)
        );
        if self.unit.is_empty() {
            self.unit = unit.into();
        }
        Ok(())
    }
}

/// Returns the column's first cell as a time in ISO 8601, if all its cells are compact stamps of one length.
fn first_of_stamps(table: &OpenTable, column: usize) -> Option<String> {
    let (mut pass, mut first) = (table.pass_over([column]), None);
    while let Some(row) = pass.next_row().ok()? {
        let text = row.text(column);
        let (seconds, length) = (stamp(&text)?, text.len());
        (first.get_or_insert((seconds, length)).1 == length).then_some(())?;
    }
    first.map(|(x, _)| Axis::Date { offset: None }.format(x, Axis::whole_days([x])))
}

/// Returns the inputs of a category: 1 for the cell's label, and 0 for each other one.
fn indicators(row: &Row, column: usize, levels: &[XColumn]) -> Result<impl Iterator<Item = f64> + use<>> {
    let (text, labels) = (row.text(column), levels.iter().flat_map(|x| &x.level));
    match labels.clone().position(|label| *label == canonical(&text)) {
        Some(matching) => Ok((0..levels.len()).map(move |level| f64::from(level == matching))),
        None => {
            Err(row.cell_error(column, format_args!("is none of the known categories: {}", listed(labels))))
        }
    }
}

/// Writes the name of a row's series into `name`, by joining its cells in these columns.
fn series_name(row: &Row, columns: &[usize], name: &mut String) -> Result<()> {
    name.clear();
    for (i, &column) in columns.iter().enumerate() {
        name.extend((i > 0).then_some(NAME_SEPARATOR));
        let text = row.name(column);
        let cell = canonical(&text);
        if cell.contains(NAME_SEPARATOR) {
            return Err(row.error(column, format_args!("{} holds a control character", quoted(&cell))));
        }
        name.push_str(&cell);
    }
    match columns.first() {
        // A name that is this short has only separators, so all its cells are empty.
        Some(&column) if name.len() < columns.len() => {
            Err(row.error(column, "the series has no name; fill it in"))
        }
        _ => Ok(()),
    }
}
