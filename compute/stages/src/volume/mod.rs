//! Arithmetic on maps, in real space and in Fourier space, on all of rayon's threads.

mod spectrum;
mod voxels;

pub use spectrum::{VolumeSpectrum, fast_side, shell_of};
pub use voxels::{Voxels, soft_edge};
