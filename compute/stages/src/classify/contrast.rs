//! Finds whether the protein in a stack is bright or dark.
//!
//! Picked particles are roughly centred, so their plain mean, corrected for the CTF, shows the molecule's mass as a disc
//! or a ring on the solvent. The fringes and the gaps between neighbours have the other sign, but are shallower. So the
//! third moment of the mean has the sign of the protein.

use nilas_formats::Result;
use num_complex::Complex32;

use super::frame::SearchSpace;
use super::weighting::{ParticleReader, WeightedParticle};
use crate::Contrast;

/// At most this many particles are used.
const SAMPLE: usize = 1000;
/// They are dealt into this many sets, whose spread gives the error.
const SETS: usize = 12;
/// The mean of the sets must lie this many standard errors from zero. Noise does so once in about 500 stacks.
const MIN_SIGNIFICANCE: f64 = 4.0;
/// This is added to the squared CTF in the correction. It is about the square of the usual amplitude contrast.
const WIENER_CONSTANT: f32 = 0.01;

/// Measures the contrast on the first particles of a random sample. Returns `None` if they show neither clearly.
pub fn measure(space: &SearchSpace, reader: &ParticleReader, sample: &[usize]) -> Result<Option<Contrast>> {
    if sample.len() < SETS {
        return Ok(None);
    }
    let rings = space.basis(0).rings;
    let particles = reader.up_to(rings).weighted(&sample[..sample.len().min(SAMPLE)], &vec![1.0; rings])?;
    let of_set = |set| third_moment(space, &Vec::from_iter(particles.iter().skip(set).step_by(SETS)));
    let moments: [f64; SETS] = std::array::from_fn(of_set);
    let mean = moments.iter().sum::<f64>() / SETS as f64;
    let error = (moments.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / (SETS * (SETS - 1)) as f64).sqrt();
    let contrast = if mean > 0.0 { Contrast::Bright } else { Contrast::Dark };
    Ok((mean.abs() > MIN_SIGNIFICANCE * error).then_some(contrast))
}

/// Returns the cube root of the third moment of the particles' rotational average about the level of the solvent.
fn third_moment(space: &SearchSpace, particles: &[&WeightedParticle]) -> f64 {
    let (lattice, rings) = (&space.lattice, particles[0].ring_weights.len());
    let sum_at =
        |point: usize| particles.iter().map(|it| (it.spectrum[point][0].re + it.spectrum[point][1].re) / 2.0).sum();
    let gain = |ring: usize| {
        let weight: f32 = particles.iter().map(|it| it.ring_weights[ring] + WIENER_CONSTANT).sum();
        // The taper keeps the band's edge from ringing.
        (1.0 - (ring as f32 / rings as f32).powi(2)) / weight
    };
    let mut spectrum = vec![[Complex32::ONE; 2]; lattice.points_of(rings).len()];
    lattice.filter(
        &mut spectrum,
        lattice.ring_means(rings, sum_at).into_iter().enumerate().map(|(ring, it)| it * gain(ring)),
    );
    let mut image = lattice.image(&spectrum);
    space.frame.zero_solvent_mean(&mut image);
    space.frame.mask(&mut image);
    image.pixels.iter().map(|&value| f64::from(value).powi(3)).sum::<f64>().cbrt()
}
