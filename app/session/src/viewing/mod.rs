//! Reading results back for the eye. Nothing here changes them, and no GPU is used.

mod frames;
mod particles;
mod spectrum;

use std::path::Path;

pub use frames::read_frames;
use nilas_formats::images::ImageFile;
use nilas_formats::{Image, Size};
use nilas_kernels::cpu::fft::Spectrum;
use nilas_stages::Micrograph;
pub use particles::{FoundPicks, read_particle};
pub use spectrum::{CtfView, Reach};

use crate::{Error, Output, Record, Result, Results, ResultsFolder, WorkingFolder};

/// The same field of view at one step of processing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Unaligned,
    Aligned,
    Deconvolved,
    /// In standard deviations of the noise that has been taken out.
    Denoised,
}

impl Version {
    pub const ALL: [Self; 4] = [Self::Unaligned, Self::Aligned, Self::Deconvolved, Self::Denoised];

    pub fn exists(self, results: &Results) -> bool {
        match self {
            Self::Unaligned => results.motion.is_some(),
            Self::Aligned => results.micrograph.is_some(),
            Self::Deconvolved => results.ctf.is_some_and(|ctf| ctf.fit.is_some()),
            Self::Denoised => results.denoised.is_some(),
        }
    }

    pub fn read(self, here: &WorkingFolder, folder: &ResultsFolder, record: &Record) -> Result<Micrograph> {
        let file = record.results().and_then(|results| results.micrograph);
        let file = file.ok_or_else(|| Error::invalid(&record.input, "it gave no micrograph"))?;
        let picture = |output| read_picture(&folder.output(output, &record.name), usize::MAX);
        let image = match self {
            Self::Unaligned => picture(Output::Unaligned)?,
            Self::Deconvolved => picture(Output::Deconvolved)?,
            Self::Denoised => ImageFile::open(&folder.output(Output::Denoised, &record.name))?.read_image(0)?,
            Self::Aligned if file.is_the_input => ImageFile::open(&here.absolute(&record.input))?.read_image(0)?,
            Self::Aligned => ImageFile::open(&folder.output(Output::Micrograph, &record.name))?.read_image(0)?,
        };
        Ok(Micrograph { pixel_size_a: file.pixel_size_a * file.size.width as f64 / image.size.width as f64, image })
    }
}

/// The greys of a picture from `cache/`. One that is wider than asked for is averaged down to that width.
pub fn read_picture(path: &Path, most_width: usize) -> Result<Image> {
    let mut picture = image::open(path).map_err(|error| Error::invalid(path, error))?;
    if picture.width() as usize > most_width {
        picture = picture.resize(most_width as u32, u32::MAX, image::imageops::FilterType::Triangle);
    }
    let size = Size::new(picture.width() as usize, picture.height() as usize);
    Ok(Image::new(size, picture.into_luma8().iter().copied().map(f32::from).collect()))
}

/// A Gaussian that halves the amplitude at this resolution.
pub fn low_passed(micrograph: &Micrograph, resolution_a: f64) -> Micrograph {
    let (mut spectrum, pixels) = (Spectrum::of(&micrograph.image), (resolution_a / micrograph.pixel_size_a) as f32);
    spectrum.map(|x, y, value| value * (-(x * x + y * y) * pixels * pixels).exp2());
    Micrograph { image: spectrum.into_image(), pixel_size_a: micrograph.pixel_size_a }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_low_pass_halves_a_wave_of_its_resolution() {
        let image = Image::from_fn(Size::square(64), |x, _| (x as f32 * std::f32::consts::TAU / 8.0).cos());
        let filtered = low_passed(&Micrograph { image, pixel_size_a: 2.5 }, 20.0);
        assert!((filtered.image.at(0, 0) - 0.5).abs() < 1e-4);
    }
}
