// Puts each image in the middle of a padded box, on the level of its own edge. Its CPU twin is
// `cpu/sampling/box_spectrum.rs`.

@group(0) @binding(0) var<storage> images: array<f32>;
@group(0) @binding(1) var<storage, read_write> padded: array<f32>;

// PADDING_GROUPS workgroups (x) share each box (y).
@compute @workgroup_size(SAMPLING_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let own = params.box_side;
    let first = id.y * own * own;
    var edge = 0.0;
    for (var at = thread; at < own; at += SAMPLING_THREADS) {
        edge += images[first + at] + images[first + (own - 1u) * own + at];
        edge += images[first + at * own] + images[first + at * own + own - 1u];
    }
    let level = workgroup_sum(vec2f(edge, 0.0), thread).x / f32(4u * own);
    let side = params.padded_side;
    for (var at = id.x; at < side * side; at += PADDING_GROUPS * SAMPLING_THREADS) {
        // A pixel before the image wraps round to a large number.
        let pixel = vec2u(at % side, at / side) - (side / 2u - own / 2u);
        var value = 0.0;
        if all(pixel < vec2u(own)) {
            value = (images[first + pixel.y * own + pixel.x] - level) / f32(side * side);
        }
        padded[id.y * side * side + at] = value;
    }
}
