//! How far a results folder has come. The field names are those of `nilas status --json`.

use std::collections::BTreeMap;
use std::path::Path;

use nilas_stages::pick::DiameterSource;
use serde::Serialize;

use crate::{Figure, Item, Ledger, Result, ResultsFolder, Selection, State, Throughput, Times};

#[derive(Clone, Debug, Serialize)]
pub struct Status {
    pub done: usize,
    pub failed: usize,
    pub pending: usize,
    /// Of those that are done.
    pub accepted: usize,
    /// In the accepted micrographs. `None` if none has been picked.
    pub particles: Option<usize>,
    /// In Å, as the first micrograph that has been picked has it.
    pub diameter: Option<f64>,
    pub diameter_source: Option<DiameterSource>,
    pub items: Vec<ItemStatus>,
    pub devices: Vec<DeviceStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Progress {
    Done,
    Failed,
    Pending,
}

#[derive(Clone, Debug, Serialize)]
pub struct ItemStatus {
    pub name: String,
    pub input: String,
    pub state: Progress,
    pub accepted: bool,
    /// Why it failed or was rejected.
    pub reason: Option<String>,
    pub notes: Vec<String>,
    pub figures: BTreeMap<Figure, f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct DeviceStatus {
    pub id: String,
    pub name: String,
    pub movies: usize,
    pub movies_per_hour: f64,
    /// Summed over its movies.
    pub times: Times,
}

impl Status {
    pub fn read(path: &Path) -> Result<Self> {
        let ledger = Ledger::read(&ResultsFolder::open(path)?)?;
        Ok(Self::new(ledger.items().into_iter(), &ledger.selection, &ledger.throughput()))
    }

    pub(crate) fn new<'a>(items: impl Iterator<Item = Item<'a>>, selection: &Selection, rates: &[Throughput]) -> Self {
        let items: Vec<_> = items.collect();
        let picks =
            items.iter().find_map(|item| if let State::Done(it) = item.state { it.picks.as_ref() } else { None });
        let items: Vec<_> = items.into_iter().map(|item| ItemStatus::new(item, selection)).collect();
        let particles = items.iter().filter(|it| it.accepted).filter_map(|it| it.figures.get(&Figure::Particles));
        let count = |state| items.iter().filter(|item| item.state == state).count();
        let device = |rate: &Throughput| DeviceStatus {
            id: rate.id.clone(),
            name: rate.name.clone(),
            movies: rate.movies,
            movies_per_hour: rate.movies_per_hour(),
            times: rate.times,
        };
        Self {
            done: count(Progress::Done),
            failed: count(Progress::Failed),
            pending: count(Progress::Pending),
            accepted: items.iter().filter(|item| item.accepted).count(),
            particles: picks.map(|_| particles.sum::<f64>() as usize),
            diameter: picks.map(|picks| picks.diameter_a),
            diameter_source: picks.map(|picks| picks.diameter_source),
            devices: rates.iter().map(device).collect(),
            items,
        }
    }
}

impl ItemStatus {
    pub fn new(item: Item<'_>, selection: &Selection) -> Self {
        let (state, reason, results) = match item.state {
            State::Pending => (Progress::Pending, None, None),
            State::Failed(cause) => (Progress::Failed, Some(cause.to_owned()), None),
            State::Done(results) => {
                let is_pending = results.is_waiting || selection.has_changed_picks(item.name, results);
                let state = if is_pending { Progress::Pending } else { Progress::Done };
                (state, selection.rejection(item.name, results), Some(results))
            }
        };
        Self {
            name: item.name.to_owned(),
            input: item.input.display().to_string(),
            state,
            accepted: state == Progress::Done && reason.is_none(),
            reason,
            notes: results.map(|results| results.all_notes().cloned().collect()).unwrap_or_default(),
            figures: Figure::ALL.into_iter().filter_map(|figure| Some((figure, figure.of(results?)?))).collect(),
        }
    }
}
