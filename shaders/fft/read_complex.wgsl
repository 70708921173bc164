@group(0) @binding(0) var<storage> source: array<vec2f>;

fn read_line(line: u32, at: u32) -> vec2f {
    return source[line * params.source_length + at];
}
