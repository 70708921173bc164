//! Computes batches of two-dimensional real FFTs of any size, by transforming pairs of rows, transposing, and then
//! transforming the columns.
//!
//! Spectra are laid out as on the CPU, `[image][kx][ky]`. A single image may be larger than a binding, and is then
//! processed in pieces. A batch of several must fit in one binding, which [`Stream::images_per_batch`] ensures.

use std::ops::Range;

use nilas_formats::Size;
use nilas_shaders::constants::TRANSPOSE_SIDE;
use nilas_shaders::params::{AddFilteredParams, KernelCall, TransposeParams};
use nilas_shaders::{Layout, Layouts};

use super::fft_lines::{COMPLEX_BYTES, Lines};
use super::memory::{Array, View, chunk_ranges};
use super::stream::{Stream, ToU32};
use crate::Result;
use crate::summation::filter_frequency;

pub const REAL_BYTES: usize = size_of::<f32>();

#[derive(Clone, Copy)]
pub struct Shape {
    pub size: Size,
    pub batch: usize,
    /// The spectrum holds this many values of kx.
    pub columns: usize,
}

impl Shape {
    /// Describes a single image with all the columns of its spectrum.
    pub fn whole(size: Size) -> Self {
        Self { size, batch: 1, columns: size.width / 2 + 1 }
    }

    pub fn image_bytes(&self) -> usize {
        self.batch * self.size.area() * REAL_BYTES
    }

    pub fn spectrum_bytes(&self) -> usize {
        self.columns * self.column_bytes()
    }

    /// Returns the size of one spectrum column, summed over the images of the batch. Rows and pairs of rows are sized
    /// likewise.
    fn column_bytes(&self) -> usize {
        self.batch * self.size.height * COMPLEX_BYTES
    }

    fn row_bytes(&self) -> usize {
        self.batch * self.size.width * REAL_BYTES
    }

    fn pair_bytes(&self) -> usize {
        2 * self.row_bytes()
    }

    fn pairs(&self, array: &Array, rows: &Range<usize>) -> View {
        array.lines(&(rows.start / 2..rows.end.div_ceil(2)), self.pair_bytes())
    }
}

impl Stream {
    pub fn images_per_batch(&self, size: Size) -> usize {
        (self.caps.piece_bytes / ((size.width + 2) * (size.height + 1) * REAL_BYTES)).max(1)
    }

    /// Transforms a batch of images. It consumes them, so that their buffer can be reused for the spectra once the rows
    /// are transformed.
    pub fn forward_fft(&mut self, images: Array, shape: Shape) -> Result<Array> {
        let pairs = self.array(shape.size.height.div_ceil(2) * shape.pair_bytes())?;
        for rows in self.row_pieces(shape) {
            let layouts = Layouts { source: Layout::RealRows, target: Layout::Complex };
            let lines =
                row_lines(shape, &rows, [images.lines(&rows, shape.row_bytes()), shape.pairs(&pairs, &rows)], layouts);
            self.transform_lines(&Lines { unused: shape.columns..shape.size.width + 1 - shape.columns, ..lines })?;
        }
        drop(images);
        let spectra = self.array(shape.spectrum_bytes())?;
        let scratch = self.column_scratch(shape)?;
        for columns in self.column_pieces(shape) {
            self.transpose(KernelCall::PairsToColumns, shape, &pairs, &scratch, &columns);
            self.transform_lines(&column_lines(
                shape,
                &columns,
                [scratch.all(), spectra.lines(&columns, shape.column_bytes())],
            ))?;
        }
        Ok(spectra)
    }

    /// Transforms a batch of spectra back and multiplies by `scale`. The spectra must have all their columns.
    pub fn inverse_fft(&mut self, spectra: Array, shape: Shape, scale: f32) -> Result<Array> {
        let pairs = self.array(shape.size.height.div_ceil(2) * shape.pair_bytes())?;
        let scratch = self.column_scratch(shape)?;
        for columns in self.column_pieces(shape) {
            let lines = column_lines(shape, &columns, [spectra.lines(&columns, shape.column_bytes()), scratch.all()]);
            self.transform_lines(&Lines { is_inverse: true, ..lines })?;
            self.transpose(KernelCall::ColumnsToPairs, shape, &pairs, &scratch, &columns);
        }
        drop((spectra, scratch));
        let images = self.array(shape.image_bytes())?;
        for rows in self.row_pieces(shape) {
            let layouts = Layouts { source: Layout::Complex, target: Layout::RealRows };
            let lines =
                row_lines(shape, &rows, [shape.pairs(&pairs, &rows), images.lines(&rows, shape.row_bytes())], layouts);
            self.transform_lines(&Lines { is_inverse: true, scale, ..lines })?;
        }
        Ok(images)
    }

    /// Multiplies the spectrum of an image of `source_size` by a radial filter, crops it to `size` and adds it to
    /// `sum`.
    pub fn add_filtered(&mut self, source: &Array, source_size: Size, filter: &View, sum: &Array, size: Size) {
        let [step_x, step_y] =
            [source_size.width, source_size.height].map(|length| (1.0 / length as f64 / filter_frequency(1)) as f32);
        let [source_bytes, sum_bytes] = [source_size.height, size.height].map(|height| height * COMPLEX_BYTES);
        for columns in chunk_ranges(size.width / 2 + 1, self.lines_per_piece(source_bytes)) {
            let bindings = [source.lines(&columns, source_bytes), filter.clone(), sum.lines(&columns, sum_bytes)];
            let params = AddFilteredParams {
                source_height: source_size.height.to_u32(),
                target_height: size.height.to_u32(),
                first_column: columns.start.to_u32(),
                step_x,
                step_y,
            };
            self.dispatch(KernelCall::AddFiltered(params), &bindings, [size.height.div_ceil(256), columns.len(), 1]);
        }
    }

    fn transpose(
        &mut self,
        kernel: fn(TransposeParams) -> KernelCall,
        shape: Shape,
        pairs: &Array,
        scratch: &Array,
        columns: &Range<usize>,
    ) {
        for rows in self.row_pieces(shape) {
            let params = TransposeParams {
                width: shape.size.width.to_u32(),
                height: shape.size.height.to_u32(),
                first_row: rows.start.to_u32(),
                row_count: rows.len().to_u32(),
                first_column: columns.start.to_u32(),
                column_count: columns.len().to_u32(),
            };
            let groups = [columns.len().div_ceil(TRANSPOSE_SIDE), rows.len().div_ceil(2 * TRANSPOSE_SIDE), shape.batch];
            self.dispatch(kernel(params), &[shape.pairs(pairs, &rows), scratch.all()], groups).bytes =
                2 * shape.batch * columns.len() * rows.len() * COMPLEX_BYTES;
        }
    }

    fn column_scratch(&mut self, shape: Shape) -> Result<Array> {
        let widest = self.column_pieces(shape).next().map_or(1, |columns| columns.len());
        self.array(widest * shape.column_bytes())
    }

    fn row_pieces(&self, shape: Shape) -> impl Iterator<Item = Range<usize>> + use<> {
        chunk_ranges(
            shape.size.height,
            if shape.batch > 1 { shape.size.height } else { self.lines_per_piece(shape.row_bytes()) },
        )
    }

    fn column_pieces(&self, shape: Shape) -> impl Iterator<Item = Range<usize>> + use<> {
        chunk_ranges(
            shape.columns,
            if shape.batch > 1 { shape.columns } else { self.lines_per_piece(shape.column_bytes()) },
        )
    }
}

fn row_lines(shape: Shape, rows: &Range<usize>, [source, target]: [View; 2], layouts: Layouts) -> Lines {
    let count = shape.batch * rows.len().div_ceil(2);
    Lines {
        source,
        target,
        layouts,
        length: shape.size.width,
        count,
        height: rows.len(),
        is_inverse: false,
        scale: 1.0,
        unused: 0..0,
    }
}

fn column_lines(shape: Shape, columns: &Range<usize>, [source, target]: [View; 2]) -> Lines {
    let (layouts, count) = (Layouts { source: Layout::Complex, target: Layout::Complex }, shape.batch * columns.len());
    let length = shape.size.height;
    Lines { source, target, layouts, length, count, height: 1, is_inverse: false, scale: 1.0, unused: 0..0 }
}
