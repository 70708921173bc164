//! Starts a job from the window, and takes note of its end.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use egui::Context;
use nilas_project::parse_gpu_memory;
use nilas_project::{HandChoice, Location};
use nilas_session::{MapOptions, PoseSource, RefinementOptions};
use nilas_stages::symmetry::Symmetry;

use super::folder_sync::{FolderSync, SyncCommand};
use super::job_thread::JobThread;
use super::run_message::JobOutcome;
use super::{JobRequest, Notice, Project, Run, Task};
use crate::paths::typed_path;

impl Project {
    /// Returns why no job can start now, if that is so. A run of another process does not hinder one.
    pub fn obstacle_to_job(&self) -> Option<&'static str> {
        match &self.run {
            _ if self.is_updating_stacks() => Some("The particle stacks are being updated with your picks."),
            Some(run) if run.task().is_some() => Some("Wait for the run to end, or stop it."),
            Some(_) => Some("Wait for the job to end, or stop it."),
            None => None,
        }
    }

    /// Starts a job on the chosen devices, unless there is an [obstacle](Self::obstacle_to_job). It reads its list only
    /// when all that the user has chosen so far is saved, and its result becomes the current one of its kind.
    pub fn start_job(&mut self, context: &Context, request: JobRequest) {
        if self.obstacle_to_job().is_some() {
            return;
        }
        self.store_selection();
        let choices_saved = self.folder_sync.as_ref().map(|folder_sync| {
            let (sender, receiver) = mpsc::channel();
            folder_sync.send(SyncCommand::Confirm(sender));
            receiver
        });
        let (location, device) = (self.location(), self.form.text("device").parse().unwrap_or_default());
        let (gpu_memory_gb, control) = (parse_gpu_memory(self.form.text("gpu-memory")).ok(), Arc::default());
        let thread = JobThread { context: context.clone(), location, device, gpu_memory_gb, control, choices_saved };
        (self.run, self.failure, self.latest_result) = (Some(Run::start_job(thread, request)), None, None);
    }

    /// Starts a refinement near the poses that a list gives. Without a symmetry, that is found from the data.
    pub fn refine_further(&mut self, context: &Context, list: PathBuf, symmetry: Option<Symmetry>) {
        let poses = PoseSource::Refined(RefinementOptions { symmetry, is_local: true, ..RefinementOptions::default() });
        let (mask, b_factor_a2, optics, contrast) = Default::default();
        let (mtf, hand, seed) = (self.mtf(), HandChoice::Auto, MapOptions::USUAL_SEED);
        let options = MapOptions { poses, mask, mtf, b_factor_a2, hand, seed, optics, contrast };
        self.start_job(context, JobRequest::Map(options, list));
    }

    /// Returns the run's MTF file, as the detector is the same for every job of its folder.
    pub fn mtf(&self) -> Option<PathBuf> {
        self.typed_file(self.form.text("mtf"))
    }

    /// Returns the absolute path of a file that the user has typed, if they have.
    pub fn typed_file(&self, text: &str) -> Option<PathBuf> {
        (!text.trim().is_empty()).then(|| self.form.opened().working_folder.absolute(&typed_path(text)))
    }

    /// Saves the selected classes of the current classification as templates, and then picks every micrograph with them.
    pub fn pick_with_classes(&mut self, diameter_a: f64) {
        self.store_selection();
        self.send_to_sync(SyncCommand::SaveTemplates { diameter_a });
    }

    pub(super) fn pick_with_templates(&mut self, context: &Context, templates: &Path, diameter_a: f64) {
        let templates = self.form.opened().working_folder.relative(templates).display().to_string();
        for (flag, text) in [("templates", templates), ("diameter", diameter_a.to_string()), ("coordinates", "".into())]
        {
            self.form.set(flag, text);
        }
        if self.is_running() { self.apply_settings() } else { self.start(context, Task::Full) }
    }

    /// Returns where the results are, or where a first job will put them.
    pub fn location(&self) -> Location {
        let planned = || self.form.request().unwrap_or(self.form.opened()).location();
        self.folder_sync.as_ref().map_or_else(planned, |folder_sync| folder_sync.location.clone())
    }

    pub(super) fn handle_job_end(&mut self, context: &Context, outcome: JobOutcome) -> Notice {
        self.run = None;
        if self.folder_sync.is_none() {
            self.folder_sync = Some(FolderSync::start(context, self.location(), true));
            // Nothing was sent to a thread that did not exist.
            (self.class_commands, self.answered_class_commands) = (0, 0);
        }
        if let JobOutcome::Done(job) | JobOutcome::UpToDate(job) = &outcome {
            self.latest_result = Some(job.number);
        }
        Notice::Info(match outcome {
            JobOutcome::Done(job) => format!("Job {} is done: {}.", job.number, job.summary.trim_end_matches('.')),
            JobOutcome::UpToDate(job) => format!("Job {} has done this already, with the same settings.", job.number),
            JobOutcome::Stopped => "Stopped. Start the same job again to go on from there.".to_owned(),
        })
    }
}
