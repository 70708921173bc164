//! Defines how a movie is given to a device, and the kernels that run on it there.

use std::ops::Range;
use std::time::Duration;

use nilas_formats::Movie;
use nilas_formats::images::{EerRendering, ImageFile, MovieShape};

use crate::image::LoadedImage;
use crate::summation::Summation;
use crate::tiles::{TileLayout, TileSpectra};
use crate::{DefectMask, Result};

#[derive(Clone, Copy, Debug)]
pub enum MovieSource<'a> {
    Decoded(&'a Movie),
    /// The movie is still in its file, which each device decodes in its own way.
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

    /// Starts reading the file into the system's cache, so that a slow disk is busy while the movie waits for memory.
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

/// Each step of loading a movie took this long.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LoadTimes {
    /// This is the time spent waiting for memory.
    pub waiting: Duration,
    /// This is the time spent reading the file. Decoding counts here if the CPU did it, and as `uploading` if the GPU
    /// did.
    pub reading: Duration,
    pub uploading: Duration,
    pub is_decoded_on_gpu: bool,
}

/// This is a movie with its gain reference, loaded on a device. The kernels multiply the counts by the gain as they
/// read them.
pub trait LoadedMovie {
    fn load_times(&self) -> LoadTimes;

    /// Returns rows 0, `step`, 2 `step`, … of these frames as raw counts, without the gain.
    fn every_nth_row(&mut self, frames: Range<usize>, step: usize) -> Result<Movie>;

    /// Sums these rows over these frames, without alignment and without repairing defects.
    fn sum_frames(&mut self, frames: &[usize], rows: Range<usize>) -> Result<Box<dyn LoadedImage>>;

    fn tile_spectra(&mut self, repair: &Repair, cut: &TileLayout) -> Result<Box<dyn TileSpectra>>;

    /// Warps, weights and sums the frames, and returns one image for each of the summation's outputs.
    fn aligned_sums(&mut self, repair: &Repair, summation: &Summation) -> Result<Vec<Box<dyn LoadedImage>>>;
}

/// These values are read in place of pixels that are bad or beyond the frame's edge.
#[derive(Clone, Debug)]
pub struct Repair {
    /// In each frame, every defective pixel takes the value of a good neighbour, which preserves the noise statistics.
    pub defects: DefectMask,
    /// This holds the mean of each frame of the movie, which is used where there is no good neighbour.
    pub frame_means: Vec<f32>,
}
