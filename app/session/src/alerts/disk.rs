//! How much of the disk the results will take.

use std::fmt;

use nilas_formats::images::mrc::Precision;
use nilas_stages::motion::PREVIEW_PIXEL_SIZE_A;

use crate::plan::Context;
use crate::{Output, Recipe, Record, ResultsFolder, Stage};

/// From a fast camera. A watch warns while there is still room for so many.
pub(super) const INPUTS_IN_AN_HOUR: usize = 600;
/// The spectra, the thumbnail and the record.
const SMALL_FILES_BYTES: f64 = 0.7e6;
/// The boxes of a crowded micrograph cover it about once, at this pixel size.
const BOX_PIXEL_SIZE_A: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Forecast {
    pub bytes_per_input: u64,
    pub inputs_left: usize,
    /// On the results folder's disk. A quota is not counted.
    pub free_bytes: u64,
}

/// The bytes of one input's results: expected at first, and then measured.
#[derive(Default)]
pub(super) struct Usage {
    expected_bytes: Option<u64>,
    measured_bytes: u64,
    measured_inputs: u64,
}

impl Forecast {
    pub fn room_for_inputs(&self) -> usize {
        (self.free_bytes / self.bytes_per_input.max(1)) as usize
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [each, all, free] =
            [self.bytes_per_input, self.bytes_per_input * self.inputs_left as u64, self.free_bytes].map(in_words);
        let (left, room) = (self.inputs_left, self.room_for_inputs());
        write!(formatter, "about {each} an input, {all} for the {left} to do; {free} free, which holds {room}")
    }
}

impl Usage {
    pub fn expect(&mut self, bytes_per_input: u64) {
        self.expected_bytes = Some(bytes_per_input);
    }

    pub fn measure(&mut self, folder: &ResultsFolder, record: &Record) {
        if let Some(results) = record.results().filter(|it| !it.is_waiting && it.micrograph.is_some()) {
            let outputs = results.stages().into_iter().flat_map(Output::of).chain([&Output::Record]);
            let files = outputs.filter_map(|&output| folder.output(output, &record.name).metadata().ok());
            self.measured_bytes += files.map(|file| file.len()).sum::<u64>();
            self.measured_inputs += 1;
        }
    }

    pub fn forecast(&self, folder: &ResultsFolder, inputs_left: usize) -> Option<Forecast> {
        let bytes_per_input = self.measured_bytes.checked_div(self.measured_inputs).or(self.expected_bytes)?;
        Some(Forecast { bytes_per_input, inputs_left, free_bytes: fs4::available_space(folder.path()).ok()? })
    }
}

pub(crate) fn expected_bytes(context: &Context, Recipe { sum, .. }: &Recipe) -> u64 {
    let sample_bytes = if sum.precision == Precision::F16 { 2.0 } else { 4.0 };
    let pixel_size_a = sum.pixel_size_a * sum.movie.as_ref().map_or(1.0, |movie| movie.bin);
    let pixels_at = |size_a: f64| sum.size.area() as f64 * (sum.pixel_size_a / size_a.max(pixel_size_a)).powi(2);
    let (full, binned) = (pixels_at(pixel_size_a) * sample_bytes, pixels_at(PREVIEW_PIXEL_SIZE_A));
    let (is_movie, until) = (sum.movie.is_some(), context.until());
    // Cached sums have two bytes a pixel, and pictures one.
    let parts = [
        (true, SMALL_FILES_BYTES + 2.0 * binned),
        (is_movie, full + 3.0 * binned),
        (is_movie && context.settings.value(|it| it.save_halves), 2.0 * full),
        (until >= Stage::Ctf, binned),
        (until >= Stage::Denoise, binned * sample_bytes),
        (until >= Stage::Extract, pixels_at(BOX_PIXEL_SIZE_A) * sample_bytes),
    ];
    parts.into_iter().filter_map(|(is_written, bytes)| is_written.then_some(bytes)).sum::<f64>() as u64
}

fn in_words(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| bytes as f64 >= *scale).unwrap_or((1e6, "MB"));
    format!("{:.1} {unit}", bytes as f64 / scale)
}
