//! Sums particles into their classes.

use nilas_formats::{Image, Size};
use nilas_shaders::constants::AVERAGING_THREADS;
use nilas_shaders::params::{AddAlignedParams, KernelCall, SpreadSpectraParams};

use super::fft::{REAL_BYTES, Shape};
use super::memory::{Array, View};
use super::stream::{MAX_GROUPS_ALONG_AXIS, Stream, ToU32};
use crate::Result;
use crate::averaging::{Averaging, class_starts};
use crate::steerable::MirroredPair;

pub fn sum_classes(stream: &mut Stream, averaging: &Averaging) -> Result<Vec<Image>> {
    let (size, points) = (Size::square(averaging.side), stream.table(averaging.points)?);
    let sums = stream.zeros(averaging.classes * size.area() * REAL_BYTES)?;
    for batch in averaging.particles.chunks(stream.images_per_batch(size).min(MAX_GROUPS_ALONG_AXIS)) {
        let images = images_of(stream, size, &points, &Vec::from_iter(batch.iter().map(|it| it.0)))?;
        let poses = stream.table(&Vec::from_iter(batch.iter().map(|(_, pose)| averaging.in_pixels(pose))))?;
        let bindings = [images.all(), poses, stream.table(&class_starts(batch, averaging.classes))?, sums.all()];
        let groups = [size.area().div_ceil(AVERAGING_THREADS), averaging.classes, 1];
        stream.dispatch(KernelCall::AddAligned(AddAlignedParams { side: size.width.to_u32() }), &bindings, groups);
    }
    Ok(stream.download::<f32>(&sums.all())?.chunks(size.area()).map(|sum| Image::new(size, sum.to_vec())).collect())
}

fn images_of(stream: &mut Stream, size: Size, points: &View, spectra: &[&[MirroredPair]]) -> Result<Array> {
    let (count, shape) =
        (points.bytes.len() / size_of::<[u32; 2]>(), Shape { batch: spectra.len(), ..Shape::whole(size) });
    let (spectra, planes) = (stream.uploaded_lines(spectra, count)?, stream.zeros(shape.spectrum_bytes())?);
    let params = SpreadSpectraParams { side: size.width.to_u32(), points: count.to_u32() };
    let groups = [count.div_ceil(AVERAGING_THREADS), shape.batch, 1];
    stream.dispatch(KernelCall::SpreadSpectra(params), &[points.clone(), spectra.all(), planes.all()], groups);
    stream.inverse_fft(planes, shape, 1.0 / size.width as f32)
}
