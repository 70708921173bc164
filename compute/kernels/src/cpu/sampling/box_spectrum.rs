//! The spectrum of a particle's box, and the level of its noise. The shaders are `pad.wgsl` and `level.wgsl`.

use nilas_formats::{Image, Size};

use crate::cpu::fft::{FftScratch, RealFft, Spectrum, frequency};
use crate::sampling::NoiseModel;
use crate::transfer::Transfer;

/// This is the Fourier transform of one box, divided by its number of pixels.
pub struct BoxSpectrum {
    pub(super) spectrum: Spectrum,
    pub(super) extent_a: f32,
    /// The image fills this share of the box's area.
    filled: f32,
}

impl BoxSpectrum {
    pub fn new(image: &Image, pixel_size_a: f64) -> Self {
        Self::padded(image, pixel_size_a, image.size.width, image.size.width / 2 + 1)
    }

    /// The image is put in the middle of a box of this side, on the level of its own edge. Only this many values of kx
    /// are computed.
    pub(super) fn padded(image: &Image, pixel_size_a: f64, side: usize, columns: usize) -> Self {
        let (own, size) = (image.size.width, Size::square(side));
        let edge = (0..own).map(|at| image.at(at, 0) + image.at(at, own - 1) + image.at(0, at) + image.at(own - 1, at));
        let (level, first, scale) =
            (edge.sum::<f32>() / (4 * own) as f32, side / 2 - own / 2, 1.0 / size.area() as f32);
        let (mut pixels, mut spectrum) =
            (vec![0.0; size.area()], Spectrum { size, values: bytemuck::zeroed_vec(columns * side) });
        for (to, from) in pixels.chunks_mut(side).skip(first).zip(image.pixels.chunks(own)) {
            to[first..].iter_mut().zip(from).for_each(|(to, from)| *to = (from - level) * scale);
        }
        RealFft::new(size).forward_serial(&pixels, &mut spectrum.values, &mut FftScratch::default());
        Self { spectrum, extent_a: (side as f64 * pixel_size_a) as f32, filled: image.size.area() as f32 * scale }
    }

    /// Gives the frequency (kx, ky) in 1/Å and the power density of each coefficient below Nyquist along both axes.
    pub fn densities(&self) -> impl Iterator<Item = ([f32; 2], f32)> {
        let (side, per_a, area) =
            (self.spectrum.size.height, self.extent_a.recip(), self.extent_a.powi(2) / self.filled);
        self.spectrum.values.chunks(side).take(side.div_ceil(2)).enumerate().flat_map(move |(x, column)| {
            let k = move |y| [x as f32 * per_a, frequency(y, side) as f32 * per_a];
            column.iter().enumerate().map(move |(y, value)| (k(y), value.norm_sqr() * area))
        })
    }

    /// Returns the number by which a box is divided, so that all boxes have the same noise.
    pub fn level(&self, noise: &NoiseModel, transfer: &Transfer) -> f32 {
        let (side, per_a) = (self.spectrum.size.height, self.extent_a.recip());
        let (mut sum, mut count) = (0.0, 0.0);
        for (x, column) in self.spectrum.values.chunks(side).take(side.div_ceil(2)).enumerate() {
            let first_beyond = |limit: f32| ((limit / per_a).powi(2) - (x * x) as f32).max(0.0).sqrt().ceil() as usize;
            for y in first_beyond(noise.level_band.start)..first_beyond(noise.level_band.end).min(side.div_ceil(2)) {
                // The making of a premultiplied stack has multiplied the noise by the CTF too.
                let filter =
                    |y: f32| if transfer.is_premultiplied { transfer.at(x as f32 * per_a, y * per_a).1 } else { 1.0 };
                let (power, gain) =
                    if y == 0 { (0.0, 0.0) } else { (column[side - y].norm_sqr(), filter(-(y as f32))) };
                (sum, count) = (sum + (column[y].norm_sqr() + power), count + (filter(y as f32) + gain));
            }
        }
        let sum = sum * self.extent_a.powi(2) / self.filled;
        (sum / count).sqrt().max(f32::MIN_POSITIVE)
    }
}
