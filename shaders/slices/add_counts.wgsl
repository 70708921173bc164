// Adds a slab's fixed-point sums to its floating-point ones, and clears them for the next slices. The CPU needs no
// twin, as it sums in floating point.
// The grid's x covers the voxels of a plane, and its y the planes.

@group(0) @binding(0) var<storage> scales: array<vec2f>;
@group(0) @binding(1) var<storage, read_write> counts: array<i32>;
@group(0) @binding(2) var<storage, read_write> sums: array<f32>;

@compute @workgroup_size(SLICE_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let width = params.radius + 2u;
    let plane_length = width * (2u * params.radius + 3u);
    if id.x >= plane_length {
        return;
    }
    let scale = scales[shell_of(vec3u(id.x % width, id.x / width, id.y + params.first_plane))].xxy;
    for (var part = 0u; part < 3u; part++) {
        let at = 3u * (id.y * plane_length + id.x) + part;
        sums[at] += f32(counts[at]) / scale[part];
        counts[at] = 0;
    }
}
