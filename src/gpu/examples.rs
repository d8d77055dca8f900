//! What the hidden lines of rustdoc examples call, in place of an app's own set-up.

use wgpu::util::DeviceExt;
use wgpu::{Buffer, BufferUsages};

use crate::{Device, Result, device};

/// Opens the best GPU adapter, and returns its device and queue.
pub fn open() -> Result<(wgpu::Device, wgpu::Queue)> {
    let selected = Device::select("gpu")?;
    let gpu = device::gpu_of(&selected).expect("`gpu` never falls back");
    Ok((gpu.device.clone(), gpu.queue.clone()))
}

/// Returns a buffer of these floats that can be copied from and to.
pub fn buffer(device: &wgpu::Device, floats: &[f32]) -> Buffer {
    let (contents, usage) = (bytemuck::cast_slice(floats), BufferUsages::COPY_SRC | BufferUsages::COPY_DST);
    device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
}
