//! Finds other molecules. A refinement takes them for junk, so the junk is refined in its turn.

use std::ops::ControlFlow;

use super::analysis::{Analysis, Effort};
use super::assignment::{Assignment, Candidate, Verdict};
use super::mixture::index_of_largest;
use super::{Context, Molecule, Search};
use crate::refine::{self, Error, Outcome, Refiner, Result, lack_of_particles};

const MAX_MOLECULES: usize = 4;
/// The junk is searched if it has this many boxes, and this share of all.
const MIN_BOXES: usize = 300;
const MIN_SHARE: f64 = 0.05;

/// Gives the consensus, and then any other molecules.
pub fn find(context: &Context) -> Result<Vec<Molecule>> {
    let (input, mut molecules) = (&context.input, vec![context.input.consensus.clone()]);
    let is_sought = input.mask.is_none() && input.search != Search::None;
    while is_sought && molecules.len() < input.count.unwrap_or(usize::MAX).min(MAX_MOLECULES) {
        let Some(found) = refine_junk(context, &molecules)? else { break };
        let Some(sorted) = compete(context, &[&molecules[..], &[found]].concat())? else { break };
        molecules = sorted;
    }
    Ok(molecules)
}

fn refine_junk(context: &Context, molecules: &[Molecule]) -> Result<Option<Molecule>> {
    let (rows, mut halves) = (context.rows_outside(molecules), vec![None; context.input.halves.len()]);
    if rows.len() < MIN_BOXES.max((MIN_SHARE * halves.len() as f64) as usize) {
        return Ok(None);
    }
    rows.iter().for_each(|&row| halves[row] = Some(context.input.halves[row]));
    let (particles, seed) = (context.input.particles, context.input.seed);
    let input = refine::Input { particles, halves: &halves, poses: None, reference: None, mask: None, earlier: None };
    let options = refine::Options { diameter_a: None, symmetry: None, keeps_optics: true, seed };
    let on_step =
        &mut |_: &refine::Step| context.watch.checkpoint().map_or(ControlFlow::Break(()), ControlFlow::Continue);
    Ok(match Refiner::new(&input, options)?.run([context.device; 2], &input, on_step)?.ok_or(Error::Stopped)? {
        Outcome::Map(refined) => Some(refined.into()),
        Outcome::NoMap(reason) => {
            log::debug!("the junk gives no map: {reason}");
            None
        }
    })
}

/// Gives each member to the molecule that it fits best. Gives `None` if the last molecule is only a poor map of an
/// earlier one, as weak particles make.
fn compete(context: &Context, molecules: &[Molecule]) -> Result<Option<Vec<Molecule>>> {
    let min_diameter_a = molecules.iter().map(|it| it.diameter_a).fold(0.0, f64::max);
    let (effort, last) = (Effort::full(&context.input).in_field_of(min_diameter_a), molecules.len() - 1);
    let (mut verdicts, mut unseen) = (Vec::new(), Vec::new());
    for (index, molecule) in molecules.iter().enumerate() {
        let (mut analysis, halves) = Analysis::new(context, molecule, effort)?;
        // The molecules' scores compare only under one model of the noise.
        analysis.band.points = analysis.band.space.field.fitting_points(analysis.band.max_radius);
        let assignment = Assignment::to_consensus(&analysis, &halves);
        let candidates = |of: usize| {
            let own = molecules[of].members.iter().map(Candidate::from);
            own.map(move |it| Candidate { pose: it.pose.filter(|_| of == index), ..it })
        };
        verdicts.push(assignment.verdicts((0..=last).flat_map(candidates).collect(), Search::Local)?);
        unseen.push(assignment.crossed().verdicts(candidates(last).collect(), Search::Local)?);
    }
    let confirmed = winners(&unseen).filter(|it| it.0 == last).count();
    log::debug!("{confirmed} of {} particles confirm another molecule", molecules[last].members.len());
    let mut sorted: Vec<_> = molecules.iter().map(|it| Molecule { members: Vec::new(), ..*it }).collect();
    winners(&verdicts).for_each(|(index, verdict)| sorted[index].members.push(verdict.member));
    let are_large = sorted.iter().all(|it| lack_of_particles(it.members.iter().map(|it| it.half)).is_none());
    Ok((are_large && 2 * confirmed > molecules[last].members.len()).then_some(sorted))
}

/// Takes each molecule's verdicts on the same boxes, and gives each box's best molecule.
fn winners(verdicts: &[Vec<Verdict>]) -> impl Iterator<Item = (usize, Verdict)> {
    (0..verdicts[0].len()).map(move |at| {
        let index = index_of_largest(verdicts.iter().map(|it| it[at].evidence));
        (index, verdicts[index][at])
    })
}
