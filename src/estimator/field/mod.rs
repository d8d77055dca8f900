//! A field: readings over two or more x columns, such as a map, stations over time or a table.

mod context;
mod means;
mod stations;
mod surrogate;

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use self::context::Context;
use self::stations::{Numbers, Stations};
use self::surrogate::Surrogate;
use super::check::HeldOut;
use super::series::{Readings, Series, Target};
use super::splits::{self, Split};
use super::stack::{Gathered, Stack, Trial};
use super::views::{General, Metric, Viewer};
use super::{Findings, Task};
use crate::baselines::Known;
use crate::model::Moments;
use crate::neighbours::{Index, Nearest, Survey, lift};
use crate::{Device, Result};

/// The fewest readings that parts are hidden of.
const LEAST_POINTS: usize = 20;
/// About so many are hidden in all: to learn from at full effort, and to check the network alone.
const HIDDEN: [f64; 2] = [6000.0, 1200.0];
/// The networks are trained on so many hidden values or more, for up to so many steps.
const NETWORK_EXAMPLES: usize = 400;
const MOST_STEPS: usize = 500;
/// The readings in a cell of each level of local means.
const CELLS: [usize; 3] = [1, 8, 64];
/// More x columns than this make a table.
const MOST_PLACES: usize = 3;
/// From so many readings on, whole blocks are hidden too.
const BLOCKED: usize = 1000;
/// So many times its spread lies between two times, for the local means to keep to one.
const APART: f64 = 100.0;

/// What a field is like.
pub struct Structure {
    general: General,
    survey: Arc<Survey>,
    helpers: Vec<usize>,
    /// Of each x column.
    units: Vec<Moments>,
    stations: Option<Stations>,
    /// Its times in order, and the unit of its places.
    times: (Vec<f64>, f64),
    /// The readings in a cell of each level of local means.
    sizes: Vec<usize>,
}

struct FieldFit {
    structure: Structure,
    readings: Readings,
    /// None on a plain map.
    stack: Option<Stack>,
    held_out: OnceLock<Vec<HeldOut>>,
    /// Of a table, with the series that it makes of the readings.
    surrogate: Option<(Surrogate, Arc<Series>)>,
    /// The helpers with a clear effect.
    helpful: Vec<usize>,
}

pub struct Field {
    fit: Arc<FieldFit>,
    series: Arc<Series>,
    plain: Arc<Index>,
    /// None on a plain map.
    context: Option<Context>,
}

impl Structure {
    fn slices(&self) -> Option<Stations> {
        self.stations.filter(|stations| stations.has_slices)
    }

    fn is_table(&self) -> bool {
        self.units.len() > MOST_PLACES
    }

    fn helpers_at<'a>(&'a self, readings: &'a Readings, target: Target<'a>) -> impl Iterator<Item = f64> {
        self.helpers.iter().map(move |&helper| f64::from(readings.series.helper(helper, target)))
    }

    /// Where the local means take some x to be: in the fitted metric or, with slices, at the site and then at the time's rank.
    fn places(&self, x: &[f64]) -> Vec<f64> {
        let Some(stations) = self.slices() else { return self.survey.places(x) };
        let ((times, unit), mut places) = (&self.times, Vec::new());
        for x in x.chunks(3) {
            let start = places.len();
            lift(
                &stations.site(x),
                self.survey.sphere.map(|[lon, lat]| [usize::from(lon > lat), usize::from(lon < lat)]),
                &mut places,
            );
            places[start..].iter_mut().for_each(|coordinate| *coordinate /= unit);
            let time = x[stations.time];
            let next = times.partition_point(|&other| other < time).clamp(1, times.len() - 1);
            places.push(APART * (next as f64 + (time - times[next]) / (times[next] - times[next - 1])));
        }
        places
    }

    /// The readings in an order where those that follow each other are near each other, and of one time.
    fn order(&self, readings: &Readings) -> Vec<usize> {
        let (known, places) = (&readings.known, self.places(&readings.known.x));
        let mut order = Nearest::new(places.clone(), places.len() / known.len()).order;
        if let Some(stations) = self.slices() {
            order.sort_by(|&a, &b| known.place(a)[stations.time].total_cmp(&known.place(b)[stations.time]));
        }
        order
    }

    /// Single readings, blocks of a few sizes, and whole sites.
    fn splits(&self, readings: &Readings, order: &[usize], hidden: f64) -> Vec<Split> {
        let (count, mut groupings) = (readings.len(), vec![Vec::from_iter(0..readings.len())]);
        let sizes = match self.slices() {
            _ if self.is_table() || count < BLOCKED => vec![],
            Some(_) => vec![count / self.times.0.len() / 8],
            None => vec![count.isqrt() / 2, count / 48],
        };
        for size in sizes.into_iter().filter(|&size| size > 2) {
            groupings.push(vec![0; count]);
            order.iter().enumerate().for_each(|(rank, &point)| {
                groupings.last_mut().unwrap()[point] = rank / size.next_power_of_two()
            });
        }
        if let Some(stations) = self.stations.filter(|stations| stations.has_sites) {
            let mut sites = Numbers::default();
            groupings.push(readings.known.x.chunks(3).map(|x| sites.add(stations.site(x))).collect());
        }
        let folds = if count > 20_000 { 5 } else { 10 };
        splits::groups(&groupings, folds, hidden as usize / folds / groupings.len())
    }
}

impl FieldFit {
    /// About so many `hidden` readings, and for each its truth and the mean of the nearest.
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
        let pairs = trials.iter().flat_map(|trial| trial.hidden.iter().zip(&trial.gathered.clues));
        let rivals = pairs.map(|(hidden, clues)| [readings.known.y[hidden.point], clues.means[0]]).collect();
        (trials, rivals)
    }
}

impl Field {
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
        let made = Arc::clone(&readings.series);
        let (mut fit, plain, context) = Self::learn(readings, &reduced)?;
        // The surrogate has them all, so none can be singled out.
        fit.helpful.clone_from(&task.helpers);
        fit.surrogate = Some((surrogate, made));
        Ok(Self { fit: Arc::new(fit), series, plain, context })
    }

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
        structure.sizes = CELLS.into_iter().filter(|&size| size == 1 || count / size >= 24).collect();
        let mut fit = FieldFit {
            structure,
            readings,
            stack: None,
            held_out: OnceLock::new(),
            helpful: Vec::new(),
            surrogate: None,
        };
        let FieldFit { structure, readings, .. } = &fit;
        // On a plain map, the network has seen all that the nearest readings tell.
        let is_plain = structure.helpers.is_empty()
            && structure.slices().is_none()
            && !structure.is_table()
            && !task.is_label;
        if is_plain || count < LEAST_POINTS {
            return Ok((fit, plain, None));
        }
        let order = structure.order(readings);
        let whole = Context::new(structure, readings.clone(), Arc::clone(&plain), &order, None);
        let (trials, rivals) = fit.trials(&order, Some(&whole), task.effort * HIDDEN[0]);
        let steps =
            if rivals.len() < NETWORK_EXAMPLES { 0 } else { (rivals.len() / 10).clamp(150, MOST_STEPS) };
        let (stack, found) = Stack::fit(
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
            .filter(|(_, slope)| slope.abs() > 0.05)
            .map(|pair| *pair.0)
            .collect();
        fit.held_out =
            Vec::from_iter(rivals.into_iter().zip(found.unwrap_or_default()).map(HeldOut::new)).into();
        fit.stack = stack;
        Ok((fit, plain, Some(whole)))
    }

    /// With the same fit, for other readings.
    pub fn given(&self, readings: Readings) -> Self {
        let series = Arc::clone(&readings.series);
        let readings = match &self.fit.surrogate {
            Some((surrogate, like)) => surrogate.readings(&readings, Some(like)),
            None => readings,
        };
        let (structure, known) = (&self.fit.structure, &readings.known);
        let plain = structure.general.index(known.columns, known.points(), Metric::Like(&structure.survey));
        let context = self.context.as_ref().filter(|_| known.len() > 2);
        let context = context.map(|like| {
            Context::new(
                structure,
                readings.clone(),
                Arc::clone(&plain),
                &structure.order(&readings),
                Some(like),
            )
        });
        Self { fit: Arc::clone(&self.fit), series, plain, context }
    }

    /// Returns the readings at their places in the fitted metric, and how far a unit of each x column moves such a place. On
    /// a sphere that unit is a radian along the ground. A table has no such metric.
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
            let way = match survey.sphere {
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
                .map(|(to, from)| (to - from) / way)
                .collect()
        };
        Some((
            Known { columns: x.len() / known.len(), x, y: known.y.clone() },
            (0..known.columns).map(axis).collect(),
        ))
    }

    pub fn is_plain(&self) -> bool {
        self.context.is_none()
    }

    pub fn findings(&self) -> Findings {
        Findings { helpers: self.fit.helpful.clone(), ..Findings::default() }
    }

    /// A plain map has hidden nothing until this is asked.
    pub fn held_out(&self) -> Result<&[HeldOut]> {
        let FieldFit { structure, readings, held_out, .. } = &*self.fit;
        let of_network = || {
            if readings.len() < LEAST_POINTS {
                return Ok(Vec::new());
            }
            let (trials, rivals) = self.fit.trials(&structure.order(readings), None, HIDDEN[1]);
            let questions = Vec::from_iter(trials.iter().map(|trial| &trial.gathered.questions[..]));
            let views = Viewer::new(&Device::cpu(), &structure.general).views(&questions)?;
            Ok(rivals.into_iter().zip(views.into_iter().flatten().flatten()).map(HeldOut::new).collect())
        };
        Ok(super::once(held_out, of_network)?)
    }

    pub fn gather(&self, targets: &[Target]) -> (Gathered, Option<&Stack>) {
        let Some((surrogate, _)) = &self.fit.surrogate else { return self.gather_as_given(targets) };
        let values = surrogate.values(&self.series, targets);
        let inputs = surrogate.inputs(&values);
        let (mut gathered, stack) =
            self.gather_as_given(&Vec::from_iter((0..inputs.len()).map(|row| inputs.target(row))));
        // Where the columns combine as they never did, the output may be anywhere in its range.
        gathered
            .clues
            .par_iter_mut()
            .zip(targets)
            .for_each(|(clues, &target)| clues.least_sd = surrogate.novelty(&self.series, target));
        (gathered, stack)
    }

    fn gather_as_given(&self, targets: &[Target]) -> (Gathered, Option<&Stack>) {
        match &self.context {
            Some(context) => (context.gather(&self.fit.structure, targets), self.fit.stack.as_ref()),
            None => (Gathered::plain(&self.plain, targets), None),
        }
    }
}
