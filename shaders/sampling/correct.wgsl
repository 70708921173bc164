// Scales and centres each spectrum, multiplies it by its CTF and by the inverse of its noise, and brings it to another
// side. Its CPU twin is `cpu/sampling/corrected.rs`.

@group(0) @binding(3) var<storage> spectra: array<vec2f>;
@group(0) @binding(4) var<storage> levels: array<f32>;
@group(0) @binding(5) var<storage, read_write> corrected: array<vec2f>;

// Returns the part of the CTF that the stack's maker has not yet applied, or else the quadrature.
fn gain_of(own: ParticleBox, ctf: vec2f) -> f32 {
    if params.is_in_quadrature == 1u {
        return ctf.y;
    }
    return select(select(ctf.x, abs(ctf.x), own.is_phase_flipped == 1u), 1.0, own.is_premultiplied == 1u);
}

fn value_at(index: u32, cycles: vec2i) -> vec2f {
    let side = params.padded_side;
    if 4u * u32(dot(cycles, cycles)) >= side * side {
        return vec2f();
    }
    let own = boxes[index];
    let k = vec2f(cycles) / params.padded_extent_a;
    let ctf = ctf_and_quadrature(own, k);
    let centring = fract(vec2f(cycles) * (f32(side / 2u) / f32(side) - own.origin_a / params.padded_extent_a));
    let turn = phase_factor(centring.x + centring.y - evaluate(own.odd, k * own.magnification) / TAU);
    let source = spectra[(index * params.columns + u32(cycles.x)) * side + index_of(cycles.y, side)] / levels[index];
    return multiply(source, turn) * (own.sign * gain_of(own, ctf) * precision_at(k, ctf.x));
}

// The grid runs over the coefficients (x) and the boxes (y).
@compute @workgroup_size(SAMPLING_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let side = params.corrected_side;
    let count = (side / 2u + 1u) * side;
    if id.x < count {
        corrected[id.y * count + id.x] = value_at(id.y, vec2i(i32(id.x / side), frequency(id.x % side, side)));
    }
}
