//! Finds whether three x columns are a place and a time, as with stations or pixels that are read again and again, or
//! surveys that are repeated. Boreholes that are sampled at the same depths have that shape too.

use std::collections::HashMap;

use crate::baselines::Known;

/// The least mean number of readings at a time, for the times to count as slices.
const READINGS_A_TIME: usize = 12;
/// The least mean number of readings at a place, for the places to count as sites.
const READINGS_A_SITE: usize = 3;

/// How the three x columns of a field divide into a place and a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stations {
    /// The column that is not part of the place.
    pub time: usize,
    /// Whether many readings share each time.
    pub has_slices: bool,
    /// Whether several readings share each place.
    pub has_sites: bool,
}

/// Numbers distinct keys in the order in which they first come.
#[derive(Default)]
pub struct KeyIndex(HashMap<[u64; 2], usize>);

impl KeyIndex {
    /// Returns a key's number, and gives it the next one if it is new.
    pub fn add(&mut self, key: [f64; 2]) -> usize {
        let next = self.0.len();
        *self.0.entry(key.map(|part| (part + 0.0).to_bits())).or_insert(next)
    }

    /// Returns a key's number, or `None` if it was never added.
    pub fn get(&self, key: [f64; 2]) -> Option<usize> {
        self.0.get(&key.map(|part| (part + 0.0).to_bits())).copied()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl Stations {
    /// Returns the division into a place and a time that fits best, or `None` if none fits. On a full grid any column
    /// could be the time, and the last is taken.
    pub fn find(known: &Known, sphere: Option<[usize; 2]>) -> Option<Self> {
        let is_free = |time: &usize| known.columns == 3 && sphere.is_none_or(|both| !both.contains(time));
        let with = |time: usize| {
            let layout = Self { time, has_slices: false, has_sites: false };
            let (mut times, mut sites) = (KeyIndex::default(), KeyIndex::default());
            for x in known.x.chunks(3) {
                times.add(layout.slice(x));
                sites.add(layout.site(x));
            }
            Self {
                has_slices: times.len() > 2 && READINGS_A_TIME * times.len() <= known.len(),
                has_sites: sites.len() >= 8 && READINGS_A_SITE * sites.len() <= known.len(),
                ..layout
            }
        };
        let all = (0..3).filter(is_free).map(with).filter(|layout| layout.has_slices || layout.has_sites);
        all.max_by_key(|layout| (layout.has_sites, layout.has_slices))
    }

    /// Returns the place of a row of x, as a key.
    pub fn site(self, x: &[f64]) -> [f64; 2] {
        [x[usize::from(self.time == 0)], x[2 - usize::from(self.time == 2)]]
    }

    /// Returns the time of a row of x, as a key.
    pub fn slice(self, x: &[f64]) -> [f64; 2] {
        [x[self.time], 0.0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    fn find(mut place: impl FnMut(u32) -> [f64; 3]) -> Option<Stations> {
        Stations::find(
            &Known { columns: 3, x: (0..600).flat_map(&mut place).collect(), y: vec![0.0; 600] },
            None,
        )
    }

    #[test]
    fn stations_and_surveys_are_found_in_any_column_and_scattered_points_are_not() {
        let mut random = Random::new(0, 0);
        let stations =
            find(|row| [f64::from(row / 30), f64::from(row % 30).sin(), f64::from(row % 30).cos()]);
        assert_eq!(stations, Some(Stations { time: 0, has_slices: true, has_sites: true }));
        let surveys = find(|row| [random.normal(), random.normal(), f64::from(row / 100)]);
        assert_eq!(surveys, Some(Stations { time: 2, has_slices: true, has_sites: false }));
        assert_eq!(find(|_| [(); 3].map(|()| random.normal())), None);
    }
}
