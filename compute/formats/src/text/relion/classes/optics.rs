//! The optics of particles: from `data_optics`, or in RELION 3.0 from each row.

use std::collections::HashMap;

use crate::Result;
use crate::images::limits::MAX_SIDE;
use crate::text::relion::input_list::{ANY, FRACTION, POSITIVE, Rule, group_rows};
use crate::text::star::Block;

/// What RELION 3.0 has in every row, and later versions do not.
pub(super) const ROW_OPTICS: [&str; 5] =
    ["rlnVoltage", "rlnSphericalAberration", "rlnAmplitudeContrast", "rlnDetectorPixelSize", "rlnMagnification"];

/// What the particles of one optics group share. The file need not give all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ParticleOptics {
    pub pixel_size_a: Option<f64>,
    pub box_px: Option<usize>,
    pub voltage_kv: Option<f64>,
    pub cs_mm: Option<f64>,
    pub amplitude_contrast: Option<f64>,
    /// The images have been multiplied by their CTF.
    pub is_premultiplied: bool,
    /// The images have been multiplied by its sign.
    pub is_phase_flipped: bool,
}

/// The groups, and each particle's place among them.
pub(super) fn groups(particles: &Block, optics: Option<&Block>) -> Result<(Vec<ParticleOptics>, Vec<usize>)> {
    if let Some(optics) = optics {
        let groups = (0..optics.row_count()).map(|row| read(optics, row)).collect::<Result<_>>()?;
        return Ok((groups, group_rows(particles, optics)?));
    }
    let labels = ROW_OPTICS.iter().chain(&["rlnImagePixelSize"]);
    let columns: Vec<_> = labels.filter_map(|label| particles.column(label)).collect();
    let (mut groups, mut known) = (Vec::new(), HashMap::new());
    let mut place_of = |row| {
        let key: Vec<_> = columns.iter().map(|column| column.text(row)).collect();
        if !known.contains_key(&key) {
            known.insert(key.clone(), groups.len());
            groups.push(read(particles, row)?);
        }
        Ok(known[&key])
    };
    let places = (0..particles.row_count()).map(&mut place_of).collect::<Result<_>>()?;
    Ok((groups, places))
}

fn read(block: &Block, row: usize) -> Result<ParticleOptics> {
    let number = |label, (range, words): Rule| {
        let Some(column) = block.column(label) else { return Ok(None) };
        match column.number(row)? {
            value if range.contains(&value) => Ok(Some(value)),
            value => Err(column.error(row, format!("must be {words}, but is {value}"))),
        }
    };
    let flag = |label| Ok(number(label, FRACTION)? == Some(1.0));
    number("rlnImageDimensionality", (2.0..=2.0, "2, as only images are classified"))?;
    let magnified = number("rlnDetectorPixelSize", POSITIVE)?.zip(number("rlnMagnification", POSITIVE)?);
    Ok(ParticleOptics {
        pixel_size_a: number("rlnImagePixelSize", POSITIVE)?.or(magnified.map(|(um, times)| 1e4 * um / times)),
        box_px: number("rlnImageSize", (1.0..=MAX_SIDE as f64, "a number of pixels"))?.map(|side| side as usize),
        voltage_kv: number("rlnVoltage", POSITIVE)?,
        cs_mm: number("rlnSphericalAberration", ANY)?,
        amplitude_contrast: number("rlnAmplitudeContrast", FRACTION)?,
        is_premultiplied: flag("rlnCtfDataAreCtfPremultiplied")?,
        is_phase_flipped: flag("rlnCtfDataArePhaseFlipped")?,
    })
}
