//! Where the molecule lies in its map: its outline, its centre and its diameter.

use nalgebra::Vector3;
use nilas_formats::Volume;

use crate::volume::{VolumeSpectrum, Voxels, fast_side, soft_edge};

/// The outline is found at this many cycles per diameter.
const OUTLINE_BAND: f64 = 9.0;
/// The molecule is where the smoothed map exceeds this fraction of its usual height.
const THRESHOLD: f32 = 0.25;
/// The mask is grown by blurring the molecule's outline with a Gaussian of this width, in diameters.
const BLUR_DIAMETERS: f64 = 0.035;
/// The mask rises from 0 to 1 between these values of the blurred outline, which is 0.5 at a flat surface.
const MASK_EDGE: [f32; 2] = [0.01, 0.3];
/// This fraction of the molecule's volume lies within its diameter, which leaves out specks of noise.
const ENCLOSED: f32 = 0.995;

/// The sphere round the molecule is this much wider than its outline.
pub const DIAMETER_MARGIN: f64 = 1.05;

/// Returns the map times a sphere that is 1 up to this diameter, and then falls softly.
pub fn in_sphere(mut map: Volume, diameter_a: f64) -> Volume {
    let outer_a = (0.58 * diameter_a).min(0.5 * map.extent_a()) as f32;
    let width_a = 0.08 * diameter_a as f32;
    map.map(|[x, y, z], value| value * soft_edge((x * x + y * y + z * z).sqrt() - outer_a + width_a, width_a));
    map
}

/// Subtracts the mean of the solvent in the shell just outside the molecule's sphere.
pub fn zero_solvent(map: &mut Volume, diameter_a: f64) {
    let outer_a = (0.62 * diameter_a).min(0.52 * map.extent_a()) as f32;
    let squares = (0.85 * outer_a).powi(2)..outer_a.powi(2);
    let [sum, count] =
        map.sums(|[x, y, z], value| if squares.contains(&(x * x + y * y + z * z)) { [value, 1.0] } else { [0.0; 2] });
    map.map(|_, value| value - (sum / count) as f32);
}

/// The outline is a coarse map that is 1 in the molecule and 0 in the solvent.
pub struct Outline {
    inside: Volume,
    diameter_a: f64,
}

impl Outline {
    /// The molecule is sought within a sphere of this diameter, in a map whose solvent is zero.
    pub fn of(map: &VolumeSpectrum, diameter_a: f64) -> Self {
        let radius = (OUTLINE_BAND * map.extent_a / diameter_a) as f32;
        let coarse =
            map.resized(fast_side((3.5 * radius) as usize)).filtered(|it| soft_edge(it - 0.6 * radius, 0.8 * radius));
        let mut inside = in_sphere(coarse.into_volume(), diameter_a);
        // A mean that is weighted by the density itself is the height of the molecule, however much solvent there is.
        let [cubes, squares] = inside.sums(|_, value| [3, 2].map(|power| value.max(0.0).powi(power)));
        let level = THRESHOLD * (cubes / squares) as f32;
        inside.map(|_, value| 1.0 - soft_edge(value / level - 0.8, 0.4));
        Self { inside, diameter_a }
    }

    pub fn centre_a(&self) -> Vector3<f32> {
        let [x, y, z, count] = self.inside.sums(|[x, y, z], value| [x * value, y * value, z * value, value]);
        Vector3::new(x, y, z).cast() / count.max(1.0) as f32
    }

    /// Returns the diameter of the sphere about this centre that holds the molecule.
    pub fn diameter_a(&self, centre_a: Vector3<f32>) -> f64 {
        let within = |radius_a: f32| {
            self.inside.sums(|at, value| [value * f32::from((Vector3::from(at) - centre_a).norm() < radius_a)])[0]
        };
        let (wanted, mut bounds) = (f64::from(ENCLOSED) * within(f32::MAX), [0.0, self.inside.extent_a() as f32]);
        for _ in 0..10 {
            let middle = (bounds[0] + bounds[1]) / 2.0;
            bounds[usize::from(within(middle) >= wanted)] = middle;
        }
        f64::from(bounds[0] + bounds[1])
    }

    /// Returns a soft mask of this many voxels. It is too smooth to make two half maps agree in any detail.
    pub fn mask(&self, side: usize) -> Volume {
        let per_cycle = (std::f64::consts::TAU * BLUR_DIAMETERS * self.diameter_a / self.inside.extent_a()) as f32;
        let blurred = VolumeSpectrum::of(&self.inside).filtered(|radius| (-0.5 * (radius * per_cycle).powi(2)).exp());
        let mut mask = blurred.resized(side).into_volume();
        mask.map(|_, value| 1.0 - soft_edge(value - MASK_EDGE[0], MASK_EDGE[1] - MASK_EDGE[0]));
        in_sphere(mask, self.diameter_a)
    }
}
