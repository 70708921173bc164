//! The thread that reads and decodes the inputs, one ahead of the devices.

use nilas_formats::Image;

use super::backlog::Backlog;
use super::buffers::{Buffer, Buffers};
use super::task::timed;
use super::{Shared, Task};
use crate::devices::CPU;
use crate::plan::Job;
use crate::{Recipe, Result, Results, Survey};

/// Three K3 movies. A super-resolution movie is larger, and is held alone.
const MOVIE_BUDGET_BYTES: u64 = 3 << 30;

pub(super) struct Loaded {
    /// As far as they are known.
    pub results: Results,
    pub pixels: Pixels,
}

pub(super) enum Pixels {
    Movie(Buffer),
    Micrograph(Image),
    /// The results folder has what the remaining stages need.
    NotNeeded,
}

pub(super) fn read_all(shared: &Shared, backlog: &Backlog) {
    let mut buffers = Buffers::new(MOVIE_BUDGET_BYTES);
    while let Some(job) = backlog.next().filter(|_| !shared.queue.is_closed()) {
        let loaded =
            Task::begin(job).step(shared, |job, work, ()| read(shared, job, &mut buffers, &mut work.times.read_s));
        if let Some(task) = loaded {
            let taker = task.job.needs_cpu.then_some(CPU);
            shared.queue.hand_over(task, taker);
        }
    }
}

fn read(shared: &Shared, job: &Job, buffers: &mut Buffers, read_s: &mut f64) -> Result<Loaded> {
    if let Some(kept) = &job.kept {
        return Ok(Loaded { results: (**kept).clone(), pixels: Pixels::NotNeeded });
    }
    let (survey, file) = timed(read_s, || Survey::open(&shared.context.here.absolute(&job.input.path)))?;
    let (recipe, remarks) = Recipe::resolve(&shared.context, &job.input, &survey)?;
    remarks.warnings.iter().for_each(|text| shared.warn(text.clone()));
    let pixels = match &recipe.sum.movie {
        None => Pixels::Micrograph(timed(read_s, || file.read_image(0))?),
        Some(movie) => {
            let rendering = movie.eer.unwrap_or_default();
            let mut buffer = buffers.borrow(file.movie_shape(&rendering)?.bytes());
            timed(read_s, || file.read_movie(&rendering, &mut buffer))?;
            Pixels::Movie(buffer)
        }
    };
    Ok(Loaded { results: Results::new(survey, recipe, remarks.into_notes()), pixels })
}
