//! How `auto` chooses between the CPU and a GPU: by their measured speeds and the size of the job.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::probe::{self, Kind, Rates};
use super::{Device, falling_back};
use crate::gpu::{self, Cache, Gpu};

/// About the time that a driver takes to load and to compile the kernels.
const START_SECONDS: f64 = 0.33;
/// About how many operations one core does in that time. A job with fewer for each core loads no driver.
const START_OPERATIONS: f64 = 1e10;
/// An adapter is first probed for a job of this many times that size, since a probe takes a few times as long as a
/// start.
const PROBE_STARTS: f64 = 15.0;

/// The kind and the size of a job.
#[derive(Debug, Clone, Copy)]
pub struct Work {
    pub kind: Kind,
    pub operations: f64,
}

/// What `auto` has found out about the machine. Each field is filled when it is first needed.
#[derive(Debug, Default)]
pub struct Auto {
    /// The candidates, best first.
    adapters: OnceLock<Vec<wgpu::Adapter>>,
    cache_folder: OnceLock<Option<PathBuf>>,
    /// The first candidate that opens.
    opened: OnceLock<Option<Gpu>>,
    device: OnceLock<Device>,
    /// The measured rates for each [`Kind`] of work. `None` means that the probe failed.
    rates: [OnceLock<Option<Rates>>; 2],
}

impl Auto {
    /// Returns a chooser that considers these adapters, software ones too, and caches their rates in this folder.
    pub fn among(adapters: Vec<wgpu::Adapter>, cache_folder: PathBuf) -> Self {
        Self { adapters: adapters.into(), cache_folder: Some(cache_folder).into(), ..Self::default() }
    }

    /// Returns the GPU, if the work would end sooner there.
    pub fn gpu_for(&self, Work { kind, operations }: Work) -> Option<Device> {
        let starts = operations / START_OPERATIONS / rayon::current_num_threads() as f64;
        if starts < 1.0 {
            return None;
        }
        let rates = self.rates(kind, starts >= PROBE_STARTS)?;
        let start_seconds = if self.opened.get().is_some() { 0.0 } else { START_SECONDS };
        let saving = operations * (rates.cpu.recip() - rates.gpu.recip());
        let gpu = (saving > start_seconds).then(|| self.open())??;
        Some(self.device.get_or_init(|| falling_back(gpu.clone())).clone())
    }

    /// Returns the rates for this kind of work from memory, from the cache or, if `may_probe`, from a new probe.
    fn rates(&self, kind: Kind, may_probe: bool) -> Option<Rates> {
        let (known, name) = (&self.rates[kind as usize], kind.file_name());
        if let Some(rates) = known.get() {
            return *rates;
        }
        let cached = self.adapters().iter().find_map(|adapter| self.cache(&adapter.get_info())?.read(&name));
        if cached.is_none() && !may_probe {
            return None;
        }
        let rates = cached.or_else(|| {
            let gpu = self.open()?;
            let rates = probe::measure(gpu, kind).ok()?;
            // Where the cache cannot be written, the next run measures again.
            let _ = self.cache(&gpu.device.adapter_info()).map(|cache| cache.write(&name, rates));
            Some(rates)
        });
        // The probe uses rayon, so it must not run inside the cell's lock.
        *known.get_or_init(|| rates)
    }

    fn adapters(&self) -> &[wgpu::Adapter] {
        let is_hardware = |adapter: &wgpu::Adapter| gpu::is_hardware(&adapter.get_info());
        self.adapters.get_or_init(|| gpu::adapters().into_iter().filter(is_hardware).collect())
    }

    fn open(&self) -> Option<&Gpu> {
        self.opened
            .get_or_init(|| self.adapters().iter().find_map(|adapter| Gpu::open(adapter).ok()))
            .as_ref()
    }

    fn cache(&self, adapter: &wgpu::AdapterInfo) -> Option<Cache> {
        Some(Cache::new(self.cache_folder.get_or_init(Cache::default_folder).clone()?, adapter))
    }
}
