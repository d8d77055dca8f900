//! A field's geometry: how distances are measured in it, and how its readings are grouped to be hidden.

use std::sync::Arc;

use super::super::series::{Readings, Target};
use super::super::splits::{self, Split};
use super::super::views::General;
use super::stations::{KeyIndex, Stations};
use crate::model::Moments;
use crate::neighbours::{Nearest, Survey, lift};

/// A field with more x columns than this is a table.
pub const MOST_PLACES: usize = 3;
/// With at least this many readings, whole blocks are hidden too.
const LEAST_POINTS_FOR_BLOCKS: usize = 1000;
/// The distance that is put between successive times, in spreads of the places, so that a local mean keeps to one time.
const TIME_SEPARATION: f64 = 100.0;

/// The properties of a field that stay the same when readings are hidden: its metric, helpers and stations.
pub struct Structure {
    pub general: General,
    pub survey: Arc<Survey>,
    /// The helpers that have a value at some reading.
    pub helpers: Vec<usize>,
    /// The mean and sd of each x column.
    pub units: Vec<Moments>,
    pub stations: Option<Stations>,
    /// The distinct times in order, and the spread of the places. They are set only if the field has time slices.
    pub times: (Vec<f64>, f64),
    /// The number of readings in a cell, for each level of local means that this field has.
    pub sizes: Vec<usize>,
}

impl Structure {
    /// Returns the layout of the stations if the field has time slices, which means that many readings share each time.
    pub fn slices(&self) -> Option<Stations> {
        self.stations.filter(|stations| stations.has_slices)
    }

    /// Returns whether the field has too many x columns to be a map or a set of stations.
    pub fn is_table(&self) -> bool {
        self.units.len() > MOST_PLACES
    }

    /// Returns each helper's standardised value at a target, or NaN.
    pub fn helpers_at<'a>(&'a self, readings: &'a Readings, target: Target<'a>) -> impl Iterator<Item = f64> {
        self.helpers.iter().map(move |&helper| f64::from(readings.series.helper(helper, target)))
    }

    /// Returns the coordinates in which the local means measure distance, for rows of x. They are those of the fitted
    /// metric or, with time slices, the site followed by the time's rank.
    pub fn places(&self, x: &[f64]) -> Vec<f64> {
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
            places.push(
                TIME_SEPARATION * (next as f64 + (time - times[next]) / (times[next] - times[next - 1])),
            );
        }
        places
    }

    /// Returns the indices of the readings in an order that keeps neighbours together, and each time slice too.
    pub fn order(&self, readings: &Readings) -> Vec<usize> {
        let (known, places) = (&readings.known, self.places(&readings.known.x));
        let mut order = Nearest::new(places.clone(), places.len() / known.len()).order;
        if let Some(stations) = self.slices() {
            order.sort_by(|&a, &b| known.place(a)[stations.time].total_cmp(&known.place(b)[stations.time]));
        }
        order
    }

    /// Returns splits that hide single readings, blocks of a few sizes, and whole sites. About `hidden` readings are
    /// predicted in all.
    pub fn splits(&self, readings: &Readings, order: &[usize], hidden: f64) -> Vec<Split> {
        let (count, mut groupings) = (readings.len(), vec![Vec::from_iter(0..readings.len())]);
        let sizes = match self.slices() {
            _ if self.is_table() || count < LEAST_POINTS_FOR_BLOCKS => vec![],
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
            let mut sites = KeyIndex::default();
            groupings.push(readings.known.x.chunks(3).map(|x| sites.add(stations.site(x))).collect());
        }
        let folds = if count > 20_000 { 5 } else { 10 };
        splits::groups(&groupings, folds, hidden as usize / folds / groupings.len())
    }
}
