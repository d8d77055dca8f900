// The app's own work: it samples a signal, with a gap, and says where it wants predictions.

@group(0) @binding(0) var<storage, read_write> points: array<vec2f>;
@group(0) @binding(1) var<storage, read_write> places: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&points) {
        let x = -1.8 + 0.2 * f32(id.x) + select(0.0, 1.2, id.x >= 8u);
        points[id.x] = vec2(x, 0.6 * sin(2.5 * x) + 0.25 * cos(5.0 * x));
    }
    if id.x < arrayLength(&places) {
        places[id.x] = 4.0 * (f32(id.x) + 0.5) / f32(arrayLength(&places)) - 2.0;
    }
}
