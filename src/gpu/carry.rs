//! The host's side of `carry.wgsl`.

use std::sync::Arc;

use wgpu::{BindGroup, Buffer, BufferUsages, ComputePass, ComputePipeline};

use super::shaders::{Shader, THREADS};
use super::{Kernels, uniforms};

/// A counter on the device, and copies that may move along with it.
pub struct Carrier {
    kernels: Arc<Kernels>,
    pub counter: Buffer,
    counting: BindGroup,
    carry: ComputePipeline,
    count: ComputePipeline,
}

/// One end of a copy, in words.
#[derive(Clone, Copy)]
pub struct End<'a> {
    pub buffer: &'a Buffer,
    pub first: usize,
    /// How far it moves with each count.
    pub step: usize,
}

#[derive(Debug)]
pub struct Carry {
    bindings: BindGroup,
    words: usize,
}

impl<'a> End<'a> {
    pub fn at(buffer: &'a Buffer, first: usize) -> Self {
        Self { buffer, first, step: 0 }
    }
}

impl Carrier {
    pub fn new(kernels: &Arc<Kernels>) -> Self {
        let [counter, from, to] =
            ["cnp counter", "cnp unused", "cnp unused"].map(|label| kernels.storage(label, 1));
        Self {
            counting: bind(kernels, &counter, End::at(&from, 0), End::at(&to, 0), 0),
            carry: kernels.pipeline(Shader::Carry, "carry"),
            count: kernels.pipeline(Shader::Carry, "count"),
            kernels: Arc::clone(kernels),
            counter,
        }
    }

    pub fn prepare(&self, from: End, to: End, words: usize) -> Carry {
        Carry { bindings: bind(&self.kernels, &self.counter, from, to, words), words }
    }

    pub fn carry(&self, pass: &mut ComputePass, Carry { bindings, words }: &Carry) {
        self.kernels.dispatch(pass, &self.carry, bindings, [words.div_ceil(THREADS), 1]);
    }

    pub fn count(&self, pass: &mut ComputePass) {
        self.kernels.dispatch(pass, &self.count, &self.counting, [1, 1]);
    }
}

fn bind(kernels: &Kernels, counter: &Buffer, from: End, to: End, words: usize) -> BindGroup {
    let [words, source, destination, source_step, destination_step] =
        [words, from.first, to.first, from.step, to.step].map(|own| own as u32);
    let job = uniforms::Carry { words, source, destination, source_step, destination_step, padding: [0; 3] };
    let job = kernels.filled("cnp carry", bytemuck::bytes_of(&job), BufferUsages::UNIFORM);
    // The job stands in for the visit too, which may be what is written.
    kernels.bind(Shader::Carry, &[&job, &job, to.buffer, from.buffer, from.buffer, counter])
}
