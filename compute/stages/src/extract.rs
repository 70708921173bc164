//! Particles cut from a micrograph, as RELION prepares them. `docs/picking.md` gives the conventions.

use std::ops::Range;
use std::time::Instant;

use nalgebra::{Matrix3, Vector3};
use nilas_formats::text::relion::ParticleOptics;
use nilas_formats::{Image, Size};

use nilas_kernels::cpu::fft::largest_prime_factor;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Contrast, LoadedMicrograph};

/// A default box is this many diameters wide, so that its background starts a fifth of a radius outside the particle.
pub const BOX_DIAMETERS: f64 = 1.6;
/// A default box is cropped to pixels of at most this size, which is ample for 2D classes.
const COARSEST_PIXEL_A: f64 = 2.0;
/// The background lies outside this share of the side from the centre, as in RELION.
const BACKGROUND_RADIUS: f64 = 0.375;
const SIDES: std::ops::RangeInclusive<usize> = 16..=2048;
/// A background that varies by less than this share of its level is blank but for rounding.
const BLANK_SPREAD: f64 = 1e-5;

/// The side of a box is given in the micrograph's pixels, and in its own after Fourier cropping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoxSize {
    side: usize,
    cropped_side: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BoxSizeError {
    #[error("a box must be an even number of pixels from {} to {}, not {side}", SIDES.start(), SIDES.end())]
    Side { side: usize },
    #[error("a box of {side} pixels cannot be cropped to {cropped_side}, which is more")]
    Enlarged { side: usize, cropped_side: usize },
}

/// These are one micrograph's particles. There may be none.
#[derive(Clone, Debug, PartialEq)]
pub struct Particles {
    /// Protein is bright, and the background has mean 0 and standard deviation 1.
    pub images: Vec<Image>,
    /// These ascend, and give for each image the index of its centre among those that were passed.
    pub kept: Vec<usize>,

    pub pixel_size_a: f64,
}

impl BoxSize {
    /// Takes the sides that are given, and chooses the others. A side that is given is cropped only if that is asked.
    pub fn new(
        diameter_a: f64,
        pixel_size_a: f64,
        side: Option<usize>,
        cropped_side: Option<usize>,
    ) -> Result<Self, BoxSizeError> {
        if let Some(side) = side.into_iter().chain(cropped_side).find(|side| side % 2 == 1 || !SIDES.contains(side)) {
            return Err(BoxSizeError::Side { side });
        }
        let (side, usual_crop) = side.map(|side| (side, side)).unwrap_or_else(|| {
            let side = quick_side(BOX_DIAMETERS * diameter_a / pixel_size_a).max(cropped_side.unwrap_or(0));
            (side, quick_side(side as f64 * pixel_size_a / COARSEST_PIXEL_A).min(side))
        });
        match cropped_side.unwrap_or(usual_crop) {
            cropped_side if cropped_side > side => Err(BoxSizeError::Enlarged { side, cropped_side }),
            cropped_side => Ok(Self { side, cropped_side }),
        }
    }

    /// Takes the sides that are given. By default the box spans `field_a` as nearly as it can, and is not cropped.
    pub fn for_field(
        field_a: f64,
        pixel_size_a: f64,
        side: Option<usize>,
        cropped_side: Option<usize>,
    ) -> Result<Self, BoxSizeError> {
        let spanning = (2.0 * (field_a / pixel_size_a / 2.0).round()) as usize;
        let side = side.unwrap_or(spanning.max(cropped_side.unwrap_or(0)));
        Self::new(field_a / BOX_DIAMETERS, pixel_size_a, Some(side), cropped_side)
    }

    /// Gives the box that spans about the same field in a micrograph whose pixels are this many times as large.
    pub fn in_pixels_of(self, ratio: f64) -> Self {
        let side = (2 * (self.side as f64 / ratio / 2.0).round() as usize).clamp(*SIDES.start(), *SIDES.end());
        Self { side, cropped_side: self.cropped_side.min(side) }
    }

    pub fn side(self) -> usize {
        self.side
    }

    pub fn cropped_side(self) -> usize {
        self.cropped_side
    }

    /// Gives the pixel size of the boxes after cropping.
    pub fn pixel_size_a(self, micrograph_pixel_size_a: f64) -> f64 {
        micrograph_pixel_size_a * self.side as f64 / self.cropped_side as f64
    }
}

/// Gives the next multiple of 8 that has no prime factor above 7, within the limits.
pub(crate) fn quick_side(least: f64) -> usize {
    let is_quick = |side: &usize| *side as f64 >= least && largest_prime_factor(*side) <= 7;
    SIDES.step_by(8).find(is_quick).unwrap_or(*SIDES.end())
}

/// Moves a box onto its particle, which lies at minus the origin from the truncated centre. Gives the new centre, a
/// whole pixel of the micrograph, and the origin that remains. `pixel_size_a` is that of the micrograph.
pub fn recentre(centre_px: [f64; 2], origin_a: [f32; 2], pixel_size_a: f64, micrograph: Size) -> ([f64; 2], [f32; 2]) {
    let [x, y] = [(0, micrograph.width), (1, micrograph.height)].map(|(axis, length)| {
        let (old_px, origin_a) = (centre_px[axis].trunc(), f64::from(origin_a[axis]));
        let new_px = (old_px - (origin_a / pixel_size_a).round()).clamp(0.0, length.saturating_sub(1) as f64);
        (new_px, (origin_a + (new_px - old_px) * pixel_size_a) as f32)
    });
    ([x.0, y.0], [x.1, y.1])
}

/// Gives the pixel size of the micrograph that a list's boxes were cut from, or `None` if that is in doubt.
///
/// A header may be unset or merely nominal, and the list's original pixel size is that of a movie before binning. The
/// right one makes the boxes span a whole, even number of the micrograph's pixels.
pub fn micrograph_pixel_size_a(optics: &ParticleOptics, in_header_a: Option<f64>) -> Option<f64> {
    let field_a = optics.pixel_size_a? * optics.box_px? as f64;
    let fits = |size_a: &f64| spans_even_pixels(field_a, *size_a);
    let original_a = optics.original_pixel_size_a.filter(fits);
    let calibrated_a = original_a.filter(|listed_a| in_header_a.is_none_or(|it| (it / listed_a - 1.0).abs() < 0.1));
    let is_coarser = |size_a: &f64| original_a.is_none_or(|listed_a| *size_a > listed_a);
    let too_fine = original_a.filter(|listed_a| in_header_a.is_some_and(|it| it < *listed_a));
    let binned_a = in_header_a.filter(fits).filter(is_coarser);
    // A slight binning cannot be told from a calibration if the boxes fit both.
    let is_in_doubt = calibrated_a.zip(binned_a).is_some_and(|(one, other)| (field_a / one - field_a / other) > 1.0);
    optics.micrograph_pixel_size_a.or(calibrated_a.or(binned_a).or(too_fine).filter(|_| !is_in_doubt))
}

/// Tells whether a box of this width could have been cut from pixels of this size.
pub fn spans_even_pixels(field_a: f64, pixel_size_a: f64) -> bool {
    let pairs = field_a / pixel_size_a / 2.0;
    (pairs - pairs.round()).abs() < 0.02
}

/// Cuts a box at each centre, which is truncated to a whole pixel. Particles that the edge cuts are left out, and so
/// are boxes that are blank or hold a value that is not finite. With a diameter of 0, any centre in the micrograph fits.
pub fn extract(
    (sum, contrast): (&LoadedMicrograph, Contrast),
    centres_px: &[[f64; 2]],
    diameter_a: f64,
    size: BoxSize,
) -> nilas_kernels::Result<Particles> {
    let (started, radius_px) = (Instant::now(), diameter_a / 2.0 / sum.pixel_size_a);
    let Size { width, height } = sum.image.size();
    let (whole, corners): (Vec<_>, Vec<_>) = (centres_px.iter().enumerate())
        .filter(|&(_, &[x, y])| fits(x, radius_px, width) && fits(y, radius_px, height))
        .map(|(index, centre)| (index, centre.map(|along| along as i32 - size.side as i32 / 2)))
        .unzip();
    let boxes = sum.image.cut_boxes(&corners, size.side, size.cropped_side)?;
    let cut = started.elapsed();
    let (kept, images) = normalised(whole, boxes, size.cropped_side, contrast);
    log::debug!("extract: {} boxes cut in {cut:.1?}, normalised in {:.1?}", corners.len(), started.elapsed() - cut);
    Ok(Particles { images, kept, pixel_size_a: size.pixel_size_a(sum.pixel_size_a) })
}

/// Gives the boxes bright protein and a standard background. Those that are blank are left out with their indices.
pub(crate) fn normalised(
    indices: Vec<usize>,
    boxes: Vec<Image>,
    side: usize,
    contrast: Contrast,
) -> (Vec<usize>, Vec<Image>) {
    let background = Background::new(side);
    let (kept, mut images): (_, Vec<_>) = indices
        .into_par_iter()
        .zip(boxes)
        .filter_map(|(index, image)| Some((index, background.normalise(image)?)))
        .unzip();
    if contrast == Contrast::Bright {
        images.par_iter_mut().for_each(|image| image.pixels.iter_mut().for_each(|value| *value = -*value));
    }
    (kept, images)
}

/// Says whether a particle lies within the micrograph along one axis.
fn fits(centre_px: f64, radius_px: f64, length: usize) -> bool {
    if radius_px == 0.0 {
        return (0.0..length as f64).contains(&centre_px);
    }
    (radius_px..=length as f64 - 1.0 - radius_px).contains(&centre_px)
}

/// The background consists of the pixels of a box outside the particle.
struct Background {
    /// Each run has its row and its columns.
    runs: Vec<(usize, Range<usize>)>,
    count: f64,
    /// This is the inverse of the normal matrix of a plane's fit.
    solver: Matrix3<f64>,
}

impl Background {
    fn new(side: usize) -> Self {
        let (centre, radius) = ((side / 2) as f64, BACKGROUND_RADIUS * side as f64);
        let of_row = |y: usize| {
            let is_inside = |x: &usize| (*x as f64 - centre).powi(2) + (y as f64 - centre).powi(2) <= radius * radius;
            let (left, last) = ((0..side).find(is_inside), (0..side).rfind(is_inside));
            [(y, 0..left.unwrap_or(side)), (y, last.map_or(side, |it| it + 1)..side)]
        };
        let runs: Vec<_> = (0..side).flat_map(of_row).collect();
        let terms = runs.iter().flat_map(|(y, run)| run.clone().map(|x| Vector3::new(1.0, x as f64, *y as f64)));
        let normal: Matrix3<f64> = terms.map(|terms| terms * terms.transpose()).sum();
        Self { runs, count: normal.m11, solver: normal.try_inverse().expect("a box's corners are not in one line") }
    }

    /// Sums `term(value, x, y)` over the background, in four running sums so that the additions overlap.
    fn sum(&self, image: &Image, term: impl Fn(f64, f64, f64) -> f64) -> f64 {
        let mut sums = [0.0; 4];
        for (y, run) in &self.runs {
            let ((whole, rest), mut x) =
                (image.row(*y)[run.clone()].as_chunks::<4>(), [0.0, 1.0, 2.0, 3.0].map(|it| it + run.start as f64));
            for values in whole {
                sums = std::array::from_fn(|at| sums[at] + term(values[at].into(), x[at], *y as f64));
                x = x.map(|it| it + 4.0);
            }
            sums[0] += rest.iter().zip(x).map(|(&value, x)| term(value.into(), x, *y as f64)).sum::<f64>();
        }
        sums.iter().sum()
    }

    /// Subtracts the plane that fits the background, scales what is left of it to a deviation of 1, and inverts.
    fn normalise(&self, mut image: Image) -> Option<Image> {
        let moments = [
            self.sum(&image, |value, _, _| value),
            self.sum(&image, |value, x, _| value * x),
            self.sum(&image, |value, _, y| value * y),
        ];
        let [level, across, down] = (self.solver * Vector3::from(moments)).into();
        let squares = self.sum(&image, |value, x, y| (value - level - across * x - down * y).powi(2));
        let deviation = (squares / self.count).sqrt();
        let (scale, slope) = ((1.0 / deviation) as f32, across as f32);
        for (y, row) in image.pixels.chunks_mut(image.size.width).enumerate() {
            let start = (level + down * y as f64) as f32;
            (0_u16..).zip(row).for_each(|(x, value)| *value = (start - *value + slope * f32::from(x)) * scale);
        }
        let is_finite = image.pixels.iter().fold(true, |all, value| all & value.is_finite());
        (is_finite && deviation > BLANK_SPREAD * level.abs()).then_some(image)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_micrographs_pixel_size_is_the_one_that_its_boxes_fit() {
        // These boxes are 200 pixels of 0.83 Å, or 100 of 1.66 Å.
        let boxes = ParticleOptics { pixel_size_a: Some(3.32), box_px: Some(50), ..ParticleOptics::default() };
        let listed = ParticleOptics { original_pixel_size_a: Some(0.83), ..boxes };
        let found =
            [None, Some(0.85), Some(1.66), Some(1.3)].map(|header_a| micrograph_pixel_size_a(&listed, header_a));
        assert_eq!(found, [Some(0.83), Some(0.83), Some(1.66), None]);
        assert_eq!(micrograph_pixel_size_a(&listed, Some(166.0 / 190.0)), None);
        assert_eq!([Some(0.83), None].map(|header_a| micrograph_pixel_size_a(&boxes, header_a)), [Some(0.83), None]);
    }

    const MICROGRAPH: Size = Size::new(400, 300);

    #[test]
    fn recentring_subtracts_the_whole_pixels_of_the_origin() {
        assert_eq!(recentre([100.9, 50.2], [6.5, -3.5], 2.0, MICROGRAPH), ([97.0, 52.0], [0.5, 0.5]));
        assert_eq!(recentre([100.9, 50.2], [0.0; 2], 2.0, MICROGRAPH), ([100.0, 50.0], [0.0; 2]));
    }

    #[test]
    fn at_the_edge_the_origin_keeps_what_the_box_cannot_move() {
        assert_eq!(recentre([2.0, 297.0], [10.0, -10.0], 2.0, MICROGRAPH), ([0.0, 299.0], [6.0, -6.0]));
    }

    #[test]
    fn a_box_spans_its_field_and_is_cropped_only_on_request() {
        let sides = |side, cropped| BoxSize::for_field(212.0, 0.83, side, cropped).map(|it| (it.side, it.cropped_side));
        assert_eq!(sides(None, None), Ok((256, 256)));
        assert_eq!(sides(None, Some(64)), Ok((256, 64)));
        assert_eq!(sides(None, Some(300)), Ok((300, 300)));
        assert_eq!(sides(Some(128), None), Ok((128, 128)));
        assert_eq!(sides(None, Some(63)), Err(BoxSizeError::Side { side: 63 }));
        assert_eq!(sides(Some(64), Some(128)), Err(BoxSizeError::Enlarged { side: 64, cropped_side: 128 }));
    }

    #[test]
    fn a_box_keeps_its_field_in_other_pixels_and_is_never_enlarged() {
        let sides = |ratio| {
            Some(BoxSize { side: 200, cropped_side: 120 }.in_pixels_of(ratio)).map(|it| (it.side, it.cropped_side))
        };
        assert_eq!([1.0, 0.5, 2.0].map(sides), [(200, 120), (400, 120), (100, 100)].map(Some));
    }

    #[test]
    fn with_no_diameter_every_centre_in_the_micrograph_fits() {
        assert_eq!([-0.5, 0.0, 299.9, 300.0].map(|centre| fits(centre, 0.0, 300)), [false, true, true, false]);
    }
}
