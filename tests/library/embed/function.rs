use cnp_wgpu::wgpu;

use super::*;
use crate::kernels::AGGREGATES;

/// An app's shader, whose names are also among the function's own before they get their prefix.
pub const APP: &str = "
    @group(1) @binding(0) var<storage, read> table: array<array<f32, cnp_X_COLUMNS>>;
    @group(1) @binding(1) var<storage, read_write> results: array<array<f32, cnp_RESULT_FLOATS>>;
    @compute @workgroup_size(1) fn predict(@builtin(workgroup_id) id: vec3u) {
        results[id.x] = cnp_predict(table[id.x]);
    }";

pub fn models() -> Vec<Model> {
    let mixed = [Scaling::Centred, Scaling::Context]
        .map(|scaling| AGGREGATES.map(|aggregate| mixed_model(aggregate, scaling)));
    let built_in = ["gp-notebook", "gp-rbf"].map(|name| Model::built_in(name).unwrap());
    [mixed.as_flattened(), &built_in, &[super::mixture_model(Aggregate::Local)]].concat()
}

#[test]
fn an_apps_own_shader_gets_the_references_results_gpu() {
    for model in models() {
        let (series, network) = (Series::new(&model, [8, 5]), Network::new(&gpu().device, &model).unwrap());
        let (context, function, expected) =
            (network.context(), network.function(0).unwrap(), series.expected(&model));
        let pipeline = pipeline(function.source().to_owned() + APP);
        let (at, results) =
            (storage(&narrow(series.episode.targets().x)), storage(&vec![f32::NAN; expected.len()]));

        let mut encoder = encoder();
        network.encode(&mut encoder, &context, series.points.slice(..)).unwrap();
        network.publish(&mut encoder, &context, &function).unwrap();
        context.clear(&mut encoder);
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &function.bind(&pipeline.get_bind_group_layout(0)), &[]);
        pass.set_bind_group(1, &bind(&pipeline, 1, &[(0, &at), (1, &results)]), &[]);
        pass.dispatch_workgroups(5, 1, 1);
        drop(pass);
        assert_close(&finish(encoder, results.slice(..)), &expected, cases::tolerance(model.config()));
    }
}

pub fn pipeline(source: String) -> wgpu::ComputePipeline {
    let (device, source) = (gpu().device, wgpu::ShaderSource::Wgsl(source.into()));
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    })
}

pub fn storage<T: bytemuck::Pod>(values: &[T]) -> Buffer {
    use wgpu::BufferUsages as Usage;
    gpu().kernels.filled(
        "test",
        bytemuck::cast_slice(values),
        Usage::STORAGE | Usage::UNIFORM | Usage::COPY_SRC,
    )
}

pub fn bind(pipeline: &wgpu::ComputePipeline, group: u32, buffers: &[(u32, &Buffer)]) -> wgpu::BindGroup {
    let entry = buffers
        .iter()
        .map(|&(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
    let (layout, entries) = (&pipeline.get_bind_group_layout(group), &entry.collect::<Vec<_>>());
    gpu().device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
}
