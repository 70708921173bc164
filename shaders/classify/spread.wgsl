// Puts the points of particles' spectra at their places in whole spectra. Its CPU twin is `image_of` in `averaging.rs`.

struct Params { side: u32, points: u32 }

var<immediate> params: Params;
@group(0) @binding(0) var<storage> points: array<vec2u>;
// The coefficients at (kx, ky) and (kx, -ky) are indexed `[particle][point]`.
@group(0) @binding(1) var<storage> spectra: array<vec4f>;
// The whole spectra are indexed `[particle][kx][ky]`, and start as zeros.
@group(0) @binding(2) var<storage, read_write> planes: array<vec2f>;

// The grid runs over points (x) and particles (y).
@compute @workgroup_size(AVERAGING_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.points {
        return;
    }
    let point = points[id.x];
    let values = spectra[id.y * params.points + id.x] * select(1.0, -1.0, (point.x + point.y) % 2u == 1u);
    let column = (id.y * (params.side / 2u + 1u) + point.x) * params.side;
    planes[column + point.y] = values.xy;
    planes[column + index_of(-i32(point.y), params.side)] = values.zw;
}
