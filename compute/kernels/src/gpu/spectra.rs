//! Runs the kernels that transform a single image.

use nilas_formats::{Image, Size};
use nilas_shaders::params::{AddPowerParams, BinPowerParams, CutSquaresParams, KernelCall};

use super::fft::{REAL_BYTES, Shape};
use super::memory::{Array, LINE_ALIGNMENT};
use super::stream::{Stream, ToU32};
use crate::Result;
use crate::cpu::fft::Spectrum;
use crate::power::{Bins, TilePower};

pub fn spectrum(stream: &mut Stream, image: &Image) -> Result<Spectrum> {
    let pixels = stream.uploaded(&image.pixels)?;
    let spectrum = stream.forward_fft(pixels, Shape::whole(image.size))?;
    Ok(Spectrum { size: image.size, values: stream.download(&spectrum.all())? })
}

pub fn filter_and_crop(
    stream: &mut Stream,
    (pixels, own_size): (Array, Size),
    radial_filter: &[f32],
    size: Size,
) -> Result<Image> {
    let shape = Shape::whole(size);
    let spectrum = stream.forward_fft(pixels, Shape { size: own_size, ..shape })?;
    let cropped = stream.zeros(shape.spectrum_bytes())?;
    stream.add_filtered(&spectrum, own_size, &stream.table(radial_filter)?, &cropped, size);
    let resampled = stream.inverse_fft(cropped, shape, 1.0 / own_size.area() as f32)?;
    Ok(Image::new(size, stream.download(&resampled.all())?))
}

pub fn tile_power(
    stream: &mut Stream,
    (pixels, width): (&Array, usize),
    tile: usize,
    corners: &[[usize; 2]],
    bins: &Bins,
) -> Result<TilePower> {
    let one = Shape::whole(Size::square(tile));
    let (sum_bytes, tile_bytes) = (one.columns * tile * REAL_BYTES, bins.count() * REAL_BYTES);
    // One array takes all the results, as each download waits behind the other streams' work.
    let (results, mut filled) = (stream.zeros(sum_bytes + corners.len() * tile_bytes)?, sum_bytes);
    let has_bins = !bins.members.is_empty();
    let tables = if has_bins { Some([stream.table(&bins.offsets)?, stream.table(&bins.members)?]) } else { None };
    let max_tiles = stream.images_per_batch(one.size);
    for batch in corners.chunk_by(|a, b| a[1] == b[1]).flat_map(|row| row.chunks(max_tiles)) {
        let spectra = tile_spectra(stream, (pixels, width), one, batch)?;
        let params = AddPowerParams { side: tile.to_u32(), columns: one.columns.to_u32(), batch: batch.len().to_u32() };
        let bindings = [spectra.all(), results.part(0..sum_bytes)];
        stream.dispatch(KernelCall::AddPower(params), &bindings, [tile.div_ceil(256), one.columns, 1]);
        if let Some([offsets, members]) = tables.clone() {
            let (binned, end) = (stream.array(batch.len() * tile_bytes)?, filled + batch.len() * tile_bytes);
            let params = BinPowerParams { values: (one.columns * tile).to_u32(), bins: bins.count().to_u32() };
            let bindings = [spectra.all(), offsets, members, binned.all()];
            stream.dispatch(KernelCall::BinPower(params), &bindings, [bins.count().div_ceil(64), batch.len(), 1]);
            stream.copy(binned.all(), results.part(filled..end));
            filled = end;
        }
    }
    let mut sum = stream.download(&results.all())?;
    Ok(TilePower { binned: sum.split_off(one.columns * tile), sum })
}

/// Transforms a batch of tiles that lie in one row of an image of this width.
fn tile_spectra(
    stream: &mut Stream,
    (pixels, width): (&Array, usize),
    one: Shape,
    batch: &[[usize; 2]],
) -> Result<Array> {
    let (tile, shape) = (one.size.width, Shape { batch: batch.len(), ..one });
    let rows = batch[0][1] / LINE_ALIGNMENT * LINE_ALIGNMENT..batch[0][1] + tile;
    let starts: Vec<_> = batch.iter().map(|[left, top]| ((top - rows.start) * width + left).to_u32()).collect();
    let squares = stream.array(shape.image_bytes())?;
    let bindings = [pixels.lines(&rows, width * REAL_BYTES), stream.table(&starts)?, squares.all()];
    let params = CutSquaresParams { width: width.to_u32(), side: tile.to_u32() };
    stream.dispatch(KernelCall::CutSquares(params), &bindings, [tile.div_ceil(32), tile.div_ceil(8), batch.len()]);
    stream.forward_fft(squares, shape)
}
