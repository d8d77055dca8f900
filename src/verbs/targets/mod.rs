//! Chooses the targets that a verb predicts, and makes their rows.

pub mod cells;
mod every;
pub mod grid;
pub mod horizon;
mod write;

use std::ops::Range;

use self::cells::Cells;
use super::region::Geography;
use crate::error::{bail, require};
use crate::gis::{self, Lattice, Raster};
use crate::table::{MAX_MADE_ROWS, OpenTable, Rows, Schema};
use crate::text::listed;
use crate::{Config, Error, Grid, Job, Length, Result, Tabular};

/// The number of targets that are checked against a region at once.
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
    /// At the centres of square cells of this size, row by row from the north. Their edges lie at multiples of the
    /// size. They cover the readings, or the polygons of the [region](crate::Region::within).
    Cell(f64),
}

impl<'a> Targets<'a> {
    /// Returns the raster whose cells are the targets, if one was given.
    pub(super) fn raster(&self) -> Option<&'a Raster> {
        if let Self::At(table) = self { table.raster() } else { None }
    }
}

/// The rows of the targets, and where they came from.
pub struct Places<'a> {
    /// The rows in the order of the output. They have y values only if they are the observed rows. For the cells of a
    /// raster they are only a preview, until they are [materialised](Self::materialised).
    pub rows: Rows,
    pub is_forecast: bool,
    /// For each series and column, whether an added row copies that cell from its neighbour. The series' name is always
    /// copied.
    pub copied: Vec<Vec<bool>>,
    origin: Origin<'a>,
}

/// The source of the targets. `named` says whether the series have names to write.
enum Origin<'a> {
    /// The rows of a table, among which those numbered in `added` are new.
    Table { table: OpenTable<'a>, added: Vec<u32> },
    /// Rows that were made here, and are all held in memory.
    Grid {
        named: bool,
        /// The lattice of the rows, if they are its cells.
        lattice: Option<Lattice>,
    },
    /// The cells of a raster, whose rows are made on demand.
    Cells { named: bool, cells: Cells<'a> },
}

/// A summary of the observed table's series, which a table of targets is matched with.
#[derive(Clone)]
pub struct ObservedSeries {
    /// The table's name.
    table: String,
    /// Whether the table has the columns that name a series.
    is_named: bool,
    /// The number of series.
    series: usize,
}

impl ObservedSeries {
    /// Summarises the observed table. It must be the only table that `schema` has read so far.
    pub fn of(schema: &Schema, observed: &OpenTable) -> Self {
        Self {
            table: observed.name.into(),
            is_named: schema.has_series(observed),
            series: schema.names.len(),
        }
    }
}

/// Assigns the `rows` of `table` to the observed series when only one of the two tables names its series. The other is
/// then a single series, so this fails unless both have just one.
pub fn match_series(
    schema: &Schema,
    observed_series: &ObservedSeries,
    table: &OpenTable,
    rows: &mut Rows,
) -> Result<()> {
    let (named, unnamed, count) = match (observed_series.is_named, schema.has_series(table)) {
        (true, false) => (&observed_series.table[..], table.name, observed_series.series),
        (false, true) => {
            (table.name, &observed_series.table[..], schema.names.len() - observed_series.series)
        }
        _ => return Ok(()),
    };
    if observed_series.series > 0 && rows.len() > 0 {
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

/// Returns whether the rows belong to series that have names.
fn is_named(rows: &Rows, schema: &Schema) -> bool {
    rows.series.first().is_some_and(|&series| !schema.names.get(series as usize).is_empty())
}

impl<'a> Places<'a> {
    /// Takes the rows that were read from a table as the targets.
    pub fn of_table(table: OpenTable<'a>, rows: Rows) -> Self {
        Self {
            rows,
            is_forecast: false,
            copied: Vec::new(),
            origin: Origin::Table { table, added: Vec::new() },
        }
    }

    /// Reads the targets from a table other than the observed one.
    pub fn at(
        job: &mut Job,
        schema: &mut Schema,
        observed_series: &ObservedSeries,
        table: &'a dyn Tabular,
    ) -> Result<Self> {
        let (table, mut rows) = schema.read_targets(job, table)?;
        match_series(schema, observed_series, &table, &mut rows)?;
        Ok(Self::of_table(table, rows))
    }

    /// Takes rows that come from no table as the targets.
    pub fn made(rows: Rows, schema: &Schema) -> Self {
        let origin = Origin::Grid { named: is_named(&rows, schema), lattice: None };
        Self { rows, is_forecast: false, copied: Vec::new(), origin }
    }

    /// Takes the cells of a raster as the targets, and holds only a preview of their rows.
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

    /// Returns the targets in `range` that get a prediction, and their rows. `None` means that all do, and that
    /// `self.rows` has them.
    pub fn wanted(&self, geography: Option<&Geography>, range: Range<usize>) -> Option<(Vec<usize>, Rows)> {
        if let Origin::Cells { cells, .. } = &self.origin {
            let wanted = cells.wanted(geography?, range);
            let rows = cells.rows(&wanted);
            return Some((wanted, rows));
        }
        let wanted = geography.filter(|geography| !geography.is_everywhere())?.select(&self.rows, range);
        let rows = self.rows.select(&wanted);
        Some((wanted, rows))
    }

    /// Returns whether a raster of targets has data at a place. It is true for all other targets.
    pub fn has_data_at(&self, place: [f64; 2]) -> bool {
        let Origin::Cells { cells, .. } = &self.origin else { return true };
        cells.lattice.cell_at(place).is_some_and(|cell| cells.is_known(cell))
    }

    /// Keeps only the targets that get a prediction, and makes all their rows. The rows of a table all stay.
    pub fn materialised(self, geography: Option<&Geography>) -> Result<Self> {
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

    /// Returns the lattice whose cells the targets are, if there is one.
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

    /// Returns the places that `targets` asks for. `self` must hold the observed rows.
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
                let observed_series = ObservedSeries::of(schema, &table);
                Self::at(job, schema, &observed_series, *at)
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

    /// Returns the table that the rows are from, if any, with the numbers of the rows that were added to it.
    pub fn table(&self) -> Option<(&OpenTable<'a>, &[u32])> {
        match &self.origin {
            Origin::Table { table, added } => Some((table, added)),
            Origin::Grid { .. } | Origin::Cells { .. } => None,
        }
    }
}
