// Declares the rows of an image that are bound. Its pixels are read as bits, as a GPU need not compute with NaN.
// It needs `Params` that start with those of `piece_params.wgsl`.

const NAN_BITS = 0x7fc00000u;

var<immediate> params: Params;
@group(0) @binding(0) var<storage, read_write> pixels: array<u32>;

fn bits_at(x: u32, y: u32) -> u32 {
    return pixels[(y - params.first_bound_row) * params.width + x];
}

fn is_finite(bits: u32) -> bool {
    return (bits << 1u) < 0xff000000u;
}
