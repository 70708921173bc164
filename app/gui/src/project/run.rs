//! The window's own run: a session on another thread, and what is known of it.

use std::collections::HashMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use egui::Context;
use nilas_session::{
    Command, Controller, Event, Ledger, ModelKind, Plan, Request, Result, ResultsFolder, Session, Throughput,
};

use super::Collection;
use crate::background::{Postbox, next, spawn};

const MEMORY_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Starting,
    Running,
    Paused,
    Stopping,
}

pub enum News {
    Begun(Box<Beginning>),
    Event(Event),
    /// Bytes by device id.
    Memory(Vec<(String, u64)>),
    /// With what kept it from starting or finishing.
    Ended(Option<String>),
}

pub struct Beginning {
    pub controller: Controller,
    pub folder: ResultsFolder,
    pub collection: Collection,
    pub to_do: usize,
    pub warnings: Vec<String>,
}

pub struct Run {
    pub phase: Phase,
    pub to_do: usize,
    pub finished: usize,
    /// The models that inputs are waiting for, and the share of the denoiser's training that is done.
    pub learning: Vec<ModelKind>,
    pub trained: f32,
    rates: Vec<Throughput>,
    pub memory_bytes: HashMap<String, u64>,
    news: Receiver<News>,
    controller: Option<Controller>,
    /// Those given before there was a session to take them.
    early_commands: Vec<Command>,
}

impl Run {
    pub fn start(context: &Context, request: Request) -> Self {
        let news = spawn(context, move |postbox| {
            let fault = drive(&request, postbox).err();
            postbox.send(News::Ended(fault.map(|fault| request.working_folder.describe(&fault))));
        });
        let (to_do, finished, learning, trained, rates, memory_bytes, controller, early_commands) = Default::default();
        Self {
            phase: Phase::Starting,
            to_do,
            finished,
            learning,
            trained,
            rates,
            memory_bytes,
            news,
            controller,
            early_commands,
        }
    }

    pub(super) fn next_news(&self) -> Option<News> {
        next(&self.news, |cause| News::Ended(Some(cause)))
    }

    pub(super) fn begin(&mut self, controller: Controller, to_do: usize) {
        self.early_commands.drain(..).for_each(|command| controller.send(command));
        (self.controller, self.to_do) = (Some(controller), to_do);
        if self.phase == Phase::Starting {
            self.phase = Phase::Running;
        }
    }

    pub(super) fn hear(&mut self, event: &Event) {
        match event {
            Event::Finished(_) => self.finished += 1,
            Event::Throughput(rates) => self.rates.clone_from(rates),
            Event::Learning { model, .. } => self.learning.push(*model),
            Event::Training { point, steps } => self.trained = point.step as f32 / *steps as f32,
            Event::DenoiserLearned(_) => self.learning.retain(|model| *model != ModelKind::Denoiser),
            Event::PickerLearned(_) => self.learning.retain(|model| *model != ModelKind::Picker),
            _ => {}
        }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.controller.is_some()
    }

    pub fn send(&mut self, command: Command) {
        self.phase = match command {
            Command::Pause => Phase::Paused,
            Command::Resume => Phase::Running,
            Command::Stop => Phase::Stopping,
            Command::Switch { .. } => self.phase,
        };
        match &self.controller {
            Some(controller) => controller.send(command),
            None => self.early_commands.push(command),
        }
    }

    /// At the pace measured so far.
    pub fn seconds_left(&self) -> Option<f64> {
        let movies_per_hour: f64 = self.rates.iter().map(Throughput::movies_per_hour).sum();
        (movies_per_hour > 0.0).then(|| 3600.0 * self.to_do.saturating_sub(self.finished) as f64 / movies_per_hour)
    }
}

/// Events wait here until the folder has been read, so that none is overtaken by an older state of the folder.
fn drive(request: &Request, postbox: &Postbox<News>) -> Result<()> {
    let plan = Plan::new(request)?;
    let (to_do, warnings) = (plan.to_do, plan.warnings.clone());
    let (sender, events) = mpsc::channel();
    let session = Session::start(plan, move |event| sender.send(event).unwrap_or_default())?;
    let controller = session.controller();
    let read = || {
        let folder = ResultsFolder::open(&request.working_folder.absolute(&request.out))?;
        Ok((Collection::new(&Ledger::read(&folder)?), folder))
    };
    let (collection, folder) = read().inspect_err(|_: &nilas_session::Error| controller.send(Command::Stop))?;
    postbox.send(News::Begun(Box::new(Beginning { controller, folder, collection, to_do, warnings })));

    let mut memory = Vec::new();
    loop {
        match events.recv_timeout(MEMORY_INTERVAL) {
            Ok(Event::Ended) | Err(RecvTimeoutError::Disconnected) => return session.wait().fault.map_or(Ok(()), Err),
            Ok(event) => postbox.send(News::Event(event)),
            Err(RecvTimeoutError::Timeout) => {}
        }
        let now = session.memory_in_use_bytes();
        if now != memory {
            postbox.send(News::Memory(now.clone()));
            memory = now;
        }
    }
}
