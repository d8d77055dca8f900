//! Splits a table into cases: at random, or as a table of observed points dictates.

use crate::data::{Dataset, GapSampler, Sampler, Sampling, Window, thinned};
use crate::score::case::Case;
use crate::score::provenance::Provenance;
use crate::verbs::observed::Observed;
use crate::{Episode, Job, Points, Random, Source, WarningKind};

/// By default a table is split about this often in all, but no series more than [`MAX_DRAWS`] times.
const CASES: usize = 2048;
/// The greatest default number of splits of one series.
const MAX_DRAWS: usize = 64;
/// The greatest number of series that are scored. A larger table is sampled.
const MAX_SERIES: usize = 8192;
/// The greatest number of targets in one split of a series.
const MAX_TARGETS: usize = 128;

/// Returns random splits of each series into a context, whose size lies within `sizes`, and targets. A record that is
/// cut into windows gets runs of missing rows, as in training.
pub fn drawn(observed: &Observed, sizes: [usize; 2], draws: Option<usize>, seed: u64) -> Vec<Case> {
    let windows = observed.window.map(|window| window.cut(&observed.dataset));
    let dataset = windows.as_ref().map_or(&*observed.dataset, |(windows, _)| windows);
    let mut random = Random::new(seed, 0);
    // A series of one point would be scored with no context.
    let usable: Vec<usize> =
        (0..dataset.len()).filter(|&series| dataset.rows(series) > sizes[0].min(1)).collect();
    let chosen = thinned(usable.len(), MAX_SERIES, &mut random);
    let draws = draws.unwrap_or(CASES.div_ceil(chosen.len().max(1)).min(MAX_DRAWS));
    let sampling = Sampling { context: sizes, targets: MAX_TARGETS, empty: 0.0, gaps: 0.0, hidden: 0.0 };
    let mut cases = Vec::new();
    for group in chosen.into_iter().map(|index| usable[index]) {
        let sampler = Sampler { dataset, series: vec![group], sampling };
        let mut draw = || match observed.window {
            Some(window) => {
                within(window, &GapSampler { sampler: sampler.clone(), window }.draw(&mut random), dataset)
            }
            None => sampler.draw(&mut random),
        };
        let (series, start) =
            windows.as_ref().map_or((group, 0.0), |(_, cuts)| (cuts[group].record, cuts[group].start));
        let provenance = |draw| Provenance { series, draw, start, ..Provenance::default() };
        cases.extend((0..draws).map(|number| Case::new(group, draw()).with_provenance(provenance(number))));
    }
    cases
}

/// Returns the episode without any targets in the window's margins, which `predict` would leave to the next window.
fn within(window: Window, episode: &Episode, dataset: &Dataset) -> Episode {
    let mut kept = Episode::default();
    kept.push_context(episode.context().x, episode.context().y);
    rows(episode.targets(), dataset)
        .filter(|(x, _)| window.holds(x[0]))
        .for_each(|(x, y)| kept.push_target(x, y));
    kept
}

/// Returns the x and y of each of the `points`, which have the columns of `dataset`.
fn rows<'a>(points: Points<'a>, dataset: &Dataset) -> impl Iterator<Item = (&'a [f64], &'a [f64])> + use<'a> {
    points.x.chunks(dataset.x_columns).zip(points.y.chunks(dataset.outputs))
}

/// Returns cases for the values of `truth`, each with the context that `predict` would give it.
pub fn given(job: &mut Job, observed: &Observed, truth: &Dataset) -> Vec<Case> {
    let mut cases = Vec::new();
    for (series, y) in unseen_values(job, observed, truth).iter().enumerate() {
        let targets: Vec<_> = rows(Points { x: truth.series(series).x, y }, truth).collect();
        for window in targets.chunk_by(|(a, _), (b, _)| observed.origin(a[0]) == observed.origin(b[0])) {
            let (first, _) = window[0];
            let origin = observed.origin(first[0]);
            let (mut x, mut y, mut episode) = (Vec::new(), Vec::new(), Episode::default());
            observed.context(series, origin, &mut x, &mut y);
            episode.push_context(&x, &y);
            for (x, y) in window.iter().filter(|(_, y)| y.iter().any(|y| !y.is_nan())) {
                episode.push_target(&[&[x[0] - origin], &x[1..]].concat(), y);
            }
            let provenance = Provenance { series, start: origin, ..Provenance::default() };
            cases.push(Case::new(cases.len(), episode).with_provenance(provenance));
        }
    }
    cases
}

/// Returns the y of each series of `truth`. If `truth` repeats every observed value, it is taken for the whole table,
/// and those values are blanked so that they are not scored.
fn unseen_values(job: &mut Job, observed: &Observed, truth: &Dataset) -> Vec<Vec<f64>> {
    let (mut seen, mut repeated) = (0, 0);
    let mut blank = |series: usize| {
        let places: Vec<&[f64]> = truth.series(series).x.chunks(truth.x_columns).collect();
        let mut values = truth.series(series).y.to_vec();
        for (x, y) in rows(observed.series(series), truth).filter(|_| !places.is_empty()) {
            let same =
                places.partition_point(|place| *place < x)..places.partition_point(|place| *place <= x);
            for (output, &value) in y.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
                seen += 1;
                // After a miss nothing will be blanked, and one hit is enough for the warning, so the search can stop.
                let is_decided = repeated > 0 && repeated + 1 < seen;
                let mut cells =
                    same.clone().map(|row| row * truth.outputs + output).take_while(|_| !is_decided);
                if let Some(cell) = cells.find(|&cell| values[cell] == value) {
                    (values[cell], repeated) = (f64::NAN, repeated + 1);
                }
            }
        }
        values
    };
    let blanked = (0..truth.len()).map(&mut blank).collect();
    match repeated {
        0 => {}
        _ if repeated == seen => {
            job.note(format_args!("the {seen} observed values are in the data too, and are not scored"))
        }
        _ => {
            job.warn(WarningKind::Result,
                "some observed values are in the data too; unless they are new measurements, they flatter the scores",
            );
            return (0..truth.len()).map(|series| truth.series(series).y.to_vec()).collect();
        }
    }
    blanked
}
