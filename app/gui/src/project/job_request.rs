//! A job as the user asks for it in the window.

use std::path::PathBuf;
use std::sync::Arc;

use nilas_kernels::Device;
use nilas_project::{DeviceChoice, Location, Result, parse_count};
use nilas_session::{
    ClassificationOptions, ExpansionOptions, ExtractionOptions, MapOptions, PreparedJob, SharpeningOptions,
    StatesOptions, SubsetOptions, SubtractionOptions, devices,
};
use nilas_stages::refine::states::MAX_STATES;

/// Each path names a list of particles. It is absolute, or starts from the working folder.
#[derive(Clone, Debug)]
pub enum JobRequest {
    Classify(ClassificationOptions, PathBuf),
    Extract(ExtractionOptions, PathBuf),
    Map(MapOptions, PathBuf),
    Sharpen(SharpeningOptions),
    States(StatesOptions, PathBuf),
    Expand(ExpansionOptions, PathBuf),
    Subtract(SubtractionOptions, PathBuf),
    Subset(SubsetOptions, PathBuf),
}

/// Reads a typed number of states. An empty text leaves it to the data.
pub fn parse_states(text: &str) -> std::result::Result<Option<usize>, String> {
    match Some(text.trim()).filter(|text| !text.is_empty()).map(parse_count).transpose()? {
        Some(count) if !(1..=MAX_STATES).contains(&count) => Err(format!("there can be 1 to {MAX_STATES} states")),
        count => Ok(count),
    }
}

impl JobRequest {
    pub(super) fn prepare(self, location: &Location) -> Result<PreparedJob> {
        match self {
            Self::Classify(options, list) => options.prepare(location, &list),
            Self::Extract(options, list) => options.prepare(location, &list),
            Self::Map(options, list) => options.prepare(location, &list),
            Self::Sharpen(options) => options.prepare(location),
            Self::States(options, list) => options.prepare(location, &list),
            Self::Expand(options, list) => options.prepare(location, &list),
            Self::Subtract(options, list) => options.prepare(location, &list),
            Self::Subset(options, list) => options.prepare(location, &list),
        }
    }

    pub(super) fn open_devices(
        &self,
        choice: &DeviceChoice,
        gpu_memory_gb: Option<f64>,
        warn: impl Fn(String),
    ) -> Result<Vec<Arc<dyn Device>>> {
        match self {
            Self::Sharpen(_) | Self::Expand(..) | Self::Subset(..) => Ok(Vec::new()),
            _ => devices::open_for_job(choice, gpu_memory_gb, warn),
        }
    }
}
