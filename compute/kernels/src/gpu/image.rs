//! Holds an image on the GPU, and measures it there.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use nilas_formats::{Image, Size};
use nilas_shaders::constants::{COLUMN_BAND, IMAGE_THREADS};
use nilas_shaders::params::{CheckerboardParams, KernelCall, PieceParams};

use super::fft::REAL_BYTES;
use super::memory::{Array, LINE_ALIGNMENT, View, chunk_ranges};
use super::stream::{MAX_GROUPS_ALONG_AXIS, Stream, ToU32};
use super::stream_pool::StreamPool;
use super::{particles, spectra};
use crate::image::{BlockStatistics, LineSum, LoadedImage, Outliers, STATISTICS_BLOCK, block_counts};
use crate::power::{Bins, TilePower};
use crate::summation::FILTER_LENGTH;
use crate::{DefectMask, Result};

// Each piece must start with a whole block and a whole band.
const _: () = assert!(LINE_ALIGNMENT.is_multiple_of(STATISTICS_BLOCK) && LINE_ALIGNMENT.is_multiple_of(COLUMN_BAND));

pub struct GpuImage {
    streams: StreamPool,
    pixels: Array,
    size: Size,
}

/// This is an entry of the list in `listed_pixels.wgsl`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Listed {
    index: u32,
    value: f32,
}

impl GpuImage {
    pub fn boxed(streams: &StreamPool, pixels: Array, size: Size) -> Box<dyn LoadedImage> {
        Box::new(Self { streams: streams.clone(), pixels, size })
    }

    /// Binds these rows, and enough before them for the last block.
    fn piece(&self, rows: &Range<usize>) -> (View, PieceParams) {
        let Size { width, height } = self.size;
        let first = rows.start.min(height.saturating_sub(STATISTICS_BLOCK)) / LINE_ALIGNMENT * LINE_ALIGNMENT;
        let params = PieceParams {
            width: width.to_u32(),
            height: height.to_u32(),
            first_bound_row: first.to_u32(),
            first_row: rows.start.to_u32(),
            end_row: rows.end.to_u32(),
        };
        (self.pixels.lines(&(first..rows.end), width * REAL_BYTES), params)
    }

    /// Runs a kernel on each piece of the image. `groups` is given the piece's number of rows.
    fn dispatch(
        &self,
        stream: &mut Stream,
        kernel: fn(PieceParams) -> KernelCall,
        bindings: &[View],
        groups: impl Fn(usize) -> [usize; 3],
    ) {
        let max_rows = MAX_GROUPS_ALONG_AXIS / LINE_ALIGNMENT * LINE_ALIGNMENT;
        for rows in chunk_ranges(self.size.height, stream.lines_per_piece(self.size.width * REAL_BYTES).min(max_rows)) {
            let (pixels, params) = self.piece(&rows);
            stream.dispatch(kernel(params), &[&[pixels], bindings].concat(), groups(rows.len()));
        }
    }

    /// Runs a kernel on a list of pixels, and gives the list as it is afterwards.
    fn on_list(&self, stream: &mut Stream, kernel: fn(PieceParams) -> KernelCall, list: &[Listed]) -> Result<Array> {
        let uploaded = stream.uploaded(list)?;
        if !list.is_empty() {
            self.dispatch(stream, kernel, &[uploaded.all()], |_| [list.len().div_ceil(IMAGE_THREADS), 1, 1]);
        }
        Ok(uploaded)
    }
}

impl LoadedImage for GpuImage {
    fn size(&self) -> Size {
        self.size
    }

    fn into_image(self: Box<Self>) -> Result<Image> {
        self.streams.with(|stream| Ok(Image::new(self.size, stream.download(&self.pixels.all())?)))
    }

    fn read_in_parts(&self, take: &mut dyn FnMut(&[f32])) -> Result<()> {
        self.streams.with(|stream| stream.download_in_parts(&self.pixels.all(), take))
    }

    fn pixels_at(&self, indices: &[usize]) -> Result<Vec<f32>> {
        let list = Vec::from_iter(indices.iter().map(|index| Listed { index: index.to_u32(), value: 0.0 }));
        self.streams.with(|stream| {
            let filled = self.on_list(stream, KernelCall::GetPixels, &list)?;
            Ok(stream.download::<Listed>(&filled.all())?.iter().map(|it| it.value).collect())
        })
    }

    fn set_pixels(&mut self, pixels: &[(usize, f32)]) -> Result<()> {
        let list = Vec::from_iter(pixels.iter().map(|&(index, value)| Listed { index: index.to_u32(), value }));
        self.streams.with(|stream| self.on_list(stream, KernelCall::SetPixels, &list).map(drop))
    }

    fn measure_blocks(&self) -> Result<Vec<BlockStatistics>> {
        let counts = block_counts(self.size);
        self.streams.with(|stream| {
            let blocks = stream.array(counts.area() * size_of::<BlockStatistics>())?;
            let groups = |rows: usize| [counts.width, rows.div_ceil(STATISTICS_BLOCK), 1];
            self.dispatch(stream, KernelCall::MeasureBlocks, &[blocks.all()], groups);
            stream.download(&blocks.all())
        })
    }

    fn find_outliers(&self, ranges: &[[f32; 2]]) -> Result<Outliers> {
        let Size { width, height } = self.size;
        // One array takes all the results, as each download waits behind the other streams' work.
        let line_count = height + height.div_ceil(COLUMN_BAND) * width;
        let lines_bytes = line_count.next_multiple_of(LINE_ALIGNMENT) * size_of::<LineSum>();
        let end = lines_bytes + self.size.area().div_ceil(32) * size_of::<u32>();
        let mut words: Vec<u32> = self.streams.with(|stream| {
            let results = stream.zeros(end)?;
            let bindings = [stream.table(ranges)?, results.part(0..lines_bytes), results.part(lines_bytes..end)];
            self.dispatch(stream, KernelCall::SumRows, &bindings, |rows| [rows, 1, 1]);
            let groups = |rows: usize| [width.div_ceil(IMAGE_THREADS), rows.div_ceil(COLUMN_BAND), 1];
            self.dispatch(stream, KernelCall::SumColumns, &bindings[..2], groups);
            stream.download(&results.all())
        })?;
        let pixels = DefectMask::of_words(self.size, words.split_off(lines_bytes / size_of::<u32>()));
        let (rows, bands) = bytemuck::cast_slice::<_, LineSum>(&words)[..line_count].split_at(height);
        Ok(Outliers { pixels, rows: rows.to_vec(), columns: LineSum::of_columns(bands.chunks(width), width) })
    }

    fn checkerboard(&self, rows: Range<usize>, cell: usize) -> Result<Vec<f32>> {
        let (squares, (pixels, piece)) =
            (Size::new(self.size.width / (2 * cell), rows.len() / (2 * cell)), self.piece(&rows));
        if squares.area() == 0 {
            return Ok(Vec::new());
        }
        self.streams.with(|stream| {
            let coefficients = stream.array(squares.area() * REAL_BYTES)?;
            let call = KernelCall::Checkerboard(CheckerboardParams { piece, cell: cell.to_u32() });
            stream.dispatch(
                call,
                &[pixels, coefficients.all()],
                [squares.width.div_ceil(IMAGE_THREADS), squares.height, 1],
            );
            stream.download(&coefficients.all())
        })
    }

    fn resample(self: Box<Self>, size: Size) -> Result<Image> {
        let Self { streams, pixels, size: own_size } = *self;
        streams.with(|stream| spectra::filter_and_crop(stream, (pixels, own_size), &[1.0; FILTER_LENGTH], size))
    }

    fn cut_boxes(&self, corners: &[[i32; 2]], side: usize, cropped_side: usize) -> Result<Vec<Image>> {
        self.streams.with(|stream| particles::cut_boxes(stream, (&self.pixels, self.size), corners, side, cropped_side))
    }

    fn tile_power(&self, tile: usize, corners: &[[usize; 2]], bins: &Bins) -> Result<TilePower> {
        self.streams.with(|stream| spectra::tile_power(stream, (&self.pixels, self.size.width), tile, corners, bins))
    }
}
