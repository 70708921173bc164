//! Turns particles' boxes into samples of their spectra. This is the CPU twin of the shaders in `sampling/`.

mod box_spectrum;
mod corrected;

use bytemuck::{Pod, cast_vec};
use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nilas_formats::{Image, Size};
use num_complex::Complex32;
use rayon::prelude::*;

pub use self::box_spectrum::BoxSpectrum;
use self::corrected::Corrected;
use super::fft::{FftScratch, RealFft, Spectrum, frequency, index_of};
use crate::Result;
use crate::lanes::{LANES, each};
use crate::sampling::{ParticleBox, Quadrature, Sampling};
use crate::slices::Sample;

/// One thread reads this many boxes in a row, from a stack that it keeps open.
const BOXES_PER_TASK: usize = 16;

pub(crate) fn sample_boxes(work: &Sampling) -> Result<Vec<Vec<u32>>> {
    let task = |first: usize| {
        let (boxes, mut sampled) = (first..work.boxes.len().min(first + BOXES_PER_TASK), Vec::new());
        (work.read)(boxes, &mut |image| sampled.push(sample(work, &work.boxes[first + sampled.len()], &image)))?;
        Ok(sampled)
    };
    let tasks: Vec<Result<_>> = (0..work.boxes.len()).into_par_iter().step_by(BOXES_PER_TASK).map(task).collect();
    Ok(tasks.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn sample(work: &Sampling, own: &ParticleBox, image: &Image) -> Vec<u32> {
    let (cut, side) = (work.cut, work.cut.field_side);
    let source = BoxSpectrum::padded(image, cut.pixel_size_a, cut.padded_side, work.columns());
    let corrected = Corrected::new(source, own, work);
    let whole = corrected.spectrum(cut.corrected_side());
    let spectrum = if cut.resampled_side.is_some() { windowed(whole, side) } else { whole };
    let pair = |(&[kx, ky], gain): (&[u32; 2], &f32)| {
        let column = &spectrum.values[kx as usize * side..];
        [column[ky as usize] * gain, column[index_of(-(ky as isize), side)] * gain]
    };
    let values = Vec::from_iter(work.points.iter().zip(work.gains).map(pair)).into_flattened();
    if work.is_in_quadrature {
        cast_vec(dispatch!(Level::new(), simd => packed(simd, &corrected, work, &values, Quadrature::new)))
    } else {
        let pack = |value, [weight, _]: [f32; 2]| Sample::new(value, weight);
        cast_vec(dispatch!(Level::new(), simd => packed(simd, &corrected, work, &values, pack)))
    }
}

/// Each point has two values.
#[simd]
fn packed<S: Simd, T: Pod>(
    _: S,
    corrected: &Corrected,
    Sampling { points, cut, .. }: &Sampling,
    values: &[Complex32],
    pack: impl Fn(Complex32, [f32; 2]) -> T,
) -> Vec<T> {
    let (step_per_a, blur_per_a) = (cut.extent_a().recip(), cut.blur_per_a());
    let mut samples: Vec<T> = bytemuck::zeroed_vec(values.len());
    for ((samples, values), points) in samples.chunks_mut(LANES).zip(values.chunks(LANES)).zip(points.chunks(LANES / 2))
    {
        let mut cycles = [[1; LANES]; 2];
        for (at, &[kx, ky]) in points.iter().enumerate() {
            cycles[0][2 * at..][..2].fill(kx as i32);
            cycles[1][2 * at..][..2].copy_from_slice(&[ky as i32, -(ky as i32)]);
        }
        let k = [each(|at| cycles[0][at] as f32 * step_per_a), each(|at| cycles[1][at] as f32 * step_per_a)];
        let [weights, mixed] = corrected.weights(&k, blur_per_a);
        for ((sample, &value), (&weight, &mixed)) in samples.iter_mut().zip(values).zip(weights.iter().zip(&mixed)) {
            let or_zero = |it: f32| if weight.is_nan() { 0.0 } else { it };
            *sample = pack(Complex32::new(or_zero(value.re), or_zero(value.im)), [or_zero(weight), or_zero(mixed)]);
        }
    }
    samples
}

/// Returns the spectrum of a window of this side round pixel 0.
fn windowed(mut whole: Spectrum, side: usize) -> Spectrum {
    let (resampled, mut scratch) = (whole.size.height, FftScratch::default());
    let (mut pixels, mut window) = (vec![0.0; resampled * resampled], vec![0.0; side * side]);
    RealFft::new(whole.size).inverse_serial(&mut whole.values, &mut pixels, (side as f32).powi(-2), &mut scratch);
    let kept = side.min(resampled);
    let (upper, lower) = (kept.div_ceil(2), kept / 2);
    for y in (0..kept).map(|at| frequency(at, kept)) {
        let from = &pixels[index_of(y, resampled) * resampled..][..resampled];
        let to = &mut window[index_of(y, side) * side..][..side];
        to[..upper].copy_from_slice(&from[..upper]);
        to[side - lower..].copy_from_slice(&from[resampled - lower..]);
    }
    let mut spectrum = Spectrum::zeros(Size::square(side));
    RealFft::new(spectrum.size).forward_serial(&window, &mut spectrum.values, &mut scratch);
    spectrum
}
