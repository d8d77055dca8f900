//! Where to predict, and the cells that stand before the predictions in each row of the output.

use std::ops::Range;

use super::cells::Cells;
use super::region::Geography;
use super::{every, grid, horizon};
use crate::error::{bail, require};
use crate::gis::{self, Lattice, Raster};
use crate::table::{Cell, MAX_MADE_ROWS, OpenTable, Rows, Schema, Sink, XColumn};
use crate::text::listed;
use crate::{Axis, Config, Error, Grid, Job, Length, Result, Table, Tabular};

/// The targets that are checked against a region at once.
const BLOCK: usize = 1 << 20;

/// Where a verb predicts.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum Targets<'a> {
    /// At the observed table's own rows, so that its missing values get predictions.
    #[default]
    Observed,
    /// At the rows of another table. Any y values in it are ignored. The bands of a [`Raster`] are helpers, which are
    /// sampled at the readings too: all of them, unless the [hints](crate::Hints::helpers) name some.
    At(&'a dyn Tabular),
    /// For each series, at every combination of these places: one grid for each x column, or one that
    /// [covers](Grid::covering) them all. A category needs none, nor does a column that is constant within each series.
    Grid(Vec<Grid>),
    /// At the observed rows, and at a new one wherever a row is absent at this spacing.
    Every(Length),
    /// A forecast: at each step of a series' own spacing after its last reading, for this long. A
    /// [`Length::Number`] counts steps. Days and hours that the series never keeps are skipped. Helpers come from its
    /// rows after that reading.
    Horizon(Length),
    /// At the round places of this step, such as each whole five minutes, from a series' first row to its last.
    Step(Length),
    /// At the middles of square cells of this size, row by row from the north. Their edges lie at multiples of the size.
    /// They cover the readings, or the polygons of the [region](crate::Region::within).
    Cell(f64),
}

impl<'a> Targets<'a> {
    pub(super) fn raster(&self) -> Option<&'a Raster> {
        if let Self::At(table) = self { table.raster() } else { None }
    }
}

pub struct Places<'a> {
    /// In the order of the output. They have y values only if they are the observed rows. Of the cells of a raster,
    /// these are only a preview until they are [held](Self::held).
    pub rows: Rows,
    pub is_forecast: bool,
    /// For each series and column, whether a new row takes that cell from its neighbour. It always takes its series' name.
    pub copied: Vec<Vec<bool>>,
    origin: Origin<'a>,
}

enum Origin<'a> {
    /// The rows of a table, among which those numbered in `added` are new.
    Table {
        table: OpenTable<'a>,
        added: Vec<u32>,
    },
    Grid {
        named: bool,
        /// If they are cells.
        lattice: Option<Lattice>,
    },
    Cells {
        named: bool,
        cells: Cells<'a>,
    },
}

/// What a table of targets is matched with.
#[derive(Clone)]
pub struct Known {
    table: String,
    is_named: bool,
    series: usize,
}

impl Known {
    /// Once the observed table has been read, and no other.
    pub fn of(schema: &Schema, observed: &OpenTable) -> Self {
        Self {
            table: observed.name.into(),
            is_named: schema.has_series(observed),
            series: schema.names.len(),
        }
    }
}

/// A table without the series column is one series, which can only be the other's one series. `rows` are those of `table`.
pub fn match_series(schema: &Schema, known: &Known, table: &OpenTable, rows: &mut Rows) -> Result<()> {
    let (named, unnamed, count) = match (known.is_named, schema.has_series(table)) {
        (true, false) => (&known.table[..], table.name, known.series),
        (false, true) => (table.name, &known.table[..], schema.names.len() - known.series),
        _ => return Ok(()),
    };
    if known.series > 0 && rows.len() > 0 {
        let columns = listed(&schema.series);
        require!(
            count == 1,
            Input,
            "{named} has {count} series, but {unnamed} has no column {columns} to tell them apart"
        );
        rows.series.fill(0);
    }
    Ok(())
}

fn is_named(rows: &Rows, schema: &Schema) -> bool {
    rows.series.first().is_some_and(|&series| !schema.names.get(series as usize).is_empty())
}

impl<'a> Places<'a> {
    pub fn of_table(table: OpenTable<'a>, rows: Rows) -> Self {
        Self {
            rows,
            is_forecast: false,
            copied: Vec::new(),
            origin: Origin::Table { table, added: Vec::new() },
        }
    }

    /// The rows of another table than the observed one.
    pub fn at(job: &mut Job, schema: &mut Schema, known: &Known, table: &'a dyn Tabular) -> Result<Self> {
        let (table, mut rows) = schema.read_targets(job, table)?;
        match_series(schema, known, &table, &mut rows)?;
        Ok(Self::of_table(table, rows))
    }

    /// Rows that come from no table.
    pub fn made(rows: Rows, schema: &Schema) -> Self {
        let origin = Origin::Grid { named: is_named(&rows, schema), lattice: None };
        Self { rows, is_forecast: false, copied: Vec::new(), origin }
    }

    pub fn of_cells(cells: Cells<'a>, schema: &Schema) -> Self {
        let rows = cells.preview();
        let origin = Origin::Cells { named: is_named(&rows, schema), cells };
        Self { rows, is_forecast: false, copied: Vec::new(), origin }
    }

    pub fn len(&self) -> usize {
        if let Origin::Cells { cells, .. } = &self.origin { cells.len() } else { self.rows.len() }
    }

    /// Returns whether the targets are all cells of a raster in order, for one series after another.
    pub fn are_all_cells(&self) -> bool {
        matches!(self.origin, Origin::Cells { .. })
    }

    /// Returns those of some targets that get a prediction, and their rows. `None` means that all do, and that `rows` has them.
    pub fn wanted(&self, geography: Option<&Geography>, some: Range<usize>) -> Option<(Vec<usize>, Rows)> {
        if let Origin::Cells { cells, .. } = &self.origin {
            let wanted = cells.wanted(geography?, some);
            let rows = cells.rows(&wanted);
            return Some((wanted, rows));
        }
        let wanted = geography.filter(|geography| !geography.is_everywhere())?.select(&self.rows, some);
        let rows = self.rows.select(&wanted);
        Some((wanted, rows))
    }

    /// Whether a place is not where a raster of targets has no data.
    pub fn has_data_at(&self, place: [f64; 2]) -> bool {
        let Origin::Cells { cells, .. } = &self.origin else { return true };
        cells.lattice.cell_at(place).is_some_and(|cell| cells.is_known(cell))
    }

    /// Keeps only the targets that get a prediction, and holds all their rows. The rows of a table all stay.
    pub fn held(self, geography: Option<&Geography>) -> Result<Self> {
        let (Origin::Grid { named, .. } | Origin::Cells { named, .. }) = self.origin else { return Ok(self) };
        let (mut rows, lattice) = (Rows::new(self.rows.x_dim, 0), self.lattice(geography));
        for start in (0..self.len()).step_by(BLOCK) {
            let Some((_, block)) = self.wanted(geography, start..self.len().min(start + BLOCK)) else {
                return Ok(self);
            };
            rows.series.extend(block.series);
            rows.x.extend(block.x);
            Error::limit(rows.len(), MAX_MADE_ROWS, || {
                format!("only `predict` takes more than {MAX_MADE_ROWS} cells; choose larger ones")
            })?;
        }
        require!(rows.len() > 0, Input, "no target lies in the region");
        Ok(Self { rows, origin: Origin::Grid { named, lattice }, ..self })
    }

    /// Returns the raster whose cells the targets are, if there is one.
    pub fn lattice(&self, geography: Option<&Geography>) -> Option<Lattice> {
        match &self.origin {
            Origin::Cells { cells, .. } => Some(cells.lattice),
            Origin::Table { table, added } => {
                table.raster().filter(|_| added.is_empty()).map(|raster| raster.lattice)
            }
            Origin::Grid { lattice: Some(lattice), .. } => Some(*lattice),
            Origin::Grid { .. } => {
                // The second column of a grid runs fastest.
                let (rows, geography) = (&self.rows, geography.filter(|_| self.rows.x_dim == 2)?);
                let places = rows.series.partition_point(|&series| series == rows.series[0]);
                let second = (0..places).take_while(|&row| rows.x(row)[0] == rows.x(0)[0]).count();
                let size = geography.columns.map(|column| [places / second.max(1), second][column]);
                let extent = gis::extent((0..places).map(|row| geography.place(rows.x(row))))?;
                (size[0].min(size[1]) > 1 && extent[1][0] < extent[1][1])
                    .then(|| Lattice::around(extent, size))
            }
        }
    }

    /// The places that `targets` asks for, where these are the observed rows.
    pub fn replaced(
        self,
        job: &mut Job,
        targets: &Targets<'a>,
        config: &Config,
        schema: &mut Schema,
    ) -> Result<Self> {
        let Self { rows, origin: Origin::Table { table, .. }, .. } = self else { return Ok(self) };
        match targets {
            Targets::Observed => Ok(Self::of_table(table, rows)),
            Targets::At(at) => {
                drop(rows);
                let known = Known::of(schema, &table);
                Self::at(job, schema, &known, *at)
            }
            Targets::Grid(_) | Targets::Step(_) if !schema.helpers.is_empty() => {
                bail!(
                    Usage,
                    "`helpers` must be known at the targets: give those with `at`, or as rows with empty outputs"
                )
            }
            Targets::Grid(grids) => Ok(Self::made(grid::grid_rows(grids, config, schema, &rows)?, schema)),
            Targets::Step(length) => Ok(Self::made(grid::even_rows(*length, schema, &rows)?, schema)),
            Targets::Horizon(length) => {
                schema.x[0].axis = schema.x[0].latest.or(schema.x[0].axis);
                Ok(Self {
                    is_forecast: true,
                    ..Self::made(horizon::rows(job, *length, schema, &rows)?, schema)
                })
            }
            Targets::Cell(_) => unreachable!("cells are laid out by the question"),
            Targets::Every(step) => {
                let [x] = &schema.x[..] else { bail!(Usage, "`every` needs a model with one x column") };
                let (rows, added) = every::add_absent_rows(job, &rows, *step, x)?;
                Ok(Self {
                    rows,
                    is_forecast: false,
                    copied: Vec::new(),
                    origin: Origin::Table { table, added },
                })
            }
        }
    }

    /// The table that the rows are from, with the numbers of the rows that it lacks.
    pub fn table(&self) -> Option<(&OpenTable<'a>, &[u32])> {
        match &self.origin {
            Origin::Table { table, added } => Some((table, added)),
            Origin::Grid { .. } | Origin::Cells { .. } => None,
        }
    }

    /// Has the added rows take each cell that is the same throughout their series, such as a station's height, unless
    /// it is an output.
    pub fn copy_constants(&mut self, schema: &Schema) -> Result<()> {
        let Some((table, added @ [_, ..])) = self.table() else { return Ok(()) };
        let mut free = vec![true; table.header.len()];
        schema.y.iter().try_for_each(|y| table.column(&y.name).map(|column| free[column] = false))?;
        let mut pass = table.pass_over((0..free.len()).filter(|&column| free[column]));
        let (mut first, mut same) = (vec![None; schema.names.len()], vec![free; schema.names.len()]);
        for row in (0..self.rows.len()).filter(|&row| added.binary_search(&(row as u32)).is_err()) {
            let (Some(typed), series) = (pass.next_row()?, self.rows.series[row] as usize) else { break };
            let names = || (0..table.header.len()).map(|column| typed.name(column).into()).collect();
            let first: &Vec<String> = first[series].get_or_insert_with(names);
            for (column, (same, first)) in same[series].iter_mut().zip(first).enumerate() {
                *same = *same && *first == typed.name(column);
            }
        }
        self.copied = same;
        Ok(())
    }

    /// Copies some rows of the targets' table, given in order. Also returns the columns that are neither series nor x.
    pub fn pick(&self, schema: &Schema, rows: &[usize]) -> Result<(Table, Vec<usize>)> {
        let Some((table, [])) = self.table() else { return Ok((Table::new(), Vec::new())) };
        let keys = schema.keys(table)?;
        let picked = Table::collect(|out| {
            out.header(&table.header)?;
            let mut pass = table.pass();
            for row in 0..rows.last().map_or(0, |last| last + 1) {
                let Some(typed) = pass.next_row()? else {
                    bail!(Input, "{} changed while it was read", table.name)
                };
                if rows.binary_search(&row).is_ok() {
                    out.stands_for(typed.number());
                    typed.cells().enumerate().try_for_each(|(column, cell)| out.copy(typed, column, cell))?;
                    out.end_row()?;
                }
            }
            Ok(())
        })?;
        Ok((picked, (0..table.header.len()).filter(|column| !keys.contains(column)).collect()))
    }

    /// The x columns that made rows start with. A cell has only its coordinates.
    fn written_x<'s>(&self, schema: &'s Schema) -> impl Iterator<Item = &'s XColumn> + use<'s> {
        let is_cell = matches!(self.origin, Origin::Cells { .. } | Origin::Grid { lattice: Some(_), .. });
        schema.x_groups().into_iter().map(|group| &schema.x[group.start]).take(if is_cell {
            2
        } else {
            usize::MAX
        })
    }

    /// The names of the cells that [`Self::write_rows`] starts each row with.
    pub fn header(&self, schema: &Schema) -> Vec<String> {
        match &self.origin {
            Origin::Table { table, .. } => table.header.clone(),
            Origin::Grid { named, .. } | Origin::Cells { named, .. } => schema
                .series
                .iter()
                .filter(|_| *named)
                .chain(self.written_x(schema).map(|x| &x.name))
                .cloned()
                .collect(),
        }
    }

    /// Writes each row's own cells, lets `rest` add to them given the row's number, and ends the row.
    pub fn write_rows(
        &self,
        schema: &Schema,
        out: &mut dyn Sink,
        mut rest: impl FnMut(usize, &mut dyn Sink) -> Result<()>,
    ) -> Result<()> {
        let zones: Vec<_> = match &self.origin {
            Origin::Table { table, .. } => (0..table.header.len()).map(|column| table.zone(column)).collect(),
            Origin::Grid { named, .. } | Origin::Cells { named, .. } => {
                let x = self.written_x(schema).map(|x| x.zone.as_ref());
                schema.series.iter().filter(|_| *named).map(|_| None).chain(x).collect()
            }
        };
        out.leads_with(&zones);
        let mut finish = |row: usize, out: &mut dyn Sink| rest(row, out).and_then(|()| out.end_row());
        match &self.origin {
            Origin::Table { table, added } => self.write_typed(schema, table, added, out, finish),
            Origin::Grid { named, .. } => self.write_grid(schema, *named, out, finish),
            Origin::Cells { named, cells } => (0..cells.len()).try_for_each(|target| {
                let (series, x) = cells.key(target);
                if *named {
                    schema.name_cells(series as usize).try_for_each(|name| out.text(name))?;
                }
                x.into_iter().try_for_each(|x| out.number(x))?;
                finish(target, out)
            }),
        }
    }

    fn write_typed(
        &self,
        schema: &Schema,
        table: &OpenTable,
        added: &[u32],
        out: &mut dyn Sink,
        mut finish: impl FnMut(usize, &mut dyn Sink) -> Result<()>,
    ) -> Result<()> {
        let series = schema.series_columns(table)?;
        let (parts, axis) = (schema.parts(table)?, schema.x[0].axis.unwrap_or(Axis::Number));
        let x = parts.is_empty().then(|| table.column(&schema.x[0].name)).transpose()?;
        let (mut added, whole_days) = (added.iter().peekable(), self.whole_days(schema));
        let mut pass = if table.is_lazy() && out.traces_copies() {
            let outputs = schema.y.iter().filter_map(|y| table.column(&y.name).ok());
            table.pass_over(schema.keys(table)?.into_iter().chain(outputs))
        } else {
            table.pass()
        };
        let mut row = 0;
        while row < self.rows.len() {
            let Some(typed) = pass.next_row()? else {
                bail!(Input, "{} changed while it was read", table.name)
            };
            out.stands_for(typed.number());
            for (column, mut cell) in typed.cells().enumerate() {
                if let Cell::Number { whole_days: own, .. } = &mut cell
                    && Some(column) == x
                {
                    *own = whole_days[0];
                }
                out.copy(typed, column, cell)?;
            }
            finish(row, out)?;
            row += 1;
            // An added row takes its series' name, and the style of its x, from the row that it follows.
            while added.next_if_eq(&&(row as u32)).is_some() {
                let (value, copied) = (self.rows.x(row)[0], self.copied.get(self.rows.series[row] as usize));
                let is_copied =
                    |column: usize| series.contains(&column) || copied.is_some_and(|own| own[column]);
                out.stands_for(typed.number());
                for (column, cell) in typed.cells().enumerate() {
                    let part = parts.iter().position(|&(_, own)| own == column);
                    let own = part.map(|index| parts[index].0.split(value, index + 1 == parts.len()));
                    match (own.or((Some(column) == x).then_some((value, axis))), cell) {
                        (None, _) if is_copied(column) => out.copy(typed, column, cell)?,
                        (None, _) => out.push(cell.blank())?,
                        (Some((value, axis)), Cell::Text(text)) => {
                            let unit = &table.units[column];
                            out.text(
                                &(axis.format_like(value, text.trim().trim_end_matches(unit.as_str()))
                                    + unit),
                            )?
                        }
                        // A stamp in a column of numbers.
                        (Some((value, own)), Cell::Number { axis: Axis::Number, .. }) if !own.is_number() => {
                            out.number(own.format_like(value, &cell.text()).parse().unwrap_or(f64::NAN))?
                        }
                        (Some((value, _)), Cell::Number { axis, whole_days: own, .. }) => {
                            out.push(Cell::Number {
                                value,
                                axis: if table.zone(column).is_some() {
                                    schema.x[0].axis_at(value)
                                } else {
                                    axis
                                },
                                whole_days: if part.is_some() { own } else { whole_days[0] },
                            })?
                        }
                    }
                }
                finish(row, out)?;
                row += 1;
            }
        }
        Ok(())
    }

    /// For each x column, whether it holds dates that need no time.
    fn whole_days(&self, schema: &Schema) -> Vec<bool> {
        let is_time = |column: usize| schema.x[column].axis.is_some_and(|axis| !axis.is_number());
        (0..schema.x.len())
            .map(|column| is_time(column) && Axis::whole_days(self.rows.x_values(column)))
            .collect()
    }

    fn write_grid(
        &self,
        schema: &Schema,
        named: bool,
        out: &mut dyn Sink,
        mut finish: impl FnMut(usize, &mut dyn Sink) -> Result<()>,
    ) -> Result<()> {
        let (rows, whole_days, mut groups) = (&self.rows, self.whole_days(schema), schema.x_groups());
        groups.truncate(self.written_x(schema).count());
        for row in 0..rows.len() {
            schema
                .name_cells(rows.series[row] as usize)
                .filter(|_| named)
                .try_for_each(|name| out.text(name))?;
            for group in &groups {
                let (x, column) = (rows.x(row), group.start);
                let axis = schema.x[column].axis_at(x[column]);
                let number = Cell::Number { value: x[column], axis, whole_days: whole_days[column] };
                out.push(schema.label(group.clone(), x).map_or(number, Cell::Text))?;
            }
            finish(row, out)?;
        }
        Ok(())
    }
}
