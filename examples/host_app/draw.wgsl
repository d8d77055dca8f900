// Draws x and y from -2 to 2, straight from the buffers. There is one [mean, sd] for each column of pixels.

@group(0) @binding(0) var<storage, read> points: array<vec2f>;
@group(0) @binding(1) var<storage, read> results: array<vec2f>;

struct Corner {
    @builtin(position) pixel: vec4f,
    @location(0) place: vec2f,
}

// One triangle that covers the picture.
@vertex
fn vertex(@builtin(vertex_index) index: u32) -> Corner {
    let clip = 4.0 * vec2(f32(index % 2u), f32(index / 2u)) - 1.0;
    return Corner(vec4(clip, 0.0, 1.0), 2.0 * clip);
}

@fragment
fn fragment(corner: Corner) -> @location(0) vec4f {
    let pixel = fwidth(corner.place);
    let result = results[u32(corner.pixel.x)];
    let away = abs(corner.place.y - result.x);
    var colour = mix(vec3(1.0), vec3(0.7, 0.82, 0.95), saturate((2.0 * result.y - away) / pixel.y));
    colour = mix(colour, vec3(0.1, 0.3, 0.7), saturate(2.0 - away / pixel.y));
    for (var index = 0u; index < arrayLength(&points); index++) {
        colour = mix(colour, vec3(0.0), saturate(5.0 - length((corner.place - points[index]) / pixel)));
    }
    return vec4(colour, 1.0);
}
