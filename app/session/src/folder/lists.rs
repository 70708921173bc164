//! The STAR files that RELION reads, with paths from the working folder.

use std::path::{Path, PathBuf};

use nilas_formats::text::coordinates;
use nilas_formats::text::relion::{
    self, AccumulatedMotion, CorrectedRow, CtfRow, EerSampling, ListedGroup, MotionFile, OpticsGroup, ParticleStack,
};
use nilas_formats::text::star::{Block, StarFile, StarWriter, Value};
use nilas_stages::motion::Corrected;
use rayon::prelude::*;

use super::beam_shifts::BeamShiftGroups;
use super::{CACHE, Ledger, Manifest, Output, Record, Results, ResultsFolder, read_json, write_json};
use crate::detector::SavedDetector;
use crate::plan::{Context, Job};
use crate::{Fingerprint, MovieRecipe, Result, Stage, Stamp};

pub(crate) fn write_lists(context: &Context, ledger: &Ledger) -> Result<()> {
    write(&context.folder, &context.folder_as_named, context.until(), ledger)
}

/// Outside a run, with the paths that the latest run gave them.
pub(crate) fn rewrite_lists(folder: &ResultsFolder, ledger: &Ledger) -> Result<()> {
    write(folder, &ResultsFolder::at(&Manifest::read(folder)?.results_path), Stage::Motion, ledger)
}

/// A list that an earlier run wrote is always written again, so that nothing stale stays in it.
fn write(folder: &ResultsFolder, named: &ResultsFolder, until: Stage, ledger: &Ledger) -> Result<()> {
    let (motion_list, ctf_list) = (folder.motion_list(), folder.ctf_list());
    let groups = BeamShiftGroups::among(ledger);
    if motion_list.exists() || ledger.done().any(|(_, results)| results.recipe.sum.movie.is_some()) {
        let rows: Vec<_> = ledger.done().filter_map(|done| corrected_row(named, &groups, done)).collect();
        relion::write_corrected(&motion_list, &rows)?;
    }
    if ctf_list.exists() || until >= Stage::Ctf {
        relion::write_ctf(
            &ctf_list,
            &ledger.accepted().filter_map(|done| ctf_row(named, &groups, done)).collect::<Vec<_>>(),
        )?;
    }
    if folder.particle_list().exists() || until >= Stage::Extract {
        let has_stack = |(record, results): &(&Record, &Results)| {
            results.particles.is_some() && folder.output(Output::Stack, &record.name).exists()
        };
        write_particle_list(folder, named, &groups, &ledger.accepted().filter(has_stack).collect::<Vec<_>>())?;
    }
    Ok(())
}

/// Millions of rows take seconds, so a note in the cache tells whether the list would come out as it is.
fn write_particle_list(
    folder: &ResultsFolder,
    named: &ResultsFolder,
    groups: &BeamShiftGroups,
    done: &[(&Record, &Results)],
) -> Result<()> {
    let (list, note) = (folder.particle_list(), folder.path().join(CACHE).join("particle_list.json"));
    let turns: Vec<_> =
        done.iter().map(|(record, results)| (&record.name, results.work.last(), groups.of(&record.name))).collect();
    let contents = Fingerprint::of(&(named.path(), turns));
    if read_json(&note).is_ok_and(|noted: (Fingerprint, _)| noted == (contents, Stamp::of(&list).ok())) {
        return Ok(());
    }
    let stacks =
        done.par_iter().filter_map(|&done| particle_stack(folder, named, groups, done)).collect::<Result<Vec<_>>>()?;
    relion::write_particles(&list, &stacks)?;
    write_json(&note, &(contents, Stamp::of(&list)?))
}

/// `None` if it has no stack.
pub(crate) fn particle_stack(
    folder: &ResultsFolder,
    named: &ResultsFolder,
    groups: &BeamShiftGroups,
    (record, results): (&Record, &Results),
) -> Option<Result<ParticleStack>> {
    let particles = results.particles.as_ref().filter(|_| folder.output(Output::Stack, &record.name).exists())?;
    let micrograph = ctf_row(named, groups, (record, results))?;
    let picks = coordinates::read(&folder.output(Output::StackPicks, &record.name));
    Some(picks.map_err(Into::into).map(|picks| ParticleStack {
        micrograph,
        stack: named.output(Output::Stack, &record.name),
        pixel_size_a: particles.pixel_size_a,
        side: particles.box_size.cropped_side(),
        picks,
    }))
}

pub(crate) fn corrected_row(
    folder: &ResultsFolder,
    groups: &BeamShiftGroups,
    (record, results): (&Record, &Results),
) -> Option<CorrectedRow> {
    Some(CorrectedRow {
        motion: results.motion.as_ref()?.accumulated,
        pixel_size_a: results.micrograph?.pixel_size_a,
        micrograph: folder.output(Output::Micrograph, &record.name),
        motion_file: folder.output(Output::MotionFile, &record.name),
        optics: optics_group(results, groups.of(&record.name)),
    })
}

pub(crate) fn ctf_row(
    folder: &ResultsFolder,
    groups: &BeamShiftGroups,
    (record, results): (&Record, &Results),
) -> Option<CtfRow> {
    let (file, fit) = (results.micrograph?, results.ctf?.fit?);
    let own_copy = || folder.output(Output::Micrograph, &record.name);
    Some(CtfRow {
        micrograph: if file.is_the_input { record.input.clone() } else { own_copy() },
        optics: optics_group(results, groups.of(&record.name)),
        pixel_size_a: file.pixel_size_a,
        defocus_u_a: fit.defocus.u_a,
        defocus_v_a: fit.defocus.v_a,
        defocus_angle_deg: fit.defocus.angle_deg,
        phase_shift_deg: fit.defocus.phase_shift_deg,
        figure_of_merit: fit.figure_of_merit,
        max_resolution_a: fit.resolution_a,
    })
}

/// The groups of an input list stand, whatever the beam shifts.
fn optics_group(results: &Results, by_beam_shift: Option<usize>) -> OpticsGroup {
    let (recipe, optics) = (&results.recipe, results.recipe.ctf.optics);
    OpticsGroup {
        listed: ListedGroup { number: recipe.optics_group.number.or(by_beam_shift), ..recipe.optics_group.clone() },
        original_size: recipe.sum.size,
        original_pixel_size_a: recipe.sum.pixel_size_a / recipe.optics_group.binning.unwrap_or(1.0),
        voltage_kv: optics.voltage_kv,
        cs_mm: optics.cs_mm,
        amplitude_contrast: optics.amplitude_contrast,
    }
}

/// Writes `micrographs/NAME.star`, and gives the figures that the list of corrected micrographs takes from it.
pub(crate) fn write_motion_file(
    path: &Path,
    job: &Job,
    (results, movie): (&Results, &MovieRecipe),
    corrected: &Corrected,
    detector: &SavedDetector,
) -> Result<AccumulatedMotion> {
    let sum = &results.recipe.sum;
    let polynomial = corrected.field.polynomial(sum.pixel_size_a);
    let hot_pixels: Vec<_> = corrected.defects.pixels.iter().map(|[x, y]| y * sum.size.width + x).collect();
    let file = MotionFile {
        movie: &job.input.path,
        size: sum.size,
        gain: detector.gain.as_deref(),
        defects: detector.defects.as_deref(),
        binning: corrected.micrograph.pixel_size_a / sum.pixel_size_a,
        original_pixel_size_a: sum.pixel_size_a,
        dose_per_frame: movie.mean_frame_dose(),
        pre_exposure: movie.pre_exposure,
        voltage_kv: movie.voltage_kv,
        eer: movie.eer.map(|eer| EerSampling { upsampling: eer.upsample, grouping: eer.raw_frames_per_fraction }),
        global_shifts_px: &polynomial.global_shifts_px,
        coefficients: polynomial.coefficients.as_ref(),
        hot_pixels: &hot_pixels,
    };
    file.write(path)?;
    Ok(AccumulatedMotion::of(file.global_shifts_px, file.pre_exposure, file.dose_per_frame))
}

/// Points a motion file at the saved gain and defects of a results folder that has moved to `results_path`.
pub(crate) fn relink_motion_file(path: &Path, results_path: &Path) -> Result<()> {
    let (star, mut copy) = (StarFile::read(path)?, StarWriter::new(path));
    for block in star.blocks() {
        let labels: Vec<_> = block.labels().iter().map(String::as_str).collect();
        if block.is_loop() {
            let rows = (0..block.row_count()).map(|row| texts(block, row).map(Value::Text).collect::<Vec<_>>());
            copy.table(block.name(), &labels, rows)?;
            continue;
        }
        let relinked = |(label, text): (&&str, &str)| match (*label, Path::new(text).file_name()) {
            ("rlnMicrographGainName" | "rlnMicrographDefectFile", Some(name)) => results_path.join(name),
            _ => PathBuf::from(text),
        };
        let values: Vec<_> = labels.iter().zip(texts(block, 0)).map(relinked).collect();
        copy.list(block.name(), labels.into_iter().zip(values.iter().map(|value| Value::Path(value))))?;
    }
    Ok(copy.finish()?)
}

fn texts(block: &Block, row: usize) -> impl Iterator<Item = &str> {
    block.labels().iter().filter_map(move |label| Some(block.column(label)?.text(row)))
}
