// Computes the log likelihood of every angle and shift for one probe and class. Its CPU twin is
// `cpu/steerable/score.rs`.
// All threads of a workgroup call these functions together, and each thread handles one shift. `MAX_HARMONICS` is
// declared when the kernel is composed.

const ROWS = THREADS / SHIFTS;

// The particles' coefficients are indexed `[probe][coefficient][shift]`.
@group(0) @binding(1) var<storage> coefficients: array<vec2f>;
@group(0) @binding(2) var<storage> harmonic_starts: array<u32>;
// This holds exp(imψ) for an even m and for m + 1, indexed `[angle][m / 2]`.
@group(0) @binding(3) var<storage> phase_factors: array<vec4f>;
// The class averages are indexed `[class][coefficient]`.
@group(0) @binding(4) var<storage> references: array<vec2f>;
// The terms that are added to the log likelihoods are indexed `[particle][class]`.
@group(0) @binding(5) var<storage> offsets: array<f32>;
// The highest scores, with their offsets added, are indexed `[probe][class]`.
@group(0) @binding(6) var<storage, read_write> peaks: array<f32>;

// The correlations are indexed `[harmonic / 2][shift]`, in pairs as the phase factors are.
var<workgroup> harmonics: array<vec4f, MAX_HARMONICS / 2u * SHIFTS>;
var<workgroup> partial: array<vec2f, THREADS>;

fn correlate_harmonic(probe: u32, class_index: u32, harmonic: u32, shift_index: u32) -> vec2f {
    var sum = vec2f();
    let end = harmonic_starts[harmonic + 1u];
    for (var at = harmonic_starts[harmonic]; at < end; at++) {
        let conjugate = references[class_index * params.coefficients + at] * vec2f(1.0, -1.0);
        sum += multiply(coefficients[(probe * params.coefficients + at) * SHIFTS + shift_index], conjugate);
    }
    return sum;
}

fn log_prior(probe: u32, shift_index: u32) -> f32 {
    let shift = shift_of(probe, shift_index);
    return -0.5 * params.shift_precision * dot(shift, shift);
}

fn correlate(probe: u32, class_index: u32, thread: u32) {
    let shift_index = thread % SHIFTS;
    let prior = log_prior(probe, shift_index);
    for (var pair = thread / SHIFTS; pair < params.harmonics / 2u; pair += ROWS) {
        let even = correlate_harmonic(probe, class_index, 2u * pair, shift_index) + vec2f(select(0.0, prior, pair == 0u), 0.0);
        harmonics[pair * SHIFTS + shift_index] = vec4f(even, correlate_harmonic(probe, class_index, 2u * pair + 1u, shift_index));
    }
    workgroupBarrier();
}

// Returns an angle of the first quadrant together with its three mirror images.
fn mirrored(angle: u32) -> vec4u {
    return vec4u(angle, params.angles / 2u + angle, params.angles - 1u - angle, params.angles / 2u - 1u - angle);
}

// Returns the scores at the four angles that `mirrored` gives.
fn scores_at(angle: u32, shift_index: u32) -> vec4f {
    let pairs = params.harmonics / 2u;
    var sums = vec4f();
    for (var pair = 0u; pair < pairs; pair++) {
        sums += harmonics[pair * SHIFTS + shift_index] * phase_factors[angle * pairs + pair];
    }
    let forward = sums.xz - sums.yw;
    let backward = sums.xz + sums.yw;
    return vec4f(forward.x + forward.y, forward.x - forward.y, backward.x + backward.y, backward.x - backward.y);
}

// Returns the (score, index) pair with the higher score, or the one with the lower index if they tie.
fn better(a: vec2f, b: vec2f) -> vec2f {
    return select(a, b, b.x > a.x || (b.x == a.x && b.y < a.y));
}

fn best_of_workgroup(own: vec2f, thread: u32) -> vec2f {
    partial[thread] = own;
    for (var half = THREADS / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if thread < half {
            partial[thread] = better(partial[thread], partial[thread + half]);
        }
    }
    return workgroupUniformLoad(&partial[0]);
}

fn offset_of(probe: u32, class_index: u32) -> f32 {
    return offsets[probes[probe].particle * params.classes + class_index];
}
