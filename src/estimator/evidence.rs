//! What is known about a target, and hidden values as examples to learn from.

use std::collections::HashMap;

/// Examples are cut into so many blocks, which are about independent of each other.
pub const BLOCKS: usize = 24;
/// A fit is checked on every so many of the blocks in turn, having seen the others.
pub const GROUPS: usize = 4;
/// In standard errors.
const CLEAR: f64 = 0.3;
const MOST_KNOTS: usize = 4;

/// Values are in the standardised output's unit. Within one fit, each list has the same length for every target.
#[derive(Clone, Default)]
pub struct Evidence {
    /// The logarithm of the distance to the readings.
    pub distance: f64,
    /// A first idea of the error's size.
    pub width: f64,
    /// Whole predictions, to be averaged.
    pub guesses: Vec<f64>,
    /// Differences that a correction may be proportional to.
    pub terms: Vec<f64>,
    /// Circumstances, which only the networks see.
    pub features: Vec<f64>,
    /// What the logarithm of the error's size may be proportional to.
    pub doubts: Vec<f64>,
    /// How much of the helpers the target lacks: 0 if it has them all.
    pub lack: f64,
    /// The logarithm of the factor by which that lack enlarges the error, where it is known.
    pub handicap: f64,
    /// The size of an effect that the prediction depends on, such as that of the helpers. If it is far beyond those of the
    /// examples, nothing shows how much of it comes true.
    pub novelty: f64,
    /// For what the readings show to be unknown, though the examples may not.
    pub least_sd: f64,
}

/// A reading that is hidden.
#[derive(Clone, Copy)]
pub struct Hidden {
    pub point: usize,
    /// Those of one case fail together, as the values of one run do.
    pub case: [usize; 2],
    pub block: usize,
}

pub struct Example {
    pub evidence: Evidence,
    pub truth: f64,
    pub hidden: Hidden,
}

/// Examples, each with its place among the knots and its share of an independent case.
pub struct Examples {
    pub all: Vec<Example>,
    pub knots: Knots,
    pub shares: Vec<f64>,
}

impl Example {
    pub fn group(&self) -> usize {
        self.hidden.block % GROUPS
    }
}

impl Examples {
    pub fn new(all: Vec<Example>) -> Self {
        let mut sizes = HashMap::<_, f64>::new();
        all.iter().for_each(|example| *sizes.entry(example.hidden.case).or_default() += 1.0);
        Self {
            knots: Knots::over(all.iter().map(|example| example.evidence.distance).collect()),
            shares: all.iter().map(|example| sizes[&example.hidden.case].recip()).collect(),
            all,
        }
    }

    /// How many independent cases they are worth.
    pub fn cases(&self) -> f64 {
        self.shares.iter().sum()
    }

    /// Whether some `gains`, one for each example, add up to more than chance would make of the blocks.
    pub fn is_clear(&self, gains: impl Iterator<Item = f64>) -> bool {
        let mut blocks = [0.0; BLOCKS];
        self.all.iter().zip(gains).for_each(|(example, gain)| blocks[example.hidden.block] += gain);
        blocks.iter().sum::<f64>() > CLEAR * blocks.iter().map(|gain| gain * gain).sum::<f64>().sqrt()
    }
}

/// Even steps of the logarithm of the distance. What is learned at each holds beyond the ends, and is blended between.
#[derive(Clone, Copy, Debug)]
pub struct Knots {
    first: f64,
    step: f64,
    pub count: usize,
}

impl Knots {
    fn over(distances: Vec<f64>) -> Self {
        let [first, last] = [0.02, 0.995].map(|share| crate::statistics::quantile(distances.clone(), share));
        // A knot for about each factor of four.
        match ((last - first) / 4f64.ln()).round() as usize {
            0 => Self { first: if last.is_nan() { 0.0 } else { last }, step: 1.0, count: 1 },
            steps => {
                let count = MOST_KNOTS.min(steps + 1);
                Self { first, step: (last - first) / (count - 1) as f64, count }
            }
        }
    }

    pub fn last(self) -> f64 {
        self.first + self.step * (self.count - 1) as f64
    }

    /// From 0 at the last knot, to 1 at three times that distance.
    pub fn beyond(self, distance: f64) -> f64 {
        ((distance - self.last()) / 3f64.ln()).clamp(0.0, 1.0)
    }

    /// The two knots around a distance, with their weights.
    pub fn around(self, distance: f64) -> [(usize, f64); 2] {
        let place = ((distance - self.first) / self.step).clamp(0.0, (self.count - 1) as f64);
        let below = (place as usize).min(self.count.saturating_sub(2));
        [(below, 1.0 - (place - below as f64)), ((below + 1).min(self.count - 1), place - below as f64)]
    }

    /// The blend of what `at` gives for the knots around a distance.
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
    /// Independent ones, from each one's evidence and truth.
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
