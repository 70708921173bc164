//! The learning of one model, on a thread of its own, while the device goes on with movies.

use std::ops::ControlFlow;
use std::sync::Arc;

use nilas_kernels::Device;

use super::task::without_panic;
use super::{Event, Report, Shared};
use crate::models::{Example, Learned};
use crate::plan::Context;
use crate::{LearnedPicker, ModelKind, Result, Results, Stage};

pub(super) struct Lesson {
    pub kind: ModelKind,
    pub state: State,
    /// A GPU has failed at it.
    pub needs_cpu: bool,
    /// How many of the first examples have been passed over for holding no particles, and what they gave.
    pub skipped: usize,
    pub last_resort: Option<Learned>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    /// It starts once an input waits for it and its examples are known.
    Wanted,
    Running,
    /// Learned, stopped or failed.
    Over,
}

impl Lesson {
    pub fn new(kind: ModelKind) -> Self {
        Self { kind, state: State::Wanted, needs_cpu: false, skipped: 0, last_resort: None }
    }

    /// Whether these results, which can go no further, lack this model.
    pub fn is_awaited_by(&self, context: &Context, results: &Results) -> bool {
        let stage = if self.kind == ModelKind::Denoiser { Stage::Denoise } else { Stage::Pick };
        context.stages_left(results).contains(&stage)
    }

    pub fn wanted_examples(&self, context: &Context) -> usize {
        match self.kind {
            ModelKind::Denoiser => context.models.start.as_ref().map_or(0, |start| start.wanted_examples()),
            ModelKind::Picker => LearnedPicker::WANTED_EXAMPLES,
        }
    }

    /// Passes over the examples that it has had, and as many again as it had passed over.
    pub fn stride_on(&mut self, context: &Context) {
        self.skipped = 2 * self.skipped + self.wanted_examples(context);
    }

    pub fn start(&mut self, shared: Arc<Shared>, device: Arc<dyn Device>, examples: Vec<Example>) {
        self.state = State::Running;
        let (kind, device_id) = (self.kind, device.info().id.clone());
        std::thread::spawn(move || {
            if !examples.is_empty() {
                shared.tell(Event::Learning { model: kind, inputs: examples.len(), device_id: device_id.clone() });
            }
            let outcome = without_panic(|| learn(&shared, kind, device.as_ref(), &examples));
            drop(device);
            shared.report(Report::Learned { kind, device_id, outcome });
        });
    }
}

/// `None` if the run is stopped first.
fn learn(shared: &Shared, kind: ModelKind, device: &dyn Device, examples: &[Example]) -> Result<Option<Learned>> {
    let context = &shared.context;
    if kind == ModelKind::Picker {
        return Ok(Some(Learned::Picker(Box::new(LearnedPicker::learn(context, device, examples)?))));
    }
    let start = context.models.start.as_ref().expect("an input waits to be denoised");
    start.train(context, device, examples, |point, steps| {
        shared.tell(Event::Training { point, steps });
        shared.queue.wait_out_pause();
        if shared.queue.is_closed() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
}
