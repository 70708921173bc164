//! The thread on which a job that was started from the window runs.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use egui::Context;
use nilas_project::{DeviceChoice, Error, Location, Result};
use nilas_session::{Control, Event, JobStart};

use super::JobRequest;
use super::run_message::{JobOutcome, RunMessage, forward};
use crate::background::UiSender;

pub(super) struct JobThread {
    pub context: Context,
    pub location: Location,
    pub device: DeviceChoice,
    pub gpu_memory_gb: Option<f64>,
    pub control: Arc<Control>,
    /// This receives a message once the user's choices are in the lists. A folder that does not exist yet has none.
    pub choices_saved: Option<Receiver<()>>,
}

impl JobThread {
    pub fn run(&self, request: JobRequest, to_ui: &UiSender<RunMessage>) -> Result<JobOutcome> {
        let unsaved = |_| Error::InvalidInput("your latest choices could not be saved in the results folder".into());
        self.choices_saved.iter().try_for_each(Receiver::recv).map_err(unsaved)?;
        let emit = |event| forward(&self.context, &self.location, event, to_ui);
        let warn = |text| emit(Event::Warning(text));
        let mut job = request.clone().prepare(&self.location)?;
        let devices = request.open_devices(&self.device, self.gpu_memory_gb, warn)?;
        job.warnings().into_iter().for_each(warn);
        to_ui.send(RunMessage::JobStarted(job.describe()));
        let outcome = job.run(&devices, &self.control, |progress| {
            emit(Event::JobProgress { progress: Arc::new(progress), is_update: false })
        });
        job.warnings().into_iter().for_each(warn);
        let record = outcome?.map(Arc::new);
        emit(Event::JobEnded(record.clone()));
        Ok(match (record, job.start) {
            (None, _) => JobOutcome::Stopped,
            (Some(record), JobStart::UpToDate(_)) => JobOutcome::UpToDate(record),
            (Some(record), _) => JobOutcome::Done(record),
        })
    }
}
