//! The science of Nilas, written once against the kernel traits, and the simulator that tests it.

pub mod beam_shifts;
pub mod classify;
mod contrast;
pub mod ctf;
pub mod denoise;
pub mod display;
pub mod docking;
pub mod dose;
pub mod duplicates;
pub mod extract;
pub mod gain;
pub mod given_picks;
pub mod halves;
pub mod hot_pixels;
mod lbfgs;
mod micrograph;
pub mod motion;
pub mod optics;
pub mod pick;
pub mod places;
pub mod polish;
pub mod pose;
pub mod postprocess;
mod quantile;
pub mod reextraction;
pub mod refine;
pub mod simulate;
pub mod symmetry;
mod threads;
mod transfer;
pub mod volume;

pub use contrast::Contrast;
pub use micrograph::{LoadedMicrograph, Micrograph};
pub use threads::map_on_threads;
