//! Defines the unit of scoring: one context, and the targets that are predicted from it.

use super::provenance::Provenance;
use crate::{Episode, Query};

/// One split of a series into a context and the targets to score.
pub struct Case {
    /// The series, window or batch that the case belongs to. Standard errors are taken over these groups, and the cases
    /// must come in order of group.
    pub group: usize,
    /// The weight of each of the case's values in the mean scores.
    pub weight: f64,
    /// The context and the targets, without helpers.
    pub episode: Episode,
    /// The episode with the helpers' values after each x. Only the model is given this.
    pub helped: Option<Episode>,
    /// Where the targets lie in the table that was given to `eval`. Cases from other sources have `None`.
    pub provenance: Option<Provenance>,
}

impl Case {
    /// Returns a case of weight 1, with no helpers and no provenance.
    pub fn new(group: usize, episode: Episode) -> Self {
        Self { group, weight: 1.0, episode, helped: None, provenance: None }
    }

    /// Records where in a table the case's targets come from.
    pub fn with_provenance(self, provenance: Provenance) -> Self {
        Self { provenance: Some(provenance), ..self }
    }

    /// Moves the episode, whose rows of x have `width` values, to `helped`. The baselines' `episode` keeps only the
    /// first `columns` values of each row.
    pub fn set_helpers_apart(&mut self, columns: usize, width: usize) {
        let helped = std::mem::take(&mut self.episode);
        let without_helpers =
            |x: &[f64]| x.chunks(width).flat_map(|x| &x[..columns]).copied().collect::<Vec<_>>();
        self.episode.push_context(&without_helpers(helped.context().x), helped.context().y);
        self.episode.push_target(&without_helpers(helped.targets().x), helped.targets().y);
        self.helped = Some(helped);
    }

    /// Returns what the model is asked, which includes any helpers.
    pub(super) fn query(&self) -> Query<'_> {
        self.helped.as_ref().unwrap_or(&self.episode).query()
    }
}
