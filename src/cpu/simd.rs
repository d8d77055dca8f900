//! Vector arithmetic, with the instruction set chosen at run time.

use std::any::TypeId;
use std::array::from_fn;
use std::ops::{Add, Deref, DerefMut, Div, Mul, Neg, Sub};
use std::sync::LazyLock;

use pulp::{Arch, Scalar128b, Simd};

/// Compiles `$body` once for each instruction set and runs the best. What it calls must be `#[inline(always)]`.
macro_rules! vectorised {
    ($body:expr) => {
        $crate::cpu::simd::dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorised;

/// Runs `body` under the instruction set in use.
///
/// The bound makes the closure `FnOnce` itself. Otherwise it would be called through a shim that is not inlined, and
/// would run on the baseline instructions.
#[inline(always)]
pub fn dispatch<T>(body: impl FnOnce() -> T) -> T {
    arch().dispatch(body)
}

/// Returns the processor's best instruction set, unless `CNP_SIMD` asks for `none` or, on x86, for `avx2`.
#[inline(always)]
pub fn arch() -> Arch {
    static ARCH: LazyLock<Arch> =
        LazyLock::new(|| match std::env::var("CNP_SIMD").map(|name| name.to_lowercase()).as_deref() {
            Ok("none") => Arch::Scalar,
            #[cfg(target_arch = "x86_64")]
            Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
            _ => Arch::new(),
        });
    *ARCH
}

/// Returns the name of the instruction set in use.
pub fn instruction_set() -> &'static str {
    match arch() {
        Arch::Scalar => "none",
        #[cfg(target_arch = "x86_64")]
        Arch::V3(_) => "AVX2",
        _ if cfg!(target_arch = "x86_64") => "AVX-512",
        _ => "128 bits",
    }
}

/// Returns whether the instruction set in use has a fused multiply-add. Without one, fusing would call `fmaf` for each
/// lane.
pub fn can_fuse() -> bool {
    cfg!(target_arch = "aarch64") || (cfg!(target_arch = "x86_64") && !matches!(arch(), Arch::Scalar))
}

/// Runs `$body` as [`vectorised`] does, with a constant that says whether [`Wide::multiply_add`] may fuse.
macro_rules! fused {
    ($fused:ident, $body:expr) => {
        if $crate::cpu::simd::can_fuse() {
            const $fused: bool = true;
            $crate::cpu::simd::vectorised!($body)
        } else {
            const $fused: bool = false;
            $body
        }
    };
}
pub(crate) use fused;

/// Returns `a b + c`. It is fused only if every processor with this instruction set can fuse it.
#[inline(always)]
pub fn multiply_add<S: Simd>(simd: S, a: S::f32s, b: S::f32s, c: S::f32s) -> S::f32s {
    let is_portable = TypeId::of::<S>() == TypeId::of::<Scalar128b>();
    if cfg!(target_arch = "wasm32") || (is_portable && !cfg!(target_arch = "aarch64")) {
        simd.add_f32s(simd.mul_f32s(a, b), c)
    } else {
        simd.mul_add_e_f32s(a, b, c)
    }
}

/// A vector of floats that starts on a cache line, since a vector load across two lines costs double.
#[derive(Clone, Default)]
pub struct Floats(Vec<Line>);

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([f32; 16]);

impl Floats {
    /// Makes room for at least `len` values. New ones are zero.
    pub fn grow(&mut self, len: usize) {
        self.0.resize(self.0.len().max(len.div_ceil(16)), Line([0.0; 16]));
    }

    /// Copies `values` to the start, and grows if they do not fit.
    pub fn store(&mut self, values: &[f32]) {
        self.grow(values.len());
        self[..values.len()].copy_from_slice(values);
    }
}

impl Deref for Floats {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Floats {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// Adds `values` to `sums`, element by element, as far as the shorter goes.
#[inline(always)]
pub fn add_to(sums: &mut [f32], values: &[f32]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += value;
    }
}

/// N floats under elementwise operators, which the compiler keeps in vector registers.
#[derive(Clone, Copy)]
pub struct Wide<const N: usize>(pub [f32; N]);

macro_rules! operator {
    ($trait:ident, $method:ident) => {
        impl<const N: usize> $trait for Wide<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for lane in 0..N {
                    self.0[lane] = self.0[lane].$method(other.0[lane]);
                }
                self
            }
        }

        impl<const N: usize> $trait<f32> for Wide<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(Self([other; N]))
            }
        }
    };
}
operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl<const N: usize> Default for Wide<N> {
    fn default() -> Self {
        Self::ZERO
    }
}

impl<const N: usize> Neg for Wide<N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self * -1.0
    }
}

impl<const N: usize> Wide<N> {
    pub const ZERO: Self = Self([0.0; N]);

    /// Returns the first `N` of `values`.
    #[inline(always)]
    pub fn load(values: &[f32]) -> Self {
        Self(*values.first_chunk().expect("a whole vector"))
    }

    /// Overwrites the first `N` of `values`.
    #[inline(always)]
    pub fn store(self, values: &mut [f32]) {
        values[..N].copy_from_slice(&self.0);
    }

    /// Returns `N` values that lie `stride` apart, from the first on.
    #[inline(always)]
    pub fn gather(values: &[f32], stride: usize) -> Self {
        let values = &values[..=(N - 1) * stride];
        Self(from_fn(|lane| values[lane * stride]))
    }

    #[inline(always)]
    pub fn map(mut self, function: impl Fn(f32) -> f32) -> Self {
        for lane in &mut self.0 {
            *lane = function(*lane);
        }
        self
    }

    /// Returns `self * factor + term`, with one rounding if `FUSED`.
    #[inline(always)]
    pub fn multiply_add<const FUSED: bool>(mut self, factor: Self, term: Self) -> Self {
        for lane in 0..N {
            self.0[lane] = scalar_multiply_add::<FUSED>(self.0[lane], factor.0[lane], term.0[lane]);
        }
        self
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        Self([1.0; N]) / self
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.map(f32::sqrt)
    }

    #[inline(always)]
    pub fn max(mut self, other: Self) -> Self {
        for lane in 0..N {
            self.0[lane] = if self.0[lane] > other.0[lane] { self.0[lane] } else { other.0[lane] };
        }
        self
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        self.0.iter().sum()
    }

    #[inline(always)]
    pub fn at_least_zero(self) -> Self {
        self.map(|value| if value > 0.0 { value } else { 0.0 })
    }
}

#[inline(always)]
fn scalar_multiply_add<const FUSED: bool>(a: f32, b: f32, c: f32) -> f32 {
    if FUSED { a.mul_add(b, c) } else { a * b + c }
}

/// Returns `2^-x` for `x >= 0`, with a relative error below 3e-7. The result is never below 2^-60, so that no product
/// with it is denormal.
#[inline(always)]
pub fn half_to_the<const FUSED: bool>(x: f32) -> f32 {
    const ROUND: f32 = 12_582_912.0;
    // These are the Taylor coefficients of e^(rest ln 2), from the higher powers down.
    const TERMS: [f32; 6] =
        [1.333_355_8e-3, 9.618_129e-3, 5.550_411e-2, 0.240_226_5, std::f32::consts::LN_2, 1.0];
    let bounded = if x < 60.0 { x } else { 60.0 };
    let shifted = ROUND - bounded;
    let rest = (ROUND - shifted) - bounded;
    let mut series = 1.540_353e-4;
    for term in TERMS {
        series = scalar_multiply_add::<FUSED>(series, rest, term);
    }
    f32::from_bits((shifted.to_bits() << 23).wrapping_add(series.to_bits()))
}

/// Returns the natural logarithm of a positive, normal number, in a form that vectorises. The error is below 3e-7 times
/// the larger of 1 and the result's size.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    // x = 2^whole m, with m from √½ to √2, and ln m = 2 atanh((m - 1) / (m + 1)).
    let whole = (x.to_bits() as i32).wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits(x.to_bits().wrapping_sub((whole << 23) as u32));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = 2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0)));
    // The last term passes on a NaN or an infinity.
    whole as f32 * std::f32::consts::LN_2 + ratio * series + 0.0 * x
}

/// Returns `e^x` for `x <= 0`, with a relative error below 3e-7. It returns 0 from -30 down, since smaller shares would
/// make denormal products, which are many times slower.
#[inline(always)]
pub fn exp_of_negative(x: f32) -> f32 {
    // Adding 1.5 * 2^23 rounds to a whole number n and leaves it in the low bits; e^x = 2^n e^rest.
    const ROUND: f32 = 12_582_912.0;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
    let bounded = if x > -30.0 { x } else { -30.0 };
    let shifted = bounded * std::f32::consts::LOG2_E + ROUND;
    let whole = shifted - ROUND;
    let rest = bounded - whole * LN_2_HIGH - whole * LN_2_LOW;
    let series = 1.0 / 24.0 + rest * (1.0 / 120.0 + rest * (1.0 / 720.0));
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * series)));
    let power = f32::from_bits((shifted.to_bits() << 23).wrapping_add(127 << 23));
    if x > -30.0 { series * power } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use approx::abs_diff_eq;

    #[test]
    fn exp_is_as_close_as_it_claims() {
        for x in (0..3000).map(|step| step as f32 * -0.01) {
            let ratio = f64::from(super::exp_of_negative(x)) / f64::from(x).exp();
            assert!(abs_diff_eq!(ratio, 1.0, epsilon = 3e-7), "{x}: {ratio}");
        }
        assert_eq!(super::exp_of_negative(-1e30), 0.0);
    }

    #[test]
    fn powers_and_logarithms_are_as_close_as_they_claim() {
        for x in (0..6000).map(|step| step as f32 * 0.01) {
            for power in [super::half_to_the::<true>(x), super::half_to_the::<false>(x)] {
                assert!(abs_diff_eq!(f64::from(power) * f64::from(x).exp2(), 1.0, epsilon = 3e-7), "{x}");
            }
            let value = (x - 30.0).exp();
            let expected = f64::from(value).ln();
            let epsilon = 3e-7 * expected.abs().max(1.0);
            assert!(abs_diff_eq!(f64::from(super::ln(value)), expected, epsilon = epsilon), "{value}");
        }
        assert!(super::ln(f32::NAN).is_nan() && super::ln(f32::INFINITY).is_nan());
    }
}
