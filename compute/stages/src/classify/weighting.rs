//! Turns a particle's image into the input of the likelihood: its spectrum, multiplied by its CTF and divided by the
//! noise power.

use std::f32::consts::TAU;
use std::sync::Arc;

use nilas_formats::{Image, Result, Size};
use nilas_kernels::averaging::indices_of;
use nilas_kernels::cpu::fft::{FftScratch, RealFft};
use nilas_kernels::lanes::sine;
use nilas_kernels::steerable::MirroredPair;
use num_complex::Complex32;
use rayon::prelude::*;

use super::frame::{Frame, SearchSpace, USUAL_LEVEL};
use super::lattice::Lattice;
use super::particles::{Group, Particles};
use crate::Contrast;
use crate::optics::{Ctf, Defocus};

/// The background starts at this fraction of the box size from the centre, as in RELION.
pub const BACKGROUND_RADIUS: f64 = 0.375;
/// The noise power has this floor, as a fraction of its maximum. Filtered or masked images may have no noise on some
/// rings.
const MIN_NOISE: f32 = 1e-5;
/// The scale of an optics group is measured on this many particles, which gives it to a part in a few hundred.
const GROUP_SAMPLE: usize = 64;

pub struct WeightedParticle {
    /// The particle's spectrum has been multiplied by the CTF and divided by the noise power.
    pub spectrum: Vec<MirroredPair>,
    /// Each entry is the mean of CTF² / noise on one ring.
    pub ring_weights: Vec<f32>,
}

/// Reads particles and computes their spectra, up to a given number of rings.
#[derive(Clone)]
pub struct ParticleReader<'a> {
    particles: &'a Particles,
    frame: &'a Frame,
    lattice: &'a Lattice,
    rings: usize,
    /// Each optics group's normalised images are multiplied by its factor.
    gains: Vec<f32>,
    /// Each optics group has an FFT of the field of view at that group's pixel size.
    ffts: Vec<Arc<RealFft>>,
}

impl<'a> ParticleReader<'a> {
    /// Makes a reader of all rings. Every optics group is scaled to match the first one's power in the last octave of
    /// the search. Different pixel sizes hold different bands of noise, and without this the classes would sort the
    /// particles by group.
    pub fn new(particles: &'a Particles, space: &'a SearchSpace) -> Result<Self> {
        let (SearchSpace { frame, lattice, .. }, listed) = (space, &particles.set);
        let mut samples = vec![Vec::new(); particles.groups.len()];
        for (particle, row) in (0..listed.len()).map(|particle| (particle, listed.get(particle))) {
            if samples[row.optics].len() < GROUP_SAMPLE {
                samples[row.optics].push(particle);
            }
        }
        let gains = vec![1.0; samples.len()];
        let fft = |group: &Group| Arc::new(RealFft::new(Size::square(frame.field_px(group.pixel_size_a))));
        let ffts = particles.groups.iter().map(fft).collect();
        let plain = Self { particles, frame, lattice, rings: space.basis(USUAL_LEVEL).rings, gains, ffts };
        let power = |sample: &Vec<usize>| Ok(plain.power(sample)?[plain.rings / 2..].iter().sum());
        let powers = samples.par_iter().map(power).collect::<Result<Vec<f32>>>()?;
        let gains = powers.iter().map(|power| (powers[listed.get(0).optics] / power).sqrt()).collect();
        Ok(Self { rings: lattice.rings.len(), gains, ..plain })
    }

    pub fn up_to(&self, rings: usize) -> Self {
        Self { rings, ..self.clone() }
    }

    /// Makes a reader that gives bright protein from images with this contrast.
    pub fn with_contrast(mut self, contrast: Contrast) -> Self {
        self.gains.iter_mut().for_each(|gain| *gain = gain.copysign(contrast.sign()));
        self
    }

    /// Estimates the noise power on each ring. Where the particles' power exceeds its median over the searched rings,
    /// part of the excess is signal that the classes will explain, and part is junk, neighbours and variation between
    /// views that they will not. The geometric mean of power and median is the compromise.
    pub fn noise(&self, sample: &[usize], searched_rings: usize) -> Result<Vec<f32>> {
        let power = self.power(sample)?;
        let median = *power[..searched_rings].to_vec().select_nth_unstable_by(searched_rings / 2, f32::total_cmp).1;
        Ok(power.into_iter().map(|power| power.min((power * median).sqrt())).collect())
    }

    /// Returns the mean power of these particles on each ring.
    fn power(&self, sample: &[usize]) -> Result<Vec<f32>> {
        let each = self.particles.map(sample, |particle, image| {
            let spectrum = self.spectrum(particle, image);
            let power = |point: usize| (spectrum[point][0].norm_sqr() + spectrum[point][1].norm_sqr()) / 2.0;
            let is_premultiplied = self.particles.group_of(particle).is_premultiplied;
            let gains = if is_premultiplied { self.ctf_power(&self.ctf(particle)) } else { vec![1.0; self.rings] };
            [self.lattice.ring_means(self.rings, power), gains]
        })?;
        let total = |part: usize, ring: usize| each.iter().map(|particle| particle[part][ring]).sum::<f32>();
        let noise: Vec<_> =
            (0..self.rings).map(|ring| total(0, ring) / total(1, ring).max(f32::MIN_POSITIVE)).collect();
        let min_noise = MIN_NOISE * noise.iter().copied().fold(1.0, f32::max);
        Ok(noise.into_iter().map(|noise| noise.max(min_noise)).collect())
    }

    pub fn weighted(&self, particles: &[usize], noise: &[f32]) -> Result<Vec<WeightedParticle>> {
        self.particles.map(particles, |particle, image| {
            let (mut spectrum, ctf) = (self.spectrum(particle, image), self.ctf(particle));
            if !self.particles.group_of(particle).is_premultiplied {
                spectrum.as_flattened_mut().iter_mut().zip(ctf.as_flattened()).for_each(|(value, ctf)| *value *= ctf);
            }
            self.lattice.filter(&mut spectrum, noise[..self.rings].iter().map(|noise| noise.recip()));
            let ring_weights = self.ctf_power(&ctf).iter().zip(noise).map(|(power, noise)| power / noise).collect();
            WeightedParticle { spectrum, ring_weights }
        })
    }

    /// Returns the spectrum of a particle in the common field of view, centred by the origin that the STAR file gives.
    fn spectrum(&self, particle: usize, image: Image) -> Vec<MirroredPair> {
        let group = self.particles.set.get(particle).optics;
        let side = self.frame.field_px(self.particles.groups[group].pixel_size_a);
        let (image, points) = (with_side(normalised(image), side), self.lattice.points_of(self.rings));
        let columns = self.lattice.rings[self.rings - 1].radius as usize + 2;
        let mut plane = vec![Complex32::ZERO; columns.min(side / 2 + 1) * side];
        self.ffts[group].forward_serial(&image.pixels, &mut plane, &mut FftScratch::default());
        let [along_x, along_y] = self.particles.origin_a(particle).map(|origin_a| {
            let centre = (side / 2) as f32 / side as f32 - origin_a / self.frame.field_a() as f32;
            (0..columns).map(|cycles| Complex32::cis(TAU * (cycles as f32 * centre).fract())).collect::<Vec<_>>()
        });
        let scale = self.gains[group] / side as f32;
        let centred = |&point: &[u32; 2]| {
            let [above, below] = indices_of(point, side).map(|index| plane[index]);
            let (x, y) = (along_x[point[0] as usize] * scale, along_y[point[1] as usize]);
            [above * x * y, below * x * y.conj()]
        };
        points.iter().map(centred).collect()
    }

    /// Returns the particle's CTF at each lattice point and at its mirror image.
    fn ctf(&self, particle: usize) -> Vec<[f32; 2]> {
        let (group, listed) = (self.particles.group_of(particle), self.particles.set.get(particle));
        let points = self.lattice.points_of(self.rings);
        let Some(optics) = group.optics else { return vec![[1.0; 2]; points.len()] };
        let defocus = Defocus {
            u_a: listed.defocus_u_a.into(),
            v_a: listed.defocus_v_a.into(),
            angle_deg: listed.defocus_angle_deg.into(),
            phase_shift_deg: listed.phase_shift_deg.into(),
        };
        let (ctf, unit) = (Ctf::new(&optics, &defocus), 1.0 / self.frame.field_a() as f32);
        let phases = |point: &[u32; 2]| {
            let [kx, ky] = point.map(|cycles| cycles as i32 as f32 * unit);
            [ctf.phase(kx, ky), ctf.phase(kx, -ky)]
        };
        let mut values: Vec<_> = points.iter().map(phases).collect();
        values.as_flattened_mut().iter_mut().for_each(|value| *value = sine(*value));
        if group.is_phase_flipped {
            values.as_flattened_mut().iter_mut().for_each(|value| *value = value.abs());
        }
        for ring in &self.lattice.rings[..self.rings] {
            let envelope = listed.ctf_scale * (-listed.ctf_b_factor_a2 * (ring.radius * unit).powi(2) / 4.0).exp();
            values[ring.points.clone()].as_flattened_mut().iter_mut().for_each(|value| *value *= envelope);
        }
        values
    }

    fn ctf_power(&self, ctf: &[[f32; 2]]) -> Vec<f32> {
        self.lattice.ring_means(self.rings, |point| (ctf[point][0].powi(2) + ctf[point][1].powi(2)) / 2.0)
    }
}

/// Normalises the background to mean 0 and standard deviation 1, in case extraction did not. An image with a flat
/// background is not rescaled.
fn normalised(mut image: Image) -> Image {
    let side = image.size.width;
    let (mut count, mut sum, mut squares, level) = (0.0, 0.0, 0.0, image.pixels[0]);
    for (y, row) in image.pixels.chunks(side).enumerate() {
        let chord = ((BACKGROUND_RADIUS * side as f64).powi(2) - (y.abs_diff(side / 2) as f64).powi(2)).max(0.0).sqrt();
        let (left, right) = ((side / 2 + 1).saturating_sub(chord.ceil() as usize), side / 2 + chord.ceil() as usize);
        for part in [&row[..left.min(right)], &row[right..]] {
            count += part.len() as f64;
            for value in part.iter().map(|value| f64::from(value - level)) {
                (sum, squares) = (sum + value, squares + value * value);
            }
        }
    }
    let (mean, variance) = (level + (sum / count) as f32, squares / count - (sum / count).powi(2));
    let scale = if variance > 0.0 { variance.sqrt().recip() as f32 } else { 1.0 };
    image.pixels.iter_mut().for_each(|value| *value = (*value - mean) * scale);
    image
}

/// Crops an image around its centre, or pads it with zeros, to this size.
fn with_side(image: Image, side: usize) -> Image {
    let own = image.size.width;
    if own == side {
        return image;
    }
    let source = |at: usize| (at + own / 2).checked_sub(side / 2).filter(|&at| at < own);
    Image::from_fn(Size::square(side), |x, y| source(x).zip(source(y)).map_or(0.0, |(x, y)| image.at(x, y)))
}
