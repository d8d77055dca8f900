//! What was fitted to each series, as JSON for the methods section of a report.

use serde_json::{Value, json};

use super::Question;
use super::notes::format_period;
use crate::Result;
use crate::estimator::{Continuity, Estimator, Fitted};
use crate::predict::Limits;
use crate::table::{YKind, significant};
use crate::verbs::region::EARTH_RADIUS_KM;

/// The greatest number of series in the report.
const MAX_SERIES: usize = 1000;

fn rounded(value: f64) -> f64 {
    significant(value, 4)
}

impl Question<'_> {
    /// Returns the JSON that describes the fit to each output of each series.
    pub fn methods(&self, estimator: &Estimator) -> Result<String> {
        let (schema, mut all) = (&self.schema, Vec::new());
        for series in self.rows().present_series().into_iter().take(MAX_SERIES) {
            let fitted = self.observed.fitted_by(estimator, series)?;
            let output = |output: usize| {
                let values = self.observed.series(series).y.iter().skip(output).step_by(schema.y.len());
                let mut report =
                    fitted.as_ref().map_or(Ok(json!({})), |fitted| self.findings(fitted, output))?;
                report["name"] = json!(schema.y[output].name);
                report["readings"] = json!(values.filter(|y| !y.is_nan()).count());
                report["log"] = json!(matches!(schema.y[output].kind, YKind::Positive));
                report["bounds"] = if let Limits::Between(ends) = self.settings.limits(output) {
                    json!(ends)
                } else {
                    Value::Null
                };
                Ok(report)
            };
            let outputs = (0..schema.y.len()).map(output).collect::<Result<Vec<_>>>()?;
            all.push(json!({ "name": schema.name(series), "outputs": outputs }));
        }
        let x = Vec::from_iter(schema.x_groups().into_iter().map(|group| &schema.x[group.start].name));
        let program = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"));
        Ok(format!("{:#}\n", json!({ "program": program, "x": x, "series": all })))
    }

    /// Returns the JSON for one output's cycles, trend, helpers, cross-validation and variogram.
    fn findings(&self, fitted: &Fitted, output: usize) -> Result<Value> {
        let (findings, axis) = (fitted.findings(output), self.schema.x[0].axis.unwrap_or_default());
        let cycles = findings
            .periods
            .iter()
            .map(|&period| json!({ "period": period, "text": format_period(axis, period) }));
        let helpers =
            Vec::from_iter(findings.helpers.iter().filter_map(|&helper| self.schema.helpers.get(helper)));
        let mut report =
            json!({ "cycles": Vec::from_iter(cycles), "trend": findings.trend, "helpers": helpers });
        if matches!(self.schema.y[output].kind, YKind::Class(_)) {
            return Ok(report);
        }
        let check = Some(fitted.check(output)?).filter(|check| check.values > 0);
        report["cross_validation"] = json!(check.map(|check| {
            let [rmse, baseline] = check.squares.map(|sum| rounded((sum / check.values as f64).sqrt()));
            let coverage = rounded(check.held as f64 / check.values as f64);
            json!({ "values": check.values, "rmse": rmse, "baseline_rmse": baseline, "coverage_90": coverage })
        }));
        report["variogram"] = json!(fitted.continuity(output).map(|continuity| self.variogram(&continuity)));
        Ok(report)
    }

    /// Returns the JSON for a variogram, with its range along each x column and along the major and minor axes.
    fn variogram(&self, Continuity { variogram, axes }: &Continuity) -> Value {
        let (sphere, dot) = (self.model.config().sphere, crate::statistics::dot);
        // On a sphere the axes are in radians along the ground, and the ranges are reported in kilometres.
        let unit = |column: usize| {
            if sphere.is_some_and(|both| both.contains(&column)) { EARTH_RADIUS_KM } else { 1.0 }
        };
        let range =
            |square: f64, unit: f64| variogram.range.map(|range| rounded(unit * range / square.sqrt()));
        let along = self.schema.x.iter().zip(axes).enumerate();
        let along =
            along.map(|(column, (x, axis))| (x.name.clone(), json!(range(dot(axis, axis), unit(column)))));
        let mut report = json!({
            "model": variogram.model,
            "noise_sd": rounded(variogram.noise_sd),
            "sd": variogram.range.map(|_| rounded(variogram.sd)),
            "ranges": Value::Object(along.collect()),
        });
        if let Some([east, north]) = sphere.or((axes.len() > 1).then_some([0, 1])) {
            // The major and minor axes follow from the eigenvalues and eigenvectors of the metric's 2 x 2 matrix.
            let [a, b, c] =
                [[east, east], [east, north], [north, north]].map(|[i, j]| dot(&axes[i], &axes[j]));
            let (mean, half) = (a.midpoint(c), ((a - c) / 2.0).hypot(b));
            let azimuth = (-(2.0 * b).atan2(a - c).to_degrees() / 2.0).rem_euclid(180.0);
            report["major"] = json!({ "range": range(mean - half, unit(east)), "azimuth": azimuth.round() });
            report["minor"] = json!({ "range": range(mean + half, unit(east)), "azimuth": (azimuth.round() + 90.0) % 180.0 });
        }
        report
    }
}
