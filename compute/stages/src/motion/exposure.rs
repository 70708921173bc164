//! The frames that are used, and the dose that each has seen.

use super::{BadFrames, MotionSettings};
use crate::dose::surviving_amplitude;

pub struct Exposure {
    /// Indices into the movie.
    pub frames: Vec<usize>,
    /// In e/Å² at the middle of each frame, pre-exposure included.
    pub doses: Vec<f64>,
    voltage_kv: f64,
}

impl Exposure {
    /// Frames that are faulty, or that the user skips, still damage the specimen. Blank ones had no beam, and do not.
    pub fn new(settings: &MotionSettings, bad: &BadFrames) -> Self {
        let mut exposure = Self { frames: Vec::new(), doses: Vec::new(), voltage_kv: settings.voltage_kv };
        let mut so_far = settings.pre_exposure;
        for (frame, dose) in settings.frame_doses.iter().enumerate().filter(|(frame, _)| !bad.blank.contains(frame)) {
            if settings.frames.contains(&frame) && !bad.faulty.contains(&frame) {
                exposure.frames.push(frame);
                exposure.doses.push(so_far + dose / 2.0);
            }
            so_far += dose;
        }
        exposure
    }

    /// In e/Å² since the first frame.
    pub fn elapsed(&self) -> Vec<f64> {
        self.doses.iter().map(|dose| dose - self.doses[0]).collect()
    }

    /// The signal's amplitude at `frequency` (1/Å) in each frame, as a share of the first frame's.
    pub fn survival(&self, frequency: f64) -> impl Iterator<Item = f64> + '_ {
        let per_unit_dose = surviving_amplitude(1.0, frequency, self.voltage_kv).ln();
        self.doses.iter().map(move |dose| ((dose - self.doses[0]) * per_unit_dose).exp())
    }
}
