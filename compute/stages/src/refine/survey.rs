//! What the particles' plain mean shows before any alignment: how wide the molecule is, and whether it is bright.

use nilas_kernels::cpu::Cpu;
use nilas_kernels::steerable::MirroredPair;
use num_complex::Complex32;

use super::Result;
use super::field::Field;
use super::noise::Noise;
use super::reader::{Particle, Reader};
use crate::Contrast;
use crate::classify::Particles;

const SAMPLE: usize = 1000;
/// The mean is taken to this many cycles per box.
const MAX_RADIUS: usize = 14;
/// The profile has this many steps from the centre to the edge of the box.
const STEPS: usize = 48;
/// The molecule ends where its profile has fallen to this fraction of its height above the solvent.
const EDGE: f32 = 0.08;
/// A long molecule's ends are spread thin in the mean. They are taken to reach further by this fraction of the distance
/// over which the profile falls from half its height to that edge.
const TAIL: f64 = 0.6;
/// The particles are dealt into this many sets, which must all show the same contrast.
const SETS: usize = 8;

/// Returns the protein's look, if the particles show it clearly.
pub fn measure_contrast(particles: &Particles, rows: &[usize]) -> Result<Option<Contrast>> {
    let (field, sample) = read_sample(particles, &Noise::measure(particles, rows)?, rows)?;
    // A molecule stands further from the solvent than its fringes and the gaps between neighbours do.
    let is_bright = |set: usize| {
        let profile = radial_profile(&field, sample.iter().skip(set).step_by(SETS));
        let solvent = profile[3 * STEPS / 4..].iter().sum::<f32>() / (STEPS / 4) as f32;
        (0..).zip(profile).map(|(radius, value)| f64::from(radius) * f64::from(value - solvent).powi(3)).sum::<f64>()
            > 0.0
    };
    let as_read = if particles.contrast == Some(Contrast::Dark) {
        [Contrast::Dark, Contrast::Bright]
    } else {
        [Contrast::Bright, Contrast::Dark]
    };
    Ok(match (0..SETS).filter(|&set| is_bright(set)).count() {
        _ if sample.len() < SETS => None,
        SETS => Some(as_read[0]),
        0 => Some(as_read[1]),
        _ => None,
    })
}

/// Estimates the molecule's longest extent from the mean particle.
pub fn diameter_a(particles: &Particles, noise: &Noise, rows: &[usize]) -> Result<f64> {
    let (field, sample) = read_sample(particles, noise, rows)?;
    let profile = radial_profile(&field, sample.iter());
    let peak = (0..3 * STEPS / 4).max_by(|&a, &b| profile[a].total_cmp(&profile[b])).expect("there are steps");
    let solvent = profile[peak..].iter().copied().fold(f32::MAX, f32::min);
    let reach = |share: f32| {
        (peak..STEPS).find(|&step| profile[step] - solvent <= share * (profile[peak] - solvent)).unwrap_or(STEPS) as f64
    };
    Ok(field.extent_a * (reach(EDGE) + TAIL * (reach(EDGE) - reach(0.5))) / STEPS as f64)
}

fn read_sample(particles: &Particles, noise: &Noise, rows: &[usize]) -> Result<(Field, Vec<Particle>)> {
    let first = particles.group_of(0);
    let field = Field::new(particles, noise, first.box_px as f64 * first.pixel_size_a, 2 * STEPS);
    let sample: Vec<_> = rows.iter().copied().step_by(rows.len().div_ceil(SAMPLE)).collect();
    let sample = Reader { device: &Cpu::default(), particles, noise, field: &field }.read(&sample)?;
    Ok((field, sample))
}

/// Returns the rotational average of the particles, corrected for the CTF, from the centre outwards.
fn radial_profile<'a>(field: &Field, particles: impl Iterator<Item = &'a Particle>) -> Vec<f32> {
    let (lattice, rings) = (&field.lattice, field.lattice.rings_within(MAX_RADIUS as f32));
    let mut sums = vec![[0.0; 2]; rings];
    for particle in particles {
        for (ring, [value, weight]) in lattice.rings.iter().zip(&mut sums) {
            for sample in &particle.samples[2 * ring.points.start..2 * ring.points.end] {
                (*value, *weight) = (*value + sample.value().re, *weight + sample.weight());
            }
        }
    }
    let mut spectrum: Vec<MirroredPair> = vec![[Complex32::ONE; 2]; lattice.points_of(rings).len()];
    let amplitude = |(ring, [value, weight]): (usize, [f32; 2])| {
        // The taper keeps the band's edge from ringing.
        let taper = 1.0 - (lattice.rings[ring].radius / MAX_RADIUS as f32).powi(2);
        taper * field.deviations[ring] * value / weight.max(1e-6)
    };
    lattice.filter(&mut spectrum, sums.into_iter().enumerate().map(amplitude));
    let image = lattice.image(&spectrum);
    let step = |at: usize| (image.at(STEPS + at, STEPS) + image.at(STEPS + at * 3 / 5, STEPS + at * 4 / 5)) / 2.0;
    (0..STEPS).map(step).collect()
}
