//! The `--device` flag, and `cnp devices`.

use anyhow::Result;
use cnp_wgpu::Device;
use cnp_wgpu::internal::gpu::{self, Gpu};

use super::messages::note;
use super::output::print;

#[derive(clap::Args)]
pub struct DeviceArg {
    /// auto (the best hardware GPU, else the CPU), gpu (any adapter), cpu, or part of a name from `cnp devices`
    #[arg(long, value_name = "NAME", default_value = "auto")]
    device: String,
}

impl DeviceArg {
    /// Call this before long work, and [`announce`] once the input has proved good: a failure is then one line.
    pub fn select(&self) -> Result<Device> {
        Ok(Device::select(&self.device)?)
    }
}

pub fn announce(device: &Device) {
    note(format_args!("device: {device}"));
}

/// Lists every device, the one that `auto` takes marked.
pub fn list() -> Result<()> {
    let mut lines = Vec::new();
    let mut has_hardware = false;
    for adapter in gpu::adapters() {
        let info = adapter.get_info();
        let chosen = !has_hardware && gpu::is_hardware(&info);
        lines.push(match Gpu::open(&adapter) {
            Ok(_) => {
                has_hardware |= chosen;
                let driver = format!("{} {}", info.driver, info.driver_info);
                format!(
                    "{} {}  {}",
                    if chosen { "auto" } else { "    " },
                    gpu::describe(&info),
                    driver.trim()
                )
            }
            Err(error) => format!("     {error}"),
        });
    }
    lines.push(format!("{} {}", if has_hardware { "    " } else { "auto" }, Device::cpu()));
    if !has_hardware {
        lines.push(format!(
            "\nNo hardware GPU can be used, so the CPU does the work. If there is one, {}.",
            gpu::REMEDY
        ));
    }
    print(lines.join("\n"))
}
