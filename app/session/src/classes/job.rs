//! One classification, from the checks to its files.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nilas_formats::text::star::check_path;
use nilas_kernels::Device;
use nilas_stages::classify::{Classifier, Options, Particles, Phase, Step};

use super::folder::{self, Classes};
use super::stored::{self, Milestone};
use super::{ClassPreview, ClassifyProgress, ClassifyRequest};
use crate::{Error, Result};

/// The most work that a power cut or a kill can lose.
const STORING_INTERVAL: Duration = Duration::from_secs(120);
/// The default rises in few steps, so that a growing collection seldom has to start again.
const USUAL_CLASS_COUNTS: [usize; 5] = [50, 20, 10, 5, 2];
const USUAL_CLASS_SIZE: usize = 100;

/// What a job makes of the classes that are already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClassifyStart {
    Afresh,
    /// From where the same job was stopped.
    Resuming,
    Updating,
    UpToDate,
}

pub struct ClassifyJob {
    pub start: ClassifyStart,
    pub classes: usize,
    pub warnings: Vec<String>,
    particles: Particles,
    classifier: Classifier,
    milestone: Milestone,
    out: PathBuf,
    /// `out` as STAR files name it.
    out_in_project: PathBuf,
}

impl ClassifyJob {
    /// Checks the list, every stack's header and the settings. It writes nothing.
    pub fn new(request: &ClassifyRequest) -> Result<Self> {
        let here = &request.working_folder;
        let (list, out) = (here.absolute(&request.particles), here.absolute(&request.out));
        let out_in_project = here.relative(&request.out);
        check_path(&out_in_project)?;
        folder::check_version(&out)?;
        let particles = Particles::open(&list, here.path())?;
        if let Ok(folder) = folder::path_in(&out).canonicalize() {
            let is_inside = |path: &&PathBuf| path.canonicalize().is_ok_and(|path| path.starts_with(&folder));
            if let Some(path) = [&list].into_iter().chain(particles.stacks()).find(is_inside) {
                return Err(Error::InResults(here.relative(path)));
            }
        }
        let classes = request.classes.unwrap_or_else(|| usual_class_count(particles.count()));
        let options = Options { classes, diameter_a: request.diameter_a, seed: request.seed };
        let classifier = Classifier::new(&particles, options)?;
        let milestone = Milestone {
            fingerprint: particles.fingerprint(),
            is_finished: false,
            is_update: false,
            keeps_choices: false,
        };
        let (start, warnings) = (ClassifyStart::Afresh, Vec::new());
        let mut job = Self { start, classes, warnings, particles, classifier, milestone, out, out_in_project };
        job.take_up_earlier_work(request.update);
        if !job.particles.table.has_ctf {
            job.warnings.push("the list has no _rlnDefocusU, so the particles are taken to have no CTF".to_owned());
        }
        Ok(job)
    }

    pub fn particle_count(&self) -> usize {
        self.particles.count()
    }

    pub fn diameter_a(&self) -> f64 {
        self.classifier.diameter_a()
    }

    /// `None` if `on_progress` stopped it, and then the same request goes on from there.
    pub fn run(
        mut self,
        team: &[Arc<dyn Device>],
        mut on_progress: impl FnMut(ClassifyProgress) -> ControlFlow<()>,
    ) -> Result<Option<Classes>> {
        if self.start == ClassifyStart::UpToDate {
            return Classes::read(&self.out);
        }
        let (state, mut stored_at, mut fault) = (folder::state_in(&self.out), Instant::now(), Ok(()));
        // A folder that cannot be written should not cost a whole run to find.
        stored::write(&state, &self.milestone, &self.classifier)?;
        let team: Vec<_> = team.iter().map(Arc::as_ref).collect();
        let result = self.classifier.run(&team, &self.particles, &mut |step| {
            if stored_at.elapsed() > STORING_INTERVAL {
                (fault, stored_at) = (stored::write(&state, &self.milestone, step.classifier), Instant::now());
            }
            if fault.is_ok() { on_progress(progress_of(step)) } else { ControlFlow::Break(()) }
        })?;
        fault?;
        let mut classes = None;
        if let Some(result) = result {
            let keeps_choices = self.milestone.keeps_choices;
            classes =
                Some(Classes::write(&self.out, &self.out_in_project, &self.particles.table, &result, keeps_choices)?);
            self.milestone.is_finished = true;
        }
        stored::write(&state, &self.milestone, &self.classifier)?;
        Ok(classes)
    }

    fn take_up_earlier_work(&mut self, may_update: bool) {
        let earlier = Classes::read(&self.out).ok().flatten();
        let has_choices = earlier.as_ref().is_some_and(|it| it.classes.iter().any(|class| class.choice.is_some()));
        let stored = stored::read(&folder::state_in(&self.out));
        if let Some((milestone, mut classifier)) = stored.filter(|(_, it)| it.has_same_settings(&self.classifier)) {
            let is_same_job =
                milestone.fingerprint == self.milestone.fingerprint && (may_update || !milestone.is_update);
            if is_same_job {
                let is_whole = milestone.is_finished && earlier.is_some_and(|it| it.has_all_files());
                self.start = if is_whole { ClassifyStart::UpToDate } else { ClassifyStart::Resuming };
                let keeps_choices = milestone.keeps_choices || milestone.is_finished;
                (self.classifier, self.milestone) =
                    (classifier, Milestone { is_finished: false, keeps_choices, ..milestone });
            } else if may_update {
                let keeps_choices = has_choices && (milestone.is_finished || milestone.keeps_choices);
                classifier.update(keeps_choices);
                (self.start, self.classifier) = (ClassifyStart::Updating, classifier);
                self.milestone = Milestone { is_update: true, keeps_choices, ..self.milestone };
            }
        }
        if has_choices && !self.milestone.keeps_choices {
            self.warnings.push("new classes will replace those that were kept or dropped by choice".to_owned());
        }
    }
}

fn usual_class_count(particles: usize) -> usize {
    USUAL_CLASS_COUNTS.into_iter().find(|classes| classes * USUAL_CLASS_SIZE <= particles).unwrap_or(1)
}

fn progress_of(step: &Step) -> ClassifyProgress {
    let preview = |(image, share)| ClassPreview { image, pixel_size_a: step.preview_pixel_size_a(), share };
    let previews = if step.phase == Phase::Learning { step.previews() } else { Vec::new() };
    let previews = previews.into_iter().map(preview).collect();
    ClassifyProgress { phase: step.phase, done: step.done, total: step.total, previews }
}
