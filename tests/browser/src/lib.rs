//! Predicts through `embed` on the browser's WebGPU, and on the CPU back end in wasm32.

use cnp_wgpu::embed::{Network, Readback};
use cnp_wgpu::{Column, Config, Device, Model, Points, Predictor};
use wasm_bindgen::prelude::*;
use wgpu::util::DeviceExt;

const POINTS: Points = Points { x: &[-1.5, -0.6, 0.1, 0.9, 1.7], y: &[0.3, -0.8, -0.2, 0.9, 0.4] };

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &js_sys::Function, milliseconds: u32);
}

fn targets(count: u32) -> Vec<f64> {
    (0..count).map(|index| 3.0 * f64::from(index) / f64::from(count) - 1.5).collect()
}

/// Rows of `[mean, sd]` from WebGPU, then the same from the CPU back end.
#[wasm_bindgen]
pub async fn predict(name: &str) -> Result<Vec<f32>, JsError> {
    let adapter = wgpu::Instance::default().request_adapter(&Default::default()).await?;
    let (device, queue) = adapter.request_device(&Default::default()).await?;
    let buffer = |values: &[f64]| {
        let floats = Vec::from_iter(values.iter().map(|&value| value as f32));
        let (contents, usage) =
            (bytemuck::cast_slice(&floats), wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST);
        device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
    };
    let (model, at) = (Model::built_in(name)?, targets(50));
    let (network, results) = (Network::new(&device, &model)?, buffer(&vec![0.0; 2 * at.len()]));
    let (mut readback, mut encoder) =
        (Readback::new(&device, 2 * at.len()), device.create_command_encoder(&Default::default()));
    let context = if model.config().takes_any_columns() {
        network.context_from(POINTS)?
    } else {
        let (context, rows) = (network.context(), POINTS.x.iter().zip(POINTS.y).flat_map(|(&x, &y)| [x, y]));
        network.encode(&mut encoder, &context, buffer(&Vec::from_iter(rows)).slice(..))?;
        context
    };
    network.decode(&mut encoder, &context, buffer(&at).slice(..), results.slice(..))?;
    readback.request(&mut encoder, results.slice(..))?;
    queue.submit([encoder.finish()]);
    let mut found = loop {
        match readback.take()? {
            Some(found) => break found,
            None => {
                _ = wasm_bindgen_futures::JsFuture::from(js_sys::Promise::new(&mut |done, _| {
                    set_timeout(&done, 10)
                }))
                .await
            }
        }
    };
    let on_cpu = Predictor::new(&Device::cpu(), &model)?.predict(POINTS, &at)?;
    found.extend(on_cpu.numbers(0).flat_map(|normal| [normal.mean() as f32, normal.sd() as f32]));
    Ok(found)
}

/// The CPU back end's GFLOP/s on the notebook network's decoder.
#[wasm_bindgen]
pub fn speed() -> Result<f64, JsError> {
    let model = Model::new(Config::new(vec![Column::new("x")], vec![Column::new("y")]), 0)?;
    let (mut predictor, at) = (Predictor::new(&Device::cpu(), &model)?, targets(50_000));
    let mut seconds = f64::MAX;
    for _ in 0..8 {
        let start = js_sys::Date::now();
        predictor.predict(POINTS, &at)?;
        seconds = seconds.min((js_sys::Date::now() - start) / 1e3);
    }
    Ok(33_536.0 * at.len() as f64 / seconds / 1e9)
}
