//! Which results of earlier runs still hold.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::{Context, Job};
use crate::folder::{Manifest, Queued};
use crate::{Output, Recipe, Record, Results, Stage, Stamp};

enum Freshness {
    UpToDate,
    /// The micrograph holds, and these results with it.
    InPart(Box<Results>),
    Stale,
}

/// The jobs that have work left, and the inputs of earlier runs whose records are still set aside as stale.
pub(super) fn sort_out(
    context: &Context,
    jobs: Vec<Job>,
    records: &BTreeMap<String, Arc<Record>>,
    earlier: &Manifest,
) -> (Vec<Job>, Vec<Queued>) {
    let names: HashSet<_> = jobs.iter().map(|job| job.name.as_str()).collect();
    let is_set_aside = |queued: &&Queued| {
        !names.contains(queued.name.as_str()) && records.get(&queued.name).is_some_and(|it| it.run < queued.run)
    };
    let set_aside: Vec<_> = earlier.queued.iter().filter(is_set_aside).cloned().collect();
    let not_in_force: HashSet<_> = names.into_iter().chain(set_aside.iter().map(|it| it.name.as_str())).collect();
    for record in records.values().filter(|record| !not_in_force.contains(record.name.as_str())) {
        record.results().map(|results| reserve_gain(context, results));
    }

    let record_of = |job: &Job| records.get(&job.name).filter(|record| record.input == job.input.path);
    let results_of = |job: &Job| record_of(job)?.stored_results();
    let assess = |job: &Job| results_of(job).map_or(Freshness::Stale, |results| assess(context, job, results));
    let verdicts: Vec<_> = jobs.par_iter().map(assess).collect();
    let left = jobs.into_iter().zip(verdicts).filter_map(|(job, verdict)| match verdict {
        Freshness::Stale => Some(job),
        _ if !results_of(&job).is_some_and(|results| reserve_gain(context, results)) => Some(job),
        Freshness::InPart(kept) => Some(Job { kept: Some(kept), ..job }),
        Freshness::UpToDate => {
            let set_aside = record_of(&job)?.earlier.clone()?;
            Some(Job { kept: Some(set_aside), ..job })
        }
    });
    (left.collect(), set_aside)
}

/// False if the gain file that the motion file names has since been given to another gain.
fn reserve_gain(context: &Context, results: &Results) -> bool {
    results.saved_detector().is_none_or(|(slot, recipe)| context.detectors.reserve(slot, recipe))
}

fn assess(context: &Context, job: &Job, results: &Results) -> Freshness {
    let has = |output| context.folder.output(output, &job.name).exists();
    // A movie that has been moved to an archive takes nothing from its micrograph.
    let is_same_input = Stamp::of(&context.here.absolute(&job.input.path))
        .map_or(results.survey.is_movie(), |stamp| stamp == results.survey.stamp);
    let (recipe, remarks) = match Recipe::resolve(context, &job.input, &results.survey) {
        Ok((recipe, remarks)) if is_same_input && recipe.sum == results.recipe.sum => (recipe, remarks),
        _ => return Freshness::Stale,
    };
    if !promised_outputs(context, results).all(has) {
        return Freshness::Stale;
    }
    let ctf = results.ctf.filter(|_| recipe.ctf == results.recipe.ctf);
    let needs_ctf = context.until() >= Stage::Ctf && results.micrograph.is_some() && ctf.is_none();
    let can_refit =
        || [Output::Power, Output::PowerSampling, Output::BinnedOddSum, Output::BinnedEvenSum].into_iter().all(has);
    if recipe == results.recipe && !needs_ctf {
        Freshness::UpToDate
    } else if results.survey.is_movie() && (!needs_ctf || can_refit()) {
        Freshness::InPart(Box::new(Results { recipe, ctf, notes: remarks.into_notes(), ..results.clone() }))
    } else {
        Freshness::Stale
    }
}

/// The cache is not among them: deleting it to make room must not undo a day's work.
fn promised_outputs(context: &Context, results: &Results) -> impl Iterator<Item = Output> {
    let has_motion = results.motion.is_some();
    let wants_halves = has_motion && context.settings.value(|it| it.save_halves);
    let outputs = [
        (Output::Micrograph, results.micrograph.is_some_and(|file| !file.is_the_input)),
        (Output::MotionFile, has_motion),
        (Output::OddSum, wants_halves),
        (Output::EvenSum, wants_halves),
    ];
    outputs.into_iter().filter_map(|(output, promised)| promised.then_some(output))
}
