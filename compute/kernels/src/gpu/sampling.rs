//! Turns particles' boxes into samples of their spectra.

use std::f32::consts::FRAC_PI_2;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use nilas_formats::Size;
use nilas_shaders::constants::{PADDING_GROUPS, SAMPLING_THREADS};
use nilas_shaders::params::{KernelCall, SamplingParams};

use super::fft::{REAL_BYTES, Shape};
use super::memory::{Array, View, chunk_ranges};
use super::stream::{MAX_GROUPS_ALONG_AXIS, Stream, ToU32};
use crate::Result;
use crate::sampling::{Cut, ParticleBox, Sampling};
use crate::transfer::CtfPhase;
use crate::zernike::Polynomial;

/// The CPU is done with this many padded pixels before the FFTs of a new size have been compiled.
const MIN_PIXELS: usize = 50_000_000;

/// This is a [`ParticleBox`] as `transfer.wgsl` takes it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct BoxRecord {
    ctf: CtfPhase,
    scale: f32,
    b_factor_a2: f32,
    sign: f32,
    origin_a: [f32; 2],
    magnification: [[f32; 2]; 2],
    is_premultiplied: u32,
    is_phase_flipped: u32,
    /// Each polynomial is given by where its factors end, and by its number of rows.
    odd: [u32; 2],
    even: [u32; 2],
}

/// These boxes go through all the steps together.
struct Piece<'a> {
    work: &'a Sampling<'a>,
    boxes: Range<usize>,
    params: SamplingParams,
    records: Array,
    factors: Array,
    ctf_lines: View,
}

pub fn is_worth_compiling_for(work: &Sampling) -> bool {
    work.boxes.len() * work.cut.padded_side.pow(2) >= MIN_PIXELS
}

pub fn sample_boxes(stream: &mut Stream, work: &Sampling) -> Result<Vec<Vec<u32>>> {
    let (ctf_lines, points, gains) =
        (stream.table(&work.noise.ctf_lines)?, stream.uploaded(work.points)?, stream.uploaded(work.gains)?);
    let largest = work.cut.padded_side.max(work.cut.corrected_side()).max(work.cut.field_side);
    let (length, mut sampled) = (stream.images_per_batch(Size::square(largest)), Vec::with_capacity(work.boxes.len()));
    for boxes in chunk_ranges(work.boxes.len(), length.min(MAX_GROUPS_ALONG_AXIS)) {
        let piece = Piece::new(stream, work, boxes, ctf_lines.clone())?;
        let spectra = piece.padded_spectra(stream)?;
        let mut spectra = piece.corrected(stream, spectra)?;
        if work.cut.resampled_side.is_some() {
            spectra = piece.windowed(stream, spectra)?;
        }
        sampled.extend(piece.packed(stream, &spectra, [points.all(), gains.all()])?);
    }
    Ok(sampled)
}

fn params(work: &Sampling) -> SamplingParams {
    let Sampling { cut, noise, .. } = work;
    SamplingParams {
        box_side: cut.box_side.to_u32(),
        padded_side: cut.padded_side.to_u32(),
        columns: work.columns().to_u32(),
        corrected_side: cut.corrected_side().to_u32(),
        field_side: cut.field_side.to_u32(),
        points: work.points.len().to_u32(),
        shells: noise.ctf_lines.len().to_u32(),
        is_in_quadrature: work.is_in_quadrature.into(),
        padded_extent_a: cut.padded_extent_a(),
        extent_a: cut.extent_a(),
        blur_per_a: cut.blur_per_a(),
        shell_step_per_a: noise.step_per_a,
        level_start_per_a: noise.level_band.start,
        level_end_per_a: noise.level_band.end,
    }
}

/// Appends the factors of the box's polynomials to those of the boxes before it.
fn record(&ParticleBox { transfer, origin_a }: &ParticleBox, factors: &mut Vec<f32>) -> BoxRecord {
    let mut append = |polynomial: &Polynomial| {
        factors.extend(polynomial.rows.iter().flatten());
        [factors.len().to_u32(), polynomial.rows.len().to_u32()]
    };
    BoxRecord {
        ctf: transfer.ctf.unwrap_or(CtfPhase { constant: FRAC_PI_2, ..Zeroable::zeroed() }),
        scale: transfer.scale,
        b_factor_a2: transfer.b_factor_a2,
        sign: transfer.sign,
        origin_a,
        magnification: transfer.magnification(),
        is_premultiplied: transfer.is_premultiplied.into(),
        is_phase_flipped: transfer.is_phase_flipped.into(),
        odd: append(&transfer.aberrations.odd),
        even: transfer.ctf.map_or([0; 2], |_| append(&transfer.aberrations.even)),
    }
}

impl<'a> Piece<'a> {
    fn new(stream: &mut Stream, work: &'a Sampling, boxes: Range<usize>, ctf_lines: View) -> Result<Self> {
        // A binding cannot be empty.
        let mut factors = vec![0.0];
        let records = Vec::from_iter(work.boxes[boxes.clone()].iter().map(|it| record(it, &mut factors)));
        let (records, factors) = (stream.uploaded(&records)?, stream.uploaded(&factors)?);
        Ok(Self { work, boxes, params: params(work), records, factors, ctf_lines })
    }

    fn shape(&self, side: usize) -> Shape {
        Shape { batch: self.boxes.len(), ..Shape::whole(Size::square(side)) }
    }

    /// Gives a thread to each of this many items of each box.
    fn groups(&self, items: usize) -> [usize; 3] {
        [items.div_ceil(SAMPLING_THREADS), self.boxes.len(), 1]
    }

    fn padded_spectra(&self, stream: &mut Stream) -> Result<Array> {
        let (Cut { box_side, padded_side, .. }, first) = (self.work.cut, self.boxes.start);
        let images = stream.array(self.shape(box_side).image_bytes())?;
        stream.upload_lines(&images.all(), box_side * box_side * REAL_BYTES, |lines, write| {
            let boxes = first + lines.start..first + lines.end;
            Ok((self.work.read)(boxes, &mut |image| write(bytemuck::cast_slice(&image.pixels)))?)
        })?;
        let shape = Shape { columns: self.work.columns(), ..self.shape(padded_side) };
        let padded = stream.array(shape.image_bytes())?;
        stream.dispatch(
            KernelCall::PadBoxes(self.params),
            &[images.all(), padded.all()],
            [PADDING_GROUPS, shape.batch, 1],
        );
        drop(images);
        stream.forward_fft(padded, shape)
    }

    fn corrected(&self, stream: &mut Stream, spectra: Array) -> Result<Array> {
        let (levels, shape) =
            (stream.array(self.boxes.len() * REAL_BYTES)?, self.shape(self.work.cut.corrected_side()));
        let (records, factors, corrected) =
            (self.records.all(), self.factors.all(), stream.array(shape.spectrum_bytes())?);
        let bindings = [records.clone(), factors.clone(), spectra.all(), levels.all()];
        stream.dispatch(KernelCall::NoiseLevels(self.params), &bindings, [shape.batch, 1, 1]);
        let bindings = [records, factors, self.ctf_lines.clone(), spectra.all(), levels.all(), corrected.all()];
        stream.dispatch(
            KernelCall::CorrectSpectra(self.params),
            &bindings,
            self.groups(shape.columns * shape.size.height),
        );
        Ok(corrected)
    }

    fn windowed(&self, stream: &mut Stream, spectra: Array) -> Result<Array> {
        let field = self.shape(self.work.cut.field_side);
        let whole =
            stream.inverse_fft(spectra, self.shape(self.work.cut.corrected_side()), 1.0 / field.size.area() as f32)?;
        let windows = stream.array(field.image_bytes())?;
        stream.dispatch(
            KernelCall::CutWindows(self.params),
            &[whole.all(), windows.all()],
            self.groups(field.size.area()),
        );
        drop(whole);
        stream.forward_fft(windows, field)
    }

    fn packed(&self, stream: &mut Stream, spectra: &Array, [points, gains]: [View; 2]) -> Result<Vec<Vec<u32>>> {
        let samples = 2 * self.work.points.len();
        let words = if self.work.is_in_quadrature { 2 * samples } else { samples };
        let packed = stream.array(self.boxes.len() * words * size_of::<u32>())?;
        let bindings = [
            self.records.all(),
            self.factors.all(),
            self.ctf_lines.clone(),
            spectra.all(),
            points,
            gains,
            packed.all(),
        ];
        stream.dispatch(KernelCall::PackSamples(self.params), &bindings, self.groups(samples));
        stream.download_lines(&packed.all(), words)
    }
}
