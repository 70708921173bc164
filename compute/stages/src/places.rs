//! Where a list's particles lie on their micrographs, and which lie close together.

use std::collections::HashMap;
use std::path::Path;

use nilas_formats::images::ImageFile;

use crate::classify::Particles;
use crate::extract::micrograph_pixel_size_a;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub micrograph: u32,
    pub centre_a: [f32; 2],
}

impl Place {
    /// Returns the place of the molecule, which lies at minus the origin from the centre of its box.
    pub fn less(self, origin_a: [f32; 2]) -> Self {
        Self { centre_a: [0, 1].map(|axis| self.centre_a[axis] - origin_a[axis]), ..self }
    }
}

impl Particles {
    /// Gives the centre of each box that has one. The list's paths start from `project`.
    ///
    /// Where the micrographs' pixel size is unknown, the particles' own stands in. It is never smaller, so two molecules
    /// are never taken for one.
    pub fn places(&self, project: &Path) -> Vec<Option<Place>> {
        let mut pixel_sizes_a = vec![None; self.groups.len()];
        let place = |row| {
            let listed = self.set.get(row);
            let (micrograph, centre_px) = listed.place?;
            let pixel_size_a = *pixel_sizes_a[listed.optics].get_or_insert_with(|| {
                let file = ImageFile::open(&project.join(&self.set.micrographs[micrograph])).ok();
                micrograph_pixel_size_a(&self.set.optics[listed.optics], file.and_then(|it| it.header().pixel_size_a))
                    .unwrap_or(self.groups[listed.optics].pixel_size_a)
            });
            Some(Place { micrograph: micrograph as u32, centre_a: centre_px.map(|it| (it * pixel_size_a) as f32) })
        };
        (0..self.count()).map(place).collect()
    }

    /// Gives the places of the molecules, as far as the list's origins tell them.
    pub fn less_origins(&self, places: &[Option<Place>]) -> Vec<Option<Place>> {
        places.iter().enumerate().map(|(row, place)| Some((*place)?.less(self.origin_a(row)))).collect()
    }
}

/// Goes through the rows that have a place, each micrograph's in their order. `visit` gets a row and the rows within
/// `radius_a` of it that it has seen and accepted, and says whether it accepts this one.
pub(crate) fn visit_neighbours(
    places: &[Option<Place>],
    radius_a: f32,
    mut visit: impl FnMut(usize, &[usize]) -> bool,
) {
    let mut rows: Vec<_> = places.iter().enumerate().filter_map(|(row, place)| Some((row, (*place)?))).collect();
    rows.sort_by_key(|(_, place)| place.micrograph);
    let mut near = Vec::new();
    for of_micrograph in rows.chunk_by(|a, b| a.1.micrograph == b.1.micrograph) {
        let mut cells: HashMap<[i64; 2], Vec<(usize, [f32; 2])>> = HashMap::new();
        for &(row, Place { centre_a: [x, y], .. }) in of_micrograph {
            let cell = [x, y].map(|along| i64::from((along / radius_a).floor() as i32));
            let around = (0..9).filter_map(|step| cells.get(&[cell[0] + step % 3 - 1, cell[1] + step / 3 - 1]));
            near.clear();
            near.extend(around.flatten().filter(|(_, it)| (it[0] - x).hypot(it[1] - y) < radius_a).map(|it| it.0));
            if visit(row, &near) {
                cells.entry(cell).or_default().push((row, [x, y]));
            }
        }
    }
}
