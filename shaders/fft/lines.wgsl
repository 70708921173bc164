// Declares what the one-dimensional FFT kernels share. They transform lines of complex values.
// A line may also be two rows of a real image, as its real and imaginary parts.

struct Params {
    line_count: u32,
    // These give the index of this dispatch's first line in each buffer, and the length of the lines there.
    source_line: u32, source_length: u32, target_line: u32, target_length: u32,
    // This is the height of each real image.
    height: u32,
    // These factors multiply the real and imaginary parts on loading and storing. An inverse transform is a forward one
    // between two conjugations.
    load_im: f32, store_re: f32, store_im: f32,
    // This many values of each line, from the first one on, are not needed and so not stored.
    first_unused: u32, unused_count: u32,
}

var<immediate> params: Params;

fn load(line: u32, at: u32) -> vec2f {
    return read_line(params.source_line + line, at) * vec2f(1.0, params.load_im);
}

fn store(line: u32, at: u32, value: vec2f) {
    if at - params.first_unused >= params.unused_count {
        write_line(params.target_line + line, at, value * vec2f(params.store_re, params.store_im));
    }
}

// Returns the index of a line's first row among the rows of all images, and 1 if it has a second row or else 0.
fn rows_of(line: u32) -> vec2u {
    let pairs = (params.height + 1u) / 2u;
    let row = line % pairs * 2u;
    return vec2u(line / pairs * params.height + row, u32(row + 1u < params.height));
}
