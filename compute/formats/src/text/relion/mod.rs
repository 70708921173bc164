//! The STAR files that RELION's jobs hand to each other, as typed values.
//!
//! Paths in them are relative to the folder that the program runs in, not to the STAR file.

mod classes;
mod input_list;
mod lists;
mod motion;
mod optics;

pub use classes::{Assignment, ClassModel, ClassRow, ListedParticle, ParticleOptics, ParticleTable};
pub use input_list::{ListedInput, read_input_list};
pub use lists::{
    CorrectedRow, CtfRow, MovieRow, ParticleStack, write_corrected, write_ctf, write_movies, write_particles,
};
pub use motion::{AccumulatedMotion, EerSampling, MotionFile};
pub use optics::{ListedGroup, OpticsGroup};
