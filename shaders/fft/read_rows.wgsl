@group(0) @binding(0) var<storage> source: array<f32>;

fn read_line(line: u32, at: u32) -> vec2f {
    let rows = rows_of(line);
    let upper = rows.x * params.source_length + at;
    return vec2f(source[upper], f32(rows.y) * source[upper + rows.y * params.source_length]);
}
