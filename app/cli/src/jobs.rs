//! `nilas jobs`.

use std::path::PathBuf;

use nilas_project::{JobStatus, Ledger};
use nilas_session::edits::use_job;

use crate::folder::open_to_read;
use crate::output::{grouped, print, print_json, table};

/// List the jobs of a results folder, with their parents, settings and results
#[derive(clap::Args)]
pub struct Arguments {
    /// The results folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Go back to this job: DIR/classes, DIR/extracted or DIR/map then shows it, with the choices that it had
    #[arg(long = "use", value_name = "JOB")]
    use_job: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<()> {
        let location = open_to_read(&self.folder)?;
        self.use_job.iter().try_for_each(|&number| use_job(&location, number))?;
        let jobs = JobStatus::of_all(&location, &Ledger::read(&location.folder)?)?;
        if self.json { print_json(&serde_json::json!({ "jobs": jobs })) } else { print(&describe(&jobs)) }
    }
}

fn describe(jobs: &[JobStatus]) -> String {
    if jobs.is_empty() {
        return "There are no jobs yet.".to_owned();
    }
    let row = |job: &JobStatus| {
        let parents = job.parents.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let (number, particles) = (job.number.to_string(), grouped(job.particles));
        vec![
            number,
            job.kind.clone(),
            parents,
            particles,
            settings(job),
            job.version.clone(),
            job.result.clone(),
            job.describe_state(),
        ]
    };
    let heading =
        ["Job", "Kind", "Parents", "Particles", "Settings", "Version", "Result", ""].map(str::to_owned).to_vec();
    table(&[heading].into_iter().chain(jobs.iter().map(row)).collect::<Vec<_>>(), |column| [0, 3].contains(&column))
}

/// Spells the settings as flags, with lengths rounded for the eye.
fn settings(job: &JobStatus) -> String {
    let flag = |(flag, value): (&String, &serde_json::Value)| match value.as_f64() {
        Some(number) => Some(format!("--{flag} {}", (number * 10.0).round() / 10.0)),
        None if value.is_string() => value.as_str().map(|text| format!("--{flag} {text}")),
        None => (value.as_bool() == Some(true)).then(|| format!("--{flag}")),
    };
    job.settings
        .iter()
        .filter_map(flag)
        .chain(job.seed.map(|seed| format!("--seed {seed}")))
        .collect::<Vec<_>>()
        .join(" ")
}
