//! Subtracting the signal outside a mask from each particle's image, into new stacks.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use nilas_formats::Volume;
use nilas_formats::images::mrc::{self, Precision};
use nilas_formats::text::relion::{GivenOptics, SubtractedBox};
use nilas_project::storage::{is_whole_noise, write_durably};
use nilas_project::words::{counted, sentence};
use nilas_project::{Error, JobInput, JobKind, JobSpec, Jobs, Location, PARTICLE_LIST, Result};
use nilas_stages::Contrast;
use nilas_stages::postprocess::fitted_mask;
use nilas_stages::refine::{self, Member, Subtraction};
use nilas_stages::symmetry::Symmetry;
use serde_json::json;

use super::extract::stack_path;
use super::focused_lists::{symmetry_for, symmetry_of_map};
use super::given_maps::GivenMaps;
use super::job::{Job, JobOutput, JobRun, Pace};
use super::list_checks::with_optics;
use super::map_particles::MapParticles;
use super::prepared::PreparedJob;
use crate::context::USUAL_SEED;

/// A stack is held in memory until it is written, and has at most this many pixels.
const STACK_PIXELS: usize = 1 << 26;

#[derive(Clone, Debug, Default)]
pub struct SubtractionOptions {
    /// What this mask holds stays in the images.
    pub mask: PathBuf,
    /// The half maps are made with this. By default it is that of the map which the list belongs to.
    pub symmetry: Option<Symmetry>,
    pub float16: bool,
    pub optics: GivenOptics,
    pub contrast: Option<Contrast>,
}

struct SubtractionJob {
    spec: JobSpec,
    list: MapParticles,
    /// It is soft, and has the grid of the half maps.
    mask: Volume,
    symmetry: Symmetry,
    precision: Precision,
    /// These are the members of each new stack.
    stacks: Vec<Vec<Member>>,
    resolution_a: f64,
}

impl SubtractionOptions {
    /// Checks the list, every stack's header and the mask.
    pub fn prepare(self, location: &Location, list: &Path) -> Result<PreparedJob> {
        PreparedJob::new(location, list, None, |input, jobs, _| {
            Ok(Box::new(SubtractionJob::new(&self, location, input, jobs)?))
        })
    }

    fn read_mask(&self, list: &mut MapParticles) -> Result<(Volume, String)> {
        let (given, (side, pixel_size_a)) = (GivenMaps::read([None, Some(&self.mask), None], list)?, list.first_box());
        let fitted = fitted_mask(&given.mask.expect("it was named"), &Volume::zeros(side, pixel_size_a));
        let (mask, was_hard) = fitted.map_err(|cause| Error::invalid(&self.mask, cause))?;
        if mask.voxels.iter().all(|&weight| weight > 0.5) {
            return Err(Error::invalid(&self.mask, "it holds the whole box, so there is nothing to subtract"));
        }
        list.warnings.extend(was_hard.then(|| "the mask had a hard edge, so it was softened".to_owned()));
        Ok((mask, given.checksums[0].1.to_string()))
    }
}

impl SubtractionJob {
    fn new(options: &SubtractionOptions, location: &Location, input: JobInput, jobs: &Jobs) -> Result<Self> {
        let (mut list, provenance) = MapParticles::checked(input, &options.optics, options.contrast, location)?;
        let poses = list.listed_poses()?;
        let symmetry =
            symmetry_for(&list.particles.set, options.symmetry, true)?.or(symmetry_of_map(jobs, &provenance));
        if let (None, Some(cause)) = (symmetry, refine::part_of_sphere(&poses)) {
            return Err(list.refusal(cause));
        }
        let ((mask, checksum), symmetry) = (options.read_mask(&mut list)?, symmetry.unwrap_or(Symmetry::C1));
        let settings = [
            ("mask", json!(checksum)),
            ("symmetry", json!(symmetry)),
            ("float16", json!(options.float16)),
            ("contrast", json!(options.contrast.map(Contrast::name))),
        ];
        let spec = JobSpec::new(JobKind::focused(JobKind::SUBTRACT), settings, None, provenance);
        let (spec, precision) =
            (with_optics(spec, &options.optics), if options.float16 { Precision::F16 } else { Precision::F32 });
        Ok(Self { spec, list, mask, symmetry, precision, stacks: Vec::new(), resolution_a: 0.0 })
    }

    /// The images of a stack are of one optics group, and so of one size.
    fn stacks_of(&self, mut members: Vec<Member>) -> Vec<Vec<Member>> {
        let set = &self.list.particles.set;
        let group = |member: &Member| set.get(member.row).optics;
        let per_stack = |member| STACK_PIXELS / set.optics[group(member)].box_px.expect("the stacks gave it").pow(2);
        members.sort_by_key(group);
        let groups = members.chunk_by(|a, b| group(a) == group(b));
        groups.flat_map(|of_group| of_group.chunks(per_stack(&of_group[0]))).map(Vec::from).collect()
    }

    fn write_stack(&self, subtraction: &Subtraction, members: &[Member], path: &Path) -> Result<()> {
        let set = &self.list.particles.set;
        let pixel_size_a = set.optics[set.get(members[0].row).optics].pixel_size_a.expect("the stacks gave it");
        let images = subtraction.images(members)?;
        write_durably(path, |path| mrc::write(path, &Vec::from_iter(&images), pixel_size_a, self.precision))
    }
}

impl Job for SubtractionJob {
    fn spec(&self) -> JobSpec {
        self.spec.clone()
    }

    fn describe(&self) -> String {
        let (particles, symmetry) = (counted(self.list.particles.count(), "particle"), self.symmetry);
        format!("{particles}, less their half maps in {symmetry} outside the mask.")
    }

    fn warnings(&self) -> Vec<String> {
        self.list.warnings.iter().map(|text| sentence(text)).collect()
    }

    /// The half maps are made from the list itself, so they have its frame, its halves and its scale.
    fn compute(&mut self, run: &mut JobRun) -> Result<ControlFlow<()>> {
        if self.list.screen(None, run)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        let members = self.list.listed_members(USUAL_SEED)?;
        if let Some(cause) = refine::lack_of_particles(members.iter().map(|member| member.half)) {
            return Err(self.list.refusal(cause));
        }
        let (particles, devices, mut pace) = (&self.list.particles, run.devices_of_halves(), Pace::default());
        let mut on_progress = |fraction| run.report(pace.progress("Reconstructing the half maps", fraction, None));
        let halves = refine::reconstruct(devices, particles, &members, (self.symmetry, None), &mut on_progress)?;
        let Some(halves) = halves else { return Ok(ControlFlow::Break(())) };

        let (subtraction, mut pace) = (Subtraction::new(particles, &members, &halves, &self.mask)?, Pace::default());
        let stacks = self.stacks_of(members);
        for (index, members) in stacks.iter().enumerate() {
            if run.report(pace.progress("Subtracting", index as f64 / stacks.len() as f64, None)).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            // A stopped job may have written it.
            let path = stack_path(run.folder, index);
            if !is_whole_noise(&path) {
                self.write_stack(&subtraction, members, &path)?;
            }
        }
        (self.resolution_a, self.stacks) = (subtraction.resolution_a, stacks);
        Ok(ControlFlow::Continue(()))
    }

    fn write(&mut self, output: &JobOutput) -> Result<(usize, String)> {
        let mut boxes = vec![SubtractedBox { stack: 0, image: 0, half: 0 }; self.list.particles.count()];
        for (stack, members) in self.stacks.iter().enumerate() {
            for (image, member) in members.iter().enumerate() {
                boxes[member.row] = SubtractedBox { stack, image, half: member.half + 1 };
            }
        }
        let names = Vec::from_iter((0..self.stacks.len()).map(|index| stack_path(output.named, index)));
        self.list.particles.set.write_subtracted(&output.folder.join(PARTICLE_LIST), &names, &boxes)?;
        Ok((boxes.len(), format!("images without the signal outside a mask, to {:.1} Å", self.resolution_a)))
    }
}
