//! The particle as a list of atoms.

use std::ops::RangeInclusive;
use std::path::Path;

use nalgebra::Vector3;
use nilas_formats::Cause;
use nilas_formats::text::atoms;

use super::random::{self, Purpose};
use super::scattering::Scatterer;
use super::{SimulateError, Specimen, protein};

const ATOM_RADIUS_A: f32 = 1.7;
const MODEL_DIAMETERS_A: RangeInclusive<f32> = 20.0..=1500.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Atom {
    pub position_a: Vector3<f32>,
    pub scatterer: Scatterer,
}

pub(super) struct Molecule {
    /// The atoms have their mean position at the origin.
    pub atoms: Vec<Atom>,
    /// A sphere of this diameter around the origin holds all the atoms.
    pub diameter_a: f32,
}

impl Molecule {
    pub fn of(specimen: &Specimen, seed: u64) -> Result<Self, SimulateError> {
        let mut rng = random::stream(seed, Purpose::Protein, 0);
        Ok(match specimen {
            Specimen::Cage => Self::centred(protein::cage(&mut rng)),
            Specimen::Rod => Self::centred(protein::rod(&mut rng)),
            Specimen::Barrel => Self::centred(protein::barrel(&mut rng)),
            Specimen::Cluster => Self::centred(protein::cluster(&mut rng)),
            Specimen::Symmetric(symmetry) => Self::centred(protein::symmetric(*symmetry, &mut rng)),
            Specimen::Ring => Self::centred(protein::spiral_ring(&mut rng)),
            Specimen::Model(path) => Self::read(path)?,
        })
    }

    fn read(path: &Path) -> nilas_formats::Result<Self> {
        let scattering = |atom: atoms::Atom| {
            Some(Atom { position_a: atom.position_a.into(), scatterer: Scatterer::of_element(atom.atomic_number)? })
        };
        let molecule = Self::centred(atoms::read(path)?.into_iter().filter_map(scattering).collect());
        if !MODEL_DIAMETERS_A.contains(&molecule.diameter_a) {
            let (diameter_a, (min, max)) = (molecule.diameter_a, MODEL_DIAMETERS_A.into_inner());
            let message = format!("the model is {diameter_a:.0} Å wide, but must be from {min} to {max} Å");
            return Err(Cause::invalid(message).at(path));
        }
        Ok(molecule)
    }

    fn centred(mut atoms: Vec<Atom>) -> Self {
        let sum: Vector3<f64> = atoms.iter().map(|atom| atom.position_a.cast::<f64>()).sum();
        let centre = (sum / atoms.len() as f64).cast::<f32>();
        atoms.iter_mut().for_each(|atom| atom.position_a -= centre);
        let radius = atoms.iter().map(|atom| atom.position_a.norm()).fold(0.0, f32::max);
        Self { atoms, diameter_a: 2.0 * (radius + ATOM_RADIUS_A) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_atoms_along_x(atoms: &[(&str, f32)]) -> Result<Molecule, SimulateError> {
        let record = |(element, x): &(&str, f32)| {
            format!("ATOM      1  {element}   ALA A   1    {x:8.3}  50.000  50.000  1.00 20.00           {element}\n")
        };
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model.pdb");
        std::fs::write(&path, atoms.iter().map(record).collect::<String>()).unwrap();
        Molecule::of(&Specimen::Model(path), 0)
    }

    #[test]
    fn a_model_is_centred_and_its_hydrogens_are_not_counted_twice() {
        let molecule = read_atoms_along_x(&[("N", 100.0), ("H", 101.0), ("O", 140.0)]).unwrap();
        let atom = |x, scatterer| Atom { position_a: Vector3::x() * x, scatterer };
        assert_eq!(molecule.atoms, [atom(-20.0, Scatterer::NITROGEN), atom(20.0, Scatterer::OXYGEN)]);
    }

    #[test]
    fn a_model_of_no_use_as_a_particle_is_refused() {
        for atoms in [[("C", 0.0), ("C", 5000.0)], [("C", 0.0), ("C", 1.5)], [("H", 0.0), ("H", 90.0)]] {
            let message = read_atoms_along_x(&atoms).err().unwrap().to_string();
            assert!(message.contains("model.pdb") && message.contains("Å wide"), "{message}");
        }
    }
}
