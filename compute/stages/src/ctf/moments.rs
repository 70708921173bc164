//! The one pass over the spectrum that each trial of a defocus needs.

use nalgebra::{SMatrix, SVector};

use super::polar::{PolarSpectrum, Shell};
use crate::optics::Ctf;

/// The curves: 1, ln(power), sin²χ, and from [`SLOPES`] on its slopes along the four parameters of a focus.
pub const ONE: usize = 0;
pub const DATA: usize = 1;
pub const RINGS: usize = 2;
pub const SLOPES: usize = 3;
const CURVES: usize = 7;

/// The weighted sum over a shell of the product of each two curves.
pub type Moments = SMatrix<f64, CURVES, CURVES>;

/// `pi_lambda` is the change of χ with defocus at k = 1/Å.
pub fn of_shells(polar: &PolarSpectrum, ctf: &Ctf, pi_lambda: f64) -> Vec<Moments> {
    let of_shell = |shell: &Shell| {
        let mut moments = Moments::zeros();
        for cell in &shell.cells {
            let (kx, ky) = (cell.kx, cell.ky);
            let (sin, cos) = (2.0 * ctf.phase(kx, ky)).sin_cos();
            let [mean, along, across] =
                [kx * kx + ky * ky, kx * kx - ky * ky, 2.0 * kx * ky].map(|term| term * pi_lambda as f32 * sin);
            let curves = [1.0, cell.log_power, 0.5 - 0.5 * cos, mean, along, across, sin].map(f64::from);
            add_outer(&mut moments, f64::from(cell.weight), &curves.into());
        }
        moments
    };
    polar.shells.iter().map(of_shell).collect()
}

/// Adds `scale·vector·vectorᵀ`.
#[inline]
pub fn add_outer<const N: usize>(matrix: &mut SMatrix<f64, N, N>, scale: f64, vector: &SVector<f64, N>) {
    let [values] = &vector.data.0;
    for (column, value) in matrix.data.0.iter_mut().zip(values) {
        column.iter_mut().zip(values).for_each(|(sum, other)| *sum += scale * value * other);
    }
}
