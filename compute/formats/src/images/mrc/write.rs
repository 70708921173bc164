//! Images, stacks, movies and maps as MRC2014.

use std::io::{self, Seek, Write};
use std::path::Path;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{HEADER_BYTES, IMOD_STAMP, LABEL_BYTES, OWN_LABEL, SIGNATURE, field};
use crate::images::header::positive;
use crate::images::{Parsed, require};
use crate::{Cause, Error, Image, Movie, Result, SampleType, Size, Volume, write_atomically};

/// Pixels are processed in chunks of this fixed size, so that the statistics do not depend on the number of threads.
/// One fits in a core's cache.
const CHUNK_PIXELS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    /// The samples are 32-bit floats, which is MRC mode 2.
    #[default]
    F32,
    /// The samples are 16-bit floats, which is MRC mode 12. The file is half the size, but RELION before 4.0 and
    /// CTFFIND 4 cannot read it.
    F16,
}

/// Writes one image, or a stack of images of one size. Refuses values that are not finite at that precision.
pub fn write(path: &Path, images: &[&Image], pixel_size_a: f64, precision: Precision) -> Result<()> {
    let size = common_size(images).map_err(|cause| cause.at(path))?;
    write_in_parts(path, (size, images.len()), pixel_size_a, precision, |add| {
        images.iter().for_each(|image| add(&image.pixels));
        Ok(())
    })
}

/// Does the same for this many images of this size, whose pixels `fill` hands over in order. If `fill` fails, nothing
/// is written and its error is returned.
pub fn write_in_parts<E: From<Error>>(
    path: &Path,
    (size, count): (Size, usize),
    pixel_size_a: f64,
    precision: Precision,
    fill: impl FnOnce(&mut dyn FnMut(&[f32])) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    let mut filled = Ok(());
    let written = write_atomically(path, |file| {
        // The header comes last, so that the pixels are fetched from memory once for their statistics and the file.
        let (mut outcome, mut sums, mut origin, mut halves) =
            (file.write_all(&[0; HEADER_BYTES]), Sums::EMPTY, None, Vec::new());
        filled = fill(&mut |pixels| {
            for chunk in pixels.chunks(CHUNK_PIXELS) {
                if outcome.is_ok() {
                    sums = sums.merge(Sums::of(chunk, *origin.get_or_insert(chunk[0].into())));
                    outcome = file.write_all(stored_bytes(chunk, precision, &mut halves));
                }
            }
        });
        outcome?;
        let origin = origin.filter(|_| filled.is_ok()).ok_or(io::ErrorKind::UnexpectedEof)?;
        let statistics = Statistics::new(sums, origin, count * size.area());
        let (mode, statistics) = mode_for(statistics, precision).map_err(|cause| io::Error::other(cause.at(path)))?;
        file.rewind()?;
        file.write_all(&HeaderBytes::new(size, count, mode, pixel_size_a, statistics).0)
    });
    filled.and(written.map_err(E::from))
}

/// Writes a map in 32-bit floats. Refuses values that are not finite.
pub fn write_volume(path: &Path, volume: &Volume) -> Result<()> {
    let statistics = (!volume.voxels.is_empty()).then(|| Statistics::of(&volume.voxels));
    let statistics = statistics.filter(|statistics| statistics.mean.is_finite());
    let statistics = statistics.ok_or_else(|| Cause::invalid("the map is empty or not finite").at(path))?;
    let mut header = HeaderBytes::new(Size::square(volume.side), volume.side, 2, volume.pixel_size_a, statistics);
    header.put(field::SAMPLING, &[volume.side as i32; 3]);
    header.put(field::CELL_LENGTHS, &[volume.extent_a() as f32; 3]);
    header.put(field::SPACE_GROUP, &[1_i32]);
    write_atomically(path, |file| {
        file.write_all(&header.0)?;
        file.write_all(bytemuck::cast_slice(&volume.voxels))
    })
}

/// Writes the samples as they are, with no statistics. IMOD's flags mark unsigned bytes. Signed ones are marked by the
/// range of their type, because IMOD's flag for them would have them read 128 higher.
pub fn write_movie(path: &Path, movie: &Movie, pixel_size_a: f64) -> Result<()> {
    let mode = match movie.sample_type {
        SampleType::U8 | SampleType::I8 => 0,
        SampleType::I16 => 1,
        SampleType::F32 => 2,
        SampleType::U16 => 6,
    };
    let statistics =
        if movie.sample_type == SampleType::I8 { Statistics::SIGNED_BYTES } else { Statistics::NOT_COMPUTED };
    let mut header = HeaderBytes::new(movie.size, movie.frames.len(), mode, pixel_size_a, statistics);
    if movie.sample_type == SampleType::U8 {
        header.put(field::IMOD_STAMP, &[IMOD_STAMP]);
    }
    write_atomically(path, |file| {
        file.write_all(&header.0)?;
        movie.frames.iter().try_for_each(|frame| file.write_all(frame.bytes()))
    })
}

fn common_size(images: &[&Image]) -> Parsed<Size> {
    let size = images.first().map_or(Size::default(), |image| image.size);
    require!(size.area() > 0, "there are no pixels to write");
    require!(images.iter().all(|image| image.size == size), "the images of a stack must all be {size}");
    Ok(size)
}

/// Gives the mode and the statistics that the header states, if the values can be stored at this precision.
fn mode_for(statistics: Statistics, precision: Precision) -> Parsed<(i32, Statistics)> {
    require!(statistics.mean.is_finite(), "the image holds values that are not finite");
    if precision == Precision::F32 {
        return Ok((2, statistics));
    }
    let statistics = statistics.for_f16();
    let fits = statistics.minimum.is_finite() && statistics.maximum.is_finite();
    require!(fits, "the image holds values past ±{}, the range of 16-bit floats; write 32-bit floats", f16::MAX);
    Ok((12, statistics))
}

fn stored_bytes<'a>(pixels: &'a [f32], precision: Precision, halves: &'a mut Vec<f16>) -> &'a [u8] {
    if precision == Precision::F32 {
        return bytemuck::cast_slice(pixels);
    }
    halves.resize(pixels.len(), f16::ZERO);
    halves.convert_from_f32_slice(pixels);
    bytemuck::cast_slice(halves)
}

struct HeaderBytes([u8; HEADER_BYTES]);

impl HeaderBytes {
    fn new(size: Size, frames: usize, mode: i32, pixel_size_a: f64, statistics: Statistics) -> Self {
        let sampling = [size.width as i32, size.height as i32, 1];
        let mut header = Self([0; HEADER_BYTES]);
        header.put(field::DIMENSIONS, &[sampling[0], sampling[1], frames as i32]);
        header.put(field::MODE, &[mode]);
        header.put(field::SAMPLING, &sampling);
        header.put(field::CELL_LENGTHS, &sampling.map(|pixels| (f64::from(pixels) * pixel_size_a) as f32));
        header.put(field::CELL_ANGLES, &[90_f32; 3]);
        header.put(field::AXES, &[1_i32, 2, 3]);
        header.put(field::MINIMUM, &[statistics.minimum]);
        header.put(field::MAXIMUM, &[statistics.maximum]);
        header.put(field::MEAN, &[statistics.mean]);
        header.put(field::DEVIATION, &[statistics.deviation]);
        header.put(field::VERSION, &[20141_i32]);
        header.put(field::SIGNATURE, SIGNATURE);
        header.put(field::MACHINE_STAMP, &[0x44_u8, 0x44]);
        header.put(field::LABEL_COUNT, &[1_i32]);
        header.put(field::LABELS, format!("{OWN_LABEL:LABEL_BYTES$}").as_bytes());
        header
    }

    fn put<T: bytemuck::Pod>(&mut self, offset: usize, values: &[T]) {
        self.0[offset..][..size_of_val(values)].copy_from_slice(bytemuck::cast_slice(values));
    }
}

#[derive(Clone, Copy)]
struct Statistics {
    minimum: f32,
    maximum: f32,
    mean: f32,
    deviation: f32,
}

impl Statistics {
    /// The standard marks statistics that were not computed by a maximum below the minimum, a mean below both, and a
    /// negative deviation.
    const NOT_COMPUTED: Self = Self { minimum: 0.0, maximum: -1.0, mean: -2.0, deviation: -1.0 };
    const SIGNED_BYTES: Self = Self { minimum: -128.0, maximum: 127.0, mean: -129.0, deviation: -1.0 };

    fn of(values: &[f32]) -> Self {
        let origin = f64::from(values[0]);
        let parts: Vec<Sums> = values.par_chunks(CHUNK_PIXELS).map(|chunk| Sums::of(chunk, origin)).collect();
        Self::new(parts.into_iter().fold(Sums::EMPTY, Sums::merge), origin, values.len())
    }

    /// The sums are taken about one of the values, the origin, so that a large mean does not swamp the variance.
    fn new(sums: Sums, origin: f64, count: usize) -> Self {
        let count = count as f64;
        let mean = sums.values / count;
        // `mrcfile.validate` finds a rounding error in a flat image, and would reject its true deviation of 0.
        let variance = positive(sums.squares / count - mean * mean);
        let deviation = variance.map_or(Self::NOT_COMPUTED.deviation, |variance| variance.sqrt() as f32);
        Self { minimum: sums.minimum, maximum: sums.maximum, mean: (origin + mean) as f32, deviation }
    }

    /// Returns the statistics for a 16-bit float file, with mean and deviation marked as not computed. Python's
    /// `mrcfile.validate` sums in half precision and so rejects the true deviation, and rounding moves a mean near zero
    /// by more than the 1% that it allows.
    fn for_f16(self) -> Self {
        let [minimum, maximum] = [self.minimum, self.maximum].map(|value| f16::from_f32(value).to_f32());
        Self { minimum, maximum, mean: minimum - minimum.abs() - 1.0, ..Self::NOT_COMPUTED }
    }
}

#[derive(Clone, Copy)]
struct Sums {
    minimum: f32,
    maximum: f32,
    values: f64,
    squares: f64,
}

impl Sums {
    const EMPTY: Self = Self { minimum: f32::INFINITY, maximum: f32::NEG_INFINITY, values: 0.0, squares: 0.0 };

    fn of(pixels: &[f32], origin: f64) -> Self {
        dispatch!(Level::new(), simd => Self::in_lanes(simd, pixels, origin))
    }

    #[simd]
    fn in_lanes<S: Simd>(_: S, pixels: &[f32], origin: f64) -> Self {
        const LANES: usize = 16;
        let (runs, rest) = pixels.as_chunks::<LANES>();
        let (mut minima, mut maxima) = ([f32::INFINITY; LANES], [f32::NEG_INFINITY; LANES]);
        let [mut values, mut squares] = [[0.0; LANES]; 2];
        for run in runs {
            for at in 0..LANES {
                // Plain comparisons are faster than `f32::min`.
                minima[at] = if run[at] < minima[at] { run[at] } else { minima[at] };
                maxima[at] = if run[at] > maxima[at] { run[at] } else { maxima[at] };
                let value = f64::from(run[at]) - origin;
                values[at] += value;
                squares[at] += value * value;
            }
        }
        let lane =
            |at: usize| Self { minimum: minima[at], maximum: maxima[at], values: values[at], squares: squares[at] };
        let single = |&pixel: &f32| {
            let value = f64::from(pixel) - origin;
            Self { minimum: pixel, maximum: pixel, values: value, squares: value * value }
        };
        (0..LANES).map(lane).chain(rest.iter().map(single)).fold(Self::EMPTY, Self::merge)
    }

    fn merge(self, other: Self) -> Self {
        Self {
            minimum: self.minimum.min(other.minimum),
            maximum: self.maximum.max(other.maximum),
            values: self.values + other.values,
            squares: self.squares + other.squares,
        }
    }
}
