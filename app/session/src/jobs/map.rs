//! The jobs that make a map from particles: a refinement, and a reconstruction from the list's own poses.

use std::ops::ControlFlow;
use std::path::Path;

use nilas_formats::Volume;
use nilas_project::words::{counted, sentence};
use nilas_project::{HandChoice, JobInput, JobSpec, Jobs, Location, MapFiles, OpticsSummary, Result};
use nilas_stages::pose::Pose;
use nilas_stages::postprocess::{self, Evidence, Hand, Verdict};
use nilas_stages::refine::optics::OpticsFit;
use nilas_stages::refine::states::Molecule;
use nilas_stages::refine::{self, Earlier, Input, Member, Outcome, Refined, Refiner};
use nilas_stages::symmetry::Symmetry;

use super::broken_symmetry::has_broken_symmetry;
use super::carried_optics::carry_optics;
use super::earlier_map::EarlierMap;
use super::given_maps::GivenMaps;
use super::job::{Job, JobOutput, JobProgress, JobRun, Pace};
use super::map_options::{MapOptions, PoseSource};
use super::map_particles::MapParticles;
use super::mixture_check::warn_of_mixture;
use super::prepared::PreparedJob;
use super::refinement::{Refinement, inherited_warnings};
use super::repick;

pub(super) struct MapJob {
    pub spec: JobSpec,
    options: MapOptions,
    list: MapParticles,
    warnings_at_start: usize,
    given: GivenMaps,
    /// A reconstruction has none.
    refinement: Option<Refinement>,
    /// The refinement goes on from this map. Unless it is an update, it is set aside if it gives no better one.
    earlier: Option<EarlierMap>,
    is_set_aside: bool,
    /// These are the particles that the map is made of, in the order of the list.
    members: Vec<Member>,
    symmetry: Option<Symmetry>,
    optics: Option<OpticsFit>,
    result: Option<MapResult>,
}

enum MapResult {
    Map([Volume; 2], Box<Evidence>),
    NoMap(String, Option<[Volume; 2]>),
}

impl MapOptions {
    /// Checks the list, every stack's header, the given files and the settings.
    pub fn prepare(self, location: &Location, list: &Path) -> Result<PreparedJob> {
        PreparedJob::new(location, list, None, |input, jobs, _| {
            Ok(Box::new(MapJob::new(self, None, location, input, jobs)?))
        })
    }
}

impl MapJob {
    pub fn new(
        options: MapOptions,
        earlier: Option<EarlierMap>,
        location: &Location,
        input: JobInput,
        jobs: &Jobs,
    ) -> Result<Self> {
        let options = options.suited_to(&input.particles, has_broken_symmetry(jobs, &input.provenance))?;
        let (mut list, provenance) = MapParticles::checked(input, &options.optics, options.contrast, location)?;
        let is_of_picks = |&job: &usize| jobs.get(job).is_some_and(|it| it.spec.kind.name == repick::KIND);
        if let Some(map) = earlier.as_ref().filter(|_| provenance.parents.iter().any(is_of_picks)) {
            carry_optics(&map.particles.set, &mut list.particles)?;
        }
        let reference = options.refinement().and_then(|it| it.reference.as_deref());
        let given = GivenMaps::read([reference, options.mask.as_deref(), options.mtf.as_deref()], &mut list)?;
        let mut spec = earlier.iter().fold(options.spec(provenance), |spec, it| spec.going_on_from(&it.job));
        spec.settings
            .extend(given.checksums.iter().map(|(flag, digest)| (flag.to_string(), digest.to_string().into())));
        let keeps_optics = options.refinement().is_some_and(|it| it.keeps_optics);
        let search = refine::Options {
            diameter_a: options.diameter_a(),
            symmetry: options.symmetry(),
            keeps_optics,
            seed: options.seed,
        };
        let (refinement, symmetry) =
            (options.refinement().map(|_| Refinement::new(search, &spec, jobs)), options.symmetry());
        if refinement.is_none() {
            list.warnings.extend(inherited_warnings(jobs, &spec, symmetry));
        }
        let warnings_at_start = list.warnings.len();
        let job = Self {
            spec,
            options,
            list,
            warnings_at_start,
            given,
            refinement,
            earlier,
            is_set_aside: false,
            members: Vec::new(),
            symmetry,
            optics: None,
            result: None,
        };
        let poses = job.listed_poses()?;
        if let (PoseSource::Listed(None), Some(poses)) = (&job.options.poses, &poses) {
            refine::part_of_sphere(poses).map_or(Ok(()), |cause| Err(job.list.refusal(cause)))?;
        }
        if job.refinement.is_some() && job.earlier.is_none() {
            // The true halves need the images, and any will do to check the settings.
            let halves = Vec::from_iter((0..job.list.particles.count()).map(|row| Some((row % 2) as u8)));
            Refiner::new(&job.input(&halves, poses.as_deref(), None), search)?;
        }
        Ok(job)
    }

    fn listed_poses(&self) -> Result<Option<Vec<Pose>>> {
        self.options.uses_listed_poses().then(|| self.list.listed_poses()).transpose()
    }

    fn input<'a>(
        &'a self,
        halves: &'a [Option<u8>],
        poses: Option<&'a [Pose]>,
        earlier: Option<&'a Earlier>,
    ) -> Input<'a> {
        let (reference, mask) = (self.given.reference.as_ref(), self.given.mask.as_ref());
        Input { particles: &self.list.particles, halves, poses, reference, mask, earlier }
    }

    /// Gives `None` if it is stopped.
    fn make_map(&mut self, run: &mut JobRun) -> Result<Option<MapResult>> {
        let diameter_a = self.options.diameter_a().or(self.earlier.as_ref().map(|it| it.refined.diameter_a));
        if self.list.screen(diameter_a, run)?.is_break() {
            return Ok(None);
        }
        let halves =
            self.list.split(diameter_a, self.options.seed, self.options.uses_listed_poses(), self.earlier.as_ref());
        let poses = self.listed_poses()?;
        let Some(refinement) = &self.refinement else {
            let rows = halves.into_iter().zip(poses.into_iter().flatten()).enumerate();
            self.members = rows.map(|(row, (half, pose))| Member { row, half, pose }).collect();
            return self.reconstruct(None, run);
        };
        let halves = Vec::from_iter(halves.into_iter().map(Some));
        let earlier = self
            .earlier
            .as_ref()
            .map(|it| it.carried_to(&self.list.particles, &self.list.places, self.spec.updates.is_some()));
        let posed_halves =
            |it: &Earlier| Vec::from_iter(it.poses.iter().zip(&halves).filter_map(|(pose, half)| pose.and(*half)));
        let earlier = earlier.filter(|it| refine::lack_of_particles(posed_halves(it).into_iter()).is_none());
        match refinement.run(&self.input(&halves, poses.as_deref(), earlier.as_ref()), run)? {
            None => Ok(None),
            Some(Outcome::NoMap(reason)) => Ok(Some(MapResult::NoMap(reason, None))),
            Some(Outcome::Map(refined)) => {
                let diameter_a = refined.diameter_a;
                self.adopt(refined)?;
                self.reconstruct(Some(diameter_a), run)
            }
        }
    }

    fn adopt(&mut self, refined: Refined) -> Result<()> {
        if !self.options.uses_listed_poses() {
            // The list's sign of the Ewald sphere goes with the hand of its own poses.
            self.list.particles.set.change_ewald_sign(0);
        }
        refined.apply_optics(&mut self.list.particles);
        (self.members, self.symmetry) = (refined.members, Some(refined.symmetry));
        (self.list.left_out.junk, self.optics) = (refined.junk, refined.optics.map(|it| it.fit));
        self.list.warnings.extend(refined.warnings);
        self.list.drop_repeated(&mut self.members, refined.diameter_a);
        // A map from nothing has either hand, so it takes that of the Ewald sphere until its helices have been seen.
        // A later map of a run keeps the hand that the earlier one has been given.
        let is_free = !self.has_given_frame() && self.given.mask.is_none() && self.earlier.is_none();
        if is_free && self.hand_of_sphere() == Hand::Left {
            self.invert_poses()?;
        }
        Ok(())
    }

    fn hand_of_sphere(&self) -> Hand {
        self.optics.as_ref().map_or(Hand::Undetermined, OpticsFit::hand)
    }

    fn invert_poses(&mut self) -> Result<()> {
        self.members.iter_mut().for_each(|member| member.pose = member.pose.inverted());
        self.optics = self.optics.take().map(OpticsFit::inverted);
        let set = &mut self.list.particles.set;
        set.change_ewald_sign(-set.ewald_sign()?);
        Ok(())
    }

    /// Compares the two witnesses of the finished map's hand.
    fn doubt_about_hand(&self, of_helices: Hand) -> Option<&'static str> {
        match (of_helices, self.hand_of_sphere()) {
            (Hand::Right, Hand::Left) | (Hand::Left, Hand::Right) => Some(
                "the helices and the Ewald sphere give opposite hands, as they do if the camera mirrors its images; \
                 the helices decide",
            ),
            (Hand::Undetermined, Hand::Left) => Some(
                "by the Ewald sphere the map is the mirror image of the molecule, unless the camera mirrors its images",
            ),
            _ => None,
        }
    }

    fn reconstruct(&mut self, diameter_a: Option<f64>, run: &mut JobRun) -> Result<Option<MapResult>> {
        if let Some(reason) = refine::lack_of_particles(self.members.iter().map(|member| member.half)) {
            return Ok(Some(MapResult::NoMap(reason, None)));
        }
        let (devices, symmetry, mut pace) =
            (run.devices_of_halves(), self.symmetry.unwrap_or(Symmetry::C1), Pace::default());
        if let Some(diameter_a) = diameter_a {
            let refined = Molecule { members: self.members.clone(), symmetry, diameter_a };
            if warn_of_mixture(&mut self.list, &refined, self.options.seed, run).is_break() {
                return Ok(None);
            }
        }
        let mut on_progress = |fraction| run.report(pace.progress("Reconstructing the half maps", fraction, None));
        let halves = refine::reconstruct(
            devices,
            &self.list.particles,
            &self.members,
            (symmetry, diameter_a),
            &mut on_progress,
        )?;
        let judging = JobProgress::counting("Measuring and sharpening the map", 0, 0);
        halves.filter(|_| run.report(judging).is_continue()).map(|halves| self.postprocess(halves)).transpose()
    }

    fn postprocess(&mut self, halves: [Volume; 2]) -> Result<MapResult> {
        let poses = &Vec::from_iter(self.members.iter().map(|member| member.pose));
        let (mask, mtf) = (self.given.mask.as_ref(), self.given.mtf.as_ref());
        let options =
            postprocess::Options { mask, mtf, b_factor_a2: self.options.b_factor_a2, symmetry: self.symmetry, poses };
        let evidence = match postprocess::run(&halves, &options)? {
            Verdict::Map(evidence) => evidence,
            Verdict::NoMap(reason) => return Ok(MapResult::NoMap(reason, Some(halves))),
        };
        match self.options.hand {
            HandChoice::Flip => {}
            HandChoice::Auto if evidence.hand == Hand::Left && self.has_given_frame() => {
                let text =
                    "the helices were left-handed, so the map and the poses are now the mirror image of what was given";
                self.list.warnings.push(format!("{text}; --hand keep leaves them"));
            }
            HandChoice::Auto if evidence.hand == Hand::Left => {}
            HandChoice::Auto | HandChoice::Keep => return Ok(MapResult::Map(halves, evidence)),
        }
        self.invert_poses()?;
        Ok(MapResult::Map(halves.map(|half| half.inverted()), Box::new(evidence.inverted())))
    }

    fn is_an_improvement(&self, result: &MapResult) -> bool {
        let to_beat = self.earlier.as_ref().filter(|_| self.spec.updates.is_none());
        to_beat.is_none_or(|it| matches!(result, MapResult::Map(_, evidence) if it.is_beaten_by(&evidence.fsc)))
    }

    fn has_given_frame(&self) -> bool {
        self.options.uses_listed_poses() || self.given.reference.is_some()
    }
}

impl Job for MapJob {
    fn spec(&self) -> JobSpec {
        self.spec.clone()
    }

    fn describe(&self) -> String {
        let ((side, pixel_size_a), particles) =
            (self.list.first_box(), counted(self.list.particles.count(), "particle"));
        let symmetry = self.symmetry.map_or("to be found".to_owned(), |it| format!("{it}, of order {}", it.order()));
        let earlier = self.refinement.as_ref().and_then(|it| it.done_in.as_ref());
        let reuse = earlier.map(|(number, _)| format!(" Job {number} has refined them already.")).unwrap_or_default();
        format!("{particles} in boxes of {side} pixels of {pixel_size_a:.3} Å; symmetry: {symmetry}.{reuse}")
    }

    /// Those that come up during the work are told with the result, as `map.json` holds them.
    fn warnings(&self) -> Vec<String> {
        self.list.warnings[..self.warnings_at_start].iter().map(|text| sentence(text)).collect()
    }

    fn compute(&mut self, run: &mut JobRun) -> Result<ControlFlow<()>> {
        self.result = self.make_map(run)?;
        Ok(if self.result.is_some() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    }

    fn write(&mut self, &JobOutput { folder, named, .. }: &JobOutput) -> Result<(usize, String)> {
        if !self.members.is_empty() {
            self.list.write(&folder.join(MapFiles::DATA), &self.members)?;
        }
        if let Some(MapResult::Map(_, evidence)) = &self.result {
            self.list.warnings.extend(self.doubt_about_hand(evidence.hand).map(str::to_owned));
            self.optics.take().map_or(Ok(()), |fit| OpticsSummary { fit }.write_in(folder))?;
        }
        let (particles, left_out) = (Some(self.members.len()), Some(self.list.left_out));
        let warnings = &Vec::from_iter(self.list.warnings.iter().map(|text| sentence(text)));
        let files = MapFiles { folder, named, particles, left_out, symmetry: self.symmetry, warnings };
        let result = self.result.take().expect("the map has been computed");
        self.is_set_aside = !self.is_an_improvement(&result);
        let summary = match result {
            MapResult::Map(halves, evidence) => files.write(&halves, &evidence)?,
            MapResult::NoMap(reason, halves) => files.write_no_map(&reason, halves.as_ref())?,
        };
        let better = self.earlier.as_ref().filter(|_| self.is_set_aside);
        let remark = better.map(|it| format!(", set aside as no better than job {}", it.job.number));
        Ok((self.members.len(), summary.headline() + &remark.unwrap_or_default()))
    }

    fn is_set_aside(&self) -> bool {
        self.is_set_aside
    }
}
