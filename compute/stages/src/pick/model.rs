//! What is known of the particle, and the search of one field for it.

use std::sync::OnceLock;
use std::time::Instant;

use nilas_kernels::{Device, Result};
use serde::{Deserialize, Serialize};

use super::bank::Bank;
use super::cells::cell_value;
use super::field::Field;
use super::mask::{self, Mask};
use super::peaks::{self, Peak};
use super::raster::quantile;
use super::rings::Rings;
use super::stamps;
use super::template::Template;
use super::threshold::NOISE_CEILING;
use super::whiten::Whitened;

/// Peaks of the first search that score this much are more probably particles than not.
const PROBABLE_SCORE: f32 = 3.8;
/// Of this many picks in one micrograph, most are taken to be particles.
const OUTNUMBERING_FROST: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    #[serde(deserialize_with = "at_least_one")]
    pub templates: Vec<Template>,
    /// The mean of the fields that it was learned from.
    pub precision: Rings,
    /// Of a typical particle, in units of a pixel's noise. `None` until particles have been seen.
    pub darkness: Option<f32>,
    #[serde(skip)]
    bank: OnceLock<Bank>,
}

/// What a field holds.
pub struct Findings {
    /// Those outside the mask, the best first.
    pub peaks: Vec<Peak>,
    pub mask: Mask,
    pub whitened: Whitened,
    /// Of each peak that stands above the noise.
    pub darkness: Vec<f32>,
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        (&self.templates, &self.precision, self.darkness) == (&other.templates, &other.precision, other.darkness)
    }
}

impl Model {
    /// `precision` is that of a typical field.
    pub fn new(templates: Vec<Template>, precision: Rings, darkness: Option<f32>) -> Self {
        Self { templates, precision, darkness, bank: OnceLock::new() }
    }

    pub fn bank(&self) -> &Bank {
        self.bank.get_or_init(|| Bank::new(&self.templates, &self.precision))
    }

    /// Searches twice. At first the particles count as noise, which is safe but dull. With those that are found taken
    /// out, what is left shows the frost and the true noise.
    pub fn search(&self, device: &dyn Device, field: &Field) -> Result<Findings> {
        let started = Instant::now();
        let mut mask = Mask::of_shadows(field);
        let whitened = Whitened::new(field, &mask, None);
        let mut peaks = self.peaks(device, field, &whitened, &mask)?;
        peaks.retain(|peak| peak.score >= PROBABLE_SCORE);
        let searched = started.elapsed();
        let particles = field.through_ctf(stamps::spectrum(field, self.bank(), &peaks));
        let explained = mask::darkness(&particles);
        let clear = peaks.iter().filter(|peak| peak.score >= NOISE_CEILING);
        let darkness: Vec<_> = clear.map(|peak| cell_value(&explained, peak.centre)).collect();
        mask.cover_frost(field, &explained, self.particle_darkness(&darkness));
        let whitened = Whitened::new(field, &mask, Some(&particles));
        log::debug!("pick: first search took {searched:.1?}, frost and noise {:.1?}", started.elapsed() - searched);
        Ok(Findings { peaks: self.peaks(device, field, &whitened, &mask)?, mask, darkness, whitened })
    }

    /// Far from focus particles are darker than they were learned, but a few dark picks may all be frost.
    fn particle_darkness(&self, of_picks: &[f32]) -> f32 {
        match self.darkness {
            Some(learned) if of_picks.len() < OUTNUMBERING_FROST => learned,
            Some(learned) => learned.max(quantile(of_picks.iter().copied(), 0.5)),
            None => typical_darkness(of_picks),
        }
    }

    fn peaks(&self, device: &dyn Device, field: &Field, whitened: &Whitened, mask: &Mask) -> Result<Vec<Peak>> {
        let started = Instant::now();
        let matches = self.bank().search(device, whitened)?;
        let matched = started.elapsed();
        let mut peaks = peaks::find(whitened, self.bank(), &matches);
        log::debug!("pick: matching took {matched:.1?}, peaks {:.1?}", started.elapsed() - matched);
        peaks.retain(|peak| !mask.covers(field.position_a(peak.centre)));
        Ok(peaks)
    }
}

/// That of the darker views of a particle.
pub fn typical_darkness(of_picks: &[f32]) -> f32 {
    quantile(of_picks.iter().copied(), 0.75)
}

fn at_least_one<'de, D: serde::Deserializer<'de>>(source: D) -> std::result::Result<Vec<Template>, D::Error> {
    let templates = Vec::deserialize(source)?;
    if templates.is_empty() {
        Err(serde::de::Error::invalid_length(0, &"at least one template"))
    } else {
        Ok(templates)
    }
}
