//! Half maps of a small protein, made of ideal α-helices or of atoms in no order.

use nalgebra::{Rotation3, Vector3};
use nilas_formats::Volume;
use nilas_stages::symmetry::Symmetry;
use nilas_stages::volume::{VolumeSpectrum, Voxels};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, StandardNormal, UnitBall, UnitSphere};

pub const SIDE: usize = 80;
pub const PIXEL_A: f64 = 1.4;
pub const RADIUS_A: f32 = 28.0;
/// The atoms are Gaussians of this standard deviation, which is a B-factor of 8π² times its square.
pub const ATOM_A: f32 = 1.15;
/// These are the radius in Å, the azimuth in degrees and the height in Å of N, Cα, C, O and Cβ in an α-helix.
const RESIDUE: [[f32; 3]; 5] =
    [[1.56, -27.0, -0.91], [2.28, 0.0, 0.0], [1.68, 27.0, 1.08], [1.98, 21.0, 2.26], [3.31, 18.0, -0.8]];

type Atoms = Vec<Vector3<f32>>;

/// Returns a bundle of fourteen helices, each of 22 residues and a little tilted.
pub fn helices() -> Atoms {
    let (mut random, mut atoms) = (ChaCha8Rng::seed_from_u64(1), Vec::new());
    for at in 1..15 {
        let place = Vector3::new((at % 4) as f32 - 1.5, (at / 4) as f32 - 1.5, 0.0) * 11.0;
        let tilt = Rotation3::new(Vector3::from(UnitSphere.sample(&mut random)) * 0.15);
        let turn = tilt * Rotation3::new(Vector3::z() * random.random_range(0.0..6.3f32));
        for (residue, [radius_a, azimuth_deg, height_a]) in (-11..11).flat_map(|it| RESIDUE.map(|atom| (it, atom))) {
            let (sine, cosine) = (azimuth_deg + 100.0 * residue as f32).to_radians().sin_cos();
            atoms
                .push(place + turn * Vector3::new(radius_a * cosine, radius_a * sine, height_a + 1.5 * residue as f32));
        }
    }
    atoms
}

/// Returns atoms at random in a ball, which has no hand, with this symmetry.
pub fn disorder(seed: u64, symmetry: Symmetry) -> Atoms {
    let (mut random, rotations) = (ChaCha8Rng::seed_from_u64(seed), symmetry.rotations());
    let atoms = (0..3000 / symmetry.order()).map(|_| Vector3::from(UnitBall.sample(&mut random)) * RADIUS_A);
    atoms.flat_map(|atom: Vector3<f32>| rotations.iter().map(move |rotation| rotation * atom)).collect()
}

pub fn density(atoms: &[Vector3<f32>]) -> Volume {
    let (mut volume, pixel_a) = (Volume::zeros(SIDE, PIXEL_A), PIXEL_A as f32);
    for atom in atoms.iter().map(|atom| atom.add_scalar((SIDE / 2) as f32 * pixel_a)) {
        for near in 0..8 * 8 * 8 {
            let voxel = atom.map(|it| (it / pixel_a) as usize - 3) + Vector3::new(near % 8, near / 8 % 8, near / 64);
            let square = (voxel.cast::<f32>() * pixel_a - atom).norm_squared();
            volume.voxels[(voxel.z * SIDE + voxel.y) * SIDE + voxel.x] += (-0.5 * square / ATOM_A.powi(2)).exp();
        }
    }
    volume
}

pub fn noise(seed: u64, deviation: f32) -> Volume {
    let draws = StandardNormal.sample_iter(ChaCha8Rng::seed_from_u64(seed)).map(|it: f32| it * deviation);
    Volume { side: SIDE, pixel_size_a: PIXEL_A, voxels: draws.take(SIDE.pow(3)).collect() }
}

pub fn sum(one: &Volume, other: &Volume) -> Volume {
    one.zip(other, |a, b| a + b)
}

pub fn halves(map: &Volume, deviation: f32) -> [Volume; 2] {
    [101, 102].map(|seed| sum(map, &noise(seed, deviation)))
}

/// Multiplies the spectrum by a function of the frequency in 1/Å.
pub fn filtered(map: &Volume, gain: impl Fn(Vector3<f32>) -> f32 + Sync) -> Volume {
    let mut spectrum = VolumeSpectrum::of(map);
    spectrum.map(|k, value| value * gain(Vector3::from(k).cast() / map.extent_a() as f32));
    spectrum.into_volume()
}
