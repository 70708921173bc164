@group(0) @binding(1) var<storage, read_write> result: array<vec2f>;

fn write_line(line: u32, at: u32, value: vec2f) {
    result[line * params.target_length + at] = value;
}
