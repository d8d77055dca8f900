//! A record: readings along one x column. Cheap evidence from many hidden values gives a guide, and the stack then weighs that
//! against the network's views on fewer.

mod ahead;
mod between;
mod helpers;
pub mod periods;
mod seasons;

use std::f64::consts::TAU;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use self::ahead::Smoothers;
use self::helpers::HelperSet;
use self::periods::{DAY, WEEK, YEAR};
use self::seasons::{Cycle, Pattern, Seasons};
use super::band::Band;
use super::check::{self, HeldOut};
use super::correction::Correction;
use super::evidence::{Evidence, Example, Examples, Hidden, Knots};
use super::series::{Readings, Target};
use super::splits::{self, Split};
use super::stack::{Clues, Gathered, Guide, Stack, Trial};
use super::views::{General, Metric, Question, Viewer};
use super::{Findings, Task};
use crate::baselines::Known;
use crate::data::thinned;
use crate::neighbours::Index;
use crate::spacing::Spacing;
use crate::statistics::{Z_90, quantile};
use crate::{Device, Points, Random, Result};

/// The fewest readings that parts can be hidden of, between others and after them.
const LEAST_POINTS: [usize; 2] = [12, 6];
/// Of a longer record, the last so many readings are learned from, or a few of its longest cycles.
const STRETCH: usize = 40_000;
/// The network is tried on about so many hidden values, and sees so many readings before the origin of a forecast.
const VIEWED: usize = 1200;
const HISTORY: usize = 512;

/// Of a period that is found, unless it is the calendar's.
const LEAST_CYCLES: f64 = 2.7;
/// At full effort: the most hidden values between readings, the splits that they come from, and the networks' steps.
const MOST_HIDDEN: f64 = 32_000.0;
const MOST_SPLITS: f64 = 32.0;
const MOST_STEPS: f64 = 800.0;
/// The fewest readings that the networks are trained for, between others and after them.
const NETWORK_POINTS: [usize; 2] = [1000, 4000];
/// The most origins of hidden futures, and the furthest of those in steps.
const MOST_ORIGINS: usize = 6000;
const MOST_LEAD: usize = 300;
/// The independent cases that give a guide three quarters of its credit, and half of its firmness.
const CREDIT_CASES: f64 = 15.0;
const FIRM_CASES: f64 = 150.0;
/// If a greater share of the readings have the least value, the hidden ones teach little: the usual error is none, and the
/// best guess is that value. Unless a helper tells when it rains, gaps are left to the network, which was trained on such records.
const INTERMITTENT: f64 = 0.7;
/// A novelty is unlike anything seen if it is so many times what this share of the examples stay within.
const UNSEEN: [f64; 2] = [2.0, 0.98];

/// Where a target lies. What is learned for each side is learned when it is first needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Between,
    After,
    Before,
}

/// What a record is like.
pub struct Structure {
    spacing: Spacing,
    seasons: Seasons,
    helper_set: HelperSet,
    finds_trend: bool,
    /// The least reading.
    least: f64,
    /// Whether most readings have that value and no cycle tells which, as with rain.
    is_intermittent: bool,
}

/// Some readings, their cycles, and what those leave.
pub struct Context {
    readings: Readings,
    pattern: Pattern,
    rest: Vec<f64>,
}

/// All that is learned of a record.
pub struct RecordFit {
    general: General,
    structure: Structure,
    /// Those of the periods that were given or that the spectrum shows.
    shown: Vec<f64>,
    /// For a day and a week, if the record leaves some of it out: the phases that it has, in order.
    kept: Vec<(f64, Vec<f64>)>,
    /// The sd at any other phase.
    unseen_sd: f64,
    /// From 0 to 1: each output of a wide table is studied less.
    effort: f64,
    readings: Readings,
    sides: [OnceLock<SideFit>; 3],
}

#[derive(Default)]
struct SideFit {
    guide: Option<GuideFit>,
    stack: Option<Stack>,
    held_out: Vec<HeldOut>,
    /// How far predictions move towards straight lines.
    fallback: f64,
}

struct GuideFit {
    correction: Correction,
    band: Band,
    knots: Knots,
    /// For each knot, the number of independent cases.
    cases: Vec<f64>,
    usual_novelty: f64,
}

pub struct Record {
    fit: Arc<RecordFit>,
    context: Context,
    /// Of what the cycles leave, and of the readings themselves.
    indices: [OnceLock<Arc<Index>>; 2],
}

/// The spacing of the readings, and the periods that they may have. `None` if they are all at one place.
pub fn spacing_and_periods(known: &Known, task: &Task) -> Option<(Spacing, Vec<f64>)> {
    let (mut spacing, span) = (Spacing::of(&known.x)?, known.x[known.len() - 1] - known.x[0]);
    let least = span / (periods::STEPS_A_POINT * known.len() as f64);
    if spacing.step < least {
        spacing = Spacing { step: least, even: false };
    }
    let found = || {
        let mut tame = known.clone();
        super::outliers::suspects(&known.y).into_iter().for_each(|(point, usual)| tame.y[point] = usual);
        let mut found = periods::find(&tame, spacing, task.settings.in_seconds);
        // Any bend in a trend looks like two turns of a cycle.
        found.retain(|period| [DAY, WEEK, YEAR].contains(period) || LEAST_CYCLES * period < span);
        found
    };
    let mut periods = task.settings.periods.clone().unwrap_or_else(found);
    periods.retain(|&period| (1.5 * spacing.step..span).contains(&period) && known.len() >= LEAST_POINTS[0]);
    Some((spacing, periods))
}

/// The day, the week and the year, as far as a record can show them.
pub fn calendar(x: &[f64], spacing: Spacing, task: &Task) -> Vec<f64> {
    let fits = |&period: &f64| (3.5 * spacing.step..(x[x.len() - 1] - x[0]) / 2.5).contains(&period);
    [DAY, WEEK, YEAR].into_iter().filter(fits).filter(|_| task.settings.in_seconds).collect()
}

/// The sine and cosine of each cycle's phase.
fn clock(cycles: &[Cycle], x: f64) -> impl Iterator<Item = f64> {
    cycles.iter().flat_map(move |cycle| <[f64; 2]>::from((TAU * cycle.turns(x).fract()).sin_cos()))
}

impl Context {
    fn new(structure: &Structure, readings: Readings) -> Self {
        let pattern = structure.seasons.pattern(&readings.known);
        Self { rest: pattern.rest(&readings.known), pattern, readings }
    }

    /// The question of `view` at some places: 0 sees what the cycles leave, and 1 the readings.
    fn question(&self, view: usize, index: &Arc<Index>, at: Vec<f64>) -> Question {
        let maps = at.iter().map(|&x| if view == 0 { self.pattern.map(x) } else { [0.0, 1.0] });
        Question { view, index: Arc::clone(index), targets: maps.enumerate().collect(), at }
    }

    fn index(&self, general: &General, view: usize, points: std::ops::Range<usize>) -> Arc<Index> {
        let y = if view == 0 { &self.rest } else { &self.readings.known.y };
        general.index(1, Points { x: &self.readings.known.x[points.clone()], y: &y[points] }, Metric::AsGiven)
    }
}

impl Record {
    /// `zero` is where the output's own zero lies, if it is never below it.
    pub fn new(
        readings: Readings,
        (spacing, shown): (Spacing, Vec<f64>),
        zero: Option<f64>,
        task: &Task,
    ) -> Self {
        let (known, is_given) = (&readings.known, task.settings.periods.is_some());
        let calendar = calendar(&known.x, spacing, task);
        let is_new =
            |period: &&f64| !is_given && shown.iter().all(|found| (found / **period - 1.0).abs() > 0.05);
        let periods = shown.iter().chain(calendar.iter().filter(is_new));
        let cycles = periods.map(|&period| Cycle::new(period, spacing, known.len(), is_given)).collect();
        let (seasons, least) =
            (Seasons::fit(known, cycles, zero), known.y.iter().copied().fold(f64::MAX, f64::min));
        let lowest = known.y.iter().filter(|&&y| y == least).count();
        let structure = Structure {
            spacing,
            is_intermittent: lowest as f64 > INTERMITTENT * known.len() as f64
                && !seasons.cycles.iter().any(Cycle::is_trusted),
            seasons,
            helper_set: HelperSet::choose(
                &readings,
                &task.helpers,
                task.settings.named_helpers,
                spacing.step,
            ),
            finds_trend: task.settings.periods.as_ref().is_none_or(|periods| !periods.is_empty()),
            least,
        };
        let phases = |period: f64| {
            let mut phases = Vec::from_iter(known.x.iter().rev().take(STRETCH).map(|x| x.rem_euclid(period)));
            phases.sort_unstable_by(f64::total_cmp);
            phases.dedup();
            // A few readings leave most phases out by chance.
            (period < YEAR && known.len() >= 3 * phases.len()).then_some((period, phases))
        };
        let kept = calendar.into_iter().filter_map(phases).collect();
        let (unseen_sd, sides) = (zero.map_or(2.0, |zero| (-zero).max(2.0)), Default::default());
        Self::of(
            &Arc::new(RecordFit {
                general: task.general.clone(),
                structure,
                shown,
                kept,
                unseen_sd,
                effort: task.effort,
                readings: readings.clone(),
                sides,
            }),
            readings,
        )
    }

    fn of(fit: &Arc<RecordFit>, readings: Readings) -> Self {
        Self {
            context: Context::new(&fit.structure, readings),
            fit: Arc::clone(fit),
            indices: Default::default(),
        }
    }

    /// With the same fit, for other readings at two places or more.
    pub fn given(&self, readings: Readings) -> Self {
        Self::of(&self.fit, readings)
    }

    pub fn rest(&self) -> &[f64] {
        &self.context.rest
    }

    /// Returns what the cycles leave of the readings, at their places.
    pub fn known_rest(&self) -> Known {
        Known { y: self.context.rest.clone(), ..self.context.readings.known.clone() }
    }

    pub fn findings(&self) -> Findings {
        let RecordFit { structure: Structure { seasons, helper_set, .. }, shown, .. } = &*self.fit;
        let periods =
            seasons.cycles.iter().filter(|cycle| cycle.is_trusted() && shown.contains(&cycle.period));
        let mut helpers = Vec::from_iter(
            helper_set.members.iter().filter(|member| member.is_clear).map(|member| member.helper),
        );
        helpers.sort_unstable();
        helpers.dedup();
        Findings {
            periods: periods.map(|cycle| cycle.period).collect(),
            trend: self.fit.structure.finds_trend && has_trend(&self.context.readings.known.x, self.rest()),
            helpers,
        }
    }

    pub fn held_out(&self, side: Side) -> Result<&[HeldOut]> {
        Ok(&self.fit.learned(side)?.held_out)
    }

    pub fn side(&self, x: f64) -> Side {
        match &self.context.readings.known.x[..] {
            [first, ..] if x < *first => Side::Before,
            [.., last] if x > *last => Side::After,
            _ => Side::Between,
        }
    }

    /// Forecasts are learned from one step on. Within that step they fade into the network's, so as to join the last reading.
    fn unlikeness(&self, side: Side, target: Target) -> f64 {
        let (structure, Readings { series, known, .. }) = (&self.fit.structure, &self.context.readings);
        let is_known =
            |member: &helpers::Member| !structure.helper_set.at(member, series, target, |_| true).is_nan();
        let lead =
            (target.x[0] - known.x[known.len() - 1]).max(known.x[0] - target.x[0]) / structure.spacing.step;
        // A month may be a tenth shorter than the usual one.
        if side == Side::Between {
            structure.is_unguided(is_known).into()
        } else {
            (1.0 - lead / 0.9).max(0.0)
        }
    }

    /// For `targets` that are all on one side.
    pub fn gather(&self, side: Side, targets: &[Target]) -> Result<(Gathered, Option<&Stack>)> {
        let (Self { fit, context, indices }, structure) = (self, &self.fit.structure);
        let learned = fit.learned(side)?;
        let evidence = match side {
            _ if learned.guide.is_none() => Vec::new(),
            Side::Between => {
                let cycles = between::helpers_cycles(structure, &context.readings);
                between::gather(structure, context, &cycles, targets, |_, _| true)
            }
            Side::After | Side::Before => {
                let (structure, context) = &structure.facing(side, &context.readings);
                let (smoothers, sign) =
                    (Smoothers::new(structure, context), if side == Side::Before { -1.0 } else { 1.0 });
                let one = |target: &Target| {
                    smoothers.evidence(context.rest.len() - 1, Target { x: &[sign * target.x[0]], ..*target })
                };
                targets.iter().map(one).collect()
            }
        };
        let means = learned.guide.as_ref().map(|guide| guide.correction.at(&evidence)).unwrap_or_default();
        let clues = learned.guide.iter().flat_map(|guide| {
            evidence.iter().zip(&means).map(|(evidence, &mean)| guide.clues(evidence, mean, side))
        });
        let clues = clues.zip(targets).map(|(clues, target)| Clues {
            least_sd: fit.least_sd(target.x[0]).max(clues.least_sd),
            fallback: [clues.evidence.guesses.first().copied().unwrap_or(0.0), learned.fallback],
            unlikeness: self.unlikeness(side, *target),
            ..clues
        });
        let question = |view: usize| {
            let index =
                super::once(&indices[view], || Ok(context.index(&fit.general, view, 0..context.rest.len())))?;
            Ok(context.question(view, index, targets.iter().map(|target| target.x[0]).collect()))
        };
        let questions =
            (0..structure.views(side, learned.guide.is_some())).map(question).collect::<Result<_>>()?;
        Ok((Gathered { questions, clues: clues.collect() }, learned.stack.as_ref()))
    }
}

impl Structure {
    /// Whether it is [intermittent](INTERMITTENT), and no helper that clearly tells of it `is_known`.
    fn is_unguided(&self, is_known: impl Fn(&helpers::Member) -> bool) -> bool {
        self.is_intermittent
            && !self.helper_set.members.iter().any(|member| member.is_clear && is_known(member))
    }

    /// Between readings that are close, the network may do better by itself than with a cycle's rough shape.
    fn views(&self, side: Side, is_guided: bool) -> usize {
        1 + usize::from(
            is_guided && side == Side::Between && self.seasons.cycles.iter().any(Cycle::is_trusted),
        )
    }

    /// The last stretch as a forecast towards one side sees it. Before the record, time runs backwards and delays do not count.
    fn facing(&self, side: Side, readings: &Readings) -> (Self, Context) {
        let (count, mut structure) = (
            self.stretch().min(readings.len()),
            Self { helper_set: self.helper_set.clone(), seasons: self.seasons.clone(), ..*self },
        );
        let mut stretch = readings.select(&match side {
            Side::Before => Vec::from_iter((0..count).rev()),
            _ => Vec::from_iter(readings.len() - count..readings.len()),
        });
        if side == Side::Before {
            stretch.known.x.iter_mut().for_each(|x| *x = -*x);
            structure.seasons.cycles.iter_mut().for_each(|cycle| cycle.is_mirrored = true);
            structure.helper_set.members.retain(|member| member.delay == 0.0);
        }
        let context = Context::new(&structure, stretch);
        (structure, context)
    }

    /// In steps.
    fn longest_period(&self) -> usize {
        let cycles = self.seasons.cycles.iter().filter(|cycle| cycle.is_trusted());
        cycles.map(|cycle| (cycle.period / self.spacing.step) as usize).max().unwrap_or(0)
    }

    fn stretch(&self) -> usize {
        STRETCH.max(4 * self.longest_period())
    }
}

impl RecordFit {
    fn learned(&self, side: Side) -> Result<&SideFit> {
        super::once(&self.sides[side as usize], || match side {
            _ if self.readings.len() < LEAST_POINTS[usize::from(side != Side::Between)] => {
                Ok(SideFit::default())
            }
            Side::Between if self.structure.is_unguided(|_| true) => Ok(SideFit::default()),
            Side::Between => self.learn_between(),
            Side::After | Side::Before => self.learn_ahead(side),
        })
    }

    /// At a time of the day or week that the record never has, the output may be anything: a shop is closed.
    fn least_sd(&self, x: f64) -> f64 {
        let is_unseen = |(period, phases): &(f64, Vec<f64>)| {
            let next = phases.partition_point(|&phase| phase < x.rem_euclid(*period));
            let [before, after] = [next + phases.len() - 1, next].map(|index| phases[index % phases.len()]);
            let gap = (after - before).rem_euclid(*period);
            gap > 1.5 * self.structure.spacing.step
                && (x - before).rem_euclid(*period).min((after - x).rem_euclid(*period))
                    > 0.75 * self.structure.spacing.step
        };
        if self.kept.iter().any(is_unseen) { self.unseen_sd } else { 0.0 }
    }

    /// The networks' steps of training, for so many readings.
    fn steps(&self, count: usize, least: usize) -> usize {
        if count < least { 0 } else { (count / 10).min((self.effort * MOST_STEPS) as usize).max(150) }
    }

    fn learn_between(&self) -> Result<SideFit> {
        let (structure, count) = (&self.structure, self.structure.stretch().min(self.readings.len()));
        let readings =
            &self.readings.select(&Vec::from_iter(self.readings.len() - count..self.readings.len()));
        let (series, x) = (&readings.series, &readings.known.x);
        let wanted = (4 * count).clamp(300, (self.effort * MOST_HIDDEN) as usize);
        let folds = (8 * wanted).div_ceil(count).clamp(4, (self.effort * MOST_SPLITS).max(8.0) as usize);
        let splits = splits::runs(
            readings,
            structure.spacing.step,
            structure.longest_period().clamp(8, 100),
            folds,
            wanted / folds,
        );
        let cycles = between::helpers_cycles(structure, readings);
        let gather = |Split { shown, hidden, shifts }: &Split| {
            // The helpers' gaps move with the output's, so that those which fail together still do.
            let mut sources = vec![usize::MAX; series.len()];
            for pair in shown.windows(2).filter(|pair| pair[1] > pair[0] + 1) {
                let rows = readings.rows[pair[0]] + 1..readings.rows[pair[1]];
                for (row, source) in rows.clone().zip(&mut sources[rows]) {
                    let from = |shift: &f64| {
                        let place = x[0] + (series.x[row] - shift - x[0]).rem_euclid(x[count - 1] - x[0]);
                        series
                            .row_at(place, structure.spacing.step)
                            .filter(|row| readings.rows.binary_search(row).is_err())
                    };
                    *source =
                        shifts.iter().filter(|_| !cycles.is_empty()).find_map(from).unwrap_or(usize::MAX);
                }
            }
            let has = |helper: usize, row: usize| {
                series.helpers[helper].values.get(sources[row]).is_none_or(|value| !value.is_nan())
            };
            let (context, targets) = (
                Context::new(structure, readings.select(shown)),
                hidden.iter().map(|reading| readings.target(reading.point)),
            );
            (between::gather(structure, &context, &cycles, &Vec::from_iter(targets), has), context)
        };
        let (evidence, contexts): (Vec<_>, Vec<_>) = splits.par_iter().map(gather).unzip();
        let hidden = splits.iter().flat_map(|split| &split.hidden);
        let examples = examples(evidence.into_iter().flatten().zip(hidden.copied()), readings);
        let (guide, means) = GuideFit::new(&examples, &between::PRIORS, self.steps(count, NETWORK_POINTS[0]));

        // A split costs the network a search tree, so only a few are viewed.
        let viewed = splits.len().min(if count > 2000 { 4 } else { 6 });
        let (mut trials, mut first, mut lines) = (Vec::new(), 0, Vec::new());
        for (split, context) in splits.iter().zip(contexts).take(viewed) {
            let some = Vec::from_iter(
                thinned(split.hidden.len(), VIEWED / viewed, &mut Random::new(0, 0))
                    .into_iter()
                    .map(|index| first + index),
            );
            let hidden = Vec::from_iter(some.iter().map(|&index| examples.all[index].hidden));
            let question = |view: usize| {
                let index = context.index(&self.general, view, 0..context.rest.len());
                context.question(view, &index, hidden.iter().map(|reading| x[reading.point]).collect())
            };
            let clues = some
                .iter()
                .map(|&index| guide.clues(&examples.all[index].evidence, means[index], Side::Between));
            let gathered = Gathered {
                questions: (0..structure.views(Side::Between, true)).map(question).collect(),
                clues: clues.collect(),
            };
            let is_checked = !split.shifts.is_empty() || splits[0].shifts.is_empty();
            lines.extend(gathered.clues.iter().zip(&hidden).map(|(clues, hidden)| {
                is_checked.then_some([readings.known.y[hidden.point], clues.evidence.guesses[0]])
            }));
            trials.push(Trial { gathered, hidden });
            first += split.hidden.len();
        }
        let (stack, found) =
            Stack::fit(&mut Viewer::new(&Device::cpu(), &self.general), trials, &readings.known.y, 0)?
                .unzip();
        let held_out =
            lines.into_iter().zip(found.unwrap_or_default()).filter_map(|(line, found)| Some((line?, found)));
        let mut held_out = Vec::from_iter(held_out.map(HeldOut::new));
        Ok(SideFit { guide: Some(guide), stack, fallback: check::fall_back(&mut held_out), held_out })
    }

    fn learn_ahead(&self, side: Side) -> Result<SideFit> {
        let (structure, context) = &self.structure.facing(side, &self.readings);
        let (readings, smoothers, mut random) =
            (&context.readings, Smoothers::new(structure, context), Random::new(0, 0));
        let (count, x) = (readings.len(), &readings.known.x);
        let furthest = (2 * structure.longest_period()).clamp(60, MOST_LEAD).min(count / 3).max(1);
        let origins = (2 * count).min(MOST_ORIGINS).min(count / 2 + 200);
        let mut futures = splits::futures(count, (count / 60).min(40), 6, furthest, &mut random);
        let viewed = futures.len();
        futures.extend(splits::futures(count, origins, 4, furthest, &mut random));
        futures
            .iter_mut()
            .for_each(|(origin, hidden)| hidden.retain(|reading| x[reading.point] > x[*origin]));
        let pairs =
            futures.iter().flat_map(|(origin, hidden)| hidden.iter().map(move |&reading| (*origin, reading)));
        let examples = examples(
            pairs.map(|(origin, reading)| {
                (smoothers.evidence(origin, readings.target(reading.point)), reading)
            }),
            readings,
        );
        let (guide, means) =
            GuideFit::new(&examples, &smoothers.priors(), self.steps(count, NETWORK_POINTS[1]));

        let held_out = examples.all.iter().zip(&means).step_by(means.len().div_ceil(VIEWED).max(1)).map(
            |(example, &mean)| HeldOut {
                truth: example.truth,
                plain: example.evidence.guesses[0],
                mean,
                sd: guide.sd(&example.evidence),
            },
        );
        let (held_out, mut rows) = (held_out.collect(), examples.all.iter().zip(means));
        let trial = |(origin, hidden): (usize, Vec<Hidden>)| {
            let index = context.index(&self.general, 0, (origin + 1).saturating_sub(HISTORY)..origin + 1);
            let question =
                context.question(0, &index, hidden.iter().map(|reading| x[reading.point]).collect());
            let clues = rows
                .by_ref()
                .take(hidden.len())
                .map(|(example, mean)| guide.clues(&example.evidence, mean, side))
                .collect();
            Trial { gathered: Gathered { questions: vec![question], clues }, hidden }
        };
        let trials =
            futures.into_iter().take(viewed).filter(|(_, hidden)| !hidden.is_empty()).map(trial).collect();
        let stack =
            Stack::fit(&mut Viewer::new(&Device::cpu(), &self.general), trials, &readings.known.y, 0)?;
        Ok(SideFit { guide: Some(guide), stack: stack.map(|(stack, _)| stack), held_out, fallback: 0.0 })
    }
}

fn examples(all: impl Iterator<Item = (Evidence, Hidden)>, readings: &Readings) -> Examples {
    Examples::new(
        all.map(|(evidence, hidden)| Example { evidence, truth: readings.known.y[hidden.point], hidden })
            .collect(),
    )
}

impl GuideFit {
    /// It also gives each example's prediction by fits that did not see it.
    fn new(examples: &Examples, priors: &[f64], steps: usize) -> (Self, Vec<f64>) {
        let ((correction, means), knots) = (Correction::fit(examples, priors, steps), examples.knots);
        let need = |(example, mean): (&Example, &f64)| {
            (example.truth - mean).abs() / (Z_90 * example.evidence.width)
        };
        let band = Band::fit(examples, &Vec::from_iter(examples.all.iter().zip(&means).map(need)), 0.0);
        let mut cases = vec![0.0; knots.count];
        for (example, share) in examples.all.iter().zip(&examples.shares) {
            knots
                .around(example.evidence.distance)
                .into_iter()
                .for_each(|(knot, weight)| cases[knot] += weight * share);
        }
        let novelties = examples.all.iter().map(|example| example.evidence.novelty);
        let usual_novelty = UNSEEN[0] * quantile(novelties.collect(), UNSEEN[1]);
        (Self { correction, band, knots, cases, usual_novelty }, means)
    }

    fn sd(&self, evidence: &Evidence) -> f64 {
        (evidence.width * self.band.factor(evidence)).max(1e-12)
    }

    fn clues(&self, evidence: &Evidence, mean: f64, side: Side) -> Clues {
        let cases = self.knots.blend(evidence.distance, |knot| self.cases[knot]);
        let guide = Guide {
            mean,
            sd: self.sd(evidence),
            firmness: cases / (cases + FIRM_CASES),
            credit: (1.0 - (CREDIT_CASES / (cases + CREDIT_CASES)).powi(2))
                * (1.0 - 0.5 * self.knots.beyond(evidence.distance)),
        };
        // The straight line is a guess of its own, so that the stack can fall back on it.
        let guesses = Vec::from_iter((side == Side::Between).then(|| between::straight_line(evidence)));
        Clues {
            evidence: Evidence {
                distance: evidence.distance,
                lack: evidence.lack,
                handicap: evidence.handicap,
                guesses,
                ..Evidence::default()
            },
            guide: Some(guide),
            least_sd: ((evidence.novelty - self.usual_novelty) / Z_90).max(evidence.least_sd),
            ..Clues::default()
        }
    }
}

/// Whether the means of eight blocks rise or fall more steadily than one random walk in a hundred does.
fn has_trend(x: &[f64], y: &[f64]) -> bool {
    let blocks = |all: &[f64]| {
        let mean = |block: usize| {
            crate::model::Moments::of(all[block * all.len() / 8..(block + 1) * all.len() / 8].iter().copied())
        };
        Vec::from_iter((0..8).filter_map(mean).map(|moments| moments.mean))
    };
    let [x, y] = [x, y].map(blocks);
    let slopes = x.windows(2).zip(y.windows(2)).map(|(x, y)| (y[1] - y[0]) / (x[1] - x[0]));
    x.len() == 8
        && crate::model::Moments::of(slopes).is_some_and(|moments| moments.mean.abs() > 1.5 * moments.sd)
}
