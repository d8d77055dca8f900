//! The estimator: what stands between a table's numbers and a model such as `general`. `docs/estimator.md` has the method.
//!
//! It is stacked regression. Parts of a series are hidden, evidence is gathered for each hidden value from what is left, and a
//! correction to the network is fitted to that. The fit depends on the context alone and runs on the CPU, so a target's
//! prediction depends neither on the other targets nor on the device.

mod band;
pub mod bounds;
mod check;
mod classes;
mod correction;
mod counter;
mod evidence;
mod field;
mod fitted;
mod networks;
mod outliers;
mod part;
mod record;
mod ridge;
mod series;
mod splits;
mod stack;
mod variogram;
mod views;

use std::borrow::Cow;
use std::f64::consts::TAU;
use std::sync::OnceLock;

use rayon::prelude::*;

pub use self::check::Check;
pub use self::fitted::{Continuity, Findings, Fitted};
pub use self::outliers::suspects;
use self::record::Side;
use self::series::Inputs;
use self::stack::Found;
use self::views::{General, Viewer};
use crate::model::Unit;
use crate::predict::chain::Start;
use crate::predict::{Limits, Watch};
use crate::{Config, Device, Distribution, Predictions, Predictor, Query, Result};

/// Targets of one output whose evidence is held at once.
const BLOCK_TARGETS: usize = 1 << 17;
/// For each thread: the outputs of series, and their readings, that are worked on between two reports of progress.
const BATCH: [usize; 2] = [64, 20_000];

/// What is known of a table beforehand.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// `None` to find them. With none, no trend is looked for either.
    pub periods: Option<Vec<f64>>,
    /// Whether x is a time, whose cycles are likely to follow the calendar.
    pub in_seconds: bool,
    /// How many helpers follow the model's x columns in a row of inputs.
    pub helpers: usize,
    /// Whether the user named them, or they are all the table's columns.
    pub named_helpers: bool,
    /// For each output, the helper that is its own column.
    pub own_helper: Vec<Option<usize>>,
    /// For each output.
    pub limits: Vec<Limits>,
}

impl Settings {
    pub fn limits(&self, output: usize) -> Limits {
        self.limits.get(output).copied().unwrap_or_default()
    }

    fn own_helper(&self, output: usize) -> Option<usize> {
        self.own_helper.get(output).copied().flatten()
    }
}

/// What it takes to [fit](Self::fit) a series. Its rows of x are the model's columns and then the helpers.
pub struct Recipe {
    pub settings: Settings,
    config: Config,
    general: General,
}

/// The same for one output.
struct Task<'a> {
    settings: &'a Settings,
    general: &'a General,
    sphere: Option<[usize; 2]>,
    helpers: Vec<usize>,
    /// Whether the values are 1 for a label of a class, and else 0.
    is_label: bool,
    /// From 0 to 1: each output of a wide table is studied less.
    effort: f64,
}

impl Recipe {
    /// `None` unless the model takes any columns. A trained one has learned its table already.
    pub fn new(model: &crate::Model, settings: &Settings) -> Option<Self> {
        let config = Some(model.config()).filter(|config| config.takes_any_columns())?.clone();
        Some(Self { settings: settings.clone(), config, general: General::new(model) })
    }

    fn inputs<'a>(&self, values: &'a [f64]) -> Inputs<'a> {
        Inputs { values, width: self.config.x.len() + self.settings.helpers, columns: self.config.x.len() }
    }

    /// Rows of x without their helpers.
    pub fn places<'a>(&self, values: &'a [f64]) -> Cow<'a, [f64]> {
        if self.settings.helpers == 0 {
            return values.into();
        }
        let inputs = self.inputs(values);
        Vec::from_iter((0..inputs.len()).flat_map(|row| inputs.target(row).x).copied()).into()
    }

    /// Sets the predictions of a piece, from those of its output's `parts`.
    fn put(&self, piece: &Piece, parts: &[(Found, Unit)], predictions: &mut Predictions) -> Result<()> {
        let &Piece { ask: Ask { fitted, at, .. }, first, output, side, ref rows } = piece;
        let labels = fitted.outputs[output].iter().filter(|_| self.config.y[output].is_class());
        let odds: Vec<_> = labels.map(|part| part.odds(side)).collect::<Result<_>>()?;
        let counter = fitted.counter(output).filter(|_| side == Side::Between && !self.config.y[output].log);
        let part = |part: usize, target: usize| {
            parts[part].0.at(target).mapped(parts[part].1.centre, parts[part].1.spread)
        };
        if let ([(Found::Plain(answer), unit)], None, true) = (parts, counter, odds.is_empty()) {
            predictions.copy_each(first, rows, output, (&answer.predictions, answer.first), *unit);
            return Ok(());
        }
        if odds.is_empty() {
            predictions.put_each(first, rows, output, |target| {
                match (self.settings.limits(output), counter) {
                    (Limits::Around { turn, .. }, _) => angle(&part(0, target), &part(1, target), turn),
                    (_, Some(counter)) => {
                        counter.held(self.inputs(at).target(rows[target]).x[0], &part(0, target))
                    }
                    _ => part(0, target),
                }
            });
            return Ok(());
        }
        for (target, &row) in rows.iter().enumerate() {
            let chances = odds.iter().enumerate().map(|(label, odds)| {
                let [mean, sd] = part(label, target).mean_and_sd();
                odds.chance(mean, sd)
            });
            predictions.put_probabilities(first + row, output, &classes::probabilities(chances.collect()));
        }
        Ok(())
    }
}

/// A value that is worked out when it is first needed. Unlike `get_or_init`, this cannot deadlock on a thread that steals work.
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
    general: Option<(Recipe, Viewer)>,
}

/// Targets of a fitted series.
#[derive(Clone, Copy)]
pub struct Ask<'a> {
    pub fitted: &'a Fitted,
    pub at: &'a [f64],
    /// Whether a target needs no prediction of an output whose value stands among its helpers.
    pub only_gaps: bool,
}

/// Some targets of one output that lie on one side of its readings.
struct Piece<'a> {
    ask: Ask<'a>,
    /// The number of the ask's first target among all.
    first: usize,
    output: usize,
    side: Side,
    rows: Vec<usize>,
}

impl Estimator {
    /// The `predictor` is of the [plain](Config::plain) form of the `model`.
    pub fn new(device: &Device, model: &crate::Model, predictor: Predictor, settings: Settings) -> Self {
        let general = Recipe::new(model, &settings).map(|recipe| {
            let viewer = Viewer::new(device, &recipe.general);
            (recipe, viewer)
        });
        Self { predictor, settings, general }
    }

    pub fn config(&self) -> &Config {
        self.recipe().map_or(self.predictor.model().config(), |recipe| &recipe.config)
    }

    pub fn recipe(&self) -> Option<&Recipe> {
        self.general.as_ref().map(|(recipe, _)| recipe)
    }

    /// Fits each context, if the model takes that, and predicts. The results are yet to be held within their
    /// [limits](Settings::limits).
    pub fn answer(&mut self, queries: &[Query], watch: Watch) -> Result<Predictions> {
        let fit = |recipe: &Recipe, query: usize| recipe.fit(queries[query].context).map(std::sync::Arc::new);
        self.predict_each(queries, false, fit, watch)
    }

    /// The same, from what `fit` gives for the number of each query. Only a few are held at a time.
    pub fn predict_each(
        &mut self,
        queries: &[Query],
        only_gaps: bool,
        fit: impl Fn(&Recipe, usize) -> Result<std::sync::Arc<Fitted>> + Sync,
        watch: Watch,
    ) -> Result<Predictions> {
        if self.general.is_none() {
            return self.predictor.predict_watched(queries.iter().map(|&query| (query, &[][..])), watch);
        }
        let (mut predictions, mut start) = (Predictions::empty(self.config()), 0);
        while let Some(recipe) = self.recipe().filter(|_| start < queries.len()) {
            let end = start + batch(queries[start..].iter().map(|query| query.context.y.len()));
            let fitted: Vec<_> =
                (start..end).into_par_iter().map(|query| fit(recipe, query)).collect::<Result<_>>()?;
            let asks = fitted.iter().zip(&queries[start..]).map(|(fitted, query)| Ask {
                fitted,
                at: query.at,
                only_gaps,
            });
            self.predict(&Vec::from_iter(asks), &mut predictions, watch)?;
            start = end;
        }
        Ok(predictions)
    }

    /// Appends a prediction for each target.
    fn predict(&mut self, asks: &[Ask], predictions: &mut Predictions, watch: Watch) -> Result<()> {
        let Some((recipe, viewer)) = &mut self.general else { return Ok(()) };
        let (mut pieces, before) = (Vec::new(), predictions.len());
        for &ask in asks {
            recipe.config.check_x(&recipe.places(ask.at))?;
            let inputs = recipe.inputs(ask.at);
            let first = predictions.append(inputs.len());
            for (output, parts) in ask.fitted.outputs.iter().enumerate() {
                let own_column = recipe
                    .settings
                    .own_helper(output)
                    .filter(|_| ask.only_gaps)
                    .map(|helper| inputs.columns + helper);
                let is_open = |row: &usize| {
                    own_column.is_none_or(|column| ask.at[row * inputs.width + column].is_nan())
                };
                let mut sides: [Vec<usize>; 3] = Default::default();
                (0..inputs.len())
                    .filter(is_open)
                    .for_each(|row| sides[parts[0].side(inputs.target(row)) as usize].push(row));
                for (side, rows) in [Side::Between, Side::After, Side::Before].into_iter().zip(sides) {
                    pieces.extend(rows.chunks(BLOCK_TARGETS).map(|rows| Piece {
                        ask,
                        first,
                        output,
                        side,
                        rows: rows.into(),
                    }));
                }
            }
        }
        let (mut done, targets) = (0, predictions.len() - before);
        while done < pieces.len() {
            let size = |piece: &Piece| {
                let part = &piece.ask.fitted.outputs[piece.output][0];
                // A plain map holds little for each target, and with many at once the device never waits for the host.
                if part.is_plain_map() { piece.rows.len() / 16 } else { piece.rows.len() + part.rows.len() }
            };
            let some = &pieces[done..][..batch(pieces[done..].iter().map(size))];
            let [so_far, soon] = [done, done + some.len()].map(|done| before + targets * done / pieces.len());
            let parts = Vec::from_iter(some.iter().flat_map(|piece| {
                piece.ask.fitted.outputs[piece.output].iter().map(move |part| (piece, part))
            }));
            let gathered = parts.par_iter().map(|(piece, part)| {
                let inputs = recipe.inputs(piece.ask.at);
                part.gather(piece.side, &Vec::from_iter(piece.rows.iter().map(|&row| inputs.target(row))))
            });
            let gathered: Vec<_> = gathered.collect::<Result<_>>()?;
            let (questions, evidence): (Vec<_>, Vec<_>) = gathered
                .into_iter()
                .map(|(gathered, stack)| (gathered.questions, (stack, gathered.clues)))
                .unzip();
            let asked: usize = questions.iter().flatten().map(|question| question.targets.len()).sum();
            let answers =
                viewer.answer(&Vec::from_iter(questions.iter().map(Vec::as_slice)), &mut |answered| {
                    watch(so_far + ((soon - so_far) as f64 * answered as f64 / asked.max(1) as f64) as usize)
                })?;
            let found = evidence
                .into_par_iter()
                .zip(answers)
                .map(|((stack, clues), answers)| Found::new(stack, clues, answers));
            let mut found =
                found.collect::<Vec<_>>().into_iter().zip(parts).map(|(found, (_, part))| (found, part.unit));
            for piece in some {
                let parts = Vec::from_iter(found.by_ref().take(piece.ask.fitted.outputs[piece.output].len()));
                recipe.put(piece, &parts, predictions)?;
            }
            done += some.len();
            watch(soon)?;
        }
        Ok(())
    }

    /// The x columns, the outputs and the targets of a query for the network alone.
    pub fn rest(&self, Query { context, at }: Query, fitted: Option<&Fitted>) -> [Vec<f64>; 3] {
        let Some((recipe, fitted)) = self.recipe().zip(fitted) else {
            return [context.x, context.y, at].map(Vec::from);
        };
        let [x, y] = recipe.rest(fitted, context);
        [x, y, recipe.places(at).into()]
    }

    /// What a chain through the targets of a query starts from. `fitted` is of its context, if the model takes that.
    pub fn start(&mut self, query: Query, fitted: Option<&Fitted>) -> Result<Start> {
        let mut whole = None;
        if let Some(fitted) = fitted {
            let ask = Ask { fitted, at: query.at, only_gaps: false };
            let whole = whole.insert(Predictions::empty(self.config()));
            self.predict(&[ask], whole, &mut |_| Ok(()))?;
        }
        Start::new(
            self.rest(query, fitted),
            whole.as_ref().map(|whole| (query.context, whole)),
            &mut self.predictor,
        )
    }
}

/// How many items of these sizes make the next batch: at least one for each thread, unless they are large enough to be shared out.
fn batch(sizes: impl Iterator<Item = usize>) -> usize {
    let (threads, mut total) = (rayon::current_num_threads(), 0);
    let has_room = |(count, size): &(usize, usize)| {
        let before = total;
        total += size;
        before < BATCH[1] * threads || (*count < threads && before < BLOCK_TARGETS)
    };
    sizes.enumerate().take(BATCH[0] * threads).take_while(has_room).count()
}

/// The direction of a point in the plane. Its sd is at most that of a direction of which nothing is known.
fn angle(cosine: &Distribution, sine: &Distribution, turn: f64) -> Distribution {
    let (east, north) = (cosine.mean(), sine.mean());
    let across = (north * cosine.sd()).hypot(east * sine.sd()) / (east * east + north * north).max(1e-30);
    let sd = (across.max(0.5 * cosine.sd().min(sine.sd())) / TAU).min(12f64.sqrt().recip());
    Distribution::mixture([[north.atan2(east) / TAU * turn, sd * turn, 1.0]], false)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Model, Points, Random};

    /// With one helper after the x columns.
    fn estimator(columns: usize) -> Estimator {
        let names = Vec::from_iter((0..columns).map(|column| format!("x{column}")));
        let (model, device) =
            (Model::built_in("general").unwrap().with_columns(&names, &["y"]).unwrap(), Device::cpu());
        let settings = Settings { helpers: 1, ..Settings::default() };
        Estimator::new(&device, &model, Predictor::new(&device, &model).unwrap(), settings)
    }

    /// Rows of x and a helper, and their outputs.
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
            let errors = Vec::from_iter(all.iter().zip(&truth).map(|(found, truth)| found.mean() - truth));
            let rmse = (crate::statistics::dot(&errors, &errors) / 400.0).sqrt();
            let held = all.iter().zip(&truth).filter(|(found, truth)| found.z(**truth).abs() < 1.645).count();
            assert!(rmse < 0.13 && (340..385).contains(&held), "{columns}: {rmse} {held}");
            let check = fitted.check(0).unwrap();
            assert!(
                (0.09..0.2).contains(&(check.squares[0] / check.values as f64).sqrt()),
                "{columns}: {check:?}"
            );
            assert_eq!(fitted.findings(0).helpers, [0], "{columns}");
        }
    }

    #[test]
    fn an_angle_of_which_nothing_is_known_has_the_sd_of_a_whole_turn() {
        let part = |mean| Distribution::mixture([[mean, 0.01, 1.0]], false);
        let east = angle(&part(0.0), &part(1.0), 360.0);
        assert!((east.mean() - 90.0).abs() < 1e-9 && east.sd() < 1.0);
        assert!((angle(&part(1e-6), &part(0.0), 360.0).sd() - 103.9).abs() < 0.1);
    }
}
