// One Stockham pass over lines of LENGTH values, with a radix of POINTS that is itself an FFT in workgroup memory.
// A line that fits takes one pass. DONE is the product of the passes before this one.
// A workgroup holds TRANSFORMS of them, each in its own lane, and `run_stages` does them.

const STRIDE = LENGTH / POINTS;
const HELD = TRANSFORMS * POINTS;

// exp(-2πi n / LENGTH)
@group(0) @binding(2) var<storage> roots: array<vec2f>;

var<workgroup> held: array<vec2f, HELD>;

// The lane and point that a thread moves, so that neighbouring threads touch neighbouring memory.
fn lane_and_point(cell: u32, points_adjoin: bool) -> vec2u {
    return select(vec2u(cell % TRANSFORMS, cell / TRANSFORMS), vec2u(cell / POINTS, cell % POINTS), points_adjoin);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first = unfolded(group, groups) * TRANSFORMS;
    for (var cell = thread; cell < HELD; cell += THREADS) {
        let at = lane_and_point(cell, STRIDE == 1u);
        let line = (first + at.x) / STRIDE;
        let start = (first + at.x) % STRIDE;
        var value = vec2f();
        if line < params.line_count {
            value = load(line, start + at.y * STRIDE);
        }
        if DONE > 1u {
            value = multiply(value, roots[start % DONE * at.y * (STRIDE / DONE)]);
        }
        held[at.x * POINTS + at.y] = value;
    }
    workgroupBarrier();
    run_stages(thread);
    for (var cell = thread; cell < HELD; cell += THREADS) {
        let at = lane_and_point(cell, DONE == 1u);
        let line = (first + at.x) / STRIDE;
        let start = (first + at.x) % STRIDE;
        if line < params.line_count {
            store(line, (start / DONE * POINTS + at.y) * DONE + start % DONE, held[at.x * POINTS + at.y]);
        }
    }
}
