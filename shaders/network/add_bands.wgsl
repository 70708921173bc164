// Adds the bands of `gradient.wgsl` in order. The twin of `store` in `cpu/network/gradient.rs`.

// In quads, but for `bands`.
struct Params { count: u32, bands: u32, first_parameter: u32 }

var<immediate> params: Params;
@group(0) @binding(0) var<storage> parts: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> gradient: array<vec4f>;

// x: parameter.
@compute @workgroup_size(NETWORK_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.count {
        return;
    }
    var sum = vec4f();
    for (var band = 0u; band < params.bands; band++) {
        sum += parts[band * params.count + id.x];
    }
    gradient[params.first_parameter + id.x] = sum;
}
