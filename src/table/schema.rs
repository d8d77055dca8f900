//! The columns that a verb wants, and the pass that reads them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use jiff::tz::TimeZone;

use super::cell::CellReader;
use super::names::{Names, canonical};
use super::oddities::{Oddities, warn_of_lookalikes, warn_of_offsets};
use super::parts::{self, Parts};
use super::pass::Row;
use super::suspect_values::Suspects;
use super::time::{offset_in, stamp};
use super::{Columns, MAX_ROWS, OpenTable, Rows, Tabular, strays, suspect_times, suspect_values};
use crate::error::{bail, require};
use crate::text::{listed, quoted};
use crate::{Axis, Column, Error, Job, Result, WarningKind};

/// Joins the cells of several series columns into one name.
const NAME_JOINT: char = '\u{1f}';
/// Names are looked up this many at a time, so that the cache misses of shuffled series overlap.
const NAME_BATCH: usize = 64;
/// A multiple of the batch, and a divisor of the most rows.
const ROWS_BETWEEN_CHECKS: usize = 64_000;

#[derive(Clone, Default)]
pub struct XColumn {
    pub name: String,
    /// `None` until the first cell shows it.
    pub axis: Option<Axis>,
    /// See [`Column::level`].
    pub level: Option<String>,
    /// See [`Column::parts`].
    pub parts: Vec<String>,
    /// How the greatest value so far is written: its offset may be another than the first row's.
    pub latest: Option<Axis>,
    /// Where the table names one.
    pub zone: Option<TimeZone>,
    /// What follows each of its numbers in the first table that has a unit there.
    pub unit: String,
}

#[derive(Clone)]
pub struct YColumn {
    pub name: String,
    pub kind: YKind,
}

#[derive(Clone)]
pub enum YKind {
    Number,
    /// A number whose logarithm is modelled.
    Positive,
    /// Read as the label's number.
    Class(Names),
}

impl XColumn {
    pub fn column(&self) -> Column {
        Column {
            axis: self.axis.unwrap_or_default(),
            level: self.level.clone(),
            parts: self.parts.clone(),
            ..Column::new(&self.name)
        }
    }

    /// With the offset at `x`, where the zone is known.
    pub fn axis_at(&self, x: f64) -> Axis {
        let zoned = self.zone.as_ref().map(|zone| Axis::Date { offset: Some(offset_in(zone, x)) });
        zoned.or(self.axis).unwrap_or_default()
    }

    /// Takes the time zone and the unit of its column in a table that has been read.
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

    /// With its axis still open, unless it is `bound` to that of the column.
    pub fn of(column: &Column, bound: bool) -> Self {
        let axis = (bound || column.level.is_some()).then_some(column.axis);
        Self {
            name: column.name.clone(),
            axis,
            level: column.level.clone(),
            parts: column.parts.clone(),
            latest: None,
            zone: None,
            unit: String::new(),
        }
    }
}

impl YColumn {
    pub fn column(&self) -> Column {
        match &self.kind {
            YKind::Number => Column::new(&self.name),
            YKind::Positive => Column { log: true, ..Column::new(&self.name) },
            YKind::Class(labels) => Column::classes(&self.name, labels.iter().map(String::from).collect()),
        }
    }
}

#[derive(Clone)]
pub struct Schema {
    pub series: Vec<String>,
    pub x: Vec<XColumn>,
    /// Where longitude and latitude are among x.
    pub sphere: Option<[usize; 2]>,
    pub y: Vec<YColumn>,
    /// Columns of numbers that follow x in the rows, NaN where they are missing.
    pub helpers: Vec<String>,
    /// Cells that are read as missing whatever they hold: columns of the table, each with its rows.
    pub ignored: Vec<(usize, Vec<usize>)>,
    /// Those of the last table read.
    pub suspects: Suspects,
    /// Whether contexts leave them out. A model that takes its scale from the neighbours needs that.
    pub sets_suspects_aside: bool,
    /// The series of all files read so far.
    pub names: Names,
    /// Whether the columns are a trained model's: then no label is new.
    pub trained: bool,
    /// Whether a file without the series columns is one series, with an empty name.
    pub series_optional: bool,
    /// Only how to read cells is taken from here.
    pub options: Columns,
}

impl Schema {
    /// Opens a table, and reads every row's series, x and y in its order.
    pub fn read<'t>(&mut self, job: &mut Job, table: &'t dyn Tabular) -> Result<(OpenTable<'t>, Rows)> {
        let (table, mut rows) = self.open_and_read(job, table, self.y.len())?;
        self.blank_ignored(&table, &mut rows);
        rows.strays = strays::find(job, self, &table, &rows)?;
        self.suspects = suspect_values::check(job, self, &table, &rows)?;
        suspect_times::check(job, self, &table, &rows)?;
        Ok((table, rows))
    }

    /// The labels that a column has in any of the `tables`, in order. It stops once there are more than `most`.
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

    fn blank_ignored(&self, table: &OpenTable, rows: &mut Rows) {
        for (column, ignored) in &self.ignored {
            let is_it = |name: &String| table.column(name) == Ok(*column);
            let output = self.y.iter().position(|y| is_it(&y.name));
            let helper = self.helpers.iter().position(is_it).map(|helper| self.x.len() + helper);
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

    /// The same without y: the table needs no y columns, and any it has are ignored.
    pub fn read_targets<'t>(
        &mut self,
        job: &mut Job,
        table: &'t dyn Tabular,
    ) -> Result<(OpenTable<'t>, Rows)> {
        self.open_and_read(job, table, 0)
    }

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

    /// The last rows read, less any values that are set aside.
    pub fn context<'r>(&self, rows: &'r Rows) -> Cow<'r, Rows> {
        let mut kept = Cow::Borrowed(rows);
        if self.sets_suspects_aside && !self.suspects.is_empty() {
            let is_suspect = |cell: &usize| self.suspects.has(rows, cell / rows.y_dim, cell % rows.y_dim);
            (0..rows.y.len()).filter(is_suspect).for_each(|cell| kept.to_mut().y[cell] = f64::NAN);
        }
        kept
    }

    /// The columns that the first x is split over, if `table` does not have it whole.
    pub fn parts(&self, table: &OpenTable) -> Result<Parts> {
        let XColumn { name, parts, .. } = &self.x[0];
        if parts.is_empty() || table.has_column(name) { Ok(Parts::new()) } else { parts::named(table, parts) }
    }

    /// Every column of `table` that names a series or holds x.
    pub fn keys(&self, table: &OpenTable) -> Result<Vec<usize>> {
        let parts = self.parts(table)?.into_iter().map(|(_, column)| column);
        Ok(self
            .series_columns(table)?
            .into_iter()
            .chain(parts)
            .chain(self.x.iter().filter_map(|x| table.column(&x.name).ok()))
            .collect())
    }

    /// The inputs that each of the table's x columns makes: one, or those of a category.
    pub fn x_groups(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let groups = self.x.chunk_by(|a, b| a.column().same_category(&b.column()));
        groups.map(|group| (end, end += group.len()).0..end).collect()
    }

    /// The label that a row's `x` has for a group, if that is a category.
    pub fn label(&self, group: Range<usize>, x: &[f64]) -> Option<&str> {
        group.into_iter().find(|&input| x[input] == 1.0).and_then(|input| self.x[input].level.as_deref())
    }

    /// Where `table` has the series columns; nowhere if it is one unnamed series.
    pub fn series_columns(&self, table: &OpenTable) -> Result<Vec<usize>> {
        let named = self.has_series(table);
        self.series.iter().filter(|_| named).map(|name| table.column(name)).collect()
    }

    /// Whether `table` names its rows' series.
    pub fn has_series(&self, table: &OpenTable) -> bool {
        self.series.iter().any(|name| !self.series_optional || table.has_column(name))
    }

    /// The cells that name a series, one for each series column; one empty cell for the unnamed series.
    pub fn name_cells(&self, series: usize) -> impl Iterator<Item = &str> {
        self.names.get(series).split(NAME_JOINT)
    }

    /// A series' name for a message or a title.
    pub fn name(&self, series: usize) -> String {
        self.names.get(series).replace(NAME_JOINT, ", ")
    }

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
        for (name, _) in self.options.na.iter().filter_map(|flag| flag.rsplit_once('=')).filter(|_| y_dim > 0)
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
                job.go_on()?;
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

/// How its first cell is read, if the whole column is compact stamps of one length.
fn first_of_stamps(table: &OpenTable, column: usize) -> Option<String> {
    let (mut pass, mut first) = (table.pass_over([column]), None);
    while let Some(row) = pass.next_row().ok()? {
        let text = row.text(column);
        let own = (stamp(&text)?, text.len());
        (first.get_or_insert(own).1 == own.1).then_some(())?;
    }
    first.map(|(x, _)| Axis::Date { offset: None }.format(x, Axis::whole_days([x])))
}

/// For each input of a category, whether the cell is its label.
fn indicators(row: &Row, column: usize, levels: &[XColumn]) -> Result<impl Iterator<Item = f64> + use<>> {
    let (text, labels) = (row.text(column), levels.iter().flat_map(|x| &x.level));
    match labels.clone().position(|label| *label == canonical(&text)) {
        Some(own) => Ok((0..levels.len()).map(move |level| f64::from(level == own))),
        None => Err(row.refuse(column, format_args!("is none of the known categories: {}", listed(labels)))),
    }
}

fn series_name(row: &Row, columns: &[usize], name: &mut String) -> Result<()> {
    name.clear();
    for (i, &column) in columns.iter().enumerate() {
        name.extend((i > 0).then_some(NAME_JOINT));
        let text = row.name(column);
        let cell = canonical(&text);
        if cell.contains(NAME_JOINT) {
            return Err(row.error(column, format_args!("{} holds a control character", quoted(&cell))));
        }
        name.push_str(&cell);
    }
    match columns.first() {
        Some(&column) if name.len() < columns.len() => {
            Err(row.error(column, "the series has no name; fill it in"))
        }
        _ => Ok(()),
    }
}
