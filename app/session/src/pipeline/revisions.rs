//! A watch learns its models from its first movie, so that there is soon something to see, and again once it has the
//! examples that a batch would have had.

use super::lesson::Lesson;
use super::roster::Roster;
use crate::models::{Example, Learned};
use crate::plan::Context;
use crate::{ModelInput, ModelKind, Stage, Training};

/// The names of a model's examples, while better ones may come.
type Provisional = Option<Vec<String>>;

/// Each array is by the kind of model.
pub(super) struct Revisions {
    in_use: [Provisional; 2],
    being_learned: [Provisional; 2],
    /// False as the watch ends, when whatever examples there are must do.
    pub expects_more: bool,
}

impl Revisions {
    pub fn new(context: &Context, lessons: &[Lesson; 2]) -> Self {
        let provisional = |inputs: &[ModelInput], kind: ModelKind| {
            let is_short = inputs.len() < lessons[kind as usize].wanted_examples(context);
            is_short.then(|| inputs.iter().map(|input| input.name.clone()).collect())
        };
        let training = context.models.denoiser.get().and_then(|_| Training::read(&context.folder).ok());
        let denoiser = training.and_then(|training| provisional(&training.inputs, ModelKind::Denoiser));
        let picker = context.models.picker.get().filter(|_| context.until() >= Stage::Pick).and_then(|it| {
            if it.picker.particles_seen() == 0 { Some(Vec::new()) } else { provisional(&it.inputs, ModelKind::Picker) }
        });
        Self { in_use: [denoiser, picker], being_learned: [None, None], expects_more: true }
    }

    pub fn is_due(&self, context: &Context, lesson: &Lesson, roster: &Roster<Example>) -> bool {
        let Some(in_use) = &self.in_use[lesson.kind as usize] else { return false };
        let wanted = lesson.wanted_examples(context);
        (!self.expects_more || roster.has_accepted(lesson.skipped + wanted))
            && roster.choose(lesson.skipped, wanted).is_some_and(|it| !it.is_empty() && names(&it) != *in_use)
    }

    pub fn note_start(&mut self, context: &Context, lesson: &Lesson, roster: &Roster<Example>, examples: &[Example]) {
        let is_final = roster.has_accepted(lesson.skipped + lesson.wanted_examples(context));
        self.being_learned[lesson.kind as usize] = (!is_final).then(|| names(examples));
    }

    /// A picker that saw no particles in a full set of examples serves until a set further on is full.
    pub fn note_end(&mut self, context: &Context, lesson: &mut Lesson, learned: Option<&Learned>) {
        let in_use = &mut self.in_use[lesson.kind as usize];
        *in_use = self.being_learned[lesson.kind as usize].take().filter(|_| learned.is_some());
        if in_use.is_none() && learned.is_some_and(Learned::saw_no_particles) {
            lesson.stride_on(context);
            *in_use = Some(Vec::new());
        }
    }
}

fn names(examples: &[Example]) -> Vec<String> {
    examples.iter().map(|example| example.name.clone()).collect()
}
