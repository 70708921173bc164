//! Turns the particles' measurements into restrained changes of the optics.

use nalgebra::{Matrix2, Vector2};
use rayon::prelude::*;

use super::changes::{Changes, GroupChange, Pair, Sets, Term};
use super::heights::{Offset, Prior};
use super::measurement::Measurement;
use super::response::Response;
use super::restraint::{Estimates, Slope, mixed};
use super::summary::Ewald;

/// Real distortions are smaller than this in either part, and the grids have room for no more.
pub const MAX_STRETCH: f64 = 0.025;
/// A particle's scale changes by a factor in this range.
const SCALES: [f64; 2] = [0.3, 1.7];
/// The Ewald sphere's curvature is seen if it stands out by this many standard errors, and is at least this share of
/// the expected one, which no flaw of the model gives.
const MIN_EWALD_ERRORS: f64 = 5.0;
const MIN_EWALD_SHARE: f64 = 0.3;
/// It is ruled out if it lies this many standard errors below that share.
const FLAT_EWALD_ERRORS: f64 = 3.0;

pub struct Proposal {
    pub changes: Changes,
    /// These are the rows that were measured.
    pub rows: Vec<usize>,
    /// These are the estimates before they were restrained. The first are indexed by [`Term`].
    pub terms: [Estimates; 6],
    pub defocus: Estimates,
    pub astigmatism: Estimates,
    pub scale: Estimates,
    curvature: Estimates,
    responses: [Response; 6],
}

/// The origins and the defocus are fitted too, so a term is measured only by what it does not share with theirs. These
/// are the parts that it shares, as factors of the lower powers of k.
struct Shared {
    /// That of k³ is a factor of k, and that of k⁴ one of k².
    cubic: f32,
    quartic: f32,
    /// A wrong amplitude contrast must not pass for a wrong Cs, so k⁴ alone is also compared with a constant.
    round: [f32; 2],
}

/// Tells whether the Ewald sphere's curvature is neither seen nor ruled out.
pub fn is_undecided(ewald: &Ewald) -> bool {
    !ewald.is_seen && ewald.curvature.abs() + FLAT_EWALD_ERRORS * ewald.error >= MIN_EWALD_SHARE
}

impl Proposal {
    /// The measurements have been made with these changes, which the last proposal led to.
    pub fn new(measured: &[Measurement], present: &Changes, sets: &Sets, last: Option<&Self>) -> Self {
        let (shared, rows) = (Shared::of(measured), Vec::from_iter(measured.iter().map(|it| it.row)));
        let factors = |term: Term| Vec::from_iter(present.groups.iter().map(|group| group.of(term)));
        let of_term = |term: Term, share: f64| {
            let slopes = measured.iter().map(|it| {
                let slope = shared.slope(it, term);
                (sets.group_of[it.row] as usize, Slope { curvature: share as f32 * slope.curvature, ..slope })
            });
            Estimates::new(if term == Term::Spherical { 1 } else { 2 }, &factors(term), slopes)
        };
        let responses = Term::ALL.map(|term| {
            Response::new(&factors(term), &of_term(term, 1.0), last.map(|it| &it.responses[term as usize]))
        });
        let astigmatism = |it: &Measurement| {
            (
                sets.micrograph_of[it.row] as usize,
                Slope { gradient: it.twofold[0], curvature: it.even_moments[2] / 2.0 },
            )
        };
        let defocus = measured.iter().flat_map(|it| it.defocus.map(|slope| (it.row, slope)));
        let mut proposal = Self {
            changes: present.clone(),
            rows,
            terms: Term::ALL.map(|term| of_term(term, responses[term as usize].share)),
            responses,
            defocus: Estimates::new(1, &vec![[0.0; 2]; present.defocus.len()], defocus),
            astigmatism: Estimates::new(2, &present.astigmatism, measured.iter().map(astigmatism)),
            scale: scale_estimates(measured, &present.scale),
            curvature: Estimates::new(1, &[[0.0; 2]], measured.iter().map(|it| (0, it.ewald))),
        };
        proposal.change_groups(&shared);
        proposal.change_defocus(measured, sets);
        proposal.change_scales();
        proposal.changes.astigmatism = proposal.astigmatism.restrained();
        proposal
    }

    /// Takes the phase that a flat sphere errs by. Gives `None` if the curvature could not be measured.
    pub fn ewald(&self, phase_rad: f64) -> Option<Ewald> {
        let (curvature, error) = (self.curvature.values[0][0], self.curvature.error(0)?);
        let is_seen = curvature.abs() > MIN_EWALD_SHARE.max(MIN_EWALD_ERRORS * error);
        Some(Ewald { curvature, error, is_seen, phase_rad, is_corrected: false })
    }

    fn change_groups(&mut self, shared: &Shared) {
        for (term, estimates) in Term::ALL.into_iter().zip(&self.terms) {
            let limit = if term == Term::Stretch { MAX_STRETCH } else { f64::MAX };
            for (GroupChange { factors, lower_factors }, new) in
                self.changes.groups.iter_mut().zip(estimates.restrained())
            {
                let (at, new) = (term as usize, new.map(|it| it.clamp(-limit, limit)));
                let lower = mixed(lower_factors[at], mixed(new, factors[at], -1.0), -f64::from(shared.of_term(term)));
                (factors[at], lower_factors[at]) = (new, if new == [0.0; 2] { new } else { lower });
            }
        }
    }

    fn change_scales(&mut self) {
        let ([mean, _], departures) = self.scale.departures();
        let scale =
            |[departure, _]: Pair| if mean > 0.0 { (1.0 + departure / mean).clamp(SCALES[0], SCALES[1]) } else { 1.0 };
        self.changes.scale = departures.into_iter().map(|it| scale(it) as f32).collect();
    }

    /// Each micrograph's mean is restrained towards the list's defocus, and each particle towards that mean.
    fn change_defocus(&mut self, measured: &[Measurement], sets: &Sets) {
        let (changes, noise) = (&mut self.changes, self.defocus.noise as f32);
        changes.has_heights |= self.defocus.spread() > 0.0;
        let micrograph = |it: &Measurement| sets.micrograph_of[it.row] as usize;
        let offsets = |changes: &Changes| -> Vec<Offset> {
            let offset = |it: &Measurement| changes.defocus[it.row] - changes.mean_defocus[micrograph(it)][0] as f32;
            measured.iter().map(|it| (&it.defocus_curve, offset(it))).collect()
        };
        let heights = |changes: &Changes| {
            let offsets = offsets(changes);
            let prior = changes.has_heights.then(|| Prior::likeliest(&offsets, noise, sets.frequency_per_a))?;
            Some((prior.deviation.powi(2), offsets.par_iter().map(|&it| prior.expected(it)).collect::<Vec<_>>()))
        };
        let first = heights(changes);
        let slope = |(at, it): (usize, &Measurement)| {
            let gradient = it.defocus[0].gradient[0] + it.defocus[1].gradient[0];
            let (gradient, curvature) = (gradient / noise, it.even_moments[2] / noise);
            let (gradient, curvature) = first.as_ref().map_or((gradient, curvature), |(variance, heights)| {
                (heights[at] / variance, curvature / (1.0 + curvature * variance))
            });
            (micrograph(it), Slope { gradient: [gradient, 0.0], curvature })
        };
        changes.mean_defocus =
            Estimates::new(1, &changes.mean_defocus, measured.iter().enumerate().map(slope)).restrained();
        let heights = heights(changes).map(|(_, heights)| heights).unwrap_or_default();
        changes.defocus = sets.micrograph_of.iter().map(|&it| changes.mean_defocus[it as usize][0] as f32).collect();
        measured.iter().zip(heights).for_each(|(it, height)| changes.defocus[it.row] += height);
    }
}

/// The slopes are by a factor of the present scale, and the estimates are factors of the list's.
fn scale_estimates(measured: &[Measurement], present: &[f32]) -> Estimates {
    let slopes = measured.iter().flat_map(|it| {
        let (row, scale) = (it.row, present[it.row]);
        it.scale.map(|it| {
            (row, Slope { gradient: it.gradient.map(|it| it / scale), curvature: it.curvature / (scale * scale) })
        })
    });
    Estimates::new(1, &Vec::from_iter(present.iter().map(|&scale| [f64::from(scale), 0.0])), slopes)
}

impl Shared {
    fn of(measured: &[Measurement]) -> Self {
        let sums = |moments: fn(&Measurement) -> [f32; 5]| {
            [0, 1, 2, 3, 4].map(|at| measured.iter().map(|it| f64::from(moments(it)[at])).sum::<f64>())
        };
        let (odd, even) = (sums(|it| it.odd_moments), sums(|it| it.even_moments));
        let finite = |value: f64| if value.is_finite() { value as f32 } else { 0.0 };
        let inverse = Matrix2::new(even[0], even[1], even[1], even[2]).try_inverse().unwrap_or_default();
        let round = inverse * Vector2::new(even[2], even[3]);
        Self {
            cubic: finite(odd[2] / odd[1]),
            quartic: finite(even[3] / even[2]),
            round: [round.x, round.y].map(finite),
        }
    }

    fn of_term(&self, term: Term) -> f32 {
        match term {
            Term::Coma => self.cubic,
            Term::Spherical | Term::SecondAstigmatism => self.quartic,
            Term::Trefoil | Term::Tetrafoil | Term::Stretch => 0.0,
        }
    }

    fn slope(&self, measured: &Measurement, term: Term) -> Slope {
        let (Measurement { odd_moments: odd, even_moments: even, round, .. }, shared) = (measured, self.of_term(term));
        // The square of a cosine has the mean 1/2.
        let less_shared = |[low, high]: [[f32; 2]; 2], moments: &[f32]| Slope {
            gradient: [0, 1].map(|at| high[at] - shared * low[at]),
            curvature: (moments[2] - 2.0 * shared * moments[1] + shared * shared * moments[0]) / 2.0,
        };
        match term {
            Term::Coma => less_shared(measured.onefold, &odd[1..]),
            Term::Trefoil => Slope { gradient: measured.threefold, curvature: odd[3] / 2.0 },
            Term::SecondAstigmatism => less_shared(measured.twofold, &even[2..]),
            Term::Tetrafoil => Slope { gradient: measured.fourfold, curvature: even[4] / 2.0 },
            Term::Stretch => measured.stretch,
            Term::Spherical => {
                let factors = [-self.round[0], -self.round[1], 1.0];
                let dot = |values: &[f32]| factors.iter().zip(values).map(|(factor, it)| factor * it).sum::<f32>();
                Slope { gradient: [dot(round), 0.0], curvature: dot(&[0, 1, 2].map(|at| dot(&even[at..]))) }
            }
        }
    }
}
