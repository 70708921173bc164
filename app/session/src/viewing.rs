//! Reading results back for the eye. Nothing here changes them, and no GPU is used.

use std::path::Path;

use nilas_formats::images::ImageFile;
use nilas_formats::{Image, Movie, Size};
use nilas_kernels::cpu::Cpu;
use nilas_kernels::cpu::fft::Spectrum;
use nilas_stages::Micrograph;
use nilas_stages::ctf::RadialCurves;
use nilas_stages::optics::Ctf;

use crate::folder::read_json;
use crate::{Error, Output, Record, Result, Results, ResultsFolder, WorkingFolder};

/// One frame shows nothing finer than this.
const FRAME_RESOLUTION_A: f64 = 25.0;
const FRAME_PIXEL_SIZE_A: f64 = 5.0;
const MOST_FRAME_SIDE: f64 = 1024.0;

/// The same field of view at one step of processing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Unaligned,
    Aligned,
    Deconvolved,
}

impl Version {
    pub const ALL: [Self; 3] = [Self::Unaligned, Self::Aligned, Self::Deconvolved];

    pub fn exists(self, results: &Results) -> bool {
        match self {
            Self::Unaligned => results.motion.is_some(),
            Self::Aligned => results.micrograph.is_some(),
            Self::Deconvolved => results.ctf.is_some_and(|ctf| ctf.fit.is_some()),
        }
    }

    pub fn read(self, here: &WorkingFolder, folder: &ResultsFolder, record: &Record) -> Result<Micrograph> {
        let file = record.results().and_then(|results| results.micrograph);
        let file = file.ok_or_else(|| Error::invalid(&record.input, "it gave no micrograph"))?;
        let picture = |output| {
            let (size, greys) = read_greys(&folder.output(output, &record.name))?;
            Ok::<_, Error>(Image::new(size, greys.into_iter().map(f32::from).collect()))
        };
        let image = match self {
            Self::Unaligned => picture(Output::Unaligned)?,
            Self::Deconvolved => picture(Output::Deconvolved)?,
            Self::Aligned if file.is_the_input => ImageFile::open(&here.absolute(&record.input))?.read_image(0)?,
            Self::Aligned => ImageFile::open(&folder.output(Output::Micrograph, &record.name))?.read_image(0)?,
        };
        Ok(Micrograph { pixel_size_a: file.pixel_size_a * file.size.width as f64 / image.size.width as f64, image })
    }
}

/// A picture from `cache/`, row by row from the top.
pub fn read_greys(path: &Path) -> Result<(Size, Vec<u8>)> {
    let picture = image::open(path).map_err(|error| Error::invalid(path, error))?.into_luma8();
    Ok((Size::new(picture.width() as usize, picture.height() as usize), picture.into_raw()))
}

/// A Gaussian that halves the amplitude at this resolution.
pub fn low_passed(micrograph: &Micrograph, resolution_a: f64) -> Micrograph {
    let (mut spectrum, pixels) = (Spectrum::of(&micrograph.image), (resolution_a / micrograph.pixel_size_a) as f32);
    spectrum.map(|x, y, value| value * (-(x * x + y * y) * pixels * pixels).exp2());
    Micrograph { image: spectrum.into_image(), pixel_size_a: micrograph.pixel_size_a }
}

/// The frames that were summed, each with its number from 0: gain-corrected, binned and low-passed, but not aligned.
pub fn read_frames(here: &WorkingFolder, folder: &ResultsFolder, record: &Record) -> Result<Vec<(usize, Image)>> {
    let not_a_movie = || Error::invalid(&record.input, "it was not corrected as a movie");
    let results = record.results().ok_or_else(not_a_movie)?;
    let (sum, field) = (&results.recipe.sum, Record::read_motion_field(folder, &record.name)?.ok_or_else(not_a_movie)?);
    let (recipe, mut movie) = (sum.movie.as_ref().ok_or_else(not_a_movie)?, Movie::default());
    ImageFile::open(&here.absolute(&record.input))?.read_movie(&recipe.eer.unwrap_or_default(), &mut movie)?;
    if movie.size != sum.size || movie.frames.len() != field.drift_a.len() {
        return Err(Error::invalid(&record.input, "it has changed since it was processed"));
    }
    let detector = recipe.detector.as_ref().map(|recipe| recipe.load(here)).transpose()?.unwrap_or_default().detector;
    let longer_side_a = sum.size.width.max(sum.size.height) as f64 * sum.pixel_size_a;
    let (cpu, pixel_size_a) = (Cpu::default(), FRAME_PIXEL_SIZE_A.max(longer_side_a / MOST_FRAME_SIDE));
    let mut loaded = nilas_kernels::Device::load_movie(&cpu, &movie, detector.gain.as_ref())?;
    let frame = |number: usize| {
        let whole =
            Micrograph { image: loaded.sum_frames(&[number], 0..sum.size.height)?, pixel_size_a: sum.pixel_size_a };
        Ok((number, low_passed(&whole.coarsened(&cpu, pixel_size_a)?, FRAME_RESOLUTION_A).image))
    };
    field.used_frames().map(frame).collect()
}

/// A power spectrum with the fitted rings in its left half, and the same as curves.
pub struct CtfView {
    pub size: Size,
    pub greys: Vec<u8>,
    pub curves: RadialCurves,
}

impl CtfView {
    pub fn read(folder: &ResultsFolder, name: &str, results: &Results) -> Result<Self> {
        let (size, mut greys) = read_greys(&folder.output(Output::Spectrum, name))?;
        if let Some((fit, pixel_size_a)) = results.ctf.and_then(|ctf| Some((ctf.fit?, ctf.spectrum_pixel_size_a))) {
            let (ctf, half) = (Ctf::new(&results.recipe.ctf.optics, &fit.defocus), size.width / 2);
            let step = 1.0 / (size.width as f32 * pixel_size_a as f32);
            for (y, row) in greys.chunks_exact_mut(size.width).enumerate() {
                for (x, grey) in row[..half].iter_mut().enumerate() {
                    *grey = ring_grey(&ctf, (x as f32 - half as f32) * step, (y as f32 - half as f32) * step, step);
                }
            }
        }
        Ok(Self { size, greys, curves: read_json(&folder.output(Output::Curves, name))? })
    }
}

/// Rings fade as they come closer than a few pixels, where they would show as moiré.
fn ring_grey(ctf: &Ctf, kx: f32, ky: f32, step: f32) -> u8 {
    let phase = ctf.phase(kx, ky);
    let turn = (ctf.phase(kx + step, ky) - phase).hypot(ctf.phase(kx, ky + step) - phase);
    (128.0 - 90.0 * (2.0 * phase).cos() * (-4.0 * turn * turn).exp()) as u8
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
