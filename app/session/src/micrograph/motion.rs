//! Motion correction of a movie, and the same files for a finished micrograph.

use nilas_formats::images::ImageFile;
use nilas_formats::images::mrc::{self, Precision};
use nilas_formats::text::relion::{AccumulatedMotion, EerSampling, MotionFile};
use nilas_formats::{Image, Size};
use nilas_kernels::{Device, MovieSource};
use nilas_project::cache::{Levels, sum_of, write_cached_sum, write_power};
use nilas_project::storage::is_whole_noise;
use nilas_project::{Error, MicrographFile, MotionResult, MovieRecipe, Output, Recipe, Result, Results, Times};
use nilas_stages::ctf::PowerSpectrum;
use nilas_stages::denoise::Source;
use nilas_stages::hot_pixels::replace_hot_pixels;
use nilas_stages::motion::{self, Corrected, MAX_FIXED_PATTERN, MotionError, MotionSettings, PREVIEW_PIXEL_SIZE_A};
use nilas_stages::{LoadedMicrograph, Micrograph};

use super::stage::{MicrographStage, Pixels, Stored};
use super::workspace::{Loaded, Workspace, binned_pixels, bytes_per_pixel, pixels_at, timed};
use crate::context::Context;

const THUMBNAIL_SIDE: f64 = 256.0;
/// The spectra, the thumbnail and the record take about this much.
const SMALL_FILES_BYTES: f64 = 0.7e6;
/// The spectra of the patches take about this much for each pixel, until their number reaches its limit.
const PATCH_BYTES_PER_PIXEL: f64 = 0.25;
const MAX_PATCH_BYTES: f64 = 1.3e6;

pub(crate) struct Motion;

impl MicrographStage for Motion {
    fn name(&self) -> &'static str {
        "motion"
    }

    fn needs(&self) -> Option<&'static str> {
        None
    }

    fn outputs(&self) -> &'static [Output] {
        &[
            Output::MICROGRAPH,
            Output::MOTION_FILE,
            Output::ODD_SUM,
            Output::EVEN_SUM,
            Output::BINNED_ODD_SUM,
            Output::BINNED_EVEN_SUM,
            Output::BINNED_SUM,
            Output::POWER,
            Output::POWER_SAMPLING,
            Output::UNALIGNED,
            Output::THUMBNAIL,
        ]
    }

    /// The cache is not asked for: deleting it to make room must not undo a day's work.
    fn holds(&self, stored @ Stored { context, name, results, recipe }: &Stored) -> bool {
        let has_sum = |output| is_whole_noise(&context.location.folder.output(output, name));
        let has_halves = || {
            !context.settings.value(|it| it.save_halves) || [Output::ODD_SUM, Output::EVEN_SUM].into_iter().all(has_sum)
        };
        recipe.sum == results.recipe.sum
            && match results.micrograph.filter(|file| !file.is_the_input) {
                Some(_) if results.motion.is_some() => {
                    has_sum(Output::MICROGRAPH) && stored.has(Output::MOTION_FILE) && has_halves()
                }
                Some(_) => stored.has(Output::MICROGRAPH),
                None => true,
            }
    }

    /// Cached sums have two bytes a pixel, and pictures one.
    fn expected_bytes(&self, context: &Context, recipe: &Recipe) -> f64 {
        let (full, binned) = (pixels_at(recipe, 0.0) * bytes_per_pixel(recipe), binned_pixels(recipe));
        let sums = if context.settings.value(|it| it.save_halves) { 3.0 } else { 1.0 };
        let patches = (PATCH_BYTES_PER_PIXEL * pixels_at(recipe, 0.0)).min(MAX_PATCH_BYTES);
        SMALL_FILES_BYTES
            + patches
            + 2.0 * binned
            + recipe.sum.movie.as_ref().map_or(0.0, |_| sums * full + 3.0 * binned)
    }

    fn run(&self, workspace: &mut Workspace) -> Result<()> {
        match workspace.loaded.take() {
            Some(Loaded::Corrected { corrected, note, warnings }) => {
                store_corrected(workspace, *corrected, note.into_iter().chain(warnings).collect())
            }
            Some(Loaded::Micrograph(image)) => store_micrograph(workspace, image),
            Some(Loaded::NoSignal) | None => Ok(()),
        }
    }
}

pub(crate) fn load(
    context: &Context,
    device: &dyn Device,
    pixels: Pixels,
    results: &Results,
    times: &mut Times,
) -> Result<Loaded> {
    match pixels {
        Pixels::Movie(file) => correct(context, device, &file, results, times),
        Pixels::Micrograph(image) => Ok(Loaded::Micrograph(image)),
    }
}

fn correct(
    context: &Context,
    device: &dyn Device,
    file: &ImageFile,
    results: &Results,
    times: &mut Times,
) -> Result<Loaded> {
    let sum = &results.recipe.sum;
    let recipe = sum.movie.as_ref().expect("it was read as a movie");
    let detector = recipe.detector.as_ref().map(|recipe| context.detectors.load(recipe));
    let detector = detector.transpose()?.unwrap_or_default();
    let full_size_halves = context.settings.value(|it| it.save_halves);
    let settings = MotionSettings { full_size_halves, ..recipe.settings(sum.pixel_size_a) };
    let source = MovieSource::file(file, recipe.eer.unwrap_or_default())?;
    match timed(&mut times.compute_s, || motion::correct(device, source, &detector.detector, &settings)) {
        Ok(corrected) => {
            let load = corrected.load_times;
            (times.read_s, times.upload_s) = (times.read_s + load.reading.as_secs_f64(), load.uploading.as_secs_f64());
            times.compute_s -= (load.waiting + load.reading + load.uploading).as_secs_f64();
            let (note, warnings) = (note_on_raw_frames(file, recipe), detector.warnings.clone());
            Ok(Loaded::Corrected { corrected: Box::new(corrected), note, warnings })
        }
        Err(MotionError::NoSignal) => Ok(Loaded::NoSignal),
        Err(MotionError::InvalidInput(cause)) => Err(Error::InvalidInput(cause)),
        Err(MotionError::Device(error)) => Err(error.into()),
    }
}

fn store_corrected(workspace: &mut Workspace, corrected: Corrected, notes: Vec<String>) -> Result<()> {
    let (accumulated, gain_slot) = write_motion_file(workspace, &corrected)?;
    workspace.results.motion = Some(MotionResult {
        accumulated,
        drift_a: corrected.field.path_length_a(),
        bending_a: corrected.field.local_rms_a(),
        mean_counts: corrected.mean_counts,
        bad_pixels: corrected.defects.pixels.len(),
        bad_lines: corrected.defects.rows.len() + corrected.defects.columns.len(),
        gain_slot,
        notes: notes_on(&corrected).chain(notes).collect(),
    });
    let Corrected { micrograph, full_size_halves, halves, power, unaligned, field, .. } = corrected;
    for (output, half) in [Output::ODD_SUM, Output::EVEN_SUM].into_iter().zip(full_size_halves.iter().flatten()) {
        workspace.write_image(output, half, micrograph.pixel_size_a)?;
    }
    workspace.motion_field = Some(field);
    workspace.writing(|files, _| write_power(files, &power))?;
    store_sum(workspace, micrograph)?;
    store_source(workspace, Source::Halves(halves))?;
    workspace.write_picture(Output::UNALIGNED, &unaligned.image)
}

/// Gives the motion that the list of corrected micrographs states, and the slot of the saved gain that the file names.
fn write_motion_file(workspace: &mut Workspace, corrected: &Corrected) -> Result<(AccumulatedMotion, Option<usize>)> {
    let (context, input) = (workspace.context, &workspace.pending.input.path);
    workspace.writing(|files, results| {
        context.eer_groupings.save(&context.location.folder)?;
        let sum = &results.recipe.sum;
        let movie = sum.movie.as_ref().expect("only movies are corrected");
        let detector =
            movie.detector.as_ref().map(|recipe| context.detectors.save(recipe)).transpose()?.unwrap_or_default();
        let polynomial = corrected.field.polynomial(sum.pixel_size_a);
        let hot_pixels = corrected.defects.indices(sum.size);
        let file = MotionFile {
            movie: input,
            size: sum.size,
            gain: detector.gain.as_deref(),
            defects: detector.defects.as_deref(),
            binning: corrected.micrograph.pixel_size_a / sum.pixel_size_a,
            original_pixel_size_a: sum.pixel_size_a,
            dose_per_frame: movie.mean_frame_dose(),
            pre_exposure: movie.pre_exposure,
            voltage_kv: movie.voltage_kv,
            eer: movie.eer.map(|eer| EerSampling { upsampling: eer.upsample, grouping: eer.raw_frames_per_fraction }),
            global_shifts_px: &polynomial.global_shifts_px,
            coefficients: polynomial.coefficients.as_ref(),
            hot_pixels: &hot_pixels,
        };
        file.write(&files.add(Output::MOTION_FILE))?;
        Ok((AccumulatedMotion::of(file.global_shifts_px, file.pre_exposure, file.dose_per_frame), detector.slot))
    })
}

/// A blank image gives no micrograph.
fn store_micrograph(workspace: &mut Workspace, image: Image) -> Result<()> {
    if !image.mean().is_finite() {
        return Err(Error::InvalidInput("some of its pixels are not finite numbers".to_owned()));
    }
    let size = Size::new(image.size.width & !1, image.size.height & !1);
    if size.area() == 0 || image.pixels.iter().all(|&value| value == image.pixels[0]) {
        return Ok(());
    }
    let is_the_input = workspace.results.survey.suits_relion && size == image.size;
    let mut image = if size == image.size { image } else { Image::from_fn(size, |x, y| image.at(x, y)) };
    workspace.computing(|_| replace_hot_pixels(&mut image));
    let micrograph = Micrograph { image, pixel_size_a: workspace.results.recipe.sum.pixel_size_a };
    let binned = workspace.computing(|device| micrograph.coarsened(device, PREVIEW_PIXEL_SIZE_A))?;
    store_source(workspace, Source::Whole(binned))?;
    let power = workspace.computing(|device| PowerSpectrum::measure(device, &micrograph))?;
    workspace.writing(|files, _| write_power(files, &power))?;
    workspace.results.micrograph = Some(MicrographFile { size, pixel_size_a: micrograph.pixel_size_a, is_the_input });
    if !is_the_input {
        workspace.write_image(Output::MICROGRAPH, &micrograph.image, micrograph.pixel_size_a)?;
    }
    if is_kept_for_extraction(workspace) {
        workspace.micrograph = Some(workspace.computing(|device| micrograph.load_on(device))?);
    }
    Ok(())
}

fn store_sum(workspace: &mut Workspace, micrograph: LoadedMicrograph) -> Result<()> {
    let (size, pixel_size_a) = (micrograph.image.size(), micrograph.pixel_size_a);
    workspace.results.micrograph = Some(MicrographFile { size, pixel_size_a, is_the_input: false });
    workspace.writing(|files, results| {
        let (path, precision) = (files.add(Output::MICROGRAPH), results.recipe.sum.precision);
        Ok(mrc::write_in_parts(&path, (size, 1), pixel_size_a, precision, |add| micrograph.image.read_in_parts(add))?)
    })?;
    workspace.micrograph = is_kept_for_extraction(workspace).then_some(micrograph);
    Ok(())
}

fn is_kept_for_extraction(workspace: &mut Workspace) -> bool {
    let MicrographFile { size, is_the_input, .. } = workspace.micrograph_file();
    let is_exact = is_the_input || workspace.results.recipe.sum.precision == Precision::F32;
    is_exact && workspace.context.runs("extract") && workspace.computing(|device| device.has_room_to_keep(size))
}

fn store_source(workspace: &mut Workspace, source: Source) -> Result<()> {
    let sum = sum_of(&source);
    let longer_side = sum.image.size.width.max(sum.image.size.height) as f64;
    let pixel_size_a = sum.pixel_size_a * longer_side / THUMBNAIL_SIDE;
    let thumbnail = workspace.computing(|device| sum.coarsened(device, pixel_size_a))?;
    workspace.write_picture(Output::THUMBNAIL, &thumbnail.image)?;
    let parts = match source {
        Source::Halves([odd, even]) => vec![(Output::BINNED_ODD_SUM, odd), (Output::BINNED_EVEN_SUM, even)],
        Source::Whole(whole) => vec![(Output::BINNED_SUM, whole)],
    };
    let deviation = Levels::of(&parts[0].1.image).deviation;
    workspace.writing(|files, _| {
        parts.into_iter().try_for_each(|(to, sum)| write_cached_sum(&files.add(to), sum, deviation))
    })
}

/// The specimen was exposed during a damaged raw frame too, so the dose weights of the later fractions stay as they are.
fn note_on_raw_frames(file: &ImageFile, recipe: &MovieRecipe) -> Option<String> {
    const MAX_NAMED: usize = 10;
    let (damaged, grouping) = (file.damaged_raw_frames(), recipe.eer?.raw_frames_per_fraction);
    let is_summed = |frame: &usize| recipe.frames.contains(&(frame / grouping));
    let numbers: Vec<_> = damaged.into_iter().filter(is_summed).map(|frame| (frame + 1).to_string()).collect();
    let dose = numbers.len() as f64 * recipe.mean_frame_dose() / grouping as f64;
    let more =
        if numbers.len() > MAX_NAMED { format!(" and {} more", numbers.len() - MAX_NAMED) } else { String::new() };
    let named = numbers[..numbers.len().min(MAX_NAMED)].join(", ");
    (!numbers.is_empty())
        .then(|| format!("has damaged raw frames, which were left out with their {dose:.3} e/Å²: {named}{more}"))
}

fn notes_on(corrected: &Corrected) -> impl Iterator<Item = String> {
    let left_out = |kind: &str, frames: &[usize]| {
        let numbers: Vec<_> = frames.iter().map(|frame| (frame + 1).to_string()).collect();
        (!frames.is_empty()).then(|| format!("has {kind} frames, which were left out: {}", numbers.join(", ")))
    };
    let (blank, faulty) =
        (left_out("blank", &corrected.bad_frames.blank), left_out("corrupt or repeated", &corrected.bad_frames.faulty));
    let unaligned = (!corrected.aligned).then(|| "shows nothing to align by, and was summed as it is".to_owned());
    let pattern = (corrected.fixed_pattern > MAX_FIXED_PATTERN).then(|| {
        format!(
            "keeps a fixed pattern of {:.1}%: its gain reference is missing or wrong",
            100.0 * corrected.fixed_pattern
        )
    });
    [blank, faulty, unaligned, pattern].into_iter().flatten()
}
