//! Pixel formats, tested on files that the tests put together byte by byte.

mod dm;
mod eer;
mod gain;
mod mrc;
mod support;
mod tiff;
mod tiff_builder;
mod writers;
