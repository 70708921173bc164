//! The CTF fit, and its pictures.

use nilas_stages::ctf;

use super::{Finisher, Sums, added};
use crate::folder::{Levels, read_power, write_json, write_picture};
use crate::pipeline::task::timed;
use crate::{CtfResult, Output, Result};

impl Finisher<'_> {
    /// Even straight after motion correction they come from the cache, so that a stage which is redone alone gives
    /// the same bytes.
    pub(super) fn read_sums(&mut self) -> Result<Sums> {
        let preview = added(&self.read_halves()?);
        Ok(Sums { power: timed(&mut self.work.times.read_s, || read_power(&self.files))?, preview })
    }

    pub(super) fn fit_ctf(&mut self, sums: &Sums) -> Result<CtfResult> {
        let settings = self.results.recipe.ctf;
        let estimate = self.computing(|_| ctf::fit(&sums.power, &settings));
        self.writing(|files| {
            write_picture(&files.add(Output::Spectrum), &estimate.spectrum.image, Levels::UNIT_RANGE)?;
            write_json(&files.add(Output::Curves), &estimate.curves)
        })?;
        if let Ok(fit) = estimate.fit {
            let deconvolved = self.computing(|_| ctf::deconvolve(&sums.preview, &settings.optics, &fit.defocus));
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
