//! The kernels on any GPU, through wgpu.

mod adapter;
mod align;
mod cut;
mod fft;
mod fft_lines;
mod images;
mod lane;
mod memory;
mod network;
mod particles;
mod slab;
mod steerable;
mod sums;
#[cfg(test)]
mod tests;
mod transfer;

use std::ops::Range;
use std::sync::{Arc, Mutex};

pub use adapter::list;
use nilas_formats::{Image, Movie, Size};

use self::align::GpuSpectra;
use self::fft::REAL_BYTES;
use self::lane::Lane;
use self::memory::Pool;
use self::slab::Frames;
use crate::cpu::fft::Spectrum;
use crate::matching::{Match, Templates};
use crate::network::{Layer, LoadedNetwork};
use crate::steerable::{Matches, Matching};
use crate::summation::{FILTER_LENGTH, Summation};
use crate::tiles::{TileCut, TileSpectra};
use crate::{Device, DeviceInfo, DeviceOptions, LoadedMovie, Repair, Result, TransferTimes, lock};

pub struct Gpu {
    info: DeviceInfo,
    lane: SharedLane,
    pool: Pool,
    times: Arc<Mutex<TransferTimes>>,
}

/// Threads take turns at the lane, one kernel call each. They must not be rayon's own: a call waits for rayon's
/// threads, which could meanwhile start another call and wait for the lane.
#[derive(Clone)]
struct SharedLane(Arc<Mutex<Lane>>);

impl SharedLane {
    /// Submits what `work` leaves recorded, so that a fault comes back to the call that caused it.
    fn with<T>(&self, work: impl FnOnce(&mut Lane) -> Result<T>) -> Result<T> {
        let mut lane = lock(&self.0);
        work(&mut lane).and_then(|value| lane.submit_any().map(|()| value)).inspect_err(|_| lane.recover())
    }
}

impl Gpu {
    pub fn open(id: &str, options: &DeviceOptions) -> Result<Self> {
        let (info, device, queue, caps) = adapter::open(id, options)?;
        let lane = Lane::new(info.name.clone(), device, queue, caps);
        Ok(Self {
            info,
            pool: lane.pool.clone(),
            times: lane.times.clone(),
            lane: SharedLane(Arc::new(Mutex::new(lane))),
        })
    }
}

impl Device for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn transfer_times(&self) -> TransferTimes {
        *lock(&self.times)
    }

    fn memory_in_use_bytes(&self) -> u64 {
        self.pool.held_bytes() as u64
    }

    fn load_movie<'a>(&'a self, movie: &'a Movie, gain: Option<&'a Arc<Image>>) -> Result<Box<dyn LoadedMovie + 'a>> {
        let frames = self.lane.with(|lane| {
            let spare_bytes = sums::overhead_bytes(lane, movie.size) + movie.size.area() * REAL_BYTES;
            Frames::load(lane, movie, gain, spare_bytes)
        })?;
        Ok(Box::new(GpuMovie { lane: &self.lane, frames }))
    }

    fn load_network(&self, layers: &[Layer], parameters: &[f32]) -> Result<Box<dyn LoadedNetwork>> {
        Ok(Box::new(network::GpuNetwork::load(&self.lane, layers, parameters)?))
    }

    fn filtered(&self, image: &Image, radial_filter: &[f32]) -> Result<Image> {
        self.lane.with(|lane| images::filter_and_crop(lane, image, radial_filter, image.size))
    }

    fn match_particles(&self, matching: &Matching) -> Result<Matches> {
        self.lane.with(|lane| steerable::match_particles(lane, matching))
    }

    fn spectrum(&self, image: &Image) -> Result<Spectrum> {
        self.lane.with(|lane| images::spectrum(lane, image))
    }

    fn resample(&self, image: &Image, size: Size) -> Result<Image> {
        self.lane.with(|lane| images::filter_and_crop(lane, image, &[1.0; FILTER_LENGTH], size))
    }

    fn match_templates(&self, image: &Image, templates: &Templates) -> Result<Vec<Match>> {
        self.lane.with(|lane| particles::match_templates(lane, image, templates))
    }

    fn cut_boxes(&self, image: &Image, corners: &[[i32; 2]], side: usize, cropped_side: usize) -> Result<Vec<Image>> {
        self.lane.with(|lane| particles::cut_boxes(lane, image, corners, side, cropped_side))
    }

    fn mean_power_spectrum(&self, image: &Image, tile: usize, corners: &[[usize; 2]]) -> Result<Image> {
        self.lane.with(|lane| images::mean_power_spectrum(lane, image, tile, corners))
    }
}

struct GpuMovie<'a> {
    lane: &'a SharedLane,
    frames: Frames<'a>,
}

impl LoadedMovie for GpuMovie<'_> {
    fn sum_frames(&mut self, frames: &[usize], rows: Range<usize>) -> Result<Image> {
        self.lane.with(|lane| sums::sum_frames(lane, &self.frames, frames, rows))
    }

    fn tile_spectra(&mut self, repair: &Repair, cut: &TileCut) -> Result<Box<dyn TileSpectra>> {
        let (groups, corners) = self.lane.with(|lane| {
            let corners = lane.table(&cut.patches)?;
            Ok((cut::tile_groups(lane, &mut self.frames, repair, cut, &corners)?, corners))
        })?;
        let (patch_count, frame_count) = (cut.patches.len(), cut.frames.len());
        Ok(Box::new(GpuSpectra { lane: self.lane.clone(), groups, corners, patch_count, frame_count }))
    }

    fn aligned_sums(&mut self, repair: &Repair, summation: &Summation) -> Result<Vec<Image>> {
        self.lane.with(|lane| sums::aligned_sums(lane, &mut self.frames, repair, summation))
    }
}
