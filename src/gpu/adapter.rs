//! Finding and opening adapters, for callers who bring no device.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, OnceLock};

use wgpu::{DeviceType, ErrorFilter};

use super::{Kernels, Tiles, tuned_tiles};
use crate::{Error, Result};

/// The advice that is given when no adapter is found.
pub const REMEDY: &str = if cfg!(target_os = "linux") {
    "install your GPU's Vulkan driver (on Debian or Ubuntu, mesa-vulkan-drivers covers AMD, Intel and software); \
     WSL has none that will do, so there use a build for Windows"
} else {
    "install or update your GPU's driver"
};

/// A device that this crate has opened, with its queue and kernels.
#[derive(Debug, Clone)]
pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub kernels: Arc<Kernels>,
    /// A speed in operations a second, which tests set to size the submits in place of the measured speed.
    pub fixed_rate: Option<f64>,
    /// The reason why the device was lost, once it has been.
    lost: Arc<OnceLock<String>>,
}

impl Gpu {
    /// Opens a device with the adapter's own limits on buffers and workgroup memory, and with coherent storage if the
    /// adapter offers it.
    pub fn open(adapter: &wgpu::Adapter) -> Result<Self> {
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("cnp"),
            required_features: adapter.features() & wgpu::Features::MEMORY_DECORATION_COHERENT,
            required_limits: required_limits(&adapter.limits()),
            ..Default::default()
        };
        Self::open_with(adapter, &descriptor)
    }

    /// Opens a device with the features and limits that `descriptor` asks for.
    pub fn open_with(adapter: &wgpu::Adapter, descriptor: &wgpu::DeviceDescriptor) -> Result<Self> {
        let (device, queue) = pollster::block_on(adapter.request_device(descriptor)).map_err(|cause| {
            Error::NoDevice(format!("{} does not open: {cause}", describe(&adapter.get_info())))
        })?;
        let lost = Arc::new(OnceLock::new());
        let report = Arc::clone(&lost);
        device.set_device_lost_callback(move |reason, message| {
            report.get_or_init(|| if message.is_empty() { format!("{reason:?}") } else { message });
        });
        let tiles = tuned_tiles(&device).unwrap_or_else(|| Tiles::for_device(&device));
        let kernels = Arc::new(Kernels::new(&device, tiles));
        Ok(Self { device, queue, kernels, fixed_rate: None, lost })
    }

    /// Returns a handle to the same device that uses other tiles, and so has pipelines and counts of its own.
    pub fn with_tiles(&self, tiles: Tiles) -> Self {
        Self { kernels: Arc::new(Kernels::new(&self.device, tiles)), ..self.clone() }
    }

    /// Runs `work`, and turns a lost device or an error that wgpu would panic on into an `Err`.
    pub fn guarded<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let lost = || self.lost.get().map_or(Ok(()), |cause| Err(Error::DeviceLost(cause.clone())));
        lost()?;
        let filters = [ErrorFilter::OutOfMemory, ErrorFilter::Internal, ErrorFilter::Validation];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        // wgpu reports a device that dies during a wait by calling back and then panicking.
        let outcome = catch_unwind(AssertUnwindSafe(work));
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        if !errors.is_empty() || !matches!(outcome, Ok(Ok(_))) {
            // The callback for a lost device runs on a poll.
            let _ = catch_unwind(AssertUnwindSafe(|| self.device.poll(wgpu::PollType::Poll)));
        }
        lost()?;
        match errors.last() {
            Some(error) => {
                Err(Error::Gpu(error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")))
            }
            None => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
        }
    }

    /// Waits until one submit has finished or, given `None`, until all have.
    pub fn wait(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<()> {
        let waited = self.device.poll(wgpu::PollType::Wait { submission_index, timeout: None });
        waited.map(drop).map_err(|cause| Error::Gpu(cause.to_string()))
    }
}

/// Calls a macro with the names of the limits that must be at least wgpu's defaults for the kernels to run.
macro_rules! used_limits {
    ($call:ident) => {
        $call!(
            max_storage_buffers_per_shader_stage,
            max_storage_buffer_binding_size,
            max_buffer_size,
            max_compute_invocations_per_workgroup,
            max_compute_workgroup_size_x,
            max_compute_workgroup_storage_size,
            max_compute_workgroups_per_dimension
        )
    };
}
pub(crate) use used_limits;

/// Returns the limits to request. Those that the kernels use are as high as is offered, and at least wgpu's defaults.
/// The others never exceed what is offered, so they cannot get an adapter refused.
fn required_limits(offered: &wgpu::Limits) -> wgpu::Limits {
    let defaults = wgpu::Limits::default();
    macro_rules! insist {
        ($($limit:ident),*) => { wgpu::Limits { $($limit: defaults.$limit.max(offered.$limit),)* ..defaults.clone().or_worse_values_from(offered) } };
    }
    used_limits!(insist)
}

/// Returns every Vulkan, Metal and DX12 adapter, best first. `WGPU_BACKEND` narrows the search.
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

/// Returns whether an adapter is anything but a software driver on the CPU.
pub fn is_hardware(info: &wgpu::AdapterInfo) -> bool {
    info.device_type != DeviceType::Cpu
}

/// Returns an adapter's name and graphics API, for messages.
pub fn describe(info: &wgpu::AdapterInfo) -> String {
    format!("{} ({:?}{})", info.name, info.backend, if is_hardware(info) { "" } else { ", software" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_limits_in_use_can_get_an_adapter_refused() {
        let offered =
            wgpu::Limits { max_texture_dimension_2d: 4096, max_color_attachments: 4, ..Default::default() };
        assert!(required_limits(&offered).check_limits(&offered));
        let roomy = wgpu::Limits { max_storage_buffer_binding_size: 1 << 31, ..Default::default() };
        assert_eq!(required_limits(&roomy), roomy);
        let offered = wgpu::Limits { max_compute_invocations_per_workgroup: 128, ..offered };
        assert!(!required_limits(&offered).check_limits(&offered));
    }
}
