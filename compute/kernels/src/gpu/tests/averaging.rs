//! Compares the GPU's sums of classes with the CPU's, and the CPU's with a blob that is turned and moved by a formula.

use std::f32::consts::{PI, TAU};

use num_complex::Complex32;

use super::compare;
use crate::Device;
use crate::averaging::Averaging;
use crate::cpu::Cpu;
use crate::steerable::{Candidate, MirroredPair};

const SIDE: usize = 40;

/// Sums 25 particles of class 0 and 25 of class 2. In its pose each has a blob at (6, -3) pixels from the centre.
fn sums(device: &dyn Device) -> Vec<Vec<f32>> {
    let points = Vec::from_iter((1..400).map(|at| [at / 20, at % 20]));
    let pose = |at: u32| {
        let centre = [0.003 * at as f32 - 0.07, 0.05 - 0.002 * at as f32];
        Candidate { class: at / 25 * 2, angle_rad: 0.37 * at as f32, centre, ..Candidate::NONE }
    };
    let spectrum = |pose: Candidate| -> Vec<MirroredPair> {
        let turned = Complex32::new(6.0, -3.0) * Complex32::cis(-pose.angle_rad) / SIDE as f32;
        let [x, y] = [pose.centre[0] + turned.re, pose.centre[1] + turned.im];
        let at = |kx: f32, ky: f32| {
            Complex32::from_polar((-0.01 * PI * (kx * kx + ky * ky)).exp(), -TAU * (kx * x + ky * y))
        };
        points.iter().map(|&[kx, ky]| [1.0, -1.0].map(|sign| at(kx as f32, sign * ky as f32))).collect()
    };
    let spectra = Vec::from_iter((0..50).map(pose).map(spectrum));
    let particles = Vec::from_iter(spectra.iter().map(Vec::as_slice).zip((0..).map(pose)));
    let sums = device.sum_classes(&Averaging { side: SIDE, points: &points, particles: &particles, classes: 4 });
    sums.unwrap().into_iter().map(|sum| sum.pixels).collect()
}

#[test]
fn particles_are_summed_in_their_poses() {
    let on_cpu = sums(&Cpu::default());
    let peak = 25.0 * (100.0 - 1.0) / SIDE as f32;
    for class in [0, 2] {
        assert!((on_cpu[class][(SIDE / 2 - 3) * SIDE + SIDE / 2 + 6] / peak - 0.96).abs() < 0.04);
    }
    assert!([1, 3].iter().all(|&class| on_cpu[class].iter().all(|&value| value == 0.0)));
    compare(1e-4, |device| vec![sums(device).concat()]);
}
