// Discrete Fourier transforms of 2, 4 and 8 points.

fn times_minus_i(value: vec2f) -> vec2f {
    return vec2f(value.y, -value.x);
}

fn dft_2(x: array<vec2f, 2>) -> array<vec2f, 2> {
    return array(x[0] + x[1], x[0] - x[1]);
}

fn dft_4(x: array<vec2f, 4>) -> array<vec2f, 4> {
    let even = dft_2(array(x[0], x[2]));
    let odd = dft_2(array(x[1], x[3]));
    let turned = times_minus_i(odd[1]);
    return array(even[0] + odd[0], even[1] + turned, even[0] - odd[0], even[1] - turned);
}

fn dft_8(x: array<vec2f, 8>) -> array<vec2f, 8> {
    const EIGHTH = vec2f(sqrt(0.5), -sqrt(0.5));
    let even = dft_4(array(x[0], x[2], x[4], x[6]));
    let odd = dft_4(array(x[1], x[3], x[5], x[7]));
    let turned = array(odd[0], multiply(odd[1], EIGHTH), times_minus_i(odd[2]), times_minus_i(multiply(odd[3], EIGHTH)));
    return array(
        even[0] + turned[0], even[1] + turned[1], even[2] + turned[2], even[3] + turned[3],
        even[0] - turned[0], even[1] - turned[1], even[2] - turned[2], even[3] - turned[3],
    );
}
