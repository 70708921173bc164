//! Puts what a fit of the optics has found into the units that a microscopist uses.

use std::f64::consts::PI;
use std::ops::RangeInclusive;

use nilas_formats::text::relion::Aberrations;
use nilas_kernels::zernike::Polynomial;

use super::changes::{Changes, MIN_CS_MM, Pair, Sets, Term, coma_per_mrad, microscope, quartic_per_mm};
use super::proposal::Proposal;
use super::restraint::{Estimates, mixed};
use super::summary::{Ewald, GroupOptics, Measured, OpticsFit, Spread};
use crate::classify::Particles;
use crate::refine::half_maps::{FSC_THRESHOLD, crossing};

/// A maker's Cs is right to about this share.
const CS_TOLERANCE: f64 = 0.05;
/// A warning needs an error of this phase at the resolution. Tight boxes have biased the fit by up to a third of it.
const MIN_CS_PHASE_RAD: f64 = 0.5;
/// A pixel size is seldom wrong by more than a sixth, so it explains no ratio of the Cs beyond these.
const CS_RATIOS: RangeInclusive<f64> = 0.5..=2.0;

pub struct Findings<'a> {
    pub particles: &'a Particles,
    pub listed: &'a [Aberrations],
    pub sets: &'a Sets,
    /// This holds the last measurement.
    pub proposal: Proposal,
    pub kept: &'a Changes,
}

impl Findings<'_> {
    pub fn summary(&self, curves: [Vec<f64>; 2], extent_a: f64, rounds: usize, ewald: Option<Ewald>) -> OpticsFit {
        let (Self { sets, proposal, kept, .. }, is_kept) =
            (self, rounds > 0 || ewald.is_some_and(|it| it.is_corrected));
        let [resolution_before_a, resolution_after_a] =
            curves.each_ref().map(|fsc| extent_a / f64::from(crossing(fsc, FSC_THRESHOLD)));
        let (a_per_factor, mut counts) = ((PI * self.particles.wavelength_a()).recip(), vec![0; kept.groups.len()]);
        proposal.rows.iter().for_each(|&row| counts[sets.group_of[row] as usize] += 1);
        let astigmatism = |row: usize| {
            let [along, across] = kept.astigmatism[sets.micrograph_of[row] as usize];
            along.hypot(across)
        };
        let used = counts.into_iter().enumerate().filter(|&(_, count)| count > 0);
        let [fsc_before, fsc_after] = curves;
        OpticsFit {
            is_kept,
            reason: reason(is_kept, fsc_before != fsc_after, [resolution_before_a, resolution_after_a]),
            rounds,
            extent_a,
            fsc_before,
            fsc_after,
            resolution_before_a,
            resolution_after_a,
            defocus_a: self.spread(&proposal.defocus, a_per_factor, |row| kept.defocus[row].into()),
            scale: self.spread(&proposal.scale, 1.0, |row| f64::from(kept.scale[row]) - 1.0),
            astigmatism_a: self.spread(&proposal.astigmatism, 2.0 * a_per_factor, astigmatism),
            groups: used.map(|(group, count)| self.group(group, count)).collect(),
            ewald,
        }
    }

    fn spread(&self, estimates: &Estimates, unit: f64, change: impl Fn(usize) -> f64) -> Option<Spread> {
        let (rows, error) = (&self.proposal.rows, unit * estimates.usual_error()?);
        let mean_square = rows.iter().map(|&row| change(row).powi(2)).sum::<f64>() / rows.len() as f64;
        Some(Spread { change: unit * mean_square.sqrt(), error })
    }

    fn group(&self, group: usize, particles: usize) -> GroupOptics {
        let (listed, optics) = (&self.listed[group], microscope(self.particles, group));
        let phase =
            |term, power| self.measured(group, term, [0.0; 2], f64::from(self.sets.frequency_per_a).powi(power));
        let ([[xx, xy], [yx, yy]], has_cs) = (listed.magnification, optics.cs_mm.abs() >= MIN_CS_MM);
        let mm_per_factor = quartic_per_mm(&optics).recip();
        let listed_cs_mm = optics.cs_mm - mm_per_factor * Polynomial::even(&listed.even_zernike).mean_quartic();
        let cs_mm = self.measured(group, Term::Spherical, [listed_cs_mm, 0.0], mm_per_factor);
        // The phase of the Cs grows with k⁴, so a wrong pixel size changes it by its fourth power.
        let fitted_mm = listed_cs_mm + mm_per_factor * self.proposal.changes.groups[group].of(Term::Spherical)[0];
        let ratio = fitted_mm / optics.cs_mm;
        let phase_rad = (fitted_mm - optics.cs_mm) / mm_per_factor * f64::from(self.sets.frequency_per_a).powi(4);
        let is_off = has_cs
            && phase_rad.abs() > MIN_CS_PHASE_RAD
            && (ratio - 1.0).abs() > CS_TOLERANCE
            && CS_RATIOS.contains(&ratio);
        let tilt = || self.measured(group, Term::Coma, listed.beam_tilt_mrad, coma_per_mrad(&optics).recip());
        GroupOptics {
            number: group + 1,
            particles,
            beam_tilt_mrad: has_cs.then(tilt).flatten(),
            stretch: self.measured(group, Term::Stretch, [xx - yy, xy + yx], 2.0),
            cs_mm: cs_mm.map(|it| Measured {
                value: it.value[0],
                error: it.error,
                used: it.used[0],
                is_changed: it.is_changed,
            }),
            coma_rad: phase(Term::Coma, 3).filter(|_| !has_cs),
            trefoil_rad: phase(Term::Trefoil, 3),
            second_astigmatism_rad: phase(Term::SecondAstigmatism, 4),
            tetrafoil_rad: phase(Term::Tetrafoil, 4),
            pixel_size_factor: is_off.then(|| ratio.powf(-0.25)),
        }
    }

    /// Takes the list's value, and what a factor of 1 adds to it.
    fn measured(&self, group: usize, term: Term, listed: Pair, unit: f64) -> Option<Measured<Pair>> {
        let (estimates, kept) = (&self.proposal.terms[term as usize], self.kept.groups[group].of(term));
        Some(Measured {
            value: mixed(listed, estimates.values[group], unit),
            error: unit.abs() * estimates.error(group)?,
            used: mixed(listed, kept, unit),
            is_changed: kept != [0.0; 2],
        })
    }
}

fn reason(is_kept: bool, was_tried: bool, [before_a, after_a]: [f64; 2]) -> String {
    let kept = "The optics have been refined, as the halves then agree better";
    match (is_kept, was_tried) {
        (true, _) if after_a < before_a - 0.01 => {
            format!("{kept}: to {after_a:.2} Å in a wide mask, from {before_a:.2} Å.")
        }
        (true, _) => format!("{kept}, though to the same resolution."),
        (false, true) => "The list's optics stand, as fitted ones did not make the halves agree better.".to_owned(),
        (false, false) => "The list's optics stand, as the particles show no error in them that matters.".to_owned(),
    }
}
