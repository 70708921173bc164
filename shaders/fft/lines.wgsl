// What the kernels that transform lines of complex values share.
// A line may be two rows of a real image, as its real and imaginary parts.

struct Params {
    line_count: u32,
    // Where this dispatch's first line lies in each buffer, and the lines' lengths there.
    source_line: u32, source_length: u32, target_line: u32, target_length: u32,
    // Of each real image.
    height: u32,
    // Multiply the real and imaginary parts. An inverse transform is a forward one between two conjugations.
    load_im: f32, store_re: f32, store_im: f32,
}

var<immediate> params: Params;

fn load(line: u32, at: u32) -> vec2f {
    return read_line(params.source_line + line, at) * vec2f(1.0, params.load_im);
}

fn store(line: u32, at: u32, value: vec2f) {
    write_line(params.target_line + line, at, value * vec2f(params.store_re, params.store_im));
}

// The first of a line's rows among all images, and whether it has a second.
fn rows_of(line: u32) -> vec2u {
    let pairs = (params.height + 1u) / 2u;
    let row = line % pairs * 2u;
    return vec2u(line / pairs * params.height + row, u32(row + 1u < params.height));
}
