//! Motion correction of simulated movies, against their truth.

mod awkward;
mod outputs;
mod trajectories;

use std::sync::Arc;

use nilas_formats::{Image, Movie, Size};
use nilas_kernels::Device;
use nilas_kernels::cpu::Cpu;
use nilas_stages::motion::{self, Corrected, Detector, MotionError, MotionField, MotionSettings};
use nilas_stages::simulate::{Recipe, Simulator, Truth};

/// Returns a recipe whose frames are not square, so that swapped axes show.
fn recipe() -> Recipe {
    Recipe { size: Size::new(1024, 768), ..Recipe::default() }
}

struct Case {
    simulator: Simulator,
    movie: Movie,
    truth: Truth,
    detector: Detector,
    settings: MotionSettings,
}

fn sum_of(corrected: Corrected) -> Image {
    corrected.micrograph.fetch().unwrap().image
}

impl Case {
    fn new(recipe: Recipe) -> Self {
        let settings = MotionSettings {
            pixel_size_a: recipe.pixel_size_a,
            voltage_kv: recipe.optics.voltage_kv,
            frame_doses: vec![recipe.frame_dose(); recipe.frames],
            pre_exposure: 0.0,
            frames: 0..recipe.frames,
            bin: 1.0,
            full_size_halves: false,
        };
        let simulator = Simulator::new(recipe).unwrap();
        let (movie, truth) = simulator.movie(0);
        let detector = Detector { gain: Some(Arc::new(simulator.gain().clone())), defects: Vec::new() };
        Self { simulator, movie, truth, detector, settings }
    }

    fn try_on(&self, device: &dyn Device) -> Result<Corrected, MotionError> {
        motion::correct(device, (&self.movie).into(), &self.detector, &self.settings)
    }

    fn micrograph(&self) -> Image {
        sum_of(self.correct())
    }

    fn correct(&self) -> Corrected {
        self.try_on(&Cpu::default()).unwrap()
    }

    /// Returns the root mean square error of a field over positions and used frames. A constant offset at each position
    /// blurs nothing, and is left out.
    fn error_a(&self, field: &MotionField) -> f32 {
        let frames: Vec<_> = field.used_frames().collect();
        let variance_at = |position: [f32; 2]| {
            let (found, real) = (field.track_a(position), self.truth.motion.track_a(position));
            let along = |axis: usize| {
                let errors = frames.iter().map(|&frame| found[frame][axis] - real[frame][axis]);
                let mean = errors.clone().sum::<f32>() / frames.len() as f32;
                errors.map(|error| (error - mean).powi(2)).sum::<f32>() / frames.len() as f32
            };
            along(0) + along(1)
        };
        ((0..16).map(|at| variance_at([at % 4, at / 4].map(|step| 0.2 + 0.2 * step as f32))).sum::<f32>() / 16.0).sqrt()
    }

    #[track_caller]
    fn assert_follows(&self, within_a: f32) -> Corrected {
        let corrected = self.correct();
        let error = self.error_a(&corrected.field);
        assert!(corrected.aligned && error < within_a, "off by {error} Å");
        corrected
    }
}

fn correlation(a: &Image, b: &Image) -> f64 {
    assert_eq!(a.size, b.size);
    let [a, b] = [a, b].map(|image| {
        let mean = image.mean();
        image.pixels.iter().map(|&value| f64::from(value) - mean).collect::<Vec<_>>()
    });
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()
}
