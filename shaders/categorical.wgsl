// Softmax and cross-entropy of one class output, with the gradient. One thread for each target.
//
//   loss = ln(sum of e^(logit - top)) + top - logit[label]      gradient = softmax - one_hot(label)
//
// a: the decoder's output. b: the truth [label, present]. output: as `gaussian.wgsl` left it; this fills in the
// logits' gradient and adds to the loss and the count.

@compute @workgroup_size(THREADS)
fn categorical(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let row = thread_index(group, local);
    if row >= row_count(stage.output) {
        return;
    }
    let truth = float_at(stage.b, row, 2u * stage.truth_pair);
    if arena[truth + 1u] <= 0.0 {
        return;
    }
    let label = min(u32(arena[truth]), stage.labels - 1u);
    let logits = float_at(stage.a, row, stage.first_logit);
    var top = arena[logits];
    for (var index = 1u; index < stage.labels; index++) {
        top = max(top, arena[logits + index]);
    }
    var sum = 0.0;
    for (var index = 0u; index < stage.labels; index++) {
        sum += exp(arena[logits + index] - top);
    }
    for (var index = 0u; index < stage.labels; index++) {
        let probability = exp(arena[logits + index] - top) / sum;
        arena[float_at(stage.output, row, stage.first_logit + index)] = probability - f32(index == label);
    }
    let tally = vec4(log(sum) + (top - arena[logits + label]), 1.0, 0.0, 0.0);
    store4(stage.output, row, stage.a.columns, load4(stage.output, row, stage.a.columns) + tally);
}
