//! Implements the kernels on the CPU, with rayon, rustfft, and SIMD instructions that are chosen at run time.

mod align;
mod averaging;
mod blocks;
mod boxes;
mod cut;
pub mod fft;
mod frames;
mod image;
mod matching;
mod network;
mod outliers;
mod pool;
mod power;
pub mod sampling;
pub(crate) mod slices;
mod steerable;
mod sums;
mod warp;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use nilas_formats::{Image, Movie};

use self::fft::Spectrum;
use self::frames::Frames;
use self::image::CpuImage;
use self::pool::Pool;
use crate::averaging::Averaging;
use crate::host::{HostMovie, HostMoviePool};
use crate::image::LoadedImage;
use crate::matching::{Match, Templates};
use crate::network::{Layer, LoadedNetwork};
use crate::profile::Microbenchmark;
use crate::sampling::Sampling;
use crate::slices::{Accumulator, Fit, Fitting, Grid};
use crate::steerable::{Matches, Matching};
use crate::summation::{Summation, filter_frequency};
use crate::tiles::{TileLayout, TileSpectra};
use crate::{Device, DeviceInfo, DeviceKind, LoadTimes, LoadedMovie, MovieSource, Repair, Result, lock};

pub(crate) const ID: &str = "cpu";

/// As a [`Device`], the CPU computes on rayon's current thread pool.
pub struct Cpu {
    info: DeviceInfo,
    pool: Pool,
    host_movies: HostMoviePool,
    /// This lock is held during a summation, so that only one movie at a time needs its large buffers.
    summing: Mutex<()>,
}

impl Default for Cpu {
    fn default() -> Self {
        let backend = format!("{} threads, {}", rayon::current_num_threads(), instruction_set());
        let name = format!("CPU ({})", std::env::consts::ARCH);
        let info = DeviceInfo { id: ID.into(), name, kind: DeviceKind::Cpu, backend, memory_bytes: None };
        Self { info, pool: Pool::default(), host_movies: HostMoviePool::default(), summing: Mutex::default() }
    }
}

/// Names the widest SIMD instruction set that the processor has, which is the one that the kernels use.
fn instruction_set() -> String {
    let level = format!("{:?}", fearless_simd::Level::new());
    level.chars().take_while(|letter| *letter != '(').collect::<String>().to_uppercase()
}

impl Device for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// A second movie uses the cores that the first leaves idle while it is read and during its serial steps.
    fn max_concurrent_movies(&self) -> usize {
        2
    }

    fn memory_in_use_bytes(&self) -> u64 {
        self.pool.allocated_bytes() as u64
    }

    fn run_microbenchmark(&self, microbenchmark: Microbenchmark) -> Result<()> {
        if let Microbenchmark::ForwardFft { size, repeats } = microbenchmark {
            let (mut pixels, mut floats) =
                (self.pool.take(size.area()), self.pool.take((size.width + 2) / 2 * 2 * size.height));
            pixels.fill(1.0);
            (0..repeats).for_each(|_| fft::RealFft::new(size).forward(&pixels, bytemuck::cast_slice_mut(&mut floats)));
        }
        Ok(())
    }

    fn load_movie<'a>(
        &'a self,
        source: MovieSource<'a>,
        gain: Option<&'a Arc<Image>>,
    ) -> Result<Box<dyn LoadedMovie + 'a>> {
        let mut times = LoadTimes::default();
        let movie = self.host_movies.read(source, &mut times)?;
        Ok(Box::new(CpuMovie { cpu: self, movie, gain: gain.map(Arc::as_ref), times }))
    }

    fn load_image<'a>(&self, image: Cow<'a, Image>) -> Result<Box<dyn LoadedImage + 'a>> {
        Ok(Box::new(CpuImage(image)))
    }

    fn load_network(&self, layers: &[Layer], parameters: &[f32]) -> Result<Box<dyn LoadedNetwork>> {
        Ok(Box::new(network::CpuNetwork::new(layers, parameters)))
    }

    fn filtered(&self, image: &Image, radial_filter: &[f32]) -> Result<Image> {
        let (mut spectrum, step) = (Spectrum::of(image), filter_frequency(1) as f32);
        spectrum.map(|kx, ky, value| value * radial_filter[((kx * kx + ky * ky).sqrt() / step + 0.5) as usize]);
        Ok(spectrum.into_image())
    }

    fn match_particles(&self, matching: &Matching) -> Result<Matches> {
        Ok(steerable::match_particles(matching))
    }

    fn sum_classes(&self, averaging: &Averaging) -> Result<Vec<Image>> {
        Ok(averaging::sum_classes(averaging))
    }

    fn sample_boxes(&self, sampling: &Sampling) -> Result<Vec<Vec<u32>>> {
        sampling::sample_boxes(sampling)
    }

    fn fit_poses(&self, fitting: &Fitting) -> Result<Vec<Fit>> {
        Ok(slices::fit_poses(fitting))
    }

    fn accumulator(&self, grid: Grid) -> Box<dyn Accumulator + '_> {
        Box::new(slices::CpuAccumulator { grid, sums: bytemuck::zeroed_vec(grid.voxels()) })
    }

    fn spectrum(&self, image: &Image) -> Result<Spectrum> {
        Ok(Spectrum::of(image))
    }

    fn match_templates(&self, image: &Image, templates: &Templates) -> Result<Vec<Match>> {
        Ok(matching::match_templates(image, templates))
    }
}

struct CpuMovie<'a> {
    cpu: &'a Cpu,
    movie: HostMovie<'a>,
    gain: Option<&'a Image>,
    times: LoadTimes,
}

impl CpuMovie<'_> {
    fn frames(&self) -> Frames<'_> {
        Frames { movie: &self.movie, gain: self.gain }
    }
}

impl LoadedMovie for CpuMovie<'_> {
    fn load_times(&self) -> LoadTimes {
        self.times
    }

    fn every_nth_row(&mut self, frames: Range<usize>, step: usize) -> Result<Movie> {
        Ok(self.movie.every_nth_row(frames, step))
    }

    fn sum_frames(&mut self, frames: &[usize], rows: Range<usize>) -> Result<Box<dyn LoadedImage>> {
        Ok(CpuImage::owning(self.frames().sum(frames, rows)))
    }

    fn tile_spectra(&mut self, repair: &Repair, cut: &TileLayout) -> Result<Box<dyn TileSpectra>> {
        Ok(Box::new(cut::tile_spectra(&self.frames(), repair, cut, &self.cpu.pool)))
    }

    fn aligned_sums(&mut self, repair: &Repair, summation: &Summation) -> Result<Vec<Box<dyn LoadedImage>>> {
        let _guard = lock(&self.cpu.summing);
        let sums = sums::aligned_sums(&self.frames(), repair, summation, &self.cpu.pool);
        Ok(sums.into_iter().map(CpuImage::owning).collect())
    }
}
