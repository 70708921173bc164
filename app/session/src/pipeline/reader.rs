//! The thread that opens the inputs, one ahead of the devices. A movie's frames are read by the device that takes it.

use nilas_formats::Image;
use nilas_formats::images::{ImageFile, MovieShape};

use super::backlog::Backlog;
use super::dispatch::Terms;
use super::task::timed;
use super::{Shared, Task};
use crate::devices::CPU;
use crate::plan::Job;
use crate::{Recipe, Result, Results, Survey};

/// The later stages of a micrograph are about as much work as a movie of this many frames.
const FRAMES_OF_A_MICROGRAPH: usize = 20;

pub(super) struct Loaded {
    /// As far as they are known.
    pub results: Results,
    pub pixels: Pixels,
}

pub(super) enum Pixels {
    Movie(Box<ImageFile>, MovieShape),
    Micrograph(Image),
    /// The results folder has what the remaining stages need.
    NotNeeded,
}

impl Loaded {
    /// In pixels of frames.
    fn work(&self) -> u64 {
        match &self.pixels {
            Pixels::Movie(_, shape) => shape.size.area() as u64 * shape.frames as u64,
            _ => (self.results.recipe.sum.size.area() * FRAMES_OF_A_MICROGRAPH) as u64,
        }
    }
}

pub(super) fn read_all(shared: &Shared, backlog: &Backlog) {
    while let Some(job) = backlog.next().filter(|_| !shared.queue.is_closed()) {
        if let Some(task) = Task::begin(job).step(shared, |job, work, ()| read(shared, job, &mut work.times.read_s)) {
            let taker = task.job.needs_cpu.then_some(CPU);
            let terms = Terms { taker, work: task.payload.work(), waiting: backlog.waiting() };
            shared.queue.hand_over(task, terms);
        }
    }
}

fn read(shared: &Shared, job: &Job, read_s: &mut f64) -> Result<Loaded> {
    if let Some(kept) = &job.kept {
        return Ok(Loaded { results: (**kept).clone(), pixels: Pixels::NotNeeded });
    }
    let (survey, file) = timed(read_s, || Survey::open(&shared.context.here.absolute(&job.input.path)))?;
    let (recipe, remarks) = Recipe::resolve(&shared.context, &job.input, &survey)?;
    remarks.warnings.iter().for_each(|text| shared.warn(text.clone()));
    let pixels = match &recipe.sum.movie {
        None => Pixels::Micrograph(timed(read_s, || file.read_image(0))?),
        Some(movie) => {
            let shape = file.movie_shape(&movie.eer.unwrap_or_default())?;
            Pixels::Movie(Box::new(file), shape)
        }
    };
    Ok(Loaded { results: Results::new(survey, recipe, remarks.into_notes()), pixels })
}
