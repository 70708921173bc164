//! The final class averages. Each particle is added to its most likely class in its most likely pose, at the full
//! resolution of the working box.

use std::f32::consts::PI;

use nilas_formats::{Image, Size};
use nilas_kernels::averaging::{Averaging, indices_of};
use nilas_kernels::cpu::fft::{Spectrum, index_of};
use nilas_kernels::steerable::{Candidate, MirroredPair};
use nilas_kernels::{Device, Result};
use serde::{Deserialize, Serialize};

use super::frame::{Frame, SearchSpace};
use super::lattice::multiplicity;
use super::weighting::WeightedParticle;

/// Half-set statistics are smoothed over this many rings on either side, so that a zero of the CTF does not cut a
/// class's resolution short.
const SMOOTHING_RINGS: usize = 3;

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
}

/// Adds particles to `sums`, which is indexed `[class][half]`. [`average`] undoes the mean blur of their interpolation.
pub fn add_particles(
    device: &dyn Device,
    space: &SearchSpace,
    sums: &mut [[HalfSum; 2]],
    particles: &[WeightedParticle],
    poses: &[Candidate],
) -> Result<()> {
    let mut in_halves = Vec::with_capacity(particles.len());
    for (particle, pose) in particles.iter().zip(poses) {
        let halves = &mut sums[pose.class as usize];
        let half = (halves[0].count + halves[1].count) % 2;
        halves[half].count += 1;
        add(&mut halves[half].ring_weights, &particle.ring_weights);
        in_halves.push((&particle.spectrum[..], Candidate { class: 2 * pose.class + half as u32, ..*pose }));
    }
    in_halves.sort_by_key(|(_, pose)| pose.class);
    let (side, points, sums) = (space.frame.side, &space.lattice.points, sums.as_flattened_mut());
    let images = device.sum_classes(&Averaging { side, points, particles: &in_halves, classes: sums.len() })?;
    sums.iter_mut().zip(images).for_each(|(sum, image)| add(&mut sum.pixels, &image.pixels));
    Ok(())
}

fn add(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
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
