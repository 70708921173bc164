// Adds a slab's frames, times the gain, to a band of the unaligned sum.

struct Params {
    width: u32, height: u32, has_gain: u32, gain_start: u32, frame_count: u32,
    top: u32,
}

var<immediate> params: Params;
@group(0) @binding(3) var<storage, read_write> sum: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.width {
        return;
    }
    let index = (params.top + id.y) * params.width + id.x;
    var total = 0.0;
    for (var at = 0u; at < params.frame_count; at++) {
        total += count_at(slots[at].base + index);
    }
    sum[id.y * params.width + id.x] += total * gain_at(index);
}
