//! The changes to a list's optics, and the list's new values.
//!
//! A change of a phase is a polynomial in the specimen's frequency k, in 1/Å. Each term is a power of |k| times the
//! cosine or the sine of a multiple of k's angle θ, so a pair of factors gives both.

use std::f64::consts::{PI, TAU};

use nalgebra::Matrix2;
use nilas_formats::text::relion::{Aberrations, ParticleCtf};

use crate::classify::Particles;
use crate::optics::Optics;

/// With less spherical aberration than this, as after a corrector, a coma is not due to a tilt of the beam.
pub const MIN_CS_MM: f64 = 0.1;

pub type Pair = [f64; 2];

/// Each optics group has its own of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    /// These two are k³ with θ and with 3θ, in the phase of the image's spectrum.
    Coma,
    Trefoil,
    /// These three are k⁴ alone, with 2θ and with 4θ, in the phase of the CTF.
    Spherical,
    SecondAstigmatism,
    Tetrafoil,
    /// The factors (a, b) multiply the magnification by the matrix with the rows (1 + a, b) and (b, 1 - a).
    Stretch,
}

/// This tells which particles share which quantities, and what can be fitted.
pub struct Sets {
    /// Each row of the list has the index of its micrograph.
    pub micrograph_of: Vec<u32>,
    pub group_of: Vec<u32>,
    /// The stacks still have the CTF that the microscope gave them. Otherwise the list must go on telling which CTF
    /// they were corrected with.
    pub has_raw_ctf: bool,
    /// This is the resolution at the start, in 1/Å.
    pub frequency_per_a: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Changes {
    /// Each row has its factor of k², which includes its micrograph's.
    pub defocus: Vec<f32>,
    pub scale: Vec<f32>,
    /// The particles have been seen to lie at different heights.
    pub has_heights: bool,
    /// Each micrograph has its factors of k², alone and with 2θ.
    pub mean_defocus: Vec<Pair>,
    pub astigmatism: Vec<Pair>,
    pub groups: Vec<GroupChange>,
}

/// Both arrays are indexed by [`Term`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GroupChange {
    pub factors: [Pair; 6],
    /// The origins and the defocus have taken up a part of a term's error. These factors, of the term with two powers
    /// of k less, give that part back.
    pub lower_factors: [Pair; 6],
}

impl Term {
    pub const ALL: [Self; 6] =
        [Self::Coma, Self::Trefoil, Self::Spherical, Self::SecondAstigmatism, Self::Tetrafoil, Self::Stretch];
}

impl Sets {
    pub fn new(particles: &Particles, frequency_per_a: f32) -> Self {
        Self {
            micrograph_of: particles.set.scale_groups().1,
            group_of: (0..particles.count()).map(|row| particles.set.get(row).optics as u32).collect(),
            has_raw_ctf: particles.has_raw_ctf(),
            frequency_per_a,
        }
    }
}

impl Changes {
    pub fn none(particles: &Particles) -> Self {
        let (rows, micrographs) = (particles.count(), particles.set.scale_groups().0.len());
        Self {
            defocus: vec![0.0; rows],
            scale: vec![1.0; rows],
            has_heights: false,
            mean_defocus: vec![[0.0; 2]; micrographs],
            astigmatism: vec![[0.0; 2]; micrographs],
            groups: vec![GroupChange::default(); particles.groups.len()],
        }
    }

    pub fn has_group_terms(&self) -> bool {
        self.groups.iter().any(|group| *group != GroupChange::default())
    }

    /// Returns the mean square of the relative change that these rows' coefficients undergo at the resolution. Half of it
    /// is the share of the amplitude that is regained.
    pub fn mean_square(&self, rows: &[usize], sets: &Sets, diameter_a: f64) -> f64 {
        let frequency = f64::from(sets.frequency_per_a);
        let of_groups = Vec::from_iter(self.groups.iter().map(|group| group.mean_square(frequency, diameter_a)));
        let of_row = |&row: &usize| {
            let [along, across] = self.astigmatism[sets.micrograph_of[row] as usize];
            let focus = f64::from(self.defocus[row]).powi(2) + (along * along + across * across) / 2.0;
            focus * frequency.powi(4)
                + f64::from(self.scale[row] - 1.0).powi(2)
                + of_groups[sets.group_of[row] as usize]
        };
        rows.iter().map(of_row).sum::<f64>() / rows.len() as f64
    }

    /// Takes the newer values of the groups' phase errors that both have changed. The poses do not depend on a small
    /// step in those, as they do on one in the magnification.
    pub fn update_phases(&mut self, newer: &Self) {
        for (own, newer) in self.groups.iter_mut().zip(&newer.groups) {
            for term in Term::ALL.into_iter().filter(|&term| term != Term::Stretch) {
                if own.of(term) != [0.0; 2] && newer.of(term) != [0.0; 2] {
                    (own.factors[term as usize], own.lower_factors[term as usize]) =
                        (newer.of(term), newer.lower_of(term));
                }
            }
        }
    }

    /// Returns the new CTF of each row, and the new aberrations of each group.
    pub fn applied_to(
        &self,
        particles: &Particles,
        listed: &[Aberrations],
        sets: &Sets,
    ) -> (Vec<ParticleCtf>, Vec<Aberrations>) {
        let of_group = |group: usize| self.groups[group].applied_to(&listed[group], &microscope(particles, group));
        (
            (0..particles.count()).map(|row| self.ctf(particles, sets, row)).collect(),
            (0..listed.len()).map(of_group).collect(),
        )
    }

    /// The CTF is taken at the specimen's frequency, so a new magnification must be undone in the astigmatism.
    fn ctf(&self, particles: &Particles, sets: &Sets, row: usize) -> ParticleCtf {
        let (listed, group) = (particles.set.get(row).ctf(), sets.group_of[row] as usize);
        let a_per_factor = (PI * microscope(particles, group).wavelength_a()).recip();
        let (change_a, scale) = (self.defocus[row] * a_per_factor as f32, listed.scale * self.scale[row]);
        let (defocus_u_a, defocus_v_a) = (listed.defocus_u_a + change_a, listed.defocus_v_a + change_a);
        let (astigmatism, stretch) = (self.astigmatism[sets.micrograph_of[row] as usize], self.groups[group].stretch());
        if astigmatism == [0.0; 2] && stretch == Matrix2::identity() {
            return ParticleCtf { defocus_u_a, defocus_v_a, scale, ..listed };
        }
        let (u_a, v_a) = (f64::from(defocus_u_a), f64::from(defocus_v_a));
        let (sin, cos) = (2.0 * f64::from(listed.defocus_angle_deg).to_radians()).sin_cos();
        let old = Matrix2::identity() * (u_a + v_a) / 2.0 + traceless([cos, sin]) * (u_a - v_a) / 2.0;
        let undone = stretch.try_inverse().expect("a stretch is small");
        let new = undone * old * undone + traceless(astigmatism) * a_per_factor;
        let (mean_a, along, across) = (new.trace() / 2.0, (new.m11 - new.m22) / 2.0, new.m12);
        ParticleCtf {
            defocus_u_a: (mean_a + along.hypot(across)) as f32,
            defocus_v_a: (mean_a - along.hypot(across)) as f32,
            defocus_angle_deg: (across.atan2(along) / 2.0).to_degrees() as f32,
            scale,
        }
    }
}

impl GroupChange {
    pub fn of(&self, term: Term) -> Pair {
        self.factors[term as usize]
    }

    pub fn lower_of(&self, term: Term) -> Pair {
        self.lower_factors[term as usize]
    }

    /// Returns a bound on the mean square of the change of phase, at this frequency in 1/Å.
    fn mean_square(&self, frequency: f64, diameter_a: f64) -> f64 {
        let of_term = |term| {
            let phase_per_factor = match term {
                Term::Coma | Term::Trefoil => frequency.powi(3),
                Term::Spherical | Term::SecondAstigmatism | Term::Tetrafoil => frequency.powi(4),
                Term::Stretch => PI * diameter_a * frequency,
            };
            let factors = [0, 1].map(|at| self.of(term)[at] + self.lower_of(term)[at] / frequency.powi(2));
            factors.map(|factor| (factor * phase_per_factor).powi(2))
        };
        Term::ALL.into_iter().flat_map(of_term).sum()
    }

    fn stretch(&self) -> Matrix2<f64> {
        Matrix2::identity() + traceless(self.of(Term::Stretch))
    }

    pub fn magnification(&self, listed: &Aberrations) -> [[f64; 2]; 2] {
        (self.stretch() * Matrix2::from(listed.magnification).transpose()).transpose().into()
    }

    pub fn applied_to(&self, listed: &Aberrations, optics: &Optics) -> Aberrations {
        let mut new = Aberrations { magnification: self.magnification(listed), ..listed.clone() };
        self.add_odd_terms(&mut new, optics);
        self.add_even_terms(&mut new.even_zernike);
        new
    }

    /// RELION adds the phase of the tilt to that of the odd Zernike terms, so the coma may go into either.
    fn add_odd_terms(&self, aberrations: &mut Aberrations, optics: &Optics) {
        let Aberrations { beam_tilt_mrad, odd_zernike: terms, .. } = aberrations;
        terms.resize(terms.len().max(6), 0.0);
        for (axis, [linear, coma, trefoil]) in [[1, 4, 5], [0, 3, 2]].into_iter().enumerate() {
            let factor = self.of(Term::Coma)[axis];
            terms[linear] += self.lower_of(Term::Coma)[axis];
            terms[trefoil] += self.of(Term::Trefoil)[axis];
            if optics.cs_mm.abs() >= MIN_CS_MM {
                beam_tilt_mrad[axis] += factor / coma_per_mrad(optics);
            } else {
                // The term k³·cos θ is (Z(3, 1) + 2·Z(1, 1)) / 3.
                (terms[coma], terms[linear]) = (terms[coma] + factor / 3.0, terms[linear] + 2.0 * factor / 3.0);
            }
        }
    }

    /// The even Zernike terms are subtracted from the CTF's phase.
    fn add_even_terms(&self, terms: &mut Vec<f64>) {
        terms.resize(terms.len().max(9), 0.0);
        // The term k⁴ is Z(4, 0) / 6 + Z(2, 0) / 2 + 1 / 3, and k² is (Z(2, 0) + 1) / 2.
        let (quartic, quadratic) = (self.of(Term::Spherical)[0], self.lower_of(Term::Spherical)[0]);
        terms[6] -= quartic / 6.0;
        terms[2] -= (quartic + quadratic) / 2.0;
        terms[0] -= quartic / 3.0 + quadratic / 2.0;
        for (part, [first, second, tetrafoil]) in [[3, 7, 8], [1, 5, 4]].into_iter().enumerate() {
            // The term k⁴·cos 2θ is (Z(4, 2) + 3·Z(2, 2)) / 4.
            let quartic = self.of(Term::SecondAstigmatism)[part];
            terms[second] -= quartic / 4.0;
            terms[first] -= 0.75 * quartic + self.lower_of(Term::SecondAstigmatism)[part];
            terms[tetrafoil] -= self.of(Term::Tetrafoil)[part];
        }
    }
}

pub fn microscope(particles: &Particles, group: usize) -> Optics {
    particles.groups[group].optics.expect("a list without CTFs is not fitted")
}

/// Returns the factor of the coma that a beam tilt of 1 mrad gives.
pub fn coma_per_mrad(optics: &Optics) -> f64 {
    -TAU * optics.cs_mm * 1e4 * optics.wavelength_a().powi(2)
}

/// Returns the factor of k⁴ that a spherical aberration of 1 mm gives.
pub fn quartic_per_mm(optics: &Optics) -> f64 {
    -PI / 2.0 * 1e7 * optics.wavelength_a().powi(3)
}

fn traceless([along, across]: Pair) -> Matrix2<f64> {
    Matrix2::new(along, across, across, -along)
}
