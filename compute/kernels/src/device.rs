//! Defines the [`Device`] trait, which the CPU and the GPUs implement, and its errors.

use std::borrow::Cow;
use std::sync::Arc;

use nilas_formats::{Image, Size};
use serde::{Deserialize, Serialize};

use crate::averaging::Averaging;
use crate::cpu::fft::Spectrum;
use crate::image::LoadedImage;
use crate::matching::{Match, Templates};
use crate::network::{Layer, LoadedNetwork};
use crate::power::Bins;
use crate::profile::{Microbenchmark, ShaderTime};
use crate::sampling::Sampling;
use crate::slices::{Accumulator, Fit, Fitting, Grid};
use crate::steerable::{Matches, Matching};
use crate::{LoadedMovie, MovieSource};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{device} could not be opened: {cause}")]
    Open { device: String, cause: String },
    #[error("{device} ran out of memory")]
    OutOfMemory { device: String },
    #[error("{device} failed: {cause}")]
    Failed { device: String, cause: String },
    /// A movie or a stack could not be read, which is no fault of the device.
    #[error(transparent)]
    Read(#[from] nilas_formats::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DeviceKind {
    DiscreteGpu,
    IntegratedGpu,
    /// This is a GPU driver that runs on the CPU, such as lavapipe. It is only for tests, as the CPU device is far
    /// faster.
    SoftwareGpu,
    Cpu,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceInfo {
    /// The id is `cpu`, or `gpu0`, `gpu1`, … with the best adapter first.
    pub id: String,
    pub name: String,
    pub kind: DeviceKind,
    /// This names the graphics API and driver, or the CPU's thread count and instruction set.
    pub backend: String,
    /// This is a card's own memory, or the share of the host's that a built-in GPU may use, if the driver reports it.
    pub memory_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceOptions {
    /// This overrides how much memory a GPU is taken to have. The default is what its driver reports, or 4 GB if it
    /// reports nothing.
    pub gpu_memory_bytes: Option<u64>,
}

pub trait Device: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// Returns how many movies the device can usefully work on at once. It makes a movie wait if there is no memory for
    /// it.
    fn max_concurrent_movies(&self) -> usize {
        1
    }

    /// Starts or stops the timing of each shader, which slows the work, and returns the times since the last call.
    /// There are none on the CPU, nor on a GPU without timestamp queries.
    fn time_shaders(&self, _is_on: bool) -> Vec<ShaderTime> {
        Vec::new()
    }

    /// Runs a microbenchmark and waits for it to finish. The CPU runs only the FFT and ignores the others.
    fn run_microbenchmark(&self, _microbenchmark: Microbenchmark) -> Result<()> {
        Ok(())
    }

    /// Returns the size of the device's working buffers, both those in use and those kept for the next movie. It never
    /// waits for running work.
    fn memory_in_use_bytes(&self) -> u64;

    /// Reads and decodes a movie, after waiting until there is memory for it. The gain must have the movie's size.
    fn load_movie<'a>(
        &'a self,
        source: MovieSource<'a>,
        gain: Option<&'a Arc<Image>>,
    ) -> Result<Box<dyn LoadedMovie + 'a>>;

    fn load_image<'a>(&self, image: Cow<'a, Image>) -> Result<Box<dyn LoadedImage + 'a>>;

    /// Tells whether images of this size may wait on the device for a later stage, beside the movies that it works on.
    fn has_room_to_keep(&self, _size: Size) -> bool {
        true
    }

    fn load_network(&self, layers: &[Layer], parameters: &[f32]) -> Result<Box<dyn LoadedNetwork>>;

    /// Applies a radial Fourier filter, whose entries lie at [`filter_frequency`](crate::summation::filter_frequency).
    fn filtered(&self, image: &Image, radial_filter: &[f32]) -> Result<Image>;

    /// Finds the classes and poses that fit each probe best.
    fn match_particles(&self, matching: &Matching) -> Result<Matches>;

    /// Sums each class's particles in their poses.
    fn sum_classes(&self, averaging: &Averaging) -> Result<Vec<Image>>;

    /// Reads particles' boxes, and turns them into samples of their spectra.
    fn sample_boxes(&self, sampling: &Sampling) -> Result<Vec<Vec<u32>>>;

    /// Fits each slice's pose to a map, starting from the pose that it has.
    fn fit_poses(&self, fitting: &Fitting) -> Result<Vec<Fit>>;

    /// Starts a back-projection from sums of zero.
    fn accumulator(&self, grid: Grid) -> Box<dyn Accumulator + '_>;

    fn spectrum(&self, image: &Image) -> Result<Spectrum>;

    /// Does as [`LoadedImage::resample`] does.
    fn resample(&self, image: &Image, size: Size) -> Result<Image> {
        self.load_image(Cow::Borrowed(image))?.resample(size)
    }

    /// Finds the best template at each pixel, row by row. The image counts as zero beyond its edges.
    fn match_templates(&self, image: &Image, templates: &Templates) -> Result<Vec<Match>>;

    /// Computes the mean power spectrum of the square tiles of side `tile` at these corners (x, y), each with its own
    /// mean subtracted.
    ///
    /// The result is the half plane, `tile / 2 + 1` wide (kx from 0) and `tile` high (ky in FFT order), scaled so that
    /// the power of white noise equals its variance.
    fn mean_power_spectrum(&self, image: &Image, tile: usize, corners: &[[usize; 2]]) -> Result<Image> {
        Ok(self
            .load_image(Cow::Borrowed(image))?
            .tile_power(tile, corners, &Bins::default())?
            .mean(tile, corners.len()))
    }
}
