//! The WGSL of each kernel: a header of constants, the shared files that it needs, and its own file.

use super::{Tile, Tiles};
use crate::backend::{BETA1, BETA2, EPSILON};
use crate::model::GROUPS;
use crate::model::config::MAX_LAYERS;
use crate::plan::{MASS_FLOOR, RIDGE, TINY_MASS, VARIANCE_FLOOR};

/// Threads in a workgroup, outside the tiled kernels.
pub const THREADS: usize = 256;
/// Workgroups in one line of a dispatch: within the least limit that a device may have.
pub const GRID_WIDTH: usize = 32_768;
/// Rows in a block of a two-level sum.
pub const BLOCK_ROWS: usize = 128;
/// Threads that share one output of a sum.
pub const LANES: usize = 8;
/// The most layers in one dispatch.
pub const CHAIN: usize = 8;
/// The most weight gradients: both networks, the head, and the decoder's first layer in two parts.
pub const JOBS: usize = 2 * MAX_LAYERS + 2;

/// The least size of a value that stands for none in a caller's buffer.
pub const MISSING: f32 = 1e38;

/// A file of `shaders/`, with the constants that vary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shader {
    Linear { tile: Tile, backward: bool },
    WeightGradient(Tile),
    Sum,
    Mean,
    Gaussian,
    Categorical,
    Shares,
    Slots,
    Payload,
    Features,
    Adam,
    Rows,
    Context,
    Repack,
}

/// The text of files in `shaders/`, for a module one folder below `src/`.
macro_rules! files {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!("../../shaders/", $name, ".wgsl")), "\n"),*)
    };
}
pub(crate) use files;

impl Shader {
    /// Every variant that any adapter or the sweep can ask for.
    pub fn all() -> Vec<Self> {
        let layers =
            Tiles::LAYER_CHOICES.map(|tile| [false, true].map(|backward| Self::Linear { tile, backward }));
        let fixed = [Self::Sum, Self::Mean, Self::Gaussian, Self::Categorical, Self::Adam];
        let local = [Self::Shares, Self::Slots, Self::Payload, Self::Features];
        let embedding = [Self::Rows, Self::Context, Self::Repack];
        [
            layers.as_flattened(),
            &Tiles::GRADIENT_CHOICES.map(Self::WeightGradient),
            &fixed,
            &local,
            &embedding,
        ]
        .concat()
    }

    /// A whole WGSL module.
    pub fn source(self) -> String {
        let on_vectors =
            |own| ["alias Cell = vec4f;\n", files!("shared/arena", "shared/stage"), own].concat();
        let on_floats = |own| {
            ["alias Cell = f32;\n", files!("shared/arena", "shared/stage", "shared/floats"), own].concat()
        };
        let on_arena = |own| ["alias Cell = f32;\n", files!("shared/arena"), own].concat();
        let on_rows = |own| on_arena(files!("shared/sigma", "embed/units", "embed/bindings")) + own;
        let body = match self {
            Self::Linear { tile, backward } => {
                format!("const BACKWARD = {backward};\n") + &tiled(files!("linear"), tile)
            }
            Self::WeightGradient(tile) => tiled(files!("weight_gradient"), tile),
            Self::Sum => on_vectors(files!("sum")),
            Self::Mean => on_vectors(files!("mean")),
            Self::Slots => on_vectors(files!("slots")),
            Self::Gaussian => on_floats(files!("shared/sigma", "gaussian")),
            Self::Categorical => on_floats(files!("categorical")),
            Self::Shares => on_floats(files!("shares")),
            Self::Payload => on_floats(files!("payload")),
            Self::Features => on_floats(files!("shared/neighbourhood", "features")),
            Self::Adam => files!("adam").to_owned(),
            Self::Rows => on_rows(files!("embed/rows")),
            Self::Context => on_rows(files!("embed/context")),
            Self::Repack => on_arena(files!("embed/repack")),
        };
        header() + files!("shared/visit") + &body
    }
}

pub fn header() -> String {
    let counts = [
        ("THREADS", THREADS),
        ("GRID_WIDTH", GRID_WIDTH),
        ("BLOCK_ROWS", BLOCK_ROWS),
        ("LANES", LANES),
        ("CHAIN", CHAIN),
        ("JOBS", JOBS),
        ("GROUPS", GROUPS),
    ];
    let numbers = [
        ("MASS_FLOOR", MASS_FLOOR),
        ("TINY_MASS", TINY_MASS),
        ("VARIANCE_FLOOR", VARIANCE_FLOOR),
        ("RIDGE", RIDGE),
        ("MISSING", MISSING),
        ("NEW_1", (1.0 - BETA1) as f32),
        ("NEW_2", (1.0 - BETA2) as f32),
        ("EPSILON", EPSILON as f32),
    ];
    constants(&counts) + &numbers.map(|(name, value)| format!("const {name} = {value:e}f;\n")).concat()
}

pub fn constants(counts: &[(&str, usize)]) -> String {
    counts.iter().map(|(name, value)| format!("const {name} = {value}u;\n")).collect()
}

/// Unrolls a register tile into named variables: compilers do not reliably keep an array in registers.
fn tiled(text: &str, Tile { thread, threads, staged }: Tile) -> String {
    let sizes = [
        ("ROWS", thread[0]),
        ("COLUMNS", thread[1]),
        ("THREAD_ROWS", threads[0]),
        ("THREAD_COLUMNS", threads[1]),
    ];
    let mut source = constants(&sizes)
        + &format!("const STAGED = {staged};\nalias Cell = vec4f;\n")
        + files!("shared/arena");
    for line in text.lines() {
        let is_comment = line.trim_start().starts_with("//");
        let copies = |marker, count| if line.contains(marker) && !is_comment { count } else { 1 };
        for row in 0..copies("$r", thread[0]) {
            for column in 0..copies("$c", thread[1]) {
                let copy = line.replace("$r", &row.to_string()).replace("$c", &column.to_string());
                source.extend([if is_comment { line } else { &copy }, "\n"]);
            }
        }
    }
    source
}
