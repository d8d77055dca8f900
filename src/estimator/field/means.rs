//! Local means of a field and its helpers, at several scales.

use crate::neighbours::Nearest;

/// The number of points or cells in a local mean. The next nearest sets the distance at which the weights reach zero.
const NEAREST: usize = 10;

/// One scale of a field: its points, or the means of cells of them.
pub struct Level {
    nearest: Nearest,
    /// The mean values as `[cells, width]`, with NaN where a cell has none.
    values: Vec<f64>,
    width: usize,
}

/// The local means at one place.
pub struct Local {
    /// The weighted mean of each column of values, or 0 if none of the nearest cells has a value.
    pub means: Vec<f64>,
    /// The distances to the nearest and the furthest of the cells that were used.
    pub distances: [f64; 2],
}

impl Level {
    /// Averages the points of each of the `cells`. `places` is `[points, columns]`, and `values` is `[points, width]`.
    pub fn new<'a>(
        cells: impl Iterator<Item = &'a [usize]>,
        (places, columns): (&[f64], usize),
        (values, width): (&[f64], usize),
    ) -> Self {
        let (mut centres, mut means) = (Vec::new(), Vec::new());
        for cell in cells {
            let mean = |all: &[f64], width: usize, column: usize| {
                let known =
                    cell.iter().map(|point| all[point * width + column]).filter(|value| !value.is_nan());
                let (sum, count) = known.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
                sum / count
            };
            centres.extend((0..columns).map(|column| mean(places, columns, column)));
            means.extend((0..width).map(|column| mean(values, width, column)));
        }
        Self { nearest: Nearest::new(centres, columns), values: means, width }
    }

    /// Returns the local means at a place. They use Shepard's weights, which fall to zero where a point leaves the
    /// nearest, so that a map has no seams. To leave out a point that is at the place, give its values as `without`.
    pub fn at(&self, place: &[f64], without: Option<&[f64]>) -> Local {
        let mut near = self.nearest.to(place, NEAREST + 1 + usize::from(without.is_some()));
        if let Some(left_out) = without {
            let is_left_out =
                |point: usize| self.values[point * self.width].to_bits() == left_out[0].to_bits();
            near.remove(near.iter().position(|near| is_left_out(near.point)).unwrap_or(0));
        }
        let distances =
            [near.first(), near.last()].map(|near| near.map_or(0.0, |near| near.squared_distance.sqrt()));
        let (reach, mut sums) = (distances[1].max(1e-12), vec![[0.0; 2]; self.width]);
        for near in near {
            let share = near.squared_distance.sqrt() / reach;
            let weight = ((1.0 - share * share * share) / (share + 0.1)).powi(2) + 1e-9;
            for (sums, value) in
                sums.iter_mut().zip(&self.values[near.point * self.width..]).filter(|pair| !pair.1.is_nan())
            {
                *sums = [sums[0] + weight * value, sums[1] + weight];
            }
        }
        Local { means: sums.into_iter().map(|[sum, total]| sum / total.max(1e-30)).collect(), distances }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Random;

    #[test]
    fn a_local_mean_is_continuous_and_can_leave_a_point_out() {
        let mut random = Random::new(0, 0);
        let (places, points) =
            (Vec::from_iter((0..400).map(|_| random.uniform(0.0, 1.0))), Vec::from_iter(0..200));
        let mut values = Vec::from_iter((0..200).map(|_| random.normal()));
        values[7] = 1e6;
        let level = Level::new(points.chunks(1), (&places, 2), (&values, 1));
        assert!(
            level.at(&places[14..16], None).means[0] > 1e5
                && level.at(&places[14..16], Some(&[1e6])).means[0] < 3.0
        );
        values[7] = 0.0;
        let level = Level::new(points.chunks(1), (&places, 2), (&values, 1));
        let along =
            Vec::from_iter((0..20_000).map(|step| level.at(&[f64::from(step) / 2e4, 0.4], None).means[0]));
        assert!(along.windows(2).all(|pair| (pair[0] - pair[1]).abs() < 0.01));
    }
}
