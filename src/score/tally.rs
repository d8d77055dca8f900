//! Scores single predictions, and takes the means of those scores with standard errors.

use serde::Serialize;

use crate::{Distribution, Predictions};

/// The central bands whose coverage is reported.
pub const BANDS: [f64; 3] = [0.5, 0.9, 0.95];
/// The number of bins in the calibration curve of a number.
const LEVEL_BINS: usize = 20;
/// The number of bins in the calibration curve of a class.
const CONFIDENCE_BINS: usize = 10;

/// A weighted mean with a cluster-robust standard error. The error comes from how groups of values differ, because the
/// values of one series are not independent. The values of a group must be added consecutively.
#[derive(Clone, Copy, Default)]
pub struct Mean {
    /// The open group, which is the one that values were last added to.
    group: usize,
    /// The open group's weighted sum s and weight w.
    open: [f64; 2],
    /// Sums over the closed groups of 1, s, w, s², s w and w².
    closed: [f64; 6],
}

/// A score and its standard error.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    /// The standard error, which is `None` where it cannot be estimated, as with only one group.
    pub standard_error: Option<f64>,
}

impl Mean {
    /// Adds a value to a group. NaN stands for no value, and is skipped.
    pub fn add(&mut self, group: usize, weight: f64, value: f64) {
        if value.is_nan() {
            return;
        }
        if group != self.group {
            *self = Self { group, open: [0.0; 2], closed: self.sums() };
        }
        self.open = [self.open[0] + weight * value, self.open[1] + weight];
    }

    /// Returns the mean and its standard error, or `None` if no value was added.
    ///
    /// With G groups, the variance of m = Σ s / Σ w is G / (G - 1) Σ (s - m w)² / (Σ w)².
    pub fn estimate(&self) -> Option<Estimate> {
        let [groups, s, w, ss, sw, ww] = self.sums();
        let value = s / w;
        let variance = (ss - 2.0 * value * sw + value * value * ww) * groups / (groups - 1.0);
        let standard_error = (groups > 1.0 && variance.is_finite()).then(|| variance.max(0.0).sqrt() / w);
        (groups > 0.0).then_some(Estimate { value, standard_error })
    }

    /// Returns the sums of `closed` with the open group included.
    fn sums(&self) -> [f64; 6] {
        let [s, w] = self.open;
        let open = [f64::from(w > 0.0), s, w, s * s, s * w, w * w];
        std::array::from_fn(|i| self.closed[i] + open[i])
    }
}

/// The scores of one prediction. NaN marks a score that does not apply to its kind.
#[derive(Clone, Copy, Debug)]
pub struct Score {
    pub log_likelihood: f64,
    pub squared_error: f64,
    crps: f64,
    /// The predicted mean minus the truth.
    pub error: f64,
    /// A forecast's error, and its absolute error divided by a naive forecast's. Other predictions have NaN.
    forecast_errors: [f64; 2],
    /// The probability of the narrowest central band that holds the truth.
    level: f64,
    /// An indicator that is 1 if the likeliest label is the true one, and otherwise 0.
    pub correct: f64,
    /// The probability given to the likeliest label.
    confidence: f64,
}

impl Score {
    const NONE: Self = Self {
        log_likelihood: f64::NAN,
        squared_error: f64::NAN,
        crps: f64::NAN,
        error: f64::NAN,
        forecast_errors: [f64::NAN; 2],
        level: f64::NAN,
        correct: f64::NAN,
        confidence: f64::NAN,
    };

    /// Scores the model's prediction of a number or of a class.
    pub fn of(predictions: &Predictions, target: usize, output: usize, truth: f64) -> Self {
        match (predictions.distribution(target, output), predictions.probabilities(target, output)) {
            (Some(number), _) => Self::of_number(&number, truth),
            (_, Some(probabilities)) => Self::of_class(probabilities, truth as usize),
            _ => Self::NONE,
        }
    }

    /// Scores a point prediction, whose CRPS is its absolute error.
    pub fn of_value(guess: f64, truth: f64) -> Self {
        let error = guess - truth;
        Self { squared_error: error.powi(2), crps: error.abs(), error, ..Self::NONE }
    }

    /// Marks the score as a forecast's, so that it counts for the bias, and for MASE unless `naive_error` is NaN.
    pub fn of_forecast(self, naive_error: f64) -> Self {
        Self { forecast_errors: [self.error, self.error.abs() / naive_error], ..self }
    }

    /// Scores a predicted distribution of a number.
    pub fn of_number(number: &Distribution, truth: f64) -> Self {
        let truth = number.near(truth);
        let (log_likelihood, crps, level) =
            (number.log_density(truth), number.crps(truth), number.level(truth));
        Self { log_likelihood, crps, level, ..Self::of_value(number.mean(), truth) }
    }

    /// Scores the predicted probabilities of a class's labels. `truth` is the index of the true label.
    pub fn of_class(probabilities: &[f64], truth: usize) -> Self {
        let confidence = probabilities.iter().copied().fold(0.0, f64::max);
        Self {
            log_likelihood: probabilities[truth].max(f64::MIN_POSITIVE).ln(),
            correct: f64::from(probabilities.iter().position(|&p| p == confidence) == Some(truth)),
            confidence,
            ..Self::NONE
        }
    }
}

/// The scores of one method on one output.
#[derive(Clone, Default)]
pub struct Tally {
    pub values: usize,
    pub log_likelihood: Mean,
    pub squared_error: Mean,
    pub crps: Mean,
    pub bias: Mean,
    pub mase: Mean,
    /// The share of the values that lie in each of the [`BANDS`].
    pub coverage: [Mean; 3],
    pub accuracy: Mean,
    /// The weight of the values whose level falls in each bin.
    levels: [f64; LEVEL_BINS],
    /// The total weight in each bin of confidence, and the bin's weighted sums of confidence and of being correct.
    confidences: [[f64; 3]; CONFIDENCE_BINS],
}

impl Tally {
    /// Adds the scores of one prediction. `group` and `weight` mean what they do in [`Mean::add`].
    pub fn add(&mut self, group: usize, weight: f64, score: Score) {
        let bin = |share: f64, bins: usize| ((share * bins as f64) as usize).min(bins - 1);
        self.values += 1;
        self.log_likelihood.add(group, weight, score.log_likelihood);
        self.squared_error.add(group, weight, score.squared_error);
        self.crps.add(group, weight, score.crps);
        self.bias.add(group, weight, score.forecast_errors[0]);
        self.mase.add(group, weight, score.forecast_errors[1]);
        self.accuracy.add(group, weight, score.correct);
        if !score.level.is_nan() {
            self.levels[bin(score.level, LEVEL_BINS)] += weight;
            for (coverage, band) in self.coverage.iter_mut().zip(BANDS) {
                coverage.add(group, weight, f64::from(score.level <= band));
            }
        }
        if !score.confidence.is_nan() {
            let sums = self.confidences[bin(score.confidence, CONFIDENCE_BINS)].iter_mut();
            sums.zip([1.0, score.confidence, score.correct]).for_each(|(sum, value)| *sum += weight * value);
        }
    }

    /// Returns the root mean squared error. Its standard error follows by the delta method.
    pub fn rmse(&self) -> Option<Estimate> {
        let Estimate { value, standard_error } = self.squared_error.estimate()?;
        let value = value.sqrt();
        let standard_error =
            standard_error.map(|error| if value > 0.0 { error / (2.0 * value) } else { 0.0 });
        Some(Estimate { value, standard_error })
    }

    /// Returns the expected calibration error of a class: the gap between confidence and accuracy, averaged over the
    /// bins of confidence. Numbers have none.
    pub fn calibration_error(&self) -> Option<Estimate> {
        let total: f64 = self.confidences.iter().map(|bin| bin[0]).sum();
        let value = self.confidences.iter().map(|bin| (bin[1] - bin[2]).abs()).sum::<f64>() / total;
        (total > 0.0).then_some(Estimate { value, standard_error: None })
    }

    /// Returns pairs of a stated probability and how often it came true. The probability is that of a central band for
    /// a number, and that of the likeliest label for a class.
    pub fn calibration(&self) -> Vec<(f64, f64)> {
        let total: f64 = self.levels.iter().sum();
        if total == 0.0 {
            let filled = self.confidences.iter().filter(|bin| bin[0] > 0.0);
            return filled.map(|[weight, stated, correct]| (stated / weight, correct / weight)).collect();
        }
        let inside = |bins: usize| self.levels[..bins].iter().sum::<f64>() / total;
        (0..=LEVEL_BINS).map(|bins| (bins as f64 / LEVEL_BINS as f64, inside(bins))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn close(found: f64, expected: f64) {
        approx::assert_abs_diff_eq!(found, expected, epsilon = 1e-4);
    }

    #[test]
    fn the_standard_error_is_over_groups() {
        // Group means 2, 4 and 9, whose sample variance is 13, whatever happens inside a group.
        let mut mean = Mean::default();
        for (group, value) in [(0, 1.0), (0, 3.0), (1, 4.0), (1, 4.0), (1, f64::NAN), (7, 0.0), (7, 18.0)] {
            mean.add(group, 1.0, value);
        }
        let Estimate { value, standard_error } = mean.estimate().unwrap();
        close(value, 5.0);
        close(standard_error.unwrap(), (13.0f64 / 3.0).sqrt());
        assert_eq!(Mean::default().estimate(), None);
    }

    #[test]
    fn numbers_match_worked_values() {
        let mut tally = Tally::default();
        // The bands end at z = 0.674, 1.645 and 1.960.
        for (group, z) in [0.0, -1.0, 1.8, 2.0].into_iter().enumerate() {
            tally.add(
                group,
                1.0,
                Score::of_number(&crate::Normal::new(10.0, 2.0, false).into(), 10.0 + 2.0 * z),
            );
        }
        close(tally.log_likelihood.estimate().unwrap().value, -2.6421);
        close(tally.rmse().unwrap().value, 2.8705);
        assert_eq!(tally.coverage.map(|mean| mean.estimate().unwrap().value), [0.25, 0.5, 0.75]);
        assert_eq!([10, 18, 20].map(|i| tally.calibration()[i]), [(0.5, 0.25), (0.9, 0.5), (1.0, 1.0)]);
    }

    #[test]
    fn classes_match_worked_values() {
        let mut tally = Tally::default();
        for (probabilities, truth) in [([0.85, 0.15], 0), ([0.85, 0.15], 1), ([0.35, 0.65], 1)] {
            tally.add(0, 1.0, Score::of_class(&probabilities, truth));
        }
        close(tally.log_likelihood.estimate().unwrap().value, -0.83014);
        close(tally.accuracy.estimate().unwrap().value, 2.0 / 3.0);
        close(tally.calibration_error().unwrap().value, (0.7 + 0.35) / 3.0);
        assert_eq!(tally.calibration(), [(0.65, 1.0), (0.85, 0.5)]);
    }
}
