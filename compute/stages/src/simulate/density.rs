//! The true map of a molecule, to hold a reconstruction against.

use nilas_formats::Volume;

use super::curves::sinc;
use super::molecule::Molecule;
use super::scattering::{self, WATER_DENSITY, WATER_LENGTH_A};
use super::scene::cubic_spline;
use crate::volume::VolumeSpectrum;

/// Returns the scattering length in each Å³, less that of the ice which the atoms displace. The box must hold the
/// molecule with four voxels to spare on each side.
pub(super) fn density(molecule: &Molecule, side: usize, pixel_size_a: f64) -> Volume {
    let extent_a = side as f64 * pixel_size_a;
    let spectrum = |weights: &mut dyn Iterator<Item = f32>, falloff: fn(f64) -> f64, scale: f64| {
        let gain = |radius: f32| (scale * falloff(f64::from(radius) / extent_a) / pixel_size_a.powi(3)) as f32;
        VolumeSpectrum::of(&spread(molecule, weights, Volume::zeros(side, pixel_size_a))).filtered(gain)
    };
    let scatterers = || molecule.atoms.iter().map(|atom| atom.scatterer);
    let mut atoms = spectrum(&mut scatterers().map(|it| it.length_a), scattering::atom_falloff, 1.0);
    let ice =
        spectrum(&mut scatterers().map(|it| it.volume_a3), scattering::solvent_falloff, WATER_DENSITY * WATER_LENGTH_A);
    // The division undoes the blur of the cubic spline.
    atoms.map(|k, value| {
        (value - ice.at(k)) / k.map(|it| sinc(it as f32 / side as f32)).iter().product::<f32>().powi(4)
    });
    atoms.into_volume()
}

/// Adds each atom's weight to the voxels around it.
fn spread(molecule: &Molecule, weights: &mut dyn Iterator<Item = f32>, mut volume: Volume) -> Volume {
    let (side, pixel_size_a) = (volume.side, volume.pixel_size_a as f32);
    for (atom, weight) in molecule.atoms.iter().zip(weights) {
        let [x, y, z] = [0, 1, 2].map(|axis| cubic_spline((side / 2) as f32 + atom.position_a[axis] / pixel_size_a));
        for (deep, down) in (0..4).flat_map(|deep| (0..4).map(move |down| (deep, down))) {
            let row = &mut volume.voxels[((z.0 + deep) * side + y.0 + down) * side + x.0..];
            row.iter_mut().zip(x.1).for_each(|(sum, share)| *sum += weight * share * y.1[down] * z.1[deep]);
        }
    }
    volume
}
