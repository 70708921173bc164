@group(0) @binding(1) var<storage, read_write> result: array<f32>;

fn write_line(line: u32, at: u32, value: vec2f) {
    let rows = rows_of(line);
    let upper = rows.x * params.target_length + at;
    result[upper] = value.x;
    if rows.y == 1u {
        result[upper + params.target_length] = value.y;
    }
}
