// Finds the best score of every probe against every class. It is a faster form of `peaks.wgsl`, in which a thread keeps
// all harmonics of one class and shift in its registers.
// This file is a template, in which a line that has the placeholder for a quad is repeated for every four harmonics.

fn correlate_pair(probe: u32, class_index: u32, pair: u32, shift_index: u32) -> vec4f {
    if 2u * pair >= params.harmonics {
        return vec4f();
    }
    let even = correlate_harmonic(probe, class_index, 2u * pair, shift_index);
    return vec4f(even, correlate_harmonic(probe, class_index, 2u * pair + 1u, shift_index));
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

fn highest_score(probe: u32, class_index: u32, shift_index: u32) -> f32 {
    let low_$QUAD = correlate_pair(probe, class_index, 2u * $QUAD, shift_index);
    let high_$QUAD = correlate_pair(probe, class_index, 2u * $QUAD + 1u, shift_index);
    var highest = LOWEST;
    for (var angle = 0u; angle < params.angles / 8u; angle++) {
        var sums = mat3x4f();
        sums += terms(low_$QUAD, high_$QUAD, angle * (params.harmonics / 2u) + 2u * $QUAD);
        let at_complement = vec4f(sums[0].x - sums[1].x, sums[1].y - sums[0].y, sums[2].xy);
        highest = max(highest, max(highest_of_mirrored(sums[0] + sums[1]), highest_of_mirrored(at_complement)));
    }
    return highest + log_prior(probe, shift_index);
}

// There is one workgroup for each `ROWS` classes (x) and probe (y).
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let class_index = group.x * ROWS + thread / SHIFTS;
    if class_index < params.classes {
        partial[thread].x = highest_score(group.y, class_index, thread % SHIFTS);
    }
    workgroupBarrier();
    if class_index < params.classes && thread % SHIFTS == 0u {
        var best = LOWEST;
        for (var shift_index = 0u; shift_index < SHIFTS; shift_index++) {
            best = max(best, partial[thread + shift_index].x);
        }
        peaks[group.y * params.classes + class_index] = best + offset_of(group.y, class_index);
    }
}
