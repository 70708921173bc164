//! Taking movies through polishing: first a sample that teaches the model, then all of them, each read once.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::time::Instant;

use nilas_formats::images::ImageFile;
use nilas_formats::images::mrc::{self, Precision};
use nilas_formats::{Image, Movie};
use nilas_kernels::{Device, MovieSource, host_memory_bytes};
use nilas_project::storage::{is_whole_noise, read_json, write_durably, write_json};
use nilas_project::{Error, MovieRecipe, Record, Result, ResultsFolder, Stamp};
use nilas_stages::motion::MotionError;
use nilas_stages::polish::{Model, MovieInput, Observation, ParticleMotion, Polisher};

use super::extract::stack_path;
use super::job::{JobProgress, JobRun};
use super::polish_plan::PlannedMovie;

/// A stopped job goes on with the model in this file.
const MODEL: &str = "model.json";
/// The sample ends when it has this many particles, frames of particles, or movies.
const SAMPLE_PARTICLES: usize = 1500;
const SAMPLE_PARTICLE_FRAMES: usize = 100_000;
const SAMPLE_MOVIES: usize = 24;
/// Its frames wait in memory for the model, and take at most this much, or a quarter of what there is.
const SAMPLE_BYTES: u64 = 8 << 30;

pub(super) struct MoviePolishing<'a> {
    pub polisher: Polisher<'a>,
    pub results: &'a ResultsFolder,
    pub movies: &'a [PlannedMovie],
    pub precision: Precision,
}

/// A movie of the sample is given by its place in the plan, with its frames and what they have shown.
type Task = (usize, Option<(Movie, Observation)>);
/// This is a movie's place, with its particles' motion and their new boxes.
type Polished = (usize, ParticleMotion, Vec<Image>);

pub(super) fn tracks_path(job_folder: &Path, movie: &PlannedMovie) -> PathBuf {
    job_folder.join("tracks").join(format!("{:06}.json", movie.index + 1))
}

impl MoviePolishing<'_> {
    /// Writes each movie's stack and tracks. It gives `None` if it is stopped.
    pub fn run(&self, run: &mut JobRun) -> Result<Option<Model>> {
        let (folder, started) = (run.folder, Instant::now());
        let (model, mut tasks) = match read_json(&folder.join(MODEL)) {
            Ok(model) => (model, Vec::new()),
            Err(_) => match self.learn(run)? {
                Some(learned) => learned,
                None => return Ok(None),
            },
        };
        let (sample, learned) = (Vec::from_iter(tasks.iter().map(|task| task.0)), started.elapsed());
        let is_left = |at: &usize| !sample.contains(at) && !is_polished(folder, &self.movies[*at]);
        tasks.extend((0..self.movies.len()).filter(is_left).map(|at| (at, None)));
        let (count, polish) = (tasks.len(), |device: &dyn Device, task| self.polish(device, task, &model));
        let write = |polished| self.write(polished, folder);
        let polished = on_devices(run, ("Polishing", self.movies.len()), tasks, polish, write)?;
        let rest = started.elapsed() - learned;
        log::info!(
            "polish: learned from {} movies in {learned:.2?}, then polished {count} in {rest:.2?}",
            sample.len()
        );
        Ok(polished.map(|_| model))
    }

    fn learn(&self, run: &mut JobRun) -> Result<Option<(Model, Vec<Task>)>> {
        let (sample, activity) = (self.sample()?, "Learning how the particles move");
        let observe = |device: &dyn Device, at: usize| {
            let (movie, mut frames) = (&self.movies[at], Movie::default());
            movie.open()?.read_movie(&movie.frames().eer.unwrap_or_default(), &mut frames)?;
            let observation = self.with_input(movie, (&frames).into(), |input| self.polisher.observe(device, input))?;
            Ok((frames, observation))
        };
        let Some(observed) = on_devices(run, (activity, sample.len()), sample.clone(), observe, Ok)? else {
            return Ok(None);
        };
        let (frames, observations): (Vec<_>, Vec<_>) = observed.into_iter().unzip();
        let model = Model::learn(&observations);
        write_durably(&run.folder.join(MODEL), |path| write_json(path, &model))?;
        Ok(Some((model, sample.into_iter().zip(frames.into_iter().zip(observations).map(Some)).collect())))
    }

    /// Gives the places of movies that are spread over the collection.
    fn sample(&self) -> Result<Vec<usize>> {
        let (total, first) = (self.movies.len(), &self.movies[0]);
        let particles = self.movies.iter().map(|it| it.particles.len()).sum::<usize>();
        let wanted = SAMPLE_PARTICLES.min(SAMPLE_PARTICLE_FRAMES / first.frames().frames.len());
        let bytes = first.open()?.movie_shape(&first.frames().eer.unwrap_or_default())?.bytes();
        let room = (SAMPLE_BYTES.min(host_memory_bytes() / 4) / bytes) as usize;
        let count = (wanted * total).div_ceil(particles).min(room).clamp(1, total.min(SAMPLE_MOVIES));
        Ok((0..count).map(|at| at * total / count).collect())
    }

    fn polish(&self, device: &dyn Device, (at, held): Task, model: &Model) -> Result<Polished> {
        let movie = &self.movies[at];
        let polish = |source: MovieSource, observed: Option<Observation>| {
            self.with_input(movie, source, |input| self.polisher.polish(device, input, model, observed))
        };
        let (motion, images) = match held {
            Some((frames, observation)) => polish((&frames).into(), Some(observation))?,
            None => polish(MovieSource::file(&movie.open()?, movie.frames().eer.unwrap_or_default())?, None)?,
        };
        Ok((at, motion, images))
    }

    fn write(&self, (at, motion, images): Polished, folder: &Path) -> Result<()> {
        let movie = &self.movies[at];
        if !images.is_empty() {
            let write = |path: &Path| mrc::write(path, &Vec::from_iter(&images), movie.pixel_size_a(), self.precision);
            write_durably(&stack_path(folder, movie.index), write)?;
        }
        write_durably(&tracks_path(folder, movie), |path| write_json(path, &motion))
    }

    fn with_input<T>(
        &self,
        movie: &PlannedMovie,
        source: MovieSource,
        work: impl FnOnce(MovieInput) -> std::result::Result<T, MotionError>,
    ) -> Result<T> {
        let lost = || Error::invalid(&movie.path, "its record has lost the movie's motion");
        let field = &Record::read_motion_field(self.results, &movie.name)?.ok_or_else(lost)?;
        let (detector, settings) = (&movie.detector.detector, &movie.frames().settings(movie.recipe.pixel_size_a));
        let PlannedMovie { contrast, size, ref particles, .. } = *movie;
        work(MovieInput { source, detector, settings, field, contrast, size, particles }).map_err(|error| match error {
            MotionError::Device(error) => error.into(),
            other => Error::invalid(&movie.path, other),
        })
    }
}

impl PlannedMovie {
    pub fn frames(&self) -> &MovieRecipe {
        self.recipe.movie.as_ref().expect("only movies are planned")
    }

    fn open(&self) -> Result<ImageFile> {
        if Stamp::of(&self.path)? != self.stamp {
            return Err(Error::invalid(&self.path, "it has changed since its motion was corrected"));
        }
        Ok(ImageFile::open(&self.path)?)
    }
}

/// The tracks are written after the stack. A job that was begun with more memory may have cut larger boxes.
fn is_polished(folder: &Path, movie: &PlannedMovie) -> bool {
    let stack = stack_path(folder, movie.index);
    let has_size = || ImageFile::open(&stack).is_ok_and(|it| it.header().size.width == movie.size.cropped_side);
    let has_stack = |motion: ParticleMotion| motion.kept.is_empty() || (is_whole_noise(&stack) && has_size());
    read_json(&tracks_path(folder, movie)).is_ok_and(has_stack)
}

/// Works on as many movies at once as the devices take, and gives the results in order, or `None` if it is stopped.
/// They are the last of `total` movies. Each is finished on another thread, so that a device does not wait for the disk.
/// The work soon halts during a pause, as each result waits for its report.
fn on_devices<T: Send, W: Send, R: Send>(
    run: &mut JobRun,
    (activity, total): (&'static str, usize),
    tasks: Vec<T>,
    work: impl Fn(&dyn Device, T) -> Result<W> + Sync,
    finish: impl Fn(W) -> Result<R> + Sync,
) -> Result<Option<Vec<R>>> {
    let (count, devices, queue) = (tasks.len(), run.devices, Mutex::new(tasks.into_iter().enumerate()));
    let mut report = |done: usize| -> ControlFlow<()> {
        run.report(JobProgress { unit: "movie", ..JobProgress::counting(activity, total - count + done, total) })
    };
    if report(0).is_break() {
        return Ok(None);
    }
    let next = || queue.lock().expect("no holder panics").next();
    std::thread::scope(|scope| {
        let ((sender, receiver), mut results) = (mpsc::sync_channel(0), Vec::new());
        for device in devices.iter().flat_map(|device| std::iter::repeat_n(device, device.max_concurrent_movies())) {
            let (sender, work, finish, (worked, unfinished)) = (sender.clone(), &work, &finish, mpsc::sync_channel(0));
            scope.spawn(move || {
                std::iter::from_fn(next).all(|(at, task)| worked.send((at, work(device.as_ref(), task))).is_ok())
            });
            scope.spawn(move || unfinished.iter().all(|(at, done)| sender.send((at, done.and_then(finish))).is_ok()));
        }
        drop(sender);
        for (at, result) in receiver {
            results.push((at, result?));
            if report(results.len()).is_break() {
                return Ok(None);
            }
        }
        results.sort_by_key(|(at, _)| *at);
        Ok(Some(results.into_iter().map(|(_, result)| result).collect()))
    })
}
