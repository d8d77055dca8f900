//! Fits a variogram to an output's readings, for a report. No prediction uses it.
//!
//! It is the best of three isotropic models with a nugget, in the metric that the network was given.

use crate::Random;
use crate::baselines::Known;
use crate::data::thinned;
use crate::neighbours::Nearest;
use crate::statistics::quantile;

const LEAST_POINTS: usize = 30;
/// The most points that pairs are formed from.
const MOST_POINTS: usize = 2000;
const BINS: usize = 16;
/// A model's name, and its correlation as a function of the distance.
type Model = (&'static str, fn(f64) -> f64);

/// The models that are tried. Distances are in ranges, and each correlation falls to 5% at one range.
const MODELS: [Model; 3] = [
    ("exponential", |r| (-3.0 * r).exp()),
    ("matern32", |r| (1.0 + 4.75 * r) * (-4.75 * r).exp()),
    ("gaussian", |r| (-3.0 * r * r).exp()),
];

/// A fitted variogram model.
#[derive(Debug, Clone, PartialEq)]
pub struct Variogram {
    /// The name of the model that fits best.
    pub model: &'static str,
    /// The square root of the nugget.
    pub noise_sd: f64,
    /// The square root of the whole sill, with the nugget.
    pub sd: f64,
    /// The range in the metric's unit, or `None` if the variogram still rises at half the data's extent.
    pub range: Option<f64>,
}

impl Variogram {
    /// Fits a variogram to points whose places are already in the metric. Returns `None` if there are too few points or
    /// distances.
    pub fn fit(known: &Known) -> Option<Self> {
        let bins = Some(known)
            .filter(|known| known.len() >= LEAST_POINTS)
            .map(bins)
            .filter(|bins| bins.len() >= 4)?;
        let (shortest, longest) = (bins[0][0], bins[bins.len() - 1][0]);
        let ranges = (0..=60).map(|step| shortest * (3.0 * longest / shortest).powf(f64::from(step) / 60.0));
        let fit = |(range, (model, correlation)): (f64, Model)| {
            // This fits nugget + partial sill × rise by least squares, with Cressie's weights.
            let sum = |of: &dyn Fn(f64, f64) -> f64| {
                let term = |&[distance, semivariance, pairs]: &[f64; 3]| {
                    pairs.sqrt() / semivariance.powi(2)
                        * of(1.0 - correlation(distance / range), semivariance)
                };
                bins.iter().map(term).sum::<f64>()
            };
            let [one, rise, level] = [sum(&|_, _| 1.0), sum(&|rise, _| rise), sum(&|_, level| level)];
            let [squares, products] = [sum(&|rise, _| rise * rise), sum(&|rise, level| rise * level)];
            let nugget =
                ((level * squares - rise * products) / (one * squares - rise * rise)).clamp(0.0, level / one);
            let sill = ((products - nugget * rise) / squares).max(0.0);
            let misfit = sum(&|rise, level| (level - nugget - sill * rise).powi(2));
            let range = (range < 1.5 * longest).then_some(range);
            (misfit, Self { model, noise_sd: nugget.sqrt(), sd: (nugget + sill).sqrt(), range })
        };
        let fits = ranges.flat_map(|range| MODELS.map(|model| (range, model))).map(fit);
        fits.filter(|(misfit, _)| misfit.is_finite())
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, found)| found)
    }
}

/// Returns the empirical variogram, in bins whose distances grow geometrically. Each bin has its mean distance, its
/// semivariance and its number of pairs.
fn bins(known: &Known) -> Vec<[f64; 3]> {
    let (order, mut random, mut pairs) =
        (Nearest::spatial_order(&known.x, known.columns), Random::new(0, 0), Vec::new());
    for first in thinned(order.len(), MOST_POINTS, &mut random) {
        let offsets = std::iter::successors(Some(1), |offset| Some(offset + 1 + offset / 12));
        for second in
            offsets.take_while(|&offset| offset < order.len()).map(|offset| (first + offset) % order.len())
        {
            let [a, b] = [order[first], order[second]];
            let square: f64 = known.place(a).iter().zip(known.place(b)).map(|(a, b)| (a - b).powi(2)).sum();
            pairs.extend((square > 0.0).then_some([square.sqrt(), (known.y[a] - known.y[b]).powi(2) / 2.0]));
        }
    }
    let distances = Vec::from_iter(pairs.iter().map(|pair| pair[0]));
    let [shortest, longest] = [quantile(distances.clone(), 0.003), quantile(distances, 0.999) / 2.0];
    let mut sums = [[0.0; 3]; BINS];
    for [distance, semivariance] in pairs {
        if let Some(sum) =
            sums.get_mut((BINS as f64 * (distance / shortest).ln() / (longest / shortest).ln()) as usize)
        {
            *sum = [sum[0] + distance, sum[1] + semivariance, sum[2] + 1.0];
        }
    }
    let filled = sums.into_iter().filter(|sum| sum[2] >= 10.0 && sum[1] > 0.0);
    filled.map(|[distance, semivariance, pairs]| [distance / pairs, semivariance / pairs, pairs]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_range_and_noise_of_an_autoregression_are_found() {
        let (mut random, mut level) = (Random::new(0, 0), 0.0);
        let y = (0..20_000).map(|_| {
            level = 0.95 * level + 2.0 * (1.0 - 0.95f64.powi(2)).sqrt() * random.normal();
            level + 0.5 * random.normal()
        });
        let found =
            Variogram::fit(&Known { columns: 1, x: (0..20_000).map(f64::from).collect(), y: y.collect() })
                .unwrap();
        assert!((found.noise_sd - 0.5).abs() < 0.15 && (found.sd - 2.06).abs() < 0.2, "{found:?}");
        assert!((40.0..80.0).contains(&found.range.unwrap()), "{found:?}");
    }
}
