//! The mean power spectrum of a micrograph's tiles, and how noisy it is.

use std::borrow::Cow;

use nilas_formats::{Image, Size};
use nilas_kernels::Device;
use nilas_kernels::cpu::fft::frequency;
use nilas_kernels::image::LoadedImage;

use serde::{Deserialize, Serialize};

use super::NoFit;
use super::outliers::{clip_outliers, is_safe};
use super::patches::{PatchLayout, PatchSpectra};
use crate::Micrograph;
use crate::micrograph::coarser_size;

/// Finer images are cropped to [`WORKING_PIXEL_A`], which still holds rings to 1.5 Å.
const FINEST_PIXEL_A: f64 = 0.64;
const WORKING_PIXEL_A: f64 = 0.7;
/// Coarser pixels hold hardly the first ring at any defocus.
const COARSEST_PIXEL_A: f64 = 10.0;
/// A tile must be wider than the CTF spreads a point: 2·λ·Δf·k, or 470 Å for 5 Å detail at 6 µm and 300 kV.
const TILE_A: f64 = 600.0;
const TILE_SIDES: [usize; 11] = [64, 96, 128, 192, 256, 384, 512, 576, 640, 768, 960];
/// With coarse pixels, wider tiles cost little and damp the rings less. They span a quarter of the image, within these
/// numbers of pixels.
const PREFERRED_TILES: [usize; 2] = [256, 512];

/// The outer error is the device's. The inner one tells why an image has no spectrum.
type Measured = nilas_kernels::Result<Result<PowerSpectrum, NoFit>>;

/// This is the mean power spectrum of a micrograph. `power` is left out of serialisation, as it is stored as an image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PowerSpectrum {
    /// The power covers the half plane, as [`Device::mean_power_spectrum`] gives it. All values are positive.
    #[serde(skip)]
    pub power: Image,
    /// The pixel size is given along x and y. A Fourier crop to whole pixels leaves the two slightly different.
    pub pixel_size_a: [f64; 2],
    /// The relative variance of one value of `power` is its variance divided by its squared mean.
    pub variance: f64,
    /// Overlapping tiles correlate the noise of neighbouring values, which raises the variance of their mean by this
    /// factor.
    pub redundancy: f64,
    /// The spectra of the image's parts show its tilt. A small image has none, nor has a spectrum of an older Nilas.
    #[serde(default)]
    pub patches: Option<PatchSpectra>,
}

/// A sample is one value of the spectrum, at a frequency in 1/Å.
#[derive(Clone, Copy)]
pub struct Sample {
    pub kx: f32,
    pub ky: f32,
    pub k: f32,
    pub power: f32,
}

impl PowerSpectrum {
    pub fn measure(device: &dyn Device, micrograph: &Micrograph) -> Measured {
        Self::of_loaded(device, device.load_image(Cow::Borrowed(&micrograph.image))?, micrograph.pixel_size_a)
    }

    /// Does the same for an image that is on the device already.
    pub(crate) fn of_loaded(device: &dyn Device, mut image: Box<dyn LoadedImage + '_>, pixel_size_a: f64) -> Measured {
        let (size, usable_pixel) = (image.size(), pixel_size_a > 0.0 && pixel_size_a <= COARSEST_PIXEL_A);
        if !usable_pixel || size.width.min(size.height) < TILE_SIDES[0] {
            return Ok(Err(NoFit::TooSmall));
        }
        if !is_safe(image.as_ref())? {
            image = device.load_image(Cow::Owned(clip_outliers(&image.into_image()?).into_owned()))?;
        }
        if pixel_size_a >= FINEST_PIXEL_A {
            return Self::of_tiles(image.as_ref(), [pixel_size_a; 2]);
        }
        let coarse = image.resample(coarser_size(size, WORKING_PIXEL_A / pixel_size_a))?;
        let sides = [(size.width, coarse.size.width), (size.height, coarse.size.height)];
        let pixel_size_a = sides.map(|(before, after)| pixel_size_a * before as f64 / after as f64);
        Self::of_tiles(device.load_image(Cow::Owned(coarse))?.as_ref(), pixel_size_a)
    }

    fn of_tiles(image: &dyn LoadedImage, pixel_size_a: [f64; 2]) -> Measured {
        let Size { width, height } = image.size();
        let Some(tile) = tile_side(width.min(height), pixel_size_a[0]) else { return Ok(Err(NoFit::TooSmall)) };
        let starts = [width, height].map(|length| tile_starts(length, tile));
        let corners: Vec<_> = starts[1].iter().flat_map(|&y| starts[0].iter().map(move |&x| [x, y])).collect();
        let layout = PatchLayout::new(image.size(), pixel_size_a, tile, &starts);
        let no_bins = Default::default();
        let measured = image.tile_power(tile, &corners, layout.as_ref().map_or(&no_bins, |it| &it.bins))?;
        let mut power = measured.mean(tile, corners.len());
        if power.mean() <= 0.0 {
            return Ok(Err(NoFit::Blank));
        }
        // Below this lies only the rounding error of the transform.
        let floor = ((1e-9 * power.mean()) as f32).max(f32::MIN_POSITIVE);
        power.pixels.iter_mut().for_each(|value| *value = value.max(floor));

        let shared = |exponent| starts.iter().map(|starts| mean_overlap(starts, tile, exponent)).product::<f64>();
        let patches = layout.map(|layout| layout.spectra(&measured.binned));
        Ok(Ok(Self { power, pixel_size_a, variance: shared(2), redundancy: shared(1) / shared(2), patches }))
    }

    /// Returns what serialisation leaves out, as one image: the power, and in further rows that of the patches.
    pub fn to_image(&self) -> Image {
        let (width, mut pixels) = (self.power.size.width, self.power.pixels.clone());
        self.patches.iter().for_each(|patches| pixels.extend(patches.values()));
        pixels.resize(pixels.len().next_multiple_of(width), 0.0);
        Image::new(Size::new(width, pixels.len() / width), pixels)
    }

    /// Completes a deserialised spectrum from [`Self::to_image`]. It returns `None` if the image is too small.
    pub fn fill_from(&mut self, image: Image) -> Option<()> {
        let size = Size::new(image.size.width, 2 * image.size.width.checked_sub(1)?);
        let (power, rest) = image.pixels.split_at_checked(size.area())?;
        self.power = Image::new(size, power.to_vec());
        self.patches.as_mut().map_or(Some(()), |patches| patches.fill_from(rest))
    }

    /// Returns the power alone, cut off at about this frequency.
    pub(super) fn cropped(&self, frequency: f64) -> Self {
        let (tile, half) = (self.tile(), ((frequency / self.step()).ceil() as usize).min(self.tile() / 2));
        let row = |y: usize| if y < half { y } else { y + tile - 2 * half };
        let power = Image::from_fn(Size::new(half + 1, 2 * half), |x, y| self.power.at(x, row(y)));
        let pixel_size_a = self.pixel_size_a.map(|pixel| pixel * tile as f64 / (2 * half) as f64);
        Self { power, pixel_size_a, patches: None, ..*self }
    }

    pub(super) fn tile(&self) -> usize {
        self.power.size.height
    }

    /// Returns the distance between neighbouring values, in 1/Å.
    pub(super) fn step(&self) -> f64 {
        1.0 / (self.tile() as f64 * self.pixel_size_a[0])
    }

    pub(super) fn nyquist(&self) -> f64 {
        0.5 / self.pixel_size_a[0]
    }

    /// Returns all values except those on the axes, where the tiles' edges and the detector's stripes put their power.
    pub(super) fn samples(&self) -> impl Iterator<Item = Sample> {
        let tile = self.tile();
        let [step_x, step_y] = self.pixel_size_a.map(|pixel| (1.0 / (tile as f64 * pixel)) as f32);
        (1..tile).flat_map(move |y| {
            let ky = frequency(y, tile) as f32 * step_y;
            self.power.row(y).iter().enumerate().skip(1).map(move |(x, &power)| {
                let kx = x as f32 * step_x;
                Sample { kx, ky, k: (kx * kx + ky * ky).sqrt(), power }
            })
        })
    }
}

/// Returns the smallest preferred tile size that spans [`TILE_A`], or else the largest that fits in the image.
fn tile_side(shorter_side: usize, pixel_size_a: f64) -> Option<usize> {
    let mut sides = TILE_SIDES.into_iter().filter(|&side| side <= shorter_side);
    let largest = sides.clone().next_back();
    let preferred = (shorter_side / 4).clamp(PREFERRED_TILES[0], PREFERRED_TILES[1]);
    sides.find(|&side| side >= preferred && side as f64 * pixel_size_a >= TILE_A).or(largest)
}

/// Returns the starts of tiles that are spread evenly from edge to edge and overlap by about half.
fn tile_starts(length: usize, tile: usize) -> Vec<usize> {
    let steps = (2.0 * (length - tile) as f64 / tile as f64 + 0.25).round() as usize;
    (0..=steps).map(|index| index * (length - tile) / steps.max(1)).collect()
}

/// Returns the fraction by which two tiles overlap, raised to `exponent` and averaged over all pairs (Welch 1967).
fn mean_overlap(starts: &[usize], tile: usize, exponent: i32) -> f64 {
    let overlap = |a: usize, b: usize| (tile.saturating_sub(a.abs_diff(b)) as f64 / tile as f64).powi(exponent);
    let total: f64 = starts.iter().flat_map(|&a| starts.iter().map(move |&b| overlap(a, b))).sum();
    total / starts.len().pow(2) as f64
}
