//! The decoder as a WGSL function for an app's own shader: the host's side of `embed/function.wgsl`.

use std::collections::HashSet;

use wgpu::{BindGroup, BindGroupLayout, Buffer, CommandEncoder};

use super::borrowed_device::guarded;
use super::model_runner::{DeviceModel, moments_start};
use super::{Context, Network};
use crate::error::require;
use crate::gpu::shaders::{constants, files, header};
use crate::model::{AggregateShape, LocalShape};
use crate::plan::{Linear, Matrix, Op, Plan, READ, Rows, Stage};
use crate::{Error, Result};

/// The widest layer of a function. One invocation holds two layers' activations, and browsers allow it 8 KiB.
const MOST_WIDTH: usize = 512;
/// The most multiplications for one point. The loops then stay well within the 65,535 turns at which some drivers end
/// them.
const MOST_PRODUCTS: usize = 250_000;

/// A WGSL function with which an app's own shader, of any stage, predicts at one point:
///
/// ```wgsl
/// fn cnp_predict(point: array<f32, cnp_X_COLUMNS>) -> array<f32, cnp_RESULT_FLOATS>
/// ```
///
/// Its argument and result are rows as [`Network::decode`] has them. Every name in its source starts with `cnp_`. It
/// takes bindings 0, 1 and 2 of one bind group, all read-only storage buffers.
///
/// ```
/// # use cnp_wgpu::{embed::Network, internal::gpu::examples, wgpu};
/// # let (device, queue) = examples::open()?;
/// let network = Network::new(&device, &cnp_wgpu::Model::built_in("gp-notebook")?)?;
/// let (context, function) = (network.context(), network.function(1)?);
/// let source = function.source().to_owned() + "
///     @group(0) @binding(0) var<storage, read_write> upper: array<f32, 64>;
///     @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
///         let result = cnp_predict(array(f32(i) / 16.0 - 2.0));
///         upper[i] = result[0] + 2.0 * result[1];
///     }";
/// # let source = wgpu::ShaderSource::Wgsl(source.into());
/// # let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
/// # let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
/// #     label: None, layout: None, module, entry_point: None, compilation_options: Default::default(), cache: None,
/// # });
/// // With the pipeline made from that source:
/// let bindings = function.bind(&pipeline.get_bind_group_layout(1));
///
/// // Whenever the context has changed, before the app's own pass:
/// let mut encoder = device.create_command_encoder(&Default::default());
/// network.publish(&mut encoder, &context, &function)?;
/// # queue.submit([encoder.finish()]);
/// # Ok::<(), cnp_wgpu::Error>(())
/// ```
#[derive(Debug)]
pub struct Function {
    device: wgpu::Device,
    source: String,
    /// The weights, the table and the summary.
    buffers: [Buffer; 3],
}

impl Function {
    /// Returns the WGSL to join to the app's own.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Makes its bind group, for the layout that the app's pipeline has at that index.
    pub fn bind(&self, layout: &BindGroupLayout) -> BindGroup {
        let entries = [0, 1, 2].map(|binding| wgpu::BindGroupEntry {
            binding,
            resource: self.buffers[binding as usize].as_entire_binding(),
        });
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some("cnp"),
            layout,
            entries: &entries,
        })
    }
}

impl Network {
    /// Prepares a [`Function`] whose bindings are in bind group `group`. A decoder with a layer wider than 512, or
    /// with over 250,000 multiplications a point, is refused.
    pub fn function(&self, group: u32) -> Result<Function> {
        guarded(&self.runner.device_model.kernels.device, || {
            let device_model = &self.runner.device_model;
            let DeviceModel { kernels, plan, parameters, table, .. } = &**device_model;
            let source = source(plan, group)?;
            let summary = kernels.storage("cnp summary", 4 * device_model.columns() + summary(plan).columns);
            Ok(Function {
                device: kernels.device.clone(),
                source,
                buffers: [parameters.clone(), table.clone(), summary],
            })
        })
    }

    /// Makes a function predict from a context as it is now, until the next such call. Before the first, it gives the
    /// prior.
    pub fn publish(
        &self,
        encoder: &mut CommandEncoder,
        context: &Context,
        function: &Function,
    ) -> Result<()> {
        let (device_model, workspace) = (&self.runner.device_model, &self.runner.workspace);
        let [parameters, _, published] = &function.buffers;
        require!(*parameters == device_model.parameters, Input, "the function belongs to another network");
        self.check_owns(context)?;
        self.summarise(encoder, context);
        let (summary, moments) = (summary(&device_model.plan), 16 * device_model.columns() as u64);
        let start = 4 * moments_start(&device_model.plan) as u64;
        encoder.copy_buffer_to_buffer(&context.bound.buffer, start, published, 0, moments);
        let bytes = 4 * summary.columns as u64;
        encoder.copy_buffer_to_buffer(&workspace.arena, workspace.offset(summary), published, moments, bytes);
        Ok(())
    }
}

struct Layer<'a> {
    stage: &'a Stage,
    /// Where its weights start, in floats.
    weights: usize,
}

/// Returns the layers that run for each target.
fn layers(plan: &Plan) -> Vec<Layer<'_>> {
    let stages = plan.phases[READ].stages.iter().filter(|stage| stage.output.rows == Rows::Targets);
    let layers = stages.filter_map(|stage| match stage.op {
        Op::Linear(Linear::Forward { weights, .. }) => Some(Layer { stage, weights }),
        _ => None,
    });
    layers.collect()
}

/// Returns the matrix with all that a target takes from its series: the term that the plain mean adds to the first
/// layer, or the local mean's slots.
fn summary(plan: &Plan) -> Matrix {
    layers(plan)[0].stage.inputs.get(1).copied().unwrap_or(plan.sums)
}

/// Returns the function's WGSL for a plan, or an error if one invocation cannot run its decoder.
fn source(plan: &Plan, group: u32) -> Result<String> {
    let layers = layers(plan);
    let sizes = || layers.iter().map(|Layer { stage, .. }| [stage.inputs[0].columns, stage.output.columns]);
    let widest = sizes().flatten().max().unwrap_or(0);
    let (slots, features, summarise) = match plan.shape.aggregate {
        AggregateShape::Neighbours(_) => {
            return Err(Error::Unsupported { call: "function", instead: "use Network::decode" });
        }
        AggregateShape::Mean { .. } => (0, 0, "fn summarise() {}\n".into()),
        aggregate @ AggregateShape::Local(local) => {
            (plan.sums.columns, aggregate.summary(), local_source(plan, local))
        }
    };
    let products = slots + sizes().map(|[inputs, outputs]| inputs * outputs).sum::<usize>();
    require!(
        widest <= MOST_WIDTH && products <= MOST_PRODUCTS,
        Config,
        "the decoder is {widest} wide and takes {products} multiplications a point, and a WGSL function holds \
         {MOST_WIDTH} and {MOST_PRODUCTS}: use Network::decode"
    );
    let mut source = header()
        + &constants(&[
            ("BIND_GROUP", group as usize),
            ("X_COLUMNS", plan.shape.x),
            ("RESULT_FLOATS", plan.shape.results()),
            ("INPUT_CELLS", plan.targets.columns / 4),
            ("FEATURE_CELLS", features / 4),
            ("WIDEST", widest / 4),
            ("LAYERS", layers.len()),
        ])
        + files!("shared/sigma", "shared/moments", "embed/units", "embed/function")
        + &summarise
        + "fn run_layers() {\n";
    for (number, (Layer { weights, .. }, [inputs, outputs])) in layers.iter().zip(sizes()).enumerate() {
        source +=
            &format!("    run_layer({number}u, {}u, {}u, {}u);\n", weights / 4, inputs / 4, outputs / 4);
    }
    Ok(prefixed(&(source + "}\n")))
}

/// Returns the WGSL that computes the local mean's features at one point.
fn local_source(plan: &Plan, local: LocalShape) -> String {
    let sizes = [
        ("SLOTS", local.slots),
        ("WIDTH", local.width()),
        ("CHANNELS", local.channels),
        ("CENTRES", plan.layout.aggregate_offset),
    ];
    constants(&sizes.map(|(name, floats)| (name, floats / 4)))
        + files!("shared/neighbourhood", "embed/function_local")
}

/// Drops the comments, and puts `cnp_` before every name that the module declares, so that none meets an app's own.
fn prefixed(source: &str) -> String {
    let is_break = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    let code = || source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let declared = code().filter_map(|line| {
        let rest = ["fn ", "struct ", "const ", "var<private> "]
            .iter()
            .find_map(|keyword| line.strip_prefix(keyword));
        rest.or_else(|| Some(line.split_once("var<storage, read> ")?.1))?.split(is_break).next()
    });
    let declared: HashSet<&str> = declared.collect();
    let mut renamed = String::new();
    for line in code() {
        for piece in line.split_inclusive(is_break) {
            renamed.extend([
                if declared.contains(piece.trim_end_matches(is_break)) { "cnp_" } else { "" },
                piece,
            ]);
        }
        renamed.push('\n');
    }
    renamed
}
