// A context's sums, kept in two levels: a high part, and what rounding took from it. One thread for each sum.
//
//   add_sums      context += the arena's sums
//   add_context   context += another one, staged whole
//   load_sums     the arena's sums = context

// Returns its argument, hidden from the compiler. Fast math would otherwise reorder the steps of `add`, and find that
// the low part is always 0.
fn opaque(value: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(value) ^ places.zero);
}

// Adds `high + low` to one of the context's sums by Knuth's two-sum, which is exact whichever term is larger.
fn add(index: u32, high: f32, low: f32) {
    let before = context.values[index];
    let term = opaque(high + opaque(low + context.values[sum_count() + index]));
    let sum = opaque(before + term);
    let taken = opaque(sum - before);
    context.values[index] = sum;
    context.values[sum_count() + index] = opaque(before - opaque(sum - taken)) + opaque(term - taken);
}

@compute @workgroup_size(THREADS)
fn add_sums(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let index = thread_index(group, local);
    if index < sum_count() {
        add(index, arena[float_at(places.sums, 0u, index)], 0.0);
    }
}

@compute @workgroup_size(THREADS)
fn add_context(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let index = thread_index(group, local);
    if index < sum_count() {
        add(index, bitcast<f32>(staged[1u + index]), bitcast<f32>(staged[1u + sum_count() + index]));
    }
    if index == 0u {
        atomicAdd(&context.count, staged[0]);
    }
}

@compute @workgroup_size(THREADS)
fn load_sums(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let index = thread_index(group, local);
    if index < sum_count() {
        arena[float_at(places.sums, 0u, index)] = context.values[index] + context.values[sum_count() + index];
    }
}
