//! Choosing where the work runs.

use std::fmt;

use crate::backend::Backend;
use crate::cpu::CpuBackend;
use crate::gpu::{self, Gpu, GpuBackend};
use crate::model::{Model, parameters};
use crate::plan::Plan;
use crate::{Error, Result};

/// The CPU back end or one GPU. It displays as its name. Clones share the device.
#[derive(Debug, Clone)]
pub struct Device(Option<Gpu>);

impl Device {
    /// The CPU back end, on rayon's threads.
    pub fn cpu() -> Self {
        Self(None)
    }

    /// A device by the command line's words:
    /// - `auto`: the best hardware GPU that opens, else the CPU back end, which is far faster than a software adapter;
    /// - `gpu`: the best adapter, software included;
    /// - `cpu`;
    /// - anything else: the best adapter whose displayed name contains it, in any letter case.
    ///
    /// It blocks, so in a browser use [`cpu`](Self::cpu) or the recorded API.
    pub fn select(choice: &str) -> Result<Self> {
        let wanted = choice.trim().to_lowercase();
        if wanted == "cpu" {
            return Ok(Self::cpu());
        }
        let adapters = gpu::adapters();
        if wanted == "auto" {
            let mut hardware = adapters.iter().filter(|adapter| gpu::is_hardware(&adapter.get_info()));
            return Ok(Self(hardware.find_map(|adapter| Gpu::open(adapter).ok())));
        }
        let names: Vec<String> = adapters.iter().map(|adapter| gpu::describe(&adapter.get_info())).collect();
        match names.iter().position(|name| wanted == "gpu" || name.to_lowercase().contains(&wanted)) {
            Some(index) => Ok(Self(Some(Gpu::open(&adapters[index])?))),
            None if wanted == "gpu" => {
                Err(Error::NoDevice(format!("no GPU adapter was found: {}", gpu::REMEDY)))
            }
            None => {
                let known: String = names.iter().map(|name| format!(", {name}")).collect();
                Err(Error::NoDevice(format!(
                    "no device is called {choice:?}; there are auto, gpu, cpu{known}"
                )))
            }
        }
    }

    /// Every GPU adapter, best first, each opened or with the reason why it cannot be. It blocks.
    pub fn gpus() -> Vec<Result<Self>> {
        gpu::adapters().iter().map(|adapter| Gpu::open(adapter).map(Self::from)).collect()
    }

    /// What to install where a GPU is not found.
    pub const DRIVER_ADVICE: &str = gpu::REMEDY;

    /// What the driver says of the GPU, if this is one.
    pub fn adapter_info(&self) -> Option<wgpu::AdapterInfo> {
        self.0.as_ref().map(|gpu| gpu.device.adapter_info())
    }

    /// Whether this is a GPU and no software adapter, so that `auto` may take it.
    pub fn is_hardware_gpu(&self) -> bool {
        self.adapter_info().is_some_and(|info| gpu::is_hardware(&info))
    }

    /// Whether the WGSL kernels run here, on hardware or on a software adapter.
    pub fn is_gpu(&self) -> bool {
        self.0.is_some()
    }
}

impl From<Gpu> for Device {
    fn from(gpu: Gpu) -> Self {
        Self(Some(gpu))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.0, rayon::current_num_threads()) {
            (Some(gpu), _) => formatter.write_str(&gpu::describe(&gpu.device.adapter_info())),
            (None, 1) => formatter.write_str("CPU (1 thread)"),
            (None, threads) => write!(formatter, "CPU ({threads} threads)"),
        }
    }
}

/// The GPU behind a device, if it is one.
pub fn gpu_of(device: &Device) -> Option<&Gpu> {
    device.0.as_ref()
}

/// Puts a model's weights on a device.
pub fn backend(device: &Device, model: &Model) -> Result<Box<dyn Backend>> {
    let plan = Plan::new(model.config());
    match &device.0 {
        None => Ok(Box::new(CpuBackend::new(plan, parameters(model)))),
        Some(gpu) => Ok(Box::new(GpuBackend::new(gpu, plan, parameters(model))?)),
    }
}
