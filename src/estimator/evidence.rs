//! The evidence about a target, and the examples that hidden readings give to learn from.

use std::collections::HashMap;

/// The number of blocks that the examples are cut into. The blocks are roughly independent of each other.
pub const BLOCKS: usize = 24;
/// The number of folds in cross-validation. The blocks are dealt to the folds in turn.
pub const FOLDS: usize = 4;
/// The number of standard errors that a gain must exceed to count as clear.
const CLEAR: f64 = 0.3;
const MOST_KNOTS: usize = 4;

/// The inputs from which a target's mean and band are predicted. Values are in the standardised output's unit. Within
/// one fit, each list has the same length for every target.
#[derive(Clone, Default)]
pub struct Evidence {
    /// The logarithm of the distance to the readings.
    pub distance: f64,
    /// A first estimate of the error's size, which a fitted factor then scales.
    pub width: f64,
    /// Candidate predictions of the value, which are averaged.
    pub candidates: Vec<f64>,
    /// The regressors of the ridge regression: differences that a correction may be proportional to.
    pub terms: Vec<f64>,
    /// Further inputs, such as a cycle's phase, which only the small networks see.
    pub features: Vec<f64>,
    /// The regressors for the logarithm of the error's size.
    pub variance_features: Vec<f64>,
    /// A measure of how much of the helpers the target lacks. It is 0 if the target has them all.
    pub missingness: f64,
    /// The logarithm of the factor by which the missing helpers enlarge the error, or 0 if that is unknown.
    pub log_inflation: f64,
    /// The size of an effect that the prediction depends on, such as that of the helpers. If it is far larger than in
    /// the examples, the prediction extrapolates and its band must be wide.
    pub novelty: f64,
    /// A lower limit on the sd, for uncertainty that the readings show but the examples may not.
    pub least_sd: f64,
}

/// A reading that is hidden, so that it can be predicted from the others.
#[derive(Clone, Copy)]
pub struct Hidden {
    /// Its index among the readings.
    pub point: usize,
    /// The kind and the number of its case. Readings of one case, such as one run, have correlated errors.
    pub case: [usize; 2],
    /// Its block, which is less than [`BLOCKS`].
    pub block: usize,
}

/// A hidden reading with its evidence and its true value.
pub struct Example {
    pub evidence: Evidence,
    pub truth: f64,
    pub hidden: Hidden,
}

/// A training set of hidden readings.
pub struct Examples {
    pub all: Vec<Example>,
    /// The knots that span the examples' distances.
    pub knots: Knots,
    /// Each example's share of an independent case, which is one over the size of its case.
    pub shares: Vec<f64>,
}

impl Example {
    /// Returns the fold of cross-validation that holds this example.
    pub fn fold(&self) -> usize {
        self.hidden.block % FOLDS
    }
}

impl Examples {
    /// Places the knots, and weights the examples so that each case counts once.
    pub fn new(all: Vec<Example>) -> Self {
        let mut sizes = HashMap::<_, f64>::new();
        all.iter().for_each(|example| *sizes.entry(example.hidden.case).or_default() += 1.0);
        Self {
            knots: Knots::over(all.iter().map(|example| example.evidence.distance).collect()),
            shares: all.iter().map(|example| sizes[&example.hidden.case].recip()).collect(),
            all,
        }
    }

    /// Returns the number of independent cases among the examples.
    pub fn cases(&self) -> f64 {
        self.shares.iter().sum()
    }

    /// Returns whether the `gains`, one for each example, add up to a clear gain. The standard error comes from the
    /// sums within the blocks.
    pub fn is_clear(&self, gains: impl Iterator<Item = f64>) -> bool {
        let mut blocks = [0.0; BLOCKS];
        self.all.iter().zip(gains).for_each(|(example, gain)| blocks[example.hidden.block] += gain);
        blocks.iter().sum::<f64>() > CLEAR * blocks.iter().map(|gain| gain * gain).sum::<f64>().sqrt()
    }
}

/// Evenly spaced values of the logarithm of the distance. A parameter that is fitted at each knot is interpolated
/// linearly between them, and is constant beyond the ends.
#[derive(Clone, Copy, Debug)]
pub struct Knots {
    first: f64,
    step: f64,
    pub count: usize,
}

impl Knots {
    /// Places knots over the range of the `distances`, but for the most extreme.
    fn over(distances: Vec<f64>) -> Self {
        let [first, last] = [0.02, 0.995].map(|share| crate::statistics::quantile(distances.clone(), share));
        // There is a knot for about each factor of four in the distance.
        match ((last - first) / 4f64.ln()).round() as usize {
            0 => Self { first: if last.is_nan() { 0.0 } else { last }, step: 1.0, count: 1 },
            steps => {
                let count = MOST_KNOTS.min(steps + 1);
                Self { first, step: (last - first) / (count - 1) as f64, count }
            }
        }
    }

    /// Returns the logarithm of the distance at the last knot.
    pub fn last(self) -> f64 {
        self.first + self.step * (self.count - 1) as f64
    }

    /// Returns how far a distance lies beyond the last knot: 0 up to the knot, rising to 1 at three times its distance.
    pub fn beyond(self, distance: f64) -> f64 {
        ((distance - self.last()) / 3f64.ln()).clamp(0.0, 1.0)
    }

    /// Returns the two knots around a distance, with their weights.
    pub fn around(self, distance: f64) -> [(usize, f64); 2] {
        let place = ((distance - self.first) / self.step).clamp(0.0, (self.count - 1) as f64);
        let below = (place as usize).min(self.count.saturating_sub(2));
        [(below, 1.0 - (place - below as f64)), ((below + 1).min(self.count - 1), place - below as f64)]
    }

    /// Interpolates the values that `at` gives for the knots around a distance.
    pub fn blend(self, distance: f64, at: impl Fn(usize) -> f64) -> f64 {
        self.around(distance)
            .into_iter()
            .filter(|pair| pair.1 > 0.0)
            .map(|(knot, weight)| weight * at(knot))
            .sum()
    }
}

#[cfg(test)]
impl Examples {
    /// Draws independent examples. `draw` returns each one's evidence and true value.
    pub fn drawn(count: usize, mut draw: impl FnMut(&mut crate::Random) -> (Evidence, f64)) -> Self {
        let mut random = crate::Random::new(0, 0);
        let example = |point: usize| {
            let (evidence, truth) = draw(&mut random);
            let hidden = Hidden { point, case: [0, point], block: point % BLOCKS };
            Example { evidence: Evidence { width: 1.0, ..evidence }, truth, hidden }
        };
        Self::new((0..count).map(example).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knots_blend_between_and_hold_beyond() {
        let knots = Knots::over(vec![0.0, 16f64.ln()]);
        let at = |distance: f64| knots.blend(distance.ln(), |knot| knot as f64);
        assert_eq!([at(0.1), at(2.0), at(16.0), at(1e9)], [0.0, 0.5, 2.0, 2.0]);
        assert_eq!(Knots::over(Vec::new()).blend(3.0, |knot| knot as f64 + 7.0), 7.0);
    }

    #[test]
    fn a_gain_must_be_shared_by_the_blocks() {
        let examples = Examples::drawn(240, |_| (Evidence::default(), 0.0));
        assert!(examples.is_clear((0..240).map(|index| f64::from(index % 3) - 0.5)));
        assert!(!examples.is_clear((0..240).map(|index| if index == 0 { 30.0 } else { -0.1 })));
    }
}
