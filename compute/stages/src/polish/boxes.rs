//! The particles' boxes in each frame of a movie, and their weighted sums.

use nilas_formats::{Image, Size};
use nilas_kernels::cpu::fft::{FftScratch, RealFft, Spectrum, index_of};
use nilas_kernels::tiles::{
    CorrelationMap, LANES, PATCH_SIDE, Patch, PatchCorner, Tile, TileFrame, TileLayout, TileSpectra, Weights,
    lane_frequency,
};
use nilas_kernels::{Device, Result};
use rayon::prelude::*;

use super::{Damage, MovieInput};
use crate::extract::normalised;
use crate::motion::{MotionError, Surveyed, patch_radius, survey};

/// The spectra of as many particles are cut at once as take the size of the movie, within these bounds. A device has
/// set that much aside for them.
const BATCH_BYTES: [usize; 2] = [128 << 20, 1 << 30];

/// A polished box has this side in the movie's pixels, and in its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PolishedSize {
    pub side: usize,
    pub cropped_side: usize,
}

impl PolishedSize {
    /// Comes as near to a box of this side and pixel size as whole patches and whole pixels of the movie allow.
    pub fn like(side: usize, pixel_size_a: f64, movie_pixel_size_a: f64) -> Self {
        let cropped_side = side.next_multiple_of(2 * PATCH_SIDE);
        let pairs = (cropped_side as f64 * pixel_size_a / movie_pixel_size_a / 2.0).round() as usize;
        Self { side: (2 * pairs).max(cropped_side), cropped_side }
    }

    pub fn pixel_size_a(self, movie_pixel_size_a: f64) -> f64 {
        movie_pixel_size_a * self.side as f64 / self.cropped_side as f64
    }
}

pub struct Boxes<'a> {
    pub movie: MovieInput<'a>,
    surveyed: Surveyed<'a>,
    frames: Vec<TileFrame>,
}

impl<'a> Boxes<'a> {
    pub fn open(device: &'a dyn Device, movie: MovieInput<'a>) -> std::result::Result<Self, MotionError> {
        let (surveyed, _) = survey(device, movie.source, movie.detector, movie.settings)?;
        if !movie.field.used_frames().eq(surveyed.exposure.frames.iter().copied()) {
            return Err(MotionError::InvalidInput("its usable frames are not those that were aligned".into()));
        }
        let in_pixels = |drift_a: f32| (f64::from(drift_a) / movie.settings.pixel_size_a).round() as i32;
        let frame =
            |(index, drift_a): (_, &Option<[f32; 2]>)| Some(TileFrame { index, offset: (*drift_a)?.map(in_pixels) });
        Ok(Self { movie, surveyed, frames: movie.field.drift_a.iter().enumerate().filter_map(frame).collect() })
    }

    pub fn length_a(&self) -> f64 {
        self.movie.size.side as f64 * self.movie.settings.pixel_size_a
    }

    /// Gives each frame's dose since the first, in e/Å².
    pub fn elapsed(&self) -> Vec<f64> {
        self.surveyed.exposure.elapsed()
    }

    /// Gives each frame's own dose, relative to the mean.
    pub fn relative_doses(&self) -> Vec<f64> {
        let doses = || self.frames.iter().map(|frame| self.movie.settings.frame_doses[frame.index]);
        let mean = doses().sum::<f64>() / self.frames.len() as f64;
        doses().map(|dose| dose / mean).collect()
    }

    pub fn into_frames_and_doses(self) -> (Vec<usize>, Vec<f64>) {
        (self.surveyed.exposure.frames, self.surveyed.exposure.doses)
    }

    /// Gives the patches that fill a polished box's spectrum, from the origin outwards.
    pub fn patches(&self) -> Vec<PatchCorner> {
        let reach = (self.movie.size.cropped_side / 2) as i32;
        let column = |kx| (-reach..reach).step_by(PATCH_SIDE).map(move |ky| [kx, ky]);
        let mut patches = Vec::from_iter((0..reach).step_by(PATCH_SIDE).flat_map(column));
        patches.sort_by(|a, b| patch_radius(*a).total_cmp(&patch_radius(*b)));
        patches
    }

    /// Gives the particles' indices in batches whose spectra of this many patches fit on a device.
    pub fn batches(&self, patch_count: usize) -> Vec<Vec<usize>> {
        let mut order = Vec::from_iter(0..self.movie.particles.len());
        order.sort_by_key(|&particle| (self.corner(particle)[1], self.corner(particle)[0]));
        let bytes = self.frames.len() * (patch_count * size_of::<Patch>()).max(size_of::<CorrelationMap>());
        let room = (self.movie.source.shape().bytes() as usize).clamp(BATCH_BYTES[0], BATCH_BYTES[1]);
        order.chunks((room / bytes).max(1)).map(<[usize]>::to_vec).collect()
    }

    fn corner(&self, particle: usize) -> [i32; 2] {
        self.movie.particles[particle].centre_px.map(|it| it.round() as i32 - self.movie.size.side as i32 / 2)
    }

    pub fn spectra(&mut self, batch: &[usize], patches: &[PatchCorner]) -> Result<Box<dyn TileSpectra>> {
        let (Size { width, height }, side) = (self.movie.source.shape().size, self.movie.size.side);
        let tile = |&particle: &usize| {
            let ([left, top], inner) = (self.corner(particle), side.min(width).min(height));
            let inside = [left.clamp(0, (width - inner) as i32), top.clamp(0, (height - inner) as i32)];
            Tile { corner: [left, top], brightness: self.surveyed.inspection.brightness(inside, inner) }
        };
        let layout = TileLayout {
            taper: vec![1.0; side],
            tiles: batch.iter().map(tile).collect(),
            frames: self.frames.clone(),
            patches: patches.to_vec(),
        };
        self.surveyed.loaded.tile_spectra(&self.surveyed.inspection.repair, &layout)
    }

    /// Gives a batch's displacements within its tiles: the movie's motion at each molecule, plus what `further_a`
    /// gives for a particle and a frame.
    pub fn displacements(&self, batch: &[usize], further_a: impl Fn(usize, usize) -> [f32; 2]) -> Vec<[f32; 2]> {
        let (Size { width, height }, pixel_size_a) = (self.movie.source.shape().size, self.movie.settings.pixel_size_a);
        let mut displacements = Vec::with_capacity(batch.len() * self.frames.len());
        for &particle in batch {
            let ([x, y], centre_px) = (self.centre_a(particle), self.movie.particles[particle].centre_px);
            let position = [x / width as f64, y / height as f64].map(|it| (it / pixel_size_a) as f32);
            let track_a = self.movie.field.track_a(position);
            displacements.extend(self.frames.iter().enumerate().map(|(at, frame)| {
                let further_a = further_a(particle, at);
                [0, 1].map(|axis| {
                    let moved_px = f64::from(track_a[frame.index][axis] + further_a[axis]) / pixel_size_a;
                    let rounding_px = centre_px[axis] - centre_px[axis].round() - f64::from(frame.offset[axis]);
                    ((moved_px + rounding_px) / self.movie.size.side as f64) as f32
                })
            }));
        }
        displacements
    }

    /// Gives the place of a particle's molecule in the frame.
    pub fn centre_a(&self, particle: usize) -> [f64; 2] {
        let (particle, pixel_size_a) = (&self.movie.particles[particle], self.movie.settings.pixel_size_a);
        [0, 1].map(|axis| particle.centre_px[axis] * pixel_size_a - f64::from(particle.pose.origin_a[axis]))
    }

    /// Sums each particle's frames along its track. It gives the indices of those that are not blank, and their boxes.
    pub fn sum(&mut self, tracks_a: &[Vec<[f32; 2]>], damage: &Damage) -> Result<(Vec<usize>, Vec<Image>)> {
        let (patches, elapsed, side) = (self.patches(), self.elapsed(), self.movie.size.cropped_side);
        let (length_a, voltage_kv) = (self.length_a(), self.movie.settings.voltage_kv);
        let of_patch = |&corner: &PatchCorner| damage.weights(&elapsed, patch_radius(corner) / length_a, voltage_kv);
        let weights = Weights {
            damage: patches.par_iter().flat_map_iter(of_patch).map(|weight| weight as f32).collect(),
            likelihood: vec![[0.0; LANES]; patches.len()],
        };
        let (fft, mut boxes) = (RealFft::new(Size::square(side)), Vec::new());
        for batch in self.batches(patches.len()) {
            let displacements = self.displacements(&batch, |particle, frame| tracks_a[particle][frame]);
            let sums = self.spectra(&batch, &patches)?.sums(&weights, &displacements)?;
            let images = sums.par_chunks(patches.len()).map(|sum| image_of(sum, &patches, &fft, side));
            boxes.par_extend(batch.into_par_iter().zip(images));
        }
        boxes.sort_by_key(|(particle, _)| *particle);
        let (indices, images) = boxes.into_iter().unzip();
        Ok(normalised(indices, images, side, self.movie.contrast))
    }
}

fn image_of(sum: &[Patch], corners: &[PatchCorner], fft: &RealFft, side: usize) -> Image {
    let (mut spectrum, mut image) = (Spectrum::zeros(Size::square(side)), Image::zeros(Size::square(side)));
    for (patch, &corner) in sum.iter().zip(corners) {
        for lane in 0..LANES {
            let [kx, ky] = lane_frequency(corner, lane);
            let value = &mut spectrum.values[kx as usize * side + index_of(ky as isize, side)];
            (value.re, value.im) = (patch.re[lane], patch.im[lane]);
        }
    }
    fft.inverse_serial(&mut spectrum.values, &mut image.pixels, (side as f32).powi(-2), &mut FftScratch::default());
    image
}
