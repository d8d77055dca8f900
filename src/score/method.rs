//! Names the methods that are scored, and defines what a baseline must provide.

use super::case::Case;
use super::tally::Score;
use crate::Normal;
use crate::baselines::Known;
use crate::predict::Limits;

/// A way to predict that is scored: the model, or one of the baselines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Model,
    /// The model with an empty context.
    NoContext,
    Interpolation,
    NearestNeighbours,
    FittedGp,
    /// The Gaussian process that a synthetic curve was drawn from.
    ExactGp,
    LabelCounts,
    LastValue,
    LastCycle,
}

impl Method {
    /// Returns the method's name in the text of a report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::NoContext => "no context",
            Self::Interpolation => "interpolation",
            Self::NearestNeighbours => "nearest neighbours",
            Self::FittedGp => "fitted GP",
            Self::ExactGp => "exact GP",
            Self::LabelCounts => "label counts",
            Self::LastValue => "last value",
            Self::LastCycle => "last cycle",
        }
    }
}

/// A baseline's predictions of one output at the targets of one case.
pub enum BaselinePredictions {
    /// A point prediction at each target.
    Values(Vec<f64>),
    /// A normal distribution at each target.
    Normals(Vec<Normal>),
    /// Each label's probability, the same at every target.
    Shares(Vec<f64>),
}

impl BaselinePredictions {
    /// Scores the prediction at one target. An angle's true value is first moved by whole turns to lie nearest to it.
    pub(super) fn score(&self, target: usize, truth: f64, limits: Limits) -> Score {
        match self {
            Self::Values(values) => Score::of_value(values[target], limits.near(truth, values[target])),
            Self::Normals(normals) => {
                Score::of_number(&normals[target].into(), limits.near(truth, normals[target].mean()))
            }
            Self::Shares(shares) => Score::of_class(shares, truth as usize),
        }
    }
}

/// A set of baselines that the model is compared with.
pub trait Baselines: Sync {
    /// Returns every baseline's predictions for the case of this `index`, given the `context` of one output.
    fn guess(
        &self,
        index: usize,
        case: &Case,
        output: usize,
        context: &Known,
    ) -> Vec<(Method, BaselinePredictions)>;
}
