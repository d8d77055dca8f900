//! How the matrix kernels divide their work. Hardware and software adapters want opposite things, so the tiles are
//! constants chosen by adapter, until `cnp tune` has timed the choices.

use std::fmt;

/// What one thread keeps in registers, and how threads form a workgroup.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tile {
    /// For a layer, rows by vec4s of columns. For a weight gradient, vec4s of inputs by vec4s of columns.
    pub thread: [usize; 2],
    /// Threads along the same two directions.
    pub threads: [usize; 2],
    pub operands: Operands,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operands {
    /// Read straight from the buffers.
    Direct,
    /// Passed through workgroup memory.
    Staged,
    /// That, and a layer's output waits there for the next layer, if the tile spans it.
    Held,
}

impl Tile {
    const fn staged(thread: [usize; 2], threads: [usize; 2]) -> Self {
        Self { thread, threads, operands: Operands::Staged }
    }

    const fn direct(thread: [usize; 2], threads: [usize; 2]) -> Self {
        Self { thread, threads, operands: Operands::Direct }
    }

    const fn held(thread: [usize; 2], threads: [usize; 2]) -> Self {
        Self { thread, threads, operands: Operands::Held }
    }

    /// Workgroup memory as a layer's tile.
    pub fn layer_bytes(self) -> usize {
        let [rows, columns] = self.span();
        16 * match self.operands {
            Operands::Direct => 2,
            Operands::Staged => 4 * rows + 16 * columns,
            Operands::Held => (rows + 16) * columns,
        }
    }

    /// Whether it can be a layer's tile under these limits.
    pub fn fits(self, limits: &wgpu::Limits) -> bool {
        self.layer_bytes() <= limits.max_compute_workgroup_storage_size as usize
    }

    /// What a workgroup covers, in the units of `thread`.
    pub fn span(self) -> [usize; 2] {
        [self.thread[0] * self.threads[0], self.thread[1] * self.threads[1]]
    }
}

impl fmt::Display for Tile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { thread: [a, b], threads: [c, d], operands } = self;
        write!(formatter, "{a}x{b} by {c}x{d} threads, {}", format!("{operands:?}").to_lowercase())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tiles {
    /// For layers over fewer than [`MANY_ROWS`](Self::MANY_ROWS) rows, where small tiles are needed to fill the chip.
    pub few: Tile,
    pub many: Tile,
    pub gradient: Tile,
}

impl Tiles {
    pub const MANY_ROWS: usize = 8192;

    /// Register tiles of 2 x 4 to 8 x 8 floats, fed through workgroup memory.
    pub const HARDWARE: Self = Self {
        few: Tile::held([2, 1], [8, 32]),
        many: Tile::staged([8, 2], [8, 16]),
        gradient: Tile::staged([1, 2], [16, 16]),
    };

    /// Twice the rows for each pass over the weights, where there is the workgroup memory.
    const ROOMY_FEW: Tile = Tile::held([4, 1], [8, 32]);

    /// Loads are what costs there, and registers spill cheaply: large tiles, read straight from the buffers.
    pub const SOFTWARE: Self = Self {
        few: Tile::direct([16, 4], [2, 8]),
        many: Tile::direct([16, 4], [2, 8]),
        gradient: Tile::direct([4, 4], [8, 8]),
    };

    /// Layer tiles worth timing. Not all [fit](Tile::fits) every device.
    pub const LAYER_CHOICES: [Tile; 9] = [
        Self::HARDWARE.few,
        Self::ROOMY_FEW,
        Tile::held([4, 2], [8, 16]),
        Tile::staged([4, 2], [16, 16]),
        Self::HARDWARE.many,
        Tile::staged([8, 2], [16, 16]),
        Tile::direct([4, 1], [8, 32]),
        Tile::direct([8, 2], [4, 16]),
        Self::SOFTWARE.many,
    ];

    pub const GRADIENT_CHOICES: [Tile; 5] = [
        Tile::staged([1, 1], [16, 16]),
        Self::HARDWARE.gradient,
        Tile::staged([2, 2], [16, 16]),
        Tile::direct([2, 2], [8, 16]),
        Self::SOFTWARE.gradient,
    ];

    /// Threads in a workgroup of the search for neighbours. They are few, since each has much to hold.
    ///
    /// A software driver runs a workgroup's threads as the lanes of a vector, and lavapipe counts the turns of all their
    /// loops against one limit. Searches diverge, so there each gets a workgroup of its own.
    pub fn searchers(self) -> usize {
        if self.few == Self::SOFTWARE.few { 1 } else { 64 }
    }

    pub fn for_device(device: &wgpu::Device) -> Self {
        match super::is_hardware(&device.adapter_info()) {
            true if Self::ROOMY_FEW.fits(&device.limits()) => Self { few: Self::ROOMY_FEW, ..Self::HARDWARE },
            true => Self::HARDWARE,
            false => Self::SOFTWARE,
        }
    }
}
