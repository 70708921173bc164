//! The inputs of a results folder as rows, with what the pages count and plot.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use nilas_session::{Figure, Ledger, Outcome, Record, Results, Selection};

const FIGURES: usize = Figure::ALL.len();

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Accepted,
    Rejected,
    Failed,
    Waiting,
}

impl Verdict {
    pub const ALL: [Self; 4] = [Self::Accepted, Self::Rejected, Self::Failed, Self::Waiting];
}

pub struct Row {
    pub name: String,
    /// `None` while it waits.
    pub record: Option<Arc<Record>>,
    pub verdict: Verdict,
    figures: [Option<f64>; FIGURES],
}

impl Row {
    fn new(name: &str, record: Option<Arc<Record>>, selection: &Selection) -> Self {
        let mut figures = [None; FIGURES];
        if let Some(results) = record.as_ref().and_then(|record| record.results()) {
            Figure::ALL.into_iter().for_each(|figure| figures[figure as usize] = figure.of(results));
        }
        let mut row = Self { name: name.to_owned(), record, verdict: Verdict::Waiting, figures };
        row.judge(selection);
        row
    }

    fn judge(&mut self, selection: &Selection) {
        self.verdict = match self.record.as_ref().map(|record| record.results()) {
            None => Verdict::Waiting,
            Some(None) => Verdict::Failed,
            Some(Some(results)) if selection.accepts(&self.name, results) => Verdict::Accepted,
            Some(Some(_)) => Verdict::Rejected,
        };
    }

    pub fn results(&self) -> Option<&Results> {
        self.record.as_ref()?.results()
    }

    pub fn figure(&self, figure: Figure) -> Option<f64> {
        self.figures[figure as usize]
    }

    /// Without its folders.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    /// Why it failed or is rejected.
    pub fn reason(&self, selection: &Selection) -> Option<String> {
        match &self.record.as_ref()?.outcome {
            Outcome::Failed(cause) => Some(cause.clone()),
            Outcome::Done(results) => selection.rejection(&self.name, results),
        }
    }
}

/// One figure of every micrograph that has it.
#[derive(Default)]
pub struct Series {
    /// In the order of collection.
    pub points: Vec<Point>,
    pub median: Option<f64>,
    pub least: f64,
    pub most: f64,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub row: usize,
    /// Among all micrographs, counted from 1.
    pub place: usize,
    pub value: f64,
}

#[derive(Default)]
pub struct Collection {
    /// By name.
    rows: Vec<Row>,
    selection: Selection,
    /// These change whenever a row's results, or its verdict, may have.
    pub results_revision: u64,
    pub verdicts_revision: u64,
    counts: [usize; 4],
    verdicts: Vec<Verdict>,
    /// The rows that are done, each after the time at which its file was written.
    timeline: Vec<(u64, usize)>,
    series: [OnceCell<Series>; FIGURES],
}

impl Collection {
    pub fn new(ledger: &Ledger) -> Self {
        let rows = ledger.entries().into_iter().map(|(name, record)| Row::new(name, record, &ledger.selection));
        let mut collection = Self { rows: rows.collect(), selection: ledger.selection.clone(), ..Self::default() };
        collection.rebuild_timeline();
        collection.note_new_results();
        for figure in Figure::ALL {
            collection.series(figure);
        }
        collection
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Those of the rows, side by side for the plots, which look at all of them in every frame.
    pub fn verdicts(&self) -> &[Verdict] {
        &self.verdicts
    }

    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.counts[verdict as usize]
    }

    pub fn done(&self) -> usize {
        self.timeline.len()
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        Some(self.first_from(name)).filter(|&index| self.rows.get(index).is_some_and(|row| row.name == name))
    }

    fn first_from(&self, name: &str) -> usize {
        self.rows.partition_point(|row| row.name.as_str() < name)
    }

    pub fn series(&self, figure: Figure) -> &Series {
        self.series[figure as usize].get_or_init(|| {
            let point = |(place, &(_, row)): (usize, &(u64, usize))| {
                Some(Point { row, place, value: self.rows[row].figure(figure)? })
            };
            Series::new((1..).zip(&self.timeline).filter_map(point).collect())
        })
    }

    pub fn add(&mut self, record: Arc<Record>) {
        let row = Row::new(&record.name, Some(record.clone()), &self.selection);
        if let Some(index) = self.index_of(&record.name) {
            self.timeline.retain(|&(_, row)| row != index);
            if let Some(entry) = written_at(&row).map(|time| (time, index)) {
                self.timeline.insert(self.timeline.partition_point(|earlier| *earlier < entry), entry);
            }
            self.rows[index] = row;
        } else {
            self.rows.insert(self.first_from(&record.name), row);
            self.rebuild_timeline();
        }
        self.note_new_results();
    }

    pub fn select(&mut self, selection: Selection) {
        self.rows.iter_mut().for_each(|row| row.judge(&selection));
        self.selection = selection;
        self.note_new_verdicts();
    }

    fn rebuild_timeline(&mut self) {
        self.timeline =
            self.rows.iter().enumerate().filter_map(|(index, row)| Some((written_at(row)?, index))).collect();
        self.timeline.sort_unstable();
    }

    fn note_new_results(&mut self) {
        self.series = Default::default();
        self.results_revision = next_revision();
        self.note_new_verdicts();
    }

    fn note_new_verdicts(&mut self) {
        self.verdicts = self.rows.iter().map(|row| row.verdict).collect();
        self.counts = Verdict::ALL.map(|verdict| self.verdicts.iter().filter(|&&it| it == verdict).count());
        self.verdicts_revision = next_revision();
    }
}

impl Series {
    fn new(points: Vec<Point>) -> Self {
        let mut values: Vec<_> = points.iter().map(|point| point.value).collect();
        let middle = values.len() / 2;
        Self {
            median: (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1),
            least: values.iter().copied().fold(f64::INFINITY, f64::min),
            most: values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            points,
        }
    }
}

fn written_at(row: &Row) -> Option<u64> {
    Some(row.results()?.survey.stamp.modified_unix_us)
}

/// Never the same for two collections, so that a view cannot mistake one that was read again for the old one.
fn next_revision() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(1);
    LAST.fetch_add(1, Ordering::Relaxed)
}
