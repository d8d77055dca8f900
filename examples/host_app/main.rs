//! A wgpu app with a CNP inside: its compute shader makes the context, and its render pass draws the mean and a band of
//! two standard deviations from the results. It is all one submit, and only the picture leaves the GPU.
//!
//!     cargo run --release --example host_app -- band.png

use cnp_wgpu::embed::Network;
use cnp_wgpu::{Model, wgpu};
use wgpu::{BufferUsages, TextureFormat, TextureUsages};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SIZE: wgpu::Extent3d = wgpu::Extent3d { width: 768, height: 432, depth_or_array_layers: 1 };
const POINTS: u32 = 12;

fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or("band.png".into());
    std::fs::write(&path, to_png(&frame()?)?)?;
    println!("wrote {path}");
    Ok(())
}

/// The picture, as RGBA.
fn frame() -> Result<Vec<u8>> {
    let adapter = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let shared = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
    let [points, places, results] =
        [2 * POINTS, SIZE.width, 2 * SIZE.width].map(|floats| buffer(&device, 4 * floats, shared));
    let pixels =
        buffer(&device, 4 * SIZE.width * SIZE.height, BufferUsages::MAP_READ | BufferUsages::COPY_DST);

    let network = Network::new(&device, &Model::built_in("gp-rbf")?)?;
    let context = network.context();

    let mut encoder = device.create_command_encoder(&Default::default());
    simulate(&device, &mut encoder, [&points, &places]);
    network.encode(&mut encoder, &context, points.slice(..))?;
    network.decode(&mut encoder, &context, places.slice(..), results.slice(..))?;
    let picture = draw(&device, &mut encoder, [&points, &results]);

    let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * SIZE.width), ..Default::default() };
    encoder.copy_texture_to_buffer(
        picture.as_image_copy(),
        wgpu::TexelCopyBufferInfo { buffer: &pixels, layout },
        SIZE,
    );
    encoder.map_buffer_on_submit(&pixels, wgpu::MapMode::Read, .., drop);
    queue.submit([encoder.finish()]);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    Ok(pixels.get_mapped_range(..)?.to_vec())
}

fn simulate(device: &wgpu::Device, encoder: &mut wgpu::CommandEncoder, buffers: [&wgpu::Buffer; 2]) {
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::include_wgsl!("simulate.wgsl")),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &bind(device, &pipeline.get_bind_group_layout(0), buffers), &[]);
    pass.dispatch_workgroups(SIZE.width.div_ceil(64), 1, 1);
}

fn draw(
    device: &wgpu::Device,
    encoder: &mut wgpu::CommandEncoder,
    buffers: [&wgpu::Buffer; 2],
) -> wgpu::Texture {
    let (module, format) =
        (&device.create_shader_module(wgpu::include_wgsl!("draw.wgsl")), TextureFormat::Rgba8Unorm);
    let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(format.into())],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    });
    let picture = device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: SIZE,
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC,
        view_formats: &[],
    });
    let view = &picture.create_view(&Default::default());
    let attachment = wgpu::RenderPassColorAttachment {
        view,
        depth_slice: None,
        resolve_target: None,
        ops: Default::default(),
    };
    let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(attachment)],
        ..Default::default()
    });
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &bind(device, &pipeline.get_bind_group_layout(0), buffers), &[]);
    pass.draw(0..3, 0..1);
    picture
}

fn buffer(device: &wgpu::Device, bytes: u32, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: bytes.into(),
        usage,
        mapped_at_creation: false,
    })
}

fn bind(
    device: &wgpu::Device,
    layout: &wgpu::BindGroupLayout,
    buffers: [&wgpu::Buffer; 2],
) -> wgpu::BindGroup {
    let entries = &[0, 1].map(|binding| wgpu::BindGroupEntry {
        binding,
        resource: buffers[binding as usize].as_entire_binding(),
    });
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
}

fn to_png(pixels: &[u8]) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, SIZE.width, SIZE.height);
    encoder.set_color(png::ColorType::Rgba);
    encoder.write_header()?.write_image_data(pixels)?;
    Ok(file)
}

#[test]
fn the_band_is_wider_in_the_gap_than_among_the_points_gpu() {
    let pixels = frame().expect("`scripts/test` installs a software adapter if there is none");
    let band_at = |x: f32| {
        let column = pixels.as_chunks::<4>().0[((x + 2.0) / 4.0 * SIZE.width as f32) as usize..].iter();
        column.step_by(SIZE.width as usize).filter(|pixel| **pixel != [255; 4]).count()
    };
    let (among, gap) = (band_at(-1.1), band_at(0.3));
    assert!(among > 0 && gap > 2 * among, "{among} and {gap} pixels");
    assert!(to_png(&pixels).unwrap().starts_with(b"\x89PNG"));
}
