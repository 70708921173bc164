// Evaluates a particle's CTF and aberrations. Its CPU twin is `kernels/src/transfer.rs`, which explains the terms.

// The factors of a polynomial lie before `end`. Row j has those of yʲ, by rising power of x.
struct Polynomial { end: u32, rows: u32 }

struct ParticleBox {
    quadratic: array<f32, 3>,
    spherical: f32,
    constant: f32,
    scale: f32,
    b_factor_a2: f32,
    sign: f32,
    origin_a: vec2f,
    // This is stored by rows, so it multiplies a vector from the right.
    magnification: mat2x2f,
    is_premultiplied: u32,
    is_phase_flipped: u32,
    odd: Polynomial,
    even: Polynomial,
}

@group(0) @binding(0) var<storage> boxes: array<ParticleBox>;
@group(0) @binding(1) var<storage> factors: array<f32>;

fn evaluate(polynomial: Polynomial, k: vec2f) -> f32 {
    var sum = 0.0;
    var at = polynomial.end;
    for (var terms = 1u; terms <= polynomial.rows; terms++) {
        var row = 0.0;
        for (var term = 0u; term < terms; term++) {
            at--;
            row = row * k.x + factors[at];
        }
        sum = sum * k.y + row;
    }
    return sum;
}

// Returns the CTF and its derivative by its phase, at the image's own frequency in 1/Å.
fn ctf_and_quadrature(own: ParticleBox, frequency_per_a: vec2f) -> vec2f {
    let k = frequency_per_a * own.magnification;
    let square = dot(k, k);
    let quadratic = own.quadratic[0] * k.x * k.x + own.quadratic[1] * k.x * k.y + own.quadratic[2] * k.y * k.y;
    let phase = quadratic - own.spherical * square * square + own.constant - evaluate(own.even, k);
    return own.scale * exp(-0.25 * own.b_factor_a2 * square) * phase_factor(phase / TAU).yx;
}
