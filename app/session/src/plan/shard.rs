//! One batch shared among several processes, and keeping any other run out of their folder.
//!
//! Shards take turns to start. One that finds the models missing learns them in its turn, from the inputs that one run
//! would learn them from. So no shard depends on another having started, or on its staying alive.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::{Context, Plan};
use crate::folder::{Lease, Manifest};
use crate::{Error, Fingerprint, Ledger, ModelKind, Request, Result, ResultsFolder, Settings, Stage};

/// The roles of leases. A shard's starts with the last.
const WHOLE_RUN: &str = "run";
const TURN: &str = "turn";
const SHARD: &str = "shard";

/// Every `count`th input by path, from the `number`th on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 1.
    number: usize,
    count: usize,
}

/// What a session does of its batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Whole,
    /// The least that gives the models. No shard is at work meanwhile.
    Models,
    /// Beside other shards, and so learning nothing.
    Share,
}

/// A shard's hold on the folder, from before its plan is made.
pub(super) struct Admission {
    turn: Lease,
    lease: Lease,
    /// No other shard is at work, and none can start during this one's turn.
    is_alone: bool,
}

impl Shard {
    /// Waits for this shard's turn, and plans its share or, if [`Plan::only_learns`], what must come before it.
    pub fn plan_first(self, request: &Request) -> Result<Plan> {
        self.plan(request, true)
    }

    /// For after a plan that only learns.
    pub fn plan_share(self, request: &Request) -> Result<Plan> {
        self.plan(request, false)
    }

    fn plan(self, request: &Request, may_learn: bool) -> Result<Plan> {
        let folder = ResultsFolder::at(&request.working_folder.absolute(&request.out));
        let turn = Lease::wait_for(&folder, TURN)?;
        let mut plan = Plan::new(request)?;
        let batch = self.batch(request, &plan)?;
        if Lease::is_held(&folder, |role| role.starts_with(SHARD) && !role.ends_with(&format!("-{batch}")))? {
            let cause = "shards with other inputs, other settings or another count are at work on it";
            return Err(Error::invalid(folder.path(), cause));
        }
        let is_alone = !Lease::is_held(&folder, |role| role.starts_with(SHARD))?;
        let learns = may_learn
            && is_alone
            && plan.to_do > 0
            && [ModelKind::Denoiser, ModelKind::Picker].into_iter().any(|kind| plan.context.lacks(kind));
        let own = format!("{SHARD}-{}-{batch}", self.number);
        let lease = Lease::take(&folder, &own, |role| role == WHOLE_RUN || role == own)?;

        plan.admission = Some(Admission { turn, lease, is_alone });
        plan.manifest.sharded_batch = Some(batch);
        Arc::get_mut(&mut plan.context).expect("no session has it yet").part =
            if learns { Part::Models } else { Part::Share };
        if !learns {
            self.narrow(&mut plan, &Manifest::read(&folder)?);
        }
        Ok(plan)
    }

    /// What shards must agree on. Their machines may differ.
    fn batch(self, request: &Request, plan: &Plan) -> Result<Fingerprint> {
        let settings = Settings { device: None, threads: None, gpu_memory: None, ..request.settings.flattened()? };
        let inputs: BTreeSet<_> = plan.inputs.iter().map(|path| path.to_string_lossy()).collect();
        Ok(Fingerprint::of(&(self.count, settings, inputs)))
    }

    fn narrow(self, plan: &mut Plan, earlier: &Manifest) {
        let all: BTreeSet<_> = plan.inputs.drain().collect();
        plan.inputs = all.into_iter().skip(self.number - 1).step_by(self.count).collect();
        plan.jobs.retain(|job| plan.inputs.contains(&job.input.path));
        let refused = plan.manifest.refused.iter().filter(|it| plan.inputs.contains(&it.input));
        plan.refused = refused.map(|it| it.cause.clone()).collect();
        plan.to_do = plan.jobs.len();
        plan.up_to_date = plan.inputs.len() - plan.to_do - plan.refused.len();

        // Shards that started earlier write records with their own run's number, and those must count.
        if earlier.sharded_batch == plan.manifest.sharded_batch {
            let runs: HashMap<_, _> = earlier.queued.iter().map(|it| (&it.name, it.run)).collect();
            for queued in plan.manifest.queued.iter_mut().filter(|it| !plan.inputs.contains(&it.input)) {
                queued.run = runs.get(&queued.name).copied().unwrap_or(queued.run);
            }
        }
    }
}

impl Plan {
    /// Whether its session ends once the models are there.
    pub fn only_learns(&self) -> bool {
        self.context.part == Part::Models
    }

    /// Prepares the folder, and gives the leases that the session must hold to its end.
    pub(crate) fn enter_folder(&mut self) -> Result<(Ledger, Vec<Lease>)> {
        let Some(Admission { turn, lease, is_alone }) = self.admission.take() else {
            let folder = &self.context.folder;
            let lease = Lease::take(folder, WHOLE_RUN, |_| true)?;
            if Manifest::read(folder)?.run >= self.context.run {
                return Err(Error::invalid(folder.path(), "another run has just changed it: start again"));
            }
            folder.clear_leftovers();
            return Ok((self.prepare_folder()?, vec![lease]));
        };
        if is_alone {
            self.context.folder.clear_leftovers();
        }
        Ok((self.prepare_folder()?, if self.only_learns() { vec![lease, turn] } else { vec![lease] }))
    }
}

impl Context {
    pub fn lacks(&self, kind: ModelKind) -> bool {
        match kind {
            ModelKind::Denoiser => self.until() >= Stage::Denoise && self.models.denoiser.get().is_none(),
            ModelKind::Picker => {
                self.until() >= Stage::Pick && self.coordinates.is_none() && self.models.picker.get().is_none()
            }
        }
    }

    /// To be held while writing the lists, which other shards write too.
    pub fn wait_for_turn(&self) -> Result<Option<Lease>> {
        (self.part == Part::Share).then(|| Lease::wait_for(&self.folder, TURN)).transpose()
    }

    /// To be held while saving a gain reference.
    pub fn wait_for_gain_files(&self) -> Result<Option<Lease>> {
        (self.part == Part::Share).then(|| Lease::wait_for(&self.folder, "gain")).transpose()
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.trim().parse().ok().zip(n.trim().parse().ok()));
        match numbers {
            Some((number, count)) if (1..=count).contains(&number) => Ok(Self { number, count }),
            _ => Err("expected I/N with I from 1 to N, such as 2/8".to_owned()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.number, self.count)
    }
}
