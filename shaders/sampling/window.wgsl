// Cuts the field out of each image, round pixel 0. Its CPU twin is `cpu/sampling/mod.rs`.

@group(0) @binding(0) var<storage> images: array<f32>;
@group(0) @binding(1) var<storage, read_write> windows: array<f32>;

// The grid runs over the pixels (x) and the boxes (y).
@compute @workgroup_size(SAMPLING_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let side = params.field_side;
    if id.x >= side * side {
        return;
    }
    let whole = params.corrected_side;
    let place = vec2i(frequency(id.x % side, side), frequency(id.x / side, side));
    var value = 0.0;
    if all(2 * place >= vec2i(-i32(whole))) && all(2 * place < vec2i(i32(whole))) {
        value = images[(id.y * whole + index_of(place.y, whole)) * whole + index_of(place.x, whole)];
    }
    windows[id.y * side * side + id.x] = value;
}
