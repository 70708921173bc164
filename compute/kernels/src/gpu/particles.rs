//! Runs the kernels that find particles and cut them out.

use nilas_formats::{Image, Size};
use nilas_shaders::params::{CropColumnsParams, CutBoxesParams, KernelCall, MatchTemplatesParams};
use rayon::prelude::*;

use super::fft::{REAL_BYTES, Shape};
use super::memory::{Array, LINE_ALIGNMENT, chunk_ranges};
use super::stream::{Stream, ToU32};
use crate::Result;
use crate::matching::{Match, RANK, Templates};

/// The boxes of a batch are counted along one axis of a dispatch, which allows this many workgroups.
const MAX_BOXES_AT_ONCE: usize = 65535;

pub fn match_templates(stream: &mut Stream, image: &Image, templates: &Templates) -> Result<Vec<Match>> {
    let (Size { width, height }, side) = (image.size, templates.side());
    let of_pixel = |pixel: usize| -> [f32; RANK] {
        std::array::from_fn(|index| templates.basis.get(index).map_or(0.0, |basis| basis.pixels[pixel]))
    };
    let basis = stream.table(&(0..side * side).map(of_pixel).collect::<Vec<_>>())?;
    let mixtures = stream.table(templates.mixtures)?;
    let mut matches = Vec::with_capacity(image.size.area());
    for rows in chunk_ranges(height, stream.lines_per_piece(width * size_of::<Match>())) {
        let read = rows.start.saturating_sub(side / 2)..height.min(rows.end + side / 2);
        let pixels = stream.uploaded(&image.pixels[read.start * width..read.end * width])?;
        let found = stream.array(rows.len() * width * size_of::<Match>())?;
        let params = MatchTemplatesParams {
            width: width.to_u32(),
            height: read.len().to_u32(),
            first_row: (rows.start - read.start).to_u32(),
            rows: rows.len().to_u32(),
            side: side.to_u32(),
            templates: templates.mixtures.len().to_u32(),
        };
        let bindings = [pixels.all(), basis.clone(), mixtures.clone(), found.all()];
        let groups = [width.div_ceil(32), rows.len().div_ceil(8), 1];
        stream.dispatch(KernelCall::MatchTemplates(params), &bindings, groups).operations =
            2 * rows.len() * width * RANK * (side * side + templates.mixtures.len());
        matches.extend(stream.download::<Match>(&found.all())?);
    }
    Ok(matches)
}

pub fn cut_boxes(
    stream: &mut Stream,
    (pixels, size): (&Array, Size),
    corners: &[[i32; 2]],
    side: usize,
    cropped_side: usize,
) -> Result<Vec<Image>> {
    let cropped = Size::square(cropped_side);
    // The boxes of a batch start within one band of rows, so that all the rows they need can be bound.
    let band_rows = stream.lines_per_piece(2 * size.width * REAL_BYTES);
    let band = |&index: &usize| corners[index][1].max(0) as usize / band_rows;
    let mut order: Vec<_> = (0..corners.len()).collect();
    order.sort_by_key(band);
    let max_boxes = stream.images_per_batch(Size::square(side)).min(MAX_BOXES_AT_ONCE);
    let mut boxes = vec![Image::default(); corners.len()];
    for batch in order.chunk_by(|a, b| band(a) == band(b)).flat_map(|band| band.chunks(max_boxes)) {
        let whole = cut(stream, pixels, size, &batch.iter().map(|&at| corners[at]).collect::<Vec<_>>(), side)?;
        let shape = Shape { batch: batch.len(), ..Shape::whole(cropped) };
        let result = if cropped_side == side { whole } else { crop(stream, whole, side, shape)? };
        let values = stream.download::<f32>(&result.all())?;
        let images: Vec<_> = values.par_chunks(cropped.area()).map(|one| Image::new(cropped, one.to_vec())).collect();
        batch.iter().zip(images).for_each(|(&at, image)| boxes[at] = image);
    }
    Ok(boxes)
}

fn cut(stream: &mut Stream, pixels: &Array, size: Size, corners: &[[i32; 2]], side: usize) -> Result<Array> {
    let tops = corners.iter().map(|&[_, top]| (top.max(0) as usize).min(size.height - 1));
    let [first, last] = tops.fold([usize::MAX, 0], |[first, last], top| [first.min(top), last.max(top)]);
    let rows = first / LINE_ALIGNMENT * LINE_ALIGNMENT..size.height.min(last + side);
    let in_rows: Vec<_> = corners.iter().map(|&[left, top]| [left, top - rows.start as i32]).collect();
    let boxes = stream.array(corners.len() * side * side * REAL_BYTES)?;
    let bindings = [pixels.lines(&rows, size.width * REAL_BYTES), stream.table(&in_rows)?, boxes.all()];
    let groups = [side.div_ceil(32), side.div_ceil(8), corners.len()];
    let params = CutBoxesParams { width: size.width.to_u32(), height: rows.len().to_u32(), side: side.to_u32() };
    stream.dispatch(KernelCall::CutBoxes(params), &bindings, groups);
    Ok(boxes)
}

fn crop(stream: &mut Stream, boxes: Array, side: usize, cropped: Shape) -> Result<Array> {
    let spectra = stream.forward_fft(boxes, Shape { size: Size::square(side), ..cropped })?;
    let result = stream.array(cropped.spectrum_bytes())?;
    let groups = [cropped.size.height.div_ceil(64), cropped.columns, cropped.batch];
    let params = CropColumnsParams {
        side: side.to_u32(),
        cropped_side: cropped.size.height.to_u32(),
        columns: cropped.columns.to_u32(),
    };
    stream.dispatch(KernelCall::CropColumns(params), &[spectra.all(), result.all()], groups);
    stream.inverse_fft(result, cropped, 1.0 / (side * side) as f32)
}
