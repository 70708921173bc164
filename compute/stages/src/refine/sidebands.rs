//! Back-projection on the curved Ewald sphere (after Russo and Henderson 2018).
//!
//! Each coefficient of an image is the sum of two of the map's, which lie to either side of the central slice and have
//! opposite phases of the CTF. Each is inserted at its own place, with its own phase undone. What is left of the other
//! one lies far from the molecule, and differs from particle to particle.

use nilas_kernels::sampling::Quadrature;
use nilas_kernels::slices::Sample;
use num_complex::Complex32;
use rayon::prelude::*;

use super::Result;
use super::backprojector::{Backprojector, Contribution};
use super::reader::{Particle, Reader};

/// With a sign of 1 the defocus rises along the viewing direction, as it does for the true hand in the micrographs of
/// EMPIAR-10204. That is RELION's `--reverse_curvature`.
pub fn add(
    sums: &mut Backprojector,
    Reader { particles, noise, field, .. }: Reader,
    (batch, quadratures): (&[Particle], &[Vec<Quadrature>]),
    added: &[Contribution],
    sign: i8,
) -> Result<()> {
    let rings = field.lattice.rings.iter();
    let gains =
        rings.flat_map(|it| vec![noise.quadrature_gain(it.radius / field.extent_a as f32); 2 * it.points.len()]);
    let gains = Vec::from_iter(gains);
    let halved = Vec::from_iter(added.iter().map(|it| Contribution { weight: it.weight / 2.0, ..*it }));
    for side in [1.0, -1.0] {
        let sideband = |(particle, quadrature): (&Particle, &Vec<Quadrature>)| {
            let sample = |((own, other), gain): ((&Sample, &Quadrature), &f32)| {
                Sample::new(own.value() + Complex32::new(0.0, side * gain) * other.value(), own.weight())
            };
            Particle { samples: particle.samples.iter().zip(quadrature).zip(&gains).map(sample).collect(), ..*particle }
        };
        let sidebands: Vec<_> = batch.par_iter().zip(quadratures).map(sideband).collect();
        let wavelength_a = |it: &Particle| particles.group_of(it.row).optics.map_or(0.0, |it| it.wavelength_a() as f32);
        let curvature_a = |it: &Particle| -0.5 * side * f32::from(sign) * wavelength_a(it);
        sums.add_curved(&Vec::from_iter(&sidebands), &halved, curvature_a)?;
    }
    Ok(())
}
