//! One input on its way through the threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Instant, SystemTime};

use super::sorter::Sorted;
use super::{Command, Event, Shared};
use crate::models::Learned;
use crate::plan::Job;
use crate::watch::Look;
use crate::{Error, ModelKind, Record, Result, Work};

/// What the coordinator hears.
pub(super) enum Report {
    Command(Command),
    /// To be passed on.
    Event(Event),
    DeviceEnded(String),
    Looked(Result<Box<Look>>),
    Done(Job, Record),
    /// The id is empty if no device had taken it yet.
    Failed {
        job: Job,
        device_id: String,
        error: Error,
    },
    Learned {
        kind: ModelKind,
        device_id: String,
        outcome: Result<Option<Learned>>,
    },
    Sorted {
        is_update: bool,
        outcome: Result<Sorted>,
    },
}

pub(super) struct Task<T> {
    pub job: Job,
    pub work: Work,
    pub payload: T,
}

impl Task<()> {
    pub fn begin(job: Job) -> Self {
        Self { job, work: Work { started_unix_s: unix_seconds(), ..Work::default() }, payload: () }
    }
}

impl<T> Task<T> {
    /// Takes one step. An error, or a panic, is reported and ends this task alone.
    pub fn step<U>(self, shared: &Shared, step: impl FnOnce(&Job, &mut Work, T) -> Result<U>) -> Option<Task<U>> {
        let Self { job, mut work, payload } = self;
        match without_panic(|| step(&job, &mut work, payload)) {
            Ok(payload) => Some(Task { job, work, payload }),
            Err(error) => {
                shared.report(Report::Failed { job, device_id: work.device_id, error });
                None
            }
        }
    }
}

pub(super) fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::Panic(text.unwrap_or("a panic").to_owned()))
    })
}

/// Adds the time that `work` takes to `seconds`.
pub(super) fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *seconds += start.elapsed().as_secs_f64();
    result
}

pub(super) fn unix_seconds() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_with_its_message() {
        let frame = 7;
        let error = without_panic::<()>(|| panic!("frame {frame} is odd")).unwrap_err();
        assert!(error.to_string().ends_with("frame 7 is odd"));
    }
}
