//! What is learned from a batch's first inputs, once, and then kept in `models/` for all the others.

mod denoiser;
mod picker;
mod slot;
mod templates;

pub(crate) use denoiser::{Denoiser, StartingDenoiser};
pub use denoiser::{Training, TrainingPoint};
use nilas_stages::denoise::Source;
use nilas_stages::optics::Ctf;
pub use picker::LearnedPicker;
use serde::{Deserialize, Serialize};
use slot::Slot;
pub(crate) use templates::GivenTemplates;

use crate::folder::read_source;
use crate::plan::Context;
use crate::{Recipe, Result, Results};

/// Tells whether a model or a choice is the one that a result was made with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelKind {
    Denoiser,
    Picker,
}

/// An input that a model was learned from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelInput {
    pub name: String,
    /// Of the settings that made what the model saw of it.
    settings: Fingerprint,
}

/// An input that has a CTF fit, and so can be learned from.
#[derive(Clone)]
pub(crate) struct Example {
    pub name: String,
    is_movie: bool,
    ctf: Ctf,
    recipe: Recipe,
}

/// Each is set by the plan if the folder's still holds, or else when it has been learned.
#[derive(Default)]
pub(crate) struct Models {
    /// `None` if the run stops short of denoising.
    pub start: Option<StartingDenoiser>,
    pub templates: Option<GivenTemplates>,
    pub denoiser: Slot<Denoiser>,
    pub picker: Slot<LearnedPicker>,
}

/// A model that has been learned, and is not yet in use.
pub(crate) enum Learned {
    Denoiser(Box<(Denoiser, Training)>),
    Picker(Box<LearnedPicker>),
}

impl Fingerprint {
    pub(crate) fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(&serde_json::to_vec(value).unwrap_or_default())
    }

    fn of_bytes(bytes: &[u8]) -> Self {
        Self(crc32fast::hash(bytes))
    }
}

impl std::fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:08x}", self.0)
    }
}

impl ModelKind {
    fn settings_in(self, recipe: &Recipe) -> Fingerprint {
        Fingerprint::of(&(&recipe.sum, (self == Self::Picker).then_some(recipe.ctf)))
    }

    /// Whether none of the inputs now has other settings, such as a corrected pixel size.
    fn inputs_hold(self, inputs: &[ModelInput], recipe_of: &impl Fn(&str) -> Option<Recipe>) -> bool {
        inputs.iter().all(|input| recipe_of(&input.name).is_none_or(|now| self.settings_in(&now) == input.settings))
    }
}

impl Learned {
    pub fn saw_no_particles(&self) -> bool {
        matches!(self, Self::Picker(it) if it.picker.particles_seen() == 0)
    }
}

impl Example {
    pub fn new(name: &str, results: &Results) -> Option<Self> {
        let ctf = Ctf::new(&results.recipe.ctf.optics, &results.ctf_fit()?.defocus);
        Some(Self { name: name.to_owned(), is_movie: results.survey.is_movie(), ctf, recipe: results.recipe.clone() })
    }

    fn read(&self, context: &Context) -> Result<Source> {
        read_source(self.is_movie, |output| context.folder.output(output, &self.name))
    }

    fn as_input_of(&self, kind: ModelKind) -> ModelInput {
        ModelInput { name: self.name.clone(), settings: kind.settings_in(&self.recipe) }
    }
}

impl Models {
    /// Takes up the folder's models, unless what they were learned with has changed. `recipe_of` gives the settings
    /// that an input has in this run.
    pub fn recall(&self, context: &Context, recipe_of: impl Fn(&str) -> Option<Recipe>, has_new_inputs: bool) {
        if let Some(denoiser) = self.start.as_ref().and_then(|start| start.recall(context, &recipe_of)) {
            self.denoiser.set(denoiser);
        }
        let may_learn_more = |it: &LearnedPicker| it.picker.particles_seen() == 0 && has_new_inputs;
        if let Some(picker) = LearnedPicker::recall(context, &recipe_of).filter(|it| !may_learn_more(it)) {
            self.picker.set(picker);
        }
    }

    /// Writes it into the folder, and then lets the stages have it.
    pub fn adopt(&self, context: &Context, learned: Learned) -> Result<()> {
        match learned {
            Learned::Denoiser(learned) => {
                learned.0.write(&context.folder, &learned.1)?;
                self.denoiser.set(learned.0);
            }
            Learned::Picker(picker) => {
                picker.write(&context.folder)?;
                self.picker.set(*picker);
            }
        }
        Ok(())
    }

    /// A micrograph with no CTF fit gets the starting weights, and so never waits for a model that may have no inputs.
    pub fn denoiser_for(&self, results: &Results) -> Option<&Denoiser> {
        if results.ctf_fit().is_some() { self.denoiser.get() } else { self.start.as_ref().map(|it| &it.denoiser) }
    }
}
