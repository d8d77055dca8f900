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

/// Where a model runs: the CPU back end or one GPU. It displays as its name. Clones share the device.
#[derive(Debug, Clone)]
pub struct Device {
    gpu: Option<Gpu>,
    /// The GPU's failure, once there is one. It is `Some` only if the CPU may take over from the GPU.
    failure: Option<Failure>,
    /// The chooser, if each job gets the device that suits it.
    auto: Option<Arc<Auto>>,
    /// A benchmark of the host puts this in the place of the back end.
    stand_in: Option<fn() -> Box<dyn Backend>>,
}

impl Device {
    /// Returns the CPU back end, which runs on rayon's threads.
    pub fn cpu() -> Self {
        Self { gpu: None, failure: None, auto: None, stand_in: None }
    }

    /// Returns a device that gives each [`Job`](crate::Job) the CPU or the best hardware GPU, whichever will finish it
    /// sooner.
    ///
    /// A small job loads no driver. The first large one times a probe on both, and the rates are kept in the user's
    /// cache folder. Outside a job, this is the CPU.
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

    /// Returns the device that `choice` names, or [`Error::NoDevice`] if there is none:
    /// - `auto`: the best hardware GPU if it is measured to be faster than the CPU, and else the CPU. A
    ///   [`Job`](crate::Job) chooses again for its own work, as with [`on_demand`](Self::on_demand). If the GPU fails,
    ///   the CPU takes over the work under way and all later work: see [`failure`](Self::failure);
    /// - `gpu`: the best adapter, software included;
    /// - `cpu`: the CPU back end;
    /// - anything else: the best adapter whose displayed name contains it, in any letter case.
    ///
    /// It blocks, so in a browser use [`cpu`](Self::cpu) or [`embed`](crate::embed).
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

    /// Opens every GPU adapter, and returns them best first. One that cannot be opened gives an error. It blocks.
    pub fn gpus() -> Vec<Result<Self>> {
        gpu::adapters().iter().map(|adapter| Gpu::open(adapter).map(Self::from)).collect()
    }

    /// Advice for a user on what to install when no GPU is found.
    pub const DRIVER_ADVICE: &str = gpu::REMEDY;

    /// Returns the driver's description of the GPU, or `None` for the CPU.
    pub fn adapter_info(&self) -> Option<wgpu::AdapterInfo> {
        gpu_of(self).map(|gpu| gpu.device.adapter_info())
    }

    /// Returns whether this is a GPU and not a software adapter. `auto` chooses only such GPUs.
    pub fn is_hardware_gpu(&self) -> bool {
        self.adapter_info().is_some_and(|info| gpu::is_hardware(&info))
    }

    /// Returns whether the WGSL kernels run here, on hardware or on a software adapter.
    pub fn is_gpu(&self) -> bool {
        gpu_of(self).is_some()
    }

    /// Returns the error that made the CPU take over from the GPU that `auto` chose, if that has happened. A
    /// [`Job`](crate::Job) also warns of it.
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

/// Returns the device's GPU, unless it has none or that has failed.
pub fn gpu_of(device: &Device) -> Option<&Gpu> {
    device.gpu.as_ref().filter(|_| device.failure().is_none())
}

/// Returns a device that runs on this GPU and moves to the CPU if it fails, as under `auto`.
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

/// Returns a back end on the device that holds the model's weights.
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
