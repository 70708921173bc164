//! 2D classification as a job, and the folder `classes/` that it fills.
//!
//! [`ClassifyJob`] checks a list of particles and runs. [`Classes`] reads what it left, and holds the user's choices.

mod folder;
mod gallery;
mod job;
mod stored;

use std::path::PathBuf;

pub(crate) use folder::FOLDER;
pub use folder::{ClassMember, ClassSummary, Classes};
pub use job::{ClassifyJob, ClassifyStart};
use nilas_formats::Image;
pub use nilas_stages::classify::Phase as ClassifyPhase;

use crate::WorkingFolder;

#[derive(Clone, Debug)]
pub struct ClassifyRequest {
    pub working_folder: WorkingFolder,
    /// A RELION particle STAR file.
    pub particles: PathBuf,
    /// The folder that holds `classes/`.
    pub out: PathBuf,
    /// By default as many as leave each about a hundred particles, up to 50.
    pub classes: Option<usize>,
    pub diameter_a: Option<f64>,
    pub seed: u64,
    /// Refines the classes that are there, if they were made with the same settings, rather than starting again.
    pub update: bool,
}

impl ClassifyRequest {
    pub const USUAL_SEED: u64 = 1;
}

#[derive(Clone, Debug)]
pub struct ClassifyProgress {
    pub phase: ClassifyPhase,
    pub done: usize,
    pub total: usize,
    /// After each round of learning, the classes as they stand. Otherwise empty.
    pub previews: Vec<ClassPreview>,
}

#[derive(Clone, Debug)]
pub struct ClassPreview {
    pub image: Image,
    pub pixel_size_a: f64,
    /// Of the particles, from 0 to 1.
    pub share: f32,
}
