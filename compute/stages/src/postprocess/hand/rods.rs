//! Finds the rods of density that α-helices make at a resolution of about 7 Å.

use std::f32::consts::TAU;

use nalgebra::Vector3;
use nilas_formats::Volume;
use rayon::prelude::*;

use crate::pose::hemisphere;
use crate::volume::Voxels;

/// Rods show between these resolutions, and are sought on voxels of this size.
pub const BAND_A: [f64; 2] = [12.0, 6.5];
pub const PIXEL_A: f64 = 1.6;
/// A rod is measured at these distances along its axis.
const STATIONS_A: [f32; 5] = [-6.6, -3.3, 0.0, 3.3, 6.6];
/// The gap between a helix and its neighbours lies at this distance from its axis.
const GAP_RADIUS_A: f32 = 5.0;
const GAP_SAMPLES: usize = 6;
const DIRECTIONS: usize = 60;
/// The search starts from the highest voxel in each block of this side, and from no more than so many of them.
const BLOCK_PX: usize = 3;
const MAX_SEEDS: usize = 16_000;
/// Seeds below this share of the highest are noise.
const MIN_HEIGHT: f32 = 0.3;
/// Two rods are the same if they lie closer than these distances along and across the axis.
const MIN_DISTANCE_A: [f32; 2] = [12.0, 5.0];

#[derive(Clone, Copy, Debug)]
pub struct Rod {
    pub centre: Vector3<f32>,
    pub axis: Vector3<f32>,
}

/// Returns each rod with its contrast. Many of them overlap.
pub fn find(map: &Volume) -> Vec<(Rod, f32)> {
    let directions = hemisphere(DIRECTIONS);
    let from_seed = |centre: Vector3<f32>| {
        let rods = directions.iter().map(|&axis| Rod { centre, axis }).map(|rod| (rod, rod.density(map)));
        let rod = rods.max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are directions").0.refined(map);
        (rod, rod.contrast(map))
    };
    seeds(map).into_par_iter().map(from_seed).filter(|it| it.1 > 0.0).collect()
}

fn seeds(map: &Volume) -> Vec<Vector3<f32>> {
    let blocks = map.side / BLOCK_PX;
    let highest_in = |block: usize| {
        let place = |at: usize, per_edge: usize| [at % per_edge, at / per_edge % per_edge, at / per_edge / per_edge];
        let corner = Vector3::from(place(block, blocks)) * BLOCK_PX;
        let voxels = (0..BLOCK_PX.pow(3)).map(|at| corner + Vector3::from(place(at, BLOCK_PX)));
        voxels.map(|at| (at, map.at(at.x, at.y, at.z))).max_by(|a, b| a.1.total_cmp(&b.1))
    };
    let mut seeds: Vec<_> = (0..blocks.pow(3)).into_par_iter().filter_map(highest_in).collect();
    seeds.par_sort_by(|a, b| b.1.total_cmp(&a.1));
    let position = |at: Vector3<usize>| at.map(|it| (it as f32 - (map.side / 2) as f32) * map.pixel_size_a as f32);
    seeds.iter().take(MAX_SEEDS).take_while(|it| it.1 > MIN_HEIGHT * seeds[0].1).map(|it| position(it.0)).collect()
}

impl Rod {
    /// Returns two directions that make a right-handed frame with the axis as the third.
    pub fn normals(&self) -> [Vector3<f32>; 2] {
        let across = self.axis.cross(&if self.axis.x.abs() < 0.7 { Vector3::x() } else { Vector3::y() }).normalize();
        [across, self.axis.cross(&across)]
    }

    fn along<'a>(&self, map: &'a Volume) -> impl Iterator<Item = f32> + use<'a> {
        let Self { centre, axis } = *self;
        STATIONS_A.into_iter().map(move |distance| map.sample((centre + axis * distance).into()))
    }

    fn density(&self, map: &Volume) -> f32 {
        self.along(map).sum::<f32>() / STATIONS_A.len() as f32
    }

    /// Returns how far the axis stands above its surroundings on every side, which sets a helix apart from a sheet.
    fn contrast(&self, map: &Volume) -> f32 {
        let [across, beside] = self.normals();
        let in_gap = |place: usize| {
            let (sine, cosine) = (TAU * place as f32 / GAP_SAMPLES as f32).sin_cos();
            Self { centre: self.centre + (across * cosine + beside * sine) * GAP_RADIUS_A, ..*self }.density(map)
        };
        let core = 0.5 * (self.density(map) + self.along(map).fold(f32::INFINITY, f32::min));
        core - (0..GAP_SAMPLES).map(in_gap).fold(f32::NEG_INFINITY, f32::max)
    }

    /// Shifts and tilts the rod in ever smaller steps, while that raises its density.
    fn refined(mut self, map: &Volume) -> Self {
        let mut best = self.density(map);
        for step_a in [1.0, 1.0, 0.5, 0.5, 0.25] {
            for step in self.normals().into_iter().flat_map(|normal| [normal * step_a, normal * -step_a]) {
                for (shift, tilt) in [(1.0, 0.0), (0.0, 1.0 / STATIONS_A[0])] {
                    let tried =
                        Self { centre: self.centre + step * shift, axis: (self.axis + step * tilt).normalize() };
                    let density = tried.density(map);
                    if density > best {
                        (self, best) = (tried, density);
                    }
                }
            }
        }
        self
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (apart, [along_a, across_a]) = (other.centre - self.centre, MIN_DISTANCE_A);
        apart.dot(&self.axis).abs() < along_a && apart.cross(&self.axis).norm_squared() < across_a * across_a
    }
}
