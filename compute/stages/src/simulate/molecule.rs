//! The particle as a list of atoms.

use nalgebra::Vector3;

use super::random::{self, Purpose};
use super::scattering::Scatterer;
use super::{SimulateError, Specimen, protein};

const ATOM_RADIUS_A: f32 = 1.7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Atom {
    pub position_a: Vector3<f32>,
    pub scatterer: Scatterer,
}

pub(super) struct Molecule {
    /// About their mean position.
    pub atoms: Vec<Atom>,
    /// Of the sphere about the origin that holds them.
    pub diameter_a: f32,
}

impl Molecule {
    pub fn of(specimen: &Specimen, seed: u64) -> Result<Self, SimulateError> {
        let mut rng = random::stream(seed, Purpose::Protein, 0);
        Ok(Self::centred(match specimen {
            Specimen::Cage => protein::cage(&mut rng),
            Specimen::Rod => protein::rod(&mut rng),
            Specimen::Cluster => protein::cluster(&mut rng),
        }))
    }

    fn centred(mut atoms: Vec<Atom>) -> Self {
        let sum: Vector3<f64> = atoms.iter().map(|atom| atom.position_a.cast::<f64>()).sum();
        let centre = (sum / atoms.len() as f64).cast::<f32>();
        atoms.iter_mut().for_each(|atom| atom.position_a -= centre);
        let radius = atoms.iter().map(|atom| atom.position_a.norm()).fold(0.0, f32::max);
        Self { atoms, diameter_a: 2.0 * (radius + ATOM_RADIUS_A) }
    }
}
