//! All that follows motion correction for one input: its files, the later stages and, last, its record.

mod ctf;
mod extract;
mod pick;
mod sum;

use std::time::Instant;

use nilas_formats::Image;
use nilas_formats::images::mrc;
use nilas_kernels::Device;
use nilas_stages::Micrograph;
use nilas_stages::denoise::{self, Source};
use nilas_stages::motion::{Corrected, MotionField};

use super::task::{timed, unix_seconds};
use crate::folder::{Levels, Staging, read_source, write_picture};
use crate::plan::{Context, Job};
use crate::{Fingerprint, Outcome, Output, Record, Result, Results, Stage, Work};

/// What the device's thread made of an input.
pub(super) enum Made {
    /// With the warnings about its gain and defects.
    Corrected(Box<Corrected>, Vec<String>),
    Micrograph(Image),
    /// The movie has no signal.
    Nothing,
    /// It was corrected in an earlier turn.
    Earlier,
}

pub(super) struct Finisher<'a> {
    context: &'a Context,
    device: &'a dyn Device,
    job: &'a Job,
    work: &'a mut Work,
    results: Results,
    files: Staging<'a>,
    /// If it has just been made, and its file holds exactly the same.
    micrograph: Option<Micrograph>,
}

impl<'a> Finisher<'a> {
    pub fn new(
        context: &'a Context,
        device: &'a dyn Device,
        job: &'a Job,
        work: &'a mut Work,
        results: Results,
    ) -> Self {
        Self { context, device, job, work, results, files: Staging::new(&context.folder, &job.name), micrograph: None }
    }

    /// Takes the input through every stage that does not wait for a model.
    pub fn run(mut self, made: Made) -> Result<Record> {
        let field = match made {
            Made::Corrected(corrected, warnings) => Some(self.store_corrected(*corrected, warnings)?),
            Made::Micrograph(image) => self.store_micrograph(image).map(|()| None)?,
            Made::Nothing => None,
            Made::Earlier => Record::read_motion_field(&self.context.folder, &self.job.name)?,
        };
        let mut source = None;
        while let Some(stage) = self.context.next_stage(&self.job.name, &self.results) {
            let start = Instant::now();
            self.run_stage(stage, &mut source)?;
            log::debug!("{}: {stage:?} took {:.1?}", self.job.name, start.elapsed());
        }
        self.results.is_waiting = !self.context.stages_left(&self.results).is_empty();
        self.commit(field.as_ref())
    }

    fn run_stage(&mut self, stage: Stage, source: &mut Option<Source>) -> Result<()> {
        match stage {
            Stage::Motion => unreachable!("the device's thread does that"),
            Stage::Classify => unreachable!("that is done for all inputs together"),
            Stage::Ctf => self.results.ctf = Some(self.fit_ctf(source)?),
            Stage::Denoise => self.results.denoised = Some(self.denoise(source)?),
            Stage::Pick => self.results.picks = Some(self.pick(source)?),
            Stage::Extract => self.results.particles = Some(self.extract()?),
        }
        Ok(())
    }

    fn denoise(&mut self, source: &mut Option<Source>) -> Result<Fingerprint> {
        let denoiser = self.context.models.denoiser_for(&self.results).expect("the stage waited for it");
        let source = self.source(source)?;
        let denoised = self.computing(|device| denoise::denoise(device, &denoiser.model, source))?;
        self.write_images(Output::Denoised, &[&denoised.image], denoised.pixel_size_a)?;
        Ok(denoiser.fingerprint)
    }

    /// At no moment does a record on the disk describe a file that has been replaced.
    fn commit(mut self, field: Option<&MotionField>) -> Result<Record> {
        let (folder, job) = (&self.context.folder, self.job);
        let record = |results| Record::new(job.name.clone(), job.input.path.clone(), self.context.run, results);
        match &job.kept {
            Some(kept) => record(Outcome::Done(kept.clone())).write(folder, field)?,
            None => folder.remove(&[Output::Record], &job.name)?,
        }
        let kept = job.kept.as_ref().map(|kept| kept.stages()).unwrap_or_default();
        let stale = <Stage as clap::ValueEnum>::value_variants().iter().filter(|stage| !kept.contains(stage));
        self.files.commit(stale.flat_map(|&stage| Output::of(stage)).copied())?;
        self.results.work.push(Work { finished_unix_s: unix_seconds(), ..self.work.clone() });
        let record = record(Outcome::Done(Box::new(self.results)));
        record.write(folder, field).map(|()| record)
    }

    /// Read once. Even straight after motion correction it comes from the cache, so that a stage which is redone
    /// alone gives the same bytes.
    fn source<'s>(&mut self, source: &'s mut Option<Source>) -> Result<&'s Source> {
        let is_movie = self.results.survey.is_movie();
        let read = match source.take() {
            Some(read) => read,
            None => self.reading(|files| read_source(is_movie, |output| files.path(output)))?,
        };
        Ok(source.insert(read))
    }

    fn reading<T>(&mut self, read: impl FnOnce(&Staging) -> T) -> T {
        timed(&mut self.work.times.read_s, || read(&self.files))
    }

    fn computing<T>(&mut self, compute: impl FnOnce(&dyn Device) -> T) -> T {
        timed(&mut self.work.times.compute_s, || compute(self.device))
    }

    fn writing<T>(&mut self, write: impl FnOnce(&mut Staging) -> Result<T>) -> Result<T> {
        timed(&mut self.work.times.write_s, || write(&mut self.files)).map_err(|error| self.files.in_final_names(error))
    }

    fn write_picture(&mut self, output: Output, image: &Image) -> Result<()> {
        self.writing(|files| write_picture(&files.add(output), image, Levels::of(image)))
    }

    fn write_images(&mut self, output: Output, images: &[&Image], pixel_size_a: f64) -> Result<()> {
        let precision = self.results.recipe.sum.precision;
        self.writing(|files| Ok(mrc::write(&files.add(output), images, pixel_size_a, precision)?))
    }
}
