// Declares the parameters of the kernels that turn boxes into samples. `kernels/src/sampling.rs` explains the terms.

struct Params {
    box_side: u32,
    padded_side: u32,
    // The spectrum of a padded box has this many values of kx.
    columns: u32,
    corrected_side: u32,
    field_side: u32,
    points: u32,
    shells: u32,
    is_in_quadrature: u32,
    padded_extent_a: f32,
    extent_a: f32,
    blur_per_a: f32,
    shell_step_per_a: f32,
    level_start_per_a: f32,
    level_end_per_a: f32,
}

var<immediate> params: Params;
