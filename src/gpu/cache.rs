//! What has been measured of an adapter, kept in small JSON files.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Tile, Tiles};

/// The files of one adapter, under one driver and one version of this crate.
#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
    identity: String,
}

/// A file's content, with the identity of the adapter that it was measured on.
#[derive(Serialize, Deserialize)]
struct Record<T> {
    of: String,
    #[serde(flatten)]
    content: T,
}

#[derive(Serialize, Deserialize)]
struct TileNames {
    few: String,
    many: String,
    gradient: String,
}

impl Cache {
    /// Returns the folder that `CNP_CACHE` names, or else one in the user's cache.
    pub fn default_folder() -> Option<PathBuf> {
        let given = std::env::var_os("CNP_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        given.or_else(|| Some(dirs::cache_dir()?.join("cnp")))
    }

    /// Names an adapter's files in `folder`, without touching the disk.
    pub fn new(folder: PathBuf, adapter: &wgpu::AdapterInfo) -> Self {
        let wgpu::AdapterInfo { name, vendor, device, backend, driver, driver_info, .. } = adapter;
        let identity = format!(
            "{name} ({vendor:04x}:{device:04x}), {backend:?}, {driver} {driver_info}, cnp {}",
            env!("CARGO_PKG_VERSION")
        );
        Self { folder, identity }
    }

    /// Returns a device's cache in the default folder, if there is such a folder.
    pub fn of(device: &wgpu::Device) -> Option<Self> {
        Some(Self::new(Self::default_folder()?, &device.adapter_info()))
    }

    fn suffix(&self) -> String {
        format!("-{:08x}.json", crc32fast::hash(self.identity.as_bytes()))
    }

    /// Returns the path of the adapter's file of this name, which need not exist.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name.to_owned() + &self.suffix())
    }

    /// Returns a file's content, or `None` if the file is absent, damaged or of another adapter.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let record: Record<T> = serde_json::from_slice(&std::fs::read(self.path(name)).ok()?).ok()?;
        (record.of == self.identity).then_some(record.content)
    }

    /// Writes a file, and creates the folder if it is missing.
    pub fn write(&self, name: &str, content: impl Serialize) -> std::io::Result<()> {
        let text = serde_json::to_string_pretty(&Record { of: self.identity.clone(), content })?;
        std::fs::create_dir_all(&self.folder)?;
        std::fs::write(self.path(name), text + "\n")
    }

    /// Removes all of the adapter's files.
    pub fn clear(&self) -> std::io::Result<()> {
        for entry in std::fs::read_dir(&self.folder).into_iter().flatten() {
            let entry = entry?;
            if entry.file_name().to_string_lossy().ends_with(&self.suffix()) {
                std::fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    /// Keeps the tiles that `cnp tune` has found best, and returns the file's path.
    pub fn write_tiles(&self, Tiles { few, many, gradient }: Tiles) -> std::io::Result<PathBuf> {
        let [few, many, gradient] = [few, many, gradient].map(|tile| tile.to_string());
        self.write("tiles", TileNames { few, many, gradient }).map(|()| self.path("tiles"))
    }
}

/// Returns the tiles that are kept for a device, if there are any and it can run them.
pub fn tuned_tiles(device: &wgpu::Device) -> Option<Tiles> {
    let names: TileNames = Cache::of(device)?.read("tiles")?;
    let find = |choices: &[Tile], name: &str| choices.iter().copied().find(|tile| tile.to_string() == name);
    let layer = |name| find(&Tiles::LAYER_CHOICES, name).filter(|tile| tile.fits(&device.limits()));
    Some(Tiles {
        few: layer(&names.few)?,
        many: layer(&names.many)?,
        gradient: find(&Tiles::GRADIENT_CHOICES, &names.gradient)?,
    })
}
