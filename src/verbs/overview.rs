//! What to draw of a prediction: the first few series and outputs, each on a fine grid of its own.

use super::grid::constant_groups;
use super::question::Question;
use crate::baselines::{Known, interpolate, nearest_mean};
use crate::estimator::Estimator;
use crate::model::east_of;
use crate::table::Rows;
use crate::{Aggregate, Column, Distribution, Job, Result};

/// A map counts as two.
pub const MOST_VIEWS: usize = 12;
/// The least and most places along a curve.
const CURVE_PLACES: [usize; 2] = [400, 4000];
/// The cells along a map's longer side; and with neighbours, which show finer detail, for several maps and for one.
const MAP_CELLS: [usize; 3] = [60, 100, 200];
/// Sides that differ by more than this are in unlike units, or too thin to see.
const MOST_ASPECT: f64 = 6.0;
/// A series with more points is shown only where its targets are.
pub const LONG_SERIES: usize = 1000;

/// What to draw of a prediction: curves along one x column, or maps over the first two, with any others held at the
/// middle of their range. Categories, and columns that are constant within each series, are left out.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Overview {
    /// The x columns' names and axes.
    pub x: Vec<Column>,
    /// One for each output of each series shown.
    pub views: Vec<View>,
    /// How many series are shown, and how many there are.
    pub series: [usize; 2],
    /// The same for the outputs.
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
    /// What is in view of each x column.
    pub ranges: Vec<[f64; 2]>,
    /// The places along a curve, or a map's cells along each of its two sides.
    pub cells: Vec<usize>,
    /// A map's height over its width, where it is to be drawn to scale.
    pub aspect: Option<f64>,
    /// `[places, x columns]`: even places along a curve, or the middles of those of a map's cells that are in its region.
    pub at: Vec<f64>,
    /// A number's distribution at each place; none if the model says nothing of it. From `fill`, the places are
    /// the rows, and one that stays empty has a mean of NaN.
    pub numbers: Vec<Distribution>,
    /// `[places, labels]`, for a class.
    pub probabilities: Vec<f64>,
    /// `[points, x columns]`: the observed points in view.
    pub observed_x: Vec<f64>,
    /// Their values, or their labels' indices.
    pub observed_y: Vec<f64>,
    /// From `sample`, some of its curves as pairs of x and y.
    pub samples: Vec<Vec<(f64, f64)>>,
}

/// Gives [`View::samples`] for a series, an output and an x column.
type Curves<'a> = &'a dyn Fn(usize, usize, usize) -> Vec<Vec<(f64, f64)>>;

impl Question<'_> {
    pub fn overview(&self, job: &mut Job, estimator: &mut Estimator, curves: Curves) -> Result<Overview> {
        let Self { schema, observed, .. } = self;
        let (drawn, outputs, all) = (self.drawn_columns(), schema.y.len(), self.rows().present_series());
        let (columns, width) = (drawn.len(), self.rows().x_dim);
        let room = if columns > 1 { MOST_VIEWS / 2 } else { MOST_VIEWS };
        let shown_outputs = outputs.min(room);
        let shown = &all[..all.len().min(room / shown_outputs)];

        let (mut views, mut crowded) = (Vec::new(), false);
        for &series in shown {
            let (ranges, points) = (self.ranges(series, &drawn), observed.series(series));
            let aspect = self.aspect(&drawn, &ranges);
            let first = self.rows().series.iter().position(|&own| own as usize == series).unwrap_or_default();
            let held = self.rows().x(first);
            let most = MAP_CELLS[if self.model.config().aggregate == Aggregate::Neighbours {
                1 + usize::from(shown.len() * shown_outputs == 1)
            } else {
                0
            }];
            let sides = aspect
                .map_or([1.0; 2], |aspect| [aspect.recip().min(1.0), aspect.min(1.0)])
                .map(|side| (side * most as f64).ceil() as usize);
            let mut at = self.places(series, &drawn, &ranges, sides);
            let mut grid = self.completed(series, &drawn, &at, held, &ranges);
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
            let has_labels = !labels(held).is_empty();
            let alike = || {
                points
                    .x
                    .chunks(width)
                    .zip(points.y.chunks(outputs))
                    .filter(|(x, _)| !has_labels || labels(x) == labels(held))
            };
            let mut places: Vec<f64> =
                alike().flat_map(|(x, _)| drawn.iter().map(|&column| x[column])).collect();
            if let Some([longitude, _]) = self.sphere(&drawn) {
                places
                    .iter_mut()
                    .skip(longitude)
                    .step_by(columns)
                    .for_each(|x| *x = east_of(ranges[longitude][0], *x));
            }
            let name = schema.name(series);
            let title = Vec::from_iter(
                Some(&name[..]).filter(|name| !name.is_empty()).into_iter().chain(labels(held)),
            )
            .join(", ");
            let in_view = |x: &[f64]| x.iter().zip(&ranges).all(|(x, [low, high])| (low..=high).contains(&x));
            for output in 0..shown_outputs {
                let values = alike().map(|(_, y)| y[output]);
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

    /// The numbers and times among the x columns that vary within a series; all of them, if none does.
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
            .filter(|some| !some.is_empty())
            .unwrap_or_else(|| numeric.iter().map(|&(column, _)| column).collect())
    }

    /// Where longitude and latitude are among the `drawn` columns.
    fn sphere(&self, drawn: &[usize]) -> Option<[usize; 2]> {
        let [longitude, latitude] =
            self.model.config().sphere?.map(|own| drawn.iter().position(|&column| column == own));
        Some([longitude?, latitude?])
    }

    /// For each `drawn` column, that of the series' targets and context; where that is one place, that of training too.
    fn ranges(&self, series: usize, drawn: &[usize]) -> Vec<[f64; 2]> {
        let config = self.model.config();
        let (context, columns) = (self.observed.series(series).x, self.rows().x_dim);
        let long = self.observed.window.is_some() || context.len() / columns > LONG_SERIES;
        let range = |column: usize| {
            let rows = (0..self.rows().len())
                .filter(|&row| self.rows().series[row] as usize == series && !self.rows().is_stray(row));
            let targets = rows.map(|row| self.rows().x(row)[column]);
            let mut own = config.extent(column, targets.clone()).unwrap_or_default();
            if long && self.targets.is_forecast {
                let start = context
                    .iter()
                    .step_by(columns)
                    .rev()
                    .take(100)
                    .fold(own[0] - 3.0 * (own[1] - own[0]), |start, &x| start.min(x));
                own[0] = context.first().map_or(own[0], |first| start.max(*first));
            }
            let with = |range: [f64; 2], more: &mut dyn Iterator<Item = f64>| {
                config.extent(column, more.chain(range)).unwrap_or(range)
            };
            let both =
                with(own, &mut context.iter().copied().skip(column).step_by(columns).chain(targets.clone()));
            let trained = with(both, &mut config.x[column].range.into_iter().flatten().filter(|_| !long));
            let wide =
                [own, both, trained].into_iter().skip(usize::from(!long)).find(|[low, high]| low < high);
            wide.unwrap_or([own[0] - config.x[column].spread, own[0] + config.x[column].spread])
        };
        drawn.iter().copied().map(range).collect()
    }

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
        (plain && (MOST_ASPECT.recip()..=MOST_ASPECT).contains(&aspect)).then_some(aspect)
    }

    /// Even places along one x column, or the middles of a map's cells, which has so many along its `sides`.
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

    /// The places as whole rows: with the other x columns as `held`, and with the helpers of the rows near by.
    fn completed(
        &self,
        series: usize,
        drawn: &[usize],
        at: &[f64],
        held: &[f64],
        ranges: &[[f64; 2]],
    ) -> Rows {
        let (rows, count) = (self.rows(), at.len() / drawn.len());
        let mut grid =
            Rows { series: vec![series as u32; count], x: held.repeat(count), ..Rows::new(rows.x_dim, 0) };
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
