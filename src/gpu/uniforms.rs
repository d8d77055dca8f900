//! The host's copies of the shaders' uniform structs. The shaders document the fields, and a test checks that each
//! field has the same offset on both sides.

use crate::plan::Part;

/// A struct's name, size, and its fields' names and offsets.
pub type StructLayout = (&'static str, usize, &'static [(&'static str, usize)]);

macro_rules! uniforms {
    ($(struct $name:ident { $($field:ident: $kind:ty),* $(,)? } padding $padding:literal)*) => {
        $(
            #[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
            #[repr(C)]
            pub struct $name {
                $(pub $field: $kind,)*
                pub padding: [u32; $padding],
            }
        )*

        /// The layout of every struct here, for the test that compares them with the shaders'.
        pub const LAYOUTS: &[StructLayout] = &[$(
            (stringify!($name), size_of::<$name>(), &[$((stringify!($field), std::mem::offset_of!($name, $field))),*])
        ),*];
    };
}

uniforms! {
    struct Visit { counts: [u32; 4], adding: u32, splits: u32, rate: f32, clip: f32, first_group: u32, step: u32, longest: [u32; 2] } padding 0
    struct Load { ends: [u32; 4], destinations: [u32; 4], source: u32, visit_end: u32, starts_end: u32 } padding 1
    struct Carry { words: u32, source: u32, destination: u32, source_step: u32, destination_step: u32 } padding 3
    struct Cells { origin: [f32; 2], step: [f32; 2], size: [u32; 2], tile: [u32; 2], first: u32 } padding 3
    struct Matrix { offset: u32, stride: u32, columns: u32, rows: u32 } padding 0
    struct Layer { input: Matrix, output: Matrix, extra: Matrix, weights: u32, bias: u32, relu: u32, last: u32 } padding 0
    struct Job { input: Matrix, gradient: Matrix, weights: u32, bias: u32, end_tile: u32, gradient_len: u32 } padding 0
    struct Stage {
        a: Matrix, b: Matrix, c: Matrix, output: Matrix, blocks: Matrix,
        adds: u32, x_columns: u32, numbers: u32, representation: u32, flags: u32, floor: f32,
        channels: u32, width: u32, slots: u32, centres: u32, sharpness: u32,
        first_logit: u32, labels: u32, truth_pair: u32, total: u32, gradient_len: u32,
    } padding 0
    struct Places {
        context: Matrix, targets: Matrix, truth: Matrix, outputs: Matrix, sums: Matrix,
        flags: u32, one_hot: u32, levels: u32, target_floats: u32, result_floats: u32,
        staged_targets: u32, staged_results: u32, zero: u32,
    } padding 0
    struct Units { x_columns: u32, columns: u32, numbers: u32, centred: u32, context_scaled: u32, floor: f32, first_logit: u32, components: u32 } padding 0
    struct Column {
        centre: f32, spread: f32, origin: f32, is_log: u32, labels: u32, place: u32, pair: u32, result: u32,
    } padding 0
    struct Search {
        targets: Matrix, anchors: Matrix, outputs: Matrix, links: u32, dimensions: u32, width: u32, adapts: u32, target_inputs: u32, output: u32,
        points: u32, boxes: u32, survey: u32, near: u32, outer: u32, levels: u32, budget: u32, spacing: f32, variation: f32,
        axes: u32, radius: f32, crowd: u32, cutoff: f32, first_level: u32,
        lowest_plane: f32, highest_plane: f32, unexplained: f32, least_sd: f32, far_sd: f32, most_sd: f32, varies: f32,
        x_columns: u32, longitude: u32, latitude: u32, components: u32, floor: f32, centre: f32, spread: f32, is_log: u32,
        staged_x: u32, staged_results: u32, result_floats: u32, zero: u32,
    } padding 1
    struct Repack {
        rows: u32, columns: u32, source: u32, source_row: u32, source_column: u32,
        destination: u32, destination_row: u32, destination_column: u32, masked: u32, mask: u32,
    } padding 2
}

impl Visit {
    /// Returns the uniform of a visit with these numbers of context rows, target rows and series. It has one split, and
    /// takes no step of Adam.
    pub fn new(part: Part, [context, targets, series]: [usize; 3], continues: bool) -> Self {
        let series_gradients = if part == Part::WriteBack { 0 } else { series };
        let adding = (0..4).filter(|&phase| continues && part.adds_in(phase)).map(|phase| 1 << phase).sum();
        let counts = [context, targets, series, series_gradients].map(|count| count as u32);
        Self { counts, adding, splits: 1, longest: [counts[0], counts[1]], ..Self::default() }
    }

    /// Returns the number of rows that a matrix has in this visit.
    pub fn rows(&self, matrix: Matrix) -> usize {
        self.counts[matrix.rows as usize] as usize
    }
}

/// Converts a count of floats to a count of vec4s.
pub fn vec4s(floats: usize) -> u32 {
    (floats / 4) as u32
}
