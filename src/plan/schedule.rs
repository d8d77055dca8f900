//! Cuts a batch into visits that fit a back end's memory, over series and within a long one.

use std::borrow::Cow;
use std::ops::Range;

use super::{Matrix, Plan, READ, READ_BACK, WRITE, WRITE_BACK};
use crate::batch::Batch;
use crate::neighbours::links;

/// The most context rows, target rows and series that one visit can hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capacity {
    pub context: usize,
    pub targets: usize,
    pub series: usize,
}

/// Which phases a visit runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// The visit runs every phase, on whole series.
    Whole,
    /// The visit adds a chunk of a long series' context to its sums.
    Write,
    /// A chunk of a long series' targets reads the sums, and in training adds to their gradient.
    Read,
    /// A chunk of a long series' context is encoded again, to take the sums' gradient back into the encoder.
    WriteBack,
}

impl Part {
    /// Returns the indices of the phases to run, in order.
    pub fn phases(self, training: bool) -> &'static [usize] {
        match (self, training) {
            (Self::Whole, true) => &[WRITE, READ, READ_BACK, WRITE_BACK],
            (Self::Whole, false) => &[WRITE, READ],
            (Self::Write, _) => &[WRITE],
            (Self::Read, true) => &[READ, READ_BACK],
            (Self::Read, false) => &[READ],
            (Self::WriteBack, _) => &[WRITE, WRITE_BACK],
        }
    }

    /// Returns whether a visit that continues another adds to this phase's result instead of replacing it.
    pub fn adds_in(self, phase: usize) -> bool {
        matches!((self, phase), (Self::Write, WRITE) | (Self::Read, READ_BACK))
    }

    /// Cuts this part of one series into visits that fit `capacity`. There is one visit even with no rows, so that the
    /// part's result is always set.
    pub fn visits(self, batch: &Batch, series: usize, capacity: Capacity) -> Vec<Visit> {
        let series = series..series + 1;
        let (rows, most) = match self {
            Self::Read => (batch.target_rows(series.clone()), capacity.targets),
            _ => (batch.context_rows(series.clone()), capacity.context),
        };
        let visit = |chunk: usize| {
            let start = rows.start + chunk * most;
            let rows = start..rows.end.min(start + most);
            let (context, targets) = if self == Self::Read { (0..0, rows) } else { (rows, 0..0) };
            Visit { part: self, series: series.clone(), context, targets, continues: chunk > 0 }
        };
        (0..rows.len().div_ceil(most).max(1)).map(visit).collect()
    }
}

/// The series and rows of a batch that a back end holds in its buffers at one time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Visit {
    pub part: Part,
    pub series: Range<usize>,
    pub context: Range<usize>,
    pub targets: Range<usize>,
    /// Whether the visit before was of the same series and part, so that this one adds to its result.
    pub continues: bool,
}

impl Visit {
    /// Returns the numbers of context rows, target rows and series.
    pub fn counts(&self) -> [usize; 3] {
        [self.context.len(), self.targets.len(), self.series.len()]
    }

    /// Returns each of the plan's input matrices that the batch has, with the visit's rows of it.
    pub fn inputs<'a>(&self, plan: &Plan, batch: &'a Batch) -> Vec<(Matrix, Cow<'a, [f32]>)> {
        let part = |matrix: Matrix, values: &'a [f32], rows: &Range<usize>| {
            (matrix, Cow::Borrowed(&values[rows.start * matrix.stride..rows.end * matrix.stride]))
        };
        let mut inputs = vec![part(plan.context, &batch.context, &self.context)];
        match plan.anchors {
            Some(anchors) => {
                let rows = links::gather(plan.neighbours(), batch, self.targets.clone());
                inputs.extend([plan.targets, anchors].into_iter().zip(rows.map(Cow::Owned)));
            }
            None => inputs.push(part(plan.targets, &batch.targets, &self.targets)),
        }
        inputs.extend((!batch.truth.is_empty()).then(|| part(plan.truth, &batch.truth, &self.targets)));
        inputs
    }

    /// Returns [`Batch::starts`] for the visit's series, counted from the visit's first rows.
    pub fn starts(&self, batch: &Batch) -> impl Iterator<Item = [usize; 2]> {
        let within = |row: usize, rows: &Range<usize>| row.clamp(rows.start, rows.end) - rows.start;
        let starts = batch.starts[self.series.start..=self.series.end].iter();
        starts.map(move |start| [within(start[0], &self.context), within(start[1], &self.targets)])
    }
}

/// Cuts a batch into visits, in the order in which they must run. A visit takes no further series once it has `enough`
/// rows.
pub fn schedule(batch: &Batch, capacity: Capacity, enough: usize, training: bool) -> Vec<Visit> {
    let whole = |series: Range<usize>| Visit {
        part: Part::Whole,
        context: batch.context_rows(series.clone()),
        targets: batch.target_rows(series.clone()),
        series,
        continues: false,
    };
    let fits = |visit: &Visit| {
        let [context, targets, series] = visit.counts();
        context <= capacity.context && targets <= capacity.targets && series <= capacity.series
    };
    let (mut visits, mut next) = (Vec::new(), 0);
    while next < batch.series() {
        let mut visit = whole(next..next + 1);
        if !fits(&visit) {
            let parts = &[Part::Write, Part::Read, Part::WriteBack][..if training { 3 } else { 2 }];
            visits.extend(parts.iter().flat_map(|part| part.visits(batch, next, capacity)));
            next += 1;
            continue;
        }
        while visit.series.end < batch.series() && visit.context.len() + visit.targets.len() < enough {
            let longer = whole(next..visit.series.end + 1);
            if !fits(&longer) {
                break;
            }
            visit = longer;
        }
        next = visit.series.end;
        visits.push(visit);
    }
    visits
}
