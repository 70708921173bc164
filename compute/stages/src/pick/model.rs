//! What is known of the particle, and the search of one field for it.

use std::sync::OnceLock;

use nilas_kernels::{Device, Result};
use serde::{Deserialize, Serialize};

use super::bank::Bank;
use super::field::Field;
use super::mask::{Darkness, Mask};
use super::peaks::{self, Peak};
use super::raster::quantile;
use super::rings::Rings;
use super::template::Template;
use super::threshold::NOISE_CEILING;

/// A micrograph's own particles say how dark one is, once they outnumber this many of the learned darkness.
const DARKNESS_VOTES: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    #[serde(deserialize_with = "at_least_one")]
    pub templates: Vec<Template>,
    /// The mean of the fields that it was learned from.
    precision: Rings,
    /// Of a typical particle, in units of a pixel's noise. It is 0 until particles have been seen.
    pub darkness: f32,
    #[serde(skip)]
    bank: OnceLock<Bank>,
}

/// What a field holds.
pub struct Findings {
    /// Those outside the mask, the best first.
    pub peaks: Vec<Peak>,
    pub mask: Mask,
    pub darkness: Darkness,
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        (&self.templates, &self.precision, self.darkness) == (&other.templates, &other.precision, other.darkness)
    }
}

impl Model {
    pub fn new(templates: Vec<Template>, fields: &[Field], darkness: f32) -> Self {
        let precision = match fields {
            [] => Rings::from_fn(|k| k),
            _ => Rings::mean(fields.iter().map(|field| &field.precision)),
        };
        Self { templates, precision, darkness, bank: OnceLock::new() }
    }

    pub fn bank(&self) -> &Bank {
        self.bank.get_or_init(|| Bank::new(&self.templates, &self.precision))
    }

    pub fn search(&self, device: &dyn Device, field: &Field) -> Result<Findings> {
        let mut peaks = peaks::find(field, self.bank(), &self.bank().search(device, field)?);
        let darkness = Darkness::of(field);
        let seen = peaks.iter().take_while(|peak| peak.score >= NOISE_CEILING).map(|peak| darkness.at(peak.centre));
        let mask = darkness.mask(field, quantile(seen.chain([self.darkness; DARKNESS_VOTES]), 0.5));
        peaks.retain(|peak| !mask.covers(field.position_a(peak.centre)));
        Ok(Findings { peaks, mask, darkness })
    }
}

fn at_least_one<'de, D: serde::Deserializer<'de>>(source: D) -> std::result::Result<Vec<Template>, D::Error> {
    let templates = Vec::deserialize(source)?;
    if templates.is_empty() {
        Err(serde::de::Error::invalid_length(0, &"at least one template"))
    } else {
        Ok(templates)
    }
}
