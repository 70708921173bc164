//! Motion correction: from a movie to its aligned, dose-weighted sum.

mod align;
mod defects;
mod dose_weights;
mod exposure;
mod field;
mod fixed_tiles;
mod frames;
mod inspection;
mod likelihood;
mod limits;
mod model;
mod pattern;
mod prior;
mod search;
mod sum;
mod tiling;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

pub use field::{LocalMotionMode, MotionField, PolynomialMotion};
use nilas_formats::images::MovieShape;
use nilas_formats::{Image, Size};
use nilas_kernels::image::LoadedImage;
use nilas_kernels::{Device, LoadTimes, LoadedMovie, MovieSource};

use self::exposure::Exposure;
pub use self::frames::BadFrames;
use self::frames::FrameSample;
use self::inspection::Inspection;
use self::sum::Sums;
use self::tiling::Tiling;
pub(crate) use self::tiling::patch_radius;
use crate::ctf::{NoFit, PowerSpectrum};
use crate::{LoadedMicrograph, Micrograph};

/// The half sums and previews have this pixel size.
pub const PREVIEW_PIXEL_SIZE_A: f64 = 3.0;
/// At most this many frames can be aligned. The time for the drift's prior grows with the cube of the frame count.
pub const MAX_FRAMES: usize = 1000;
pub const MIN_SIDE: usize = 64;
/// A fixed pattern stronger than this fraction of the counts means that the gain reference is missing or wrong.
pub const MAX_FIXED_PATTERN: f64 = 0.02;

#[derive(Clone, Debug)]
pub struct MotionSettings {
    /// The pixel size is that of the movie, before binning.
    pub pixel_size_a: f64,
    pub voltage_kv: f64,
    /// The dose of each frame of the movie is in e/Å².
    pub frame_doses: Vec<f64>,
    /// The dose before frame 0 is in e/Å².
    pub pre_exposure: f64,
    /// These frames are aligned and summed. They are counted from 0.
    pub frames: Range<usize>,
    /// The binning factor of the sum is at least 1, and need not be a whole number.
    pub bin: f64,
    /// This tells whether to make [`Corrected::full_size_halves`].
    pub full_size_halves: bool,
}

/// The camera's gain and known defects are both at the movie's size.
#[derive(Clone, Debug, Default)]
pub struct Detector {
    /// Each frame is multiplied by these finite factors. A device keeps its copy for as long as it is given the same
    /// `Arc`.
    pub gain: Option<Arc<Image>>,
    /// This lists the indices (`y * width + x`) of pixels known to be bad, those of zero gain among them.
    pub defects: Vec<usize>,
}

/// These bad pixels, rows and columns were found in the movie itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FoundDefects {
    /// The hot and dead pixels are given as (x, y).
    pub pixels: Vec<[usize; 2]>,
    pub rows: Vec<usize>,
    pub columns: Vec<usize>,
}

impl FoundDefects {
    /// Lists the index `y * width + x` of every bad pixel, those of the rows and columns too, in ascending order.
    pub fn indices(&self, Size { width, height }: Size) -> Vec<usize> {
        let in_rows = self.rows.iter().flat_map(|y| y * width..(y + 1) * width);
        let in_columns = self.columns.iter().flat_map(|x| (0..height).map(move |y| y * width + x));
        let mut indices: Vec<_> =
            self.pixels.iter().map(|[x, y]| y * width + x).chain(in_rows).chain(in_columns).collect();
        indices.sort_unstable();
        indices.dedup();
        indices
    }
}

pub struct Corrected {
    /// The micrograph is the dose-weighted sum. It is binned, and has even sides. It is on the CPU unless the device
    /// [has room to keep it](Device::has_room_to_keep).
    pub micrograph: LoadedMicrograph,
    /// This is the power spectrum of the aligned sum without dose weights, for the CTF fit.
    pub power: Result<PowerSpectrum, NoFit>,
    /// The halves are the dose-weighted sums of the odd and the even frames at [`PREVIEW_PIXEL_SIZE_A`]. They add up to
    /// the micrograph.
    pub halves: [Micrograph; 2],
    /// These are the dose-weighted sums of the odd and the even frames at the micrograph's size, if the settings ask
    /// for them.
    pub full_size_halves: Option<[Image; 2]>,
    /// The sum before alignment has the size of the halves.
    pub unaligned: Micrograph,
    pub field: MotionField,
    pub defects: FoundDefects,
    /// The blank and faulty frames were left out of the fit and the sums.
    pub bad_frames: BadFrames,
    /// The mean of the summed frames is in electrons per pixel for a counting camera.
    pub mean_counts: f64,
    /// This is the root mean square of the fixed pattern left after gain correction, as a fraction of the counts. It is
    /// 0 if none is detected.
    pub fixed_pattern: f64,
    /// This is false if the frames have no common signal to align by, as in an empty hole. They are then summed without
    /// shifts.
    pub aligned: bool,
    pub load_times: LoadTimes,
}

#[derive(Debug, thiserror::Error)]
pub enum MotionError {
    /// Every frame is blank, or has only dark counts. The file is intact, but there is nothing to process.
    #[error("no signal")]
    NoSignal,
    /// The movie and the settings do not fit together, or the movie's values allow no fit.
    #[error("{0}")]
    InvalidInput(String),
    #[error(transparent)]
    Device(#[from] nilas_kernels::Error),
}

/// Aligns a movie's frames and sums them.
pub fn correct(
    device: &dyn Device,
    source: MovieSource,
    detector: &Detector,
    settings: &MotionSettings,
) -> Result<Corrected, MotionError> {
    let (movie, started) = (source.shape(), Instant::now());
    let reached = |step: &str| log::debug!("{step} after {:.1?}", started.elapsed());
    let (Surveyed { mut loaded, bad_frames, exposure, inspection }, mut sum) =
        survey(device, source, detector, settings)?;
    defects::fill(sum.as_mut(), &inspection.repair.defects, inspection.mean_counts as f32)?;
    let unaligned = sum.resample(sum::preview_size(movie.size, settings))?;
    let load_times = loaded.load_times();
    reached("surveyed");
    let tiling = Tiling::new(movie.size, settings.pixel_size_a, exposure.frames.len());
    let fitted = align::align(loaded.as_mut(), &inspection, &tiling, &exposure, movie.frames)?;
    reached("aligned");
    let aligned = fitted.is_some();
    let field = fitted.unwrap_or_else(|| MotionField::stationary(&exposure.frames, movie.frames));
    let Sums { micrograph, power, halves, full_size_halves } =
        sum::sum(device, loaded.as_mut(), &inspection.repair, movie.size, &field, &exposure, settings)?;
    drop(loaded);
    reached("summed");
    let unaligned = Micrograph { image: unaligned, pixel_size_a: halves[0].pixel_size_a };
    let Inspection { found: defects, mean_counts, pattern, .. } = inspection;
    Ok(Corrected {
        micrograph,
        power,
        halves,
        full_size_halves,
        unaligned,
        field,
        defects,
        bad_frames,
        mean_counts,
        fixed_pattern: if mean_counts > 0.0 { pattern.deviation / mean_counts } else { 0.0 },
        aligned,
        load_times,
    })
}

/// This is a movie on a device, whose usable frames and bad pixels are known.
pub(crate) struct Surveyed<'a> {
    pub loaded: Box<dyn LoadedMovie + 'a>,
    pub bad_frames: BadFrames,
    pub exposure: Exposure,
    pub inspection: Inspection,
}

/// Loads and surveys a movie, and gives it with its unaligned sum, which has NaN at the bad pixels. Polishing starts
/// from this too, so that it reads the same pixels as motion correction did.
pub(crate) fn survey<'a>(
    device: &'a dyn Device,
    source: MovieSource<'a>,
    detector: &'a Detector,
    settings: &MotionSettings,
) -> Result<(Surveyed<'a>, Box<dyn LoadedImage>), MotionError> {
    let (movie, started) = (source.shape(), Instant::now());
    check(movie, detector, settings).map_err(MotionError::InvalidInput)?;
    let mut loaded = device.load_movie(source, detector.gain.as_ref())?;
    let step = if loaded.load_times().is_decoded_on_gpu { "decoded on the GPU" } else { "loaded" };
    log::debug!("{step} after {:.1?}", started.elapsed());
    let sample = FrameSample::take(loaded.as_mut(), movie)?;
    let bad_frames = sample.bad_frames(loaded.as_mut(), settings)?;
    let exposure = Exposure::new(settings, &bad_frames);
    if exposure.frames.is_empty() || sample.is_dark() {
        return Err(MotionError::NoSignal);
    }
    let mut sum = loaded.sum_frames(&exposure.frames, 0..movie.size.height)?;
    let inspection = Inspection::new(
        loaded.as_mut(),
        sum.as_mut(),
        &exposure.frames,
        &sample.levels,
        detector,
        settings.pixel_size_a,
    )?;
    Ok((Surveyed { loaded, bad_frames, exposure, inspection }, sum))
}

fn check(movie: MovieShape, detector: &Detector, settings: &MotionSettings) -> Result<(), String> {
    let (size, count) = (movie.size, movie.frames);
    let shorter_side = size.width.min(size.height);
    let is_positive = |value: &f64| value.is_finite() && *value > 0.0;
    if shorter_side < MIN_SIDE {
        Err(format!("its frames are {size}, but motion correction needs at least {MIN_SIDE} pixels on each side"))
    } else if settings.frames.is_empty() || settings.frames.end > count {
        Err(format!(
            "it has {count} frames, but frames {} to {} were asked for",
            settings.frames.start + 1,
            settings.frames.end
        ))
    } else if settings.frames.len() > MAX_FRAMES {
        Err(format!("it has {} frames, but at most {MAX_FRAMES} can be aligned", settings.frames.len()))
    } else if settings.frame_doses.len() != count || !settings.frame_doses.iter().all(is_positive) {
        Err(format!("each of its {count} frames needs a dose above zero"))
    } else if ![settings.pixel_size_a, settings.voltage_kv].iter().all(is_positive) {
        Err("the pixel size and the voltage must be above zero".into())
    } else if !(1.0..=shorter_side as f64 / 8.0).contains(&settings.bin) {
        Err(format!("its frames are {size}, and cannot be binned by {}", settings.bin))
    } else if let Some(gain) = detector.gain.as_ref().filter(|gain| gain.size != size) {
        Err(format!("its frames are {size}, and the gain reference is {}", gain.size))
    } else if detector.defects.iter().any(|&index| index >= size.area()) {
        Err(format!("its frames are {size}, and a defect lies outside them"))
    } else {
        Ok(())
    }
}
