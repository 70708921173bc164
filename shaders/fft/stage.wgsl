// A Stockham stage of a small radix, in place: all threads read their butterflies before any writes.
// A template: $RADIX is the radix, and $SPAN the product of the radices before it.

fn stage_$SPAN(thread: u32) {
    const RADIX = $RADIXu;
    const SPAN = $SPANu;
    const GAP = POINTS / RADIX;
    const ROUNDS = (TRANSFORMS * GAP + THREADS - 1u) / THREADS;
    var results: array<array<vec2f, RADIX>, ROUNDS>;
    for (var turn = 0u; turn < ROUNDS; turn++) {
        let butterfly = min(thread + turn * THREADS, TRANSFORMS * GAP - 1u);
        let first = butterfly / GAP * POINTS + butterfly % GAP;
        var values: array<vec2f, RADIX>;
        for (var point = 0u; point < RADIX; point++) {
            values[point] = held[first + point * GAP];
            if SPAN > 1u && point > 0u {
                values[point] = multiply(values[point], roots[butterfly % SPAN * point * (LENGTH / (SPAN * RADIX))]);
            }
        }
        results[turn] = dft_$RADIX(values);
    }
    workgroupBarrier();
    for (var turn = 0u; turn < ROUNDS; turn++) {
        let butterfly = thread + turn * THREADS;
        if butterfly < TRANSFORMS * GAP {
            for (var point = 0u; point < RADIX; point++) {
                held[(butterfly / SPAN * RADIX + point) * SPAN + butterfly % SPAN] = results[turn][point];
            }
        }
    }
    workgroupBarrier();
}
