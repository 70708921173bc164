//! The same work for every device, so that they can be ranked.

use std::sync::Arc;
use std::time::Instant;

use nilas_formats::Movie;
use nilas_kernels::{DeviceOptions, open_device};
use nilas_stages::motion::{self, Detector, MotionSettings};
use nilas_stages::simulate::{Recipe, Simulator};

use crate::{Error, Result};

/// The motion correction of one simulated movie that is in memory already.
pub struct Benchmark {
    movie: Movie,
    detector: Detector,
    settings: MotionSettings,
}

impl Benchmark {
    pub fn simulate() -> Self {
        let simulator = Simulator::new(Recipe::default()).expect("the default recipe is valid");
        let recipe = simulator.recipe();
        let settings = MotionSettings {
            pixel_size_a: recipe.pixel_size_a,
            voltage_kv: recipe.optics.voltage_kv,
            frame_doses: vec![recipe.frame_dose(); recipe.frames],
            pre_exposure: 0.0,
            frames: 0..recipe.frames,
            bin: 1.0,
            full_size_halves: false,
        };
        let detector = Detector { gain: Some(Arc::new(simulator.gain().clone())), defects: Vec::new() };
        Self { movie: simulator.movie(0).0, detector, settings }
    }

    /// Of the second pass, as the first also compiles shaders and makes plans.
    pub fn seconds_on(&self, device_id: &str) -> Result<f64> {
        let device = open_device(device_id, &DeviceOptions::default())?;
        let pass = || {
            let start = Instant::now();
            let corrected = motion::correct(device.as_ref(), &self.movie, &self.detector, &self.settings);
            corrected.map(|_| start.elapsed().as_secs_f64()).map_err(|error| Error::Unfit(error.to_string()))
        };
        pass().and_then(|_| pass())
    }
}
