//! The eight covariance kernels and their derivatives. Each kernel is one lane of a vector.

use std::array::from_fn;
use std::f32::consts::LN_2;

use crate::cpu::simd::{Wide, half_to_the};
use crate::model::neighbours::{KERNELS, SETTING_SCALE, SETTINGS};

/// One value for each of the eight kernels.
pub type Lanes = Wide<KERNELS>;
pub const ONE: Lanes = Wide([1.0; KERNELS]);

/// Eight kernels of the form `k(r) = constant + share (1 + round a) e^-a + (1 + r² / (8 smooth²))^-4`, where
/// `a = r / rough`.
#[derive(Clone, Copy)]
pub struct Kernels {
    /// The factor `1 / (rough ln 2)`. It counts a distance in halvings, since `e^-a = 2^-(a / ln 2)`.
    per_rough: Lanes,
    /// The factor `1 / (8 smooth²)`.
    per_smooth: Lanes,
    pub(super) share: Lanes,
    pub(super) noise: Lanes,
    pub(super) constant: Lanes,
    pub(super) round: Lanes,
    pub(super) jitter: f32,
}

impl Kernels {
    /// Makes the kernels from their learned parameters, which are `[SETTINGS, KERNELS]`.
    pub fn new(parameters: &[f32], jitter: f32) -> Self {
        let [rough, smooth, share, noise, constant, odds] =
            from_fn(|setting| (Lanes::load(&parameters[setting * KERNELS..]) * SETTING_SCALE).map(f32::exp));
        Self {
            per_rough: (rough * LN_2).recip(),
            per_smooth: (smooth * smooth * 8.0).recip(),
            share,
            noise,
            constant,
            round: odds / (odds + 1.0),
            jitter,
        }
    }

    /// Returns the variance of one reading: k(0), the jitter and the noise.
    #[inline(always)]
    pub(super) fn variance(&self) -> Lanes {
        (self.constant + self.share + 1.0) * (1.0 + self.jitter) + self.noise
    }

    /// Returns the variance among repeated readings at one place: the jitter and the noise.
    #[inline(always)]
    pub(super) fn nugget(&self) -> Lanes {
        (self.constant + self.share + 1.0) * self.jitter + self.noise
    }

    /// Returns the variance of the mean of `1 / weight` readings, of which any two lie `distance` apart.
    #[inline(always)]
    pub(super) fn variance_of_mean<const FUSED: bool>(&self, weight: f32, distance: f32) -> Lanes {
        let between = self.at::<FUSED>(distance) + (self.constant + self.share + 1.0) * self.jitter;
        self.variance() * weight + between * (1.0 - weight)
    }

    /// Returns a lower bound on the Cholesky pivot of a mean of `1 / weight` readings. Only rounding can take a pivot
    /// below it.
    #[inline(always)]
    pub(super) fn least_pivot(&self, weight: f32) -> Lanes {
        (self.noise * weight + self.variance() * self.jitter) * 0.5
    }

    /// Returns `a / ln 2`, `e^-a`, and the fourth root of the smooth part.
    #[inline(always)]
    fn parts<const FUSED: bool>(&self, distance: f32) -> [Lanes; 3] {
        let (distance, halvings) = (ONE * distance, self.per_rough * distance);
        let squared = (distance * distance).map(|square| if square < 1e6 { square } else { 1e6 });
        [
            halvings,
            halvings.map(half_to_the::<FUSED>),
            self.per_smooth.multiply_add::<FUSED>(squared, ONE).recip(),
        ]
    }

    /// Returns k at this distance.
    #[inline(always)]
    pub(super) fn at<const FUSED: bool>(&self, distance: f32) -> Lanes {
        let [halvings, decay, u] = self.parts::<FUSED>(distance);
        let rough = (self.share * self.round * LN_2).multiply_add::<FUSED>(halvings, self.share);
        decay.multiply_add::<FUSED>(rough, (u * u).multiply_add::<FUSED>(u * u, self.constant))
    }

    /// Returns the derivatives of k at this distance for the settings. The last lacks its factor `round (1 - round)`.
    #[inline(always)]
    pub(super) fn slopes<const FUSED: bool>(&self, distance: f32) -> [Lanes; SETTINGS] {
        let [halvings, decay, u] = self.parts::<FUSED>(distance);
        let (a, decay) = (halvings * LN_2, decay * self.share);
        let rough = self.round * a + 1.0;
        [
            decay * a * (rough - self.round),
            (u * u) * (u * u) * (ONE - u) * 8.0,
            decay * rough,
            Lanes::ZERO,
            self.constant,
            decay * a,
        ]
    }
}
