//! What a job must provide. Its number, its folder, its record and its place among the others are seen to for it.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nilas_formats::Image;
use nilas_kernels::Device;
use nilas_project::words::{duration, grouped};
use nilas_project::{JobSpec, Result};
use nilas_stages::refine::MapPreview;

use crate::Control;

const PERCENT: &str = "%";
/// A power cut or a kill loses no more work than this.
pub(super) const STORING_INTERVAL: Duration = Duration::from_secs(120);
/// The time left is told once the work has been watched for this long, and for this share of it.
const MIN_WATCHED: (Duration, f64) = (Duration::from_secs(1), 0.05);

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

    /// Tells, once the result is written, whether it has failed to improve on the one that is current.
    fn is_set_aside(&self) -> bool {
        false
    }
}

pub(crate) struct JobRun<'a> {
    /// These devices get equal shares. There is at least one unless the job works on the host alone.
    pub devices: &'a [Arc<dyn Device>],
    /// This folder is published with all that it holds.
    pub folder: &'a Path,
    pub control: &'a Control,
    pub on_progress: &'a mut dyn FnMut(JobProgress),
}

impl<'a> JobRun<'a> {
    /// Gives the second half of a map its own device, if there are two.
    pub fn devices_of_halves(&self) -> [&'a dyn Device; 2] {
        [0, 1].map(|half| self.devices[half % self.devices.len()].as_ref())
    }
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
    /// It is 0 for work that is not counted.
    pub total: usize,
    /// The map has this resolution so far.
    pub resolution_a: Option<f64>,
    pub seconds_left: Option<f64>,
    /// These are the class averages as they stand, if the job has any.
    pub previews: Vec<ClassPreview>,
    /// This is the map as it stands, if the job has one. It is the same `Arc` until the map changes.
    pub map: Option<Arc<MapPreview>>,
}

#[derive(Clone, Debug)]
pub struct ClassPreview {
    pub image: Image,
    pub pixel_size_a: f64,
    /// This is the class's fraction of the particles.
    pub share: f32,
}

/// Tells the progress of work that knows its fraction done, and the time left from its pace so far.
#[derive(Default)]
pub(super) struct Pace {
    first: Option<(Instant, f64)>,
}

impl Pace {
    pub fn progress(&mut self, activity: &'static str, fraction_done: f64, resolution_a: Option<f64>) -> JobProgress {
        let (start, fraction_at_start) = *self.first.get_or_insert((Instant::now(), fraction_done));
        let (elapsed, gained) = (start.elapsed(), fraction_done - fraction_at_start);
        let is_known = elapsed > MIN_WATCHED.0 && gained > MIN_WATCHED.1 && fraction_done < 1.0;
        let seconds_left = is_known.then(|| elapsed.as_secs_f64() * (1.0 - fraction_done) / gained);
        let counted = JobProgress::counting(activity, (100.0 * fraction_done) as usize, 100);
        JobProgress { unit: PERCENT, resolution_a, seconds_left, ..counted }
    }
}

impl JobRun<'_> {
    /// Tells of the progress and waits out a pause, so that a job pauses wherever it reports.
    pub fn report(&mut self, progress: JobProgress) -> ControlFlow<()> {
        (self.on_progress)(progress);
        self.control.checkpoint()
    }
}

impl JobProgress {
    pub(crate) fn counting(activity: &'static str, done: usize, total: usize) -> Self {
        Self {
            activity,
            unit: "",
            done,
            total,
            resolution_a: None,
            seconds_left: None,
            previews: Vec::new(),
            map: None,
        }
    }

    pub fn describe(&self) -> String {
        let count = match self.unit {
            _ if self.total == 0 => return self.activity.to_owned(),
            PERCENT => format!("{}%", self.done),
            unit => format!("{unit} {} of {}", grouped(self.done), grouped(self.total)),
        };
        let resolution = self.resolution_a.map(|resolution_a| format!(", at {resolution_a:.1} Å")).unwrap_or_default();
        let left = self.seconds_left.map(|seconds| format!(", about {} left", duration(seconds))).unwrap_or_default();
        format!("{}: {}{resolution}{left}", self.activity, count.trim_start())
    }
}
