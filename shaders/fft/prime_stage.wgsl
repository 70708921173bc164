// A Stockham stage of a prime too large for registers: each output is a plain sum over its inputs.
// A template, as `stage.wgsl` is.

fn stage_$SPAN(thread: u32) {
    const RADIX = $RADIXu;
    const SPAN = $SPANu;
    const GAP = POINTS / RADIX;
    const PERIOD = SPAN * RADIX;
    const ROUNDS = (HELD + THREADS - 1u) / THREADS;
    var results: array<vec2f, ROUNDS>;
    for (var turn = 0u; turn < ROUNDS; turn++) {
        let cell = min(thread + turn * THREADS, HELD - 1u);
        let first = cell / POINTS * POINTS + cell % POINTS / PERIOD * SPAN + cell % SPAN;
        var sum = held[first];
        var power = 0u;
        for (var point = 1u; point < RADIX; point++) {
            power += cell % PERIOD;
            power -= select(0u, PERIOD, power >= PERIOD);
            sum += multiply(held[first + point * GAP], roots[power * (LENGTH / PERIOD)]);
        }
        results[turn] = sum;
    }
    workgroupBarrier();
    for (var turn = 0u; turn < ROUNDS; turn++) {
        let cell = thread + turn * THREADS;
        if cell < HELD {
            held[cell] = results[turn];
        }
    }
    workgroupBarrier();
}
