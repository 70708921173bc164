//! Which results of earlier runs still hold.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::{Context, Job};
use crate::folder::{Manifest, Queued};
use crate::{Output, Recipe, Record, Results, Stage, Stamp, Survey};

type Records = BTreeMap<String, Arc<Record>>;

pub(super) fn recall_models(context: &Context, jobs: &[Job], records: &Records) {
    let recipe_of = |name: &str| {
        let job = jobs.iter().find(|job| job.name == name)?;
        let survey = stored_results(records, job).map(|results| results.survey.clone());
        let survey = survey.or_else(|| Some(Survey::open(&context.here.absolute(&job.input.path)).ok()?.0))?;
        Some(Recipe::resolve(context, &job.input, &survey).ok()?.0)
    };
    context.models.recall(context, recipe_of, jobs.iter().any(|job| !records.contains_key(&job.name)));
}

/// The jobs that have work left, and the same as queued, with the inputs that earlier runs have left set aside.
pub(super) fn sort_out(
    context: &Context,
    jobs: Vec<Job>,
    records: &Records,
    earlier: &Manifest,
) -> (Vec<Job>, Vec<Queued>) {
    let names: HashSet<_> = jobs.iter().map(|job| job.name.as_str()).collect();
    let is_set_aside = |queued: &&Queued| {
        !names.contains(queued.name.as_str()) && records.get(&queued.name).is_some_and(|it| it.run < queued.run)
    };
    let mut queued: Vec<_> = earlier.queued.iter().filter(is_set_aside).cloned().collect();
    let hidden = queued.iter().filter(|it| it.holding.is_empty()).map(|it| it.name.as_str());
    let not_in_force: HashSet<_> = names.iter().copied().chain(hidden).collect();
    for record in records.values().filter(|record| !not_in_force.contains(record.name.as_str())) {
        record.results().map(|results| reserve_gain(context, results));
    }

    let kept: Vec<_> = jobs.par_iter().map(|job| what_holds(context, job, stored_results(records, job)?)).collect();
    let mut left = Vec::new();
    for (job, kept) in jobs.into_iter().zip(kept) {
        let kept = kept.filter(|kept| reserve_gain(context, kept));
        let in_force = records.get(&job.name).and_then(|record| record.results());
        let same_recipe = kept.as_ref().zip(in_force).filter(|(kept, old)| kept.recipe == old.recipe);
        if same_recipe.is_some_and(|(kept, old)| !kept.is_waiting && !old.is_waiting && kept.stages() == old.stages()) {
            continue;
        }
        let holding = same_recipe.map(|(kept, _)| kept.stages()).unwrap_or_default();
        queued.push(Queued { name: job.name.clone(), input: job.input.path.clone(), run: context.run, holding });
        left.push(Job { kept: kept.map(Box::new), ..job });
    }
    (left, queued)
}

fn stored_results<'a>(records: &'a Records, job: &Job) -> Option<&'a Results> {
    records.get(&job.name).filter(|record| record.input == job.input.path)?.stored_results()
}

/// False if the gain file that the motion file names has since been given to another gain.
fn reserve_gain(context: &Context, results: &Results) -> bool {
    results.saved_detector().is_none_or(|(slot, recipe)| context.detectors.reserve(slot, recipe))
}

/// `None` if the input must be read again.
fn what_holds(context: &Context, job: &Job, results: &Results) -> Option<Results> {
    let has = |output| context.folder.output(output, &job.name).exists();
    // A movie that has been moved to an archive takes nothing from its micrograph.
    let is_same_input = Stamp::of(&context.here.absolute(&job.input.path))
        .map_or(results.survey.is_movie(), |stamp| stamp == results.survey.stamp);
    let (recipe, remarks) = Recipe::resolve(context, &job.input, &results.survey).ok()?;
    let holds = |stage| {
        has_same_settings(context, &job.name, results, &recipe, stage)
            && promised_outputs(context, results, stage).into_iter().all(has)
    };
    if !(is_same_input && holds(Stage::Motion)) {
        return None;
    }
    let kept = results.clone().keeping(holds);
    let left = context.stages_left(&kept);
    let can_go_on = left.iter().flat_map(|&stage| needed_cache(context, results, stage)).all(has);
    can_go_on.then(|| Results { recipe, notes: remarks.into_notes(), is_waiting: !left.is_empty(), ..kept })
}

/// A run has no say on the flags of a stage that it stops short of.
fn has_same_settings(context: &Context, name: &str, results: &Results, recipe: &Recipe, stage: Stage) -> bool {
    let picks = results.picks.as_ref();
    match stage {
        Stage::Motion => recipe.sum == results.recipe.sum,
        Stage::Ctf => recipe.ctf == results.recipe.ctf,
        Stage::Pick if context.selection.has_changed_picks(name, results) => false,
        _ if stage > context.until() => true,
        Stage::Denoise => context.models.denoiser_for(results).map(|it| it.fingerprint) == results.denoised,
        Stage::Pick => context.pick_source(name) == picks.map(|picks| picks.source),
        Stage::Extract | Stage::Classify => {
            let wanted =
                picks.zip(results.micrograph).map(|(it, file)| context.box_size(it.diameter_a, file.pixel_size_a));
            wanted.and_then(Result::ok) == results.particles.as_ref().map(|particles| particles.box_size)
        }
    }
}

/// The cache is not among them: deleting it to make room must not undo a day's work.
fn promised_outputs(context: &Context, results: &Results, stage: Stage) -> Vec<Output> {
    let has_motion = results.motion.is_some();
    let wants_halves = has_motion && context.settings.value(|it| it.save_halves);
    let is_promised = |output: &Output| match output {
        Output::Micrograph => results.micrograph.is_some_and(|file| !file.is_the_input),
        Output::MotionFile => has_motion,
        Output::OddSum | Output::EvenSum => wants_halves,
        Output::Denoised | Output::Picks | Output::StackPicks => true,
        Output::Stack => results.particles.as_ref().is_some_and(|particles| particles.count > 0),
        _ => false,
    };
    Output::of(stage).iter().copied().filter(is_promised).collect()
}

fn needed_cache(context: &Context, results: &Results, stage: Stage) -> Vec<Output> {
    let is_movie = results.survey.is_movie();
    let sums = if is_movie { &[Output::BinnedOddSum, Output::BinnedEvenSum][..] } else { &[Output::BinnedSum] };
    match stage {
        Stage::Motion | Stage::Extract | Stage::Classify => Vec::new(),
        Stage::Pick if context.coordinates.is_some() => Vec::new(),
        Stage::Ctf => [sums, &[Output::Power, Output::PowerSampling]].concat(),
        Stage::Denoise | Stage::Pick => sums.to_vec(),
    }
}
