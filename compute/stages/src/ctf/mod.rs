//! Defocus and astigmatism, read from the rings in a power spectrum. `docs/ctf.md` explains the method.

mod background;
mod curves;
mod deconvolve;
mod display;
mod drift;
mod focus;
mod ice;
mod model;
mod moments;
mod outliers;
mod peaks;
mod polar;
mod ripples;
mod scatter;
mod search;
mod smoother;
mod spectrum;
mod verdict;

use std::ops::RangeInclusive;

use nilas_kernels::Device;
use serde::{Deserialize, Serialize};

pub use self::curves::RadialCurves;
pub use self::deconvolve::deconvolve;
pub use self::ice::ICE_RATIO_LIMIT;
use self::model::RingModel;
use self::polar::PolarSpectrum;
pub use self::spectrum::PowerSpectrum;
use self::verdict::Judged;
use crate::Micrograph;
use crate::optics::{Defocus, Optics};

/// The search grows with the wavelength, without bound as the voltage nears zero.
const VOLTAGES_KV: RangeInclusive<f64> = 10.0..=3000.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CtfSettings {
    pub optics: Optics,
    /// Whether to fit a phase shift as well.
    pub phase_plate: bool,
}

/// All that a micrograph's power spectrum tells. Every number in it is finite.
#[derive(Clone, Debug, PartialEq)]
pub struct CtfEstimate {
    pub fit: Result<CtfFit, NoFit>,
    /// The power at the strongest reflection of crystalline ice over the power beside it: 1 is none, and above
    /// [`ICE_RATIO_LIMIT`] there are crystals. `None` where the spectrum does not reach the reflections.
    pub ice_ratio: Option<f64>,
    /// For display: square, the origin at `side / 2`, background removed, values within ±1. The pixel size is that of
    /// the analysed image, so the edge lies at a resolution of twice this.
    pub spectrum: Micrograph,
    pub curves: RadialCurves,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CtfFit {
    /// U ≥ V, the angle is within ±90°, and the phase shift is from −6 to 174°.
    pub defocus: Defocus,
    /// The standard error of the defocus, rms over azimuth, from noise alone.
    pub defocus_error_a: f64,
    /// The correlation of the measured and the model curve from 30 to 5 Å.
    pub figure_of_merit: f64,
    /// How far out the measured rings follow the model.
    pub resolution_a: f64,
    /// How far the rings stand above noise and specimen, in standard deviations.
    pub significance: f64,
}

/// Why a micrograph has no CTF.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum NoFit {
    #[error("the image is too small or too coarse to show Thon rings")]
    TooSmall,
    #[error("the voltage is not that of an electron microscope")]
    Voltage,
    #[error("the image is blank")]
    Blank,
    #[error("no Thon rings")]
    NoRings,
    #[error("the Thon rings do not settle the defocus")]
    Ambiguous,
    #[error("the Thon rings show a phase shift, from a phase plate or a wrong pixel size, voltage or Cs")]
    PhaseShifted,
    #[error("the Thon rings show overfocus")]
    Overfocus,
}

/// Fits the CTF of a micrograph. Only the device can fail: an image without usable rings gives a [`NoFit`].
pub fn estimate(
    device: &dyn Device,
    micrograph: &Micrograph,
    settings: &CtfSettings,
) -> nilas_kernels::Result<CtfEstimate> {
    Ok(fit(&PowerSpectrum::measure(device, micrograph)?, settings))
}

/// The second half of [`estimate`]. A spectrum does not depend on the settings, so it can be kept and fitted again.
pub fn fit(spectrum: &Result<PowerSpectrum, NoFit>, settings: &CtfSettings) -> CtfEstimate {
    let none = |reason| CtfEstimate {
        fit: Err(reason),
        ice_ratio: None,
        spectrum: display::blank(),
        curves: RadialCurves::default(),
    };
    match spectrum {
        _ if !VOLTAGES_KV.contains(&settings.optics.voltage_kv) => none(NoFit::Voltage),
        Ok(spectrum) => analyse(spectrum, settings),
        Err(reason) => none(*reason),
    }
}

fn analyse(spectrum: &PowerSpectrum, settings: &CtfSettings) -> CtfEstimate {
    let polar = PolarSpectrum::new(spectrum);
    let mut model = RingModel::new(&polar, settings.optics);
    let verdict = verdict::decide(&mut model, settings.phase_plate);
    let solution = verdict.as_ref().ok().map(|judged| &judged.solution);
    let curves = RadialCurves::new(&model, solution);
    let ice_ratio = ice::ice_ratio(spectrum, &model, solution);
    let describe = |judged: Judged| CtfFit {
        defocus: judged.solution.focus.defocus(),
        defocus_error_a: judged.error_a(),
        figure_of_merit: curves.figure_of_merit(),
        resolution_a: curves.resolution_a(),
        significance: judged.significance(),
    };
    CtfEstimate { fit: verdict.map(describe), ice_ratio, spectrum: display::flattened(spectrum), curves }
}
