//! The thread that keeps the window and the results folder in step, in both directions.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use egui::Context;
use nilas_session::{Export, Ledger, Result, ResultsFolder, Selection, Stamp};

use super::Collection;
use crate::background::{Postbox, postbox};

/// Between looks at the folder, which another process may be filling. A look that finds nothing wakes nobody.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);

pub enum Order {
    /// With the count of the user's edits so far.
    Store(Selection, u64),
    Export(Export),
    /// Off during the window's own run, whose events tell sooner what is new.
    Follow(bool),
}

pub enum Report {
    /// With the count of the user's edits that the folder had by then.
    Read(Box<Collection>, u64),
    Exported(PathBuf),
    Fault(String),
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
    seen: Option<Vec<Option<Stamp>>>,
}

impl Keeper {
    pub fn start(context: &Context, folder: ResultsFolder, follows: bool) -> Self {
        let ((postbox, reports), (orders, inbox)) = (postbox(context), mpsc::channel());
        let worker = Worker { folder: folder.clone(), postbox, follows, edits: 0, seen: None };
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
        self.order(Order::Follow(false));
        if let Some((orders, thread)) = self.thread.take() {
            drop(orders);
            thread.join().ok();
        }
    }
}

impl Worker {
    fn run(mut self, inbox: &Receiver<Order>) {
        let mut orders = Vec::new();
        loop {
            orders.extend(inbox.try_iter());
            let last_store = orders.iter().rposition(|order| matches!(order, Order::Store(..)));
            let is_idle = orders.is_empty();
            for (index, order) in orders.drain(..).enumerate() {
                if !matches!(order, Order::Store(..)) || Some(index) == last_store {
                    let outcome = self.obey(order);
                    self.report_fault(outcome);
                }
            }
            if is_idle {
                let outcome = self.look();
                self.report_fault(outcome);
            }
            match inbox.recv_timeout(LOOK_INTERVAL) {
                Ok(order) => orders.push(order),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn obey(&mut self, order: Order) -> Result<()> {
        match order {
            Order::Store(selection, edits) => {
                selection.store(&self.folder)?;
                self.edits = edits;
            }
            Order::Export(export) => self.postbox.send(Report::Exported(export.write(&self.folder)?)),
            Order::Follow(follows) => self.follows = follows,
        }
        Ok(())
    }

    fn look(&mut self) -> Result<()> {
        let stamps = self.follows.then(|| self.folder.stamps());
        if stamps.is_some() && stamps != self.seen {
            self.seen = stamps;
            self.postbox.send(Report::Read(Box::new(Collection::new(&Ledger::read(&self.folder)?)), self.edits));
        }
        Ok(())
    }

    fn report_fault(&self, outcome: Result<()>) {
        outcome.unwrap_or_else(|error| self.postbox.send(Report::Fault(error.to_string())));
    }
}
