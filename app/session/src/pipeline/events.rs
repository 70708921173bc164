//! All that passes between a running session and whoever drives it.

use std::sync::Arc;

use nilas_kernels::DeviceInfo;

use crate::{Error, Record, Status, Throughput};

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Takes no new input until `Resume`. Inputs that are being worked on are finished, here and below.
    Pause,
    Resume,
    Stop,
    /// A device that the run has not used yet is opened. With every device off, the run waits.
    Switch {
        device_id: String,
        on: bool,
    },
}

#[derive(Clone, Debug)]
pub enum Event {
    DeviceReady(DeviceInfo),
    Started {
        name: String,
        device_id: String,
    },
    /// An input is done or has failed, and its record is on the disk.
    Finished(Arc<Record>),
    /// Of this run so far.
    Throughput(Vec<Throughput>),
    /// The work goes on in a lesser way. Each text comes once.
    Warning(String),
    /// The last event: [`super::Session::wait`] now returns at once.
    Ended,
}

#[derive(Debug)]
pub struct Ending {
    /// Of this run's inputs, those that were up to date among them, and of this run's devices.
    pub status: Status,
    /// What ended the run early or kept it from writing its lists, such as a full disk.
    pub fault: Option<Error>,
}
