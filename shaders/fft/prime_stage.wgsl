// A Stockham stage of a prime too large for registers: each output is a plain sum over its inputs.
// A template, as `stage.wgsl` is. It is never the first stage nor the last.

fn stage_$STAGE(first: u32, thread: u32) {
    const GAP = POINTS / $RADIX;
    const PERIOD = $SPAN * $RADIX;
    const CELLS = TRANSFORMS * POINTS;
    const ROUNDS = (CELLS + THREADS - 1u) / THREADS;
    var results: array<vec2f, ROUNDS>;
    for (var turn = 0u; turn < ROUNDS; turn++) {
        let cell = min(thread + turn * THREADS, CELLS - 1u);
        let start = cell / POINTS * LANE_CELLS + padded(cell % POINTS / PERIOD * $SPAN + cell % $SPAN);
        var sum = held[start];
        var power = 0u;
        for (var point = 1u; point < $RADIX; point++) {
            power += cell % PERIOD;
            power -= select(0u, PERIOD, power >= PERIOD);
            sum += multiply(held[start + point * padded(GAP)], twiddles[POINTS + power * (LENGTH / PERIOD)]);
        }
        results[turn] = sum;
    }
    workgroupBarrier();
    for (var turn = 0u; turn < ROUNDS; turn++) {
        let cell = thread + turn * THREADS;
        if cell < CELLS {
            held[cell / POINTS * LANE_CELLS + padded(cell % POINTS)] = results[turn];
        }
    }
    workgroupBarrier();
}
