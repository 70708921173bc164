//! All that follows motion correction for one input: its files, the later stages and, last, its record.

use std::path::PathBuf;

use nilas_formats::images::mrc;
use nilas_formats::{Image, Size};
use nilas_kernels::Device;
use nilas_stages::Micrograph;
use nilas_stages::ctf::{self, PowerSpectrum};
use nilas_stages::motion::{Corrected, MotionField, PREVIEW_PIXEL_SIZE_A};

use super::task::{timed, unix_seconds};
use crate::folder::{
    Levels, Measured, read_cached_sum, read_power, write_cached_sum, write_json, write_motion_file, write_picture,
    write_power,
};
use crate::plan::{Context, Job};
use crate::{CtfResult, Error, MicrographFile, MotionResult, Outcome, Output, Record, Result, Results, Stage, Work};

const THUMBNAIL_SIDE: f64 = 256.0;

/// What the device's thread made of an input.
pub(super) enum Made {
    Corrected(Box<Corrected>),
    Micrograph(Image),
    /// The movie has no signal.
    Nothing,
    /// An earlier run corrected it.
    Earlier,
}

pub(super) struct Finisher<'a> {
    pub context: &'a Context,
    pub device: &'a dyn Device,
    pub job: &'a Job,
    pub work: &'a mut Work,
    pub results: Results,
}

/// What the stages after motion correction look at.
struct Sums {
    /// Of the sum without dose weights.
    power: Measured,
    /// At [`PREVIEW_PIXEL_SIZE_A`].
    preview: Micrograph,
}

impl Finisher<'_> {
    pub fn run(mut self, made: Made) -> Result<Record> {
        if !matches!(made, Made::Earlier) {
            self.remove(&[Output::Record])?;
            self.remove(&Output::OF_MOTION)?;
        }
        let (field, sums) = match made {
            Made::Corrected(corrected) => (Some(self.store_corrected(*corrected)?), None),
            Made::Micrograph(image) => (None, self.store_micrograph(image)?),
            Made::Nothing => (None, None),
            Made::Earlier => (Record::read_motion_field(&self.context.folder, &self.job.name)?, None),
        };
        if self.results.ctf.is_none() {
            self.remove(&Output::OF_CTF)?;
            if self.context.until() >= Stage::Ctf && self.results.micrograph.is_some() {
                let sums = sums.map_or_else(|| self.read_sums(), Ok)?;
                self.results.ctf = Some(self.fit_ctf(&sums)?);
            }
        }
        self.write_record(field.as_ref())
    }

    fn store_corrected(&mut self, corrected: Corrected) -> Result<MotionField> {
        let preview = added(&corrected.halves);
        self.store_thumbnail(&preview)?;
        self.results.notes.extend(notes_on(&corrected));
        let (size, pixel_size_a) = (corrected.micrograph.image.size, corrected.micrograph.pixel_size_a);
        self.results.micrograph = Some(MicrographFile { size, pixel_size_a, is_the_input: false });
        self.results.motion = Some(self.writing(|this| this.write_motion(&corrected))?);
        let Corrected { micrograph, full_size_halves, halves: [odd, even], unweighted, unaligned, field, .. } =
            corrected;
        let power = self.measure(&unweighted)?;
        self.writing(|this| {
            this.write_image(Output::Micrograph, &micrograph.image, pixel_size_a)?;
            for (output, half) in [Output::OddSum, Output::EvenSum].into_iter().zip(full_size_halves.iter().flatten()) {
                this.write_image(output, half, pixel_size_a)?;
            }
            let of_halves = Levels::of(&odd.image).deviation;
            write_cached_sum(&this.path(Output::BinnedOddSum), odd, of_halves)?;
            write_cached_sum(&this.path(Output::BinnedEvenSum), even, of_halves)?;
            write_power(&this.power_paths(), &power)?;
            this.write_picture(Output::Unaligned, &unaligned.image)
        })?;
        Ok(field)
    }

    fn write_motion(&self, corrected: &Corrected) -> Result<MotionResult> {
        let movie = self.results.recipe.sum.movie.as_ref().expect("only movies are corrected");
        let saved = movie.detector.as_ref().map(|recipe| self.context.detectors.save(self.context, recipe));
        let saved = saved.transpose()?.unwrap_or_default();
        Ok(MotionResult {
            accumulated: write_motion_file(self.context, self.job, (&self.results, movie), corrected, &saved)?,
            drift_a: corrected.field.path_length_a(),
            bending_a: corrected.field.bending_rms_a(),
            mean_counts: corrected.mean_counts,
            bad_pixels: corrected.defects.pixels.len(),
            bad_lines: corrected.defects.rows.len() + corrected.defects.columns.len(),
            gain_slot: saved.slot,
        })
    }

    /// `None` if the image is blank.
    fn store_micrograph(&mut self, image: Image) -> Result<Option<Sums>> {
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
            self.writing(|this| this.write_image(Output::Micrograph, &image, pixel_size_a))?;
        }
        let unweighted = Micrograph { image, pixel_size_a };
        let preview =
            timed(&mut self.work.times.compute_s, || unweighted.coarsened(self.device, PREVIEW_PIXEL_SIZE_A))?;
        self.store_thumbnail(&preview)?;
        Ok(Some(Sums { power: self.measure(&unweighted)?, preview }))
    }

    fn measure(&mut self, unweighted: &Micrograph) -> Result<Measured> {
        Ok(timed(&mut self.work.times.compute_s, || PowerSpectrum::measure(self.device, unweighted))?)
    }

    fn store_thumbnail(&mut self, preview: &Micrograph) -> Result<()> {
        let longer_side = preview.image.size.width.max(preview.image.size.height) as f64;
        let pixel_size_a = preview.pixel_size_a * longer_side / THUMBNAIL_SIDE;
        let thumbnail = timed(&mut self.work.times.compute_s, || preview.coarsened(self.device, pixel_size_a))?;
        self.writing(|this| this.write_picture(Output::Thumbnail, &thumbnail.image))
    }

    /// Even straight after motion correction they come from the cache, so that a stage which is redone alone gives
    /// the same bytes.
    fn read_sums(&mut self) -> Result<Sums> {
        let (power, halves) =
            (self.power_paths(), [Output::BinnedOddSum, Output::BinnedEvenSum].map(|it| self.path(it)));
        timed(&mut self.work.times.read_s, || {
            let [odd, even] = halves.map(|path| read_cached_sum(&path));
            Ok(Sums { power: read_power(&power)?, preview: added(&[odd?, even?]) })
        })
    }

    fn fit_ctf(&mut self, sums: &Sums) -> Result<CtfResult> {
        let (settings, compute_s) = (self.results.recipe.ctf, &mut self.work.times.compute_s);
        let estimate = timed(compute_s, || ctf::fit(&sums.power, &settings));
        let fit = estimate.fit.ok();
        let deconvolved =
            timed(compute_s, || fit.map(|fit| ctf::deconvolve(&sums.preview, &settings.optics, &fit.defocus)));
        self.writing(|this| {
            write_picture(&this.path(Output::Spectrum), &estimate.spectrum.image, Levels::UNIT_RANGE)?;
            write_json(&this.path(Output::Curves), &estimate.curves)?;
            deconvolved.map_or(Ok(()), |deconvolved| this.write_picture(Output::Deconvolved, &deconvolved.image))
        })?;
        let spectrum_pixel_size_a = estimate.spectrum.pixel_size_a;
        Ok(CtfResult { fit, no_fit: estimate.fit.err(), ice_ratio: estimate.ice_ratio, spectrum_pixel_size_a })
    }

    fn write_record(mut self, field: Option<&MotionField>) -> Result<Record> {
        self.results.work.push(Work { finished_unix_s: unix_seconds(), ..self.work.clone() });
        let outcome = Outcome::Done(Box::new(self.results));
        let record = Record::new(self.job.name.clone(), self.job.input.path.clone(), self.context.run, outcome);
        record.write(&self.context.folder, field)?;
        Ok(record)
    }

    fn writing<T>(&mut self, write: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let mut write_s = 0.0;
        let written = timed(&mut write_s, || write(self));
        self.work.times.write_s += write_s;
        written
    }

    fn write_image(&self, output: Output, image: &Image, pixel_size_a: f64) -> Result<()> {
        Ok(mrc::write(&self.path(output), &[image], pixel_size_a, self.results.recipe.sum.precision)?)
    }

    fn write_picture(&self, output: Output, image: &Image) -> Result<()> {
        write_picture(&self.path(output), image, Levels::of(image))
    }

    fn remove(&self, outputs: &[Output]) -> Result<()> {
        self.context.folder.remove(outputs, &self.job.name)
    }

    fn power_paths(&self) -> [PathBuf; 2] {
        [Output::Power, Output::PowerSampling].map(|output| self.path(output))
    }

    fn path(&self, output: Output) -> PathBuf {
        self.context.folder.output(output, &self.job.name)
    }
}

fn added([odd, even]: &[Micrograph; 2]) -> Micrograph {
    let pixels = odd.image.pixels.iter().zip(&even.image.pixels).map(|(odd, even)| odd + even).collect();
    Micrograph { image: Image::new(odd.image.size, pixels), pixel_size_a: odd.pixel_size_a }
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
