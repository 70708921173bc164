//! `nilas classify`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::anyhow;
use nilas_kernels::DeviceOptions;
use nilas_session::{
    ClassifyJob, ClassifyPhase, ClassifyProgress, ClassifyRequest, ClassifyStart, DeviceChoice, WorkingFolder,
    parse_decimal,
};

use crate::output::{complain, counted, say};
use crate::{Exit, classes, stop};

/// Align and classify the particles of a RELION STAR file
///
/// It writes DIR/classes/. A run that was stopped goes on with the same command. The exit status is 0 when it is
/// done, 1 when it failed on the way, 2 when it could not start and 130 when it was stopped.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// From RELION 3.0 to 5; the paths in it start from the current folder
    #[arg(value_name = "PARTICLES.star")]
    particles: PathBuf,
    /// The results folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many classes [default: 50, or fewer for under 5,000 particles]
    #[arg(long, value_name = "K")]
    classes: Option<usize>,
    /// The molecule's longest extent [default: three quarters of the box]
    #[arg(long, value_name = "Å", value_parser = parse_decimal)]
    diameter: Option<f64>,
    /// The same seed gives the same classes on the same device
    #[arg(long, value_name = "N", default_value_t = ClassifyRequest::USUAL_SEED)]
    seed: u64,
    /// Refine the classes in DIR on a list that has grown, rather than start again
    #[arg(long)]
    update: bool,
    /// auto (the best real GPU, or else the CPU), cpu, gpu (the best adapter, even a software one), or an id from
    /// `nilas devices`
    #[arg(long, value_name = "DEVICE", default_value = "auto")]
    device: DeviceChoice,
    /// The CPU threads that read and compute [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0).into()).build_global()?;
        let Self { particles, out, classes, diameter: diameter_a, seed, update, device, .. } = self;
        let working_folder = WorkingFolder::new(Path::new("."))?;
        process(&ClassifyRequest { working_folder, particles, out, classes, diameter_a, seed, update }, &device)
    }
}

pub fn process(request: &ClassifyRequest, choice: &DeviceChoice) -> anyhow::Result<Exit> {
    let (start, here) = (Instant::now(), &request.working_folder);
    let warn = |text: String| complain(&format!("warning: {text}"));
    let (job, team) = std::thread::scope(|scope| {
        let job = scope.spawn(|| ClassifyJob::new(request));
        let team = choice.open_team(&DeviceOptions::default(), warn);
        (job.join().expect("reading a list does not panic"), team)
    });
    let (job, team) = (job.map_err(|error| anyhow!(here.describe(&error)))?, team?);
    job.warnings.iter().cloned().for_each(warn);
    say(&announcement(&job));
    for info in team.iter().map(|device| device.info()) {
        say(&format!("Using {}: {} ({}).", info.id, info.name, info.backend));
    }

    let is_stopping = Arc::new(AtomicBool::new(false));
    let flag = is_stopping.clone();
    let mut teller = Teller::default();
    let on_progress = |progress| {
        teller.line(&progress).iter().for_each(|line| say(line));
        if is_stopping.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let outcome = stop::stoppable(move || flag.store(true, Ordering::Relaxed), || job.run(&team, on_progress))?;
    Ok(match outcome {
        Ok(Some(found)) => {
            say(&format!("\n{}", classes::describe(&found, here)));
            say(&format!("This took {:.1} s.", start.elapsed().as_secs_f64()));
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

fn announcement(job: &ClassifyJob) -> String {
    let start = match job.start {
        ClassifyStart::Afresh => "",
        ClassifyStart::Resuming => " Going on from where it stopped.",
        ClassifyStart::Updating => " Updating the classes that are there.",
        ClassifyStart::UpToDate => " The classes are up to date.",
    };
    let particles = counted(job.particle_count(), "particle");
    format!("{particles}, {:.0} Å across; classes: {}.{start}", job.diameter_a(), job.classes)
}

/// Tells of each phase once in every fifth of it.
#[derive(Default)]
pub struct Teller {
    last: Option<(ClassifyPhase, usize)>,
}

impl Teller {
    pub fn line(&mut self, &ClassifyProgress { phase, done, total, .. }: &ClassifyProgress) -> Option<String> {
        let mark = Some((phase, 5 * done / total));
        (std::mem::replace(&mut self.last, mark) != mark).then(|| match phase {
            ClassifyPhase::Learning => format!("Learning the classes: round {done} of {total}"),
            ClassifyPhase::Assigning => format!("Assigning the particles: {done} of {total}"),
        })
    }
}
