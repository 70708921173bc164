//! The compact images of `cache/`: sums for later stages in half precision, and pictures for the eye as PNG.

use std::path::{Path, PathBuf};

use nilas_formats::images::ImageFile;
use nilas_formats::images::mrc::{self, Precision};
use nilas_formats::{Image, Size};
use nilas_kernels::lanes::ROUNDER;
use nilas_stages::Micrograph;
use nilas_stages::ctf::{NoFit, PowerSpectrum};
use nilas_stages::denoise::Source;
use nilas_stages::pick::Picks;
use serde::{Deserialize, Serialize};

use crate::storage::{read_json, write_json, write_noisy_png};
use crate::{Error, Output, PickSource, Result, ResultsFolder, Staging};

/// This value is within the range of half precision.
const LARGEST_STORED: f32 = 60_000.0;
/// Black and white lie this many standard deviations from mid-grey.
const PICTURE_SPREAD: f32 = 3.0;

#[derive(Clone, Copy, Debug)]
pub struct Levels {
    pub mean: f32,
    pub deviation: f32,
}

impl Levels {
    /// These levels show -1 as black and 1 as white.
    pub const UNIT_RANGE: Self = Self { mean: 0.0, deviation: 1.0 / PICTURE_SPREAD };

    /// Estimates the levels from a sample of the pixels. The sampling step is a prime, so that it covers all columns.
    pub fn of(image: &Image) -> Self {
        let sample: Vec<_> = image.pixels.iter().step_by(61).map(|&value| f64::from(value)).collect();
        let mean = sample.iter().sum::<f64>() / sample.len() as f64;
        let variance = sample.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / sample.len() as f64;
        Self { mean: mean as f32, deviation: if variance > 0.0 { variance.sqrt() as f32 } else { 1.0 } }
    }

    fn standardise(self, value: f32) -> f32 {
        (value - self.mean) / self.deviation
    }
}

/// Stores the sum less its own mean and over `deviation`, as half precision holds neither large counts nor small
/// differences between them.
pub fn write_cached_sum(path: &Path, mut sum: Micrograph, deviation: f32) -> Result<()> {
    let levels = Levels { deviation, ..Levels::of(&sum.image) };
    let store = |value: &mut f32| *value = levels.standardise(*value).clamp(-LARGEST_STORED, LARGEST_STORED);
    sum.image.pixels.iter_mut().for_each(store);
    Ok(mrc::write(path, &[&sum.image], sum.pixel_size_a, Precision::F16)?)
}

/// Reads a sum from `cache/`. Its mean is about 0 and its standard deviation about 1.
pub fn read_cached_sum(path: &Path) -> Result<Micrograph> {
    let file = ImageFile::open(path)?;
    let pixel_size_a = file.header().pixel_size_a.ok_or_else(|| Error::invalid(path, "it has no pixel size"))?;
    Ok(Micrograph { image: file.read_image(0)?, pixel_size_a })
}

/// Reads the binned sums that the denoiser and the picker work on.
pub fn read_source(is_movie: bool, path_of: impl Fn(Output) -> PathBuf) -> Result<Source> {
    let read = |output| read_cached_sum(&path_of(output));
    Ok(match is_movie {
        true => Source::Halves([read(Output::BINNED_ODD_SUM)?, read(Output::BINNED_EVEN_SUM)?]),
        false => Source::Whole(read(Output::BINNED_SUM)?),
    })
}

pub fn sum_of(source: &Source) -> Micrograph {
    match source {
        Source::Whole(whole) => whole.clone(),
        Source::Halves([odd, even]) => {
            let pixels = odd.image.pixels.iter().zip(&even.image.pixels).map(|(odd, even)| odd + even).collect();
            Micrograph { image: Image::new(odd.image.size, pixels), pixel_size_a: odd.pixel_size_a }
        }
    }
}

/// The candidates are all the particles that any threshold could pick in a micrograph. They are stored with its mask.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidates {
    pub source: PickSource,
    pub found: Picks,
}

impl Candidates {
    pub fn read(folder: &ResultsFolder, name: &str) -> Result<Self> {
        read_json(&folder.output(Output::CANDIDATES, name))
    }
}

/// This is the power spectrum that a CTF is fitted to, or the reason why there is none.
pub type Measured = std::result::Result<PowerSpectrum, NoFit>;

pub fn write_power(files: &mut Staging, measured: &Measured) -> Result<()> {
    if let Ok(spectrum) = measured {
        mrc::write(&files.add(Output::POWER), &[&spectrum.to_image()], spectrum.pixel_size_a[0], Precision::F32)?;
    }
    write_json(&files.add(Output::POWER_SAMPLING), measured)
}

pub fn read_power(files: &Staging) -> Result<Measured> {
    let mut measured: Measured = read_json(&files.path(Output::POWER_SAMPLING))?;
    if let Ok(spectrum) = &mut measured {
        let path = files.path(Output::POWER);
        let image = ImageFile::open(&path)?.read_image(0)?;
        spectrum.fill_from(image).ok_or_else(|| Error::invalid(&path, "it is not of the size that was stored"))?;
    }
    Ok(measured)
}

/// Row 0 is at the top, as RELION shows it.
pub fn write_picture(path: &Path, image: &Image, levels: Levels) -> Result<()> {
    let scale = 128.0 / PICTURE_SPREAD / levels.deviation;
    let grey = |&value: &f32| ((127.5 + scale * (value - levels.mean)).clamp(0.0, 255.0) + ROUNDER).to_bits() as u8;
    let greys: Vec<_> = image.pixels.iter().map(grey).collect();
    write_noisy_png(path, &greys, image.size)
}

/// Gives the greys of a picture. One that is wider than asked for is averaged down to that width.
pub fn read_picture(path: &Path, max_width: usize) -> Result<Image> {
    let mut picture = image::open(path).map_err(|error| Error::invalid(path, error))?;
    if picture.width() as usize > max_width {
        picture = picture.resize(max_width as u32, u32::MAX, image::imageops::FilterType::Triangle);
    }
    let size = Size::new(picture.width() as usize, picture.height() as usize);
    Ok(Image::new(size, picture.into_luma8().iter().copied().map(f32::from).collect()))
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn small_differences_between_large_counts_survive() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sum.mrc");
        let image = Image::from_fn(Size::square(64), |x, _| 1e6 + x as f32);
        write_cached_sum(&path, Micrograph { image, pixel_size_a: 1.0 }, 10.0).unwrap();
        let read = read_cached_sum(&path).unwrap();
        assert!((read.image.at(41, 5) - read.image.at(40, 5) - 0.1).abs() < 0.002);
        assert_eq!(read.pixel_size_a, 1.0);
    }
}
