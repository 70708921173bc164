// Corrects a slab's frames, warps them with a Lanczos kernel and adds them to a band of the dose-weighting terms'
// images.
// One workgroup makes one block, and each thread several pixels, which share their taps. Its CPU twin is `cpu/warp.rs`.

struct Params {
    width: u32, height: u32, has_gain: u32, gain_start: u32, frame_count: u32,
    canvas_width: u32, top: u32, row_count: u32, nodes_across: u32, node_count: u32, term_count: u32,
    // The first slab of a band replaces what the images held.
    is_first: u32,
}

// The workgroup has two halves, each with enough threads for a row or a column of the footprint.
const HALF_THREADS = 32u;
const THREADS = 2u * HALF_THREADS;
const RUN_ACROSS = BLOCK / 2u;
const RUN_DOWN = BLOCK * BLOCK / THREADS;
// An odd stride spreads a column over the memory banks.
const FILTERED_STRIDE = BLOCK + 1u;
const ROWS_PER_THREAD = (FOOTPRINT + 1u) / 2u;

var<immediate> params: Params;
// The displacements, in pixels, are indexed `[frame of the slab][node]`.
@group(0) @binding(4) var<storage> displacements: array<vec2f>;
@group(0) @binding(5) var<storage> lanczos: array<mat2x4f>;
@group(0) @binding(6) var<storage, read_write> term_0: array<f32>;
@group(0) @binding(7) var<storage, read_write> term_1: array<f32>;
@group(0) @binding(8) var<storage, read_write> term_2: array<f32>;
@group(0) @binding(9) var<storage, read_write> term_3: array<f32>;

var<workgroup> footprint: array<f32, FOOTPRINT * FOOTPRINT>;
var<workgroup> filtered: array<f32, FOOTPRINT * FILTERED_STRIDE>;
// Each thread works out the displacement of one of the next frames.
var<workgroup> next_steps: array<vec2i, THREADS>;

// Interpolates a frame's displacement at the block's centre, in units of 2^-SUBPIXEL_BITS pixels.
fn displacement(at: u32, block: vec2u) -> vec2i {
    let upper = at * params.node_count + block.y / NODE_SPACING * params.nodes_across + block.x / NODE_SPACING;
    let lower = upper + params.nodes_across;
    let fraction = (vec2f(block % NODE_SPACING) + f32(BLOCK - 1u) / 2.0) / f32(NODE_SPACING);
    let above = mix(displacements[upper], displacements[upper + 1u], fraction.x);
    let below = mix(displacements[lower], displacements[lower + 1u], fraction.x);
    return vec2i(round(mix(above, below, fraction.y) * f32(1u << SUBPIXEL_BITS)));
}

fn row_of(first_row: u32, at: u32) -> u32 {
    return select(first_row + 2u * at, FOOTPRINT - 1u, at == ROWS_PER_THREAD - 1u);
}

// Reads every other row of one column of the footprint. Away from the frame's edges, it leaves the defects to
// `repair_run`.
fn read_column(slot: Slot, corner: vec2i, is_interior: bool, column: u32, first_row: u32) {
    if !is_interior {
        for (var row = first_row; row < FOOTPRINT; row += 2u) {
            footprint[row * FOOTPRINT + column] = corrected(slot, corner + vec2i(vec2u(column, row)), slot.level);
        }
        return;
    }
    let top = u32(corner.y) * params.width + u32(corner.x) + column;
    // Separate loops without a branch let all the reads be under way at once.
    var values: array<f32, ROWS_PER_THREAD>;
    for (var at = 0u; at < ROWS_PER_THREAD; at++) {
        values[at] = count_at(slot.base + top + row_of(first_row, at) * params.width);
    }
    if params.has_gain == 1u {
        for (var at = 0u; at < ROWS_PER_THREAD; at++) {
            values[at] *= gain[top - params.gain_start + row_of(first_row, at) * params.width];
        }
    }
    for (var at = 0u; at < ROWS_PER_THREAD; at++) {
        footprint[row_of(first_row, at) * FOOTPRINT + column] = values[at];
    }
}

// Repairs the defects among the pixels that one horizontal run reads. Where two runs overlap, both write the same
// values.
fn repair_run(slot: Slot, corner: vec2i, start: vec2u) {
    let first = (u32(corner.y) + start.y) * params.width + u32(corner.x) + start.x;
    let length = RUN_ACROSS + TAPS - 1u;
    let bits = (defects[first / 32u] >> (first % 32u)) | ((defects[(first + length - 1u) / 32u] << 1u) << (31u - first % 32u));
    for (var bad = bits & ((1u << length) - 1u); bad != 0u; bad &= bad - 1u) {
        let cell = start + vec2u(firstTrailingBit(bad), 0u);
        footprint[cell.y * FOOTPRINT + cell.x] = repaired(slot, corner + vec2i(cell), first + firstTrailingBit(bad));
    }
}

fn in_footprint(at: u32) -> vec4f {
    return vec4f(footprint[at], footprint[at + 1u], footprint[at + 2u], footprint[at + 3u]);
}

fn in_filtered(at: u32) -> vec3f {
    return vec3f(filtered[at], filtered[at + FILTERED_STRIDE], filtered[at + 2u * FILTERED_STRIDE]);
}

// Computes four neighbouring outputs of the filter from the eleven values that they cover.
fn convolved(weights: mat2x4f, a: vec4f, b: vec4f, c: vec3f) -> vec4f {
    var sums = weights[0].x * a;
    sums = fma(weights[0].yyyy, vec4f(a.yzw, b.x), sums);
    sums = fma(weights[0].zzzz, vec4f(a.zw, b.xy), sums);
    sums = fma(weights[0].wwww, vec4f(a.w, b.xyz), sums);
    sums = fma(weights[1].xxxx, b, sums);
    sums = fma(weights[1].yyyy, vec4f(b.yzw, c.x), sums);
    sums = fma(weights[1].zzzz, vec4f(b.zw, c.xy), sums);
    return fma(weights[1].wwww, vec4f(b.w, c), sums);
}

fn filter_across(weights: mat2x4f, start: vec2u) {
    let first = start.y * FOOTPRINT + start.x;
    let second = in_footprint(first + 4u);
    let third = in_footprint(first + 8u);
    let left = convolved(weights, in_footprint(first), second, third.xyz);
    let right = convolved(weights, second, third, in_footprint(first + 11u).yzw);
    for (var at = 0u; at < 4u; at++) {
        filtered[start.y * FILTERED_STRIDE + start.x + at] = left[at];
        filtered[start.y * FILTERED_STRIDE + start.x + 4u + at] = right[at];
    }
}

fn filter_down(weights: mat2x4f, start: vec2u) -> vec4f {
    let first = start.y * FILTERED_STRIDE + start.x;
    let a = vec4f(in_filtered(first), filtered[first + 3u * FILTERED_STRIDE]);
    let b = vec4f(in_filtered(first + 4u * FILTERED_STRIDE), filtered[first + 7u * FILTERED_STRIDE]);
    return convolved(weights, a, b, in_filtered(first + 8u * FILTERED_STRIDE));
}

fn store(at: vec2u, sums: vec4f) {
    if at.x >= params.canvas_width || at.y >= params.row_count {
        return;
    }
    let index = at.y * params.canvas_width + at.x;
    var totals = sums;
    if params.is_first == 0u {
        totals += vec4f(term_0[index], term_1[index], term_2[index], term_3[index]);
    }
    term_0[index] = totals.x;
    if params.term_count > 1u { term_1[index] = totals.y; }
    if params.term_count > 2u { term_2[index] = totals.z; }
    if params.term_count > 3u { term_3[index] = totals.w; }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    const_assert TAPS == 8u && RUN_ACROSS == 8u && RUN_DOWN == 4u;
    let block = group.xy * BLOCK + vec2u(0u, params.top);
    let across = vec2u(thread / HALF_THREADS * RUN_ACROSS, thread % HALF_THREADS);
    let down = vec2u(thread % BLOCK, thread / BLOCK * RUN_DOWN);
    // The sums are indexed `[pixel][term]`.
    var sums = mat4x4f();
    for (var at = 0u; at < params.frame_count; at++) {
        if at % THREADS == 0u {
            next_steps[thread] = displacement(min(at + thread, params.frame_count - 1u), block);
            workgroupBarrier();
        }
        let slot = slots[at];
        let steps = next_steps[at % THREADS];
        let corner = vec2i(block) + (steps >> vec2u(SUBPIXEL_BITS)) - i32(TAPS_BEFORE);
        let fractions = vec2u(steps) % (1u << SUBPIXEL_BITS);
        let is_interior = is_inside(corner) && is_inside(corner + i32(FOOTPRINT - 1u));
        if thread % HALF_THREADS < FOOTPRINT {
            read_column(slot, corner, is_interior, thread % HALF_THREADS, thread / HALF_THREADS);
        }
        workgroupBarrier();
        if thread % HALF_THREADS < FOOTPRINT {
            if is_interior {
                repair_run(slot, corner, across);
            }
            filter_across(lanczos[fractions.x], across);
        }
        workgroupBarrier();
        let warped = filter_down(lanczos[fractions.y], down);
        sums += mat4x4f(slot.amounts * warped.x, slot.amounts * warped.y, slot.amounts * warped.z, slot.amounts * warped.w);
    }
    for (var pixel = 0u; pixel < RUN_DOWN; pixel++) {
        store(group.xy * BLOCK + down + vec2u(0u, pixel), sums[pixel]);
    }
}
