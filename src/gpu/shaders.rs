//! The WGSL of each kernel: a header of constants, the shared files that it needs, and its own file.

use super::{Operands, Tile, Tiles};
use crate::backend::{BETA1, BETA2, EPSILON};
use crate::model::GROUPS;
use crate::model::config::MAX_LAYERS;
use crate::plan::{MASS_FLOOR, RIDGE, TINY_MASS, VARIANCE_FLOOR};

/// The threads in a workgroup, outside the tiled kernels.
pub const THREADS: usize = 256;
/// The threads in a workgroup of `slots.wgsl`. Each takes four slots, so these cover the largest group of slots.
pub const SLOT_THREADS: usize = crate::model::config::MAX_SLOTS / 4;
/// The workgroups in one line of a dispatch. Every device allows at least this many.
pub const GRID_WIDTH: usize = 32_768;
/// The rows in a block. A long sum first adds up each block, and then the blocks.
pub const BLOCK_ROWS: usize = 128;
/// The threads that share one output of a sum.
pub const LANES: usize = 8;
/// The most layers in one dispatch.
pub const CHAIN: usize = 8;
/// The most weight gradients in one dispatch.
pub const JOBS: usize = 2 * MAX_LAYERS + 2;
/// The words of `lattice.wgsl`'s claims for each link: two counters, and enough hash buckets that few anchors collide.
pub const CLAIMS_PER_LINK: usize = 18;

/// In a caller's buffer, a value of at least this magnitude counts as missing.
pub const MISSING: f32 = 1e38;

/// A file of `shaders/`, with the constants that vary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shader {
    /// A dispatch may run more than one layer only if the shader is `coherent`, or its tile holds the activations.
    Linear {
        tile: Tile,
        backward: bool,
        coherent: bool,
    },
    WeightGradient(Tile),
    Sum,
    Mean,
    Gaussian,
    Mixture,
    Categorical,
    Slots,
    Payload,
    Features,
    Solve,
    Weigh,
    /// The field is the number of threads in a workgroup, from [`Tiles::search_threads`].
    Search(usize),
    Adam,
    Rows,
    Context,
    Repack,
    Carry,
    Cells,
    Load,
}

/// Expands to the joined text of files in `shaders/`. It must be called from a module one folder below `src/`.
macro_rules! files {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!("../../shaders/", $name, ".wgsl")), "\n"),*)
    };
}
pub(crate) use files;

impl Shader {
    /// Returns every variant that any adapter, or the tuning of tiles, can ask for.
    pub fn all() -> Vec<Self> {
        let layers = Tiles::LAYER_CHOICES.map(|tile| {
            [0, 1, 2, 3].map(|kind| Self::Linear { tile, backward: kind % 2 == 1, coherent: kind > 1 })
        });
        let fixed = [Self::Sum, Self::Mean, Self::Gaussian, Self::Mixture, Self::Categorical, Self::Adam];
        let local = [Self::Slots, Self::Payload, Self::Features];
        let embedding = [Self::Rows, Self::Context, Self::Repack, Self::Carry, Self::Cells, Self::Load];
        [
            layers.as_flattened(),
            &Tiles::GRADIENT_CHOICES.map(Self::WeightGradient),
            &fixed,
            &local,
            &[Self::Solve, Self::Weigh],
            &[Tiles::HARDWARE, Tiles::SOFTWARE].map(|tiles| Self::Search(tiles.search_threads())),
            &embedding,
        ]
        .concat()
    }

    /// Returns whether the shader runs without wgpu's clamp on every index, which would be a fifth to a half of these
    /// kernels' inner loops.
    pub fn is_unclamped(self) -> bool {
        matches!(self, Self::Linear { .. } | Self::WeightGradient(_) | Self::Slots | Self::Solve)
    }

    /// Returns the shader as a whole WGSL module.
    pub fn source(self) -> String {
        let on_vectors =
            |kernel| ["alias Cell = vec4f;\n", files!("shared/arena", "shared/stage"), kernel].concat();
        let on_floats = |kernel| {
            ["alias Cell = f32;\n", files!("shared/arena", "shared/stage", "shared/floats"), kernel].concat()
        };
        let on_arena = |kernel| ["alias Cell = f32;\n", files!("shared/arena"), kernel].concat();
        let on_rows = |kernel| {
            on_arena(files!("shared/sigma", "shared/moments", "embed/units", "embed/bindings")) + kernel
        };
        let body = match self {
            Self::Linear { tile, backward, coherent } => {
                let arena = "var<storage, read_write> arena";
                let source = format!("const BACKWARD = {backward};\n") + &tiled(files!("linear"), tile);
                if coherent { source.replacen(arena, &format!("@coherent {arena}"), 1) } else { source }
            }
            Self::WeightGradient(tile) => tiled(files!("weight_gradient"), tile),
            Self::Sum => on_vectors(files!("sum")),
            Self::Mean => on_vectors(files!("mean")),
            // The workgroups of `shares_back` add to single floats of the gradient, so it is bound as floats.
            Self::Slots => {
                let source = on_vectors(files!("shared/points", "shared/shares", "slots", "shares_back"));
                constants(&[("SLOT_THREADS", SLOT_THREADS)])
                    + &source.replacen("partials: array<vec4f>", "partials: array<f32>", 1)
            }
            Self::Gaussian => on_floats(files!("shared/sigma", "gaussian")),
            Self::Categorical => on_floats(files!("categorical")),
            Self::Payload => on_vectors(files!("shared/points", "payload")),
            Self::Features => on_vectors(files!("shared/points", "shared/neighbourhood", "features")),
            Self::Mixture => neighbour_constants() + &on_floats(files!("shared/sigma", "mixture")),
            Self::Solve => neighbour_constants() + &on_floats(files!("shared/neighbours", "solve")),
            Self::Weigh => {
                neighbour_constants()
                    + &on_floats(files!("shared/neighbours", "shared/asinh", "interpolate", "weigh"))
            }
            Self::Search(threads) => {
                neighbour_constants()
                    + &constants(&[("SEARCH_THREADS", threads)])
                    + &on_arena(files!(
                        "shared/asinh",
                        "shared/sigma",
                        "shared/moments",
                        "search",
                        "describe",
                        "lattice",
                        "embed/near"
                    ))
            }
            Self::Carry => files!("carry").to_owned(),
            Self::Cells => files!("embed/cells").to_owned(),
            Self::Load => return header() + files!("load"),
            Self::Adam => files!("adam").to_owned(),
            Self::Rows => on_rows(files!("embed/rows")),
            Self::Context => on_rows(files!("embed/context")),
            Self::Repack => on_arena(files!("embed/repack")),
        };
        header() + files!("shared/visit") + &body
    }
}

/// Returns the WGSL constants that every module starts with.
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
    constants(&counts) + &floats(&numbers)
}

/// Returns the WGSL constants of the neighbour aggregate: its limits, and where its rows have their parts.
fn neighbour_constants() -> String {
    use crate::model::neighbours::{header::*, part::*, target::*, *};
    use crate::neighbours::tree::{BEHIND, LEAF, REACH, TIE_BITS};
    use crate::neighbours::{extent::FAR, lattice::SIDES};
    let counts = [
        ("SOLVE_THREADS", MOST_RUN),
        ("LEAF", LEAF),
        ("KERNELS", KERNELS),
        ("MOST_NEIGHBOURS", MOST_NEIGHBOURS),
        ("MOST_DIMENSIONS", MOST_X_COLUMNS + 1),
        ("CLOSEST", CLOSEST),
        ("SOLVED", SOLVED),
        ("FEATURES", FEATURES),
        ("FRAME", FRAME),
        ("COUNT", COUNT),
        ("PRIOR", PRIOR),
        ("LOG_RELATIVE_SCALE", LOG_RELATIVE_SCALE),
        ("TRUST", TRUST),
        ("LANDMARKS", LANDMARKS),
        ("FACTS", FACTS),
        ("HEADER", LEN),
        ("REPEATS", REPEATS),
        ("NEIGHBOURS", NEIGHBOURS),
        ("VALUE", VALUE),
        ("WEIGHT", WEIGHT),
        ("SPREAD", SPREAD),
        ("OFFSETS", OFFSETS),
        ("UNIT", UNIT),
        ("SLOPE", SLOPE),
        ("BOUNDS", BOUNDS),
        ("MOST_LINKS", MOST_LINKS),
        ("PLANE", PLANE),
        ("LEAST_SD", LEAST_SD),
        ("MOST_SD", MOST_SD),
        ("VARIES", VARIES),
        ("LINKS", LINKS),
        ("LINK_ANCHOR", link::ANCHOR),
        ("LINK_WEIGHT", link::WEIGHT),
        ("LINK_LISTED", link::LISTED),
        ("LINK_RUN", link::RUN),
        ("LINK_OFFSET", link::OFFSET),
        ("LINK_LEN", link::LEN),
        ("FINEST", -SIDES[0] as usize),
        ("COARSEST", SIDES[1] as usize),
        ("CLAIMS_PER_LINK", CLAIMS_PER_LINK),
        ("TIE_BITS", TIE_BITS as usize),
    ];
    constants(&counts)
        + &floats(&[
            ("SETTING_SCALE", SETTING_SCALE),
            ("MOST_WIDENING", MOST_WIDENING),
            ("SQUARED_UP_TO", SQUARED_UP_TO),
            ("FAR_FROM", FAR[0]),
            ("FAR_TO", FAR[1]),
            ("MOST_FREEDOM", MOST_FREEDOM),
            ("MOST_LOG_SD", MOST_LOG_SD),
            ("MOST_COORDINATE", MOST_COORDINATE),
            ("REACH", REACH),
            ("BEHIND", BEHIND),
        ])
}

/// Returns WGSL declarations of f32 constants.
fn floats(numbers: &[(&str, f32)]) -> String {
    numbers.iter().map(|(name, value)| format!("const {name} = {value:e}f;\n")).collect()
}

/// Returns WGSL declarations of u32 constants.
pub fn constants(counts: &[(&str, usize)]) -> String {
    counts.iter().map(|(name, value)| format!("const {name} = {value}u;\n")).collect()
}

/// Returns a tiled kernel's source, in which each line with `$r` or `$c` is repeated for each row or column of the
/// tile. That unrolls the tile into named variables, since compilers do not reliably keep an array in registers.
fn tiled(text: &str, Tile { thread, threads, operands }: Tile) -> String {
    let sizes = [
        ("ROWS", thread[0]),
        ("COLUMNS", thread[1]),
        ("THREAD_ROWS", threads[0]),
        ("THREAD_COLUMNS", threads[1]),
    ];
    let (staged, held) = (operands != Operands::Direct, operands == Operands::Held);
    let mut source = constants(&sizes)
        + &format!("const STAGED = {staged};\nconst HELD = {held};\nalias Cell = vec4f;\n")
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
