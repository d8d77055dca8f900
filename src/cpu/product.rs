//! Matrix products with a bias, ReLU or mask fused in.
//!
//! Wide layers go to the `gemm-f32` crate, which packs and blocks them for the cache. A layer that fits the cache as it
//! is gains nothing from packing, and goes through the register tile here, which also saves the passes over the output.

use pulp::{Scalar128b, Simd};

use super::simd::{arch, multiply_add};

/// The size of `columns` and `depth` above which the right matrix outgrows the cache, so that packing it pays.
const WIDE: usize = 256;

/// The product `output[rows, columns] = finish(start + left[rows, depth] right[depth, columns])`, where `columns` is a
/// multiple of 4.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub left: &'a [f32],
    /// Floats from one row of `left` to the next, and from one step of depth to the next.
    pub left_strides: [usize; 2],
    pub right: &'a [f32],
    pub right_stride: usize,
    pub start: Start<'a>,
    pub finish: Finish<'a>,
}

/// The values that a product is added to.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    Zero,
    /// The values that the output holds already.
    Output,
    /// One row, such as a bias, that is added to every row.
    Row(&'a [f32]),
}

/// The function that is applied to each value of the result.
#[derive(Clone, Copy)]
pub enum Finish<'a> {
    Nothing,
    Relu,
    /// The result is zero wherever this matrix, which has the output's stride, is not positive.
    Mask(&'a [f32]),
}

impl Product<'_> {
    /// Computes the product into `output`, whose rows start `stride` floats apart.
    pub fn run(self, output: &mut [f32], stride: usize) {
        if self.rows == 0 || self.columns == 0 {
            return;
        }
        self.check_bounds(output.len(), stride);
        let task = Task { product: self, output: output.as_mut_ptr(), stride };
        if self.columns.min(self.depth).min(4 * self.rows) > WIDE {
            self.run_packed(output, stride);
        } else {
            arch().dispatch(task);
        }
    }

    /// Panics unless every matrix is large enough. This makes the unchecked accesses below safe.
    fn check_bounds(&self, output: usize, stride: usize) {
        let reach = (self.rows - 1) * stride + self.columns;
        assert!(self.columns.is_multiple_of(4) && self.columns <= stride && reach <= output);
        assert!(!matches!(self.start, Start::Row(row) if row.len() < self.columns));
        assert!(!matches!(self.finish, Finish::Mask(mask) if mask.len() < reach));
        if let Some(last) = self.depth.checked_sub(1) {
            assert!((self.rows - 1) * self.left_strides[0] + last * self.left_strides[1] < self.left.len());
            assert!(last * self.right_stride + self.columns <= self.right.len());
        }
    }

    /// Computes the product with `gemm-f32`, and applies the bias and the finish in separate passes.
    fn run_packed(self, output: &mut [f32], stride: usize) {
        let Self { rows, columns, depth, .. } = self;
        if let Start::Row(row) = self.start {
            (0..rows).for_each(|index| output[index * stride..][..columns].copy_from_slice(&row[..columns]));
        }
        let ([left_row, left_depth], keep) =
            (self.left_strides.map(|s| s as isize), !matches!(self.start, Start::Zero));
        let (left, right, right_stride) =
            (self.left.as_ptr(), self.right.as_ptr(), self.right_stride as isize);
        // The kernel writes by columns, so it is given the transposed product: output^T = right^T left^T.
        // SAFETY: `check_bounds` has passed for these sizes and strides, and the output is borrowed uniquely.
        #[rustfmt::skip]
        unsafe {
            gemm_f32::gemm::f32::get_gemm_fn()(
                columns, rows, depth,
                output.as_mut_ptr(), stride as isize, 1, keep,
                right, right_stride, 1,
                left, left_row, left_depth,
                1.0, 1.0, false, false, false, gemm_common::Parallelism::None,
            );
        };
        for index in 0..rows {
            let row = output[index * stride..][..columns].iter_mut();
            match self.finish {
                Finish::Nothing => {}
                Finish::Relu => row.for_each(|value| *value = if *value < 0.0 { 0.0 } else { *value }),
                Finish::Mask(mask) => row.zip(&mask[index * stride..]).for_each(|(value, &gate)| {
                    *value = if gate > 0.0 { *value } else { 0.0 };
                }),
            }
        }
    }
}

/// A product whose bounds have been checked against `output`.
struct Task<'a> {
    product: Product<'a>,
    output: *mut f32,
    stride: usize,
}

impl pulp::WithSimd for Task<'_> {
    type Output = ();

    /// Covers the columns with the widest tiles that the registers hold, then with narrower ones.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let mut column = 0;
        if S::F32_LANES >= 4 {
            if S::REGISTER_COUNT >= 32 {
                column = self.panels::<S, 6, 4>(simd, column);
            }
            column = self.panels::<S, 6, 2>(simd, column);
            column = self.panels::<S, 8, 1>(simd, column);
        }
        #[cfg(target_arch = "x86_64")]
        if S::F32_LANES >= 8
            && let Some(avx2) = pulp::x86::V3::try_new()
        {
            column = self.panels::<_, 8, 1>(avx2, column);
            self.panels::<_, 8, 1>(pulp::x86::V3_128b(avx2), column);
            return;
        }
        column = self.panels::<_, 4, 2>(Scalar128b, column);
        self.panels::<_, 8, 1>(Scalar128b, column);
    }
}

impl Task<'_> {
    /// Runs tiles of `ROWS` by `VECTORS` from `column` on while they fit, and returns the first column that remains.
    #[inline(always)]
    fn panels<S: Simd, const ROWS: usize, const VECTORS: usize>(&self, simd: S, mut column: usize) -> usize {
        while column + VECTORS * S::F32_LANES <= self.product.columns {
            for row in (0..self.product.rows).step_by(ROWS) {
                // SAFETY: the tile's columns and first row are inside the checked product.
                unsafe { self.tile::<S, ROWS, VECTORS>(simd, row, column) };
            }
            column += VECTORS * S::F32_LANES;
        }
        column
    }

    /// Computes one tile in registers. Rows past the end repeat the last row, and store the same values in the same
    /// place.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
    unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        first: usize,
        column: usize,
    ) {
        let product = &self.product;
        let zero = simd.splat_f32s(0.0);
        let (mut left_at, mut output_at) = ([0; ROWS], [0; ROWS]);
        for row in 0..ROWS {
            let index = (first + row).min(product.rows - 1);
            (left_at[row], output_at[row]) = (index * product.left_strides[0], index * self.stride + column);
        }
        // SAFETY: every offset is that of a row below `rows`, a step below `depth` and a column below `columns`.
        unsafe {
            let load = |from: *const f32, vector: usize| from.cast::<S::f32s>().add(vector).read_unaligned();
            let mut sums = [[zero; VECTORS]; ROWS];
            if let Start::Row(values) = product.start {
                for vector in 0..VECTORS {
                    let value = load(values.as_ptr().add(column), vector);
                    for row in 0..ROWS {
                        sums[row][vector] = value;
                    }
                }
            }
            for step in 0..product.depth {
                let left = product.left.as_ptr().add(step * product.left_strides[1]);
                let mut right = [zero; VECTORS];
                for vector in 0..VECTORS {
                    right[vector] =
                        load(product.right.as_ptr().add(step * product.right_stride + column), vector);
                }
                for row in 0..ROWS {
                    let factor = simd.splat_f32s(*left.add(left_at[row]));
                    for vector in 0..VECTORS {
                        sums[row][vector] = multiply_add(simd, factor, right[vector], sums[row][vector]);
                    }
                }
            }
            // Each pass is small enough to unroll. One loop with branches inside would put the sums on the stack.
            macro_rules! for_each_sum {
                (|$sum:ident, $at:ident| $new:expr) => {
                    for row in 0..ROWS {
                        for vector in 0..VECTORS {
                            let ($sum, $at) = (sums[row][vector], output_at[row] + vector * S::F32_LANES);
                            sums[row][vector] = $new;
                        }
                    }
                };
            }
            // The output is added last, so that a long running total is rounded once a product and not once a step.
            if let Start::Output = product.start {
                for_each_sum!(|sum, at| simd.add_f32s(sum, load(self.output.add(at), 0)));
            }
            // This form of ReLU lets a NaN pass through, so that it is noticed.
            if let Finish::Relu = product.finish {
                for_each_sum!(|sum, _at| simd.select_f32s(simd.less_than_f32s(sum, zero), zero, sum));
            }
            if let Finish::Mask(mask) = product.finish {
                for_each_sum!(|sum, at| {
                    simd.select_f32s(simd.greater_than_f32s(load(mask.as_ptr().add(at), 0), zero), sum, zero)
                });
            }
            for row in 0..ROWS {
                self.output.add(output_at[row]).cast::<[S::f32s; VECTORS]>().write_unaligned(sums[row]);
            }
        }
    }
}

/// Writes the transpose of `input[rows, columns]` to `output[columns, rows]`, with no gaps between its rows. Both
/// counts must be multiples of 4.
pub fn transpose(input: &[f32], stride: usize, [rows, columns]: [usize; 2], output: &mut [f32]) {
    let (input, output, stride) = (input.as_chunks::<4>().0, output.as_chunks_mut::<4>().0, stride / 4);
    for (column, lines) in output[..columns * rows / 4].chunks_exact_mut(rows).enumerate() {
        let (first, second) = lines.split_at_mut(rows / 2);
        let ((a, b), (c, d)) = (first.split_at_mut(rows / 4), second.split_at_mut(rows / 4));
        for ((((a, b), c), d), from) in
            a.iter_mut().zip(b).zip(c).zip(d).zip(input[column..].chunks(4 * stride))
        {
            [*a, *b, *c, *d] = transposed([from[0], from[stride], from[2 * stride], from[3 * stride]]);
        }
    }
}

/// Transposes a block of 4 by 4. It uses x86's shuffles explicitly, since the compiler does not find them.
#[inline(always)]
fn transposed(block: [[f32; 4]; 4]) -> [[f32; 4]; 4] {
    #[cfg(target_arch = "x86_64")]
    {
        let [mut a, mut b, mut c, mut d] = bytemuck::cast(block);
        // SAFETY: every x86-64 has SSE.
        unsafe { std::arch::x86_64::_MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d) };
        bytemuck::cast([a, b, c, d])
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::array::from_fn(|column| block.map(|line| line[column]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Small whole numbers make every path exact. The narrower instruction sets run too, whatever this machine picks.
    #[test]
    fn every_tile_and_the_packed_path_give_the_exact_product() {
        let numbers =
            |count: usize, step: usize| (0..count).map(|i| (i * step % 7) as f32 - 3.0).collect::<Vec<_>>();
        for (rows, columns, depth) in [(1, 4, 0), (5, 12, 3), (7, 124, 9), (13, 64, 1), (67, 260, 257)] {
            let stride = columns + 4;
            let (left, right) = (numbers(rows * depth, 3), numbers(depth * columns, 5));
            let (before, mask) = (numbers(rows * stride, 2), numbers(rows * stride, 4));
            let ends = [
                (Start::Zero, Finish::Mask(&mask)),
                (Start::Output, Finish::Nothing),
                (Start::Row(&mask), Finish::Relu),
            ];
            for (start, finish) in ends {
                let (left_strides, right_stride) = ([depth, 1], columns);
                let product = Product {
                    rows,
                    columns,
                    depth,
                    left: &left,
                    left_strides,
                    right: &right,
                    right_stride,
                    start,
                    finish,
                };
                let expected: Vec<f32> =
                    (0..rows * stride).map(|at| by_hand(&product, &before, at, stride)).collect();
                let check = |run: &dyn Fn(&mut [f32])| {
                    let mut output = before.clone();
                    run(&mut output);
                    assert_eq!(output, expected, "{rows} x {columns} x {depth}");
                };
                let task = |output: &mut [f32]| Task { product, output: output.as_mut_ptr(), stride };
                check(&|output| product.run(output, stride));
                check(&|output| pulp::Scalar.vectorize(task(output)));
                #[cfg(target_arch = "x86_64")]
                if let Some(avx2) = pulp::x86::V3::try_new() {
                    check(&|output| Simd::vectorize(avx2, task(output)));
                }
            }
        }
    }

    fn by_hand(product: &Product, before: &[f32], at: usize, stride: usize) -> f32 {
        let (row, column) = (at / stride, at % stride);
        if column >= product.columns {
            return before[at];
        }
        let term =
            |step| product.left[row * product.depth + step] * product.right[step * product.columns + column];
        let sum: f32 = (0..product.depth).map(term).sum();
        match (product.start, product.finish) {
            (Start::Row(bias), _) => (sum + bias[column]).max(0.0),
            (_, Finish::Mask(mask)) if mask[at] <= 0.0 => 0.0,
            (Start::Output, _) => sum + before[at],
            _ => sum,
        }
    }
}
