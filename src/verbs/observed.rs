//! A table of observed points as the contexts of a model, and predictions from them for rows in any order.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::predicted::Predicted;
use crate::data::{Dataset, Window};
use crate::estimator::{Estimator, Fitted, Recipe, Settings};
use crate::model::extent;
use crate::table::{Rows, Schema};
use crate::{Aggregate, Config, Context, Job, Model, Points, Query, Result};

/// The number of series whose fits are cached. Any further series is fitted again whenever it is needed.
pub const MAX_CACHED_FITS: usize = 4096;

/// Announces the device that suits `rows`, the approximate numbers of context rows and of targets, and returns an
/// estimator that runs the model on it.
pub fn start(job: &mut Job, model: &Model, settings: Settings, rows: [usize; 2]) -> Result<Estimator> {
    let predictor = job.start(&model.with_config(model.config().plain())?, rows)?;
    Ok(Estimator::new(job.device(), model, predictor, settings))
}

/// The observed points of every series. Clones share the points and the cached fits.
#[derive(Clone)]
pub struct Observed {
    /// The points, in which series `i` has the schema's `i`th name. A series' rows are in order of x, and each has an
    /// output or helpers.
    pub dataset: Arc<Dataset>,
    /// The window that the model was trained with, if it has one.
    pub window: Option<Window>,
    /// The number of points in the largest context of training.
    max_context: usize,
    /// The encoded context of the last series that was predicted alone, kept for its next targets. Only a model that
    /// was trained with neighbours uses it.
    indexed: Arc<Mutex<Option<Indexed>>>,
    /// The cached fit of each of the first [`MAX_CACHED_FITS`] series.
    fits: Arc<[OnceLock<Arc<Fitted>>]>,
    /// The points that the estimator is fitted to, if these points are a variation of them.
    original: Option<Arc<Observed>>,
}

/// A series' number and its encoded context.
type Indexed = (usize, Arc<Context>);

impl Observed {
    pub fn new(config: &Config, schema: &Schema, rows: &Rows) -> Self {
        let mut dataset = Dataset::new(rows.x_dim, rows.y_dim);
        dataset.keeps_empty = rows.x_dim > schema.x.len();
        Self {
            dataset: rows.append_to(dataset, 0..schema.names.len()).into(),
            window: Window::of(config),
            max_context: config.context_sizes.map_or(usize::MAX, |sizes| sizes[1]),
            indexed: Arc::default(),
            fits: (0..schema.names.len().min(MAX_CACHED_FITS)).map(|_| OnceLock::new()).collect(),
            original: None,
        }
    }

    /// Returns a variation that has other `rows` of the same series, and reuses the fits to the original rows.
    pub fn with(&self, rows: &Rows) -> Self {
        let mut dataset = Dataset::new(rows.x_dim, rows.y_dim);
        dataset.keeps_empty = self.dataset.keeps_empty;
        Self {
            dataset: rows
                .append_to(dataset, 0..rows.present_series().last().map_or(0, |last| last + 1))
                .into(),
            indexed: Arc::default(),
            fits: Arc::default(),
            original: Some(self.original.clone().unwrap_or_else(|| Arc::new(self.clone()))),
            ..*self
        }
    }

    /// Returns the fit to a series, from the cache if it is there.
    pub fn fitted(&self, recipe: &Recipe, series: usize) -> Result<Arc<Fitted>> {
        if let Some(fitted) = self.fits.get(series).and_then(OnceLock::get) {
            return Ok(Arc::clone(fitted));
        }
        let fitted = Arc::new(match &self.original {
            Some(original) => recipe.given(&*original.fitted(recipe, series)?, self.series(series))?,
            None => recipe.fit(self.series(series))?,
        });
        Ok(self.fits.get(series).map_or(&fitted, |cell| cell.get_or_init(|| Arc::clone(&fitted))).clone())
    }

    /// Returns the estimator's fit to a series, or `None` for a model that is not fitted to its context.
    pub fn fitted_by(&self, estimator: &Estimator, series: usize) -> Result<Option<Arc<Fitted>>> {
        estimator.recipe().map(|recipe| self.fitted(recipe, series)).transpose()
    }

    /// Returns all the points of a series. A series that only a later table names has none.
    pub fn series(&self, series: usize) -> Points<'_> {
        if series < self.dataset.len() { self.dataset.series(series) } else { Points::default() }
    }

    /// Returns the origin that the model's first x is measured from, for a target at `x`. Without a window it is 0.
    pub fn origin(&self, x: f64) -> f64 {
        self.window.map_or(0.0, |window| window.start(x))
    }

    /// Returns whether a point at `x` belongs to the context of targets that have this `origin`.
    pub fn sees(&self, origin: f64, x: f64) -> bool {
        self.window.is_none_or(|window| window.span(origin).contains(&x))
    }

    /// Appends to `x` and `y` the context for the targets of `series` that have this `origin`, as the model takes it.
    pub fn context(&self, series: usize, origin: f64, x: &mut Vec<f64>, y: &mut Vec<f64>) {
        let (points, x_dim, y_dim) = (self.series(series), self.dataset.x_columns, self.dataset.outputs);
        let Some(window) = self.window else {
            x.extend(points.x);
            y.extend(points.y);
            return;
        };
        for row in window.rows(points, x_dim, origin, self.max_context) {
            push_from(origin, &points.x[row * x_dim..][..x_dim], x);
            y.extend(&points.y[row * y_dim..][..y_dim]);
        }
    }

    /// Returns the range of each x column over all series.
    pub fn extents(&self) -> Vec<Option<[f64; 2]>> {
        let columns = self.dataset.x_columns;
        let rows = || (0..self.dataset.len()).flat_map(|series| self.series(series).x.chunks(columns));
        (0..columns).map(|column| extent(rows().map(|x| x[column]))).collect()
    }

    /// Returns the number of rows in all series.
    pub fn rows(&self) -> usize {
        (0..self.dataset.len()).map(|series| self.dataset.rows(series)).sum()
    }

    /// Predicts a range of rows of `targets`. A model of one output is run separately on each of several y columns.
    pub fn predict(
        &self,
        job: &mut Job,
        estimator: &mut Estimator,
        targets: &Rows,
        rows: Range<usize>,
    ) -> Result<Predicted> {
        self.predict_some(job, estimator, targets, rows, false)
    }

    /// Predicts as [`predict`](Self::predict) does. With `only_gaps`, it may skip an output of a row whose value is
    /// already among that row's helpers.
    pub fn predict_some(
        &self,
        job: &mut Job,
        estimator: &mut Estimator,
        targets: &Rows,
        rows: Range<usize>,
        only_gaps: bool,
    ) -> Result<Predicted> {
        let (x_dim, y_dim, config) = (self.dataset.x_columns, self.dataset.outputs, estimator.config());
        if config.aggregate == Aggregate::Neighbours
            && (config.y.len(), self.window.is_some()) == (y_dim, false)
            && let [series, others @ ..] = &targets.series[rows.clone()]
            && others.iter().all(|other| other == series)
        {
            return self.predict_alone(job, estimator, *series as usize, targets, rows, only_gaps);
        }
        let origin = |row: u32| self.origin(targets.x(row as usize)[0]);
        let group = |row: u32| (targets.series[row as usize] as usize, origin(row));
        let mut order = targets.by_series(rows.clone());
        if self.window.is_some() {
            for series in
                order.chunk_by_mut(|&a, &b| targets.series[a as usize] == targets.series[b as usize])
            {
                series.sort_by(|&a, &b| origin(a).total_cmp(&origin(b)));
            }
        }

        // Targets that share a series and a window make one query. `starts` has the first context row of each query,
        // and its offset in `at`.
        let (mut x, mut y, mut at) = (Vec::new(), Vec::new(), Vec::with_capacity(rows.len() * x_dim));
        let (mut starts, mut query_series) = (vec![[0, 0]], Vec::new());
        let mut positions = vec![0; rows.len()];
        for members in order.chunk_by(|&a, &b| group(a) == group(b)) {
            let (series, origin) = group(members[0]);
            if estimator.recipe().is_none() {
                self.context(series, origin, &mut x, &mut y);
            }
            for &row in members {
                positions[row as usize - rows.start] = (at.len() / x_dim) as u32;
                push_from(origin, targets.x(row as usize), &mut at);
            }
            starts.push([x.len() / x_dim, at.len()]);
            query_series.push(series);
        }

        let (outputs, limits) = (estimator.config().y.len(), estimator.settings.limits.clone());
        let passes = y_dim / outputs;
        let mut run = |pass: usize, y: &[f64]| {
            let queries = starts.windows(2).zip(&query_series).map(|(pair, &series)| {
                let ([first, first_at], [end, end_at]) = (pair[0], pair[1]);
                let copy =
                    Points { x: &x[first * x_dim..end * x_dim], y: &y[first * outputs..end * outputs] };
                let context = if estimator.recipe().is_some() { self.series(series) } else { copy };
                Query { context, at: &at[first_at..end_at] }
            });
            let (queries, done) =
                (Vec::from_iter(queries), |count: usize| rows.start + (pass * rows.len() + count) / passes);
            let fit = |recipe: &Recipe, query: usize| self.fitted(recipe, query_series[query]);
            estimator.predict_each(&queries, only_gaps, fit, &mut |count| {
                job.progress("predicting", done(count), targets.len())
            })
        };
        let runs = if outputs == y_dim {
            vec![run(0, &y)?]
        } else {
            let column = |output: usize| y.iter().skip(output).step_by(y_dim).copied().collect::<Vec<_>>();
            (0..y_dim).map(|output| run(output, &column(output))).collect::<Result<_, _>>()?
        };
        job.progress("predicting", rows.end, targets.len())?;
        Ok(Predicted { runs, rows, positions, limits })
    }

    /// Predicts rows that all belong to one series, whose points are then neither copied nor indexed twice.
    fn predict_alone(
        &self,
        job: &mut Job,
        estimator: &mut Estimator,
        series: usize,
        targets: &Rows,
        rows: Range<usize>,
        only_gaps: bool,
    ) -> Result<Predicted> {
        let at = &targets.x[rows.start * targets.x_dim..rows.end * targets.x_dim];
        let watch = &mut |count: usize| job.progress("predicting", rows.start + count, targets.len());
        let run = if estimator.recipe().is_some() {
            let query = Query { context: self.series(series), at };
            estimator.predict_each(&[query], only_gaps, |recipe, _| self.fitted(recipe, series), watch)?
        } else {
            let indexed = || self.indexed.lock().unwrap_or_else(PoisonError::into_inner);
            let cached = indexed().clone().filter(|(cached, _)| *cached == series);
            let context = match cached {
                Some((_, context)) => context,
                None => Arc::new(estimator.predictor.encode(self.series(series))?),
            };
            *indexed() = Some((series, Arc::clone(&context)));
            estimator.predictor.decode_watched(&context, at, watch)?
        };
        watch(rows.len())?;
        Ok(Predicted {
            runs: vec![run],
            positions: (0..rows.len() as u32).collect(),
            rows,
            limits: estimator.settings.limits.clone(),
        })
    }
}

/// Appends a point to `x`, with its first coordinate measured from `origin`.
pub fn push_from(origin: f64, point: &[f64], x: &mut Vec<f64>) {
    x.push(point[0] - origin);
    x.extend(&point[1..]);
}
