//! Sums a movie's frames, either as they are or warped, dose-weighted and cropped.

use std::ops::Range;

use nilas_formats::Size;
use nilas_shaders::params::{KernelCall, SumFramesParams, WarpParams};

use super::fft::{REAL_BYTES, Shape};
use super::frames::Frames;
use super::memory::{Array, View, chunk_ranges};
use super::slab::Slot;
use super::stream::{Stream, ToU32};
use crate::profile::Workload;
use crate::summation::{BLOCK, FOOTPRINT, LANCZOS, NODE_SPACING, Summation, TAPS, TERMS, WarpedFrame, node_counts};
use crate::{Repair, Result};

/// One dispatch produces this many rows. It is a multiple of `NODE_SPACING` and of `LINE_ALIGNMENT`.
const BAND_ROWS: usize = 256;

/// Fewer and larger dispatches keep a GPU busier, where the frames need not be copied together for each.
fn band_rows(frames: &Frames) -> usize {
    if frames.resident.whole().is_some() { 4 * BAND_ROWS } else { BAND_ROWS }
}

/// Estimates the memory that a movie needs besides its terms and outputs, which is for an FFT's copy of an image, slabs
/// and scratch space.
pub fn overhead_bytes(stream: &Stream, size: Size) -> usize {
    let image_bytes = size.area() * REAL_BYTES;
    image_bytes + 3 * stream.caps.piece_bytes.min(2 * image_bytes)
}

pub fn sum_frames(stream: &mut Stream, frames: &Frames, indices: &[usize], rows: Range<usize>) -> Result<Array> {
    let size = Size::new(frames.shape.size.width, rows.len());
    let sum = stream.zeros(size.area() * REAL_BYTES)?;
    for indices in indices.chunks(frames.per_slab(stream, band_rows(frames))) {
        for band in chunk_ranges(size.height, band_rows(frames)) {
            let wanted = (rows.start + band.start) as i32..(rows.start + band.end) as i32;
            let slot = |&index: &usize| (Slot { frame: index as u32, ..Slot::default() }, wanted.clone());
            let slab = frames.slab(stream, indices.iter().map(slot))?;
            let bindings = [&slab.bindings[..], &[sum.lines(&band, size.width * REAL_BYTES)]].concat();
            let params = SumFramesParams { slab: slab.params, top: (rows.start + band.start).to_u32() };
            let groups = [size.width.div_ceil(256), band.len(), 1];
            stream.dispatch(KernelCall::SumFrames(frames.sample(), params), &bindings, groups).bytes =
                slab.bytes + 2 * band.len() * size.width * REAL_BYTES;
        }
    }
    Ok(sum)
}

pub fn aligned_sums(
    stream: &mut Stream,
    frames: &mut Frames,
    repair: &Repair,
    summation: &Summation,
) -> Result<Vec<Array>> {
    let shape = Shape { columns: summation.columns(), ..Shape::whole(summation.canvas) };
    let outputs: Vec<_> = summation.outputs.iter().map(|output| Shape::whole(output.size)).collect();
    let fixed_bytes = outputs.iter().map(Shape::spectrum_bytes).sum::<usize>() + overhead_bytes(stream, shape.size);
    frames.make_room(stream, fixed_bytes + TERMS * shape.image_bytes())?;
    let bytes_for_terms = stream.available_bytes().saturating_sub(fixed_bytes);
    let sums = outputs.iter().map(|shape| stream.zeros(shape.spectrum_bytes())).collect::<Result<Vec<_>>>()?;
    let defects = stream.uploaded(repair.defects.words())?;
    let warp = Warp { frames, repair, defects: defects.all(), lanczos: stream.table(&LANCZOS)?, canvas: shape.size };
    for (at, group) in summation.groups.iter().enumerate() {
        // If the GPU is too small for all the terms at once, it reads the frames again for the rest.
        for terms in chunk_ranges(TERMS, (bytes_for_terms / shape.image_bytes()).clamp(1, TERMS)) {
            for (image, term) in warp.terms(stream, group, &terms)?.into_iter().zip(terms) {
                let spectrum = stream.forward_fft(image, shape)?;
                for (sum, output) in sums.iter().zip(&summation.outputs) {
                    if let Some(filter) = &output.filters[at][term] {
                        stream.add_filtered(&spectrum, shape.size, &stream.table(filter)?, sum, output.size);
                    }
                }
            }
        }
    }
    let scale = 1.0 / shape.size.area() as f32;
    sums.into_iter().zip(outputs).map(|(sum, shape)| stream.inverse_fft(sum, shape, scale)).collect()
}

struct Warp<'a> {
    frames: &'a Frames<'a>,
    repair: &'a Repair,
    defects: View,
    lanczos: View,
    canvas: Size,
}

impl Warp<'_> {
    fn terms(&self, stream: &mut Stream, group: &[WarpedFrame], terms: &Range<usize>) -> Result<Vec<Array>> {
        let allocate = if group.is_empty() { Stream::zeros } else { Stream::array };
        let images =
            terms.clone().map(|_| allocate(stream, self.canvas.area() * REAL_BYTES)).collect::<Result<Vec<_>>>()?;
        let (bands, nodes) = (chunk_ranges(self.canvas.height, band_rows(self.frames)), node_counts(self.canvas));
        let heights = group.iter().flat_map(|frame| bands.clone().map(|band| self.rows_read(frame, &band).len()));
        for (number, chunk) in group.chunks(self.frames.per_slab(stream, heights.max().unwrap_or(0))).enumerate() {
            let displacements = stream
                .table(&chunk.iter().map(|frame| frame.displacements_px.as_slice()).collect::<Vec<_>>().concat())?;
            for band in bands.clone() {
                let slab = self
                    .frames
                    .slab(stream, chunk.iter().map(|frame| (self.slot(frame, terms), self.rows_read(frame, &band))))?;
                let mut bindings =
                    [&slab.bindings[..], &[self.defects.clone(), displacements.clone(), self.lanczos.clone()]].concat();
                // The shader does not write to the bindings beyond the last term, so they repeat it.
                bindings.extend(
                    (0..TERMS).map(|at| images[at.min(terms.len() - 1)].lines(&band, self.canvas.width * REAL_BYTES)),
                );
                let params = WarpParams {
                    slab: slab.params,
                    canvas_width: self.canvas.width.to_u32(),
                    top: band.start.to_u32(),
                    row_count: band.len().to_u32(),
                    nodes_across: nodes.width.to_u32(),
                    node_count: nodes.area().to_u32(),
                    term_count: terms.len().to_u32(),
                    is_first: (number == 0).into(),
                };
                let groups = [self.canvas.width.div_ceil(BLOCK), band.len().div_ceil(BLOCK), 1];
                let pixels = self.canvas.width * band.len();
                *stream.dispatch(KernelCall::Warp(self.frames.sample(), params), &bindings, groups) = Workload {
                    bytes: slab.bytes + (1 + number.min(1)) * terms.len() * pixels * REAL_BYTES,
                    operations: 2 * chunk.len() * pixels * (TAPS * FOOTPRINT / BLOCK + TAPS + terms.len()),
                };
                stream.submit_pending()?;
            }
        }
        Ok(images)
    }

    fn slot(&self, frame: &WarpedFrame, terms: &Range<usize>) -> Slot {
        let amounts = std::array::from_fn(|at| frame.amounts[(terms.start + at).min(TERMS - 1)]);
        Slot { frame: frame.index as u32, amounts, level: self.repair.frame_means[frame.index], ..Slot::default() }
    }

    /// Returns the rows of the frame that the blocks of a band read, with a margin of one row for rounding.
    fn rows_read(&self, frame: &WarpedFrame, band: &Range<usize>) -> Range<i32> {
        let across = node_counts(self.canvas).width;
        let nodes =
            &frame.displacements_px[band.start / NODE_SPACING * across..(band.end.div_ceil(NODE_SPACING) + 1) * across];
        let (min, max) = nodes.iter().fold((f32::MAX, f32::MIN), |(min, max), &[_, y]| (min.min(y), max.max(y)));
        let margin = TAPS as i32 / 2 + 1;
        band.start as i32 + min.floor() as i32 - margin
            ..band.end.next_multiple_of(BLOCK) as i32 + max.ceil() as i32 + margin
    }
}
