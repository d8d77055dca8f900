//! The kernels alone, against their equations in f64.

use cnp_wgpu::Random;
use cnp_wgpu::embed::kernels::{Gaussian, Linear, Mean, Module};
use cnp_wgpu::internal::reference::gaussian;

use super::function::{bind, pipeline, storage};
use super::*;

fn draw(count: usize, seed: u64) -> Vec<f64> {
    let mut random = Random::new(seed, 0);
    (0..count).map(|_| f64::from(random.normal() as f32)).collect()
}

/// `cell(row, column)` for a whole matrix.
fn matrix([rows, columns]: [usize; 2], cell: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..rows * columns).map(|index| cell(index / columns, index % columns)).collect()
}

/// Records with a poisoned buffer for each result, one float too long, and compares.
#[track_caller]
fn check<const N: usize>(expected: [&[f64]; N], record: impl FnOnce(&mut CommandEncoder, [BufferSlice; N])) {
    let (buffers, mut encoder) = (expected.map(|values| poisoned(values.len() + 1)), encoder());
    record(&mut encoder, buffers.each_ref().map(|buffer| buffer.slice(..)));
    gpu().queue.submit([encoder.finish()]);
    for (buffer, expected) in buffers.iter().zip(expected) {
        let mut found = finish(super::encoder(), buffer.slice(..));
        assert!(found.pop().unwrap().is_nan());
        assert_close(&found, expected, 2e-5);
    }
}

#[test]
fn linear_forward_and_backward_gpu() {
    for (rows, inputs, outputs, relu) in
        [(0, 2, 3, false), (1, 1, 1, false), (257, 7, 13, true), (33, 130, 301, true)]
    {
        let (x, w, b) = (draw(rows * inputs, 1), draw(outputs * inputs, 2), draw(outputs, 3));
        let g = draw(rows * outputs, 4);
        let y = matrix([rows, outputs], |r, o| {
            b[o] + (0..inputs).map(|i| x[r * inputs + i] * w[o * inputs + i]).sum::<f64>()
        });
        let y: Vec<f64> = y.into_iter().map(|y| if relu { y.max(0.0) } else { y }).collect();
        let passed =
            |r: usize, o: usize| if relu && y[r * outputs + o] == 0.0 { 0.0 } else { g[r * outputs + o] };
        let d_x = matrix([rows, inputs], |r, i| (0..outputs).map(|o| passed(r, o) * w[o * inputs + i]).sum());
        let d_w = matrix([outputs, inputs], |o, i| (0..rows).map(|r| passed(r, o) * x[r * inputs + i]).sum());
        let d_b = matrix([1, outputs], |_, o| (0..rows).map(|r| passed(r, o)).sum());

        let layer = Linear::new(&gpu().device, rows, [inputs, outputs], relu).unwrap();
        let [x, w, b, g] = [&x, &w, &b, &g].map(|values| buffer(&narrow(values)));
        // Twice, since gradients must not pile up.
        for _ in 0..2 {
            check([&y, &d_x, &d_w, &d_b], |encoder, [y, d_x, d_w, d_b]| {
                layer.set_weights(encoder, w.slice(..), b.slice(..)).unwrap();
                layer.forward(encoder, x.slice(..), y).unwrap();
                layer.backward(encoder, g.slice(..), d_x, [d_w, d_b]).unwrap();
            });
        }
    }
}

#[test]
fn mean_forward_and_backward_gpu() {
    for (lengths, columns) in [(&[0][..], 1), (&[3, 0, 1, 700, 128], 5), (&[2; 300], 33)] {
        let owners: Vec<usize> =
            lengths.iter().enumerate().flat_map(|(series, &rows)| vec![series; rows]).collect();
        let (values, g) = (draw(owners.len() * columns, 1), draw(lengths.len() * columns, 2));
        let means = matrix([lengths.len(), columns], |series, column| {
            let rows = (0..owners.len()).filter(|&row| owners[row] == series);
            rows.map(|row| values[row * columns + column] / lengths[series] as f64).sum()
        });
        let d_values = matrix([owners.len(), columns], |row, column| {
            g[owners[row] * columns + column] / lengths[owners[row]] as f64
        });
        let mean = Mean::new(&gpu().device, lengths, columns).unwrap();
        check([&means, &d_values], |encoder, [means, d_values]| {
            mean.forward(encoder, buffer(&narrow(&values)).slice(..), means).unwrap();
            mean.backward(encoder, buffer(&narrow(&g)).slice(..), d_values).unwrap();
        });
    }
}

#[test]
fn gaussian_loss_and_gradient_gpu() {
    let (rows, numbers) = (259, 3);
    let (mut outputs, mut truth) = (draw(rows * 2 * numbers, 1), draw(rows * 2 * numbers, 2));
    (outputs[3], outputs[4]) = (100.0, -100.0);
    let (mut loss, mut gradient) = (vec![0.0; rows], vec![0.0; outputs.len()]);
    for index in 0..rows * numbers {
        let (row, present) = (index / numbers, index % 5 != 4);
        let mean = index + row * numbers;
        truth[2 * index + 1] = present.into();
        if present {
            let term;
            (term, [gradient[mean], gradient[mean + numbers]]) =
                gaussian(outputs[mean], outputs[mean + numbers], 0.25, truth[2 * index]);
            loss[row] += term;
        }
    }
    let head = Gaussian::new(&gpu().device, rows, numbers, 0.25).unwrap();
    let [outputs, truth] = [outputs, truth].map(|values| buffer(&narrow(&values)));
    check([&loss, &gradient], |encoder, [loss, gradient]| {
        head.run(encoder, outputs.slice(..), truth.slice(..), loss, gradient).unwrap();
    });
}

#[test]
fn a_source_runs_on_bindings_made_as_documented_gpu() {
    let pipeline = pipeline(Module::Gaussian.source());
    let mut visit = [0u32; 12];
    visit[0] = 1;
    // `a`, `b` and `output` as [offset, stride, columns, rows]; then `numbers` and `floor`.
    let mut stage = [0u32; 36];
    stage[..16].copy_from_slice([[0, 1, 1, 0], [1, 1, 1, 0], [0; 4], [2, 2, 2, 0]].as_flattened());
    (stage[22], stage[25]) = (1, 0.25f32.to_bits());
    let arena = storage(&[[0.5, -1.0, 0.0, 0.0], [2.0, 1.0, 0.0, 0.0], [f32::NAN; 4], [f32::NAN; 4]]);
    let mut encoder = encoder();
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(
        0,
        &bind(&pipeline, 0, &[(0, &storage(&visit)), (1, &storage(&stage)), (2, &arena)]),
        &[],
    );
    pass.dispatch_workgroups(1, 1, 1);
    drop(pass);
    let (loss, [d_mean, d_raw]) = gaussian(0.5, -1.0, 0.25, 2.0);
    assert_close(&finish(encoder, arena.slice(32..)), &[d_mean, d_raw, 0.0, 0.0, loss, 1.0, 0.0, 0.0], 2e-5);
}
