//! What to draw of a prediction: the first few series and outputs, each on a fine grid of its own.

use super::question::Question;
use crate::model::east_of;
use crate::table::{Rows, XColumn};
use crate::{Aggregate, Column, Distribution, Job, Predictor, Result};

/// A map counts as two.
const MOST_VIEWS: usize = 12;
/// The least and most places along a curve.
const CURVE_PLACES: [usize; 2] = [400, 4000];
/// The cells along a map's longer side; and with neighbours, which show finer detail, for several maps and for one.
const MAP_CELLS: [usize; 3] = [60, 100, 200];
/// Sides that differ by more than this are in unlike units, or too thin to see.
const MOST_ASPECT: f64 = 6.0;
/// A series with more points is shown only where its targets are.
const LONG_SERIES: usize = 1000;

/// What to draw of a prediction: curves along one x column, or maps over the first two, with any others held at the
/// middle of their range.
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
}

/// One output of one series, in an [`Overview`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct View {
    /// The series' name; empty if it has none.
    pub series: String,
    /// The output's name and labels.
    pub y: Column,
    /// What is in view of each x column.
    pub ranges: Vec<[f64; 2]>,
    /// The places along a curve, or a map's cells along each of its two sides.
    pub cells: Vec<usize>,
    /// A map's height over its width, where it is to be drawn to scale.
    pub aspect: Option<f64>,
    /// `[places, x columns]`: even places along a curve, or the middles of a map's cells.
    pub at: Vec<f64>,
    /// A number's distribution at each place; none if the model says nothing of it.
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

/// Gives [`View::samples`] for a series and an output.
type Curves<'a> = &'a dyn Fn(usize, usize) -> Vec<Vec<(f64, f64)>>;

impl Question<'_> {
    pub fn overview(&self, job: &mut Job, predictor: &mut Predictor, curves: Curves) -> Result<Overview> {
        let Self { schema, observed, .. } = self;
        let (columns, outputs, all) = (schema.x.len(), schema.y.len(), self.rows().present_series());
        let room = if columns > 1 { MOST_VIEWS / 2 } else { MOST_VIEWS };
        let shown_outputs = outputs.min(room);
        let shown = &all[..all.len().min(room / shown_outputs)];

        let (mut views, mut crowded) = (Vec::new(), false);
        for &series in shown {
            let (ranges, points) = (self.ranges(series), observed.series(series));
            let aspect = self.aspect(&ranges);
            let most = MAP_CELLS[if self.model.config().aggregate == Aggregate::Neighbours {
                1 + usize::from(shown.len() * shown_outputs == 1)
            } else {
                0
            }];
            let sides = aspect
                .map_or([1.0; 2], |aspect| [aspect.recip().min(1.0), aspect.min(1.0)])
                .map(|side| (side * most as f64).ceil() as usize);
            let grid = self.grid(series, &ranges, sides);
            crowded |= columns == 1 && grid.len() > CURVE_PLACES[1];
            let predicted = observed.predict(job, predictor, &grid, 0..grid.len())?;
            let mut places = points.x.to_vec();
            if let Some([longitude, _]) = self.model.config().sphere {
                places
                    .iter_mut()
                    .skip(longitude)
                    .step_by(columns)
                    .for_each(|x| *x = east_of(ranges[longitude][0], *x));
            }
            let in_view = |x: &[f64]| x.iter().zip(&ranges).all(|(x, [low, high])| (low..=high).contains(&x));
            for output in 0..shown_outputs {
                let values = points.y.chunks(outputs).map(|y| y[output]);
                let seen = places.chunks(columns).zip(values).filter(|(x, y)| !y.is_nan() && in_view(x));
                views.push(View {
                    series: schema.name(series),
                    y: schema.y[output].column(),
                    ranges: ranges.clone(),
                    cells: if columns > 1 { sides.into() } else { vec![grid.len()] },
                    aspect,
                    at: grid.x.clone(),
                    numbers: (0..grid.len())
                        .filter_map(|row| predicted.number(row, output))
                        .filter(|number| !number.mean().is_nan())
                        .collect(),
                    probabilities: (0..grid.len())
                        .filter_map(|row| predicted.probabilities(row, output))
                        .flatten()
                        .copied()
                        .collect(),
                    observed_x: seen.clone().flat_map(|(x, _)| x).copied().collect(),
                    observed_y: seen.map(|(_, y)| y).collect(),
                    samples: if columns > 1 { Vec::new() } else { curves(series, output) },
                });
            }
        }
        Ok(Overview {
            x: schema.x.iter().map(XColumn::column).collect(),
            views,
            series: [shown.len(), all.len()],
            outputs: [shown_outputs, outputs],
            windowed: observed.window.is_some(),
            crowded,
        })
    }

    /// For each x column, that of the series' targets and context; where that is one place, that of training too.
    fn ranges(&self, series: usize) -> Vec<[f64; 2]> {
        let config = self.model.config();
        let (context, columns) = (self.observed.series(series).x, self.rows().x_dim);
        let long = self.observed.window.is_some() || context.len() / columns > LONG_SERIES;
        let range = |column: usize| {
            let rows = (0..self.rows().len()).filter(|&row| self.rows().series[row] as usize == series);
            let targets = rows.map(|row| self.rows().x(row)[column]);
            let own = config.extent(column, targets.clone()).unwrap_or_default();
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
        (0..columns).map(range).collect()
    }

    fn aspect(&self, ranges: &[[f64; 2]]) -> Option<f64> {
        let &[[left, right], [bottom, top], ..] = ranges else { return None };
        let narrowing = |latitude: f64| latitude.to_radians().cos();
        let aspect = (top - bottom) / (right - left)
            * match self.model.config().sphere {
                Some([0, 1]) => narrowing(top.midpoint(bottom)).recip(),
                Some([1, 0]) => narrowing(right.midpoint(left)),
                _ => 1.0,
            };
        let plain = self.schema.x[..2].iter().all(|x| x.axis.unwrap_or_default().is_number());
        (plain && (MOST_ASPECT.recip()..=MOST_ASPECT).contains(&aspect)).then_some(aspect)
    }

    /// Even places along one x column, or the middles of a map's cells, which has so many along its `sides`.
    fn grid(&self, series: usize, ranges: &[[f64; 2]], sides: [usize; 2]) -> Rows {
        let along =
            |column: usize, share: f64| ranges[column][0] + share * (ranges[column][1] - ranges[column][0]);
        let mut grid = Rows::new(ranges.len(), 0);
        if let [[low, high]] = ranges {
            let inside = self.observed.series(series).x.iter().filter(|x| (low..=high).contains(x)).count();
            let places = (2 * inside).clamp(CURVE_PLACES[0], CURVE_PLACES[1]);
            grid.x.extend((0..=places).map(|place| along(0, place as f64 / places as f64)));
        } else {
            for cell in 0..sides[0] * sides[1] {
                let steps = [cell % sides[0], cell / sides[0]];
                let shares = [0, 1].map(|side| (steps[side] as f64 + 0.5) / sides[side] as f64);
                grid.x.extend(
                    (0..ranges.len()).map(|column| along(column, *shares.get(column).unwrap_or(&0.5))),
                );
            }
        }
        grid.series = vec![series as u32; grid.x.len() / ranges.len()];
        grid
    }
}
