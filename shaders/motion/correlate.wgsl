// Correlates each frame of each tile with the tile's reference, on a grid of shifts. Its CPU twin is `cpu/align.rs`.
// `patches` holds one group of tiles, and the other arrays hold all tiles.

struct Params { patch_count: u32, frame_count: u32, first_patch: u32, end_patch: u32, first_tile: u32, step: f32 }

const THREADS = LANES * LANES;

var<immediate> params: Params;
@group(0) @binding(0) var<storage> patches: array<f32>;
@group(0) @binding(1) var<storage> corners: array<vec2i>;
@group(0) @binding(2) var<storage> damage: array<f32>;
@group(0) @binding(3) var<storage> displacements: array<vec2f>;
@group(0) @binding(4) var<storage> likelihood: array<f32>;
// These are patches too, indexed `[tile][patch - first_patch]`.
@group(0) @binding(5) var<storage> references: array<f32>;
// The maps are indexed `[tile][frame][x][y]`.
@group(0) @binding(6) var<storage, read_write> maps: array<f32>;

var<workgroup> products: array<vec2f, THREADS>;

// Returns one coefficient, shifted and weighted, times the conjugate of its reference.
fn product(tile: u32, frame: u32, at: u32, lane: u32) -> vec2f {
    let offset = patch_offset(tile * params.patch_count + at, params.frame_count, frame, lane);
    let series = (params.first_tile + tile) * (params.end_patch - params.first_patch) + at - params.first_patch;
    let other = patch_offset(series, 1u, 0u, lane);
    let moved = displacements[(params.first_tile + tile) * params.frame_count + frame];
    let weight = damage[at * params.frame_count + frame] * likelihood[at * LANES + lane];
    let factor = weight * phase_factor(dot(vec2f(lane_frequency(corners[at], lane)), moved));
    let aligned = multiply(vec2f(patches[offset], patches[offset + LANES]), factor);
    return multiply(aligned, vec2f(references[other], -references[other + LANES]));
}

// Sums a patch's products by Horner's rule, given the phase factors of one cycle along x and y.
fn shifted_sum(first: u32, along_x: vec2f, along_y: vec2f) -> vec2f {
    var sum = vec2f();
    for (var x = 0u; x < PATCH_SIDE; x++) {
        var column = vec2f();
        for (var y = 0u; y < PATCH_SIDE; y++) {
            column = multiply(column, along_y) + products[first + LANES - 1u - x * PATCH_SIDE - y];
        }
        sum = multiply(sum, along_x) + column;
    }
    return sum;
}

// There is one workgroup for each frame (x) and tile (y), and one thread for each shift.
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let shift = params.step * (vec2f(vec2u(thread / LANES, thread % LANES)) - f32(LANES / 2u));
    let along_x = phase_factor(shift.x);
    let along_y = phase_factor(shift.y);
    var total = 0.0;
    for (var start = params.first_patch; start < params.end_patch; start += LANES) {
        let count = min(LANES, params.end_patch - start);
        if thread / LANES < count {
            products[thread] = product(group.y, group.x, start + thread / LANES, thread % LANES);
        }
        workgroupBarrier();
        for (var at = 0u; at < count; at++) {
            let of_corner = phase_factor(dot(vec2f(corners[start + at]), shift));
            total += multiply(shifted_sum(at * LANES, along_x, along_y), of_corner).x;
        }
        workgroupBarrier();
    }
    maps[((params.first_tile + group.y) * params.frame_count + group.x) * THREADS + thread] = total;
}
