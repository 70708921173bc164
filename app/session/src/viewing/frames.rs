//! The frames of a movie, made fit for playing.

use nilas_formats::images::ImageFile;
use nilas_formats::{Image, Movie};
use nilas_kernels::Device;
use nilas_kernels::cpu::Cpu;
use nilas_stages::{Micrograph, ctf};

use nilas_project::{Error, Location, Record, Records, Result, ResultsFolder, Settings, StampedFile, WorkingFolder};

use crate::detector::Detectors;
use crate::gain::Gains;

/// A shown frame has at least this dose, in e/Å². With less, the eye finds nothing in the noise to follow.
const MIN_SHOWN_DOSE: f64 = 10.0;
/// So little dose shows nothing finer than this.
const RESOLUTION_A: f64 = 25.0;
const PIXEL_SIZE_A: f64 = 5.0;
const MAX_SIDE: f64 = 1024.0;

/// Reads the frames that were summed, each with its number from 0. They are gain-corrected, binned, averaged with their
/// neighbours and filtered, but not aligned.
pub fn read_frames(here: &WorkingFolder, folder: &ResultsFolder, record: &Record) -> Result<Vec<(usize, Image)>> {
    let not_a_movie = || Error::invalid(&record.input, "it was not corrected as a movie");
    let results = record.results().ok_or_else(not_a_movie)?;
    let (sum, field) = (&results.recipe.sum, Record::read_motion_field(folder, &record.name)?.ok_or_else(not_a_movie)?);
    let (recipe, mut movie) = (sum.movie.as_ref().ok_or_else(not_a_movie)?, Movie::default());
    ImageFile::open(&here.absolute(&record.input))?.read_movie(&recipe.eer.unwrap_or_default(), &mut movie)?;
    if movie.size != sum.size || movie.frames.len() != field.drift_a.len() {
        return Err(Error::invalid(&record.input, "it has changed since it was processed"));
    }
    let detector = recipe.detector.as_ref().map(|recipe| detectors_of(here, folder, record).load(recipe));
    let detector = &detector.transpose()?.unwrap_or_default().detector;
    let longer_side_a = sum.size.width.max(sum.size.height) as f64 * sum.pixel_size_a;
    let (cpu, pixel_size_a) = (Cpu::default(), PIXEL_SIZE_A.max(longer_side_a / MAX_SIDE));
    let mut loaded = cpu.load_movie((&movie).into(), detector.gain.as_ref())?;

    let numbers: Vec<_> = field.used_frames().collect();
    let reach = ((MIN_SHOWN_DOSE / recipe.mean_frame_dose() / 2.0).round() as usize).min(numbers.len() / 4);
    let frame = |place: usize| {
        let neighbours = &numbers[place.saturating_sub(reach)..numbers.len().min(place + reach + 1)];
        let image = loaded.sum_frames(neighbours, 0..sum.size.height)?.into_image()?;
        let mut coarse = Micrograph { image, pixel_size_a: sum.pixel_size_a }.coarsened(&cpu, pixel_size_a)?;
        if let Some(defocus) = results.defocus() {
            coarse = ctf::deconvolve(&coarse, &results.recipe.ctf.optics, &defocus);
        }
        Ok((numbers[place], coarse.low_passed(RESOLUTION_A).image))
    };
    (0..numbers.len()).map(frame).collect()
}

/// The folder's settings tell where a gain reference has moved to.
fn detectors_of(here: &WorkingFolder, folder: &ResultsFolder, record: &Record) -> Detectors {
    let records = Records::from([(record.name.clone(), record.clone().into())]);
    let detectors = Detectors::new(&Location::new(here, folder.path()), Gains::recall(folder, &[]), &records);
    for path in Settings::of_folder(folder).unwrap_or_default().paths_mut() {
        StampedFile::new(here, path).map(|file| detectors.identify(file)).ok();
    }
    detectors
}
