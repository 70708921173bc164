//! The Fourier transform of a map.

use std::sync::{LazyLock, Mutex, PoisonError};

use nilas_formats::{Size, Volume};
use nilas_kernels::cpu::fft::{FftScratch, RealFft, frequency, index_of, largest_prime_factor};
use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::{FftDirection, FftPlanner};

/// This many lines along z are gathered together, so that they are read in whole cache lines.
const LINES_PER_BATCH: usize = 16;

/// The spectrum has its phase origin at the centre of the box, and is divided by the number of voxels. So cropping it
/// keeps the map's values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VolumeSpectrum {
    pub side: usize,
    /// This is the length of the box's edge, so that shell `s` lies at a resolution of `extent_a / s`.
    pub extent_a: f64,
    /// The values are indexed `[kz][kx][ky]`, with kx from 0 to `side / 2` and the others in FFT order.
    pub values: Vec<Complex32>,
}

/// Returns the smallest even side from `side` up whose FFT is fast.
pub fn fast_side(side: usize) -> usize {
    (side.next_multiple_of(2)..).step_by(2).find(|&side| largest_prime_factor(side) <= 5).expect("a power of 2 follows")
}

/// Returns the number of the shell that holds a frequency, which is its rounded radius.
#[inline]
pub fn shell_of([kx, ky, kz]: [i32; 3]) -> usize {
    (((kx * kx + ky * ky + kz * kz) as f32).sqrt() + 0.5) as usize
}

impl VolumeSpectrum {
    pub fn zeros(side: usize, extent_a: f64) -> Self {
        Self { side, extent_a, values: bytemuck::zeroed_vec(side * side * (side / 2 + 1)) }
    }

    pub fn of(volume: &Volume) -> Self {
        let (side, mut spectrum) = (volume.side, Self::zeros(volume.side, volume.extent_a()));
        let (fft, plane_length) = (RealFft::new(Size::square(side)), spectrum.plane_length());
        let planes = spectrum.values.par_chunks_mut(plane_length).enumerate();
        planes.for_each_init(<(Vec<f32>, FftScratch)>::default, |(section, scratch), (z, plane)| {
            let source = &volume.voxels[(z + side / 2) % side * side * side..][..side * side];
            if source.iter().any(|&value| value != 0.0) {
                section.clear();
                section.extend_from_slice(source);
                roll(section, side, side / 2);
                fft.forward_serial(section, plane, scratch);
            }
        });
        spectrum.transform_along_z(FftDirection::Forward, (side as f32).powi(-3));
        spectrum
    }

    pub fn into_volume(self) -> Volume {
        let side = self.side;
        self.into_central_volume(side)
    }

    /// Transforms the spectrum back, and keeps only the cube of this side at the centre of the box.
    pub fn into_central_volume(mut self, kept: usize) -> Volume {
        let (side, plane_length) = (self.side, self.plane_length());
        self.transform_along_z(FftDirection::Inverse, 1.0);
        let (fft, mut volume) = (RealFft::new(Size::square(side)), Volume::zeros(kept, self.extent_a / side as f64));
        let mut planes: Vec<_> = self.values.chunks_mut(plane_length).collect();
        planes.rotate_right(kept / 2);
        let sections = volume.voxels.par_chunks_mut(kept * kept).zip(planes);
        let working_memory = || (vec![0.0; side * side], FftScratch::default());
        sections.for_each_init(working_memory, |(whole, scratch), (section, plane)| {
            fft.inverse_serial(plane, whole, 1.0, scratch);
            roll(whole, side, side - kept / 2);
            section.chunks_mut(kept).zip(whole.chunks(side)).for_each(|(to, from)| to.copy_from_slice(&from[..kept]));
        });
        volume
    }

    /// Returns the number of shells below the Nyquist frequency, counting shell 0.
    pub fn shells(&self) -> usize {
        self.side.div_ceil(2)
    }

    /// Returns the value at a frequency (kx, ky, kz) in cycles per box, of either sign and within the box.
    #[inline]
    pub fn at(&self, [kx, ky, kz]: [i32; 3]) -> Complex32 {
        if kx < 0 { self.values[self.index([-kx, -ky, -kz])].conj() } else { self.values[self.index([kx, ky, kz])] }
    }

    /// Replaces each value by `change([kx, ky, kz], value)`.
    pub fn map(&mut self, change: impl Fn([i32; 3], Complex32) -> Complex32 + Sync) {
        let (side, plane_length) = (self.side, self.plane_length());
        self.values.par_chunks_mut(plane_length).enumerate().for_each(|(z, plane)| {
            for (x, line) in plane.chunks_mut(side).enumerate() {
                for (y, value) in line.iter_mut().enumerate() {
                    *value = change([x as i32, frequency(y, side) as i32, frequency(z, side) as i32], *value);
                }
            }
        });
    }

    /// Multiplies the spectrum by a function of the radius, in cycles per box.
    pub fn filtered(mut self, gain: impl Fn(f32) -> f32) -> Self {
        let gains: Vec<_> = (0..=3 * (self.side / 2).pow(2)).map(|square| gain((square as f32).sqrt())).collect();
        self.map(|[kx, ky, kz], value| value * gains[(kx * kx + ky * ky + kz * kz) as usize]);
        self
    }

    /// Crops or pads the spectrum, so that it shows the same box in another number of voxels.
    pub fn resized(&self, side: usize) -> Self {
        let (mut resized, limit) = (Self::zeros(side, self.extent_a), side.min(self.side).div_ceil(2) as i32);
        resized.map(|k, zero| if k.iter().all(|it| it.abs() < limit) { self.at(k) } else { zero });
        resized
    }

    /// Sums `terms(frequency, index in values)` over each shell below Nyquist. The terms must be the same at -k as at
    /// k, and the sums are those of the whole of Fourier space.
    pub fn shell_sums<const N: usize>(&self, terms: impl Fn([i32; 3], usize) -> [f32; N] + Sync) -> Vec<[f64; N]> {
        let (side, plane_length) = (self.side, self.plane_length());
        let of_plane = |z: usize| {
            let mut sums = vec![[0.0; N]; self.shells()];
            for (x, y) in (0..=side / 2).flat_map(|x| (0..side).map(move |y| (x, y))) {
                let k = [x as i32, frequency(y, side) as i32, frequency(z, side) as i32];
                if let Some(sums) = sums.get_mut(shell_of(k)) {
                    let (terms, count) = (terms(k, z * plane_length + x * side + y), if x == 0 { 1.0 } else { 2.0 });
                    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += count * f64::from(term));
                }
            }
            sums
        };
        let add = |mut all: Vec<[f64; N]>, part: Vec<[f64; N]>| {
            all.as_flattened_mut().iter_mut().zip(part.as_flattened()).for_each(|(all, part)| *all += part);
            all
        };
        (0..side).into_par_iter().map(of_plane).collect::<Vec<_>>().into_iter().reduce(add).unwrap_or_default()
    }

    /// Returns the Fourier shell correlation with a spectrum of the same size. It is 0 in an empty shell.
    pub fn fsc(&self, other: &Self) -> Vec<f64> {
        let sums = self.shell_sums(|_, at| {
            let (a, b) = (self.values[at], other.values[at]);
            [(a * b.conj()).re, a.norm_sqr(), b.norm_sqr()]
        });
        sums.into_iter().map(|[cross, a, b]| if a * b > 0.0 { cross / (a * b).sqrt() } else { 0.0 }).collect()
    }

    fn plane_length(&self) -> usize {
        self.side * (self.side / 2 + 1)
    }

    #[inline]
    fn index(&self, [kx, ky, kz]: [i32; 3]) -> usize {
        let [y, z] = [ky, kz].map(|k| index_of(k as isize, self.side));
        z * self.plane_length() + kx as usize * self.side + y
    }

    fn transform_along_z(&mut self, direction: FftDirection, scale: f32) {
        let (side, plane_length) = (self.side, self.plane_length());
        static PLANNER: LazyLock<Mutex<FftPlanner<f32>>> = LazyLock::new(|| Mutex::new(FftPlanner::new()));
        let fft = PLANNER.lock().unwrap_or_else(PoisonError::into_inner).plan_fft(side, direction);
        let mut slices: Vec<_> = (0..=side / 2).map(|_| Vec::with_capacity(side)).collect();
        for plane in self.values.chunks_mut(plane_length) {
            slices.iter_mut().zip(plane.chunks_mut(side)).for_each(|(slice, row)| slice.push(row));
        }
        slices.into_par_iter().for_each(|mut rows| {
            let mut lines = vec![Complex32::ZERO; LINES_PER_BATCH * side];
            let mut scratch = vec![Complex32::ZERO; fft.get_inplace_scratch_len()];
            for first in (0..side).step_by(LINES_PER_BATCH) {
                let batch = first..side.min(first + LINES_PER_BATCH);
                for (z, row) in rows.iter().enumerate() {
                    row[batch.clone()].iter().enumerate().for_each(|(line, value)| lines[line * side + z] = *value);
                }
                fft.process_with_scratch(&mut lines[..batch.len() * side], &mut scratch);
                for (z, row) in rows.iter_mut().enumerate() {
                    let values = row[batch.clone()].iter_mut().enumerate();
                    values.for_each(|(line, value)| *value = lines[line * side + z] * scale);
                }
            }
        });
    }
}

/// Moves the pixel at (`by`, `by`) of a square section to its start, with wrapping.
fn roll(section: &mut [f32], side: usize, by: usize) {
    section.rotate_left(by * side);
    section.chunks_mut(side).for_each(|row| row.rotate_left(by));
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use super::*;
    use crate::volume::Voxels;

    #[test]
    fn a_wave_has_its_phase_at_the_centre_in_boxes_of_any_parity() {
        for side in [12, 14, 15] {
            let phase = |[x, y, z]: [f32; 3]| TAU * (2.0 * x - y + 3.0 * z) / (2.0 * side as f32) + 0.4;
            let volume = Volume::from_fn(side, 2.0, |r| phase(r).cos());
            let spectrum = VolumeSpectrum::of(&volume);
            assert!((spectrum.at([2, -1, 3]) - Complex32::from_polar(0.5, 0.4)).norm() < 1e-5, "{side}");
            let (back, centre) = (spectrum.clone().into_volume(), spectrum.resized(20).into_central_volume(7));
            assert!(back.voxels.iter().zip(&volume.voxels).all(|(a, b)| (a - b).abs() < 1e-4), "{side}");
            let expected = Volume::from_fn(7, centre.pixel_size_a, |r| phase(r).cos());
            assert!(centre.voxels.iter().zip(&expected.voxels).all(|(a, b)| (a - b).abs() < 1e-4), "{side}");
        }
    }
}
