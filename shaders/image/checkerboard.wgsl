// Takes one diagonal less the other in each square of 2 × 2 cells. Its CPU twin is in `cpu/image.rs`.

struct Params { width: u32, height: u32, first_bound_row: u32, first_row: u32, end_row: u32, cell: u32 }

@group(0) @binding(1) var<storage, read_write> coefficients: array<u32>;

// The grid runs over the squares, across (x) and down (y).
@compute @workgroup_size(IMAGE_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let side = 2u * params.cell;
    let across = params.width / side;
    if id.x >= across {
        return;
    }
    var sum = 0.0;
    var is_valid = true;
    for (var y = 0u; y < side; y++) {
        for (var x = 0u; x < side; x++) {
            let bits = bits_at(id.x * side + x, params.first_row + id.y * side + y);
            is_valid &= is_finite(bits);
            sum += select(-1.0, 1.0, (x < params.cell) == (y < params.cell)) * bitcast<f32>(bits);
        }
    }
    coefficients[id.y * across + id.x] = select(NAN_BITS, bitcast<u32>(sum), is_valid);
}
