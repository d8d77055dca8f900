//! Choosing where the work runs.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::backend::Backend;
use crate::cpu::CpuBackend;
use crate::fallback::{Failure, Fallback, is_the_gpus_fault};
use crate::gpu::{self, Gpu, GpuBackend};
use crate::model::{Model, parameters};
use crate::plan::Plan;
use crate::{Error, Result};

/// The CPU back end or one GPU. It displays as its name. Clones share the device.
#[derive(Debug, Clone)]
pub struct Device {
    gpu: Option<Gpu>,
    /// Only if the CPU may take over.
    failure: Option<Failure>,
    /// For large jobs, once there has been one.
    on_demand: Option<Arc<OnceLock<Device>>>,
}

/// What one core does in the third of a second that a driver takes to load and to compile the kernels.
const START_OPERATIONS: f64 = 1e10;

impl Device {
    /// The CPU back end, on rayon's threads.
    pub fn cpu() -> Self {
        Self { gpu: None, failure: None, on_demand: None }
    }

    /// The CPU, except where a [`Job`](crate::Job) trains or predicts enough to repay starting a GPU. The first such job
    /// [selects](Self::select) `auto`, and until then no driver is loaded.
    pub fn on_demand() -> Self {
        Self { on_demand: Some(Arc::default()), ..Self::cpu() }
    }

    /// Where a job of about so many operations runs.
    pub(crate) fn for_work(&self, operations: f64) -> Self {
        match &self.on_demand {
            Some(_) if operations < START_OPERATIONS * rayon::current_num_threads() as f64 => Self::cpu(),
            Some(large) => large.get_or_init(Self::best).clone(),
            None => self.clone(),
        }
    }

    fn best() -> Self {
        let mut hardware =
            gpu::adapters().into_iter().filter(|adapter| gpu::is_hardware(&adapter.get_info()));
        hardware.find_map(|adapter| Gpu::open(&adapter).ok()).map_or_else(Self::cpu, falling_back)
    }

    /// A device by the command line's words:
    /// - `auto`: the best hardware GPU that opens, else the CPU back end, which is far faster than a software adapter.
    ///   If that GPU fails, the CPU takes over the work under way and all later work: see [`failure`](Self::failure);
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
        if wanted == "auto" {
            return Ok(Self::best());
        }
        let adapters = gpu::adapters();
        let names: Vec<String> = adapters.iter().map(|adapter| gpu::describe(&adapter.get_info())).collect();
        match names.iter().position(|name| wanted == "gpu" || name.to_lowercase().contains(&wanted)) {
            Some(index) => Ok(Gpu::open(&adapters[index])?.into()),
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
        gpu_of(self).map(|gpu| gpu.device.adapter_info())
    }

    /// Whether this is a GPU and no software adapter, so that `auto` may take it.
    pub fn is_hardware_gpu(&self) -> bool {
        self.adapter_info().is_some_and(|info| gpu::is_hardware(&info))
    }

    /// Whether the WGSL kernels run here, on hardware or on a software adapter.
    pub fn is_gpu(&self) -> bool {
        gpu_of(self).is_some()
    }

    /// Why the GPU that `auto` took has been left for the CPU, if it has. A [`Job`](crate::Job) warns of it.
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()?.get()
    }
}

impl From<Gpu> for Device {
    fn from(gpu: Gpu) -> Self {
        Self { gpu: Some(gpu), ..Self::cpu() }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (gpu_of(self), rayon::current_num_threads()) {
            (Some(gpu), _) => formatter.write_str(&gpu::describe(&gpu.device.adapter_info())),
            (None, 1) => formatter.write_str("CPU (1 thread)"),
            (None, threads) => write!(formatter, "CPU ({threads} threads)"),
        }
    }
}

/// The GPU behind a device, if it is one.
pub fn gpu_of(device: &Device) -> Option<&Gpu> {
    device.gpu.as_ref().filter(|_| device.failure().is_none())
}

/// A GPU as `auto` takes it.
pub fn falling_back(gpu: Gpu) -> Device {
    Device { failure: Some(Failure::default()), ..gpu.into() }
}

/// [`Device::on_demand`], with the device that large jobs take.
pub fn on_demand_of(large: Device) -> Device {
    Device { on_demand: Some(Arc::new(large.into())), ..Device::cpu() }
}

/// Puts a model's weights on a device.
pub fn backend(device: &Device, model: &Model) -> Result<Box<dyn Backend>> {
    let plan = Plan::new(model.config());
    let Some(gpu) = gpu_of(device) else { return Ok(Box::new(CpuBackend::new(plan, parameters(model)))) };
    match (GpuBackend::new(gpu, plan, parameters(model)), &device.failure) {
        (Ok(own), Some(failure)) => {
            Ok(Box::new(Fallback::new(Box::new(own), model.config(), parameters(model), failure)))
        }
        (Err(error), Some(failure)) if is_the_gpus_fault(&error) => {
            failure.get_or_init(|| error);
            backend(device, model)
        }
        (own, _) => Ok(Box::new(own?)),
    }
}
