//! The host's side of `carry.wgsl`, which copies between buffers within a compute pass. A copy command would end the
//! pass.

use std::sync::Arc;

use wgpu::{BindGroup, Buffer, BufferUsages, ComputePass, ComputePipeline};

use super::shaders::{Shader, THREADS};
use super::{Kernels, uniforms};

/// Records copies as dispatches. It keeps a counter on the device, by which a copy's source and destination can
/// advance, so that one bind group serves every chunk of a buffer.
pub struct Carrier {
    kernels: Arc<Kernels>,
    pub counter: Buffer,
    counting: BindGroup,
    carry: ComputePipeline,
    count: ComputePipeline,
}

/// The source or the destination of a copy, which starts at the word `first + counter * step` of a buffer.
#[derive(Clone, Copy)]
pub struct Endpoint<'a> {
    pub buffer: &'a Buffer,
    pub first: usize,
    /// The words by which the start advances each time that the counter does.
    pub step: usize,
}

/// A copy that has been bound, and can be recorded any number of times.
#[derive(Debug)]
pub struct Carry {
    bindings: BindGroup,
    words: usize,
}

impl<'a> Endpoint<'a> {
    /// Returns an endpoint that stays at the word `first`, whatever the counter is.
    pub fn at(buffer: &'a Buffer, first: usize) -> Self {
        Self { buffer, first, step: 0 }
    }
}

impl Carrier {
    pub fn new(kernels: &Arc<Kernels>) -> Self {
        let [counter, from, to] =
            ["cnp counter", "cnp unused", "cnp unused"].map(|label| kernels.storage(label, 1));
        Self {
            counting: bind(kernels, &counter, Endpoint::at(&from, 0), Endpoint::at(&to, 0), 0),
            carry: kernels.pipeline(Shader::Carry, "carry"),
            count: kernels.pipeline(Shader::Carry, "count"),
            kernels: Arc::clone(kernels),
            counter,
        }
    }

    /// Binds a copy of `words` words.
    pub fn prepare(&self, from: Endpoint, to: Endpoint, words: usize) -> Carry {
        Carry { bindings: bind(&self.kernels, &self.counter, from, to, words), words }
    }

    /// Records a prepared copy.
    pub fn carry(&self, pass: &mut ComputePass, Carry { bindings, words }: &Carry) {
        self.kernels.dispatch(pass, &self.carry, bindings, [words.div_ceil(THREADS), 1]);
    }

    /// Records a dispatch that adds one to the counter.
    pub fn count(&self, pass: &mut ComputePass) {
        self.kernels.dispatch(pass, &self.count, &self.counting, [1, 1]);
    }
}

fn bind(kernels: &Kernels, counter: &Buffer, from: Endpoint, to: Endpoint, words: usize) -> BindGroup {
    let [words, source, destination, source_step, destination_step] =
        [words, from.first, to.first, from.step, to.step].map(|count| count as u32);
    let job = uniforms::Carry { words, source, destination, source_step, destination_step, padding: [0; 3] };
    let job = kernels.filled("cnp carry", bytemuck::bytes_of(&job), BufferUsages::UNIFORM);
    // The job is bound in the visit's place too, because the visit's buffer may be the destination.
    kernels.bind(Shader::Carry, &[&job, &job, to.buffer, from.buffer, from.buffer, counter])
}
