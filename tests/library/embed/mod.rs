//! The recorded API, on a device with wgpu's default limits. All of it needs an adapter.

mod contexts;
mod errors;
pub mod function;
mod kernels;
mod live;
mod near;
mod prediction;
mod training;

use cnp_wgpu::embed::{Context, Network};
use cnp_wgpu::internal::device::gpu_of;
use cnp_wgpu::internal::gpu::{Gpu, examples};
use cnp_wgpu::internal::reference::{cases, recorded};
use cnp_wgpu::wgpu::{Buffer, BufferSlice, CommandEncoder};
use cnp_wgpu::{Aggregate, Episode, Model, Scaling};

fn gpu() -> Gpu {
    gpu_of(&crate::support::gpu()).unwrap().clone()
}

fn encoder() -> CommandEncoder {
    gpu().device.create_command_encoder(&Default::default())
}

fn buffer(floats: &[f32]) -> Buffer {
    examples::buffer(&gpu().device, floats)
}

fn poisoned(floats: usize) -> Buffer {
    buffer(&vec![f32::NAN; floats])
}

fn finish(encoder: CommandEncoder, slice: BufferSlice) -> Vec<f32> {
    recorded::finish(&gpu(), encoder, slice).unwrap()
}

fn narrow(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f64], tolerance: f64) {
    let error = recorded::error(found, expected);
    assert!(
        error <= tolerance,
        "error {error:e}: over {tolerance:e}: {:?} for {:?}",
        &found[..found.len().min(12)],
        &expected[..expected.len().min(12)]
    );
}

/// Two x columns, and the outputs class, number, number, class.
fn mixed_model(aggregate: Aggregate, scaling: Scaling) -> Model {
    let mut config = cases::config(aggregate, 2, 2, &[3, 4]);
    config.y.rotate_right(1);
    (config.scaling, config.x[1].centre, config.x[1].spread) = (scaling, 0.3, 1.5);
    (config.y[1].centre, config.y[1].spread) = (-0.5, 0.7);
    cases::model(config, 3).unwrap()
}

/// The same columns, with three Gaussians for each number.
fn mixture_model(aggregate: Aggregate) -> Model {
    let mut config = mixed_model(aggregate, Scaling::Centred).config().clone();
    config.mixture = 3;
    cases::model(config, 3).unwrap()
}

#[test]
fn a_mixture_gives_its_mean_and_sd_gpu() {
    let model = mixture_model(Aggregate::Mean);
    let (series, network) = (Series::new(&model, [9, 20]), Network::new(&gpu().device, &model).unwrap());
    let (context, mut encoder) = (network.context(), encoder());
    network.encode(&mut encoder, &context, series.points.slice(..)).unwrap();
    series.check(encoder, &network, &context, &series.expected(&model), 2e-5);
}

/// One series of a model, in buffers.
struct Series {
    episode: Episode,
    points: Buffer,
    at: Buffer,
}

impl Series {
    fn new(model: &Model, sizes: [usize; 2]) -> Self {
        let episode = cases::episodes(model.config(), &[sizes], 4).remove(0);
        let points = buffer(&recorded::rows(model.config(), episode.context()));
        Self { points, at: buffer(&narrow(episode.targets().x)), episode }
    }

    fn expected(&self, model: &Model) -> Vec<f64> {
        recorded::results(model, self.episode.query()).unwrap()
    }

    /// Decodes after all that the encoder holds, and compares.
    #[track_caller]
    fn check(
        &self,
        mut encoder: CommandEncoder,
        network: &Network,
        context: &Context,
        expected: &[f64],
        tolerance: f64,
    ) {
        let results = poisoned(expected.len());
        network.decode(&mut encoder, context, self.at.slice(..), results.slice(..)).unwrap();
        assert_close(&finish(encoder, results.slice(..)), expected, tolerance);
    }
}

fn count(context: &Context) -> u32 {
    finish(encoder(), context.count())[0].to_bits()
}
