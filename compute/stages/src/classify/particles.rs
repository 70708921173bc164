//! The particles of a STAR file, checked against their stacks and read from them on demand.

use std::path::{Path, PathBuf};

use nilas_formats::images::{Header, ImageFile};
use nilas_formats::text::relion::{ParticleOptics, ParticleSet};
use nilas_formats::{Cause, Error, Image, Result};
use nilas_kernels::transfer::GroupAberrations;
use rayon::prelude::*;

use super::hot_pixels::repaired;
use super::unusable::is_usable;
use crate::Contrast;
use crate::optics::Optics;
use crate::pose::Pose;
use crate::transfer::group_aberrations;

const BOXES_PX: std::ops::RangeInclusive<usize> = 16..=2048;
/// One thread reads this many images in a row, from a stack that it keeps open.
pub(super) const IMAGES_PER_TASK: usize = 32;

pub struct Particles {
    /// Each optics group that is used has its pixel size and its box.
    pub set: ParticleSet,
    /// This is how the protein looks in the stacks. If it is `None`, the data decide.
    pub contrast: Option<Contrast>,
    pub(crate) groups: Vec<Group>,
    pub(crate) aberrations: Vec<GroupAberrations>,
    stacks: Vec<PathBuf>,
}

/// Nothing is missing from this optics group.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub pixel_size_a: f64,
    pub box_px: usize,
    /// It is `None` where the list gives no CTF.
    pub optics: Option<Optics>,
    pub is_premultiplied: bool,
    pub is_phase_flipped: bool,
}

impl Particles {
    /// Reads the list, then does as [`Self::from_set`] does.
    pub fn open(list: &Path, project: &Path) -> Result<Self> {
        Self::from_set(ParticleSet::read(list)?, project)
    }

    /// Reads the header of every stack, and refuses whatever would stop the work later. The list's paths start from
    /// `project`.
    pub fn from_set(mut set: ParticleSet, project: &Path) -> Result<Self> {
        if set.is_empty() {
            return Err(Cause::invalid("it lists no particles").at(&set.path));
        }
        let stacks: Vec<_> = set.stacks.iter().map(|stack| project.join(stack)).collect();
        let headers: Vec<_> = stacks.par_iter().map(|path| Ok(ImageFile::open(path)?.header().clone())).collect();
        let headers = all_headers(&set, headers)?;
        complete_optics(&mut set, &headers)?;
        let groups =
            set.optics.iter().map(|optics| Group::new(optics, set.has_ctf)).collect::<std::result::Result<_, _>>();
        let groups: Vec<Group> = groups.map_err(|cause| cause.at(&set.path))?;
        let prepare = |(listed, group): (_, &Group)| group_aberrations(&listed, group.optics.as_ref());
        let aberrations = set.aberrations()?.into_iter().zip(&groups).map(prepare).collect();
        set.ewald_sign()?;
        Ok(Self { groups, aberrations, set, contrast: None, stacks })
    }

    pub fn count(&self) -> usize {
        self.set.len()
    }

    /// Gives the paths at which the stacks are opened.
    pub fn stacks(&self) -> &[PathBuf] {
        &self.stacks
    }

    /// Gives the electrons' wavelength for the first particle, or 0 if the list gives no CTF.
    pub fn wavelength_a(&self) -> f64 {
        self.group_of(0).optics.map_or(0.0, |optics| optics.wavelength_a())
    }

    pub(crate) fn group_of(&self, particle: usize) -> &Group {
        &self.groups[self.set.get(particle).optics]
    }

    /// Gives the shift that an earlier job found.
    pub fn origin_a(&self, particle: usize) -> [f32; 2] {
        let (listed, pixel_size_a) = (self.set.get(particle), self.group_of(particle).pixel_size_a as f32);
        [0, 1].map(|axis| listed.origin_a[axis] + listed.origin_px[axis] * pixel_size_a)
    }

    /// Reads the pose that the list gives each particle.
    pub fn poses(&self) -> Result<Vec<Pose>> {
        let angles = self.set.angles_deg()?.into_iter().enumerate();
        Ok(angles.map(|(row, angles_deg)| Pose::from_euler(angles_deg, self.origin_a(row))).collect())
    }

    /// Reads these particles on all threads, and gives what `take` makes of each one's number and image.
    pub(crate) fn map<T: Send>(&self, particles: &[usize], take: impl Fn(usize, Image) -> T + Sync) -> Result<Vec<T>> {
        let task = |task: &[usize]| {
            let mut taken = Vec::with_capacity(task.len());
            self.read_each(task, |particle, image| taken.push(take(particle, image))).map(|()| taken)
        };
        let tasks: Vec<Result<_>> = particles.par_chunks(IMAGES_PER_TASK).map(task).collect();
        Ok(tasks.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Reads these particles in turn on this thread.
    pub(crate) fn read_each(&self, particles: &[usize], mut take: impl FnMut(usize, Image)) -> Result<()> {
        let stack_of = |particle: usize| self.set.get(particle).stack;
        for run in particles.chunk_by(|&a, &b| stack_of(a) == stack_of(b)) {
            let file = ImageFile::open(&self.stacks[stack_of(run[0])])?;
            for &particle in run {
                take(particle, self.read(&file, particle)?);
            }
        }
        Ok(())
    }

    fn read(&self, file: &ImageFile, particle: usize) -> Result<Image> {
        let index = self.set.get(particle).image;
        let image = file.read_image(index)?;
        let problem = if image.size != nilas_formats::Size::square(self.group_of(particle).box_px) {
            "has changed its size since the start"
        } else if !is_usable(&image) {
            "is blank, or holds values that are not finite"
        } else {
            return Ok(repaired(image));
        };
        Err(Cause::invalid(format!("image {} {problem}", index + 1)).at(file.path()))
    }
}

/// Names the first stack that cannot be read, and counts the rest.
fn all_headers(set: &ParticleSet, headers: Vec<Result<Header>>) -> Result<Vec<Header>> {
    let failed = headers.iter().filter(|header| header.is_err()).count();
    let explain = |stack: usize, Error { cause, .. }| {
        let hint = match &cause {
            Cause::Io(error) if error.kind() == std::io::ErrorKind::NotFound => {
                "; paths in a STAR file start from the folder that the command runs in"
            }
            _ => "",
        };
        let others = if failed > 1 {
            format!(" ({failed} of the {} stacks cannot be read)", set.stacks.len())
        } else {
            String::new()
        };
        let row = (0..set.len()).position(|row| set.get(row).stack == stack).expect("a row named it");
        set.error(row, format!("{}: {cause}{others}{hint}", set.stacks[stack].display()))
    };
    headers.into_iter().enumerate().map(|(stack, header)| header.map_err(|error| explain(stack, error))).collect()
}

/// Checks every particle against its stack, whose header gives what the optics group does not.
fn complete_optics(set: &mut ParticleSet, headers: &[Header]) -> Result<()> {
    for row in 0..set.len() {
        let particle = set.get(row);
        let (Header { size, frames, pixel_size_a, .. }, optics) =
            (&headers[particle.stack], &mut set.optics[particle.optics]);
        optics.pixel_size_a = optics.pixel_size_a.or(*pixel_size_a);
        let box_px = *optics.box_px.get_or_insert(size.width);
        let problem = if particle.image >= *frames {
            format!("has no image {}: it holds {frames}", particle.image + 1)
        } else if size.width != size.height || !BOXES_PX.contains(&size.width) {
            format!(
                "has images of {size}, but a box must be square and {} to {} pixels",
                BOXES_PX.start(),
                BOXES_PX.end()
            )
        } else if size.width != box_px {
            format!("has images of {size}, but the box of this optics group is {box_px}")
        } else {
            continue;
        };
        return Err(set.error(row, format!("{} {problem}", set.stacks[particle.stack].display())));
    }
    // A group with no particles has no stack to ask, and any values serve it.
    let first = set.optics[set.get(0).optics];
    let mut is_used = vec![false; set.optics.len()];
    (0..set.len()).for_each(|row| is_used[set.get(row).optics] = true);
    set.optics.iter_mut().zip(is_used).filter(|(_, is_used)| !is_used).for_each(|(optics, _)| *optics = first);
    Ok(())
}

impl Group {
    fn new(optics: &ParticleOptics, has_ctf: bool) -> std::result::Result<Self, Cause> {
        let needed =
            |value: Option<f64>, label| value.ok_or_else(|| Cause::invalid(format!("it does not give _{label}")));
        let microscope = || {
            Ok::<_, Cause>(Optics {
                voltage_kv: needed(optics.voltage_kv, "rlnVoltage")?,
                cs_mm: needed(optics.cs_mm, "rlnSphericalAberration")?,
                amplitude_contrast: needed(optics.amplitude_contrast, "rlnAmplitudeContrast")?,
            })
        };
        Ok(Self {
            pixel_size_a: needed(optics.pixel_size_a, "rlnImagePixelSize, nor do its stacks state a pixel size")?,
            box_px: optics.box_px.expect("the stacks gave it"),
            optics: has_ctf.then(microscope).transpose()?,
            is_premultiplied: optics.is_premultiplied,
            is_phase_flipped: optics.is_phase_flipped,
        })
    }
}
