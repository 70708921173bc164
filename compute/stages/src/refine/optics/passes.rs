//! The passes over all particles that a fit of the optics makes.

use std::f64::consts::PI;

use nilas_formats::Volume;
use nilas_formats::text::relion::Aberrations;
use nilas_kernels::sampling::Quadrature;
use nilas_kernels::slices::Sample;
use rayon::prelude::*;

use super::Round;
use super::changes::{Changes, Sets, microscope};
use super::correction::{Correction, Corrector};
use super::measurement::{Comparison, Measurement};
use super::proposal::MAX_STRETCH;
use super::reference::OwnReference;
use crate::refine::backprojector::{Backprojector, Contribution};
use crate::refine::batches::Batches;
use crate::refine::both_halves::{Checkpoint, for_both_halves};
use crate::refine::fitting::{FITTING_STEPS, Fitter, Trial};
use crate::refine::gridding::Gridding;
use crate::refine::half_maps::{FSC_THRESHOLD, HalfMaps};
use crate::refine::iteration::{DAMPING, Iteration, Workspace};
use crate::refine::reader::{Particle, Reader};
use crate::refine::realignment::references;
use crate::refine::search::SearchSpace;
use crate::refine::state::State;
use crate::refine::{Context, Result, sidebands};
use crate::threads::map_pair;

pub struct Passes<'a> {
    pub state: &'a State,
    pub sets: Sets,
    context: &'a Context<'a>,
    pub listed: Vec<Aberrations>,
    space: &'a SearchSpace,
    gridding: Gridding,
    halves: [Half<'a>; 2],
    checkpoint: &'a mut Checkpoint<'a>,
}

/// This goes once through the corrected particles of one half.
struct HalfPass<'a, 'b> {
    number: usize,
    half: &'a mut Half<'b>,
    reader: Reader<'a>,
    corrector: Corrector<'a>,
    state: &'a State,
    gridding: Gridding,
    checkpoint: &'a mut Checkpoint<'a>,
}

/// These are the particles of one half that are not junk.
struct Half<'a> {
    batches: &'a mut Batches,
    /// These are the quadratures of the first batches. The others are read again each time.
    kept: Vec<Vec<Vec<Quadrature>>>,
    spare_bytes: usize,
}

impl<'a> Passes<'a> {
    /// The halves have been made by this iteration, and agree up to this radius.
    pub fn new(iteration: Iteration<'a>, listed: Vec<Aberrations>, radius: f32) -> Self {
        let gridding = iteration.gridding();
        let Iteration { context, workspace: Workspace { space, halves, budget_bytes, .. }, state, checkpoint } =
            iteration;
        space.field.max_stretch *= (1.0 + MAX_STRETCH.hypot(MAX_STRETCH)) as f32;
        let samples_bytes = context.rows.len() * 2 * space.field.lattice.points.len() * size_of::<Sample>();
        let spare_bytes = budget_bytes.saturating_sub(samples_bytes) / 2;
        let halves = halves.each_mut().map(|batches| Half { batches, kept: Vec::new(), spare_bytes });
        let sets = Sets::new(context.input.particles, radius / state.extent_a as f32);
        Self { state, sets, context, listed, space, gridding, halves, checkpoint }
    }

    pub fn references(&self, maps: &HalfMaps) -> [OwnReference; 2] {
        let ([first, second], max_radius) = references(self.space, self.state, maps);
        let (field, gridding) = (&self.space.field, self.gridding);
        map_pair([(0, first), (1, second)], |(half, map)| {
            OwnReference::new(map, max_radius, (maps, half), field, gridding)
        })
    }

    /// Returns the phase that a flat Ewald sphere errs by at the molecule's rim, at the resolution of these maps.
    pub fn ewald_phase_rad(&self, maps: &HalfMaps) -> f64 {
        let frequency_per_a = f64::from(maps.radius_at(FSC_THRESHOLD)) / self.state.extent_a;
        PI * self.context.input.particles.wavelength_a() * frequency_per_a.powi(2) * self.state.diameter_a / 2.0
    }

    /// Compares each particle with the reference of its own half.
    pub fn measure(&mut self, round: &Round, references: &[OwnReference; 2]) -> Result<Vec<Measurement>> {
        let (radius, frequency_per_a) = (round.maps.radius_at(FSC_THRESHOLD), self.sets.frequency_per_a);
        let [mut first, second] = self.for_both(&round.changes, |pass| {
            let (Reader { particles, field, .. }, mut measured) = (pass.reader, Vec::new());
            let comparison = Comparison::new(field, &references[pass.number], radius, frequency_per_a);
            pass.for_each(|batch| {
                measured.par_extend(batch.par_iter().map(|&correction| {
                    let row = correction.particle.row;
                    let wavelength_a = microscope(particles, particles.set.get(row).optics).wavelength_a();
                    comparison.measure(correction, &round.poses[row], wavelength_a as f32)
                }));
                Ok(())
            })?;
            Ok(measured)
        })?;
        first.extend(second);
        Ok(first)
    }

    /// Fits the poses with changed optics, and makes the half maps of both.
    pub fn realign(&mut self, changes: Changes, last: &Round, references: &[OwnReference; 2]) -> Result<Round> {
        let [(first, one), (second, other)] = self.for_both(&changes, |pass| {
            let (Reader { device, field, .. }, reference) = (pass.reader, &references[pass.number].reference);
            let fitter = Fitter { device, field, reference, origin_deviation_a: pass.state.origin_deviation_a };
            let (points, mut sums, mut moved) =
                (field.summing_points(pass.state.band_radius), pass.backprojector(), Vec::new());
            pass.for_each(|batch| {
                let corrected: Vec<_> = batch.par_iter().map(|it| it.samples(&points)).collect();
                let batch = Vec::from_iter(&corrected);
                let starts =
                    Vec::from_iter(batch.iter().enumerate().map(|(at, it)| Trial::new(at, last.poses[it.row])));
                // Poses that still suit the old optics would draw a group's terms back towards those.
                let found = match changes.has_group_terms() {
                    true => fitter.fit_fully(&batch, &starts)?,
                    false => fitter.fit(&batch, &starts, reference.max_radius, FITTING_STEPS)?,
                };
                moved.extend(found.iter().map(|trial| (batch[trial.particle].row, trial.pose)));
                let added =
                    found.iter().map(|&Trial { particle, pose, .. }| Contribution { particle, pose, weight: 1.0 });
                sums.add(&batch, &Vec::from_iter(added))
            })?;
            Ok((sums.into_sums()?.map(DAMPING), moved))
        })?;
        let mut poses = last.poses.clone();
        one.into_iter().chain(other).for_each(|(row, pose)| poses[row] = pose);
        Ok(Round { changes, poses, maps: self.compared([first, second], &last.maps) })
    }

    /// Makes a round's half maps again, on the Ewald sphere of this sign.
    pub fn curved_maps(&mut self, round: &Round, sign: i8) -> Result<HalfMaps> {
        let maps = self.for_both(&round.changes, |pass| {
            let (reader, mut sums) = (pass.reader, pass.backprojector());
            let points = reader.field.summing_points(pass.state.band_radius);
            pass.for_each(|batch| {
                let (batch, quadratures): (Vec<_>, Vec<_>) =
                    batch.par_iter().map(|it| (it.samples(&points), it.quadrature(&points))).unzip();
                let whole = |(particle, it): (usize, &Particle)| Contribution {
                    particle,
                    pose: round.poses[it.row],
                    weight: 1.0,
                };
                let added = Vec::from_iter(batch.iter().enumerate().map(whole));
                sidebands::add(&mut sums, reader, (&batch, &quadratures), &added, sign)
            })?;
            Ok(sums.into_sums()?.map(DAMPING))
        })?;
        Ok(self.compared(maps, &round.maps))
    }

    /// New halves are judged in the mask of the old ones.
    fn compared(&self, maps: [Volume; 2], old: &HalfMaps) -> HalfMaps {
        HalfMaps::new(maps, self.state.band_radius, self.state.diameter_a, Some(old.mask.clone()))
    }

    fn for_both<T: Send>(&mut self, changes: &Changes, work: impl Fn(HalfPass) -> Result<T> + Sync) -> Result<[T; 2]> {
        let Self { state, sets, context, listed, space, gridding, halves, checkpoint } = self;
        let corrector = Corrector { particles: context.input.particles, listed, sets, changes };
        for_both_halves(corrector.particles, halves.each_mut(), checkpoint, |number, half, checkpoint| {
            let (reader, checkpoint) = (context.reader(&space.field, number), &mut || checkpoint());
            work(HalfPass { number, half, reader, corrector, state, gridding: *gridding, checkpoint })
        })
    }
}

impl<'a> HalfPass<'a, '_> {
    fn backprojector(&self) -> Backprojector<'a> {
        let Self { reader: Reader { device, field, .. }, state, gridding, .. } = *self;
        Backprojector::new(device, field, gridding, state.band_radius, state.applied_symmetry())
    }

    fn for_each(self, mut work: impl FnMut(&[Correction]) -> Result<()>) -> Result<()> {
        let Self { half: Half { batches, kept, spare_bytes }, reader, corrector, state, checkpoint, .. } = self;
        let mut index = 0;
        batches.for_each(reader, |batch| {
            let (good, mut fresh) = (Vec::from_iter(batch.iter().filter(|it| !state.is_junk[it.row])), Vec::new());
            if index >= kept.len() {
                fresh = quadratures(reader, &good, state.band_radius)?;
                let bytes = fresh.iter().map(|it| size_of_val(&it[..])).sum::<usize>();
                if index == kept.len() && bytes <= *spare_bytes {
                    kept.push(std::mem::take(&mut fresh));
                    *spare_bytes -= bytes;
                }
            }
            let pairs = good.iter().zip(kept.get(index).unwrap_or(&fresh));
            work(&Vec::from_iter(pairs.map(|(particle, quadrature)| corrector.of(particle, quadrature))))?;
            index += 1;
            checkpoint()
        })
    }
}

/// Stacks that have been corrected for their CTF get none, which leaves that CTF as it is.
fn quadratures(reader: Reader, batch: &[&Particle], max_radius: f32) -> Result<Vec<Vec<Quadrature>>> {
    if !reader.particles.has_raw_ctf() {
        return Ok(vec![Vec::new(); batch.len()]);
    }
    reader.read_quadratures(&Vec::from_iter(batch.iter().map(|it| it.row)), max_radius)
}
