//! What each device is given to do. Every stage starts from the CPU's results, so that a fault shows in its own stage.

use std::ops::ControlFlow;
use std::sync::Arc;

use nilas_formats::images::mrc::Precision;
use nilas_formats::images::{EerRendering, ImageFile};
use nilas_formats::{Image, Size};
use nilas_kernels::{Device, MovieSource};
use nilas_stages::Contrast;
use nilas_stages::Micrograph;
use nilas_stages::classify::{Classifier, Options, Particles};
use nilas_stages::ctf::{self, CtfSettings};
use nilas_stages::denoise::{Model, Source, denoise};
use nilas_stages::extract::{BoxSize, extract};
use nilas_stages::motion::{self, Corrected, Detector, MotionError, MotionSettings};
use nilas_stages::optics::Ctf;
use nilas_stages::pick::{Known, Picker, View};
use nilas_stages::refine::{Member, fit_to_map, reconstruct};
use nilas_stages::simulate::{Format, Recipe, Simulator, StackRecipe, Truth, write_dataset, write_stacks};
use nilas_stages::symmetry::Symmetry;
use tempfile::TempDir;

use nilas_project::cache::sum_of;
use nilas_project::storage::read_json;
use nilas_project::{Error, Result};

/// It runs one stage on a device, and gives the numbers by which devices are compared.
pub type RunStage = fn(&Workload, &dyn Device) -> Result<Vec<f32>>;

pub const STAGES: [(&str, RunStage); 7] = [
    ("motion", Workload::correct),
    ("ctf", Workload::fit_ctf),
    ("denoise", Workload::denoise),
    ("pick", Workload::pick),
    ("extract", Workload::extract),
    ("classify", Workload::classify),
    ("refine", Workload::refine),
];
/// This preset is about the smallest that shows Thon rings and particles. It serves to check a device, and not to time
/// it.
pub const TINY_PRESET: &str = "tiny";
const PARTICLES_PER_CLASS: usize = 100;
/// The scores of this many picks are compared. Further down, rounding may decide which of two neighbours is picked.
const BEST_PICKS: usize = 20;

pub struct Workload {
    movie: SimulatedMovie,
    micrograph: Micrograph,
    source: Source,
    picker: Picker,
    particles: Particles,
    /// These are the particles that are not junk, with their true poses.
    posed: Particles,
    _folder: TempDir,
}

struct SimulatedMovie {
    recipe: Recipe,
    file: ImageFile,
    detector: Detector,
    truth: Truth,
}

impl Workload {
    pub fn simulate(preset: &str, cpu: &dyn Device) -> Result<Self> {
        let folder = tempfile::tempdir().map_err(|error| Error::io(&std::env::temp_dir(), error))?;
        let ((recipe, particle_count), stack_folder) = (sizes(preset)?, folder.path().join("particles"));
        let dataset = write_dataset(&recipe, 1, folder.path(), |_| ()).map_err(invalid)?;
        let gain = Arc::new(Simulator::new(recipe.clone()).map_err(invalid)?.gain().clone());
        let (imaging, precision) = (recipe.clone(), Precision::F32);
        let stacks = StackRecipe {
            imaging,
            count: particle_count,
            box_px: 64,
            pixel_size_a: None,
            junk: 0.1,
            precision,
            troubles: Default::default(),
            views: Default::default(),
            variety: Default::default(),
        };
        let stacks = write_stacks(&stacks, &stack_folder).map_err(invalid)?;
        let (particles, posed) =
            (Particles::open(&stacks.star, &stack_folder)?, Particles::open(&stacks.true_star, &stack_folder)?);
        let (file, truth) = (ImageFile::open(&dataset.movies[0])?, read_json(&dataset.truths[0])?);
        let movie =
            SimulatedMovie { recipe, file, detector: Detector { gain: Some(gain), defects: Vec::new() }, truth };

        let corrected = movie.correct(cpu)?;
        let (micrograph, source) = (corrected.micrograph.fetch()?, Source::Halves(corrected.halves));
        let view = View { sum: &sum_of(&source), ctf: movie.ctf() };
        let picker = Picker::learn(
            cpu,
            &[view],
            Known { diameter_a: Some(movie.truth.diameter_a), contrast: Some(Contrast::Dark) },
        )
        .map_err(invalid)?;
        Ok(Self { movie, micrograph, source, picker, particles, posed, _folder: folder })
    }

    fn correct(&self, device: &dyn Device) -> Result<Vec<f32>> {
        Ok(self.movie.correct(device)?.halves.iter().flat_map(|it| centred(&it.image)).collect())
    }

    fn denoise(&self, device: &dyn Device) -> Result<Vec<f32>> {
        Ok(denoise(device, &Model::starting(), &self.source)?.image.pixels)
    }

    fn pick(&self, device: &dyn Device) -> Result<Vec<f32>> {
        let picks = self.picker.pick(device, &View { sum: &sum_of(&self.source), ctf: self.movie.ctf() })?;
        Ok(picks.candidates.iter().take(BEST_PICKS).map(|candidate| candidate.score).collect())
    }

    fn fit_ctf(&self, device: &dyn Device) -> Result<Vec<f32>> {
        let settings = CtfSettings { optics: self.movie.recipe.optics, phase_plate: false };
        let defocus = ctf::estimate(device, &self.micrograph, &settings)?.fit.map_err(invalid)?.defocus;
        Ok(vec![defocus.u_a as f32, defocus.v_a as f32])
    }

    fn extract(&self, device: &dyn Device) -> Result<Vec<f32>> {
        let (micrograph, Truth { particles, diameter_a, .. }) =
            (self.micrograph.clone().load_on(device)?, &self.movie.truth);
        let centres_px: Vec<_> = particles.iter().map(|particle| particle.centre_px.map(f64::from)).collect();
        let size = BoxSize::new(*diameter_a, micrograph.pixel_size_a, None, None).map_err(invalid)?;
        let boxes = extract((&micrograph, Contrast::Dark), &centres_px, *diameter_a, size)?.images;
        Ok(boxes.into_iter().flat_map(|image| image.pixels).collect())
    }

    /// Returns the averages after the first iteration. Later ones may diverge over a single particle.
    fn classify(&self, device: &dyn Device) -> Result<Vec<f32>> {
        let classes = self.particles.count().div_ceil(PARTICLES_PER_CLASS).max(2);
        let options = Options { classes, diameter_a: Some(self.movie.truth.diameter_a), seed: 1 };
        let mut first = None;
        Classifier::new(&self.particles, options)?.run(&[device], &self.particles, &mut |step| {
            first.get_or_insert_with(|| step.previews());
            ControlFlow::Continue(())
        })?;
        Ok(first.into_iter().flatten().flat_map(|(image, _)| image.pixels).collect())
    }

    /// Makes half maps from the true poses and fits those poses to one, as an iteration of a refinement does.
    fn refine(&self, device: &dyn Device) -> Result<Vec<f32>> {
        // Both halves have all particles, so that it does not matter which of them calls a kernel first.
        let on_both = |(row, pose)| [0, 1].map(|half| Member { row, half, pose });
        let members: Vec<_> = self.posed.poses()?.into_iter().enumerate().flat_map(on_both).collect();
        let halves =
            reconstruct([device; 2], &self.posed, &members, (Symmetry::C1, None), &mut |_| ControlFlow::Continue(()))?;
        Ok(fit_to_map(device, &self.posed, &members, &halves.expect("nothing stops it")[0])?)
    }
}

impl SimulatedMovie {
    fn ctf(&self) -> Option<Ctf> {
        Some(Ctf::new(&self.recipe.optics, &self.truth.defocus))
    }

    fn correct(&self, device: &dyn Device) -> Result<Corrected> {
        let recipe = &self.recipe;
        let raw_frames_per_fraction =
            if let Format::Eer { raw_frames_per_frame } = recipe.format { raw_frames_per_frame } else { 1 };
        let source = MovieSource::file(&self.file, EerRendering { raw_frames_per_fraction, upsample: 1 })?;
        let settings = MotionSettings {
            pixel_size_a: recipe.pixel_size_a,
            voltage_kv: recipe.optics.voltage_kv,
            frame_doses: vec![recipe.frame_dose(); recipe.frames],
            pre_exposure: 0.0,
            frames: 0..recipe.frames,
            bin: 1.0,
            full_size_halves: false,
        };
        motion::correct(device, source, &self.detector, &settings).map_err(|error| match error {
            MotionError::Device(error) => error.into(),
            error => invalid(error),
        })
    }
}

/// Returns the movie's recipe, and the number of particles to classify.
fn sizes(preset: &str) -> Result<(Recipe, usize)> {
    let tiny =
        Recipe { size: Size::square(512), frames: 4, pixel_size_a: 1.5, defocus_a: [12_000.0; 2], ..Recipe::default() };
    Ok(if preset == TINY_PRESET { (tiny, 12) } else { (Recipe::preset(preset).map_err(invalid)?, 1000) })
}

/// The mean is most of a micrograph, and would hide any difference in the rest.
fn centred(image: &Image) -> impl Iterator<Item = f32> {
    let mean = image.mean() as f32;
    image.pixels.iter().map(move |value| value - mean)
}

fn invalid(error: impl ToString) -> Error {
    Error::InvalidInput(error.to_string())
}
