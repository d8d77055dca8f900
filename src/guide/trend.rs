//! A steady rise or fall, which the network would let level off beyond the data.

use crate::baselines::Known;
use crate::model::Moments;

const BLOCKS: usize = 8;
/// The t statistic of the steps from block to block, which one random walk in a hundred passes.
const CLEAR: f64 = 3.7;

/// A slope that changes evenly from one end of the record to the other, and holds beyond them.
#[derive(Debug, Clone, Copy)]
pub struct Trend {
    ends: [f64; 2],
    slopes: [f64; 2],
    /// The standard deviation of the slope beyond an end.
    doubt: f64,
}

impl Trend {
    /// `known` is in order of x, and has had its cycles taken out.
    pub fn find(known: &Known) -> Option<Self> {
        let count = Some(known.len()).filter(|&count| count >= BLOCKS)?;
        let middle = |block: usize| {
            let points = block * count / BLOCKS..(block + 1) * count / BLOCKS;
            [&known.x, &known.y]
                .map(|all| Moments::of(all[points.clone()].iter().copied()).map_or(0.0, |own| own.mean))
        };
        let middles: Vec<[f64; 2]> = (0..BLOCKS).map(middle).collect();
        let slopes: Vec<f64> =
            middles.windows(2).map(|pair| (pair[1][1] - pair[0][1]) / (pair[1][0] - pair[0][0])).collect();
        let Moments { mean, sd } = Moments::of(slopes.iter().copied())?;
        let doubt = sd / (slopes.len() as f64 - 1.0).sqrt();
        // The nearer to an end, the more a step says of what lies beyond it.
        let towards =
            |slopes: &mut dyn Iterator<Item = &f64>| slopes.fold(mean, |sum, slope| 0.6 * sum + 0.4 * slope);
        (slopes.iter().all(|slope| slope.is_finite()) && mean.abs() > CLEAR * doubt).then(|| Self {
            ends: [known.x[0], known.x[count - 1]],
            slopes: [towards(&mut slopes.iter().rev()), towards(&mut slopes.iter())],
            doubt,
        })
    }

    pub fn at(self, x: f64) -> f64 {
        let ([first, last], [early, late]) = (self.ends, self.slopes);
        let inside = x.clamp(first, last) - first;
        let bend = (late - early) * inside * (inside / (last - first)) / 2.0;
        early * (x.min(last) - first) + bend + late * (x - last).max(0.0)
    }

    /// The standard deviation of [`at`](Self::at).
    pub fn doubt(self, x: f64) -> f64 {
        self.doubt * (x - x.clamp(self.ends[0], self.ends[1])).abs()
    }
}

/// The least-squares line, and the share of the variance that it explains.
pub fn line(x: &[f64], y: &[f64]) -> (impl Fn(f64) -> f64 + use<>, f64) {
    let (first, span, count) = (x[0], (x[x.len() - 1] - x[0]).max(f64::MIN_POSITIVE), x.len() as f64);
    let along = move |x: f64| (x - first) / span;
    let (middle, level) = (x.iter().map(|&x| along(x)).sum::<f64>() / count, y.iter().sum::<f64>() / count);
    let (mut xx, mut xy, mut yy) = (f64::MIN_POSITIVE, 0.0, f64::MIN_POSITIVE);
    for (x, y) in x.iter().zip(y).map(|(&x, y)| (along(x) - middle, y - level)) {
        (xx, xy, yy) = (xx + x * x, xy + x * y, yy + y * y);
    }
    (move |x| level + xy / xx * (along(x) - middle), xy / xx * (xy / yy))
}
