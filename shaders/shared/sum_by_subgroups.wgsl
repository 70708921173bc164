// As `sum_by_halves.wgsl`, with one barrier, on an adapter that has subgroups.

struct Place {
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
}

var<workgroup> partial: array<vec3f, ALIGN_THREADS>;

fn workgroup_sum(value: vec3f, place: Place) -> vec3f {
    let of_subgroup = subgroupAdd(value);
    if subgroupMin(place.thread) == place.thread {
        partial[place.subgroup] = of_subgroup;
    }
    workgroupBarrier();
    var sum = vec3f();
    for (var subgroup = 0u; subgroup < place.subgroups; subgroup++) {
        sum += partial[subgroup];
    }
    return sum;
}
