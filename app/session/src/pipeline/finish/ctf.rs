//! The CTF fit, and its pictures.

use nilas_stages::ctf;
use nilas_stages::denoise::Source;

use super::Finisher;
use crate::folder::{Levels, read_power, sum_of, write_json, write_picture};
use crate::{CtfResult, Output, Result};

impl Finisher<'_> {
    pub(super) fn fit_ctf(&mut self, source: &mut Option<Source>) -> Result<CtfResult> {
        let (settings, power) = (self.results.recipe.ctf, self.reading(read_power)?);
        let estimate = self.computing(|_| ctf::fit(&power, &settings));
        self.writing(|files| {
            write_picture(&files.add(Output::Spectrum), &estimate.spectrum.image, Levels::UNIT_RANGE)?;
            write_json(&files.add(Output::Curves), &estimate.curves)
        })?;
        if let Ok(fit) = estimate.fit {
            let source = self.source(source)?;
            let deconvolved = self.computing(|_| ctf::deconvolve(&sum_of(source), &settings.optics, &fit.defocus));
            self.write_picture(Output::Deconvolved, &deconvolved.image)?;
        }
        Ok(CtfResult {
            fit: estimate.fit.ok(),
            no_fit: estimate.fit.err(),
            ice_ratio: estimate.ice_ratio,
            spectrum_pixel_size_a: estimate.spectrum.pixel_size_a,
        })
    }
}
