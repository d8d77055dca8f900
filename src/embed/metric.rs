//! The slow part of a context of neighbours, which can be kept while its points change.

use crate::predict::Indexed;
use crate::{Device, Error, Model, Points, Predictor, Result};

/// How a model of neighbours measures distance: the scales and directions that suit some points.
///
/// Fitting it is the slow part of making a context. It needs no device, so another thread can do that and hand it to
/// [`Context::set_metric`](super::Context::set_metric). The default measures all x columns in one unit.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Metric {
    /// The linear map of x for each output, as a matrix of `[dimensions, dimensions]`.
    pub(super) maps: Vec<Vec<f64>>,
}

impl Metric {
    /// Returns the metric that [`Network::context_from`](super::Network::context_from) would fit to these points. It
    /// blocks, and uses rayon's threads.
    pub fn fit(model: &Model, points: Points) -> Result<Self> {
        if model.config().aggregate != crate::Aggregate::Neighbours {
            return Err(Error::Unsupported {
                call: "Metric::fit",
                instead: "use a model of neighbours, such as general",
            });
        }
        Ok(Self::of(Predictor::new(&Device::cpu(), model)?.encode(points)?.indices()))
    }

    /// Returns the metric that these indices were built with.
    pub(super) fn of(indices: &[Indexed]) -> Self {
        Self { maps: indices.iter().map(|indexed| indexed.index.survey.map.clone()).collect() }
    }
}
