// Finds the best score of every probe against every class. It is a faster form of `peaks.wgsl`, in which a thread keeps
// all harmonics of one class and shift in its registers.
// This file is a template, in which a line that has the placeholder for a quad is repeated for every four harmonics.

// A quad's coefficients are read together, as each thread would otherwise wait for one after another. The particle's are
// indexed `[coefficient][shift]`, and the classes' `[row][coefficient]` with an odd stride against bank conflicts.
const CLASS_STRIDE = QUAD_COEFFICIENTS + 1u;
var<workgroup> of_particle: array<vec2f, QUAD_COEFFICIENTS * SHIFTS>;
var<workgroup> of_classes: array<vec2f, ROWS * CLASS_STRIDE>;

fn start_of(harmonic: u32) -> u32 {
    return harmonic_starts[min(harmonic, params.harmonics)];
}

fn read_quad(probe: u32, class_index: u32, first: u32, count: u32, thread: u32) {
    for (var step = 0u; step < QUAD_COEFFICIENTS / ROWS; step++) {
        let at = step * THREADS + thread;
        if at < count * SHIFTS {
            of_particle[at] = coefficients[(probe * params.coefficients + first) * SHIFTS + at];
        }
    }
    for (var step = 0u; step < QUAD_COEFFICIENTS / SHIFTS; step++) {
        let at = step * SHIFTS + thread % SHIFTS;
        if at < count {
            of_classes[thread / SHIFTS * CLASS_STRIDE + at] = references[class_index * params.coefficients + first + at];
        }
    }
}

fn correlate_run(start: u32, end: u32, thread: u32) -> vec2f {
    var sum = vec2f();
    for (var at = start; at < end; at++) {
        let own = of_particle[at * SHIFTS + thread % SHIFTS];
        let other = of_classes[thread / SHIFTS * CLASS_STRIDE + at];
        sum = fma(vec2f(own.y, -own.x), other.yy, fma(own, other.xx, sum));
    }
    return sum;
}

fn correlate_quad(probe: u32, class_index: u32, quad: u32, thread: u32) -> mat2x4f {
    let first = start_of(4u * quad);
    let ends = vec4u(start_of(4u * quad + 1u), start_of(4u * quad + 2u), start_of(4u * quad + 3u), start_of(4u * quad + 4u)) - first;
    workgroupBarrier();
    read_quad(probe, class_index, first, ends.w, thread);
    workgroupBarrier();
    let low = vec4f(correlate_run(0u, ends.x, thread), correlate_run(ends.x, ends.y, thread));
    return mat2x4f(low, vec4f(correlate_run(ends.y, ends.z, thread), correlate_run(ends.z, ends.w, thread)));
}

// Returns a quad's terms at an angle, and what its odd harmonics give at a right angle less that one. Beyond the last
// harmonic the factors are the next angle's, and are multiplied by zero.
fn terms(low: vec4f, high: vec4f, first_factor: u32) -> mat3x4f {
    let of_low = phase_factors[first_factor];
    let of_high = phase_factors[first_factor + 1u];
    return mat3x4f(low * of_low, high * of_high, vec4f(low.zw * of_low.wz - high.zw * of_high.wz, 0.0, 0.0));
}

// Returns the highest of the scores that `scores_at` makes of these sums.
fn highest_of_mirrored(sums: vec4f) -> f32 {
    return max(sums.x - sums.y + abs(sums.z - sums.w), sums.x + sums.y + abs(sums.z + sums.w));
}

fn highest_score(probe: u32, class_index: u32, thread: u32) -> f32 {
    let quad_$QUAD = correlate_quad(probe, class_index, $QUAD, thread);
    var highest = LOWEST;
    for (var angle = 0u; angle < params.angles / 8u; angle++) {
        var sums = mat3x4f();
        sums += terms(quad_$QUAD[0], quad_$QUAD[1], angle * (params.harmonics / 2u) + 2u * $QUAD);
        let at_complement = vec4f(sums[0].x - sums[1].x, sums[1].y - sums[0].y, sums[2].xy);
        highest = max(highest, max(highest_of_mirrored(sums[0] + sums[1]), highest_of_mirrored(at_complement)));
    }
    return highest + log_prior(probe, thread % SHIFTS);
}

// There is one workgroup for each `ROWS` classes (x) and probe (y).
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let class_index = group.x * ROWS + thread / SHIFTS;
    partial[thread].x = highest_score(group.y, min(class_index, params.classes - 1u), thread);
    workgroupBarrier();
    if class_index < params.classes && thread % SHIFTS == 0u {
        var best = LOWEST;
        for (var shift_index = 0u; shift_index < SHIFTS; shift_index++) {
            best = max(best, partial[thread + shift_index].x);
        }
        peaks[group.y * params.classes + class_index] = best + offset_of(group.y, class_index);
    }
}
