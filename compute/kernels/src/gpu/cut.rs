//! Cuts frames into tiles and computes their spectra.

use std::ops::Range;

use nilas_formats::Size;
use nilas_shaders::constants::CUT_ROWS;
use nilas_shaders::params::{CutTilesParams, GatherPatchesParams, KernelCall};

use super::fft::Shape;
use super::frames::Frames;
use super::memory::{Array, View, chunk_ranges};
use super::slab::Slot;
use super::stream::{Stream, ToU32};
use crate::tiles::{LANES, Patch, Tile, TileFrame, TileLayout};
use crate::{Repair, Result};

/// A group holds the spectra of a range of tiles that is small enough for one binding.
pub struct TileGroup {
    pub tiles: Range<usize>,
    pub patches: Array,
}

pub fn tile_groups(
    stream: &mut Stream,
    frames: &mut Frames,
    repair: &Repair,
    cut: &TileLayout,
    corners: &View,
) -> Result<Vec<TileGroup>> {
    let tile_bytes = cut.patches.len() * cut.frames.len() * size_of::<Patch>();
    frames.make_room(stream, cut.tiles.len() * tile_bytes + 4 * stream.caps.piece_bytes)?;
    let defects = stream.uploaded(repair.defects.words())?;
    let tile_cutter =
        TileCutter { frames, repair, cut, defects: defects.all(), taper: stream.table(&cut.taper)?, corners };
    let mut groups = Vec::new();
    for tiles in chunk_ranges(cut.tiles.len(), (stream.caps.binding_bytes / tile_bytes).max(1)) {
        let (patches, mut filled) = (stream.array(tiles.len() * tile_bytes)?, 0);
        // Tiles that lie anywhere, as particles do, would otherwise each be a batch of their own.
        let row_of = |tile: &Tile| 2 * (tile.corner[1] - cut.tiles[tiles.start].corner[1]) / cut.side() as i32;
        let rows = cut.tiles[tiles.clone()].chunk_by(|a, b| row_of(a) == row_of(b));
        let max_tiles = stream.images_per_batch(Size::square(cut.side()));
        for row in rows.flat_map(|row| row.chunks(max_tiles)) {
            tile_cutter.fill(stream, row, &patches, filled)?;
            stream.submit_pending()?;
            filled += row.len();
        }
        groups.push(TileGroup { tiles, patches });
    }
    Ok(groups)
}

struct TileCutter<'a> {
    frames: &'a Frames<'a>,
    repair: &'a Repair,
    cut: &'a TileLayout,
    defects: View,
    taper: View,
    corners: &'a View,
}

impl TileCutter<'_> {
    fn fill(&self, stream: &mut Stream, tiles: &[Tile], patches: &Array, first_tile: usize) -> Result<()> {
        let (cut, side) = (self.cut, self.cut.side());
        let (size, tile_table) = (Size::square(side), stream.table(tiles)?);
        let rows = tiles[0].corner[1]..tiles[tiles.len() - 1].corner[1] + side as i32;
        let max_frames = (stream.images_per_batch(size) / tiles.len()).min(self.frames.per_slab(stream, rows.len()));
        // The batches are made as equal in size as possible, so that they reuse the same buffers.
        for batch in chunk_ranges(cut.frames.len(), cut.frames.len().div_ceil(cut.frames.len().div_ceil(max_frames))) {
            let shape = Shape { size, batch: tiles.len() * batch.len(), columns: cut.columns() };
            let pixels = stream.array(shape.image_bytes())?;
            let slab =
                self.frames.slab(stream, cut.frames[batch.clone()].iter().map(|frame| self.slot(frame, &rows)))?;
            let bindings =
                [&slab.bindings[..], &[self.defects.clone(), tile_table.clone(), self.taper.clone(), pixels.all()]]
                    .concat();
            let groups = [side.div_ceil(32), side.div_ceil(4 * CUT_ROWS), tiles.len()];
            let params = CutTilesParams { slab: slab.params, side: side.to_u32() };
            stream.dispatch(KernelCall::CutTiles(self.frames.sample(), params), &bindings, groups).bytes =
                slab.bytes + shape.image_bytes();
            let spectra = stream.forward_fft(pixels, shape)?;
            let params = GatherPatchesParams {
                side: side.to_u32(),
                columns: shape.columns.to_u32(),
                patch_count: cut.patches.len().to_u32(),
                frame_count: cut.frames.len().to_u32(),
                first_frame: batch.start.to_u32(),
                batch_frames: batch.len().to_u32(),
                first_tile: first_tile.to_u32(),
            };
            let groups = [(cut.patches.len() * LANES).div_ceil(256), batch.len(), tiles.len()];
            let bindings = [spectra.all(), self.corners.clone(), patches.all()];
            stream.dispatch(KernelCall::GatherPatches(params), &bindings, groups).bytes =
                2 * shape.batch * cut.patches.len() * size_of::<Patch>();
        }
        Ok(())
    }

    fn slot(&self, frame: &TileFrame, rows: &Range<i32>) -> (Slot, Range<i32>) {
        let slot = Slot {
            frame: frame.index as u32,
            offset: frame.offset,
            level: self.repair.frame_means[frame.index],
            ..Slot::default()
        };
        (slot, rows.start + frame.offset[1]..rows.end + frame.offset[1])
    }
}
