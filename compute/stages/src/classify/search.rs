//! The search for each particle's class and pose.
//!
//! Every class is tried at every angle. Shifts are searched coarse to fine: a wide grid at low resolution, then finer
//! grids around the best point at higher resolution. Nothing is remembered of a particle from one iteration to the
//! next.

use std::panic::resume_unwind;

use nilas_kernels::Device;
use nilas_kernels::steerable::{GRID_SIDE, Matches, Matching, Probe, likeliest};
use rayon::prelude::*;

use super::Result;
use super::basis::Basis;
use super::frame::{LEVELS_PER_OCTAVE, SearchSpace};
use super::references::Reference;
use super::weighting::WeightedParticle;

/// The step between shifts is in periods of the band's highest frequency.
const STEP_PERIODS: f32 = 0.28;
/// Each particle contributes to this many of its most likely classes.
const CANDIDATES: usize = 4;

#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub devices: &'a [&'a dyn Device],
    pub space: &'a SearchSpace,
    pub references: &'a [Reference],
    /// The prior variance of a particle's centre along one axis is in units of the squared box size.
    pub shift_variance: f32,
}

/// One pass of the search tries a grid of shifts around each probe.
struct Pass<'a> {
    basis: &'a Basis,
    probes: &'a [Probe],
    candidates: usize,
    wants_sums: bool,
}

impl Search<'_> {
    pub fn candidates(&self) -> usize {
        CANDIDATES.min(self.references.len())
    }

    /// Finds the most likely classes and poses of each particle in the band of this level. The particles are divided
    /// equally among the devices. A single one gets two shares, and works on one while the host prepares the other.
    pub fn run(&self, particles: &[&WeightedParticle], level: usize, wants_sums: bool) -> Result<Matches> {
        let share = particles.len().div_ceil(self.devices.len().max(2));
        let mut chunks = particles.chunks(share).zip(self.devices.chunks(1).cycle());
        let search = |(chunk, devices)| Self { devices, ..*self }.run_on_one_device(chunk, level, wants_sums);
        let own = chunks.next().expect("there are particles");
        std::thread::scope(|scope| {
            let others: Vec<_> = chunks.map(|chunk| scope.spawn(move || search(chunk))).collect();
            let mut all = search(own)?;
            for other in others {
                let Matches { candidates, sums } = other.join().unwrap_or_else(|panic| resume_unwind(panic))?;
                all.candidates.extend(candidates);
                all.sums.iter_mut().zip(sums).for_each(|(all, part)| *all += part);
            }
            Ok(all)
        })
    }

    fn run_on_one_device(&self, particles: &[&WeightedParticle], level: usize, wants_sums: bool) -> Result<Matches> {
        let mut probes = self.locate(particles, self.space.basis(0))?;
        for coarser in (LEVELS_PER_OCTAVE..level).step_by(LEVELS_PER_OCTAVE) {
            let basis = self.space.basis(coarser);
            let found = self.pass(particles, &Pass { basis, probes: &probes, candidates: 1, wants_sums: false })?;
            probes.iter_mut().zip(found.candidates).for_each(|(probe, found)| probe.centre = found.centre);
        }
        let basis = self.space.basis(level);
        self.pass(particles, &Pass { basis, probes: &probes, candidates: self.candidates(), wants_sums })
    }

    /// Finds each particle's approximate centre, on four grids of shifts that meet at the centre of the box.
    fn locate(&self, particles: &[&WeightedParticle], basis: &Basis) -> Result<Vec<Probe>> {
        let offset = step(basis) * GRID_SIDE as f32 / 2.0;
        let centres = [[-offset, -offset], [offset, -offset], [-offset, offset], [offset, offset]];
        let numbers = 0..particles.len() as u32;
        let probes: Vec<_> = numbers.flat_map(|particle| centres.map(|centre| Probe { centre, particle })).collect();
        let found = self.pass(particles, &Pass { basis, probes: &probes, candidates: 1, wants_sums: false })?;
        let each = found.candidates.chunks(centres.len());
        Ok((0..).zip(each).map(|(particle, grids)| Probe { centre: likeliest(grids).centre, particle }).collect())
    }

    fn pass(&self, particles: &[&WeightedParticle], pass: &Pass) -> Result<Matches> {
        let basis = pass.basis;
        let references: Vec<_> = self.references.iter().map(|reference| basis.gather(reference)).collect();
        let powers: Vec<_> = references.par_iter().map(|reference| basis.ring_powers(reference)).collect();
        // All classes have the same prior probability, so that large ones do not swallow small ones.
        let mut offsets = vec![0.0; particles.len() * powers.len()];
        offsets.par_chunks_mut(powers.len()).zip(particles).with_min_len(32).for_each(|(offsets, particle)| {
            for (offset, powers) in offsets.iter_mut().zip(&powers) {
                *offset = -0.5 * powers.iter().zip(&particle.ring_weights).map(|(power, it)| power * it).sum::<f32>();
            }
        });
        Ok(self.devices[0].match_particles(&Matching {
            projection: &basis.projection,
            spectra: &particles.iter().map(|particle| &particle.spectrum[..]).collect::<Vec<_>>(),
            references: &references.concat(),
            offsets: &offsets,
            probes: pass.probes,
            step: step(basis),
            shift_precision: self.shift_variance.recip(),
            candidates: pass.candidates,
            wants_sums: pass.wants_sums,
        })?)
    }
}

/// Returns the step between the shifts that are tried with this basis, as a fraction of the box size.
pub fn step(basis: &Basis) -> f32 {
    STEP_PERIODS / basis.max_frequency
}
