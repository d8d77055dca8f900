//! Hides readings in holes like those that the targets lie in, to measure how the errors there are correlated.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::correlation::{Correlation, Site};
use crate::data::thinned;
use crate::estimator::Estimator;
use crate::model::Moments;
use crate::neighbours::Nearest;
use crate::spacing::Spacing;
use crate::table::Rows;
use crate::verbs::observed::Observed;
use crate::verbs::question::Question;
use crate::{Distribution, Job, Random, Result};

/// The least and the greatest number of trials for the gaps of a record, for a forecast, and for a field.
const TRIALS: [[usize; 2]; 3] = [[5, 24], [24, 48], [12, 96]];
/// Fewer trials make the sd noisier, so a small table gets as many as see about this many rows in all.
const ROWS: usize = 80_000;
/// A trial hides one reading in this many.
const HIDE_ONE_IN: usize = 5;
/// The greatest number of hidden readings that a trial predicts.
const MAX_PREDICTED: usize = 3000;
/// Distances are measured along at most this many x columns, from the first on.
const MAX_COLUMNS: usize = 8;
/// Two columns whose spreads differ by a smaller factor are taken to share a unit, as those of a map do.
const MAX_ASPECT: f64 = 6.0;

/// The errors of some targets of one series and output.
pub struct Errors {
    pub output: usize,
    targets: Vec<usize>,
    sites: Vec<Site>,
    correlation: Correlation,
}

impl Errors {
    /// Returns, for the targets of each `key`, the variance of their sum and that of their weighted sum.
    pub fn variances<K: Ord + Send>(
        &self,
        key: impl Fn(usize) -> K,
        weight: impl Fn(usize) -> f64,
    ) -> Vec<(K, [f64; 2])> {
        let mut groups = BTreeMap::<K, Vec<(&Site, f64)>>::new();
        for (&target, site) in self.targets.iter().zip(&self.sites) {
            groups.entry(key(target)).or_default().push((site, weight(target)));
        }
        let of = |(key, group): (K, Vec<(&Site, f64)>)| {
            let (sites, weights): (Vec<_>, Vec<_>) = group.iter().copied().unzip();
            let plain = self.correlation.of_sum(&sites);
            if weights.iter().all(|&weight| weight == weights[0]) {
                return (key, [plain, plain * weights[0].powi(2)]);
            }
            let scaled = Vec::from_iter(
                group.iter().map(|&(site, weight)| Site { sd: weight * site.sd, ..site.clone() }),
            );
            (key, [plain, self.correlation.of_sum(&Vec::from_iter(&scaled))])
        };
        groups.into_par_iter().map(of).collect()
    }
}

/// The places of some readings, in units that suit a distance.
struct Layout {
    /// The length that counts as 1 along each column.
    units: Vec<f64>,
    /// The places as `[readings, columns]`, in order of the first column.
    places: Vec<f64>,
    /// The index of the places, if there are several columns.
    nearest: Option<Nearest>,
    /// The spacing of the readings along one column. With several columns it is a tiny floor on a site's reach.
    step: f64,
}

impl Layout {
    fn new(context: &Rows, readings: &[usize], units: &[f64]) -> Self {
        let places = Vec::from_iter(
            readings.iter().flat_map(|&row| context.x(row).iter().zip(units).map(|(x, unit)| x / unit)),
        );
        let nearest = (units.len() > 1).then(|| Nearest::new(places.clone(), units.len()));
        let step = Some(&places)
            .filter(|_| nearest.is_none())
            .and_then(|x| Spacing::of(x))
            .map_or(1e-9, |spacing| spacing.step);
        Self { units: units.into(), places, nearest, step }
    }

    /// Returns the site at `x`, the number of its gap or of its nearest reading, and the radius of the hole that it
    /// lies in. The radius is infinite beyond the ends of a record.
    fn locate(&self, x: &[f64], sd: f64) -> (Site, usize, f64) {
        let place = Vec::from_iter(x.iter().zip(&self.units).map(|(x, unit)| x / unit));
        if let Some(nearest) = &self.nearest {
            let found = nearest.to(&place, 4);
            let [first, last] = [found[0], found[found.len() - 1]].map(|near| near.squared_distance.sqrt());
            let reach = (first + 0.25 * last).max(self.step);
            return (Site { place, reach, step: 0.0, gap: 0, sd, z: 0.0 }, found[0].point, last);
        }
        let gap = self.places.partition_point(|&other| other < place[0]);
        let ends = [gap.checked_sub(1), Some(gap)].map(|end| self.places.get(end?));
        let [before, after] = ends.map(|end| end.map_or(f64::INFINITY, |end| (end - place[0]).abs()));
        let reach = before.min(after) + self.step / 4.0;
        (Site { place, reach, step: self.step, gap, sd, z: 0.0 }, gap, (before + after - self.step) / 2.0)
    }

    /// Returns the readings within `radius` of the reading `centre`, nearest first. Along one column it reaches at
    /// least one step ahead. A hole is cut short at a fifth of all readings, but not below two.
    fn hole(&self, centre: usize, radius: f64) -> Vec<usize> {
        let (columns, count) = (self.units.len(), self.places.len() / self.units.len());
        let place = |reading: usize| &self.places[reading * columns..][..columns];
        let square = |reading: usize| {
            place(reading).iter().zip(place(centre)).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
        };
        let along = (centre..count)
            .take_while(|&reading| place(reading)[0] - place(centre)[0] <= radius.max(self.step));
        let before = (0..centre).rev().take_while(|&reading| place(centre)[0] - place(reading)[0] < radius);
        let mut inside = Vec::from_iter(
            along.chain(before).filter(|&reading| columns == 1 || square(reading) <= radius * radius),
        );
        inside.sort_by(|&a, &b| square(a).total_cmp(&square(b)));
        inside.truncate((count / HIDE_ONE_IN).max(2));
        inside
    }
}

/// The trials for some targets of one series and output, which lie either all between its readings or all beyond them.
struct Study {
    output: usize,
    /// Whether the targets lie beyond the ends of a record.
    is_beyond: bool,
    /// The rows of the context that have a reading of this series and output.
    readings: Vec<usize>,
    layout: Layout,
    targets: Vec<usize>,
    sites: Vec<Site>,
    /// The radius of each hole that has targets.
    radii: Vec<f64>,
    random: Random,
    /// The errors of the hidden readings in each trial so far.
    trials: Vec<Vec<Site>>,
    /// The number of holes or forecasts in those trials.
    cases: usize,
}

impl Study {
    /// Chooses the next trial. Returns whether each reading is hidden, and the rows of the hidden ones to predict.
    fn hide(&mut self) -> (Vec<bool>, Vec<usize>) {
        let (count, x) = (self.readings.len(), &self.layout.places);
        let mut is_hidden = vec![false; count];
        let mut furthest = f64::INFINITY;
        if self.is_beyond {
            // A trial forecasts as far as the targets lie, if the record is long enough.
            let lead = self.sites.iter().map(|site| site.reach).fold(0.0, f64::max);
            let last =
                x.partition_point(|&place| place < x[count - 1] - lead).clamp(count * 3 / 4, count - 1);
            let first = self.random.integer(count / 2, last.max(count / 2));
            is_hidden[first..].fill(true);
            furthest = x[first] + lead;
            self.cases += 1;
        }
        let mut hidden = 0;
        while !self.is_beyond && hidden < (count / HIDE_ONE_IN).clamp(1, 4 * MAX_PREDICTED) {
            let radius = self.radii[self.random.integer(0, self.radii.len() - 1)];
            let hole = self.layout.hole(self.random.integer(0, count - 1), radius);
            hole.iter().for_each(|&reading| is_hidden[reading] = true);
            (hidden, self.cases) = (hidden + hole.len(), self.cases + 1);
        }
        let all = Vec::from_iter(
            (0..count).filter(|&reading| is_hidden[reading] && (!self.is_beyond || x[reading] <= furthest)),
        );
        let to_predict = thinned(all.len(), MAX_PREDICTED, &mut self.random)
            .into_iter()
            .map(|index| self.readings[all[index]]);
        (is_hidden, to_predict.collect())
    }

    /// Returns the errors of some hidden rows of the `context`, which were predicted from the rows that were `shown`.
    fn sites(
        &self,
        context: &Rows,
        shown: &Rows,
        predicted: impl Iterator<Item = (usize, Option<Distribution>)>,
    ) -> Vec<Site> {
        let left =
            Vec::from_iter(self.readings.iter().copied().filter(|&row| !shown.y(row)[self.output].is_nan()));
        let layout = Layout::new(context, &left, &self.layout.units);
        let site = |(row, distribution): (usize, Option<Distribution>)| {
            let distribution = distribution.filter(|distribution| distribution.sd() > 0.0)?;
            let z = (context.y(row)[self.output] - distribution.mean()) / distribution.sd();
            Some(Site { z, ..layout.locate(context.x(row), distribution.sd()).0 })
        };
        predicted.filter_map(site).collect()
    }
}

/// Returns the unit of distance along each x column, which is its spread. The two columns of a map share one unit.
fn units(context: &Rows, members: &[usize], columns: usize) -> Vec<f64> {
    let spread = |column: usize| {
        Moments::of(members.iter().map(|&row| context.x(row)[column])).map_or(1.0, |x| x.spread_or(1.0))
    };
    match Vec::from_iter((0..columns.min(MAX_COLUMNS)).map(spread))[..] {
        [a, b] if a.max(b) < MAX_ASPECT * a.min(b) => vec![a; 2],
        ref spreads => spreads.into(),
    }
}

/// Returns a study for each series, output and side of the readings (between or beyond) that has predicted targets.
fn studies(
    context: &Rows,
    targets: &Rows,
    columns: usize,
    sd: &dyn Fn(usize, usize) -> Option<f64>,
) -> Vec<Study> {
    let by_series = |members: Vec<usize>| (targets.series[members[0]], members);
    let (asked, mut studies) =
        (BTreeMap::from_iter(targets.in_order().into_iter().map(by_series)), Vec::new());
    for members in context.in_order() {
        let Some(asked) = asked.get(&context.series[members[0]]) else { continue };
        let units = units(context, &members, columns);
        for (output, is_beyond) in (0..context.y_dim).flat_map(|output| [(output, false), (output, true)]) {
            let readings =
                Vec::from_iter(members.iter().copied().filter(|&row| !context.y(row)[output].is_nan()));
            if readings.is_empty() || (is_beyond && columns > 1) {
                continue;
            }
            let layout = Layout::new(context, &readings, &units);
            let (mut radii, mut chosen, mut sites) = (BTreeMap::<usize, f64>::new(), Vec::new(), Vec::new());
            for (target, sd) in asked.iter().filter_map(|&target| Some((target, sd(target, output)?))) {
                let (site, hole, radius) = layout.locate(targets.x(target), sd);
                if radius.is_infinite() == is_beyond {
                    radii.entry(hole).and_modify(|most| *most = most.max(radius)).or_insert(radius);
                    chosen.push(target);
                    sites.push(site);
                }
            }
            if !sites.is_empty() {
                let (radii, random) = (radii.into_values().collect(), Random::new(0, 0));
                studies.push(Study {
                    output,
                    is_beyond,
                    readings,
                    layout,
                    targets: chosen,
                    sites,
                    radii,
                    random,
                    trials: Vec::new(),
                    cases: 0,
                });
            }
        }
    }
    studies
}

/// Runs the trials, and returns a model of the targets' errors for each study. `sd` gives the standard deviation of a
/// target's output, if that is predicted. `context` has the readings.
pub fn errors(
    job: &mut Job,
    estimator: &mut Estimator,
    question: &Question,
    [context, targets]: [&Rows; 2],
    sd: &dyn Fn(usize, usize) -> Option<f64>,
) -> Result<Vec<Errors>> {
    let mut studies = studies(context, targets, question.schema.x.len(), sd);
    for is_beyond in [false, true] {
        let is_tried =
            |study: &&mut Study| study.is_beyond == is_beyond && study.readings.len() >= 2 * HIDE_ONE_IN;
        let mut tried = Vec::from_iter(studies.iter_mut().filter(is_tried));
        // The kind indexes `TRIALS`: 0 is for the gaps of a record, 1 for a forecast, and 2 for a field.
        let kind = if question.schema.x.len() == 1 { usize::from(is_beyond) } else { 2 };
        for _ in 0..if tried.is_empty() {
            0
        } else {
            (ROWS / context.len()).clamp(TRIALS[kind][0], TRIALS[kind][1])
        } {
            let (mut shown, hidden) =
                (context.clone(), Vec::from_iter(tried.iter_mut().map(|study| study.hide())));
            for (study, (is_hidden, _)) in tried.iter().zip(&hidden) {
                let rows = study.readings.iter().zip(is_hidden).filter(|(_, is_hidden)| **is_hidden);
                rows.for_each(|(row, _)| shown.y[row * context.y_dim + study.output] = f64::NAN);
            }
            let rows = Vec::from_iter(hidden.iter().flat_map(|(_, rows)| rows).copied());
            // A fit that has seen the readings of a gap knows some of their common error, so the fit is made again.
            let observed = match kind {
                0 => Observed::new(question.model.config(), &question.schema, &shown),
                _ => question.observed.with(&shown),
            };
            let predicted = observed.predict(job, estimator, &context.select(&rows), 0..rows.len())?;
            let mut numbers = 0..;
            for (study, (_, rows)) in tried.iter_mut().zip(hidden) {
                let distributions = numbers.by_ref().map(|number| predicted.number(number, study.output));
                let trial = study.sites(context, &shown, rows.into_iter().zip(distributions));
                study.trials.push(trial);
            }
        }
    }
    let fitted = |Study { output, is_beyond, targets, sites, trials, cases, .. }| Errors {
        correlation: Correlation::fit(&trials, cases, is_beyond),
        output,
        targets,
        sites,
    };
    Ok(studies.into_par_iter().map(fitted).collect())
}
