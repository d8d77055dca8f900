//! A part is one number that is predicted for a series: an output, the cosine or sine of an angle, or the indicator of
//! one label of a class.

use std::sync::Arc;

use super::check::HeldOut;
use super::classes::LabelCalibration;
use super::field::Field;
use super::record::{self, Record, Side};
use super::series::{Readings, Series, Target};
use super::stack::{Gathered, Stack};
use super::variogram::Variogram;
use super::views::{General, Metric};
use super::{Continuity, Findings, Task, outliers};
use crate::model::neighbours::MOST_X_COLUMNS;
use crate::model::{Unit, extent};
use crate::neighbours::{Index, winsorised_moments};
use crate::{Points, Result};

/// One part of an output, fitted to its readings.
pub struct Part {
    /// The centre and spread by which the values are standardised for the layout.
    pub unit: Unit,
    /// The rows of the series that hold an outlier, each with the median of the readings around it.
    pub outliers: Vec<(usize, f64)>,
    /// The periods at which a spike may recur. A spike that does recur is not an outlier.
    periods: Vec<f64>,
    /// The rows of the series that hold a reading, without the outliers.
    pub rows: Vec<usize>,
    layout: Layout,
}

/// The method that predicts a part, which depends on its x columns.
enum Layout {
    /// There is nothing to learn from, so the network takes the readings as they are.
    Plain(Arc<Index>),
    Record(Record),
    Field(Box<Field>),
}

impl Part {
    /// Fits a part to `values`, which has a number or NaN for each row of the series.
    pub fn new(series: &Arc<Series>, values: Vec<f64>, task: &Task) -> Result<Self> {
        let all = Readings::new(series, &values);
        let y = all.known.y.iter().copied();
        let moments = if task.is_label { crate::model::Moments::of(y) } else { winsorised_moments(y) }
            .filter(|moments| moments.sd.is_normal());
        let Some(unit) = moments.map(|moments| Unit { centre: moments.mean, spread: moments.sd }) else {
            return Ok(Self::plain(all, task.general, task.sphere));
        };
        let timing = (series.columns == 1)
            .then(|| record::spacing_and_periods(&standardised(all.clone(), unit).known, task));
        let periods = timing.iter().flatten().flat_map(|(spacing, found)| {
            [found.clone(), record::calendar(&all.known.x, *spacing, task)].concat()
        });
        let periods = Vec::from_iter(periods);
        let (readings, outliers) = without_outliers(series, values, &periods, task);
        // Multiplicative cycles take the logarithm of the height above `zero`, so it must lie a little below the least
        // value.
        let zero =
            extent(readings.known.y.iter().copied()).filter(|&[least, _]| least >= 0.0 && !task.is_label);
        let zero = zero.map(|[least, _]| -(unit.centre + (0.1 * unit.centre - least).max(0.0)) / unit.spread);
        let (rows, readings) = (readings.rows.clone(), standardised(readings, unit));
        let layout = match timing {
            None => Layout::Field(Field::new(readings, task)?.into()),
            Some(Some(timing)) => Layout::Record(Record::new(readings, timing, zero, task)),
            Some(None) => return Ok(Self::plain(all, task.general, task.sphere)),
        };
        Ok(Self { unit, outliers, periods, rows, layout })
    }

    /// Returns a part that the network predicts alone, from as many x columns as it can take.
    fn plain(Readings { known, rows, .. }: Readings, general: &General, sphere: Option<[usize; 2]>) -> Self {
        let columns = known.columns.min(MOST_X_COLUMNS);
        let x = Vec::from_iter(known.x.chunks(known.columns).flat_map(|x| &x[..columns]).copied());
        let metric = Metric::Fitted(sphere.filter(|both| both.iter().all(|&column| column < columns)));
        let layout = Layout::Plain(general.index(columns, Points { x: &x, y: &known.y }, metric));
        Self {
            unit: Unit { centre: 0.0, spread: 1.0 },
            outliers: Vec::new(),
            periods: Vec::new(),
            rows,
            layout,
        }
    }

    /// Returns a part with the same fit and other `values`.
    pub fn with_values(&self, series: &Arc<Series>, values: Vec<f64>, task: &Task) -> Self {
        let (readings, outliers) = without_outliers(series, values, &self.periods, task);
        let (rows, x) = (readings.rows.clone(), &readings.known.x);
        let layout = match &self.layout {
            Layout::Record(record) if x.first() < x.last() => {
                Layout::Record(record.with_readings(standardised(readings, self.unit)))
            }
            Layout::Field(field) if !rows.is_empty() => {
                Layout::Field(field.with_readings(standardised(readings, self.unit)).into())
            }
            _ => return Self::plain(readings, task.general, task.sphere),
        };
        Self { unit: self.unit, outliers, periods: self.periods.clone(), rows, layout }
    }

    /// Returns the periods, the trend and the helpers that were found in this part.
    pub fn findings(&self) -> Findings {
        match &self.layout {
            Layout::Plain(_) => Findings::default(),
            Layout::Record(record) => record.findings(),
            Layout::Field(field) => field.findings(),
        }
    }

    /// Returns the out-of-fold predictions of the readings that were hidden for one side, in the part's original unit.
    pub fn held_out(&self, side: Side) -> Result<Vec<HeldOut>> {
        let held_out = match &self.layout {
            Layout::Plain(_) => &[],
            Layout::Record(record) => record.held_out(side)?,
            Layout::Field(field) => field.held_out()?,
        };
        Ok(held_out.iter().map(|reading| reading.in_unit(self.unit)).collect())
    }

    /// Fits a variogram to the readings. A record's cycles are removed first.
    pub fn continuity(&self) -> Option<Continuity> {
        let (known, axes) = match &self.layout {
            Layout::Plain(_) => return None,
            Layout::Record(record) => (record.adjusted_points(), vec![vec![1.0]]),
            Layout::Field(field) => field.in_metric()?,
        };
        let found = Variogram::fit(&known)?;
        let [noise_sd, sd] = [found.noise_sd, found.sd].map(|sd| sd * self.unit.spread);
        Some(Continuity { variogram: Variogram { noise_sd, sd, ..found }, axes })
    }

    /// Fits the calibration that turns the predictions of a label's indicator into probabilities.
    pub fn calibration(&self, side: Side) -> Result<LabelCalibration> {
        Ok(LabelCalibration::fit(&self.held_out(side)?, self.rows.len()))
    }

    /// Returns the seasonally adjusted reading in each of the `rows`, or `None` if the part is not a record.
    pub fn adjusted(&self) -> Option<impl Iterator<Item = f64>> {
        let Layout::Record(record) = &self.layout else { return None };
        Some(record.adjusted().iter().map(|adjusted| self.unit.centre + self.unit.spread * adjusted))
    }

    /// Returns whether it is a field that the network predicts alone.
    pub fn is_plain_map(&self) -> bool {
        matches!(&self.layout, Layout::Field(field) if field.is_plain())
    }

    /// Returns the side of the readings that a target lies on. Only a record has any other side than `Between`.
    pub fn side(&self, target: Target) -> Side {
        if let Layout::Record(record) = &self.layout { record.side(target.x[0]) } else { Side::Between }
    }

    /// Gathers the evidence for `targets` that all lie on one side, and returns it with the stack that combines it.
    pub fn gather(&self, side: Side, targets: &[Target]) -> Result<(Gathered, Option<&Stack>)> {
        match &self.layout {
            Layout::Plain(index) => Ok((Gathered::plain(index, targets), None)),
            Layout::Record(record) => record.gather(side, targets),
            Layout::Field(field) => Ok(field.gather(targets)),
        }
    }
}

/// Returns the readings that are not outliers, and each outlier's row with the median around it. Only a record of
/// numbers can have outliers.
fn without_outliers(
    series: &Arc<Series>,
    mut values: Vec<f64>,
    periods: &[f64],
    task: &Task,
) -> (Readings, Vec<(usize, f64)>) {
    let outliers = if series.columns == 1 && !task.is_label {
        outliers::find(&series.x, &values, periods, &series.shared_spikes)
    } else {
        Vec::new()
    };
    outliers.iter().for_each(|&(row, _)| values[row] = f64::NAN);
    (Readings::new(series, &values), outliers)
}

fn standardised(mut readings: Readings, unit: Unit) -> Readings {
    readings.known.y.iter_mut().for_each(|y| *y = ((*y - unit.centre) / unit.spread).clamp(-1e9, 1e9));
    readings
}
