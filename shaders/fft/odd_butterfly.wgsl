// The discrete Fourier transform of an odd number of points. Outputs k and -k share their products.
// A template: $RADIX is the number, and $ROOTS lists cos and sin of 2π n / $RADIX.

fn dft_$RADIX(x: array<vec2f, $RADIX>) -> array<vec2f, $RADIX> {
    const RADIX = $RADIXu;
    const ROOTS = array($ROOTS);
    var y: array<vec2f, RADIX>;
    y[0] = x[0];
    for (var k = 1u; k <= RADIX / 2u; k++) {
        y[0] += x[k] + x[RADIX - k];
        var cosines = x[0];
        var sines = vec2f();
        for (var n = 1u; n <= RADIX / 2u; n++) {
            let root = ROOTS[k * n % RADIX];
            cosines += root.x * (x[n] + x[RADIX - n]);
            sines += root.y * (x[n] - x[RADIX - n]);
        }
        y[k] = cosines + times_minus_i(sines);
        y[RADIX - k] = cosines - times_minus_i(sines);
    }
    return y;
}
