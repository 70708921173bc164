//! What every job checks of its list before it trusts it: the kind of particle, the optics and the defoci.

use std::path::PathBuf;

use nilas_formats::images::{Header, ImageFile};
use nilas_formats::text::Quantity;
use nilas_formats::text::relion::{GivenOptics, ParticleOptics, ParticleSet};
use nilas_project::{Error, JobInput, JobSpec, Location, Result};
use nilas_stages::Contrast;
use rayon::prelude::*;

use crate::recipe::{DEFAULT_AMPLITUDE_CONTRAST, TOLERATED_DISAGREEMENT, brief};

/// This is one of the values that a flag can give.
struct Field {
    name: &'static str,
    flag: &'static str,
    quantity: Quantity,
    listed: fn(&ParticleOptics) -> Option<f64>,
    given: fn(&GivenOptics) -> Option<f64>,
}

#[rustfmt::skip]
const FIELDS: [Field; 4] = [
    Field { name: "pixel size", flag: "pixel-size", quantity: Quantity::PIXEL_SIZE,
        listed: |it| it.pixel_size_a, given: |it| it.pixel_size_a },
    Field { name: "voltage", flag: "voltage", quantity: Quantity::VOLTAGE,
        listed: |it| it.voltage_kv, given: |it| it.voltage_kv },
    Field { name: "Cs", flag: "cs", quantity: Quantity::CS,
        listed: |it| it.cs_mm, given: |it| it.cs_mm },
    Field { name: "amplitude contrast", flag: "amplitude-contrast", quantity: Quantity::AMPLITUDE_CONTRAST,
        listed: |it| it.amplitude_contrast, given: |it| it.amplitude_contrast },
];

/// Gives the list the optics that the job is to use, or refuses it. It returns warnings.
pub(super) fn settle(input: &mut JobInput, given: &GivenOptics, location: &Location) -> Result<Vec<String>> {
    let particles = &mut input.particles;
    if let Some(kind) = particles.other_kind()? {
        return Err(refusal(particles, format!("it lists {kind}; Nilas takes only single particles")));
    }
    let mut warnings = overrule(particles, given)?;
    // The rows no longer agree with the folder's own list, and so cannot be taken from it again.
    input.provenance.follows_list &= warnings.is_empty();
    check_defoci(particles)?;
    if particles.has_ctf && particles.optics.iter().any(|optics| optics.amplitude_contrast.is_none()) {
        let contrast = DEFAULT_AMPLITUDE_CONTRAST;
        particles.overrule_optics(&GivenOptics { amplitude_contrast: Some(contrast), ..GivenOptics::default() });
        warnings
            .push(format!("the list has no amplitude contrast, so {contrast} is used; --amplitude-contrast sets it"));
    }
    check_optics(particles)?;
    // A job's own list has had its pixel size settled already.
    check_stacks(particles, location, given.pixel_size_a, input.is_of_a_job).map(|()| warnings)
}

/// Adds the flags that were given. Jobs without them keep the settings that they always had.
pub(super) fn with_optics(mut spec: JobSpec, given: &GivenOptics) -> JobSpec {
    spec.settings.extend(FIELDS.iter().filter_map(|it| Some((it.flag.to_owned(), (it.given)(given)?.into()))));
    spec
}

/// Refuses a list with a CTF but without the optics that it is computed from.
pub(super) fn require_microscope(particles: &ParticleSet) -> Result<()> {
    let is_missing = |field: &&Field| particles.optics.iter().any(|optics| (field.listed)(optics).is_none());
    let missing = FIELDS[1..].iter().find(is_missing).filter(|_| particles.has_ctf);
    missing.map_or(Ok(()), |it| Err(refusal(particles, format!("it has no {}; give --{}", it.name, it.flag))))
}

/// Gives a warning if the contrast that was used is not known to be the right one.
pub(super) fn doubt_about_contrast(
    given: Option<Contrast>,
    used: Contrast,
    measured: Option<Contrast>,
) -> Option<String> {
    let taken = used.name();
    match measured {
        Some(measured) if measured != used => {
            Some(format!("the protein in the stacks was taken to be {taken}, but it looks {}", measured.name()))
        }
        None if given.is_none() => Some(format!(
            "the stacks do not show whether the protein is bright or dark, so it was taken to be {taken}; \
             --contrast sets it"
        )),
        _ => None,
    }
}

/// Returns a warning for each value of the list that a flag changes.
fn overrule(particles: &mut ParticleSet, given: &GivenOptics) -> Result<Vec<String>> {
    let sizes_a = || particles.optics.iter().filter_map(|optics| optics.pixel_size_a);
    let (finest, coarsest) = (sizes_a().fold(f64::MAX, f64::min), sizes_a().fold(0.0, f64::max));
    let has_several = coarsest / finest > 1.0 + TOLERATED_DISAGREEMENT;
    if has_several && given.pixel_size_a.is_some_and(|given_a| sizes_a().all(|size_a| brief(size_a) != brief(given_a)))
    {
        let sizes = format!("{} and {} Å", brief(finest), brief(coarsest));
        let cause = format!("--pixel-size cannot be right for all its optics groups, of {sizes}");
        return Err(refusal(particles, format!("{cause}; one of those confirms the list as it is")));
    }
    let given = &GivenOptics { pixel_size_a: given.pixel_size_a.filter(|_| !has_several), ..*given };
    let warn = |field: &Field| {
        let used = brief((field.given)(given)?);
        let listed = particles.optics.iter().filter_map(field.listed).map(brief).find(|&listed| listed != used)?;
        Some(format!("--{} {used} is used, but the list says {listed}", field.flag))
    };
    let warnings = FIELDS.iter().filter_map(warn).collect();
    particles.overrule_optics(given);
    Ok(warnings)
}

fn check_optics(particles: &ParticleSet) -> Result<()> {
    let describe = |Field { name, flag, quantity, listed, .. }: &Field| {
        let fault = particles.optics.iter().filter_map(listed).find_map(|value| quantity.fault(value))?;
        Some(format!("its {name} {fault} (--{flag} overrules the list)"))
    };
    FIELDS.iter().find_map(describe).map_or(Ok(()), |cause| Err(refusal(particles, cause)))
}

/// A failed fit can leave any small defocus, so an optics group is judged by its largest. With a phase plate, even that
/// may be none. A list whose defoci are all zero has no CTF.
fn check_defoci(particles: &mut ParticleSet) -> Result<()> {
    let (mut largest, mut has_phase_shift) = (vec![None; particles.optics.len()], false);
    for (row, particle) in (0..particles.len()).map(|row| (row, particles.get(row))) {
        let of_group: &mut Option<(usize, f32)> = &mut largest[particle.optics];
        *of_group =
            of_group.filter(|&(_, defocus_a)| defocus_a >= particle.defocus_u_a).or(Some((row, particle.defocus_u_a)));
        has_phase_shift |= particle.phase_shift_deg != 0.0;
    }
    particles.has_ctf &= has_phase_shift || largest.iter().flatten().any(|&(_, defocus_a)| defocus_a != 0.0);
    let fault = |&(row, defocus_a): &(usize, f32)| {
        let is_in_focus = has_phase_shift && defocus_a == 0.0;
        // By way of text, the message has the digits that the list has.
        let fault = Quantity::DEFOCUS.fault(defocus_a.to_string().parse().ok()?).filter(|_| !is_in_focus)?;
        Some(particles.error(row, format!("its defocus, the largest of its optics group, {fault}")))
    };
    largest.iter().flatten().filter(|_| particles.has_ctf).find_map(fault).map_or(Ok(()), |error| Err(error.into()))
}

/// A stack that cannot be read is left to the job, which may not need it.
fn check_stacks(
    particles: &ParticleSet,
    location: &Location,
    given_a: Option<f64>,
    trusts_pixel_size: bool,
) -> Result<()> {
    let header_of = |stack: &PathBuf| Some(ImageFile::open(&location.here.absolute(stack)).ok()?.header().clone());
    let headers: Vec<_> = particles.stacks.par_iter().map(header_of).collect();
    let is_cube = |header: &Option<Header>| header.as_ref().is_some_and(|it| it.frames == it.size.width);
    if headers.len() == particles.len() && !headers.is_empty() && headers.iter().all(is_cube) {
        return Err(refusal(particles, "each of its particles is a volume; Nilas takes only single particles"));
    }
    let conflict = |row: usize| {
        let particle = particles.get(row);
        let (optics, header) = (&particles.optics[particle.optics], headers[particle.stack].as_ref()?);
        // A stack of another box size is not the one that the list describes, which is the better explanation.
        let listed_a = optics.pixel_size_a.filter(|_| optics.box_px.is_none_or(|side| side == header.size.width))?;
        let stated_a = header.pixel_size_a?;
        let differs = |size_a: f64| (stated_a / size_a - 1.0).abs() > TOLERATED_DISAGREEMENT;
        // The flag overrules a header. But it changes no group of a list with several sizes, so there it can side
        // with the header against the list.
        (differs(listed_a) && !given_a.is_some_and(differs)).then(|| {
            let (listed_a, stated_a) = (brief(listed_a), brief(stated_a));
            let stack = particles.stacks[particle.stack].display();
            let values = format!("it gives a pixel size of {listed_a} Å, but the header of {stack} says {stated_a} Å");
            let remedy = match given_a {
                Some(_) => "--pixel-size cannot change one of several optics groups, so correct it in the list",
                None => "give the right one as --pixel-size",
            };
            refusal(particles, format!("{values}; {remedy}"))
        })
    };
    (0..particles.len()).filter(|_| !trusts_pixel_size).find_map(conflict).map_or(Ok(()), Err)
}

fn refusal(particles: &ParticleSet, cause: impl std::fmt::Display) -> Error {
    Error::invalid(&particles.path, cause)
}
