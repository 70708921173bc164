//! The final class averages. Each particle is added to its most likely class in its most likely pose, at the full
//! resolution of the working box.

use std::f32::consts::PI;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nilas_formats::{Image, Size};
use nilas_kernels::cpu::fft::{Spectrum, index_of};
use nilas_kernels::lanes::{ROUNDER, each};
use nilas_kernels::steerable::{Candidate, MirroredPair};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::frame::{Frame, SearchSpace};
use super::lattice::{indices_of, multiplicity};
use super::weighting::WeightedParticle;

/// Half-set statistics are smoothed over this many rings on either side, so that a zero of the CTF does not cut a
/// class's resolution short.
const SMOOTHING_RINGS: usize = 3;
/// This many pixels are interpolated at once.
const LANES: usize = 8;

/// These are the running sums of one half set of a class, which holds every second particle of the class.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HalfSum {
    count: usize,
    pixels: Vec<f32>,
    ring_weights: Vec<f32>,
}

pub struct Average {
    /// The class average has the box size and pixel size of the first particle.
    pub image: Image,
    pub count: usize,
    pub resolution_a: f64,
}

impl HalfSum {
    pub fn empty(space: &SearchSpace) -> Self {
        Self {
            count: 0,
            pixels: vec![0.0; space.frame.side.pow(2)],
            ring_weights: vec![0.0; space.lattice.rings.len()],
        }
    }

    /// Adds a particle in its pose, by bilinear interpolation, whose mean blur [`average`] undoes. Only the circle
    /// inscribed in the box is filled.
    #[simd]
    fn add<S: Simd>(&mut self, _: S, image: &Image, pose: &Candidate, ring_weights: &[f32]) {
        let (side, (sin, cos)) = (image.size.width, pose.angle_rad.sin_cos());
        let half = (side / 2) as f32;
        let [centre_x, centre_y] = pose.centre.map(|part| half + part * side as f32);
        for (row, sums) in self.pixels.chunks_mut(side).enumerate() {
            let y = row as f32 - half;
            let chord = (half * half - y * y).sqrt() as usize;
            for (run, sums) in sums[side / 2 - chord..side / 2 + chord].chunks_mut(LANES).enumerate() {
                let x: [f32; LANES] = each(|at| ((run * LANES + at) as i32 - chord as i32) as f32);
                let from = [each(|at| centre_x + cos * x[at] + sin * y), each(|at| centre_y - sin * x[at] + cos * y)];
                for (sum, value) in sums.iter_mut().zip(interpolated(image, &from)) {
                    *sum += value;
                }
            }
        }
        self.count += 1;
        self.ring_weights.iter_mut().zip(ring_weights).for_each(|(sum, weight)| *sum += weight);
    }
}

/// Interpolates a square image at these places along x and y, and gives 0 for those outside it.
#[inline(always)]
fn interpolated(image: &Image, [x, y]: &[[f32; LANES]; 2]) -> [f32; LANES] {
    let (side, last) = (image.size.width, (image.size.width - 1) as f32);
    let shares: [f32; LANES] = each(|at| f32::from((x[at] >= 0.0) & (x[at] < last) & (y[at] >= 0.0) & (y[at] < last)));
    let [left, top]: [[f32; LANES]; 2] =
        [each(|at| (x[at] * shares[at]).floor()), each(|at| (y[at] * shares[at]).floor())];
    let (firsts, mut near): ([f32; LANES], _) =
        (each(|at| top[at] * side as f32 + left[at] + ROUNDER), [[0.0; LANES]; 4]);
    for at in 0..LANES {
        let pixels = &image.pixels[(firsts[at].to_bits() - ROUNDER.to_bits()) as usize..][..side + 2];
        [near[0][at], near[1][at], near[2][at], near[3][at]] = [pixels[0], pixels[1], pixels[side], pixels[side + 1]];
    }
    let mix = |a: f32, b: f32, share: f32| a + share * (b - a);
    let along = |row: usize, at: usize| mix(near[row][at], near[row + 1][at], x[at] - left[at]);
    each(|at| shares[at] * mix(along(0, at), along(2, at), y[at] - top[at]))
}

/// Adds particles to `sums`, which is indexed `[class][half]`. Each sum takes its particles in order, so the result
/// does not depend on the threads.
pub fn add_particles(
    space: &SearchSpace,
    sums: &mut [[HalfSum; 2]],
    particles: &[WeightedParticle],
    poses: &[Candidate],
) {
    sums.par_iter_mut().enumerate().for_each(|(class, halves)| {
        let members: Vec<_> = particles.iter().zip(poses).filter(|(_, pose)| pose.class as usize == class).collect();
        let earlier = halves[0].count + halves[1].count;
        halves.par_iter_mut().enumerate().for_each(|(half, sum)| {
            for (particle, pose) in members.iter().skip((earlier + half) % 2).step_by(2) {
                let image = space.lattice.image(&particle.spectrum);
                dispatch!(Level::new(), simd => sum.add(simd, &image, pose, &particle.ring_weights));
            }
        });
    });
}

/// Computes a class average, Wiener-filtered by the signal-to-noise ratio that its half sets give.
pub fn average(space: &SearchSpace, halves: &[HalfSum; 2]) -> Average {
    let SearchSpace { frame, lattice, .. } = space;
    let images = halves.each_ref().map(|half| Image::new(Size::square(frame.side), half.pixels.clone()));
    let weights: Vec<_> = halves[0].ring_weights.iter().zip(&halves[1].ring_weights).map(|(a, b)| a + b).collect();
    let ratios = signal_to_noise(space, images.clone());
    let total =
        Image::new(images[0].size, images[0].pixels.iter().zip(&images[1].pixels).map(|(a, b)| a + b).collect());
    let mut spectrum = lattice.spectrum(&total);
    let gain = |(ring, (weight, typical)): (usize, (&f32, f32))| {
        let phase = PI * lattice.rings[ring].radius / frame.side as f32;
        let blur = (phase.sin() / phase).powi(2);
        ratios[ring] / (weight * ratios[ring] + typical).max(f32::MIN_POSITIVE) / blur
    };
    lattice.filter(&mut spectrum, weights.iter().zip(smoothed(&weights)).enumerate().map(gain));
    let mut image = at_full_size(space, &spectrum);
    frame.zero_solvent_mean(&mut image);
    frame.mask(&mut image);
    Average { image, count: halves[0].count + halves[1].count, resolution_a: resolution_a(space, &ratios) }
}

/// Returns the signal-to-noise ratio of a class on each ring: 2c / (1 - c), where c is the Fourier ring correlation of
/// its masked half sets.
fn signal_to_noise(space: &SearchSpace, halves: [Image; 2]) -> Vec<f32> {
    let [first, second] = halves.map(|mut half| {
        space.frame.mask(&mut half);
        space.lattice.spectrum(&half)
    });
    let power = |sign: f32| {
        let at = |point: usize| {
            let both = [0, 1].map(|side| (first[point][side] + second[point][side] * sign).norm_sqr());
            (both[0] + both[1]) * multiplicity(space.lattice.points[point])
        };
        smoothed(&space.lattice.rings.iter().map(|ring| ring.points.clone().map(at).sum()).collect::<Vec<_>>())
    };
    let ratio = |(sum, difference): (f32, f32)| if difference > 0.0 { (sum / difference - 1.0).max(0.0) } else { 0.0 };
    power(1.0).into_iter().zip(power(-1.0)).map(ratio).collect()
}

fn smoothed(rings: &[f32]) -> Vec<f32> {
    let mean = |ring: usize| {
        let near = &rings[ring.saturating_sub(SMOOTHING_RINGS)..rings.len().min(ring + SMOOTHING_RINGS + 1)];
        near.iter().sum::<f32>() / near.len() as f32
    };
    (0..rings.len()).map(mean).collect()
}

/// Estimates a class's resolution from the number of rings whose signal exceeds the noise. Taking the first ring that
/// falls below the noise would mistake a dip in the molecule's own spectrum for the end of the signal.
fn resolution_a(space: &SearchSpace, ratios: &[f32]) -> f64 {
    let reached = ratios.iter().filter(|&&ratio| ratio >= 1.0).count();
    space.frame.field_a() / f64::from(space.lattice.rings[reached.saturating_sub(1)].radius)
}

/// Transforms a spectrum to an image with the box size of the first particle, on the scale of a normalised particle.
fn at_full_size(space: &SearchSpace, spectrum: &[MirroredPair]) -> Image {
    let Frame { box_px, .. } = space.frame;
    let mut plane = Spectrum::zeros(Size::square(box_px));
    let to_corner = |cycles: isize| {
        let phase_steps = index_of(cycles, box_px) * (box_px / 2) % box_px;
        num_complex::Complex32::cis(-2.0 * PI * phase_steps as f32 / box_px as f32)
    };
    for (&point, values) in space.lattice.points.iter().zip(spectrum) {
        let [kx, ky] = point.map(|cycles| cycles as isize);
        for ((index, value), ky) in indices_of(point, box_px).into_iter().zip(values).zip([ky, -ky]) {
            plane.values[index] = value * to_corner(kx) * to_corner(ky) * box_px as f32;
        }
    }
    plane.into_image()
}
