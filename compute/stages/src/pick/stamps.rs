//! The particles that picks stand for, drawn where they lie.

use nilas_formats::{Image, Size};
use nilas_kernels::cpu::fft::Spectrum;
use rayon::prelude::*;

use super::bank::Bank;
use super::field::Field;
use super::peaks::Peak;
use super::raster::add_scaled;
use super::template::{REACH, SIZE, Template};

/// Of the projection of these particles, without the CTF.
pub fn spectrum(field: &Field, bank: &Bank, peaks: &[Peak]) -> Spectrum {
    let stamp = |peak: &Peak| {
        let nearest = peak.centre.map(f32::round);
        let middle = [0, 1].map(|axis| REACH as f32 + nearest[axis] - peak.centre[axis]);
        (nearest.map(|along| along as usize), Template::cut(bank.poses[peak.pose].image.image(), middle, [1.0, 0.0]))
    };
    let mut canvas = Image::zeros(Size::new(field.size().width + 2 * REACH, field.size().height + 2 * REACH));
    for (peak, ([left, top], stamp)) in peaks.iter().zip(peaks.par_iter().map(stamp).collect::<Vec<_>>()) {
        let rows = canvas.pixels.chunks_mut(canvas.size.width).skip(top).zip(stamp.pixels().chunks(SIZE.width));
        rows.for_each(|(row, values)| add_scaled(&mut row[left..], peak.amount, values));
    }
    field.spectrum(|x, y| canvas.at(x + REACH, y + REACH))
}
