//! Reference-free 2D classification. `docs/classification.md` gives the method.
//!
//! A [`Classifier`] learns the classes on a sample of the [`Particles`] (`learning`), then streams all of them once
//! to assign each (`search`) and to sum the final `averages`. It can be stored and taken up again between any two
//! steps, and told of more particles when it is done.

mod averages;
mod balance;
pub(crate) mod basis;
mod bessel;
mod contrast;
mod features;
mod frame;
mod hot_pixels;
mod junk;
pub(crate) mod lattice;
mod learning;
mod particles;
mod references;
mod run;
mod search;
mod shell_spectra;
mod tally;
mod unusable;
mod weighting;

use std::io::{self, BufReader, BufWriter, Read, Write};

use nilas_formats::Image;
use nilas_formats::text::relion::Assignment;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use self::averages::HalfSum;
use self::frame::Frame;
pub use self::junk::JUNK_SCORE_LIMIT;
use self::learning::Learning;

pub(crate) use self::particles::Group;
pub use self::particles::Particles;
pub use self::run::{Phase, Step};
pub use self::shell_spectra::{shell_power, white_noise};
use crate::Contrast;

pub const MAX_CLASSES: usize = 500;

type Result<T> = std::result::Result<T, ClassifyError>;

#[derive(Debug, thiserror::Error)]
pub enum ClassifyError {
    /// A setting does not suit the particles. The message says what would.
    #[error("{0}")]
    InvalidInput(String),
    #[error(transparent)]
    File(#[from] nilas_formats::Error),
    #[error(transparent)]
    Device(#[from] nilas_kernels::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    pub classes: usize,
    /// The diameter of the molecule is three quarters of the box by default.
    pub diameter_a: Option<f64>,
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub struct Classification {
    /// There is one assignment for each particle.
    pub assignments: Vec<Assignment>,
    pub classes: Vec<Class>,
    /// The averages have the box and the pixel size of the first particle.
    pub pixel_size_a: f64,
    pub diameter_a: f64,
    pub iterations: usize,
    /// The search used detail down to this resolution.
    pub search_resolution_a: f64,
    /// The protein was taken to look like this in the stacks.
    pub contrast: Contrast,
    /// This is the contrast that the data show, if they are clear, whether or not another was given.
    pub measured_contrast: Option<Contrast>,
}

#[derive(Clone, Debug)]
pub struct Class {
    /// The average is corrected for the CTF, and protein is bright in it.
    pub average: Image,
    pub count: usize,
    pub resolution_a: f64,
    /// The score runs from 0 for a class with a molecule's detail to 1. See [`JUNK_SCORE_LIMIT`].
    pub junk_score: f64,
    /// The class is shown to be neither a molecule nor junk.
    pub is_unsure: bool,
}

/// This is a classification at some point of its work. It holds no particles.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Classifier {
    options: Options,
    frame: Frame,
    /// This is the noise power on each ring. Like `learning`, it is empty until the first step.
    noise: Vec<f32>,
    learning: Option<Learning>,
    /// The particles are assigned in order, and these are done.
    assignments: Vec<Assignment>,
    /// The assigned particles are summed in `sums[class][half]`.
    sums: Vec<[HalfSum; 2]>,
}

impl Classifier {
    /// Checks the options against the particles, and reads none of them.
    pub fn new(particles: &Particles, options: Options) -> Result<Self> {
        let (classes, count) = (options.classes, particles.count());
        if !(1..=MAX_CLASSES).contains(&classes) {
            return Err(ClassifyError::InvalidInput(format!("there can be 1 to {MAX_CLASSES} classes, not {classes}")));
        }
        if count < classes {
            return Err(ClassifyError::InvalidInput(format!("{classes} classes are too many for {count} particles")));
        }
        let frame = Frame::new(particles, options.diameter_a)?;
        Ok(Self { options, frame, noise: Vec::new(), learning: None, assignments: Vec::new(), sums: Vec::new() })
    }

    pub fn diameter_a(&self) -> f64 {
        self.frame.diameter_a
    }

    /// Says whether the classes of one could be updated with the particles of the other.
    pub fn has_same_settings(&self, other: &Self) -> bool {
        (self.options, self.frame) == (other.options, other.frame)
    }

    /// Makes the next run refine the classes as they are on a changed list of particles, and assign them all. With
    /// `keeps_numbers`, no class is given up for another.
    pub fn update(&mut self, keeps_numbers: bool) {
        (self.assignments, self.sums) = Default::default();
        if let Some(learning) = &mut self.learning {
            learning.reopen();
            learning.may_balance = !keeps_numbers;
        }
    }

    /// Writes it as JSON, through a buffer of its own.
    pub fn write_to(&self, writer: impl Write) -> io::Result<()> {
        let mut writer = BufWriter::new(writer);
        serde_json::to_writer(&mut writer, self)?;
        writer.flush()
    }

    /// Reads to the end, through a buffer of its own. Gives `None` for anything but what [`Self::write_to`] wrote.
    pub fn read_from(reader: impl Read) -> Option<Self> {
        let mut classifier: Self = serde_json::from_reader(BufReader::new(reader)).ok()?;
        classifier.assignments.shrink_to_fit();
        Some(classifier)
    }

    /// Chooses the particles that the classes are learned on, in a random order.
    fn sample(&self, count: usize) -> Vec<usize> {
        let wanted = count.min(learning::LATE_PER_CLASS * self.options.classes);
        rand::seq::index::sample(&mut ChaCha8Rng::seed_from_u64(self.options.seed), count, wanted).into_vec()
    }
}
