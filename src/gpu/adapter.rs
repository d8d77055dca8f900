//! Finding and opening adapters, for callers who bring no device.

use std::sync::{Arc, OnceLock};

use wgpu::DeviceType;

use crate::{Error, Result};

/// What to do about having no adapter.
pub const REMEDY: &str = if cfg!(target_os = "linux") {
    "install your GPU's Vulkan driver (on Debian or Ubuntu, mesa-vulkan-drivers covers AMD, Intel and software)"
} else {
    "install or update your GPU's driver"
};

/// A device of our own, with no features and wgpu's default limits.
#[derive(Debug, Clone)]
pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    lost: Arc<OnceLock<String>>,
}

impl Gpu {
    pub fn open(adapter: &wgpu::Adapter) -> Result<Self> {
        let descriptor = wgpu::DeviceDescriptor { label: Some("cnp"), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).map_err(|cause| {
            Error::NoDevice(format!("{} does not open: {cause}", describe(&adapter.get_info())))
        })?;
        let lost = Arc::new(OnceLock::new());
        let report = Arc::clone(&lost);
        device.set_device_lost_callback(move |reason, message| {
            report.get_or_init(|| if message.is_empty() { format!("{reason:?}") } else { message });
        });
        Ok(Self { device, queue, lost })
    }

    pub fn check_alive(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |cause| Err(Error::DeviceLost(cause.clone())))
    }
}

/// Every Vulkan, Metal and DX12 adapter, best first. `WGPU_BACKEND` narrows the search.
pub fn adapters() -> Vec<wgpu::Adapter> {
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Vec::new();
    }
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    });
    adapters
}

pub fn is_hardware(info: &wgpu::AdapterInfo) -> bool {
    info.device_type != DeviceType::Cpu
}

pub fn describe(info: &wgpu::AdapterInfo) -> String {
    format!("{} ({:?}{})", info.name, info.backend, if is_hardware(info) { "" } else { ", software" })
}
