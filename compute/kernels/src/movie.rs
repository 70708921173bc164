//! What a device does with a movie.

use std::ops::Range;
use std::time::Duration;

use nilas_formats::images::{EerRendering, ImageFile, MovieShape};
use nilas_formats::{Image, Movie};

use crate::summation::Summation;
use crate::tiles::{TileCut, TileSpectra};
use crate::{DefectMask, Result};

#[derive(Clone, Copy, Debug)]
pub enum MovieSource<'a> {
    Decoded(&'a Movie),
    /// Each device decodes it in its own way.
    File {
        file: &'a ImageFile,
        rendering: EerRendering,
        shape: MovieShape,
    },
}

impl<'a> MovieSource<'a> {
    pub fn file(file: &'a ImageFile, rendering: EerRendering) -> nilas_formats::Result<Self> {
        Ok(Self::File { file, rendering, shape: file.movie_shape(&rendering)? })
    }

    pub fn shape(&self) -> MovieShape {
        match self {
            Self::Decoded(movie) => MovieShape::of(movie),
            Self::File { shape, .. } => *shape,
        }
    }

    /// For a movie that must wait its turn, so that a slow disk works meanwhile.
    pub(crate) fn prefetch(&self) {
        if let Self::File { file, .. } = self {
            file.prefetch();
        }
    }
}

impl<'a> From<&'a Movie> for MovieSource<'a> {
    fn from(movie: &'a Movie) -> Self {
        Self::Decoded(movie)
    }
}

/// What it took to load a movie.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LoadTimes {
    /// For room.
    pub waiting: Duration,
    /// This and the next include the decoding, wherever that was done.
    pub reading: Duration,
    pub uploading: Duration,
    pub is_decoded_on_gpu: bool,
}

/// A movie and its gain reference, on a device. Every kernel reads counts times gain.
pub trait LoadedMovie {
    fn load_times(&self) -> LoadTimes;

    /// Rows 0, `step`, 2 `step`, … of these frames, as bare counts.
    fn every_nth_row(&mut self, frames: Range<usize>, step: usize) -> Result<Movie>;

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
