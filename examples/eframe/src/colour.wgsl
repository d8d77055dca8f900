// Colours the model's results. One thread for each cell.

@group(0) @binding(0) var results: texture_2d<f32>;
@group(0) @binding(1) var means: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(2) var sds: texture_storage_2d<rgba8unorm, write>;

// Runs from `dark` at 0 through `middle` to `light` at 1.
fn ramp(share: f32, dark: vec3f, middle: vec3f, light: vec3f) -> vec4f {
    return vec4(mix(mix(dark, middle, saturate(2.0 * share)), light, saturate(2.0 * share - 1.0)), 1.0);
}

@compute @workgroup_size(8, 8)
fn colour(@builtin(global_invocation_id) cell: vec3u) {
    let result = textureLoad(results, cell.xy, 0).xy;
    // With no point there is no prediction, and the model writes MISSING.
    let is_missing = result.x > 1e37;
    let grey = vec4(0.85, 0.85, 0.85, 1.0);
    let mean = ramp(result.x / 100.0, vec3(0.16, 0.08, 0.40), vec3(0.13, 0.58, 0.56), vec3(0.98, 0.92, 0.25));
    // The root shows the small differences among the points.
    let sd = ramp(sqrt(result.y / 25.0), vec3(0.05, 0.03, 0.15), vec3(0.75, 0.22, 0.40), vec3(1.0, 0.93, 0.72));
    textureStore(means, cell.xy, select(mean, grey, is_missing));
    textureStore(sds, cell.xy, select(sd, grey, is_missing));
}
