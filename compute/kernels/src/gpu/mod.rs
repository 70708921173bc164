//! Implements the kernels on any GPU, through wgpu.

mod accumulator;
mod adapter;
mod align;
mod allocation;
mod averaging;
mod command;
mod context;
mod cut;
mod decode;
mod device_cache;
mod driver;
mod fft;
mod fft_lines;
mod frames;
mod image;
mod memory;
mod microbenchmarks;
mod network;
mod particles;
mod pipelines;
mod resident;
mod sampling;
mod slab;
mod slices;
mod spectra;
mod steerable;
mod stream;
mod stream_pool;
mod sums;
#[cfg(test)]
mod tests;
mod timing;
mod transfer;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

pub use adapter::list;
use nilas_formats::images::MovieShape;
use nilas_formats::{Image, Movie, Size};

use self::adapter::Caps;
use self::align::GpuSpectra;
use self::context::Context;
use self::fft::REAL_BYTES;
use self::frames::Frames;
use self::image::GpuImage;
use self::stream_pool::StreamPool;
use crate::averaging::Averaging;
use crate::cpu::fft::Spectrum;
use crate::host::HostMoviePool;
use crate::image::LoadedImage;
use crate::matching::{Match, Templates};
use crate::network::{Layer, LoadedNetwork};
use crate::profile::{Microbenchmark, ShaderTime};
use crate::sampling::Sampling;
use crate::semaphore::Permit;
use crate::slices::{Accumulator, Fit, Fitting, Grid};
use crate::steerable::{Matches, Matching};
use crate::summation::Summation;
use crate::tiles::{TileLayout, TileSpectra};
use crate::{Device, DeviceInfo, DeviceOptions, LoadTimes, LoadedMovie, MovieSource, Repair, Result, lock};

/// Several movies are in flight, so that while one is read, others are aligned, summed and copied back.
const MAX_MOVIES_AT_ONCE: usize = 8;
/// An image may wait for a later stage if it takes at most the budget divided by this. Three for each movie in flight
/// then fit in the part of the card's memory that lies beyond the budget.
const KEPT_IMAGE_DIVISOR: usize = 64;

pub struct Gpu {
    info: DeviceInfo,
    streams: StreamPool,
    host_movies: HostMoviePool,
}

impl Gpu {
    pub fn open(id: &str, options: &DeviceOptions) -> Result<Self> {
        Self::open_with(id, options, |_| ())
    }

    fn open_with(id: &str, options: &DeviceOptions, adjust: impl FnOnce(&mut Caps)) -> Result<Self> {
        let (info, device, queue, mut caps) = adapter::open(id, options)?;
        adjust(&mut caps);
        let streams = StreamPool::new(Context::new(info.clone(), device, queue), caps);
        Ok(Self { info, streams, host_movies: HostMoviePool::default() })
    }

    /// Estimates the GPU memory that a movie needs: its frames, as much again for their tiles' spectra, the images of a
    /// summation, and slabs and scratch space.
    fn working_bytes(&self, shape: MovieShape) -> u64 {
        2 * shape.bytes() + (12 * shape.size.area() * REAL_BYTES + 4 * self.streams.caps.piece_bytes) as u64
    }
}

impl Device for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn max_concurrent_movies(&self) -> usize {
        StreamPool::count(&self.streams.caps).clamp(2, MAX_MOVIES_AT_ONCE)
    }

    fn memory_in_use_bytes(&self) -> u64 {
        self.streams.context.pool.allocated_bytes() as u64
    }

    fn time_shaders(&self, is_on: bool) -> Vec<ShaderTime> {
        std::mem::replace(&mut *lock(&self.streams.context.times), is_on.then(Vec::new)).unwrap_or_default()
    }

    fn run_microbenchmark(&self, microbenchmark: Microbenchmark) -> Result<()> {
        self.streams.with(|stream| match microbenchmark {
            Microbenchmark::Wait => stream.finish(),
            Microbenchmark::Copy { repeats } => microbenchmarks::copy(stream, repeats),
            Microbenchmark::MultiplyAdd { groups } => microbenchmarks::multiply_add(stream, groups),
            Microbenchmark::ForwardFft { size, repeats } => microbenchmarks::forward_ffts(stream, size, repeats),
        })
    }

    fn load_movie<'a>(
        &'a self,
        source: MovieSource<'a>,
        gain: Option<&'a Arc<Image>>,
    ) -> Result<Box<dyn LoadedMovie + 'a>> {
        let requested = Instant::now();
        let permit = self.streams.semaphore.acquire(self.working_bytes(source.shape()), || source.prefetch());
        let waiting = requested.elapsed();
        let mut frames = Frames::load(&self.streams, &self.host_movies, source, gain)?;
        frames.times.waiting += waiting;
        Ok(Box::new(GpuMovie { streams: &self.streams, frames, _permit: permit }))
    }

    fn load_image<'a>(&self, image: Cow<'a, Image>) -> Result<Box<dyn LoadedImage + 'a>> {
        Ok(GpuImage::boxed(&self.streams, self.streams.with(|stream| stream.uploaded(&image.pixels))?, image.size))
    }

    fn has_room_to_keep(&self, size: Size) -> bool {
        size.area() * REAL_BYTES <= self.streams.caps.budget_bytes / KEPT_IMAGE_DIVISOR
    }

    fn load_network(&self, layers: &[Layer], parameters: &[f32]) -> Result<Box<dyn LoadedNetwork>> {
        Ok(Box::new(network::GpuNetwork::load(&self.streams, layers, parameters)?))
    }

    fn filtered(&self, image: &Image, radial_filter: &[f32]) -> Result<Image> {
        self.streams.with(|stream| {
            let pixels = stream.uploaded(&image.pixels)?;
            spectra::filter_and_crop(stream, (pixels, image.size), radial_filter, image.size)
        })
    }

    fn match_particles(&self, matching: &Matching) -> Result<Matches> {
        self.streams.with(|stream| steerable::match_particles(stream, matching))
    }

    fn sum_classes(&self, averaging: &Averaging) -> Result<Vec<Image>> {
        self.streams.with(|stream| averaging::sum_classes(stream, averaging))
    }

    fn sample_boxes(&self, work: &Sampling) -> Result<Vec<Vec<u32>>> {
        if sampling::is_worth_compiling_for(work) {
            self.streams.with(|stream| sampling::sample_boxes(stream, work))
        } else {
            crate::cpu::sampling::sample_boxes(work)
        }
    }

    /// A map that the GPU cannot hold is fitted to on the CPU.
    fn fit_poses(&self, fitting: &Fitting) -> Result<Vec<Fit>> {
        if slices::holds_map(&self.streams.caps, fitting) {
            self.streams.with(|stream| slices::fit_poses(stream, fitting))
        } else {
            Ok(crate::cpu::slices::fit_poses(fitting))
        }
    }

    fn accumulator(&self, grid: Grid) -> Box<dyn Accumulator + '_> {
        Box::new(accumulator::GpuAccumulator::new(&self.streams, grid))
    }

    fn spectrum(&self, image: &Image) -> Result<Spectrum> {
        self.streams.with(|stream| spectra::spectrum(stream, image))
    }

    fn match_templates(&self, image: &Image, templates: &Templates) -> Result<Vec<Match>> {
        self.streams.with(|stream| particles::match_templates(stream, image, templates))
    }
}

struct GpuMovie<'a> {
    streams: &'a StreamPool,
    frames: Frames<'a>,
    _permit: Permit<'a>,
}

impl LoadedMovie for GpuMovie<'_> {
    fn load_times(&self) -> LoadTimes {
        self.frames.times
    }

    fn every_nth_row(&mut self, frames: Range<usize>, step: usize) -> Result<Movie> {
        self.streams.with(|stream| self.frames.every_nth_row(stream, frames, step))
    }

    fn sum_frames(&mut self, frames: &[usize], rows: Range<usize>) -> Result<Box<dyn LoadedImage>> {
        let size = Size::new(self.frames.shape.size.width, rows.len());
        let sum = self.streams.with(|stream| sums::sum_frames(stream, &self.frames, frames, rows))?;
        Ok(GpuImage::boxed(self.streams, sum, size))
    }

    fn tile_spectra(&mut self, repair: &Repair, cut: &TileLayout) -> Result<Box<dyn TileSpectra>> {
        let (groups, corners) = self.streams.with(|stream| {
            let corners = stream.table(&cut.patches)?;
            Ok((cut::tile_groups(stream, &mut self.frames, repair, cut, &corners)?, corners))
        })?;
        let (patch_count, frame_count) = (cut.patches.len(), cut.frames.len());
        Ok(Box::new(GpuSpectra { streams: self.streams.clone(), groups, corners, patch_count, frame_count }))
    }

    fn aligned_sums(&mut self, repair: &Repair, summation: &Summation) -> Result<Vec<Box<dyn LoadedImage>>> {
        let sums = self.streams.with(|stream| sums::aligned_sums(stream, &mut self.frames, repair, summation))?;
        Ok(sums
            .into_iter()
            .zip(&summation.outputs)
            .map(|(sum, it)| GpuImage::boxed(self.streams, sum, it.size))
            .collect())
    }
}
