//! What is open in the window: inputs, settings, the results folder and the run that fills it.

mod collection;
mod form;
mod keeper;
mod opening;
mod row;
mod run;

pub use collection::{Collection, Point, Series};
use egui::Context;
pub use form::{Form, Origin};
use keeper::{Edit, Keeper, Order, Report};
use nilas_session::{Event, Export, Exported, ResultsFolder, Selection};
pub use opening::{Opened, Opener, Opening};
pub use row::{Row, Verdict};
use run::{Beginning, News};
pub use run::{Phase, Run};

/// One line for the foot of the window.
pub enum Notice {
    Done(String),
    Fault(String),
}

pub struct Fault {
    pub heading: &'static str,
    pub cause: String,
}

impl Fault {
    fn notice(&self) -> Notice {
        Notice::Fault(format!("{}: {}", self.heading, self.cause))
    }
}

pub struct Project {
    pub form: Form,
    pub collection: Collection,
    pub run: Option<Run>,
    /// Of the latest run.
    pub warnings: Vec<String>,
    /// The latest since then.
    pub fault: Option<Fault>,
    /// Until the folder has been read for the first time.
    pub is_loading: bool,
    keeper: Option<Keeper>,
    /// Counts the changes to the selection.
    edits: u64,
    /// The selection before the changes that the keeper has not heard of yet.
    before_edits: Option<Selection>,
}

impl Project {
    pub fn new(context: &Context, Opened { request, folder, origin }: Opened) -> Self {
        let mut project = Self {
            form: Form::new(request, origin),
            collection: Collection::default(),
            run: None,
            warnings: Vec::new(),
            fault: None,
            is_loading: folder.is_some(),
            keeper: folder.map(|folder| Keeper::start(context, folder, true)),
            edits: 0,
            before_edits: None,
        };
        if origin == Origin::Demo {
            project.start(context);
        }
        project
    }

    /// `None` until a run has made it.
    pub fn folder(&self) -> Option<&ResultsFolder> {
        self.keeper.as_ref().map(|keeper| &keeper.folder)
    }

    pub fn start(&mut self, context: &Context) {
        if let (None, Ok(request)) = (&self.run, self.form.request()) {
            (self.run, self.fault) = (Some(Run::start(context, request.clone())), None);
            self.order(Order::Follow(false));
        }
    }

    pub fn change_selection(&mut self, change: impl FnOnce(&mut Selection)) {
        let mut selection = self.collection.selection().clone();
        change(&mut selection);
        if selection != *self.collection.selection() {
            self.before_edits.get_or_insert_with(|| self.collection.selection().clone());
            self.collection.select(selection);
            self.edits += 1;
        }
    }

    /// Rejects a micrograph that is accepted, and the other way round.
    pub fn flip_verdict(&mut self, index: usize) {
        let Some(record) = self.collection.rows()[index].record.clone() else { return };
        if let Some(results) = record.results() {
            self.change_selection(|it| it.choose(&record.name, results, !it.accepts(&record.name, results)));
        }
    }

    /// Called when no limit is being dragged, so that the lists are not written for every step of the way.
    pub fn store_selection(&mut self) {
        if let Some(before) = self.before_edits.take() {
            let edit = Edit { before, after: self.collection.selection().clone(), count: self.edits };
            self.order(Order::Edit(Box::new(edit)));
        }
    }

    pub fn export(&mut self, export: Export) {
        self.store_selection();
        self.order(Order::Export(export));
    }

    /// Takes in what the other threads have to tell.
    pub fn poll(&mut self, context: &Context) -> Option<Notice> {
        let mut notice = None;
        while let Some(news) = self.run.as_ref().and_then(Run::next_news) {
            notice = self.hear_run(context, news).or(notice);
        }
        while let Some(report) = self.keeper.as_ref().and_then(|keeper| keeper.reports.try_recv().ok()) {
            notice = self.hear_keeper(report).or(notice);
        }
        notice
    }

    fn hear_run(&mut self, context: &Context, news: News) -> Option<Notice> {
        let run = self.run.as_mut()?;
        match news {
            News::Begun(beginning) => self.begin(context, *beginning),
            News::Event(event) => {
                run.hear(&event);
                match event {
                    Event::Advanced(record) | Event::Finished(record) => self.collection.add(record),
                    Event::Warning(text) => self.warnings.push(text),
                    _ => {}
                }
            }
            News::Memory(bytes) => run.memory_bytes = bytes.into_iter().collect(),
            News::Ended(fault) => return Some(self.end(fault)),
        }
        None
    }

    fn begin(&mut self, context: &Context, Beginning { controller, folder, collection, to_do, warnings }: Beginning) {
        self.run.as_mut().expect("the news is of a run").begin(controller, to_do);
        self.keeper.get_or_insert_with(|| Keeper::start(context, folder, false));
        self.warnings = warnings;
        // The run has written the selection as it found it, which may have been before our last edit arrived.
        if self.edits > 0 {
            (self.before_edits, self.edits) = (Some(collection.selection().clone()), self.edits + 1);
        }
        self.adopt(collection, self.edits == 0);
        // From here on the folder has the limits, and the next run must not set them back.
        self.form.set("accept", String::new());
    }

    fn end(&mut self, fault: Option<String>) -> Notice {
        let run = self.run.take().expect("the news is of a run");
        let Run { to_do, finished, .. } = run;
        let heading = if run.has_begun() { "The run ended early" } else { "The run could not start" };
        self.order(Order::Follow(true));
        self.form.revise();
        self.fault = fault.map(|cause| Fault { heading, cause });
        match &self.fault {
            Some(fault) => fault.notice(),
            None if finished < to_do => Notice::Done("Stopped. Start goes on from here.".to_owned()),
            None if to_do == 0 => Notice::Done("Everything is up to date.".to_owned()),
            None => Notice::Done("Finished.".to_owned()),
        }
    }

    fn hear_keeper(&mut self, report: Report) -> Option<Notice> {
        match report {
            Report::Read(_, _) if self.run.is_some() && !self.is_loading => None,
            Report::Read(collection, edits) => {
                self.adopt(*collection, edits == self.edits);
                None
            }
            Report::Selection(selection, edits) => {
                if edits == self.edits && selection != *self.collection.selection() {
                    self.collection.select(selection);
                }
                None
            }
            Report::Exported(Exported { path, warnings }) => {
                let hint = if warnings.is_empty() { "" } else { ", with warnings in its README.txt" };
                Some(Notice::Done(format!("Saved {}{hint}", path.display())))
            }
            Report::Fault(fault) => {
                self.is_loading = false;
                Some(self.fault.insert(fault).notice())
            }
        }
    }

    fn adopt(&mut self, mut collection: Collection, with_its_selection: bool) {
        if !with_its_selection {
            collection.select(self.collection.selection().clone());
        }
        self.is_loading = false;
        let old = std::mem::replace(&mut self.collection, collection);
        // Freeing tens of thousands of records takes longer than a frame.
        std::thread::spawn(move || drop(old));
    }

    fn order(&self, order: Order) {
        if let Some(keeper) = &self.keeper {
            keeper.order(order);
        }
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.store_selection();
    }
}
