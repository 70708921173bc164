//! From a request to the work that it needs: which inputs there are, their settings, and what is done already.

mod arrivals;
mod changed_picks;
mod context;
mod freshness;
mod names;
mod prepare;
mod sample;
mod shard;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use context::Context;
use nilas_formats::text::star::check_path;
pub(crate) use sample::Findings;
use sample::Sample;
pub(crate) use shard::Part;
pub use shard::Shard;

use crate::detector::Detectors;
use crate::folder::{Manifest, Queued, Refused};
use crate::gain::Gains;
use crate::inputs::{Coordinates, Finder, Input};
use crate::models::{GivenTemplates, Models, StartingDenoiser};
use crate::{
    DetectorRecipe, Error, Record, Request, Result, Results, ResultsFolder, Selection, Settings, Source, Stage,
    StampedFile, Value, WorkingFolder,
};

/// A request that has been checked and can start.
pub struct Plan {
    /// The first input that could be read, and what it is: "TIFF movie, 2880 × 2046 × 30".
    pub example: Option<(PathBuf, String)>,
    /// The example's settings. Those that come from a list, a sidecar or a header are taken anew for each input.
    pub values: Vec<Value>,
    pub warnings: Vec<String>,
    /// With `up_to_date` and the refused, whose causes follow, this makes up all the inputs.
    pub to_do: usize,
    pub up_to_date: usize,
    pub refused: Vec<String>,
    pub selection: Selection,
    pub(crate) context: Arc<Context>,
    pub(crate) jobs: Vec<Job>,
    pub(crate) inputs: HashSet<PathBuf>,
    /// On the disk, for the results of the example.
    pub(crate) bytes_per_input: Option<u64>,
    /// What a watch looks through and leaves out, and every input so far that has a name.
    pub(crate) arguments: Vec<PathBuf>,
    pub(crate) given_files: Vec<PathBuf>,
    pub(crate) watched: Vec<Job>,
    settings_to_store: Settings,
    sampled_detectors: Vec<DetectorRecipe>,
    records: BTreeMap<String, Arc<Record>>,
    pub(crate) manifest: Manifest,
    has_moved: bool,
    admission: Option<shard::Admission>,
}

#[derive(Clone, Debug)]
pub(crate) struct Job {
    pub name: String,
    pub input: Input,
    /// Its results so far, with what is stale taken out, if its motion correction still holds.
    pub kept: Option<Box<Results>>,
    /// A GPU has failed at it.
    pub needs_cpu: bool,
}

impl Plan {
    /// Reads a few headers, a few frames to judge the gain by, and the results folder's records, and writes nothing.
    pub fn new(request: &Request) -> Result<Self> {
        let (here, settings) = (&request.working_folder, &request.settings);
        settings.check()?;
        let results_path = here.relative(&request.out);
        check_path(&results_path.join("micrographs"))?;
        let folder = ResultsFolder::claim(&here.absolute(&results_path))?;
        let folder_as_named = ResultsFolder::at(&results_path);
        let given_files = given_files(request, &folder_as_named)?;
        let (finder, is_watching) = (Finder::new(here, &folder_as_named, &given_files), settings.value(|it| it.watch));
        let (inputs, mut warnings) =
            if is_watching { finder.find_so_far(&request.inputs) } else { finder.find(&request.inputs) }?;

        let (records, earlier) = (Record::read_all(&folder)?, Manifest::read(&folder)?);
        check_working_folder(here, &folder, &earlier, &records)?;
        let (jobs, refused) = names::assign(here, inputs, &records);
        let sample = Sample::take(here, &jobs);
        let (selection, until) = (selection(&folder, request)?, settings.value(|it| it.until));
        let start = (until >= Stage::Denoise).then(|| StartingDenoiser::new(here, settings)).transpose()?;
        let context = Context {
            here: here.clone(),
            settings: settings.clone(),
            given_flags: settings.flattened()?.as_flags().into_keys().collect(),
            usual_frames: sample.usual_frames(here, &records),
            detectors: Detectors::default(),
            gains: Gains::recall(&folder, &jobs),
            selection: selection.clone(),
            models: Models { start, templates: GivenTemplates::read(here, settings)?, ..Models::default() },
            coordinates: coordinates(request, &folder_as_named, &jobs, &records)?,
            run: records.values().map(|record| record.run).fold(earlier.run, u32::max) + 1,
            part: Part::Whole,
            only_updates_classes: false,
            folder,
            folder_as_named,
        };
        let findings = sample.resolve(&context)?;
        warnings.extend(findings.warnings);

        let inputs =
            jobs.iter().map(|job| &job.input.path).chain(refused.iter().map(|it| &it.input)).cloned().collect();
        let (named_count, watched) = (jobs.len(), if is_watching { jobs.clone() } else { Vec::new() });
        freshness::recall_models(&context, &jobs, &records);
        let (jobs, queued) = freshness::sort_out(&context, jobs, &records, &earlier);
        Ok(Self {
            example: findings.example,
            values: findings.values,
            warnings,
            to_do: jobs.len(),
            up_to_date: named_count - jobs.len(),
            refused: refused.iter().map(|refused| refused.cause.clone()).collect(),
            inputs,
            arguments: request.inputs.clone(),
            given_files,
            watched,
            settings_to_store: settings_to_store(&context, findings.defaults)?,
            selection,
            bytes_per_input: findings.bytes_per_input,
            sampled_detectors: findings.detectors,
            has_moved: earlier.results_path != results_path,
            manifest: manifest(&context, request, queued, refused),
            admission: None,
            records,
            jobs,
            context: Arc::new(context),
        })
    }

    pub fn is_watching(&self) -> bool {
        self.context.is_watching()
    }

    /// Loads the gain and the defects ahead of the first movie, and gives their warnings. They need only fit some of
    /// the movies: in a batch of two sizes the others fail alone.
    pub(crate) fn load_detector(&self) -> Result<Vec<String>> {
        let mut first_error = None;
        for recipe in self.sampled_detectors.iter().filter(|_| self.to_do > 0) {
            match self.context.detectors.load(&self.context, recipe) {
                Ok(loaded) => return Ok(loaded.warnings.clone()),
                Err(error) => drop(first_error.get_or_insert(error)),
            }
        }
        first_error.map_or(Ok(Vec::new()), Err)
    }
}

fn manifest(context: &Context, request: &Request, queued: Vec<Queued>, refused: Vec<Refused>) -> Manifest {
    Manifest {
        run: context.run,
        nilas_version: env!("CARGO_PKG_VERSION").to_owned(),
        working_folder: context.here.path().to_string_lossy().into_owned(),
        results_path: context.folder_as_named.path().to_owned(),
        arguments: request.inputs.iter().map(|input| input.to_string_lossy().as_ref().into()).collect(),
        sharded_batch: None,
        queued,
        refused,
    }
}

/// The folder's, with the rules and the threshold that the user gave in place of its own.
fn selection(folder: &ResultsFolder, Request { settings, .. }: &Request) -> Result<Selection> {
    let stored = Selection::read(folder)?;
    Ok(Selection {
        accept: settings.get(|it| it.accept.clone()).map_or(stored.accept, |rules| rules.value),
        pick_threshold: settings.get(|it| it.pick_threshold).map_or(stored.pick_threshold, |it| it.value.score()),
        ..stored
    })
}

/// The inputs of earlier runs count too, so that their picks are not taken for those of a namesake in another folder.
fn coordinates(
    request: &Request,
    results: &ResultsFolder,
    jobs: &[Job],
    records: &BTreeMap<String, Arc<Record>>,
) -> Result<Option<Coordinates>> {
    let Some(path) = request.settings.get(|it| it.coordinates.clone()) else { return Ok(None) };
    let names: BTreeSet<_> = jobs.iter().map(|job| &job.name).chain(records.keys()).map(String::as_str).collect();
    let here = &request.working_folder;
    Coordinates::find(here, results, &here.relative(&path.value), &Vec::from_iter(names)).map(Some)
}

/// The files that settings name, which must be there.
fn given_files(request: &Request, results: &ResultsFolder) -> Result<Vec<PathBuf>> {
    let Settings { gain, defects, denoiser, coordinates, templates, .. } = request.settings.flattened()?;
    let check = |path: &Path| match StampedFile::new(&request.working_folder, path)?.path {
        path if results.owns(&path) => Err(Error::InResults(path)),
        path => Ok(path),
    };
    [gain, defects, denoiser, coordinates, templates].iter().flatten().map(|path| check(path)).collect()
}

/// From another working folder the same movies would get other names, and so be in the lists twice.
fn check_working_folder(
    here: &WorkingFolder,
    folder: &ResultsFolder,
    earlier: &Manifest,
    records: &BTreeMap<String, Arc<Record>>,
) -> Result<()> {
    let there = Path::new(&earlier.working_folder);
    let is_same = |one: &Path, other: &Path| one.canonicalize().is_ok_and(|one| Some(one) == other.canonicalize().ok());
    let is_filled = records.values().any(|record| record.results().is_some());
    if is_filled && !is_same(there, here.path()) && is_same(&there.join(&earlier.results_path), folder.path()) {
        let cause = format!("its paths start from {}: run there, or choose another --out", there.display());
        return Err(Error::invalid(folder.path(), cause));
    }
    Ok(())
}

/// Values that the inputs gave are left out: taken back as settings, one input's would override every other's.
fn settings_to_store(context: &Context, defaults: Settings) -> Result<Settings> {
    let typed = context.settings.flattened()?;
    let from_here = |path: Option<PathBuf>| path.map(|path| context.here.relative(&path));
    let settings = Settings {
        cs: typed.cs.or(defaults.cs),
        amplitude_contrast: typed.amplitude_contrast.or(defaults.amplitude_contrast),
        pre_exposure: typed.pre_exposure.or(defaults.pre_exposure),
        phase_plate: typed.phase_plate.or(defaults.phase_plate),
        gain: from_here(typed.gain.clone()),
        defects: from_here(typed.defects.clone()),
        denoiser: from_here(typed.denoiser.clone()),
        templates: from_here(typed.templates.clone()),
        coordinates: from_here(typed.coordinates.clone()),
        // A folder's settings, taken back by a script or by someone else, must neither wait for ever nor run a command.
        watch: None,
        on_alert: None,
        ..typed
    };
    Ok(settings.with_selection(&context.selection))
}

impl Value {
    fn is_from_the_inputs(&self) -> bool {
        (Source::List..=Source::Header).contains(&self.source)
    }
}
