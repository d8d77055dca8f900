//! Curves drawn from Gaussian processes, under the protocols of the CNP literature.

use std::f64::consts::PI;

use crate::statistics::{cholesky, dot};
use crate::{Episode, Random, Source};

/// The standard deviation of the noise on every published protocol's points.
pub const NOISE: f64 = 0.02;

/// A family of correlation functions.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kernel {
    Rbf,
    Matern52,
    Matern32,
    Exponential,
    Periodic { period: f64 },
}

impl Kernel {
    /// Returns the correlation of two points at this distance, for the length scale `length`.
    pub fn correlation(self, distance: f64, length: f64) -> f64 {
        let d = distance.abs() / length;
        match self {
            Self::Rbf => (-0.5 * d * d).exp(),
            Self::Matern52 => (1.0 + 5f64.sqrt() * d + 5.0 / 3.0 * d * d) * (-5f64.sqrt() * d).exp(),
            Self::Matern32 => (1.0 + 3f64.sqrt() * d) * (-3f64.sqrt() * d).exp(),
            Self::Exponential => (-d).exp(),
            Self::Periodic { period } => (-2.0 * ((PI * distance / period).sin() / length).powi(2)).exp(),
        }
    }
}

/// Returns one draw of `size` Gaussian values with zero mean and this covariance.
pub fn sample(size: usize, covariance: impl Fn(usize, usize) -> f64, random: &mut Random) -> Vec<f64> {
    let factor = cholesky(size, covariance);
    let noise: Vec<f64> = (0..size).map(|_| random.normal()).collect();
    (0..size).map(|row| dot(&factor[row * (row + 1) / 2..][..=row], &noise[..=row])).collect()
}

/// The process that one curve of a published protocol was drawn from.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Process {
    kernel: Kernel,
    length: f64,
    scale: f64,
}

impl Process {
    /// Returns the covariance of two points at this distance. For a point with itself, it includes the noise.
    pub fn covariance(self, distance: f64, same_point: bool) -> f64 {
        let noise = if same_point { NOISE * NOISE } else { 0.0 };
        self.scale * self.scale * self.kernel.correlation(distance, self.length) + noise
    }
}

/// A family of generated curves, with the sizes of context and targets that go with it. `docs/model.md` tabulates them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// The one RBF process of DeepMind's CNP notebook.
    Notebook,
    /// RBF processes of varied length and scale.
    Rbf,
    /// Matern 5/2 processes of varied length and scale.
    Matern,
    /// Periodic processes of varied length, scale and period.
    Periodic,
    /// A mix of kernels, trends, noise and spacings, for the `curves` model.
    Mixed,
    /// Fields and records of one to four dimensions, for the `general` model. It needs neighbours, and is for training
    /// only.
    Fields,
}

/// A curve of a protocol, with the process that it was drawn from. `Mixed` and `Fields` have no single process.
pub struct Curve {
    pub episode: Episode,
    pub process: Option<Process>,
}

/// Returns a batch of curves to score, whose targets are the points outside the context. Under a published protocol
/// they all have the same sizes.
pub fn batch(protocol: Protocol, random: &mut Random, series: usize) -> Vec<Episode> {
    protocol.curves(random, series).into_iter().map(|curve| curve.episode).collect()
}

impl Protocol {
    /// Every protocol.
    pub const ALL: &[Self] =
        &[Self::Notebook, Self::Rbf, Self::Matern, Self::Periodic, Self::Mixed, Self::Fields];

    /// Returns the protocol's name in lower case, as the command line takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Notebook => "notebook",
            Self::Rbf => "rbf",
            Self::Matern => "matern",
            Self::Periodic => "periodic",
            Self::Mixed => "mixed",
            Self::Fields => "fields",
        }
    }

    /// Returns the least and greatest number of context points. It does not apply to `Fields`.
    pub(crate) fn context_sizes(self) -> [usize; 2] {
        match self {
            Self::Notebook => [3, 9],
            Self::Mixed => super::curves::CONTEXT_SIZES,
            _ => [3, 46],
        }
    }

    /// Returns a [`batch`] with the process of each curve.
    pub(crate) fn curves(self, random: &mut Random, series: usize) -> Vec<Curve> {
        if self == Self::Mixed {
            return (0..series)
                .map(|_| Curve { episode: super::curves::draw(random), process: None })
                .collect();
        }
        if self == Self::Fields {
            return (0..series)
                .map(|_| Curve { episode: super::fields::draw(random), process: None })
                .collect();
        }
        let [least, most] = self.context_sizes();
        let context = random.integer(least, most);
        let targets =
            if self == Self::Notebook { random.integer(2, 9) } else { random.integer(3, 49 - context) };
        (0..series).map(|_| self.curve(random, context, targets)).collect()
    }

    fn curve(self, random: &mut Random, context: usize, targets: usize) -> Curve {
        let (length, scale) = match self {
            Self::Notebook => (0.4, 1.0),
            _ => (random.uniform(0.1, 0.6), random.uniform(0.1, 1.0)),
        };
        let kernel = match self {
            Self::Matern => Kernel::Matern52,
            Self::Periodic => Kernel::Periodic { period: random.uniform(0.1, 0.5) },
            _ => Kernel::Rbf,
        };
        let x: Vec<f64> = (0..context + targets).map(|_| random.uniform(-2.0, 2.0)).collect();
        let process = Process { kernel, length, scale };
        let y = sample(x.len(), |i, j| process.covariance(x[i] - x[j], i == j), random);
        let mut episode = Episode::default();
        episode.push_context(&x[..context], &y[..context]);
        episode.push_target(&x[context..], &y[context..]);
        Curve { episode, process: Some(process) }
    }
}

/// Draws curves to train on. The notebook's recipe shares sizes within a batch and scores the context too. The others
/// draw sizes for each series, which lowers the gradient's variance.
impl Source for Protocol {
    fn draw(&self, random: &mut Random) -> Episode {
        batch(*self, random, 1).swap_remove(0)
    }

    fn draw_batch(&self, random: &mut Random, series: usize) -> Vec<Episode> {
        if *self != Self::Notebook {
            return (0..series).map(|_| self.draw(random)).collect();
        }
        let mut episodes = batch(*self, random, series);
        for episode in &mut episodes {
            let (x, y) = (episode.context().x.to_vec(), episode.context().y.to_vec());
            episode.push_target(&x, &y);
        }
        episodes
    }
}
