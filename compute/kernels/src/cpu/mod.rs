//! The kernels on the CPU: rayon, rustfft, and SIMD chosen at run time.

mod align;
mod boxes;
mod cut;
pub mod fft;
mod frames;
mod matching;
mod network;
mod pool;
pub(crate) mod power;
mod steerable;
mod sums;
mod warp;

use std::ops::Range;
use std::sync::Arc;

use nilas_formats::{Image, Movie, Size};

use self::fft::Spectrum;
use self::frames::Frames;
use self::pool::Pool;
use crate::matching::{Match, Templates};
use crate::network::{Layer, LoadedNetwork};
use crate::steerable::{Matches, Matching};
use crate::summation::{Summation, filter_frequency};
use crate::tiles::{TileCut, TileSpectra};
use crate::{Device, DeviceInfo, DeviceKind, LoadedMovie, Repair, Result};

pub(crate) const ID: &str = "cpu";

/// Computes on rayon's current thread pool.
pub struct Cpu {
    info: DeviceInfo,
    pool: Pool,
}

impl Default for Cpu {
    fn default() -> Self {
        let backend = format!("{} threads", rayon::current_num_threads());
        let name = format!("CPU ({})", std::env::consts::ARCH);
        let info = DeviceInfo { id: ID.into(), name, kind: DeviceKind::Cpu, backend, memory_bytes: None };
        Self { info, pool: Pool::default() }
    }
}

impl Device for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn memory_in_use_bytes(&self) -> u64 {
        self.pool.held_bytes() as u64
    }

    fn load_movie<'a>(&'a self, movie: &'a Movie, gain: Option<&'a Arc<Image>>) -> Result<Box<dyn LoadedMovie + 'a>> {
        Ok(Box::new(CpuMovie { frames: Frames { movie, gain: gain.map(Arc::as_ref) }, pool: &self.pool }))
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

    fn spectrum(&self, image: &Image) -> Result<Spectrum> {
        Ok(Spectrum::of(image))
    }

    fn resample(&self, image: &Image, size: Size) -> Result<Image> {
        let mut kept =
            Spectrum { size: image.size, values: vec![Default::default(); (size.width / 2 + 1) * image.size.height] };
        fft::RealFft::new(image.size).forward(&image.pixels, &mut kept.values);
        Ok(kept.cropped(size).into_image())
    }

    fn match_templates(&self, image: &Image, templates: &Templates) -> Result<Vec<Match>> {
        Ok(matching::match_templates(image, templates))
    }

    fn cut_boxes(&self, image: &Image, corners: &[[i32; 2]], side: usize, cropped_side: usize) -> Result<Vec<Image>> {
        Ok(boxes::cut_boxes(image, corners, side, cropped_side))
    }

    fn mean_power_spectrum(&self, image: &Image, tile: usize, corners: &[[usize; 2]]) -> Result<Image> {
        Ok(power::mean_power_spectrum(image, tile, corners))
    }
}

struct CpuMovie<'a> {
    frames: Frames<'a>,
    pool: &'a Pool,
}

impl LoadedMovie for CpuMovie<'_> {
    fn sum_frames(&mut self, frames: &[usize], rows: Range<usize>) -> Result<Image> {
        Ok(self.frames.sum(frames, rows))
    }

    fn tile_spectra(&mut self, repair: &Repair, cut: &TileCut) -> Result<Box<dyn TileSpectra>> {
        Ok(Box::new(cut::tile_spectra(&self.frames, repair, cut, self.pool)))
    }

    fn aligned_sums(&mut self, repair: &Repair, summation: &Summation) -> Result<Vec<Image>> {
        Ok(sums::aligned_sums(&self.frames, repair, summation, self.pool))
    }
}
