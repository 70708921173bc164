//! The microscope's contrast transfer function, in RELION's conventions.

use std::f64::consts::PI;

use nilas_kernels::transfer::CtfPhase;
use serde::{Deserialize, Serialize};

/// The microscope parameters are the same for every image of a data set.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Optics {
    pub voltage_kv: f64,
    pub cs_mm: f64,
    pub amplitude_contrast: f64,
}

impl Optics {
    /// Returns the electron's relativistic wavelength.
    pub fn wavelength_a(&self) -> f64 {
        let volts = self.voltage_kv * 1e3;
        12.264_324_7 / (volts * (1.0 + 0.978_466e-6 * volts)).sqrt()
    }
}

/// These CTF parameters differ from image to image. Underfocus is positive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Defocus {
    pub u_a: f64,
    pub v_a: f64,
    /// The direction of U is measured from +x towards +y.
    pub angle_deg: f64,
    pub phase_shift_deg: f64,
}

/// A tilted specimen has a defocus that changes steadily over the image. The default is a flat specimen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tilt {
    /// The defocus rises by this many Å for each Å along x and y.
    pub slope: [f64; 2],
}

impl Tilt {
    /// The axis is measured from +x towards +y. With an axis of 90° the defocus rises with x.
    pub fn about(axis_deg: f64, angle_deg: f64) -> Self {
        let (sin, cos) = axis_deg.to_radians().sin_cos();
        Self { slope: [sin, -cos].map(|part| part * angle_deg.to_radians().tan()) }
    }

    pub fn angle_deg(&self) -> f64 {
        self.slope[0].hypot(self.slope[1]).atan().to_degrees()
    }

    /// Returns the axis as [`Self::about`] takes it, within ±180°. A flat specimen has none.
    pub fn axis_deg(&self) -> Option<f64> {
        (self.angle_deg() > 0.0).then(|| self.slope[0].atan2(-self.slope[1]).to_degrees())
    }

    /// Returns by how much the defocus exceeds that of the centre, at this distance from it along x and y.
    pub fn offset_a(&self, from_centre_a: [f64; 2]) -> f64 {
        self.slope[0] * from_centre_a[0] + self.slope[1] * from_centre_a[1]
    }
}

/// This CTF is ready to be evaluated at many frequencies.
#[derive(Clone, Copy, Debug)]
pub struct Ctf(pub(crate) CtfPhase);

impl Ctf {
    pub fn new(optics: &Optics, defocus: &Defocus) -> Self {
        let wavelength = optics.wavelength_a();
        let (mean, half_difference) = ((defocus.u_a + defocus.v_a) / 2.0, (defocus.u_a - defocus.v_a) / 2.0);
        let (sin, cos) = (2.0 * defocus.angle_deg.to_radians()).sin_cos();
        let quadratic = [mean + half_difference * cos, 2.0 * half_difference * sin, mean - half_difference * cos];
        Self(CtfPhase {
            quadratic: quadratic.map(|term| (PI * wavelength * term) as f32),
            spherical: (PI / 2.0 * optics.cs_mm * 1e7 * wavelength.powi(3)) as f32,
            constant: (defocus.phase_shift_deg.to_radians() + optics.amplitude_contrast.asin()) as f32,
        })
    }

    /// Returns the argument of the sine at (kx, ky) in 1/Å.
    #[inline]
    pub fn phase(&self, kx: f32, ky: f32) -> f32 {
        self.0.at(kx, ky)
    }

    /// Returns the CTF at (kx, ky) in 1/Å. It is positive at low frequency, which describes bright protein; a raw
    /// micrograph carries its negative.
    #[inline]
    pub fn at(&self, kx: f32, ky: f32) -> f32 {
        self.phase(kx, ky).sin()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wavelengths_match_the_tables() {
        for (voltage_kv, wavelength) in [(300.0, 0.019688), (200.0, 0.025079), (100.0, 0.037015)] {
            let optics = Optics { voltage_kv, cs_mm: 2.7, amplitude_contrast: 0.1 };
            assert!((optics.wavelength_a() - wavelength).abs() < 1e-6);
        }
    }

    #[test]
    fn defocus_u_lies_along_the_angle() {
        let optics = Optics { voltage_kv: 300.0, cs_mm: 0.0, amplitude_contrast: 0.0 };
        let ctf = Ctf::new(&optics, &Defocus { u_a: 20000.0, v_a: 10000.0, angle_deg: 30.0, phase_shift_deg: 0.0 });
        let defocus_at = |degrees: f32| {
            let (sin, cos) = degrees.to_radians().sin_cos();
            f64::from(ctf.phase(cos, sin)) / (PI * optics.wavelength_a())
        };
        assert!((defocus_at(30.0) - 20000.0).abs() < 0.1);
        assert!((defocus_at(120.0) - 10000.0).abs() < 0.1);
    }
}
