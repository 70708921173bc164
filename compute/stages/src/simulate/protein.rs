//! Made-up proteins: α-helices with true backbone geometry and random side chains, packed into bundles.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, PI, TAU};
use std::ops::RangeInclusive;

use nalgebra::{Isometry3, Point3, Rotation3, UnitQuaternion, Vector3};
use rand::{Rng, RngExt};

use super::molecule::Atom;
use super::random;
use super::scattering::Scatterer;
use crate::symmetry::Symmetry;

const RISE_A: f32 = 1.5;
const TWIST_DEG: f32 = 100.0;
/// N, Cα, C, O and Cβ of a residue in a right-handed α-helix each have a radius in Å, an angle in degrees and a height
/// in Å.
const RESIDUE: [(Scatterer, [f32; 3]); 5] = [
    (Scatterer::NITROGEN, [1.56, -26.8, -0.91]),
    (Scatterer::CARBON, [2.28, 0.0, 0.0]),
    (Scatterer::CARBON, [1.68, 26.6, 1.07]),
    (Scatterer::OXYGEN, [1.92, 20.0, 2.25]),
    (Scatterer::CARBON, [3.3, -18.0, -0.8]),
];
const BOND_A: f32 = 1.5;
/// The axes of helices that touch are this far apart.
const PACKING_A: f32 = 10.0;
/// A symmetric particle has at least this many bundles, which weigh about 220 kDa.
const MIN_BUNDLES: usize = 20;
/// Each subunit of the spiral ring lies this much higher than the last, and leans this much further outwards.
const STAIR_A: f32 = 2.0;
const STAIR_LEAN_DEG: f32 = 2.0;

type Pose = Isometry3<f32>;

/// An α-helix runs along z and is centred on the origin until its pose moves it.
#[derive(Clone, Copy)]
struct Helix {
    pose: Pose,
    residues: usize,
}

/// Builds a hollow cage with octahedral symmetry. Each bundle lies beside a twofold axis, with a short helix wherever
/// there is room, as in ferritin.
pub(super) fn cage(rng: &mut impl Rng) -> Vec<Atom> {
    let symmetry = octahedral_group();
    let (bundle, radius) = (bundle(30..=35, rng), rng.random_range(47.0..50.0));
    let mut subunit = least_clashing(&symmetry, || {
        let on_face = Pose::translation(radius, rng.random_range(9.0..13.0), rng.random_range(-9.0..9.0))
            * Pose::rotation(random::direction(rng) * 0.2);
        let spin = Pose::rotation(Vector3::x() * rng.random_range(0.0..PI));
        moved(&bundle, Pose::rotation(Vector3::z() * FRAC_PI_4) * spin * on_face)
    });
    subunit = least_clashing(&symmetry, || {
        let pose = Pose::from_parts((random::direction(rng) * radius).into(), random::rotation(rng));
        [&subunit[..], &[Helix { pose, residues: 14 }]].concat()
    });
    assemble(&subunit, &symmetry, rng)
}

/// Builds a rod of three rings of five to seven bundles. Each ring has its own width and twist.
pub(super) fn rod(rng: &mut impl Rng) -> Vec<Atom> {
    let order = rng.random_range(5..=7_i32);
    stacked_rings(order, rng)
}

/// Builds a hollow cylinder of three rings of eighteen bundles.
pub(super) fn barrel(rng: &mut impl Rng) -> Vec<Atom> {
    stacked_rings(18, rng)
}

fn stacked_rings(order: i32, rng: &mut impl Rng) -> Vec<Atom> {
    let rotation_about_z = |fraction: f32| Pose::rotation(Vector3::z() * TAU * fraction);
    let symmetry: Vec<_> = (0..order).map(|step| rotation_about_z(step as f32 / order as f32)).collect();
    let tightest = PACKING_A / 2.0 + PACKING_A / (PI / order as f32).tan();
    let mut subunit = Vec::new();
    for tier in [-1.0, 0.0, 1.0] {
        let place = Pose::translation(tightest + rng.random_range(0.0..5.0), 0.0, 50.0 * tier);
        let lean = Pose::rotation(Vector3::x() * rng.random_range(-0.25..0.25));
        subunit.extend(moved(&bundle(31..=35, rng), rotation_about_z(rng.random()) * place * lean));
    }
    assemble(&subunit, &symmetry, rng)
}

/// Builds an asymmetric cluster. Bundles approach from random directions and stop where they touch.
pub(super) fn cluster(rng: &mut impl Rng) -> Vec<Atom> {
    let mut helices = bundle(20..=34, rng);
    for _ in 0..rng.random_range(15..=20) {
        let (newcomer, packed) = (bundle(20..=34, rng), axis_points(&helices));
        let mut dock = || {
            let (direction, rotation) = (random::direction(rng), random::rotation(rng));
            let at =
                |distance: usize| moved(&newcomer, Pose::from_parts((direction * distance as f32).into(), rotation));
            let is_free = |distance: &usize| clash_score(&axis_points(&at(*distance)), &packed) < 4.0;
            let distance = (20..).step_by(3).find(is_free).expect("there is room far enough out");
            (distance, at(distance))
        };
        helices.extend((0..6).map(|_| dock()).min_by_key(|(distance, _)| *distance).expect("there were trials").1);
    }
    assemble(&helices, &[Pose::identity()], rng)
}

/// Builds a particle with any point symmetry.
pub(super) fn symmetric(symmetry: Symmetry, rng: &mut impl Rng) -> Vec<Atom> {
    let group = group_of(symmetry);
    assemble(&packed_subunit(&group, rng), &group, rng)
}

/// Builds a ring that is sixfold at low resolution only, as many ATPases are.
pub(super) fn spiral_ring(rng: &mut impl Rng) -> Vec<Atom> {
    let group = group_of(Symmetry::Cyclic(6));
    let stair = |step: usize| {
        let (turn, level) = (Pose::rotation(Vector3::z() * TAU * step as f32 / 6.0), step as f32 - 2.5);
        turn * Pose::new(Vector3::z() * STAIR_A * level, Vector3::y() * STAIR_LEAN_DEG.to_radians() * level)
    };
    assemble(&packed_subunit(&group, rng), &Vec::from_iter((0..6).map(stair)), rng)
}

fn group_of(symmetry: Symmetry) -> Vec<Pose> {
    let turn = |matrix| UnitQuaternion::from_rotation_matrix(&Rotation3::from_matrix_unchecked(matrix));
    symmetry.rotations().into_iter().map(|it| Pose::from_parts(Vector3::zeros().into(), turn(it))).collect()
}

/// Adds bundles one by one, each as near the centre as the others and its own symmetry mates allow.
fn packed_subunit(group: &[Pose], rng: &mut impl Rng) -> Vec<Helix> {
    let copies = |points: &[Point3<f32>], poses: &[Pose]| {
        Vec::from_iter(poses.iter().flat_map(|pose| points.iter().map(move |point| pose * point)))
    };
    let mut subunit = Vec::new();
    for _ in 0..MIN_BUNDLES.div_ceil(group.len()) {
        let (newcomer, packed) = (bundle(20..=30, rng), copies(&axis_points(&subunit), group));
        // A larger group leaves fewer directions in which a bundle can come close.
        let approaches = Vec::from_iter((0..4 + group.len()).map(|_| (random::direction(rng), random::rotation(rng))));
        let at = |distance: usize| {
            let pose = move |&(direction, turn): &(Vector3<f32>, _)| {
                Pose::from_parts((direction * distance as f32).into(), turn)
            };
            approaches.iter().map(pose)
        };
        let is_free = |helices: &Vec<Helix>| {
            let points = axis_points(helices);
            let is_clear_of = |others: &[_]| clash_score(&points, others) < 4.0;
            group[1..].iter().all(|&mate| is_clear_of(&copies(&points, &[mate]))) && is_clear_of(&packed)
        };
        let docked = (0..).step_by(3).flat_map(at).map(|pose| moved(&newcomer, pose)).find(is_free);
        subunit.extend(docked.expect("there is room far enough out"));
    }
    subunit
}

/// Builds four antiparallel helices along z, with the left-handed twist of real bundles.
fn bundle(residues: RangeInclusive<usize>, rng: &mut impl Rng) -> Vec<Helix> {
    let helix = |corner: usize| {
        let pose = Pose::rotation(Vector3::z() * (FRAC_PI_4 + FRAC_PI_2 * corner as f32))
            * Pose::translation(PACKING_A / 2.0_f32.sqrt(), 0.0, rng.random_range(-2.0..2.0))
            * Pose::rotation(Vector3::x() * (PI * corner as f32 + rng.random_range(0.08..0.2)))
            * Pose::rotation(Vector3::z() * rng.random_range(0.0..TAU));
        Helix { pose, residues: rng.random_range(residues.clone()) }
    };
    (0..4).map(helix).collect()
}

fn moved(helices: &[Helix], pose: Pose) -> Vec<Helix> {
    helices.iter().map(|helix| Helix { pose: pose * helix.pose, ..*helix }).collect()
}

/// Returns the 24 rotations of a cube, the identity first: z goes to one of six faces, after one of four rotations
/// about itself.
fn octahedral_group() -> Vec<Pose> {
    let quarters = |axis: Vector3<f32>, count: i32| UnitQuaternion::new(axis * FRAC_PI_2 * count as f32);
    let faces =
        (0..4).map(|count| quarters(Vector3::x(), count)).chain([1, 3].map(|count| quarters(Vector3::y(), count)));
    let rotations = faces.flat_map(|face| (0..4).map(move |count| face * quarters(Vector3::z(), count)));
    rotations.map(|rotation| Pose::from_parts(Vector3::zeros().into(), rotation)).collect()
}

/// Proposes many subunits, and returns the one that clashes least with itself and its symmetry mates.
fn least_clashing(symmetry: &[Pose], mut propose: impl FnMut() -> Vec<Helix>) -> Vec<Helix> {
    let scored = (0..150).map(|_| {
        let subunit = propose();
        let points = axis_points(&subunit);
        let all: Vec<_> = symmetry.iter().flat_map(|pose| points.iter().map(move |point| pose * point)).collect();
        (clash_score(&points, &all), subunit)
    });
    scored.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there were trials").1
}

fn axis_points(helices: &[Helix]) -> Vec<Point3<f32>> {
    let along = |helix: Helix| (1..helix.residues).step_by(4).map(move |residue| helix.place(residue, [0.0; 3]));
    helices.iter().copied().flat_map(along).collect()
}

/// Returns a clash score, which grows as points of the two sets come closer than helices can.
fn clash_score(points: &[Point3<f32>], others: &[Point3<f32>]) -> f32 {
    let squares = points.iter().flat_map(|point| others.iter().map(move |other| (point - other).norm_squared()));
    squares.filter(|&square| square < PACKING_A * PACKING_A).map(|square| (PACKING_A - square.sqrt()).powi(2)).sum()
}

impl Helix {
    fn place(&self, residue: usize, [radius, angle_deg, height]: [f32; 3]) -> Point3<f32> {
        let along = residue as f32 - (self.residues - 1) as f32 / 2.0;
        let (sin, cos) = (angle_deg + TWIST_DEG * along).to_radians().sin_cos();
        self.pose * Point3::new(radius * cos, radius * sin, height + RISE_A * along)
    }
}

/// Returns the atoms of every copy of the subunit.
fn assemble(subunit: &[Helix], symmetry: &[Pose], rng: &mut impl Rng) -> Vec<Atom> {
    let mut atoms = Vec::new();
    for helix in subunit {
        let start = atoms.len();
        for residue in 0..helix.residues {
            let atom = |(scatterer, place)| Atom { position_a: helix.place(residue, place).coords, scatterer };
            atoms.extend(RESIDUE.map(atom));
            let outwards = helix.place(residue, RESIDUE[4].1) - helix.place(residue, RESIDUE[1].1);
            grow_side_chain(&mut atoms, start, outwards.normalize(), rng);
        }
    }
    let copy = |&pose: &Pose| atoms.iter().map(move |atom| Atom { position_a: pose * atom.position_a, ..*atom });
    symmetry.iter().flat_map(copy).collect()
}

/// Adds a zigzag of atoms to the last atom, three on average as in real proteins. Each bond takes the one of a few
/// random directions that is furthest from the atoms of its helix, which begin at `start`.
fn grow_side_chain(atoms: &mut Vec<Atom>, start: usize, mut bond: Vector3<f32>, rng: &mut impl Rng) {
    const KINDS: [Scatterer; 7] = {
        let (c, n, o) = (Scatterer::CARBON, Scatterer::NITROGEN, Scatterer::OXYGEN);
        [c, c, c, c, c, n, o]
    };
    for _ in 0..rng.random_range(0..=3) + rng.random_range(0..=3) {
        let (tip, earlier) = atoms[start..].split_last().expect("the backbone comes first");
        let trials = (0..2).map(|_| {
            // Each bond makes a tetrahedral angle with the one before.
            let next = (bond + bond.cross(&random::direction(rng)).normalize() * 8.0_f32.sqrt()) / 3.0;
            let position = tip.position_a + next * BOND_A;
            let room = earlier.iter().map(|atom| (atom.position_a - position).norm_squared()).fold(f32::MAX, f32::min);
            (room, next, position)
        });
        let (_, next, position_a) = trials.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there were trials");
        bond = next;
        atoms.push(Atom { position_a, scatterer: KINDS[rng.random_range(0..KINDS.len())] });
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::Matrix3;

    use super::super::{Molecule, Specimen};
    use super::*;

    /// Returns the standard deviations along the principal axes, least first.
    fn spreads(molecule: &Molecule) -> [f32; 3] {
        let moments: Matrix3<f32> =
            molecule.atoms.iter().map(|atom| atom.position_a * atom.position_a.transpose()).sum();
        let mut spreads: [f32; 3] =
            (moments / molecule.atoms.len() as f32).symmetric_eigenvalues().map(f32::sqrt).into();
        spreads.sort_by(f32::total_cmp);
        spreads
    }

    #[test]
    fn the_backbone_has_the_distances_of_an_alpha_helix() {
        let helix = Helix { pose: Pose::identity(), residues: 10 };
        let distance = |(from, a): (usize, usize), (to, b): (usize, usize)| {
            (helix.place(from, RESIDUE[a].1) - helix.place(to, RESIDUE[b].1)).norm()
        };
        assert!((distance((0, 1), (1, 1)) - 3.8).abs() < 0.05, "Cα to Cα");
        assert!((distance((0, 2), (1, 0)) - 1.33).abs() < 0.05, "peptide bond");
        assert!((distance((0, 3), (4, 0)) - 3.0).abs() < 0.2, "hydrogen bond");
    }

    #[test]
    fn the_cage_is_a_hollow_ball_and_the_rod_is_long() {
        for seed in 0..3 {
            let cage = Molecule::of(&Specimen::Cage, seed).unwrap();
            let [min, _, max] = spreads(&cage);
            assert!(max / min < 1.001 && (115.0..145.0).contains(&cage.diameter_a), "{}", cage.diameter_a);
            assert!(cage.atoms.iter().all(|atom| atom.position_a.norm() > 25.0));
            let [_, middle, max] = spreads(&Molecule::of(&Specimen::Rod, seed).unwrap());
            assert!(max > 2.0 * middle);
        }
    }

    #[test]
    fn symmetric_particles_have_their_symmetry_and_the_ring_nearly_so() {
        let mismatch_a = |specimen: Specimen, turn: &Matrix3<f32>| {
            let atoms = Molecule::of(&specimen, 1).unwrap().atoms;
            let nearest =
                |to: Vector3<f32>| atoms.iter().map(|it| (it.position_a - to).norm()).fold(f32::MAX, f32::min);
            atoms.iter().step_by(500).map(|atom| nearest(turn * atom.position_a)).fold(0.0, f32::max)
        };
        for name in ["C3", "D7", "T", "I", "I1"] {
            let symmetry: Symmetry = name.parse().unwrap();
            let turns = symmetry.rotations();
            assert!(turns[1..3].iter().all(|turn| mismatch_a(Specimen::Symmetric(symmetry), turn) < 0.01), "{name}");
        }
        let of_ring_a = mismatch_a(Specimen::Ring, &Symmetry::Cyclic(6).rotations()[1]);
        assert!((1.0..15.0).contains(&of_ring_a), "{of_ring_a}");
    }

    #[test]
    fn the_seed_varies_the_shape() {
        let [first, second] = [1, 2].map(|seed| spreads(&Molecule::of(&Specimen::Cluster, seed).unwrap()));
        assert!((Vector3::from(first) - Vector3::from(second)).norm() > 0.5, "{first:?}, {second:?}");
    }
}
