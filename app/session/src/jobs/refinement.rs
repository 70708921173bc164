//! The search for the particles' poses within a map job, and what it stores to go on from.

use std::fs::File;
use std::io::BufReader;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use nilas_project::storage::{remove_if_present, write_durably, write_json};
use nilas_project::{JobRecord, JobSpec, Jobs, Result};
use nilas_stages::refine::{Input, Options, Outcome, Refined, Refiner};
use nilas_stages::symmetry::Symmetry;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::job::{JobProgress, JobRun, Pace, STORING_INTERVAL};

/// A stopped refinement goes on from this file.
const STATE: &str = "refiner.json";
/// This file stays in the job's folder, for a job that differs only in what follows the refinement.
const OUTCOME: &str = "refinement.json";
/// The refinement does not depend on these settings.
const LATER_SETTINGS: [&str; 5] = ["hand", "mtf", "b-factor", "states", "search"];

pub(super) struct Refinement {
    pub options: Options,
    /// This earlier job has done the same refinement. It is given by its number and its folder.
    pub done_in: Option<(usize, PathBuf)>,
}

impl Refinement {
    pub fn new(options: Options, spec: &JobSpec, jobs: &Jobs) -> Self {
        let decisive = |spec: &JobSpec| {
            let mut spec = spec.clone();
            spec.settings.retain(|flag, _| !LATER_SETTINGS.contains(&flag.as_str()));
            spec.key()
        };
        let is_the_same =
            |job: &&JobRecord| decisive(&job.spec) == decisive(spec) && job.version == env!("CARGO_PKG_VERSION");
        let done = jobs.iter().filter(is_the_same).rfind(|job| job.is_whole());
        Self { options, done_in: done.map(|job| (job.number, job.path.clone())) }
    }

    /// Gives `None` if it is stopped.
    pub fn run(&self, input: &Input, run: &mut JobRun) -> Result<Option<Outcome>> {
        let mut folders = [run.folder].into_iter().chain(self.done_in.as_ref().map(|(_, folder)| folder.as_path()));
        let outcome = match folders.find_map(|folder| read(&folder.join(OUTCOME))) {
            Some(outcome) => Some(outcome),
            None => self.search(input, run)?,
        };
        if let Some(outcome) = &outcome {
            store(&run.folder.join(OUTCOME), outcome)?;
            remove_if_present(&run.folder.join(STATE))?;
        }
        Ok(outcome)
    }

    fn search(&self, input: &Input, run: &mut JobRun) -> Result<Option<Outcome>> {
        let (state, devices) = (run.folder.join(STATE), run.devices_of_halves());
        let mut refiner = read(&state).map_or_else(|| Refiner::new(input, self.options), Ok)?;
        // A folder that cannot be written should not cost a whole refinement to find.
        store(&state, &refiner)?;
        let (mut pace, mut stored_at, mut fault) = (Pace::default(), Instant::now(), Ok(()));
        let outcome = refiner.run(devices, input, &mut |step| {
            if stored_at.elapsed() > STORING_INTERVAL {
                (fault, stored_at) = (store(&state, step.refiner), Instant::now());
            }
            let progress = pace.progress(step.activity, step.fraction_done, step.resolution_a);
            let progress = JobProgress { map: step.preview.cloned(), ..progress };
            if fault.is_ok() { run.report(progress) } else { ControlFlow::Break(()) }
        })?;
        fault?;
        outcome.map_or_else(|| store(&state, &refiner).map(|()| None), |outcome| Ok(Some(outcome)))
    }
}

/// Gives the refinement of the job in this folder, if it led to a map.
pub(super) fn read_refined(folder: &Path) -> Option<Refined> {
    if let Outcome::Map(refined) = read(&folder.join(OUTCOME))? { Some(refined) } else { None }
}

/// Gives the doubts of the refinement that a job's poses come from, which still hold if it has the same symmetry.
pub(super) fn inherited_warnings(jobs: &Jobs, spec: &JobSpec, symmetry: Option<Symmetry>) -> Vec<String> {
    let lineage = spec.provenance.parents.iter().flat_map(|&it| jobs.get(it)).flat_map(|it| jobs.lineage(it));
    let refined = lineage.rev().find_map(|job| read_refined(&job.path)).filter(|it| Some(it.symmetry) == symmetry);
    refined.map(|it| it.warnings).unwrap_or_default()
}

/// Gives `None` for a file that is missing or damaged, which costs only the time to start again.
fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_reader(BufReader::new(File::open(path).ok()?)).ok()
}

fn store(path: &Path, value: &impl Serialize) -> Result<()> {
    write_durably(path, |path| write_json(path, value))
}
