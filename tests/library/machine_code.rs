//! Hands every hardware kernel to a driver that prints its machine code. With no card, wgpu cannot open that driver's
//! device, so this speaks Vulkan itself.

use std::ffi::CString;

use ash::vk;
use cnp_wgpu::internal::gpu::Tiles;
use cnp_wgpu::internal::gpu::shaders::Shader;
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};

/// None for a variant that hardware does not run, or that differs from another only in its decorations.
fn variant(shader: Shader) -> Option<String> {
    match shader {
        Shader::Linear { tile, coherent, .. } if coherent || tile == Tiles::SOFTWARE.many => None,
        Shader::WeightGradient(tile) if tile == Tiles::SOFTWARE.gradient => None,
        Shader::Linear { tile, backward, .. } => {
            Some(format!("{} {tile}", if backward { " back" } else { "" }))
        }
        Shader::WeightGradient(tile) => Some(format!(" {tile}")),
        _ => Some(String::new()),
    }
}

/// With the options that wgpu has for our pipelines.
fn spirv(shader: Shader, module: &naga::Module) -> Vec<u32> {
    let index =
        if shader.is_unclamped() { BoundsCheckPolicy::Unchecked } else { BoundsCheckPolicy::Restrict };
    let options = spv::Options {
        lang_version: (1, 3),
        force_loop_bounding: false,
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        bounds_check_policies: BoundsCheckPolicies {
            index,
            buffer: BoundsCheckPolicy::Unchecked,
            ..Default::default()
        },
        ..Default::default()
    };
    spv::write_vec(module, &crate::portability::validated(module), &options, None).unwrap()
}

#[test]
#[ignore = "needs Mesa's AMD driver: scripts/machine-code"]
fn compile_every_hardware_kernel() -> Result<(), Box<dyn std::error::Error>> {
    // SAFETY: each description is whole and outlives its call, and nothing is destroyed or run.
    unsafe {
        let (loader, application) =
            (ash::Entry::load()?, vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1));
        let instance = loader
            .create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let features = vk::PhysicalDeviceFeatures::default().robust_buffer_access(true);
        let description =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_features(&features);
        let device = instance.create_device(instance.enumerate_physical_devices()?[0], &description, None)?;
        for (shader, variant) in
            Shader::all().into_iter().filter_map(|shader| Some((shader, variant(shader)?)))
        {
            let module = naga::front::wgsl::parse_str(&shader.source())?;
            let bindings = Vec::from_iter(module.global_variables.iter().filter_map(|(_, global)| {
                let is_uniform = global.space == naga::AddressSpace::Uniform;
                let kind = if is_uniform {
                    vk::DescriptorType::UNIFORM_BUFFER
                } else {
                    vk::DescriptorType::STORAGE_BUFFER
                };
                let binding = vk::DescriptorSetLayoutBinding::default()
                    .binding(global.binding?.binding)
                    .descriptor_type(kind);
                Some(binding.descriptor_count(1).stage_flags(vk::ShaderStageFlags::COMPUTE))
            }));
            let sets = [device.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                None,
            )?];
            let layout = device
                .create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().set_layouts(&sets), None)?;
            let code = device.create_shader_module(
                &vk::ShaderModuleCreateInfo::default().code(&spirv(shader, &module)),
                None,
            )?;
            for entry in module.entry_points {
                eprintln!("\n@@{}{variant}", entry.name);
                let name = CString::new(entry.name)?;
                let stage = vk::PipelineShaderStageCreateInfo::default()
                    .stage(vk::ShaderStageFlags::COMPUTE)
                    .module(code)
                    .name(&name);
                let pipeline = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
                device
                    .create_compute_pipelines(vk::PipelineCache::null(), &[pipeline], None)
                    .map_err(|(_, error)| error)?;
            }
        }
    }
    eprintln!("\n@@");
    Ok(())
}
