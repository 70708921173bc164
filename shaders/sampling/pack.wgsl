// Packs the value and the weights at each point into a `Sample` or a `Quadrature`. Its CPU twin is
// `cpu/sampling/mod.rs`.

@group(0) @binding(3) var<storage> spectra: array<vec2f>;
@group(0) @binding(4) var<storage> points: array<vec2u>;
@group(0) @binding(5) var<storage> gains: array<f32>;
@group(0) @binding(6) var<storage, read_write> words: array<u32>;

fn weights_at(own: ParticleBox, k: vec2f) -> vec2f {
    let ctf = ctf_and_quadrature(own, k);
    return select(vec2f(ctf.x * ctf.x, 0.0), ctf.y * ctf.yx, params.is_in_quadrature == 1u) * precision_at(k, ctf.x);
}

// Returns the value's two parts and the two weights, which are all 0 from the box's Nyquist frequency on.
fn parts_at(index: u32, cycles: vec2i) -> vec4f {
    let k = vec2f(cycles) / params.extent_a;
    if length(k) >= 0.5 * f32(params.padded_side) / params.padded_extent_a {
        return vec4f();
    }
    let side = params.field_side;
    let value = spectra[(index * (side / 2u + 1u) + u32(cycles.x)) * side + index_of(cycles.y, side)];
    let blur = normalize(k) * params.blur_per_a;
    return vec4f(value, 0.5 * (weights_at(boxes[index], k - blur) + weights_at(boxes[index], k + blur)));
}

// The grid runs over the samples (x) and the boxes (y).
@compute @workgroup_size(SAMPLING_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= 2u * params.points {
        return;
    }
    let cycles = vec2i(points[id.x / 2u]) * vec2i(1, select(1, -1, id.x % 2u == 1u));
    let parts = parts_at(id.y, cycles) * vec4f(vec2f(gains[id.x / 2u]), 1.0, 1.0);
    let at = id.y * 2u * params.points + id.x;
    if params.is_in_quadrature == 1u {
        let fields = bitcast<vec4u>(vec4i(clamp(2048.0 * parts, vec4f(-32768.0), vec4f(32767.0)))) & vec4u(0xffffu);
        words[2u * at] = fields.x | (fields.y << 16u);
        words[2u * at + 1u] = fields.z | (fields.w << 16u);
    } else {
        let scaled = vec3f(64.0 * parts.xy + 1024.0, 512.0 * sqrt(parts.z));
        let fields = vec3u(round(clamp(scaled, vec3f(), vec3f(2047.0, 2047.0, 1023.0))));
        words[at] = fields.x | (fields.y << 11u) | (fields.z << 22u);
    }
}
