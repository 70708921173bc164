//! `nilas run`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::anyhow;
use nilas_session::{Command, Layers, Plan, Request, Session, Settings, WorkingFolder};

use crate::output::{complain, counted, say, table};
use crate::progress::Progress;
use crate::{Exit, status};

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
    /// Take settings from a file, such as a results folder's settings.toml; flags beat it
    #[arg(long, value_name = "FILE.toml")]
    settings: Option<PathBuf>,
    #[command(flatten)]
    flags: Settings,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let file = self.settings.as_deref().map(Settings::read).transpose()?.unwrap_or_default();
        let settings = Layers { flags: self.flags, file };
        settings.check()?;
        if let Some(threads) = settings.get(|it| it.threads) {
            rayon::ThreadPoolBuilder::new().num_threads(threads.value).build_global()?;
        }
        process(self.inputs, self.out, settings)
    }
}

/// Runs a session in the current folder, and shows it from its settings to its closing table.
pub fn process(inputs: Vec<PathBuf>, out: PathBuf, settings: Layers) -> anyhow::Result<Exit> {
    let (start, here) = (Instant::now(), WorkingFolder::new(Path::new("."))?);
    let in_users_terms = |error| anyhow!(here.describe(&error));
    let request = Request { working_folder: here.clone(), inputs, out, settings };
    let plan = Plan::new(&request).map_err(in_users_terms)?;
    announce(&plan);

    let mut progress = Progress::new(&plan, here.clone());
    let session = Session::start(plan, move |event| progress.show(event)).map_err(in_users_terms)?;
    let controller = session.controller();
    stop_on_signal(move || controller.send(Command::Stop))?;
    let ending = session.wait();

    let status = ending.status;
    say(&format!("\n{}", status::describe(&status)));
    say(&format!("The results are in {}. This took {:.1} s.", request.out.display(), start.elapsed().as_secs_f64()));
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
    Ok(match (ending.fault, status.pending > 0 || ending.owes_classes, status.failed) {
        (None, false, 0) => Exit::Success,
        (None, true, _) => Exit::Stopped,
        _ => Exit::SomeFailed,
    })
}

fn announce(plan: &Plan) {
    if let Some((path, kind)) = &plan.example {
        let row = |it: &nilas_session::Value| vec![it.name.to_owned(), it.text.clone(), format!("({})", it.source)];
        let rows: Vec<_> = plan.values.iter().map(row).collect();
        say(&format!("Settings for {} ({kind}):\n{}", path.display(), table(&rows, |_| false)));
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
    plan.warnings.iter().for_each(|text| complain(&format!("warning: {text}")));
    plan.refused.iter().for_each(|cause| complain(&format!("failed: {cause}")));
}

/// Ending at once loses nothing either, as files are only ever renamed into place.
pub fn stop_on_signal(stop: impl Fn() + Clone + Send + 'static) -> anyhow::Result<()> {
    // The `termination` feature of ctrlc would catch SIGHUP too, and so defeat `nohup`.
    #[cfg(unix)]
    {
        let (mut signals, stop) = (signal_hook::iterator::Signals::new([signal_hook::consts::SIGTERM])?, stop.clone());
        std::thread::spawn(move || signals.forever().for_each(|_| stop()));
    }
    let mut is_stopping = false;
    Ok(ctrlc::set_handler(move || {
        if std::mem::replace(&mut is_stopping, true) {
            std::process::exit(Exit::Stopped as i32);
        }
        complain("Stopping after the work in hand. Press Ctrl-C again to stop at once.");
        stop();
    })?)
}
