// The optimiser, in two dispatches of at most THREADS workgroups that stride over the flat vector.
//
//   gather   gradient = the sum of the splits' partials, which it clears; each workgroup leaves its part of the norm
//   adam     g = gradient / values, clipped to a norm;  m += (1 - b1) (g - m);  v += (1 - b2) (g^2 - v);
//            parameter -= rate m' / (sqrt(v') + epsilon), with m' and v' over their corrections 1 - b^steps
//
// The gradient's last vec4 is [summed loss, values, 0, 0].

struct Optimiser {
    corrections: vec2f,
    squares: array<f32, THREADS>,
}

@group(0) @binding(1) var<storage, read_write> optimiser: Optimiser;
@group(0) @binding(2) var<storage, read_write> partials: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> gradient: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> parameters: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> first_moment: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> second_moment: array<vec4f>;
// [mean loss, gradient norm] for each step.
@group(0) @binding(7) var<storage, read_write> losses: array<vec2f>;

// THREADS is SIDE squared.
const SIDE = 16u;

var<workgroup> values: array<f32, THREADS>;
var<workgroup> line_sums: array<f32, SIDE>;

// Returns the sum of all threads' terms to every thread, added in a fixed order.
fn workgroup_sum(local: u32, term: f32) -> f32 {
    values[local] = term;
    workgroupBarrier();
    if local < SIDE {
        var sum = 0.0;
        for (var index = local; index < THREADS; index += SIDE) {
            sum += values[index];
        }
        line_sums[local] = sum;
    }
    workgroupBarrier();
    var sum = 0.0;
    for (var index = 0u; index < SIDE; index++) {
        sum += line_sums[index];
    }
    return sum;
}

@compute @workgroup_size(THREADS)
fn gather(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local: u32,
) {
    let len = arrayLength(&gradient);
    var squares = 0.0;
    for (var index = thread_index(group, local); index < len; index += groups.x * THREADS) {
        var sum = vec4(0.0);
        for (var split = 0u; split < visit.splits; split++) {
            sum += partials[split * len + index];
            partials[split * len + index] = vec4(0.0);
        }
        gradient[index] = sum;
        squares += select(0.0, dot(sum, sum), index < len - 1u);
    }
    squares = workgroup_sum(local, squares);
    if local == 0u {
        optimiser.squares[group.x] = squares;
        if group.x == 0u && visit.step != 0u {
            optimiser.corrections += vec2(NEW_1, NEW_2) * (1.0 - optimiser.corrections);
        }
    }
}

@compute @workgroup_size(THREADS)
fn adam(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local: u32,
) {
    let len = arrayLength(&gradient) - 1u;
    let count = max(gradient[len].y, 1.0);
    let norm = sqrt(workgroup_sum(local, select(0.0, optimiser.squares[local], local < groups.x))) / count;
    let scale = select(1.0, min(visit.clip / (norm + 1e-6), 1.0), visit.clip > 0.0) / count;
    let rate = visit.rate / optimiser.corrections.x;
    let unbias = inverseSqrt(optimiser.corrections.y);
    for (var index = thread_index(group, local); index < len; index += groups.x * THREADS) {
        let g = gradient[index] * scale;
        let m = first_moment[index] + NEW_1 * (g - first_moment[index]);
        let v = second_moment[index] + NEW_2 * (g * g - second_moment[index]);
        first_moment[index] = m;
        second_moment[index] = v;
        parameters[index] -= rate * m / (sqrt(v) * unbias + EPSILON);
    }
    if thread_index(group, local) == 0u {
        losses[visit.step - 1u] = vec2(gradient[len].x / count, norm);
    }
}
