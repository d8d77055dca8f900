//! The `--device` flag, and `cnp devices`.

use anyhow::Result;
use cnp_wgpu::Device;

use super::output::print;

#[derive(clap::Args)]
pub struct DeviceArg {
    /// auto (the CPU or the best hardware GPU, whichever is faster for the job), gpu (any adapter), cpu, or part of a
    /// name from `cnp devices`
    #[arg(long, value_name = "NAME", default_value = "auto")]
    device: String,
}

impl DeviceArg {
    /// Returns the device for a job.
    pub fn select(&self) -> Result<Device> {
        select_lazily(&self.device)
    }

    /// Returns the device for the self-test. For `auto` that is the GPU which it could choose, however slow.
    pub fn candidate(&self) -> Result<Device> {
        if !self.device.trim().eq_ignore_ascii_case("auto") {
            return self.select();
        }
        Ok(Device::gpus().into_iter().flatten().find(Device::is_hardware_gpu).unwrap_or_else(Device::cpu))
    }
}

/// Returns the device of this name. For `auto`, the choice waits until the size of the job is known.
pub fn select_lazily(name: &str) -> Result<Device> {
    Ok(if name.trim().eq_ignore_ascii_case("auto") { Device::on_demand() } else { Device::select(name)? })
}

/// Switches off Mesa's layer for choosing a GPU where there is no desktop session, since it then prints an error.
///
/// # Safety
///
/// It calls [`std::env::set_var`], so no other thread may be running.
pub(super) unsafe fn quieten_mesa() {
    let is_unset = |variable| std::env::var_os(variable).is_none();
    let variables = ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME", "NODEVICE_SELECT"];
    if cfg!(target_os = "linux") && variables.into_iter().all(is_unset) {
        // SAFETY: the caller promises that no other thread is running.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

/// Lists every device, and marks those that `auto` chooses between.
pub fn list() -> Result<()> {
    let mut lines = Vec::new();
    let mut has_hardware = false;
    for gpu in Device::gpus() {
        lines.push(match gpu {
            Ok(gpu) => {
                let chosen = !has_hardware && gpu.is_hardware_gpu();
                has_hardware |= chosen;
                let driver = gpu.adapter_info().map(|info| format!("{} {}", info.driver, info.driver_info));
                format!(
                    "{} {gpu}  {}",
                    if chosen { "auto" } else { "    " },
                    driver.unwrap_or_default().trim()
                )
            }
            Err(error) => format!("     {error}"),
        });
    }
    lines.push(format!("auto {}", Device::cpu()));
    if !has_hardware {
        lines.push(format!(
            "\nNo hardware GPU can be used, so the CPU does the work. If there is one, {}.",
            Device::DRIVER_ADVICE
        ));
    }
    print(lines.join("\n"))
}
