//! What an app needs in each frame: new points, a texture, and the times of our passes.

use cnp_wgpu::embed::{Context, MISSING, Metric, Network, Options, Readback};
use cnp_wgpu::wgpu::{self, CommandEncoder};
use cnp_wgpu::{Model, Points, Random};

use super::{assert_close, buffer, count, encoder, finish, gpu, poisoned};

const PLACES: [f32; 6] = [1.0, 2.0, 5.5, 0.5, 9.0, 9.5];

fn general(outputs: &[&str]) -> Model {
    Model::general().with_columns(&["east", "north"], outputs).unwrap()
}

/// Ridges that run askew, so that the metric matters.
fn survey(points: usize, outputs: usize, seed: u64) -> (Vec<f64>, Vec<f64>) {
    let mut random = Random::new(seed, 0);
    let x = Vec::from_iter((0..2 * points).map(|_| random.uniform(0.0, 10.0)));
    let value = |x: &[f64], output: usize| (x[0] + 0.3 * x[1] + output as f64).sin() + seed as f64;
    let y = x.chunks(2).flat_map(|x| (0..outputs).map(move |output| value(x, output))).collect();
    (x, y)
}

fn decode(network: &Network, context: &Context, mut encoder: CommandEncoder, at: &[f32]) -> Vec<f32> {
    let (at, results) = (buffer(at), poisoned(at.len() / 2 * network.result_floats()));
    network.decode(&mut encoder, context, at.slice(..), results.slice(..)).unwrap();
    finish(encoder, results.slice(..))
}

#[test]
fn an_update_equals_a_new_context_and_creates_nothing_until_it_outgrows_its_own_gpu() {
    let model = general(&["a", "b"]);
    let (network, (x, y)) = (Network::new(&gpu().device, &model).unwrap(), survey(300, 2, 0));
    let mut context = network.context_from(Points { x: &x, y: &y }).unwrap();
    let (fitted, created) = (context.metric().clone(), network.counts().created);
    let first = decode(&network, &context, encoder(), &PLACES);
    for (seed, points) in [(1, 310), (2, 0), (3, 1), (4, 40), (0, 300)] {
        let ((x, y), mut encoder) = (survey(points, 2, seed), encoder());
        network.update(&mut encoder, &mut context, Points { x: &x, y: &y }).unwrap();
        let found = decode(&network, &context, encoder, &PLACES);
        assert_eq!(count(&context) as usize, points);
        match points {
            0 => assert_eq!(found, [MISSING; 12]),
            1 => assert!((found[0] - y[0] as f32).abs() < 0.01, "{found:?}"),
            300 => assert_eq!(found, first),
            _ => assert!((found[0] - 1.6f32.sin() - seed as f32).abs() < 0.2, "{found:?}"),
        }
    }
    assert_eq!((network.counts().created, context.metric()), (created, &fitted));

    // A metric from another thread, for more points than there is room for.
    let (x, y) = survey(3000, 2, 5);
    let points = Points { x: &x, y: &y };
    let metric =
        std::thread::scope(|scope| scope.spawn(|| Metric::fit(&model, points)).join()).unwrap().unwrap();
    let expected = decode(&network, &network.context_from(points).unwrap(), encoder(), &PLACES);
    for mut context in [context, network.context()] {
        let mut encoder = encoder();
        context.set_metric(metric.clone());
        network.update(&mut encoder, &mut context, points).unwrap();
        assert_eq!(decode(&network, &context, encoder, &PLACES), expected);
    }
}

#[test]
fn updates_in_one_encoder_take_effect_in_order_gpu() {
    let network = Network::new(&gpu().device, &general(&["a"])).unwrap();
    let (mut context, mut encoder, at, results) =
        (network.context(), encoder(), buffer(&[0.0; 2]), poisoned(12));
    for turn in 0..6 {
        network.update(&mut encoder, &mut context, Points { x: &[0.0; 2], y: &[1.0 + turn as f64] }).unwrap();
        network.decode(&mut encoder, &context, at.slice(..), results.slice(8 * turn..)).unwrap();
    }
    context.set_metric(Metric::fit(&Model::general(), Points::default()).unwrap());
    assert!(network.update(&mut encoder, &mut context, Points::default()).is_err());
    let means = Vec::from_iter(finish(encoder, results.slice(..)).into_iter().step_by(2));
    assert_close(&means, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 1e-3);
}

fn texture([width, height]: [u32; 2], format: wgpu::TextureFormat) -> wgpu::Texture {
    gpu().device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: wgpu::TextureUsages::COPY_DST | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
    })
}

#[test]
fn a_texture_gets_the_rows_that_decode_gives_gpu() {
    const SIZE: [u32; 2] = [45, 11];
    const LINE_FLOATS: usize = 256;
    for (outputs, format) in
        [(&["a"][..], wgpu::TextureFormat::Rg32Float), (&["a", "b"], wgpu::TextureFormat::Rgba32Float)]
    {
        let mut options = Options::default();
        options.chunk_rows = 130;
        let network = Network::with_options(&gpu().device, &general(outputs), &options).unwrap();
        let ((x, y), target) = (survey(60, outputs.len(), 0), texture(SIZE, format));
        let (context, canvas) =
            (network.context_from(Points { x: &x, y: &y }).unwrap(), network.canvas(&target).unwrap());
        assert!(network.canvas(&texture(SIZE, wgpu::TextureFormat::Rgba8Unorm)).is_err());

        let (mut encoder, lines, created) = (encoder(), poisoned(LINE_FLOATS * 11), network.counts().created);
        network.draw(&mut encoder, &context, &canvas, [0.0; 2], [1.0; 2]).unwrap();
        network.draw(&mut encoder, &context, &canvas, [-1.0, 8.0], [0.25, -0.5]).unwrap();
        assert_eq!(network.counts().created, created);
        let layout =
            wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * LINE_FLOATS as u32), ..Default::default() };
        encoder.copy_texture_to_buffer(
            target.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer: &lines, layout },
            target.size(),
        );
        let lines = finish(encoder, lines.slice(..));
        let found = Vec::from_iter(
            lines.chunks(LINE_FLOATS).flat_map(|line| &line[..45 * network.result_floats()]).copied(),
        );

        let at = (0..11 * 45)
            .flat_map(|cell| [-0.875 + 0.25 * (cell % 45) as f32, 7.75 - 0.5 * (cell / 45) as f32]);
        assert_eq!(found, decode(&network, &context, super::encoder(), &Vec::from_iter(at)));
    }
}

#[test]
fn passes_write_timestamps_and_pipelines_use_the_apps_cache_gpu() {
    let adapter = cnp_wgpu::internal::gpu::adapters().remove(0);
    let required_features =
        adapter.features() & (wgpu::Features::TIMESTAMP_QUERY | wgpu::Features::PIPELINE_CACHE);
    let descriptor = wgpu::DeviceDescriptor { required_features, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    let mut options = Options::default();
    // SAFETY: the cache starts with no data.
    options.pipeline_cache = required_features.contains(wgpu::Features::PIPELINE_CACHE).then(|| unsafe {
        device.create_pipeline_cache(&wgpu::PipelineCacheDescriptor {
            label: None,
            data: None,
            fallback: true,
        })
    });
    if options.pipeline_cache.is_some() {
        // Only a cache that is used can be found to belong to another device.
        let (other, _) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
        assert!(Network::with_options(&other, &Model::gp_rbf(), &options).is_err());
    }
    let network = Network::with_options(&device, &Model::gp_rbf(), &options).unwrap();

    let queries = device.create_query_set(&wgpu::QuerySetDescriptor {
        label: None,
        ty: wgpu::QueryType::Timestamp,
        count: 5,
    });
    let (context, points) =
        (network.context(), cnp_wgpu::internal::gpu::examples::buffer(&device, &[0.5; 200]));
    let mut encoder = device.create_command_encoder(&Default::default());
    let (outcome, written) = network.timed(&queries, 0..5, || {
        (0..3).try_for_each(|_| network.extend(&mut encoder, &context, points.slice(..)))
    });
    assert_eq!((outcome, written), (Ok(()), 0..4));
    let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
    let ticks = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 32,
        usage,
        mapped_at_creation: false,
    });
    encoder.resolve_query_set(&queries, 0..4, &ticks, 0);
    let [mut times, mut counts] = [8, 1].map(|words| Readback::new(&device, words));
    times.request(&mut encoder, ticks.slice(..)).unwrap();
    counts.request(&mut encoder, context.count()).unwrap();
    queue.submit([encoder.finish()]);
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    assert_eq!(counts.take_counts().unwrap(), Some(vec![300]));
    let ticks: Vec<u64> = bytemuck::pod_collect_to_vec(&times.take_counts().unwrap().unwrap());
    assert!(ticks[0] < ticks[1] && ticks[2] < ticks[3], "{ticks:?}");
}
