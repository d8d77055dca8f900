// The neighbour aggregate's sizes, and the layout of a neighbourhood's row. `Stage` has a fixed layout, so the sizes
// are kept in fields that are named for other kernels.

fn dimensions() -> u32 {
    return stage.x_columns;
}

fn components() -> u32 {
    return stage.labels;
}

// Returns the jitter that is added to a kernel's noise, as a share of its variance.
fn least_noise() -> f32 {
    return bitcast<f32>(stage.sharpness);
}

// Returns 0, which no compiler can know. An XOR with it keeps fast math from rearranging a sum.
fn opaque_zero() -> u32 {
    return stage.slots;
}

// Returns one of a kernel's hyperparameters. The parameters hold their scaled logarithms.
fn setting(index: u32, kernel: u32) -> f32 {
    return exp(SETTING_SCALE * parameters[stage.centres + index * KERNELS + kernel]);
}

// Returns where a row has a neighbour's VALUE, WEIGHT or SPREAD, or from OFFSETS on its offset along each dimension.
fn neighbour_at(point: u32, part: u32) -> u32 {
    return NEIGHBOURS + part * stage.width + point;
}

// Returns the most links that a target can have.
fn links() -> u32 {
    return min(dimensions() + 1u, MOST_LINKS);
}

// Returns where the row of a link's anchor starts in the arena. `link` is where the link starts.
fn anchor_at(anchors: Matrix, link: u32) -> u32 {
    let anchor = min(u32(arena[link + LINK_ANCHOR]), links() * row_count(anchors) - 1u);
    return 4u * (anchors.offset + anchor * (anchors.stride / links()));
}
