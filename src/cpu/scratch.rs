//! One thread's copy of the plan's buffers.

use super::simd::Floats;
use crate::batch::Batch;
use crate::plan::{Matrix, Plan, Rows, Visit};

/// The buffers in which one thread runs a visit.
#[derive(Default)]
pub struct Scratch {
    /// One buffer for each of `Plan::buffers`.
    pub(super) buffers: Vec<Floats>,
    /// The first context row and first target row of each series within the visit, and the totals last.
    pub(super) starts: Vec<[usize; 2]>,
    /// Working memory that is lent to each kernel in turn.
    pub(super) spare: [Floats; 2],
}

/// A read-only matrix whose rows start `stride` floats apart.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub values: &'a [f32],
    pub columns: usize,
    pub stride: usize,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn row(self, row: usize) -> &'a [f32] {
        &self.values[row * self.stride..][..self.columns]
    }

    /// Returns all values from one cell on. The result is empty if that cell is past the end, as the rows of an empty
    /// last series are.
    #[inline(always)]
    pub fn from(self, row: usize, column: usize) -> &'a [f32] {
        self.values.get(row * self.stride + column..).unwrap_or_default()
    }
}

impl Scratch {
    /// Copies the visit's part of the batch into the plan's input buffers.
    pub fn load(&mut self, plan: &Plan, batch: &Batch, visit: &Visit) {
        self.buffers.resize_with(plan.buffers.len(), Floats::default);
        self.starts.clear();
        self.starts.extend(visit.starts(batch));
        visit.inputs(plan, batch).iter().for_each(|(matrix, values)| self.store(*matrix, values));
    }

    /// Copies `values` to the start of the matrix's buffer.
    pub fn store(&mut self, matrix: Matrix, values: &[f32]) {
        self.buffers[matrix.buffer].store(values);
    }

    /// Returns the visit's rows of a matrix that spans a whole buffer.
    pub fn values(&self, matrix: Matrix) -> &[f32] {
        &self.buffers[matrix.buffer][..self.rows(matrix.rows) * matrix.stride]
    }

    /// Returns the visit's number of context rows, target rows or series.
    pub(super) fn rows(&self, rows: Rows) -> usize {
        let series = self.starts.len() - 1;
        if rows == Rows::Series { series } else { self.starts[series][rows as usize] }
    }

    #[inline(always)]
    pub(super) fn view(&self, matrix: Matrix) -> View<'_> {
        let values = self.buffers[matrix.buffer].get(matrix.column..).unwrap_or_default();
        View { values, columns: matrix.columns, stride: matrix.stride }
    }
}
