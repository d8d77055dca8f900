//! One number that is predicted for a series: an output, the cosine or sine of an angle, or whether a class has one label.

use std::sync::Arc;

use super::check::HeldOut;
use super::classes::Odds;
use super::field::Field;
use super::record::{self, Record, Side};
use super::series::{Readings, Series, Target};
use super::stack::{Gathered, Stack};
use super::variogram::Variogram;
use super::views::{General, Metric};
use super::{Continuity, Findings, Task, outliers};
use crate::model::neighbours::MOST_X_COLUMNS;
use crate::model::{Unit, extent};
use crate::neighbours::{Index, tamed};
use crate::{Points, Result};

pub struct Part {
    /// The layout sees values in this unit.
    pub unit: Unit,
    /// The rows of the series that have a wild value, each with the usual one there.
    pub wild: Vec<(usize, f64)>,
    /// The periods after which a value that stands out may recur.
    periods: Vec<f64>,
    pub rows: Vec<usize>,
    layout: Layout,
}

enum Layout {
    /// There is nothing to learn from, and the network has the readings as they are.
    Plain(Arc<Index>),
    Record(Record),
    Field(Box<Field>),
}

impl Part {
    /// `values` has one for each row of the series, or NaN.
    pub fn new(series: &Arc<Series>, values: Vec<f64>, task: &Task) -> Result<Self> {
        let all = Readings::new(series, &values);
        let y = all.known.y.iter().copied();
        let moments = if task.is_label { crate::model::Moments::of(y) } else { tamed(y) }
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
        let (readings, wild) = without_wild(series, values, &periods, task);
        // Logarithms need a little room below the least value.
        let zero =
            extent(readings.known.y.iter().copied()).filter(|&[least, _]| least >= 0.0 && !task.is_label);
        let zero = zero.map(|[least, _]| -(unit.centre + (0.1 * unit.centre - least).max(0.0)) / unit.spread);
        let (rows, readings) = (readings.rows.clone(), standardised(readings, unit));
        let layout = match timing {
            None => Layout::Field(Field::new(readings, task)?.into()),
            Some(Some(timing)) => Layout::Record(Record::new(readings, timing, zero, task)),
            Some(None) => return Ok(Self::plain(all, task.general, task.sphere)),
        };
        Ok(Self { unit, wild, periods, rows, layout })
    }

    fn plain(Readings { known, rows, .. }: Readings, general: &General, sphere: Option<[usize; 2]>) -> Self {
        let columns = known.columns.min(MOST_X_COLUMNS);
        let x = Vec::from_iter(known.x.chunks(known.columns).flat_map(|x| &x[..columns]).copied());
        let metric = Metric::Fitted(sphere.filter(|both| both.iter().all(|&column| column < columns)));
        let layout = Layout::Plain(general.index(columns, Points { x: &x, y: &known.y }, metric));
        Self { unit: Unit { centre: 0.0, spread: 1.0 }, wild: Vec::new(), periods: Vec::new(), rows, layout }
    }

    /// With the same fit, for other values.
    pub fn given(&self, series: &Arc<Series>, values: Vec<f64>, task: &Task) -> Self {
        let (readings, wild) = without_wild(series, values, &self.periods, task);
        let (rows, x) = (readings.rows.clone(), &readings.known.x);
        let layout = match &self.layout {
            Layout::Record(record) if x.first() < x.last() => {
                Layout::Record(record.given(standardised(readings, self.unit)))
            }
            Layout::Field(field) if !rows.is_empty() => {
                Layout::Field(field.given(standardised(readings, self.unit)).into())
            }
            _ => return Self::plain(readings, task.general, task.sphere),
        };
        Self { unit: self.unit, wild, periods: self.periods.clone(), rows, layout }
    }

    pub fn findings(&self) -> Findings {
        match &self.layout {
            Layout::Plain(_) => Findings::default(),
            Layout::Record(record) => record.findings(),
            Layout::Field(field) => field.findings(),
        }
    }

    /// The hidden readings of one side.
    pub fn held_out(&self, side: Side) -> Result<Vec<HeldOut>> {
        let held_out = match &self.layout {
            Layout::Plain(_) => &[],
            Layout::Record(record) => record.held_out(side)?,
            Layout::Field(field) => field.held_out()?,
        };
        Ok(held_out.iter().map(|reading| reading.in_unit(self.unit)).collect())
    }

    pub fn continuity(&self) -> Option<Continuity> {
        let (known, axes) = match &self.layout {
            Layout::Plain(_) => return None,
            Layout::Record(record) => (record.known_rest(), vec![vec![1.0]]),
            Layout::Field(field) => field.in_metric()?,
        };
        let found = Variogram::fit(&known)?;
        let [noise_sd, sd] = [found.noise_sd, found.sd].map(|sd| sd * self.unit.spread);
        Some(Continuity { variogram: Variogram { noise_sd, sd, ..found }, axes })
    }

    /// For a label.
    pub fn odds(&self, side: Side) -> Result<Odds> {
        Ok(Odds::fit(&self.held_out(side)?, self.rows.len()))
    }

    /// What a record's cycles leave of the reading in each of the `rows`.
    pub fn rest(&self) -> Option<impl Iterator<Item = f64>> {
        let Layout::Record(record) = &self.layout else { return None };
        Some(record.rest().iter().map(|rest| self.unit.centre + self.unit.spread * rest))
    }

    /// Returns whether it is a field that the network predicts alone.
    pub fn is_plain_map(&self) -> bool {
        matches!(&self.layout, Layout::Field(field) if field.is_plain())
    }

    pub fn side(&self, target: Target) -> Side {
        if let Layout::Record(record) = &self.layout { record.side(target.x[0]) } else { Side::Between }
    }

    /// For `targets` that are all on one side.
    pub fn gather(&self, side: Side, targets: &[Target]) -> Result<(Gathered, Option<&Stack>)> {
        match &self.layout {
            Layout::Plain(index) => Ok((Gathered::plain(index, targets), None)),
            Layout::Record(record) => record.gather(side, targets),
            Layout::Field(field) => Ok(field.gather(targets)),
        }
    }
}

fn without_wild(
    series: &Arc<Series>,
    mut values: Vec<f64>,
    periods: &[f64],
    task: &Task,
) -> (Readings, Vec<(usize, f64)>) {
    let wild = if series.columns == 1 && !task.is_label {
        outliers::wild(&series.x, &values, periods, &series.shared_spikes)
    } else {
        Vec::new()
    };
    wild.iter().for_each(|&(row, _)| values[row] = f64::NAN);
    (Readings::new(series, &values), wild)
}

fn standardised(mut readings: Readings, unit: Unit) -> Readings {
    readings.known.y.iter_mut().for_each(|y| *y = ((*y - unit.centre) / unit.spread).clamp(-1e9, 1e9));
    readings
}
