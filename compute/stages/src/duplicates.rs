//! Particles that a list holds twice. Their noise is the same, so they would pass for signal in the FSC.

use std::collections::HashSet;
use std::ops::ControlFlow;

use nilas_formats::Result;
use xxhash_rust::xxh3::xxh3_64;

use crate::classify::Particles;
use crate::places::{Place, visit_neighbours};

/// Two centres that are closer than this share of the diameter are one molecule's. Even rods that lie side by side
/// are further apart.
const SAME_MOLECULE: f64 = 0.2;
/// If more than this share of the picks repeat another, the coordinates are placeholders or in another unit.
const MAX_REPEATED: f64 = 0.75;
/// The progress is told after this many boxes.
const BOXES_PER_REPORT: usize = 8192;

/// These rows of a list, in rising order, have images that a map cannot use.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BadImages {
    /// These are blank, or hold values that are not finite.
    pub unusable: Vec<usize>,
    /// These have the pixels of an earlier row, whatever its name.
    pub repeated: Vec<usize>,
}

impl BadImages {
    /// Reads every box, and gives `None` if `on_progress`, which gets the number that have been read, stops it.
    pub fn find(particles: &Particles, on_progress: &mut dyn FnMut(usize) -> ControlFlow<()>) -> Result<Option<Self>> {
        let (mut found, mut seen) = (Self::default(), HashSet::with_capacity(particles.count()));
        for first in (0..particles.count()).step_by(BOXES_PER_REPORT) {
            let rows = first..particles.count().min(first + BOXES_PER_REPORT);
            let hashes = particles.map_usable(rows.clone(), |image| xxh3_64(bytemuck::cast_slice(&image.pixels)))?;
            for (row, hash) in rows.clone().zip(hashes) {
                match hash {
                    None => found.unusable.push(row),
                    Some(hash) if !seen.insert(hash) => found.repeated.push(row),
                    Some(_) => {}
                }
            }
            if on_progress(rows.end).is_break() {
                return Ok(None);
            }
        }
        Ok(Some(found))
    }
}

/// Gives the rows, in rising order, that show the same molecule as an earlier one. It gives `None` if they are so many
/// that the places cannot be true.
pub fn repeated_picks(places: &[Option<Place>], diameter_a: f64) -> Option<Vec<usize>> {
    let mut repeated = Vec::new();
    visit_neighbours(places, (SAME_MOLECULE * diameter_a) as f32, |row, near| {
        repeated.extend(near.first().map(|_| row));
        near.is_empty()
    });
    repeated.sort_unstable();
    (repeated.len() as f64 <= MAX_REPEATED * places.iter().flatten().count() as f64).then_some(repeated)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(micrograph: u32, x: f32, y: f32) -> Option<Place> {
        Some(Place { micrograph, centre_a: [x, y] })
    }

    #[test]
    fn the_first_of_two_picks_of_one_molecule_stays() {
        let places = [at(1, 39.0, 0.0), at(0, 39.0, 0.0), None, at(1, 41.0, -9.0), at(1, 60.0, 0.0), None];
        assert_eq!(repeated_picks(&places, 100.0), Some(vec![3]));
        let aligned = [places[0], places[4].map(|place| place.less([15.0, 0.0]))];
        assert_eq!(repeated_picks(&aligned, 100.0), Some(vec![1]));
        assert_eq!(repeated_picks(&[None, None], 100.0), Some(Vec::new()));
    }

    #[test]
    fn coordinates_that_are_all_the_same_are_not_believed() {
        assert_eq!(repeated_picks(&vec![at(0, 0.0, 0.0); 100_000], 100.0), None);
    }
}
