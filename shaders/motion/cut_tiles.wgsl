// Cuts tapered tiles from a slab, and stores them as `[tile][frame][y][x]`. Its CPU twin is `cpu/cut.rs`.

struct Params {
    width: u32, height: u32, has_gain: u32, gain_start: u32, frame_count: u32,
    side: u32,
}

// This must match `Tile` in `tiles.rs`.
struct Tile { left: i32, top: i32, brightness: f32 }

var<immediate> params: Params;
@group(0) @binding(4) var<storage> tiles: array<Tile>;
@group(0) @binding(5) var<storage> taper: array<f32>;
@group(0) @binding(6) var<storage, read_write> pixels: array<f32>;

// A thread's pixels lie at these indices in every frame that has this offset. They are plain if they are all good and
// inside the frame.
struct Pixels { offset: vec2i, indices: vec4u, gains: vec4f, are_plain: bool }

fn locate(in_tile: vec2i, offset: vec2i) -> Pixels {
    let top = in_tile + offset;
    let at = (u32(top.y) + vec4u(0u, 1u, 2u, 3u)) * params.width + u32(top.x);
    if !is_inside(top) || !is_inside(top + vec2i(0, 3)) || is_bad(at.x) || is_bad(at.y) || is_bad(at.z) || is_bad(at.w) {
        return Pixels(offset, at, vec4f(), false);
    }
    return Pixels(offset, at, vec4f(gain_at(at.x), gain_at(at.y), gain_at(at.z), gain_at(at.w)), true);
}

fn read(slot: Slot, own: Pixels, in_tile: vec2i, level: f32) -> vec4f {
    if own.are_plain {
        let at = slot.base + own.indices;
        return vec4f(count_at(at.x), count_at(at.y), count_at(at.z), count_at(at.w)) * own.gains;
    }
    var values: vec4f;
    for (var row = 0; row < 4; row++) {
        values[row] = corrected(slot, in_tile + own.offset + vec2i(0, row), level);
    }
    return values;
}

// The grid runs over columns (x), runs of CUT_ROWS rows (y), and tiles (z).
@compute @workgroup_size(32, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    const_assert CUT_ROWS == 4u;
    if id.x >= params.side || id.y * CUT_ROWS >= params.side {
        return;
    }
    let tile = tiles[id.z];
    // The last run overlaps the one before it, and both write the same values there.
    let top = min(id.y * CUT_ROWS, params.side - CUT_ROWS);
    let in_tile = vec2i(tile.left + i32(id.x), tile.top + i32(top));
    let tapers = taper[id.x] * vec4f(taper[top], taper[top + 1u], taper[top + 2u], taper[top + 3u]);
    var own = locate(in_tile, slots[0].offset);
    for (var frame = 0u; frame < params.frame_count; frame++) {
        let slot = slots[frame];
        if any(slot.offset != own.offset) {
            own = locate(in_tile, slot.offset);
        }
        let level = tile.brightness * slot.level;
        let values = (read(slot, own, in_tile, level) - level) * tapers;
        for (var row = 0u; row < CUT_ROWS; row++) {
            pixels[((id.z * params.frame_count + frame) * params.side + top + row) * params.side + id.x] = values[row];
        }
    }
}
