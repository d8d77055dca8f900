//! A table of observed points as the contexts of a model, and predictions from them for rows in any order.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::data::{Dataset, Window};
use crate::estimator::{Estimator, Fitted, Recipe, Settings};
use crate::model::extent;
use crate::predict::Limits;
use crate::table::{Rows, Schema};
use crate::{Aggregate, Config, Context, Distribution, Job, Model, Points, Predictions, Query, Result};

/// What is learned of so many series is kept. Any others are fitted whenever they are needed.
pub const MOST_KEPT: usize = 4096;

/// Announces the device for about so many context rows and targets, and puts the model on it.
pub fn start(job: &mut Job, model: &Model, settings: Settings, rows: [usize; 2]) -> Result<Estimator> {
    let predictor = job.start(&model.with_config(model.config().plain())?, rows)?;
    Ok(Estimator::new(job.device(), model, predictor, settings))
}

/// Clones share the points, and what is learned of them.
#[derive(Clone)]
pub struct Observed {
    /// Series `i` is the schema's `i`th name. Its rows are in order of x, and have an output or helpers.
    pub dataset: Arc<Dataset>,
    pub window: Option<Window>,
    /// The largest context in training.
    most: usize,
    /// For a model that was trained with neighbours: the last series that was predicted alone, ready for its next targets.
    indexed: Arc<Mutex<Option<Indexed>>>,
    fits: Arc<[OnceLock<Arc<Fitted>>]>,
    /// The rows that the estimator is fitted to, if these are a variation of them.
    original: Option<Arc<Observed>>,
}

type Indexed = (usize, Arc<Context>);

impl Observed {
    pub fn new(config: &Config, schema: &Schema, rows: &Rows) -> Self {
        let mut dataset = Dataset::new(rows.x_dim, rows.y_dim);
        dataset.keeps_empty = rows.x_dim > schema.x.len();
        Self {
            dataset: rows.added_to(dataset, 0..schema.names.len()).into(),
            window: Window::of(config),
            most: config.context_sizes.map_or(usize::MAX, |sizes| sizes[1]),
            indexed: Arc::default(),
            fits: (0..schema.names.len().min(MOST_KEPT)).map(|_| OnceLock::new()).collect(),
            original: None,
        }
    }

    /// For the same model and with the same fit, but with other rows of the same series.
    pub fn with(&self, rows: &Rows) -> Self {
        let mut dataset = Dataset::new(rows.x_dim, rows.y_dim);
        dataset.keeps_empty = self.dataset.keeps_empty;
        Self {
            dataset: rows
                .added_to(dataset, 0..rows.present_series().last().map_or(0, |last| last + 1))
                .into(),
            indexed: Arc::default(),
            fits: Arc::default(),
            original: Some(self.original.clone().unwrap_or_else(|| Arc::new(self.clone()))),
            ..*self
        }
    }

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

    /// `None` for a model that is not fitted to its context.
    pub fn fitted_by(&self, estimator: &Estimator, series: usize) -> Result<Option<Arc<Fitted>>> {
        estimator.recipe().map(|recipe| self.fitted(recipe, series)).transpose()
    }

    /// All the points of a series; none for one that only a later file names.
    pub fn series(&self, series: usize) -> Points<'_> {
        if series < self.dataset.len() { self.dataset.series(series) } else { Points::default() }
    }

    /// What the model's first x is measured from, for a target at `x`.
    pub fn origin(&self, x: f64) -> f64 {
        self.window.map_or(0.0, |window| window.start(x))
    }

    /// Whether a point at `x` belongs to the context of targets that have this `origin`.
    pub fn sees(&self, origin: f64, x: f64) -> bool {
        self.window.is_none_or(|window| window.span(origin).contains(&x))
    }

    /// Appends the context for targets of `series` that have this `origin`, as the model takes it.
    pub fn context(&self, series: usize, origin: f64, x: &mut Vec<f64>, y: &mut Vec<f64>) {
        let (points, x_dim, y_dim) = (self.series(series), self.dataset.x_columns, self.dataset.outputs);
        let Some(window) = self.window else {
            x.extend(points.x);
            y.extend(points.y);
            return;
        };
        for row in window.rows(points, x_dim, origin, self.most) {
            push_from(origin, &points.x[row * x_dim..][..x_dim], x);
            y.extend(&points.y[row * y_dim..][..y_dim]);
        }
    }

    /// Of each x column, over all series.
    pub fn extents(&self) -> Vec<Option<[f64; 2]>> {
        let columns = self.dataset.x_columns;
        let rows = || (0..self.dataset.len()).flat_map(|series| self.series(series).x.chunks(columns));
        (0..columns).map(|column| extent(rows().map(|x| x[column]))).collect()
    }

    pub fn rows(&self) -> usize {
        (0..self.dataset.len()).map(|series| self.dataset.rows(series)).sum()
    }

    /// Predicts some rows of `targets`. A model of one output is run on each of several y columns alone.
    pub fn predict(
        &self,
        job: &mut Job,
        estimator: &mut Estimator,
        targets: &Rows,
        rows: Range<usize>,
    ) -> Result<Predicted> {
        self.predict_some(job, estimator, targets, rows, false)
    }

    /// With `only_gaps`, a row needs no prediction of an output whose value stands among its helpers.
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

        let (mut x, mut y, mut at) = (Vec::new(), Vec::new(), Vec::with_capacity(rows.len() * x_dim));
        let (mut starts, mut whose) = (vec![[0, 0]], Vec::new());
        let mut places = vec![0; rows.len()];
        for members in order.chunk_by(|&a, &b| group(a) == group(b)) {
            let (series, origin) = group(members[0]);
            if estimator.recipe().is_none() {
                self.context(series, origin, &mut x, &mut y);
            }
            for &row in members {
                places[row as usize - rows.start] = (at.len() / x_dim) as u32;
                push_from(origin, targets.x(row as usize), &mut at);
            }
            starts.push([x.len() / x_dim, at.len()]);
            whose.push(series);
        }

        let (outputs, limits) = (estimator.config().y.len(), estimator.settings.limits.clone());
        let passes = y_dim / outputs;
        let mut run = |pass: usize, y: &[f64]| {
            let queries = starts.windows(2).zip(&whose).map(|(pair, &series)| {
                let ([first, first_at], [end, end_at]) = (pair[0], pair[1]);
                let copy =
                    Points { x: &x[first * x_dim..end * x_dim], y: &y[first * outputs..end * outputs] };
                let context = if estimator.recipe().is_some() { self.series(series) } else { copy };
                Query { context, at: &at[first_at..end_at] }
            });
            let (queries, done) =
                (Vec::from_iter(queries), |found: usize| rows.start + (pass * rows.len() + found) / passes);
            let fit = |recipe: &Recipe, query: usize| self.fitted(recipe, whose[query]);
            estimator.predict_each(&queries, only_gaps, fit, &mut |found| {
                job.progress("predicting", done(found), targets.len())
            })
        };
        let runs = if outputs == y_dim {
            vec![run(0, &y)?]
        } else {
            let column = |output: usize| y.iter().skip(output).step_by(y_dim).copied().collect::<Vec<_>>();
            (0..y_dim).map(|output| run(output, &column(output))).collect::<Result<_, _>>()?
        };
        job.progress("predicting", rows.end, targets.len())?;
        Ok(Predicted { runs, rows, places, limits })
    }

    /// For rows that are all of one series, which is then neither copied nor indexed twice.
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
        let watch = &mut |found: usize| job.progress("predicting", rows.start + found, targets.len());
        let run = if estimator.recipe().is_some() {
            let query = Query { context: self.series(series), at };
            estimator.predict_each(&[query], only_gaps, |recipe, _| self.fitted(recipe, series), watch)?
        } else {
            let indexed = || self.indexed.lock().unwrap_or_else(PoisonError::into_inner);
            let known = indexed().clone().filter(|(known, _)| *known == series);
            let context = match known {
                Some((_, context)) => context,
                None => Arc::new(estimator.predictor.encode(self.series(series))?),
            };
            *indexed() = Some((series, Arc::clone(&context)));
            estimator.predictor.decode_watched(&context, at, watch)?
        };
        watch(rows.len())?;
        Ok(Predicted {
            runs: vec![run],
            places: (0..rows.len() as u32).collect(),
            rows,
            limits: estimator.settings.limits.clone(),
        })
    }
}

/// Appends a point with its first x measured from `origin`.
pub fn push_from(origin: f64, point: &[f64], x: &mut Vec<f64>) {
    x.push(point[0] - origin);
    x.extend(&point[1..]);
}

/// Predictions, found by a row's number among the targets and by the schema's y column.
pub struct Predicted {
    /// One for all outputs, or one for each.
    runs: Vec<Predictions>,
    pub rows: Range<usize>,
    places: Vec<u32>,
    limits: Vec<Limits>,
}

impl Predicted {
    /// Joins predictions of some rows each, which together are all from the first on.
    pub fn joined(parts: Vec<(Vec<usize>, Self)>) -> Option<Self> {
        let mut places = vec![0; parts.iter().map(|(rows, _)| rows.len()).sum()];
        let mut whole: Option<Self> = None;
        for (rows, part) in parts {
            let before = whole.as_ref().map_or(0, |whole| whole.runs[0].len() as u32);
            rows.iter().zip(&part.places).for_each(|(&row, place)| places[row] = before + place);
            match &mut whole {
                Some(whole) => whole
                    .runs
                    .iter_mut()
                    .zip(&part.runs)
                    .for_each(|(all, run)| all.extend_from(run, 0..run.len())),
                None => whole = Some(part),
            }
        }
        whole.map(|whole| Self { rows: 0..places.len(), places, ..whole })
    }

    /// `None` for a class column.
    #[inline]
    pub fn number(&self, row: usize, output: usize) -> Option<Distribution> {
        let (run, target, own) = self.find(row, output);
        let mut found = run.distribution(target, own);
        found.iter_mut().for_each(|found| found.hold_within(self.limits[output]));
        found
    }

    /// `None` for a column of numbers.
    #[inline]
    pub fn probabilities(&self, row: usize, output: usize) -> Option<&[f64]> {
        let (run, target, output) = self.find(row, output);
        run.probabilities(target, output)
    }

    #[inline]
    fn find(&self, row: usize, output: usize) -> (&Predictions, usize, usize) {
        let target = self.places[row - self.rows.start] as usize;
        match &self.runs[..] {
            [all] => (all, target, output),
            each => (&each[output], target, 0),
        }
    }
}
