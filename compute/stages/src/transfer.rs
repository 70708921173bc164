//! Gives each particle its [`Transfer`], from what its list says.

use std::f64::consts::TAU;

use nilas_formats::text::relion::Aberrations;
use nilas_kernels::transfer::{GroupAberrations, Transfer};
use nilas_kernels::zernike::Polynomial;

use crate::Contrast;
use crate::classify::Particles;
use crate::optics::{Ctf, Defocus, Optics};

pub(crate) fn group_aberrations(listed: &Aberrations, optics: Option<&Optics>) -> GroupAberrations {
    let mut odd = listed.odd_zernike.clone();
    odd.resize(odd.len().max(6), 0.0);
    // A tilt adds the phase -2π·Cs·λ²·k²·(k·tilt) to the listed terms, and k²·kx is (Z(3, 1) + 2·Z(1, 1)) / 3.
    let per_mrad = optics.map_or(0.0, |it| -TAU * it.cs_mm * 1e4 * it.wavelength_a().powi(2));
    let [x, y] = listed.beam_tilt_mrad.map(|tilt| tilt * per_mrad / 3.0);
    odd.iter_mut().zip([2.0 * y, 2.0 * x, 0.0, y, x]).for_each(|(term, of_tilt)| *term += of_tilt);
    GroupAberrations {
        magnification: listed.magnification.map(|row| row.map(|it| it as f32)),
        odd: Polynomial::odd(&odd),
        even: Polynomial::even(&listed.even_zernike),
    }
}

impl Particles {
    /// Tells whether all stacks still have the CTF that the microscope gave them.
    pub(crate) fn has_raw_ctf(&self) -> bool {
        self.groups.iter().all(|group| group.optics.is_some() && !group.is_premultiplied && !group.is_phase_flipped)
    }

    /// Replaces each optics group's aberrations, here and in a refined list.
    pub fn change_aberrations(&mut self, groups: &[Aberrations]) {
        let prepared =
            groups.iter().zip(&self.groups).map(|(new, group)| group_aberrations(new, group.optics.as_ref()));
        self.aberrations = prepared.collect();
        self.set.change_aberrations(groups.to_vec());
    }

    /// The transfer undoes dark protein too, if [`Self::contrast`] says that the stacks have it.
    pub fn transfer(&self, particle: usize) -> Transfer<'_> {
        let (listed, group) = (self.set.get(particle), self.group_of(particle));
        let defocus = Defocus {
            u_a: listed.defocus_u_a.into(),
            v_a: listed.defocus_v_a.into(),
            angle_deg: listed.defocus_angle_deg.into(),
            phase_shift_deg: listed.phase_shift_deg.into(),
        };
        Transfer {
            ctf: group.optics.map(|optics| Ctf::new(&optics, &defocus).0),
            aberrations: &self.aberrations[listed.optics],
            scale: listed.ctf_scale,
            b_factor_a2: listed.ctf_b_factor_a2,
            sign: if self.contrast == Some(Contrast::Dark) { -1.0 } else { 1.0 },
            is_premultiplied: group.is_premultiplied,
            is_phase_flipped: group.is_phase_flipped,
        }
    }
}

#[cfg(test)]
mod tests {
    use num_complex::Complex32;

    use super::*;

    const OPTICS: Optics = Optics { voltage_kv: 300.0, cs_mm: 2.7, amplitude_contrast: 0.1 };
    const DEFOCUS: Defocus = Defocus { u_a: 9000.0, v_a: 8000.0, angle_deg: 20.0, phase_shift_deg: 0.0 };
    const K: [f32; 2] = [0.11, -0.07];

    fn transfer(aberrations: &GroupAberrations) -> Transfer<'_> {
        let (ctf, is_premultiplied, is_phase_flipped) = (Some(Ctf::new(&OPTICS, &DEFOCUS).0), false, false);
        Transfer { ctf, aberrations, scale: 1.0, b_factor_a2: 0.0, sign: 1.0, is_premultiplied, is_phase_flipped }
    }

    #[test]
    fn the_factor_undoes_what_the_stack_holds() {
        let none = group_aberrations(&Aberrations::default(), Some(&OPTICS));
        let plain = Transfer { scale: 0.8, b_factor_a2: 100.0, ..transfer(&none) };
        let ctf = 0.8 * (-25.0 * (K[0] * K[0] + K[1] * K[1])).exp() * Ctf::new(&OPTICS, &DEFOCUS).at(K[0], K[1]);
        for (transfer, stored) in [
            (plain, ctf),
            (Transfer { sign: -1.0, ..plain }, -ctf),
            (Transfer { is_phase_flipped: true, ..plain }, ctf.abs()),
            (Transfer { is_premultiplied: true, ..plain }, ctf * ctf),
        ] {
            let (factor, weight) = transfer.at(K[0], K[1]);
            assert!((factor * stored - weight).norm() < 1e-3 && (weight - ctf * ctf).abs() < 1e-3);
        }
    }

    #[test]
    fn aberrations_are_taken_at_the_magnified_frequency() {
        let listed = Aberrations {
            beam_tilt_mrad: [0.5, -0.25],
            odd_zernike: vec![0.0, 2.0],
            even_zernike: vec![0.3],
            magnification: [[1.02, 0.01], [0.0, 0.97]],
        };
        let (kx, ky) = (1.02 * K[0] + 0.01 * K[1], 0.97 * K[1]);
        let per_mrad = (-TAU * 2.7e4 * OPTICS.wavelength_a().powi(2)) as f32;
        let phase = 2.0 * kx + per_mrad * (kx * kx + ky * ky) * (0.5 * kx - 0.25 * ky);
        let ctf = (Ctf::new(&OPTICS, &DEFOCUS).phase(kx, ky) - 0.3).sin();
        let (factor, _) = transfer(&group_aberrations(&listed, Some(&OPTICS))).at(K[0], K[1]);
        assert!((factor - Complex32::cis(-phase) * ctf).norm() < 1e-3);
    }
}
