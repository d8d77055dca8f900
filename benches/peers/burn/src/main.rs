//! Times the notebook network, as the paper writes it, on Burn's wgpu back end.
//!
//! `burn-peer SECONDS train:64x8x16 predict:1x10x400 ...` prints one JSON object a workload, with
//! the seconds a call took in each sample. Uploads count, and so does a prediction's readback.

use std::time::Instant;

use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, GradientsParams};
use burn::prelude::*;
use burn::tensor::activation::{relu, softplus};

const WIDTH: usize = 128;
const FLOOR: f32 = 0.1;
/// A million rows of activations are past a binding's limit, so prediction goes in chunks.
const CHUNK_ROWS: usize = 50_000;
/// Calls are grouped into samples this long, so that the wait for the device is not what is timed.
const SAMPLE_SECONDS: f64 = 0.05;
/// Calls after the first still fuse, compile and tune further kernels.
const WARM_UP: usize = 4;

#[derive(Module, Debug)]
struct Cnp {
    encoder: Vec<Linear>,
    decoder: Vec<Linear>,
}

fn mlp(layers: &[Linear], input: Tensor<2>) -> Tensor<2> {
    let (last, hidden) = layers.split_last().expect("an MLP has layers");
    last.forward(hidden.iter().fold(input, |rows, layer| relu(layer.forward(rows))))
}

impl Cnp {
    fn new(device: &Device) -> Self {
        let layers = |sizes: &[usize]| {
            sizes.windows(2).map(|pair| LinearConfig::new(pair[0], pair[1]).init(device)).collect()
        };
        Self {
            encoder: layers(&[2, WIDTH, WIDTH, WIDTH, WIDTH]),
            decoder: layers(&[WIDTH + 1, WIDTH, WIDTH, 2]),
        }
    }

    /// `[series * n, 2]` to the sum of each series' representations, `[series, 1, WIDTH]`.
    fn encode(&self, context: Tensor<2>, series: usize) -> Tensor<3> {
        let n = context.dims()[0] / series;
        mlp(&self.encoder, context).reshape([series, n, WIDTH]).sum_dim(1)
    }

    /// `[series, 1, WIDTH]` and `[series * m, 1]` to mean and sigma, each `[series * m, 1]`.
    fn decode(&self, r: Tensor<3>, x: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
        let (series, rows) = (r.dims()[0], x.dims()[0]);
        let r = r.expand([series, rows / series, WIDTH]).reshape([rows, WIDTH]);
        let out = mlp(&self.decoder, Tensor::cat(vec![r, x], 1));
        (out.clone().narrow(1, 0, 1), softplus(out.narrow(1, 1, 1), 1.0) * (1.0 - FLOOR) + FLOOR)
    }
}

fn values(count: usize, rate: f32) -> Vec<f32> {
    (0..count).map(|i| 2.0 * (i as f32 * rate).sin()).collect()
}

fn upload(values: &[f32], columns: usize, device: &Device) -> Tensor<2> {
    Tensor::from_data(TensorData::new(values.to_vec(), [values.len() / columns, columns]), device)
}

fn training([series, n, m]: [usize; 3], device: &Device) -> Box<dyn FnMut()> {
    let device = device.clone().autodiff();
    let (context, x, y) = (values(series * n * 2, 0.7), values(series * m, 1.3), values(series * m, 2.1));
    let mut model = Cnp::new(&device);
    let mut adam = AdamConfig::new().init();
    Box::new(move || {
        let r = model.encode(upload(&context, 2, &device), series) / n as f32;
        let (mean, sigma) = model.decode(r, upload(&x, 1, &device));
        let z = (upload(&y, 1, &device) - mean) / sigma.clone();
        let loss = (z.clone() * z * 0.5 + sigma.log()).mean();
        let gradients = GradientsParams::from_grads(loss.backward(), &model);
        model = adam.step(1e-4, model.clone(), gradients);
    })
}

fn prediction([series, n, m]: [usize; 3], device: &Device) -> Box<dyn FnMut()> {
    assert_eq!(series, 1, "the prediction workloads have one series");
    let (device, model) = (device.clone(), Cnp::new(device));
    let (context, x) = (values(n * 2, 0.7), values(m, 1.3));
    Box::new(move || {
        let sums = context.chunks(CHUNK_ROWS * 2).map(|rows| model.encode(upload(rows, 2, &device), 1));
        let r = sums.reduce(|a, b| a + b).expect("the context has points") / n as f32;
        let outputs = x.chunks(CHUNK_ROWS).map(|rows| {
            let (mean, sigma) = model.decode(r.clone(), upload(rows, 1, &device));
            Tensor::cat(vec![mean, sigma], 1)
        });
        let data = Tensor::cat(outputs.collect(), 0).into_data();
        assert!(data.iter::<f32>().all(f32::is_finite), "Burn predicted a value that is not finite");
    })
}

/// Seconds a call, one figure a sample. The first calls, which can take minutes, are never timed.
fn measure(call: &mut dyn FnMut(), device: &Device, budget: f64) -> Vec<f64> {
    let mut sample = |calls: usize| {
        let start = Instant::now();
        (0..calls).for_each(|_| call());
        device.sync().expect("the device runs the work");
        start.elapsed().as_secs_f64() / calls as f64
    };
    sample(WARM_UP);
    let first = sample(1);
    if first > 5.0 {
        return vec![first];
    }
    let calls = (SAMPLE_SECONDS / first).ceil() as usize;
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.is_empty() || start.elapsed().as_secs_f64() < budget {
        samples.push(sample(calls));
    }
    samples
}

fn main() {
    const USAGE: &str = "usage: burn-peer SECONDS (train|predict):SERIESxCONTEXTxTARGETS...";
    let mut arguments = std::env::args().skip(1);
    let budget: f64 = arguments.next().and_then(|text| text.parse().ok()).expect(USAGE);
    let device = Device::wgpu(DeviceKind::DefaultDevice);
    let tuning = if cfg!(feature = "autotune") { "autotune" } else { "no autotune" };
    let setup = format!("Burn 0.22.1, wgpu, f32, fusion, {tuning}");
    for workload in arguments {
        let (task, shape) = workload.split_once(':').expect(USAGE);
        let sizes: Vec<usize> = shape.split('x').map(|size| size.parse().expect(USAGE)).collect();
        let sizes = sizes.try_into().expect(USAGE);
        let mut call = match task {
            "train" => training(sizes, &device),
            "predict" => prediction(sizes, &device),
            _ => panic!("{USAGE}"),
        };
        let seconds = measure(&mut call, &device, budget);
        let adapter = device.identity().map(|identity| identity.name);
        let row = serde_json::json!({
            "runner": "Burn", "device": adapter, "setup": setup, "shape": workload, "seconds": seconds,
        });
        println!("{row}");
    }
}
