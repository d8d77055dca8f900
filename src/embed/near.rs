//! Embedding a model of neighbours: the host builds each output's index, and the device searches and decodes.

use std::mem::offset_of;

use wgpu::{Buffer, BufferUsages, CommandEncoder, ComputePass, ComputePipeline};

use super::model_runner::ModelRunner;
use super::uploads::Uploads;
use crate::error::require;
use crate::gpu::{Carrier, Carry, Endpoint, search, uniforms};
use crate::neighbours::Index;
use crate::neighbours::tree::{Pair, pair};
use crate::plan::Part;
use crate::predict::Indexed;
use crate::{Config, Result};

/// A tree's buffer is a quarter larger than its first contents, plus this many bytes, so that the context can grow.
const SPARE_BYTES: usize = 1 << 14;
/// An origin, a centre or an entry of the metric must be smaller than this, to stay clear of the clamp in [`pair`].
const MOST_FIGURE: f32 = 1e14;

/// The index of one output of a context, laid out for the device but still on the host.
pub struct IndexData {
    tree: Vec<Pair>,
    uniform: uniforms::Search,
    sums: Vec<f32>,
}

/// A context of neighbours on the device, with a tree for each output.
#[derive(Debug)]
pub struct Trees {
    outputs: Vec<Output>,
    uploads: Uploads,
}

#[derive(Debug)]
struct Output {
    search: search::BoundIndex,
    tree: Buffer,
    sums: Buffer,
    /// The copy of `sums` into the arena.
    load: Carry,
}

impl Trees {
    /// Records the emptying of every tree, by setting its number of points and its sums to zero.
    pub fn clear(&self, encoder: &mut CommandEncoder) {
        for Output { search, sums, .. } in &self.outputs {
            encoder.clear_buffer(&search.uniform, offset_of!(uniforms::Search, points) as u64, Some(4));
            encoder.clear_buffer(sums, 0, None);
        }
    }

    /// Returns whether each output's buffer can hold its new tree.
    pub fn has_room_for(&self, contents: &[IndexData]) -> bool {
        self.outputs
            .iter()
            .zip(contents)
            .all(|(output, new)| size_of_val(&new.tree[..]) as u64 <= output.tree.size())
    }

    /// Records the upload of new `contents`, for which there must be room, and writes `points` to the buffer `count`.
    pub fn replace(
        &self,
        runner: &ModelRunner,
        encoder: &mut CommandEncoder,
        contents: &[IndexData],
        (points, count): (u32, &Buffer),
    ) -> Result<()> {
        let mut parts = vec![(bytemuck::bytes_of(&points), count)];
        for (output, IndexData { tree, uniform, sums }) in self.outputs.iter().zip(contents) {
            parts.push((bytemuck::cast_slice(tree), &output.tree));
            parts.push((bytemuck::bytes_of(uniform), &output.search.uniform));
            parts.push((bytemuck::cast_slice(sums), &output.sums));
        }
        self.uploads.write(&runner.device_model.kernels, encoder, &parts)
    }
}

/// Runs a model of neighbours on rows from the caller's buffers.
pub struct Searcher {
    /// Its staging buffer holds the targets' places, then the caller's x, and then the results.
    pub finder: search::Finder,
    /// The floats of that buffer at which the x and the results start.
    pub staged_x: usize,
    pub staged_results: usize,
    /// The value that a 0 in the caller's buffers stands for, in each x column and then each output.
    origin: Vec<f64>,
    /// The kernels that turn x into places, and the decoder's output into results.
    pipelines: [ComputePipeline; 2],
}

impl Searcher {
    /// Compiles the search's kernels, and makes room for one chunk of targets.
    pub fn new(runner: &ModelRunner, config: &Config, origin: &[f64]) -> Self {
        let (kernels, rows) = (&runner.device_model.kernels, runner.workspace.capacity.targets);
        let staged_x = 2 * rows * runner.device_model.plan.neighbours().dimensions;
        let staged_results = staged_x + rows * config.x.len();
        Self {
            finder: search::Finder::new(
                kernels,
                &runner.device_model.plan,
                rows,
                rows * (config.x.len() + 2 * config.y.len()),
            ),
            staged_x,
            staged_results,
            origin: (0..config.x.len() + config.y.len())
                .map(|column| origin.get(column).copied().unwrap_or(0.0))
                .collect(),
            pipelines: ["import_places", "export_number"]
                .map(|entry| kernels.pipeline(search::shader(kernels), entry)),
        }
    }

    /// Lays out one output's index for the device. It fails if the index does not fit f32, or one buffer.
    pub fn contents(
        &self,
        runner: &ModelRunner,
        config: &Config,
        Indexed { index, sums }: &Indexed,
    ) -> Result<IndexData> {
        let (device_model, columns, Index { survey, output, .. }) =
            (&runner.device_model, config.x.len(), &**index);
        let [longitude, latitude] = config.sphere.unwrap_or([columns; 2]);
        // On the sphere the shader adds the origin itself.
        let is_plain = |dimension: usize| dimension < columns && ![longitude, latitude].contains(&dimension);
        let centres = survey
            .origin
            .iter()
            .enumerate()
            .map(|(index, centre)| centre - if is_plain(index) { self.origin[index] } else { 0.0 });
        let figures = self.origin[..columns].iter().copied().chain(centres).chain(survey.map.iter().copied());
        let figures: Vec<_> = figures.map(pair).collect();
        let (centre, spread) =
            ((survey.y.centre - self.origin[columns + output]) as f32, survey.y.spread as f32);
        require!(
            centre.is_finite()
                && spread.is_normal()
                && figures.iter().all(|[high, _]| high.abs() < MOST_FIGURE),
            Input,
            "these points do not fit f32: change their units, or the origin"
        );
        let tree = search::contents(&device_model.kernels, index, &figures)?;
        let uniform = uniforms::Search {
            x_columns: columns as u32,
            longitude: longitude as u32,
            latitude: latitude as u32,
            components: config.mixture as u32,
            floor: config.floor as f32,
            centre,
            spread,
            is_log: config.y[*output].log.into(),
            staged_x: self.staged_x as u32,
            staged_results: self.staged_results as u32,
            result_floats: 2 * config.y.len() as u32,
            ..search::uniform(&runner.workspace, &device_model.plan, index)
        };
        Ok(IndexData { tree, uniform, sums: sums.clone() })
    }

    /// Creates buffers that hold `contents` and have room to spare, and binds them to the runner's workspace.
    pub fn upload(&self, runner: &ModelRunner, carrier: &Carrier, contents: &[IndexData]) -> Trees {
        let (ModelRunner { device_model, workspace, .. }, mut bytes) = (runner, size_of::<u32>());
        let (kernels, usage) = (&device_model.kernels, BufferUsages::STORAGE | BufferUsages::COPY_DST);
        let upload = |IndexData { tree, uniform, sums }: &IndexData| {
            let mut roomy = bytemuck::cast_slice::<_, u8>(tree).to_vec();
            roomy.resize((roomy.len() / 4 * 5 + SPARE_BYTES).min(4 * kernels.binding_floats()) / 8 * 8, 0);
            bytes += roomy.len() + size_of_val(uniform) + size_of_val(&sums[..]);
            let (tree, held) = (
                kernels.filled("cnp tree", &roomy, usage),
                kernels.filled("cnp sums", bytemuck::cast_slice(sums), usage),
            );
            let place = Endpoint::at(&workspace.arena, workspace.layout.offset(device_model.plan.sums));
            Output {
                load: carrier.prepare(Endpoint::at(&held, 0), place, sums.len()),
                search: search::BoundIndex::new(
                    workspace,
                    &device_model.parameters,
                    uniform,
                    &tree,
                    &self.finder,
                ),
                sums: held,
                tree,
            }
        };
        let outputs = contents.iter().map(upload).collect();
        Trees { outputs, uploads: Uploads::new(kernels, bytes) }
    }

    /// Records the search and the prediction at the selected `visit`'s staged x, and stages each output's results.
    pub fn read(
        &self,
        pass: &mut ComputePass,
        runner: &ModelRunner,
        carrier: &Carrier,
        trees: &Trees,
        visit: &uniforms::Visit,
    ) {
        let ([import, export], workspace, rows) =
            (&self.pipelines, &runner.workspace, visit.counts[1] as usize);
        for Output { search, load, .. } in &trees.outputs {
            carrier.carry(pass, load);
            let kernels = &workspace.kernels;
            let finding = [search.call(kernels, import, rows)]
                .into_iter()
                .chain(self.finder.calls(kernels, search, rows));
            let solving = workspace.calls(Part::Read, visit).chain([search.call(kernels, export, rows)]);
            finding.chain(solving).for_each(|call| call.record(kernels, pass));
        }
    }
}
