//! Cryo-EM file formats: bytes to typed values and back.
//!
//! Every image that leaves this crate is in MRC row order, whatever its file does.

mod atomic;
mod error;
mod image;
pub mod images;
mod movie;
pub mod spelling;
pub mod text;
mod volume;

pub use atomic::{persist, rename, write_atomically};
pub use error::{Cause, Error, Result};
pub use image::{Image, Size};
pub use images::mrc::{MapFile, read_volume, write_volume};
pub use movie::{Frame, Movie, SampleType, Samples};
pub use volume::Volume;
