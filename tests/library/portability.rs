//! Every shader through checkers other than naga. `scripts/portability shaders` installs them and runs these.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use cnp_wgpu::embed::Network;
use cnp_wgpu::internal::device::gpu_of;
use cnp_wgpu::internal::gpu::shaders::Shader;

use crate::embed::function::{APP, models};

/// Each variant of each kernel, and the WGSL function of several models, by name.
fn sources() -> Vec<(String, String)> {
    let device = gpu_of(&crate::support::gpu()).unwrap().device.clone();
    let functions = models().into_iter().enumerate().map(|(index, model)| {
        let function = Network::new(&device, &model).unwrap().function(0).unwrap();
        (format!("Function {index}"), function.source().to_owned() + APP)
    });
    Shader::all()
        .into_iter()
        .map(|shader| (format!("{shader:?}"), shader.source()))
        .chain(functions)
        .collect()
}

pub fn validated(module: &naga::Module) -> naga::valid::ModuleInfo {
    let capabilities = naga::valid::Capabilities::MEMORY_DECORATION_COHERENT;
    naga::valid::Validator::new(naga::valid::ValidationFlags::all(), capabilities).validate(module).unwrap()
}

#[test]
#[ignore = "needs DXC: scripts/portability hlsl"]
fn dxc_accepts_every_entry_point_gpu() {
    use naga::back::hlsl;
    let (folder, mut count) = (tempfile::tempdir().unwrap(), 0);
    let compile = |text: &str, entry: &str| {
        std::fs::write(folder.path().join("shader.hlsl"), text).unwrap();
        // wgpu's own flags.
        let flags = [
            "-T",
            "cs_6_0",
            "-HV",
            "2018",
            "-no-warnings",
            "-Ges",
            "-Fo",
            "shader.dxil",
            "-E",
            entry,
            "shader.hlsl",
        ];
        Command::new("dxc").args(flags).current_dir(&folder).output().unwrap()
    };
    assert!(!compile("[numthreads(1, 1, 1)] void main() { nothing(); }", "main").status.success());
    for (name, source) in sources() {
        let (module, mut text) = (naga::front::wgsl::parse_str(&source).unwrap(), String::new());
        let options = hlsl::Options {
            shader_model: hlsl::ShaderModel::V6_0,
            force_loop_bounding: false,
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        };
        let written = hlsl::Writer::new(&mut text, &options, &Default::default())
            .write(&module, &validated(&module), None)
            .unwrap();
        for (entry, declared) in written.entry_point_names.into_iter().zip(&module.entry_points) {
            if declared.stage == naga::ShaderStage::Compute {
                let output = compile(&text, &entry.unwrap());
                assert!(
                    output.status.success(),
                    "{name}, {}: {}",
                    declared.name,
                    String::from_utf8_lossy(&output.stderr)
                );
                count += 1;
            }
        }
    }
    println!("DXC accepts {count} entry points");
}

#[test]
#[ignore = "needs spirv-val: scripts/portability shaders"]
fn spirv_val_accepts_every_shader_gpu() {
    let (folder, sources) = (tempfile::tempdir().unwrap(), sources());
    let path = folder.path().join("shader.spv");
    for (name, source) in &sources {
        let module = naga::front::wgsl::parse_str(source).unwrap();
        let words = naga::back::spv::write_vec(&module, &validated(&module), &Default::default(), None);
        std::fs::write(&path, bytemuck::cast_slice(&words.unwrap())).unwrap();
        let output =
            Command::new("spirv-val").args(["--target-env", "vulkan1.1"]).arg(&path).output().unwrap();
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    }
    println!("spirv-val accepts {} modules", sources.len());
}

/// What naga accepts and a browser must not, to show that the check can fail.
const CONTROL: &str = "@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
    if i == 0u { workgroupBarrier(); }
}";

const PAGE: &str = "
    try {
        const device = await (await navigator.gpu.requestAdapter()).requestDevice();
        for (const [name, code] of sources) {
            const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
            const problems = messages.map(m => `${m.type} at line ${m.lineNum}: ${m.message}`).join('; ');
            console.log(`@@${name}@@${problems.replaceAll('\\n', ' ')}@@`);
        }
    } catch (error) {
        console.log(`@@end@@${error}@@`);
    }
    console.log('@@end@@@@');";

#[test]
#[ignore = "needs Chromium: scripts/portability shaders"]
fn chromium_accepts_every_shader_gpu() {
    // A browser never offers coherent storage.
    let sources = sources().into_iter().filter(|(_, source)| !source.contains("@coherent var"));
    let (folder, sources) = (
        tempfile::tempdir().unwrap(),
        Vec::from_iter([("control".into(), CONTROL.into())].into_iter().chain(sources)),
    );
    let (page, json) = (folder.path().join("page.html"), serde_json::to_string(&sources).unwrap());
    std::fs::write(&page, format!("<script type=module>const sources = {json};{PAGE}</script>")).unwrap();
    let mut browser = Command::new("timeout")
        .args(
            "600 chromium --headless --enable-unsafe-webgpu --enable-logging=stderr --no-first-run"
                .split(' '),
        )
        .args("--disable-background-networking --disable-component-update --disable-sync".split(' '))
        .args(std::env::var("CHROMIUM_FLAG"))
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(&page)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut verdicts = Vec::new();
    for line in BufReader::new(browser.stderr.take().unwrap()).lines().map_while(Result::ok) {
        if let [_, name, problems, _] = line.split("@@").collect::<Vec<_>>()[..] {
            verdicts.push((name.to_owned(), problems.to_owned()));
            if name == "end" {
                break;
            }
        }
    }
    // A signal that `timeout` passes on, as it could not the one that `Child::kill` sends.
    Command::new("sh").args(["-c", &format!("kill {}", browser.id())]).status().unwrap();
    browser.wait().unwrap();

    assert_eq!(verdicts.len(), sources.len() + 1, "{verdicts:#?}");
    assert!(verdicts[0].1.contains("uniform control flow"), "{:?}", verdicts[0]);
    let rejected: Vec<_> = verdicts[1..].iter().filter(|(_, problems)| !problems.is_empty()).collect();
    assert!(rejected.is_empty(), "{rejected:#?}");
    println!("Chromium accepts {} modules", sources.len() - 1);
}
