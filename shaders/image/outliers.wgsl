// Marks the pixels outside their block's range, and sums rows and columns. Their CPU twin is `cpu/outliers.rs`.

// The lowest and the highest normal value are indexed `[strip][block]`.
@group(0) @binding(1) var<storage> ranges: array<vec2f>;
// This holds a sum and a count for each row, and then for each column of each band of rows.
@group(0) @binding(2) var<storage, read_write> lines: array<vec2f>;
// There is a bit for each pixel.
@group(0) @binding(3) var<storage, read_write> outliers: array<atomic<u32>>;

// Returns what a pixel adds to the sum and to the count of its lines, and 1 if it is normal.
fn share_of(x: u32, y: u32) -> vec3f {
    let bits = bits_at(x, y);
    if !is_finite(bits) {
        return vec3f();
    }
    let blocks_across = (params.width + STATISTICS_BLOCK - 1u) / STATISTICS_BLOCK;
    let range = ranges[y / STATISTICS_BLOCK * blocks_across + x / STATISTICS_BLOCK];
    let value = bitcast<f32>(bits);
    return vec3f(min(value, range.y), 1.0, f32(value >= range.x && value <= range.y));
}

// There is one workgroup for each row.
@compute @workgroup_size(ALIGN_THREADS)
fn sum_rows(invocation: Invocation) {
    let y = params.first_row + invocation.group.x;
    var own = vec3f();
    for (var x = invocation.thread; x < params.width; x += ALIGN_THREADS) {
        let share = share_of(x, y);
        own += share;
        if share.z == 0.0 {
            let index = y * params.width + x;
            atomicOr(&outliers[index / 32u], 1u << (index % 32u));
        }
    }
    let total = workgroup_sum(own, invocation);
    if invocation.thread == 0u {
        lines[y] = total.xy;
    }
}

// The grid runs over columns (x) and bands (y).
@compute @workgroup_size(IMAGE_THREADS)
fn sum_columns(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.width {
        return;
    }
    let top = params.first_row + id.y * COLUMN_BAND;
    var total = vec2f();
    for (var y = top; y < min(top + COLUMN_BAND, params.end_row); y++) {
        total += share_of(id.x, y).xy;
    }
    lines[params.height + top / COLUMN_BAND * params.width + id.x] = total;
}
