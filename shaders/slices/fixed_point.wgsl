// Declares what the two kernels of a back-projection share. They work on some planes of the grid, called a slab.
// The sums are whole numbers, so they do not depend on the order in which the threads add.

struct Params {
    points: u32,
    first_particle: u32,
    radius: u32,
    first_plane: u32,
    planes: u32,
}
var<immediate> params: Params;

// Returns the shell of the voxel with these indices, which selects the scale of its fixed-point sums.
fn shell_of(voxel: vec3u) -> u32 {
    let centre = i32(params.radius + 1u);
    let k = vec3i(voxel) - vec3i(0, centre, centre);
    // The square is a whole number, so the offset keeps the root's rounding from changing the shell.
    return u32(sqrt(f32(dot(k, k)) + 0.5));
}
