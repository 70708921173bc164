//! Cutting a list's particles from their micrographs again, centred on their origins and at a new box size.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use nilas_formats::Size;
use nilas_formats::images::ImageFile;
use nilas_formats::images::mrc::{self, Precision};
use nilas_formats::text::coordinates::Pick;
use nilas_formats::text::relion::{ExtractedBox, GivenOptics, ParticleOptics, ParticleSet};
use nilas_kernels::Device;
use nilas_project::storage::{is_whole_noise, write_durably};
use nilas_project::words::counted;
use nilas_project::{
    Digest, EXTRACTED, Error, JobInput, JobKind, JobRecord, JobSpec, Ledger, Location, PARTICLE_LIST, Provenance,
    Result, StackFiles, StackSampling, Stamp,
};
use nilas_stages::extract::{BoxSize, extract, recentre};
use nilas_stages::hot_pixels::replace_hot_pixels;
use nilas_stages::{Micrograph, map_on_threads};
use rayon::prelude::*;
use serde_json::json;

use super::earlier_map::EarlierMap;
use super::extract_plan::{NewStack, StackPlanner};
use super::job::{Job, JobOutput, JobProgress, JobRun};
use super::list_checks::{settle, with_optics};
use super::prepared::{PreparedJob, StepState};
use super::reused_boxes::ReusedBoxes;

/// Reading, cutting and writing overlap for this many micrographs.
pub(super) const MICROGRAPHS_AT_ONCE: usize = 4;
pub(super) const KIND: &str = "extract";
/// This stands in a row's place in its new stack if its box was blank.
const LEFT_OUT: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct ExtractionOptions {
    /// The size is in pixels of the micrograph. By default the boxes show as much as they do now.
    pub box_size: Option<usize>,
    pub cropped_size: Option<usize>,
    pub float16: bool,
    pub optics: GivenOptics,
}

struct ExtractionJob {
    options: ExtractionOptions,
    spec: JobSpec,
    particles: ParticleSet,
    /// There is one for each old stack, which is known if Nilas cut it.
    samplings: Vec<Option<StackSampling>>,
    stacks: Vec<NewStack>,
    /// For each row, this is the index of its new stack and its image there.
    places: Vec<(u32, u32)>,
    reused: ReusedBoxes,
    list_warnings: Vec<String>,
}

impl ExtractionOptions {
    /// Checks the list, every micrograph's header and the settings.
    pub fn prepare(self, location: &Location, list: &Path) -> Result<PreparedJob> {
        PreparedJob::new(location, list, None, |input, _, ledger| {
            Ok(Box::new(ExtractionJob::new(self, location, input, ledger)?))
        })
    }
}

/// Cuts the boxes that a run's map needs. An update takes over those that the job `earlier` has cut.
pub(super) fn prepare_in_run(
    step: &StepState,
    list: &Path,
    box_size: BoxSize,
    map: &EarlierMap,
    earlier: Option<&JobRecord>,
) -> Result<PreparedJob> {
    let (location, float16) = (&step.context.location, step.context.settings.value(|it| it.float16));
    let (box_size, cropped_size) = (Some(box_size.side()), Some(box_size.cropped_side()));
    let options = ExtractionOptions { box_size, cropped_size, float16, optics: GivenOptics::default() };
    PreparedJob::new(location, list, Some(step.selection), |input, _, ledger| {
        let mut job = ExtractionJob::new(options, location, input, ledger)?;
        let first_a = map.sampling(step)?.micrograph_pixel_size_a;
        job.stacks.iter_mut().for_each(|it| it.box_size = it.box_size.in_pixels_of(it.pixel_size_a / first_a));
        job.spec = job.spec.going_on_from(&map.job);
        (job.spec.kind.view, job.spec.is_of_run) = (String::new(), true);
        if let Some(earlier) = earlier {
            job.spec.updates = Some(earlier.number);
            job.reused = ReusedBoxes::take_from(location, earlier, &job.particles, &mut job.stacks)?;
        }
        Ok(Box::new(job))
    })
}

impl ExtractionOptions {
    fn spec(self, provenance: Provenance) -> JobSpec {
        let Self { box_size, cropped_size, float16, optics } = self;
        let kind = JobKind { name: KIND.to_owned(), view: EXTRACTED.to_owned(), list: PARTICLE_LIST.to_owned() };
        let settings =
            [("box-size", json!(box_size)), ("cropped-size", json!(cropped_size)), ("float16", json!(float16))];
        with_optics(JobSpec::new(kind, settings, None, provenance), &optics)
    }
}

impl ExtractionJob {
    fn new(options: ExtractionOptions, location: &Location, mut input: JobInput, ledger: &Ledger) -> Result<Self> {
        let list_warnings = settle(&mut input, &options.optics, location)?;
        let JobInput { mut particles, provenance, .. } = input;
        complete_optics(&mut particles, location)?;
        let samplings = StackSampling::of_list(&particles, &location.here);
        let ExtractionOptions { box_size, cropped_size, .. } = options;
        let has_given_pixel_size = options.optics.pixel_size_a.is_some();
        let planner = StackPlanner {
            location,
            particles: &particles,
            samplings: &samplings,
            box_size,
            cropped_size,
            has_given_pixel_size,
        };
        let stacks = planner.plan(ledger)?;
        let stamps: Vec<_> = stacks.par_iter().map(|stack| Stamp::of(&stack.micrograph).ok()).collect();
        let digest = Some(Digest::of(&(provenance.digest, stamps)));
        let (spec, reused) =
            (options.spec(Provenance { digest, follows_list: false, ..provenance }), ReusedBoxes::default());
        let job = Self { options, spec, particles, samplings, stacks, places: Vec::new(), reused, list_warnings };
        job.stacks.iter().try_for_each(|stack| job.check(stack)).map(|()| job)
    }

    fn check(&self, stack: &NewStack) -> Result<()> {
        let sampling = |it: &NewStack| (it.box_size, (it.pixel_size_a * 1e4).round());
        let first = self.stacks.iter().find(|other| other.optics == stack.optics).unwrap_or(stack);
        if sampling(first) != sampling(stack) {
            let cause = "its micrograph has another pixel size than others of its optics group";
            return Err(self.particles.error(stack.rows[0] as usize, cause).into());
        }
        // Binning trims the far edges, so a particle that Nilas has cut before may lie a little beyond them now.
        let is_outside = |row: &&u32| {
            let [x, y] = self.coordinates_px(stack, **row as usize);
            let is_inside = (-1.0..=stack.grid.size.width as f64).contains(&x)
                && (-1.0..=stack.grid.size.height as f64).contains(&y);
            !is_inside && self.samplings[self.particles.get(**row as usize).stack].is_none()
        };
        let cause = format!("it lies outside its micrograph of {} pixels; was that binned otherwise?", stack.grid.size);
        stack.rows.iter().find(is_outside).map_or(Ok(()), |&row| Err(self.particles.error(row as usize, cause).into()))
    }

    /// A later run may have binned the micrograph otherwise since the list was made.
    fn coordinates_px(&self, stack: &NewStack, row: usize) -> [f64; 2] {
        let listed = self.particles.get(row);
        stack.grid.centre_of(&listed, self.samplings[listed.stack]).expect("every row has been placed")
    }

    /// Gives the centre of a row's new box, and the origin that remains.
    fn centre(&self, stack: &NewStack, row: usize) -> ([f64; 2], [f32; 2]) {
        let (listed, centre_px) = (self.particles.get(row), self.coordinates_px(stack, row));
        let image_pixel_a = self.particles.optics[listed.optics].pixel_size_a.unwrap_or_default() as f32;
        let lost_a = centre_px.map(|along| (along.fract() * stack.pixel_size_a) as f32);
        let origin_a = [0, 1].map(|axis| listed.origin_a[axis] + listed.origin_px[axis] * image_pixel_a - lost_a[axis]);
        recentre(centre_px, origin_a, stack.pixel_size_a, stack.grid.size)
    }

    /// Gives the indices, among the stack's rows, of those that have an image. A stopped job may have cut them all.
    fn cut(&self, device: &dyn Device, stack: &NewStack, path: &Path) -> Result<Vec<usize>> {
        if stack.rows.is_empty() || is_whole_noise(path) && ImageFile::open(path)?.header().frames == stack.rows.len() {
            return Ok((0..stack.rows.len()).collect());
        }
        let micrograph = read_micrograph(&stack.micrograph, stack.grid.size, stack.pixel_size_a)?;
        let centres_px: Vec<_> = stack.rows.iter().map(|&row| self.centre(stack, row as usize).0).collect();
        let cut = extract((&micrograph.load_on(device)?, stack.contrast), &centres_px, 0.0, stack.box_size)?;
        let precision = if self.options.float16 { Precision::F16 } else { Precision::F32 };
        if !cut.images.is_empty() {
            write_durably(path, |path| mrc::write(path, &Vec::from_iter(&cut.images), cut.pixel_size_a, precision))?;
        }
        Ok(cut.kept)
    }

    fn left_out(&self) -> usize {
        self.places.iter().filter(|(_, image)| *image == LEFT_OUT).count().saturating_sub(self.reused.count())
    }

    fn new_optics(&self) -> Vec<ParticleOptics> {
        let of_group = |(index, optics): (usize, &ParticleOptics)| {
            let stack = self.stacks.iter().find(|stack| stack.optics == index).unwrap_or(&self.stacks[0]);
            let (pixel_size_a, box_px) =
                (Some(stack.box_size.pixel_size_a(stack.pixel_size_a)), Some(stack.box_size.cropped_side()));
            ParticleOptics { pixel_size_a, box_px, is_premultiplied: false, is_phase_flipped: false, ..*optics }
        };
        self.particles.optics.iter().enumerate().map(of_group).collect()
    }

    fn describe_boxes(&self) -> String {
        let NewStack { box_size, pixel_size_a, .. } = self.stacks[0];
        format!("boxes of {} pixels of {:.3} Å", box_size.cropped_side(), box_size.pixel_size_a(pixel_size_a))
    }
}

impl Job for ExtractionJob {
    fn spec(&self) -> JobSpec {
        self.spec.clone()
    }

    fn describe(&self) -> String {
        let [particles, micrographs] =
            [(self.particles.len(), "particle"), (self.particles.micrographs.len(), "micrograph")];
        format!(
            "{} from {}, into {}.",
            counted(particles.0, particles.1),
            counted(micrographs.0, micrographs.1),
            self.describe_boxes()
        )
    }

    fn warnings(&self) -> Vec<String> {
        let count = self.left_out();
        let blank = (count > 0).then(|| format!("left out {} whose new box is blank", counted(count, "particle")));
        self.list_warnings.iter().cloned().chain(blank).collect()
    }

    fn compute(&mut self, run: &mut JobRun) -> Result<ControlFlow<()>> {
        let (mut places, total) = (vec![(0, LEFT_OUT); self.particles.len()], self.stacks.len());
        for start in (0..total).step_by(MICROGRAPHS_AT_ONCE) {
            let (group, device) = (start..total.min(start + MICROGRAPHS_AT_ONCE), run.devices[0].as_ref());
            let cut = |&index: &usize| self.cut(device, &self.stacks[index], &stack_path(run.folder, index));
            let cuts = map_on_threads(&Vec::from_iter(group.clone()), MICROGRAPHS_AT_ONCE, cut);
            for (index, kept) in group.clone().zip(cuts) {
                let rows = kept?.into_iter().map(|at| self.stacks[index].rows[at] as usize);
                rows.zip(0..).for_each(|(row, image)| places[row] = (index as u32, image));
            }
            let progress = JobProgress { unit: "micrograph", ..JobProgress::counting("Extracting", group.end, total) };
            if run.report(progress).is_break() && group.end < total {
                return Ok(ControlFlow::Break(()));
            }
        }
        self.places = places;
        Ok(ControlFlow::Continue(()))
    }

    fn write(&mut self, output: &JobOutput) -> Result<(usize, String)> {
        let own = (0..self.stacks.len()).map(|index| stack_path(output.named, index));
        let names: Vec<_> = own.chain(self.reused.stacks.iter().cloned()).collect();
        self.stacks.par_iter().enumerate().filter(|(_, stack)| !stack.rows.is_empty()).try_for_each(
            |(index, stack)| {
                let sampling = StackSampling::new(stack.grid, stack.box_size);
                let rows = stack.rows.iter().map(|&row| row as usize).filter(|&row| self.places[row].1 != LEFT_OUT);
                let picks: Vec<_> =
                    rows.map(|row| Pick { centre_px: self.centre(stack, row).0, score: None }).collect();
                StackFiles::write_sampling(&stack_path(output.folder, index), sampling, &picks)
            },
        )?;
        let box_of = |row: usize| {
            let (stack, image) = Some(self.places[row]).filter(|(_, image)| *image != LEFT_OUT)?;
            let (centre_px, origin_a) = self.centre(&self.stacks[stack as usize], row);
            Some(ExtractedBox { stack: stack as usize, image: image as usize, centre_px, origin_a })
        };
        let reused = |row| self.reused.of_row(row).map(|it| ExtractedBox { stack: self.stacks.len() + it.stack, ..it });
        let list = output.folder.join(PARTICLE_LIST);
        self.particles.write_extracted(&list, &self.new_optics(), &names, |row| box_of(row).or_else(|| reused(row)))?;
        Ok((self.particles.len() - self.left_out(), self.describe_boxes()))
    }
}

pub(super) fn read_micrograph(path: &Path, size: Size, pixel_size_a: f64) -> Result<Micrograph> {
    crate::memory::needed_bytes(size, 0)?;
    let mut image = ImageFile::open(path)?.read_image(0)?;
    replace_hot_pixels(&mut image);
    Ok(Micrograph { image, pixel_size_a })
}

pub(super) fn stack_path(job_folder: &Path, index: usize) -> PathBuf {
    job_folder.join("stacks").join(format!("{:06}.mrcs", index + 1))
}

/// Takes what the list does not say of its boxes from their stacks, which need not exist otherwise.
fn complete_optics(particles: &mut ParticleSet, location: &Location) -> Result<()> {
    for row in 0..particles.len() {
        let listed = particles.get(row);
        let optics = &mut particles.optics[listed.optics];
        if optics.pixel_size_a.is_none() || optics.box_px.is_none() {
            let file = ImageFile::open(&location.here.absolute(&particles.stacks[listed.stack]))?;
            let unknown = || Error::invalid(&particles.path, "it gives no _rlnImagePixelSize, nor do its stacks");
            optics.pixel_size_a = Some(optics.pixel_size_a.or(file.header().pixel_size_a).ok_or_else(unknown)?);
            optics.box_px.get_or_insert(file.header().size.width);
        }
    }
    Ok(())
}
