//! The files of a corrected movie, or of a finished micrograph.

use nilas_formats::images::mrc;
use nilas_formats::{Image, Size};
use nilas_stages::Micrograph;
use nilas_stages::ctf::PowerSpectrum;
use nilas_stages::motion::{Corrected, MotionField, PREVIEW_PIXEL_SIZE_A};

use super::{Finisher, Sums, added};
use crate::folder::{Levels, write_cached_sum, write_motion_file, write_power};
use crate::pipeline::task::timed;
use crate::{Error, MicrographFile, MotionResult, Output, Result};

const THUMBNAIL_SIDE: f64 = 256.0;

impl Finisher<'_> {
    pub(super) fn store_corrected(&mut self, corrected: Corrected, warnings: Vec<String>) -> Result<MotionField> {
        self.store_thumbnail(&added(&corrected.halves))?;
        let (size, pixel_size_a) = (corrected.micrograph.image.size, corrected.micrograph.pixel_size_a);
        self.results.micrograph = Some(MicrographFile { size, pixel_size_a, is_the_input: false });
        self.write_image(Output::Micrograph, &corrected.micrograph.image, pixel_size_a)?;
        self.results.motion = Some(self.write_motion(&corrected, warnings)?);
        let Corrected { full_size_halves, halves: [odd, even], unweighted, unaligned, field, .. } = corrected;
        for (output, half) in [Output::OddSum, Output::EvenSum].into_iter().zip(full_size_halves.iter().flatten()) {
            self.write_image(output, half, pixel_size_a)?;
        }
        let power = self.computing(|device| PowerSpectrum::measure(device, &unweighted))?;
        self.writing(|files| {
            let of_halves = Levels::of(&odd.image).deviation;
            write_cached_sum(&files.add(Output::BinnedOddSum), odd, of_halves)?;
            write_cached_sum(&files.add(Output::BinnedEvenSum), even, of_halves)?;
            write_power(files, &power)
        })?;
        self.write_picture(Output::Unaligned, &unaligned.image)?;
        Ok(field)
    }

    fn write_motion(&mut self, corrected: &Corrected, warnings: Vec<String>) -> Result<MotionResult> {
        let (context, path) = (self.context, self.files.add(Output::MotionFile));
        let movie = self.results.recipe.sum.movie.as_ref().expect("only movies are corrected");
        timed(&mut self.work.times.write_s, || {
            let saved = movie.detector.as_ref().map(|recipe| context.detectors.save(context, recipe));
            let saved = saved.transpose()?.unwrap_or_default();
            Ok(MotionResult {
                accumulated: write_motion_file(&path, self.job, (&self.results, movie), corrected, &saved)?,
                drift_a: corrected.field.path_length_a(),
                bending_a: corrected.field.bending_rms_a(),
                mean_counts: corrected.mean_counts,
                bad_pixels: corrected.defects.pixels.len(),
                bad_lines: corrected.defects.rows.len() + corrected.defects.columns.len(),
                gain_slot: saved.slot,
                notes: notes_on(corrected).chain(warnings).collect(),
            })
        })
    }

    /// `None` if the image is blank.
    pub(super) fn store_micrograph(&mut self, image: Image) -> Result<Option<Sums>> {
        if !image.mean().is_finite() {
            return Err(Error::Unfit("some of its pixels are not finite numbers".to_owned()));
        }
        let size = Size::new(image.size.width & !1, image.size.height & !1);
        if size.area() == 0 || image.pixels.iter().all(|&value| value == image.pixels[0]) {
            return Ok(None);
        }
        let is_the_input = self.results.survey.suits_relion && size == image.size;
        let image = if size == image.size { image } else { Image::from_fn(size, |x, y| image.at(x, y)) };
        let pixel_size_a = self.results.recipe.sum.pixel_size_a;
        self.results.micrograph = Some(MicrographFile { size, pixel_size_a, is_the_input });
        if !is_the_input {
            self.write_image(Output::Micrograph, &image, pixel_size_a)?;
        }
        let unweighted = Micrograph { image, pixel_size_a };
        let preview = self.computing(|device| unweighted.coarsened(device, PREVIEW_PIXEL_SIZE_A))?;
        self.store_thumbnail(&preview)?;
        Ok(Some(Sums { power: self.computing(|device| PowerSpectrum::measure(device, &unweighted))?, preview }))
    }

    fn store_thumbnail(&mut self, preview: &Micrograph) -> Result<()> {
        let longer_side = preview.image.size.width.max(preview.image.size.height) as f64;
        let pixel_size_a = preview.pixel_size_a * longer_side / THUMBNAIL_SIDE;
        let thumbnail = self.computing(|device| preview.coarsened(device, pixel_size_a))?;
        self.write_picture(Output::Thumbnail, &thumbnail.image)
    }

    fn write_image(&mut self, output: Output, image: &Image, pixel_size_a: f64) -> Result<()> {
        let precision = self.results.recipe.sum.precision;
        self.writing(|files| Ok(mrc::write(&files.add(output), &[image], pixel_size_a, precision)?))
    }
}

fn notes_on(corrected: &Corrected) -> impl Iterator<Item = String> {
    let left_out = |kind: &str, frames: &[usize]| {
        let numbers: Vec<_> = frames.iter().map(|frame| (frame + 1).to_string()).collect();
        (!frames.is_empty()).then(|| format!("has {kind} frames, which were left out: {}", numbers.join(", ")))
    };
    let (blank, faulty) =
        (left_out("blank", &corrected.bad_frames.blank), left_out("corrupt or repeated", &corrected.bad_frames.faulty));
    let unaligned = (!corrected.aligned).then(|| "shows nothing to align by, and was summed as it is".to_owned());
    [blank, faulty, unaligned].into_iter().flatten()
}
