//! Replaces the hot and dead pixels of a finished micrograph, one of which can outweigh all its particles.

use nilas_formats::{Image, Size};
use rayon::prelude::*;

use crate::quantile::quantile;

/// A pixel is hot or dead if it is this many standard deviations from the pixels around it. Noise never is, even that of
/// a few counts a pixel.
const MAX_DEVIATIONS: f32 = 12.0;
/// The pixels around one reach this far, so that they outnumber a small cluster or a line.
const REACH: usize = 2;
/// The noise is measured at about this many places.
const SAMPLE_SIZE: usize = 20_001;
/// With Gaussian noise, 95% of the differences between two pixels are under this many standard deviations.
const DIFFERENCE_AT_95: f32 = 2.77;

/// Replaces each such pixel by the median of those around it, and returns their number.
pub fn replace_hot_pixels(image: &mut Image) -> usize {
    let limit = MAX_DEVIATIONS * noise(&image.pixels);
    if !(limit > 0.0 && limit.is_finite()) {
        return 0;
    }
    let rows = (0..image.size.height).into_par_iter();
    let found: Vec<_> = rows.flat_map_iter(|y| in_row(image, y, limit)).collect();
    found.iter().for_each(|&(index, median)| image.pixels[index] = median);
    found.len()
}

/// Measures the noise between neighbours, so that carbon and shading do not count.
fn noise(pixels: &[f32]) -> f32 {
    let pairs = pixels.windows(2).step_by((pixels.len() / SAMPLE_SIZE) | 1);
    quantile(&mut Vec::from_iter(pairs.map(|pair| (pair[0] - pair[1]).abs())), 0.95) / DIFFERENCE_AT_95
}

/// Gives the index and the replacement of each hot pixel. The suspects are those that differ much from one a little way
/// off, in a direction that neither a row nor a column follows.
fn in_row(image: &Image, y: usize, limit: f32) -> Vec<(usize, f32)> {
    let Size { width, height } = image.size;
    let (row, other) = (image.row(y), image.row((y + REACH + 1) % height));
    let (wrapped, ahead) = other.split_at((REACH + 1).min(width));
    let pairs = row.iter().zip(ahead.iter().chain(wrapped)).enumerate();
    let suspects = pairs.filter(|(_, (one, other))| (*one - *other).abs() > limit / 2.0);
    suspects.filter_map(|(x, _)| Some((y * width + x, replacement(image, [x, y], limit)?))).collect()
}

/// A pixel on an edge or in a grain of gold differs from the rest of the image too, but the pixels around it vary as much.
fn replacement(image: &Image, [x, y]: [usize; 2], limit: f32) -> Option<f32> {
    let span = |at: usize, length: usize| at.saturating_sub(REACH)..length.min(at + REACH + 1);
    let around: Vec<_> =
        span(y, image.size.height).flat_map(|y| &image.row(y)[span(x, image.size.width)]).copied().collect();
    let median = quantile(&mut around.clone(), 0.5);
    let spread = quantile(&mut Vec::from_iter(around.iter().map(|value| (value - median).abs())), 0.5);
    ((image.at(x, y) - median).abs() > limit.max(MAX_DEVIATIONS * spread)).then_some(median)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// The image has noise with a standard deviation of 1, a grain of gold, and a step as at the edge of a grid bar.
    fn scene() -> Image {
        let (mut random, mut image) = (ChaCha8Rng::seed_from_u64(1), Image::zeros(Size::new(200, 150)));
        for (index, value) in image.pixels.iter_mut().enumerate() {
            let (x, y) = ((index % 200) as f32, (index / 200) as f32);
            let gold = 80.0 * (-((x - 50.0).powi(2) + (y - 50.0).powi(2)) / 30.0).exp();
            *value = random.sample::<f32, _>(rand_distr::StandardNormal) - gold - 300.0 * f32::from(x > 160.0);
        }
        image
    }

    #[test]
    fn a_specimen_is_left_as_it_is() {
        let mut image = scene();
        assert_eq!((replace_hot_pixels(&mut image), image), (0, scene()));
    }

    #[test]
    fn single_pixels_clusters_and_lines_are_replaced_wherever_they_lie() {
        let (mut image, cluster) = (scene(), [2020, 2021, 2220, 2221]);
        let hot: Vec<_> = [0, 199, 29_999, 20_100].into_iter().chain(cluster).chain(24_000..24_100).collect();
        hot.iter().for_each(|&index| image.pixels[index] += if index == 20_100 { -30.0 } else { 3000.0 });
        assert_eq!(replace_hot_pixels(&mut image), hot.len());
        assert!(image.pixels.iter().zip(&scene().pixels).all(|(now, clean)| (now - clean).abs() < 5.0));
    }

    #[test]
    fn a_hot_column_is_replaced() {
        let mut image = scene();
        (0..150).for_each(|y| image.pixels[200 * y + 100] += 3000.0);
        assert_eq!(replace_hot_pixels(&mut image), 150);
    }
}
