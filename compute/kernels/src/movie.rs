//! What a device does with a movie.

use std::ops::Range;

use nilas_formats::Image;

use crate::summation::Summation;
use crate::tiles::{TileCut, TileSpectra};
use crate::{DefectMask, Result};

/// A movie and its gain reference, on a device. Every kernel reads counts times gain.
pub trait LoadedMovie {
    /// These rows of the sum of these frames, with defects left as they are.
    fn sum_frames(&mut self, frames: &[usize], rows: Range<usize>) -> Result<Image>;

    fn tile_spectra(&mut self, repair: &Repair, cut: &TileCut) -> Result<Box<dyn TileSpectra>>;

    /// One image for each of the summation's outputs.
    fn aligned_sums(&mut self, repair: &Repair, summation: &Summation) -> Result<Vec<Image>>;
}

/// What to read in place of pixels that are bad or beyond the edge.
#[derive(Clone, Debug)]
pub struct Repair {
    /// In each frame, each of these takes the value of a good neighbour, so that the noise stays as it is.
    pub defects: DefectMask,
    /// The mean of every frame of the movie. It stands in where there is no good neighbour.
    pub frame_levels: Vec<f32>,
}
