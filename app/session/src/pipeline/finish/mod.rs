//! All that follows motion correction for one input: its files, the later stages and, last, its record.

mod ctf;
mod sum;

use nilas_formats::Image;
use nilas_kernels::Device;
use nilas_stages::Micrograph;
use nilas_stages::motion::{Corrected, MotionField};

use super::task::{timed, unix_seconds};
use crate::folder::{Levels, Measured, Staging, read_cached_sum, write_picture};
use crate::plan::{Context, Job};
use crate::{Outcome, Output, Record, Result, Results, Stage, Work};

/// What the device's thread made of an input.
pub(super) enum Made {
    /// With the warnings about its gain and defects.
    Corrected(Box<Corrected>, Vec<String>),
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
    pub files: Staging<'a>,
}

/// What the stages after motion correction look at.
struct Sums {
    /// Of the sum without dose weights.
    power: Measured,
    /// At [`nilas_stages::motion::PREVIEW_PIXEL_SIZE_A`].
    preview: Micrograph,
}

impl Finisher<'_> {
    pub fn run(mut self, made: Made) -> Result<Record> {
        let mut stale = if matches!(made, Made::Earlier) { Vec::new() } else { Output::OF_MOTION.to_vec() };
        let (field, sums) = match made {
            Made::Corrected(corrected, warnings) => (Some(self.store_corrected(*corrected, warnings)?), None),
            Made::Micrograph(image) => (None, self.store_micrograph(image)?),
            Made::Nothing => (None, None),
            Made::Earlier => (Record::read_motion_field(&self.context.folder, &self.job.name)?, None),
        };
        if self.results.ctf.is_none() {
            stale.extend(Output::OF_CTF);
            if self.context.until() >= Stage::Ctf && self.results.micrograph.is_some() {
                let sums = sums.map_or_else(|| self.read_sums(), Ok)?;
                self.results.ctf = Some(self.fit_ctf(&sums)?);
            }
        }
        self.commit(stale, field.as_ref())
    }

    /// At no moment does a record on the disk describe a file that has been replaced.
    fn commit(mut self, stale: Vec<Output>, field: Option<&MotionField>) -> Result<Record> {
        let (folder, job) = (&self.context.folder, self.job);
        let record = |results| Record::new(job.name.clone(), job.input.path.clone(), self.context.run, results);
        match &job.kept {
            Some(kept) => record(Outcome::Done(kept.clone())).write(folder, field)?,
            None => folder.remove(&[Output::Record], &job.name)?,
        }
        self.files.commit(stale.into_iter())?;
        self.results.work.push(Work { finished_unix_s: unix_seconds(), ..self.work.clone() });
        let record = record(Outcome::Done(Box::new(self.results)));
        record.write(folder, field).map(|()| record)
    }

    fn read_halves(&mut self) -> Result<[Micrograph; 2]> {
        let [odd, even] = [Output::BinnedOddSum, Output::BinnedEvenSum].map(|output| self.files.path(output));
        timed(&mut self.work.times.read_s, || Ok([read_cached_sum(&odd)?, read_cached_sum(&even)?]))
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
}

fn added([odd, even]: &[Micrograph; 2]) -> Micrograph {
    let pixels = odd.image.pixels.iter().zip(&even.image.pixels).map(|(odd, even)| odd + even).collect();
    Micrograph { image: Image::new(odd.image.size, pixels), pixel_size_a: odd.pixel_size_a }
}
