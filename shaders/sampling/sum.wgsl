// Sums a pair of values over a workgroup, and gives all its threads the result.

var<workgroup> partial: array<vec2f, SAMPLING_THREADS>;

fn workgroup_sum(value: vec2f, thread: u32) -> vec2f {
    partial[thread] = value;
    for (var half = SAMPLING_THREADS / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if thread < half {
            partial[thread] += partial[thread + half];
        }
    }
    return workgroupUniformLoad(&partial[0]);
}
