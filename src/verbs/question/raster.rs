//! Lays out the raster that a question's results are written to.

use super::Question;
use crate::error::bail;
use crate::model::extent;
use crate::table::{Layout, Sink};
use crate::verbs::region::{Geography, Region};
use crate::{Job, Result};

impl Question<'_> {
    /// Tells a sink that writes a raster where the targets lie. Any other sink is left alone.
    pub fn lay_out(&self, job: &mut Job, out: &mut dyn Sink) -> Result<()> {
        if !out.is_raster() {
            return Ok(());
        }
        let Self { schema, observed, targets, .. } = self;
        let whole_map = self
            .geography
            .is_none()
            .then(|| Geography::new(job, &Region::default(), (schema, observed), &[], None));
        let whole_map = whole_map.transpose()?;
        let geography = self.geography.as_ref().or(whole_map.as_ref());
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
        // The readings' range should keep five of the seven digits of an f32. An output for which it cannot needs an
        // f64.
        let needs_f64 = |output: usize| {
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
            is_precise: source.is_some_and(|raster| raster.is_precise) || (0..schema.y.len()).any(needs_f64),
            classes: schema.y.iter().map(|y| y.column()).filter(|y| y.is_class()).collect(),
        });
        Ok(())
    }
}
