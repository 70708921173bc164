//! The thread that keeps the window and the results folder in step, in both directions.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use egui::Context;
use nilas_session::{Export, Exported, Ledger, Result, ResultsFolder, Selection, Stamp};

use super::{Collection, Fault};
use crate::background::{Postbox, postbox};

/// Between looks at the folder, which another process may be filling. A look that finds nothing wakes nobody.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);

pub enum Order {
    Edit(Box<Edit>),
    Export(Export),
    /// Off during the window's own run, whose events tell sooner what is new. The selection is always followed.
    Follow(bool),
}

/// What the user has done to the selection. Only the difference is stored, as `nilas select` may be at work too.
pub struct Edit {
    pub before: Selection,
    pub after: Selection,
    /// Of the user's edits so far.
    pub count: u64,
}

pub enum Report {
    /// These two come with the count of the user's edits that the folder had by then.
    Read(Box<Collection>, u64),
    Selection(Selection, u64),
    Exported(Exported),
    /// What could not be done, and why.
    Fault(Fault),
}

pub struct Keeper {
    pub folder: ResultsFolder,
    pub reports: Receiver<Report>,
    thread: Option<(Sender<Order>, JoinHandle<()>)>,
}

struct Worker {
    folder: ResultsFolder,
    postbox: Postbox<Report>,
    follows: bool,
    edits: u64,
    unstored: Vec<Edit>,
    seen: Option<Vec<Option<Stamp>>>,
}

impl Keeper {
    pub fn start(context: &Context, folder: ResultsFolder, follows: bool) -> Self {
        let ((postbox, reports), (orders, inbox)) = (postbox(context), mpsc::channel());
        let worker = Worker { folder: folder.clone(), postbox, follows, edits: 0, unstored: Vec::new(), seen: None };
        Self { folder, reports, thread: Some((orders, std::thread::spawn(move || worker.run(&inbox)))) }
    }

    pub fn order(&self, order: Order) {
        if let Some((orders, _)) = &self.thread {
            orders.send(order).ok();
        }
    }
}

/// Waits for what has been ordered, so that closing the window loses no rejection.
impl Drop for Keeper {
    fn drop(&mut self) {
        if let Some((orders, thread)) = self.thread.take() {
            drop(orders);
            thread.join().ok();
        }
    }
}

impl Worker {
    fn run(mut self, inbox: &Receiver<Order>) {
        let mut first = inbox.recv_timeout(Duration::ZERO);
        loop {
            match first {
                Ok(order) => self.obey([order].into_iter().chain(inbox.try_iter()).collect()),
                Err(RecvTimeoutError::Timeout) => self.attempt("The results folder could not be read", Self::look),
                Err(RecvTimeoutError::Disconnected) => return,
            }
            first = inbox.recv_timeout(LOOK_INTERVAL);
        }
    }

    /// The edits that have piled up are stored in one go, as the lists of a large folder take a second to write.
    fn obey(&mut self, orders: Vec<Order>) {
        let mut exports = Vec::new();
        for order in orders {
            match order {
                Order::Edit(edit) => self.unstored.push(*edit),
                Order::Export(export) => exports.push(export),
                Order::Follow(follows) => (self.follows, self.seen) = (follows, None),
            }
        }
        self.attempt("The selection could not be stored", Self::store);
        // An export would otherwise hold micrographs that the window shows as rejected.
        exports.retain(|_| self.unstored.is_empty());
        for export in exports {
            self.attempt("The export failed", |this| {
                export.write(&this.folder, &Ledger::read(&this.folder)?).map(|it| this.send(Report::Exported(it)))
            });
        }
    }

    /// Edits that cannot be stored are tried again with the next order.
    fn store(&mut self) -> Result<()> {
        let Some(count) = self.unstored.last().map(|edit| edit.count) else { return Ok(()) };
        let mut selection = Selection::read(&self.folder)?;
        self.unstored.iter().for_each(|edit| selection.merge(&edit.before, &edit.after));
        selection.store(&self.folder)?;
        (self.edits, self.unstored) = (count, Vec::new());
        Ok(())
    }

    fn look(&mut self) -> Result<()> {
        let stamps = Some(self.folder.stamps());
        if stamps != self.seen {
            self.seen = stamps;
            self.send(match self.follows {
                true => Report::Read(Box::new(Collection::new(&Ledger::read(&self.folder)?)), self.edits),
                false => Report::Selection(Selection::read(&self.folder)?, self.edits),
            });
        }
        Ok(())
    }

    fn attempt(&mut self, heading: &'static str, action: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = action(self) {
            self.send(Report::Fault(Fault { heading, cause: error.to_string() }));
        }
    }

    fn send(&self, report: Report) {
        self.postbox.send(report);
    }
}
