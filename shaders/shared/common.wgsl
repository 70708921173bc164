// This file comes first in every kernel, after the constants of `src/constants.rs`.
// Each kernel's `Params` holds only 32-bit scalars, and must match its Rust struct in `src/params.rs`.

const TAU = 6.283185307179586;

fn multiply(a: vec2f, b: vec2f) -> vec2f {
    return vec2f(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// Returns the cosine and the sine. A GPU's are accurate only within half a turn of zero.
fn phase_factor(turns: f32) -> vec2f {
    let angle = TAU * (turns - round(turns));
    return vec2f(cos(angle), sin(angle));
}

// Returns the signed frequency at `index` of an FFT of this length.
fn frequency(index: u32, length: u32) -> i32 {
    return select(i32(index) - i32(length), i32(index), 2u * index < length);
}

// Returns the index of a signed frequency in an FFT of this length.
fn index_of(cycles: i32, length: u32) -> u32 {
    return u32(select(cycles, cycles + i32(length), cycles < 0));
}

// Returns the workgroup's number in a long dispatch, which `grid_2d` arranges in two dimensions because each axis is
// limited.
fn linear_group_index(group: vec3u, groups: vec3u) -> u32 {
    return group.y * groups.x + group.x;
}
