//! Poisson counts for a row of pixels, by walking up the cumulative distribution in all lanes at once.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nilas_kernels::lanes::exp_of_minus;

const LANES: usize = 64;
/// No mean larger than this is sampled. Above it, the probability of a count of zero is too small for an `f32`.
const MAX_MEAN: f32 = 85.0;

/// Draws a count for each mean. The same key gives the same counts.
pub(super) fn sample(means: &[f32], key: u64, counts: &mut [u8]) {
    dispatch!(Level::new(), simd => sample_lanes(simd, means, key, counts));
}

#[simd]
fn sample_lanes<S: Simd>(_: S, means: &[f32], key: u64, counts: &mut [u8]) {
    for (chunk, (given, counts)) in means.chunks(LANES).zip(counts.chunks_mut(LANES)).enumerate() {
        let mut means = [0.0; LANES];
        means[..given.len()].copy_from_slice(given);
        let (mut probabilities, mut left, mut totals) = ([0.0; LANES], [0.0; LANES], [0_u32; LANES]);
        // Floats that are not negative sort as their bits do, and a maximum of integers vectorises.
        let mut max_mean_bits = 0;
        for lane in 0..LANES {
            means[lane] = means[lane].clamp(f32::MIN_POSITIVE, MAX_MEAN);
            max_mean_bits = means[lane].to_bits().max(max_mean_bits);
            probabilities[lane] = exp_of_minus(means[lane]);
            left[lane] = uniform(key, (chunk * LANES + lane) as u32);
        }
        // Fewer than one count in a million would pass this.
        let max_count = f32::from_bits(max_mean_bits) + 5.0 * f32::from_bits(max_mean_bits).sqrt() + 4.0;
        for count in 1..=max_count as u8 {
            let step = 1.0 / f32::from(count);
            for lane in 0..LANES {
                left[lane] -= probabilities[lane];
                totals[lane] += u32::from(left[lane] >= 0.0);
                // A finished lane is set to zero, as it would sink to the slow subnormal numbers.
                probabilities[lane] *= if left[lane] >= 0.0 { means[lane] * step } else { 0.0 };
            }
        }
        for (count, total) in counts.iter_mut().zip(totals) {
            *count = total as u8;
        }
    }
}

/// Returns a uniform random number from 0 up to 1, from two rounds of an integer hash that are each keyed with half of
/// `key`.
#[inline(always)]
fn uniform(key: u64, counter: u32) -> f32 {
    (scramble(scramble(counter ^ key as u32) ^ (key >> 32) as u32) >> 8) as f32 / (1 << 24) as f32
}

#[inline(always)]
fn scramble(bits: u32) -> u32 {
    let bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
    let bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
    bits ^ bits >> 16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_follow_the_poisson_distribution() {
        const DRAWS: usize = 200_003;
        for mean in [0.03_f32, 1.3, 9.0, 70.0] {
            let mut counts = vec![0; DRAWS];
            sample(&vec![mean; DRAWS], 0x1234_5678_9abc_def0, &mut counts);
            let mut histogram = [0.0; 256];
            counts.iter().for_each(|&count| histogram[usize::from(count)] += 1.0);
            let mut expected = DRAWS as f64 * (-f64::from(mean)).exp();
            for (count, seen) in histogram.into_iter().enumerate() {
                assert!(
                    (seen - expected).abs() < 4.5 * expected.sqrt() + 1.5,
                    "{seen} of {count} for a mean of {mean}"
                );
                expected *= f64::from(mean) / (count + 1) as f64;
            }
        }
    }

    #[test]
    fn no_light_gives_no_counts() {
        let mut counts = [1; 3];
        sample(&[0.0, -0.0, -0.4], 7, &mut counts);
        assert_eq!(counts, [0; 3]);
    }
}
