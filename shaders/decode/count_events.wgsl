// Adds each chunk's electrons to its fraction. A pixel has at most one in each raw frame, so no sample carries over.

@group(0) @binding(2) var<storage> starts: array<vec2u>;
@group(0) @binding(3) var<storage, read_write> counts: array<atomic<u32>>;
@group(0) @binding(4) var<storage, read_write> vouched: atomic<u32>;

// Each sub-pixel field is a signed offset from the pixel's centre, so a clear top bit means the second half.
fn sample_of(pixel: u32, code: u32) -> u32 {
    if params.is_upsampled == 0u {
        return pixel;
    }
    let half = (vec2u(~code) >> (vec2u(params.run_bits + params.horizontal_bits, params.event_bits) - 1u)) & vec2u(1u);
    return 2u * (pixel + (pixel / params.sensor_width + half.y) * params.sensor_width) + half.x;
}

// x: chunk; y: stream.
@compute @workgroup_size(EVENT_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let stream = streams[id.y];
    if id.x >= chunk_count(stream) {
        return;
    }
    let start = starts[stream.first_chunk + id.x];
    let end = chunk_start(stream, id.x + 1u);
    var reader = reader_at(stream, chunk_start(stream, id.x) + start.x);
    var pixel = start.y;
    while reader.bit < end && pixel < stream.end {
        let code = next_bits(reader);
        let run = code & longest_run();
        pixel += run;
        if pixel >= stream.end {
            reader.bit += params.run_bits;
            break;
        }
        if run != longest_run() {
            let place = stream.frame_start + sample_of(pixel, code) * params.sample_bytes;
            atomicAdd(&counts[place / 4u], 1u << (8u * (place % 4u)));
            pixel++;
        }
        reader = advanced(reader, run != longest_run());
    }
    if start.y < stream.end && pixel == stream.end && reader.bit <= 8u * stream.length {
        atomicAdd(&vouched, 1u);
    }
}
