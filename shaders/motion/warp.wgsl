// Warps a slab's frames with a Lanczos kernel and adds them to a band of the terms' images.
// One workgroup makes one block. The twin of `cpu/warp.rs`.

struct Params {
    width: u32, height: u32, has_gain: u32, gain_start: u32, frame_count: u32,
    canvas_width: u32, top: u32, row_count: u32, nodes_across: u32, node_count: u32, term_count: u32,
}

var<immediate> params: Params;
// `[frame of the slab][node]`
@group(0) @binding(4) var<storage> displacements: array<vec2f>;
@group(0) @binding(5) var<storage> lanczos: array<f32>;
@group(0) @binding(6) var<storage, read_write> term_0: array<f32>;
@group(0) @binding(7) var<storage, read_write> term_1: array<f32>;
@group(0) @binding(8) var<storage, read_write> term_2: array<f32>;
@group(0) @binding(9) var<storage, read_write> term_3: array<f32>;

var<workgroup> footprint: array<f32, FOOTPRINT * FOOTPRINT>;
var<workgroup> filtered: array<f32, FOOTPRINT * BLOCK>;

// At the block's centre, in steps of a sub-pixel.
fn displacement(at: u32, block: vec2u) -> vec2i {
    let upper = at * params.node_count + block.y / NODE_SPACING * params.nodes_across + block.x / NODE_SPACING;
    let lower = upper + params.nodes_across;
    let share = (vec2f(block % NODE_SPACING) + f32(BLOCK - 1u) / 2.0) / f32(NODE_SPACING);
    let above = mix(displacements[upper], displacements[upper + 1u], share.x);
    let below = mix(displacements[lower], displacements[lower + 1u], share.x);
    return vec2i(round(mix(above, below, share.y) * f32(1u << SUBPIXEL_BITS)));
}

fn filter_across(first: u32, weights: u32) -> f32 {
    var sum = 0.0;
    for (var tap = 0u; tap < TAPS; tap++) {
        sum += lanczos[weights + tap] * footprint[first + tap];
    }
    return sum;
}

fn filter_down(first: u32, weights: u32) -> f32 {
    var sum = 0.0;
    for (var tap = 0u; tap < TAPS; tap++) {
        sum += lanczos[weights + tap] * filtered[first + tap * BLOCK];
    }
    return sum;
}

fn store(at: vec2u, sums: vec4f) {
    if at.x >= params.canvas_width || at.y >= params.row_count {
        return;
    }
    let index = at.y * params.canvas_width + at.x;
    term_0[index] += sums.x;
    if params.term_count > 1u { term_1[index] += sums.y; }
    if params.term_count > 2u { term_2[index] += sums.z; }
    if params.term_count > 3u { term_3[index] += sums.w; }
}

@compute @workgroup_size(BLOCK, BLOCK)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let block = group.xy * BLOCK + vec2u(0u, params.top);
    var sums = vec4f();
    for (var at = 0u; at < params.frame_count; at++) {
        let slot = slots[at];
        let steps = displacement(at, block);
        let corner = vec2i(block) + (steps >> vec2u(SUBPIXEL_BITS)) - i32(TAPS_BEFORE);
        let weights = (vec2u(steps) % (1u << SUBPIXEL_BITS)) * TAPS;
        for (var cell = thread; cell < FOOTPRINT * FOOTPRINT; cell += BLOCK * BLOCK) {
            footprint[cell] = corrected(slot, corner + vec2i(vec2u(cell % FOOTPRINT, cell / FOOTPRINT)), slot.level);
        }
        workgroupBarrier();
        for (var cell = thread; cell < FOOTPRINT * BLOCK; cell += BLOCK * BLOCK) {
            filtered[cell] = filter_across(cell / BLOCK * FOOTPRINT + cell % BLOCK, weights.x);
        }
        workgroupBarrier();
        sums += slot.amounts * filter_down(thread, weights.y);
    }
    store(group.xy * BLOCK + vec2u(thread % BLOCK, thread / BLOCK), sums);
}
