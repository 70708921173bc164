//! Runs a classification from its current state to the end.

use std::ops::ControlFlow;
use std::sync::mpsc::sync_channel;

use nilas_formats::Image;
use nilas_formats::text::relion::Assignment;
use nilas_kernels::Device;
use nilas_kernels::steerable::{Candidate, MirroredPair, likeliest, probabilities};
use rayon::prelude::*;

use super::averages::{self, HalfSum};
use super::features::{self, Features};
use super::frame::{SearchSpace, USUAL_LEVEL};
use super::learning::{ITERATIONS, Learning};
use super::search::Search;
use super::weighting::{ParticleReader, WeightedParticle};
use super::{Class, Classification, Classifier, Contrast, Particles, Result, contrast, junk, references};

/// This many particles give the noise power on the smallest ring to a few per cent.
const NOISE_SAMPLE: usize = 2000;
/// Particles are assigned in chunks whose spectra take at most this many bytes, and that a CPU finishes in seconds.
const CHUNK_BYTES: usize = 128 << 20;
const MAX_PARTICLES_PER_CHUNK: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The classes are being learned on a sample. Progress is counted in iterations.
    Learning,
    /// All particles are being assigned to classes. Progress is counted in particles.
    Assigning,
}

/// Progress is reported at a point where the work can be stopped.
pub struct Step<'a> {
    pub phase: Phase,
    pub done: usize,
    pub total: usize,
    /// If the current state is stored and resumed, the result is the same as without a stop.
    pub classifier: &'a Classifier,
    space: &'a SearchSpace,
}

impl Step<'_> {
    /// Returns the current class references, each with its fraction of the particles. The images show the whole box.
    pub fn previews(&self) -> Vec<(Image, f32)> {
        let learning = self.classifier.learning();
        let preview = |reference| references::preview(self.space, learning.level(), &reference);
        learning.references(self.space).into_par_iter().map(preview).zip(learning.fractions()).collect()
    }

    pub fn preview_pixel_size_a(&self) -> f64 {
        self.space.frame.field_a() / self.space.frame.side as f64
    }
}

/// These inputs stay the same throughout a run.
struct Run<'a> {
    devices: &'a [&'a dyn Device],
    particles: &'a Particles,
    space: &'a SearchSpace,
    reader: ParticleReader<'a>,
    on_step: &'a mut dyn FnMut(&Step) -> ControlFlow<()>,
}

impl Classifier {
    /// Runs to the end, or returns `None` if `on_step` stops it. The particles are divided equally among the devices.
    ///
    /// This must not be called from a rayon thread.
    pub fn run(
        &mut self,
        devices: &[&dyn Device],
        particles: &Particles,
        on_step: &mut dyn FnMut(&Step) -> ControlFlow<()>,
    ) -> Result<Option<Classification>> {
        let space = &SearchSpace::new(self.frame);
        let reader = ParticleReader::new(particles, space)?;
        let measured = contrast::measure(space, &reader, &self.sample(particles.count()))?;
        let contrast = particles.contrast.or(measured).unwrap_or(Contrast::Bright);
        let mut run = Run { devices, particles, space, reader: reader.with_contrast(contrast), on_step };
        if run.learn(self)?.is_break() || run.assign(self)?.is_break() {
            return Ok(None);
        }
        let features = run.measure_features(self)?;
        Ok(Some(self.finish(space, &features, contrast, measured)))
    }

    fn learning(&self) -> &Learning {
        self.learning.as_ref().expect("learning comes first")
    }

    /// Builds the result, and keeps only the state that an update needs.
    fn finish(
        &mut self,
        space: &SearchSpace,
        features: &[Features],
        contrast: Contrast,
        measured_contrast: Option<Contrast>,
    ) -> Classification {
        let sums = std::mem::take(&mut self.sums);
        let averages: Vec<_> = sums.par_iter().map(|halves| averages::average(space, halves)).collect();
        let scores = junk::junk_scores(features, &Vec::from_iter(averages.iter().map(|it| it.count)));
        let class = |(it, junk_score): (averages::Average, f64)| Class {
            average: it.image,
            count: it.count,
            resolution_a: it.resolution_a,
            junk_score,
            is_unsure: junk::is_unsure(junk_score),
        };
        Classification {
            assignments: std::mem::take(&mut self.assignments),
            classes: averages.into_iter().zip(scores).map(class).collect(),
            pixel_size_a: self.frame.pixel_size_a,
            diameter_a: self.frame.diameter_a,
            iterations: ITERATIONS,
            search_resolution_a: self.frame.field_a() / f64::from(space.basis(self.learning().level()).max_frequency),
            contrast,
            measured_contrast,
        }
    }
}

impl Run<'_> {
    fn report(&mut self, classifier: &Classifier, phase: Phase, done: usize, total: usize) -> ControlFlow<()> {
        (self.on_step)(&Step { phase, done, total, classifier, space: self.space })
    }

    fn learn(&mut self, classifier: &mut Classifier) -> Result<ControlFlow<()>> {
        if classifier.learning.as_ref().is_some_and(Learning::is_done) {
            return Ok(ControlFlow::Continue(()));
        }
        let chosen = classifier.sample(self.particles.count());
        if classifier.noise.is_empty() {
            classifier.noise =
                self.reader.noise(&chosen[..chosen.len().min(NOISE_SAMPLE)], self.space.basis(USUAL_LEVEL).rings)?;
        }
        let (mut sample, mut rings_read) = (Vec::new(), 0);
        loop {
            // The sample is held only as far as the search goes, so it is read again when that goes further.
            let level = classifier.learning.as_ref().map_or(0, Learning::level).max(USUAL_LEVEL);
            let rings = self.space.basis(level).rings;
            if rings > rings_read {
                sample.clear();
                (sample, rings_read) = (self.read_in_file_order(&chosen, rings, &classifier.noise)?, rings);
            }
            let classes = classifier.options.classes;
            let learning = classifier.learning.get_or_insert_with(|| Learning::new(self.space, &sample, classes));
            learning.run_iteration(self.devices, self.space, &sample)?;
            let (iteration, is_done) = (learning.iteration, learning.is_done());
            let flow = self.report(classifier, Phase::Learning, iteration, ITERATIONS);
            if flow.is_break() || is_done {
                return Ok(flow);
            }
        }
    }

    /// Reads the chosen particles in file order, which is faster, and returns them in the order of `chosen`.
    fn read_in_file_order(&self, chosen: &[usize], rings: usize, noise: &[f32]) -> Result<Vec<WeightedParticle>> {
        let mut order: Vec<_> = (0..chosen.len()).collect();
        order.sort_unstable_by_key(|&at| chosen[at]);
        let sorted: Vec<_> = order.iter().map(|&at| chosen[at]).collect();
        let mut read: Vec<_> = order.into_iter().zip(self.reader.up_to(rings).weighted(&sorted, noise)?).collect();
        read.sort_unstable_by_key(|&(at, _)| at);
        Ok(read.into_iter().map(|(_, particle)| particle).collect())
    }

    /// Assigns all remaining particles in a pipeline of chunks: one is read while the previous one is searched and the
    /// one before that is summed.
    fn assign(&mut self, classifier: &mut Classifier) -> Result<ControlFlow<()>> {
        let (space, total, learning) = (self.space, self.particles.count(), classifier.learning());
        let (references, shift_variance, level) =
            (learning.references(space), learning.shift_variance, learning.level());
        let search = &Search { devices: self.devices, space, references: &references, shift_variance };
        classifier.sums.resize(references.len(), [HalfSum::empty(space), HalfSum::empty(space)]);
        classifier.assignments.reserve_exact(total.saturating_sub(classifier.assignments.len()));

        let chunk =
            (CHUNK_BYTES / (space.lattice.points.len() * size_of::<MirroredPair>())).min(MAX_PARTICLES_PER_CHUNK);
        let starts = (classifier.assignments.len()..total).step_by(chunk);
        let (reader, noise) = (self.reader.clone(), classifier.noise.clone());
        let read = move |start: usize| reader.weighted(&Vec::from_iter(start..total.min(start + chunk)), &noise);
        let find = |particles: nilas_formats::Result<Vec<WeightedParticle>>| -> Result<_> {
            let particles = particles?;
            Ok((search.run(&Vec::from_iter(&particles), level, false)?.candidates, particles))
        };
        std::thread::scope(|scope| {
            let ((to_search, unsearched), (to_sum, searched)) = (sync_channel(0), sync_channel(0));
            scope.spawn(move || starts.map(read).try_for_each(|chunk| to_search.send(chunk).ok()));
            scope.spawn(move || unsearched.iter().map(find).try_for_each(|chunk| to_sum.send(chunk).ok()));
            for chunk in searched {
                let (candidates, particles) = chunk?;
                self.add_chunk(classifier, &particles, &candidates)?;
                let done = classifier.assignments.len();
                if self.report(classifier, Phase::Assigning, done, total).is_break() && done < total {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    fn measure_features(&self, classifier: &Classifier) -> Result<Vec<Features>> {
        let (space, learning) = (self.space, classifier.learning());
        let (references, shift_variance) = (learning.references(space), learning.shift_variance);
        let mut chosen = classifier.sample(self.particles.count());
        chosen.truncate(features::SAMPLE_PER_CLASS * references.len());
        let read = |batch| self.read_in_file_order(batch, space.basis(USUAL_LEVEL).rings, &classifier.noise);
        let batches = chosen.chunks(chosen.len().div_ceil(features::BATCHES)).map(read);
        let search = Search { devices: self.devices, space, references: &references, shift_variance };
        features::measure(&search, &classifier.noise, batches)
    }

    fn add_chunk(
        &self,
        classifier: &mut Classifier,
        particles: &[WeightedParticle],
        candidates: &[Candidate],
    ) -> Result<()> {
        let each = candidates.chunks(candidates.len() / particles.len());
        let poses: Vec<_> = each.clone().map(|candidates| *likeliest(candidates)).collect();
        averages::add_particles(self.devices[0], self.space, &mut classifier.sums, particles, &poses)?;
        for (candidates, pose) in each.zip(&poses) {
            let probability = probabilities(candidates).fold(0.0, f32::max);
            classifier.assignments.push(self.assignment(classifier.assignments.len(), pose, probability));
        }
        Ok(())
    }

    fn assignment(&self, particle: usize, pose: &Candidate, probability: f32) -> Assignment {
        let (listed_a, field_a) = (self.particles.origin_a(particle), self.space.frame.field_a() as f32);
        Assignment {
            class: pose.class as usize,
            psi_deg: (pose.angle_rad.to_degrees() + 180.0).rem_euclid(360.0) - 180.0,
            origin_a: [0, 1].map(|axis| listed_a[axis] - pose.centre[axis] * field_a),
            probability,
        }
    }
}
