// Reads or writes the pixels of a list. Their CPU twins are in `cpu/image.rs`.

// Each entry is a pixel's index in the image, and its value.
@group(0) @binding(1) var<storage, read_write> listed: array<vec2u>;

fn is_in_piece(entry: u32) -> bool {
    if entry >= arrayLength(&listed) {
        return false;
    }
    let row = listed[entry].x / params.width;
    return row >= params.first_row && row < params.end_row;
}

fn place_of(entry: u32) -> u32 {
    return listed[entry].x - params.first_bound_row * params.width;
}

// Both grids run over the entries.
@compute @workgroup_size(IMAGE_THREADS)
fn get_pixels(@builtin(global_invocation_id) id: vec3u) {
    if is_in_piece(id.x) {
        listed[id.x].y = pixels[place_of(id.x)];
    }
}

@compute @workgroup_size(IMAGE_THREADS)
fn set_pixels(@builtin(global_invocation_id) id: vec3u) {
    if is_in_piece(id.x) {
        pixels[place_of(id.x)] = listed[id.x].y;
    }
}
