//! Every shader variant, with no GPU: valid WGSL within the default limits, translatable for each back end, and laid
//! out as the host believes.

use cnp_wgpu::internal::gpu::Tiles;
use std::collections::BTreeSet;

use cnp_wgpu::internal::gpu::shaders::Shader;
use cnp_wgpu::internal::gpu::uniforms::LAYOUTS;
use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Block, Expression, Handle, Module, Statement, TypeInner};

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
            .any(|(_, global)| global.memory_decorations.contains(naga::MemoryDecorations::COHERENT));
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
        [Tiles::HARDWARE, Tiles::SOFTWARE]
            .iter()
            .all(|tiles| tiles.few.fits(&limits) && tiles.many.fits(&limits))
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

/// The pointers that a block and those inside it store through.
fn stores(block: &Block) -> Vec<Handle<Expression>> {
    let within = |statement: &Statement| match statement {
        Statement::Store { pointer, .. } => vec![*pointer],
        Statement::Block(inner) => stores(inner),
        Statement::If { accept, reject, .. } => [stores(accept), stores(reject)].concat(),
        Statement::Loop { body, continuing, .. } => [stores(body), stores(continuing)].concat(),
        Statement::Switch { cases, .. } => cases.iter().flat_map(|case| stores(&case.body)).collect(),
        _ => Vec::new(),
    };
    block.iter().flat_map(within).collect()
}

/// The functions that store to a vector's component by a variable index, which DX12's compiler FXC rejects.
fn variable_stores(module: &Module, info: &ModuleInfo) -> Vec<String> {
    let plain = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let entries = module
        .entry_points
        .iter()
        .zip(0..)
        .map(|(entry, index)| (&entry.function, info.get_entry_point(index)));
    let offenders = plain.chain(entries).filter(|(function, types)| {
        stores(&function.body).into_iter().any(|pointer| {
            let Expression::Access { base, .. } = function.expressions[pointer] else { return false };
            match *types[base].ty.inner_with(&module.types) {
                TypeInner::Pointer { base, .. } => {
                    matches!(module.types[base].inner, TypeInner::Vector { .. })
                }
                // A matrix's column.
                TypeInner::ValuePointer { size, .. } => size.is_some(),
                _ => false,
            }
        })
    });
    offenders.map(|(function, _)| function.name.clone().unwrap_or_default()).collect()
}

#[test]
fn no_shader_stores_to_a_vectors_component_by_a_variable_index() {
    let faulty = "fn vector(i: u32) { var v: vec4f; if i < 4u { v[i] = 1.0; } }
        fn matrix(i: u32) { var m: mat2x4f; loop { m[0][i] = 1.0; break; } }
        fn sound(i: u32) { var a: array<vec4f, 4>; a[i].y = a[0][i]; }";
    let module = naga::front::wgsl::parse_str(faulty).unwrap();
    let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).unwrap();
    assert_eq!(variable_stores(&module, &info), ["vector", "matrix"]);
    for (shader, module, info) in modules() {
        assert_eq!(variable_stores(&module, &info), [""; 0], "{shader:?}");
    }
}
