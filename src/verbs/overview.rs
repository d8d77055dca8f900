//! What to draw of a prediction: the first few series and outputs, each on a fine grid of its own.

use super::question::Question;
use super::targets::grid::constant_groups;
use crate::baselines::{Known, interpolate, nearest_mean};
use crate::estimator::Estimator;
use crate::model::east_of;
use crate::table::Rows;
use crate::{Aggregate, Column, Distribution, Job, Result};

/// The greatest number of views in an overview. A map counts as two.
pub const MAX_VIEWS: usize = 12;
/// The least and the greatest number of places along a curve.
const CURVE_PLACES: [usize; 2] = [400, 4000];
/// The number of cells along a map's longer side. The first is for a model without neighbours. Neighbours show finer
/// detail, so they get the second, or the third if there is only one map.
const MAP_CELLS: [usize; 3] = [60, 100, 200];
/// A map whose sides differ by a greater factor is not drawn to scale: they are in different units, or it would be too
/// thin to see.
const MAX_ASPECT: f64 = 6.0;
/// A series with more points than this is shown only where its targets are.
pub const LONG_SERIES: usize = 1000;

/// What to draw of a prediction: curves along one x column, or maps over the first two, with any others held at the
/// middle of their range. Categories, and columns that are constant within each series, are left out.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Overview {
    /// The x columns' names and axes.
    pub x: Vec<Column>,
    /// One view for each output of each series that is shown.
    pub views: Vec<View>,
    /// How many series are shown, and how many there are.
    pub series: [usize; 2],
    /// How many outputs are shown, and how many there are.
    pub outputs: [usize; 2],
    /// Whether the series are long records, predicted in windows.
    pub windowed: bool,
    /// Whether a curve has more readings than its grid can follow.
    pub crowded: bool,
    /// Whether a long record is shown only around its longest gap.
    pub excerpt: bool,
    /// The values whose chance of being exceeded was asked for.
    pub above: Vec<f64>,
}

/// One output of one series, in an [`Overview`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct View {
    /// The series' name, and its label in each category; empty if it has none.
    pub series: String,
    /// The output's name and labels.
    pub y: Column,
    /// The range in view along each x column.
    pub ranges: Vec<[f64; 2]>,
    /// The number of places along a curve, or the numbers of cells along a map's two sides.
    pub cells: Vec<usize>,
    /// A map's height over its width, where it is to be drawn to scale.
    pub aspect: Option<f64>,
    /// The places, as `[places, x columns]`. They are evenly spaced along a curve, or are the centres of those cells of
    /// a map that lie in its region.
    pub at: Vec<f64>,
    /// The distribution of a numeric output at each place. It is empty if the model gives no prediction. From `fill`,
    /// the places are the rows, and a row that stays empty has a mean of NaN.
    pub numbers: Vec<Distribution>,
    /// The probabilities of a class, as `[places, labels]`.
    pub probabilities: Vec<f64>,
    /// The places of the observed points in view, as `[points, x columns]`.
    pub observed_x: Vec<f64>,
    /// The values of those points or, for a class, the indices of their labels.
    pub observed_y: Vec<f64>,
    /// Some of the curves that `sample` drew, as pairs of x and y.
    pub samples: Vec<Vec<(f64, f64)>>,
}

/// A function that returns [`View::samples`] for a series, an output and an x column.
type Curves<'a> = &'a dyn Fn(usize, usize, usize) -> Vec<Vec<(f64, f64)>>;

impl Question<'_> {
    /// Predicts the first few series and outputs on fine grids, and returns them for drawing.
    pub fn overview(&self, job: &mut Job, estimator: &mut Estimator, curves: Curves) -> Result<Overview> {
        let Self { schema, observed, .. } = self;
        let (drawn, outputs, all) = (self.drawn_columns(), schema.y.len(), self.rows().present_series());
        let (columns, width) = (drawn.len(), self.rows().x_dim);
        let room = if columns > 1 { MAX_VIEWS / 2 } else { MAX_VIEWS };
        let shown_outputs = outputs.min(room);
        let shown = &all[..all.len().min(room / shown_outputs)];

        let (mut views, mut crowded) = (Vec::new(), false);
        for &series in shown {
            let (ranges, points) = (self.ranges(series, &drawn), observed.series(series));
            let aspect = self.aspect(&drawn, &ranges);
            let first = self
                .rows()
                .series
                .iter()
                .position(|&row_series| row_series as usize == series)
                .unwrap_or_default();
            let template = self.rows().x(first);
            let longer_side = MAP_CELLS[if self.model.config().aggregate == Aggregate::Neighbours {
                1 + usize::from(shown.len() * shown_outputs == 1)
            } else {
                0
            }];
            let sides = aspect
                .map_or([1.0; 2], |aspect| [aspect.recip().min(1.0), aspect.min(1.0)])
                .map(|side| (side * longer_side as f64).ceil() as usize);
            let mut at = self.places(series, &drawn, &ranges, sides);
            let mut grid = self.grid_rows(series, &drawn, &at, template, &ranges);
            if let Some(geography) = &self.geography {
                let mut inside = geography.select(&grid, 0..grid.len());
                inside.retain(|&row| self.targets.has_data_at(geography.place(grid.x(row))));
                at = inside.iter().flat_map(|row| &at[row * columns..][..columns]).copied().collect();
                grid = grid.select(&inside);
            }
            crowded |= columns == 1 && grid.len() > CURVE_PLACES[1];
            let predicted = observed.predict(job, estimator, &grid, 0..grid.len())?;
            let labels = |x: &[f64]| {
                Vec::from_iter(schema.x_groups().into_iter().filter_map(|group| schema.label(group, x)))
            };
            let has_labels = !labels(template).is_empty();
            let same_labels = || {
                points
                    .x
                    .chunks(width)
                    .zip(points.y.chunks(outputs))
                    .filter(|(x, _)| !has_labels || labels(x) == labels(template))
            };
            let mut places: Vec<f64> =
                same_labels().flat_map(|(x, _)| drawn.iter().map(|&column| x[column])).collect();
            if let Some([longitude, _]) = self.sphere(&drawn) {
                places
                    .iter_mut()
                    .skip(longitude)
                    .step_by(columns)
                    .for_each(|x| *x = east_of(ranges[longitude][0], *x));
            }
            let name = schema.name(series);
            let title = Vec::from_iter(
                Some(&name[..]).filter(|name| !name.is_empty()).into_iter().chain(labels(template)),
            )
            .join(", ");
            let in_view = |x: &[f64]| x.iter().zip(&ranges).all(|(x, [low, high])| (low..=high).contains(&x));
            for output in 0..shown_outputs {
                let values = same_labels().map(|(_, y)| y[output]);
                let seen = places.chunks(columns).zip(values).filter(|(x, y)| !y.is_nan() && in_view(x));
                views.push(View {
                    series: title.clone(),
                    y: schema.y[output].column(),
                    ranges: ranges.clone(),
                    cells: if columns > 1 { sides.into() } else { vec![grid.len()] },
                    aspect,
                    at: at.clone(),
                    numbers: (0..grid.len())
                        .filter_map(|row| predicted.number(row, output))
                        .filter(|number| !number.mean().is_nan())
                        .map(Distribution::unwrapped)
                        .collect(),
                    probabilities: (0..grid.len())
                        .filter_map(|row| predicted.probabilities(row, output))
                        .flatten()
                        .copied()
                        .collect(),
                    observed_x: seen.clone().flat_map(|(x, _)| x).copied().collect(),
                    observed_y: seen.map(|(_, y)| y).collect(),
                    samples: if columns > 1 { Vec::new() } else { curves(series, output, drawn[0]) },
                });
            }
        }
        Ok(Overview {
            x: drawn.iter().map(|&column| schema.x[column].column()).collect(),
            views,
            series: [shown.len(), all.len()],
            outputs: [shown_outputs, outputs],
            windowed: observed.window.is_some(),
            crowded,
            excerpt: false,
            above: Vec::new(),
        })
    }

    /// Returns the x columns to draw: the numbers and times that vary within a series, or all of them if none varies.
    fn drawn_columns(&self) -> Vec<usize> {
        let (schema, rows) = (&self.schema, self.rows());
        let firsts: Vec<(usize, usize)> =
            rows.in_order().iter().map(|members| (rows.series[members[0]] as usize, members[0])).collect();
        let varies = |column: usize| {
            let others = |&(series, row): &(usize, usize)| {
                self.observed
                    .series(series)
                    .x
                    .iter()
                    .skip(column)
                    .step_by(rows.x_dim)
                    .any(|&x| x != rows.x(row)[column])
            };
            firsts.iter().any(others)
        };
        let groups = schema.x_groups().into_iter().zip(constant_groups(schema, rows));
        let numeric: Vec<_> = groups
            .map(|(group, constant)| (group.start, constant))
            .filter(|&(column, _)| schema.x[column].level.is_none())
            .collect();
        let varying = numeric.iter().filter(|&&(column, constant)| !constant || varies(column));
        Some(Vec::from_iter(varying.map(|&(column, _)| column)))
            .filter(|columns| !columns.is_empty())
            .unwrap_or_else(|| numeric.iter().map(|&(column, _)| column).collect())
    }

    /// Returns the positions of longitude and latitude among the `drawn` columns, if both are there.
    fn sphere(&self, drawn: &[usize]) -> Option<[usize; 2]> {
        let [longitude, latitude] =
            self.model.config().sphere?.map(|wanted| drawn.iter().position(|&column| column == wanted));
        Some([longitude?, latitude?])
    }

    /// Returns the range to show along each `drawn` column.
    ///
    /// It covers the series' targets and, unless the series is long, its context. If that is a single place, the range
    /// widens to the context, then to the range of training, and lastly by the column's spread.
    fn ranges(&self, series: usize, drawn: &[usize]) -> Vec<[f64; 2]> {
        let config = self.model.config();
        let (context, columns) = (self.observed.series(series).x, self.rows().x_dim);
        let long = self.observed.window.is_some() || context.len() / columns > LONG_SERIES;
        let range = |column: usize| {
            let rows = (0..self.rows().len())
                .filter(|&row| self.rows().series[row] as usize == series && !self.rows().is_stray(row));
            let targets = rows.map(|row| self.rows().x(row)[column]);
            let mut of_targets = config.extent(column, targets.clone()).unwrap_or_default();
            if long && self.targets.is_forecast {
                // A forecast is shown with the history before it: three times its length, and at least 100 readings.
                let start = context
                    .iter()
                    .step_by(columns)
                    .rev()
                    .take(100)
                    .fold(of_targets[0] - 3.0 * (of_targets[1] - of_targets[0]), |start, &x| start.min(x));
                of_targets[0] = context.first().map_or(of_targets[0], |first| start.max(*first));
            }
            let widen = |range: [f64; 2], more: &mut dyn Iterator<Item = f64>| {
                config.extent(column, more.chain(range)).unwrap_or(range)
            };
            let with_context = widen(
                of_targets,
                &mut context.iter().copied().skip(column).step_by(columns).chain(targets.clone()),
            );
            let with_training =
                widen(with_context, &mut config.x[column].range.into_iter().flatten().filter(|_| !long));
            let wide = [of_targets, with_context, with_training]
                .into_iter()
                .skip(usize::from(!long))
                .find(|[low, high]| low < high);
            wide.unwrap_or([of_targets[0] - config.x[column].spread, of_targets[0] + config.x[column].spread])
        };
        drawn.iter().copied().map(range).collect()
    }

    /// Returns a map's height over its width, or `None` if it is not to be drawn to scale.
    fn aspect(&self, drawn: &[usize], ranges: &[[f64; 2]]) -> Option<f64> {
        let &[[left, right], [bottom, top], ..] = ranges else { return None };
        let narrowing = |latitude: f64| latitude.to_radians().cos();
        let aspect = (top - bottom) / (right - left)
            * match self.sphere(drawn) {
                Some([0, 1]) => narrowing(top.midpoint(bottom)).recip(),
                Some([1, 0]) => narrowing(right.midpoint(left)),
                _ => 1.0,
            };
        let plain =
            drawn[..2].iter().all(|&column| self.schema.x[column].axis.unwrap_or_default().is_number());
        (plain && (MAX_ASPECT.recip()..=MAX_ASPECT).contains(&aspect)).then_some(aspect)
    }

    /// Returns evenly spaced places along one x column, or the centres of a map's cells, of which there are `sides`.
    /// Any further column is held at the middle of its range.
    fn places(&self, series: usize, drawn: &[usize], ranges: &[[f64; 2]], sides: [usize; 2]) -> Vec<f64> {
        let along =
            |column: usize, share: f64| ranges[column][0] + share * (ranges[column][1] - ranges[column][0]);
        if let [[low, high]] = ranges {
            let x = self.observed.series(series).x.iter().skip(drawn[0]).step_by(self.rows().x_dim);
            let places =
                (2 * x.filter(|x| (low..=high).contains(x)).count()).clamp(CURVE_PLACES[0], CURVE_PLACES[1]);
            return (0..=places).map(|place| along(0, place as f64 / places as f64)).collect();
        }
        let cell = |cell: usize| {
            let steps = [cell % sides[0], cell / sides[0]];
            let shares = [0, 1].map(|side| (steps[side] as f64 + 0.5) / sides[side] as f64);
            (0..ranges.len()).map(move |column| along(column, *shares.get(column).unwrap_or(&0.5)))
        };
        (0..sides[0] * sides[1]).flat_map(cell).collect()
    }

    /// Returns the places `at` as whole rows. The x columns that are not drawn come from `template`, and the helpers
    /// are interpolated from nearby rows.
    fn grid_rows(
        &self,
        series: usize,
        drawn: &[usize],
        at: &[f64],
        template: &[f64],
        ranges: &[[f64; 2]],
    ) -> Rows {
        let (rows, count) = (self.rows(), at.len() / drawn.len());
        let mut grid = Rows {
            series: vec![series as u32; count],
            x: template.repeat(count),
            ..Rows::new(rows.x_dim, 0)
        };
        let mut set = |column: usize, values: &mut dyn Iterator<Item = f64>| {
            grid.x.iter_mut().skip(column).step_by(rows.x_dim).zip(values).for_each(|(x, value)| *x = value);
        };
        for (index, &column) in drawn.iter().enumerate() {
            set(column, &mut at.iter().copied().skip(index).step_by(drawn.len()));
        }
        let targets =
            (0..rows.len()).filter(|&row| rows.series[row] as usize == series).map(|row| rows.x(row));
        let all = self.observed.series(series).x.chunks(rows.x_dim).chain(targets);
        for helper in self.schema.x.len()..rows.x_dim {
            let x = all.clone().flat_map(|x| drawn.iter().map(|&column| x[column])).collect();
            let known = Known { columns: drawn.len(), x, y: all.clone().map(|x| x[helper]).collect() };
            let units: Vec<f64> = ranges.iter().map(|[low, high]| high - low).collect();
            set(
                helper,
                &mut if drawn.len() == 1 {
                    interpolate(&known, at)
                } else {
                    nearest_mean(&known, at, 4, &units)
                }
                .into_iter(),
            );
        }
        grid
    }
}
