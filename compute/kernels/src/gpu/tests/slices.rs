//! Compares the GPU's fitting of poses and its back-projection with the CPU's, and both with known answers.

use std::f32::consts::TAU;

use nalgebra::{Matrix3, Rotation3, Vector2, Vector3};
use num_complex::Complex32;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{assert_close, constrained_gpu, gpu, gpu_with};
use crate::Device;
use crate::cpu::Cpu;
use crate::slices::{Backprojection, Fitting, Grid, Point, Projector, Sample, Slice, Slices};

const RADIUS: i32 = 9;
const GRID: Grid = Grid { radius: 19 };
/// So many are split among threads by the CPU, and summed in more than one piece by a GPU.
const PARTICLES: usize = 4500;

/// The particles are noiseless views of a few points.
struct Scene {
    projector: Projector,
    points: Vec<Point>,
    particles: Vec<Vec<Sample>>,
    slices: Vec<Slice>,
}

fn vector(random: &mut ChaCha8Rng, largest: f32) -> Vector3<f32> {
    Vector3::from_fn(|_, _| random.random_range(-largest..largest))
}

fn scene() -> Scene {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let atoms: Vec<_> = (0..6).map(|_| vector(&mut random, 0.12)).collect();
    let (centre, mut values) = (GRID.centre() as i32, Vec::new());
    for (kz, ky) in (-centre..=centre).flat_map(|kz| (-centre..=centre).map(move |ky| (kz, ky))) {
        let phase = |kx: i32, atom: &Vector3<f32>| -TAU * atom.dot(&Vector3::new(kx, ky, kz).cast());
        values
            .extend((0..=centre).map(|kx| atoms.iter().map(|atom| Complex32::cis(phase(kx, atom))).sum::<Complex32>()));
    }
    let half_plane = (1..RADIUS).flat_map(|kx| (-RADIUS..RADIUS).map(move |ky| [kx as f32, ky as f32]));
    let point = |frequency: [f32; 2]| Point { frequency, value_gain: 3.0, weight_gain: 3.0 };
    let points = half_plane.filter(|[kx, ky]| kx.hypot(*ky) < RADIUS as f32).map(point).collect();
    let slice = |particle| Slice {
        rotation: Rotation3::new(vector(&mut random, 3.0)).into_inner().into(),
        origin: vector(&mut random, 0.1).xy().into(),
        scale: [[2.02, 0.03], [0.01, 1.97]],
        curvature: [0.0, 0.012, -0.012][particle as usize % 3],
        particle,
    };
    let slices = (0..PARTICLES as u32).map(slice).collect();
    let mut scene = Scene { projector: Projector { grid: GRID, values }, points, particles: Vec::new(), slices };
    scene.particles = scene.slices.iter().map(|slice| scene.view(slice)).collect();
    scene
}

impl Scene {
    fn view(&self, slice: &Slice) -> Vec<Sample> {
        let [along_x, along_y] = slice.steps().map(Vector3::from);
        let sample = |&Point { frequency: [kx, ky], .. }: &Point| {
            let shift = Complex32::cis(TAU * Vector2::from(slice.origin).dot(&Vector2::new(kx, ky)));
            let weight = (0.05 * (kx * kx + ky * ky) + slice.particle as f32).sin().powi(2);
            let place = along_x * kx + along_y * ky + Vector3::from(slice.bend()) * (kx * kx + ky * ky);
            Sample::new(self.projector.at(place.into()) * shift * weight, weight)
        };
        self.points.iter().map(sample).collect()
    }

    fn with<T>(&self, slices: &[Slice], work: impl FnOnce(Slices) -> T) -> T {
        work(Slices {
            points: &self.points,
            particles: &Vec::from_iter(self.particles.iter().map(Vec::as_slice)),
            slices,
        })
    }

    fn backprojected(&self, device: &dyn Device) -> Vec<[f32; 3]> {
        let (mut sums, weights) =
            (device.accumulator(GRID), Vec::from_iter((0..PARTICLES).map(|it| 1.0 / (1 + it % 3) as f32)));
        for part in [0..100, 100..PARTICLES] {
            let weights = &weights[part.clone()];
            self.with(&self.slices[part], |slices| sums.add(&Backprojection { slices, weights })).unwrap();
        }
        sums.finish().unwrap()
    }
}

#[test]
fn every_device_brings_disturbed_poses_back() {
    let (scene, mut random) = (scene(), ChaCha8Rng::seed_from_u64(4));
    let disturb = |slice: &Slice| Slice {
        rotation: (Matrix3::from(slice.rotation) * Rotation3::new(vector(&mut random, 0.04))).into(),
        origin: slice.origin.map(|it| it + random.random_range(-0.01..0.01)),
        ..*slice
    };
    let starts: Vec<_> = scene.slices[..220].iter().map(disturb).collect();
    let fit = |device: &dyn Device, max_steps| {
        let work = |slices: Slices| {
            device.fit_poses(&Fitting {
                projector: &scene.projector,
                slices,
                max_steps,
                origin_precision: 1.0,
                min_gain: 0.05,
            })
        };
        scene.with(&starts, work).unwrap()
    };
    let (cpu, in_pieces) = (Cpu::default(), gpu_with(|caps| caps.piece_bytes = 10_000));
    let gpus: Vec<_> = [gpu(), in_pieces, constrained_gpu()].into_iter().flatten().collect();
    for device in gpus.iter().map(|gpu| gpu as &dyn Device).chain([&cpu as &dyn Device]) {
        for steps in [0, 1] {
            let [found, expected] =
                [device, &cpu].map(|it| Vec::from_iter(fit(it, steps).iter().map(|fit| fit.log_likelihood())));
            assert_close(&found, &expected, 1e-3, steps);
        }
        for (found, truth) in fit(device, 6).iter().zip(&scene.slices) {
            assert!((Matrix3::from(found.slice.rotation) - Matrix3::from(truth.rotation)).norm() < 0.01);
            assert!((Vector2::from(found.slice.origin) - Vector2::from(truth.origin)).norm() < 1e-3);
        }
    }
}

#[test]
fn back_projection_gives_the_spectrum_back_on_any_number_of_threads() {
    let scene = scene();
    let on_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| scene.backprojected(&Cpu::default()))
    };
    let sums = on_threads(1);
    assert!(sums == on_threads(5));
    for frequency in [[3, -4, 5], [6, 2, -7], [2, 9, 1]] {
        let ([re, im, weight], truth) = (sums[GRID.index(frequency)], scene.projector.values[GRID.index(frequency)]);
        assert!((Complex32::new(re, im) / weight - truth).norm() < 0.4, "{frequency:?}");
    }
}

#[test]
fn back_projection_matches_the_cpu_and_repeats_exactly() {
    let scene = scene();
    let expected = scene.backprojected(&Cpu::default());
    // The second GPU keeps only some of its slabs.
    let in_slabs = |budget_bytes| {
        gpu_with(|caps| (caps.binding_bytes, caps.piece_bytes, caps.budget_bytes) = (100_000, 100_000, budget_bytes))
    };
    let on_gpus =
        [in_slabs(8_000_000), in_slabs(1_700_000), gpu(), constrained_gpu()].into_iter().flatten().map(|gpu| {
            let found = scene.backprojected(&gpu);
            assert_close(found.as_flattened(), expected.as_flattened(), 5e-3, "sums");
            assert!(found == scene.backprojected(&gpu));
            found
        });
    let sums = Vec::from_iter(on_gpus);
    assert!(sums.first() == sums.get(1));
}
