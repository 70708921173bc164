//! What an optics group says of the microscope's faults beyond the plain CTF.

use super::{ParticleOptics, ParticleSet};
use crate::Result;
use crate::text::source;
use crate::text::star::{Block, Column};

const MAGNIFICATION: [[&str; 2]; 2] = [["rlnMagMat00", "rlnMagMat01"], ["rlnMagMat10", "rlnMagMat11"]];
const IDENTITY: [[f64; 2]; 2] = [[1.0, 0.0], [0.0, 1.0]];
/// Real distortions are a few percent, so a matrix that is further than this from the identity is a mistake.
const MAX_DISTORTION: f64 = 0.5;
/// This many terms reach the order 15, and RELION fits up to the order 7 at most.
const MAX_TERMS: usize = 72;

/// The default is a microscope without faults.
#[derive(Clone, Debug, PartialEq)]
pub struct Aberrations {
    pub beam_tilt_mrad: [f64; 2],
    /// These weigh the Zernike polynomials (n, m) = (1, -1), (1, 1), (3, -3), (3, -1)…, which give a phase in radians.
    pub odd_zernike: Vec<f64>,
    /// These weigh the polynomials (0, 0), (2, -2), (2, 0), (2, 2), (4, -4)….
    pub even_zernike: Vec<f64>,
    /// These are the rows of the matrix that takes a frequency of the image to that of the specimen.
    pub magnification: [[f64; 2]; 2],
}

impl Default for Aberrations {
    fn default() -> Self {
        Self { beam_tilt_mrad: [0.0; 2], odd_zernike: Vec::new(), even_zernike: Vec::new(), magnification: IDENTITY }
    }
}

impl ParticleSet {
    /// Gives the aberrations of each group of [`Self::optics`].
    pub fn aberrations(&self) -> Result<Vec<Aberrations>> {
        let of_group = |(row, optics): (usize, &ParticleOptics)| {
            let others = self.optics_table.as_ref().map(|table| read(table, row)).transpose()?.unwrap_or_default();
            Ok(Aberrations { beam_tilt_mrad: optics.beam_tilt_mrad.map(|it| it.unwrap_or(0.0)), ..others })
        };
        self.optics.iter().enumerate().map(of_group).collect()
    }
}

fn read(table: &Block, row: usize) -> Result<Aberrations> {
    let terms = |label| table.column(label).map_or(Ok(Vec::new()), |column| terms(column, row));
    let element = |down: usize, across: usize| {
        let usual = IDENTITY[down][across];
        let Some(column) = table.column(MAGNIFICATION[down][across]) else { return Ok(usual) };
        match column.number(row)? {
            value if (value - usual).abs() <= MAX_DISTORTION => Ok(value),
            value => Err(column.error(row, format!("must be close to {usual}, but is {value}"))),
        }
    };
    Ok(Aberrations {
        odd_zernike: terms("rlnOddZernike")?,
        even_zernike: terms("rlnEvenZernike")?,
        magnification: [[element(0, 0)?, element(0, 1)?], [element(1, 0)?, element(1, 1)?]],
        ..Aberrations::default()
    })
}

/// Reads a list of the form `[a,b,…]`.
fn terms(column: Column, row: usize) -> Result<Vec<f64>> {
    let inner = column.text(row).strip_prefix('[').and_then(|text| text.strip_suffix(']'));
    let inner = inner.ok_or_else(|| column.error(row, "must be numbers in brackets, such as [0.1,-2,0]"))?;
    let words = inner.split(',').map(str::trim).filter(|_| !inner.trim().is_empty());
    let terms: Vec<_> =
        words.map(|word| source::number(word).map_err(|problem| column.error(row, problem))).collect::<Result<_>>()?;
    if terms.len() > MAX_TERMS {
        return Err(column.error(row, format!("has {} terms, but at most {MAX_TERMS} are supported", terms.len())));
    }
    Ok(terms)
}
