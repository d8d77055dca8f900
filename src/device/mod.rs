//! Choosing where the work runs.

mod auto;
mod fallback;
mod probe;

use std::fmt;
use std::sync::Arc;

use self::auto::Auto;
pub use self::auto::Work;
use self::fallback::{Failure, Fallback, is_the_gpus_fault};
pub use self::probe::Kind;
use crate::backend::Backend;
use crate::cpu::CpuBackend;
use crate::gpu::{self, Gpu, GpuBackend};
use crate::model::{Model, parameters};
use crate::plan::Plan;
use crate::{Error, Result};

/// The CPU back end or one GPU. It displays as its name. Clones share the device.
#[derive(Debug, Clone)]
pub struct Device {
    gpu: Option<Gpu>,
    /// It is there only if the CPU may take over from the GPU.
    failure: Option<Failure>,
    /// It is there only if each job gets the device that suits it.
    auto: Option<Arc<Auto>>,
    /// A benchmark of the host puts this in the place of the back end.
    stand_in: Option<fn() -> Box<dyn Backend>>,
}

impl Device {
    /// The CPU back end, on rayon's threads.
    pub fn cpu() -> Self {
        Self { gpu: None, failure: None, auto: None, stand_in: None }
    }

    /// Returns a device that gives each [`Job`](crate::Job) the CPU or the best hardware GPU, whichever will end it sooner.
    ///
    /// A small job loads no driver. The first large one times a probe on both, and the rates are kept in the user's cache
    /// folder. Outside a job, this is the CPU.
    pub fn on_demand() -> Self {
        Self { auto: Some(Arc::default()), ..Self::cpu() }
    }

    /// Returns the device that a job runs on.
    pub(crate) fn for_work(&self, work: Work) -> Self {
        match &self.auto {
            Some(auto) => Self { auto: self.auto.clone(), ..auto.gpu_for(work).unwrap_or_else(Self::cpu) },
            None => self.clone(),
        }
    }

    /// Returns the device that `--device` means by these words:
    /// - `auto`: the best hardware GPU if it is measured to be faster than the CPU, and else the CPU. A [`Job`](crate::Job)
    ///   chooses again for its own work, as with [`on_demand`](Self::on_demand). If the GPU fails, the CPU takes over the
    ///   work under way and all later work: see [`failure`](Self::failure);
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
            return Ok(Self::on_demand().for_work(Work { kind: Kind::Layers, operations: f64::INFINITY }));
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

/// Returns [`Device::on_demand`] for these adapters, software ones too, with its cache in this folder.
pub fn on_demand_among(adapters: Vec<wgpu::Adapter>, cache_folder: std::path::PathBuf) -> Device {
    Device { auto: Some(Arc::new(Auto::among(adapters, cache_folder))), ..Device::cpu() }
}

/// Returns a device whose back ends are made by this function.
pub fn standing_in(backend: fn() -> Box<dyn Backend>) -> Device {
    Device { stand_in: Some(backend), ..Device::cpu() }
}

/// Puts a model's weights on a device.
pub fn backend(device: &Device, model: &Model) -> Result<Box<dyn Backend>> {
    if let Some(stand_in) = device.stand_in {
        return Ok(stand_in());
    }
    let plan = Plan::new(model.config());
    let Some(gpu) = gpu_of(device) else { return Ok(Box::new(CpuBackend::new(plan, parameters(model)))) };
    match (GpuBackend::new(gpu, plan, parameters(model)), &device.failure) {
        (Ok(on_gpu), Some(failure)) => {
            Ok(Box::new(Fallback::new(Box::new(on_gpu), model.config(), parameters(model), failure)))
        }
        (Err(error), Some(failure)) if is_the_gpus_fault(&error) => {
            failure.get_or_init(|| error);
            backend(device, model)
        }
        (on_gpu, _) => Ok(Box::new(on_gpu?)),
    }
}
