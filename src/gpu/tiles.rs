//! How the matrix kernels divide their work. Hardware and software adapters want opposite things, so the tiles are
//! constants chosen by adapter, until `cnp tune` has timed the choices.

use std::fmt;

/// What one thread keeps in registers, and how threads form a workgroup.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tile {
    /// The size of one thread's tile. For a layer it is rows by vec4s of columns, and for a weight gradient it is vec4s
    /// of inputs by vec4s of columns.
    pub thread: [usize; 2],
    /// The threads of a workgroup along the same two directions.
    pub threads: [usize; 2],
    pub operands: Operands,
}

/// How the operands of a matrix product reach a thread's registers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operands {
    /// They are read straight from the buffers.
    Direct,
    /// They pass through workgroup memory.
    Staged,
    /// They pass through workgroup memory, and a layer's output stays there for the next layer if the tile spans it.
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

    /// Returns the bytes of workgroup memory that a layer needs with this tile.
    pub fn layer_bytes(self) -> usize {
        let [rows, columns] = self.span();
        16 * match self.operands {
            Operands::Direct => 2,
            Operands::Staged => 4 * rows + 16 * columns,
            Operands::Held => (rows + 16) * columns,
        }
    }

    /// Returns whether a layer can use this tile under these limits.
    pub fn fits(self, limits: &wgpu::Limits) -> bool {
        self.layer_bytes() <= limits.max_compute_workgroup_storage_size as usize
    }

    /// Returns the size that a whole workgroup covers, in the units of `thread`.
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

/// The tiles that one device uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tiles {
    /// The tile for layers over fewer than [`MANY_ROWS`](Self::MANY_ROWS) rows, where small tiles are needed to fill
    /// the chip.
    pub few: Tile,
    /// The tile for layers over more rows.
    pub many: Tile,
    /// The tile for the weights' gradients.
    pub gradient: Tile,
}

impl Tiles {
    /// The number of rows from which a layer uses the tile `many`.
    pub const MANY_ROWS: usize = 8192;

    /// The defaults for a hardware GPU: register tiles of 2 x 4 to 8 x 8 floats, fed through workgroup memory.
    pub const HARDWARE: Self = Self {
        few: Tile::held([2, 1], [8, 32]),
        many: Tile::staged([8, 2], [8, 16]),
        gradient: Tile::staged([1, 2], [16, 16]),
    };

    /// This takes twice the rows in each pass over the weights, on a device that has the workgroup memory for it.
    const ROOMY_FEW: Tile = Tile::held([4, 1], [8, 32]);

    /// The defaults for a software driver. Loads are costly there and registers spill cheaply, so the tiles are large
    /// and are read straight from the buffers.
    pub const SOFTWARE: Self = Self {
        few: Tile::direct([16, 4], [2, 8]),
        many: Tile::direct([16, 4], [2, 8]),
        gradient: Tile::direct([4, 4], [8, 8]),
    };

    /// The layers' tiles that are worth timing. Not all of them [fit](Tile::fits) every device.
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

    /// The weight gradients' tiles that are worth timing.
    pub const GRADIENT_CHOICES: [Tile; 5] = [
        Tile::staged([1, 1], [16, 16]),
        Self::HARDWARE.gradient,
        Tile::staged([2, 2], [16, 16]),
        Tile::direct([2, 2], [8, 16]),
        Self::SOFTWARE.gradient,
    ];

    /// Returns the threads in a workgroup of the search for neighbours. They are few, since each has much to hold.
    ///
    /// A software driver runs a workgroup's threads as the lanes of a vector, and lavapipe counts the turns of all
    /// their loops against one limit. Searches diverge, so there each gets a workgroup of its own.
    pub fn search_threads(self) -> usize {
        if self.few == Self::SOFTWARE.few { 1 } else { 64 }
    }

    /// Returns the default tiles for a device, by its kind and its workgroup memory.
    pub fn for_device(device: &wgpu::Device) -> Self {
        match super::is_hardware(&device.adapter_info()) {
            true if Self::ROOMY_FEW.fits(&device.limits()) => Self { few: Self::ROOMY_FEW, ..Self::HARDWARE },
            true => Self::HARDWARE,
            false => Self::SOFTWARE,
        }
    }
}
