//! Pixel formats, tested on files that the tests put together byte by byte.

pub mod dm;
pub mod eer;
pub mod gain;
mod maps;
pub mod mrc;
mod support;
pub mod tiff;
mod tiff_builder;
mod writers;
