//! What a job must provide. Its number, its folder, its record and its place among the others are seen to for it.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use nilas_formats::Image;
use nilas_kernels::Device;
use nilas_project::words::grouped;
use nilas_project::{JobSpec, Result};

use crate::Control;

pub(crate) trait Job: Send {
    fn spec(&self) -> JobSpec;

    /// Tells in a sentence what the job will do.
    fn describe(&self) -> String;

    /// Gives what the user should know of the input before the work, and after it of the result.
    fn warnings(&self) -> Vec<String>;

    /// Does the work, going on from what a stopped attempt left in its folder. It breaks off if a report says so.
    fn compute(&mut self, run: &mut JobRun) -> Result<ControlFlow<()>>;

    /// Writes the rest of the result. It gives the number of particles, and the result in a few words.
    fn write(&mut self, output: &JobOutput) -> Result<(usize, String)>;
}

pub(crate) struct JobRun<'a> {
    /// These devices are of one model, and there is at least one unless the job works on the host alone.
    pub devices: &'a [Arc<dyn Device>],
    /// This folder is published with all that it holds.
    pub folder: &'a Path,
    pub control: &'a Control,
    pub on_progress: &'a mut dyn FnMut(JobProgress),
}

pub(crate) struct JobOutput<'a> {
    pub number: usize,
    pub folder: &'a Path,
    /// STAR files must name the folder by this path, which it gets when it is published.
    pub named: &'a Path,
}

#[derive(Clone, Debug)]
pub struct JobProgress {
    /// This is a phrase such as "Learning the classes".
    pub activity: &'static str,
    /// This names what is counted, such as "iteration", or is empty if the activity does.
    pub unit: &'static str,
    pub done: usize,
    pub total: usize,
    /// These are the class averages as they stand, if the job has any.
    pub previews: Vec<ClassPreview>,
}

#[derive(Clone, Debug)]
pub struct ClassPreview {
    pub image: Image,
    pub pixel_size_a: f64,
    /// This is the class's fraction of the particles.
    pub share: f32,
}

impl JobRun<'_> {
    /// Tells of the progress and waits out a pause, so that a job pauses wherever it reports.
    pub fn report(&mut self, progress: JobProgress) -> ControlFlow<()> {
        (self.on_progress)(progress);
        self.control.checkpoint()
    }
}

impl JobProgress {
    pub fn describe(&self) -> String {
        let count = format!("{} {} of {}", self.unit, grouped(self.done), grouped(self.total));
        format!("{}: {}", self.activity, count.trim_start())
    }
}
