//! The jobs that wait to be read.

use crossbeam_channel::{Receiver, Sender, select_biased, unbounded};

use crate::plan::Job;

/// The reader's end.
pub(super) struct Backlog {
    returning: Receiver<Job>,
    fresh: Receiver<Job>,
}

/// The coordinator's end. A job that comes after the reader has stopped stays pending.
pub(super) struct Intake {
    returning: Sender<Job>,
    fresh: Sender<Job>,
    /// Sent, and not yet heard of again.
    under_way: usize,
}

pub(super) fn open() -> (Intake, Backlog) {
    let ((to_returning, returning), (to_fresh, fresh)) = (unbounded(), unbounded());
    (Intake { returning: to_returning, fresh: to_fresh, under_way: 0 }, Backlog { returning, fresh })
}

impl Backlog {
    pub fn waiting(&self) -> usize {
        self.returning.len() + self.fresh.len()
    }

    /// Waits for a job. `None` once the intake has been dropped.
    pub fn next(&self) -> Option<Job> {
        select_biased! {
            recv(self.returning) -> job => job.ok(),
            recv(self.fresh) -> job => job.ok(),
        }
    }
}

impl Intake {
    pub fn add(&mut self, job: Job) {
        self.under_way += 1;
        self.fresh.send(job).ok();
    }

    /// For a job that has had a turn. It goes ahead of those that have had none.
    pub fn send_again(&mut self, job: Job) {
        self.under_way += 1;
        self.returning.send(job).ok();
    }

    pub fn count_return(&mut self) {
        self.under_way -= 1;
    }

    pub fn under_way(&self) -> usize {
        self.under_way
    }
}
