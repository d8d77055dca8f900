//! `cnp selftest`: checks every kernel against the f64 reference on the user's device, and prints a report to put in a
//! bug report.

use anyhow::{Result, ensure};
use cnp_wgpu::Device;
use cnp_wgpu::internal::device::{gpu_of, instruction_set};
use cnp_wgpu::internal::gpu::tuned_tiles;
use cnp_wgpu::internal::reference::selftest::{self, Check};

use super::device::DeviceArg;
use super::messages::announce;
use super::output::print;

/// Returns the lines above the results: the version, the device, its driver and the columns' titles.
fn heading(device: &Device) -> String {
    use std::env::consts::{ARCH, OS};
    let mut lines =
        vec![format!("cnp {} on {OS} {ARCH}", env!("CARGO_PKG_VERSION")), format!("device: {device}")];
    if let Some(gpu) = gpu_of(device) {
        let (info, tiles) = (gpu.device.adapter_info(), gpu.kernels.tiles);
        lines.push(format!("driver: {} {}", info.driver, info.driver_info));
        lines.push(format!(
            "ids:    vendor {:#06x}, device {:#06x}, {:?}",
            info.vendor, info.device, info.device_type
        ));
        let whose = if tuned_tiles(&gpu.device).is_some() { "tuned" } else { "not tuned" };
        lines.push(format!("tiles:  {}; {}; {} ({whose})", tiles.few, tiles.many, tiles.gradient));
    } else {
        lines.push(format!("vectors: {}", instruction_set()));
        lines.push("No WGSL runs on the CPU back end: --device gpu checks an adapter.".into());
    }
    lines.push(format!("\n{}", selftest::titles()));
    lines.join("\n")
}

pub fn run(device: &DeviceArg) -> Result<()> {
    let device = device.candidate()?;
    announce(&device);
    print(heading(&device))?;
    let (mut count, mut failed) = (0, 0);
    for check in Check::all()?.iter().filter(|check| device.is_gpu() || !check.is_recorded()) {
        let (passed, line) = check.verdict(check.errors(&device));
        (count, failed) = (count + 1, failed + usize::from(!passed));
        print(line)?;
    }
    let verdict = if failed == 0 { "PASSED" } else { "FAILED" };
    print(format!("\n{verdict}: {} of {count} checks agree with the reference on {device}", count - failed))?;
    ensure!(
        failed == 0,
        "this device gives wrong results: use another, and put the report above in a bug report"
    );
    Ok(())
}
