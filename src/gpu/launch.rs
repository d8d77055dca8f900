//! What the hosts of all kernels share: a dispatch before it is bound, and the limits on what one dispatch takes.

use super::shaders::Shader;
use super::uniforms::{self, Visit};
use crate::plan::{Op, Stage};

/// The most splits of a visit's rows. Each split has a copy of the gradient to add to.
pub const MOST_SPLITS: usize = 64;
/// A layer with more outputs or inputs than these is worth a dispatch of its own, spread over its columns.
const CHAIN_COLUMNS: usize = 256;
const CHAIN_DEPTH: usize = 512;

/// A function from a visit to the number of workgroups in each layer, and the number of layers along z.
pub type Grid = Box<dyn Fn(&Visit) -> [usize; 2] + Send + Sync>;

/// A dispatch before it is bound.
pub struct Launch {
    pub shader: Shader,
    pub entry: &'static str,
    pub uniform: Vec<u8>,
    pub grid: Grid,
}

/// Returns the launch of a kernel whose uniform is that of `shared/stage.wgsl`.
pub fn stage_launch(
    shader: Shader,
    entry: &'static str,
    uniform: &uniforms::Stage,
    grid: impl Fn(&Visit) -> [usize; 2] + Send + Sync + 'static,
) -> Launch {
    Launch { shader, entry, uniform: bytemuck::bytes_of(uniform).to_vec(), grid: Box::new(grid) }
}

fn is_narrow(stage: &Stage) -> bool {
    stage.output.columns <= CHAIN_COLUMNS && stage.inputs[0].columns <= CHAIN_DEPTH
}

/// Returns whether two stages may share a dispatch: both are narrow linear layers in the same direction, and the second
/// reads the first's output.
pub fn can_chain(first: &Stage, second: &Stage) -> bool {
    let (Op::Linear(a), Op::Linear(b)) = (first.op, second.op) else { return false };
    let alike = std::mem::discriminant(&a) == std::mem::discriminant(&b) && first.output == second.inputs[0];
    alike && is_narrow(first) && is_narrow(second)
}
