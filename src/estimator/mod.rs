//! The estimator stands between a table's numbers and a model such as `general`. `docs/estimator.md` has the method.
//!
//! It is stacked regression. Parts of a series are hidden, evidence is gathered for each hidden value from what is
//! left, and a correction to the network is fitted to that. The fit depends on the context alone and runs on the CPU,
//! so a target's prediction depends neither on the other targets nor on the device.
//!
//! A *reading* is an observed value of an output. A *record* has one x column, and a *field* has several. A *part* is
//! one number that is predicted for an output, and a *view* is the network's prediction from one presentation of the
//! readings.

mod band;
pub mod bounds;
mod check;
mod classes;
mod combine;
mod correction;
mod counter;
mod evidence;
mod field;
mod fitted;
mod networks;
mod outliers;
mod part;
mod predict;
mod recipe;
mod record;
mod ridge;
mod series;
mod splits;
mod stack;
mod variogram;
mod views;

use std::sync::OnceLock;

pub use self::check::Check;
pub use self::fitted::{Continuity, Findings, Fitted};
pub use self::outliers::suspects;
use self::predict::FittedQuery;
use self::recipe::Task;
pub use self::recipe::{Recipe, Settings};
use self::views::Viewer;
use crate::predict::Watch;
use crate::predict::chain::Start;
use crate::{Config, Device, Predictions, Predictor, Query, Result};

/// Returns the cell's value, and computes it first if the cell is empty. Unlike `get_or_init`, this cannot deadlock on
/// a thread that steals work.
fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// A model on a device, as the table verbs use it.
pub struct Estimator {
    pub predictor: Predictor,
    pub settings: Settings,
    /// What fits a series and runs the network on it. A trained model has neither.
    general: Option<(Recipe, Viewer)>,
}

impl Estimator {
    /// Makes an estimator. The `predictor` must run the [plain](Config::plain) form of the `model`.
    pub fn new(device: &Device, model: &crate::Model, predictor: Predictor, settings: Settings) -> Self {
        let general = Recipe::new(model, &settings).map(|recipe| {
            let viewer = Viewer::new(device, &recipe.general);
            (recipe, viewer)
        });
        Self { predictor, settings, general }
    }

    /// Returns the model's configuration, with the table's columns.
    pub fn config(&self) -> &Config {
        self.recipe().map_or(self.predictor.model().config(), |recipe| &recipe.config)
    }

    /// Returns the recipe for fitting a series, or `None` for a trained model, which needs no fit.
    pub fn recipe(&self) -> Option<&Recipe> {
        self.general.as_ref().map(|(recipe, _)| recipe)
    }

    /// Fits each query's context, if the model takes any columns, and predicts its targets. The caller must still apply
    /// the [limits](Settings::limits) to the results.
    pub fn answer(&mut self, queries: &[Query], watch: Watch) -> Result<Predictions> {
        let fit = |recipe: &Recipe, query: usize| recipe.fit(queries[query].context).map(std::sync::Arc::new);
        self.predict_each(queries, false, fit, watch)
    }

    /// Returns the context's x, its outputs and the targets' x as the network alone takes them. With a `fitted` series,
    /// the helpers, the outliers and the cycles are removed.
    pub fn rest(&self, Query { context, at }: Query, fitted: Option<&Fitted>) -> [Vec<f64>; 3] {
        let Some((recipe, fitted)) = self.recipe().zip(fitted) else {
            return [context.x, context.y, at].map(Vec::from);
        };
        let [x, y] = recipe.network_context(fitted, context);
        [x, y, recipe.places(at).into()]
    }

    /// Returns the starting state for a chain of samples through a query's targets. `fitted` is the fit to the query's
    /// context, if the model needs one.
    pub fn start(&mut self, query: Query, fitted: Option<&Fitted>) -> Result<Start> {
        let mut whole = None;
        if let Some(fitted) = fitted {
            let fitted_query = FittedQuery { fitted, at: query.at, only_gaps: false };
            let whole = whole.insert(Predictions::empty(self.config()));
            self.predict(&[fitted_query], whole, &mut |_| Ok(()))?;
        }
        Start::new(
            self.rest(query, fitted),
            whole.as_ref().map(|whole| (query.context, whole)),
            &mut self.predictor,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Model, Points, Random};

    /// Returns an estimator whose rows have one helper after the x columns.
    fn estimator(columns: usize) -> Estimator {
        let names = Vec::from_iter((0..columns).map(|column| format!("x{column}")));
        let (model, device) =
            (Model::built_in("general").unwrap().with_columns(&names, &["y"]).unwrap(), Device::cpu());
        let settings = Settings { helpers: 1, ..Settings::default() };
        Estimator::new(&device, &model, Predictor::new(&device, &model).unwrap(), settings)
    }

    /// Draws rows of x with one helper, and their outputs.
    fn drawn(columns: usize, count: usize, random: &mut Random) -> [Vec<f64>; 2] {
        let x = Vec::from_iter((0..count * (columns + 1)).map(|_| random.uniform(0.0, 6.0)));
        let y =
            x.chunks(columns + 1).map(|x| x[0].sin() + 0.5 * x[columns] + 0.1 * random.normal()).collect();
        [x, y]
    }

    #[test]
    fn records_fields_and_tables_use_a_helper_hold_their_band_and_keep_targets_independent() {
        for columns in [1, 2, 5] {
            let (mut estimator, mut random) = (estimator(columns), Random::new(0, 0));
            let [[x, y], [at, truth]] = [600, 400].map(|count| drawn(columns, count, &mut random));
            let fitted =
                std::sync::Arc::new(estimator.recipe().unwrap().fit(Points { x: &x, y: &y }).unwrap());
            let mut predict = |at: &[f64]| {
                let query = Query { context: Points::default(), at };
                Vec::from_iter(
                    estimator
                        .predict_each(&[query], false, |_, _| Ok(fitted.clone()), &mut |_| Ok(()))
                        .unwrap()
                        .numbers(0),
                )
            };
            let (all, alone) = (predict(&at), predict(&at[..=columns]));
            assert!((all[0].mean() - alone[0].mean()).abs() < 1e-4, "{columns}");
            let errors =
                Vec::from_iter(all.iter().zip(&truth).map(|(predicted, truth)| predicted.mean() - truth));
            let rmse = (crate::statistics::dot(&errors, &errors) / 400.0).sqrt();
            let covered = all
                .iter()
                .zip(&truth)
                .filter(|(predicted, truth)| predicted.z(**truth).abs() < 1.645)
                .count();
            assert!(rmse < 0.13 && (340..385).contains(&covered), "{columns}: {rmse} {covered}");
            let check = fitted.check(0).unwrap();
            assert!(
                (0.09..0.2).contains(&(check.squares[0] / check.values as f64).sqrt()),
                "{columns}: {check:?}"
            );
            assert_eq!(fitted.findings(0).helpers, [0], "{columns}");
        }
    }
}
