//! A field is a series of readings over two or more x columns, such as a map, stations over time or a table.

mod context;
mod means;
mod stations;
mod structure;
mod surrogate;

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use self::context::Context;
use self::stations::Stations;
use self::structure::{MOST_PLACES, Structure};
use self::surrogate::Surrogate;
use super::check::HeldOut;
use super::series::{Readings, Series, Target};
use super::splits::Split;
use super::stack::{Gathered, Stack, Trial};
use super::views::{Metric, Viewer};
use super::{Findings, Task};
use crate::baselines::Known;
use crate::model::Moments;
use crate::neighbours::Index;
use crate::{Device, Result};

/// The fewest readings of which some are hidden to learn from.
const LEAST_POINTS: usize = 20;
/// The approximate number of readings that are hidden to fit the stack, at full effort.
const HIDDEN_TO_FIT: f64 = 6000.0;
/// The approximate number of readings that are hidden to check the network where it predicts alone.
const HIDDEN_TO_CHECK: f64 = 1200.0;
/// The fewest hidden values that the small networks are trained on.
const NETWORK_EXAMPLES: usize = 400;
/// The most steps of training for the small networks.
const MOST_STEPS: usize = 500;
/// The number of readings in a cell, for each level of local means.
const CELLS: [usize; 3] = [1, 8, 64];
/// The fewest cells that a coarser level of local means must have.
const LEAST_CELLS: usize = 24;
/// A helper is reported as having an effect if the standardised output's slope on it is steeper than this.
const CLEAR_SLOPE: f64 = 0.05;

/// Everything that is learned from a field.
struct FieldFit {
    structure: Structure,
    readings: Readings,
    /// The fitted stack. A plain map, which the network predicts alone, has none.
    stack: Option<Stack>,
    held_out: OnceLock<Vec<HeldOut>>,
    /// A table's surrogate model, and the series of fewer columns that it makes of the readings.
    surrogate: Option<(Surrogate, Arc<Series>)>,
    /// The helpers with a clear effect.
    helpful: Vec<usize>,
}

/// A fitted field, with the readings that it predicts from.
pub struct Field {
    fit: Arc<FieldFit>,
    series: Arc<Series>,
    /// The network's index of the readings by their places alone.
    plain: Arc<Index>,
    /// The readings as they are prepared to give evidence. A plain map needs none.
    context: Option<Context>,
}

impl FieldFit {
    /// Gathers the evidence for about `hidden` readings, with the metrics of the `whole` context. Also returns each
    /// one's true value and naive prediction, which is the mean of its nearest readings.
    fn trials(&self, order: &[usize], whole: Option<&Context>, hidden: f64) -> (Vec<Trial>, Vec<[f64; 2]>) {
        let Self { structure, readings, .. } = self;
        let trial = |Split { shown, hidden, .. }: Split| {
            let (subset, mut numbers) = (readings.select(&shown), vec![None; readings.len()]);
            shown.iter().enumerate().for_each(|(number, &point)| numbers[point] = Some(number));
            let plain = structure.general.index(
                subset.known.columns,
                subset.known.points(),
                Metric::Like(&structure.survey),
            );
            let context = Context::new(
                structure,
                subset,
                plain,
                &Vec::from_iter(order.iter().filter_map(|&point| numbers[point])),
                whole,
            );
            let targets = Vec::from_iter(hidden.iter().map(|reading| readings.target(reading.point)));
            Trial { gathered: context.gather(structure, &targets), hidden }
        };
        let trials: Vec<Trial> =
            structure.splits(readings, order, hidden).into_par_iter().map(trial).collect();
        let pairs = trials.iter().flat_map(|trial| trial.hidden.iter().zip(&trial.gathered.inputs));
        let naive_pairs =
            pairs.map(|(hidden, input)| [readings.known.y[hidden.point], input.means[0]]).collect();
        (trials, naive_pairs)
    }
}

impl Field {
    /// Fits a field. A table is first reduced to the columns that matter most, with a surrogate model's prediction as
    /// one more helper.
    pub fn new(readings: Readings, task: &Task) -> Result<Self> {
        let series = Arc::clone(&readings.series);
        if series.columns <= MOST_PLACES {
            let (fit, plain, context) = Self::learn(readings, task)?;
            return Ok(Self { fit: Arc::new(fit), series, plain, context });
        }
        let surrogate = Surrogate::fit(&readings, &task.helpers, task.sphere);
        let place = |column: usize| surrogate.kept.partition_point(|&other| other < column);
        let reduced = Task {
            sphere: task.sphere.map(|both| both.map(place)),
            helpers: (0..=task.helpers.len()).collect(),
            ..*task
        };
        let readings = surrogate.readings(&readings, None);
        let reduced_series = Arc::clone(&readings.series);
        let (mut fit, plain, context) = Self::learn(readings, &reduced)?;
        // The surrogate uses all the helpers, so none can be singled out.
        fit.helpful.clone_from(&task.helpers);
        fit.surrogate = Some((surrogate, reduced_series));
        Ok(Self { fit: Arc::new(fit), series, plain, context })
    }

    /// Fits a field of few enough columns. Also returns the network's index of the readings, and their context unless
    /// the network predicts alone.
    fn learn(readings: Readings, task: &Task) -> Result<(FieldFit, Arc<Index>, Option<Context>)> {
        let (known, count) = (&readings.known, readings.len());
        let plain = task.general.index(known.columns, known.points(), Metric::Fitted(task.sphere));
        let column = |column: usize| known.x.iter().copied().skip(column).step_by(known.columns);
        let varies = |helper: &usize| {
            readings.rows.iter().any(|&row| !readings.series.helpers[*helper].values[row].is_nan())
        };
        let mut structure = Structure {
            general: task.general.clone(),
            survey: Arc::clone(&plain.survey),
            helpers: task.helpers.iter().copied().filter(varies).collect(),
            units: (0..known.columns).filter_map(|axis| Moments::of(column(axis))).collect(),
            stations: Stations::find(known, task.sphere),
            times: (Vec::new(), 1.0),
            sizes: Vec::new(),
        };
        if let Some(stations) = structure.slices() {
            let mut times = Vec::from_iter(column(stations.time));
            times.sort_unstable_by(f64::total_cmp);
            times.dedup();
            let spreads =
                (0..3).filter(|&axis| axis != stations.time).map(|axis| structure.units[axis].spread_or(1.0));
            structure.times =
                (times, spreads.fold(0.0, f64::max) * task.sphere.map_or(1.0, |_| 1f64.to_radians()));
        }
        structure.sizes =
            CELLS.into_iter().filter(|&size| size == 1 || count / size >= LEAST_CELLS).collect();
        let mut fit = FieldFit {
            structure,
            readings,
            stack: None,
            held_out: OnceLock::new(),
            helpful: Vec::new(),
            surrogate: None,
        };
        let FieldFit { structure, readings, .. } = &fit;
        // On a plain map, the network already uses all that the nearest readings tell.
        let is_plain = structure.helpers.is_empty()
            && structure.slices().is_none()
            && !structure.is_table()
            && !task.is_label;
        if is_plain || count < LEAST_POINTS {
            return Ok((fit, plain, None));
        }
        let order = structure.order(readings);
        let whole = Context::new(structure, readings.clone(), Arc::clone(&plain), &order, None);
        let (trials, naive_pairs) = fit.trials(&order, Some(&whole), task.effort * HIDDEN_TO_FIT);
        let steps = if naive_pairs.len() < NETWORK_EXAMPLES {
            0
        } else {
            (naive_pairs.len() / 10).clamp(150, MOST_STEPS)
        };
        let (stack, predicted) = Stack::fit(
            &mut Viewer::new(&Device::cpu(), &structure.general),
            trials,
            &readings.known.y,
            steps,
        )?
        .unzip();
        fit.helpful = structure
            .helpers
            .iter()
            .zip(&whole.slopes)
            .filter(|(_, slope)| slope.abs() > CLEAR_SLOPE)
            .map(|pair| *pair.0)
            .collect();
        fit.held_out =
            Vec::from_iter(naive_pairs.into_iter().zip(predicted.unwrap_or_default()).map(HeldOut::new))
                .into();
        fit.stack = stack;
        Ok((fit, plain, Some(whole)))
    }

    /// Returns a field with the same fit and other readings.
    pub fn with_readings(&self, readings: Readings) -> Self {
        let series = Arc::clone(&readings.series);
        let readings = match &self.fit.surrogate {
            Some((surrogate, original)) => surrogate.readings(&readings, Some(original)),
            None => readings,
        };
        let (structure, known) = (&self.fit.structure, &readings.known);
        let plain = structure.general.index(known.columns, known.points(), Metric::Like(&structure.survey));
        let context = self.context.as_ref().filter(|_| known.len() > 2);
        let context = context.map(|original| {
            Context::new(
                structure,
                readings.clone(),
                Arc::clone(&plain),
                &structure.order(&readings),
                Some(original),
            )
        });
        Self { fit: Arc::clone(&self.fit), series, plain, context }
    }

    /// Returns the readings at their places in the fitted metric, and how far a unit of each x column moves such a
    /// place. On a sphere that unit is a radian along the ground. A table has no such metric.
    pub fn in_metric(&self) -> Option<(Known, Vec<Vec<f64>>)> {
        let FieldFit { structure: Structure { survey, units, .. }, readings, surrogate: None, .. } =
            &*self.fit
        else {
            return None;
        };
        let (known, x) = (&readings.known, survey.places(&readings.known.x));
        let middle = known.place(known.len() / 2);
        let axis = |column: usize| {
            let (mut moved, step) = (middle.to_vec(), 1e-4 * units[column].spread_or(1.0));
            moved[column] += step;
            let distance = match survey.sphere {
                Some([longitude, latitude]) if column == longitude => {
                    step.to_radians() * middle[latitude].to_radians().cos()
                }
                Some([_, latitude]) if column == latitude => step.to_radians(),
                _ => step,
            };
            survey
                .places(&moved)
                .iter()
                .zip(survey.places(middle))
                .map(|(to, from)| (to - from) / distance)
                .collect()
        };
        Some((
            Known { columns: x.len() / known.len(), x, y: known.y.clone() },
            (0..known.columns).map(axis).collect(),
        ))
    }

    /// Returns whether the network predicts the field alone.
    pub fn is_plain(&self) -> bool {
        self.context.is_none()
    }

    /// Returns the helpers that were found to have an effect.
    pub fn findings(&self) -> Findings {
        Findings { helpers: self.fit.helpful.clone(), ..Findings::default() }
    }

    /// Returns the out-of-fold predictions of the hidden readings. A plain map hides none until this is first called.
    pub fn held_out(&self) -> Result<&[HeldOut]> {
        let FieldFit { structure, readings, held_out, .. } = &*self.fit;
        let of_network = || {
            if readings.len() < LEAST_POINTS {
                return Ok(Vec::new());
            }
            let (trials, naive_pairs) = self.fit.trials(&structure.order(readings), None, HIDDEN_TO_CHECK);
            let questions = Vec::from_iter(trials.iter().map(|trial| &trial.gathered.questions[..]));
            let views = Viewer::new(&Device::cpu(), &structure.general).views(&questions)?;
            Ok(naive_pairs.into_iter().zip(views.into_iter().flatten().flatten()).map(HeldOut::new).collect())
        };
        Ok(super::once(held_out, of_network)?)
    }

    /// Gathers the evidence for the `targets`, and returns it with the stack that combines it.
    pub fn gather(&self, targets: &[Target]) -> (Gathered, Option<&Stack>) {
        let Some((surrogate, _)) = &self.fit.surrogate else { return self.gather_as_given(targets) };
        let values = surrogate.values(&self.series, targets);
        let inputs = surrogate.inputs(&values);
        let (mut gathered, stack) =
            self.gather_as_given(&Vec::from_iter((0..inputs.len()).map(|row| inputs.target(row))));
        // Where the columns combine as they never did, the output may be anywhere in its range.
        gathered
            .inputs
            .par_iter_mut()
            .zip(targets)
            .for_each(|(input, &target)| input.least_sd = surrogate.novelty(&self.series, target));
        (gathered, stack)
    }

    /// Gathers the evidence for `targets` that need no reduction by a surrogate, or have had it.
    fn gather_as_given(&self, targets: &[Target]) -> (Gathered, Option<&Stack>) {
        match &self.context {
            Some(context) => (context.gather(&self.fit.structure, targets), self.fit.stack.as_ref()),
            None => (Gathered::plain(&self.plain, targets), None),
        }
    }
}
