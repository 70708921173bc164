//! A session's events, as a bar on a terminal and as plain lines anywhere else.

use std::collections::HashSet;
use std::io::IsTerminal;

use indicatif::{ProgressBar, ProgressStyle};
use nilas_session::{Event, Figure, ItemStatus, Plan, Progress as State, Selection, Throughput};

use crate::output::{complain, say};

/// A trait of the camera, such as a blank first frame, would otherwise be told once for every movie.
const MOST_NOTES: usize = 10;

pub struct Progress {
    /// Made at the first event, as the session may yet fail to start.
    bar: Option<ProgressBar>,
    to_do: usize,
    finished: usize,
    notes_shown: usize,
    /// These have been told of the whole run, and are not told again of each input.
    warnings: HashSet<String>,
    rates: String,
    selection: Selection,
}

impl Progress {
    pub fn new(plan: &Plan) -> Self {
        let (warnings, selection) = (plan.warnings.iter().cloned().collect(), plan.selection.clone());
        Self { bar: None, to_do: plan.to_do, finished: 0, notes_shown: 0, warnings, rates: String::new(), selection }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::DeviceReady(info) => {
                self.above_bar(say, &format!("Using {}: {} ({}).", info.id, info.name, info.backend))
            }
            Event::Started { .. } => self.begin_bar(),
            Event::Throughput(devices) => self.rates = devices.iter().map(rate).collect::<Vec<_>>().join(", "),
            Event::Finished(record) => self.finish(&ItemStatus::new(record.item(), &self.selection)),
            Event::Warning(text) => {
                self.above_bar(complain, &format!("warning: {text}"));
                self.warnings.insert(text);
            }
            Event::Ended => self.bar.take().iter().for_each(ProgressBar::finish_and_clear),
        }
    }

    fn begin_bar(&mut self) {
        if self.bar.is_none() && std::io::stdout().is_terminal() && std::io::stderr().is_terminal() {
            let style =
                ProgressStyle::with_template("{bar:30} {pos}/{len}  {wide_msg}").expect("the template is valid");
            let bar = ProgressBar::new(self.to_do as u64).with_style(style).with_position(self.finished as u64);
            self.bar.insert(bar).tick();
        }
    }

    fn finish(&mut self, item: &ItemStatus) {
        self.finished += 1;
        if let Some(bar) = &self.bar {
            bar.set_position(self.finished as u64);
            bar.set_message(format!("{:#} left  {}", indicatif::HumanDuration(bar.eta()), self.rates));
        }
        let count = format!("[{}/{}]", self.finished, self.to_do);
        match (item.state, &item.reason) {
            (State::Failed, Some(cause)) => self.above_bar(complain, &format!("{count} failed: {cause}")),
            (_, Some(reason)) => self.above_bar(say, &format!("{count} {}: rejected, {reason}", item.input)),
            _ if self.bar.is_none() => say(&format!("{count} {}: {}  ({})", item.input, headline(item), self.rates)),
            _ => {}
        }
        for note in item.notes.iter().filter(|note| !self.warnings.contains(*note)) {
            self.notes_shown += 1;
            if self.notes_shown <= MOST_NOTES {
                self.above_bar(complain, &format!("warning: {}: {note}", item.input));
            } else if self.notes_shown == MOST_NOTES + 1 {
                self.above_bar(complain, "warning: more notes on single inputs are in `nilas status --json`");
            }
        }
    }

    fn above_bar(&self, print: fn(&str), text: &str) {
        match &self.bar {
            Some(bar) => bar.suspend(|| print(text)),
            None => print(text),
        }
    }
}

fn rate(device: &Throughput) -> String {
    format!("{} {:.0} movies/h", device.id, device.movies_per_hour())
}

fn headline(item: &ItemStatus) -> String {
    let show = |figure: &Figure| Some(format!("{figure} {}", figure.show(*item.figures.get(figure)?)));
    let figures: Vec<_> = [Figure::Drift, Figure::Defocus, Figure::CtfFit].iter().filter_map(show).collect();
    if figures.is_empty() { "done".to_owned() } else { figures.join(", ") }
}
