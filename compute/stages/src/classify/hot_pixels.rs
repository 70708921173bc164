//! Takes hot pixels out of a box, with the ringing that Fourier cropping has spread from them.
//!
//! A single pixel, however it was binned, cropped or shifted, is the product of a profile along x and one along y. The
//! row and the column through its peak are those profiles, so their product is subtracted.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nilas_formats::Image;
use nilas_kernels::lanes::each;

/// A hot pixel lies this many standard deviations from the rest. In coarse pixels a molecule's own peaks reach about 12.
const MIN_DEVIATIONS: f32 = 20.0;
/// What a hot pixel leaves behind is taken out down to this many, which Gaussian noise hardly ever reaches.
const REMNANT_DEVIATIONS: f32 = 5.0;
/// A box is looked at only if a pixel is this many of its plain standard deviations off. Ringing along a whole row, from
/// a pixel outside the box, stands out that far in a box of 32 pixels.
const OUTLIER_DEVIATIONS: f32 = 5.4;
/// A profile's values within this many standard deviations are the image's own, and stay.
const PROFILE_DEVIATIONS: f32 = 3.0;
/// A profile with more values than this beyond that rings, and is taken whole with its faint tails.
const MAX_PROFILE_PX: usize = 3;
/// A hot pixel stands out from the median of the pixels up to this far from it, as no part of a molecule does.
const NEIGHBOURHOOD_PX: usize = 3;
/// At most this many are subtracted from a box. What then still stands out is clipped.
const MAX_SUBTRACTED: usize = 16;

/// Returns the box without its hot pixels. One that has none is not changed.
pub fn repaired(mut image: Image) -> Image {
    if !dispatch!(Level::new(), simd => has_outlier(simd, &image.pixels)) {
        return image;
    }
    for subtracted in 0..=MAX_SUBTRACTED {
        let Some((level, deviation)) = level_and_deviation(&image.pixels) else { break };
        let limit = deviation * if subtracted == 0 { MIN_DEVIATIONS } else { REMNANT_DEVIATIONS };
        match hot_pixel(&image, level, limit) {
            Some(peak) if subtracted < MAX_SUBTRACTED => {
                subtract(&mut image, peak, level, PROFILE_DEVIATIONS * deviation)
            }
            Some(_) => image.pixels.iter_mut().for_each(|value| *value = value.clamp(level - limit, level + limit)),
            None => break,
        }
    }
    image
}

/// This test is quick, and nearly all boxes fail it. An outlier raises the standard deviation, but by far less than its
/// own height.
#[simd]
fn has_outlier<S: Simd>(_: S, pixels: &[f32]) -> bool {
    // Separate lanes let the compiler vectorise the sums.
    const LANES: usize = 16;
    let ([mut sums, mut squares, mut lowest, mut highest], level) = ([[0.0_f32; LANES]; 4], pixels[0]);
    let ((whole, rest), mut last) = (pixels.as_chunks::<LANES>(), [level; LANES]);
    last[..rest.len()].copy_from_slice(rest);
    for run in whole.iter().chain([&last]) {
        let values: [f32; LANES] = each(|at| run[at] - level);
        (sums, squares) = (each(|at| sums[at] + values[at]), each(|at| squares[at] + values[at] * values[at]));
        lowest = each(|at| if values[at] < lowest[at] { values[at] } else { lowest[at] });
        highest = each(|at| if values[at] > highest[at] { values[at] } else { highest[at] });
    }
    let [mean, mean_square] = [sums, squares].map(|lanes| lanes.iter().sum::<f32>() / pixels.len() as f32);
    let furthest = lowest.into_iter().chain(highest).map(|value| (value - mean).abs()).fold(0.0, f32::max);
    !mean_square.is_finite() || furthest.powi(2) > OUTLIER_DEVIATIONS.powi(2) * (mean_square - mean * mean)
}

/// Returns the median, and the standard deviation that the median distance from it gives. The flat surround of a
/// masked box is left out of that, and a box that is flat but for a few pixels has none.
fn level_and_deviation(pixels: &[f32]) -> Option<(f32, f32)> {
    let level = median(pixels.to_vec());
    let distances: Vec<_> = pixels.iter().map(|value| (value - level).abs()).filter(|&it| it > 0.0).collect();
    (distances.len() > pixels.len() / 50).then(|| (level, 1.4826 * median(distances)))
}

/// The mean of the two middle values makes the result the same for dark protein as for bright.
fn median(mut values: Vec<f32>) -> f32 {
    let middles = [(values.len() - 1) / 2, values.len() / 2];
    middles.map(|middle| *values.select_nth_unstable_by(middle, f32::total_cmp).1 / 2.0).iter().sum()
}

/// Returns the column and the row of the furthest pixel, if it stands out from its neighbours by more than the limit.
fn hot_pixel(image: &Image, level: f32, limit: f32) -> Option<[usize; 2]> {
    let (side, distance) = (image.size.width, |at: &usize| (image.pixels[*at] - level).abs());
    let peak = (0..image.pixels.len()).max_by(|a, b| distance(a).total_cmp(&distance(b)))?;
    let near = |at: usize| at.saturating_sub(NEIGHBOURHOOD_PX)..side.min(at + NEIGHBOURHOOD_PX + 1);
    let around = median(near(peak / side).flat_map(|y| near(peak % side).map(move |x| image.at(x, y))).collect());
    ((image.pixels[peak] - around).abs() > limit.max(distance(&peak) / 2.0)).then_some([peak % side, peak / side])
}

fn profile(line: impl Iterator<Item = f32> + Clone, level: f32, floor: f32) -> Vec<f64> {
    let is_high = |value: &f32| (value - level).abs() > floor;
    let rings = line.clone().filter(is_high).count() > MAX_PROFILE_PX;
    line.map(|value| if rings || is_high(&value) { f64::from(value) - f64::from(level) } else { 0.0 }).collect()
}

fn subtract(image: &mut Image, [x, y]: [usize; 2], level: f32, floor: f32) {
    let side = image.size.width;
    let row = profile((0..side).map(|x| image.at(x, y)), level, floor);
    let column = profile((0..side).map(|y| image.at(x, y)), level, floor);
    for (values, down) in image.pixels.chunks_mut(side).zip(column) {
        for (value, across) in values.iter_mut().zip(&row) {
            *value = (f64::from(*value) - across * down / row[x]) as f32;
        }
    }
    // Rounding would leave much of a vast pixel.
    image.pixels[y * side + x] = level;
}

#[cfg(test)]
mod tests {
    use nilas_formats::Size;
    use nilas_kernels::cpu::fft::Spectrum;
    use num_complex::Complex32;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// Makes noise of standard deviation 1, with a point of this height anywhere among the pixels.
    fn noise_with_point(height: f32, [x, y]: [f32; 2]) -> Image {
        let (mut point, mut rng) = (Spectrum::zeros(Size::square(64)), ChaCha8Rng::seed_from_u64(1));
        point.map(|kx, ky, _| height * Complex32::cis(-std::f32::consts::TAU * (kx * x + ky * y)));
        let mut image = point.into_image();
        image.pixels.iter_mut().for_each(|value| *value += rng.sample::<f32, _>(rand_distr::StandardNormal));
        image
    }

    #[test]
    fn a_hot_pixel_goes_with_its_ringing_wherever_it_lies() {
        let clean = noise_with_point(0.0, [0.0; 2]);
        let error = |height, place| {
            let found = repaired(noise_with_point(height, place)).pixels;
            found.iter().zip(&clean.pixels).map(|(a, b)| (a - b).powi(2)).sum::<f32>() / found.len() as f32
        };
        for height in [3000.0, -3000.0, 100.0] {
            for place in [[0.0, 0.0], [32.0, 32.0], [63.0, 17.0]] {
                assert!(error(height, place) < 0.01, "{height} at {place:?}: {}", error(height, place));
            }
            // Ringing has 2,000 times the noise's power, and what it leaves must have less than the noise.
            for place in [[31.5, 30.5], [63.6, 0.25], [12.25, 40.0]] {
                assert!(error(height, place) < 1.0, "{height} at {place:?}: {}", error(height, place));
            }
        }
    }

    #[test]
    fn a_peak_that_a_molecule_could_have_stays() {
        let image = noise_with_point(12.0, [32.0; 2]);
        assert!(repaired(image.clone()) == image);
    }
}
