//! RELION's groups of particles that share an intensity scale. Its regrouping merges them.

use std::collections::HashMap;
use std::path::PathBuf;

use super::ParticleSet;

/// A group holds the particles of one optics group on one micrograph, or in one stack if the list places none.
#[derive(Clone, Debug, PartialEq)]
pub struct ScaleGroup {
    pub name: PathBuf,
    pub particles: usize,
}

impl ParticleSet {
    /// Gives the groups in the order of their first use, and each particle's index among them.
    pub fn scale_groups(&self) -> (Vec<ScaleGroup>, Vec<u32>) {
        self.scale_groups_of(|_| true)
    }

    /// Does the same for some of the particles, so that no group is empty. The others have the index 0.
    pub(super) fn scale_groups_of(&self, is_kept: impl Fn(usize) -> bool) -> (Vec<ScaleGroup>, Vec<u32>) {
        let (mut groups, mut indices) = (Vec::new(), HashMap::new());
        let mut index_of = |row| {
            let particle = self.get(row);
            let micrograph = particle.place.map(|(micrograph, _)| micrograph);
            let index = *indices.entry((micrograph.ok_or(particle.stack), particle.optics)).or_insert_with(|| {
                let name = micrograph.map_or(&self.stacks[particle.stack], |index| &self.micrographs[index]);
                groups.push(ScaleGroup { name: name.clone(), particles: 0 });
                groups.len() - 1
            });
            groups[index].particles += 1;
            index as u32
        };
        let of_particles = (0..self.len()).map(|row| if is_kept(row) { index_of(row) } else { 0 }).collect();
        (groups, of_particles)
    }
}
