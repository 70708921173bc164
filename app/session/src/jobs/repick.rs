//! Picking again with a map's projections, to find the views that the first picks missed.
//!
//! Its list has the map's particles in the stacks that they are in, and the new ones in boxes of the same size.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use nilas_formats::images::mrc;
use nilas_formats::read_volume;
use nilas_formats::text::coordinates::Pick;
use nilas_formats::text::relion::{ParticleId, ParticleStack, StackParticle, write_particles};
use nilas_kernels::Device;
use nilas_project::storage::write_durably;
use nilas_project::words::counted;
use nilas_project::{
    ClassSelection, ClassificationFiles, Digest, Error, JobKind, JobRecord, JobSpec, Jobs, ListedStack, Listing,
    MapFiles, PARTICLE_LIST, PickResult, PixelGrid, Provenance, Result, Selection, StackFiles, StackSampling,
};
use nilas_stages::extract::{BoxSize, extract};
use nilas_stages::optics::Ctf;
use nilas_stages::pick::{PickError, Picker, TEMPLATE_RESOLUTION_A, View, projections};
use nilas_stages::reextraction::Sampling;
use nilas_stages::volume::Voxels;
use nilas_stages::{Micrograph, map_on_threads};

use super::earlier_map::{EarlierMap, is_same_pixel};
use super::extract::{MICROGRAPHS_AT_ONCE, read_micrograph, stack_path};
use super::job::{Job, JobOutput, JobProgress, JobRun};
use super::prepared::{PreparedJob, StepState};

pub(super) const KIND: &str = "pick";
/// New picks are refined only if they add this share to the map's particles.
const MIN_NEW_SHARE: f64 = 0.03;
/// The threshold is found on this many micrographs, which are spread over the collection.
const CALIBRATING_MICROGRAPHS: usize = 8;
/// The picker works on pixels of about this size.
const PICKING_PIXEL_A: f64 = 3.0;
/// A pick within this many diameters of an earlier one is the same particle.
const SAME_PARTICLE_DIAMETERS: f64 = 0.5;

struct RepickJob {
    spec: JobSpec,
    map: EarlierMap,
    sampling: Sampling,
    /// The first picker has found this of the particle.
    first: PickResult,
    selection: Selection,
    targets: Vec<Target>,
    /// There is an entry for each target, in the order of its new stack.
    found: Vec<Vec<(Pick, ParticleId)>>,
}

/// This is an accepted micrograph.
struct Target {
    name: String,
    path: PathBuf,
    row: ParticleStack,
    grid: PixelGrid,
    ctf: Ctf,
    precision: mrc::Precision,
    earlier: Vec<EarlierPick>,
}

struct EarlierPick {
    centre_px: [f64; 2],
    id: ParticleId,
    /// Only the junk score of its class has left it out, which a rare view may suffer too.
    may_return: bool,
}

/// Gives `None` if the map is not made of the folder's particles as they are now.
pub(super) fn prepare(step: &StepState, map: EarlierMap) -> Result<Option<PreparedJob>> {
    let (location, ledger) = (&step.context.location, step.ledger()?);
    let (listing, jobs) = (Listing::of(location, &ledger), Jobs::read(&location.folder)?);
    let provenance = Provenance {
        input: location.here.relative(&map.job.list_path()),
        parents: vec![map.job.number],
        follows_list: false,
        ..map.job.spec.provenance.clone()
    };
    let first = listing.micrographs.iter().find_map(|it| it.results.picks.clone());
    let is_current = provenance.particle_set.is_some() && !map.job.is_of_earlier_set(listing.particle_set());
    let Some(first) = first.filter(|_| is_current) else { return Ok(None) };
    let classes = jobs.current(ClassificationFiles::KIND).map(|job| ClassSelection::of(location, &listing, &jobs, job));
    let junk = classes.transpose()?.map(|it| it.dropped_as_junk()).unwrap_or_default();
    let target = |(micrograph, stack): (_, ListedStack)| Target::new(step, micrograph, &stack, &junk);
    let stacks = listing.micrographs.iter().filter_map(|it| Some((it, it.stack(location)?)));
    let targets = stacks.map(target).collect::<Result<_>>()?;

    let kind = JobKind { name: KIND.to_owned(), view: String::new(), list: PARTICLE_LIST.to_owned() };
    let digest = Some(Digest::of(&(provenance.digest, BTreeSet::from_iter(&junk))));
    let mut spec = JobSpec::new(kind, [], None, Provenance { digest, ..provenance }).going_on_from(&map.job);
    spec.is_of_run = true;
    let (sampling, selection) = (map.sampling(step)?, ledger.selection.clone());
    let job = RepickJob { spec, map, sampling, first, selection, targets, found: Vec::new() };
    PreparedJob::without_list(location, Some(step.selection), |_| Ok(Box::new(job))).map(Some)
}

/// Tells whether a list of this many particles is worth another refinement.
pub(super) fn adds_enough(particles: usize, map: &JobRecord) -> bool {
    particles as f64 >= (1.0 + MIN_NEW_SHARE) * map.particles as f64
}

impl Target {
    fn new(
        step: &StepState,
        micrograph: &nilas_project::ListedMicrograph,
        stack: &ListedStack,
        junk: &HashSet<ParticleId>,
    ) -> Result<Self> {
        let (recipe, row) = (&micrograph.results.recipe, stack.row.clone());
        let defocus = micrograph.results.defocus().expect("a listed micrograph has a CTF");
        let earlier = |it: StackParticle| EarlierPick {
            centre_px: it.pick.centre_px,
            id: it.id,
            may_return: junk.contains(&it.id),
        };
        Ok(Self {
            name: stack.name.to_owned(),
            path: step.context.location.here.absolute(&row.micrograph.micrograph),
            grid: stack.grid,
            ctf: Ctf::new(&recipe.ctf.optics, &defocus),
            precision: recipe.sum.precision,
            earlier: stack.particles()?.into_iter().map(earlier).collect(),
            row,
        })
    }

    fn read(&self) -> Result<Micrograph> {
        read_micrograph(&self.path, self.grid.size, self.row.micrograph.pixel_size_a)
    }

    /// Gives the id that a pick has if it is new to the map, and `None` if that particle has been judged already.
    fn id_if_new(&self, centre_px: [f64; 2], diameter_a: f64) -> Option<ParticleId> {
        let reach_px = SAME_PARTICLE_DIAMETERS * diameter_a / self.row.micrograph.pixel_size_a;
        let is_near =
            |it: &&EarlierPick| (it.centre_px[0] - centre_px[0]).hypot(it.centre_px[1] - centre_px[1]) < reach_px;
        let mut near = self.earlier.iter().filter(is_near).peekable();
        let id = near.peek().map_or_else(|| ParticleId::of_pick(&self.name, centre_px), |it| it.id);
        near.all(|it| it.may_return).then_some(id)
    }
}

impl RepickJob {
    fn box_size(&self, target: &Target) -> BoxSize {
        let Sampling { box_size, micrograph_pixel_size_a, .. } = self.sampling;
        box_size.in_pixels_of(target.row.micrograph.pixel_size_a / micrograph_pixel_size_a)
    }

    fn picker(&self, device: &dyn Device) -> Result<Picker> {
        let [map, mask] = [MapFiles::FILTERED, MapFiles::MASK].map(|name| read_volume(&self.map.job.path.join(name)));
        let masked = map?.zip(&mask?, |value, weight| value * weight);
        let templates = projections(&masked, self.map.refined.symmetry, self.first.diameter_a);
        let chosen: Vec<_> =
            self.targets.iter().step_by(self.targets.len().div_ceil(CALIBRATING_MICROGRAPHS)).collect();
        let coarse = |target: &&Target| Ok(target.read()?.coarsened(device, PICKING_PIXEL_A)?);
        let sums = map_on_threads(&chosen, MICROGRAPHS_AT_ONCE, coarse).into_iter().collect::<Result<Vec<_>>>()?;
        let views: Vec<_> = sums.iter().zip(chosen).map(|(sum, target)| View { sum, ctf: Some(target.ctf) }).collect();
        let particle = (self.first.diameter_a, Some(self.first.contrast));
        Picker::from_templates(device, &views, &templates, particle).map_err(|error| match error {
            PickError::Device(error) => error.into(),
            other => Error::InvalidInput(other.to_string()),
        })
    }

    /// Writes the stack of one micrograph's new particles, and gives them.
    fn pick(
        &self,
        device: &dyn Device,
        picker: &Picker,
        target: &Target,
        path: &Path,
    ) -> Result<Vec<(Pick, ParticleId)>> {
        let (micrograph, diameter_a, mut taken) = (target.read()?, self.first.diameter_a, HashSet::new());
        let view = View { sum: &micrograph.coarsened(device, PICKING_PIXEL_A)?, ctf: Some(target.ctf) };
        let candidates = picker.pick(device, &view)?.candidates;
        let chosen = self.selection.picks(&target.name, &candidates, Some(picker.threshold()), diameter_a);
        let picks = chosen.iter().map(|it| Pick {
            centre_px: it.centre_a.map(|along| (along / micrograph.pixel_size_a).round()),
            score: Some(it.score.into()),
        });
        let with_id =
            |pick: Pick| Some((pick, target.id_if_new(pick.centre_px, diameter_a).filter(|&id| taken.insert(id))?));
        let new: Vec<_> = picks.filter_map(with_id).collect();
        let centres_px: Vec<_> = new.iter().map(|(pick, _)| pick.centre_px).collect();
        let cut = extract(
            (&micrograph.load_on(device)?, self.first.contrast),
            &centres_px,
            diameter_a,
            self.box_size(target),
        )?;
        let new: Vec<_> = cut.kept.iter().map(|&index| new[index]).collect();
        if !new.is_empty() {
            write_durably(path, |path| {
                mrc::write(path, &Vec::from_iter(&cut.images), cut.pixel_size_a, target.precision)
            })?;
            let picks: Vec<_> = new.iter().map(|(pick, _)| *pick).collect();
            StackFiles::write_sampling(path, StackSampling::new(target.grid, self.box_size(target)), &picks)?;
        }
        Ok(new)
    }

    /// The map's list has rounded its pixel sizes. New boxes must have the same figure to join its optics groups.
    fn as_listed(&self, pixel_size_a: f64) -> f64 {
        let mut listed = self.map.particles.set.optics.iter().filter_map(|it| it.pixel_size_a);
        listed.find(|&it| is_same_pixel(it, pixel_size_a)).unwrap_or(pixel_size_a)
    }

    /// Gives the particles of each stack, the map's before the new ones of each micrograph.
    fn by_stack(&self, named: &Path) -> BTreeMap<(usize, bool, PathBuf), Vec<StackParticle>> {
        let (set, mut stacks) = (&self.map.particles.set, BTreeMap::<_, Vec<_>>::new());
        let targets: BTreeMap<_, _> =
            self.targets.iter().zip(0..).map(|(it, index)| (&it.row.micrograph.micrograph, index)).collect();
        for (listed, &id) in (0..set.len()).map(|row| set.get(row)).zip(&set.ids) {
            let Some((micrograph, centre_px)) = listed.place else { continue };
            let Some(&target) = targets.get(&set.micrographs[micrograph]) else { continue };
            let particle =
                StackParticle { image: listed.image, id, pick: Pick { centre_px, score: None }, assignment: None };
            stacks.entry((target, false, set.stacks[listed.stack].clone())).or_default().push(particle);
        }
        for (target, new) in self.found.iter().enumerate().filter(|(_, new)| !new.is_empty()) {
            let particles =
                new.iter().enumerate().map(|(image, &(pick, id))| StackParticle { image, id, pick, assignment: None });
            stacks.insert((target, true, stack_path(named, target)), particles.collect());
        }
        stacks
    }
}

impl Job for RepickJob {
    fn spec(&self) -> JobSpec {
        self.spec.clone()
    }

    fn describe(&self) -> String {
        let (micrographs, job) = (counted(self.targets.len(), "micrograph"), self.map.job.number);
        format!("{micrographs}, picked with the map of job {job} at {TEMPLATE_RESOLUTION_A} Å.")
    }

    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    fn compute(&mut self, run: &mut JobRun) -> Result<ControlFlow<()>> {
        let (device, folder, total) = (run.devices[0].clone(), run.folder, self.targets.len());
        let (picker, mut found) = (self.picker(device.as_ref())?, Vec::new());
        for group in Vec::from_iter(self.targets.iter().enumerate()).chunks(MICROGRAPHS_AT_ONCE) {
            let progress = JobProgress::counting("Picking with the map's projections", found.len(), total);
            if run.report(JobProgress { unit: "micrograph", ..progress }).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            let pick = |&(index, target): &(usize, &Target)| {
                self.pick(device.as_ref(), &picker, target, &stack_path(folder, index))
            };
            found.extend(map_on_threads(group, MICROGRAPHS_AT_ONCE, pick).into_iter().collect::<Result<Vec<_>>>()?);
        }
        self.found = found;
        Ok(ControlFlow::Continue(()))
    }

    fn write(&mut self, output: &JobOutput) -> Result<(usize, String)> {
        let (keys, particles): (Vec<_>, Vec<_>) = self.by_stack(output.named).into_iter().unzip();
        let set = &self.map.particles.set;
        let listed = (0..set.len()).map(|row| set.get(row));
        let boxes: BTreeMap<_, _> = listed.map(|it| (&set.stacks[it.stack], &set.optics[it.optics])).collect();
        let row = |(target, _, stack): (usize, bool, PathBuf)| {
            let (row, new) = (self.targets[target].row.clone(), self.box_size(&self.targets[target]));
            let as_cut = boxes.get(&stack).and_then(|it| it.pixel_size_a.zip(it.box_px));
            let (pixel_size_a, side) = as_cut
                .unwrap_or_else(|| (self.as_listed(new.pixel_size_a(row.micrograph.pixel_size_a)), new.cropped_side()));
            ParticleStack { stack, pixel_size_a, side, ..row }
        };
        let rows: Vec<_> = keys.into_iter().map(row).collect();
        write_particles(&output.folder.join(PARTICLE_LIST), &rows, false, |index| Ok(particles[index].clone()))?;
        let (new, all) = (self.found.iter().map(Vec::len).sum(), particles.iter().map(Vec::len).sum());
        let remark = if adds_enough(all, &self.map.job) { "" } else { ", too few to refine again" };
        Ok((all, format!("{} by the map's projections{remark}", counted(new, "new pick"))))
    }
}
