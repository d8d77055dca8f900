//! Every shader variant, with no GPU: valid WGSL within the default limits, translatable for each back end, and laid
//! out as the host believes.

use cnp_wgpu::internal::gpu::Tiles;
use std::collections::BTreeSet;

use cnp_wgpu::internal::gpu::shaders::Shader;
use cnp_wgpu::internal::gpu::uniforms::LAYOUTS;
use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Module, TypeInner};

fn modules() -> impl Iterator<Item = (Shader, Module, ModuleInfo)> {
    Shader::all().into_iter().map(|shader| {
        let source = shader.source();
        let module = naga::front::wgsl::parse_str(&source)
            .unwrap_or_else(|error| panic!("{shader:?}: {}", error.emit_to_string(&source)));
        let info = Validator::new(
            ValidationFlags::all(),
            if source.contains("@coherent var") {
                Capabilities::MEMORY_DECORATION_COHERENT
            } else {
                Capabilities::empty()
            },
        )
        .validate(&module);
        (shader, module, info.unwrap_or_else(|error| panic!("{shader:?}: {}", error.emit_to_string(&source))))
    })
}

#[test]
fn every_variant_translates_to_spirv_msl_and_hlsl() {
    for (shader, module, info) in modules() {
        assert!(!spv::write_vec(&module, &info, &spv::Options::default(), None).unwrap().is_empty());

        let is_coherent = matches!(shader, Shader::Linear { coherent: true, .. });
        let marked = module
            .global_variables
            .iter()
            .any(|(_, own)| own.memory_decorations.contains(naga::MemoryDecorations::COHERENT));
        assert_eq!(marked, is_coherent, "{shader:?}");
        let options =
            msl::Options { lang_version: if is_coherent { (3, 2) } else { (2, 1) }, ..Default::default() };
        let (_, metal) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(
            metal.entry_point_names.iter().all(Result::is_ok),
            "{shader:?}: {:?}",
            metal.entry_point_names
        );

        let (mut text, options, pipeline) = (String::new(), hlsl::Options::default(), Default::default());
        let direct3d = hlsl::Writer::new(&mut text, &options, &pipeline).write(&module, &info, None).unwrap();
        assert!(direct3d.entry_point_names.iter().all(Result::is_ok), "{shader:?}");
    }
}

#[test]
fn every_variant_fits_the_default_limits() {
    let limits = wgpu::Limits::default();
    assert!(
        [Tiles::HARDWARE, Tiles::SOFTWARE].iter().all(|own| own.few.fits(&limits) && own.many.fits(&limits))
    );
    for (shader, module, _) in modules() {
        let globals = || module.global_variables.iter().map(|(_, global)| global);
        let shared = globals().filter(|global| global.space == AddressSpace::WorkGroup);
        let bytes: u32 = shared.map(|global| module.types[global.ty].inner.size(module.to_ctx())).sum();
        match shader {
            // The host offers a device only those that fit it.
            Shader::Linear { tile, .. } => assert_eq!(bytes as usize, tile.layer_bytes(), "{tile}"),
            _ => assert!(bytes <= limits.max_compute_workgroup_storage_size, "{shader:?}: {bytes} bytes"),
        }
        let storage = globals().filter(|global| matches!(global.space, AddressSpace::Storage { .. })).count();
        assert!(storage as u32 <= limits.max_storage_buffers_per_shader_stage, "{shader:?}");
        for entry in &module.entry_points {
            assert!(
                entry.workgroup_size.iter().product::<u32>() <= limits.max_compute_invocations_per_workgroup
            );
        }
    }
}

#[test]
fn each_host_struct_is_laid_out_as_its_shader_has_it() {
    let mut met = BTreeSet::new();
    for (shader, module, _) in modules() {
        for (_, kind) in module.types.iter() {
            let TypeInner::Struct { members, span } = &kind.inner else { continue };
            let Some(&(name, size, fields)) =
                LAYOUTS.iter().find(|host| kind.name.as_deref() == Some(host.0))
            else {
                continue;
            };
            let found: Vec<_> = members
                .iter()
                .map(|member| (member.name.as_deref().unwrap(), member.offset as usize))
                .collect();
            assert_eq!(
                (&found[..], (*span as usize).next_multiple_of(16)),
                (fields, size),
                "{name} in {shader:?}"
            );
            met.insert(name);
        }
    }
    assert_eq!(met, LAYOUTS.iter().map(|host| host.0).collect());
}
