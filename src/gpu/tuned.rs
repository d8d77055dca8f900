//! The tiles that `cnp tune` has found best, in a file for each adapter, driver and version of this crate.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Tile, Tiles};

#[derive(Serialize, Deserialize)]
struct Record {
    of: String,
    few: String,
    many: String,
    gradient: String,
}

fn identity(device: &wgpu::Device) -> String {
    let wgpu::AdapterInfo { name, vendor, device, backend, driver, driver_info, .. } = device.adapter_info();
    format!(
        "{name} ({vendor:04x}:{device:04x}), {backend:?}, {driver} {driver_info}, cnp {}",
        env!("CARGO_PKG_VERSION")
    )
}

/// In the folder `CNP_CACHE`, or else in the user's cache.
pub fn path(device: &wgpu::Device) -> Option<PathBuf> {
    let given = std::env::var_os("CNP_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = given.or_else(|| Some(dirs::cache_dir()?.join("cnp")))?;
    Some(folder.join(format!("tiles-{:08x}.json", crc32fast::hash(identity(device).as_bytes()))))
}

/// What the file should hold.
pub fn text(device: &wgpu::Device, Tiles { few, many, gradient }: Tiles) -> String {
    let [few, many, gradient] = [few, many, gradient].map(|tile| tile.to_string());
    serde_json::to_string_pretty(&Record { of: identity(device), few, many, gradient }).expect("plain text")
        + "\n"
}

/// None unless the file is there and names tiles that this device can run.
pub fn load(device: &wgpu::Device) -> Option<Tiles> {
    let record: Record = serde_json::from_slice(&std::fs::read(path(device)?).ok()?).ok()?;
    let find = |choices: &[Tile], name: &str| choices.iter().copied().find(|tile| tile.to_string() == name);
    let layer = |name| find(&Tiles::LAYER_CHOICES, name).filter(|tile| tile.fits(&device.limits()));
    let gradient = find(&Tiles::GRADIENT_CHOICES, &record.gradient)?;
    (record.of == identity(device)).then_some(Tiles {
        few: layer(&record.few)?,
        many: layer(&record.many)?,
        gradient,
    })
}
