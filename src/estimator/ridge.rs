//! Ridge regression whose weights vary from knot to knot, with the penalty chosen by cross-validation.

use super::evidence::{BLOCKS, Evidence, Example, Examples, FOLDS, Hidden, Knots};
use crate::cpu::simd::vectorised;
use crate::statistics::{dot, solve};

/// The fewest independent cases that are fitted. Cross-validation on fewer mistakes luck for a gain.
const LEAST_CASES: f64 = 40.0;
/// The least prior precision of a weight, which sets the smallest penalty that is tried.
const LEAST_PRECISION: f64 = 0.5;

/// A fitted ridge regression.
pub struct Ridge {
    knots: Knots,
    /// The weights that were fitted to all examples, as `[knots, terms]`.
    pub weights: Vec<f64>,
    /// For each fold, the weights that were fitted without it.
    pub fold_weights: [Vec<f64>; FOLDS],
}

/// The normal equations of some examples. An example touches two neighbouring knots, so the matrix is block
/// tridiagonal.
struct NormalEquations {
    terms: usize,
    /// The blocks of the matrix, as `[knots, 2, terms, terms]`: each knot with itself and with the next. Only their
    /// lower triangles are set.
    products: Vec<f64>,
    /// The right-hand side, as `[knots, terms]`.
    right: Vec<f64>,
}

impl Ridge {
    /// Fits the `errors`, one for each example, by least squares with these `weights`, and also returns each example's
    /// out-of-fold prediction. Returns `None` if there are too few cases, or if no penalty does better than predicting
    /// zero.
    pub fn fit(examples: &Examples, errors: &[f64], weights: &[f64]) -> Option<(Self, Vec<f64>)> {
        let (knots, terms) = (examples.knots, examples.all.first()?.evidence.terms.len());
        if examples.cases() < LEAST_CASES {
            return None;
        }
        let empty = || NormalEquations {
            terms,
            products: vec![0.0; 2 * knots.count * terms * terms],
            right: vec![0.0; knots.count * terms],
        };
        let (mut folds, mut all): ([NormalEquations; FOLDS], _) = (std::array::from_fn(|_| empty()), empty());
        for ((example, &error), &weight) in examples.all.iter().zip(errors).zip(weights) {
            folds[example.fold()].add(knots, &example.evidence, error, weight);
        }
        folds.iter().for_each(|fold| all.join(fold, 1.0));
        let others = folds.each_ref().map(|fold| {
            let mut others = empty();
            others.join(&all, 1.0);
            others.join(fold, -1.0);
            others
        });
        // The search starts from a penalty that shrinks the weights to almost nothing, and lowers it until two in a row
        // have done worse.
        let mut penalty =
            (0..all.right.len()).map(|index| all.cell(index, index)).sum::<f64>() / terms as f64;
        let (mut best, mut most, mut worse) = (None, 0.0, 0);
        // The penalty has a floor, because a weight is seldom far above 1 however little its term varies.
        let squares: f64 = errors.iter().zip(weights).map(|(error, weight)| weight * error * error).sum();
        let least = |gain: f64| LEAST_PRECISION * (squares - gain) / examples.cases();
        penalty = penalty.max(least(0.0));
        for _ in 0..14 {
            let fits = others.each_ref().map(|sums| sums.solved(penalty));
            let gain: f64 = folds.iter().zip(&fits).map(|(fold, fit)| fold.gain(fit)).sum();
            worse += 1;
            if gain > most {
                (best, most, worse) = (Some((penalty, fits)), gain, 0);
            } else if worse == 2 {
                break;
            }
            penalty /= 5.0;
            if penalty < least(most) {
                break;
            }
        }
        let (penalty, fits) = best?;
        let out_of_fold = examples
            .all
            .iter()
            .map(|example| value(knots, &fits[example.fold()], &example.evidence))
            .collect();
        Some((Self { knots, weights: all.solved(penalty * 1.5), fold_weights: fits }, out_of_fold))
    }

    /// Fits independent `rows` with a single set of weights, which are zero if no penalty does better than that. `fold`
    /// assigns each row to a fold.
    pub fn plain(rows: &[Vec<f64>], truths: &[f64], fold: impl Fn(usize) -> usize) -> Self {
        let example = |point: usize| Example {
            truth: truths[point],
            evidence: Evidence { terms: rows[point].clone(), ..Evidence::default() },
            hidden: Hidden { point, case: [0, point], block: fold(point) % BLOCKS },
        };
        let (examples, zeros) =
            (Examples::new((0..rows.len()).map(example).collect()), vec![0.0; rows[0].len()]);
        let none = || Self {
            knots: examples.knots,
            weights: zeros.clone(),
            fold_weights: [(); FOLDS].map(|()| zeros.clone()),
        };
        Self::fit(&examples, truths, &vec![1.0; rows.len()]).map_or_else(none, |(ridge, _)| ridge)
    }

    /// Returns the regression's prediction for a target.
    pub fn at(&self, evidence: &Evidence) -> f64 {
        value(self.knots, &self.weights, evidence)
    }
}

fn value(knots: Knots, weights: &[f64], Evidence { distance, terms, .. }: &Evidence) -> f64 {
    knots.blend(*distance, |knot| dot(terms, &weights[knot * terms.len()..][..terms.len()]))
}

impl NormalEquations {
    /// Adds one weighted example to the equations.
    fn add(&mut self, knots: Knots, Evidence { distance, terms, .. }: &Evidence, error: f64, weight: f64) {
        let ([(below, first), (above, second)], size) = (knots.around(*distance), self.terms);
        for (knot, share) in [(below, first), (above, second)] {
            let right = self.right[knot * size..].iter_mut();
            right.zip(terms).for_each(|(sum, term)| *sum += weight * share * error * term);
        }
        let blocks =
            [(2 * below, first * first), (2 * below + 1, first * second), (2 * above, second * second)];
        vectorised!(for (block, share) in blocks.into_iter().filter(|block| block.1 > 0.0) {
            for (row, term) in terms.iter().enumerate() {
                let (sums, factor) =
                    (&mut self.products[(block * size + row) * size..][..=row], weight * share * term);
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
            }
        });
    }

    /// Adds the equations of other examples, or subtracts them if `sign` is -1.
    fn join(&mut self, other: &Self, sign: f64) {
        let sums = self.products.iter_mut().chain(&mut self.right);
        sums.zip(other.products.iter().chain(&other.right)).for_each(|(sum, other)| *sum += sign * other);
    }

    /// Returns an entry of the matrix. `column` must be no greater than `row`.
    fn cell(&self, row: usize, column: usize) -> f64 {
        let size = self.terms;
        let (apart, a, b) = (row / size - column / size, row % size, column % size);
        if apart > 1 {
            0.0
        } else {
            self.products[((2 * (column / size) + apart) * size + a.max(b)) * size + a.min(b)]
        }
    }

    /// Returns the weights that solve the penalised equations. Under the prior, a term's weight at a knot is the sum of
    /// two parts of equal variance, one of which all knots share.
    fn solved(&self, penalty: f64) -> Vec<f64> {
        let shared = 1.0 / (self.right.len() / self.terms + 1) as f64;
        let prior = |row: usize, column: usize| {
            if row % self.terms == column % self.terms { f64::from(row == column) - shared } else { 0.0 }
        };
        solve(|row, column| self.cell(row, column) + penalty * prior(row, column), self.right.clone())
    }

    /// Returns the amount by which these weights lower the weighted sum of squares.
    fn gain(&self, weights: &[f64]) -> f64 {
        let of = |(row, weight): (usize, &f64)| {
            let before: f64 = (0..row).map(|column| self.cell(row, column) * weights[column]).sum();
            weight * (2.0 * (self.right[row] - before) - self.cell(row, row) * weight)
        };
        weights.iter().enumerate().map(of).sum()
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn weights_follow_the_distance_and_noise_gets_next_to_none() {
        let evidence =
            |distance, terms: [f64; 2]| Evidence { distance, terms: terms.into(), ..Evidence::default() };
        let examples = Examples::drawn(2000, |random| {
            let (distance, terms) = (random.uniform(0.0, 3.0), [random.normal(), random.normal()]);
            (evidence(distance, terms), distance * terms[0] + 0.3 * random.normal())
        });
        let truths = Vec::from_iter(examples.all.iter().map(|example| example.truth));
        let (ridge, out_of_fold) = Ridge::fit(&examples, &truths, &[1.0; 2000]).unwrap();
        for distance in [0.5, 1.5, 2.8] {
            assert_abs_diff_eq!(ridge.at(&evidence(distance, [1.0, 0.0])), distance, epsilon = 0.05);
            assert_abs_diff_eq!(ridge.at(&evidence(distance, [0.0, 1.0])), 0.0, epsilon = 0.05);
        }
        let squares: f64 = truths.iter().zip(out_of_fold).map(|(truth, found)| (truth - found).powi(2)).sum();
        assert_abs_diff_eq!((squares / 2000.0).sqrt(), 0.3, epsilon = 0.02);
        assert!(Ridge::fit(&examples, &[0.0; 2000], &[1.0; 2000]).is_none());
    }
}
