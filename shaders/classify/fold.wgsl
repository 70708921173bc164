// Shifts a particle's spectrum by every shift of a probe, and splits it into four parts by mirror symmetry. Its CPU
// twin is `cpu/steerable/project.rs`.

@group(0) @binding(1) var<storage> points: array<vec2u>;
// The coefficients at (kx, ky) and (kx, -ky) are indexed `[particle][point]`.
@group(0) @binding(2) var<storage> spectra: array<vec4f>;
// The shifted and split spectra are indexed `[probe][part][point][shift]`.
@group(0) @binding(3) var<storage, read_write> folded: array<f32>;

// The grid runs over points and shifts (x) and probes (y).
@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let point = id.x / SHIFTS;
    if point >= params.points {
        return;
    }
    let turns = vec2f(points[point]) * shift_of(id.y, id.x % SHIFTS);
    let values = spectra[(probes[id.y].particle - params.first_particle) * params.points + point];
    let above = multiply(values.xy, phase_factor(turns.x + turns.y));
    let below = multiply(values.zw, phase_factor(turns.x - turns.y));
    let parts = vec4f(above + below, above - below).xzyw;
    for (var part = 0u; part < 4u; part++) {
        folded[(id.y * 4u + part) * params.points * SHIFTS + id.x] = parts[part];
    }
}
