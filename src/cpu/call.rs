//! What a stage's kernel is given: its inputs, its output and the weights.

use std::ops::Range;

use super::scratch::{Scratch, View};
use super::simd::Floats;
use super::weights::Weights;
use crate::plan::{Matrix, Plan};

/// The arguments of one call to a kernel. [`Op`](crate::plan::Op) lists the inputs of each kernel.
pub struct Call<'a> {
    pub plan: &'a Plan,
    pub weights: &'a Weights,
    pub(super) scratch: &'a Scratch,
    pub(super) inputs: &'a [Matrix],
    /// The output matrix, `[rows, columns]`, with no gaps between its rows.
    pub output: &'a mut [f32],
    pub rows: usize,
    pub columns: usize,
    /// Whether the kernel adds to the output instead of replacing it.
    pub accumulate: bool,
    /// The parameters' gradient so far. It is empty in prediction.
    pub gradient: &'a mut [f32],
    /// Working memory that the kernel may overwrite.
    pub spare: &'a mut [Floats; 2],
}

impl<'a> Call<'a> {
    /// Returns the stage's first `N` inputs.
    #[inline(always)]
    pub fn inputs<const N: usize>(&self) -> [View<'a>; N] {
        std::array::from_fn(|index| self.scratch.view(self.inputs[index]))
    }

    /// Returns the input at `index`, if the stage has that many.
    pub fn optional(&self, index: usize) -> Option<View<'a>> {
        self.inputs.get(index).map(|&matrix| self.scratch.view(matrix))
    }

    /// Returns each series' number, with the range of its rows in the input at position `input`.
    #[inline(always)]
    pub fn series(&self, input: usize) -> impl Iterator<Item = (usize, Range<usize>)> + use<'a> {
        let side = self.inputs[input].rows as usize;
        self.scratch.starts.windows(2).map(move |pair| pair[0][side]..pair[1][side]).enumerate()
    }
}
