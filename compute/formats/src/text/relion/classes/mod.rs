//! The files of a 2D classification: the particles that go in, and the classes that come out.

mod model;
mod optics;
mod table;
mod write;

pub use model::{ClassModel, ClassRow};
pub use optics::ParticleOptics;
pub use table::{ListedParticle, ParticleTable};
pub use write::Assignment;
