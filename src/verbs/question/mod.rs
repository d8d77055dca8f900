//! The starting point of every verb that predicts: a model, the observed rows and the targets.

mod methods;
mod notes;
mod raster;

use super::observed::{self, Observed};
use super::region::{Geography, Region, east_and_north};
use super::targets::cells::{self, Cells};
use super::targets::{Places, Targets};
use super::unusual;
use crate::error::require;
use crate::estimator::{Estimator, Settings};
use crate::gis::{Lattice, Raster, Zones};
use crate::table::{Rows, Schema, same_name};
use crate::{Event, Hints, Job, Model, Result, Tabular, WarningKind};

/// A table with more outputs than this gets notes that cover them all together.
pub const WIDE: usize = 8;

/// A model, the observed rows as its contexts, and the targets that it is asked about.
pub struct Question<'a> {
    /// The model, adapted to the table's columns.
    pub model: Model,
    pub schema: Schema,
    pub settings: Settings,
    pub observed: Observed,
    pub targets: Places<'a>,
    /// Where the targets lie on the ground. It is set if a raster, a region or zones are involved.
    pub geography: Option<Geography>,
}

impl<'a> Question<'a> {
    /// Reads the observed table. The targets are its own rows until [`at`](Self::at) replaces them. If the `wanted`
    /// targets are a raster, its bands are sampled at the readings as helpers.
    pub fn read(
        job: &mut Job,
        model: &Model,
        mut schema: Schema,
        hints: &Hints,
        table: &'a dyn Tabular,
        wanted: &Targets,
    ) -> Result<Self> {
        let model = hints.prepare(job, model, &mut schema, &[table])?;
        let covariates = wanted.raster().filter(|_| model.config().takes_any_columns() && schema.x.len() > 1);
        let named = covariates.map(|raster| (raster, std::mem::take(&mut schema.helpers)));
        let (table, mut rows) = schema.read(job, table)?;
        if let Some((raster, named)) = named {
            let is_free = |band: &&String| !schema.x[2..].iter().any(|x| same_name(&x.name, band));
            schema.helpers =
                if named.is_empty() { raster.bands.iter().filter(is_free).cloned().collect() } else { named };
            let bands = cells::find_bands(raster, schema.helpers.iter())?;
            rows = cells::sample_bands(raster, &bands, rows, east_and_north(&schema));
        }
        let context = schema.context(&rows);
        let mut settings = hints.settings(job, &model, &schema, &context)?;
        if covariates.is_some() {
            // A band with the name of an output is another map of that quantity, and not a copy of the column.
            settings.helper_of_output.fill(None);
        }
        let observed = Observed::new(model.config(), &schema, &context);
        drop(context);
        Ok(Self {
            model,
            schema,
            settings,
            observed,
            targets: Places::of_table(table, rows),
            geography: None,
        })
    }

    /// Replaces the observed rows by the given `targets`. Cells cover the polygons of the region, or else the `zones`,
    /// or else the readings.
    pub fn at(
        mut self,
        job: &mut Job,
        targets: &Targets<'a>,
        region: &Region,
        zones: Option<&Zones>,
    ) -> Result<Self> {
        let observed = self.targets.table().and_then(|(table, _)| table.raster());
        let rasters = Vec::from_iter(observed.into_iter().chain(targets.raster()));
        if *region != Region::default()
            || zones.is_some()
            || !rasters.is_empty()
            || matches!(targets, Targets::Cell(_))
        {
            self.geography =
                Some(Geography::new(job, region, (&self.schema, &self.observed), &rasters, zones)?);
        }
        let lattice = match (targets, targets.raster(), &self.geography) {
            (_, Some(raster), _) => Some(self.covered_by(raster)?),
            (Targets::Cell(side), _, Some(geography)) => {
                let extent = region.within.as_ref().or(zones).map_or(geography.extent, |zones| zones.extent);
                let lattice = Lattice::covering(extent, *side)?;
                if lattice.len() == 1 {
                    job.warn(WarningKind::Result, format_args!("`cell={side}` makes one cell; it is in the units of the coordinates, which may be degrees"));
                }
                Some(lattice)
            }
            _ => None,
        };
        self.targets = match lattice.zip(self.geography.as_ref()) {
            Some((lattice, geography)) => Places::of_cells(
                Cells::new(lattice, targets.raster(), &self.schema, geography.columns)?,
                &self.schema,
            ),
            None => self.targets.replaced(job, targets, self.model.config(), &mut self.schema)?,
        };
        Ok(self)
    }

    /// Returns a raster's lattice. It fails if the raster is to supply helpers but has no data at any reading.
    fn covered_by(&self, raster: &Raster) -> Result<Lattice> {
        let has_helper = |row: usize| self.rows().x(row)[self.schema.x.len()..].iter().any(|x| !x.is_nan());
        require!(
            self.schema.helpers.is_empty() || (0..self.rows().len()).any(has_helper),
            Input,
            "{} has no data at any reading; check that both are in one coordinate system",
            raster.name
        );
        Ok(raster.lattice)
    }

    /// Makes the rows of all targets, for a verb that needs them at once. Cells and places of a grid that lie outside
    /// the region are dropped.
    pub fn materialised(mut self) -> Result<Self> {
        self.targets = self.targets.materialised(self.geography.as_ref())?;
        Ok(self)
    }

    /// Gives a grid on the sphere a geography, which is needed because its cells differ in area.
    pub fn located(mut self, job: &mut Job) -> Result<Self> {
        if self.geography.is_none() && self.schema.sphere.is_some() && self.targets.table().is_none() {
            self.geography =
                Some(Geography::new(job, &Region::default(), (&self.schema, &self.observed), &[], None)?);
        }
        Ok(self)
    }

    /// Fails if a region would leave out rows of a table of targets. It is for verbs that must keep every row.
    pub fn refuse_region_on_table(&self) -> Result<()> {
        let is_everywhere = self.geography.as_ref().is_none_or(Geography::is_everywhere);
        require!(
            is_everywhere || self.targets.table().is_none(),
            Usage,
            "here `within` and `reach` need `cell` or `grid`"
        );
        Ok(())
    }

    /// Returns the rows of the targets.
    pub fn rows(&self) -> &Rows {
        &self.targets.rows
    }

    /// Starts the estimator, warns of unfamiliar inputs, and notes what was found in the first few series.
    ///
    /// Call it once the input has passed its checks. `passes` is about how often the verb will go over the rows, which
    /// decides the device.
    pub fn start(&self, job: &mut Job, passes: usize) -> Result<Estimator> {
        let passes = passes * if self.model.config().takes_any_columns() { self.schema.y.len() } else { 1 };
        let rows = [self.observed.rows(), self.targets.len()].map(|rows| rows.saturating_mul(passes));
        let mut estimator = observed::start(job, &self.model, self.settings.clone(), rows)?;
        unusual::warn_of(job, &mut estimator.predictor, &self.schema, &self.observed, self.rows())?;
        self.note_findings(job, &estimator)?;
        if job.reports_fit {
            job.emit(Event::Fit(&self.methods(&estimator)?));
        }
        Ok(estimator)
    }
}
