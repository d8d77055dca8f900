//! What the verbs that predict start from.

use super::cells::{self, Cells};
use super::observed::{self, Observed};
use super::region::{Geography, Region, east_and_north};
use super::targets::{Places, Targets};
use super::unusual;
use crate::error::{bail, require};
use crate::estimator::{Estimator, Findings, Settings};
use crate::gis::{Lattice, Raster, Zones};
use crate::model::extent;
use crate::table::{Layout, Rows, Schema, Sink, same_name, significant};
use crate::text::listed;
use crate::{Axis, Event, Hints, Job, Model, Result, Tabular, WarningKind};

/// Of what was found in the series, so much is said.
const MOST_NOTES: usize = 4;
/// A table with more outputs than this gets notes of them all together.
pub const WIDE: usize = 8;

/// Observed rows as a model's contexts, and the places that it is asked about.
pub struct Question<'a> {
    /// Adapted to the columns.
    pub model: Model,
    pub schema: Schema,
    pub settings: Settings,
    pub observed: Observed,
    pub targets: Places<'a>,
    /// If it is asked for a raster, or within a region.
    pub geography: Option<Geography>,
}

impl<'a> Question<'a> {
    /// The targets are the observed rows themselves, until [`at`](Self::at) takes those that are `wanted`.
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
            rows = cells::sampled(raster, &bands, rows, east_and_north(&schema));
        }
        let context = schema.context(&rows);
        let mut settings = hints.settings(job, &model, &schema, &context)?;
        if covariates.is_some() {
            // A band that has an output's name is another map of it, and not that column.
            settings.own_helper.fill(None);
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

    /// Takes other targets than the observed rows. Cells cover the polygons of the region, or else any `zones`, or else the readings.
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

    /// Returns a raster's lattice, unless it is to give helpers and has none at the readings.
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

    /// For a verb that needs the rows of all its targets at once. Those outside the region are dropped.
    pub fn held(mut self) -> Result<Self> {
        self.targets = self.targets.held(self.geography.as_ref())?;
        Ok(self)
    }

    /// Gives a grid on the sphere its geography, since its cells differ in area.
    pub fn located(mut self, job: &mut Job) -> Result<Self> {
        if self.geography.is_none() && self.schema.sphere.is_some() && self.targets.table().is_none() {
            self.geography =
                Some(Geography::new(job, &Region::default(), (&self.schema, &self.observed), &[], None)?);
        }
        Ok(self)
    }

    /// For a verb that can leave no row of a table out.
    pub fn refuse_region_on_table(&self) -> Result<()> {
        let is_everywhere = self.geography.as_ref().is_none_or(Geography::is_everywhere);
        require!(
            is_everywhere || self.targets.table().is_none(),
            Usage,
            "here `within` and `reach` need `cell` or `grid`"
        );
        Ok(())
    }

    /// Tells a sink that makes a raster where the targets lie.
    pub fn lay_out(&self, job: &mut Job, out: &mut dyn Sink) -> Result<()> {
        if !out.is_raster() {
            return Ok(());
        }
        let Self { schema, observed, targets, .. } = self;
        let plain = self
            .geography
            .is_none()
            .then(|| Geography::new(job, &Region::default(), (schema, observed), &[], None));
        let plain = plain.transpose()?;
        let geography = self.geography.as_ref().or(plain.as_ref());
        let Some((lattice, geography)) = targets.lattice(geography).zip(geography) else {
            bail!(
                Usage,
                "a GeoTIFF needs cells: give `cell`, a `grid` over two x columns, or `at` with a GeoTIFF"
            )
        };
        if geography.crs.is_none() {
            job.note("the GeoTIFF names no coordinate system; `crs` gives it one");
        }
        let source = targets.table().and_then(|(table, _)| table.raster());
        // An f32 has seven digits, of which the readings' range is to keep five.
        let is_narrow = |output: usize| {
            extent(observed.dataset.y_values(output).filter(|y| !y.is_nan())).is_some_and(|[low, high]| {
                low.abs().max(high.abs()) > 200.0 * (high - low) || !(1e-25..1e25).contains(&(high - low))
            })
        };
        out.lay_out(Layout {
            lattice,
            crs: geography.crs.clone(),
            series: (0..schema.names.len()).map(|series| schema.name(series)).collect(),
            series_columns: if source.is_some() { 0 } else { targets.header(schema).len() - 2 },
            columns: if source.is_some() { [0, 1] } else { geography.columns },
            is_precise: source.is_some_and(|raster| raster.is_precise) || (0..schema.y.len()).any(is_narrow),
            classes: schema.y.iter().map(|y| y.column()).filter(|y| y.is_class()).collect(),
        });
        Ok(())
    }

    pub fn rows(&self) -> &Rows {
        &self.targets.rows
    }

    /// Call it once the input has proved good. It says what was found in the first few series. The verb will go over the rows
    /// about so many `times`.
    pub fn start(&self, job: &mut Job, times: usize) -> Result<Estimator> {
        let times = times * if self.model.config().takes_any_columns() { self.schema.y.len() } else { 1 };
        let rows = [self.observed.rows(), self.targets.len()].map(|rows| rows.saturating_mul(times));
        let mut estimator = observed::start(job, &self.model, self.settings.clone(), rows)?;
        unusual::warn_of(job, &mut estimator.predictor, &self.schema, &self.observed, self.rows())?;
        let outputs = self.schema.y.len();
        for series in self.rows().present_series().into_iter().take((MOST_NOTES / outputs).max(1)) {
            let Some(fitted) = self.observed.fitted_by(&estimator, series)? else { break };
            for (output, found) in (0..outputs).map(|output| (output, fitted.findings(output))) {
                let whose = unusual::subject(&self.schema, series, Some(output));
                if self.settings.periods.as_ref().is_some_and(|given| found.periods.len() < given.len()) {
                    job.warn(
                        WarningKind::Result,
                        format_args!(
                            "{whose} is too short or too coarse for a `period`, and goes without it"
                        ),
                    );
                }
                if let Some(words) = self.describe(&found, output).filter(|_| outputs <= WIDE) {
                    job.note(format_args!("{whose} {words}"));
                }
            }
        }
        if job.reports_fit {
            job.tell(Event::Fit(&self.methods(&estimator)?));
        }
        Ok(estimator)
    }

    fn describe(&self, found: &Findings, output: usize) -> Option<String> {
        let Schema { x, helpers, .. } = &self.schema;
        let periods =
            Vec::from_iter(found.periods.iter().map(|&period| length(x[0].axis.unwrap_or_default(), period)));
        let mut parts = match &periods[..] {
            [] => vec![],
            [one] => vec![format!("has a cycle of {one}")],
            [some @ .., last] => vec![format!("has cycles of {} and {last}", some.join(", "))],
        };
        parts.extend(found.trend.then(|| "has a trend".into()));
        let others = helpers.len() - usize::from(self.settings.own_helper[output].is_some());
        match &found.helpers[..] {
            [] if self.settings.named_helpers && others > 0 => {
                parts.push("gains nothing from the helpers".into())
            }
            [] => {}
            used => {
                let named = Vec::from_iter(used.iter().filter_map(|&helper| helpers.get(helper)));
                let series = (named.len() < used.len()).then(|| "other series".into());
                let all =
                    Vec::from_iter((!named.is_empty()).then(|| listed(&named)).into_iter().chain(series));
                parts.push(format!("is helped by {}", all.join(" and by ")));
            }
        }
        (!parts.is_empty()).then(|| parts.join("; it "))
    }
}

/// To four digits, in the largest unit that it has one of.
pub fn length(axis: Axis, period: f64) -> String {
    let units = [
        (31_556_952.0, "y"),
        (2_629_746.0, "mo"),
        (604_800.0, "w"),
        (86_400.0, "d"),
        (3600.0, "h"),
        (60.0, "min"),
        (1.0, "s"),
    ];
    let fits = |&(size, unit): &(f64, &str)| {
        period >= 0.9999 * size && (!matches!(unit, "w" | "mo") || period % size == 0.0)
    };
    let (size, unit) = units.into_iter().find(fits).unwrap_or((1.0, "s"));
    if axis.is_number() {
        axis.text(significant(period, 4))
    } else {
        format!("{}{unit}", significant(period / size, 4))
    }
}
