//! Compares the GPU's matching of particles against classes with the CPU's, on a basis of random numbers.

use num_complex::Complex32;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{assert_close, constrained_gpu, gpu};
use crate::Device;
use crate::cpu::Cpu;
use crate::steerable::{BLOCK, Block, Candidate, Matches, Matching, MirroredPair, Probe, Projection};

const POINTS: usize = 35;
const CLASSES: usize = 11;
const PARTICLES: usize = 24;

fn complex(random: &mut ChaCha8Rng, largest: f32) -> Complex32 {
    Complex32::new(random.random_range(-largest..largest), random.random_range(-largest..largest))
}

/// Makes a random projection in which each harmonic has from zero to three coefficients.
fn projection(random: &mut ChaCha8Rng, harmonics: u32, angles: usize) -> Projection {
    let harmonic_starts: Vec<u32> =
        (0..=harmonics).map(|end| (0..end).map(|harmonic| 3 - harmonic % 4).sum()).collect();
    let points = (1..=POINTS as u32).map(|index| [index / 6, index % 6]).collect();
    let mut projection = Projection { points, harmonic_starts, angles, ..Projection::default() };
    let reals = 2 * projection.coefficients() as u32;
    for first in (0..reals).step_by(BLOCK) {
        let (first_point, first_row) = (random.random_range(0..10), projection.weights.len() as u32);
        let targets = std::array::from_fn(|at| (first + at as u32).min(reals - 1));
        projection.blocks.push(Block {
            part: random.random_range(0..4),
            first_point,
            point_count: 25,
            first_row,
            targets,
        });
        for _ in 0..25 {
            let row: [f32; BLOCK] = std::array::from_fn(|_| random.random_range(-0.3..0.3));
            projection.weights.push(targets.map(|target| row[(target - first) as usize]));
        }
    }
    projection
}

fn matches(device: &dyn Device, harmonics: u32, angles: usize, wants_sums: bool) -> Matches {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let projection = projection(random, harmonics, angles);
    let spectra: Vec<MirroredPair> =
        (0..PARTICLES * POINTS).map(|_| [complex(random, 1.0), complex(random, 1.0)]).collect();
    let references: Vec<_> = (0..CLASSES * projection.coefficients()).map(|_| complex(random, 0.6)).collect();
    let offsets: Vec<f32> = (0..PARTICLES * CLASSES).map(|_| random.random_range(-25.0..0.0)).collect();
    let probe = |index| Probe { centre: [(); 2].map(|()| random.random_range(-0.1..0.1)), particle: index / 3 };
    let probes: Vec<_> = (0..3 * PARTICLES as u32).map(probe).collect();
    let matching = Matching {
        projection: &projection,
        spectra: &spectra.chunks(POINTS).collect::<Vec<_>>(),
        references: &references,
        offsets: &offsets,
        probes: &probes,
        step: 0.04,
        shift_precision: 100.0,
        candidates: 4,
        wants_sums,
    };
    device.match_particles(&matching).unwrap()
}

#[test]
fn particles_match_classes_as_on_the_cpu() {
    for gpu in [gpu(), constrained_gpu()].iter().flatten() {
        for (harmonics, angles, wants_sums) in [(10, 32, false), (18, 40, true), (64, 128, true), (128, 256, true)] {
            let [found, expected] =
                [gpu as &dyn Device, &Cpu::default()].map(|device| matches(device, harmonics, angles, wants_sums));
            let left_out = expected.candidates.iter().filter(|&&candidate| candidate == Candidate::NONE).count();
            assert!(left_out > 0 && left_out < expected.candidates.len() * 3 / 4);
            for (found, expected) in found.candidates.iter().zip(&expected.candidates) {
                let numbers =
                    |it: &Candidate| [it.log_evidence, it.angle_rad, 10.0 * it.centre[0], 10.0 * it.centre[1]];
                let is_close = numbers(found).iter().zip(numbers(expected)).all(|(a, b)| (a - b).abs() < 2e-3);
                assert!(found.class == expected.class && is_close, "{found:?} should be {expected:?}");
            }
            if wants_sums {
                assert_close(bytemuck::cast_slice(&found.sums), bytemuck::cast_slice(&expected.sums), 5e-3, "sums");
            }
        }
    }
}
