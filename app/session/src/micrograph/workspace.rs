//! What the stages of one input share during its turn on a device.

use std::time::Instant;

use nilas_formats::Image;
use nilas_formats::images::mrc::{self, Precision};
use nilas_kernels::Device;
use nilas_project::cache::{Levels, read_source, write_picture};
use nilas_project::{MicrographFile, Output, Recipe, Result, Results, Staging, Times};
use nilas_stages::LoadedMicrograph;
use nilas_stages::denoise::Source;
use nilas_stages::motion::{Corrected, MotionField, PREVIEW_PIXEL_SIZE_A};

use crate::context::Context;
use crate::pending::PendingInput;

/// A device's thread has loaded the input into this form.
pub(crate) enum Loaded {
    Corrected {
        corrected: Box<Corrected>,
        /// This note is about the movie's own file.
        note: Option<String>,
        /// The warnings are about its gain and defects, which other movies share.
        warnings: Vec<String>,
    },
    Micrograph(Image),
    NoSignal,
}

pub(crate) struct Workspace<'a> {
    pub context: &'a Context,
    pub pending: &'a PendingInput,
    pub results: Results,
    pub files: Staging,
    /// The first stage takes this.
    pub loaded: Option<Loaded>,
    pub motion_field: Option<MotionField>,
    /// This is the micrograph if it has just been made, its file holds exactly the same, and the device can keep it.
    pub micrograph: Option<LoadedMicrograph>,
    device: &'a dyn Device,
    times: &'a mut Times,
    source: Option<Source>,
}

impl<'a> Workspace<'a> {
    pub fn new(
        context: &'a Context,
        device: &'a dyn Device,
        pending: &'a PendingInput,
        times: &'a mut Times,
        (results, loaded): (Results, Option<Loaded>),
    ) -> Self {
        let (files, (motion_field, micrograph, source)) =
            (Staging::new(&context.location.folder, &pending.name), Default::default());
        Self { context, pending, results, files, loaded, motion_field, micrograph, device, times, source }
    }

    /// Computes on the binned sums. Even straight after motion correction they come from the cache, so that a stage
    /// which is redone alone gives the same bytes.
    pub fn computing_on_sums<T>(&mut self, compute: impl FnOnce(&dyn Device, &Source) -> T) -> Result<T> {
        let is_movie = self.results.survey.is_movie();
        let source = match self.source.take() {
            Some(source) => source,
            None => self.reading(|files| read_source(is_movie, |output| files.path(output)))?,
        };
        let value = self.computing(|device| compute(device, &source));
        self.source = Some(source);
        Ok(value)
    }

    pub fn reading<T>(&mut self, read: impl FnOnce(&Staging) -> T) -> T {
        timed(&mut self.times.read_s, || read(&self.files))
    }

    pub fn computing<T>(&mut self, compute: impl FnOnce(&dyn Device) -> T) -> T {
        timed(&mut self.times.compute_s, || compute(self.device))
    }

    pub fn writing<T>(&mut self, write: impl FnOnce(&mut Staging, &Results) -> Result<T>) -> Result<T> {
        let written = timed(&mut self.times.write_s, || write(&mut self.files, &self.results));
        written.map_err(|error| self.files.in_final_names(error))
    }

    pub fn write_picture(&mut self, output: Output, image: &Image) -> Result<()> {
        self.writing(|files, _| write_picture(&files.add(output), image, Levels::of(image)))
    }

    pub fn write_image(&mut self, output: Output, image: &Image, pixel_size_a: f64) -> Result<()> {
        self.writing(|files, it| Ok(mrc::write(&files.add(output), &[image], pixel_size_a, it.recipe.sum.precision)?))
    }

    pub fn micrograph_file(&self) -> MicrographFile {
        self.results.micrograph.expect("only a micrograph has later stages")
    }
}

/// Gives the files that [`Workspace::computing_on_sums`] reads.
pub(super) fn binned_sums(results: &Results) -> Vec<Output> {
    match results.survey.is_movie() {
        true => vec![Output::BINNED_ODD_SUM, Output::BINNED_EVEN_SUM],
        false => vec![Output::BINNED_SUM],
    }
}

/// Gives the number of pixels that the input's micrograph has once they are no finer than this.
pub(super) fn pixels_at(Recipe { sum, .. }: &Recipe, pixel_size_a: f64) -> f64 {
    let own_a = sum.pixel_size_a * sum.movie.as_ref().map_or(1.0, |movie| movie.bin);
    sum.size.area() as f64 * (sum.pixel_size_a / pixel_size_a.max(own_a)).powi(2)
}

pub(super) fn binned_pixels(recipe: &Recipe) -> f64 {
    pixels_at(recipe, PREVIEW_PIXEL_SIZE_A)
}

pub(super) fn bytes_per_pixel(recipe: &Recipe) -> f64 {
    if recipe.sum.precision == Precision::F16 { 2.0 } else { 4.0 }
}

/// Adds the time that `work` takes to `seconds`.
pub(crate) fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *seconds += start.elapsed().as_secs_f64();
    result
}
