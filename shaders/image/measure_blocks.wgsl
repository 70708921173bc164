// Measures each block of an image. Its CPU twin is `cpu/blocks.rs`.

// This must match `BlockStatistics` in `image.rs`, which explains the fields.
struct BlockStatistics { median: f32, noise: f32, spread: f32, sum: f32, count: f32, lit: f32 }

const LARGEST = 3.4028234e38f;

// The results are indexed `[strip][block]`.
@group(0) @binding(1) var<storage, read_write> blocks: array<BlockStatistics>;

// These are the sum, the count and the number of lit pixels of each column.
var<workgroup> totals: array<vec3f, STATISTICS_BLOCK>;
var<workgroup> values: array<f32, STATISTICS_BLOCK>;
var<workgroup> lower: array<f32, STATISTICS_BLOCK>;

// Returns the median over the columns that have more than one value, or 0 if there are none.
fn median_over_columns(value: f32, column: u32) -> f32 {
    let own = select(LARGEST, value, totals[column].y > 1.0 && is_finite(bitcast<u32>(value)));
    values[column] = own;
    workgroupBarrier();
    var counted = 0u;
    var rank = 0u;
    for (var other = 0u; other < STATISTICS_BLOCK; other++) {
        counted += u32(totals[other].y > 1.0);
        rank += u32(values[other] < own);
    }
    lower[column] = select(-LARGEST, own, rank <= counted / 2u);
    workgroupBarrier();
    var median = -LARGEST;
    for (var other = 0u; other < STATISTICS_BLOCK; other++) {
        median = max(median, lower[other]);
    }
    return select(0.0, median, median < LARGEST);
}

// Returns the sum, the sum of squares and the number of a column's finite values less `level`, and how many are not 0.
fn column_sums(top: vec2u, level: f32) -> vec4f {
    var sums = vec4f();
    for (var y = top.y; y < top.y + STATISTICS_BLOCK; y++) {
        let bits = bits_at(top.x, y);
        if is_finite(bits) {
            let value = bitcast<f32>(bits) - level;
            sums += vec4f(value, value * value, 1.0, f32(value != 0.0));
        }
    }
    return sums;
}

// There is one workgroup for each block (x) and strip (y), and a thread for each column.
@compute @workgroup_size(STATISTICS_BLOCK)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) column: u32,
) {
    let block = group.xy + vec2u(0u, params.first_row / STATISTICS_BLOCK);
    let top = min(block * STATISTICS_BLOCK, vec2u(params.width, params.height) - STATISTICS_BLOCK) + vec2u(column, 0u);
    let own = column_sums(top, 0.0).xzw;
    totals[column] = own;
    let mean = own.x / max(own.y, 1.0);
    let median = median_over_columns(mean, column);
    let noise = median_over_columns(column_sums(top, mean).y / max(own.y - 1.0, 1.0), column);
    let spread = median_over_columns(abs(mean - median), column);
    if column == 0u {
        var total = vec3f();
        for (var other = 0u; other < STATISTICS_BLOCK; other++) {
            total += totals[other];
        }
        blocks[block.y * groups.x + block.x] = BlockStatistics(median, noise, spread, total.x, total.y, total.z);
    }
}
