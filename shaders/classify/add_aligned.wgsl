// Adds particles to their classes' sums, each turned and centred by its pose. Its CPU twin is `cpu/averaging.rs`.

struct Params { side: u32 }

var<immediate> params: Params;
// The particles are indexed `[particle][y][x]`, and sorted by class.
@group(0) @binding(0) var<storage> images: array<f32>;
// This holds each particle's centre in pixels, and the cosine and sine of its angle.
@group(0) @binding(1) var<storage> poses: array<vec4f>;
// Each class's particles start at one of these and end at the next.
@group(0) @binding(2) var<storage> starts: array<u32>;
// The sums are indexed `[class][y][x]`.
@group(0) @binding(3) var<storage, read_write> sums: array<f32>;

fn interpolated(particle: u32, at: vec2f) -> f32 {
    if !all((at >= vec2f()) & (at < vec2f(f32(params.side - 1u)))) {
        return 0.0;
    }
    let upper = (particle * params.side + u32(at.y)) * params.side + u32(at.x);
    let lower = upper + params.side;
    let columns = mix(vec2f(images[upper], images[upper + 1u]), vec2f(images[lower], images[lower + 1u]), fract(at.y));
    return mix(columns.x, columns.y, fract(at.x));
}

// The grid runs over pixels (x) and classes (y).
@compute @workgroup_size(AVERAGING_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let half = i32(params.side / 2u);
    let offset = vec2i(vec2u(id.x % params.side, id.x / params.side)) - half;
    let outer_edge = vec2i(max(offset.x + 1, -offset.x), offset.y);
    if dot(outer_edge, outer_edge) > half * half {
        return;
    }
    var sum = 0.0;
    for (var particle = starts[id.y]; particle < starts[id.y + 1u]; particle++) {
        let pose = poses[particle];
        sum += interpolated(particle, pose.xy + multiply(vec2f(offset), vec2f(pose.z, -pose.w)));
    }
    sums[id.y * params.side * params.side + id.x] += sum;
}
