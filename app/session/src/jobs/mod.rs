//! Jobs on many particles, one to a file. `pipeline.rs` lists those that a run does.

pub(crate) mod classify;
mod extract;
mod extract_plan;
mod given_maps;
mod job;
mod list_checks;
mod map;
mod map_particles;
mod prepared;
mod refinement;
mod sharpen;

pub use classify::ClassificationOptions;
pub use extract::ExtractionOptions;
pub use job::{ClassPreview, JobProgress};
#[cfg(test)]
pub(crate) use job::{Job, JobOutput, JobRun};
pub use map::{HandChoice, MapOptions, PoseSource, RefinementOptions};
pub(crate) use prepared::RunStep;
pub use prepared::{JobStart, PreparedJob};
pub use sharpen::SharpeningOptions;
