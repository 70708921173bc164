// Measures the level of each box's noise. Its CPU twin is `cpu/sampling/box_spectrum.rs`.

@group(0) @binding(2) var<storage> spectra: array<vec2f>;
@group(0) @binding(3) var<storage, read_write> levels: array<f32>;

// One workgroup measures one box.
@compute @workgroup_size(SAMPLING_THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let own = boxes[group.x];
    let side = params.padded_side;
    let count = params.columns * side;
    var sums = vec2f();
    for (var at = thread; at < count; at += SAMPLING_THREADS) {
        let k = vec2f(f32(at / side), f32(frequency(at % side, side))) / params.padded_extent_a;
        if length(k) >= params.level_start_per_a && length(k) < params.level_end_per_a {
            let value = spectra[group.x * count + at];
            var weight = 1.0;
            if own.is_premultiplied == 1u {
                let ctf = ctf_and_quadrature(own, k).x;
                weight = ctf * ctf;
            }
            sums += vec2f(dot(value, value), weight);
        }
    }
    let total = workgroup_sum(sums, thread);
    if thread == 0u {
        let filled = f32(params.box_side) / f32(side);
        levels[group.x] = max(sqrt(total.x / total.y) * params.padded_extent_a / filled, 1e-37);
    }
}
