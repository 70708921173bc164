//! A detector's modulation transfer function, as RELION's STAR files give it.

use std::path::Path;

use crate::text::star::StarFile;
use crate::{Cause, Result};

const FREQUENCY: &str = "rlnResolutionInversePixel";
const VALUE: &str = "rlnMtfValue";
/// No usable detector passes less than this, and dividing by less would blow up the map.
const MIN_VALUE: f64 = 0.01;

#[derive(Clone, Debug, PartialEq)]
pub struct Mtf {
    /// Each point has a frequency in 1/Å and the share of the amplitude that is passed there. The frequencies rise.
    points: Vec<[f64; 2]>,
}

impl Mtf {
    /// Takes the size at the specimen of the detector's own pixel, before any binning.
    pub fn read(path: &Path, detector_pixel_size_a: f64) -> Result<Self> {
        let file = StarFile::read(path)?;
        let block = file.blocks().iter().find(|block| block.column(VALUE).is_some()).unwrap_or(&file.blocks()[0]);
        let (frequencies, values) = (block.required_column(FREQUENCY)?, block.required_column(VALUE)?);
        let mut points: Vec<[f64; 2]> = Vec::new();
        for row in 0..block.row_count() {
            let (frequency, value) = (frequencies.number(row)? / detector_pixel_size_a, values.number(row)?);
            if !(MIN_VALUE..=1.5).contains(&value) {
                return Err(values.error(row, format!("an MTF lies between {MIN_VALUE} and about 1")));
            } else if frequency < 0.0 || points.last().is_some_and(|last| frequency <= last[0]) {
                return Err(frequencies.error(row, "the frequencies must rise from 0"));
            }
            points.push([frequency, value]);
        }
        if points.len() < 2 {
            return Err(Cause::invalid("an MTF needs at least two rows").at(path));
        }
        Ok(Self { points })
    }

    /// Interpolates at a frequency in 1/Å. Beyond the table, its nearest end holds.
    pub fn at(&self, frequency: f64) -> f64 {
        let next = self.points.partition_point(|point| point[0] < frequency).clamp(1, self.points.len() - 1);
        let ([low, before], [high, after]) = (self.points[next - 1], self.points[next]);
        before + (after - before) * ((frequency - low) / (high - low)).clamp(0.0, 1.0)
    }
}
