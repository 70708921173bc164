//! `nilas run`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::anyhow;
use nilas_session::{Command, Ending, Layers, Plan, Request, Session, Settings, WorkingFolder};

use crate::output::{complain, counted, say};
use crate::progress::{Progress, describe_settings};
use crate::{Exit, cluster, status, stop};

/// Correct the motion in movies, fit the CTF, denoise, and pick, extract and classify particles
///
/// The same command again does only what is missing or out of date. The exit status is 0 when every input was
/// processed, 1 when some failed, 2 when the run could not start and 130 when it was stopped.
#[derive(clap::Args)]
pub struct Arguments {
    /// Movies, micrographs, folders, quoted patterns or RELION STAR lists
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The results folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    cluster: cluster::Arguments,
}

/// The settings, as every command that starts a run takes them.
#[derive(clap::Args)]
pub struct Options {
    /// Take settings from a file, such as a results folder's settings.toml; flags beat it
    #[arg(long, value_name = "FILE.toml")]
    settings: Option<PathBuf>,
    #[command(flatten)]
    pub flags: Settings,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        self.cluster.execute(&self.options.into_request(self.inputs, self.out)?)
    }
}

impl Options {
    /// For a run in the current folder. It sets this process's number of threads.
    pub fn into_request(self, inputs: Vec<PathBuf>, out: PathBuf) -> anyhow::Result<Request> {
        let file = self.settings.as_deref().map(Settings::read).transpose()?.unwrap_or_default();
        let settings = Layers { flags: self.flags, file };
        settings.check()?;
        if let Some(threads) = settings.get(|it| it.threads) {
            rayon::ThreadPoolBuilder::new().num_threads(threads.value).build_global()?;
        }
        Ok(Request { working_folder: WorkingFolder::new(Path::new("."))?, inputs, out, settings })
    }
}

/// Runs a session, and shows it from its settings to its closing table.
pub fn process(request: &Request) -> anyhow::Result<(Exit, Ending)> {
    let (start, choice) =
        (Instant::now(), request.settings.get(|it| it.device.clone()).map(|it| it.value).unwrap_or_default());
    let plan = choice.waking_drivers(|| Plan::new(request)).map_err(in_users_terms(request))?;
    announce(&plan);
    let ending = carry_out(request, plan)?;
    Ok((conclude(request, &ending, start), ending))
}

pub fn in_users_terms(request: &Request) -> impl Fn(nilas_session::Error) -> anyhow::Error {
    |error| anyhow!(request.working_folder.describe(&error))
}

pub fn carry_out(request: &Request, plan: Plan) -> anyhow::Result<Ending> {
    let mut progress = Progress::new(&plan, request.working_folder.clone());
    let session = Session::start(plan, move |event| progress.show(event)).map_err(in_users_terms(request))?;
    let controller = session.controller();
    stop::stoppable(move || controller.send(Command::Stop), || session.wait())
}

pub fn conclude(request: &Request, ending: &Ending, start: Instant) -> Exit {
    let (status, here) = (&ending.status, &request.working_folder);
    say(&format!("\n{}", status::describe(status)));
    say(&format!(
        "The results are in {}; see report.html there. This took {:.1} s.",
        request.out.display(),
        start.elapsed().as_secs_f64()
    ));
    if let Some(fault) = &ending.fault {
        complain(&format!("error: {}", here.describe(fault)));
    }
    if status.pending > 0 {
        complain(&format!(
            "Stopped with {} left. The same command goes on from here.",
            counted(status.pending, "input")
        ));
    } else if ending.owes_classes {
        complain("Stopped before the classes were done. The same command goes on from here.");
    }
    match (&ending.fault, status.pending > 0 || ending.owes_classes, status.failed) {
        (None, false, 0) => Exit::Success,
        (None, true, _) => Exit::Stopped,
        _ => Exit::SomeFailed,
    }
}

pub fn announce(plan: &Plan) {
    if let Some(example) = &plan.example {
        say(&describe_settings(example, &plan.values));
    }
    if !plan.selection.accept.is_empty() {
        let rules: Vec<_> = plan.selection.accept.iter().map(ToString::to_string).collect();
        say(&format!("Accepting {}.", rules.join(", ")));
    }
    if let Some(threshold) = plan.selection.pick_threshold {
        say(&format!("The threshold for picks is {threshold}; --pick-threshold auto leaves it to the data."));
    }
    let inputs = counted(plan.to_do + plan.up_to_date + plan.refused.len(), "input");
    say(&format!("{inputs}: {} to do, {} up to date.", plan.to_do, plan.up_to_date));
    if plan.is_watching() {
        say("Watching for more. Ctrl-C ends the run.");
    }
    plan.warnings.iter().for_each(|text| complain(&format!("warning: {text}")));
    plan.refused.iter().for_each(|cause| complain(&format!("failed: {cause}")));
}
