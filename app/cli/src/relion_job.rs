//! `nilas relion-job`.

use std::ffi::OsString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::anyhow;
use nilas_project::Request;
use nilas_report::{RelionExit, RelionJob};
use nilas_session::ClassificationOptions;

use crate::exit::Exit;
use crate::job::JobCommand;
use crate::output::complain;
use crate::{classify, processing, run, stop};

const ABORT_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Work as a RELION External job: give "nilas relion-job" as its executable
///
/// Movies or micrographs are processed as by `nilas run`, whose flags may be the job's parameters. Particles are
/// classified.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("input").required(true))]
pub struct Arguments {
    /// The job's folder, which becomes the results folder
    #[arg(long = "o", value_name = "DIR")]
    out: PathBuf,
    /// A list of movies
    #[arg(long = "in_movies", value_name = "FILE.star", group = "input")]
    movies: Option<PathBuf>,
    /// A list of micrographs
    #[arg(long = "in_mics", value_name = "FILE.star", group = "input")]
    micrographs: Option<PathBuf>,
    /// A list of particles
    #[arg(long = "in_parts", value_name = "FILE.star", group = "input")]
    particles: Option<PathBuf>,
    /// The picks of those movies or micrographs, as for --coordinates
    #[arg(long = "in_coords", value_name = "FILE.star", conflicts_with_all = ["coordinates", "particles"])]
    picks: Option<PathBuf>,
    /// The number of threads, unless --threads gives it; RELION always adds one, so of several the largest holds
    #[arg(long = "j", value_name = "N")]
    job_threads: Vec<usize>,
    /// RELION adds the job's folder once more to any command with "relion_" in it
    #[arg(long = "pipeline_control", hide = true)]
    _pipeline_control: Vec<PathBuf>,
    #[command(flatten)]
    options: run::Options,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let job = RelionJob::begin(&self.out)?;
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let exit = until_aborted(&job, || self.work())?;
            job.publish()?.iter().for_each(|text| complain(&format!("warning: {text}")));
            Ok(exit)
        }));
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("the job ended on a fault in Nilas itself")));
        job.end(match outcome {
            Ok((Exit::Stopped, _)) => RelionExit::Aborted,
            Ok((_, true)) => RelionExit::Success,
            _ => RelionExit::Failure,
        })?;
        outcome.map(|(exit, _)| exit)
    }

    /// Returns the exit status, and whether later RELION jobs can use the output. One broken movie does not prevent
    /// that.
    fn work(mut self) -> anyhow::Result<(Exit, bool)> {
        let flags = &mut self.options.flags;
        flags.threads = flags.threads.or(self.job_threads.into_iter().max());
        flags.coordinates = flags.coordinates.take().or(self.picks);
        let request = self.options.into_request(Vec::from_iter(self.movies.or(self.micrographs)), self.out)?;
        match self.particles {
            Some(particles) => classify_particles(particles, request).map(|exit| (exit, exit == Exit::Success)),
            None => processing::process(&request)
                .map(|(exit, ending)| (exit, ending.fault.is_none() && ending.status.done > 0)),
        }
    }
}

/// RELION would wait for ever for a job whose command is refused, unless it is told.
pub fn report_refusal(words: &[OsString]) {
    let after_flag = words.iter().skip_while(|word| *word != "--o").nth(1).map(Path::new);
    let joined = || words.iter().find_map(|word| word.to_str()?.strip_prefix("--o=")).map(Path::new);
    let Some(folder) = after_flag.or_else(joined).filter(|it| !it.to_string_lossy().starts_with("--")) else { return };
    if let Err(error) = RelionJob::begin(folder).and_then(|job| job.end(RelionExit::Failure)) {
        complain(&format!("error: {error}"));
    }
}

fn classify_particles(particles: PathBuf, request: Request) -> anyhow::Result<Exit> {
    let (settings, seed) = (&request.settings, ClassificationOptions::USUAL_SEED);
    let (classes, diameter_a) = (settings.given(|it| it.classes), settings.given(|it| it.diameter));
    let optics = settings.flattened().optics();
    let command = JobCommand {
        location: request.location(),
        list: particles,
        device: settings.value(|it| it.device.clone()),
        gpu_memory_gb: settings.given(|it| it.gpu_memory),
    };
    classify::process(
        &command,
        ClassificationOptions { classes, diameter_a, seed, update: false, optics, contrast: None },
    )
}

/// RELION's Abort button makes a file, and sends no signal.
fn until_aborted<T>(job: &RelionJob, work: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        let (_until_the_work_ends, ended) = channel::<()>();
        scope.spawn(move || {
            while !job.is_asked_to_abort() {
                if ended.recv_timeout(ABORT_CHECK_INTERVAL) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
            stop::ask();
        });
        work()
    })
}
