//! What the commands that run one job share: their input, their flags for the machine, and their progress.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, anyhow};
use nilas_kernels::Device;
use nilas_project::{DeviceChoice, JobRecord, Location, WorkingFolder, parse_gpu_memory};
use nilas_session::{Control, JobProgress, JobStart, PreparedJob, devices};
use nilas_stages::Contrast;

use crate::exit::Exit;
use crate::folder::open_to_read;
use crate::output::{complain, say};
use crate::stop;

#[derive(clap::Args)]
pub struct JobArguments {
    /// A list from RELION 3.0 to 5, whose paths start from the current folder; or a results folder, for its selected
    /// particles
    #[arg(value_name = "PARTICLES")]
    particles: PathBuf,
    /// The results folder [default: PARTICLES, if that is one]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// auto (the best real GPU, or else the CPU), cpu, gpu (the best adapter, even a software one), or ids from
    /// `nilas devices` such as gpu0,gpu1
    #[arg(long, value_name = "DEVICE", default_value = "auto")]
    device: DeviceChoice,
    /// The CPU threads that read and compute [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// The most memory to use on each GPU [default: by the card]
    #[arg(long, value_name = "GB", value_parser = parse_gpu_memory)]
    gpu_memory: Option<f64>,
}

#[derive(clap::Args)]
pub struct ContrastFlag {
    /// How the protein looks in the stacks; auto finds it from the data
    #[arg(long, value_name = "LOOK", default_value = "auto", value_parser = ["auto", "dark", "bright"])]
    contrast: String,
}

impl ContrastFlag {
    pub fn given(&self) -> Option<Contrast> {
        [Contrast::Dark, Contrast::Bright].into_iter().find(|it| it.name() == self.contrast)
    }
}

pub struct JobCommand {
    pub location: Location,
    pub list: PathBuf,
    pub device: DeviceChoice,
    pub gpu_memory_gb: Option<f64>,
}

impl JobArguments {
    /// It sets this process's number of threads. `list_of` gives the list that stands for a results folder.
    pub fn into_command(self, list_of: fn(&Location) -> nilas_project::Result<PathBuf>) -> anyhow::Result<JobCommand> {
        rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0).into()).build_global()?;
        let (here, device, gpu_memory_gb) = (WorkingFolder::new(Path::new("."))?, self.device, self.gpu_memory);
        if !self.particles.is_dir() {
            let out = self.out.context("please give --out, the results folder")?;
            return Ok(JobCommand {
                location: Location::new(&here, &out),
                list: self.particles,
                device,
                gpu_memory_gb,
            });
        }
        let source = open_to_read(&self.particles)?;
        let list = list_of(&source)?;
        let location = self.out.map_or(source.clone(), |out| Location::new(&source.here, &here.absolute(&out)));
        Ok(JobCommand { location, list, device, gpu_memory_gb })
    }
}

impl JobCommand {
    /// Reads the list while the devices open, and runs the job. `describe` puts its result into words.
    pub fn run(
        &self,
        prepare: impl FnOnce(&Location, &Path) -> nilas_project::Result<PreparedJob> + Send,
        describe: impl FnOnce(&JobRecord) -> anyhow::Result<String>,
    ) -> anyhow::Result<Exit> {
        let (start, here) = (Instant::now(), &self.location.here);
        let (job, devices) = std::thread::scope(|scope| {
            let job = scope.spawn(|| prepare(&self.location, &self.list));
            let devices = devices::open_for_job(&self.device, self.gpu_memory_gb, warn);
            (job.join().expect("reading a list does not panic"), devices)
        });
        run_prepared(job.map_err(|error| anyhow!(here.describe(&error)))?, &devices?, (here, start), describe)
    }
}

fn warn(text: String) {
    complain(&format!("warning: {text}"));
}

/// Takes the working folder, and the time at which the command started.
pub fn run_prepared(
    mut job: PreparedJob,
    devices: &[Arc<dyn Device>],
    (here, start): (&WorkingFolder, Instant),
    describe: impl FnOnce(&JobRecord) -> anyhow::Result<String>,
) -> anyhow::Result<Exit> {
    let told = job.warnings();
    told.iter().cloned().for_each(warn);
    say(&format!("{}{}", job.describe(), describe_start(job.start)));
    devices.iter().map(|it| it.info()).for_each(|it| say(&format!("Using {}: {} ({}).", it.id, it.name, it.backend)));

    let (control, mut lines) = (Arc::new(Control::default()), ProgressLines::default());
    let (stopping, on_progress) = (control.clone(), |progress| lines.line(&progress).iter().for_each(|line| say(line)));
    let outcome = stop::stoppable(move || stopping.stop(), || job.run(devices, &control, on_progress))?;
    job.warnings().into_iter().filter(|text| !told.contains(text)).for_each(warn);
    Ok(match outcome {
        Ok(Some(record)) => {
            say(&format!("\n{}\nThis took {:.1} s.", describe(&record)?, start.elapsed().as_secs_f64()));
            Exit::Success
        }
        Ok(None) => {
            complain("Stopped. The same command goes on from here.");
            Exit::Stopped
        }
        Err(error) => {
            complain(&format!("error: {}", here.describe(&error)));
            Exit::SomeFailed
        }
    })
}

fn describe_start(start: JobStart) -> String {
    match start {
        JobStart::Afresh => String::new(),
        JobStart::Resuming => " Going on from where it stopped.".to_owned(),
        JobStart::Updating(earlier) => format!(" Updating the result of job {earlier}."),
        JobStart::UpToDate(done) => format!(" Job {done} is up to date."),
    }
}

/// Tells of each activity of a job once in every fifth of it, and whenever its resolution changes.
#[derive(Default)]
pub struct ProgressLines {
    last: Option<(&'static str, usize, Option<i64>)>,
}

impl ProgressLines {
    pub fn line(&mut self, progress: &JobProgress) -> Option<String> {
        let tenths_a = progress.resolution_a.map(|resolution_a| (10.0 * resolution_a).round() as i64);
        let mark = Some((progress.activity, 5 * progress.done / progress.total.max(1), tenths_a));
        (std::mem::replace(&mut self.last, mark) != mark).then(|| progress.describe())
    }
}
